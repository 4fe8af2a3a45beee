//! The checker of the analysis: it stops a program about which a false claim is made, and no other.

mod common;

use common::{Outcome, Scratch};

/// Each line that a test lies about ends with its name.
const PROGRAM: &str = r#"#include <adjoin.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct { double *data; } Result;
typedef double Pair __attribute__((vector_size(16)));
double table[4];
volatile int count = 3;

__attribute__((noinline)) static double total(const double *terms, int n) {
  return n ? terms[n - 1] + total(terms, n - 1) : 0;  // callee
}

static double f(const double *x, double scale, double *y, Result *result) {
  int n = count;
  double local[4], *heap = malloc(n * sizeof *heap);
  for (int i = 0; i < n; i++)
    local[i] = x[i] * x[i];  // variable
  memcpy(heap, local, n * sizeof *heap);  // copy
  for (int i = 0; i < n; i++)
    table[i] = heap[i];  // global
  free(heap);
  volatile uint64_t bits;
  union { double number; uint64_t bits; } pun = {scale};
  bits = pun.bits ^ 1ull << 63;  // bits
  pun.bits = bits;
  Pair pair = {pun.number, 1};
  volatile Pair doubled = pair + pair;  // vector
  *y = doubled[n - 3];  // output
  double *kept = malloc(sizeof *kept);
  *kept = 5 * scale;  // kept
  result->data = kept;
  double tested = 7 * scale;  // tested
  return tested > 0 ? total(table, n) : 0;
}

int main(void) {
  double x[3] = {1, 2, 3}, dx[3] = {0}, y, dy = 1;
  Result result = {0}, d_result = {0};
#ifdef FORWARD
  dx[2] = 1;
  return __adjoin_fwddiff((void *)f, x, dx, 2.0, 1.0, &y, &dy, &result, &d_result) != 6 || dy != -2;
#else
  return __adjoin_autodiff((void *)f, x, dx, 2.0, &y, &dy, &result, &d_result) != -2 || dx[2] != 6;
#endif
}
"#;

const INACTIVE: &str = "adjoin: the analysis is wrong: it calls data inactive that depends on an active input";
const OUTSIDE: &str = "adjoin: the analysis is wrong: an access is outside the memory that it predicts";

fn line_of(source: &str, name: &str) -> usize {
    1 + source.lines().position(|line| line.ends_with(&format!("// {name}"))).unwrap()
}

fn run_with_lie(kind: &str, name: &str, flags: &str) -> Outcome {
    Scratch::with(&[("p.c", PROGRAM)]).run(&format!(
        "ADJOIN_CHECK_ANALYSIS=1 ADJOIN_TEST_LIE={kind}:{} clang-22 -g {flags} p.c -o p && ./p",
        line_of(PROGRAM, name)
    ))
}

#[track_caller]
fn assert_stops(outcome: &Outcome, fault: &str, place: &str) {
    let mut lines = outcome.stderr.lines();
    assert_ne!(outcome.status, Some(0), "{outcome}");
    assert_eq!(lines.next(), Some(fault), "{outcome}");
    assert!(lines.next().is_some_and(|line| line.contains(place)), "expected {place}: {outcome}");
}

#[track_caller]
fn assert_caught(kind: &str, name: &str, flags: &str, fault: &str) {
    assert_stops(&run_with_lie(kind, name, flags), fault, &format!(" at p.c:{}:", line_of(PROGRAM, name)));
}

const PLAIN: &str = "$(adjoin flags clang)";

#[test]
fn catches_an_active_value_that_is_called_inactive() {
    for name in ["variable", "callee", "bits", "vector", "kept"] {
        assert_caught("values", name, PLAIN, INACTIVE);
    }
    assert_caught("values", "variable", "$(adjoin flags clang) -O2 -DFORWARD", INACTIVE);
}

#[test]
fn catches_active_memory_that_is_called_inactive() {
    for name in ["variable", "copy", "global", "output", "kept"] {
        assert_caught("memory", name, PLAIN, INACTIVE);
    }
}

#[test]
fn catches_an_access_to_another_object() {
    for name in ["variable", "copy", "global", "output"] {
        assert_caught("objects", name, PLAIN, OUTSIDE);
    }
}

#[test]
fn catches_an_access_to_another_offset() {
    for name in ["variable", "global"] {
        assert_caught("offsets", name, PLAIN, OUTSIDE);
    }
}

#[test]
fn is_quiet_about_dependence_that_reaches_no_output() {
    for flags in ["", "-O2", "-DFORWARD"] {
        run_with_lie("values", "tested", &format!("{PLAIN} {flags}")).succeeds();
    }
}

#[test]
fn runs_in_the_linker() {
    assert_caught("values", "variable", "$(adjoin flags lld) -O2", INACTIVE);
}

#[test]
fn runs_in_rustc() {
    let source = r#"unsafe extern "C" {
        fn __adjoin_autodiff(function: extern "C" fn(f64) -> f64, ...) -> f64;
    }
    extern "C" fn cube(x: f64) -> f64 {
        x * x * x // product
    }
    fn main() {
        assert_eq!(unsafe { __adjoin_autodiff(cube, std::hint::black_box(2.0)) }, 12.0);
    }"#;
    let line = line_of(source, "product");
    let outcome = Scratch::with(&[("p.rs", source)]).run(&format!(
        "ADJOIN_CHECK_ANALYSIS=1 ADJOIN_TEST_LIE=values:{line} rustc -g -O -Clto=fat $(adjoin flags rustc) p.rs && ./p"
    ));
    assert_stops(&outcome, INACTIVE, &format!(" at p.rs:{line}:"));
}
