//! Builds each program in `conformance/` through the plugin, and runs it.
//!
//! A program checks its own gradient, and prints `right`. To run a few: `cargo test --test conformance ode_`.

mod common;

use std::path::Path;
use std::process::ExitCode;

use adjoin::Language;
use common::{ROOT, Scratch};
use libtest_mimic::{Arguments, Failed, Trial};

const LEVELS: [(&str, &str); 3] = [("O0", "-O0 -g"), ("O2", "-O2"), ("O3", "-O3 -march=native -g")];

/// Each level to build at, with its flags.
///
/// A C++ program takes seconds to compile. Unless all are asked for, it gets one level, which its name picks, and the
/// other languages are checked in forward mode at one level.
fn builds(file: &str, language: Language) -> Vec<(&'static str, String)> {
    let wants_all = std::env::var_os("ADJOIN_TEST_ALL").is_some();
    let chosen =
        if language == Language::Cpp { file.bytes().map(usize::from).sum::<usize>() % LEVELS.len() } else { 0 };
    let modes = std::env::var("ADJOIN_CONFORMANCE_MODES").unwrap_or("FORWARD".to_owned());
    let modes: String = modes.split_whitespace().map(|mode| format!(" -D{mode}")).collect();
    let build = |(index, (level, flags)): (usize, (_, &str))| match wants_all || index == chosen {
        true => Some((level, format!("{flags}{modes}"))),
        false => (language != Language::Cpp).then(|| (level, flags.to_owned())),
    };
    LEVELS.into_iter().enumerate().filter_map(build).collect()
}

fn main() -> ExitCode {
    let mut trials = Vec::new();
    for entry in Path::new(ROOT).join("tests/conformance").read_dir().unwrap() {
        let file = entry.unwrap().file_name().into_string().unwrap();
        let Some(language) = Language::of(Path::new(&file)) else { continue };
        for (level, flags) in builds(&file, language) {
            let file = file.clone();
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
    let checker = if flags.starts_with("-O0") { "ADJOIN_CHECK_ANALYSIS=1" } else { "" };
    let outcome = Scratch::with(&[]).run(&format!(
        r#"{checker} {compiler} {flags} -fpass-plugin="$PLUGIN" -I"$ROOT/bindings/c" "$ROOT/tests/conformance/{file}" -lm -o program
           ./program"#
    ));
    if outcome.says_right() { Ok(()) } else { Err(outcome.into()) }
}
