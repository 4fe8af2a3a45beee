//! Threads and parallel iterators inside a differentiated function.

use adjoin_grad::grad;
use rayon::prelude::*;
use std::sync::{Arc, Mutex};
use std::thread;

fn check(name: &str, f: impl Fn(&[f64]) -> f64, gradient: impl Fn(&[f64]) -> Vec<f64>) {
    let x: Vec<f64> = (0..12).map(|i| 0.3 + 0.1 * f64::from(i)).collect();
    let moved = |i: usize, by: f64| {
        let mut x = x.clone();
        x[i] += by;
        f(&x)
    };
    for (i, slope) in gradient(&x).into_iter().enumerate() {
        let expected = (moved(i, 1e-6) - moved(i, -1e-6)) / 2e-6;
        assert!(
            (slope - expected).abs() < 1e-6 * (1.0 + expected.abs()),
            "{name}: slope {i} is {slope}, not {expected}"
        );
    }
    println!("{name} is right");
}

fn sums(x: &[f64]) -> f64 {
    x.par_iter().map(|x| x.sin() * x).sum()
}

fn steps(x: &[f64]) -> f64 {
    let (mut u, mut next) = (x.to_vec(), vec![0.0; x.len()]);
    for _ in 0..5 {
        next.par_chunks_mut(4).enumerate().for_each(|(row, cells)| {
            for (column, cell) in cells.iter_mut().enumerate() {
                let at = 4 * row + column;
                *cell = u[at] + 0.1 * u[(at + 1) % u.len()] * u[at].cos();
            }
        });
        u.par_iter_mut().zip(&next).for_each(|(u, next)| *u = 0.5 * (*u + next));
    }
    let squares: Vec<_> = (0..u.len()).into_par_iter().with_max_len(2).map(|i| u[i] * u[i]).collect();
    let kept: Vec<_> = squares.into_par_iter().filter(|square| *square > 0.3).collect();
    kept.par_iter().fold(|| 1.0, |product, x| product * x).reduce(|| 1.0, |a, b| a * b)
}

fn scoped(x: &[f64]) -> f64 {
    let mut squares = vec![0.0; x.len()];
    let total: f64 = thread::scope(|scope| {
        for (from, to) in x.chunks(5).zip(squares.chunks_mut(5)) {
            scope.spawn(move || from.iter().zip(to).for_each(|(x, square)| *square = x * x));
        }
        let tasks: Vec<_> = x.chunks(4).map(|part| scope.spawn(move || part.iter().product::<f64>())).collect();
        tasks.into_iter().map(|task| task.join().unwrap()).sum()
    });
    total * squares.iter().sum::<f64>()
}

fn spawned(x: &[f64]) -> f64 {
    let (x, total) = (Arc::new(x.to_vec()), Arc::new(Mutex::new(0.0)));
    let start = |first: usize| {
        let (x, total) = (Arc::clone(&x), Arc::clone(&total));
        thread::spawn(move || *total.lock().unwrap() += x[first] * x[first + 1].exp())
    };
    let tasks: Vec<_> = (0..3).map(start).collect();
    tasks.into_iter().for_each(|task| task.join().unwrap());
    *total.lock().unwrap()
}

fn main() {
    check("sums", sums, |x| grad(sums, x));
    check("steps", steps, |x| grad(steps, x));
    check("scoped", scoped, |x| grad(scoped, x));
    check("spawned", spawned, |x| grad(spawned, x));
}
