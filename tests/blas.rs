//! The rules for the BLAS, LAPACK and FFTW, against those libraries.

mod common;

use common::{Outcome, Scratch, assert_within};

fn run(program: &str, level: &str) -> Outcome {
    run_with(program, level, "-llapacke -lopenblas")
}

fn run_with(program: &str, level: &str, libraries: &str) -> Outcome {
    Scratch::with(&[]).run(&format!(
        r#"clang-22 $(adjoin flags clang) -w {level} "$ROOT/tests/blas/{program}" {libraries} -lm
        OPENBLAS_NUM_THREADS=1 ./a.out"#
    ))
}

#[test]
fn each_routine_matches_differences_in_each_spelling_and_layout() {
    assert_eq!(run("routines.c", "-O1").succeeds(), format!("{} right\n", 13 * 3 * 16));
}

#[test]
fn calls_among_other_code_match_loops_and_keep_to_the_budget() {
    for level in ["-O0", "-O2"] {
        let mut numbers = run("solver.c", level).numbers();
        let peak = numbers.pop().unwrap();
        assert!(peak < 65536.0, "the tape took {peak} bytes");
        let (by_blas, by_loops) = numbers.split_at(32);
        assert_within(1e-10, by_blas, by_loops);
    }
}

/// Runs a family of the routines that are written in tables.
fn check_table(family: &str, count: usize, spelling: &str, libraries: &str) {
    let printed = run_with("tables.c", &format!("-O1 -DROUTINES={family}_ROUTINES {spelling}"), libraries).succeeds();
    assert_eq!(printed, format!("{count} routines, 0 wrong\n"), "{family} {spelling}");
}

#[test]
fn the_tables_match_differences_in_c() {
    for (family, count) in [("BLAS", 27), ("COMPLEX", 15), ("LAPACK", 20)] {
        check_table(family, count, "", "-llapacke -lopenblas");
    }
}

#[test]
fn the_tables_match_differences_in_fortran_and_with_wide_integers() {
    check_table("COMPLEX", 15, "-DFORTRAN", "-lopenblas");
    check_table("BLAS", 27, "-DFORTRAN -DWIDE", "-lopenblas64");
    check_table("LAPACK", 20, "-DFORTRAN -DWIDE", "-lopenblas64");
    check_table("COMPLEX", 15, "-DWIDE", "-lopenblas64");
}

#[test]
fn each_transform_of_fftw_matches_differences() {
    assert_eq!(run_with("fftw.c", "-O1", "-lfftw3").succeeds(), "12 routines, 0 wrong\n");
}
