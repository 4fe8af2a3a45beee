//! Log-likelihood of a Gaussian mixture with full covariances: a sum over independent points.

use std::process::ExitCode;

use workloads::{Random, argument, run};

const PARTS: usize = 25;

/// One Gaussian, by the Cholesky factor of its precision.
struct Component<'a> {
    offset: f64,
    mean: &'a [f64],
    diagonal: Vec<f64>,
    /// The strict lower triangle, by rows.
    triangle: &'a [f64],
}

impl<'a> Component<'a> {
    /// A log weight, a mean, a log diagonal and the triangle.
    fn parameter_count(dim: usize) -> usize {
        1 + 2 * dim + dim * (dim - 1) / 2
    }

    fn new(parameters: &'a [f64], dim: usize) -> Self {
        let (mean, rest) = parameters[1..].split_at(dim);
        let (log_diagonal, triangle) = rest.split_at(dim);
        let offset = parameters[0] + log_diagonal.iter().sum::<f64>();
        Self { offset, mean, diagonal: log_diagonal.iter().map(|q| q.exp()).collect(), triangle }
    }

    fn score(&self, point: &[f64], centred: &mut [f64]) -> f64 {
        for ((centred, x), mean) in centred.iter_mut().zip(point).zip(self.mean) {
            *centred = x - mean;
        }
        let (mut distance, mut start) = (0.0, 0);
        for (j, (diagonal, own)) in self.diagonal.iter().zip(&*centred).enumerate() {
            let row = &self.triangle[start..start + j];
            let z = row.iter().zip(&*centred).fold(diagonal * own, |z, (entry, x)| z + entry * x);
            distance += z * z;
            start += j;
        }
        self.offset - 0.5 * distance
    }
}

fn log_likelihood(parameters: &[f64], sample: &[f64], dim: usize) -> f64 {
    let components: Vec<_> =
        parameters.chunks_exact(Component::parameter_count(dim)).map(|own| Component::new(own, dim)).collect();
    let (mut centred, mut scores) = (vec![0.0; dim], vec![0.0; components.len()]);
    let mut total = 0.0;
    for point in sample.chunks_exact(dim) {
        for (score, component) in scores.iter_mut().zip(&components) {
            *score = component.score(point, &mut centred);
        }
        let top = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        total += top + scores.iter().map(|score| (score - top).exp()).sum::<f64>().ln();
    }
    total
}

fn main() -> ExitCode {
    let (points, dim, mut random) = (2000 * argument(1, 1), argument(2, 32), Random::default());
    let sample = random.array(points * dim, -1.0, 1.0);
    let parameters = random.array(PARTS * Component::parameter_count(dim), -0.3, 0.3);
    run("gmm", &parameters, |parameters| log_likelihood(parameters, &sample, dim))
}
