//! Matrices of derivatives, and the floats that their rows and columns stand for.

use adjoin_passes::Activity;

use crate::error::{Error, Result};
use crate::evaluate::{Along, Value};

use crate::jit::Number;
use crate::module::Derivative;
use crate::signature::Type;

/// One float that a function takes or gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    /// What the function returns.
    Result,
    /// A parameter, or an element of its array.
    Parameter {
        /// The parameter, counted from zero.
        index: usize,
        /// The position in its array, if it is one.
        element: Option<usize>,
    },
}

/// A Jacobian or a Hessian at a point.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Matrix {
    /// What each row stands for.
    pub rows: Vec<Entry>,
    /// What each column stands for.
    pub columns: Vec<Entry>,
    /// The numbers, row by row.
    pub numbers: Vec<Vec<f64>>,
}

impl Along {
    pub(crate) fn zeros(derivative: &Derivative, at: &[Value]) -> Result<Self> {
        Ok(Self { result: 0.0, parameters: derivative.shadows(at, None)? })
    }

    pub(crate) fn get(&self, entry: Entry) -> f64 {
        let Entry::Parameter { index, element } = entry else { return self.result };
        self.parameters[index].as_ref().map_or(0.0, |value| value.numbers()[element.unwrap_or(0)].as_f64())
    }

    pub(crate) fn with(mut self, entry: Entry, number: f64) -> Self {
        match entry {
            Entry::Result => self.result = number,
            Entry::Parameter { index, element } => match &mut self.parameters[index] {
                Some(Value::Array(numbers)) => numbers[element.unwrap_or(0)] = Number::Float(number),
                scalar => *scalar = Some(number.into()),
            },
        }
        self
    }
}

impl Derivative {
    /// The active floats in some parameters, after the result if that is wanted and active.
    pub(crate) fn entries(&self, at: &[Value], with_result: bool, of: impl IntoIterator<Item = usize>) -> Vec<Entry> {
        let floats_of = |index: usize| {
            let is_array = matches!(at[index], Value::Array(_));
            (0..at[index].numbers().len()).map(move |at| Entry::Parameter { index, element: is_array.then_some(at) })
        };
        let parameters = of.into_iter().filter(|&index| self.has_shadow(index)).flat_map(floats_of);
        (with_result && self.request.active_result).then_some(Entry::Result).into_iter().chain(parameters).collect()
    }

    /// Checks a caller's choice of inputs or outputs.
    pub(crate) fn chosen(&self, parameters: &[usize], are_outputs: bool) -> Result<Vec<usize>> {
        for &index in parameters {
            let Some(activity) = self.request.activities.get(index) else {
                return Err(Error::Activity {
                    parameter: format!("parameter {}", index + 1),
                    problem: "does not exist",
                });
            };
            let problem = match self.primal.parameters[index].kind {
                _ if *activity == Activity::Const => "is constant, so it has no derivative",
                _ if !self.has_shadow(index) => "holds integers, so it has no derivative",
                Type::Float | Type::Double if are_outputs => "is passed by value, so it cannot be an output",
                _ => continue,
            };
            return Err(Error::Activity { parameter: self.primal.describe_parameter(index), problem });
        }
        Ok(parameters.to_vec())
    }
}
