//! Builds each program in `conformance/` through the plugin, at each level, and runs it.
//!
//! A program checks its own gradient, and prints `right`. To run a few: `cargo test --test conformance ode_`.

mod common;

use std::path::Path;
use std::process::ExitCode;

use adjoin::Language;
use common::{ROOT, Scratch};
use libtest_mimic::{Arguments, Failed, Trial};

const LEVELS: [(&str, &str); 3] = [("O0", "-O0 -g"), ("O2", "-O2"), ("O3", "-O3 -march=native -g")];

/// Forward mode is checked at one level, for all but the programs that take seconds to compile.
fn other_modes(file: &str, level: &str) -> String {
    let is_slow = ["eigen", "odeint", "mixed_", "long_straight"].iter().any(|word| file.contains(word));
    let usual = if level == "O0" && !is_slow { "FORWARD" } else { "" };
    let modes = std::env::var("ADJOIN_CONFORMANCE_MODES").unwrap_or(usual.to_owned());
    modes.split_whitespace().map(|mode| format!(" -D{mode}")).collect()
}

fn main() -> ExitCode {
    let mut trials = Vec::new();
    for entry in Path::new(ROOT).join("tests/conformance").read_dir().unwrap() {
        let file = entry.unwrap().file_name().into_string().unwrap();
        let Some(language) = Language::of(Path::new(&file)) else { continue };
        for (level, flags) in LEVELS {
            let (file, flags) = (file.clone(), format!("{flags}{}", other_modes(&file, level)));
            trials.push(Trial::test(format!("{file}::{level}"), move || build_and_run(&file, language, &flags)));
        }
    }
    assert!(!trials.is_empty(), "there are no conformance programs");
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn build_and_run(file: &str, language: Language, flags: &str) -> Result<(), Failed> {
    let compiler = match language {
        Language::C => "clang-22",
        Language::Cpp => "clang++-22 -std=c++17 -I/usr/include/eigen3",
        Language::Fortran => r#"flang-22 -cpp -I"$ROOT/bindings/fortran""#,
        Language::Cuda => return Err("kernels belong in tests/gpu".into()),
    };
    let outcome = Scratch::with(&[]).run(&format!(
        r#"{compiler} {flags} -fpass-plugin="$PLUGIN" -I"$ROOT/bindings/c" "$ROOT/tests/conformance/{file}" -lm -o program
           ./program"#
    ));
    if outcome.says_right() { Ok(()) } else { Err(outcome.into()) }
}
