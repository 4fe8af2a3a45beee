//! Kernels through the `adjoin` command and the plugin.

use serde_json::json;

use crate::common::{Scratch, assert_close};
use crate::{assert_same_on_gpu, has_toolkit, is_on_gpu};

const SQUARE: &str = "extern \"C\" __global__ void square(int n, float scale, const float *x, float *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = scale * x[i] * x[i];
}";
const RUN_SQUARE: &str = "adjoin run square.cu --fn square --at '[3, 2, [1, 2, 3], [0, 0, 0]]' \
    --shadows '[null, 0, null, [1, 1, 1]]' --json";

const DECAY: &str = "#include <math.h>
static void slope(const double *p, const double *u, double *du) { du[0] = u[1]; du[1] = -p[0] * sin(u[0]) - p[1] * u[1]; }
double swing(int steps, double start, const double *p) {
  double u[2] = {start, 0}, du[2];
  for (int s = 0; s < steps; s++) {
    slope(p, u, du);
    for (int i = 0; i < 2; i++) u[i] += 0.01 * du[i];
  }
  double whole;
  return u[0] * exp(u[1]) + modf(3 * start + 0.1, &whole);
}";

const CLANG: &str = "clang++-22 -x cuda --cuda-device-only --cuda-gpu-arch=sm_90 --cuda-feature=+ptx80 -nocudainc \
    -nocudalib -I$ROOT/bindings/cuda -S -emit-llvm";

fn scratch() -> Scratch {
    Scratch::with(&[("square.cu", SQUARE), ("swing.c", DECAY)])
}

/// What `adjoin run --json` prints with the executor, which looks for races.
#[track_caller]
fn launch(scratch: &Scratch, command: &str) -> serde_json::Value {
    let expected = scratch.run(&format!("{command} --races")).json();
    if is_on_gpu() {
        let found = scratch.run(&format!("{command} --device cuda")).json();
        let arrays = |all: &serde_json::Value| -> Vec<Vec<f64>> {
            let entries = ["args", "adjoints"].into_iter().flat_map(|key| all[key].as_array().unwrap());
            entries.filter_map(|entry| serde_json::from_value(entry.clone()).ok()).collect()
        };
        assert_eq!(arrays(&found).len(), arrays(&expected).len());
        for (found, expected) in arrays(&found).iter().zip(arrays(&expected)) {
            assert_same_on_gpu(found, &expected);
        }
    }
    expected
}

#[test]
fn run_reports_atomics() {
    let expected = json!({
        "value": null,
        "args": [3, 2.0, [1.0, 2.0, 3.0], [2.0, 8.0, 18.0]],
        "adjoints": [null, 14.0, [4.0, 8.0, 12.0], [0.0, 0.0, 0.0]],
        "atomics": 2,
    });
    assert_eq!(scratch().run(&format!("{RUN_SQUARE} --grid 2 --block 2 --shuffle 1 --races")).json(), expected);
}

#[test]
fn ir_from_clang_at_each_level() {
    let scratch = scratch();
    let at = "--at '[5, [1, 2, 3, 4, 5], [0, 0, 0, 0, 0]]' --grid 1 --block 256";
    for level in ["-O0", "-O2 -g", "-O3 -ffast-math"] {
        scratch.run(&format!("{CLANG} {level} $ROOT/examples/kernels/stencil.cu -o k.ll")).succeeds();
        for device in ["cpu"].into_iter().chain(is_on_gpu().then_some("cuda")) {
            let report = scratch.run(&format!("adjoin check k.ll --fn stencil {at} --device {device}")).succeeds();
            assert!(report.contains("10 of 10 entries agree"));
        }
    }
}

#[test]
fn ptx_holds_both_kernels() {
    let ptx = scratch().run("adjoin grad square.cu --fn square --gpu sm_90 -o k.ptx; cat k.ptx").succeeds();
    for line in [".target sm_90", ".visible .entry square(", ".visible .entry square_grad("] {
        assert!(ptx.contains(line), "{ptx}");
    }
}

#[test]
fn a_batch_gives_each_thread_the_gradient_of_the_cpu() {
    let scratch = scratch();
    let alone = |start: f64| {
        scratch.run(&format!("adjoin run swing.c --fn swing --at '[300, {start}, [2, 0.5]]' --json")).json()
    };
    let batch = "adjoin run swing.c --fn swing --batch --grid 1 --block 4 --json \
        --at '[2, 300, [0.5, 1], [2, 0.5], 0, [0, 0]]' --shadows '[null, null, null, null, null, [1, 1]]'";
    let (batch, alone) = (launch(&scratch, batch), [0.5, 1.0].map(alone));
    let number = |json: &serde_json::Value| json.as_f64().unwrap();
    for at in 0..2 {
        let found = [&batch["args"][5][at], &batch["adjoints"][2][at], &batch["adjoints"][3][at]].map(number);
        let sum = alone.iter().map(|one| number(&one["adjoints"][2][at])).sum();
        assert_close(&found, &[number(&alone[at]["value"]), number(&alone[at]["adjoints"][1]), sum]);
    }
    if has_toolkit() {
        let written = scratch.run("adjoin grad swing.c --fn swing --batch --emit ptx --resources -o k.ptx");
        assert!(written.stderr.contains("swing_grad: "), "{written}");
        assert!(!scratch.read("k.ptx").contains(".extern"));
    }
}

#[test]
fn a_batch_of_cpp_leaves_exceptions_behind() {
    let source = "#include <variant>
        double f(double x) { std::variant<double, float> v = x; if (x > 1) v = float(x); return std::visit([](auto y) -> double { return y * y; }, v); }";
    let ptx = Scratch::with(&[("f.cpp", source)]).run("adjoin grad f.cpp --fn f --batch --emit ptx -o -").succeeds();
    assert!(ptx.contains(".entry f_grad(") && !ptx.contains(".extern"), "{ptx}");
}

#[test]
fn the_plugin_serves_requests_in_device_code() {
    let source = r#"#include <adjoin_cuda.h>
        __device__ double __enzyme_autodiff(void *, ...);
        __device__ void __adjoin_autodiff(void *, ...);
        __device__ int adjoin_const;
        __device__ double wave(double x) { return x * sin(x); }
        __device__ void dot(int n, const double *a, const double *b, double *sum) {
          double total = 0;
          for (int i = 0; i < n; i++) total += a[i] * a[i] * b[i];
          *sum = total;
        }
        extern "C" __global__ void k(const double *x, double *dx, double *slopes) {
          int t = threadIdx.x;
          double own[2] = {1. + t, 2}, d_own[2] = {0, 0}, sum, seed = 1;
          __adjoin_autodiff((void *)dot, adjoin_const, 2, x, dx, own, d_own, &sum, &seed);
          slopes[t] = __enzyme_autodiff((void *)wave, x[t]) + d_own[t] + sum;
        }"#;
    let scratch = Scratch::with(&[("k.cu", source)]);
    for level in ["-O0", "-O2"] {
        scratch.run(&format!("{CLANG} {level} -fpass-plugin=$PLUGIN k.cu -o k.ll")).succeeds();
        let run =
            "adjoin run k.ll --fn k --args const,const,const --at '[[1, 3], [0, 0], [0, 0]]' --grid 1 --block 2 --json";
        let after: Vec<Vec<f64>> = serde_json::from_value(launch(&scratch, run)["args"].take()).unwrap();
        assert_close(&after[1], &[6.0, 24.0]);
        assert_close(&after[2], &[1f64.sin() + 1f64.cos() + 1.0 + 19.0, 3f64.sin() + 3.0 * 3f64.cos() + 9.0 + 20.0]);
        if has_toolkit() {
            assert!(!scratch.run("adjoin grad k.ll -o k.ptx; cat k.ptx").succeeds().contains(".extern"));
        }
    }
}

/// `run` gives each parameter an array of its own, so a second kernel passes the overlapping ones.
#[test]
fn overlapping_arrays_are_found_when_the_gradient_starts() {
    let source = "extern \"C\" __global__ void product(int n, const float *a, const float *b, float *y) {
      for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) y[i] = a[i] * b[i];
    }
    extern \"C\" __device__ void product_grad(int, float *, float *, float *, float *, float *, float *);
    extern \"C\" __global__ void k(int b, int y, float *x, float *dx) {
      product_grad(4, x, dx, x + b, dx + b, x + y, dx + y);
      if (b < 0) *x = *dx;
    }";
    let scratch = Scratch::with(&[("k.cu", source)]);
    scratch
        .run(
            "adjoin grad k.cu --fn product --name made -o made.ll
             sed '/^declare.*@product_grad/d; s/ptx_kernel void @made/void @product_grad/' made.ll >k.ll",
        )
        .succeeds();
    let command = |b: u32, y: u32, seeds: &str| {
        let at = format!("[{b}, {y}, [1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 9], {seeds}]");
        format!("adjoin run k.ll --fn k --args const,const,const,const --at '{at}' --grid 1 --block 2 --json")
    };
    let last = "[0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1]";
    for (b, y, seeds, expected, atomics) in [
        (4, 8, last, [5, 6, 7, 8, 1], 0),
        (0, 8, last, [2, 4, 6, 8, 0], 0),
        (1, 8, last, [2, 4, 6, 8, 4], 8),
        (4, 0, "[1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0]", [5, 6, 7, 8, 1], 0),
    ] {
        let mut found = launch(&scratch, &command(b, y, seeds));
        assert_eq!(found["atomics"], atomics);
        assert_close(
            &serde_json::from_value::<Vec<f64>>(found["args"][3].take()).unwrap()[..5],
            &expected.map(f64::from),
        );
    }
    // One thread may pass each product on to its next iteration.
    let chain = command(4, 1, "[0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0]").replace("--block 2", "--block 1");
    let adjoints: Vec<f64> = serde_json::from_value(launch(&scratch, &chain)["args"][3].take()).unwrap();
    assert_close(&adjoints[..8], &[1680.0, 0.0, 0.0, 0.0, 336.0, 280.0, 240.0, 210.0]);
}

/// Stands in for the driver: its memory is the host's, and it runs `square_grad` as written here.
const DRIVER: &str = r#"#include <stdlib.h>
#include <string.h>
int cuInit(int flags) { return getenv("NO_GPU") ? 100 : 0; }
int cuDeviceGet(int *device, int ordinal) { return *device = 0; }
int cuDeviceGetAttribute(int *value, int which, int device) { *value = which == 75 ? 8 : 9; return 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { *context = ""; return 0; }
int cuDevicePrimaryCtxRelease_v2(int device) { return 0; }
int cuCtxSetCurrent(void *context) { return 0; }
int cuCtxSynchronize(void) { return 0; }
int cuModuleLoadDataEx(char **module, char *ptx, int count, int *keys, char **values) {
  if (getenv("BAD_PTX") && count == 2 && keys[0] == 5 && keys[1] == 6) return strcpy(*values, "line 7: no such thing"), 218;
  *module = strdup(ptx);
  return strstr(ptx, ".target sm_89") ? 0 : 218;
}
int cuModuleUnload(void *module) { return 0; }
int cuModuleGetFunction(void **kernel, char *module, char *name) { return (*kernel = strstr(module, name)) ? 0 : 500; }
int cuMemAlloc_v2(void **at, size_t bytes) { return !(*at = malloc(bytes)); }
int cuMemFree_v2(void *at) { free(at); return 0; }
int cuMemcpyHtoD_v2(void *to, void *from, size_t bytes) { return !memcpy(to, from, bytes); }
int cuMemcpyDtoH_v2(void *to, void *from, size_t bytes) { return !memcpy(to, from, bytes); }
int cuLaunchKernel(void *kernel, int gx, int gy, int gz, int bx, int by, int bz, int shared, void *stream, void **p) {
  float scale = *(float *)p[1], **arrays[] = {p[2], p[3], p[4], p[5], p[6]};
  float *d_scale = *arrays[0], *x = *arrays[1], *dx = *arrays[2], *y = *arrays[3], *dy = *arrays[4];
  for (int i = 0; i < gx * bx && i < *(int *)p[0]; i++)
    y[i] = scale * x[i] * x[i], *d_scale += dy[i] * x[i] * x[i], dx[i] += dy[i] * 2 * scale * x[i], dy[i] = 0;
  return 0;
}"#;

#[test]
fn the_driver_gets_ptx_for_its_gpu_and_the_arguments_in_order() {
    let scratch = scratch();
    scratch.write("driver.c", DRIVER);
    scratch.run("clang-22 -shared -fPIC driver.c -o libcuda.so").succeeds();
    let on_gpu = format!("export LD_LIBRARY_PATH=$PWD:$LD_LIBRARY_PATH; {RUN_SQUARE} --grid 2 --block 2 --device cuda");
    let mut expected = scratch.run(&format!("{RUN_SQUARE} --grid 2 --block 2")).json();
    expected.as_object_mut().unwrap().remove("atomics");
    assert_eq!(scratch.run(&on_gpu).json(), expected);
    scratch.run(&format!("export NO_GPU=1; {on_gpu}")).fails_with(&["cannot find a GPU", "NO_DEVICE"]);
    scratch.run(&format!("export BAD_PTX=1; {on_gpu}")).fails_with(&["cannot load the PTX", "line 7: no such thing"]);

    // This machine may have a real driver, and a GPU.
    let real = scratch.run(&format!("{RUN_SQUARE} --grid 2 --block 2 --device cuda"));
    if real.status == Some(0) { assert_eq!(real.json(), expected) } else { real.fails_with(&["CUDA driver"]) }
}

#[test]
fn mistakes_say_what_to_do() {
    let scratch = scratch();
    let batch = "adjoin grad swing.c --fn swing --batch -o k.ptx";
    for (command, advice) in [
        (RUN_SQUARE, "--grid and --block"),
        (&format!("{RUN_SQUARE} --grid 1 --block 64,32"), "1024 threads"),
        (&format!("{RUN_SQUARE} --grid 0 --block 1"), "positive numbers"),
        (&format!("{RUN_SQUARE} --grid 1 --block 1 --device cuda --races"), "only the CPU"),
        ("adjoin grad square.cu --fn square -o k.o", "--emit ptx"),
        ("adjoin grad square.cu --fn square --gpu sm_12 -o k.ptx", "sm_80"),
        ("adjoin grad square.cu --fn square --batch -o k.ptx", "a kernel already"),
        ("adjoin grad swing.c --fn swing -o k.ptx", "--batch"),
        ("adjoin run swing.c --fn swing --at '[1, 1, [1, 1]]' --grid 1 --block 1", "--batch"),
        (&format!("export ADJOIN_LIBDEVICE=none.bc; {batch}"), "pip install nvidia-cuda-nvcc-cu12"),
    ] {
        scratch.run(command).fails_with(&[advice]);
    }
    assert_eq!(scratch.files(), ["square.cu", "swing.c"]);
    scratch.write("swing.c", "double swing(double x) { long double wide = x; return wide * wide * wide; }");
    scratch.run(batch).fails_with(&["GPU cannot run", "`long double`"]);
    scratch.write(
        "swing.c",
        "double k; __attribute__((constructor)) void set(void) { k = 2; } double swing(double x) { return k * x; }",
    );
    scratch.run(batch).fails_with(&["`k`, which a static constructor may set"]);
}

#[test]
fn ptx_is_precise_and_ptxas_takes_it() {
    let kernel = |floats: u32, work: &str| {
        format!("struct P {{ float w[{floats}]; }}; __global__ void k(P p, float *x) {{ int t = threadIdx.x; {work} }}")
    };
    let (scratch, write) = (Scratch::with(&[]), "adjoin grad k.cu --fn k -o k.ptx");
    scratch.write("k.cu", kernel(9000, "x[t] *= p.w[t];"));
    scratch.run(write).fails_with(&["bytes of parameters"]);
    if has_toolkit() {
        scratch.write("k.cu", kernel(1, "__shared__ float s[20000]; s[t * t] = x[t]; __syncthreads(); x[t] = s[t];"));
        scratch.run(write).fails_with(&["ptxas", "shared"]);
        assert_eq!(scratch.files(), ["k.cu"]);
        scratch.write("k.cu", kernel(2048, "x[t] = sqrtf(x[t] * p.w[t]);"));
        let ptx = scratch.run(&format!("{write} && cat k.ptx")).succeeds();
        assert!(ptx.contains(".version 8.1") && ptx.contains("sqrt.rn.f32") && !ptx.contains("sqrt.approx"), "{ptx}");
    }
}
