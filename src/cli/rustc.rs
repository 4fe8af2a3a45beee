//! `adjoin rustc ...`: how Cargo runs this program once `adjoin init` has made it the workspace's rustc wrapper.
//!
//! Plain `rustflags` would load the plugin for build scripts and macros too, and could not check the profile.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::FAILURE;
use crate::compilers::Route;
use crate::hosts::rustc_flags;

pub const TARGET: &str = env!("ADJOIN_TARGET");

/// Loops reach the plugin as they were written. The linker vectorises and unrolls them afterwards.
const PLAIN_LOOPS: [&str; 3] = ["-Cno-vectorize-loops", "-Cno-vectorize-slp", "-Cllvm-args=-unroll-runtime=false"];

/// A command line that Cargo made for rustc.
pub struct Invocation {
    rustc: OsString,
    arguments: Vec<OsString>,
}

impl Invocation {
    /// None if the first argument is a subcommand or an option, and not the path of rustc.
    pub fn from_cargo() -> Option<Self> {
        let mut arguments = env::args_os().skip(1);
        let rustc = arguments.next()?;
        let is_rustc = Path::new(&rustc).file_name()?.to_str()?.contains("rustc");
        is_rustc.then(|| Self { rustc, arguments: arguments.collect() })
    }

    /// The values of an option, however it is spelled: `-C x`, `-Cx`, `--emit x` or `--emit=x`.
    fn values<'a>(&'a self, option: &'a str) -> impl Iterator<Item = &'a str> {
        let text = |place: usize| self.arguments.get(place)?.to_str();
        (0..self.arguments.len()).filter_map(move |place| match text(place)?.strip_prefix(option)? {
            "" => text(place + 1),
            joined if option.starts_with("--") => joined.strip_prefix('='),
            joined => Some(joined),
        })
    }

    /// The last value of a `-C` option, which is empty for a bare one.
    fn codegen(&self, name: &str) -> Option<&str> {
        let options = self.values("-C").map(|option| option.split_once('=').unwrap_or((option, "")));
        options.filter(|(key, _)| *key == name).last().map(|(_, value)| value)
    }

    /// Whether this links code for the user to run, as opposed to a library, a build script or a macro.
    fn links_a_program(&self) -> bool {
        let mut kinds = self.values("--crate-type").peekable();
        let is_test = self.arguments.iter().any(|argument| argument == "--test");
        (is_test || kinds.peek().is_some() && kinds.all(|kind| matches!(kind, "bin" | "cdylib")))
            && self.values("--emit").any(|outputs| outputs.split(',').any(|output| output == "link"))
            && self.values("--target").all(|target| target == TARGET)
            && !self.values("--crate-name").any(|name| name.starts_with("build_script_"))
            && self.codegen("prefer-dynamic").is_none()
    }

    fn dependency_file(&self) -> Option<PathBuf> {
        let (folder, name) = (self.values("--out-dir").next()?, self.values("--crate-name").next()?);
        Some(Path::new(folder).join(format!("{name}{}.d", self.codegen("extra-filename").unwrap_or(""))))
    }
}

/// Runs rustc, with the plugin if it is to link a program.
pub fn wrap(invocation: Invocation) -> Result<ExitCode> {
    let mut command = Command::new(&invocation.rustc);
    command.args(&invocation.arguments);
    let route = invocation.links_a_program().then(|| Route::for_rustc(&invocation.rustc)).transpose()?;
    if let Some(route) = &route {
        ensure!(
            matches!(invocation.codegen("lto"), Some("" | "fat" | "yes" | "true")),
            "adjoin needs fat LTO, to see the code of every crate\n  \
             fix: run `adjoin init`, or set `lto = \"fat\"` for this profile in the workspace's Cargo.toml"
        );
        command.args(rustc_flags(route)).args(PLAIN_LOOPS);
    }
    let status = command.status().with_context(|| format!("cannot run {}", invocation.rustc.display()))?;
    let code = status.code().with_context(|| format!("rustc ended with {status}"))?;
    if let (0, Some(Route { plugin, .. }), Some(file)) = (code, route, invocation.dependency_file()) {
        add_dependency(&file, &plugin)?;
    }
    Ok(u8::try_from(code).unwrap_or(FAILURE).into())
}

/// Makes Cargo link again when the plugin changes.
fn add_dependency(file: &Path, plugin: &Path) -> Result<()> {
    let Ok(rules) = fs::read_to_string(file) else { return Ok(()) };
    let plugin = plugin.display().to_string().replace(' ', "\\ ");
    // Cargo reads only the first rule.
    let rules = rules.replacen('\n', &format!(" {plugin}\n"), 1);
    fs::write(file, rules).with_context(|| format!("cannot write {}", file.display()))
}
