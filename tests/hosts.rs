//! The plugin in each program that loads it, with the flags that `adjoin flags` prints.

mod common;

use common::{PLUGIN, Scratch, assert_close};

const MODEL: (&str, &str) = (
    "model.c",
    "double model(int n, const double *x) {
       double product = 1;
       for (int i = 0; i < n; i++) product *= x[i];
       return product;
     }",
);

const MAIN: (&str, &str) = (
    "main.c",
    r#"#include <adjoin.h>
       #include <stdio.h>
       double model(int n, const double *x);
       int main(void) {
         double x[] = {2, 3, 5}, dx[3] = {0};
         __adjoin_autodiff((void *)model, 3, x, dx);
         printf("%g %g %g\n", dx[0], dx[1], dx[2]);
       }"#,
);

#[track_caller]
fn builds_the_gradient(commands: &str) {
    let scratch = Scratch::with(&[MODEL, MAIN, ("whole.c", "#include \"model.c\"\n#include \"main.c\"")]);
    assert_close(&scratch.run(&format!("{commands}\n./a.out")).numbers(), &[15.0, 10.0, 6.0]);
}

#[test]
fn adjoin_plugin_prints_a_library_that_brings_no_llvm_of_its_own() {
    let scratch = Scratch::with(&[]);
    assert_eq!(scratch.run("adjoin plugin").succeeds().trim_end(), PLUGIN);
    // All but the entry point are one stand-in, for what a host of another version lacks.
    let exports = scratch.run(r#"nm -D --defined-only "$PLUGIN" | sort | uniq -u -w16 | cut -d' ' -f3"#).succeeds();
    assert_eq!(exports, "llvmGetPassPluginInfo\n");
    let libraries = scratch.run(r#"readelf -d "$PLUGIN" | grep NEEDED"#).succeeds();
    assert!(!libraries.contains("LLVM"), "{libraries}");
}

#[test]
fn the_programs_work_wherever_they_are_installed_together() {
    let scratch = Scratch::with(&[]);
    scratch.run(r#"mkdir bin && cp "$ADJOIN" bin && bin/adjoin plugin"#).fails_with(&["the plugin is not at"]);
    let printed = scratch.run(r#"cp "$PLUGIN" bin && ln -s bin/adjoin link && ./link plugin"#).succeeds();
    assert!(printed.ends_with("/bin/adjoin-plugin\n"), "{printed}");
}

#[test]
fn clang_at_each_level() {
    for level in ["-O0", "-O1", "-Os", "-O3 -g"] {
        builds_the_gradient(&format!("clang-22 $(adjoin flags clang) {level} -Wall -Werror whole.c"));
    }
}

#[test]
fn opt() {
    builds_the_gradient(
        r#"clang-22 -O1 -I"$ROOT/bindings/c" -S -emit-llvm whole.c
           opt-22 $(adjoin flags opt) whole.ll -o whole.bc
           clang-22 whole.bc"#,
    );
}

#[test]
fn lld_reaches_a_function_in_another_file() {
    for level in ["-O0", "-O2"] {
        builds_the_gradient(&format!(
            "clang-22 $(adjoin flags lld) {level} -Werror -c model.c main.c
             clang-22 $(adjoin flags lld) {level} -Werror model.o main.o"
        ));
    }
}

#[test]
fn clang_leaves_a_request_with_a_missing_body_for_the_link() {
    builds_the_gradient("clang-22 $(adjoin flags clang) $(adjoin flags lld) -O2 model.c main.c");
}

#[test]
fn the_linker_of_stable_rustc() {
    let program = r#"
        unsafe extern "C" {
            fn __adjoin_autodiff(function: extern "C" fn(f64) -> f64, ...) -> f64;
        }
        extern "C" fn cube(x: f64) -> f64 {
            x * x * x
        }
        fn main() {
            println!("{}", unsafe { __adjoin_autodiff(cube, std::hint::black_box(2.0)) });
        }"#;
    let outcome =
        Scratch::with(&[("main.rs", program)]).run("rustc -O -Clto=fat $(adjoin flags rustc) main.rs; ./main");
    assert_close(&outcome.numbers(), &[12.0]);
}

#[test]
fn the_demo_recovers_its_rates() {
    let outcome = Scratch::with(&[])
        .run(r#"clang-22 $(adjoin flags clang) -O2 -Wall -Werror "$ROOT/examples/predator_prey.c" -lm && ./a.out"#);
    let numbers = outcome.numbers();
    common::assert_within(1e-3, &numbers[numbers.len() - 8..], &[1.1, 1.1, 0.6, 0.6, 0.4, 0.4, 0.9, 0.9]);
}

#[test]
fn one_setting_builds_a_project_and_its_static_library() {
    let main = "#include <adjoin.h>
        double area(double);
        int main(void) { return __adjoin_autodiff((void *)area, 2.0) != 12; }";
    let scratch = Scratch::with(&[
        ("main.c", main),
        ("area.c", "double area(double r) { return 3 * r * r; }"),
        ("Makefile", "made: main.o libarea.a\n\t$(CC) $^ -o $@\nlibarea.a: area.o\n\t$(AR) rcs $@ $^"),
        ("meson.build", "project('p', 'c')\nexecutable('made', 'main.c', link_with: static_library('area', 'area.c'))"),
        (
            "CMakeLists.txt",
            "project(p C)\nadd_library(area STATIC area.c)\nadd_executable(made main.c)\ntarget_link_libraries(made area)",
        ),
    ]);
    for build in ["make && ./made", "meson setup m && ninja -C m && m/made", "cmake -B c && cmake --build c && c/made"]
    {
        scratch.run(&format!(r#"export CC="$ADJOIN cc"; {build}"#)).succeeds();
    }
}
