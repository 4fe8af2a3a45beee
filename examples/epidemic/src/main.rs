//! Fits an SIR epidemic to noisy counts of the infected, by L-BFGS on the gradient of an unmodified ODE solver.
//!
//!     RUSTC_WORKSPACE_WRAPPER=adjoin cargo run --release -- epidemic.svg

mod plot;

use std::{env, fs};

use adjoin_grad::grad;
use argmin::core::{CostFunction, Error, Executor, Gradient, State};
use argmin::solver::linesearch::MoreThuenteLineSearch;
use argmin::solver::quasinewton::LBFGS;
use ode_solvers::{Rk4, System, Vector3};

const POPULATION: f64 = 10_000.0;
const DAYS: usize = 60;
const STEPS_PER_DAY: usize = 4;

const NAMES: [&str; 3] = ["infection rate", "recovery rate", "first cases"];
const TRUTH: [f64; 3] = [0.45, 0.15, 8.0];
const LIMITS: [f64; 3] = [1.0, 1.0, 100.0];

/// The susceptible, the infected and the recovered.
type Groups = Vector3<f64>;

struct Sir {
    infection: f64,
    recovery: f64,
}

impl System<f64, Groups> for Sir {
    fn system(&self, _day: f64, groups: &Groups, change: &mut Groups) {
        let infections = self.infection * groups[0] * groups[1] / POPULATION;
        let recoveries = self.recovery * groups[1];
        *change = Groups::new(-infections, infections - recoveries, recoveries);
    }
}

/// Maps the optimiser's parameters to between zero and their limits, where the solver is stable.
fn bounded(parameters: &[f64]) -> [f64; 3] {
    [0, 1, 2].map(|i| LIMITS[i] / (1.0 + (-parameters[i]).exp()))
}

/// The infected on each day.
fn simulate([infection, recovery, first]: [f64; 3]) -> Vec<f64> {
    let start = Groups::new(POPULATION - first, first, 0.0);
    let mut solver = Rk4::new(Sir { infection, recovery }, 0.0, start, DAYS as f64, 1.0 / STEPS_PER_DAY as f64);
    solver.integrate().expect("fixed steps cannot fail");
    solver.y_out().iter().step_by(STEPS_PER_DAY).map(|groups| groups[1]).collect()
}

/// The true epidemic, miscounted by up to 15%.
fn observe() -> Vec<f64> {
    let noise = |day: usize| 0.15 * ((day * day) as f64).sin();
    simulate(TRUTH).iter().enumerate().map(|(day, cases)| (cases * (1.0 + noise(day))).round()).collect()
}

struct Fit<'a> {
    counts: &'a [f64],
}

impl Fit<'_> {
    /// The mean squared error of the logarithms, since the noise is relative.
    fn loss(&self, parameters: &[f64]) -> f64 {
        let pairs = simulate(bounded(parameters)).into_iter().zip(self.counts);
        pairs.map(|(model, count)| (model.ln_1p() - count.ln_1p()).powi(2)).sum::<f64>() / self.counts.len() as f64
    }
}

impl CostFunction for Fit<'_> {
    type Param = Vec<f64>;
    type Output = f64;

    fn cost(&self, parameters: &Vec<f64>) -> Result<f64, Error> {
        Ok(self.loss(parameters))
    }
}

impl Gradient for Fit<'_> {
    type Param = Vec<f64>;
    type Gradient = Vec<f64>;

    fn gradient(&self, parameters: &Vec<f64>) -> Result<Vec<f64>, Error> {
        Ok(grad(|parameters: &[f64]| self.loss(parameters), parameters))
    }
}

fn main() -> Result<(), Error> {
    let path = env::args().nth(1).unwrap_or_else(|| "epidemic.svg".to_owned());
    let counts = observe();
    let solver = LBFGS::new(MoreThuenteLineSearch::new(), 7).with_tolerance_grad(1e-6)?;
    let result = Executor::new(Fit { counts: &counts }, solver)
        .configure(|state| state.param(vec![-0.5, -1.0, 0.0]).max_iters(100))
        .run()?;
    let state = result.state();
    let fitted = bounded(state.get_best_param().expect("the first guess is a candidate"));

    println!("{} after {} iterations, with loss {:.4}", state.termination_status, state.iter, state.best_cost);
    println!("{:16}{:>8}{:>8}", "", "fitted", "true");
    for ((name, fitted), truth) in NAMES.iter().zip(fitted).zip(TRUTH) {
        println!("{name:16}{fitted:8.3}{truth:8.3}");
    }
    fs::write(&path, plot::svg(&counts, &simulate(fitted)))?;
    println!("wrote {path}");
    Ok(())
}
