//! Gradients, vector-Jacobian products, and ways to leave something out of them.

use std::borrow::{Borrow, BorrowMut};
use std::error::Error;
use std::fmt;

use crate::{Differentiable, Float, plugin};

/// A buffer for derivatives does not match the value that it belongs to. Nothing has been run or changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShapeError {
    /// The gradient, or the direction, differs from the input in a length or a layout.
    Gradient,
    /// The seed, or the tangent, is not as long as the output.
    Seed {
        /// The seed's length.
        seed: usize,
        /// The output's length.
        output: usize,
    },
}

impl fmt::Display for ShapeError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Gradient => {
                f.write_str("the gradient or direction differs from the input in shape; make it with `zeros()`")
            }
            Self::Seed { seed, output } => {
                write!(f, "the seed has {seed} entries, but the output has {output}")
            }
        }
    }
}

impl Error for ShapeError {}

/// The gradient of `f` at `x`.
///
/// ```
/// assert_eq!(adjoin_grad::grad(|x: &f64| x * x, &3.0), 6.0);
/// ```
pub fn grad<X, Y>(f: impl FnMut(&X) -> Y, x: &(impl Borrow<X> + ?Sized)) -> X::Gradient
where
    X: Differentiable + ?Sized,
    Y: Float,
{
    value_and_grad(f, x).1
}

/// The value of `f` at `x` and its gradient, from one run of `f`.
pub fn value_and_grad<X, Y>(f: impl FnMut(&X) -> Y, x: &(impl Borrow<X> + ?Sized)) -> (Y, X::Gradient)
where
    X: Differentiable + ?Sized,
    Y: Float,
{
    let x: &X = x.borrow();
    let mut gradient = x.zeros();
    (accumulate_grad(f, x, &mut gradient).expect(DUPLICATE_KEEPS_SHAPE), gradient)
}

const DUPLICATE_KEEPS_SHAPE: &str = "`Differentiable::duplicate` keeps the shape";

/// Returns the value of `f` at `x`, and adds its gradient to `gradient`.
///
/// This allocates only what `f` does, and a tape that is kept for the next call.
///
/// ```
/// let mut total = [0.0; 2];
/// for weight in [1.0, 10.0] {
///     adjoin_grad::accumulate_grad(|x: &[f64]| weight * x[0] * x[1], &[2.0, 3.0], &mut total)?;
/// }
/// assert_eq!(total, [33.0, 22.0]);
/// # Ok::<(), adjoin_grad::ShapeError>(())
/// ```
pub fn accumulate_grad<X, Y>(
    mut f: impl FnMut(&X) -> Y,
    x: &(impl Borrow<X> + ?Sized),
    gradient: &mut (impl BorrowMut<X> + ?Sized),
) -> Result<Y, ShapeError>
where
    X: Differentiable + ?Sized,
    Y: Float,
{
    let (x, gradient): (&X, &mut X) = (x.borrow(), gradient.borrow_mut());
    if !x.has_shape_of(gradient) {
        return Err(ShapeError::Gradient);
    }
    // SAFETY: the shapes agree.
    Ok(unsafe { plugin::scalar(&mut f, x, gradient) })
}

/// The output that `f` writes at `x`, and the gradient of its dot product with `seed`.
///
/// The output is as long as `seed`, and starts as zeros.
///
/// ```
/// let f = |x: &[f64], y: &mut [f64]| y.copy_from_slice(&[x[0] * x[1], x[1]]);
/// assert_eq!(adjoin_grad::vjp(f, &[2.0, 3.0], &[1.0, 10.0]), (vec![6.0, 3.0], vec![3.0, 12.0]));
/// ```
pub fn vjp<X, Y>(f: impl FnMut(&X, &mut [Y]), x: &(impl Borrow<X> + ?Sized), seed: &[Y]) -> (Vec<Y>, X::Gradient)
where
    X: Differentiable + ?Sized,
    Y: Float,
{
    let x: &X = x.borrow();
    let (mut output, mut gradient) = (vec![Y::default(); seed.len()], x.zeros());
    accumulate_vjp(f, x, &mut gradient, &mut output, &mut seed.to_vec()).expect(DUPLICATE_KEEPS_SHAPE);
    (output, gradient)
}

/// [`vjp`] in the caller's buffers: runs `f` on `output`, and adds to `gradient`.
///
/// `seed` ends as the gradient with respect to what `output` held before, which is zero where `f` overwrites it.
pub fn accumulate_vjp<X, Y>(
    mut f: impl FnMut(&X, &mut [Y]),
    x: &(impl Borrow<X> + ?Sized),
    gradient: &mut (impl BorrowMut<X> + ?Sized),
    output: &mut [Y],
    seed: &mut [Y],
) -> Result<(), ShapeError>
where
    X: Differentiable + ?Sized,
    Y: Float,
{
    let (x, gradient): (&X, &mut X) = (x.borrow(), gradient.borrow_mut());
    if !x.has_shape_of(gradient) {
        return Err(ShapeError::Gradient);
    }
    if seed.len() != output.len() {
        return Err(ShapeError::Seed { seed: seed.len(), output: output.len() });
    }
    // SAFETY: the shapes and the lengths agree.
    unsafe { plugin::vector(&mut f, x, gradient, output, seed) };
    Ok(())
}

/// `value`, with no derivative flowing back through it.
///
/// ```
/// use adjoin_grad::{constant, grad};
///
/// assert_eq!(grad(|x: &f64| x * constant(x * x), &3.0), 9.0);
/// ```
pub fn constant<T: Differentiable>(mut value: T) -> T {
    value.update_floats(&mut |float| plugin::ignore_derivatives(float));
    value
}

/// Calls `f` once, without differentiating it. Its result is a constant.
///
/// This is for code that adjoin would refuse, such as a foreign function. `f` may read differentiated data, but
/// must not change it through a cell.
///
/// ```
/// use adjoin_grad::{grad, inactive};
///
/// let rounded = |x: f64| inactive(|| format!("{x:.1}").parse::<f64>().unwrap());
/// assert_eq!(grad(|x: &f64| x * rounded(*x), &2.46), 2.5);
/// ```
pub fn inactive<T: Differentiable<Gradient = T>>(f: impl Fn() -> T) -> T {
    // What `f` allocates has no shadow. The copy has one, in case the caller stores active data in it.
    plugin::opaque(&f).duplicate()
}
