//! How a program is compiled. That follows from its seed alone, so that it can be run again by itself.

use std::path::PathBuf;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Linking {
    OneFile,
    /// Two files, joined by link-time optimisation.
    Joined,
    /// Two files, of which the plugin sees one.
    Unseen,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Build {
    /// Such as `-O2`.
    pub level: String,
    pub linking: Linking,
    /// Whether the derivative checks the analysis as it runs.
    pub is_checked: bool,
}

/// What a run tests.
pub enum Subject {
    Plugin(PathBuf),
    /// The programs alone, under sanitisers.
    Generator,
}

impl Linking {
    pub fn of(seed: u64) -> Self {
        [Linking::OneFile, Linking::Joined, Linking::OneFile, Linking::Unseen][(seed % 4) as usize]
    }
}

impl Build {
    /// Each level meets each way of linking, with and without the checker.
    pub fn of(seed: u64, levels: &[String]) -> Self {
        let (round, count) = (seed as usize / 4, levels.len());
        Self { level: levels[round % count].clone(), linking: Linking::of(seed), is_checked: round / count % 2 == 1 }
    }

    /// For the compiler.
    pub fn environment(&self) -> Option<(&'static str, &'static str)> {
        self.is_checked.then_some(("ADJOIN_CHECK_ANALYSIS", "1"))
    }

    /// The arguments of each call of clang that makes `a.out` from `source`.
    ///
    /// The whole optimiser runs, before and after the plugin. The back end does not optimise, which would take a
    /// third of the time and test little of adjoin's.
    pub fn steps(&self, subject: &Subject, source: &str, extra_flags: &str) -> Vec<Vec<String>> {
        let level = &self.level;
        let step = |flags: &str, with_path: Option<String>| {
            let words = flags.split_whitespace().chain(extra_flags.split_whitespace());
            words.map(str::to_owned).chain(with_path).collect()
        };
        let link = "-fuse-ld=lld -lm";
        let plugin = match subject {
            Subject::Plugin(path) => path.display(),
            Subject::Generator => {
                let sanitisers = "-fsanitize=address,undefined -fno-sanitize-recover=all";
                return vec![step(&format!("-DPRIMAL_ONLY {sanitisers} {source} {link}"), None)];
            }
        };
        let in_clang = Some(format!("-fpass-plugin={plugin}"));
        let to_bitcode = |part| step(&format!("{level} {part} -c -emit-llvm {source} -o near.bc"), in_clang.clone());
        let finish = |far: &str| step(&format!("-Xclang -disable-llvm-passes near.bc {far} {link}"), None);
        match self.linking {
            Linking::OneFile if level == "-O0" => vec![step(&format!("{source} {link}"), in_clang)],
            Linking::OneFile => vec![to_bitcode(""), finish("")],
            Linking::Unseen => vec![to_bitcode("-DNEAR"), finish(&format!("-DFAR {source}"))],
            Linking::Joined => vec![
                step(&format!("{level} -flto -DNEAR -c {source} -o near.o"), None),
                step(&format!("{level} -flto -DFAR -c {source} -o far.o"), None),
                step(
                    &format!("{level} -flto near.o far.o {link} -Wl,--lto-CGO0,--error-limit=0"),
                    Some(format!("-Wl,--load-pass-plugin={plugin}")),
                ),
            ],
        }
    }
}
