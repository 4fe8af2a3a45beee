//! The kernels of `examples/kernels`, with several blocks and, where the kernel allows it, a partial last one.

use adjoin::{Activity, Gpu, Launch, Module, Value};

use crate::common::{ROOT, assert_within};
use crate::{Kernel, floats, numbers, zeros};

fn kernel(name: &str) -> Kernel {
    let path = format!("{ROOT}/examples/kernels/{name}.cu");
    let text = std::fs::read_to_string(&path).unwrap();
    let words = text.lines().nth(1).unwrap().strip_prefix("// args: ").unwrap().split(',');
    let activities = words.map(|word| if word == "dup" { Activity::Dup } else { Activity::Const }).collect();
    let kernel = Kernel::new(Module::load(path).unwrap(), name, Some(activities));
    kernel.assemble("sm_90".parse().unwrap());
    kernel
}

#[test]
fn elementwise_executes_no_atomics() {
    let at = [150.into(), numbers(150, 1), numbers(150, 2), zeros(150)];
    assert_eq!(kernel("elementwise").check(Launch::new(2, 32), &at), 0);
}

#[test]
fn reduce_executes_three_atomics_a_warp() {
    let kernel = kernel("reduce");
    for (n, warps_with_work) in [(500, 6), (150, 5)] {
        let at = [(n as i32).into(), numbers(2, 1), numbers(n, 2), numbers(n, 3), zeros(1)];
        assert_eq!(kernel.check(Launch::new(3, 64), &at), 6 + 2 * warps_with_work);
    }
}

#[test]
fn stencil() {
    kernel("stencil").check(Launch::new(2, 256), &[270.into(), numbers(270, 1), zeros(270)]);
}

/// A difference for each of its 3,072 entries would take minutes, so these are along a few directions.
#[test]
fn matmul() {
    let (kernel, size) = (kernel("matmul"), 48 * 48);
    assert_eq!(kernel.derivative.report().tape_slots, 0, "the tiles are filled again");
    kernel.assemble(Gpu::default());
    let launch = Launch { grid: [3, 3, 1], block: [16, 16, 1], shuffle: Some(7), ..Launch::new(1, 1) };
    let centred = |seed| floats(&numbers(size, seed)).into_iter().map(|x| (40.0 * x).sin()).collect::<Vec<_>>();
    let dot = |x: &[f64], y: &[f64]| x.iter().zip(y).map(|(x, y)| x * y).sum::<f64>();
    let (at, weights) = ([48.into(), numbers(size, 1), numbers(size, 2), zeros(size)], centred(3));
    let seeds = [None, None, None, Some(weights.iter().copied().collect())];
    let found = kernel.evaluate(Launch { detect_races: true, ..launch }, &at, &seeds);

    let ([a, b], compiled) = ([1, 2].map(|index| floats(&at[index])), kernel.compile(launch));
    let adjoints = [1, 2].map(|index| floats(found.adjoints[index].as_ref().unwrap()));
    let entries = |term: &dyn Fn(usize, usize, usize) -> f64| {
        (0..size).map(|at| (0..48).map(|k| term(at / 48, at % 48, k)).sum()).collect::<Vec<f64>>()
    };
    assert_within(1e-5, &floats(&found.arguments[3]), &entries(&|i, j, k| a[48 * i + k] * b[48 * k + j]));
    assert_within(1e-5, &adjoints[0], &entries(&|i, j, k| weights[48 * i + k] * b[48 * j + k]));
    assert_within(1e-5, &adjoints[1], &entries(&|i, j, k| a[48 * k + i] * weights[48 * k + j]));
    compiled.evaluate(&at, Some(&seeds)).unwrap();
    assert_eq!(compiled.atomics(), Some(2 * 3 * size as u64), "three blocks read each element of the two inputs");
    for (index, direction) in [(1, centred(4)), (2, centred(5))] {
        let objective = |step: f64| {
            let mut moved = at.clone();
            moved[index] = floats(&at[index]).iter().zip(&direction).map(|(x, d)| x + step * d).collect();
            dot(&floats(&compiled.evaluate_primal(&moved).unwrap().1[3]), &weights)
        };
        assert_within(1e-3, &[dot(&adjoints[index - 1], &direction)], &[objective(0.5) - objective(-0.5)]);
    }
}

/// The image jumps where a ray takes one step more, so these densities keep every ray away from that.
#[test]
fn raymarch_with_long_rays_and_with_rays_that_end_early() {
    let kernel = kernel("raymarch");
    let thin = floats(&numbers(61, 1)).into_iter().map(|density| 0.5 * density).collect();
    let thick = (0..61).map(|cell| if cell * cell % 7 < 2 { 6.0 } else { 4.0 }).collect();
    for density in [thin, thick] {
        kernel.check(Launch::new(2, 32), &[45.into(), 61.into(), density, zeros(45)]);
    }
}

/// Near such jumps, the reference is the same loop with tangents.
#[test]
fn raymarch_where_differences_fail() {
    let density: Vec<_> = floats(&numbers(13, 1)).into_iter().map(|density| 2.0 * density).collect();
    let slope = |ray: usize, cell: usize| {
        let (mut clear, mut d_clear, mut d_light) = (1.0, 0.0, 0.0);
        for at in (0..52).map(|step| (ray * 7 + step * (1 + ray % 5)) % 13) {
            let (d, d_d) = (density[at], f64::from(at == cell));
            let (passed, live) = ((-0.05 * d * d).exp(), f64::from(clear > 0.01));
            let d_passed = -0.1 * d * d_d * passed;
            d_light += live * ((d_clear * d + clear * d_d) * (1.0 - passed) - clear * d_passed * d);
            (clear, d_clear) = (clear * passed, d_clear * passed + clear * d_passed);
        }
        d_light
    };
    let expected: Vec<f64> = (0..13).map(|cell| (0..45).map(|ray| slope(ray, cell)).sum()).collect();
    let at = [45.into(), 13.into(), density.iter().copied().collect(), zeros(45)];
    let seeds = [None, None, None, Some(Value::from_iter([1.0; 45]))];
    let found = kernel("raymarch").evaluate(Launch::new(2, 32), &at, &seeds);
    assert_within(1e-4, &floats(found.adjoints[2].as_ref().unwrap()), &expected);
}

#[test]
fn ensemble_sums_its_parameters_once_a_warp() {
    let at = [40.into(), 150.into(), numbers(2, 1), numbers(80, 2), zeros(80)];
    assert_eq!(kernel("ensemble").check(Launch::new(2, 32), &at), 2 * 2);
}

#[test]
fn ensemble_for_100_000_steps() {
    let kernel = kernel("ensemble");
    let at = |steps: i32| [2.into(), steps.into(), numbers(2, 1), numbers(4, 2), zeros(4)];
    kernel.check(Launch::new(1, 2), &at(100_000));

    // The solver is of second order, so the gradients of two fine grids nearly agree.
    let (compiled, seeds) =
        (kernel.compile(Launch::new(1, 2)), [None, None, None, None, Some(Value::from_iter([1.0; 4]))]);
    let [fine, finer] = [20_000, 400_000].map(|steps| compiled.evaluate(&at(steps), Some(&seeds)).unwrap().adjoints);
    assert_within(1e-6, &floats(fine[2].as_ref().unwrap()), &floats(finer[2].as_ref().unwrap()));
}
