//! Kernels that cannot be reversed safely.

use crate::common::Scratch;

/// The third line of the kernel's file is at fault.
#[track_caller]
fn refused(before: &str, line: &str, cause: &str) {
    let source = format!("{before}\n__global__ void k(int n, float *x, float *y) {{ int t = threadIdx.x;\n{line}\n}}");
    Scratch::with(&[("k.cu", &source)]).run("adjoin grad k.cu --fn k -o k.ll").fails_with(&[cause, "k.cu:3:", "fix:"]);
}

#[test]
fn barriers_that_some_threads_skip() {
    let line = "s[t] = x[t]; if (t >= n) return; __syncthreads(); y[t] = s[t + 1];";
    refused("__shared__ float s[64];", line, "may skip this barrier");
    refused("", "for (int i = t; i < n; i += 32) { y[i] = x[i]; __syncthreads(); }", "may skip this barrier");
}

#[test]
fn handing_data_over_without_a_barrier() {
    refused("", "y[t] = x[t]; __nvvm_membar_gl(); x[t] = y[0];", "through a fence");
    refused("", "volatile float *v = x; v[t] += v[t + 16]; v[t] += v[t + 8];", "volatile");
    refused("", "atomicAdd(y, x[t]); x[t] = y[0];", "also adds to atomically");
    refused("", "x[t] = atomicAdd(y, x[t]);", "atomic operation changes active data");
    refused("", "asm volatile(\"bar.sync 1;\"); y[t] = x[t];", "inline PTX");
}

#[test]
fn memory_with_no_bound_or_no_shadow() {
    let recursive = "__device__ float f(int n, float x) { return n ? x * f(n - 1, x) + f(n - 1, -x) : 1; }";
    refused(recursive, "y[t] = f(n, x[t]);", "recursive");
    let table = "__device__ float f(float x) { return x * x; } __device__ float (*table[2])(float) = {f, f};";
    refused(table, "y[t] = table[n](x[t]);", "through a pointer");
    let heap = "extern \"C\" __device__ void *malloc(size_t);";
    refused(heap, "float *p = (float *)malloc(4 * n); p[t] = x[t]; y[t] = p[n / 2];", "heap");
    refused(
        "__shared__ float *p[32];",
        "p[t] = x + t; __syncthreads(); y[t] = *p[n];",
        "pointer to active data is stored",
    );
}

#[test]
fn a_device_function_with_a_shared_variable() {
    let source =
        "__device__ float f(float x) {\n__shared__ float s[32];\ns[threadIdx.x] = x; __syncthreads(); return s[0]; }";
    Scratch::with(&[("k.cu", source)]).run("adjoin grad k.cu --fn f -o k.ll").fails_with(&["whole kernel", "k.cu:3:"]);
}

#[test]
fn functions_with_no_rule() {
    refused("extern \"C\" __device__ float elsewhere(float);", "y[t] = elsewhere(x[t]);", "elsewhere");
}

#[test]
fn extrema_whose_winner_is_hidden() {
    let raise = "__nvvm_atom_max_gen_i((int *)&s, __builtin_bit_cast(int, x[t] * x[t]))";
    let line =
        format!("for (int i = 0; i < n; i++) {{ s = 0; __syncthreads(); {raise}; __syncthreads(); y[i] = 2 * s; }}");
    refused("__shared__ float s;", &line, "hides the thread that won");
    refused(
        "__shared__ float s;",
        &format!("y[t] = 2 * __builtin_bit_cast(float, {raise});"),
        "atomic operation changes active data",
    );
}
