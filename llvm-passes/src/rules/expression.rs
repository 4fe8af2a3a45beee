//! The notation that derivative rules are written in.

use crate::ir::types_of;
use crate::ir::{Builder, FloatKind, FloatTest, Op, Value};
use crate::runtime;

/// How much a result changes with one operand.
#[derive(Clone, Copy)]
pub enum Partial {
    Zero,
    One,
    MinusOne,
    Times(Value),
    /// One where the condition has the given value, and zero elsewhere.
    Where(Value, bool),
}

/// A value that arithmetic operators write instructions for.
#[derive(Clone, Copy)]
pub struct Expression<'a> {
    pub builder: &'a Builder,
    pub value: Value,
}

impl Expression<'_> {
    pub fn with(self, value: Value) -> Self {
        Self { builder: self.builder, value }
    }

    pub fn constant(self, number: f64) -> Self {
        self.with(self.value.ty().float(number))
    }

    pub fn digits(self, digits: &str) -> Self {
        self.with(self.value.ty().float_from(digits))
    }

    pub fn times(self) -> Partial {
        Partial::Times(self.value)
    }

    pub fn test(self, test: FloatTest, other: Self) -> Value {
        self.builder.compare_floats(test, self.value, other.value)
    }

    pub fn is(self, number: f64) -> Value {
        self.test(FloatTest::LLVMRealOEQ, self.constant(number))
    }

    pub fn zero_where(self, condition: Value) -> Self {
        self.with(self.builder.select(condition, self.value.ty().zero(), self.value))
    }

    pub fn intrinsic(self, name: &str, others: &[Self]) -> Self {
        let mut overloads = vec![self.value.ty()];
        overloads.extend(others.iter().map(|other| other.value.ty()).filter(|&ty| ty != self.value.ty()));
        let callee = self.builder.module.intrinsic(&format!("llvm.{name}"), &overloads);
        let arguments: Vec<_> = [self].iter().chain(others).map(|operand| operand.value).collect();
        self.with(self.builder.call(callee, &arguments))
    }

    pub fn apply(self, name: &str) -> Self {
        self.intrinsic(name, &[])
    }

    /// A function of libm or of the runtime's models, after any integer arguments.
    pub fn library(self, name: &str, leading: &[Value]) -> Self {
        let (module, ty) = (self.builder.module, self.value.ty());
        let suffix = match ty.float_kind() {
            Some(FloatKind::Float) => "f",
            Some(FloatKind::Double) => "",
            _ => "l",
        };
        let arguments = [leading, &[self.value]].concat();
        let signature = ty.function(&types_of(&arguments));
        let name = format!("{name}{suffix}");
        let callee = runtime::model(module, &name).unwrap_or_else(|| module.declare(&name, signature));
        let call = self.builder.call(callee, &arguments);
        call.mark_pure();
        self.with(call)
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $op:ident),*) => {$(
        impl std::ops::$operator for Expression<'_> {
            type Output = Self;
            fn $method(self, other: Self) -> Self {
                self.with(self.builder.binary(Op::$op, self.value, other.value))
            }
        }

        impl std::ops::$operator<f64> for Expression<'_> {
            type Output = Self;
            fn $method(self, other: f64) -> Self {
                std::ops::$operator::$method(self, self.constant(other))
            }
        }

        impl<'a> std::ops::$operator<Expression<'a>> for f64 {
            type Output = Expression<'a>;
            fn $method(self, other: Expression<'a>) -> Expression<'a> {
                std::ops::$operator::$method(other.constant(self), other)
            }
        }
    )*};
}

operators!(Add add FAdd, Sub sub FSub, Mul mul FMul, Div div FDiv);

impl std::ops::Neg for Expression<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        self.with(self.builder.negate(self.value))
    }
}
