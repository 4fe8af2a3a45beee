//! Differentiates random C programs in every mode and compares the results. `docs/testing.md` has the settings.

mod ast;
mod execute;
mod generate;
mod growth;
mod render;
mod shrink;

use std::fmt::Debug;
use std::num::NonZero;
use std::ops::Range;
use std::path::Path;
use std::str::FromStr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, fs, path, slice, thread};

use ast::Program;
use execute::{Failure, execute};
use generate::generate;
use render::translation_unit;
use shrink::shrink;

/// Programs in one translation unit, which share the cost of starting the compiler and the linker.
const BATCH: u64 = 25;
const PROGRESS_STEP: usize = 1000;
const LEVELS: [&str; 4] = ["-O0", "-O1", "-O2", "-O3 -march=native"];

fn setting<T: FromStr<Err: Debug>>(name: &str, default: T) -> T {
    env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|error| panic!("{name}={text}: {error:?}")))
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

/// A run over a range of seeds.
struct Campaign {
    /// The flags that say what is tested: the plugin, or the programs alone.
    subject: Vec<String>,
    extra_flags: String,
    max_failures: usize,
    shrink_time: Duration,
    passed: AtomicUsize,
    smooth: AtomicUsize,
    failures: AtomicUsize,
}

impl Campaign {
    /// Checks the seeds that the environment asks for, and returns the share of programs that were smooth.
    fn run(subject: Vec<String>) -> f64 {
        let (first, count) = (setting("ADJOIN_RANDOM_SEED", 0), setting("ADJOIN_RANDOM_COUNT", 100));
        let campaign = Campaign {
            subject,
            extra_flags: setting("ADJOIN_RANDOM_FLAGS", String::new()),
            max_failures: setting("ADJOIN_RANDOM_FAILURES", 1),
            shrink_time: Duration::from_secs(setting("ADJOIN_RANDOM_SHRINK_SECONDS", 60)),
            passed: 0.into(),
            smooth: 0.into(),
            failures: 0.into(),
        };
        let end: u64 = first + count;
        let batches = (first / BATCH..end.div_ceil(BATCH)).map(|n| (n * BATCH).max(first)..((n + 1) * BATCH).min(end));
        let batches = Mutex::new(batches.filter(|seeds| !seeds.is_empty()));
        let next_batch = || batches.lock().unwrap().next().filter(|_| !campaign.has_failed_enough());
        thread::scope(|scope| {
            for _ in 0..setting("ADJOIN_RANDOM_JOBS", thread::available_parallelism().map_or(1, NonZero::get)) {
                scope.spawn(|| std::iter::from_fn(next_batch).for_each(|seeds| campaign.check_batch(seeds)));
            }
        });

        let Campaign { passed, smooth, failures, .. } = campaign;
        let [passed, smooth, failures] = [passed, smooth, failures].map(AtomicUsize::into_inner);
        println!("{passed} programs passed, {smooth} of them smooth enough for finite differences; {failures} failed");
        assert_eq!((failures, passed as u64), (0, count));
        smooth as f64 / passed as f64
    }

    fn has_failed_enough(&self) -> bool {
        self.failures.load(Relaxed) >= self.max_failures
    }

    /// The level follows from the seed alone, so that a program can be run again by itself.
    fn flags(&self, seed: u64) -> Vec<String> {
        let level = LEVELS[(seed / BATCH) as usize % LEVELS.len()];
        [words(level), self.subject.clone(), words(&self.extra_flags)].concat()
    }

    fn execute(&self, programs: &[Program]) -> Result<usize, Failure> {
        execute(&translation_unit(programs), &self.flags(programs[0].seed))
    }

    fn check(&self, programs: &[Program]) -> Result<(), Failure> {
        self.smooth.fetch_add(self.execute(programs)?, Relaxed);
        let before = self.passed.fetch_add(programs.len(), Relaxed);
        let passed = before + programs.len();
        if passed / PROGRESS_STEP > before / PROGRESS_STEP {
            println!("{passed} programs so far");
        }
        Ok(())
    }

    fn check_batch(&self, seeds: Range<u64>) {
        let programs: Vec<_> = seeds.map(generate).collect();
        let Err(together) = self.check(&programs) else { return };
        let mut explained = false;
        for program in &programs {
            if self.has_failed_enough() {
                return;
            }
            if let Err(failure) = self.check(slice::from_ref(program)) {
                explained = true;
                self.failures.fetch_add(1, Relaxed);
                self.shrink_and_report(program, failure);
            }
        }
        if !explained {
            self.failures.fetch_add(1, Relaxed);
            self.report(&programs, &together);
        }
    }

    fn shrink_and_report(&self, program: &Program, mut failure: Failure) {
        let smallest = shrink(program.clone(), Instant::now() + self.shrink_time, |candidate| {
            let alike = self.execute(slice::from_ref(candidate)).err().filter(|other| other.kind == failure.kind);
            alike.map(|other| failure = other).is_some()
        });
        self.report(&[smallest], &failure);
    }

    fn report(&self, programs: &[Program], failure: &Failure) {
        let seed = programs[0].seed;
        let name = format!("random_{seed}.c");
        let build = format!("clang-22 {} {name} -lm", self.flags(seed).join(" "));
        let command = format!("{build} && {}", format!("{} ./a.out", failure.environment).trim_start());
        let output: String = failure.output.lines().take(25).map(|line| format!("//   {line}\n")).collect();
        let text = format!("// {command}\n// {:?}:\n{output}\n{}", failure.kind, translation_unit(programs));

        let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("random");
        fs::create_dir_all(&directory).unwrap();
        fs::write(directory.join(&name), &text).unwrap();
        println!("{text}// Seed {seed}, {:?}, saved as {}\n", failure.kind, directory.join(name).display());
    }
}

#[test]
fn derivatives_of_random_programs_agree() {
    let plugin = path::absolute(setting("ADJOIN_PLUGIN", env!("CARGO_BIN_EXE_adjoin-plugin").to_owned())).unwrap();
    Campaign::run(vec![format!("-fpass-plugin={}", plugin.display())]);
}

/// A program with undefined behaviour would blame the engine for the generator's fault.
#[test]
fn programs_are_well_defined_and_mostly_smooth() {
    let smooth = Campaign::run(words("-O0 -DPRIMAL_ONLY -fsanitize=address,undefined -fno-sanitize-recover=all"));
    assert!(smooth >= 0.85, "only {smooth} of the programs have a sound finite difference");
}

#[test]
fn shrinking_leaves_little_but_the_cause() {
    let text = |program: &Program| translation_unit(slice::from_ref(program));
    let has_cause = |program: &Program| text(program).contains("= realloc(owned");
    let deadline = Instant::now() + Duration::from_secs(60);
    let shrunk: Vec<_> =
        (0..).map(generate).filter(has_cause).take(10).map(|program| shrink(program, deadline, has_cause)).collect();
    for program in &shrunk {
        let statements: Vec<_> = program.functions.iter().flat_map(|function| &function.body).collect();
        assert!(matches!(statements[..], [ast::Statement::Reallocate { .. }]), "{}", text(program));
    }
    execute(&translation_unit(&shrunk), &words("-DPRIMAL_ONLY")).unwrap();
}
