//! A run over a range of seeds: its batches, its progress and its failures.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::num::NonZero;
use std::ops::Range;
use std::path::Path;
use std::str::FromStr;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use crate::build::{Build, Linking, Subject};
use crate::execute::{Executor, Failure, FailureKind};
use crate::generate::generate;
use crate::render::{Rendered, render, source};
use crate::shrink::shrink;
use crate::totals::{Outcome, Tally, Totals};

/// The most programs in one build, which share the cost of starting the compiler and of compiling the runtime.
const BATCH: usize = 50;
const PROGRESS_STEP: usize = 500;
const SHOWN_LINES: usize = 25;

pub fn setting<T: FromStr<Err: Debug>>(name: &str, default: T) -> T {
    env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|error| panic!("{name}={text}: {error:?}")))
}

struct Batch {
    build: Build,
    programs: Vec<Rendered>,
}

pub struct Campaign {
    executor: Executor,
    levels: Vec<String>,
    max_failures: usize,
    shrink_time: Duration,
    start: Instant,
    totals: Mutex<Totals>,
}

impl Campaign {
    /// Checks the seeds that the environment asks for, and asserts that none fails.
    pub fn run(subject: Subject) -> Tally {
        let (first, count) = (setting("ADJOIN_RANDOM_SEED", 0), setting("ADJOIN_RANDOM_COUNT", 100));
        let campaign = Campaign {
            executor: Executor { subject, extra_flags: setting("ADJOIN_RANDOM_FLAGS", String::new()) },
            levels: setting("ADJOIN_RANDOM_LEVELS", "-O0,-O2".to_owned()).split(',').map(str::to_owned).collect(),
            max_failures: setting("ADJOIN_RANDOM_FAILURES", 1),
            shrink_time: Duration::from_secs(setting("ADJOIN_RANDOM_SHRINK_SECONDS", 60)),
            start: Instant::now(),
            totals: Mutex::default(),
        };
        let batches = Mutex::new(campaign.batches(first..first + count).into_iter());
        let next_batch = || batches.lock().unwrap().next().filter(|_| !campaign.has_failed_enough());
        thread::scope(|scope| {
            for _ in 0..setting("ADJOIN_RANDOM_JOBS", thread::available_parallelism().map_or(1, NonZero::get)) {
                scope.spawn(|| {
                    while let Some(batch) = next_batch() {
                        campaign.check(&batch);
                    }
                });
            }
        });

        let totals = campaign.totals.into_inner().unwrap();
        println!("{totals}");
        assert_eq!((totals.all.failed, totals.all.programs as u64), (0, count));
        totals.all
    }

    fn batches(&self, seeds: Range<u64>) -> Vec<Batch> {
        let (mut full, mut open) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        // A refusal fails a whole build, so in a long run the programs that may be refused keep to themselves.
        let is_long = seeds.end - seeds.start > 10 * BATCH as u64;
        for seed in seeds {
            let program = render(&generate(seed, Linking::of(seed)), Linking::of(seed));
            let build = match self.executor.subject {
                Subject::Plugin(_) => Build::of(seed, &self.levels),
                Subject::Generator => Build { level: "-O0".into(), linking: Linking::OneFile, is_checked: false },
            };
            let programs = open.entry((build.clone(), is_long && program.may_be_refused())).or_default();
            programs.push(program);
            if programs.len() == BATCH {
                full.push(Batch { build, programs: std::mem::take(programs) });
            }
        }
        // The slowest first, so that the jobs end together.
        full.extend(open.into_iter().rev().map(|((build, _), programs)| Batch { build, programs }));
        full
    }

    fn has_failed_enough(&self) -> bool {
        self.totals.lock().unwrap().all.failed >= self.max_failures
    }

    fn check(&self, batch: &Batch) {
        let programs: Vec<_> = batch.programs.iter().collect();
        let verdicts = self.executor.execute(&batch.build, &programs);
        for program in &programs {
            let outcome = match &verdicts[&program.seed] {
                &Ok(is_smooth) => Outcome::Right { is_smooth },
                Err(failure) if is_fair(failure, program) => Outcome::Refused,
                Err(failure) => {
                    if !self.has_failed_enough() {
                        self.investigate(&batch.build, program, &programs, failure.clone());
                    }
                    Outcome::Failed
                }
            };
            let mut totals = self.totals.lock().unwrap();
            totals.add(&batch.build, &program.kinds, outcome);
            let (Tally { programs, refused, failed, .. }, seconds) = (totals.all, self.start.elapsed().as_secs());
            if programs % PROGRESS_STEP == 0 {
                println!("{programs} programs in {seconds} s: {refused} fairly refused, {failed} failed");
            }
        }
    }

    /// Saves the smallest source that is found to fail in the same way.
    fn investigate(&self, build: &Build, program: &Rendered, batch: &[&Rendered], mut failure: Failure) {
        let (seed, linking) = (program.seed, Linking::of(program.seed));
        let mut fails_alike = |candidate: &Rendered| {
            let verdict = self.executor.execute(build, &[candidate]).remove(&seed).unwrap();
            let alike = verdict.err().filter(|other| other.kind == failure.kind && !is_fair(other, candidate));
            alike.map(|other| failure = other).is_some()
        };
        if !fails_alike(program) {
            return self.report(build, program, batch, &failure);
        }
        let deadline = Instant::now() + self.shrink_time;
        let smallest = shrink(generate(seed, linking), deadline, |candidate| fails_alike(&render(candidate, linking)));
        let smallest = render(&smallest, linking);
        self.report(build, &smallest, &[&smallest], &failure);
    }

    fn report(&self, build: &Build, program: &Rendered, saved: &[&Rendered], failure: &Failure) {
        let (Rendered { seed, kinds, .. }, kind) = (program, failure.kind);
        let name = format!("random_{seed}.c");
        let command = self.executor.command(build, &name, failure);
        let output: String = failure.output.lines().take(SHOWN_LINES).map(|line| format!("//   {line}\n")).collect();
        let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("random");
        fs::create_dir_all(&directory).unwrap();
        fs::write(directory.join(&name), format!("// {command}\n// {kind:?}:\n{output}\n{}", source(saved))).unwrap();

        let (path, cause) = (directory.join(name), failure.output.lines().next().unwrap_or_default());
        let Build { level, linking, .. } = build;
        let setting = format!("{level} {linking:?} {}", failure.environment);
        println!("Seed {seed}, {kind:?}, {}, {kinds:?}: {}\n  {cause}", setting.trim_end(), path.display());
        if !self.shrink_time.is_zero() {
            println!("{output}{}", program.functions());
        }
    }
}

fn is_fair(failure: &Failure, program: &Rendered) -> bool {
    failure.kind == FailureKind::Refused && program.may_be_refused()
}
