//! The `grad`, `run` and `check` commands, on good input.

mod common;

use common::{Scratch, assert_close};
use serde_json::json;

/// At `[2, 3, [1, 2, 3]]` the value is 28, and the adjoints are 14 and [4, 8, 12].
const ENERGY: (&str, &str) = (
    "energy.c",
    "double energy(double k, int n, const double *x) {
       double total = 0;
       for (int i = 0; i < n; i++) total += k * x[i] * x[i];
       return total;
     }",
);
const ENERGY_AT: &str = "--fn energy --at '[2, 3, [1, 2, 3]]'";

const CALLER: (&str, &str) = (
    "caller.c",
    r#"#include <stdio.h>
       #include "energy_grad.h"
       int main(void) {
         const double x[] = {1, 2, 3};
         double dk = 100, dx[] = {100, 100, 100};
         double value = energy_grad(2, &dk, 3, x, dx, 0.5);
         printf("%g %g %g %g %g\n", value, dk, dx[0], dx[1], dx[2]);
       }"#,
);

const SQUARES: (&str, &str) =
    ("squares.c", "void squares(const double *x, double *y) { y[0] = x[0] * x[0]; y[1] = x[0] * x[1]; }");

fn energy_result() -> serde_json::Value {
    json!({"value": 28.0, "args": [2.0, 3, [1.0, 2.0, 3.0]], "adjoints": [14.0, null, [4.0, 8.0, 12.0]]})
}

/// Runs `adjoin run` on one file, and gives the adjoints.
fn adjoints(file: (&str, &str), options: &str) -> serde_json::Value {
    Scratch::with(&[file]).run(&format!("adjoin run {} --json {options}", file.0)).json()["adjoints"].take()
}

#[test]
fn every_kind_of_output_links_and_adds_the_seeded_gradient() {
    let scratch = Scratch::with(&[ENERGY, CALLER]);
    for (kind, file) in [("ll", "g.ll"), ("bc", "g.bc"), ("asm", "g.s"), ("obj", "g.o"), ("so", "g.so")] {
        let outcome = scratch.run(&format!(
            "adjoin grad energy.c --fn energy --args out,const,dup --emit {kind} --header energy_grad.h -o output
             adjoin grad energy.c --fn energy -o {file}
             cmp output {file}
             clang-22 -Wall -Werror caller.c ./{file} -o caller && ./caller"
        ));
        assert_close(&outcome.numbers(), &[28.0, 107.0, 102.0, 104.0, 106.0]);
    }
}

#[test]
fn the_header_suits_cpp_and_parameters_named_like_its_keywords() {
    let source = "float f(_Bool new, long class, const float *this, float d_this) { return *this * d_this; }";
    let caller = r#"#include <cstdio>
        #include "f.h"
        int main() {
          const float x = 3;
          float dx = 0, dy = 0;
          slope(true, 1, &x, &dx, 5, &dy, 1);
          std::printf("%g %g\n", dx, dy);
        }"#;
    let outcome = Scratch::with(&[("f.c", source), ("caller.cpp", caller)]).run(
        "clang-22 -O0 -S -emit-llvm -fno-discard-value-names f.c
         adjoin grad f.ll --fn f --name slope --header f.h -o f.o
         clang++-22 -Wall -Werror caller.cpp f.o && ./a.out",
    );
    assert_close(&outcome.numbers(), &[5.0, 3.0]);
}

#[test]
fn grad_without_a_function_serves_the_requests_in_the_file() {
    let program = r#"#include <adjoin.h>
        #include <stdio.h>
        static double cube(double x) { return x * x * x; }
        int main(void) { printf("%g\n", __adjoin_autodiff((void *)cube, 2.0)); }"#;
    let outcome = Scratch::with(&[("p.c", program)]).run("adjoin grad p.c -o p.o && clang-22 p.o && ./a.out");
    assert_close(&outcome.numbers(), &[12.0]);
}

#[test]
fn ir_flows_through_pipes() {
    let outcome = Scratch::with(&[ENERGY]).run(&format!(
        "clang-22 -O2 -c -emit-llvm energy.c -o - | adjoin grad - --fn energy -o - | adjoin run - {ENERGY_AT} --json"
    ));
    assert_eq!(outcome.json(), energy_result());
}

#[test]
fn an_output_is_written_through_a_link_with_ordinary_permissions() {
    let outcome = Scratch::with(&[ENERGY, ("real.ll", "")]).run(
        "umask 022; ln -s real.ll link.ll
         adjoin grad energy.c --fn energy -o link.ll
         test -L link.ll && grep -q energy_grad real.ll && stat -c %a real.ll",
    );
    assert_eq!(outcome.succeeds(), "644\n");
}

#[test]
fn run_gives_the_same_result_from_every_kind_of_input() {
    let scratch = Scratch::with(&[ENERGY]);
    scratch.run("clang-22 -O0 -g -S -emit-llvm energy.c && clang-22 -O3 -c -emit-llvm energy.c").succeeds();
    for input in ["energy.c", "energy.ll", "energy.bc", "energy.c --store-everything"] {
        assert_eq!(scratch.run(&format!("adjoin run {input} {ENERGY_AT} --json")).json(), energy_result(), "{input}");
    }
}

#[test]
fn run_prints_named_values() {
    let printed = Scratch::with(&[ENERGY]).run(&format!("adjoin run energy.c {ENERGY_AT}")).succeeds();
    assert_eq!(printed, "value = 28.0\nk = 2.0\nd_k = 14.0\nn = 3\nx = [1.0, 2.0, 3.0]\nd_x = [4.0, 8.0, 12.0]\n");
}

#[test]
fn constants_have_null_adjoints() {
    assert_eq!(adjoints(ENERGY, &format!("{ENERGY_AT} --args out,const,const")), json!([14.0, null, null]));
}

#[test]
fn shadows_seed_the_outputs_and_are_consumed() {
    let options = "--fn squares --at '[[3, 5], [0, 0]]' --shadows '[[100, 0], [1, 10]]' --json";
    let result = Scratch::with(&[SQUARES]).run(&format!("adjoin run squares.c {options}")).json();
    let expected = json!({"value": null, "args": [[3.0, 5.0], [9.0, 15.0]], "adjoints": [[156.0, 30.0], [0.0, 0.0]]});
    assert_eq!(result, expected);
}

#[test]
fn arrays_take_the_types_that_the_function_uses_and_keep_their_nesting() {
    let source = "float f(const float m[2][2], const int *row, const long *column, const short *k, float *unused) {
                    return m[*row][*column] * k[1];
                  }";
    let adjoints = adjoints(("f.c", source), "--fn f --at '[[[1, 2], [3, 4]], [1], 0, [5, -7], [1.5]]'");
    assert_eq!(adjoints, json!([[[0.0, 0.0], [-7.0, 0.0]], null, null, null, [0.0]]));
}

#[test]
fn non_finite_numbers_are_strings_in_json() {
    let scratch = Scratch::with(&[("f.c", "double f(double x, double y) { return x * y; }")]);
    let result = scratch.run(r#"adjoin run f.c --fn f --json --at '[-Infinity, "NaN"]'"#).json();
    assert_eq!(result, json!({"value": "NaN", "args": ["-Infinity", "NaN"], "adjoints": ["NaN", "-Infinity"]}));
}

#[test]
fn what_the_function_prints_stays_out_of_the_json() {
    let source = "#include <stdio.h>\ndouble f(double x) { puts(\"hello\"); return x * x; }";
    let outcome = Scratch::with(&[("f.c", source)]).run("adjoin run f.c --fn f --at '[3]' --json");
    assert_eq!(outcome.stderr, "hello\n");
    assert_eq!(outcome.json()["adjoints"], json!([6.0]));
}

#[test]
fn static_and_inline_functions_are_found_whatever_else_the_file_needs() {
    let source = "double elsewhere(double);
                  static double unused(double x) { return x * x; }
                  static inline double inlined(double x) { return 5 * x; }
                  int main(void) { return inlined(elsewhere(1)); }";
    assert_eq!(adjoints(("f.c", source), "--fn unused --at '[3]'"), json!([6.0]));
    assert_eq!(adjoints(("f.c", source), "--fn inlined --at '[3]'"), json!([5.0]));
}

#[test]
fn flags_after_two_dashes_reach_the_compiler() {
    let file = ("f.c", "double f(double x) { return FACTOR * x; }");
    assert_eq!(adjoints(file, "--fn f --at '[1]' -- -DFACTOR=7"), json!([7.0]));
}

#[test]
fn cpp_functions_go_by_their_source_names_and_globals_are_constructed() {
    let source = "#include <vector>
        static std::vector<double> weights = {2, 3};
        thread_local double offset = 1;
        namespace model {
        double loss(double x) { return weights[0] * x; }
        double loss(double x, double y) { return weights[1] * x * (y + offset); }
        }";
    assert_eq!(adjoints(("m.cpp", source), "--fn 'model::loss(double)' --at '[1]'"), json!([2.0]));
    assert_eq!(adjoints(("m.cpp", source), "--fn 'loss(double,double)' --at '[2, 4]'"), json!([15.0, 6.0]));
    let symbols = Scratch::with(&[("m.cpp", source)])
        .run("adjoin grad m.cpp --fn 'model::loss(double)' -o m.so && nm -D --defined-only m.so")
        .succeeds();
    assert!(symbols.contains(" T model_loss_grad\n"), "{symbols}");
}

#[test]
fn fortran_takes_scalars_by_reference_and_has_its_runtime() {
    let source = "
module physics
contains
  function energy(k, n, x)
    integer, intent(in) :: n
    real(8), intent(in) :: k, x(n)
    real(8) :: energy
    print *, 'hello'
    energy = k * sum(x**2)
  end function
end module
";
    let scratch = Scratch::with(&[("physics.f90", source)]);
    let outcome = scratch.run(&format!("adjoin run physics.f90 {ENERGY_AT} --json"));
    assert_eq!(outcome.stderr.trim(), "hello", "{outcome}");
    assert_eq!(outcome.json(), energy_result());
    assert_eq!(scratch.files(), ["physics.f90"]);
}

#[test]
fn ir_from_llvm_14_is_upgraded() {
    for file in ["llvm14.ll", "llvm14.bc"] {
        let command = format!(r#"adjoin run "$ROOT/tests/inputs/{file}" --fn f --at '[[2, 3]]' --json"#);
        assert_eq!(Scratch::with(&[]).run(&command).json()["adjoints"], json!([[9.0, 12.0]]), "{file}");
    }
}

#[test]
fn files_saved_on_windows_are_read() {
    let scratch = Scratch::with(&[ENERGY]);
    let ir = scratch.run("clang-22 -O1 -g -S -emit-llvm energy.c -o -").succeeds();
    let encodings: [fn(String) -> Vec<u8>; 2] =
        [String::into_bytes, |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect()];
    for encode in encodings {
        let saved = |text: &str| encode(format!("\u{feff}{}", text.replace('\n', "\r\n")));
        scratch.write("energy.ll", saved(&ir));
        scratch.write("at.json", saved("[2,\n 3,\n [1, 2, 3]]\n"));
        assert_eq!(scratch.run("adjoin run energy.ll --fn energy --at @at.json --json").json(), energy_result());
    }
}

#[test]
fn check_prints_a_row_for_each_active_float() {
    let table = Scratch::with(&[ENERGY]).run(&format!("adjoin check energy.c {ENERGY_AT}")).succeeds();
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().collect()).collect();
    let column = |index: usize| rows[1..5].iter().map(|row| row[index]).collect::<Vec<_>>();
    assert_eq!(column(0), ["k", "x[0]", "x[1]", "x[2]"]);
    for numbers in [column(1), column(2)] {
        let numbers: Vec<f64> = numbers.iter().map(|number| number.parse().unwrap()).collect();
        common::assert_within(1e-8, &numbers, &[14.0, 4.0, 8.0, 12.0]);
    }
    assert!(table.contains("4 of 4 entries agree"), "{table}");
}

#[test]
fn check_exits_1_where_the_function_jumps() {
    let scratch = Scratch::with(&[("f.c", "double f(double x, double y) { return (int)x + x * y; }")]);
    scratch.run("adjoin check f.c --fn f --at '[2.5, 3]'").succeeds();
    let outcome = scratch.run("adjoin check f.c --fn f --at '[2, 3]'");
    assert_eq!(outcome.status, Some(1), "{outcome}");
    assert!(outcome.stdout.contains("MISMATCH") && outcome.stdout.contains("1 of 2 entries agree"), "{outcome}");
}

#[test]
fn check_finds_a_missing_entry_that_is_small_only_in_its_units() {
    let source = "#include <adjoin.h>
        #include <math.h>
        double rate(double a, double e, double t) { return __adjoin_ignore_derivatives(a) * exp(-e / (8.314 * t)); }";
    let outcome = Scratch::with(&[("f.c", source)]).run("adjoin check f.c --fn rate --at '[1e13, 8e4, 300]'");
    assert_eq!(outcome.status, Some(1), "{outcome}");
    assert!(outcome.stdout.contains("2 of 3 entries agree"), "{outcome}");
}

#[test]
fn check_seeds_the_outputs_of_a_function_that_returns_nothing() {
    let command = "adjoin check squares.c --fn squares --at '[[3, 5], [0, 0]]' --json";
    let result = Scratch::with(&[SQUARES]).run(command).json();
    assert_eq!(result["agrees"], true);
    assert!(result["entries"][1]["adjoint"].as_f64().unwrap() >= 3.0, "{result}");
}

#[test]
fn check_copes_with_single_precision_and_with_extreme_scales() {
    let source = "#include <math.h>
        float single(float x, float y) { return sinf(x) * expf(y); }
        double scales(double tiny, double huge) { return log(tiny) + sqrt(huge); }
        double quantum(double m, double r) { return 6.6e-34 / (m * r * r); }
        double ripple(double x) { return sin(3000 * x); }";
    let scratch = Scratch::with(&[("f.c", source)]);
    let points =
        [("single", "[0.7, 1.3]"), ("scales", "[1e-9, 1e10]"), ("quantum", "[9e-31, 5e-11]"), ("ripple", "[1.2]")];
    for (function, at) in points {
        let table = scratch.run(&format!("adjoin check f.c --fn {function} --at '{at}'")).succeeds();
        assert!(table.contains(" ok\n"), "{table}");
    }
}

#[test]
fn a_request_inside_the_original_keeps_its_rule() {
    let source = "#include <adjoin.h>
        static double square(double x) { return x * x; }
        static double forward(double x) { return square(x); }
        static double reverse(double x, double seed) { return 7 * seed; }
        ADJOIN_GRADIENT(square, forward, reverse);
        static double inner(double x) { return square(x); }
        double f(double x) { return x * __adjoin_autodiff((void *)inner, 1.0); }";
    Scratch::with(&[("f.c", source)]).run("adjoin check f.c --fn f --at '[2]'").succeeds();
}

#[test]
fn copied_arrays_and_unsigned_integers_keep_their_types() {
    let source = "#include <stdint.h>
        #include <string.h>
        double f(const int *k, uint32_t *word, const uint64_t *seeds, double x) {
          int own[2];
          memcpy(own, k, sizeof own);
          ++*word;
          return (own[*word & 1] + seeds[0] % 1000) * x;
        }";
    let scratch = Scratch::with(&[("f.c", source)]);
    let at = "[[3, 4], [4000000000], [12345678901234567891], 1]";
    let report = scratch.run(&format!("adjoin run f.c --fn f --args const,const,const,out --at '{at}' --json")).json();
    assert_eq!(report["args"], json!([[3, 4], [4000000001_u32], [12345678901234567891_u64], 1.0]));
    assert_eq!(report["adjoints"][3], 895.0);
    scratch.run("adjoin run f.c --fn f --at '[[3, 4], [1], [1.2345678901234567e19], 1]'").fails_with(&["exact"]);
}

#[test]
fn check_says_when_rounding_hides_the_slope() {
    let scratch = Scratch::with(&[("f.c", "double f(double x) { return 1e17 + x * x; }")]);
    let outcome = scratch.run("adjoin check f.c --fn f --at '[1]'");
    assert!(outcome.status == Some(1) && outcome.stdout.contains("cannot tell"), "{outcome}");
    assert!(outcome.stdout.contains("0 of 1 entries agree") && !outcome.stdout.contains("MISMATCH"), "{outcome}");
}

#[test]
fn check_along_directions_finds_one_wrong_entry_among_many() {
    let source = "#include <adjoin.h>
        double square(double x) { return x * x; }
        double augmented(double x) { return square(x); }
        double reverse(double x, double seed) { return FACTOR * x * seed; }
        ADJOIN_GRADIENT(square, augmented, reverse);
        double f(int n, const double *x) {
          double sum = square(x[77]);
          for (int i = 0; i < n; i++) sum += x[i] * x[i] * x[i];
          return sum;
        }";
    let point = json!([20_000, (0..20_000).map(|i| 1.0 + f64::from(i) / 1e4).collect::<Vec<_>>()]).to_string();
    let scratch = Scratch::with(&[("f.c", source), ("at.json", &point)]);
    let check =
        |factor| scratch.run(&format!("adjoin check f.c --fn f --at @at.json --directions 3 -- -DFACTOR={factor}"));
    assert!(check(2).succeeds().contains("3 of 3 entries agree"));
    let wrong = check(1);
    assert!(wrong.status == Some(1) && wrong.stdout.contains("MISMATCH"), "{wrong}");
}
