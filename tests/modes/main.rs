//! Forward mode, vector width and derivatives of derivatives.

#[path = "../common/mod.rs"]
mod common;

mod forward;
mod nested;
mod tools;
mod width;

use common::Scratch;

const PRELUDE: &str = r#"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
extern int enzyme_const, enzyme_dup, enzyme_dupnoneed, enzyme_out, enzyme_primal_return, enzyme_width, enzyme_dupv,
    enzyme_dupnoneedv, enzyme_tape_budget;
double __enzyme_autodiff(void *, ...);
double __enzyme_fwddiff(void *, ...);
static void show(double number) { printf("%.17g\n", number); }
static void show_all(int n, const double *numbers) { for (int i = 0; i < n; i++) show(numbers[i]); }
"#;

/// What a C program shows, without optimisation and with it.
#[track_caller]
fn outputs(declarations: &str, body: &str) -> [Vec<f64>; 2] {
    let scratch = Scratch::with(&[("p.c", &format!("{PRELUDE}\n{declarations}\nint main(void) {{\n{body}\n}}\n"))]);
    let run = |level| scratch.run(&format!(r#"clang-22 {level} -fpass-plugin="$PLUGIN" p.c -lm && ./a.out"#)).numbers();
    ["-O0", "-O3"].map(run)
}

#[track_caller]
fn check(declarations: &str, body: &str, expected: &[f64]) {
    for shown in outputs(declarations, body).iter() {
        common::assert_close(shown, expected);
    }
}

#[track_caller]
fn refuses(source: &str, fragments: &[&str]) {
    let scratch = Scratch::with(&[("p.c", &format!("{PRELUDE}\n{source}"))]);
    scratch.run(r#"clang-22 -w -fpass-plugin="$PLUGIN" -c p.c"#).fails_with(fragments);
}
