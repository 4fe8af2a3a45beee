//! Builds and runs each program in `cases/GROUP/`. A case exits 0 if its derivative is right. At `-O0` the
//! checker watches it.
//!
//! Comment lines in a case may say:
//!
//! | Line | Meaning |
//! |---|---|
//! | `run: COMMAND` | How to build and run it, in its folder. Each such line is one try. |
//! | `levels: -O2` | The levels to try, instead of `-O0` and `-O2`, or `once`. |
//! | `or: refused` | It may instead be refused, or stop, with a message of adjoin's. |
//! | `or: warned` | It may instead, built with `--diagnose`, warn of a line that ends in `<- here`. |
//! | `diagnosis: TEXT` | Built with `--diagnose`, it warns so of such a line. With `none`, it warns of nothing. |
//!
//! In a command, `$F` is the file, `$O` the level, `$T` a scratch folder, `$AD` and `$LTO` the flags for clang and
//! for lld, and `$INC` the include paths.

mod common;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::LazyLock;

use adjoin::Language;
use common::{Outcome, ROOT, Scratch};
use libtest_mimic::{Arguments, Failed, Trial};

const CRASH_SIGNS: [&str; 4] = ["Stack dump", "panicked at", "internal error", "LLVM ERROR"];

/// The group `gpu` needs NVIDIA's packages. `.ci/run` insists on them.
static PTXAS: LazyLock<Option<PathBuf>> = LazyLock::new(|| adjoin::installation::ptxas().ok());

/// What follows `key: ` in the comment lines of a source.
fn notes<'a>(source: &'a str, key: &str) -> Vec<&'a str> {
    let note = |line: &'a str| {
        let comment = line.strip_prefix("// ").or(line.strip_prefix("! "))?;
        comment.strip_prefix(key)?.strip_prefix(": ")
    };
    source.lines().filter_map(note).collect()
}

fn default_command(language: Language) -> String {
    let compiler = match language {
        Language::Cpp => "clang++-22 -std=c++20",
        Language::Fortran => "flang-22 -J$T",
        Language::C | Language::Cuda => "clang-22",
    };
    format!("{compiler} $AD $INC $O -g $F -lm -o $T/a && $T/a")
}

fn is_refusal(outcome: &Outcome) -> bool {
    let is_message = |line: &str| line.starts_with("adjoin: ") || line.contains("error: adjoin: ");
    outcome.stderr.lines().any(is_message) && !CRASH_SIGNS.iter().any(|sign| outcome.stderr.contains(sign))
}

/// Whether a warning names a marked line, as its place or in its call chain.
fn is_warned(path: &Path, source: &str, stderr: &str, text: &str) -> bool {
    let file = path.file_name().unwrap().display();
    let mut marked = (1..).zip(source.lines()).filter(|(_, line)| line.ends_with("<- here"));
    let warnings: Vec<_> = stderr.split("adjoin: warning").skip(1).filter(|warning| warning.contains(text)).collect();
    marked.any(|(number, _)| warnings.iter().any(|warning| warning.contains(&format!("{file}:{number}:"))))
}

fn attempt(path: &Path, source: &str, command: &str, level: &str) -> Result<(), Failed> {
    let (allowed, diagnosis) = (notes(source, "or"), notes(source, "diagnosis").first().copied());
    let outcome = run(path, command, level, if diagnosis.is_some() { "--diagnose" } else { "" });
    let holds = match diagnosis {
        Some("none") => outcome.status == Some(0) && !outcome.stderr.contains("adjoin: warning"),
        Some(text) => is_warned(path, source, &outcome.stderr, text),
        None if outcome.status == Some(0) => true,
        None if allowed.contains(&"warned") => {
            is_warned(path, source, &run(path, command, level, "--diagnose").stderr, "")
        }
        None => allowed.contains(&"refused") && is_refusal(&outcome),
    };
    if holds { Ok(()) } else { Err(outcome.into()) }
}

fn run(path: &Path, command: &str, level: &str, flags: &str) -> Outcome {
    let (group, file) = (path.parent().unwrap().file_name().unwrap(), path.file_name().unwrap());
    let cuda_tools = PTXAS.as_deref().and_then(Path::parent).unwrap_or(Path::new("/"));
    Scratch::with(&[]).run(&format!(
        r#"export T="$PWD" F={file:?} O={level} AD="$(adjoin flags clang {flags})" LTO="$(adjoin flags lld {flags})"
           export INC="-I.. -I../../conformance -I/usr/include/eigen3" PATH="${{ADJOIN%/*}}:$PATH":{cuda_tools:?}
           if [ $O = -O0 ]; then export ADJOIN_CHECK_ANALYSIS=1; fi
           cd "$ROOT/tests/cases/"{group:?}
           {command}"#
    ))
}

fn main() -> ExitCode {
    let (folder, mut trials) = (Path::new(ROOT).join("tests/cases"), Vec::new());
    for path in glob::glob(&format!("{}/*/*.*", glob::Pattern::escape(folder.to_str().unwrap()))).unwrap().flatten() {
        let Some(language) = Language::of(&path) else { continue };
        let source = fs::read_to_string(&path).unwrap();
        let mut commands: Vec<_> = notes(&source, "run").into_iter().map(str::to_owned).collect();
        if commands.is_empty() {
            commands.push(default_command(language));
        }
        for level in notes(&source, "levels").first().unwrap_or(&"-O0 -O2").split_whitespace() {
            for (number, command) in (1..).zip(commands.clone()) {
                let name = format!("{}::{number}{level}", path.strip_prefix(&folder).unwrap().display());
                let (path, source, level) = (path.clone(), source.clone(), level.to_owned());
                let lacks_tools = name.starts_with("gpu/")
                    && PTXAS.is_none()
                    && std::env::var_os("ADJOIN_TEST_NEEDS_PTXAS").is_none();
                let trial = Trial::test(name, move || attempt(&path, &source, &command, &level));
                trials.push(trial.with_ignored_flag(lacks_tools));
            }
        }
    }
    assert!(!trials.is_empty(), "there are no cases");
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
