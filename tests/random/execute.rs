//! Compiles a translation unit and runs it.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use wait_timeout::ChildExt;

const COMPILE_LIMIT: Duration = Duration::from_secs(120);
const RUN_LIMIT: Duration = Duration::from_secs(20);

/// Shrinking keeps to one kind, so that it does not slide from one fault to another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FailureKind {
    Refused,
    CompilerCrashed,
    Wrong,
    Crashed,
    TimedOut,
}

#[derive(Debug)]
pub struct Failure {
    pub kind: FailureKind,
    /// The setting that the run failed under, if it passed without.
    pub environment: &'static str,
    pub output: String,
}

/// On success, the number of programs that were smooth enough for finite differences.
pub fn execute(source: &str, flags: &[String]) -> Result<usize, Failure> {
    let directory = tempfile::tempdir().unwrap();
    let directory = directory.path();
    fs::write(directory.join("random.c"), source).unwrap();

    let mut compiler = Command::new("clang-22");
    compiler.args(flags).args(["-w", "-fno-crash-diagnostics", "random.c", "-lm", "-o", "random"]);
    let (status, output) = finish(&mut compiler, directory, COMPILE_LIMIT);
    if !status.is_some_and(|status| status.success()) {
        let crashed = ["Stack dump", "PLEASE submit", "panicked", "due to signal"].iter().any(|s| output.contains(s));
        let kind = match status {
            None => FailureKind::TimedOut,
            Some(status) if crashed || status.code().is_none() => FailureKind::CompilerCrashed,
            Some(_) => FailureKind::Refused,
        };
        return Err(Failure { kind, environment: "", output });
    }
    run(directory, "")?;
    // The smallest budget makes every loop that can be checkpointed take that path.
    run(directory, "ADJOIN_TAPE_BUDGET=1")
}

fn run(directory: &Path, environment: &'static str) -> Result<usize, Failure> {
    let mut program = Command::new(directory.join("random"));
    program.env_remove("ADJOIN_TAPE_BUDGET").envs(environment.split_once('='));
    let (status, output) = finish(&mut program, directory, RUN_LIMIT);
    let smooth = output.lines().find_map(|line| line.strip_prefix("smooth ")?.parse().ok());
    let kind = match (status, smooth) {
        (Some(status), Some(smooth)) if status.success() && output.ends_with("right\n") => return Ok(smooth),
        (Some(_), Some(_)) if output.contains("wrong: ") => FailureKind::Wrong,
        (Some(_), _) => FailureKind::Crashed,
        (None, _) => FailureKind::TimedOut,
    };
    let ending = status.map_or_else(|| "timed out".into(), |status| status.to_string());
    Err(Failure { kind, environment, output: format!("{output}{ending}") })
}

/// The exit status, unless the command ran out of time, and all that it printed.
fn finish(command: &mut Command, directory: &Path, limit: Duration) -> (Option<ExitStatus>, String) {
    let path = directory.join("output");
    let output = File::create(&path).unwrap();
    command.current_dir(directory).stdout(output.try_clone().unwrap()).stderr(output);
    let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let status = child.wait_timeout(limit).unwrap();
    if status.is_none() {
        child.kill().unwrap();
        child.wait().unwrap();
    }
    (status, String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned())
}
