//! The command and the library.

use adjoin::{Error, Language, Mode, Module, Value};
use serde_json::json;

use crate::common::{Scratch, blocks};

const PAGE: &str = include_str!("../../docs/forward.md");

#[test]
fn the_manual_can_be_followed_word_for_word() {
    let sources = blocks(PAGE, "c");
    let scratch = Scratch::with(&[("model.c", sources[0]), ("main.c", &sources[1..].concat())]);
    let commands = blocks(PAGE, "console").concat();
    assert!(commands.starts_with("$ "));
    for transcript in commands.split("$ ").skip(1) {
        scratch.replay(&format!("$ {transcript}"));
    }
}

const MODEL: (&str, &str) = (
    "f.c",
    "float scaled(float k, const int *at, const float *x) { return k * x[at[0]] * x[at[0]]; }
     void step(double h, int n, double *y) { for (int i = 1; i < n; i++) y[i] += h * y[i - 1] * y[i]; }",
);

#[test]
fn a_forward_derivative_is_written_declared_and_checked() {
    let caller = r#"#include <stdio.h>
                    #include "f.h"
                    int main(void) {
                      double y[] = {2, 3}, first[] = {0, 0}, second[] = {1, 0};
                      step_jvp(0.5, 1, 0, 2, y, first, second);
                      printf("%g %g %g\n", y[1], first[1], second[1]);
                    }"#;
    let scratch = Scratch::with(&[MODEL, ("caller.c", caller)]);
    scratch.run("adjoin grad f.c --fn step --mode forward --width 2 --header f.h -o f.o").succeeds();
    scratch.replay("$ clang-22 caller.c f.o && ./a.out\n6 6 1.5\n");
    let check = scratch.run("adjoin check f.c --fn step --mode forward --at '[0.5, 3, [1, 2, 3]]' --json").json();
    assert_eq!((&check["agrees"], check["entries"].as_array().unwrap().len()), (&json!(true), 4));
    let wrong = "echo 'double f(double x) { return x < 1 ? x * x : 3 * x; }' > g.c; adjoin check g.c --fn f --mode forward --at [1]";
    assert_eq!(scratch.run(wrong).status, Some(1));
}

#[test]
fn matrices_take_floats_integers_and_arrays_that_are_updated() {
    let scratch = Scratch::with(&[MODEL]);
    let run = |command: &str| scratch.run(&format!("adjoin {command} --json")).json();
    let (scaled, step) = ("f.c --fn scaled --at '[2, [1], [7, 3]]'", "f.c --fn step --at '[0.5, 2, [2, 3]]'");
    let columns = json!(["k", "x[0]", "x[1]"]);
    assert_eq!(
        run(&format!("jacobian {scaled}")),
        json!({ "mode": "reverse", "rows": ["result"], "columns": columns, "matrix": [[9.0, 0.0, 12.0]] })
    );
    assert_eq!(run(&format!("hessian {scaled}"))["matrix"], json!([[0.0, 0.0, 6.0], [0.0, 0.0, 0.0], [6.0, 0.0, 4.0]]));
    assert_eq!(run(&format!("jacobian {step}"))["matrix"], json!([[0.0, 1.0, 0.0], [6.0, 1.5, 2.0]]));
    assert_eq!(
        run(&format!("jacobian {step} --inputs h --outputs 3")),
        json!({ "mode": "forward", "rows": ["y[0]", "y[1]"], "columns": ["h"], "matrix": [[0.0], [6.0]] })
    );
    assert_eq!(
        run(&format!("hvp {step} --direction '[1, null, null]' --shadows '[null, null, [0, 10]]'")),
        json!({ "value": null, "gradient": [60.0, null, [15.0, 20.0]], "product": [0.0, null, [30.0, 20.0]] })
    );
}

#[test]
fn a_function_that_makes_a_request_is_run() {
    let source = "#include <adjoin.h>
                  static double cube(double x) { return x * x * x; }
                  double slope(double x) { return __adjoin_autodiff(cube, x); }";
    let report = Scratch::with(&[("f.c", source)]).run("adjoin check f.c --fn slope --at [2] --json").json();
    assert_eq!((&report["agrees"], &report["entries"][0]["adjoint"]), (&json!(true), &json!(12.0)));
}

#[test]
fn mistakes_are_named() {
    let scratch = Scratch::with(&[MODEL]);
    let fails = |command: &str, fragment| {
        scratch.run(&format!("adjoin {command} f.c --fn step --at '[0.5, 2, [2, 3]]'")).fails_with(&[fragment])
    };
    fails("run --mode forward", "needs a --direction");
    fails("run --mode forward --direction '[1, null, [1]]'", "has 2 elements, but its shadow has 1");
    fails("jacobian --inputs z", "has no parameter `z`");
    fails("jacobian --inputs n", "is constant");
    fails("jacobian --outputs h", "cannot be an output");
    fails("hessian", "returns no float");
    scratch.run("adjoin grad f.c --fn step --width 0 -o f.ll").fails_with(&["the width is 0"]);
}

#[test]
fn the_library_differentiates_its_own_derivatives() {
    let mut module = Module::from_source("double f(double x) { return x * x * x; }", Language::C).unwrap();
    let gradient = module.differentiate(&module.function("f").unwrap().request()).unwrap();
    let second = module.differentiate(&gradient.function().request_in(Mode::Forward)).unwrap();
    let (compiled, at) = (module.compile(&second).unwrap(), [2.0, 0.0, 1.0].map(Value::from));
    let jvp = compiled.jvp(&at, &[Some(10.0.into()), None, None]).unwrap();
    assert_eq!((&jvp.arguments[1], &jvp.tangents[1]), (&12.0.into(), &Some(120.0.into())));
    assert!(matches!(compiled.evaluate(&at, None), Err(Error::NotReverse { .. })));
    assert!(matches!(module.compile(&gradient).unwrap().jvp(&at[..1], &[None]), Err(Error::NotForward { .. })));
}

#[test]
fn a_jacobian_serves_every_size() {
    let source = "void f(int n, const double *x, double *y) { for (int i = 0; i < n; i++) y[i] = x[i] * x[0]; }";
    let module = Module::from_source(source, Language::C).unwrap();
    let mut jacobian = module.jacobian(&module.function("f").unwrap().request()).unwrap();
    for (outputs, inputs, mode) in [(6, 6, Mode::Forward), (5, 7, Mode::Reverse), (9, 9, Mode::Forward)] {
        let at = [outputs.into(), (1..=inputs).map(f64::from).collect(), (0..outputs).map(f64::from).collect()];
        let entry = |i: i32, j: i32| f64::from(i32::from(i == j) + if j == 0 { i + 1 } else { 0 });
        let expected: Vec<Vec<_>> = (0..outputs).map(|i| (0..inputs).map(|j| entry(i, j)).collect()).collect();
        assert_eq!((jacobian.at(&at).unwrap().numbers, jacobian.mode_at(&at).unwrap()), (expected, mode));
    }
}
