//! Builds each program in `conformance/rust` in both profiles, and runs it. It checks its own gradient.

mod common;

use std::path::Path;
use std::process::ExitCode;

use common::{ROOT, Scratch};
use libtest_mimic::{Arguments, Failed, Trial};

const PROFILES: [&str; 2] = ["dev", "release"];

fn main() -> ExitCode {
    let mut trials = Vec::new();
    for entry in Path::new(ROOT).join("tests/conformance/rust/src/bin").read_dir().unwrap() {
        let name = entry.unwrap().path().file_stem().unwrap().display().to_string();
        for profile in PROFILES {
            let name = name.clone();
            trials.push(Trial::test(format!("{name}::{profile}"), move || build_and_run(&name, profile)));
        }
    }
    assert!(!trials.is_empty(), "there are no conformance programs");
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    let arguments = Arguments::from_args();
    // One Cargo command links on every core. A program that fails here fails again in its own trial.
    for profile in PROFILES.into_iter().filter(|_| arguments.filter.is_none() && !arguments.list) {
        Scratch::with(&[])
            .cargo_in_bindings("build", &format!("-p conformance --bins --keep-going --profile {profile}"));
    }
    libtest_mimic::run(&arguments, trials).exit_code()
}

fn build_and_run(name: &str, profile: &str) -> Result<(), Failed> {
    let outcome =
        Scratch::with(&[]).cargo_in_bindings("run", &format!("-p conformance --bin {name} --profile {profile}"));
    if outcome.says_right() { Ok(()) } else { Err(outcome.into()) }
}
