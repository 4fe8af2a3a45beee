//! Arithmetic on tangents and adjoints. Its order is free, unlike that of the original computation.

use super::{Factor, Term, undefined};
use crate::ir::{Builder, FastMath, FloatKind, FloatTest, IntTest, Op, Type, Value};
use crate::known::marks::is_plain;
use crate::known::math::Expression;
use crate::runtime;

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
    let product = |term: &Term| match (term.factor, term.second, &term.lanes, term.mask) {
        (Factor::Any(factor), Factor::One, None, None) => Some((term.source, factor)),
        _ => None,
    };
    match terms {
        [first, second, rest @ ..] if product(first).is_some() && product(first) == product(second) => {
            (Some(first), rest)
        }
        _ => (None, terms),
    }
}

/// Stops the program if any lane of a derivative is [`undefined`].
fn check(builder: &Builder, derivative: Value) {
    let (module, name) = (builder.module, "adjoin.check_defined");
    let stop_if = module.function(name).unwrap_or_else(|| {
        let function = module.add_internal(name, module.void().function(&[module.integer(1)]));
        function.add_attribute("nounwind");
        let stop = Builder::at_end(function.add_block("")).finish(None).insert_if(function.parameters()[0]);
        let message = "integer arithmetic on the bits of an active float has no derivative; \
            use floating-point operations, such as ldexp, frexp or sqrt";
        runtime::stop(&Builder::before(stop), message);
        function
    });
    let ty = module.bits_of(derivative.ty());
    let [found, marked] =
        [builder.apply("fabs", &[derivative]), undefined(derivative.ty())].map(|x| builder.cast(Op::BitCast, x, ty));
    builder.call(stop_if, &[builder.any_lane(builder.compare(IntTest::LLVMIntEQ, found, marked))]);
}

/// By its bits, since the code may have leave to assume so.
pub fn is_finite(builder: &Builder, float: Value) -> Value {
    let test = builder.module.intrinsic("llvm.is.fpclass", &[float.ty()]);
    builder.call(test, &[float, builder.module.integer(32).integer(0x1f8)])
}

/// Applies terms to derivatives.
struct Scaling<'a> {
    builder: &'a Builder,
    /// The selects that keep zero times infinity from being NaN. Each stands for its last operand.
    guards: &'a mut Vec<Value>,
}

impl Scaling<'_> {
    /// `harmless` stands in for `value` where the condition holds.
    fn guard(&mut self, condition: Value, harmless: f64, value: Value) -> Value {
        let guard = self.builder.select(condition, value.ty().float(harmless), value);
        self.guards.extend(guard.is_instruction().then_some(guard));
        guard
    }

    /// `is_zero` says where `derivative` is.
    fn step(&mut self, derivative: Value, is_zero: Value, factor: Factor) -> Value {
        let builder = self.builder;
        let (op, operand, harmless) = match factor {
            Factor::One => return derivative,
            Factor::MinusOne => return builder.negate(derivative),
            Factor::Finite(factor) => return builder.binary(Op::FMul, derivative, factor),
            Factor::Any(factor) => (Op::FMul, factor, 0.0),
            Factor::Over(divisor) => (Op::FDiv, divisor, 1.0),
        };
        let mut is_skipped = is_zero;
        // This zero may have a derivative, so the operand is kept unless the result would be NaN.
        if is_plain(builder.block().function()) {
            let size = Expression { builder, value: builder.apply("fabs", &[operand]) };
            let spoiling = size.constant(if op == Op::FMul { f64::INFINITY } else { 0.0 });
            is_skipped = builder.binary(Op::And, is_zero, size.test(FloatTest::LLVMRealUEQ, spoiling));
        }
        let operand = self.guard(is_skipped, harmless, operand);
        builder.binary(op, derivative, operand)
    }

    /// A tangent that has overflowed is taken as zero where the slope has all but vanished. A NaN still passes.
    fn level_off(&mut self, tangent: Value, last: Value) -> Value {
        let size = |value| Expression { builder: self.builder, value }.apply("fabs");
        let root_of_least = match last.ty().float_kind() {
            Some(FloatKind::Half) => "0x1p-7",
            Some(FloatKind::Float | FloatKind::BFloat) => "0x1p-63",
            Some(FloatKind::Double) => "0x1p-511",
            _ => "0x1p-8191",
        };
        let slope = size(last);
        let is_tiny = slope.test(FloatTest::LLVMRealOLT, slope.digits(root_of_least));
        self.guard(self.builder.binary(Op::And, is_tiny, size(tangent).is(f64::INFINITY)), 0.0, tangent)
    }

    /// Applies two factors in turn, and then the term's mask. All have been looked up.
    fn scale(&mut self, term: &Term, derivative: Value, factors: [Factor; 2]) -> Value {
        let (builder, zero) = (self.builder, derivative.ty().zero());
        let mut scaled = derivative;
        if !matches!(term.factor, Factor::One) {
            let is_zero = builder.compare_floats(FloatTest::LLVMRealOEQ, derivative, zero);
            let is_single = matches!(term.second, Factor::One) && !matches!(term.factor, Factor::Over(_));
            for factor in factors.into_iter().filter(|factor| !matches!(factor, Factor::One)) {
                scaled = self.step(scaled, is_zero, factor);
                // With leave to reassociate, LLVM would multiply the factors together.
                if !is_single {
                    scaled.set_fast_math(FastMath::CONTRACT | FastMath::NO_SIGNED_ZEROS);
                } else if !is_plain(builder.block().function()) {
                    loosely(scaled);
                }
            }
        }
        let masked = match term.mask {
            Some((condition, true)) => builder.select(condition, scaled, zero),
            Some((condition, false)) => builder.select(condition, zero, scaled),
            None => scaled,
        };
        if term.is_checked {
            check(builder, masked);
        }
        if let Some(site) = term.site {
            let is_first =
                builder.binary(Op::And, is_finite(builder, derivative), builder.not(is_finite(builder, masked)));
            runtime::call(builder, "diagnose_slope", &[builder.any_lane(is_first), site]);
        }
        masked
    }
}

impl Term {
    fn map_doubtful(self, map: impl Fn(Value) -> Value) -> Self {
        let settle = |factor| if let Factor::Any(value) = factor { Factor::Finite(map(value)) } else { factor };
        Self { factor: settle(self.factor), second: settle(self.second), ..self }
    }

    /// The guard as integer arithmetic, since an unoptimised select becomes a branch.
    pub fn guarded_by_mask(self, builder: &Builder, derivative: Value) -> Self {
        let is_common = matches!(derivative.ty().float_kind(), Some(FloatKind::Float | FloatKind::Double));
        if !is_common || is_plain(builder.block().function()) {
            return self;
        }
        self.map_doubtful(|factor| {
            let bits = builder.module.bits_of(factor.ty());
            let is_nonzero = builder.compare_floats(FloatTest::LLVMRealUNE, derivative, derivative.ty().zero());
            let [factor_bits, mask] =
                [builder.cast(Op::BitCast, factor, bits), builder.cast(Op::SExt, is_nonzero, bits)];
            builder.cast(Op::BitCast, builder.binary(Op::And, factor_bits, mask), factor.ty())
        })
    }

    pub fn without_guard(self) -> Self {
        self.map_doubtful(|factor| factor)
    }

    /// What the source's tangent adds to that of a result of type `ty`. Without the selects that are added to `guards`,
    /// that is either the same or not finite.
    pub fn forward(&self, builder: &Builder, tangent: Value, ty: Type, guards: &mut Vec<Value>) -> Value {
        let mut placed = match &self.lanes {
            Some(lanes) => builder.pick_lanes(tangent, lanes, ty),
            None => builder.resize_float(tangent, ty),
        };
        let mut scaling = Scaling { builder, guards };
        if let Some(last) = self.second.value().or(self.factor.value()).filter(|_| self.levels_off) {
            placed = scaling.level_off(placed, last);
        }
        scaling.scale(self, placed, [self.factor, self.second])
    }

    /// What the result's adjoint adds to the source's.
    pub fn backward(&self, builder: &Builder, adjoint: Value) -> Value {
        let scaled = Scaling { builder, guards: &mut Vec::new() }.scale(self, adjoint, [self.second, self.factor]);
        let ty = self.source.shape.ty;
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
