//! Links the library and the CLI with LLVM, and turns the `adjoin-plugin` program into a shared object.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

const PREFIX_VARIABLE: &str = "LLVM_SYS_221_PREFIX";

/// Hides all else, so that a host is not asked for parts of LLVM that it lacks, as rustc lacks some targets.
const VERSION_SCRIPT: &str = "{ global: llvmGetPassPluginInfo; local: *; };\n";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed={PREFIX_VARIABLE}");

    let (Some(libraries), Some(programs)) = (llvm_config("--libdir"), llvm_config("--bindir")) else {
        println!("cargo::error=LLVM 22 was not found. Install llvm-22-dev, or set {PREFIX_VARIABLE} to its prefix.");
        return;
    };
    // Cargo gives this to the library alone. The plugin does not use the library, and takes LLVM from its host.
    println!("cargo::rustc-link-lib=dylib=LLVM-22");
    println!("cargo::rustc-link-search=native={libraries}");
    println!("cargo::rustc-link-arg=-Wl,-rpath,{libraries}");
    println!("cargo::rustc-env=ADJOIN_LLVM_BINDIR={programs}");

    let script = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("plugin.version");
    fs::write(&script, VERSION_SCRIPT).expect("OUT_DIR is writable");
    println!("cargo::rustc-link-arg-bin=adjoin-plugin=-shared");
    println!("cargo::rustc-link-arg-bin=adjoin-plugin=-Wl,--version-script={}", script.display());
}

/// Asks the first `llvm-config` that is version 22: the unversioned one is often older.
fn llvm_config(question: &str) -> Option<String> {
    let folder = env::var_os(PREFIX_VARIABLE).map(|prefix| PathBuf::from(prefix).join("bin")).unwrap_or_default();
    ["llvm-config-22", "llvm-config22", "llvm-config"].into_iter().find_map(|name| {
        let ask = |question| {
            let output = Command::new(folder.join(name)).arg(question).output().ok()?;
            Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
        };
        ask("--version")?.starts_with("22.").then(|| ask(question))?
    })
}
