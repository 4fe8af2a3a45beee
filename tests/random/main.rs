//! Differentiates random C programs in every mode and compares the results. `docs/testing.md` has the settings.

mod ast;
mod build;
mod campaign;
mod execute;
mod generate;
mod kinds;
mod render;
mod shrink;
mod totals;

use std::collections::BTreeMap;
use std::path;
use std::time::{Duration, Instant};

use ast::Program;
use build::{Build, Linking, Subject};
use campaign::{Campaign, setting};
use execute::Executor;
use generate::generate;
use kinds::Kind;
use render::render;
use shrink::shrink;

#[test]
fn derivatives_of_random_programs_agree() {
    let plugin = setting("ADJOIN_PLUGIN", env!("CARGO_BIN_EXE_adjoin-plugin").to_owned());
    Campaign::run(Subject::Plugin(path::absolute(plugin).unwrap()));
}

/// A program with undefined behaviour would blame the engine for the generator's fault.
#[test]
fn programs_are_well_defined_and_mostly_smooth() {
    let tally = Campaign::run(Subject::Generator);
    assert!(100 * tally.smooth >= 85 * tally.programs, "only {} have a sound finite difference", tally.smooth);
}

#[test]
fn each_kind_has_its_share_of_the_programs() {
    const PROGRAMS: u64 = 1000;
    let mut counts = BTreeMap::<Kind, u64>::new();
    for seed in 0..PROGRAMS {
        for kind in render(&generate(seed, Linking::of(seed)), Linking::of(seed)).kinds {
            *counts.entry(kind).or_default() += 1;
        }
    }
    assert!(counts.len() == Kind::COUNT && counts.values().all(|&count| 100 * count >= 3 * PROGRAMS), "{counts:?}");
}

#[test]
fn shrinking_leaves_little_but_the_cause() {
    let linking = Linking::Joined;
    let text = |program: &Program| render(program, linking).functions();
    let has_cause = |program: &Program| text(program).contains("= realloc(owned");
    let deadline = Instant::now() + Duration::from_secs(60);
    let causes = (0..).map(|seed| generate(seed, linking)).filter(has_cause).take(10);
    let shrunk: Vec<_> = causes.map(|program| shrink(program, deadline, has_cause)).collect();
    for program in &shrunk {
        let statements: Vec<_> = program.functions.iter().flat_map(|function| &function.body).collect();
        assert!(matches!(statements[..], [ast::Statement::Reallocate { .. }]), "{}", text(program));
        assert!(program.aims.is_empty() && program.functions.iter().all(|function| !function.is_far));
    }
    let rendered: Vec<_> = shrunk.iter().map(|program| render(program, linking)).collect();
    let executor = Executor { subject: Subject::Generator, extra_flags: String::new() };
    let build = Build { level: "-O0".into(), linking, is_checked: false };
    let verdicts = executor.execute(&build, &rendered.iter().collect::<Vec<_>>());
    assert!(verdicts.values().all(Result::is_ok), "{verdicts:?}");
}
