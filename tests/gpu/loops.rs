//! Loops, and the memory that their replays read.

use adjoin::Launch;

use crate::{Kernel, numbers, zeros};

/// The first loop's length is known when it starts, and the second's is not. The third is replayed one iteration at a time.
#[test]
fn every_trip_count_around_the_number_of_snapshots() {
    let single = [0, 1, 2, 3, 4, 5, 127, 128, 129, 130, 131, 257, 8384, 8385, 8386];
    let steps: Vec<_> =
        single.into_iter().chain([510, 511, 512, 513, 514, 517, 1030, 33_539, 33_540, 33_541]).collect();
    for body in [
        "for (int s = 0; s < n; s++) a += 0.001 * sin(a + 0.01 * s);",
        "for (int s = 0; s * s < n * n; s++) { if (s % 3) a += 0.001 * sin(a); else a -= 0.001 * cos(a * s / n); if (a > 99) break; }",
        "for (int s = 0; s < n; s++) for (int j = 0; j <= s % 2; j++) a += 0.0005 * sin(a + 0.01 * s);",
    ] {
        let kernel = Kernel::of(&format!(
            "__global__ void k(const int *steps, const double *x, double *y) {{
               double a = x[threadIdx.x];
               int n = steps[threadIdx.x];
               {body}
               y[threadIdx.x] = a;
             }}"
        ));
        let at = [steps.iter().copied().collect(), numbers(steps.len(), 1), zeros(steps.len())];
        kernel.check(Launch::new(1, steps.len() as u32), &at);
    }
}

/// With no branch on the state, a replay gets each sine and its cosine from one call.
#[test]
fn a_solver_in_float_and_double_fits_the_largest_block() {
    for ty in ["float", "double"] {
        let kernel = Kernel::of(&format!(
            "__global__ void k(int n, const {ty} *x, {ty} *y) {{
               {ty} a = x[threadIdx.x % 2], b = x[2], h = ({ty})1 / n;
               for (int s = 0; s < n; s++) a += h * sin(b) * cos(a), b -= h * sin(a + b);
               if (threadIdx.x < 2) y[threadIdx.x] = a * b;
             }}"
        ));
        kernel.check(Launch::new(1, 1024), &[7.into(), numbers(3, 1), zeros(2)]);
    }
}

#[test]
fn nested_loops_with_breaks_and_a_switch() {
    let kernel = Kernel::of(
        "__global__ void k(int n, const double *x, double *y) {
           double a = x[threadIdx.x], b = 1;
           for (int i = 0; i < n; i++) {
             for (int j = 0; j <= i + threadIdx.x; j++) {
               switch ((i + j) % 4) { case 0: a = sin(a) + x[j % 5]; break; case 1: b *= cos(a); continue; default: a *= 0.9; }
               if (i * j > 40) goto done;
               if (j == 6) break;
             }
             b += a * a;
           }
           a = -a;
         done:
           y[threadIdx.x] = a * b;
         }",
    );
    for n in [0, 5, 12] {
        kernel.check(Launch::new(1, 5), &[n.into(), numbers(5, 1), zeros(5)]);
    }
}

#[test]
fn local_arrays_are_part_of_a_snapshot() {
    let kernel = Kernel::of(
        "__global__ void k(int n, int steps, const double *x, double *y) {
           double u[20] = {0}, v[20], w[20];
           for (int i = 0; i < n; i++) u[i] = x[i] + threadIdx.x, w[i] = x[i] * x[i];
           for (int s = 0; s < steps; s++) {
             for (int i = 0; i < n; i++) v[i] = u[i] + 0.05 * w[i] * sin(u[(i + 1) % n] * u[i]);
             __builtin_memcpy(u, v, n * sizeof *u);
           }
           for (int i = 0; i < n; i++) w[i] = u[i] * u[n - 1 - i];
           y[threadIdx.x] = w[threadIdx.x % n];
         }",
    );
    assert_eq!(kernel.derivative.report().tape_slots, 0);
    kernel.check(Launch::new(1, 3), &[5.into(), 60.into(), numbers(5, 1), zeros(3)]);
}

const GRID_STRIDE: &str = "for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)";

#[test]
fn a_grid_stride_loop_may_update_in_place_without_restrict() {
    let source =
        format!("__global__ void k(int n, const double *w, double *x) {{ {GRID_STRIDE} x[i] = sin(w[1] * x[i]); }}");
    let kernel = Kernel::of(&source);
    assert_eq!(kernel.derivative.report().tape_slots, 0);
    kernel.check(Launch::new(2, 4), &[37.into(), numbers(2, 1), numbers(37, 2)]);
}

#[test]
fn a_store_after_a_loop_waits_for_its_reverse() {
    let kernel = Kernel::of(
        "__global__ void k(int n, double *x) {
           double sum = 0;
           for (int i = 0; i < n; i++) sum += x[i] * x[i] * (i + threadIdx.x);
           __syncthreads();
           x[threadIdx.x] = sum;
         }",
    );
    assert_eq!(kernel.derivative.report().tape_slots, 0);
    kernel.check(Launch::new(1, 40), &[40.into(), numbers(40, 1)]);
}

#[test]
fn shared_state_is_recorded_and_may_outgrow_local_memory() {
    let kernel = Kernel::of(
        "__global__ void k(int steps, const double *x, double *y) {
           __shared__ double u[8];
           int t = threadIdx.x;
           u[t] = x[t];
           for (int s = 0; s < steps; s++) {
             __syncthreads();
             double next = u[t] + 0.01 * sin(u[(t + 1) % 8] * u[t]);
             __syncthreads();
             u[t] = next;
           }
           y[t] = u[t];
         }",
    );
    kernel.check(Launch::new(1, 8), &[200.into(), numbers(8, 1), zeros(8)]);
    kernel.check(Launch::new(1, 8), &[700.into(), numbers(8, 1), zeros(8)]);
}

#[test]
fn tiles_with_guards_and_no_restrict_are_filled_again() {
    let kernel = Kernel::of(
        "__global__ void k(int n, const double *x, double *force) {
           __shared__ double tile[8];
           int i = blockIdx.x * 8 + threadIdx.x;
           double own = i < n ? x[i] : 0, sum = 0;
           for (int first = 0; first < n; first += 8) {
             if (first + threadIdx.x < n) tile[threadIdx.x] = x[first + threadIdx.x]; else tile[threadIdx.x] = 0;
             __syncthreads();
             for (int j = 0; j < blockDim.x; j++) sum += tile[j] * rsqrt(1 + (tile[j] - own) * (tile[j] - own));
             __syncthreads();
           }
           if (i < n) force[i] = sum;
         }",
    );
    assert_eq!(kernel.derivative.report().tape_slots, 0);
    kernel.check(Launch::new(3, 8), &[21.into(), numbers(21, 1), zeros(21)]);
}

#[test]
fn a_tile_that_is_only_partly_filled_again_is_recorded() {
    let kernel = Kernel::of(
        "__global__ void k(int n, const double *__restrict__ x, double *__restrict__ y) {
           __shared__ double tile[4];
           double sum = 0;
           for (int first = 0; first < n; first += 4) {
             if (first == 0 || (first / 4 + threadIdx.x) % 2) tile[threadIdx.x] = x[first + threadIdx.x];
             __syncthreads();
             sum += tile[(threadIdx.x + 1) % 4] * tile[threadIdx.x];
             __syncthreads();
           }
           y[threadIdx.x] = sum;
         }",
    );
    kernel.check(Launch::new(1, 4), &[20.into(), numbers(20, 1), zeros(4)]);
}
