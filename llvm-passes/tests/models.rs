//! Runs the library models of `runtime/models` natively, beside the libraries that they stand for.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

const MODELS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/runtime/models");
const DRIVERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/models");
const PREFIX: &str = "__adjoin_model_";

fn scratch(name: &str) -> PathBuf {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("models");
    fs::create_dir_all(&directory).unwrap();
    directory.join(name)
}

fn start(command: &mut Command) -> Output {
    command.output().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"))
}

fn succeed(command: &mut Command) -> String {
    let output = start(command);
    assert!(output.status.success(), "{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Compiles the model files whose names start with `family`.
fn compile_models(family: &str) -> Vec<PathBuf> {
    let mut objects = Vec::new();
    for entry in fs::read_dir(MODELS).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if name.starts_with(family) && name.ends_with(".c") {
            let object = scratch(&format!("{name}.o"));
            succeed(
                Command::new("clang-22")
                    .args(["-O1", "-fno-builtin", "-fno-strict-aliasing", "-fno-math-errno"])
                    .args(["-Wall", "-Wextra", "-Werror", "-c"])
                    .arg(Path::new(MODELS).join(name))
                    .arg("-o")
                    .arg(&object),
            );
            objects.push(object);
        }
    }
    assert!(!objects.is_empty(), "no model file starts with {family}");
    objects
}

/// Runs a C or C++ driver, which calls both the models and the library and compares them itself.
fn check_driver(compiler: &str, driver: &str, families: &[&str]) {
    let program = scratch(&format!("{driver}.out"));
    succeed(
        Command::new(compiler)
            .args(["-fno-builtin", "-I", MODELS, "-I", DRIVERS])
            .arg(Path::new(DRIVERS).join(driver))
            .args(families.iter().flat_map(|family| compile_models(family)))
            .args(["-lm", "-o"])
            .arg(&program),
    );
    succeed(&mut Command::new(program));
}

#[test]
fn trees_and_lists_match_libstdcxx() {
    check_driver("clang++-22", "containers.cpp", &["libstdcxx"]);
}

#[test]
fn sorting_is_stable_and_matches_libc() {
    check_driver("clang-22", "sort.c", &["sort"]);
}

#[test]
fn mathematics_matches_libm() {
    check_driver("clang-22", "math.c", &["complex", "output_parameters", "polygamma"]);
}

static FORTRAN_MODELS: LazyLock<Vec<PathBuf>> =
    LazyLock::new(|| [compile_models("fortran"), compile_models("hints")].concat());

fn fortran_symbols(objects: &[PathBuf], selection: &str) -> BTreeSet<String> {
    let symbols = succeed(Command::new("llvm-nm-22").args(["--format=just-symbols", selection]).args(objects));
    symbols.lines().filter(|name| name.contains("_FortranA")).map(|name| name.replace(PREFIX, "")).collect()
}

/// Builds a Fortran driver twice: as it is, and with its calls to the runtime renamed to the models.
fn build_fortran(driver: &str, flags: &[&str]) -> [PathBuf; 2] {
    let name = format!("{driver}{}", flags.concat());
    let [directory, object] = [scratch(&name), scratch(&format!("{name}.o"))];
    fs::create_dir_all(&directory).unwrap();
    let source = Path::new(DRIVERS).join(driver);
    succeed(
        Command::new("flang-22")
            .current_dir(&directory)
            .args(["-cpp", "-c"])
            .args(flags)
            .arg(source)
            .arg("-o")
            .arg(&object),
    );
    let [real, modelled] = [directory.join("real"), directory.join("modelled")];
    succeed(Command::new("flang-22").arg(&object).arg("-o").arg(&real));

    let models = fortran_symbols(&FORTRAN_MODELS, "--defined-only");
    let called = fortran_symbols(std::slice::from_ref(&object), "--undefined-only");
    let is_harness = |name: &&String| name.starts_with("_FortranAio") || name.starts_with("_FortranAProgram");
    let missing: Vec<_> = called.difference(&models).filter(|name| !is_harness(name)).collect();
    assert!(missing.iter().all(|name| *name == "_FortranAReportFatalUserError"), "no model for {missing:?}");
    let renames = models.iter().map(|name| format!("--redefine-sym={name}={PREFIX}{name}"));
    succeed(Command::new("llvm-objcopy-22").args(renames).arg(&object));
    succeed(Command::new("flang-22").arg(&object).args(&*FORTRAN_MODELS).arg("-o").arg(&modelled));
    [real, modelled]
}

/// Expects both builds of a Fortran driver to print the same words, and numbers within `tolerance`.
fn check_fortran(driver: &str, flags: &[&str], tolerance: f64) {
    let [real, modelled] = build_fortran(driver, flags).map(|program| succeed(&mut Command::new(program)));
    let words = |text: &str| -> Vec<String> {
        text.split([' ', '\n', '(', ',', ')']).filter(|word| !word.is_empty()).map(str::to_owned).collect()
    };
    let (expected, found) = (words(&real), words(&modelled));
    assert!(expected.len() > 100, "{driver} printed too little: {real}");
    assert_eq!(expected.len(), found.len(), "{driver} {flags:?}:\n{real}\n{modelled}");
    for (index, (a, b)) in expected.iter().zip(&found).enumerate() {
        let close = match (a.parse::<f64>(), b.parse::<f64>()) {
            (Ok(a), Ok(b)) => a.is_finite() && (a - b).abs() <= tolerance * (1.0 + a.abs()),
            _ => false,
        };
        assert!(a == b || close, "{driver} {flags:?}: word {index} is {b}, not {a}");
    }
}

#[test]
fn fortran_intrinsics_match_the_runtime() {
    check_fortran("fortran_arrays.f90", &["-O0", "-DKIND=4"], 1e-6);
    check_fortran("fortran_arrays.f90", &["-O0", "-DKIND=8"], 1e-14);
    check_fortran("fortran_arrays.f90", &["-O2", "-DKIND=8"], 1e-14);
}

#[test]
fn fortran_storage_matches_the_runtime() {
    check_fortran("fortran_storage.f90", &["-O0"], 0.0);
    check_fortran("fortran_storage.f90", &["-O2"], 0.0);
}

#[test]
fn fortran_models_stop_at_what_they_cannot_do() {
    let [_, modelled] = build_fortran("fortran_unsupported.f90", &["-O0"]);
    let output = start(&mut Command::new(modelled));
    assert!(!output.status.success());
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("adjoin: in differentiated code: RANDOM_NUMBER takes a kind")
    );
}
