//! Arithmetic on tangents and adjoints. Its order is free, unlike that of the original computation.

use crate::ir::{Builder, FastMath, FloatKind, FloatTest, Op, Type, Value};
use crate::linear::{Factor, Term};
use crate::plain::is_plain;

fn loosely(value: Value) -> Value {
    // The back end would reassociate even code that is too large to optimise.
    if value.is_instruction() && !value.block().function().has_attribute("optnone") {
        value.set_fast_math(
            FastMath::REASSOCIATE | FastMath::CONTRACT | FastMath::NO_SIGNED_ZEROS | FastMath::RECIPROCAL,
        );
    }
    value
}

/// Whether a shuffle has put zero in a lane.
fn is_empty_lane(vector: Value, lane: u32) -> bool {
    if !vector.is_instruction() || vector.op() != Op::Shuffle {
        return vector.is_zero();
    }
    let count = vector.operand(0).ty().lanes();
    vector.shuffle_mask()[lane as usize].is_some_and(|from| is_empty_lane(vector.operand(from / count), from % count))
}

pub fn add(builder: &Builder, left: Value, right: Value) -> Value {
    // Parts of one vector, such as its directions, need only be put together.
    let count = left.ty().lanes();
    let filled =
        |lane| if is_empty_lane(right, lane) { Some(lane) } else { is_empty_lane(left, lane).then_some(count + lane) };
    if count > 1
        && let Some(mask) = (0..count).map(filled).collect::<Option<Vec<_>>>()
    {
        return builder.shuffle(left, right, &mask);
    }
    loosely(builder.binary(Op::FAdd, left, right))
}

pub fn sum(builder: &Builder, terms: impl IntoIterator<Item = Value>) -> Option<Value> {
    terms.into_iter().reduce(|left, right| add(builder, left, right))
}

/// Takes off the front a term that comes twice, as in a square.
pub fn split_square(terms: &[Term]) -> (Option<&Term>, &[Term]) {
    let product = |term: &Term| match (term.factor, &term.lanes, term.mask) {
        (Factor::Any(factor), None, None) => Some((term.source, factor)),
        _ => None,
    };
    match terms {
        [first, second, rest @ ..] if product(first).is_some() && product(first) == product(second) => {
            (Some(first), rest)
        }
        _ => (None, terms),
    }
}

/// Applies a term's factor and mask, which are their own transposes. Both have been looked up.
fn scale(builder: &Builder, derivative: Value, factor: Factor, mask: Option<(Value, bool)>) -> Value {
    let zero = derivative.ty().zero();
    let scaled = match factor {
        Factor::One => derivative,
        Factor::MinusOne => loosely(builder.negate(derivative)),
        Factor::Finite(factor) => loosely(builder.binary(Op::FMul, derivative, factor)),
        // This zero may have a derivative, so the product is kept unless it is NaN.
        Factor::Any(factor) if is_plain(builder.block().function()) => {
            let product = builder.binary(Op::FMul, derivative, factor);
            let is_zero = builder.compare_floats(FloatTest::LLVMRealOEQ, derivative, zero);
            let is_nan = builder.compare_floats(FloatTest::LLVMRealUNO, product, product);
            builder.select(builder.binary(Op::And, is_zero, is_nan), zero, product)
        }
        Factor::Any(factor) => {
            let is_zero = builder.compare_floats(FloatTest::LLVMRealOEQ, derivative, zero);
            loosely(builder.binary(Op::FMul, derivative, builder.select(is_zero, zero, factor)))
        }
    };
    match mask {
        Some((condition, true)) => builder.select(condition, scaled, zero),
        Some((condition, false)) => builder.select(condition, zero, scaled),
        None => scaled,
    }
}

/// The select that guards a product which `scale` wrote. Its last operand is the factor.
pub fn guard_of(product: Value) -> Option<Value> {
    let is_loose = product.op() == Op::FMul && product.fast_math().contains(FastMath::REASSOCIATE);
    let guard = is_loose.then(|| product.operand(1)).filter(|guard| guard.op() == Op::Select)?;
    (guard.operand(0).op() == Op::FCmp && guard.operand(0).operand(0) == product.operand(0)).then_some(guard)
}

impl Term {
    /// The guard as integer arithmetic, since an unoptimised select becomes a branch.
    pub fn guarded_by_mask(self, builder: &Builder, derivative: Value) -> Self {
        let (Factor::Any(factor), Some(FloatKind::Float | FloatKind::Double), false) =
            (self.factor, derivative.ty().float_kind(), is_plain(builder.block().function()))
        else {
            return self;
        };
        let bits = builder.module.bits_of(factor.ty());
        let is_nonzero = builder.compare_floats(FloatTest::LLVMRealUNE, derivative, derivative.ty().zero());
        let kept =
            builder.binary(Op::And, builder.cast(Op::BitCast, factor, bits), builder.cast(Op::SExt, is_nonzero, bits));
        Self { factor: Factor::Finite(builder.cast(Op::BitCast, kept, factor.ty())), ..self }
    }

    pub fn without_guard(self) -> Self {
        if let Factor::Any(factor) = self.factor { Self { factor: Factor::Finite(factor), ..self } } else { self }
    }

    /// What the source's tangent adds to that of a result of type `ty`.
    pub(super) fn forward(&self, builder: &Builder, tangent: Value, ty: Type) -> Value {
        let placed = match &self.lanes {
            Some(lanes) => builder.pick_lanes(tangent, lanes, ty),
            None => builder.resize_float(tangent, ty),
        };
        scale(builder, placed, self.factor, self.mask)
    }

    /// What the result's adjoint adds to the source's.
    pub fn backward(&self, builder: &Builder, adjoint: Value) -> Value {
        let (scaled, ty) = (scale(builder, adjoint, self.factor, self.mask), self.source.shape.ty);
        let Some(lanes) = &self.lanes else { return builder.resize_float(scaled, ty) };
        // A lane that was copied several times gathers its adjoints in as many rounds.
        let mut rounds: Vec<Vec<Option<u32>>> = Vec::new();
        for (lane, from) in (0..).zip(lanes).filter_map(|(lane, from)| Some((lane, (*from)? as usize))) {
            let free = rounds.iter().position(|round| round[from].is_none()).unwrap_or(rounds.len());
            rounds.resize(rounds.len().max(free + 1), vec![None; ty.lanes() as usize]);
            rounds[free][from] = Some(lane);
        }
        sum(builder, rounds.iter().map(|round| builder.pick_lanes(scaled, round, ty))).unwrap_or(ty.zero())
    }
}
