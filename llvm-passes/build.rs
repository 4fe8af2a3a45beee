//! Compiles the C++ bridge against LLVM's headers, and the runtime to bitcode.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const PREFIX_VARIABLE: &str = "LLVM_SYS_221_PREFIX";
const INSTALL_HINT: &str = "install llvm-22-dev and clang-22, or set LLVM_SYS_221_PREFIX to an LLVM 22 that has clang";

fn output_of(command: &mut Command) -> Result<String, String> {
    let output = command.output().map_err(|error| format!("cannot run {command:?}: {error}; {INSTALL_HINT}"))?;
    if !output.status.success() {
        return Err(format!("{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn find_llvm_config() -> Result<PathBuf, String> {
    let from_prefix = env::var_os(PREFIX_VARIABLE).map(|prefix| Path::new(&prefix).join("bin/llvm-config"));
    from_prefix
        .into_iter()
        .chain(["llvm-config-22", "llvm-config"].map(PathBuf::from))
        .find(|tool| output_of(Command::new(tool).arg("--version")).is_ok_and(|version| version.starts_with("22.")))
        .ok_or_else(|| format!("LLVM 22 was not found: {INSTALL_HINT}"))
}

fn sources(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut found: Vec<_> = entries.filter(|path| path.extension().is_some_and(|e| e == extension)).collect();
    found.sort();
    found
}

fn build_bitcode(tools: &Path, folder: &str, flags: &[&str], output: &Path) -> Result<(), String> {
    let mut link = Command::new(tools.join("llvm-link"));
    for (index, source) in sources(folder, "c").iter().enumerate() {
        let part = output.with_extension(format!("{index}.bc"));
        let common = ["-c", "-emit-llvm", "-fPIC", "-fno-vectorize", "-fno-slp-vectorize", "-fno-unroll-loops"];
        output_of(Command::new(tools.join("clang")).args(common).args(flags).arg(source).arg("-o").arg(&part))?;
        link.arg(part);
    }
    output_of(link.arg("-o").arg(output)).map(drop)
}

fn build() -> Result<(), String> {
    let config = find_llvm_config()?;
    let tools = PathBuf::from(output_of(Command::new(&config).arg("--bindir"))?);
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);

    build_bitcode(&tools, "runtime", &["-O2", "-fno-strict-aliasing", "-fexceptions"], &out.join("runtime.bc"))?;
    let device_flags = ["-O2", "-fno-strict-aliasing", "-ffreestanding", "-fconvergent-functions", "-nogpulib"];
    let device = ["--target=nvptx64-nvidia-cuda", "-march=sm_70", "-Xclang", "-target-feature", "-Xclang", "+ptx63"];
    build_bitcode(&tools, "runtime/device", &[&device_flags[..], &device].concat(), &out.join("device.bc"))?;
    let model_flags = ["-O1", "-fno-builtin", "-fno-strict-aliasing", "-fno-math-errno"];
    build_bitcode(&tools, "runtime/models", &model_flags, &out.join("models.bc"))?;
    let host_flags = ["-O1", "-fno-builtin", "-ffp-contract=off"];
    build_bitcode(&tools, "runtime/host_libdevice", &host_flags, &out.join("host_libdevice.bc"))?;
    for library in ["models", "device"].map(|name| out.join(name)) {
        let mut list = Command::new(tools.join("llvm-nm"));
        let symbols = output_of(list.args(["--defined-only", "--just-symbol-name"]).arg(library.with_extension("bc")))?;
        fs::write(library.with_extension("txt"), symbols).map_err(|error| error.to_string())?;
    }

    let mut bridge = cc::Build::new();
    bridge.cpp(true).std("c++17").opt_level(1).debug(false).flag("-fno-rtti").flag("-fno-exceptions");
    bridge.flag("-isystem").flag(output_of(Command::new(&config).arg("--includedir"))?);
    bridge.files(sources("bridge", "cpp")).try_compile("adjoin_bridge").map_err(|error| error.to_string())
}

fn main() {
    println!("cargo::rerun-if-changed=bridge");
    println!("cargo::rerun-if-changed=runtime");
    println!("cargo::rerun-if-env-changed={PREFIX_VARIABLE}");
    if let Err(message) = build() {
        for line in message.lines() {
            println!("cargo::error={line}");
        }
    }
}
