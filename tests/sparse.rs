//! Sparse matrices from the command line. `tests/cases/sparse` has those of the C interface.

mod common;

use common::Scratch;

const SOURCE: &str = "
    void chain(int n, const double *x, double *y) { for (int i = 0; i < n; i++) y[i] = x[i] * x[(i + 1) % n]; }
    double energy(int n, const double *x) { double sum = 0; for (int i = 1; i < n; i++) sum += x[i - 1] * x[i] * x[i]; return sum; }";

/// The lines of a Matrix Market file after its header.
fn entries(scratch: &Scratch, command: &str) -> Vec<Vec<f64>> {
    scratch.run(&format!("adjoin {command} --sparse --matrix-market m.mtx --draw m.svg")).succeeds();
    let text = scratch.read("m.mtx");
    assert!(text.starts_with("%%MatrixMarket matrix coordinate real general\n"), "{text}");
    assert!(scratch.read("m.svg").contains("<svg"));
    let lines = text.lines().filter(|line| !line.starts_with('%'));
    lines.map(|line| line.split(' ').map(|word| word.parse().unwrap()).collect()).collect()
}

#[test]
fn a_jacobian_keeps_an_entry_that_is_zero_at_this_point() {
    let found = entries(&Scratch::with(&[("f.c", SOURCE)]), "jacobian f.c --fn chain --at '[3, [2, 0, 5], [0, 0, 0]]'");
    let expected = [[3, 3, 6], [1, 1, 0], [1, 2, 2], [2, 2, 5], [2, 3, 0], [3, 1, 5], [3, 3, 2]];
    assert_eq!(found, expected.map(|line| line.map(f64::from)));
}

#[test]
fn a_hessian_has_both_triangles() {
    let found = entries(&Scratch::with(&[("f.c", SOURCE)]), "hessian f.c --fn energy --at '[3, [2, 3, 5]]'");
    let expected = [[3, 3, 6], [1, 2, 6], [2, 1, 6], [2, 2, 4], [2, 3, 10], [3, 2, 10], [3, 3, 6]];
    assert_eq!(found, expected.map(|line| line.map(f64::from)));
}
