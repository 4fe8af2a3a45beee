//! The notation that derivative rules are written in.

use crate::ir::{Builder, FloatKind, FloatTest, Op, Target, Value, types_of};
use crate::runtime;

/// One step of applying a partial derivative.
#[derive(Clone, Copy)]
pub enum Scale {
    Times(Value),
    Over(Value),
}

/// How much a result changes with one operand.
#[derive(Clone, Copy)]
pub enum Partial {
    Zero,
    One,
    MinusOne,
    /// A tangent meets `first` and then `second`, and an adjoint meets them in the other order. Their product is never
    /// formed, since it may be out of range where both the tangent and the adjoint are not.
    Scaled {
        first: Scale,
        second: Option<Scale>,
        /// Whether the function levels off far out, so that it has no slope where its operand's has overflowed.
        levels_off: bool,
    },
}

impl Partial {
    /// A second factor, which is applied after the first, since their product could leave the range.
    pub fn then(self, factor: Expression) -> Self {
        let Self::Scaled { first, second: None, levels_off } = self else { panic!("a partial has two factors") };
        Self::Scaled { first, second: Some(Scale::Times(factor.value)), levels_off }
    }

    pub fn levelling_off(self) -> Self {
        let Self::Scaled { first, second, .. } = self else { return self };
        Self::Scaled { first, second, levels_off: true }
    }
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
        Partial::Scaled { first: Scale::Times(self.value), second: None, levels_off: false }
    }

    pub fn over(self) -> Partial {
        Partial::Scaled { first: Scale::Over(self.value), second: None, levels_off: false }
    }

    pub fn fraction_bits(self) -> u32 {
        self.value.ty().float_kind().expect("it is a float").fraction_bits()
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

    pub fn is_below(self, number: f64) -> Value {
        self.test(FloatTest::LLVMRealOLT, self.constant(number))
    }

    pub fn is_above(self, number: f64) -> Value {
        self.test(FloatTest::LLVMRealOGT, self.constant(number))
    }

    pub fn unless(self, condition: Value, other: Self) -> Self {
        self.with(self.builder.select(condition, other.value, self.value))
    }

    /// A divisor that is one more where the condition holds. LLVM would move a division into the arms of a select,
    /// where it traps.
    pub fn raised_where(self, condition: Value) -> Self {
        self + self.constant(0.0).unless(condition, self.constant(1.0))
    }

    pub fn nonzero(self) -> Self {
        self.raised_where(self.is(0.0))
    }

    /// The quotient, or zero where the divisor is.
    pub fn divided_or_zero(self, divisor: Self) -> Self {
        let is_zero = divisor.is(0.0);
        self.zero_where(is_zero) / divisor.raised_where(is_zero)
    }

    pub fn at_most(self, bound: f64) -> Self {
        self.intrinsic("minnum", &[self.constant(bound)])
    }

    pub fn intrinsic(self, name: &str, others: &[Self]) -> Self {
        let mut overloads = vec![self.value.ty()];
        overloads.extend(others.iter().map(|other| other.value.ty()).filter(|&ty| ty != self.value.ty()));
        let callee = self.builder.module.intrinsic(&format!("llvm.{name}"), &overloads);
        let arguments: Vec<_> = [self].iter().chain(others).map(|operand| operand.value).collect();
        self.with(self.builder.call(callee, &arguments))
    }

    /// LLVM's intrinsic of that name.
    pub fn apply(self, name: &str) -> Self {
        self.intrinsic(name, &[])
    }

    /// A function of libm or of the runtime's models, after any integer arguments.
    pub fn library(self, name: &str, leading: &[Value]) -> Self {
        let (module, ty) = (self.builder.module, self.value.ty());
        let suffix = match ty.float_kind() {
            Some(FloatKind::Float) => "f",
            Some(FloatKind::Double) => "",
            Some(FloatKind::Extended) => "l",
            Some(FloatKind::Quad) if module.target() == Target::X86_64 => "f128",
            Some(FloatKind::Quad) => "l",
            _ => {
                let wide = self.with(self.builder.resize_float(self.value, FloatKind::Float.ty(module)));
                return self.with(self.builder.resize_float(wide.library(name, leading).value, ty));
            }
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
