//! The rules for the BLAS and LAPACK, against OpenBLAS.

mod common;

use common::{Outcome, Scratch, assert_within};

fn run(program: &str, level: &str) -> Outcome {
    Scratch::with(&[]).run(&format!(
        r#"clang-22 $(adjoin flags clang) -w {level} "$ROOT/tests/blas/{program}" -llapacke -lopenblas -lm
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
