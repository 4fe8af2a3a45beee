//! Random kernels with barriers, shuffles, atomics and shared memory, against finite differences.
//!
//! `ADJOIN_RANDOM_KERNELS=FIRST..END` chooses the seeds.

use std::panic::catch_unwind;

use adjoin::{Gpu, Launch};
use fastrand::Rng;

use crate::{HAS_TOOLKIT, Kernel, numbers};

const BLOCKS: [[u32; 3]; 6] = [[32, 1, 1], [64, 1, 1], [16, 2, 1], [8, 4, 2], [4, 8, 1], [32, 2, 1]];
const GRIDS: [[u32; 3]; 5] = [[1, 1, 1], [2, 1, 1], [3, 1, 1], [2, 2, 1], [1, 1, 2]];
/// The entries of `w` that a thread has, and the most that `n` is.
const ROW: u32 = 5;

struct Writer {
    random: Rng,
    /// The threads of a block.
    threads: u32,
    /// The counters of the loops that are open.
    counters: Vec<String>,
    /// Whether a thread's entries of `w` are a row of it, or a column.
    has_rows: bool,
    /// Whether it reads `x` only where no other thread does.
    owns_input: bool,
}

impl Writer {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    /// Below `ROW`.
    fn small(&mut self) -> String {
        match self.random.choice(self.counters.clone()) {
            Some(counter) if self.random.u8(..4) > 0 => counter,
            _ => self.random.u32(..ROW).to_string(),
        }
    }

    fn own(&mut self) -> String {
        let entry = self.small();
        if self.has_rows { format!("g * {ROW} + {entry}") } else { format!("{entry} * count + g") }
    }

    fn input(&mut self) -> String {
        let (small, own) = (self.small(), self.own());
        match self.random.u8(..7) {
            _ if self.owns_input => format!("x[{own}]"),
            0 => format!("x[{small}]"),
            1 => format!("(x[g + {small}] - 0.5 * x[g + {small} + 1])"),
            2 => format!("x[(g * 7 + {small}) % count]"),
            3 => format!("x[threadIdx.x + {small}]"),
            4 => format!("x[threadIdx.y * n + {small}]"),
            _ => format!("x[{own}]"),
        }
    }

    fn variable(&mut self) -> String {
        match self.random.u8(..8) {
            0 => format!("u[(t + {}) % 3]", self.small()),
            _ => self.pick(&["a", "b", "c"]).to_owned(),
        }
    }

    /// Smooth, and no larger than a few.
    fn expression(&mut self, depth: u32) -> String {
        if depth == 0 {
            return match self.random.u8(..8) {
                0 | 1 => self.input(),
                2 => format!("w[{}]", self.own()),
                3 => "scale".to_owned(),
                _ => self.variable(),
            };
        }
        let [left, right] = [self.random.u32(..depth), 0].map(|depth| self.expression(depth));
        match self.random.u8(..5) {
            0 => format!("sin({left} * {right})"),
            1 => format!("(0.5 * {left} + 0.4 * {right})"),
            2 => format!("({left} / (1 + {right} * {right}))"),
            3 => format!("(t % 3 ? {left} : cos({right}))"),
            _ => format!("(0.6 * {left} * cos({right}))"),
        }
    }

    fn block(&mut self, depth: u32, is_together: bool) -> String {
        (0..self.random.u32(1..4)).map(|_| self.statement(depth, is_together)).collect()
    }

    /// With `is_together`, all threads of the block come here.
    fn statement(&mut self, depth: u32, is_together: bool) -> String {
        let (target, value) = (self.variable(), self.expression(2));
        match self.random.u8(..10) {
            0 | 1 if depth > 0 => {
                let (counter, is_uniform) = (format!("i{depth}"), self.random.u8(..3) > 0);
                let end = if is_uniform { self.pick(&["n", "3", "1 + block % 3"]) } else { "t % 4" };
                self.counters.push(counter.clone());
                let body = self.block(depth - 1, is_together && is_uniform);
                self.counters.pop();
                format!("for (int {counter} = 0; {counter} < {end}; {counter}++) {{\n{body}}}\n")
            }
            2 if depth > 0 => {
                let (test, is_uniform) =
                    self.pick(&[("block % 2", true), ("n > 2", true), ("t % 5 < 2", false), ("t == 0", false)]);
                let [then, otherwise] = [(); 2].map(|()| self.block(depth - 1, is_together && is_uniform));
                format!("if ({test}) {{\n{then}}} else {{\n{otherwise}}}\n")
            }
            0..=5 if is_together => self.collective(&target, &value),
            6 => format!("w[{}] = {value};\n", self.own()),
            7 => format!("atomicAdd(&total[{}], {value});\n", self.pick(&["0", "t % 3", "block % 3"])),
            _ => format!("{target} = {value};\n"),
        }
    }

    fn collective(&mut self, target: &str, value: &str) -> String {
        let (threads, tile, by, small) =
            (self.threads, self.pick(&["tile", "dynamic"]), self.random.u32(1..20), self.small());
        let around = |work: String, read: String| {
            format!("{tile}[t] = {value};\n__syncthreads();\n{work}{target} = sin({read});\n__syncthreads();\n")
        };
        match self.random.u8(..6) {
            0 | 1 => {
                let (kind, width) = (self.pick(&["_up", "_down", "_xor", ""]), self.pick(&[32, 32, 8]));
                let by = if kind.is_empty() && self.random.bool() {
                    "t * 3 + 1".to_owned()
                } else {
                    (by % width).to_string()
                };
                format!("{target} = __shfl{kind}_sync(~0u, {value}, {by}, {width});\n")
            }
            2 => around(String::new(), format!("{tile}[(t + {by}) % {threads}] * {tile}[{small}]")),
            3 => around(String::new(), format!("t + 2 < {threads} ? {tile}[t] * {tile}[t + 1] - {tile}[t + 2] : a")),
            4 => {
                around(format!("atomicAdd(&{tile}[t * {by} % 11], 0.1 * b);\n__syncthreads();\n"), format!("{tile}[t]"))
            }
            _ => {
                let step = format!("if (t < h) {tile}[t] += 0.5 * {tile}[t + h]; __syncthreads();");
                around(format!("for (int h = {threads} / 2; h; h /= 2) {{ {step} }}\n"), format!("{tile}[0]"))
            }
        }
    }

    fn kernel(&mut self) -> String {
        let (threads, only) = (self.threads, self.pick(&["", "__restrict__"]));
        let body: String = (0..self.random.u32(2..5)).map(|_| self.statement(2, true)).collect();
        let place = match self.random.bool() {
            true => "block * (blockDim.x * blockDim.y * blockDim.z) + t",
            false => {
                "((blockIdx.z * blockDim.z + threadIdx.z) * gridDim.y * blockDim.y + blockIdx.y * blockDim.y + threadIdx.y) \
                * gridDim.x * blockDim.x + blockIdx.x * blockDim.x + threadIdx.x"
            }
        };
        format!(
            "#include <adjoin_cuda.h>
            __global__ void k(int n, int count, double scale, const double *{only} x, double *{only} w, double *{only} y,
                              double *{only} total) {{
              __shared__ double tile[{threads}];
              extern __shared__ double dynamic[];
              int t = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
              int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x, g = {place};
              double a = {}, b = scale * {}, c = 0.5, u[3] = {{a, b, 1}};
              {body}
              y[g] = a + b * c + u[t % 3];
            }}",
            self.input(),
            self.input(),
        )
    }
}

fn passes(seed: u64) -> bool {
    let mut random = Rng::with_seed(seed);
    let (block, grid) = (random.choice(BLOCKS).unwrap(), random.choice(GRIDS).unwrap());
    let (threads, steps) = (block.iter().product(), random.u32(..=ROW));
    let count = threads * grid.iter().product::<u32>();
    let (has_rows, owns_input) = (random.bool(), random.u8(..3) == 0);
    let source = Writer { random, threads, counters: Vec::new(), has_rows, owns_input }.kernel();
    let outcome = catch_unwind(|| {
        let mut kernel = Kernel { shared_bytes: 8 * threads, ..Kernel::of(&source) };
        let launch = Launch { grid, block, shuffle: Some(seed), detect_races: true, ..Launch::new(1, 1) };
        let [x, w, y, total] =
            [ROW * count, ROW * count, count, 3].map(|length| numbers(length as usize, length as usize));
        let at = [steps.into(), count.into(), 0.75.into(), x, w, y, total];
        let check =
            kernel.compile(launch).check_directions(&at, None, None, 1).unwrap_or_else(|error| panic!("{error}"));
        assert!(check.passed(), "{check:#?}");
        if *HAS_TOOLKIT {
            let resources = kernel.module.resources(&kernel.derivative.function().symbol, Gpu::default());
            assert!(resources.unwrap_or_else(|error| panic!("{error}")).registers <= 64);
        }
        if seed.is_multiple_of(5) {
            kernel.check_forward(launch, &at);
        }
    });
    outcome
        .inspect_err(|_| eprintln!("seed {seed}, in {grid:?} blocks of {block:?} with n = {steps}:\n{source}"))
        .is_ok()
}

#[test]
fn random_kernels_agree_with_differences_and_assemble() {
    let seeds = std::env::var("ADJOIN_RANDOM_KERNELS").unwrap_or("0..8".to_owned());
    let (first, end) = seeds.split_once("..").expect("the seeds are FIRST..END");
    let failed: Vec<_> = (first.parse().unwrap()..end.parse().unwrap()).filter(|&seed| !passes(seed)).collect();
    assert!(failed.is_empty(), "the seeds {failed:?} fail");
}
