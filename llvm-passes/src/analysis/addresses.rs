//! How pointers survive integer arithmetic, and what values an offset may have.

use super::objects::{SCRAMBLED, SOME_DISTANCE};
use super::offsets::Offsets;
use super::points_to::Step;
use super::solver::Solver;
use crate::ir::{Op, Value};
use crate::prepare::BodyId;

/// The bits above these are no part of an address, and may hold a tag.
pub const ADDRESS_BITS: u32 = 47;

impl Solver<'_> {
    pub(super) fn visit_arithmetic(&mut self, step: Step) {
        let at = step.instruction;
        self.visit_hiding(at);
        for (carrier, other) in carriers(at) {
            let between = |low: i64, high: i64| Offsets::ANY.within(low, high).unwrap_or(Offsets::ANY);
            let spare = 64 - ADDRESS_BITS;
            let by = match (at.op(), other.as_integer()) {
                (Op::Add, Some(bytes)) => Offsets::exactly(bytes << spare >> spare),
                (Op::Sub, Some(bytes)) => Offsets::exactly(-(bytes << spare >> spare)),
                (Op::Add, None) => self.number(step.body, other),
                (Op::Sub, None) => self.number(step.body, other).times(-1),
                // The optimiser leaves holes in a mask where it knows the address's bits to be zero.
                (Op::And, Some(mask)) if mask >> (ADDRESS_BITS - 1) & 1 == 1 => {
                    between(-(!mask & ((1 << ADDRESS_BITS) - 1)), 0)
                }
                (Op::And, Some(mask)) => between(1 - (1 << mask.trailing_zeros().min(ADDRESS_BITS)), 0),
                (Op::And, None) => between(Offsets::ANY.low, 0),
                (_, Some(bits)) => {
                    let most = bits & ((1 << ADDRESS_BITS) - 1);
                    between(if at.op() == Op::Xor { -most } else { 0 }, most)
                }
                // The other piece of the same pointer.
                _ if self.read(other).objects().any(|object| !self.facts.origin(object).is_read_only()) => {
                    Offsets::exactly(0)
                }
                _ => self.number(step.body, other).join(Offsets::exactly(0)),
            };
            self.pass(carrier, at, by);
        }
    }

    /// The values that an integer may have.
    pub fn number(&mut self, body: BodyId, value: Value) -> Offsets {
        if let Some(constant) = value.as_integer() {
            return Offsets::exactly(constant);
        }
        if let Some(distance) = self.distance(value) {
            return distance;
        }
        *self.index_facts.entry(value).or_insert_with(|| {
            let facts = self.program.bodies[body].cfg.analyses.integer_facts(value);
            Offsets::new(facts.low.into(), facts.high.into(), facts.multiple, facts.remainder).unwrap_or(Offsets::ANY)
        })
    }

    /// Two pointers into an array are a whole number of elements apart.
    fn distance(&mut self, value: Value) -> Option<Offsets> {
        if value.op() != Op::Sub || !value.operands().all(is_address) {
            return None;
        }
        let (end, start) = (self.read(value.operand(0)), self.read(value.operand(1)));
        let is_vague = |object| object == SCRAMBLED || object == SOME_DISTANCE;
        if !end.objects().chain(start.objects()).all(|object| self.facts.origin(object).is_own() || is_vague(object)) {
            return None;
        }
        let gaps = end
            .iter()
            .filter(|target| !is_vague(target.0))
            .filter_map(|(object, at)| Some(at.minus(start.get(object)?)));
        Some(gaps.fold(Offsets::exactly(0), Offsets::join))
    }
}

pub fn is_address(value: Value) -> bool {
    matches!(value.op(), Op::PtrToInt | Op::PtrToAddr)
}

/// The operands of integer arithmetic whose pointer may survive it, each with the other operand.
pub fn carriers(instruction: Value) -> Vec<(Value, Value)> {
    if !matches!(instruction.op(), Op::Add | Op::Sub | Op::And | Op::Or | Op::Xor) {
        return Vec::new();
    }
    let (left, right) = (instruction.operand(0), instruction.operand(1));
    // A constant with an operation is computed from the address of a global.
    let is_number = right.is_constant() && right.op() == Op::None;
    let keeps_low_bits = |mask: i64| (0..1 << 16).contains(&mask) && mask != 0xff && mask != 0xffff;
    let keeps_only_tag = |mask: i64| keeps_low_bits(mask) || !mask.to_le_bytes().contains(&u8::MAX);
    match instruction.op() {
        Op::Sub if is_address(right) => vec![],
        Op::And if right.as_integer().is_some_and(keeps_only_tag) => vec![],
        Op::Xor if !is_number => vec![],
        Op::Sub => vec![(left, right)],
        _ if is_address(left) || is_number => vec![(left, right)],
        _ if is_address(right) => vec![(right, left)],
        _ => vec![(left, right), (right, left)],
    }
}
