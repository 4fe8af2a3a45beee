//! A reaction-diffusion system under a generic RK4 driver that takes its right-hand side as a closure.

use std::process::ExitCode;

use workloads::{Random, argument, run};

/// Two species on a periodic grid.
struct Brusselator {
    side: usize,
    feed: f64,
    conversion: f64,
    diffusivity: f64,
}

impl Brusselator {
    fn react_and_diffuse(&self, y: &[f64], slope: &mut [f64]) {
        let m = self.side;
        let (u, v) = y.split_at(m * m);
        let (du, dv) = slope.split_at_mut(m * m);
        let before = |i: usize| if i > 0 { i - 1 } else { m - 1 };
        let after = |i: usize| if i + 1 < m { i + 1 } else { 0 };
        for i in 0..m {
            let (row, up, down) = (i * m, before(i) * m, after(i) * m);
            for j in 0..m {
                let (at, left, right) = (row + j, row + before(j), row + after(j));
                let spread = |w: &[f64]| w[up + j] + w[down + j] + w[left] + w[right] - 4.0 * w[at];
                let turnover = u[at] * u[at] * v[at] - self.conversion * u[at];
                du[at] = self.feed - u[at] + turnover + self.diffusivity * spread(u);
                dv[at] = -turnover + self.diffusivity * spread(v);
            }
        }
    }
}

fn rk4(f: impl Fn(&[f64], &mut [f64]), steps: usize, h: f64, y: &mut [f64]) {
    let [mut k1, mut k2, mut k3, mut k4, mut trial] = [(); 5].map(|()| vec![0.0; y.len()]);
    let mut stage = |y: &[f64], reach: f64, previous: &[f64], slope: &mut [f64]| {
        for ((trial, y), k) in trial.iter_mut().zip(y).zip(previous) {
            *trial = y + reach * k;
        }
        f(&trial, slope);
    };
    for _ in 0..steps {
        f(y, &mut k1);
        stage(y, h / 2.0, &k1, &mut k2);
        stage(y, h / 2.0, &k2, &mut k3);
        stage(y, h, &k3, &mut k4);
        for ((((y, k1), k2), k3), k4) in y.iter_mut().zip(&k1).zip(&k2).zip(&k3).zip(&k4) {
            *y += h / 6.0 * (k1 + 2.0 * k2 + 2.0 * k3 + k4);
        }
    }
}

fn final_energy(x: &[f64], side: usize, steps: usize) -> f64 {
    let system = Brusselator { side, feed: x[0], conversion: x[1], diffusivity: x[2] };
    let mut y = x[3..].to_vec();
    rk4(|y, slope| system.react_and_diffuse(y, slope), steps, 2.0 / steps as f64, &mut y);
    y.iter().map(|y| y * y).sum()
}

fn main() -> ExitCode {
    let (steps, side) = (2000 * argument(1, 1), argument(2, 32));
    let mut x = Random::default().array(3 + 2 * side * side, 0.5, 2.0);
    x[..3].copy_from_slice(&[1.0, 3.0, 0.2]);
    run("brusselator", &x, |x| final_energy(x, side, steps))
}
