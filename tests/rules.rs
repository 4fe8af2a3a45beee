//! Custom rules, other declarations about functions, and split mode.

mod common;

use common::Scratch;

/// Runs a program of `rules/` as it is written, and with adjoin's spellings under a sanitiser.
#[track_caller]
fn check(compiler: &str, program: &str) {
    let scratch = Scratch::with(&[]);
    scratch.run(r#"cp "$ROOT"/tests/rules/* . && clang-22 -c library.c"#).succeeds();
    for (prefix, flags) in [("enzyme", "-O0"), ("adjoin", "-O2 -fsanitize=address")] {
        let outcome = scratch.run(&format!(
            "sed -i s/enzyme/{prefix}/g {program}
            {compiler} $(adjoin flags clang) -Werror=unknown-attributes {flags} {program} library.o -lm && ./a.out"
        ));
        assert!(outcome.says_right(), "{outcome}");
    }
}

#[test]
fn sweeps_replace_a_body_whichever_arguments_are_constant() {
    check("clang-22", "sweeps.c");
}

#[test]
fn sweeps_take_containers_and_may_throw() {
    check("clang++-22", "objects.cpp");
}

#[test]
fn functions_are_declared_inactive_like_libm_or_allocators() {
    check("clang-22", "declarations.c");
}

#[test]
fn a_reverse_half_runs_later_once_or_many_times() {
    check("clang-22", "split.c");
}
