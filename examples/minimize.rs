//! Minimises a C function from Rust: `cargo run --example minimize`.

use adjoin::{Language, Module, Result};

const STEP: f64 = 5e-4;
const MOMENTUM: f64 = 0.95;

fn minimize() -> Result<[f64; 4]> {
    let mut module = Module::from_source(include_str!("rosenbrock.c"), Language::C)?;
    let derivative = module.differentiate(&module.function("rosenbrock")?.request())?;
    let gradient = module.compile(&derivative)?;

    let (mut x, mut velocity) = ([0.0; 4], [0.0; 4]);
    for _ in 0..5000 {
        let mut dx = [0.0; 4];
        // n, then x and its shadow, then the seed.
        gradient.call(&mut [x.len().into(), (&x).into(), (&mut dx).into(), 1.0.into()])?;
        for ((x, velocity), dx) in x.iter_mut().zip(&mut velocity).zip(dx) {
            *velocity = MOMENTUM * *velocity - STEP * dx;
            *x += *velocity;
        }
    }
    Ok(x)
}

fn main() -> Result<()> {
    println!("the minimum is at {:.6?}", minimize()?);
    Ok(())
}

#[test]
fn finds_the_minimum() {
    let x = minimize().unwrap();
    assert!(x.iter().all(|x| (x - 1.0).abs() < 1e-5), "{x:?}");
}
