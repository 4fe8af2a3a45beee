//! Times the engine itself, from a loaded module to a module with a gradient in it.
//!
//! Each shape comes in two sizes, a factor of ten apart, to show whether the time grows in proportion.

#![allow(missing_docs, reason = "criterion generates public functions")]

use std::fmt::Write;
use std::hint::black_box;
use std::time::Duration;

use adjoin::{Format, Module, Options};
use criterion::{BatchSize, BenchmarkId, Criterion, SamplingMode, Throughput, criterion_group, criterion_main};

/// One block of arithmetic in which every value is used, and none can be folded.
fn straight_line(operations: usize) -> String {
    let mut ir = "define double @f(double %v0, double %v1) {\n".to_owned();
    for value in 2..operations + 2 {
        let (last, earlier) = (value - 1, value - 2);
        let operation = match value % 4 {
            0 => format!("fmul double %v{last}, %v{earlier}"),
            1 => format!("fadd double %v{last}, %v{}", value / 2),
            2 => format!("call double @llvm.sin.f64(double %v{last})"),
            _ => format!("fsub double %v{last}, %v{earlier}"),
        };
        writeln!(ir, "  %v{value} = {operation}").unwrap();
    }
    ir + &format!("  ret double %v{}\n}}\ndeclare double @llvm.sin.f64(double)\n", operations + 1)
}

/// A binary tree of functions that read and write one buffer. The leaves all call the last function.
fn call_graph(functions: usize) -> String {
    let name = |index: usize| if index == 0 { "f".to_owned() } else { format!("f{}", index.min(functions - 1)) };
    let define = |index: usize| {
        let calls = [("left", "x", 2 * index + 1), ("right", "left", 2 * index + 2)].map(|(result, input, callee)| {
            if index == functions - 1 {
                format!("%{result} = fmul double %{input}, %old")
            } else {
                format!("%{result} = call double @{}(ptr %buffer, double %{input})", name(callee))
            }
        });
        format!(
            "define double @{}(ptr %buffer, double %x) noinline {{
               %slot = getelementptr double, ptr %buffer, i64 {}
               %old = load double, ptr %slot
               {}
               %new = fmul double %right, %old
               store double %new, ptr %slot
               ret double %right
             }}\n",
            name(index),
            index % 8,
            calls.join("\n")
        )
    };
    (0..functions).map(define).collect()
}

fn scaling(criterion: &mut Criterion, shape: &str, sizes: [usize; 2], generate: fn(usize) -> String) {
    let mut group = criterion.benchmark_group(shape);
    group.sampling_mode(SamplingMode::Flat);
    for size in sizes {
        group.throughput(Throughput::Elements(size as u64));
        group.bench_function(BenchmarkId::from_parameter(size), |bencher| {
            let ir = generate(size);
            let differentiate = |module: &mut Module| {
                black_box(module.differentiate(&module.function("f").unwrap().request()).unwrap());
            };
            bencher.iter_batched_ref(|| Module::from_ir(&ir, shape).unwrap(), differentiate, BatchSize::PerIteration);
        });
    }
}

fn synthetic(criterion: &mut Criterion) {
    scaling(criterion, "straight_line", [10_000, 100_000], straight_line);
    scaling(criterion, "call_graph", [200, 2_000], call_graph);
}

fn workloads(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("workload");
    group.sampling_mode(SamplingMode::Flat);
    for name in ["gmm.c", "lstm.c", "nbody.cpp"] {
        let path = format!("{}/benches/workloads/{name}", env!("CARGO_MANIFEST_DIR"));
        let bitcode = Module::load(path).unwrap().emit(Format::Bitcode).unwrap();
        let resolve = |module: &mut Module| assert!(!module.resolve_requests(Options::default()).unwrap().is_empty());
        group.bench_function(name, |bencher| {
            bencher.iter_batched_ref(|| Module::from_ir(&bitcode, name).unwrap(), resolve, BatchSize::PerIteration);
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(500));
    targets = synthetic, workloads
}
criterion_main!(benches);
