//! Harness for one benchmark program, the twin of `workload.h`: checks the gradient, times it, and prints one line
//! of JSON. The first argument multiplies the amount of work.

use std::hint::black_box;
use std::process::ExitCode;
use std::time::Instant;
use std::{env, fs};

use adjoin_grad::accumulate_grad;

/// The sequence that the C programs draw, so that both solve the same problem.
pub struct Random(u64);

impl Default for Random {
    fn default() -> Self {
        Self(0x9e37_79b9_7f4a_7c15)
    }
}

impl Random {
    pub fn array(&mut self, length: usize, low: f64, high: f64) -> Vec<f64> {
        let mut draw = || {
            self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            low + (high - low) * (self.0 >> 11) as f64 / (1_u64 << 53) as f64
        };
        (0..length).map(|_| draw()).collect()
    }
}

/// A number from the command line, where the first is 1.
pub fn argument(place: usize, default: usize) -> usize {
    env::args().nth(place).map_or(default, |text| text.parse().expect("an argument is a whole number"))
}

pub fn run(name: &str, x: &[f64], loss: impl Fn(&[f64]) -> f64 + Copy) -> ExitCode {
    let (mut value, mut value_again, mut gradient) = (0.0, 0.0, vec![0.0; x.len()]);
    let primal_seconds = best_time(0.2, &mut || value = black_box(loss(black_box(x))));
    let primal_kib = peak_kib();
    let gradient_seconds = best_time(0.5, &mut || {
        gradient.fill(0.0);
        value_again = accumulate_grad(loss, black_box(x), &mut gradient).expect("the lengths agree");
    });
    let extra_kib = peak_kib() - primal_kib;

    let error = directional_error(&loss, x, &gradient);
    let is_right = error < 1e-5 && (value_again - value).abs() <= 1e-9 * value.abs();
    let times = format!(r#""primal_s": {primal_seconds:.3e}, "gradient_s": {gradient_seconds:.3e}"#);
    let error = error.min(1e300);
    println!(r#"{{"name": "{name}", "right": {is_right}, "error": {error:.1e}, {times}, "extra_kib": {extra_kib}}}"#);
    if is_right { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Of at least three runs, and as many more as fit in `seconds`.
fn best_time(seconds: f64, work: &mut dyn FnMut()) -> f64 {
    let start = Instant::now();
    let runs = (0..).take_while(|&run| run < 3 || start.elapsed().as_secs_f64() < seconds);
    runs.fold(f64::INFINITY, |best, _| {
        let began = Instant::now();
        work();
        best.min(began.elapsed().as_secs_f64())
    })
}

fn peak_kib() -> u64 {
    let status = fs::read_to_string("/proc/self/status").expect("Linux has this file");
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
    peak.expect("the status has a peak")
}

/// Against a fourth-order central difference in a random direction.
fn directional_error(loss: &dyn Fn(&[f64]) -> f64, x: &[f64], gradient: &[f64]) -> f64 {
    const STEP: f64 = 1e-5;
    let direction = Random(1).array(x.len(), -1.0, 1.0);
    let at = |offset: f64| loss(&x.iter().zip(&direction).map(|(x, v)| x + offset * STEP * v).collect::<Vec<_>>());
    let expected = (at(-2.0) - at(2.0) + 8.0 * (at(1.0) - at(-1.0))) / (12.0 * STEP);
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    (dot(gradient, &direction) - expected).abs() / (dot(gradient, gradient).sqrt() + 1e-300)
}
