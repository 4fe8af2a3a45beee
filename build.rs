//! Links the library and the CLI with LLVM, and turns the `adjoin-plugin` program into a shared object.

use std::path::PathBuf;
use std::{env, fs};

/// What the engine's build script has found.
fn found(key: &str) -> String {
    env::var(format!("DEP_ADJOIN_BRIDGE_{key}")).expect("the engine's build script sets it")
}

/// Gives the plugin a stand-in for each symbol that it takes from its host, whose own comes first. So it loads into any
/// LLVM, and can say that it is the wrong one. All else is hidden, so that only what is used is asked for.
fn plugin_script() -> String {
    let imports = fs::read_to_string(found("IMPORTS")).expect("the engine's build script writes it");
    let stand_ins: String = imports.lines().map(|name| format!("PROVIDE({name} = adjoin_missing_symbol);\n")).collect();
    let names: String = imports.lines().map(|name| format!("{name};\n")).collect();
    format!(
        "EXTERN(adjoin_missing_symbol)\n{stand_ins}VERSION {{ {{ global: llvmGetPassPluginInfo;\n{names}local: *; }}; }}\n"
    )
}

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let (major, libraries) = (found("MAJOR"), found("LIBDIR"));
    // Cargo gives this to the library alone. The plugin does not use the library, and takes LLVM from its host.
    println!("cargo::rustc-link-lib=dylib=LLVM-{major}");
    println!("cargo::rustc-link-search=native={libraries}");
    println!("cargo::rustc-link-arg=-Wl,-rpath,{libraries}");
    println!("cargo::rustc-env=ADJOIN_LLVM_BINDIR={}", found("BINDIR"));
    println!("cargo::rustc-env=ADJOIN_LLVM_MAJOR={major}");
    println!("cargo::rustc-env=ADJOIN_TARGET={}", env::var("TARGET").expect("cargo sets TARGET"));

    let script = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("plugin.ld");
    fs::write(&script, plugin_script()).expect("OUT_DIR is writable");
    println!("cargo::rustc-link-arg-bin=adjoin-plugin=-shared");
    println!("cargo::rustc-link-arg-bin=adjoin-plugin=-Wl,--undefined-version");
    println!("cargo::rustc-link-arg-bin=adjoin-plugin={}", script.display());
}
