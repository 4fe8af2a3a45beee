//! Rust projects that use `adjoin-grad`, built as their users would build them.

mod common;

use common::{Outcome, Scratch, assert_within, blocks};

const PAGE: &str = include_str!("../docs/rust.md");

const SQUARE: &str = r#"fn main() { println!("{}", adjoin_grad::grad(|x: &f64| x * x, &3.0)); }"#;

/// A project that depends on the crate, and has not been set up.
fn project(name: &str, files: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::with(files);
    let add = r#"cargo add -q adjoin-grad --path "$ROOT/bindings/rust""#;
    scratch.build(&format!("cargo init -q --vcs none --name {name} && {add}")).succeeds();
    scratch
}

/// Cargo and rustc add too much for `fails_with`.
#[track_caller]
fn assert_build_fails(outcome: Outcome, fragments: &[&str]) {
    assert!(outcome.status == Some(101) && outcome.stdout.is_empty(), "{outcome}");
    for fragment in fragments.iter() {
        assert!(outcome.stderr.contains(fragment), "no {fragment:?}: {outcome}");
    }
}

#[test]
fn the_manual_can_be_followed_word_for_word() {
    let scratch = Scratch::with(&[]);
    scratch.build(&format!("ADJOIN_SOURCE=$ROOT\n{}", blocks(PAGE, "sh")[0])).succeeds();
    let (programs, transcripts) = (blocks(PAGE, "rust"), blocks(PAGE, "console"));
    assert!(!programs.is_empty() && programs.len() == transcripts.len());
    for (program, transcript) in programs.into_iter().zip(transcripts) {
        scratch.write("fit/src/main.rs", program);
        let (command, expected) = transcript.strip_prefix("$ ").unwrap().split_once('\n').unwrap();
        assert_eq!(scratch.build(&format!("cd fit && {command}")).succeeds(), expected);
    }
    scratch.write("fit/src/main.rs", blocks(include_str!("../README.md"), "rs")[0]);
    scratch.build("cd fit && cargo run -q").succeeds();
}

#[test]
fn a_library_with_a_build_script_is_checked_tested_and_used() {
    let library = "/// ```
                   /// assert_eq!(slopes::of_cube(2.0), 12.0);
                   /// ```
                   pub fn of_cube(x: f64) -> f64 { adjoin_grad::grad(|x: &f64| x.powi(3), &x) }
                   #[test]
                   fn at_one() { assert_eq!(of_cube(1.0), 3.0); }";
    let main = r#"fn main() { println!("{}", slopes::of_cube(4.0)); }"#;
    let scratch = project("slopes", &[("src/lib.rs", library), ("src/main.rs", main), ("build.rs", "fn main() {}")]);
    scratch.build("adjoin init && cargo check --all-targets").succeeds();
    for profile in ["dev", "release"] {
        let report = scratch.build(&format!("cargo test --profile {profile}")).succeeds();
        assert_eq!(report.matches("ok. 1 passed").count(), 2, "{report}");
        assert_eq!(scratch.build(&format!("cargo run --profile {profile}")).succeeds(), "48\n");
    }
}

#[test]
fn each_fault_in_the_setup_fails_the_build_and_names_its_fix() {
    let scratch = project("faults", &[("src/main.rs", SQUARE)]);
    assert_build_fails(scratch.build("cargo run"), &["the adjoin plugin did not run", "`adjoin init`"]);

    scratch.build(r#"mkdir bin && cp "$ADJOIN" "$PLUGIN" bin && bin/adjoin init"#).succeeds();
    assert_build_fails(scratch.build("CARGO_PROFILE_DEV_LTO=thin cargo run"), &["needs fat LTO", r#"lto = "fat""#]);
    assert_eq!(scratch.build("cargo run").succeeds(), "6\n");

    // The program is up to date, so this also shows that it depends on the plugin.
    assert_build_fails(scratch.build("rm bin/adjoin-plugin && cargo run"), &["the plugin is not at", "cargo install"]);
}

#[test]
fn a_rustc_on_a_newer_llvm_is_turned_away() {
    let rustc = "#!/bin/sh\necho 'release: 1.120.0'\necho 'LLVM version: 27.1.8'";
    let scratch = project("old", &[("src/main.rs", SQUARE), ("rustc", rustc)]);
    let message = ["rustc 1.120.0 is on LLVM 27", "rustup override set"];
    scratch.run("chmod +x rustc && RUSTC=./rustc adjoin init").fails_with(&message);
    scratch.run("adjoin ./rustc --crate-type bin --emit=dep-info,link -C lto=fat src/main.rs").fails_with(&message);
}

#[test]
fn a_refusal_names_the_users_line_and_inactive_lifts_it() {
    let program = r#"fn halve(mut x: f64) -> f64 {
                         unsafe { std::arch::asm!("mulsd {}, {}", inout(xmm_reg) x, in(xmm_reg) 0.5) };
                         x
                     }
                     fn main() { println!("{}", adjoin_grad::grad(|x: &f64| x * halve(*x), &3.0)); }"#;
    let scratch = project("refused", &[("src/main.rs", program)]);
    scratch.build("adjoin init").succeeds();
    for profile in ["dev", "release"] {
        assert_build_fails(scratch.build(&format!("cargo run --profile {profile}")), &["src/main.rs:2", "fix:"]);
    }
    scratch.write("src/main.rs", program.replace("halve(*x)", "adjoin_grad::inactive(|| halve(*x))"));
    assert_eq!(scratch.build("cargo run").succeeds(), "1.5\n");
}

#[test]
fn the_derive_explains_what_it_cannot_take() {
    let program = "#[derive(adjoin_grad::Differentiable)] struct Shared { data: std::rc::Rc<f64> }
                   #[derive(adjoin_grad::Differentiable)] enum Shape { Circle(f64) }
                   fn main() {}";
    let outcome = project("underived", &[("src/main.rs", program)]).build("cargo check");
    assert_build_fails(outcome, &["`Rc<f64>` cannot be part of an input", "or an enum without fields"]);
}

#[test]
fn the_tests_of_the_crate_pass_in_dev() {
    let scratch = Scratch::with(&[]);
    scratch.cargo_in_bindings("test", "--no-fail-fast --test '*'").succeeds();
    scratch.cargo_in_bindings("test", "--doc").succeeds();
}

#[test]
fn the_tests_of_the_crate_pass_in_release() {
    Scratch::with(&[]).cargo_in_bindings("test", "--no-fail-fast --release --test '*'").succeeds();
}

#[test]
fn the_epidemic_example_recovers_its_parameters_and_plots_them() {
    let scratch = Scratch::with(&[]);
    let report = scratch.run(&scratch.program_in_bindings("epidemic", "release").unwrap()).succeeds();
    assert!(report.starts_with("Solver converged"), "{report}");
    for (name, truth) in [("infection rate", 0.45), ("recovery rate", 0.15), ("first cases", 8.0)] {
        let fitted = report.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok());
        assert_within(0.1, &[fitted.unwrap()], &[truth]);
    }
    let plot = scratch.read("epidemic.svg");
    assert_eq!((plot.matches("<circle").count(), plot.matches("<polyline").count()), (61, 1));
}

#[test]
fn the_plugin_loads_into_rustc_itself() {
    let program = r#"unsafe extern "C" { fn __adjoin_autodiff(function: extern "C" fn(f64) -> f64, ...) -> f64; }
                     extern "C" fn sum_of_powers(x: f64) -> f64 {
                         let powers: Vec<_> = (1..std::hint::black_box(4)).map(|n| x.powi(n)).collect();
                         powers.iter().sum()
                     }
                     fn main() { println!("{}", unsafe { __adjoin_autodiff(sum_of_powers, 2.0) }); }"#;
    let outcome = Scratch::with(&[("main.rs", program)])
        .run("RUSTC_BOOTSTRAP=1 rustc -O -Clto=fat -Zllvm-plugins=$(adjoin plugin) main.rs && ./main");
    assert_eq!(outcome.succeeds(), "17\n");
}

#[test]
fn the_command_takes_the_ir_that_rustc_writes() {
    let source = "#[unsafe(no_mangle)]
                  pub fn f(x: &[f64]) -> f64 {
                      let mut factors = vec![0.0; x.len()];
                      factors.fill(x[0]);
                      factors.extend(x);
                      factors.iter().product()
                  }";
    let scratch = Scratch::with(&[("f.rs", source)]);
    scratch.run("rustc -O --crate-type=lib --emit=llvm-ir f.rs").succeeds();
    let result = scratch.run("adjoin run f.ll --fn f --at '[[2, 3], 2]' --json").json();
    assert_eq!(result["adjoints"], serde_json::json!([[36.0, 8.0], null]));
    let out_of_bounds = scratch.run("adjoin run f.ll --fn f --at '[[2, 3], 0]'");
    assert!(out_of_bounds.status == Some(2) && out_of_bounds.stderr.contains("panicked"), "{out_of_bounds}");
}
