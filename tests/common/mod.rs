//! What the tests share: a scratch folder to run commands in, and comparisons of numbers.

#![allow(dead_code, reason = "each test program uses a part")]

mod cargo;
mod installed;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use adjoin::{Compiled, Derivative, Language, Module, Request};
use tempfile::TempDir;

pub const ADJOIN: &str = env!("CARGO_BIN_EXE_adjoin");
pub const PLUGIN: &str = env!("CARGO_BIN_EXE_adjoin-plugin");
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// A wrong gradient can loop for ever, and so can the compiler that makes it.
const TIME_LIMIT_SECONDS: u32 = 360;
/// A refusal has to fit on a screen.
const MAX_MESSAGE_LINES: usize = 20;

/// A folder that is removed at the end of the test.
pub struct Scratch(TempDir);

/// A command that has finished.
#[derive(Debug)]
pub struct Outcome {
    pub command: String,
    /// None if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Scratch {
    /// Starts with the given files, as names and contents.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let scratch = Self(tempfile::tempdir().unwrap());
        for (name, contents) in files.iter() {
            scratch.write(name, contents);
        }
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The names in the folder, sorted.
    pub fn files(&self) -> Vec<String> {
        let entries = self.0.path().read_dir().unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Runs a shell command in the folder, as a user would type it. `adjoin` is the program under test,
    /// `$PLUGIN` its plugin, and `$ROOT` the checkout.
    pub fn run(&self, command: &str) -> Outcome {
        self.run_within(TIME_LIMIT_SECONDS, command)
    }

    fn run_within(&self, seconds: u32, command: &str) -> Outcome {
        let output = Command::new("timeout")
            .args([&seconds.to_string(), "sh", "-ec", &format!("adjoin() {{ \"$ADJOIN\" \"$@\"; }}\n{command}")])
            .envs([("ADJOIN", ADJOIN), ("PLUGIN", PLUGIN), ("ROOT", ROOT)])
            .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"))
            .current_dir(self.0.path())
            .stdin(Stdio::null())
            .output()
            .unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
        Outcome { command: command.to_owned(), status: output.status.code(), stdout, stderr }
    }

    /// Asserts that the `$ command` on the first line prints the other lines.
    #[track_caller]
    pub fn replay(&self, transcript: &str) {
        let (command, expected) = transcript.strip_prefix("$ ").unwrap().split_once('\n').unwrap();
        assert_eq!(self.run(command).succeeds(), expected, "{command}");
    }
}

impl Outcome {
    /// Asserts success, and gives the standard output.
    #[track_caller]
    pub fn succeeds(self) -> String {
        assert_eq!(self.status, Some(0), "{self}");
        self.stdout
    }

    /// Whether a conformance program passed its own check.
    pub fn says_right(&self) -> bool {
        self.status == Some(0) && self.stdout.lines().any(|line| line == "right")
    }

    /// Asserts success, and gives every number that was printed.
    #[track_caller]
    pub fn numbers(self) -> Vec<f64> {
        self.succeeds().split_whitespace().filter_map(|word| word.parse().ok()).collect()
    }

    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        serde_json::from_str(&self.succeeds()).unwrap()
    }

    /// Asserts an orderly failure, with a short message that holds each of `fragments`.
    #[track_caller]
    pub fn fails_with(self, fragments: &[&str]) {
        assert!(matches!(self.status, Some(1 | 2)), "expected an orderly failure: {self}");
        assert!(!["panicked", "Stack dump"].iter().any(|sign| self.stderr.contains(sign)), "{self}");
        assert!(self.stderr.lines().count() <= MAX_MESSAGE_LINES, "the message is too long: {self}");
        for fragment in fragments {
            assert!(self.stderr.contains(fragment), "expected {fragment:?}: {self}");
        }
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "`{}` ended with status {:?}\n{}{:.4000}", self.command, self.status, self.stdout, self.stderr)
    }
}

/// The contents of each fenced block of a Markdown page that is in the given language.
pub fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

/// Differentiates the function `f` of a C source, with the usual request as `adjust` changes it.
pub fn differentiate(source: &str, adjust: impl FnOnce(&mut Request)) -> (Derivative, Compiled) {
    let mut module = Module::from_source(source, Language::C).unwrap_or_else(|error| panic!("{error}"));
    let mut request = module.function("f").unwrap().request();
    adjust(&mut request);
    let derivative = module.differentiate(&request).unwrap_or_else(|error| panic!("{error}"));
    let compiled = module.compile(&derivative).unwrap_or_else(|error| panic!("{error}"));
    (derivative, compiled)
}

/// Equal but for rounding in `double`.
#[track_caller]
pub fn assert_close(actual: &[f64], expected: &[f64]) {
    assert_within(1e-11, actual, expected);
}

/// Equal to within `tolerance` times the largest expected entry.
#[track_caller]
pub fn assert_within(tolerance: f64, actual: &[f64], expected: &[f64]) {
    let bound = tolerance * expected.iter().fold(0.0_f64, |largest, entry| largest.max(entry.abs()));
    let is_close = actual.len() == expected.len() && actual.iter().zip(expected).all(|(a, e)| (a - e).abs() <= bound);
    assert!(is_close, "got {actual:?}, expected {expected:?}");
}
