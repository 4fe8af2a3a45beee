//! Forward mode: derivatives along a direction.

use std::borrow::Borrow;
use std::{ptr, slice};

use crate::{Differentiable, Float, ShapeError, plugin};

/// The value of `f` at `x`, and its slope along `direction`.
///
/// ```
/// let area = |sides: &[f64]| sides[0] * sides[1];
/// assert_eq!(adjoin_grad::directional_derivative(area, &[2.0, 3.0], &[1.0, 10.0]), Ok((6.0, 23.0)));
/// ```
pub fn directional_derivative<X, Y>(
    mut f: impl FnMut(&X) -> Y,
    x: &(impl Borrow<X> + ?Sized),
    direction: &(impl Borrow<X> + ?Sized),
) -> Result<(Y, Y), ShapeError>
where
    X: Differentiable + ?Sized,
    Y: Float,
{
    let (mut value, mut slope) = Default::default();
    let write = |x: &X, y: &mut [Y]| y[0] = f(x);
    jvp_into(write, x, direction, slice::from_mut(&mut value), slice::from_mut(&mut slope))?;
    Ok((value, slope))
}

/// The output that `f` writes at `x`, and the product of its Jacobian with `direction`.
///
/// The output has `outputs` entries, and starts as zeros. A NaN in `direction` reaches just the entries that
/// depend on that input, which shows the Jacobian's sparsity.
///
/// ```
/// let f = |x: &[f64], y: &mut [f64]| y.copy_from_slice(&[x[0] * x[1], x[1]]);
/// assert_eq!(adjoin_grad::jvp(f, &[2.0, 3.0], &[1.0, 10.0], 2), Ok((vec![6.0, 3.0], vec![23.0, 10.0])));
/// ```
pub fn jvp<X, Y>(
    f: impl FnMut(&X, &mut [Y]),
    x: &(impl Borrow<X> + ?Sized),
    direction: &(impl Borrow<X> + ?Sized),
    outputs: usize,
) -> Result<(Vec<Y>, Vec<Y>), ShapeError>
where
    X: Differentiable + ?Sized,
    Y: Float,
{
    let (mut output, mut tangent) = (vec![Y::default(); outputs], vec![Y::default(); outputs]);
    jvp_into(f, x, direction, &mut output, &mut tangent)?;
    Ok((output, tangent))
}

/// [`jvp`] in the caller's buffers: runs `f` on `output`, and makes `tangent` its derivative along `direction`.
///
/// `tangent` starts as the derivative of what `output` holds, which matters only where `f` does not overwrite it.
pub fn jvp_into<X, Y>(
    mut f: impl FnMut(&X, &mut [Y]),
    x: &(impl Borrow<X> + ?Sized),
    direction: &(impl Borrow<X> + ?Sized),
    output: &mut [Y],
    tangent: &mut [Y],
) -> Result<(), ShapeError>
where
    X: Differentiable + ?Sized,
    Y: Float,
{
    let (x, direction): (&X, &X) = (x.borrow(), direction.borrow());
    if !x.has_shape_of(direction) {
        return Err(ShapeError::Gradient);
    }
    if tangent.len() != output.len() {
        return Err(ShapeError::Seed { seed: tangent.len(), output: output.len() });
    }
    // The plugin takes memory that is its own shadow to be constant.
    let copy = ptr::addr_eq(x, direction).then(|| direction.duplicate());
    // SAFETY: the shapes and the lengths agree.
    unsafe { plugin::tangents(&mut f, x, copy.as_ref().map_or(direction, Borrow::borrow), output, tangent) };
    Ok(())
}
