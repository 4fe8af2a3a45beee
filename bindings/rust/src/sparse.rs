//! Jacobians and Hessians with just the entries that the code can give.

use crate::plugin::Compressed;

/// A matrix in compressed rows. Fill one again to reuse its pattern, which grows if a branch needs that.
///
/// ```
/// let differences = |x: &[f64], y: &mut [f64]| {
///     y.iter_mut().zip(x.windows(2)).for_each(|(y, pair)| *y = pair[1] * pair[1] - pair[0]);
/// };
/// let mut jacobian = adjoin_grad::SparseMatrix::default();
/// jacobian.fill_jacobian(differences, &[1.0, 2.0, 3.0], 2);
/// assert_eq!(Vec::from_iter(jacobian.entries()), [(0, 0, -1.0), (0, 1, 4.0), (1, 1, -1.0), (1, 2, 6.0)]);
/// ```
#[derive(Debug, Default)]
pub struct SparseMatrix(Compressed);

impl SparseMatrix {
    /// Makes it the Jacobian at `x` of an `f` that writes `outputs` entries, which start as zeros.
    pub fn fill_jacobian(&mut self, f: impl Fn(&[f64], &mut [f64]), x: &[f64], outputs: usize) {
        self.0.fill_jacobian(f, x, outputs);
    }

    /// Makes it the Hessian of `f` at `x`, with both triangles.
    ///
    /// ```
    /// let mut hessian = adjoin_grad::SparseMatrix::default();
    /// hessian.fill_hessian(|x| x[0] * x[2] + x[1] * x[1], &[1.0, 2.0, 3.0]);
    /// assert_eq!(Vec::from_iter(hessian.entries()), [(0, 2, 1.0), (1, 1, 2.0), (2, 0, 1.0)]);
    /// ```
    pub fn fill_hessian(&mut self, f: impl Fn(&[f64]) -> f64, x: &[f64]) {
        self.0.fill_hessian(f, x);
    }

    /// Its rows and its columns.
    pub fn shape(&self) -> (usize, usize) {
        (self.0.rows, self.0.columns)
    }

    /// How many directions give all the entries.
    pub fn colours(&self) -> usize {
        self.0.colours
    }

    /// Where each row starts and the last one ends, the column of each entry, and its value.
    pub fn compressed_rows(&self) -> (&[usize], &[usize], &[f64]) {
        self.0.parts()
    }

    /// Each entry's row, column and value, in order.
    pub fn entries(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        let (start, column, value) = self.compressed_rows();
        start
            .windows(2)
            .enumerate()
            .flat_map(move |(row, ends)| (ends[0]..ends[1]).map(move |at| (row, column[at], value[at])))
    }
}
