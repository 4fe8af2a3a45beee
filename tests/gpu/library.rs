//! What NVIDIA's headers offer: the math library, 16-bit floats, CUB and cooperative groups.

use adjoin::{Launch, Value};

use crate::common::assert_within;
use crate::{HAS_TOOLKIT, Kernel, floats, numbers, zeros};

/// Of `a` and `b`, which are between 0.2 and 0.9. A `#` is the suffix for the type.
const FUNCTIONS: &str = "acos#(a) acosh#(1+a) asin#(a) asinh#(a) atan#(a) atan2#(a,b) atanh#(a) cbrt#(a) copysign#(a,-b) \
    cos#(a) cosh#(a) cospi#(a) cyl_bessel_i0#(a) cyl_bessel_i1#(a) erf#(a) erfc#(a) erfcinv#(a) erfcx#(a) 1e4*erfcx#(99*b) \
    erfinv#(a) exp#(a) exp10#(a) exp2#(a) expm1#(a) fabs#(-a) fdim#(2+a,b) fma#(a,b,a) fmax#(a,-b) fmin#(a,2+b) fmod#(a+7,b+4) \
    frexp#(3*a,&i) hypot#(a,b) j0#(a) j1#(a) jn#(2,a) ldexp#(a,3) lgamma#(a) log#(a) log10#(a) log1p#(a) log2#(a) modf#(a+2,&s) \
    norm#(2,v) norm3d#(a,b,a) norm4d#(a,b,b,1) normcdf#(a) normcdfinv#(a) pow#(a,b) rcbrt#(a) remainder#(a+9,b+4) \
    remquo#(a+9,b+4,&i) rhypot#(a,b) rnorm#(2,v) rnorm3d#(a,b,a) rnorm4d#(a,b,b,1) rsqrt#(a) scalbn#(a,2) sin#(a) \
    (sincos#(a,&s,&c),s*c) (sincospi#(a,&s,&c),s+c) sinh#(a) sinpi#(a) sqrt#(a) tan#(a) tanh#(a) tgamma#(a) y0#(a) y1#(a) \
    yn#(2,1+a) a*ceil#(b) a*llrint#(b+2) a*ilogb#(b+9) max(a,-b)";
const OF_DOUBLES: &str = "__dadd_rd(a,b) __dsub_ru(a,b) __dmul_rz(a,b) __ddiv_rn(a,b) __drcp_ru(a) __dsqrt_rd(a) __fma_rn(a,b,a) \
    __hiloint2double(__double2hiint(a),__double2loint(a)) a*__double2int_ru(b) a*__popc(threadIdx.x+6)";
const OF_FLOATS: &str = "__fadd_rz(a,b) __fmul_ru(a,b) __fdiv_rd(a,b) __frcp_rn(a) __fsqrt_rz(a) __frsqrt_rn(a) __fmaf_rd(a,b,b) \
    __expf(a) __exp10f(a) __logf(a) __log2f(a) __powf(a,b) __tanf(a) __fdividef(a,b) __saturatef(a) (__sincosf(a,&s,&c),s*c) \
    __double2float_rd(a*(double)b) __ldg(x)*__ldcs(x+1) (__stcs(&s,a*b),__ldca(&s))";

#[test]
fn each_function_of_the_math_library() {
    for (ty, suffix, own) in
        [("double", "", OF_DOUBLES), ("float", "f", OF_FLOATS)].into_iter().filter(|_| *HAS_TOOLKIT)
    {
        let calls: Vec<_> = FUNCTIONS.split_whitespace().chain(own.split_whitespace()).collect();
        let store = |(index, call): (usize, &&str)| {
            format!("case {index}: y[{index}] = {}; break;\n", call.replace('#', suffix))
        };
        let cases: String = calls.iter().enumerate().map(store).collect();
        let kernel = Kernel::of(&format!(
            "__global__ void k(const {ty} *x, {ty} *y) {{
               x += 2 * threadIdx.x;
               {ty} a = x[0], b = x[1], v[2] = {{a, b}}, s, c;
               int i;
               switch (threadIdx.x) {{ {cases} }}
             }}"
        ));
        let compiled = kernel.compile(Launch::new(1, calls.len() as u32));
        let point = |a: f64, b: f64| [calls.iter().flat_map(|_| [a, b]).collect(), zeros(calls.len())];
        let seeds = [None, Some(calls.iter().map(|_| 1.0).collect())];
        let adjoints =
            floats(compiled.evaluate(&point(0.4, 0.75), Some(&seeds)).unwrap().adjoints[0].as_ref().unwrap());
        let (step, tolerance) = if ty == "float" { (1.0 / 128.0, 3e-3) } else { (1e-5, 1e-7) };
        for (which, [da, db]) in [[step, 0.0], [0.0, step]].into_iter().enumerate() {
            let [above, below] = [1.0, -1.0]
                .map(|sign| floats(&compiled.evaluate_primal(&point(0.4 + sign * da, 0.75 + sign * db)).unwrap().1[1]));
            for (index, call) in calls.iter().enumerate() {
                let (found, expected) = (adjoints[2 * index + which], (above[index] - below[index]) / (2.0 * step));
                assert!(
                    (found - expected).abs() <= tolerance * expected.abs().max(1.0),
                    "{call} in {ty}: {found}, not {expected}"
                );
            }
        }
        kernel.assemble(Default::default());
    }
}

/// The same kernel in `float` is the answer.
#[test]
fn half_and_bfloat_in_memory_and_in_arithmetic() {
    let adjoints = |header: &str, ty: &str| {
        let kernel = Kernel::of(&format!(
            "#include <{header}>
             __global__ void k(const {ty} *x, const float *w, {ty} *y) {{
               __shared__ {ty} tile[32];
               int t = threadIdx.x;
               tile[t] = x[t] * x[t % 3] + ({ty})w[t];
               __syncthreads();
               {ty} other = __shfl_down_sync(~0u, tile[(t + 5) % 32], 1);
               y[t] = ({ty})sinf((float)other * w[t]) - (x[t] > x[0] ? x[t] : tile[t]);
             }}"
        ));
        let eighths =
            |seed| -> Value { floats(&numbers(32, seed)).into_iter().map(|x| (8.0 * x).round() / 8.0).collect() };
        let launch = Launch { detect_races: true, ..Launch::new(1, 32) };
        let evaluation = kernel.evaluate(launch, &[eighths(1), eighths(2), zeros(32)], &[None, None, Some(eighths(3))]);
        kernel.assemble(Default::default());
        evaluation.adjoints.iter().flatten().flat_map(floats).collect::<Vec<_>>()
    };
    if *HAS_TOOLKIT {
        let expected = adjoints("cuda_runtime.h", "float");
        for (header, ty, tolerance) in [("cuda_fp16.h", "__half", 1e-2), ("cuda_bf16.h", "__nv_bfloat16", 1e-1)] {
            let gaps = adjoints(header, ty)
                .into_iter()
                .zip(&expected)
                .map(|(found, expected)| (found - expected).abs() / expected.abs().max(1.0));
            assert!(gaps.fold(0.0, f64::max) < tolerance, "{ty}");
        }
    }
}

#[test]
fn pairs_of_halves() {
    if *HAS_TOOLKIT {
        let kernel = Kernel::of(
            "#include <cuda_fp16.h>
             __global__ void k(const __half2 *x, float *y) {
               float2 both = __half22float2(__hfma2(x[0], x[1], __floats2half2_rn(y[0], 2)));
               y[1] = both.x * both.y;
             }",
        );
        let at = [Value::from_iter([1.0, 2.0, 3.0, 4.0]), Value::from_iter([0.5, 0.0])];
        let adjoints = kernel.evaluate(Launch::new(1, 1), &at, &[None, Some(Value::from_iter([0.0, 1.0]))]).adjoints;
        let found: Vec<_> = adjoints.iter().flatten().flat_map(floats).collect();
        assert_within(1e-6, &found, &[30.0, 14.0, 10.0, 7.0, 10.0, 0.0]);
    }
}

#[test]
fn scans_and_reductions_of_cub_and_of_cooperative_groups() {
    if *HAS_TOOLKIT {
        let mut kernel = Kernel::of(
            "#include <cooperative_groups.h>
             #include <cooperative_groups/reduce.h>
             #include <cub/block/block_reduce.cuh>
             #include <cub/block/block_scan.cuh>
             namespace cg = cooperative_groups;
             __global__ void k(const double *x, double *y) {
               using Scan = cub::BlockScan<double, 64, cub::BLOCK_SCAN_WARP_SCANS>;
               using Reduce = cub::BlockReduce<double, 64>;
               __shared__ union { Scan::TempStorage scan; Reduce::TempStorage reduce; } scratch;
               auto block = cg::this_thread_block();
               double v = x[block.thread_rank()], before;
               Scan(scratch.scan).ExclusiveSum(v * v, before);
               block.sync();
               double most = Reduce(scratch.reduce).Reduce(sin(before), [](double a, double b) { return fmax(a, b); });
               double sum = cg::reduce(cg::tiled_partition<16>(block), v * before, cg::plus<double>());
               y[threadIdx.x] = sum + (threadIdx.x == 0 ? most : 0);
             }
             void launch(double *x) { k<<<1, 64>>>(x, x + 64); }",
        );
        let at = [numbers(64, 1), zeros(64)];
        kernel.check(Launch::new(1, 64), &at);
        kernel.check_forward(Launch::new(1, 64), &at);
    }
}

#[test]
fn a_rule_of_two_numbers_in_both_modes() {
    let mut kernel = Kernel::of(
        "struct Two { double first, second; };
         __device__ double ratio(double a, int n, double b) { return (long long)(1e15 * a / b) * 1e-15 * n; }
         __device__ double keep(double a, int n, double b) { return ratio(a, n, b); }
         __device__ Two back(double a, int n, double b, double seed) { return {seed * n / b, -seed * ratio(a, n, b) / b}; }
         __device__ Two push(double a, double da, int n, double b, double db) {
           return {ratio(a, n, b), (n * da - ratio(a, n, b) * db) / b};
         }
         __device__ void *__adjoin_register_gradient_ratio[] = {(void *)ratio, (void *)keep, (void *)back};
         __device__ void *__adjoin_register_derivative_ratio[] = {(void *)ratio, (void *)push};
         __global__ void k(int n, const double *x, double *y) {
           double v = x[threadIdx.x];
           for (int i = 1; i <= n; i++) v = sin(ratio(v, i, 2 + x[i]));
           y[threadIdx.x] = v;
         }",
    );
    let at = [3.into(), numbers(4, 1), zeros(4)];
    kernel.check(Launch::new(1, 4), &at);
    kernel.check_forward(Launch::new(1, 4), &at);
}
