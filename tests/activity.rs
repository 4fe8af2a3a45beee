//! Inactive code gets no adjoint and no tape.

mod common;

use adjoin::{Activity, Options};
use common::{Scratch, assert_close, differentiate};

/// The logistic map forgets its past, so reversing it takes a tape entry for each step.
const ITERATE: &str = "
    __attribute__((noinline)) static double iterate(int steps, double x) {
      for (int i = 0; i < steps; i++) x = 2.5 * x * (1 - x);
      return x;
    }
    __attribute__((noinline)) static void iterate_in_place(int steps, double *x) {
      for (int i = 0; i < steps; i++) x[i % 2] = 2.5 * x[i % 2] * (1 - x[i % 2]);
    }";
const STEPS: i32 = 100_000;
/// Where the map settles.
const FIXED_POINT: f64 = 0.6;

/// What the derivative of `f(steps, x, y)` costs, and its adjoint of `y`.
struct Cost {
    active_operations: usize,
    tape_slots: usize,
    tape_bytes: usize,
    dy: f64,
}

fn cost(body: &str, x: Activity, options: Options, steps: i32) -> Cost {
    let source = format!("{ITERATE}\ndouble sink;\ndouble f(int steps, double x, double y) {{ {body} }}");
    let (derivative, compiled) = differentiate(&source, |request| {
        request.activities[1] = x;
        request.options = options;
    });
    let adjoints = compiled.evaluate(&[steps.into(), 0.3.into(), 0.2.into()], None).unwrap().adjoints;
    Cost {
        active_operations: derivative.report().active_operations,
        tape_slots: derivative.report().tape_slots,
        tape_bytes: compiled.tape_peak(),
        dy: adjoints[2].as_ref().unwrap().numbers()[0].as_f64(),
    }
}

/// With `x` constant, `body` must cost what a single product does, however many steps it takes.
#[track_caller]
fn assert_loop_is_inactive(body: &str, dy: f64) {
    let product = cost("return x * y;", Activity::Const, Options::default(), STEPS);
    let [few, many] = [10, STEPS].map(|steps| cost(body, Activity::Const, Options::default(), steps));
    assert_close(&[many.dy], &[dy]);
    assert_eq!(many.active_operations, product.active_operations);
    assert!(many.tape_slots <= 1, "{} tape slots, where the other factor is all that is needed", many.tape_slots);
    assert_eq!(many.tape_bytes, few.tape_bytes);
}

#[test]
fn an_active_loop_does_use_the_tape() {
    let body = "return iterate(steps, x) * y;";
    let [inactive, active] = [Activity::Const, Activity::Out].map(|x| cost(body, x, Options::STORE_EVERYTHING, STEPS));
    assert!(active.active_operations > inactive.active_operations);
    assert!(active.tape_slots > inactive.tape_slots);
    assert!(active.tape_bytes >= 8 * STEPS as usize, "{} bytes", active.tape_bytes);
}

#[test]
fn a_call_on_constants() {
    assert_loop_is_inactive("return iterate(steps, x) * y;", FIXED_POINT);
}

#[test]
fn a_loop_on_constants_in_the_same_function() {
    assert_loop_is_inactive("for (int i = 0; i < steps; i++) x = 2.5 * x * (1 - x); return x * y;", FIXED_POINT);
}

#[test]
fn memory_that_holds_only_constants() {
    assert_loop_is_inactive("double u[] = {x, x}; iterate_in_place(steps, u); return u[1] * y;", FIXED_POINT);
}

#[test]
fn active_input_that_reaches_only_a_branch() {
    assert_loop_is_inactive("return (iterate(steps, y) > 0.5 ? x : 7) * y;", 0.3);
}

#[test]
fn active_input_that_reaches_only_memory_that_nothing_reads() {
    assert_loop_is_inactive("sink = iterate(steps, y); return x * y;", 0.3);
}

#[test]
fn a_linear_loop_needs_no_tape_for_each_step() {
    let body = "for (int i = 0; i < steps; i++) x = 0.5 * x + y; return x;";
    let [few, many] = [10, STEPS].map(|steps| cost(body, Activity::Out, Options::default(), steps));
    assert_close(&[many.dy], &[2.0]);
    assert_eq!(many.tape_bytes, few.tape_bytes);
}

#[test]
fn a_program_sees_its_peak_and_may_call_unknown_code_on_constants() {
    let program = format!(
        r#"#include <adjoin.h>
           #include <stdio.h>
           {ITERATE}
           double elsewhere(double);
           static double f(int steps, double x, double y) {{ return iterate(steps, x) * y; }}
           static double g(double x, double y) {{ return elsewhere(x) * y; }}
           int main(void) {{
             __adjoin_autodiff((void *)f, adjoin_store_everything, {STEPS}, 0.3, 0.2);
             printf("%zu\n", __adjoin_tape_peak());
             __adjoin_release_tapes();
             __adjoin_autodiff((void *)f, {STEPS}, adjoin_const, 0.3, 0.2);
             printf("%zu\n", __adjoin_tape_peak());
             printf("%g\n", __adjoin_autodiff((void *)g, adjoin_const, 3.0, 2.0));
           }}"#
    );
    let scratch = Scratch::with(&[("p.c", &program), ("other.c", "double elsewhere(double x) { return x + 1; }")]);
    let printed = scratch.run("clang-22 $(adjoin flags clang) -O2 p.c other.c && ./a.out").numbers();
    let [active, inactive, slope] = printed[..] else { panic!("{printed:?}") };
    assert!(active >= 8.0 * f64::from(STEPS) && inactive < 100.0, "{printed:?}");
    assert_eq!(slope, 4.0);
}
