//! Loops and recursion that are rewritten for speed give the gradient of the store-everything mode, at every length.

mod common;

use common::Scratch;

/// Runs a program of `tests/reshaping`, and returns the remarks and what it printed at the last level.
#[track_caller]
fn check(name: &str, flags: &str) -> (String, String) {
    let source = format!("{}/tests/reshaping/{name}.c", env!("CARGO_MANIFEST_DIR"));
    let scratch = Scratch::with(&[]);
    let [_, optimised] = ["-O0 -fsanitize=address", "-O3 -march=native"].map(|level| {
        let built =
            scratch.run(&format!("clang-22 $(adjoin flags clang) {level} {flags} -Rpass=adjoin '{source}' -lm"));
        let remarks = built.stderr.clone();
        built.succeeds();
        let ran = scratch.run("./a.out");
        let printed = ran.stdout.clone();
        ran.succeeds();
        (remarks, printed)
    });
    optimised
}

#[test]
fn the_interior_of_a_stencil_becomes_a_gather() {
    let (remarks, _) = check("edges", "");
    assert!(remarks.matches("made a gather").count() >= 4, "{remarks}");
}

#[test]
fn the_rows_of_a_grid_become_gathers_whatever_their_index() {
    let (remarks, _) = check("grids", "");
    assert!(remarks.matches("made a gather").count() >= 3, "{remarks}");
}

#[test]
fn a_work_array_does_not_prevent_fusion() {
    let (remarks, _) = check("scratch", "-DFUSES");
    assert_eq!(remarks.matches("remark: fused loop").count(), 2, "{remarks}");
}

#[test]
fn a_work_array_that_passes_data_on_prevents_fusion() {
    let (remarks, _) = check("scratch", "");
    assert!(remarks.contains("taped loop") && !remarks.contains("fused loop"), "{remarks}");
}

#[test]
fn a_linear_recursion_needs_no_tape() {
    let (_, peaks) = check("halving", "");
    let peaks: Vec<_> = peaks.split_whitespace().collect();
    assert!(matches!(peaks[..], [short, long] if short == long), "{peaks:?}");
}

#[test]
fn pairs_beyond_a_cutoff_take_no_tape() {
    let (_, peak) = check("cutoffs", "");
    // A thousand rows have four pairs each within the cutoff, of a million.
    assert!(peak.parse::<u32>().unwrap() < 500_000, "{peak}");
}

#[test]
fn complex_products_are_computed_again_and_keep_their_infinities() {
    let (_, peak) = check("complex_products", "");
    // Each of a thousand iterations may keep two addresses, but no product.
    assert!(peak.parse::<u32>().unwrap() < 20_000, "{peak}");
}

#[test]
fn a_lattice_that_is_updated_in_place_becomes_a_gather() {
    let (remarks, _) = check("lattices", "");
    assert!(remarks.matches("made a gather").count() >= 3, "{remarks}");
}
