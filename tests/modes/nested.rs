//! Requests inside differentiated functions.

use super::check;
use crate::common::{Scratch, assert_within};

/// `D(f, x)` in each mode, for a function of one number.
const OPERATORS: &str = "
#define F(f, ...) __enzyme_fwddiff(f, __VA_ARGS__, 1.0)
#define R(f, ...) __enzyme_autodiff(f, __VA_ARGS__)
";

#[test]
fn levels_are_not_confused() {
    check(
        &format!(
            "{OPERATORS}
             static double sum(double x, double y) {{ return x + y; }}
             static double by_forward(double x) {{ return x * F(sum, enzyme_const, x, x); }}
             static double by_reverse(double x) {{ return x * R(sum, enzyme_const, x, x); }}
             static double weight;
             static double weighted(double y) {{ return weight * y * y; }}
             static double captures(double x) {{ weight = x; return F(weighted, x) + R(weighted, 3 * x); }}"
        ),
        "show(F(by_forward, 3.0)), show(F(by_reverse, 3.0)), show(R(by_forward, 3.0)), show(R(by_reverse, 3.0));
         show(F(captures, 3.0)), show(R(captures, 3.0));",
        &[1.0, 1.0, 1.0, 1.0, 48.0, 48.0],
    );
}

#[test]
fn the_workloads_of_second_order_agree_with_differences() {
    let script = r#"for file in "$ROOT"/benches/workloads/second/*.c; do
        clang-22 -O2 -fpass-plugin="$PLUGIN" "$file" -lm && ./a.out || exit 1
    done"#;
    Scratch::with(&[]).run(script).succeeds();
}

#[test]
fn every_order_of_modes_gives_the_third_derivative() {
    check(
        &format!(
            "{OPERATORS}
             static volatile int degree = 5;
             static double power(double x) {{
               double *powers = malloc((degree + 1) * sizeof x);
               int i = 0;
               for (powers[0] = 1; i < degree; i++) powers[i + 1] = powers[i] * x;
               return x = powers[i], free(powers), x;
             }}
             #define BOTH(g) static double g##f(double x) {{ return F(g, x); }} static double g##r(double x) {{ return R(g, x); }}
             BOTH(power) BOTH(powerf) BOTH(powerr)
             #define SHOW(g) show(F(g, 2.0)), show(R(g, 2.0));"
        ),
        "SHOW(powerff) SHOW(powerfr) SHOW(powerrf) SHOW(powerrr)",
        &[240.0; 8],
    );
}

#[test]
fn a_zero_residual_keeps_its_curvature() {
    check(
        "static double misfit(int n, const double *x) {
           double total = 0;
           for (int i = 0; i < n; i++) {
             union { double residual; void *unused; } cells[2];
             double dot = -5;
             for (int j = 0; j < n; j++) dot += x[j] * x[j];
             cells[i].unused = cells, cells[1 - i].residual = dot, cells[i] = cells[1 - i];
             total += cells[i].residual * cells[i].residual / 4;
           }
           return total;
         }
         static double power(int n, const double *x) { return pow(x[1], x[0] - 1); }
         #define GRADIENT(f) static void f##_gradient(int n, const double *x, double *dx) { __enzyme_autodiff(f, n, x, dx); }
         GRADIENT(misfit) GRADIENT(power)
         #define SHOW(g) { \\
           double x[] = {1, 2}, v[] = {1, 0}, dx[2][2] = {{0}}, hv[2][2] = {{0}}; \\
           __enzyme_fwddiff(g, n, x, v, dx[0], hv[0]), __enzyme_autodiff(g, n, x, hv[1], dx[1], v); \\
           show(hv[0][1]), show(hv[1][1]); }",
        "volatile int n = 2; SHOW(misfit_gradient) SHOW(power_gradient)",
        &[8.0, 8.0, 0.5, 0.5],
    );
}

#[test]
fn a_gradient_behind_a_pointer_is_differentiated_and_its_own_calls_stay_bounded() {
    check(
        "size_t __adjoin_tape_peak(void);
         static int runs;
         static double loss(int steps, const double *x) {
           double y = *x;
           runs++;
           for (int i = 0; i < steps; i++) y = y * *x / (1 + 0 * y) / *x;
           return y * y * y;
         }
         static void gradient(int steps, const double *x, double *dx) { __enzyme_autodiff(loss, enzyme_tape_budget, 1 << 16, steps, x, dx); }
         static void (*volatile chosen)(int, const double *, double *) = gradient;
         static void call(int steps, const double *x, double *dx) { chosen(steps, x, dx); }",
        "volatile int steps = 50000;
         double x = 2, v[] = {1, 10}, dx = 0, hv[2] = {0};
         __enzyme_fwddiff(call, enzyme_width, 2, steps, enzyme_dupv, 8, &x, v, enzyme_dupv, 8, &dx, hv);
         show(runs), show(dx), show_all(2, hv);
         gradient(steps, &x, &dx), show(__adjoin_tape_peak() < 4 * steps);",
        &[1.0, 12.0, 12.0, 120.0, 1.0],
    );
}

#[test]
fn an_inner_request_waits_for_the_link_with_the_outer_one() {
    let main = r#"#include <adjoin.h>
                  #include <stdio.h>
                  double twice(double);
                  static double cube(double x) { return x * x * x; }
                  static double slope(double x) { return twice(__adjoin_autodiff(cube, x)); }
                  int main(void) { printf("%g\n", __adjoin_autodiff(slope, 2.0)); }"#;
    let scratch = Scratch::with(&[("main.c", main), ("twice.c", "double twice(double x) { return 2 * x; }")]);
    scratch.replay("$ clang-22 $(adjoin flags lld) -O2 main.c twice.c && ./a.out\n24\n");
}

/// Takes the place of a workload's `run`. Shows two Hessian-vector products, and then differences of gradients.
const PRODUCTS: &str = r#"
#include "workload.h"
#ifdef __cplusplus
extern "C"
#endif
void __enzyme_fwddiff(void *, ...);
static void loss(const double *, double *), gradient(const double *, double *, double *, double *);
static void unit_gradient(const double *x, double *dx) { double y, dy = 1; gradient(x, dx, &y, &dy); }
static void slope(const double *x, const double *v, double *dy) { double y; __enzyme_fwddiff((void *)loss, x, v, &y, dy); }

static int show_products(Workload w) {
  const double h = 1e-4, offset[] = {-2, -1, 1, 2}, weight[] = {1, -8, 8, -1};
  double *v = random_array(w.n, -1, 1), *shown = random_array(3 * w.n, 0, 0), dy, seed = 1;
  __enzyme_fwddiff((void *)unit_gradient, w.x, v, random_array(w.n, 0, 0), shown);
  __enzyme_autodiff((void *)slope, w.x, shown + w.n, enzyme_const, v, &dy, &seed);
  for (int k = 0; k < 4; k++) {
    double *moved = random_array(w.n, 0, 0), *dx = random_array(w.n, 0, 0);
    for (size_t i = 0; i < w.n; i++) moved[i] = w.x[i] + offset[k] * h * v[i];
    unit_gradient(moved, dx);
    for (size_t i = 0; i < w.n; i++) shown[2 * w.n + i] += weight[k] * dx[i] / (12 * h);
  }
  for (size_t i = 0; i < 3 * w.n; i++) printf("%.17g\n", shown[i]);
  return 0;
}
#define run show_products
"#;

/// The budget makes the outer reverse sweep checkpoint its loops.
#[track_caller]
fn check_workload(compiler: &str, file: &str) {
    let shown = Scratch::with(&[("products.h", PRODUCTS)])
        .run(&format!(
            r#"{compiler} -O2 -fpass-plugin="$PLUGIN" -I"$ROOT/benches/workloads" -include products.h \
                 "$ROOT/benches/workloads/{file}" -lm
               ADJOIN_TAPE_BUDGET=64K ./a.out 1 4"#
        ))
        .numbers();
    let (products, differences) = shown.split_at(shown.len() / 3 * 2);
    assert!(differences.iter().any(|entry| entry.abs() > 0.1), "{differences:?}");
    assert_within(1e-7, products, &differences.repeat(2));
}

#[test]
fn hessian_vector_products_of_gmm() {
    check_workload("clang-22", "gmm.c");
}

#[test]
fn hessian_vector_products_of_brusselator() {
    check_workload("clang-22", "brusselator.c");
}

#[test]
fn hessian_vector_products_of_nbody() {
    check_workload("clang++-22", "nbody.cpp");
}
