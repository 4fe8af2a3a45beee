//! The markers and results of a request in the source, under both prefixes, optimised and not.

mod common;

use common::{Scratch, assert_close};

/// Programs for Enzyme declare its names themselves, so these do too.
const PRELUDE: &str = r#"
#include <stdio.h>
extern int enzyme_const, enzyme_dup, enzyme_dupnoneed, enzyme_out, enzyme_primal_return, enzyme_const_return,
    enzyme_active_return, enzyme_runtime_activity, enzyme_strong_zero;
typedef struct { double a, b; } Two;
typedef struct { double a, b, c; } Three;
typedef struct { float a, b; } TwoFloats;
double __enzyme_autodiff(void *, ...);
Two __enzyme_autodiff_two(void *, ...);
Three __enzyme_autodiff_three(void *, ...);
double __enzyme_fwddiff(void *, ...);
static void show(double number) { printf("%.17g\n", number); }
static double xyy(double x, double y) { return x * y * y; }
static double store_square(const double *x, double *y) { *y = *x * *x; return 10 * *x; }
"#;

#[track_caller]
fn check_with(compiler: &str, declarations: &str, body: &str, expected: &[f64]) {
    let program = format!("{PRELUDE}\n{declarations}\nint main(void) {{\n{body}\n}}\n");
    for (prefix, level) in [("enzyme", "-O0"), ("enzyme", "-O2"), ("adjoin", "-O1 -g")] {
        let scratch = Scratch::with(&[("program", &program.replace("enzyme", prefix))]);
        let outcome = scratch.run(&format!(r#"{compiler} {level} -fpass-plugin="$PLUGIN" program && ./a.out"#));
        assert_close(&outcome.numbers(), expected);
    }
}

#[track_caller]
fn check(declarations: &str, body: &str, expected: &[f64]) {
    check_with("clang-22 -x c", declarations, body, expected);
}

#[test]
fn floats_are_out_pointers_dup_and_integers_const_by_default() {
    check(
        "static double f(int i, double k, const double *x) { return k * x[i]; }",
        "double x[] = {2, 3}, dx[] = {100, 100};
         show(__enzyme_autodiff(f, 1, 5.0, x, dx)), show(dx[0]), show(dx[1]);",
        &[3.0, 100.0, 105.0],
    );
}

#[test]
fn const_and_out_choose_among_floats() {
    let body = "show(__enzyme_autodiff(xyy, enzyme_const, 2.0, enzyme_out, 3.0));
                show(__enzyme_autodiff(xyy, enzyme_out, 2.0, enzyme_const, 3.0));";
    check("", body, &[12.0, 9.0]);
}

#[test]
fn adjoints_come_back_in_registers_or_as_the_first_field_alone() {
    let body = "Two d = __enzyme_autodiff_two(xyy, 2.0, 3.0);
                show(d.a), show(d.b), show(__enzyme_autodiff(xyy, 2.0, 3.0));";
    check("", body, &[9.0, 12.0, 9.0]);
}

#[test]
fn the_primal_comes_first_in_a_result_returned_through_memory() {
    let body = "Three r = __enzyme_autodiff_three(xyy, enzyme_primal_return, 2.0, 3.0);
                show(r.a), show(r.b), show(r.c);";
    check("", body, &[18.0, 9.0, 12.0]);
}

#[test]
fn floats_that_varargs_promote_are_narrowed_again() {
    check(
        "static float f(float x, float y) { return x * y * y; }
         float __enzyme_autodiff_float(void *, ...);
         TwoFloats __enzyme_autodiff_floats(void *, ...);",
        "TwoFloats d = __enzyme_autodiff_floats(f, 2.0f, 3.0f);
         show(d.a), show(d.b);
         show(__enzyme_autodiff_float(f, enzyme_const, 2.0f, 3.0f)), show(__enzyme_autodiff(f, 2.0f, 3.0f));",
        &[9.0, 12.0, 12.0, 9.0],
    );
}

#[test]
fn a_struct_that_the_abi_splits_over_registers_takes_one_marker() {
    check(
        "static double f(Two k, double x) { return k.a * x + k.b * x * x; }",
        "show(__enzyme_autodiff(f, enzyme_const, (Two){2, 3}, enzyme_out, 5.0));",
        &[32.0],
    );
}

#[test]
fn the_shadow_of_an_output_is_consumed() {
    let body = "double x = 3, dx = 0, y = 0, dy = 2;
                __enzyme_autodiff(store_square, enzyme_dup, &x, &dx, enzyme_dup, &y, &dy);
                show(dx), show(y), show(dy);";
    check("", body, &[22.0, 9.0, 0.0]);
}

#[test]
fn dupnoneed_gives_the_same_gradient() {
    let body = "double x = 3, dx = 0, y = 0, dy = 2;
                __enzyme_autodiff(store_square, enzyme_dup, &x, &dx, enzyme_dupnoneed, &y, &dy);
                show(dx);";
    check("", body, &[22.0]);
}

#[test]
fn the_result_is_seeded_unless_it_is_marked_constant() {
    let body = "double x = 3, dx = 0, y = 0, dy = 1;
                __enzyme_autodiff(store_square, enzyme_const_return, &x, &dx, &y, &dy);
                show(dx);
                dx = 0;
                __enzyme_autodiff(store_square, enzyme_active_return, &x, &dx, &y, &dy);
                show(dx);";
    check("", body, &[6.0, 10.0]);
}

#[test]
fn a_declared_result_with_nothing_to_return_is_zero() {
    let body = "double x = 3, dx = 0, y = 0, dy = 0;
                show(__enzyme_autodiff(store_square, &x, &dx, &y, &dy)), show(dx);";
    check("", body, &[0.0, 10.0]);
}

#[test]
fn markers_that_change_no_gradient_are_accepted() {
    let body = "show(__enzyme_autodiff(xyy, enzyme_runtime_activity, enzyme_strong_zero, 2.0, 3.0));
                show(__enzyme_autodiff(xyy, adjoin_store_everything, 2.0, 3.0));";
    check("extern int adjoin_store_everything;", body, &[9.0, 9.0]);
}

#[test]
fn forward_mode_returns_the_tangent() {
    let body = "double x = 3, dx = 2, y, dy;
                show(__enzyme_fwddiff(xyy, 2.0, 1.0, 3.0, 10.0));
                show(__enzyme_fwddiff(store_square, &x, &dx, &y, &dy)), show(dy);";
    check("", body, &[129.0, 20.0, 12.0]);
}

#[test]
fn a_cpp_template_may_be_invoked_under_a_handler() {
    check_with(
        "clang++-22 -x c++",
        "template <typename Result, typename... Arguments> Result __enzyme_autodiff(Arguments...);",
        "try {
           Two d = __enzyme_autodiff<Two>(xyy, enzyme_out, 2.0, enzyme_out, 3.0);
           show(d.a), show(d.b);
         } catch (...) {
           return 1;
         }",
        &[9.0, 12.0],
    );
}

#[test]
fn the_header_serves_cpp() {
    let program = r#"#include <adjoin.h>
        #include <cstdio>
        struct Slopes { double dx, dy; };
        static double f(double x, double y) { return x * y * y; }
        int main() {
          auto [dx, dy] = __adjoin_autodiff<Slopes>(f, 2.0, 3.0);
          std::printf("%g %g %g ", dx, dy, __adjoin_autodiff((void *)f, adjoin_const, 2.0, 3.0));
          std::printf("%g\n", __adjoin_fwddiff<double>(f, 2.0, 1.0, 3.0, 10.0));
        }"#;
    let outcome = Scratch::with(&[("p.cpp", program)]).run("clang++-22 $(adjoin flags clang) -O2 p.cpp && ./a.out");
    assert_close(&outcome.numbers(), &[9.0, 12.0, 12.0, 129.0]);
}

#[test]
fn a_request_that_does_not_fit_its_function_fails_the_build() {
    for arguments in ["xyy, 2.0", "xyy, 2.0, 3.0, 4.0"] {
        let program = format!("{PRELUDE}\nint main(void) {{ show(__enzyme_autodiff({arguments})); }}");
        let outcome = Scratch::with(&[("p.c", &program)]).run("clang-22 $(adjoin flags clang) -g -c p.c");
        outcome.fails_with(&["xyy", "argument", "fix:"]);
    }
}
