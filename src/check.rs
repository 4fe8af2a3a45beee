//! Compares a gradient with finite differences.

use adjoin_passes::{Element, Mode};

use crate::error::{Error, Result};
use crate::evaluate::Value;
use crate::jit::{Compiled, Number};
use crate::signature::Type;

/// A fourth-order central difference: offsets in steps, and weights in twelfths.
const STENCIL: [(f64, f64); 4] = [(-2.0, 1.0), (-1.0, -8.0), (1.0, 8.0), (2.0, -1.0)];
/// The rounding error of an objective, in units in the last place of its terms.
const ROUNDING_ULPS: f64 = 8.0;
/// Cancellation inside the function blurs entries that are this much smaller than the largest.
const SMALL_ENTRY: f64 = 1e-3;

/// A difference shows an entry to be right only if its rounding error is at most this part of the entry.
const MOST_NOISE: f64 = 0.1;

/// What can be asked of differences in one floating-point type.
struct Precision {
    epsilon: f64,
    tolerance: f64,
    /// The usual step comes first. The others suit functions that are noisy, or that bend sharply.
    steps: &'static [f64],
}

/// Steps that even a bfloat can take.
const HALF: Precision = Precision { epsilon: 1e-3, tolerance: 5e-2, steps: &[0.125, 0.25, 0.0625] };
const SINGLE: Precision = Precision { epsilon: f32::EPSILON as f64, tolerance: 1e-2, steps: &[1e-2, 1e-1, 1e-3] };
const DOUBLE: Precision = Precision { epsilon: f64::EPSILON, tolerance: 1e-6, steps: &[1e-4, 1e-2, 1e-6, 1e-8] };

/// One entry of a gradient beside its finite difference.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Comparison {
    /// The parameter, counted from zero.
    pub parameter: usize,
    /// The position in its array, if it is one.
    pub element: Option<usize>,
    /// The number of the random direction through the whole array, if this compares the slope along one.
    pub direction: Option<usize>,
    /// The entry that the gradient gave.
    pub adjoint: f64,
    /// The finite difference.
    pub difference: f64,
    /// Whether both are finite, and equal to within the tolerance and the difference's rounding error.
    pub agrees: bool,
    /// Whether that rounding error is so large that a wrong entry would agree too. Then `agrees` is false.
    pub cannot_tell: bool,
}

impl Comparison {
    /// The gap between the two numbers, over the larger.
    pub fn relative_error(&self) -> f64 {
        let gap = (self.adjoint - self.difference).abs();
        if gap == 0.0 { 0.0 } else { gap / self.adjoint.abs().max(self.difference.abs()) }
    }
}

/// The outcome of [`Compiled::check`].
#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    /// One entry for each active float.
    pub comparisons: Vec<Comparison>,
    /// The relative tolerance that was applied.
    pub tolerance: f64,
}

impl Check {
    /// Whether every entry agrees.
    pub fn passed(&self) -> bool {
        self.comparisons.iter().all(|comparison| comparison.agrees)
    }
}

/// The scalar whose gradient the reverse sweep gives: the result, plus each final argument times its shadow.
struct Objective<'a> {
    compiled: &'a Compiled,
    at: &'a [Value],
    weights: &'a [Option<Value>],
    precision: &'a Precision,
    tolerance: f64,
}

/// A finite difference, and a bound on the rounding error in it.
struct Estimate {
    slope: f64,
    noise: f64,
}

/// The largest entry of a gradient, and the largest effect: an entry times the size of its input.
#[derive(Default)]
struct Largest {
    entry: f64,
    effect: f64,
}

impl Largest {
    fn of(at: &[Value], adjoints: &[Option<Value>]) -> Self {
        let pairs = at
            .iter()
            .zip(adjoints)
            .flat_map(|(inputs, entries)| inputs.numbers().iter().zip(entries.iter().flat_map(Value::numbers)));
        let sizes = pairs.map(|(&input, entry)| (size_of_input(input), entry.as_f64().abs()));
        sizes.filter(|(_, entry)| entry.is_finite()).fold(Self::default(), |largest, (input, entry)| Self {
            entry: largest.entry.max(entry),
            effect: largest.effect.max(entry * input),
        })
    }

    /// Inputs may have different units, so an entry is small only if its effect is small too.
    fn beside(&self, input: Number) -> f64 {
        self.entry.min(self.effect / size_of_input(input))
    }
}

fn size_of_input(input: Number) -> f64 {
    if input.as_f64() == 0.0 { 1.0 } else { input.as_f64().abs() }
}

impl Compiled {
    /// Compares each entry of the gradient at a point with central differences of the original function.
    ///
    /// `at` and `shadows` are those of [`evaluate`](Self::evaluate). If the function returns no float and
    /// no shadows are given, the arrays that it writes are seeded with unequal weights. The tolerance is
    /// relative: by default 1e-6, or 1e-2 if the signature has a `float` in it, or 5e-2 for 16 bits. In forward mode each entry takes a run.
    ///
    /// ```
    /// use adjoin::{Language, Module};
    ///
    /// let source = "double step(double x) { return x < 1 ? x * x : 3 * x; }";
    /// let mut module = Module::from_source(source, Language::C)?;
    /// let derivative = module.differentiate(&module.function("step")?.request())?;
    /// let gradient = module.compile(&derivative)?;
    /// assert!(gradient.check(&[0.5.into()], None, None)?.passed());
    /// assert!(!gradient.check(&[1.0.into()], None, None)?.passed(), "the function jumps here");
    /// # Ok::<(), adjoin::Error>(())
    /// ```
    pub fn check(&self, at: &[Value], shadows: Option<&[Option<Value>]>, tolerance: Option<f64>) -> Result<Check> {
        self.compare_slopes(at, shadows, tolerance, None)
    }

    /// Like [`check`](Self::check), but compares the slopes along `count` random directions through each array.
    ///
    /// The function runs a few times for each, however long the arrays are.
    pub fn check_directions(
        &self,
        at: &[Value],
        shadows: Option<&[Option<Value>]>,
        tolerance: Option<f64>,
        count: usize,
    ) -> Result<Check> {
        self.compare_slopes(at, shadows, tolerance, Some(count))
    }

    fn compare_slopes(
        &self,
        at: &[Value],
        shadows: Option<&[Option<Value>]>,
        tolerance: Option<f64>,
        directions: Option<usize>,
    ) -> Result<Check> {
        self.derivative.primal.expect_arguments("values", at.len())?;
        let weights = match shadows {
            None if !self.derivative.request.active_result => self.output_weights(at)?,
            _ => self.derivative.shadows(at, shadows)?,
        };
        let adjoints = match self.derivative.request.mode {
            Mode::Reverse => self.evaluate(at, Some(&weights))?.adjoints,
            Mode::Forward => self.adjoints_by_tangents(at, &weights)?,
        };

        let is_single = self.derivative.primal.result == Some(Type::Float)
            || (0..at.len()).any(|index| self.derivative.element(index) == Element::Float { bits: 32 });
        let is_half = |index| matches!(self.derivative.element(index), Element::Float { bits: 16 } | Element::BFloat);
        let precision = match is_single {
            _ if (0..at.len()).any(|index| is_half(index) && self.derivative.has_shadow(index)) => &HALF,
            true => &SINGLE,
            false => &DOUBLE,
        };
        let tolerance = tolerance.unwrap_or(precision.tolerance);
        let objective = Objective { compiled: self, at, weights: &weights, precision, tolerance };
        let largest = Largest::of(at, &adjoints);

        let mut comparisons = Vec::new();
        let mut signs = fastrand::Rng::with_seed(0);
        for (parameter, adjoints) in adjoints.iter().enumerate() {
            let Some(adjoints) = adjoints.as_ref().map(Value::numbers) else { continue };
            let inputs = at[parameter].numbers();
            if let Some(count) = directions.filter(|_| inputs.len() > 1) {
                for direction in 0..count {
                    let moves: Vec<_> =
                        (0..inputs.len()).map(|at| (at, if signs.bool() { 1.0 } else { -1.0 })).collect();
                    let adjoint = moves.iter().map(|&(at, sign)| sign * adjoints[at].as_f64()).sum();
                    let norm = adjoints.iter().map(|entry| entry.as_f64().powi(2)).sum::<f64>().sqrt();
                    let found = objective.compare(parameter, &moves, adjoint, [norm, largest.entry])?;
                    comparisons.push(Comparison { direction: Some(direction), ..found });
                }
                continue;
            }
            for (position, adjoint) in adjoints.iter().map(|adjoint| adjoint.as_f64()).enumerate() {
                let sizes = [adjoint.abs(), largest.beside(inputs[position])];
                let found = objective.compare(parameter, &[(position, 1.0)], adjoint, sizes)?;
                let element = matches!(at[parameter], Value::Array(_)).then_some(position);
                comparisons.push(Comparison { element, ..found });
            }
        }
        if comparisons.is_empty() {
            return Err(Error::NothingToCheck);
        }
        Ok(Check { comparisons, tolerance })
    }

    /// With zero shadows, a function that returns nothing would pass whatever its gradient did.
    fn output_weights(&self, at: &[Value]) -> Result<Vec<Option<Value>>> {
        let (_, after) = self.evaluate_primal(at)?;
        let floats = |value: &Value| value.numbers().iter().map(|number| number.as_f64() as f32).collect::<Vec<_>>();
        let is_array = |&index: &usize| self.derivative.has_shadow(index) && self.is_pointer(index);
        let arrays: Vec<_> = (0..at.len()).filter(is_array).collect();
        let written: Vec<_> = arrays.iter().copied().filter(|&i| floats(&after[i]) != floats(&at[i])).collect();

        // Unequal weights, so that errors in two outputs do not cancel.
        let mut sequence = (0..).map(|count: u32| Number::Float(1.0 + f64::from(count * 7 % 16) / 16.0));
        let mut weights = vec![None; at.len()];
        for index in if written.is_empty() { arrays } else { written } {
            weights[index] = Some(at[index].refilled(&mut sequence));
        }
        self.derivative.shadows(at, Some(&weights))
    }

    fn is_pointer(&self, index: usize) -> bool {
        self.derivative.primal.parameters[index].kind == Type::Pointer
    }
}

impl Objective<'_> {
    /// Tries steps until a difference agrees with `adjoint`. If none does, gives the first finite one.
    ///
    /// `moves` are the positions that move, and which way. `own` is the size of the entry, and `others` that of the largest.
    fn compare(
        &self,
        parameter: usize,
        moves: &[(usize, f64)],
        adjoint: f64,
        [own, others]: [f64; 2],
    ) -> Result<Comparison> {
        let allowance = self.tolerance * own.max(SMALL_ENTRY * others);
        // An entry that is next to nothing need only be shown to be small. A gradient of zeros has no scale of its own.
        let most_noise = match others {
            0.0 => self.tolerance,
            _ if own <= SMALL_ENTRY * others => MOST_NOISE * others,
            _ => MOST_NOISE * own,
        };
        let inputs = self.at[parameter].numbers();
        let size = moves.iter().map(|&(at, _)| inputs[at].as_f64().abs()).fold(0.0, f64::max);
        let scales = [Some(size.max(1.0)), (0.0 < size && size < 1.0).then_some(size)];
        let mut outcome = Comparison {
            parameter,
            element: None,
            direction: None,
            adjoint,
            difference: f64::NAN,
            agrees: false,
            cannot_tell: false,
        };
        let mut first_noise = None;
        for scale in scales.into_iter().flatten() {
            for step in self.precision.steps {
                let Estimate { slope, noise } = self.estimate(parameter, moves, step * scale)?;
                if !slope.is_finite() {
                    continue;
                }
                if first_noise.is_none() {
                    outcome.difference = slope;
                }
                // No step gets more room than the first, or a tiny one would be noisy enough to agree with anything.
                let bound = allowance + *first_noise.get_or_insert(noise);
                let gap = (slope - adjoint).abs();
                if adjoint.is_finite() && noise <= bound && gap <= bound {
                    if noise.max(gap) <= allowance + most_noise {
                        return Ok(Comparison { difference: slope, agrees: true, cannot_tell: false, ..outcome });
                    }
                    outcome.cannot_tell = true;
                }
            }
        }
        Ok(outcome)
    }

    fn estimate(&self, parameter: usize, moves: &[(usize, f64)], step: f64) -> Result<Estimate> {
        let (mut point, centre) = (self.at.to_vec(), self.at[parameter].numbers());
        let mut numbers = centre.to_vec();
        let (mut sum, mut largest) = (0.0, 0.0_f64);
        for (offset, weight) in STENCIL {
            for &(at, sign) in moves {
                numbers[at] = Number::Float(centre[at].as_f64() + sign * offset * step);
            }
            point[parameter] = self.at[parameter].refilled(numbers.iter().copied());
            let terms = self.terms(&point)?;
            sum += weight * terms.iter().sum::<f64>();
            largest = largest.max(terms.iter().map(|term| term.abs()).sum());
        }
        Ok(Estimate { slope: sum / (12.0 * step), noise: ROUNDING_ULPS * self.precision.epsilon * largest / step })
    }

    fn terms(&self, point: &[Value]) -> Result<Vec<f64>> {
        let (value, after) = self.compiled.evaluate_primal(point)?;
        let result = value.filter(|_| self.compiled.derivative.request.active_result).map(Number::as_f64);
        let pairs = self.weights.iter().zip(&after).flat_map(|(weights, values)| {
            let weights = weights.iter().flat_map(Value::numbers);
            weights.zip(values.numbers()).map(|(weight, value)| (weight.as_f64(), value.as_f64()))
        });
        // An unweighted output does not count, even if it is NaN.
        let weighted = pairs.filter(|&(weight, _)| weight != 0.0).map(|(weight, value)| weight * value);
        Ok(result.into_iter().chain(weighted).collect())
    }
}
