//! Reals, integers and conditions.

use super::{Features, Generator};
use crate::ast::*;

impl Generator {
    fn leaf(&mut self) -> Real {
        let Features { views, cells, list, odd_loops, inactive, far_effects, far_keeps, wide, .. } = self.features;
        choose! { self:
            3 => Real::Constant(self.random.i16(10..150) * if self.random.bool() { 1 } else { -1 }),
            2 => Real::Parameter,
            20 => Real::Load(Box::new(self.place())),
            3 => Real::Read(Box::new(self.view(0)), self.index()),
            4 if views => Real::Read(Box::new(View::Variable(self.one_of_two())), self.index()),
            5 if cells => Real::Cell(Box::new(self.plain_integer())),
            4 if list => Real::ListValue,
            5 if inactive => Real::Wind,
            6 if inactive || far_effects => Real::Noise,
            5 if far_keeps => Real::Kept(self.index()),
            1 if wide => Real::Half(self.index()),
            1 if odd_loops && self.loops > 0 => Real::Decaying(self.counter()),
            1 => Real::FromInteger(Box::new(self.plain_integer())),
        }
    }

    pub(super) fn real(&mut self, size: u8) -> Real {
        let Some(smaller) = size.checked_sub(1) else { return self.leaf() };
        choose! { self:
            4 => self.leaf(),
            5 => Real::Unary(self.unary(), Box::new(self.real(smaller))),
            12 => Real::Binary(self.binary(), Box::new([self.real(smaller), self.real(smaller)])),
            1 => Real::Select(Box::new(self.condition(0)), Box::new([self.real(smaller), self.leaf()])),
        }
    }

    fn unary(&mut self) -> Unary {
        let Features { floats, bits, .. } = self.features;
        choose! { self:
            1 => Unary::Negate,
            3 => Unary::Sine,
            2 => Unary::Cosine,
            1 => Unary::Tanh,
            1 => Unary::Gaussian,
            2 => Unary::Root,
            1 => Unary::Logarithm,
            1 => Unary::Absolute,
            2 if floats => Unary::FloatSine,
            3 if self.features.wide => Unary::LongSine,
            6 if floats && bits => Unary::ThroughPair,
            6 if bits => Unary::ThroughBits,
        }
    }

    fn binary(&mut self) -> Binary {
        choose! { self:
            8 => Binary::Add,
            5 => Binary::Subtract,
            12 => Binary::Multiply,
            3 => Binary::Divide,
            1 => Binary::Maximum,
            1 => Binary::Minimum,
            1 => Binary::Power,
            1 => Binary::Angle,
            3 if self.features.floats => Binary::FloatMultiply,
            3 if self.features.wide => Binary::LongMultiply,
            1 if self.features.wide => Binary::QuadAdd,
        }
    }

    pub(super) fn plain_integer(&mut self) -> Integer {
        choose! { self:
            3 => Integer::Constant(self.random.u8(..LENGTH)),
            1 => Integer::Parameter,
            5 if self.loops > 0 => Integer::Counter(self.counter()),
            1 if self.loops > 0 => Integer::LongCounter(0),
            2 if self.features.inactive => Integer::Gusts,
            2 if self.features.addresses => Integer::Tag(self.one_of_two()),
            2 if self.features.structs => Integer::Field(self.shape()),
            1 => Integer::Load(Box::new(IntegerPlace::Variable(self.one_of_two()))),
        }
    }

    pub(super) fn integer(&mut self, size: u8) -> Integer {
        let Some(smaller) = size.checked_sub(1) else { return self.plain_integer() };
        choose! { self:
            3 => self.plain_integer(),
            2 => Integer::Load(Box::new(self.integer_place())),
            1 => Integer::FromReal(Box::new(Real::Load(Box::new(Place::Variable(self.one_of_two()))))),
            4 => {
                let operator = ["+", "-", "*", "^"][self.random.usize(..4)];
                Integer::Binary(operator, Box::new([self.integer(smaller), self.integer(smaller)]))
            },
        }
    }

    pub(super) fn condition(&mut self, size: u8) -> Condition {
        choose! { self:
            6 => Condition::Less(Box::new([self.real(size), self.leaf()])),
            2 => Condition::Odd(self.integer(1)),
            2 => Condition::Below(self.plain_integer(), self.random.u8(1..MAX_TRIPS)),
            1 if size > 0 => Condition::Both(Box::new([self.condition(0), self.condition(0)])),
            1 if size > 0 => Condition::Either(Box::new([self.condition(0), self.condition(0)])),
        }
    }
}
