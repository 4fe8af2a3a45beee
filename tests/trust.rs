//! What generated code promises apart from the gradient, and the gradient where it is a matter of convention.

mod common;

use common::{Outcome, Scratch, assert_close, assert_within};

const PRELUDE: &str = r#"#include <adjoin.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
static void show(double number) { printf("%.17g\n", number); }
"#;

fn run(file: &str, flags: &str, source: &str) -> Outcome {
    let compiler = if file.ends_with(".c") { "clang-22" } else { "clang++-22" };
    let scratch = Scratch::with(&[(file, &format!("{PRELUDE}{source}"))]);
    scratch.run(&format!("{compiler} $(adjoin flags clang) {flags} {file} -lm\n./a.out"))
}

#[track_caller]
fn check(file: &str, source: &str, expected: &[f64]) {
    for level in ["-O0", "-O2"] {
        assert_close(&run(file, level, source).numbers(), expected);
    }
}

/// The programs end with tapes kept for the next call, which must not look like leaks.
#[test]
fn sanitizers_find_nothing() {
    let files = [
        "mixed_exception_leaves.cpp",
        "mixed_exception_payload.cpp",
        "mixed_argument_objects.cpp",
        "mixed_qsort_bsearch.c",
        "mixed_packed_records.c",
    ];
    for (file, level) in files.into_iter().flat_map(|file| [(file, "-O0"), (file, "-O2")]) {
        let compiler = if file.ends_with(".c") { "clang-22" } else { "clang++-22" };
        let outcome = Scratch::with(&[]).run(&format!(
            "{compiler} $(adjoin flags clang) {level} -fsanitize=address \"$ROOT/tests/conformance/{file}\" -lm
             ASAN_OPTIONS=detect_leaks=1 ./a.out"
        ));
        assert!(outcome.says_right(), "{outcome}");
    }
}

#[test]
fn checks_for_undefined_behaviour_run_once_and_have_no_derivative() {
    let source = "static double f(int n, const double *x, int big) {
          double product = 1;
          for (int i = 0; i < n; i++) product *= x[i];
          return product * (big + n != 0);
        }
        int main(void) {
          double x[] = {2, 3, 5}, dx[3] = {0};
          __adjoin_autodiff(f, 3, x, dx, 2147483647);
          show(dx[0]), show(dx[1]), show(dx[2]);
        }";
    for level in ["-O0", "-O2"] {
        let outcome = run("p.c", &format!("{level} -fsanitize=undefined"), source);
        assert_eq!(outcome.stderr.matches("runtime error").count(), 1, "{outcome}");
        assert_close(&outcome.numbers(), &[15.0, 10.0, 6.0]);
    }
}

#[test]
fn threads_take_gradients_at_once() {
    let source = "#include <pthread.h>
        static _Thread_local double scratch[2];
        static double f(double x, long steps) {
          for (long i = 0; i < steps; i++) scratch[i & 1] = x, x = sin(scratch[i & 1]);
          return x;
        }
        static void *work(void *number) {
          long steps = 500 + 3000 * (long)number, right = 0;
          double expected = 1, x = 0.5;
          for (long i = 0; i < steps; i++) expected *= cos(x), x = sin(x);
          for (int round = 0; round < 40; round++) right += fabs(__adjoin_autodiff(f, 0.5, steps) / expected - 1) < 1e-9;
          return (void *)right;
        }
        int main(void) {
          pthread_t threads[6];
          void *right;
          for (long i = 0; i < 6; i++) pthread_create(&threads[i], NULL, work, (void *)i);
          for (long i = 0; i < 6; i++) pthread_join(threads[i], &right), show((long)right);
        }";
    check("p.c", source, &[40.0; 6]);
}

#[test]
fn a_tape_that_cannot_be_allocated_stops_the_program() {
    let source = "#include <sys/resource.h>
        static volatile long steps = 1L << 40;
        static double f(double x) { for (long i = 0; i < steps; i++) x = x * x + 0.1; return x; }
        int main(void) {
          setrlimit(RLIMIT_AS, &(struct rlimit){1 << 27, 1 << 27});
          show(__adjoin_autodiff(f, adjoin_store_everything, 0.5));
        }";
    let outcome = run("p.c", "-O2", source);
    assert!(outcome.status != Some(0) && outcome.stdout.is_empty(), "{outcome}");
    assert!(outcome.stderr.starts_with("adjoin: out of memory: cannot allocate "), "{outcome}");
}

#[test]
fn output_happens_once_and_in_order() {
    let source = r#"#include <iostream>
        static double f(double x) {
          for (int i = 0; i < 2; i++) x *= x, std::cout << x << std::endl, show(-x);
          return x;
        }
        int main() { show(__adjoin_autodiff((void *)f, 2.0)); }"#;
    check("p.cpp", source, &[4.0, -4.0, 16.0, -16.0, 32.0]);
}

#[test]
fn singular_points_follow_the_convention_in_both_modes() {
    let cases = [
        ("sqrt(x)", 0.0),
        ("cbrt(x)", 0.0),
        ("fabs(x)", 0.0),
        ("hypot(x, x)", 0.0),
        ("atan2(x, x)", 0.0),
        ("pow(x, zero + 2)", 0.0),
        ("pow(x, zero + 1)", 1.0),
        ("pow(x, zero)", 0.0),
        ("pow(x, zero + 0.75)", 0.0),
        ("fmax(x, 0)", 0.5),
        ("pow(zero, x + 2)", 0.0),
        ("floor(x)", 0.0),
        ("x > 0 ? log(x) : 3 * x", 3.0),
        ("fmax(2 * x, zero / zero)", 2.0),
    ];
    let (mut functions, mut calls) = (String::new(), String::new());
    for (n, (body, _)) in cases.iter().enumerate() {
        functions += &format!("static double f{n}(double x) {{ return {body}; }}\n");
        calls += &format!("show(__adjoin_autodiff(f{n}, zero)), show(__adjoin_fwddiff(f{n}, zero, 1.0));\n");
    }
    let expected: Vec<_> = cases.iter().flat_map(|&(_, slope)| [slope; 2]).collect();
    check("p.c", &format!("static volatile double zero;\n{functions}int main(void) {{ {calls} }}"), &expected);
}

#[test]
fn partials_hold_where_squares_leave_the_range() {
    let source = "static double angle(double x, double y) { return atan2(x, y); }
        static double narrow(double x, double y) { return atan2f(x, y); }
        static double areas(double x, double y) { return asinh(-x) + 3 * acosh(x); }
        #define SLOPE(f, x) show(x * __adjoin_autodiff(f, x, adjoin_const, 2 * x)), \\
                            show(x * __adjoin_fwddiff(f, x, 1.0, adjoin_const, 2 * x))
        int main(void) { SLOPE(angle, 1e-200), SLOPE(angle, 1e200), SLOPE(narrow, 0x1p-80), SLOPE(areas, 1e200); }";
    for level in ["-O0", "-O2"] {
        assert_within(1e-6, &run("p.c", level, source).numbers(), &[0.4, 0.4, 0.4, 0.4, 0.4, 0.4, 2.0, 2.0]);
    }
}

#[test]
fn integer_arithmetic_on_bits_that_were_kept_in_memory_stops_the_program() {
    let source = "#include <string.h>
        static volatile int count = 2;
        static double f(double x) {
          float numbers[8];
          unsigned bits[8];
          for (int i = 0; i < count; i++) numbers[i] = x + i;
          memcpy(bits, numbers, 4 * count);
          for (int i = 0; i < count; i++) bits[i] = 0x5f3759df - (bits[i] >> 1);
          memcpy(numbers, bits, 4 * count);
          return numbers[count - 1];
        }
        int main(void) { show(REQUEST); }";
    for request in ["__adjoin_autodiff(f, 3.0)", "__adjoin_fwddiff(f, 3.0, 1.0)"] {
        for level in ["-O0", "-O2"] {
            let outcome = run("p.c", level, &source.replace("REQUEST", request));
            assert!(outcome.status != Some(0) && outcome.stdout.is_empty(), "{outcome}");
            assert!(
                outcome.stderr.starts_with("adjoin: integer arithmetic on the bits of an active float"),
                "{outcome}"
            );
        }
    }
}

#[test]
fn a_function_that_never_returns_just_runs() {
    let source = "static double f(double x) { show(x * x); exit(0); }
        int main(void) { show(__adjoin_autodiff(f, 3.0)); }";
    check("p.c", source, &[9.0]);
    let source = "static double f(double x) { throw x * x; }
        int main() { try { __adjoin_fwddiff((void *)f, 3.0, 1.0); } catch (double thrown) { show(thrown); } }";
    check("p.cpp", source, &[9.0]);
}

#[test]
fn inactive_calls_and_values_carry_no_derivative() {
    let source = r#"float __enzyme_ignore_derivatives_float(float);
        static double opaque(float x, int n) { __asm__("addss %0, %0" : "+x"(x)); show(n); return x; }
        static double f(double x) {
          return x * __adjoin_call_inactive(opaque, x, 7) + x * __adjoin_ignore_derivatives(x * x)
                 + x * __enzyme_ignore_derivatives_float(x);
        }
        int main(void) { show(f(3)), show(__adjoin_autodiff(f, 3.0)), show(__adjoin_fwddiff(f, 3.0, 1.0)); }"#;
    check("p.c", source, &[7.0, 54.0, 7.0, 18.0, 7.0, 18.0]);
}

#[test]
fn an_inactive_struct_ends_the_derivatives_that_it_replaces() {
    let source = "struct Three { double v[3]; };
        static Three spread(double x) { return {{x, x, x}}; }
        static volatile int rounds = 3;
        static double f(double x) {
          double sum = 0;
          for (int i = 0; i < rounds; i++) {
            Three a = __adjoin_call_inactive<Three>(spread, x);
            a.v[i] *= x;
            Three b = __adjoin_ignore_derivatives(a);
            sum += a.v[0] + a.v[1] + a.v[2] + b.v[i] * x;
          }
          return sum;
        }
        int main() { show(__adjoin_autodiff((void *)f, 2.0)); }";
    check("p.cpp", source, &[18.0]);
}

#[test]
fn a_gradient_may_serve_as_a_constant_in_another() {
    let source = "static double cube(double x) { return x * x * x; }
        static double slope(double x) { return __adjoin_autodiff(cube, x); }
        static double f(double x) { return x * __adjoin_call_inactive(slope, x); }
        int main(void) { show(__adjoin_autodiff(f, 2.0)); }";
    check("p.c", source, &[12.0]);
}

#[test]
fn a_barrier_still_stops_reassociation_under_fast_math() {
    let source = r#"static double f(double x) {
          double big = x + 0x1p52;
          __asm__("" : CONSTRAINT(big));
          return x * (big - 0x1p52);
        }
        int main(void) { show(__adjoin_autodiff(f, 3.25)); }"#;
    for constraint in ["+x", "+g,x"] {
        let source = source.replace("CONSTRAINT", &format!("{constraint:?}"));
        assert_close(&run("p.c", "-O3 -ffast-math", &source).numbers(), &[3.0]);
    }
}

/// No processor is needed for these, since the derivative has none of the intrinsics.
#[test]
fn shuffles_across_a_register_of_avx512() {
    let shuffles = [
        ("permvar.df.256(<4 x double> %a, <4 x i64> <i64 3, i64 4, i64 1, i64 1>)", [2., 7., 0., 1., 0., 0., 0., 0.]),
        ("vpermi2var.pd.256(<4 x double> %a, <4 x i64> %picks, <4 x double> %b)", [0., 2., 0., 0., 4., 0., 3., 1.]),
        ("mask.compress.v4f64(<4 x double> %a, <4 x double> %b, <4 x i1> %mask)", [0., 1., 0., 2., 0., 0., 3., 4.]),
        ("mask.expand.v4f64(<4 x double> %a, <4 x double> %b, <4 x i1> %mask)", [2., 4., 0., 0., 1., 0., 3., 0.]),
    ];
    for (shuffle, expected) in shuffles {
        let source = format!(
            "declare void @__enzyme_autodiff(ptr, ...)
             define void @gradient(ptr %x, ptr %dx, i64 %zero, i8 %bits) {{
               call void (ptr, ...) @__enzyme_autodiff(ptr @f, ptr %x, ptr %dx, i64 %zero, i8 %bits)
               ret void
             }}
             define internal double @f(ptr %x, i64 %zero, i8 %bits) {{
               %a = load <4 x double>, ptr %x, align 8
               %second = getelementptr double, ptr %x, i64 4
               %b = load <4 x double>, ptr %second, align 8
               %picks = insertelement <4 x i64> <i64 7, i64 9, i64 6, i64 4>, i64 7, i64 %zero
               %low = trunc i8 %bits to i4
               %mask = bitcast i4 %low to <4 x i1>
               %mixed = call <4 x double> @llvm.x86.avx512.{shuffle}
               %weighed = fmul <4 x double> %mixed, <double 1.0, double 2.0, double 3.0, double 4.0>
               %sum = call double @llvm.vector.reduce.fadd(double 0.0, <4 x double> %weighed)
               ret double %sum
             }}"
        );
        let main = r#"int printf(const char *, ...);
            void gradient(double *, double *, long, char);
            int main(void) {
              double x[8] = {1, 2, 3, 4, 5, 6, 7, 8}, dx[8] = {0};
              gradient(x, dx, 0, 10);
              for (int i = 0; i < 8; i++) printf("%g\n", dx[i]);
            }"#;
        let scratch = Scratch::with(&[("f.ll", &source), ("main.c", main)]);
        let printed = scratch.run("clang-22 $(adjoin flags clang) -w -O2 f.ll main.c && ./a.out").numbers();
        assert_eq!(printed, expected, "{shuffle}");
    }
}
