//! What the command joins, links, reads and writes besides one source, and programs that check their own gradients.

mod common;

use common::{Scratch, assert_close};
use serde_json::json;

const LOSS: &str = "double weight(double);
double loss(int n, const double *x) { double sum = 0; for (int i = 0; i < n; i++) sum += weight(2) * x[i] * x[i]; return sum; }";

fn npy(header: &str, data: &[u8]) -> Vec<u8> {
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes(), data].concat()
}

fn doubles(numbers: &[f64]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
}

#[test]
fn several_files_of_several_languages_are_joined() {
    let scratch = Scratch::with(&[
        ("main.c", "double cube(double), quartic(double);\ndouble f(double x) { return cube(x) + quartic(x); }"),
        ("cube.cpp", "extern \"C\" double cube(double x) { return x * x * x; }"),
        ("base.f90", "module base\ncontains\nreal(8) function square(x)\nreal(8) :: x\nsquare = x * x\nend\nend"),
        ("more.f90", "real(8) function quartic(x) bind(c)\nuse base\nreal(8), value :: x\nquartic = square(x)**2\nend"),
    ]);
    let all = "main.c cube.cpp base.f90 more.f90 --fn f --at '[2]'";
    assert_eq!(scratch.run(&format!("adjoin run {all} --json")).json()["adjoints"], json!([44.0]));
    scratch.run(&format!("adjoin check {all}")).succeeds();
    scratch
        .run("adjoin run main.c cube.cpp --fn f --at '[2]'")
        .fails_with(&["`quartic`", "one of the files that are loaded"]);
    scratch.run("adjoin run cube.cpp cube.cpp --fn cube --at '[2]'").fails_with(&["cannot join cube.cpp", "cube"]);
}

#[test]
fn libraries_are_linked_however_they_are_named() {
    let scratch = Scratch::with(&[("loss.c", LOSS), ("weight.c", "double weight(double k) { return k + 1; }")]);
    scratch.run("clang-22 -fPIC -c weight.c && mkdir a so && ar rc a/libw.a weight.o && clang-22 -shared weight.o -o so/libw.so").succeeds();
    let run = |before: &str, after: &str| {
        scratch.run(&format!("adjoin run loss.c {before} --fn loss --at '[1, [5]]' --json {after}"))
    };
    for (before, after) in
        [("", "-- -L a -l w"), ("", "-- -Lso -lw"), ("so/libw.so", ""), ("weight.o", ""), ("", "-- a/libw.a")]
    {
        assert_eq!(run(before, after).json()["adjoints"][1], json!([30.0]), "{before} {after}");
    }
    run("", "").fails_with(&["weight", "libraries"]);
    run("", "-- -lnowhere").fails_with(&["nowhere"]);
}

#[test]
fn a_file_of_another_kind_is_called_what_it_is() {
    let scratch =
        Scratch::with(&[("m.rs", "fn f() {}"), ("m.hpp", "double f();"), ("m.py", "def f(): pass"), ("x.json", "[1]")]);
    for (file, kind) in [("m.rs", "Rust source"), ("m.hpp", "a header"), ("m.py", "Python"), ("x.json", "data")] {
        scratch.run(&format!("adjoin run {file} --fn f --at '[]'")).fails_with(&[&format!("{file} is {kind}")]);
    }
}

#[test]
fn numpy_files_are_read_in_either_order_and_written() {
    let scratch = Scratch::with(&[("m.c", "double f(int n, const double *x) { return n * x[1] * x[5]; }")]);
    let header = |order| format!("{{'descr': '<f8', 'fortran_order': {order}, 'shape': (2, 3), }}");
    scratch.write("c.npy", npy(&header("False"), &doubles(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0])));
    scratch.write("f.npy", npy(&header("True"), &doubles(&[1.0, 4.0, 2.0, 5.0, 3.0, 6.0])));
    scratch.write("n.npy", npy("{'descr': '>i2', 'fortran_order': False, 'shape': (), }", &[0, 10]));
    scratch.write("cut.npy", npy(&header("False"), &doubles(&[1.0])));
    let run = |at: &str, more: &str| scratch.run(&format!("adjoin run m.c --fn f --at '[\"n.npy\", \"{at}\"]' {more}"));
    for file in ["c.npy", "@f.npy"] {
        assert_eq!(run(file, "--json").json()["adjoints"][1], json!([[0.0, 60.0, 0.0], [0.0, 0.0, 20.0]]));
    }
    run("cut.npy", "").fails_with(&["cut.npy is not a NumPy array"]);

    assert_eq!(run("c.npy", "--save out").succeeds(), "out/value.npy\nout/final_x.npy\nout/d_x.npy\n");
    let written = std::fs::read(scratch.path("out/d_x.npy")).unwrap();
    assert!(
        written.ends_with(&doubles(&[0.0, 60.0, 0.0, 0.0, 0.0, 20.0]))
            && String::from_utf8_lossy(&written).contains("(2, 3")
    );
    run("out/d_x.npy", "--save out").fails_with(&["out/d_x.npy", "choose another output"]);
    assert_eq!(std::fs::read(scratch.path("out/d_x.npy")).unwrap(), written);
}

#[test]
fn fortran_parameters_have_their_names_and_take_their_shapes_from_the_point() {
    let source = "module m\ncontains\nreal(8) function f(scale, grid, weights)
real(8), intent(in) :: scale, grid(:, :)\ninteger, intent(in) :: weights(:)
f = scale * sum(grid(:, 2)**2 * weights) + size(grid, 1)\nend\nend";
    let scratch = Scratch::with(&[("m.f90", source)]);
    let at = "--fn f --at '[2, [[1, 2, 3], [4, 5, 6]], [1, 0, 2]]'";
    let printed = scratch.run(&format!("adjoin run m.f90 {at}")).succeeds();
    assert!(
        printed.contains("value = 179.0") && printed.contains("d_grid = [[0.0, 0.0, 0.0], [16.0, 0.0, 48.0]]"),
        "{printed}"
    );
    scratch.run(&format!("adjoin check m.f90 {at}")).succeeds();
    scratch.run("adjoin run m.f90 --fn f --at '[2, [1, 2], [1]]'").fails_with(&["`grid`", "rank 2"]);
}

#[test]
fn an_object_links_beside_the_original_unless_that_would_split_its_state() {
    let main = "#include <stdio.h>\n#include \"f.h\"\nvoid set(double);
int main(void) { double slope = 0; set(3); f_grad(2, &slope, 1); printf(\"%g\", slope); }";
    let model = |storage| {
        format!("{storage} double k;\nvoid set(double to) {{ k = to; }}\ndouble f(double x) {{ return k * x * x; }}")
    };
    let scratch = Scratch::with(&[("main.c", main), ("shared.c", &model("")), ("private.c", &model("static"))]);
    let build = |file: &str, beside: &str| {
        scratch
            .run(&format!("adjoin grad {file} --fn f -o f.o --header f.h && clang-22 main.c f.o {beside} && ./a.out"))
    };
    assert_close(&build("shared.c", "shared.c").numbers(), &[12.0]);
    assert_close(&build("private.c", "").numbers(), &[12.0]);
    build("private.c", "private.c").fails_with(&["multiple definition of `set'"]);
}

#[test]
fn a_link_that_lacks_a_body_does_not_advise_link_time_optimisation() {
    let source = "double far(double), __enzyme_autodiff(void *, ...);
double f(double x) { return far(x); }\nint main(int n) { return __enzyme_autodiff(f, (double)n); }";
    let scratch = Scratch::with(&[("m.c", source), ("far.c", "double far(double x) { return x; }")]);
    let outcome = scratch.run("clang-22 -c far.c && clang-22 -w $(adjoin flags lld) -O2 m.c far.o");
    assert!(!outcome.stderr.contains("-flto"), "{outcome}");
    outcome.fails_with(&["`far`", "reaches this link as IR"]);
}

/// Each program checks a right gradient, and then one that an ignored derivative makes wrong in its second entry.
#[test]
fn a_program_checks_its_own_gradient_with_one_call() {
    let c = "#include <adjoin.h>\n#include <math.h>
static double right(const double *x, void *k) { return *(double *)k * sin(x[0]) * x[1]; }
static double wrong(const double *x, void *k) { return x[0] + __adjoin_ignore_derivatives(x[1]); }
int main(void) { double x[] = {0.3, 2}, k = 5; return __adjoin_check(right, 2, x, &k) || __adjoin_check(wrong, 2, x, 0) != 1; }";
    let cpp = "#include <adjoin.hpp>\nusing V = std::vector<double>;
int main() { V x{0.3, 2}; return !adjoin::check([](const V &v) { return std::sin(v[0]) * v[1]; }, x) ||
  adjoin::check([](const V &v) { return v[0] + adjoin::constant(v[1]); }, x); }";
    let fortran = "include 'adjoin.f90'\nmodule m\ncontains
real function right(x)\nreal, intent(in) :: x(:)\nright = sin(x(1)) * x(2)\nend
real(8) function wrong(x)\nreal(8), intent(in) :: x(:)\nwrong = x(1) + nint(x(2) * 1d15, 8) / 1d15\nend\nend
use adjoin\nuse m\nif (.not. adjoin_check(right, [0.3, 2.0]) .or. adjoin_check(wrong, [0.3d0, 2d0])) stop 1\nend";
    let scratch = Scratch::with(&[("p.c", c), ("p.cpp", cpp), ("p.f90", fortran)]);
    for build in [
        "clang-22 -O0 p.c -lm",
        "clang-22 -O2 -flto -fuse-ld=lld -Wl,--load-pass-plugin=$PLUGIN p.c -lm",
        "clang++-22 -O1 p.cpp",
        "flang-22 -O2 p.f90",
    ] {
        let outcome = scratch.run(&format!("{build} $(adjoin flags clang) && ./a.out"));
        assert!(
            outcome.stderr.starts_with("adjoin: entry 2 of 2 in the gradient is 0.0")
                && outcome.stderr.lines().count() == 1,
            "{outcome}"
        );
        outcome.succeeds();
    }
}
