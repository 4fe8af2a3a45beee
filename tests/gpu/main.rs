//! Gradients of GPU kernels, run on the CPU executor and assembled by ptxas.
//!
//! With `ADJOIN_TEST_ON_GPU` set, they also run on a GPU, which must agree with the executor.

#[path = "../common/mod.rs"]
mod common;

mod command;
mod executor;
mod library;
mod loops;
mod memory;
mod ownership;
mod random;
mod refusals;
mod six_kernels;
mod threads;

use adjoin::{
    Activity, Compiled, Derivative, Device, Error, Evaluation, Format, Gpu, Language, Launch, Mode, Module, Request,
    Value,
};

/// A kernel with its gradient.
struct Kernel {
    module: Module,
    derivative: Derivative,
    /// Of dynamic shared memory.
    shared_bytes: u32,
}

/// Numbers between 0.25 and 1.25 with no pattern.
fn numbers(count: usize, seed: usize) -> Value {
    (0..count).map(|index| 0.25 + ((index + 31 * seed + 1) as f64 * 0.618_033_988_75).fract()).collect()
}

fn zeros(count: usize) -> Value {
    Value::from_iter(vec![0.0; count])
}

fn floats(value: &Value) -> Vec<f64> {
    value.numbers().iter().map(|number| number.as_f64()).collect()
}

/// Whether libdevice and ptxas are installed. `.ci/run` insists on them.
fn has_toolkit() -> bool {
    let source = "__global__ void k(double *x) { *x = sin(*x); }";
    match Module::from_source(source, Language::Cuda).unwrap().resources("_Z1kPd", Gpu::default()) {
        Err(missing @ Error::MissingToolkit { .. }) if std::env::var_os("ADJOIN_TEST_NEEDS_PTXAS").is_none() => {
            eprintln!("not assembled: {missing}");
            false
        }
        outcome => outcome.map(|_| true).unwrap_or_else(|error| panic!("{error}")),
    }
}

static HAS_TOOLKIT: std::sync::LazyLock<bool> = std::sync::LazyLock::new(has_toolkit);

fn is_on_gpu() -> bool {
    std::env::var_os("ADJOIN_TEST_ON_GPU").is_some()
}

/// Floats differ by the order of their sums, and by libdevice's rounding.
#[track_caller]
fn assert_same_on_gpu(found: &[f64], expected: &[f64]) {
    let is_single = expected.iter().all(|&number| f64::from(number as f32) == number);
    common::assert_within(if is_single { 1e-4 } else { 1e-9 }, found, expected);
}

impl Kernel {
    /// The kernel `k` of a source, with the usual activities.
    fn of(source: &str) -> Self {
        Self::new(Module::from_source(source, Language::Cuda).unwrap_or_else(|error| panic!("{error}")), "k", None)
    }

    fn new(mut module: Module, name: &str, activities: Option<Vec<Activity>>) -> Self {
        let mut request = module.function(name).unwrap().request();
        request.activities = activities.unwrap_or(request.activities);
        let derivative = module.differentiate(&request).unwrap_or_else(|error| panic!("{error}"));
        Self { module, derivative, shared_bytes: 0 }
    }

    fn compile(&self, launch: Launch) -> Compiled {
        self.module
            .compile_kernel_with_shared(&self.derivative, launch, self.shared_bytes)
            .unwrap_or_else(|error| panic!("{error}"))
    }

    /// The executor's results, with `seeds` in the shadows.
    #[track_caller]
    fn evaluate(&self, launch: Launch, at: &[Value], seeds: &[Option<Value>]) -> Evaluation {
        let run = |launch| self.compile(launch).evaluate(at, Some(seeds)).unwrap_or_else(|error| panic!("{error}"));
        let expected = run(launch);
        if is_on_gpu() {
            let found = run(Launch { device: Device::Cuda, shuffle: None, detect_races: false, ..launch });
            let arrays = |all: &Evaluation| -> Vec<_> {
                all.arguments.iter().chain(all.adjoints.iter().flatten()).map(floats).collect()
            };
            for (found, expected) in arrays(&found).iter().zip(arrays(&expected)) {
                assert_same_on_gpu(found, &expected);
            }
        }
        expected
    }

    /// Asserts that the gradient agrees with finite differences in a shuffled order, has no races, and
    /// leaves the arrays as the kernel does. Returns its atomics on global memory.
    #[track_caller]
    fn check(&self, launch: Launch, at: &[Value]) -> u64 {
        let shuffled = self.compile(Launch { shuffle: Some(7), ..launch });
        let check = shuffled.check(at, None, None).unwrap_or_else(|error| panic!("{error}"));
        let wrong: Vec<_> = check.comparisons.iter().filter(|entry| !entry.agrees).take(5).collect();
        assert!(wrong.is_empty(), "{wrong:#?}");
        assert!(check.comparisons.iter().any(|entry| entry.adjoint != 0.0));

        let watched = self.compile(Launch { shuffle: Some(8), detect_races: true, ..launch });
        let after = watched.evaluate(at, None).unwrap_or_else(|error| panic!("{error}"));
        let atomics = watched.atomics().unwrap();
        for (found, expected) in after.arguments.iter().zip(watched.evaluate_primal(at).unwrap().1) {
            common::assert_within(1e-5, &floats(found), &floats(&expected));
        }
        if is_on_gpu() {
            let seed = |(index, adjoint): (usize, &Option<Value>)| match adjoint.as_ref()? {
                Value::Array(entries) => Some(numbers(entries.len(), 5 + index)),
                Value::Scalar(_) => Some(0.0.into()),
            };
            self.evaluate(launch, at, &after.adjoints.iter().enumerate().map(seed).collect::<Vec<_>>());
        }
        self.assemble(Gpu::default());
        atomics
    }

    /// Asserts that forward mode is the transpose of reverse mode, along one direction and for one seed.
    #[track_caller]
    fn check_forward(&mut self, launch: Launch, at: &[Value]) {
        let shape = self.evaluate(launch, at, &vec![None; at.len()]).adjoints;
        let filled = |seed| -> Vec<_> {
            let like = |(index, entry): (usize, &Option<Value>)| match entry.as_ref()? {
                Value::Array(entries) => Some(numbers(entries.len(), seed + index)),
                Value::Scalar(_) => Some(Value::from(if seed == 0 { 0.0 } else { 0.5 })),
            };
            shape.iter().enumerate().map(like).collect()
        };
        let (seeds, direction) = (filled(0), filled(9));
        let adjoints = self.evaluate(launch, at, &seeds).adjoints;
        let mut request =
            Request { mode: Mode::Forward, name: "pushed".to_owned(), ..self.derivative.request().clone() };
        for activity in request.activities.iter_mut().filter(|activity| **activity == Activity::Out) {
            *activity = Activity::Dup;
        }
        let forward = self.module.differentiate(&request).unwrap_or_else(|error| panic!("{error}"));
        let watched = Launch { shuffle: Some(3), detect_races: true, ..launch };
        let compiled = self.module.compile_kernel_with_shared(&forward, watched, self.shared_bytes).unwrap();
        let tangents = compiled.jvp(at, &direction).unwrap_or_else(|error| panic!("{error}")).tangents;
        let dot = |first: &[Option<Value>], second: &[Option<Value>]| -> f64 {
            let pairs = first
                .iter()
                .zip(second)
                .filter_map(|(a, b)| Some(floats(a.as_ref()?).into_iter().zip(floats(b.as_ref()?))));
            pairs.flatten().map(|(a, b)| a * b).sum()
        };
        common::assert_within(1e-5, &[dot(&seeds, &tangents)], &[dot(&adjoints, &direction)]);
    }

    fn assemble(&self, gpu: Gpu) {
        if *HAS_TOOLKIT {
            let ptx = String::from_utf8(self.module.emit(Format::Ptx(gpu)).unwrap()).unwrap();
            assert!(!ptx.contains(".extern .func"), "{ptx}");
            let resources = self.module.resources(&self.derivative.function().symbol, gpu);
            assert!(resources.unwrap_or_else(|error| panic!("{error}")).local_bytes <= 16 << 10);
        }
    }
}
