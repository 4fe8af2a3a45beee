//! Dynamic shared memory, the workspace, `__device__` variables, stored pointers and atomic extrema.

use adjoin::{Error, Launch};

use crate::{Kernel, floats, numbers, zeros};

const RING: &str = "int t = threadIdx.x; s[t * n] = x[t] * x[t + 1]; __syncthreads();
    y[blockIdx.x * 8 + t] = sin(s[(t + 1) % 8 * n]) * s[t * n];";

#[test]
fn shadows_that_shared_memory_cannot_hold_go_to_the_workspace() {
    for (array, step, shared_bytes) in [
        ("extern __shared__ double s[];", 1, 64),
        ("extern __shared__ double s[];", 700, 44_800),
        ("__shared__ double s[5600];", 700, 0),
    ] {
        let source = format!("__global__ void k(int n, const double *x, double *y) {{ {array} {RING} }}");
        let (mut kernel, at) =
            (Kernel { shared_bytes, ..Kernel::of(&source) }, [step.into(), numbers(9, 1), zeros(16)]);
        kernel.check(Launch::new(2, 8), &at);
        kernel.check_forward(Launch::new(2, 8), &at);
    }
}

#[test]
fn a_launch_that_a_gpu_would_refuse_is_refused() {
    let source = format!(
        "__global__ void __launch_bounds__(8) k(int n, const double *x, double *y) {{ extern __shared__ double s[]; {RING} }}"
    );
    let kernel = Kernel::of(&source);
    for (threads, bytes, why) in [(9, 72, "allow 8 threads"), (8, 1 << 20, "no GPU gives"), (8, 32, "raise --shared")] {
        let compiled = kernel.module.compile_kernel_with_shared(&kernel.derivative, Launch::new(1, threads), bytes);
        let outcome = compiled.and_then(|compiled| compiled.evaluate(&[1.into(), numbers(9, 1), zeros(8)], None));
        assert!(matches!(&outcome, Err(Error::Launch(message)) if message.contains(why)), "{outcome:?}");
    }
}

#[test]
fn large_snapshots_go_to_the_workspace() {
    let kernel = Kernel::of(
        "__global__ void k(int n, const double *x, double *y) {
           double u[600];
           for (int j = 0; j < 600; j++) u[j] = x[j % 3];
           for (int s = 0; s < n; s++) u[(7 * s + threadIdx.x) % 5] *= sin(u[s % 4]) + 0.5;
           y[threadIdx.x] = u[0] + u[1] * u[n % 5];
         }",
    );
    kernel.check(Launch::new(1, 2), &[21.into(), numbers(3, 1), zeros(2)]);
}

#[test]
fn a_device_variable_holds_active_data_in_launch_after_launch() {
    let kernel = Kernel::of(
        "__device__ double g[8]; __constant__ double factor[2] = {0.5, 2};
         __global__ void k(const double *x, double *y) {
           int t = threadIdx.x;
           double stale = g[t] * 0;
           g[t] = sin(x[t]) * factor[t % 2];
           __syncthreads();
           y[t] = g[(t + 1) % 8] * g[t] + (g[t] > 9 ? stale : 0);
         }",
    );
    kernel.check(Launch::new(1, 8), &[numbers(8, 1), zeros(8)]);
    let kernel =
        Kernel::of("__device__ double g = 3; __global__ void k(const double *x, double *y) { *y = g * *x; g = *x; }");
    let compiled = kernel.compile(Launch::new(1, 1));
    let slope = |_| {
        floats(
            compiled.evaluate(&[2.0.into(), 0.0.into()], Some(&[None, Some(1.0.into())])).unwrap().adjoints[0]
                .as_ref()
                .unwrap(),
        )[0]
    };
    assert_eq!([0, 1].map(slope), [3.0, 2.0]);
}

#[test]
fn a_table_of_pointers() {
    let mut kernel = Kernel::of(
        "__global__ void k(int n, const double *a, const double *b, const double *c, double *y) {
           const double *fields[3] = {a, b, c};
           double product = 1;
           for (int i = 0; i < n; i++) product *= fields[(i + threadIdx.x) % 3][i];
           y[threadIdx.x] = product;
         }",
    );
    let at = [4.into(), numbers(4, 1), numbers(4, 2), numbers(4, 3), zeros(3)];
    kernel.check(Launch::new(1, 3), &at);
    kernel.check_forward(Launch::new(1, 3), &at);
}

#[test]
fn an_extremum_is_one_blocks() {
    let source = |place: &str| {
        format!(
            "__global__ void k(const double *x, double *y) {{
               double v = sin(9 * x[blockIdx.x * 64 + threadIdx.x]) + 2;
               v *= __shfl_xor_sync(~0u, v, 1) + v;
               if (threadIdx.x % 4 == 0) __nvvm_atom_max_gen_ll((long long *)&y[{place}], __builtin_bit_cast(long long, v));
             }}"
        )
    };
    let at = [numbers(128, 1), zeros(2)];
    let own = source("blockIdx.x");
    Kernel::of(&own).check(Launch::new(2, 64), &at);
    let shared = source("0");
    let stopped = Kernel::of(&shared).compile(Launch::new(2, 64)).evaluate(&at, None);
    assert!(
        matches!(&stopped, Err(Error::Launch(why)) if why.contains("source.cu:4:") && why.contains("several blocks")),
        "{stopped:?}"
    );
}

#[test]
fn the_usual_loops_of_compare_and_swap() {
    for update in [
        "do { expected = seen; seen = CAS(expected, BITS(VALUE(expected) + v)); } while (seen != expected);",
        "do { expected = seen; seen = CAS(expected, BITS(min(v, VALUE(expected)))); } while (expected != seen);",
        "while (v > VALUE(seen)) { expected = seen; if ((seen = CAS(expected, BITS(v))) == expected) break; }",
        "do { expected = seen; if (VALUE(expected) <= v) break; seen = CAS(expected, BITS(v)); } while (expected != seen);",
    ] {
        let kernel = Kernel::of(&format!(
            "#define CAS(old, new) __nvvm_atom_cas_gen_ll((long long *)y, old, new)
             #define BITS(x) __builtin_bit_cast(long long, x)
             #define VALUE(x) __builtin_bit_cast(double, x)
             __global__ void k(const double *x, double *y) {{
               double v = 2 * sin(9 * x[threadIdx.x]);
               long long seen = *(long long *)y, expected;
               {update}
             }}"
        ));
        let compiled = kernel.compile(Launch { shuffle: Some(1), ..Launch::new(1, 9) });
        let check = compiled.check(&[numbers(9, 1), numbers(1, 2)], None, None).unwrap();
        assert!(check.passed() && check.comparisons[..9].iter().any(|entry| entry.adjoint != 0.0), "{update}");
    }
}
