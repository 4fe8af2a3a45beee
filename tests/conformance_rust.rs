//! Builds each program in `conformance/rust` in both profiles, and runs it. It checks its own gradient.

mod common;

use std::path::Path;
use std::process::ExitCode;

use common::{ROOT, Scratch};
use libtest_mimic::{Arguments, Failed, Trial};

const PROFILES: [&str; 2] = ["dev", "release"];

fn main() -> ExitCode {
    let (arguments, mut trials) = (Arguments::from_args(), Vec::new());
    for profile in PROFILES {
        // If the link of them all fails, each is built alone, which shows the one at fault.
        let is_whole_run = arguments.filter.is_none() && !arguments.list;
        let all = is_whole_run.then(|| Scratch::with(&[]).program_in_bindings("all", profile));
        let joined = all.as_ref().and_then(|all| all.as_ref().ok()).cloned();
        trials.extend(all.map(|all| Trial::test(format!("all::{profile}"), || Ok(all.map(drop)?))));
        for entry in Path::new(ROOT).join("tests/conformance/rust/src/bin").read_dir().unwrap() {
            let (name, joined) = (entry.unwrap().path().file_stem().unwrap().display().to_string(), joined.clone());
            trials.push(Trial::test(format!("{name}::{profile}"), move || run(&name, profile, joined)));
        }
    }
    assert!(trials.len() > PROFILES.len(), "there are no conformance programs");
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    libtest_mimic::run(&arguments, trials).exit_code()
}

fn run(name: &str, profile: &str, joined: Option<String>) -> Result<(), Failed> {
    let scratch = Scratch::with(&[]);
    let program = joined.map_or_else(|| scratch.program_in_bindings(name, profile), Ok)?;
    let outcome = scratch.run(&format!("{program} {name}"));
    if outcome.says_right() { Ok(()) } else { Err(outcome.into()) }
}
