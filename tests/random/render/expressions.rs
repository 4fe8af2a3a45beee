//! Reals, integers and conditions.

use super::FunctionWriter;
use super::growth::Growth;
use super::locals::Local;
use crate::ast::*;
use crate::kinds::Kind;

impl FunctionWriter<'_> {
    /// A value to store: it exceeds what is in memory by a constant at most. Linear code stays linear.
    pub(super) fn tame(&mut self, real: &Real) -> String {
        let (Growth { constant, slope }, text) = (Growth::of(real), self.real(real));
        match slope.max(constant / 2.0) {
            ..=1.0 => text,
            factor @ ..=8.0 => format!("{:.2} * {text}", (100.0 / factor).floor() / 100.0),
            _ => format!("sin({text})"),
        }
    }

    /// A value whose size does not depend on what is in memory.
    pub(super) fn bounded(&mut self, real: &Real) -> String {
        if Growth::of(real).slope == 0.0 { self.real(real) } else { format!("sin({})", self.real(real)) }
    }

    pub(super) fn real(&mut self, real: &Real) -> String {
        match real {
            Real::Constant(hundredths) => format!("{:.2}", f64::from(*hundredths) / 100.0),
            Real::Parameter => "s".into(),
            Real::Load(place) => self.place(place),
            Real::Read(view, index) => format!("{}[{}]", self.view(view), self.index(index)),
            Real::Cell(which) => format!("cell_value(&{})", self.one_of_two(Local::Cells, which)),
            Real::ListValue => format!("list_value({})", self.local(Local::List)),
            Real::Wind => format!("p{}_wind", self.program.seed),
            Real::Noise => format!("{}.level", self.local(Local::Noise)),
            Real::Kept(index) => {
                self.usage.sends_active_data = true;
                format!("far_read({})", self.index(index))
            }
            Real::Half(index) => format!("(double)halves[{}]", self.index(index)),
            Real::Decaying(level) => self.local(Local::Decaying(*level)),
            Real::FromInteger(integer) => format!("(0.125 * ({} & 7))", self.integer(integer)),
            Real::Unary(operation, operand) => {
                self.usage.has_single_precision |= matches!(operation, Unary::FloatSine | Unary::ThroughPair);
                let x = self.real(operand);
                match operation {
                    Unary::LongSine => self.usage.note(Kind::MixedFloats),
                    Unary::ThroughPair => self.usage.note(Kind::StructsByValue),
                    _ => {}
                }
                match operation {
                    Unary::Negate => format!("(- {x})"),
                    Unary::Sine => format!("sin({x})"),
                    Unary::Cosine => format!("cos({x})"),
                    Unary::Tanh => format!("tanh({x})"),
                    Unary::Gaussian => format!("exp(-square({x}))"),
                    Unary::Root => format!("sqrt(1 + square({x}))"),
                    Unary::Logarithm => format!("log(1 + square({x}))"),
                    Unary::Absolute => format!("fabs({x})"),
                    Unary::FloatSine => format!("sinf({x})"),
                    Unary::LongSine => format!("sinl({x})"),
                    Unary::ThroughPair => format!("negate_pair((Pair){{n, {x}}}).single"),
                    Unary::ThroughBits => format!("flip_sign({x})"),
                }
            }
            Real::Binary(operation, operands) => {
                self.usage.has_single_precision |= *operation == Binary::FloatMultiply;
                if matches!(operation, Binary::LongMultiply | Binary::QuadAdd) {
                    self.usage.note(Kind::MixedFloats);
                }
                let [x, y] = operands.each_ref().map(|operand| self.real(operand));
                match operation {
                    Binary::Add => format!("({x} + {y})"),
                    Binary::Subtract => format!("({x} - {y})"),
                    Binary::Multiply => format!("({x} * {y})"),
                    Binary::Divide => format!("({x} / (1 + square({y})))"),
                    Binary::Maximum => format!("fmax({x}, {y})"),
                    Binary::Minimum => format!("fmin({x}, {y})"),
                    Binary::Power => format!("pow(1.5 + sin({x}), cos({y}))"),
                    Binary::Angle => format!("atan2({x}, 1 + square({y}))"),
                    Binary::FloatMultiply => format!("((float){x} * (float){y})"),
                    Binary::LongMultiply => format!("((long double){x} * {y})"),
                    Binary::QuadAdd => format!("(double)((__float128){x} + {y})"),
                }
            }
            Real::Select(condition, options) => {
                format!("({} ? {} : {})", self.condition(condition), self.real(&options[0]), self.real(&options[1]))
            }
        }
    }

    pub(super) fn integer(&mut self, integer: &Integer) -> String {
        match integer {
            Integer::Constant(value) => format!("{value}u"),
            Integer::Parameter => "(unsigned)n".into(),
            Integer::Counter(level) => format!("(unsigned){}", self.local(Local::Counter(*level))),
            Integer::LongCounter(level) => format!("(unsigned){}", self.local(Local::LongCounter(*level))),
            Integer::Gusts => format!("(p{}_gusts >> 28)", self.program.seed),
            Integer::Tag(number) => format!("(unsigned)({} & 7)", self.local(Local::Handle(*number))),
            Integer::Field(shape) => format!("(unsigned){}.k", self.local(Local::Struct(*shape))),
            Integer::Load(place) => self.integer_place(place),
            Integer::FromReal(real) => format!("(unsigned)(4.37 + 3 * sin({}))", self.real(real)),
            Integer::Binary(operator, operands) => {
                format!("({} {operator} {})", self.integer(&operands[0]), self.integer(&operands[1]))
            }
        }
    }

    pub(super) fn condition(&mut self, condition: &Condition) -> String {
        match condition {
            // Without the offset, two roundings of one value could tie, and builds could take different paths.
            Condition::Less(sides) => format!("{} < {} + 0.0137", self.real(&sides[0]), self.real(&sides[1])),
            Condition::Odd(integer) => format!("({} & 1)", self.integer(integer)),
            Condition::Below(integer, limit) => format!("{} < {limit}", self.integer(integer)),
            Condition::Both(parts) => format!("({} && {})", self.condition(&parts[0]), self.condition(&parts[1])),
            Condition::Either(parts) => format!("({} || {})", self.condition(&parts[0]), self.condition(&parts[1])),
        }
    }
}
