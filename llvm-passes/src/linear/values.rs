//! Linear operations for instructions that compute or move values.

use indexmap::IndexSet;

use super::{Factor, Lineariser, Shape, Slot, Term, undefined};
use crate::analysis::action::{inputs, is_exponent, moves_exponent, nudged, picks_integer};
use crate::analysis::bytes::{
    Source, When, {self},
};
use crate::analysis::{Action, Channels, Step};
use crate::ir::{Builder, FloatKind, IntTest, Op, Value};
use crate::known::library::Effect;
use crate::known::math::{Partial, Rule, Scale};
use crate::model::Mode;

fn factor_of(value: Value) -> Factor {
    let is_finite = value.as_float().is_some_and(f64::is_finite) || matches!(value.op(), Op::SIToFP | Op::UIToFP);
    if is_finite { Factor::Finite(value) } else { Factor::Any(value) }
}

fn factor_for(scale: Scale) -> Factor {
    match scale {
        Scale::Times(factor) => factor_of(factor),
        Scale::Over(divisor) => Factor::Over(divisor),
    }
}

/// Whether each lane of an integer is one whole `float` or `double`.
fn fills_lanes(Slot { value, shape }: Slot) -> bool {
    let is_common = matches!(shape.kind, FloatKind::Float | FloatKind::Double);
    is_common && !shape.in_pieces && value.ty().integer_bits() == Some(8 * shape.kind.width() as u32)
}

/// Whether a bitwise operation is with a constant that leaves all but the top bit of each lane alone.
fn changes_only_sign(at: Value) -> bool {
    let Some((mask, bits @ (32 | 64))) = at.operand(1).as_integer().zip(at.ty().integer_bits()) else { return false };
    let sign = -1 << (bits - 1);
    mask == if at.op() == Op::And { !sign } else { sign }
}

impl Lineariser<'_> {
    pub(super) fn shape(&self, value: Value, kind: FloatKind, in_pieces: bool) -> Shape {
        let size = self.module.stored_size(value.ty());
        if value.ty().float_kind() == Some(kind) {
            return Shape { kind, ty: value.ty(), in_pieces: false };
        }
        let in_pieces = in_pieces || !bytes::holds_whole_floats(size, kind);
        let lanes = if in_pieces { size } else { size.div_ceil(kind.width()) };
        Shape { kind, ty: kind.ty(self.module).with_lanes(lanes as u32), in_pieces }
    }

    pub(super) fn slot(&self, value: Value, kind: FloatKind) -> Option<Slot> {
        let (active, channel) = (self.analysis.active(value), Channels::of(kind));
        active
            .contains(channel)
            .then(|| Slot { value, shape: self.shape(value, kind, active.contains(channel.pieces())) })
    }

    pub(super) fn slots(&self, value: Value) -> Vec<Slot> {
        self.analysis.active(value).kinds().filter_map(|kind| self.slot(value, kind)).collect()
    }

    pub(super) fn same_bytes(&self, value: Value, result: Slot) -> Option<Term> {
        self.slot(value, result.shape.kind)?;
        self.rearranged(&bytes::same_bytes(self.module, value), result.shape)
    }

    fn rearranged(&self, source: &Source, shape: Shape) -> Option<Term> {
        let slot = self.slot(source.value, shape.kind)?;
        let from = |lane| slot.shape.lane_of((*source.bytes.get(shape.byte_of(lane) as usize)?)?);
        let lanes: Vec<_> = (0..shape.ty.lanes()).map(from).collect();
        let in_place = slot.shape.ty == shape.ty && (0..).zip(&lanes).all(|(lane, from)| *from == Some(lane));
        lanes.iter().any(Option::is_some).then(|| Term { lanes: (!in_place).then_some(lanes), ..Term::of(slot) })
    }

    /// `None` if the result's derivative comes from some other kind of operation.
    pub(super) fn terms(&self, step: Step, result: Slot, builder: &Builder) -> Option<Vec<Term>> {
        let mut terms = self.unchecked_terms(step, result, builder)?;
        if self.needs_check(step, result) {
            for term in terms.iter_mut() {
                term.is_checked = true;
            }
        }
        Some(terms)
    }

    /// What has no derivative may still be wiped with the bits that it belongs to. So a tangent or an adjoint is checked
    /// where it leaves the work on integers.
    fn needs_check(&self, step: Step, result: Slot) -> bool {
        let at = step.instruction;
        let is_common = matches!(result.shape.kind, FloatKind::Float | FloatKind::Double);
        if self.module.is_device_code() || !is_common || !self.works_on_bits(at) {
            return false;
        }
        let [onward, back]: [fn(Value) -> Vec<Value>; 2] =
            if self.mode == Mode::Forward { [Value::users, inputs] } else { [inputs, Value::users] };
        let leaves = |next: Value| !self.works_on_bits(next) && self.may_take_derivative(next);
        if !onward(at).into_iter().any(leaves) {
            return false;
        }
        let (mut reached, mut next) = (IndexSet::from([at]), 0);
        while let Some(&value) = reached.get_index(next) {
            if self.may_lack_derivative(value) {
                return true;
            }
            let is_earlier = |other: &Value| self.works_on_bits(*other) && !self.analysis.active(*other).is_empty();
            reached.extend(back(value).into_iter().filter(is_earlier));
            next += 1;
        }
        false
    }

    fn may_take_derivative(&self, value: Value) -> bool {
        match self.mode {
            Mode::Forward => self.actions.contains_key(&value) && value.op() != Op::ICmp,
            Mode::Reverse => !self.analysis.active(value).is_empty(),
        }
    }

    fn works_on_bits(&self, at: Value) -> bool {
        let action = self.actions.get(&at);
        at.ty().integer_bits().is_some()
            && matches!(action, Some(Action::Bitwise | Action::Scramble | Action::Rearrange | Action::Phi))
    }

    fn may_lack_derivative(&self, at: Value) -> bool {
        match self.actions.get(&at) {
            Some(Action::Bitwise) => !changes_only_sign(at),
            Some(Action::Scramble) => !picks_integer(at),
            _ => false,
        }
    }

    fn unchecked_terms(&self, step: Step, result: Slot, builder: &Builder) -> Option<Vec<Term>> {
        let at = step.instruction;
        Some(match step.action {
            _ if let Some(terms) = self.kink_terms(at, result, builder) => terms,
            Action::Math(rule) => self.math_terms(rule, at, builder),
            Action::Rearrange => {
                let term = |source: Source| {
                    let term = self.rearranged(&source, result.shape)?;
                    Some(Term { mask: self.mask(source.when, result, builder), ..term })
                };
                bytes::sources(self.module, at)?.into_iter().filter_map(term).collect()
            }
            Action::Phi if at.operand_count() > 1 => return None,
            Action::Phi | Action::Library(Effect::Identity) => {
                self.same_bytes(at.operand(0), result).into_iter().collect()
            }
            Action::Offset => at.operands().filter_map(|index| self.same_bytes(index, result)).collect(),
            Action::Bitwise if result.shape.kind.width() <= 8 => self.bitwise_terms(result, builder),
            Action::Scramble if picks_integer(at) => {
                let is_first = builder.compare(IntTest::LLVMIntEQ, at, at.operand(0));
                let term = |index| {
                    let term = self.same_bytes(at.operand(index), result)?;
                    Some(Term { mask: self.mask(When::Condition(is_first, index == 0), result, builder), ..term })
                };
                [0, 1].into_iter().filter_map(term).collect()
            }
            Action::Scramble if let Some(bits) = nudged(at) => Vec::from_iter(self.same_bytes(bits, result)),
            Action::Scramble if moves_exponent(at) && fills_lanes(result) => self.exponent_terms(result, builder),
            Action::Bitwise | Action::Scramble => {
                let unknown = Factor::Any(undefined(result.shape.ty));
                let terms = inputs(at).into_iter().filter_map(|input| self.same_bytes(input, result));
                terms.map(|term| Term { factor: unknown, ..term }).collect()
            }
            _ => return None,
        })
    }

    fn math_terms(&self, rule: &Rule, instruction: Value, builder: &Builder) -> Vec<Term> {
        let term = |(operand, partial): (Value, Partial)| {
            let term = Term::of(self.slot(operand, operand.ty().float_kind()?)?);
            Some(match partial {
                Partial::Zero => return None,
                Partial::One => term,
                Partial::MinusOne => Term { factor: Factor::MinusOne, ..term },
                Partial::Scaled { first, second, levels_off } => Term {
                    factor: factor_for(first),
                    second: second.map_or(Factor::One, factor_for),
                    levels_off,
                    ..term
                },
            })
        };
        rule.partials(builder, instruction).into_iter().filter_map(term).collect()
    }

    fn mask(&self, when: When, result: Slot, builder: &Builder) -> Option<(Value, bool)> {
        match when {
            When::Always => None,
            When::Index(index, lane, holds) => {
                Some((builder.compare(IntTest::LLVMIntEQ, index, index.ty().integer(lane.into())), holds))
            }
            When::Condition(condition, holds) if condition.ty().is_vector() => {
                let width = self.module.stored_size(result.value.ty().scalar());
                let picks: Vec<_> = (0..result.shape.ty.lanes())
                    .map(|lane| Some((result.shape.byte_of(lane) / width) as u32))
                    .collect();
                Some((
                    builder.pick_lanes(condition, &picks, result.shape.ty.with_scalar(condition.ty().scalar())),
                    holds,
                ))
            }
            When::Condition(condition, holds) => Some((condition, holds)),
        }
    }

    /// An operand passes through `and`, `or` or `xor` where the other one leaves its magnitude alone,
    /// and not at all where its fraction is wiped. Anything between has no derivative.
    fn bitwise_terms(&self, result: Slot, builder: &Builder) -> Vec<Term> {
        let (at, shape) = (result.value, result.shape);
        if let Some(term) = self.fraction_term(result, builder) {
            return vec![term];
        }
        let bits = if shape.in_pieces { 8 } else { 8 * shape.kind.width() as u32 };
        let lanes_of = |value| builder.cast(Op::BitCast, value, shape.ty.with_scalar(self.module.integer(bits)));
        let fraction = if shape.in_pieces { 0x7f } else { (1i64 << shape.kind.fraction_bits()) - 1 };
        let magnitude = if shape.in_pieces { 0x7f } else { (i64::MAX >> (64 - bits)) & !(fraction >> 1) };
        let term = |(operand, other): (Value, Value)| {
            let term = self.same_bytes(operand, result)?;
            let other = lanes_of(other);
            let lanes_have = |lanes: Value, mask: i64, wanted: i64| {
                let masked = builder.binary(Op::And, lanes, lanes.ty().integer(mask));
                builder.compare(IntTest::LLVMIntEQ, masked, lanes.ty().integer(wanted))
            };
            let has = |mask, wanted| lanes_have(other, mask, wanted);
            let changed =
                if at.op() == Op::Xor { other } else { builder.binary(Op::Xor, lanes_of(operand), lanes_of(at)) };
            let flips = builder.compare(IntTest::LLVMIntSLT, changed, changed.ty().zero());
            let sign = builder.select(flips, shape.ty.float(-1.0), shape.ty.float(1.0));
            let passes = has(magnitude, if at.op() == Op::And { magnitude } else { 0 });
            // Setting every bit is how vector code makes a NaN, whose derivative is as good as any.
            let mut otherwise = undefined(shape.ty);
            if at.op() == Op::Or {
                otherwise = builder.select(has(magnitude, magnitude), shape.ty.float(f64::NAN), otherwise);
            }
            // An operand with no bits here only makes room for the other, as when a struct is packed.
            if at.op() != Op::And {
                otherwise = builder.select(lanes_have(lanes_of(operand), magnitude, 0), shape.ty.zero(), otherwise);
            }
            let factor = factor_of(builder.select(passes, sign, otherwise));
            // The low bits of a fraction are a piece without the sign, so no derivative goes with them.
            let is_wiped = || builder.binary(Op::Or, has(fraction, 0), has(magnitude, 0));
            Some(Term { factor, mask: (at.op() == Op::And).then(|| (is_wiped(), false)), ..term })
        };
        [(at.operand(0), at.operand(1)), (at.operand(1), at.operand(0))].into_iter().filter_map(term).collect()
    }

    /// Adding to a float's exponent scales it, by as much as it would scale one.
    fn exponent_terms(&self, result: Slot, builder: &Builder) -> Vec<Term> {
        let (at, ty) = (result.value, result.shape.ty);
        let term = |index| {
            let (term, other) = (self.same_bytes(at.operand(index), result)?, at.operand(1 - index));
            let one = builder.cast(Op::BitCast, ty.float(1.0), at.ty());
            let scale = builder.cast(Op::BitCast, builder.binary(at.op(), one, other), ty);
            let scales = is_exponent(other) && (index == 0 || at.op() == Op::Add);
            Some(Term { factor: Factor::Any(if scales { scale } else { undefined(ty) }), ..term })
        };
        [0, 1].into_iter().filter_map(term).collect()
    }

    /// A float's fraction under a fixed exponent, as in `frexp`, is that float times a power of two.
    fn fraction_term(&self, result: Slot, builder: &Builder) -> Option<Term> {
        let (at, shape) = (result.value, result.shape);
        let masked = at.operand(0);
        if at.op() != Op::Or || masked.op() != Op::And || !at.operand(1).is_constant() || shape.in_pieces {
            return None;
        }
        let lanes = shape.ty.with_scalar(self.module.integer(8 * shape.kind.width() as u32));
        let mask = Some(masked.operand(1))
            .filter(|mask| mask.is_constant())
            .map(|mask| builder.cast(Op::BitCast, mask, lanes))?;
        let mask_bytes = mask.constant_bytes(self.module)?;
        let width = shape.kind.width() as usize;
        let keeps_fraction = |lane: &[u8]| {
            let bits = lane.iter().rev().fold(0u64, |bits, &byte| bits << 8 | u64::from(byte));
            bits & (u64::MAX >> (65 - 8 * width)) == (1 << shape.kind.fraction_bits()) - 1
        };
        let term =
            self.same_bytes(masked.operand(0), result).filter(|_| mask_bytes.chunks(width).all(keeps_fraction))?;
        let [after, before] = [at, masked.operand(0)].map(|bits| builder.cast(Op::BitCast, bits, shape.ty));
        Some(Term { factor: Factor::Any(builder.binary(Op::FDiv, after, before)), ..term })
    }
}
