//! Compiles a batch of programs, runs it, and gives each program a verdict.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use wait_timeout::ChildExt;

use crate::build::{Build, Subject};
use crate::render::{Rendered, source};

/// For any command on a whole batch. The harness has a shorter limit for each program.
const TIME_LIMIT: Duration = Duration::from_secs(600);
/// Makes every loop that can be checkpointed take that path.
const SMALLEST_BUDGET: &str = "ADJOIN_TAPE_BUDGET=1";
const CRASH_SIGNS: [&str; 5] = ["Stack dump", "PLEASE submit", "panicked", "due to signal", "internal error"];
/// In the messages of the analysis's checker, whose stop is a fault of the engine and no refusal.
const CHECKER_SIGN: &str = "the analysis is wrong";

/// Shrinking keeps to one kind, so that it does not slide from one fault to another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FailureKind {
    /// By the compiler, or by a message of adjoin's at run time.
    Refused,
    CompilerCrashed,
    Wrong,
    CheckerFired,
    Crashed,
    TimedOut,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub kind: FailureKind,
    /// The setting that the run failed under, if it passed without.
    pub environment: &'static str,
    pub output: String,
}

/// On success, whether the program was smooth enough for finite differences.
pub type Verdict = Result<bool, Failure>;

pub struct Executor {
    pub subject: Subject,
    pub extra_flags: String,
}

impl Executor {
    /// The verdicts, by seed. A program is compiled again only if another has failed the build.
    pub fn execute(&self, build: &Build, programs: &[&Rendered]) -> BTreeMap<u64, Verdict> {
        if programs.is_empty() {
            return BTreeMap::new();
        }
        let directory = tempfile::tempdir().unwrap();
        let Err(failure) = self.compile(build, programs, directory.path()) else {
            return self.run_under_each_budget(programs, directory.path());
        };
        if let [only] = programs {
            return BTreeMap::from([(only.seed, Err(failure))]);
        }
        let (mut verdicts, mut rest) = (BTreeMap::new(), Vec::new());
        for &program in programs {
            match errors_about(program.seed, &failure) {
                Some(own) => _ = verdicts.insert(program.seed, Err(own)),
                None => rest.push(program),
            }
        }
        // If no error names a program, halving finds it.
        let (first, second) = rest.split_at(if verdicts.is_empty() { rest.len() / 2 } else { 0 });
        verdicts.extend(self.execute(build, first));
        verdicts.extend(self.execute(build, second));
        verdicts
    }

    /// The shell command that builds and runs a saved source.
    pub fn command(&self, build: &Build, name: &str, failure: &Failure) -> String {
        let setting = build.environment().map_or(String::new(), |(name, value)| format!("{name}={value} "));
        let steps = build.steps(&self.subject, name, &self.extra_flags);
        let steps: String = steps.iter().map(|step| format!("{setting}clang-22 -w {} && ", step.join(" "))).collect();
        format!("{steps}{}", format!("{} ./a.out", failure.environment).trim_start())
    }

    fn compile(&self, build: &Build, programs: &[&Rendered], directory: &Path) -> Result<(), Failure> {
        fs::write(directory.join("random.c"), source(programs)).unwrap();
        for step in build.steps(&self.subject, "random.c", &self.extra_flags) {
            let mut compiler = Command::new("clang-22");
            compiler.args(["-w", "-fno-crash-diagnostics", "-ferror-limit=0"]).args(step);
            compiler.env_remove("ADJOIN_CHECK_ANALYSIS").envs(build.environment());
            let (status, output) = finish(&mut compiler, directory);
            let kind = match status {
                Some(status) if status.success() => continue,
                Some(status) if status.code().is_some() => refusal_or_crash(&output),
                Some(_) => FailureKind::CompilerCrashed,
                None => FailureKind::TimedOut,
            };
            return Err(Failure { kind, environment: "", output });
        }
        Ok(())
    }

    fn run_under_each_budget(&self, programs: &[&Rendered], directory: &Path) -> BTreeMap<u64, Verdict> {
        let mut verdicts = run(programs, directory, "");
        if matches!(self.subject, Subject::Plugin(_)) {
            for (seed, second) in run(programs, directory, SMALLEST_BUDGET) {
                if second.is_err() && verdicts[&seed].is_ok() {
                    verdicts.insert(seed, second);
                }
            }
        }
        verdicts
    }
}

fn refusal_or_crash(messages: &str) -> FailureKind {
    let has_crashed = CRASH_SIGNS.iter().any(|sign| messages.contains(sign));
    if !has_crashed && messages.contains("adjoin: ") { FailureKind::Refused } else { FailureKind::CompilerCrashed }
}

/// The errors of a failed build that have one program's request in their call chain.
fn errors_about(seed: u64, failure: &Failure) -> Option<Failure> {
    let request = format!("p{seed}_derivative");
    let errors = failure.output.split("error: adjoin: ").skip(1).filter(|error| error.contains(&request));
    let output: String = errors.map(|error| format!("error: adjoin: {error}")).collect();
    (!output.is_empty()).then(|| Failure { kind: refusal_or_crash(&output), environment: "", output })
}

/// Reads the line with which `check_all` in `harness.h` follows each program's output.
fn run(programs: &[&Rendered], directory: &Path, environment: &'static str) -> BTreeMap<u64, Verdict> {
    let mut command = Command::new(directory.join("a.out"));
    command.env_remove("ADJOIN_TAPE_BUDGET").envs(environment.split_once('='));
    let (_, printed) = finish(&mut command, directory);
    let (mut verdicts, mut rest) = (BTreeMap::new(), printed.as_str());
    for program in programs {
        let (output, after) = rest.split_once(&format!("p{} ended with ", program.seed)).unwrap_or((rest, ""));
        let (ending, after) = after.split_once('\n').unwrap_or(("no ending", ""));
        rest = after;
        let fails = |kind| Err(Failure { kind, environment, output: format!("{output}{ending}") });
        let message = output.lines().find(|line| line.starts_with("adjoin: "));
        let verdict = match (ending, message) {
            ("status 0 and signal 0", _) => Ok(true),
            ("status 10 and signal 0", _) => Ok(false),
            ("status 11 and signal 0", _) => fails(FailureKind::Wrong),
            ("status 0 and signal 14", _) => fails(FailureKind::TimedOut),
            (_, Some(message)) if message.contains(CHECKER_SIGN) => fails(FailureKind::CheckerFired),
            ("status 0 and signal 6", Some(_)) => fails(FailureKind::Refused),
            _ => fails(FailureKind::Crashed),
        };
        verdicts.insert(program.seed, verdict);
    }
    verdicts
}

/// The exit status, unless the command ran out of time, and all that it printed.
fn finish(command: &mut Command, directory: &Path) -> (Option<ExitStatus>, String) {
    let path = directory.join("output");
    let output = File::create(&path).unwrap();
    command.current_dir(directory).stdout(output.try_clone().unwrap()).stderr(output);
    let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let status = child.wait_timeout(TIME_LIMIT).unwrap();
    if status.is_none() {
        child.kill().unwrap();
        child.wait().unwrap();
    }
    (status, String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned())
}
