//! Softened gravity under a leapfrog integrator: pair loops over a vector of structs.

use std::ops::{AddAssign, Mul, Sub};
use std::process::ExitCode;

use workloads::{Random, argument, run};

#[derive(Clone, Copy, Default)]
struct Vec3(f64, f64, f64);

impl Vec3 {
    fn square(self) -> f64 {
        self.0 * self.0 + self.1 * self.1 + self.2 * self.2
    }
}

impl Sub for Vec3 {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0, self.1 - other.1, self.2 - other.2)
    }
}

impl Mul<f64> for Vec3 {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self(self.0 * factor, self.1 * factor, self.2 * factor)
    }
}

impl AddAssign for Vec3 {
    fn add_assign(&mut self, other: Self) {
        *self = Self(self.0 + other.0, self.1 + other.1, self.2 + other.2);
    }
}

struct Body {
    position: Vec3,
    velocity: Vec3,
    mass: f64,
    id: usize,
}

fn pull_on(body: &Body, all: &[Body]) -> Vec3 {
    let mut pull = Vec3::default();
    for other in all.iter().filter(|other| other.id != body.id) {
        let gap = other.position - body.position;
        let square = gap.square() + 0.05;
        pull += gap * (other.mass / (square * square.sqrt()));
    }
    pull
}

fn final_spread(x: &[f64], steps: usize) -> f64 {
    let count = (x.len() / 7) as f64;
    let body = |(id, x): (usize, &[f64])| Body {
        position: Vec3(x[0], x[1], x[2]),
        velocity: Vec3(x[3], x[4], x[5]),
        mass: (1.5 + x[6]) / count,
        id,
    };
    let mut all: Vec<_> = x.chunks_exact(7).enumerate().map(body).collect();
    let h = 0.5 / steps as f64;
    for _ in 0..steps {
        for i in 0..all.len() {
            let pull = pull_on(&all[i], &all);
            all[i].velocity += pull * h;
        }
        for body in &mut all {
            body.position += body.velocity * h;
        }
    }
    all.iter().map(|body| body.mass * body.position.square()).sum()
}

fn main() -> ExitCode {
    let (steps, bodies) = (100 * argument(1, 1), argument(2, 256));
    run("nbody", &Random::default().array(7 * bodies, -1.0, 1.0), |x| final_spread(x, steps))
}
