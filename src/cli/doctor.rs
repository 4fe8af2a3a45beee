//! `adjoin doctor`: what this machine has for each use of adjoin, and what to install.

use std::collections::BTreeSet;
use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use adjoin::installation;
use adjoin_passes::LLVM_MAJOR;
use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::json;

use crate::compilers::{Route, own_plugin};

const TRIAL: &str = "double __adjoin_autodiff(void *, ...);
static double cube(double x) { return x * x * x; }
int main(int count, char **arguments) { return __adjoin_autodiff((void *)cube, count + 1.0) != 12; }";

const OLDEST_CMAKE: [u32; 2] = [3, 18];

struct Part {
    name: &'static str,
    /// What needs it. None for a part that adjoin is of no use without.
    needed_for: Option<&'static str>,
    /// What was found, or the fault and its fix.
    found: Result<String>,
}

/// Fails only if a part that everything needs is missing.
pub fn doctor(as_json: bool) -> Result<ExitCode> {
    let (major, minor, patch) = installation::llvm_version();
    let (version, llvm) = (env!("CARGO_PKG_VERSION"), format!("{major}.{minor}.{patch}"));
    let (parts, others) = (examine(), other_llvms());
    let works = parts.iter().all(|part| part.found.is_ok() || part.needed_for.is_some());

    let mut out = io::stdout();
    if as_json {
        let parts = parts.iter().map(|Part { name, needed_for, found }| {
            let (detail, problem) = (found.as_ref().ok(), found.as_ref().err().map(|error| format!("{error:#}")));
            json!({"name": name, "needed_for": needed_for, "found": detail, "problem": problem})
        });
        let parts = Vec::from_iter(parts);
        writeln!(out, "{}", json!({"version": version, "llvm": llvm, "parts": parts, "other_llvms": others}))?;
    } else {
        writeln!(out, "adjoin {version}, on LLVM {llvm}\n")?;
        parts.iter().try_for_each(|part| writeln!(out, "{}", row(part)))?;
        if !others.is_empty() {
            writeln!(out, "\nOf other LLVM versions, which cannot load the plugin: {}", others.join(", "))?;
        }
    }
    Ok(if works { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn row(Part { name, needed_for, found }: &Part) -> String {
    let (state, text) = match (found, needed_for) {
        (Ok(detail), _) => ("ok", detail.clone()),
        (Err(error), Some(purpose)) => ("missing", format!("needed only for {purpose}\n{error:#}")),
        (Err(error), None) => ("FAILED", format!("{error:#}")),
    };
    let lines: Vec<_> = text.lines().map(str::trim).collect();
    format!("{state:8}{name:10}{}", lines.join(&format!("\n{:18}", "")))
}

fn examine() -> Vec<Part> {
    let clang = installation::clang();
    let rustc = env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
    let required = |name, found| Part { name, needed_for: None, found };
    let optional = |name, purpose, found| Part { name, needed_for: Some(purpose), found };
    let ptxas = || described(installation::ptxas()?.as_os_str());
    vec![
        required("clang", llvm_tool(&clang, &format!("install clang-{LLVM_MAJOR}, or set ADJOIN_CLANG to its path"))),
        required("plugin", try_plugin(&clang)),
        optional(
            "lld",
            "C, C++ and Fortran in several files",
            llvm_tool(&beside(&clang, "ld.lld"), &format!("install lld-{LLVM_MAJOR}")),
        ),
        optional(
            "opt",
            "running the plugin on IR",
            llvm_tool(&beside(&clang, "opt"), &format!("install llvm-{LLVM_MAJOR}")),
        ),
        optional(
            "flang",
            "Fortran",
            llvm_tool(&installation::flang(), &format!("install flang-{LLVM_MAJOR}, or set ADJOIN_FLANG to its path")),
        ),
        optional("rustc", "Rust", rust(&rustc)),
        optional("cmake", "the CMake package", cmake()),
        optional(
            "libdevice",
            "PTX",
            installation::libdevice().map(|path| path.display().to_string()).map_err(Into::into),
        ),
        optional("ptxas", "--resources", ptxas()),
        optional("gpu", "--device cuda", installation::gpu().map(|gpu| gpu.to_string()).map_err(Into::into)),
    ]
}

/// The standard output of a program that succeeds.
fn ask(program: &OsStr, arguments: &[&OsStr]) -> Result<String> {
    let output = Command::new(program).args(arguments).stdin(Stdio::null()).output();
    let output = output.with_context(|| format!("cannot run {}", program.display()))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    let cause = complaint.lines().next().map_or_else(|| output.status.to_string(), str::to_owned);
    ensure!(output.status.success(), "{} failed: {cause}", program.display());
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// The first word of `--version` that starts as a dotted number, and those numbers.
fn version_of(program: &OsStr) -> Result<(String, Vec<u32>)> {
    let dotted = |word: &str| {
        let number = word.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
        let numbers: Vec<u32> = number.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
        (numbers.len() > 1).then(|| (number.to_owned(), numbers))
    };
    let report = ask(program, &["--version".as_ref()])?;
    report.split_whitespace().find_map(dotted).with_context(|| format!("{} gives no version", program.display()))
}

fn described(program: &OsStr) -> Result<String> {
    Ok(format!("{}, {}", version_of(program)?.0, program.display()))
}

fn with_fix(found: Result<String>, fix: &str) -> Result<String> {
    found.map_err(|error| anyhow!("{error:#}\nfix: {fix}"))
}

fn llvm_tool(program: &OsStr, fix: &str) -> Result<String> {
    let found = version_of(program).and_then(|(version, numbers)| {
        ensure!(numbers[0] == LLVM_MAJOR, "{} is version {version}, not {LLVM_MAJOR}", program.display());
        Ok(format!("{version}, {}", program.display()))
    });
    with_fix(found, fix)
}

/// The tool that clang would run, which need not be the one on `PATH`.
fn beside(clang: &OsStr, tool: &str) -> OsString {
    let named = ask(clang, &[format!("-print-prog-name={tool}").as_ref()]).ok();
    named.filter(|path| Path::new(path).is_absolute()).unwrap_or_else(|| format!("{tool}-{LLVM_MAJOR}")).into()
}

fn try_plugin(clang: &OsStr) -> Result<String> {
    let plugin = own_plugin()?;
    if llvm_tool(clang, "").is_err() {
        bail!("{} cannot be tried without clang {LLVM_MAJOR}", plugin.display());
    }
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let (source, program) = (scratch.path().join("trial.c"), scratch.path().join("trial"));
    std::fs::write(&source, TRIAL).context("cannot write a temporary file")?;
    let mut load = OsString::from("-fpass-plugin=");
    load.push(&plugin);
    let trial = ask(clang, &[&load, source.as_ref(), "-o".as_ref(), program.as_ref()])
        .and_then(|_| ask(program.as_ref(), &[]))
        .map(|_| format!("{}, which gave a right gradient in clang", plugin.display()));
    with_fix(trial, "check that clang can link a C program, then install adjoin again")
}

fn rust(rustc: &OsStr) -> Result<String> {
    let fix = concat!("install Rust ", env!("CARGO_PKG_RUST_VERSION"), " with rustup");
    let found = with_fix(described(rustc), fix)?;
    Route::for_rustc(rustc).map(|route| format!("{found}, on LLVM {}", route.major))
}

fn cmake() -> Result<String> {
    let found = version_of("cmake".as_ref()).and_then(|(version, numbers)| {
        ensure!(numbers[..] >= OLDEST_CMAKE[..], "version {version} is too old");
        Ok(version)
    });
    with_fix(found, &format!("install cmake {}.{} or later", OLDEST_CMAKE[0], OLDEST_CMAKE[1]))
}

/// The compilers and `llvm-config`s on `PATH` that belong to another LLVM, with their versions.
fn other_llvms() -> Vec<String> {
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let entries = folders.iter().flat_map(|folder| folder.read_dir().into_iter().flatten().flatten());
    let is_llvm = |name: &String| {
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches('-');
        ["clang", "flang", "llvm-config"].contains(&stem)
    };
    let names: BTreeSet<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).filter(is_llvm).collect();
    let other = |name: String| {
        let (version, numbers) = version_of(name.as_ref()).ok()?;
        (numbers[0] != LLVM_MAJOR).then(|| format!("{name} ({version})"))
    };
    names.into_iter().filter_map(other).collect()
}
