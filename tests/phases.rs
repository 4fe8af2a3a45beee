//! File tests. Each input in `phases/PHASE/` is differentiated, and what that phase prints is compared with the
//! `.txt` file beside it. `phases/explain/` holds the reasons that users are given.
//!
//! `UPDATE_EXPECT=1 cargo test --test phases` rewrites the `.txt` files.
//!
//! The function is `f`, in reverse mode, with the usual activities. A comment line `request: WORDS` changes that.
//! A word is an activity for the next parameter, `forward`, `width=N`, or a flag for the compiler.

mod common;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use adjoin::{Activity, Cause, Form, Mode, Module, Phase, Report};
use adjoin_passes::{Arrangement, Reason};
use common::blocks;
use libtest_mimic::{Arguments, Failed, Trial};
use strum::{VariantArray, VariantNames};

const EXPLAIN: &str = "explain";

fn files(pattern: &str) -> Vec<PathBuf> {
    let pattern = format!("{}/tests/phases/{pattern}", glob::Pattern::escape(env!("CARGO_MANIFEST_DIR")));
    glob::glob(&pattern).unwrap().map(Result::unwrap).collect()
}

fn explanation(report: &Report) -> String {
    let line = |at: &Option<adjoin::Location>| at.as_ref().map_or(String::new(), |at| format!("line {}: ", at.line));
    let mut text = String::new();
    for known in &report.loops {
        text += &format!("{}{known}\n", line(&known.location));
        for obstacle in &known.obstacles {
            let (denied, cause) = (obstacle.denied, &obstacle.cause);
            text += &format!("  not {denied} [{cause:?}]: {}{cause}\n", line(&obstacle.location));
        }
    }
    for note in &report.notes {
        text += &format!("{}{note}\n", line(&note.location));
    }
    text
}

/// `phase` is `None` for what users are told.
fn printed(path: &Path, phase: Option<Phase>) -> Result<String, Failed> {
    let source = fs::read_to_string(path)?;
    let request_line =
        source.lines().find_map(|line| line.trim_start_matches([';', '/', ' ']).strip_prefix("request:"));
    let (flags, words): (Vec<_>, Vec<_>) =
        request_line.unwrap_or_default().split_whitespace().partition(|word| word.starts_with('-'));
    let mut module = Module::load_with_flags(path, &flags.iter().map(OsString::from).collect::<Vec<_>>())?;
    let mode = if words.contains(&"forward") { Mode::Forward } else { Mode::Reverse };
    let (mut request, mut form, mut activities) = (module.function("f")?.request_in(mode), Form::default(), Vec::new());
    for word in words {
        match (word, word.strip_prefix("width=")) {
            ("forward", _) => {}
            ("const", _) => activities.push(Activity::Const),
            ("dup", _) => activities.push(Activity::Dup),
            ("out", _) => activities.push(Activity::Out),
            (_, Some(width)) => form.width = width.parse()?,
            _ => return Err(format!("unknown word in the request: {word}").into()),
        }
    }
    if !activities.is_empty() {
        request.activities = activities;
    }
    let text = match phase {
        Some(phase) => module.print_phase(&request, form, phase),
        None => module.differentiate_as(&request, form).map(|derivative| explanation(derivative.report())),
    };
    Ok(text.unwrap_or_else(|refusal| format!("{refusal}\n")))
}

fn file_test(path: PathBuf, folder: &str, phase: Option<Phase>) -> Trial {
    Trial::test(format!("{folder}/{}", path.file_name().unwrap().display()), move || {
        expect_test::expect_file![path.with_extension("txt")].assert_eq(&printed(&path, phase)?);
        Ok(())
    })
}

fn every_reason_has_a_file_test() -> Result<(), Failed> {
    let expected: String = files("explain/*.txt").iter().map(|path| fs::read_to_string(path).unwrap()).collect();
    let is_shown = |cause: &str| [']', ' '].iter().any(|end| expected.contains(&format!("[{cause}{end}")));
    let sentences = Reason::VARIANTS.iter().chain(Arrangement::VARIANTS).filter(|text| !expected.contains(**text));
    let missing: Vec<_> = sentences.chain(Cause::VARIANTS.iter().filter(|cause| !is_shown(cause))).collect();
    if missing.is_empty() { Ok(()) } else { Err(format!("no file in tests/phases/explain shows {missing:#?}").into()) }
}

/// The page's first listing is a function, and each later one is an excerpt of a phase.
fn the_architecture_page_shows_what_is_printed() -> Result<(), Failed> {
    let page = include_str!("../docs/architecture.md");
    let module = Module::from_ir(blocks(page, "llvm")[0], "example.ll")?;
    let excerpts = blocks(page, "text");
    assert_eq!(excerpts.len(), Phase::VARIANTS.len());
    for (&phase, excerpt) in Phase::VARIANTS.iter().zip(excerpts) {
        let text = module.print_phase(&module.function("f")?.request(), Form::default(), phase)?;
        let mut lines = text.lines();
        if let Some(missing) = excerpt.lines().find(|&wanted| !lines.any(|line| line == wanted)) {
            return Err(format!("{phase} does not print `{missing}`, but:\n{text}").into());
        }
    }
    Ok(())
}

fn main() -> ExitCode {
    let mut trials = Vec::new();
    let folders = Phase::VARIANTS.iter().map(|&phase| (phase.to_string(), Some(phase)));
    for (folder, phase) in folders.chain([(EXPLAIN.to_owned(), None)]) {
        let mut inputs = files(&format!("{folder}/*"));
        inputs.retain(|path| path.extension().is_some_and(|extension| extension != "txt"));
        assert!(!inputs.is_empty(), "tests/phases/{folder} has no test");
        trials.extend(inputs.into_iter().map(|path| file_test(path, &folder, phase)));
    }
    trials.push(Trial::test("every_reason_has_a_file_test", every_reason_has_a_file_test));
    trials.push(Trial::test("the_architecture_page", the_architecture_page_shows_what_is_printed));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
