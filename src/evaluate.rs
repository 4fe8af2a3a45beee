//! Runs a gradient on values whose types are known only at run time.

use std::slice;

use adjoin_passes::{Activity, Element, Mode};

use crate::error::{Error, Result};
use crate::jit::{Argument, Compiled, GuardedArray, Number};
use crate::module::{Derivative, Role};
use crate::signature::Type;

/// The value of one parameter. Its numbers are converted to the type that the function uses.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// A number. For a pointer, such as a Fortran scalar, it stands for an array of one.
    Scalar(Number),
    /// What a pointer points to.
    Array(Vec<Number>),
}

/// The outcome of [`Compiled::evaluate`]. Both lists have one entry for each parameter.
#[derive(Clone, Debug, PartialEq)]
pub struct Evaluation {
    /// What the function returned, unless that is `void`.
    pub value: Option<Number>,
    /// The arguments after the call.
    pub arguments: Vec<Value>,
    /// The adjoints after the call, with `None` for constants and for arrays of integers.
    pub adjoints: Vec<Option<Value>>,
}

impl Value {
    /// The numbers, of which a scalar has one.
    pub fn numbers(&self) -> &[Number] {
        match self {
            Self::Scalar(number) => slice::from_ref(number),
            Self::Array(numbers) => numbers,
        }
    }

    /// A value of the same shape that holds `numbers`.
    pub(crate) fn refilled(&self, numbers: impl IntoIterator<Item = Number>) -> Self {
        let mut numbers = numbers.into_iter().take(self.numbers().len());
        match self {
            Self::Scalar(old) => Self::Scalar(numbers.next().unwrap_or(*old)),
            Self::Array(_) => Self::Array(numbers.collect()),
        }
    }
}

impl<T: Into<Number>> From<T> for Value {
    fn from(number: T) -> Self {
        Self::Scalar(number.into())
    }
}

impl<T: Into<Number>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(numbers: I) -> Self {
        Self::Array(numbers.into_iter().map(Into::into).collect())
    }
}

/// The derivatives of everything in one direction, before or after a call.
#[derive(Clone)]
pub(crate) struct Along {
    pub result: f64,
    /// Has an entry just where [`Derivative::has_shadow`] holds.
    pub parameters: Vec<Option<Value>>,
}

pub(crate) struct Run {
    pub value: Option<Number>,
    pub arguments: Vec<Value>,
    pub derivatives: Vec<Along>,
}

/// An argument in the form that the code takes it.
enum Storage {
    Number(Number),
    Array(GuardedArray),
}

impl Storage {
    fn argument(&mut self) -> Argument<'_> {
        match self {
            Self::Number(number) => (*number).into(),
            Self::Array(array) => array.argument(),
        }
    }

    fn read_as(&mut self, shape: &Value) -> Value {
        match self {
            Self::Number(number) => Value::Scalar(*number),
            Self::Array(array) => shape.refilled(array.numbers()),
        }
    }
}

impl Compiled {
    /// Runs the gradient at a point, with a seed of 1.
    ///
    /// `at` has one entry for each parameter. So has `shadows`, if it is given: the adjoints before the
    /// call, which seed the function's outputs. They are zero by default. Each array is copied to just
    /// before an inaccessible page, so a function that runs past its end kills the process with `SIGSEGV`.
    ///
    /// ```
    /// use adjoin::{Language, Module, Value};
    ///
    /// let source = "float dot(const float *x, const int *k) { return x[0] * k[0] + x[1] * k[1]; }";
    /// let mut module = Module::from_source(source, Language::C)?;
    /// let derivative = module.differentiate(&module.function("dot")?.request())?;
    /// let at = [Value::from_iter([0.5, 2.0]), Value::from_iter([3, 4])];
    /// let evaluation = module.compile(&derivative)?.evaluate(&at, None)?;
    /// assert_eq!(evaluation.adjoints, [Some(Value::from_iter([3.0, 4.0])), None]);
    /// # Ok::<(), adjoin::Error>(())
    /// ```
    pub fn evaluate(&self, at: &[Value], shadows: Option<&[Option<Value>]>) -> Result<Evaluation> {
        let derivative = &self.derivative;
        if derivative.request.mode != Mode::Reverse {
            return Err(Error::NotReverse { name: derivative.function.symbol.clone() });
        }
        let mut run = self.run(at, &[Along { result: 1.0, parameters: derivative.shadows(at, shadows)? }])?;
        Ok(Evaluation {
            value: run.value,
            arguments: run.arguments,
            adjoints: run.derivatives.swap_remove(0).parameters,
        })
    }

    /// Runs the derivative in either mode. The seeds are repeated if they are fewer than its width.
    pub(crate) fn run(&self, at: &[Value], seeds: &[Along]) -> Result<Run> {
        let (derivative, roles) = (&self.derivative, self.derivative.directed_roles());
        let mut derivatives: Vec<_> = seeds.iter().cycle().take(derivative.width as usize).cloned().collect();
        let store = |&(role, direction): &(Role, usize)| {
            let Along { result, parameters } = &derivatives[direction];
            match role {
                Role::Primal(index) => self.store(index, &at[index]),
                // Integers have no derivatives, and their shadow mirrors them.
                Role::Shadow(index) => self.store(index, parameters[index].as_ref().unwrap_or(&at[index])),
                Role::Adjoint(index) => self.store_array(index, parameters[index].as_ref().unwrap_or(&at[index])),
                Role::Result if derivative.request.mode == Mode::Reverse => Ok(Storage::Number(Number::Float(*result))),
                Role::Result => {
                    let bits = if derivative.primal.result == Some(Type::Float) { 32 } else { 64 };
                    let place = GuardedArray::new(&[Number::Float(0.0)], Element::Float { bits });
                    Ok(Storage::Array(place.expect("zero is a float")))
                }
            }
        };
        let mut storage = roles.iter().map(store).collect::<Result<Vec<_>>>()?;
        let value = self.call(&mut storage.iter_mut().map(Storage::argument).collect::<Vec<_>>())?;

        let mut arguments = Vec::new();
        for ((role, direction), stored) in roles.into_iter().zip(&mut storage) {
            let Along { result, parameters } = &mut derivatives[direction];
            match role {
                Role::Primal(index) => arguments.push(stored.read_as(&at[index])),
                Role::Shadow(index) | Role::Adjoint(index) => {
                    parameters[index] = parameters[index].as_ref().map(|shape| stored.read_as(shape));
                }
                Role::Result => *result = stored.read_as(&0.0.into()).numbers()[0].as_f64(),
            }
        }
        Ok(Run { value, arguments, derivatives })
    }

    /// Runs the original function, and returns its result and the arguments after the call.
    pub fn evaluate_primal(&self, at: &[Value]) -> Result<(Option<Number>, Vec<Value>)> {
        self.derivative.primal.expect_arguments("values", at.len())?;
        let storage = at.iter().enumerate().map(|(index, value)| self.store(index, value));
        let mut storage = storage.collect::<Result<Vec<_>>>()?;
        let value = self.call_primal(&mut storage.iter_mut().map(Storage::argument).collect::<Vec<_>>())?;
        Ok((value, storage.iter_mut().zip(at).map(|(stored, shape)| stored.read_as(shape)).collect()))
    }

    fn store(&self, index: usize, value: &Value) -> Result<Storage> {
        match (&self.derivative.primal.parameters[index].kind, value) {
            (Type::Pointer, _) => self.store_array(index, value),
            (_, Value::Array(_)) => {
                Err(self.derivative.unsuitable(index, "takes a number, but got an array".to_owned()))
            }
            (&Type::Integer { bits, .. }, Value::Scalar(number)) => {
                let integer = number.as_integer(bits).map_err(|problem| self.derivative.unsuitable(index, problem))?;
                Ok(Storage::Number(Number::Integer(integer)))
            }
            (_, Value::Scalar(number)) => Ok(Storage::Number(Number::Float(number.as_f64()))),
        }
    }

    fn store_array(&self, index: usize, value: &Value) -> Result<Storage> {
        self.derivative.array_of(index, value).map(Storage::Array)
    }
}

impl Derivative {
    /// The type of a parameter's numbers, whether they come by value or through a pointer.
    pub(crate) fn element(&self, index: usize) -> Element {
        match self.primal.parameters[index].kind {
            Type::Integer { bits, .. } => Element::Integer { bits },
            Type::Float => Element::Float { bits: 32 },
            Type::Double => Element::Float { bits: 64 },
            Type::Pointer | Type::Other { .. } => self.report.elements[index],
        }
    }

    pub(crate) fn array_of(&self, index: usize, value: &Value) -> Result<GuardedArray> {
        let element = Some(self.element(index)).filter(|&element| element != Element::Integer { bits: 1 });
        let array = GuardedArray::new(value.numbers(), element.unwrap_or(Element::Integer { bits: 8 }));
        array.map_err(|problem| self.unsuitable(index, problem))
    }

    pub(crate) fn has_shadow(&self, index: usize) -> bool {
        self.request.activities[index] != Activity::Const && !matches!(self.element(index), Element::Integer { .. })
    }

    /// Checks the given shadows, and fills in zeros. The result has an entry just where there is a derivative.
    pub(crate) fn shadows(&self, at: &[Value], shadows: Option<&[Option<Value>]>) -> Result<Vec<Option<Value>>> {
        self.primal.expect_arguments("values", at.len())?;
        self.primal.expect_arguments("shadows", shadows.map_or(at.len(), <[_]>::len))?;
        let initial = |(index, value): (usize, &Value)| {
            let length = value.numbers().len();
            let problem = match (shadows.and_then(|shadows| shadows[index].as_ref()), self.has_shadow(index)) {
                (None, true) => return Ok(Some(value.refilled(vec![Number::Float(0.0); length]))),
                (Some(shadow), true) if shadow.numbers().len() == length => {
                    return Ok(Some(value.refilled(shadow.numbers().iter().copied())));
                }
                (Some(shadow), true) => format!("has {length} elements, but its shadow has {}", shadow.numbers().len()),
                (Some(shadow), false) if shadow.numbers().iter().any(|number| number.as_f64() != 0.0) => {
                    "is constant, so it takes no shadow".to_owned()
                }
                (_, false) => return Ok(None),
            };
            Err(self.unsuitable(index, problem))
        };
        at.iter().enumerate().map(initial).collect()
    }

    fn unsuitable(&self, index: usize, problem: String) -> Error {
        Error::Argument { parameter: self.primal.describe_parameter(index), problem }
    }
}
