//! Other compilers and machines. `tests/cases/targets` has more, and `make matrix` runs the conformance programs on each.

mod common;

use common::{Scratch, assert_close, blocks};

const CUBE: &str = "double cube(double x) { return x * x * x; }";
const REQUEST: &str = r#"
    #include <adjoin.h>
    #include <stdio.h>
    __attribute__((adjoin_inactive)) static double scale(double x) { return x; }
    static double f(double x) { return x * x * scale(x); }
    int main(int count, char **words) { printf("%g", __adjoin_autodiff((void *)f, 1.0 + count)); }"#;

#[test]
fn a_plugin_in_another_llvm_says_so() {
    let outcome = Scratch::with(&[("p.c", CUBE)]).run("clang-19 $(adjoin flags clang) -c p.c");
    outcome.fails_with(&["for LLVM 22", "has LLVM 19", "--compiler"]);
}

#[test]
fn an_older_clang_goes_through_the_linker_with_its_declarations() {
    let scratch = Scratch::with(&[("p.c", REQUEST)]);
    for level in ["-O0", "-O2"] {
        let command = format!(
            "F=$(adjoin flags clang --compiler clang-19); clang-19 $F {level} -Werror -c p.c && clang-19 $F -Werror p.o && ./a.out"
        );
        assert_close(&scratch.run(&command).numbers(), &[8.0]);
    }
}

#[test]
fn a_compiler_that_has_no_route_is_told_what_to_install() {
    let scratch = Scratch::with(&[("clang", "#!/bin/sh\necho clang version 31.0.0")]);
    scratch.run("adjoin flags clang --compiler gcc").fails_with(&["not clang", "install clang-22"]);
    scratch.run("chmod +x clang; adjoin flags clang --compiler ./clang").fails_with(&["LLVM 31", "install clang-22"]);
}

#[test]
fn the_command_reads_the_ir_of_an_older_clang() {
    let scratch = Scratch::with(&[("cube.c", CUBE)]);
    for flag in ["-S", "-c"] {
        let result =
            scratch.run(&format!("clang-19 -O2 -g {flag} -emit-llvm cube.c -o - | adjoin run - --fn cube --at '[2]'"));
        assert_eq!(result.numbers().last(), Some(&12.0));
    }
}

#[test]
fn an_object_for_aarch64_runs_there() {
    let main = r#"#include <stdio.h>
        #include "cube.h"
        int main(void) { double slope = 0; cube_grad(2, &slope, 1), printf("%g", slope); }"#;
    let scratch = Scratch::with(&[("cube.c", CUBE), ("main.c", main)]);
    let commands = "adjoin grad cube.c --fn cube --target aarch64-linux-gnu -o cube.o --header cube.h
                    aarch64-linux-gnu-gcc -static main.c cube.o && qemu-aarch64 a.out";
    assert_close(&scratch.run(commands).numbers(), &[12.0]);
}

#[test]
fn ir_for_another_machine_and_an_unknown_machine_are_refused() {
    let scratch = Scratch::with(&[("cube.c", CUBE)]);
    scratch
        .run("clang-22 -c -emit-llvm cube.c; adjoin grad cube.bc --fn cube -o f.wasm")
        .fails_with(&["x86_64", "--target=wasm32"]);
    scratch
        .run("adjoin grad cube.c --fn cube --target riscv64-linux-gnu -o f.ll")
        .fails_with(&["no runtime for", "riscv64"]);
}

#[test]
fn the_web_assembly_of_the_docs_runs_in_node() {
    let page = include_str!("../docs/targets.md");
    let scratch = Scratch::with(&[("run.mjs", blocks(page, "js")[0])]);
    let commands = blocks(page, "sh").into_iter().find(|block| block.contains(".wasm")).unwrap();
    assert_close(&scratch.run(&format!("ln -s \"$ROOT/examples\" .\n{commands}")).numbers(), &[-400.0, 1002.0, -200.0]);
}
