//! Builds each program in `conformance/` through the plugin, and runs it.
//!
//! A program checks its own gradient, and prints `right`. To run a few: `cargo test --test conformance ode_`.
//! `ADJOIN_TOOLCHAIN` picks another compiler or target: see [`Toolchain::named`].

mod common;

use std::fs;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use adjoin::Language;
use common::{ROOT, Scratch};
use libtest_mimic::{Arguments, Failed, Trial};

const LEVELS: [(&str, &str); 3] = [("O0", "-O0 -g"), ("O2", "-O2"), ("O3", "-O3 -march=native -g")];

struct Toolchain {
    /// The version of clang.
    major: String,
    flags: String,
    languages: &'static [Language],
    /// What runs a program that this machine cannot.
    runner: &'static str,
}

impl Toolchain {
    /// `clang-N` takes the route that `adjoin flags` finds for that compiler. The others are `aarch64` and `wasm32`.
    fn named(name: &str) -> Self {
        let plugin = r#"-fpass-plugin="$PLUGIN" -I"$ROOT/bindings/c""#;
        let own = |flags, languages, runner| Self {
            major: "22".into(),
            flags: format!("{plugin} {flags}"),
            languages,
            runner,
        };
        match name {
            "" => own("", &[Language::C, Language::Cpp, Language::Fortran], ""),
            "aarch64" => own("--target=aarch64-linux-gnu -static", &[Language::C, Language::Cpp], "qemu-aarch64"),
            "wasm32" => own(
                "--target=wasm32-wasi -Wno-deprecated -Wl,-z,stack-size=8388608 -lc-printscan-long-double",
                &[Language::C],
                r#""$ROOT/scripts/run-wasi""#,
            ),
            _ => Self {
                major: name.strip_prefix("clang-").expect("there is no such toolchain").into(),
                flags: format!("$(adjoin flags clang --compiler {name})"),
                languages: &[Language::C, Language::Cpp],
                runner: "",
            },
        }
    }

    /// Leaves out programs that are written for another processor, or that use what WASI lacks.
    fn can_build(&self, source: &str, language: Language) -> bool {
        let lacking: &[&str] = match self.runner {
            "" => &[],
            "qemu-aarch64" => &["intrin.h>"],
            _ => &["intrin.h>", "<setjmp.h>", "<sys/mman.h>", "tmpfile(", "j0l(", "_Float16"],
        };
        self.languages.contains(&language) && !lacking.iter().any(|header| source.contains(header))
    }
}

/// Each level to build at, with its flags.
///
/// A C++ program takes seconds to compile. Unless all are asked for, it gets one level, which its name picks, and the
/// other languages are checked in forward mode at one level.
fn builds(file: &str, language: Language) -> Vec<(&'static str, String)> {
    let wants_all = std::env::var_os("ADJOIN_TEST_ALL").is_some();
    let chosen =
        if language == Language::Cpp { file.bytes().map(usize::from).sum::<usize>() % LEVELS.len() } else { 0 };
    let modes = std::env::var("ADJOIN_CONFORMANCE_MODES").unwrap_or("FORWARD".to_owned());
    let modes: String = modes.split_whitespace().map(|mode| format!(" -D{mode}")).collect();
    let build = |(index, (level, flags)): (usize, (_, &str))| match wants_all || index == chosen {
        true => Some((level, format!("{flags}{modes}"))),
        false => (language != Language::Cpp).then(|| (level, flags.to_owned())),
    };
    LEVELS.into_iter().enumerate().filter_map(build).collect()
}

fn main() -> ExitCode {
    let mut trials = Vec::new();
    let toolchain = Arc::new(Toolchain::named(&std::env::var("ADJOIN_TOOLCHAIN").unwrap_or_default()));
    let folder = Path::new(ROOT).join("tests/conformance");
    for entry in folder.read_dir().unwrap() {
        let file = entry.unwrap().file_name().into_string().unwrap();
        let Some(language) = Language::of(Path::new(&file)) else { continue };
        if !toolchain.can_build(&fs::read_to_string(folder.join(&file)).unwrap(), language) {
            continue;
        }
        for (level, flags) in builds(&file, language) {
            let (name, file, toolchain) = (format!("{file}::{level}"), file.clone(), toolchain.clone());
            trials.push(Trial::test(name, move || build_and_run(&toolchain, &file, language, &flags)));
        }
    }
    assert!(!trials.is_empty(), "there are no conformance programs");
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn build_and_run(toolchain: &Toolchain, file: &str, language: Language, flags: &str) -> Result<(), Failed> {
    let Toolchain { major, flags: own_flags, runner, .. } = toolchain;
    let flags = if runner.is_empty() { flags.to_owned() } else { flags.replace("-march=native", "") };
    let compiler = match language {
        Language::C => format!("clang-{major}"),
        Language::Cpp => format!("clang++-{major} -std=c++17 -I/usr/include/eigen3"),
        Language::Fortran => format!(r#"flang-{major} -cpp -I"$ROOT/bindings/fortran""#),
        Language::Cuda => return Err("kernels belong in tests/gpu".into()),
    };
    let checker = if flags.starts_with("-O0") { "ADJOIN_CHECK_ANALYSIS=1" } else { "" };
    let outcome = Scratch::with(&[]).run(&format!(
        r#"{checker} {compiler} {flags} "$ROOT/tests/conformance/{file}" {own_flags} -lm -o program
           {runner} ./program"#
    ));
    if outcome.says_right() { Ok(()) } else { Err(outcome.into()) }
}
