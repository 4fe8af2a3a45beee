//! Second derivatives, as the gradient of a slope. In that order the tape keeps to its budget.

use adjoin_passes::{Activity, Mode, Request};

use crate::error::Result;
use crate::evaluate::{Along, Value};
use crate::jit::{Compiled, Number};
use crate::matrix::Matrix;
use crate::module::{Derivative, Module, Role};

/// The second derivatives of a function, compiled for every array size.
///
/// What is differentiated is the result, plus each array's final contents times its `shadows`, as in
/// [`Compiled::evaluate`].
pub struct Hessian {
    slope: Derivative,
    gradient_of_slope: Compiled,
    inputs: Vec<usize>,
}

/// The outcome of [`Hessian::hvp`]. Both lists have one entry for each parameter, with `None` for a constant.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hvp {
    /// What the function returned, unless that is `void`.
    pub value: Option<Number>,
    /// The gradient.
    pub gradient: Vec<Option<Value>>,
    /// The Hessian times the direction.
    pub product: Vec<Option<Value>>,
}

impl Module {
    /// The Hessian of the function that `request` names, in either mode. This module is left as it is.
    ///
    /// ```
    /// use adjoin::{Language, Module, Value};
    ///
    /// let module = Module::from_source("double f(const double *x) { return x[0] * x[0] * x[1]; }", Language::C)?;
    /// let hessian = module.hessian(&module.function("f")?.request())?;
    /// let at = [Value::from_iter([2.0, 3.0])];
    /// assert_eq!(hessian.at(&at, None)?.numbers, [[6.0, 4.0], [4.0, 0.0]]);
    /// let hvp = hessian.hvp(&at, &[Some(Value::from_iter([1.0, 10.0]))], None)?;
    /// assert_eq!(hvp.product, [Some(Value::from_iter([46.0, 4.0]))]);
    /// # Ok::<(), adjoin::Error>(())
    /// ```
    pub fn hessian(&self, request: &Request) -> Result<Hessian> {
        let mut module = self.copy()?;
        let forward = module.function(&request.function)?.in_mode(request, Mode::Forward);
        let slope = module.differentiate(&Request { name: "adjoin.slope".to_owned(), ..forward })?;
        let mut outer = Request { active_result: false, options: request.options, ..slope.function.request() };
        for (activity, role) in outer.activities.iter_mut().zip(slope.roles()) {
            if matches!(role, Role::Primal(index) | Role::Shadow(index) if !slope.has_shadow(index)) {
                *activity = Activity::Const;
            }
        }
        let gradient = module.differentiate(&Request { name: "adjoin.curvature".to_owned(), ..outer })?;
        let [inputs, _] = module.inputs_and_outputs(&slope)?;
        Ok(Hessian { gradient_of_slope: module.compile(&gradient)?, slope, inputs })
    }
}

impl Hessian {
    /// The Hessian at a point times a direction, from one run. Each list has one entry for each parameter.
    pub fn hvp(&self, at: &[Value], direction: &[Option<Value>], shadows: Option<&[Option<Value>]>) -> Result<Hvp> {
        let (direction, shadows) = (self.slope.shadows(at, Some(direction))?, self.slope.shadows(at, shadows)?);
        let roles = self.slope.roles();
        let argument_and_seed = |role: &Role| match *role {
            Role::Shadow(index) => (direction[index].as_ref().unwrap_or(&at[index]).clone(), shadows[index].clone()),
            Role::Primal(index) | Role::Adjoint(index) => (at[index].clone(), None),
            Role::Result => (0.0.into(), Some(1.0.into())),
        };
        let (point, seeds): (Vec<_>, Vec<_>) = roles.iter().map(argument_and_seed).unzip();
        let evaluation = self.gradient_of_slope.evaluate(&point, Some(&seeds))?;

        // The slope is the gradient times the direction.
        let mut hvp = Hvp { value: evaluation.value, gradient: vec![None; at.len()], product: vec![None; at.len()] };
        for (role, adjoint) in roles.into_iter().zip(evaluation.adjoints) {
            match role {
                Role::Primal(index) => hvp.product[index] = adjoint,
                Role::Shadow(index) => hvp.gradient[index] = adjoint,
                Role::Adjoint(_) | Role::Result => {}
            }
        }
        Ok(hvp)
    }

    /// The matrix at a point, from one run for each active float that the function may read.
    pub fn at(&self, at: &[Value], shadows: Option<&[Option<Value>]>) -> Result<Matrix> {
        let zeros = Along::zeros(&self.slope, at)?;
        let rows = self.slope.entries(at, false, self.inputs.iter().copied());
        let row = |&entry| {
            let parameters = self.hvp(at, &zeros.clone().with(entry, 1.0).parameters, shadows)?.product;
            let product = Along { result: 0.0, parameters };
            Ok(rows.iter().map(|&column| product.get(column)).collect())
        };
        Ok(Matrix { numbers: rows.iter().map(row).collect::<Result<_>>()?, columns: rows.clone(), rows })
    }
}
