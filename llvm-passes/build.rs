//! Compiles the C++ bridge against LLVM's headers, and the runtime to bitcode for each target.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

const VERSIONS: [u32; 4] = [19, 20, 21, 22];

/// The name by which `src/runtime.rs` knows each target, and its flags.
const TARGETS: [(&str, &[&str]); 3] = [
    ("x86_64", &["--target=x86_64-unknown-linux-gnu", "-fexceptions"]),
    ("aarch64", &["--target=aarch64-unknown-linux-gnu", "-fexceptions", "-fsigned-char"]),
    ("wasm32", &["--target=wasm32-wasip1"]),
];
/// No target's own headers need be installed.
const OWN_HEADERS: &str = "-nostdlibinc -isystem runtime/libc -fno-strict-aliasing";
const RUNTIME_FLAGS: &str = "-O2";
const MODEL_FLAGS: &str = "-O1 -fno-builtin -fno-math-errno -fno-exceptions";
const DEVICE_FLAGS: &str = "-O2 -fno-strict-aliasing -ffreestanding -fconvergent-functions -nogpulib \
                            --target=nvptx64-nvidia-cuda -march=sm_70 -Xclang -target-feature -Xclang +ptx63";
const HOST_LIBDEVICE_FLAGS: &str = "-O1 -fno-builtin -ffp-contract=off";

fn output_of(command: &mut Command) -> Result<String, String> {
    let output = command.output().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    if !output.status.success() {
        return Err(format!("{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn chosen_version() -> Result<u32, String> {
    let is_chosen = |major: &u32| env::var_os(format!("CARGO_FEATURE_LLVM{major}")).is_some();
    match VERSIONS.into_iter().filter(is_chosen).collect::<Vec<_>>()[..] {
        [major] => Ok(major),
        _ => Err("choose one LLVM, as in `--no-default-features --features llvm19`".to_owned()),
    }
}

/// The first `llvm-config` of that version which has clang beside it. The unversioned one is often another.
fn find_llvm_config(major: u32) -> Result<PathBuf, String> {
    let variable = format!("LLVM_SYS_{major}1_PREFIX");
    println!("cargo::rerun-if-env-changed={variable}");
    let from_prefix = env::var_os(&variable).map(|prefix| Path::new(&prefix).join("bin/llvm-config"));
    let names = [format!("llvm-config-{major}"), format!("llvm-config{major}"), "llvm-config".to_owned()];
    let fits = |tool: &PathBuf| {
        let ask = |question| output_of(Command::new(tool).arg(question)).unwrap_or_default();
        ask("--version").starts_with(&format!("{major}.")) && Path::new(&ask("--bindir")).join("clang").exists()
    };
    from_prefix.into_iter().chain(names.map(PathBuf::from)).find(fits).ok_or_else(|| {
        format!(
            "LLVM {major} was not found: install llvm-{major}-dev and clang-{major}, or set {variable} to an LLVM {major} \
             that has clang"
        )
    })
}

fn sources(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut found: Vec<_> = entries.filter(|path| path.extension().is_some_and(|e| e == extension)).collect();
    found.sort();
    found
}

fn symbols(tools: &Path, selection: &[&str], file: &Path) -> Result<String, String> {
    output_of(Command::new(tools.join("llvm-nm")).arg("--format=just-symbols").args(selection).arg(file))
}

fn write(path: &Path, text: String) -> Result<(), String> {
    fs::write(path, text).map_err(|error| format!("cannot write {}: {error}", path.display()))
}

/// Writes `NAME.bc`, and what it defines to `NAME.txt`.
fn build_bitcode(tools: &Path, folder: &str, flags: &str, name: &Path) -> Result<(), String> {
    let (mut link, output) = (Command::new(tools.join("llvm-link")), name.with_extension("bc"));
    // WebAssembly has none of the libraries that the other models stand for.
    let is_for_library = |source: &Path| {
        ["blas_", "fftw", "mpi_fortran", "threads", "futures", "once"]
            .iter()
            .any(|family| source.to_string_lossy().contains(family))
    };
    let is_wanted = |source: &&PathBuf| !flags.contains("wasm") || !is_for_library(source);
    for (index, source) in sources(folder, "c").iter().filter(is_wanted).enumerate() {
        let part = name.with_extension(format!("{index}.bc"));
        let common = ["-c", "-emit-llvm", "-fPIC", "-fno-vectorize", "-fno-slp-vectorize", "-fno-unroll-loops"];
        let mut compile = Command::new(tools.join("clang"));
        output_of(compile.args(common).args(flags.split_whitespace()).arg(source).arg("-o").arg(&part))?;
        link.arg(part);
    }
    output_of(link.arg("-o").arg(&output))?;
    write(&name.with_extension("txt"), symbols(tools, &["--defined-only"], &output)?)
}

fn build_target(tools: &Path, out: &Path, (name, flags): (&str, &[&str])) -> Result<(), String> {
    let flags = format!("{} {OWN_HEADERS}", flags.join(" "));
    build_bitcode(tools, "runtime", &format!("{flags} {RUNTIME_FLAGS}"), &out.join(format!("runtime_{name}")))?;
    build_bitcode(tools, "runtime/models", &format!("{flags} {MODEL_FLAGS}"), &out.join(format!("models_{name}")))
}

/// What the plugin may take from its host: LLVM's C interface, and what the bridge uses of the rest.
fn imports(tools: &Path, llvm: &Path, bridge: &Path) -> Result<String, String> {
    let exported = symbols(tools, &["--dynamic", "--defined-only"], llvm)?;
    let used = symbols(tools, &["--undefined-only"], bridge)?;
    let used: Vec<_> = used.lines().collect();
    let names = exported.lines().filter_map(|line| line.split('@').next());
    let is_imported = |name: &&str| name.starts_with("LLVM") || used.contains(name);
    Ok(names.filter(|name| !name.contains('.')).filter(is_imported).map(|name| format!("{name}\n")).collect())
}

fn build() -> Result<(), String> {
    let major = chosen_version()?;
    let config = find_llvm_config(major)?;
    let ask = |question| output_of(Command::new(&config).arg(question));
    let (tools, libraries) = (PathBuf::from(ask("--bindir")?), PathBuf::from(ask("--libdir")?));
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    let (tools, out) = (tools.as_path(), out.as_path());

    thread::scope(|scope| {
        let targets = TARGETS.map(|target| scope.spawn(move || build_target(tools, out, target)));
        build_bitcode(tools, "runtime/device", DEVICE_FLAGS, &out.join("device"))?;
        build_bitcode(tools, "runtime/host_libdevice", HOST_LIBDEVICE_FLAGS, &out.join("host_libdevice"))?;
        let mut bridge = cc::Build::new();
        bridge.cpp(true).std("c++17").opt_level(1).debug(false).flag("-fno-rtti").flag("-fno-exceptions");
        bridge.flag("-isystem").flag(ask("--includedir")?);
        bridge.files(sources("bridge", "cpp")).try_compile("adjoin_bridge").map_err(|error| error.to_string())?;
        targets.into_iter().try_for_each(|target| target.join().expect("it does not panic"))
    })?;

    let (llvm, list) = (libraries.join(format!("libLLVM-{major}.so")), out.join("imports.txt"));
    write(&list, imports(tools, &llvm, &out.join("libadjoin_bridge.a"))?)?;
    println!("cargo::rustc-env=ADJOIN_LLVM_MAJOR={major}");
    println!("cargo::metadata=major={major}");
    println!("cargo::metadata=bindir={}", tools.display());
    println!("cargo::metadata=libdir={}", libraries.display());
    println!("cargo::metadata=imports={}", list.display());
    Ok(())
}

fn main() {
    println!("cargo::rerun-if-changed=bridge");
    println!("cargo::rerun-if-changed=runtime");
    if let Err(message) = build() {
        for line in message.lines() {
            println!("cargo::error={line}");
        }
    }
}
