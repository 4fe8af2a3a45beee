//! Bad input gets a short message that names the cause, and leaves no output behind.

mod common;

use common::Scratch;

const SUM: (&str, &str) = (
    "sum.c",
    "double weighted_sum(int n, const double *x) {
       double total = 0;
       for (int i = 0; i < n; i++) total += i * x[i];
       return total;
     }",
);

const MISSING_BODY: &str = "double mystery(double);
__attribute__((noinline)) double inner(double x) {
  return 2 * mystery(x);
}
double outer(double x) {
  return x * inner(x);
}";

/// Asserts that `adjoin grad` fails, and that the folder is as it was.
#[track_caller]
fn grad_fails(scratch: &Scratch, options: &str, fragments: &[&str]) {
    scratch.write("out.ll", "earlier output");
    let before = scratch.files();
    scratch.run(&format!("adjoin grad -o out.ll {options}")).fails_with(fragments);
    assert_eq!(scratch.files(), before);
    assert_eq!(scratch.read("out.ll"), "earlier output");
}

#[test]
fn a_missing_file() {
    for file in ["absent.ll", "absent.c"] {
        grad_fails(&Scratch::with(&[]), &format!("{file} --fn f"), &["cannot read", file, "No such file"]);
    }
    grad_fails(&Scratch::with(&[]), ". --fn f", &["cannot read", "directory"]);
}

#[test]
fn malformed_ir() {
    let scratch = Scratch::with(&[("bad.ll", "define double @f() {\n  rot double 0.0\n}"), ("empty.ll", ""), SUM]);
    grad_fails(&scratch, "bad.ll --fn f", &["not valid LLVM IR", "bad.ll:2:3", "rot double"]);
    grad_fails(&scratch, "empty.ll --fn f", &["no function is named `f`"]);
    scratch.run("clang-22 -c sum.c && clang-22 -c -emit-llvm sum.c && head -c 400 sum.bc > cut.bc").succeeds();
    grad_fails(&scratch, "sum.o --fn f", &["sum.o is not valid LLVM IR", "-emit-llvm"]);
    grad_fails(&scratch, "cut.bc --fn f", &["cut.bc is not valid LLVM IR"]);
}

#[test]
fn a_source_that_does_not_compile() {
    let scratch = Scratch::with(&[("bad.c", "double f(double x) {\n  return y;\n}"), SUM]);
    grad_fails(&scratch, "bad.c --fn f", &["bad.c:2:10", "undeclared identifier 'y'"]);
    scratch.run("export ADJOIN_CLANG=./absent; adjoin grad sum.c -o out.ll").fails_with(&["install clang-22"]);
}

#[test]
fn ir_that_fails_the_verifier() {
    let ir = "define double @f(double %x) {\n %a = fadd double %b, %x\n %b = fadd double %x, %x\n ret double %a\n}\n";
    // With this flag, LLVM's own reader would abort the process.
    let with_debug_info = format!("{ir}!llvm.module.flags = !{{!0}}\n!0 = !{{i32 2, !\"Debug Info Version\", i32 3}}");
    for ir in [ir, &with_debug_info] {
        grad_fails(&Scratch::with(&[("f.ll", ir)]), "f.ll --fn f", &["verifier", "does not dominate"]);
    }
}

/// Bitcode that names its producer, and then uses a module format that LLVM 22 does not know.
fn bitcode_from(producer: &str) -> Vec<u8> {
    fn fixed(bits: &mut Vec<bool>, value: usize, width: usize) {
        bits.extend((0..width).map(|bit| value >> bit & 1 == 1));
    }
    fn variable(bits: &mut Vec<bool>, value: usize, width: usize) {
        let (low, high) = (value % (1 << (width - 1)), value >> (width - 1));
        fixed(bits, low, width - 1);
        bits.push(high != 0);
        if high != 0 {
            variable(bits, high, width);
        }
    }
    fn block(bits: &mut Vec<bool>, id: usize, records: &[(usize, &[u8])]) {
        let mut body = Vec::new();
        for (code, operands) in records {
            fixed(&mut body, 3, 2);
            let fields = [*code, operands.len()].into_iter().chain(operands.iter().map(|&operand| operand.into()));
            for field in fields {
                variable(&mut body, field, 6);
            }
        }
        body.resize((body.len() + 2).next_multiple_of(32), false);
        fixed(bits, 1, 2);
        variable(bits, id, 8);
        variable(bits, 2, 4);
        bits.resize(bits.len().next_multiple_of(32), false);
        fixed(bits, body.len() / 32, 32);
        bits.extend(body);
    }
    const IDENTIFICATION_BLOCK: usize = 13;
    const MODULE_BLOCK: usize = 8;

    let mut bits = Vec::new();
    for &byte in b"BC\xC0\xDE".iter() {
        fixed(&mut bits, byte.into(), 8);
    }
    block(&mut bits, IDENTIFICATION_BLOCK, &[(1, producer.as_bytes()), (2, &[0])]);
    block(&mut bits, MODULE_BLOCK, &[(1, &[9])]);
    bits.chunks(8).map(|byte| byte.iter().rev().fold(0, |value, &bit| value << 1 | u8::from(bit))).collect()
}

#[test]
fn bitcode_from_a_newer_llvm() {
    let scratch = Scratch::with(&[]);
    scratch.write("new.bc", bitcode_from("LLVM31.1.0"));
    grad_fails(&scratch, "new.bc --fn f", &["LLVM 31.1.0", "newer", "clang-22"]);
    scratch.write("old.bc", bitcode_from("LLVM21.1.0"));
    grad_fails(&scratch, "old.bc --fn f", &["not valid LLVM IR"]);
}

#[test]
fn an_unknown_function_gets_suggestions() {
    for name in ["wieghted_sum", "weighted", "nothing_like_it"] {
        grad_fails(&Scratch::with(&[SUM]), &format!("sum.c --fn {name}"), &[name, "did you mean", "\n  weighted_sum"]);
    }
}

#[test]
fn an_ambiguous_function_lists_the_candidates() {
    let scratch = Scratch::with(&[("f.cpp", "double f(double x) { return x; } float f(float x) { return x; }")]);
    grad_fails(&scratch, "f.cpp --fn f", &["ambiguous", "f(double)", "f(float)"]);
}

#[test]
fn a_function_that_is_only_declared() {
    grad_fails(&Scratch::with(&[("f.c", MISSING_BODY)]), "f.c --fn mystery", &["`mystery` is only declared"]);
}

#[test]
fn activities_that_do_not_fit() {
    let scratch = Scratch::with(&[SUM]);
    let cases: [(&str, &[&str]); 4] = [
        ("dup", &["expected 2 activities", "weighted_sum(i32 n, ptr x)", "got 1"]),
        ("const,active", &["active", "expected const, dup or out"]),
        ("out,dup", &["parameter 1 (`n`) is an integer"]),
        ("const,out", &["parameter 2 (`x`) is a pointer", "`dup`"]),
    ];
    for (activities, fragments) in cases {
        grad_fails(&scratch, &format!("sum.c --fn weighted_sum --args {activities}"), fragments);
    }
}

#[test]
fn an_active_call_with_no_body_gives_the_line_the_chain_and_the_fix() {
    let fragments = ["mystery", "in inner at f.c:3", "called from outer at f.c:6", "fix:"];
    grad_fails(&Scratch::with(&[("f.c", MISSING_BODY)]), "f.c --fn outer --header out.h", &fragments);
}

#[test]
fn the_plugin_fails_the_build_with_the_same_message() {
    let request =
        "double __adjoin_autodiff(void *, ...);\ndouble slope(double x) { return __adjoin_autodiff(outer, x); }";
    let scratch = Scratch::with(&[("f.c", &format!("{MISSING_BODY}\n{request}"))]);
    for level in ["-O0", "-O2"] {
        let outcome = scratch.run(&format!("clang-22 $(adjoin flags clang) {level} -g -c f.c"));
        outcome.fails_with(&["mystery", "in inner at f.c:3", "called from outer at f.c:6", "fix:"]);
        assert_eq!(scratch.files(), ["f.c"]);
    }
}

#[test]
fn a_file_with_no_request_and_no_function() {
    grad_fails(&Scratch::with(&[SUM]), "sum.c", &["no __adjoin_*", "--fn"]);
}

#[test]
fn a_gradient_whose_name_is_taken() {
    let scratch = Scratch::with(&[("f.c", "double f(double x) { return x; } void f_grad(void) {}")]);
    grad_fails(&scratch, "f.c --fn f", &["already has", "f_grad"]);
}

#[test]
fn outputs_that_cannot_be_written() {
    let scratch = Scratch::with(&[SUM]);
    let grad = |options: &str| scratch.run(&format!("adjoin grad sum.c --fn weighted_sum {options}"));
    grad("--header sum.h -o absent/sum.o").fails_with(&["cannot write absent/sum.o"]);
    grad("-o ./sum.c").fails_with(&["the source itself"]);
    grad("--header same -o same").fails_with(&["the same file"]);
    assert_eq!(scratch.files(), ["sum.c"]);
    assert_eq!(scratch.read("sum.c"), SUM.1);
}

#[test]
fn points_that_do_not_fit() {
    let scratch = Scratch::with(&[SUM]);
    let cases: [(&str, &[&str]); 12] = [
        ("'[2, [1, 2]'", &["--at is not valid JSON", "column 10"]),
        ("@absent.json", &["cannot read absent.json"]),
        ("sum.c", &["write @sum.c"]),
        ("3", &["--at must be a list"]),
        ("'[2]'", &["expected 2 values", "got 1"]),
        (r#"'[2, [1, "two"]]'"#, &["entry 2 of --at", "two"]),
        ("'[2.5, [1, 2]]'", &["parameter 1 (`n`) takes integers", "2.5"]),
        ("'[5000000000, [1, 2]]'", &["parameter 1 (`n`) takes integers of 32 bits"]),
        ("'[[2], [1, 2]]'", &["parameter 1 (`n`) takes a number"]),
        ("'[2, [1, 2]]' --shadows '[null, [0]]'", &["parameter 2 (`x`) has 2 elements, but its shadow has 1"]),
        ("'[2, [1, 2]]' --shadows '[1, [0, 0]]'", &["parameter 1 (`n`) is constant"]),
        ("'[3, [1, 2]]'", &["invalid memory access", "as long as"]),
    ];
    for (at, fragments) in cases {
        scratch.run(&format!("adjoin run sum.c --fn weighted_sum --at {at}")).fails_with(fragments);
    }
}

#[test]
fn functions_that_cannot_be_run_on_numbers() {
    let source = "struct Particle { long charge; double mass; };
        double mixed(const Particle *p) { return p->charge * p->mass; }
        double nested(double **rows) { return rows[0][0]; }
        int elsewhere();
        double unlinked(double x) { return elsewhere() * x; }
        double throws(double x) { if (x < 0) throw 1; return x; }
        extern \"C\" void exit(int);
        double exits(double x) { if (x < 0) exit(0); return x; }
        double constant(int n) { return n; }";
    let scratch = Scratch::with(&[("f.cpp", source)]);
    let check = |function: &str, at: &str| scratch.run(&format!("adjoin check f.cpp --fn {function} --at '{at}'"));
    check("mixed", "[[1, 2]]").fails_with(&["parameter 1 (`p`)", "mix of types"]);
    check("nested", "[[[1]]]").fails_with(&["parameter 1 (`rows`)", "pointer to pointers"]);
    check("unlinked", "[1]").fails_with(&["not defined", "elsewhere()"]);
    check("throws", "[-1]").fails_with(&["threw an exception"]);
    check("exits", "[-1]").fails_with(&["ended the program"]);
    check("constant", "[1]").fails_with(&["nothing to check"]);
}

#[test]
fn ir_for_another_machine_is_not_run() {
    let ir = "target triple = \"aarch64-unknown-linux-gnu\"\ndefine double @f(double %x) { ret double %x }";
    Scratch::with(&[("f.ll", ir)]).run("adjoin run f.ll --fn f --at '[1]'").fails_with(&["aarch64", "this machine"]);
}

#[test]
fn no_output_replaces_a_file_that_was_read() {
    let files = [
        ("m.c", "#include \"a $b#.h\"\ndouble f(double x) { return K * x; }"),
        ("a $b#.h", "#define K 2"),
        ("m.f90", "real(8) function f(x)\ninclude 'outer.inc'\nf = k * x\nend"),
        ("parts/outer.inc", "real(8) :: x\ninclude \"inner.inc\"\n"),
        ("parts/inner.inc", "real(8), parameter :: k = 2\n"),
        ("m.ll", "define double @f(double %x) { ret double %x }"),
        ("at.json", "[1]"),
    ];
    let scratch = Scratch::with(&files);
    scratch.run("ln m.c hard.o && ln -s m.c soft.html").succeeds();
    for command in [
        "grad m.c --fn f -o 'a $b#.h'",
        "grad m.c --fn f -o 'a $b#.h' -- -MD -MF own.d -MT model",
        "grad m.c --fn f -o hard.o",
        "grad m.f90 --fn f -o g.o --header parts/inner.inc -- -Iparts",
        "grad m.ll --fn f -o m.ll",
        "explain m.c --fn f --html soft.html",
        "explain m.c --fn f --at @at.json --html at.json",
    ] {
        scratch.run(&format!("adjoin {command}")).fails_with(&["choose another output"]);
    }
    for (name, text) in files {
        assert_eq!(scratch.read(name), text);
    }
}
