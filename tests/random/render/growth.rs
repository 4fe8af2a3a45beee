//! Bounds on expressions, by which the renderer keeps stored values from growing geometrically.

use crate::ast::{Binary, Real, Unary};

/// An expression's magnitude is at most `constant + slope * m`, where `m` bounds all that is in memory.
/// A product of two loads has no finite slope.
#[derive(Clone, Copy)]
pub struct Growth {
    pub constant: f64,
    pub slope: f64,
}

impl Growth {
    pub fn of(real: &Real) -> Self {
        let bounded = |constant| Growth { constant, slope: 0.0 };
        match real {
            Real::Constant(hundredths) => bounded(f64::from(hundredths.abs()) / 100.0),
            Real::FromInteger(_) | Real::Wind | Real::Noise | Real::Half(_) => bounded(1.0),
            Real::Decaying(_) => bounded(3.0),
            Real::Parameter | Real::Load(_) | Real::Read(..) | Real::Cell(_) | Real::ListValue | Real::Kept(_) => {
                Growth { constant: 0.0, slope: 1.0 }
            }
            Real::Unary(operation, operand) => match operation {
                Unary::Sine | Unary::Cosine | Unary::Tanh | Unary::Gaussian | Unary::FloatSine | Unary::LongSine => {
                    bounded(1.0)
                }
                Unary::Root | Unary::Logarithm => Self::of(operand).plus(bounded(1.0)),
                Unary::Negate | Unary::Absolute | Unary::ThroughPair | Unary::ThroughBits => Self::of(operand),
            },
            Real::Binary(operation, operands) => {
                let [left, right] = operands.each_ref().map(Self::of);
                match operation {
                    Binary::Add | Binary::Subtract | Binary::QuadAdd => left.plus(right),
                    Binary::Multiply | Binary::FloatMultiply | Binary::LongMultiply => left.times(right),
                    Binary::Divide => left,
                    Binary::Maximum | Binary::Minimum => left.or(right),
                    Binary::Power => bounded(2.5),
                    Binary::Angle => bounded(1.6),
                }
            }
            Real::Select(_, options) => Self::of(&options[0]).or(Self::of(&options[1])),
        }
    }

    fn plus(self, other: Self) -> Self {
        Growth { constant: self.constant + other.constant, slope: self.slope + other.slope }
    }

    fn or(self, other: Self) -> Self {
        Growth { constant: self.constant.max(other.constant), slope: self.slope.max(other.slope) }
    }

    fn times(self, other: Self) -> Self {
        let slope = match (self.slope > 0.0, other.slope > 0.0) {
            (true, true) => f64::INFINITY,
            (true, false) => self.slope * other.constant,
            (false, _) => other.slope * self.constant,
        };
        Growth { constant: self.constant * other.constant, slope }
    }
}
