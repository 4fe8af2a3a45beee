//! Compares a gradient with finite differences.

use std::borrow::{Borrow, BorrowMut};
use std::error::Error;
use std::fmt;

use crate::{Differentiable, Float, grad};

/// Steps start at this share of a float's size, or of 1, and shrink by `SHRINK` up to `STEPS` times.
const FIRST_STEP: f64 = 1.0 / 16.0;
const SHRINK: f64 = 4.0;
const STEPS: i32 = 18;
/// Entries below this share of the largest are held to the absolute error of one that size.
const SMALL: f64 = 1e-3;

/// The first entry of a gradient that finite differences do not confirm.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mismatch {
    /// The float's place in the order of [`Differentiable::for_each_float`].
    pub index: usize,
    /// The gradient's entry.
    pub gradient: f64,
    /// The finite difference, or NaN where it cannot tell: the function is not finite, or rounding hides the slope.
    pub difference: f64,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { index, gradient, difference } = self;
        if difference.is_nan() {
            return write!(f, "entry {index} of the gradient is {gradient:e}, and finite differences cannot tell");
        }
        write!(f, "entry {index} of the gradient is {gradient:e}, but finite differences give {difference:e}")
    }
}

impl Error for Mismatch {}

/// Compares the gradient of `f` at `x` with central differences, to a relative error of 1e-6 if `f` returns
/// `f64`, and of 1e-2 if it returns `f32`.
///
/// This runs `f` up to 72 times for each float. Differences mean little at a kink or a jump, and they see
/// through [`constant`](crate::constant) and [`inactive`](crate::inactive).
///
/// ```
/// adjoin_grad::check(|x: &[f64]| x[0].powf(x[1]), &[1.5, 2.5]).unwrap();
/// ```
pub fn check<X, Y>(f: impl FnMut(&X) -> Y, x: &(impl Borrow<X> + ?Sized)) -> Result<(), Mismatch>
where
    X: Differentiable + ?Sized,
    Y: Float,
{
    check_within(Y::TOLERANCE, f, x)
}

/// [`check`] with another relative error, for a function that is less precise than the type of its result.
pub fn check_within<X, Y>(
    tolerance: f64,
    mut f: impl FnMut(&X) -> Y,
    x: &(impl Borrow<X> + ?Sized),
) -> Result<(), Mismatch>
where
    X: Differentiable + ?Sized,
    Y: Float,
{
    let x: &X = x.borrow();
    let gradient = floats::<X>(grad(&mut f, x).borrow());
    let mut moved = x.duplicate();
    let moved: &mut X = moved.borrow_mut();
    let mut estimates = Vec::new();
    for (index, centre) in floats(x).into_iter().enumerate() {
        let along = |value| {
            set_float(moved, index, value);
            f(moved).into()
        };
        estimates.push(estimate(along, centre, Y::EPSILON, tolerance));
        set_float(moved, index, centre);
    }

    let floor = SMALL * estimates.iter().fold(0.0, |largest, estimate| estimate.slope.abs().max(largest));
    for (index, (gradient, Estimate { slope, rounding })) in gradient.into_iter().zip(estimates).enumerate() {
        // False for NaN.
        let agrees = (gradient - slope).abs() <= tolerance * slope.abs().max(floor) + rounding;
        if !agrees {
            return Err(Mismatch { index, gradient, difference: slope });
        }
        if rounding > 0.1 * slope.abs().max(floor) && (gradient != 0.0 || slope != 0.0) {
            return Err(Mismatch { index, gradient, difference: f64::NAN });
        }
    }
    Ok(())
}

fn floats<X: Differentiable + ?Sized>(value: &X) -> Vec<f64> {
    let mut floats = Vec::new();
    value.for_each_float(&mut |float| floats.push(float));
    floats
}

fn set_float<X: Differentiable + ?Sized>(value: &mut X, index: usize, new: f64) {
    let mut places = 0..;
    value.update_floats(&mut |old| if places.next() == Some(index) { new } else { old });
}

#[derive(Clone, Copy)]
struct Estimate {
    slope: f64,
    /// How much of it may be rounding in the function's values.
    rounding: f64,
}

/// The difference that agrees best with the one at the step before. The choice does not look at the gradient,
/// which some step would be likely to flatter.
fn estimate(mut f: impl FnMut(f64) -> f64, centre: f64, epsilon: f64, tolerance: f64) -> Estimate {
    // A power of two moves an `f32` exactly too.
    let scale = centre.abs().max(1.0).log2().floor().exp2();
    let (mut best, mut least_error) = (Estimate { slope: f64::NAN, rounding: 0.0 }, f64::INFINITY);
    let mut previous = f64::NAN;
    for step in (0..STEPS).map(|n| scale * FIRST_STEP / SHRINK.powi(n)) {
        let [a, b, c, d] = [-2.0, -1.0, 1.0, 2.0].map(|offset| f(centre + offset * step));
        let slope = ((a - d) + 8.0 * (c - b)) / (12.0 * step);
        let rounding = 2.0 * epsilon * (b.abs() + c.abs()) / step;
        let error = (slope - previous).abs() + rounding;
        if error < least_error {
            (best, least_error) = (Estimate { slope, rounding }, error);
        }
        // Smaller steps only add rounding, and in the end leave an `f32` where it was.
        if least_error <= rounding.max(0.1 * tolerance * best.slope.abs()) {
            break;
        }
        previous = slope;
    }
    best
}
