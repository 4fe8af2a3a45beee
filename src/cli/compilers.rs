//! Finds a way to differentiate with the user's compiler, whose LLVM need not be this program's.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use adjoin::installation;
use adjoin_passes::LLVM_MAJOR;
use anyhow::{Context, Result, bail, ensure};

pub const PLUGIN: &str = "adjoin-plugin";
const OLDEST_LLVM: u32 = 19;
const NEWEST_LLVM: u32 = 22;

pub struct Route {
    pub plugin: PathBuf,
    /// The version of the compiler's LLVM.
    pub major: u32,
    /// For a compiler that cannot load the plugin: an lld that can, and that reads the compiler's bitcode.
    pub linker: Option<PathBuf>,
}

/// Cargo builds and installs the plugin beside this program.
pub fn own_plugin() -> Result<PathBuf> {
    let plugin = env::current_exe().context("cannot find this program's own path")?.with_file_name(PLUGIN);
    ensure!(plugin.is_file(), "the plugin is not at {}: install adjoin again with `cargo install`", plugin.display());
    Ok(plugin)
}

fn answer(program: &OsStr, question: &str) -> Result<String> {
    let output = Command::new(program).arg(question).stdin(Stdio::null()).output();
    let output = output.with_context(|| format!("cannot run {}", program.display()))?;
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn major_after(report: &str, label: &str) -> Option<u32> {
    report.split_once(label)?.1.split('.').next()?.trim().parse().ok()
}

/// The lld of the LLVM that this program is built for.
fn own_linker() -> Option<PathBuf> {
    let named = PathBuf::from(answer(&installation::clang(), "-print-prog-name=ld.lld").ok()?);
    (major_after(&answer(named.as_os_str(), "--version").ok()?, "LLD ")? == LLVM_MAJOR && named.is_absolute())
        .then_some(named)
}

fn how_to_build(major: u32, plugin: &Path) -> String {
    format!("run `make plugin LLVM={major} INTO={}` in adjoin's source", plugin.parent().unwrap_or(plugin).display())
}

impl Route {
    pub fn own() -> Result<Self> {
        Ok(Self { plugin: own_plugin()?, major: LLVM_MAJOR, linker: None })
    }

    /// The plugin for the same LLVM, if there is one beside this program's own.
    fn direct(major: u32) -> Result<Option<Self>> {
        let own = own_plugin()?;
        let plugin = if major == LLVM_MAJOR { own } else { own.with_file_name(format!("{PLUGIN}-{major}")) };
        Ok(plugin.is_file().then_some(Self { plugin, major, linker: None }))
    }

    /// `otherwise` is what the user can do with no other installation.
    fn through_linker(compiler: &str, major: u32, otherwise: &str) -> Result<Self> {
        let (plugin, is_older) = (own_plugin()?, major <= LLVM_MAJOR);
        if let Some(linker) = is_older.then(own_linker).flatten() {
            return Ok(Self { plugin, major, linker: Some(linker) });
        }
        let mut fixes = Vec::from_iter(is_older.then(|| format!("install lld-{LLVM_MAJOR} and clang-{LLVM_MAJOR}")));
        fixes.extend(
            ((OLDEST_LLVM..=NEWEST_LLVM).contains(&major) && major != LLVM_MAJOR).then(|| how_to_build(major, &plugin)),
        );
        fixes.extend((!is_older).then(|| otherwise.to_owned()));
        bail!(
            "{compiler} is on LLVM {major}, and adjoin's plugin is for LLVM {LLVM_MAJOR}\n  fix: {}",
            fixes.join(", or ")
        )
    }

    /// For clang, flang, or a wrapper of one such as mpicc.
    pub fn for_clang(compiler: &OsStr) -> Result<Self> {
        let (report, name) = (answer(compiler, "--version")?, compiler.display().to_string());
        let otherwise = format!("install clang-{LLVM_MAJOR}, and compile with that");
        let major = ["clang version ", "flang version ", "flang-new version "]
            .iter()
            .find_map(|label| major_after(&report, label));
        let Some(major) = major else {
            bail!("{name} is not clang or flang, and makes no LLVM IR\n  fix: {otherwise}")
        };
        if let Some(route) = Self::direct(major)? {
            return Ok(route);
        }
        // Its runtime's structures differ, and it cannot leave out its passes.
        ensure!(
            report.contains("clang version"),
            "{name} is on LLVM {major}\n  fix: install flang-{LLVM_MAJOR}, and compile with that"
        );
        Self::through_linker(&name, major, &otherwise)
    }

    pub fn for_rustc(rustc: &OsStr) -> Result<Self> {
        let report = answer(rustc, "-vV")?;
        let release = report.lines().find_map(|line| line.strip_prefix("release: ")).unwrap_or("of unknown version");
        let major = major_after(&report, "LLVM version: ").with_context(|| format!("rustc {release} names no LLVM"))?;
        // From Rust 1.90 on, it links with an lld of its own, but only for this target.
        let has_own_lld = report.contains("host: x86_64-unknown-linux-gnu") && major >= 21;
        if let Some(route) = Self::direct(major)?.filter(|_| has_own_lld) {
            return Ok(route);
        }
        let otherwise = concat!("run `rustup override set ", env!("CARGO_PKG_RUST_VERSION"), "` in this project");
        Self::through_linker(&format!("rustc {release}"), major, otherwise)
    }
}
