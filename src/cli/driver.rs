//! `adjoin cc`, `adjoin c++` and `adjoin fc`: compilers for a whole project, whose requests then see all of it.

use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use adjoin::{Language, installation};
use adjoin_passes::plugin::LINK_FOLLOWS;
use anyhow::{Error, Result};

use crate::compilers::Route;
use crate::hosts::header_folder;

/// Becomes the compiler, with the user's arguments and then the flags for link-time optimisation with the plugin.
pub fn run(language: Language, arguments: &[OsString]) -> Result<()> {
    let compiler = if language == Language::Fortran { installation::flang() } else { installation::clang() };
    let (plugin, mut command) = (Route::own()?.plugin, Command::new(&compiler));
    command.args((language == Language::Cpp).then_some("--driver-mode=g++")).args(arguments);
    let with = |option: &str, path: &Path| [OsString::from(option), path.into()].into_iter().collect::<OsString>();
    // flang would warn of flags that a step does not use, and has no way to be told not to.
    let has = |flags: &[&str]| arguments.iter().any(|argument| flags.iter().any(|flag| argument == flag));
    let is_question =
        arguments.iter().all(|argument| ["-v", "-V", "--version", "-dumpversion"].iter().any(|flag| argument == flag));
    if !is_question {
        command.args((language != Language::Fortran).then_some("--start-no-unused-arguments"));
        command.arg(with("-I", &header_folder(&plugin)?)).arg(with("-fpass-plugin=", &plugin));
        // Assembly must stay assembly.
        if !has(&["-S"]) {
            // An older llvm-ar, which CMake may pick, rejects bare bitcode. Rust's linker would take the machine code.
            let is_for_cargo = env::var_os("CARGO_CFG_TARGET_ARCH").is_some();
            command.arg("-flto=full").args((!is_for_cargo).then_some("-ffat-lto-objects")).env(LINK_FOLLOWS, "1");
        }
        if !has(&["-c", "-S", "-E", "-fsyntax-only"]) {
            command.arg("-fuse-ld=lld").arg("-Xlinker").arg(with("--load-pass-plugin=", &plugin));
        }
    }
    Err(Error::new(command.exec()).context(format!("cannot run {}", compiler.display())))
}
