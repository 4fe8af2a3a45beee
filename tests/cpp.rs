//! The typed C++ header, and the CMake package.

mod common;

use common::{Scratch, blocks};

const PAGE: &str = include_str!("../docs/cpp.md");
const CLANG: &str = "clang++-22 $(adjoin flags clang) -isystem /usr/include/eigen3 -Wall -Wextra -Wpedantic -Werror";

#[track_caller]
fn is_right(program: &str, flags: &str) {
    let outcome = Scratch::with(&[]).run(&format!(r#"{CLANG} {flags} "$ROOT/tests/cpp/{program}" && ./a.out"#));
    assert!(outcome.says_right(), "{outcome}");
}

#[test]
fn each_kind_of_callable_and_argument_unoptimised() {
    is_right("derivatives.cpp", "-O0 -std=c++20");
}

#[test]
fn each_kind_of_callable_and_argument_optimised() {
    is_right("derivatives.cpp", "-O2 -std=c++17");
}

#[test]
fn the_types_of_eigen() {
    is_right("eigen.cpp", "-O2");
}

#[test]
fn each_misuse_is_a_compile_error_that_says_what_to_do() {
    let misuses = [
        ("adjoin::grad([](double x) { return x; }, 3)", "an integer has no derivative"),
        ("adjoin::grad([](double *x) { return *x; }, &x)", "cannot find the floats in this type"),
        ("adjoin::grad([](const double *x) { return *x; }, array)", "use std::array"),
        ("adjoin::grad([](double) { return 1; }, x)", "a function that returns a float"),
        ("adjoin::dup(x, 1.0f)", "a shadow must have the type of its value"),
        ("adjoin::reverse([](double) {}, adjoin::dup(x, fixed))", "none may be const"),
        ("adjoin::forward([](double) {}, x)", "nothing is differentiated"),
    ];
    let body: String = misuses.iter().map(|(call, _)| format!("(void){call};\n")).collect();
    let source = format!("#include <adjoin.hpp>\nvoid f(double x, const double fixed) {{ double array[1];\n{body}}}");
    let scratch = Scratch::with(&[("misuse.cpp", &source)]);
    let errors =
        scratch.run(&format!("{CLANG} -ferror-limit=0 -fsyntax-only misuse.cpp 2>&1 | grep error:")).succeeds();
    for (_, message) in misuses.iter() {
        assert!(errors.contains(message), "no {message:?} in {errors}");
    }
}

#[test]
fn the_samples_of_the_manual_print_what_is_shown() {
    let (programs, transcripts) = (blocks(PAGE, "cpp"), blocks(PAGE, "console"));
    assert!(!programs.is_empty() && programs.len() == transcripts.len());
    for (program, transcript) in programs.into_iter().zip(transcripts) {
        Scratch::with(&[("fit.cpp", program)]).replay(transcript);
    }
}

#[test]
fn the_cmake_project_of_the_manual_builds() {
    let scratch = Scratch::with(&[("fit.cpp", blocks(PAGE, "cpp")[0]), ("CMakeLists.txt", blocks(PAGE, "cmake")[0])]);
    let printed = scratch.run_installed(&format!("({}) >&2 && build/fit", blocks(PAGE, "sh")[0])).succeeds();
    assert_eq!(printed, "9: 6 12 6\n");
}

const MODEL: (&str, &str) = ("model.c", "double cube(double x) { return x * x * x; }");
const MAIN: (&str, &str) = (
    "main.c",
    r#"#include <adjoin.h>
       #include <stdio.h>
       double cube(double);
       int main(void) { printf("%g\n", __adjoin_autodiff((void *)cube, 2.0)); }"#,
);

fn project(languages: &str, commands: &str) -> String {
    format!("cmake_minimum_required(VERSION 3.18)\nproject(trial {languages})\n{commands}\n")
}

#[test]
fn cmake_reaches_into_a_library_and_rebuilds_for_a_new_plugin() {
    // C++ is enabled too, with a compiler that is not clang.
    let lists = project(
        "",
        "find_package(Adjoin REQUIRED)
         find_package(Adjoin 0.1...<1 REQUIRED)
         add_library(model STATIC model.c)
         target_link_libraries(model PUBLIC Adjoin::Adjoin)
         add_executable(linked main.c)
         target_link_libraries(linked PRIVATE model)
         add_executable(whole whole.c)
         target_link_libraries(whole PRIVATE Adjoin::PerFile)",
    );
    let whole = ("whole.c", "#include \"model.c\"\n#include \"main.c\"");
    let scratch = Scratch::with(&[MODEL, MAIN, whole, ("CMakeLists.txt", &lists)]);
    let build = "CC=clang-22 CXX=g++ cmake -B build -DCMAKE_BUILD_TYPE=Debug >&2 && cmake --build build >&2";
    assert_eq!(scratch.run_installed(&format!("{build} && build/linked && build/whole")).succeeds(), "12\n12\n");

    assert!(!scratch.run("cmake --build build").succeeds().contains("Building"));
    let log = scratch.run("touch */bin/adjoin-plugin && cmake --build build").succeeds();
    assert_eq!(log.matches("Building").count(), 3, "{log}");
}

#[test]
fn cmake_serves_fortran() {
    let program = "include 'adjoin.f90'
        module model
        contains
          real(8) function cube(x)
            real(8), intent(in) :: x(:)
            cube = sum(x**3)
          end function
        end module
        program main
          use adjoin
          use model
          real(8) :: x(1) = 2, dx(1) = 0
          call adjoin_gradient(cube, x, dx)
          print *, dx
        end program";
    let commands = "find_package(Adjoin REQUIRED)
                    add_executable(main main.f90)
                    target_link_libraries(main PRIVATE Adjoin::Adjoin)";
    let scratch = Scratch::with(&[("main.f90", program), ("CMakeLists.txt", &project("Fortran", commands))]);
    let outcome = scratch.run_installed("FC=flang-22 cmake -B build >&2 && cmake --build build >&2 && build/main");
    assert_eq!(outcome.numbers(), [12.0]);
}

#[test]
fn cmake_turns_away_another_compiler_and_another_version() {
    let scratch = Scratch::with(&[
        ("CMakeLists.txt", &project("C", "find_package(Adjoin REQUIRED)")),
        ("newer/CMakeLists.txt", &project("NONE", "find_package(Adjoin 99 REQUIRED)")),
    ]);
    scratch.run_installed("CC=gcc cmake -B build").fails_with(&["CC=clang-22"]);
    scratch.run_installed("cmake -S newer -B newer/build").fails_with(&["\"99\"", env!("CARGO_PKG_VERSION")]);
}
