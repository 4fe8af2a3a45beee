//! What threads do together: shuffles, barriers, atomics and shared addresses.

use adjoin::{Gpu, Launch, Value};

use crate::common::assert_close;
use crate::{Kernel, floats, has_toolkit, numbers, zeros};

#[test]
fn every_kind_of_shuffle_in_float_and_double() {
    for ty in ["float", "double"] {
        let kernel = Kernel::of(&format!(
            "__global__ void k(const {ty} *x, {ty} *y) {{
               int t = threadIdx.x;
               {ty} a = x[t];
               a *= __shfl_up_sync(~0u, a, 3);
               a += __shfl_down_sync(~0u, a, 2, 8) * x[t];
               a *= __shfl_xor_sync(~0u, a, 5, 16);
               a += __shfl_sync(~0u, a, t * t % 7);
               a += __shfl_down_sync(~0u, a, t % 3);
               if (t % 32 < 4) a *= __shfl_sync(0xf, a, 1);
               y[t] = a;
             }}"
        ));
        kernel.check(Launch::new(1, 64), &[numbers(64, 1), zeros(64)]);
    }
}

#[test]
fn shuffles_in_a_loop_are_replayed() {
    let kernel = Kernel::of(
        "__global__ void k(int steps, const double *x, double *y) {
           double a = x[threadIdx.x];
           for (int s = 0; s < steps; s++) a += 0.01 * sin(a * __shfl_sync(0xff, a, (threadIdx.x + 1) % 8));
           y[threadIdx.x] = a;
         }",
    );
    assert_eq!(kernel.derivative.report().tape_slots, 0);
    kernel.check(Launch::new(1, 8), &[140.into(), numbers(8, 1), zeros(8)]);
}

#[test]
fn softmax_by_a_tree_of_barriers() {
    let kernel = Kernel::of(
        "__global__ void k(const double *x, double *y) {
           __shared__ double part[16];
           int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
           double own = part[t] = exp(x[i]);
           for (int half = blockDim.x / 2; half > 0; half /= 2) {
             __syncthreads();
             if (t < half) part[t] += part[t + half];
           }
           __syncthreads();
           y[i] = own / part[0];
         }",
    );
    assert_eq!(kernel.check(Launch::new(2, 16), &[numbers(32, 1), zeros(32)]), 0);
}

#[test]
fn atomic_sums_in_shared_and_global_memory() {
    let kernel = Kernel::of(
        "__global__ void k(const int *bin, const double *x, double *total) {
           __shared__ double sums[4];
           int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
           if (t < 4) sums[t] = 0;
           __syncthreads();
           atomicAdd(&sums[bin[i]], x[i] * x[i]);
           __syncthreads();
           if (t < 4) atomicAdd(&total[t], sums[t] * sums[t]), atomicAdd(&total[0], 1.0);
         }",
    );
    kernel.check(Launch::new(2, 10), &[(0..20).map(|i| i * i % 7 % 4).collect(), numbers(20, 1), numbers(4, 2)]);
}

#[test]
fn threads_may_return_before_any_shared_work() {
    let kernel = Kernel::of(
        "__global__ void k(int n, const double *x, double *y) {
           __shared__ double tile[8];
           int i = blockIdx.x * blockDim.x + threadIdx.x;
           if (i >= n) return;
           tile[threadIdx.x] = sin(x[i]);
           __syncthreads();
           y[i] = tile[threadIdx.x / 2] * x[i];
         }",
    );
    kernel.check(Launch::new(2, 8), &[13.into(), numbers(13, 1), zeros(13)]);
}

#[test]
fn a_value_that_every_thread_stores_counts_once() {
    let kernel = Kernel::of("__global__ void k(const double *x, double *y) { *y = *x * *x; }");
    let seeds = [None, Some(Value::from_iter([1.0]))];
    let found = kernel.evaluate(Launch::new(2, 40), &[Value::from_iter([3.0]), zeros(1)], &seeds);
    assert_eq!(found.adjoints[0], Some(Value::from_iter([6.0])));
}

#[test]
fn a_launch_in_two_dimensions_gives_up_ownership() {
    let kernel = Kernel::of(
        "__global__ void k(const double *x, double *y) {
           int i = blockIdx.x * blockDim.x + threadIdx.x;
           y[threadIdx.y * 4 + i] = x[i] * x[i] * (1 + threadIdx.y);
         }",
    );
    assert_eq!(kernel.check(Launch::new(1, 4), &[numbers(4, 1), zeros(4)]), 4, "each load is of a whole column");
    let tall = Launch { block: [4, 3, 1], ..Launch::new(1, 4) };
    assert_eq!(kernel.check(tall, &[numbers(4, 1), zeros(12)]), 12, "the stores are still each thread's own");
}

#[test]
fn floats_and_structs_by_value() {
    let kernel = Kernel::of(
        "struct Spring { double stiffness, rest, unused; };
         __global__ void k(Spring spring, double scale, const double *x, double *energy) {
           double stretch = x[threadIdx.x] - spring.rest;
           energy[threadIdx.x] = scale * spring.stiffness * stretch * stretch;
         }",
    );
    kernel.check(Launch::new(1, 40), &[numbers(3, 1), 1.5.into(), numbers(40, 2), zeros(40)]);
    let changed = Kernel::of(
        "struct Spring { double stiffness, rest, unused; };
         __global__ void k(Spring spring, const double *x, double *y) {
           (&spring.stiffness)[threadIdx.x % 2] *= x[threadIdx.x];
           y[threadIdx.x] = spring.stiffness * sin(spring.rest);
         }",
    );
    changed.check(Launch::new(1, 4), &[numbers(3, 1), numbers(4, 2), zeros(4)]);
}

#[test]
fn vectors_constant_memory_and_libdevice() {
    let kernel = Kernel::of(
        "__constant__ float weights[2] = {0.5f, 2};
         static __device__ float bend(float x) { return tanhf(x) + __expf(-x) * powf(x, 1.5f) + erff(x) * rsqrtf(x); }
         __global__ void k(const float4 *x, float4 *y) {
           int i = blockIdx.x * blockDim.x + threadIdx.x;
           float4 v = x[i];
           v.x = bend(v.y) * weights[i % 2] + atan2f(v.z, v.w);
           y[i] = v;
         }",
    );
    assert_eq!(kernel.check(Launch::new(2, 3), &[numbers(24, 1), zeros(24)]), 0);
}

/// Rows and columns of a warp sum what they add to one address. Widths that do not divide a warp, and partial warps, cannot.
#[test]
fn lanes_that_share_addresses_in_blocks_of_every_shape() {
    let kernel = Kernel::of(
        "__global__ void k(const double *a, const double *b, const double *p, double *y) {
           int x = threadIdx.x, row = threadIdx.z * blockDim.y + threadIdx.y;
           double sum = 0;
           for (int j = 0; j < 7; j++) sum += a[row % 3 * 7 + j] * b[j * 5 + x % 5] * p[6 - j];
           y[(row * blockDim.x + x) % 96] = sum * a[x < 3 ? row % 3 : 20];
         }",
    );
    let at = [numbers(21, 1), numbers(35, 2), numbers(7, 3), zeros(96)];
    let atomics = |block| kernel.check(Launch { block, ..Launch::new(1, 1) }, &at);
    for block in [[1, 32, 1], [2, 4, 4], [16, 3, 1], [48, 2, 1]] {
        atomics(block);
    }
    let (rows, columns, whole, each_lane) = (4 * 7, 8 * 7, 7, 2 * 32);
    assert_eq!(atomics([8, 4, 1]), rows + columns + whole + each_lane);
}

/// The address looks the same along a row, but the lanes of one come with different counts.
#[test]
fn lanes_that_only_seem_to_share_an_address() {
    let kernel = Kernel::of(
        "__global__ void k(const double *a, double *y) {
           double sum = 0;
           for (int j = 0; j <= threadIdx.x % 3; j++) sum += a[2 * j + threadIdx.y] * a[2 * j + threadIdx.y + 1];
           y[threadIdx.y * 8 + threadIdx.x] = sum;
         }",
    );
    kernel.check(Launch { block: [8, 4, 1], ..Launch::new(1, 1) }, &[numbers(9, 1), zeros(32)]);
}

#[test]
fn the_gradient_of_a_tiled_kernel_fits_the_largest_block() {
    let source = |bounds: &str| {
        format!(
            "__global__ void {bounds} k(int n, const double *a, const double *b, double *c) {{
               __shared__ double left[32][16], right[16][32];
               int x = threadIdx.x, y = threadIdx.y;
               double sum = 0;
               for (int k = 0; k < n; k += 16) {{
                 if (x < 16) left[y][x] = a[y * n + k + x];
                 if (y < 16) right[y][x] = b[(k + y) * 32 + x];
                 __syncthreads();
                 for (int j = 0; j < 16; j++) sum += left[y][j] * right[j][x];
                 __syncthreads();
               }}
               c[y * 32 + x] = sum;
             }}"
        )
    };
    let (kernel, launch) = (Kernel::of(&source("")), Launch { block: [32, 32, 1], ..Launch::new(1, 1) });
    let (at, seeds) = ([64.into(), numbers(2048, 1), numbers(2048, 2), zeros(1024)], numbers(1024, 3));
    let found = kernel.evaluate(launch, &at, &[None, None, None, Some(seeds.clone())]).adjoints;
    let [a, b, seeds] = [&at[1], &at[2], &seeds].map(floats);
    let entries = |term: &dyn Fn(usize, usize) -> f64| (0..2048).map(|at| (0..32).map(|j| term(at, j)).sum()).collect();
    let expected: [Vec<f64>; 2] = [
        entries(&|at, x| seeds[at / 64 * 32 + x] * b[at % 64 * 32 + x]),
        entries(&|at, y| seeds[y * 32 + at % 32] * a[y * 64 + at / 32]),
    ];
    for index in 0..2 {
        assert_close(&floats(found[1 + index].as_ref().unwrap()), &expected[index]);
    }

    if has_toolkit() {
        let registers = |kernel: &Kernel| {
            kernel.module.resources(&kernel.derivative.function().symbol, Gpu::default()).unwrap().registers
        };
        assert!(registers(&kernel) <= 65_536 / 1024);
        assert!(registers(&Kernel::of(&source("__launch_bounds__(256)"))) > 65_536 / 1024);
    }
}

#[test]
fn a_bound_that_one_arm_has_computed_is_the_same_in_all_threads() {
    let kernel = Kernel::of(
        "__global__ void k(int n, const double *x, double *y) {
           __shared__ double s[4];
           int t = threadIdx.x;
           double a = x[t];
           if (t % 2) atomicAdd(&y[4 + n % 3], a); else a = sin(a);
           for (int i = 0; i <= n % 3; i++) { s[t] = a; __syncthreads(); a *= s[3 - t]; __syncthreads(); }
           y[t] = a;
         }",
    );
    kernel.check(Launch::new(1, 4), &[5.into(), numbers(4, 1), zeros(7)]);
}
