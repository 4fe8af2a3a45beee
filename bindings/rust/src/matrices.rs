//! Jacobians and second derivatives.

use std::borrow::{Borrow, BorrowMut};

use crate::{Differentiable, Float, ShapeError, directional_derivative, grad, jvp, vjp};

const SHAPES_AGREE: &str = "the direction has the shape of the point";

fn count_floats<X: Differentiable + ?Sized>(x: &X) -> usize {
    let mut count = 0;
    x.for_each_float(&mut |_| count += 1);
    count
}

/// A value of the shape of `x`, whose floats are given by their position.
fn shaped_like<X: Differentiable + ?Sized>(x: &X, float_at: impl FnMut(usize) -> f64) -> X::Gradient {
    let (mut value, mut floats) = (x.duplicate(), (0..).map(float_at));
    BorrowMut::<X>::borrow_mut(&mut value).update_floats(&mut |old| floats.next().unwrap_or(old));
    value
}

/// One direction for each float of `x`, in which that float alone is one.
fn axes<X: Differentiable + ?Sized>(x: &X) -> impl Iterator<Item = X::Gradient> {
    (0..count_floats(x)).map(move |axis| shaped_like(x, |at| f64::from(at == axis)))
}

/// The Jacobian of an `f` that writes `outputs` entries: the gradient of each, at `x`.
///
/// `f` runs once for each float of `x` in forward mode, or once for each output in reverse mode if that is fewer.
///
/// ```
/// let f = |x: &[f64], y: &mut [f64]| y.copy_from_slice(&[x[0] * x[1], x[1]]);
/// assert_eq!(adjoin_grad::jacobian(f, &[2.0, 3.0], 2), [[3.0, 2.0], [0.0, 1.0]]);
/// ```
pub fn jacobian<X, Y>(
    mut f: impl FnMut(&X, &mut [Y]),
    x: &(impl Borrow<X> + ?Sized),
    outputs: usize,
) -> Vec<X::Gradient>
where
    X: Differentiable + ?Sized,
    Y: Float,
{
    let x: &X = x.borrow();
    if outputs < count_floats(x) {
        return axes(vec![Y::default(); outputs].as_slice()).map(|seed| vjp::<X, Y>(&mut f, x, &seed).1).collect();
    }
    let column = |axis: X::Gradient| jvp::<X, Y>(&mut f, x, &axis, outputs).expect(SHAPES_AGREE).1;
    let columns: Vec<_> = axes(x).map(column).collect();
    (0..outputs).map(|row| shaped_like(x, |at| columns[at][row].into())).collect()
}

/// The Hessian of `f` at `x` times `direction`, from one run of `f`.
///
/// ```
/// let f = |x: &[f64]| x[0] * x[0] * x[1];
/// assert_eq!(adjoin_grad::hvp(f, &[2.0, 3.0], &[1.0, 10.0]), Ok(vec![46.0, 4.0]));
/// ```
pub fn hvp<X, Y>(
    mut f: impl FnMut(&X) -> Y,
    x: &(impl Borrow<X> + ?Sized),
    direction: &(impl Borrow<X> + ?Sized),
) -> Result<X::Gradient, ShapeError>
where
    X: Differentiable + ?Sized,
    Y: Float,
{
    let (x, direction): (&X, &X) = (x.borrow(), direction.borrow());
    if !x.has_shape_of(direction) {
        return Err(ShapeError::Gradient);
    }
    // With reverse mode on the outside, the tape keeps to its budget.
    Ok(grad::<X, Y>(|x| directional_derivative::<X, Y>(&mut f, x, direction).expect(SHAPES_AGREE).1, x))
}

/// The Hessian of `f` at `x`, from one run for each float of `x`. Each row has the shape of `x`.
///
/// ```
/// let f = |x: &[f64]| x[0] * x[0] * x[1];
/// assert_eq!(adjoin_grad::hessian(f, &[2.0, 3.0]), [[6.0, 4.0], [4.0, 0.0]]);
/// ```
pub fn hessian<X, Y>(mut f: impl FnMut(&X) -> Y, x: &(impl Borrow<X> + ?Sized)) -> Vec<X::Gradient>
where
    X: Differentiable + ?Sized,
    Y: Float,
{
    let x: &X = x.borrow();
    axes(x).map(|axis| hvp::<X, Y>(&mut f, x, &axis).expect(SHAPES_AGREE)).collect()
}
