//! Runs a forward-mode derivative on values whose types are known only at run time.

use adjoin_passes::Mode;

use crate::error::{Error, Result};
use crate::evaluate::{Along, Value};
use crate::jit::{Compiled, Number};

/// The outcome of [`Compiled::jvp`]. Both lists have one entry for each parameter.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Jvp {
    /// What the function returned, unless that is `void`.
    pub value: Option<Number>,
    /// The result's tangent, if it has one.
    pub tangent: Option<f64>,
    /// The arguments after the call.
    pub arguments: Vec<Value>,
    /// Their tangents after the call, with `None` for constants and for arrays of integers.
    pub tangents: Vec<Option<Value>>,
}

impl Compiled {
    /// Runs a forward-mode derivative at a point, along a direction.
    ///
    /// Both have one entry for each parameter, and `None` stands for zeros. See [`evaluate`](Self::evaluate).
    ///
    /// ```
    /// use adjoin::{Language, Mode, Module};
    ///
    /// let mut module = Module::from_source("double f(double x, double y) { return x * y; }", Language::C)?;
    /// let derivative = module.differentiate(&module.function("f")?.request_in(Mode::Forward))?;
    /// let jvp = module.compile(&derivative)?.jvp(&[3.0.into(), 5.0.into()], &[Some(2.0.into()), None])?;
    /// assert_eq!(jvp.tangent, Some(10.0));
    /// # Ok::<(), adjoin::Error>(())
    /// ```
    pub fn jvp(&self, at: &[Value], direction: &[Option<Value>]) -> Result<Jvp> {
        let derivative = &self.derivative;
        if derivative.request.mode != Mode::Forward {
            return Err(Error::NotForward { name: derivative.function.symbol.clone() });
        }
        let mut run = self.run(at, &[Along { result: 0.0, parameters: derivative.shadows(at, Some(direction))? }])?;
        let Along { result, parameters } = run.derivatives.swap_remove(0);
        let tangent = derivative.request.active_result.then_some(result);
        Ok(Jvp { value: run.value, tangent, arguments: run.arguments, tangents: parameters })
    }

    /// The adjoints that reverse mode would give for these shadows, from one run for each input.
    pub(crate) fn adjoints_by_tangents(&self, at: &[Value], shadows: &[Option<Value>]) -> Result<Vec<Option<Value>>> {
        let zeros = Along::zeros(&self.derivative, at)?;
        let (mut adjoints, outputs) = (zeros.clone(), Along { result: 1.0, parameters: shadows.to_vec() });
        let mut weighted = self.derivative.entries(at, true, 0..at.len());
        // An unweighted output does not count, even if it is NaN.
        weighted.retain(|&output| outputs.get(output) != 0.0);
        for input in self.derivative.entries(at, false, 0..at.len()) {
            let tangents = &self.run(at, &[zeros.clone().with(input, 1.0)])?.derivatives[0];
            adjoints = adjoints.with(input, weighted.iter().map(|&y| outputs.get(y) * tangents.get(y)).sum());
        }
        Ok(adjoints.parameters)
    }
}
