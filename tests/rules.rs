//! Custom rules, other declarations about functions, and split mode.

mod common;

use adjoin::{Error, Language, Module};
use common::{Scratch, assert_close, blocks};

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

#[test]
fn the_manuals_programs_print_what_they_say() {
    for (page, file) in [(include_str!("../docs/rules.md"), "root.c"), (include_str!("../docs/split.md"), "rows.c")] {
        Scratch::with(&[(file, blocks(page, "c")[0])]).replay(blocks(page, "console")[0]);
    }
}

#[test]
fn the_command_uses_rules_and_attributes_and_writes_halves() {
    let source = "__attribute__((enzyme_inactive)) static double same(double x) { return x; }
        static double cube(double x) { return x * x * x; }
        static void augmented(double x) {}
        static double reverse(double x, double seed) { return 100 * seed; }
        void *__enzyme_register_gradient[] = {cube, augmented, reverse};
        double f(const double *x, double k) { return same(k) * k * x[0] * x[1] + cube(k); }";
    let main = r#"#include <stdio.h>
        #include "f.h"
        int main(void) {
          double x[] = {2, 3}, dx[2] = {0}, dk = 0;
          void *tape;
          printf("%g\n", f_augmented(x, dx, 5, &tape));
          x[0] = x[1] = 0;
          f_reverse(tape, dx, &dk, 1, 1);
          f_reverse(tape, dx, &dk, 10, 0);
          printf("%g %g %g\n", dx[0], dx[1], dk);
        }"#;
    let scratch = Scratch::with(&[("f.c", source), ("main.c", main)]);
    let outcome = scratch.run("adjoin grad f.c --fn f --split --header f.h -o f.o && clang-22 main.c f.o && ./a.out");
    assert_close(&outcome.numbers(), &[275.0, 11.0 * 75.0, 11.0 * 50.0, 11.0 * 130.0]);
}

#[test]
fn the_librarys_tape_consumes_seeds_and_checks_its_arguments() {
    let source = "void f(int n, double *v) { for (double *at = v; at < v + n - 1; at++) *at *= at[1]; }";
    let mut module = Module::from_source(source, Language::C).unwrap();
    let split = module.split(&module.function("f").unwrap().request()).unwrap();
    let (compiled, mut v) = (module.compile_split(&split).unwrap(), [2.0, 3.0, 5.0]);
    let mut tape = compiled.forward(vec![3.into(), (&mut v).into()]).unwrap();
    for (mut shadow, gradient) in [([1.0, 0.0, 0.0], [3.0, 2.0, 0.0]), ([0.0, 1.0, 1.0], [0.0, 5.0, 4.0])] {
        tape.reverse(&mut [(&mut shadow).into()]).unwrap();
        assert_eq!(shadow, gradient);
    }
    assert!(matches!(tape.reverse(&mut [(&mut [0.0; 2]).into()]), Err(Error::Argument { .. })));
    drop(tape);
    assert_eq!(v, [6.0, 15.0, 5.0]);
}

#[test]
fn halves_that_do_not_belong_together_stop_the_program() {
    let program = "#include <adjoin.h>
        void f(double **x) { **x *= **x; }
        int main(int count, char **words) {
          double x = 2, dx = 1, *p = &x, *dp = &dx, *other = &dx;
          void *tape = __adjoin_augmentfwd(f, &p, &dp);
          if (count == 1) __adjoin_reverse(f, &p, &other, tape);
          else __adjoin_reverse(f, adjoin_const, &p, tape);
        }";
    let scratch = Scratch::with(&[("p.c", program)]);
    scratch.run("clang-22 $(adjoin flags clang) p.c").succeeds();
    assert!(scratch.run("./a.out").stderr.contains("must be given the same shadow"));
    assert!(scratch.run("./a.out markers").stderr.contains("differ in their function or their markers"));
}

#[test]
fn what_a_rule_cannot_serve_is_refused() {
    let scalar = "double g(double x, int n);\ndouble f(double x) { return g(x, 2); }";
    let cases = [
        (
            scalar,
            "double a(double, int), r(double, double); ADJOIN_GRADIENT(g, a, r);",
            "`double reverse(double x1, int32_t x2, double d_result, void *tape)`",
        ),
        (
            scalar,
            "double a(double, int), r(double, int, double, void *); ADJOIN_GRADIENT(g, a, r);",
            "`struct { void *tape; double result; } augmented(double x1, int32_t x2)`",
        ),
        (scalar, "void *__enzyme_register_gradient[] = {g, g};", "write it as {function, augmented, reverse}"),
        (scalar, r#"ADJOIN_FUNCTION_LIKE(g, "sin");"#, "a function of libm with the same parameters"),
        (
            "typedef struct { double a, b; } Two; double g(Two t);\ndouble f(double x) { return g((Two){x, x}); }",
            "double a(Two); Two r(Two, double); ADJOIN_GRADIENT(g, a, r);",
            "takes a struct by value",
        ),
        (
            "double k; double g(double x) { return k * x; }\ndouble f(double x) { k = x; return g(x); }",
            "double r(double, double); ADJOIN_GRADIENT(g, g, r);",
            "uses the global `k`, which holds active data",
        ),
        (
            "double g(double **p);\ndouble f(double x) { double *p = &x; return g(&p); }",
            "double a(double **, double **); void r(double **, double **, double); ADJOIN_GRADIENT(g, a, r);",
            "is not seen to follow",
        ),
        (
            "double g(float *p);\ndouble f(double x) { float y = x; return g(&y); }",
            "double a(float *, float *); void r(float *, float *, double); ADJOIN_GRADIENT(g, a, r);",
            "floats whose format its rule does not show",
        ),
    ];
    for (functions, rule, message) in cases {
        let request = "double slope(double x) { return __adjoin_autodiff(f, x); }";
        let scratch = Scratch::with(&[("p.c", &format!("#include <adjoin.h>\n{functions}\n{rule}\n{request}"))]);
        scratch.run("clang-22 $(adjoin flags clang) -O1 -c p.c").fails_with(&[message]);
    }
}
