//! Functions whose derivatives are written by hand.

use crate::{Float, plugin};

/// A function from one slice to another, with its derivatives. The plugin uses them instead of looking into it.
///
/// ```
/// use adjoin_grad::{Rule, grad};
///
/// /// Passes its input on, and limits the gradient that comes back.
/// #[derive(Clone, Copy)]
/// struct Clip(f64);
///
/// impl Rule for Clip {
///     fn call(self, x: &[f64], y: &mut [f64]) {
///         y.copy_from_slice(x);
///     }
///
///     fn vjp(self, _x: &[f64], _y: &[f64], dy: &[f64], dx: &mut [f64]) {
///         dx.iter_mut().zip(dy).for_each(|(dx, dy)| *dx += dy.clamp(-self.0, self.0));
///     }
/// }
///
/// let f = |x: &[f64]| {
///     let mut y = [0.0; 2];
///     Clip(5.0).apply(x, &mut y);
///     y[0] * y[1]
/// };
/// assert_eq!(grad(f, &[2.0, 30.0]), [5.0, 2.0]);
/// ```
///
/// The fields of a rule are constants, so all that needs a derivative goes in `x`. A loop that outgrows the tape's
/// budget calls `call` again, so that should have no other effect. A panic in a rule aborts the program.
pub trait Rule<T: Float = f64>: Copy + 'static {
    /// Sets `y`, which starts as zeros.
    fn call(self, x: &[T], y: &mut [T]);

    /// Adds to `dx` the product of `dy` and the Jacobian at `x`. `y` is the result there.
    fn vjp(self, x: &[T], y: &[T], dy: &[T], dx: &mut [T]);

    /// Sets `dy` to the product of the Jacobian and `dx`. Unless it is replaced, this calls `vjp` for each output.
    fn jvp(self, x: &[T], y: &[T], dx: &[T], dy: &mut [T]) {
        let (mut seed, mut row) = (vec![T::default(); y.len()], vec![T::default(); x.len()]);
        for (index, dy) in dy.iter_mut().enumerate() {
            row.fill(T::default());
            seed[index].update_floats(&mut |_| 1.0);
            self.vjp(x, y, &seed, &mut row);
            seed[index] = T::default();
            let terms = row.iter().zip(dx).map(|(&slope, &dx)| (slope.into(), dx.into()));
            let sum: f64 = terms.filter(|&(slope, dx)| slope != 0.0 && dx != 0.0).map(|(slope, dx)| slope * dx).sum();
            dy.update_floats(&mut |_| sum);
        }
    }

    /// Runs [`call`](Self::call), so that a derivative around it uses the rule. Do not replace this.
    fn apply(self, x: &[T], y: &mut [T]) {
        plugin::apply_rule(self, x, y);
    }
}
