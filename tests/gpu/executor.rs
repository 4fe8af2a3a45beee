//! The CPU executor, on kernels as they were written.

use adjoin::{Activity, Error, Language, Launch, Module, Result, Value};

use crate::{Kernel, floats, zeros};

/// Runs a kernel whose one parameter is an array of 64 floats.
fn run(body: &str, launch: Launch) -> Result<(Vec<f64>, u64)> {
    let source = format!("__global__ void k(float *y) {{ int t = threadIdx.x; {body} }}");
    let kernel = Kernel::new(Module::from_source(&source, Language::Cuda)?, "k", Some(vec![Activity::Const]));
    let compiled = kernel.module.compile_kernel(&kernel.derivative, launch)?;
    let after: Vec<Value> = compiled.evaluate_primal(&[zeros(64)])?.1;
    Ok((floats(&after[0]), compiled.atomics().unwrap()))
}

fn races(body: &str, blocks: u32) -> Vec<String> {
    match run(body, Launch { detect_races: true, ..Launch::new(blocks, 64) }) {
        Err(Error::Races(races)) => races,
        outcome => outcome.map(|_| Vec::new()).unwrap(),
    }
}

#[test]
fn shuffles_and_votes_follow_the_manual() {
    let lanes = |body: &str| run(&format!("y[t] = {body};"), Launch::new(1, 32)).unwrap().0;
    assert_eq!(lanes("__shfl_down_sync(~0u, t, 3, 8)")[..10], [3., 4., 5., 6., 7., 5., 6., 7., 11., 12.]);
    assert_eq!(lanes("__shfl_up_sync(~0u, t, 2, 4)")[..8], [0., 1., 0., 1., 4., 5., 4., 5.]);
    assert_eq!(lanes("__shfl_xor_sync(~0u, t, 6)")[..4], [6., 7., 4., 5.]);
    assert_eq!(lanes("__shfl_sync(~0u, t, 5, 4)")[2..6], [1., 1., 5., 5.]);
    assert_eq!(lanes("__ballot_sync(~0u, t == 1 || t == 4)")[31], 18.0);
    assert_eq!(lanes("__nvvm_bar0_popc(t % 3 == 0)")[0], 11.0);
}

#[test]
fn only_atomics_on_global_memory_count() {
    let body = "__shared__ float s; if (t == 0) s = 0; __syncthreads(); atomicAdd(&s, 1.f); __syncthreads();
                if (t < 2) atomicAdd(y, s);";
    let (y, atomics) = run(body, Launch::new(3, 50)).unwrap();
    assert_eq!((y[0], atomics), (300.0, 6));
}

#[test]
fn a_seed_shuffles_blocks_and_threads() {
    let body = "y[1 + (int)y[0]] = blockIdx.x * blockDim.x + t; y[0] += 1;";
    let order = |shuffle| run(body, Launch { shuffle, ..Launch::new(6, 8) }).unwrap().0[1..49].to_vec();
    let (plain, mut shuffled) = (order(None), order(Some(1)));
    assert!(plain.is_sorted() && shuffled == order(Some(1)) && shuffled != order(Some(2)));
    assert!(!shuffled[..8].is_sorted() && !shuffled.iter().map(|thread| (thread / 8.0).floor()).is_sorted());
    shuffled.sort_by(f64::total_cmp);
    assert_eq!(shuffled, plain);
}

#[test]
fn races_are_accesses_that_no_barrier_separates() {
    assert_eq!(
        races("if (t < 2) y[5] += t;", 1)[0],
        "y[5]: thread 0 of block 0 writes it, and thread 1 of block 0 reads it"
    );
    assert!(races("y[t] = t; __syncthreads(); float a = y[63 - t]; __syncthreads(); y[t] = a;", 1).is_empty());
    assert!(!races("y[t] = t; __syncthreads();", 2).is_empty(), "a barrier does not order blocks");
    assert!(races("y[t] = t; __syncwarp(); if (t == 0) y[0] = y[31];", 1).is_empty());
    assert!(!races("y[t] = t; __syncwarp(); if (t == 0) y[0] = y[32];", 1).is_empty());
    assert!(races("atomicAdd(y, 1.f);", 2).is_empty());
    assert!(races("__shared__ float s[64]; s[t] = t; __syncthreads(); atomicAdd(y, s[63 - t]);", 2).is_empty());
    assert!(!races("__shared__ float s[64]; s[t] = t; atomicAdd(y, s[63 - t]);", 1).is_empty());
}

#[test]
fn a_kernel_that_cannot_finish_is_an_error() {
    let stuck = "if (t % 2) y[t] = __shfl_sync(~0u, 1.f * t, 1); else y[t] = __ballot_sync(~0u, t);";
    let asserts = "__device__ void __assertfail(const char *, const char *, unsigned, const char *, size_t) asm(\"__assertfail\");
        if (t == 3) __assertfail(\"t != 3\", \"\", 1, \"\", 1);";
    for (body, why) in
        [(asserts, "stopped: t != 3"), ("if (t == 9) __builtin_trap();", "thread 9 of block 0"), (stuck, "names lanes")]
    {
        let error = run(body, Launch::new(1, 32)).unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
}
