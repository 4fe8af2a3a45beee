//! A function's parameters and result, as plain data.

use std::fmt;

use adjoin_passes::{Activity, Mode, Options, Request};
use inkwell::attributes::AttributeLoc;
use inkwell::types::{BasicType, BasicTypeEnum};
use inkwell::values::FunctionValue;

use crate::error::{Error, Result};
use crate::{llvm, names};

/// The type of a parameter or a result in the IR.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    /// An integer of at most 64 bits, or a boolean.
    Integer {
        /// The width.
        bits: u32,
        /// The IR tells only for booleans and for types narrower than `int`.
        unsigned: bool,
    },
    /// `float`.
    Float,
    /// `double`.
    Double,
    /// A pointer, a C++ reference, or a Fortran argument.
    Pointer,
    /// Anything else: a struct, a vector, or a float of another width.
    Other {
        /// The type as the IR spells it.
        ir: String,
        /// Whether any part of it is a float.
        holds_floats: bool,
    },
}

/// One parameter of a function in the IR, where a struct may have become several, or a pointer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// The name, which is empty if the compiler kept none.
    pub name: String,
    /// The type.
    pub kind: Type,
}

/// A function that was found in a [`Module`](crate::Module).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// The name that it was looked up by.
    pub name: String,
    /// Its symbol, which may be mangled.
    pub symbol: String,
    /// Its parameters, in order.
    pub parameters: Vec<Parameter>,
    /// Its result, unless that is `void`.
    pub result: Option<Type>,
}

impl Type {
    fn new(ir: BasicTypeEnum, unsigned: bool) -> Self {
        match ir {
            BasicTypeEnum::IntType(integer) if integer.get_bit_width() <= 64 => {
                Self::Integer { bits: integer.get_bit_width(), unsigned: unsigned || integer.get_bit_width() == 1 }
            }
            BasicTypeEnum::FloatType(float) if float == float.get_context().f32_type() => Self::Float,
            BasicTypeEnum::FloatType(float) if float == float.get_context().f64_type() => Self::Double,
            BasicTypeEnum::PointerType(_) => Self::Pointer,
            _ => Self::Other { ir: ir.print_to_string().to_string(), holds_floats: holds_floats(ir) },
        }
    }

    /// Whether a value of this type can have an adjoint.
    pub fn holds_floats(&self) -> bool {
        matches!(self, Self::Float | Self::Double | Self::Other { holds_floats: true, .. })
    }
}

fn holds_floats(ir: BasicTypeEnum) -> bool {
    match ir {
        BasicTypeEnum::FloatType(_) => true,
        BasicTypeEnum::IntType(_) | BasicTypeEnum::PointerType(_) => false,
        BasicTypeEnum::ArrayType(array) => holds_floats(array.get_element_type()),
        BasicTypeEnum::VectorType(vector) => holds_floats(vector.get_element_type()),
        BasicTypeEnum::ScalableVectorType(vector) => holds_floats(vector.get_element_type()),
        BasicTypeEnum::StructType(fields) => fields.get_field_types_iter().any(holds_floats),
    }
}

impl Function {
    pub(crate) fn new(name: &str, function: FunctionValue) -> Self {
        let type_at = |place, ir| Type::new(ir, llvm::attribute(function, place, "zeroext").is_some());
        let parameters = function.get_param_iter().zip(0..).map(|(parameter, index)| Parameter {
            name: parameter.get_name().to_string_lossy().into_owned(),
            kind: type_at(AttributeLoc::Param(index), parameter.get_type().as_basic_type_enum()),
        });
        Self {
            name: name.to_owned(),
            symbol: function.get_name().to_string_lossy().into_owned(),
            parameters: parameters.collect(),
            result: function.get_type().get_return_type().map(|ir| type_at(AttributeLoc::Return, ir)),
        }
    }

    /// A request for the gradient `NAME_grad`, in which floats are `Out`, pointers `Dup` and the rest `Const`.
    ///
    /// Change its fields for anything else:
    ///
    /// ```
    /// use adjoin::{Activity, Language, Module, Request};
    ///
    /// let module = Module::from_source("double scale(double a, double x) { return a * x; }", Language::C)?;
    /// let usual = module.function("scale")?.request();
    /// assert_eq!(usual.name, "scale_grad");
    /// assert_eq!(usual.activities, [Activity::Out, Activity::Out]);
    /// let in_x_alone = Request { activities: vec![Activity::Const, Activity::Out], ..usual };
    /// # Ok::<(), adjoin::Error>(())
    /// ```
    pub fn request(&self) -> Request {
        let activity = |parameter: &Parameter| match &parameter.kind {
            Type::Pointer => Activity::Dup,
            kind if kind.holds_floats() => Activity::Out,
            _ => Activity::Const,
        };
        Request {
            function: self.symbol.clone(),
            name: format!("{}_grad", names::identifier(&self.name)),
            mode: Mode::Reverse,
            activities: self.parameters.iter().map(activity).collect(),
            active_result: self.returns_floats(),
            options: Options::default(),
        }
    }

    pub(crate) fn returns_floats(&self) -> bool {
        self.result.as_ref().is_some_and(Type::holds_floats)
    }

    /// The usual request in either mode. In forward mode that is `NAME_jvp`, and floats are `Dup`.
    pub fn request_in(&self, mode: Mode) -> Request {
        let request = self.in_mode(&self.request(), mode);
        match mode {
            Mode::Reverse => request,
            Mode::Forward => Request { name: format!("{}_jvp", names::identifier(&self.name)), ..request },
        }
    }

    /// A request with the same active parameters. The modes differ in how they take floats by value.
    pub(crate) fn in_mode(&self, request: &Request, mode: Mode) -> Request {
        let mut request = Request { mode, ..request.clone() };
        for (activity, parameter) in request.activities.iter_mut().zip(&self.parameters) {
            if *activity != Activity::Const && parameter.kind.holds_floats() {
                *activity = if mode == Mode::Forward { Activity::Dup } else { Activity::Out };
            }
        }
        request
    }

    /// How messages refer to a parameter: by its position, counted from one, and by its name.
    pub fn describe_parameter(&self, index: usize) -> String {
        match self.parameters[index].name.as_str() {
            "" => format!("parameter {}", index + 1),
            name => format!("parameter {} (`{name}`)", index + 1),
        }
    }

    /// A parameter's name, or `argN` if it has none.
    pub fn parameter_name(&self, index: usize) -> String {
        match self.parameters[index].name.as_str() {
            "" => format!("arg{}", index + 1),
            name => name.to_owned(),
        }
    }

    /// Catches the mistakes that the signature alone shows.
    pub(crate) fn validate(&self, request: &Request) -> Result<()> {
        let (expected, found) = (self.parameters.len(), request.activities.len());
        if expected != found {
            return Err(Error::ActivityCount { signature: self.to_string(), expected, found });
        }
        for (index, (parameter, activity)) in self.parameters.iter().zip(&request.activities).enumerate() {
            let problem = match (activity, &parameter.kind, request.mode) {
                (Activity::Out, _, Mode::Forward) => "cannot be `out` in forward mode: make it `dup`",
                (Activity::Out, Type::Pointer, _) => "is a pointer, so it cannot be `out`: make it `dup`",
                (Activity::Out, Type::Integer { .. }, _) => "is an integer, so it cannot be `out`: make it `const`",
                (Activity::Dup, Type::Float | Type::Double, Mode::Reverse) => {
                    "is a float passed by value, so it cannot be `dup`: make it `out`"
                }
                _ => continue,
            };
            return Err(Error::Activity { parameter: self.describe_parameter(index), problem });
        }
        Ok(())
    }

    pub(crate) fn expect_arguments(&self, what: &'static str, found: usize) -> Result<()> {
        match self.parameters.len() {
            expected if expected == found => Ok(()),
            expected => Err(Error::ArgumentCount { what, signature: self.to_string(), expected, found }),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Integer { bits, .. } => write!(f, "i{bits}"),
            Self::Float => f.write_str("float"),
            Self::Double => f.write_str("double"),
            Self::Pointer => f.write_str("ptr"),
            Self::Other { ir, .. } => f.write_str(ir),
        }
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let describe = |Parameter { name, kind }: &Parameter| format!("{kind} {name}").trim_end().to_owned();
        let parameters: Vec<_> = self.parameters.iter().map(describe).collect();
        write!(f, "{}({})", names::readable(&self.symbol), parameters.join(", "))
    }
}
