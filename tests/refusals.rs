//! The whole text of each refusal, as clang prints it.

mod common;

use common::{ROOT, Scratch};

/// Takes the first line of each program, so that the source's own lines start at 2.
const PRELUDE: &str = "#include <adjoin.h>\n";
const REQUEST: &str = "\ndouble request(double x) { return __adjoin_autodiff((void *)f, x); }";

/// Compares with `refusals/NAME.txt`. Set `UPDATE_SNAPSHOTS` to write that file instead.
#[track_caller]
fn check_file(name: &str, file: &str, source: &str) {
    let scratch = Scratch::with(&[(file, source)]);
    let outcome = scratch.run(&format!("clang-22 $(adjoin flags clang) -w -g -c {file}"));
    let (message, path) =
        (outcome.stderr.replace("1 error generated.\n", ""), format!("{ROOT}/tests/refusals/{name}.txt"));
    outcome.fails_with(&["error: adjoin: ", "\n  fix: "]);
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(&path, &message).unwrap();
    }
    assert_eq!(message, std::fs::read_to_string(path).unwrap());
}

/// Each source defines `double f(double)`, or makes its own request.
macro_rules! refusals {
    ($($name:ident: $file:literal $source:expr;)*) => {$(
        #[test]
        fn $name() {
            let source = $source;
            let request = if source.contains("request(") { "" } else { REQUEST };
            check_file(stringify!($name), $file, &format!("{PRELUDE}{source}{request}\n"));
        }
    )*};
}

refusals! {
    unknown_function: "p.cpp" "namespace lab { double measure(double); }
template <class T> T twice(T x) { return 2 * lab::measure(x); }
double f(double x) { return twice(x); }";
    root_without_body: "p.c" "double f(double);";
    weak_function: "p.c" "__attribute__((weak)) double g(double x) { return x; }\ndouble f(double x) { return g(x); }";
    mismatched_call: "p.c" "double g(float x) { return x; }\ndouble f(double x) { return ((double (*)(double))g)(x); }";
    unknown_pointer: "p.c" "extern double (*g)(double, int);\ndouble f(double x) { return g(x, 1); }";
    inline_assembly: "p.c" r#"double f(double x) { __asm__("sqrtsd %0, %0" : "+x"(x)); return x; }"#;
    intrinsic: "p.c" "#pragma STDC FENV_ACCESS ON\ndouble f(double x) { return x * x; }
int fesetround(int); void round_up(void) { fesetround(0x800); }";
    longjmp: "p.c" "#include <setjmp.h>\njmp_buf out;\ndouble f(double x) { if (x < 0) longjmp(out, 1); return x; }";
    jump_from_assembly: "p.c" r#"double f(double x) { __asm__ goto("jmp %l0" :::: far); return x; far: return x * x; }"#;
    bit_arithmetic: "p.c" "double f(double x) { union { double d; long n; } u = {x}; u.n = u.n / 2 + (1023L << 51); return u.d; }";
    atomic: "p.c" "_Atomic double total;\ndouble f(double x) { total += x; return total; }";
    atomic_pointer: "p.c" "double *_Atomic slot, one = 1;
double f(double x) { slot = &x; return *__c11_atomic_exchange(&slot, &one, __ATOMIC_SEQ_CST); }";
    callback_reads_global: "p.cpp" "static double kept, result;
static void square() { result = kept * kept; }
void call(void (*)());
double f(double x) { kept = x; call(square); return result; }";
    pointer_left_for_library: "p.c" "extern double *argument;
void work(void);
double f(double x) { argument = &x; work(); return x; }";
    hidden_pointer: "p.c" "volatile long key;
double f(double *x) { return *(double *)((long)x ^ key); }
void request(double *x, double *dx) { __adjoin_autodiff(f, x, dx); }";
    floats_in_a_string: "p.cpp" "#include <string>
std::string bytes;
double f(double x) { bytes.append((char *)&x, 8); return *(double *)bytes.data(); }";
    input_over_a_float: "p.cpp" "#include <iostream>
double f(double x) { double y = x; std::cin.read((char *)&x, sizeof x); return x * y; }";
    global_in_reach: "p.c" "double state;\ndouble peek(void);\ndouble f(double x) { state = x; return peek(); }";
    argument_handed_out: "p.c" "void plan(double *), execute(void);
double f(double *x) { execute(); return *x; }
void request(double *x, double *dx) { plan(x); __adjoin_autodiff(f, x, dx); }";
    round_trip_through_text: "p.c" r#"#include <stdio.h>
#include <stdlib.h>
double f(double x) { char text[32]; sprintf(text, "%a", x); return atof(text); }"#;
    untyped_copy: "p.c" "void f(void *to, void *from) { __builtin_memcpy(to, from, 64); }
void request(void *a, void *da, void *b, void *db) { __adjoin_autodiff(f, a, da, b, db); }";
    mixed_bytes: "p.c" "typedef union { double d; float s[2]; } U;
double f(U *u, int n) { u[0] = u[1]; return n ? u->d : u->s[0]; }
void request(U *u, U *du, int n) { __adjoin_autodiff(f, u, du, n); }";
    nested_derivative: "p.c" "double f(double x) { return x * __adjoin_autodiff(f, x); }";
    variadic_root: "p.c" "double f(double x, ...) { return x; }";
    root_not_constant: "p.c" "double (*f)(double);";
    too_few_arguments: "p.c" "double f(double x, double y) { return x * y; }";
    too_many_arguments: "p.c" "double f(void) { return 1; }";
    argument_type: "p.c" "double f(int n) { return n; }";
    swapped_arguments: "p.c" "double f(int n, double *x) { return x[n]; }
double request(double *x, double *dx) { return __adjoin_autodiff(f, x, dx, 3); }";
    struct_result: "p.c" "typedef struct { double a, b, *c; } S;\nS f(double x) { return (S){x, x}; }";
    split_marker: "p.c" "extern int adjoin_nofree;
double f(double x) { return x; }
double request(double x) { return __adjoin_autodiff(f, adjoin_nofree, x); }";
    out_in_forward_mode: "p.c" "double f(double x) { return x; }
double request(double x) { return __adjoin_fwddiff(f, adjoin_out, x); }";
    out_integer: "p.c" "double f(int n) { return n; }
double request(int n) { return __adjoin_autodiff(f, adjoin_out, n); }";
    dup_float: "p.c" "double f(double x) { return x; }
double request(double x) { return __adjoin_autodiff(f, adjoin_dup, x, x); }";
    dup_integer: "p.c" "double f(int n) { return n; }
double request(int n) { return __adjoin_autodiff(f, adjoin_dup, n, n); }";
    inactive_call_not_constant: "p.c" "void *g;\ndouble f(double x) { return __adjoin_call_inactive(g, x); }";
    inactive_call_arguments: "p.c" "double g(void);\ndouble f(double x) { return __adjoin_call_inactive(g, x); }";
    calls_too_deep: "p.c" {
        let calls: String = (1..=10_001).map(|n| format!("double f{n}(double x) {{ return f{}(x); }}\n", n - 1)).collect();
        format!("double f0(double x) {{ return x; }}\n{calls}double f(double x) {{ return f10001(x); }}")
    };
    loops_too_deep: "p.c" format!("volatile int more;\ndouble f(double x) {{ {}x *= x;{} return x; }}", "do ".repeat(201), " while (more);".repeat(201));
}
