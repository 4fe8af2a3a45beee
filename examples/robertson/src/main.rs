//! Sensitivities of Robertson's stiff chemical kinetics, by diffsol. Only the right-hand side is written by hand.
//! adjoin supplies the Jacobian's action and both adjoint products.
//!
//!     RUSTC_WORKSPACE_WRAPPER=adjoin cargo run

use std::process::ExitCode;

use adjoin_grad::{jvp, vjp};
use diffsol::{
    AdjointOdeSolverMethod, ConstantOp, DiffsolError, NalgebraLU, NalgebraMat, OdeBuilder, OdeEquations,
    OdeSolverMethod, OdeSolverState, SensitivitiesOdeSolverMethod, Vector, find_jacobian_non_zeros,
};

type Lu = NalgebraLU<f64>;

const SPECIES: usize = 3;
const RATES: [f64; 3] = [0.04, 1e4, 3e7];
const END: f64 = 400.0;

fn rhs(y: &[f64], k: &[f64], _t: f64, slope: &mut [f64]) {
    let reactions = [k[0] * y[0], k[1] * y[1] * y[2], k[2] * y[1] * y[1]];
    slope[0] = reactions[1] - reactions[0];
    slope[1] = reactions[0] - reactions[1] - reactions[2];
    slope[2] = reactions[2];
}

/// (df/dy) v
fn jacobian_action(y: &[f64], k: &[f64], t: f64, v: &[f64], product: &mut [f64]) {
    let (_, tangent) = jvp(|y: &[f64], slope| rhs(y, k, t, slope), y, v, SPECIES).expect("v is as long as y");
    product.copy_from_slice(&tangent);
}

/// -(df/dy)' v
fn state_adjoint(y: &[f64], k: &[f64], t: f64, v: &[f64], product: &mut [f64]) {
    negate(product, vjp(|y: &[f64], slope| rhs(y, k, t, slope), y, v).1);
}

/// -(df/dk)' v
fn rate_adjoint(y: &[f64], k: &[f64], t: f64, v: &[f64], product: &mut [f64]) {
    negate(product, vjp(|k: &[f64], slope| rhs(y, k, t, slope), k, v).1);
}

fn negate(negated: &mut [f64], values: Vec<f64>) {
    negated.iter_mut().zip(values).for_each(|(entry, value)| *entry = -value);
}

fn start(_k: &[f64], _t: f64, y: &mut [f64]) {
    y.copy_from_slice(&[1.0, 0.0, 0.0]);
}

/// The start does not depend on the rates.
fn start_derivative(_k: &[f64], _t: f64, _v: &[f64], product: &mut [f64]) {
    product.fill(0.0);
}

fn builder() -> OdeBuilder<NalgebraMat<f64>> {
    OdeBuilder::new().p(RATES).rtol(1e-8).atol([1e-10, 1e-14, 1e-10])
}

/// The gradient of the last species at `END`, by the adjoint method with adjoin's products.
fn by_adjoint() -> Result<Vec<f64>, DiffsolError> {
    let mut problem = builder()
        .rhs_adjoint_implicit(rhs, jacobian_action, state_adjoint, rate_adjoint)
        .init_adjoint(start, start_derivative, SPECIES)
        .adjoint_atol([1e-8])
        // diffsol finds which entries of each Jacobian can be nonzero by sending a NaN through the products.
        .use_coloring(true)
        .build()?;
    problem.ode_options.max_number_timesteps = 50_000;
    let (equations, y) = (problem.eqn.rhs(), problem.eqn.init().call(0.0));
    println!("df/dy has {} entries that can be nonzero.", find_jacobian_non_zeros(&equations, &y, 0.0).len());

    let mut solver = problem.bdf::<Lu>()?;
    let (checkpoints, mut seed, _) = solver.solve_dense_with_checkpointing(&[END], None)?;
    (0..SPECIES).for_each(|species| seed[(species, 0)] = f64::from(species == SPECIES - 1));
    let backward = problem.bdf_solver_adjoint::<Lu, _>(checkpoints, Some(solver), Some(1))?;
    let (state, _) = backward.solve_adjoint_backwards_pass(&[END], &[&seed])?;
    Ok(state.into_common().sg.clone_as_vec())
}

/// The same gradient with no help from adjoin: by forward sensitivities, with derivatives worked out on paper.
fn analytic() -> Result<Vec<f64>, DiffsolError> {
    let spread = |[a, b, c]: [f64; 3], product: &mut [f64]| product.copy_from_slice(&[b - a, a - b - c, c]);
    let problem = builder()
        .rhs_sens_implicit(
            rhs,
            |y, k, _, v, product| {
                spread([k[0] * v[0], k[1] * (v[1] * y[2] + y[1] * v[2]), 2.0 * k[2] * y[1] * v[1]], product)
            },
            |y, _, _, v, product| spread([v[0] * y[0], v[1] * y[1] * y[2], v[2] * y[1] * y[1]], product),
        )
        .init_sens(start, start_derivative, SPECIES)
        .build()?;
    let (_, sensitivities, _) = problem.bdf_sens::<Lu>()?.solve_dense_sensitivities(&[END])?;
    Ok(sensitivities.iter().map(|to_rate| to_rate[(SPECIES - 1, 0)]).collect())
}

fn main() -> Result<ExitCode, DiffsolError> {
    let (found, expected) = (by_adjoint()?, analytic()?);
    println!("The change in y3({END}) for a relative change in each rate:");
    println!("{:4}{:>14}{:>14}", "", "adjoin", "analytic");
    for (index, rate) in RATES.iter().enumerate() {
        println!("k{:<3}{:14.7}{:14.7}", index + 1, rate * found[index], rate * expected[index]);
    }
    let is_right = found.iter().zip(&expected).all(|(found, expected)| (found / expected - 1.0).abs() < 1e-5);
    Ok(if is_right { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
