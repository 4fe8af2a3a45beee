//! The tuned reverse mode agrees with the mode that stores everything, with forward mode, and with differences.

mod common;

use adjoin::{Language, Mode, Module, Options, Request, Value};
use common::assert_within;

const POINT: [f64; 6] = [0.7, -0.4, 1.1, 0.3, -0.9, 0.6];
/// The modes add the same terms in different orders.
const TOLERANCE: f64 = 1e-10;

/// `source` defines `double f(int n, double *x)`, which may overwrite `x`.
#[track_caller]
fn check(source: &str) {
    let source = format!("#include <math.h>\n#include <stdlib.h>\n#include <string.h>\n{source}");
    let mut module = Module::from_source(&source, Language::C).unwrap();
    let usual = module.function("f").unwrap().request();
    let mut count = 0;
    let mut compile = |mode, options| {
        count += 1;
        let request = Request { name: format!("derivative{count}"), mode, options, ..usual.clone() };
        let derivative = module.differentiate(&request).unwrap_or_else(|error| panic!("{error}"));
        module.compile(&derivative).unwrap()
    };

    let forward = compile(Mode::Forward, Options::default());
    let tangent = |direction: usize| {
        let (mut x, mut dx, mut slope) = (POINT, [0.0; POINT.len()], 0.0);
        dx[direction] = 1.0;
        forward.call(&mut [x.len().into(), (&mut x).into(), (&mut dx).into(), (&mut slope).into()]).unwrap();
        slope
    };
    let expected: Vec<f64> = (0..POINT.len()).map(tangent).collect();
    let mut final_x = POINT;
    let value = forward.call_primal(&mut [POINT.len().into(), (&mut final_x).into()]).unwrap().unwrap();

    let tuned = Options::default();
    let one_off = [
        Options { recompute: false, ..tuned },
        Options { reload: false, ..tuned },
        Options { log: false, ..tuned },
        Options { tune_loops: false, ..tuned },
        Options { schedule_loops: false, ..tuned },
        Options { tape_budget: adjoin::Budget::Bytes(1), ..tuned },
    ];
    for options in [Options::STORE_EVERYTHING, tuned].into_iter().chain(one_off) {
        println!("{options:?}");
        let reverse = compile(Mode::Reverse, options);
        let (mut x, mut dx) = (POINT, [0.0; POINT.len()]);
        let result = reverse.call(&mut [x.len().into(), (&mut x).into(), (&mut dx).into(), 1.0.into()]).unwrap();
        assert_within(TOLERANCE, &dx, &expected);
        assert_within(TOLERANCE, &x, &final_x);
        assert_within(TOLERANCE, &[result.unwrap().as_f64()], &[value.as_f64()]);
        if options == tuned {
            let differences = reverse.check(&[POINT.len().into(), Value::from_iter(POINT)], None, None).unwrap();
            assert!(differences.passed(), "{differences:#?}");
        }
    }
}

#[test]
fn nested_loops_with_early_exits() {
    check(
        "double f(int n, double *x) {
           double total = 0;
           for (int i = 0; i < n; i++)
             for (int j = 0; j <= i; j++) {
               if (x[j] < -0.5) break;
               if (x[i] * x[j] < 0) continue;
               total += sin(total + x[i]) * exp(x[j]);
               if (total > 9) return total * x[0];
             }
           return total;
         }",
    );
}

#[test]
fn a_loop_whose_length_depends_on_the_data() {
    check(
        "double f(int n, double *x) {
           double u = x[0];
           for (int i = 0; u < 50; i++) u += u * x[i % n] * x[i % n];
           return log(u);
         }",
    );
}

#[test]
fn an_argument_that_is_overwritten_in_place() {
    check(
        "double f(int n, double *x) {
           for (int sweep = 0; sweep < 5; sweep++)
             for (int i = 1; i < n; i++) x[i] = tanh(x[i] * x[i - 1]) + 0.5 * x[i];
           return x[n - 1] * x[2];
         }",
    );
}

#[test]
fn a_stencil_on_swapped_heap_buffers() {
    check(
        "double f(int n, double *x) {
           double *u = malloc(n * sizeof *u), *v = calloc(n, sizeof *v), total = 0;
           memcpy(u, x, n * sizeof *u);
           for (int step = 0; step < 7; step++) {
             for (int i = 1; i < n - 1; i++) v[i] = u[i] + 0.2 * (u[i - 1] - 2 * u[i] + u[i + 1]) * u[i];
             double *old = u;
             u = v, v = old;
           }
           for (int i = 0; i < n; i++) total += u[i] * u[i];
           free(u), free(v);
           return total;
         }",
    );
}

#[test]
fn a_small_state_that_is_read_far_more_often_than_written() {
    check(
        "double f(int n, double *x) {
           double state[6] = {1, 1, 1, 1, 1, 1}, next[6];
           for (int step = 0; step < 9; step++) {
             memset(next, 0, sizeof next);
             for (int i = 0; i < n; i++)
               for (int j = 0; j < n; j++) next[i] += x[(i + j) % n] * state[j];
             for (int i = 0; i < n; i++) state[i] = sin(next[i]);
           }
           return state[0] + state[3];
         }",
    );
}

#[test]
fn recursion_over_overlapping_moves() {
    check(
        "double f(int n, double *x) {
           if (n == 1) return x[0];
           double first = x[0];
           memmove(x, x + 1, (n - 1) * sizeof *x);
           x[0] *= cos(first);
           return first * f(n - 1, x) + x[0] * x[0];
         }",
    );
}

#[test]
fn indirect_calls_a_switch_and_a_global() {
    check(
        "static double memory;
         static double square(double x) { return memory += x * x; }
         static double damp(double x) { return x / (1 + memory * memory); }
         static double (*const steps[])(double) = {square, damp};
         double f(int n, double *x) {
           double u = memory = x[0];
           for (int i = 1; i < n; i++) switch (i % 3) {
             case 0: u += x[i];
             case 1: u = steps[x[i] > 0](u * x[i]); break;
             default: u = pow(1 + u * u, x[i]);
           }
           return u * memory;
         }",
    );
}

#[test]
fn a_loop_with_two_entries() {
    check(
        "double f(int n, double *x) {
           double u = 1;
           int i = 0;
           if (x[0] > 0) goto middle;
         top:
           u = u * x[i] + 1;
         middle:
           u = sqrt(u * u + x[i] * x[i]);
           if (++i < n) goto top;
           return u;
         }",
    );
}
