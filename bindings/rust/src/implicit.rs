//! Values that equations define.

use crate::plugin;

/// Calls `solve`, which improves the guess `u` until `residual(u, r)` sets `r` to zeros.
///
/// A derivative does not go through `solve`. It gives `u` the derivatives that the equations imply, by all that
/// `residual` captures. It may call either function more than once.
///
/// ```
/// let cube_root = |x: &[f64]| {
///     let mut u = [0.0];
///     let search = |u: &mut [f64]| u[0] = (0..100).map(f64::from).find(|u| u.powi(3) >= x[0]).unwrap();
///     adjoin_grad::implicit(search, |u, r| r[0] = u[0].powi(3) - x[0], &mut u);
///     u[0]
/// };
/// assert_eq!(adjoin_grad::value_and_grad(cube_root, &[8.0]), (2.0, vec![1.0 / 12.0]));
/// ```
pub fn implicit(solve: impl Fn(&mut [f64]), residual: impl Fn(&[f64], &mut [f64]), u: &mut [f64]) {
    plugin::implicit((solve, residual), u);
}
