//! Reverse mode in two steps: run the function now, and take gradients later.

use std::borrow::Borrow;

use crate::plugin::Tape;
use crate::{Differentiable, Float, ShapeError};

/// What one run of a function left for its vector-Jacobian products. It borrows neither the function nor its input.
pub struct Pullback<X: Differentiable + ?Sized, Y>(Tape<X, Y>);

/// Runs `f` at `x`, on `outputs` zeros. Returns what it wrote, and the means to take gradients of that.
///
/// ```
/// let f = |x: &[f64], y: &mut [f64]| y.copy_from_slice(&[x[0] * x[1], x[1]]);
/// let (y, mut pullback) = adjoin_grad::pullback(f, &[2.0, 3.0], 2);
/// assert_eq!(y, [6.0, 3.0]);
/// assert_eq!(pullback.vjp(&[1.0, 0.0])?, [3.0, 2.0]);
/// assert_eq!(pullback.vjp(&[0.0, 1.0])?, [0.0, 1.0]);
/// # Ok::<(), adjoin_grad::ShapeError>(())
/// ```
pub fn pullback<X, Y>(
    mut f: impl FnMut(&X, &mut [Y]),
    x: &(impl Borrow<X> + ?Sized),
    outputs: usize,
) -> (Vec<Y>, Pullback<X, Y>)
where
    X: Differentiable + ?Sized,
    Y: Float,
{
    let mut output = vec![Y::default(); outputs];
    let tape = Tape::record(&mut f, x.borrow(), &mut output);
    (output, Pullback(tape))
}

impl<X: Differentiable + ?Sized, Y: Float> Pullback<X, Y> {
    /// The gradient of the output's dot product with `seed`. The function is not run again.
    pub fn vjp(&mut self, seed: &[Y]) -> Result<X::Gradient, ShapeError> {
        if seed.len() != self.0.outputs() {
            return Err(ShapeError::Seed { seed: seed.len(), output: self.0.outputs() });
        }
        Ok(self.0.pull(seed))
    }
}
