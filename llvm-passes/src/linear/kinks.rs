//! Derivatives of maxima, minima and magnitudes, which depend on each other where their pieces meet.
//!
//! A *kink* is continuous, and changes its slope where two values are equal. Those values are its *seam*. On the seam
//! it has the mean of its two slopes, so kinks that cancel give the right sum. But a branch on the same seam takes
//! one side, and the mean of one part does not go with one side of another:
//!
//! ```c
//! e = exp(-fabs(z));
//! sigmoid = z >= 0 ? 1 / (1 + e) : e / (1 + e);
//! ```
//!
//! So each kink takes the side that the function's other choices on its seam take, if they agree. The result is the
//! derivative from that side, which for a smooth function is the derivative. Means do not cancel to second order, so
//! in a derivative that is differentiated again, kinks that may cancel all take one side.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Factor, Lineariser, Slot, Term};
use crate::analysis::{Action, Analysis};
use crate::ir::{Block, Builder, FloatTest, Op, Value};
use crate::known::marks::is_plain;
use crate::known::math::{Expression, Kink, Rule, intrinsic_name, sign};
use crate::model::limits::DEEPEST_CONDITION;
use crate::prepare::BodyId;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Level {
    Value(Value),
    /// The bits of a double.
    Constant(u64),
}

/// Where a value equals a level. Differences that vanish together have the same one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Seam(Value, Level);

/// What a function does on one seam. *Above* is the side on which the seam's value is greater than its level.
#[derive(Default)]
struct Choices {
    goes_above: bool,
    goes_below: bool,
    kinks: usize,
    has_magnitude: bool,
}

#[derive(Default)]
pub struct Kinks {
    seams: FxHashMap<Seam, Choices>,
    /// Each select that is a kink, with the comparison that makes it one.
    selects: FxHashMap<Value, Value>,
    /// For an instruction that repeats an earlier one, that one. Unoptimised code loads a variable each time that it
    /// is named. A write in between is overlooked, which at worst takes one side of a tie that could be shared.
    twins: FxHashMap<Value, Value>,
    /// Values whose sign is taken from their bits, which tells the two zeros apart.
    signed: FxHashSet<Value>,
}

fn constant(number: f64) -> Level {
    Level::Constant((number + 0.0).to_bits())
}

/// The seam of `left - right`, and whether that difference is positive above it.
fn seam_of(left: Value, right: Value) -> (Seam, bool) {
    if left.is_constant() && !right.is_constant() {
        let (seam, rises) = seam_of(right, left);
        return (seam, !rises);
    }
    let widened = |value: Value| if value.op() == Op::FPExt { value.operand(0) } else { value };
    let Some(mut level) = right.as_float() else {
        return (Seam(widened(left), Level::Value(widened(right))), true);
    };
    let (mut value, mut rises) = (left, true);
    loop {
        let number = || value.operand(1).as_float().filter(|&number| number != 0.0);
        match value.op() {
            Op::FNeg => (level, rises) = (-level, !rises),
            Op::FPExt | Op::FPTrunc => {}
            Op::FMul | Op::FDiv if let (0.0, Some(factor)) = (level, number()) => rises ^= factor < 0.0,
            Op::FAdd if let (0.0, Some(term)) = (level, number()) => level = -term,
            Op::FSub if level == 0.0 => {
                let (seam, inner_rises) = seam_of(value.operand(0), value.operand(1));
                return (seam, rises == inner_rises);
            }
            _ => return (Seam(value, constant(level)), rises),
        }
        value = value.operand(0);
    }
}

/// What an ordering says when its first operand is the greater, and what it says at a tie.
fn answers(comparison: Value) -> Option<(bool, bool)> {
    Some(match comparison.float_test()? {
        FloatTest::LLVMRealOGT | FloatTest::LLVMRealUGT => (true, false),
        FloatTest::LLVMRealOGE | FloatTest::LLVMRealUGE => (true, true),
        FloatTest::LLVMRealOLT | FloatTest::LLVMRealULT => (false, false),
        FloatTest::LLVMRealOLE | FloatTest::LLVMRealULE => (false, true),
        _ => return None,
    })
}

fn is_logic(at: Value) -> bool {
    at.is_instruction()
        && at.ty().integer_bits() == Some(1)
        && matches!(at.op(), Op::And | Op::Or | Op::Xor | Op::Select)
}

fn find_ordering(condition: Value, depth: u32, is_wanted: &dyn Fn(Value) -> bool) -> Option<Value> {
    if answers(condition).is_some() {
        return is_wanted(condition).then_some(condition);
    }
    (depth > 0 && is_logic(condition))
        .then(|| condition.operands().find_map(|part| find_ordering(part, depth - 1, is_wanted)))?
}

/// A condition with another answer in place of one of its comparisons.
fn assuming(builder: &Builder, condition: Value, comparison: Value, answer: Value) -> Value {
    if condition == comparison {
        answer
    } else if find_ordering(condition, DEEPEST_CONDITION, &|found| found == comparison).is_some() {
        builder.copy(condition, |_, part| assuming(builder, part, comparison, answer))
    } else {
        condition
    }
}

fn without_sign_or_format(mut value: Value) -> Value {
    while matches!(value.op(), Op::FNeg | Op::FPExt | Op::FPTrunc) {
        value = value.operand(0);
    }
    value
}

/// The two values whose order decides a function with a kink.
fn compared_by(kink: Kink, call: Value) -> (Value, Value) {
    (call.operand(0), if kink == Kink::Magnitude { call.ty().zero() } else { call.operand(1) })
}

/// The value whose sign an instruction takes from its bits.
fn sign_taken_by(at: Value) -> Option<Value> {
    match at.op() {
        Op::Call if intrinsic_name(&at.callee_name()) == Some("copysign") => Some(at.operand(1)),
        Op::ICmp if at.operand(0).op() == Op::BitCast => Some(at.operand(0).operand(0)),
        _ => None,
    }
}

fn twins_in(analysis: &Analysis) -> FxHashMap<Value, Value> {
    let (mut twins, mut firsts) = (FxHashMap::default(), FxHashMap::default());
    for step in &analysis.steps {
        let at = step.instruction;
        let is_cast = matches!(at.op(), Op::SExt | Op::ZExt | Op::Trunc);
        if is_cast || matches!(step.action, Action::Math(_) | Action::Load | Action::Offset | Action::Scramble) {
            let operands: Vec<_> =
                at.operands().map(|operand| twins.get(&operand).copied().unwrap_or(operand)).collect();
            let first = *firsts.entry((step.body, at.op() as u32, at.ty(), operands)).or_insert(at);
            twins.extend((first != at).then_some((at, first)));
        }
    }
    twins
}

impl Kinks {
    pub fn of(analysis: &Analysis) -> Self {
        let mut kinks = Self { twins: twins_in(analysis), ..Self::default() };
        for step in &analysis.steps {
            let at = step.instruction;
            kinks.signed.extend(sign_taken_by(at).map(|value| kinks.first_twin(value)));
            let ((left, right), is_magnitude) = match step.action {
                Action::Math(rule) if let Some(kink) = rule.kink() => (compared_by(kink, at), kink == Kink::Magnitude),
                Action::Rearrange if let Some(comparison) = kinks.comparison_of(at) => {
                    kinks.selects.insert(at, comparison);
                    let [yes, no] = [1, 2].map(|arm| without_sign_or_format(at.operand(arm)));
                    ((comparison.operand(0), comparison.operand(1)), yes == no)
                }
                _ => continue,
            };
            let (seam, _) = kinks.seam(left, right);
            let choices = kinks.seams.entry(seam).or_default();
            choices.kinks += 1;
            choices.has_magnitude |= is_magnitude;
        }
        for step in &analysis.steps {
            let at = step.instruction;
            let Some((when_greater, at_tie)) = answers(at) else { continue };
            let (seam, rises) = kinks.seam(at.operand(0), at.operand(1));
            if kinks.seams.contains_key(&seam) && kinks.takes_a_side(analysis, step.body, at, DEEPEST_CONDITION) {
                let choices = kinks.seams.entry(seam).or_default();
                let goes_above = (when_greater == at_tie) == rises;
                choices.goes_above |= goes_above;
                choices.goes_below |= !goes_above;
            }
        }
        kinks
    }

    pub fn comparisons(&self) -> FxHashSet<Value> {
        self.selects.values().copied().collect()
    }

    fn first_twin(&self, value: Value) -> Value {
        self.twins.get(&value).copied().unwrap_or(value)
    }

    /// Like [`seam_of`], but two values always come in the order in which they were first met.
    fn seam(&self, left: Value, right: Value) -> (Seam, bool) {
        let (Seam(value, level), rises) = seam_of(left, right);
        let value = self.first_twin(value);
        let Level::Value(level) = level else { return (Seam(value, level), rises) };
        let level = self.first_twin(level);
        let swapped = Seam(level, Level::Value(value));
        if self.seams.contains_key(&swapped) { (swapped, !rises) } else { (Seam(value, Level::Value(level)), rises) }
    }

    /// The comparison by which a select picks between the values that it compares, or between their difference and zero.
    fn comparison_of(&self, select: Value) -> Option<Value> {
        if select.op() != Op::Select || select.ty().float_kind().is_none() {
            return None;
        }
        let arms = [select.operand(1), select.operand(2)];
        let compares_arms = |comparison: Value| {
            let seam = self.seam(comparison.operand(0), comparison.operand(1)).0;
            let is_difference =
                |arm: &Value| matches!(arm.op(), Op::FSub | Op::FAdd) && self.seam(*arm, arm.ty().zero()).0 == seam;
            let is_zero = |arm: &Value| arm.as_float() == Some(0.0);
            let arms = arms.map(without_sign_or_format);
            arms.iter().all(|arm| is_difference(arm) || is_zero(arm))
                || arms.iter().all(|&arm| self.is_piece(arm, comparison, DEEPEST_CONDITION))
        };
        let has_lanes = |comparison: &Value| comparison.ty().lanes() == select.ty().lanes();
        let varies = arms.iter().any(|arm| arm.is_local());
        find_ordering(select.operand(0), DEEPEST_CONDITION, &compares_arms).filter(has_lanes).filter(|_| varies)
    }

    /// Whether an arm is one of the compared values, or what another kink makes of one.
    fn is_piece(&self, arm: Value, comparison: Value, depth: u32) -> bool {
        let (arm, compared) = (without_sign_or_format(arm), [comparison.operand(0), comparison.operand(1)]);
        let size = |value: Value| value.as_float().map(|number| number.abs() as f32);
        let is_compared = |operand: &Value| {
            without_sign_or_format(*operand) == arm || (size(arm).is_some() && size(arm) == size(*operand))
        };
        let is_inner_kink = || {
            let picks = Rule::of(arm).and_then(Rule::kink).is_some_and(|kink| kink != Kink::Magnitude);
            (picks || self.selects.contains_key(&arm))
                && arm.operands().any(|part| part.is_local() && self.is_piece(part, comparison, depth - 1))
        };
        compared.iter().any(is_compared) || (depth > 0 && is_inner_kink())
    }

    /// Whether a condition decides anything about floats, other than through kinks.
    fn takes_a_side(&self, analysis: &Analysis, body: BodyId, condition: Value, depth: u32) -> bool {
        condition.users().into_iter().any(|user| match user.op() {
            _ if is_logic(user) => depth == 0 || self.takes_a_side(analysis, body, user, depth - 1),
            Op::Select if user.ty().float_kind().is_some() => !self.selects.contains_key(&user),
            // A sign is picked from constants, and the place of a maximum is not.
            Op::Select => user.operand(1).is_constant() && user.operand(2).is_constant(),
            Op::Branch => !self.is_bookkeeping(analysis, body, user.block()),
            _ => true,
        })
    }

    /// Whether a branch only checks for an error, or has arms that soon meet and do nothing with floats but store kinks.
    fn is_bookkeeping(&self, analysis: &Analysis, body: BodyId, fork: Block) -> bool {
        let (cfg, arms) = (&analysis.program.bodies[body].cfg, fork.successors());
        if arms.iter().any(|&arm| !cfg.is_live(arm)) {
            return true;
        }
        let is_own = |arm: Block| arm.predecessors().len() == 1 && arm.successors().len() == 1;
        let [first, second] = [arms[0], arms[1]].map(|arm| if is_own(arm) { arm.successors()[0] } else { arm });
        let is_float = |value: Value| value.ty().float_kind().is_some() || !analysis.active(value).is_empty();
        let has_floats = |at: Value| match at.op() {
            Op::Store => is_float(at.operand(0)) && !self.selects.contains_key(&at.operand(0)),
            _ => is_float(at) || analysis.program.callee_of(at).is_some(),
        };
        first == second
            && !first.phis().into_iter().any(is_float)
            && !arms.into_iter().filter(|&arm| is_own(arm)).flat_map(Block::instructions).any(has_floats)
    }

    /// Whether a tie counts as `left > right`, or as `left < right`. `None` if it is shared.
    fn side(&self, at: Value, left: Value, right: Value) -> Option<bool> {
        let (seam, rises) = self.seam(left, right);
        let choices = self.seams.get(&seam)?;
        if choices.goes_above != choices.goes_below {
            return Some(choices.goes_above == rises);
        }
        (is_plain(at.block().function()) && (choices.kinks > 1 || choices.has_magnitude)).then_some(rises)
    }
}

/// A kink, while its derivative is written.
struct Tie<'a> {
    left: Expression<'a>,
    right: Expression<'a>,
    /// Whether a tie counts as `left > right`. `None` if it is shared.
    side: Option<bool>,
}

/// Which of two values a maximum or a minimum takes.
struct Pick {
    takes_first: Value,
    /// Where both count for half.
    is_shared: Option<Value>,
}

impl<'a> Tie<'a> {
    fn holds(&self) -> Value {
        self.left.test(FloatTest::LLVMRealOEQ, self.right)
    }

    /// Whether `left` is the greater, or the lesser, with a tie on its side.
    fn is_ordered(&self, as_greater: bool, or_unordered: bool) -> Value {
        use FloatTest::*;
        let tests = match (as_greater, self.side == Some(as_greater)) {
            (true, true) => [LLVMRealOGE, LLVMRealUGE],
            (true, false) => [LLVMRealOGT, LLVMRealUGT],
            (false, true) => [LLVMRealOLE, LLVMRealULE],
            (false, false) => [LLVMRealOLT, LLVMRealULT],
        };
        let (builder, test) = (self.left.builder, self.left.test(tests[usize::from(or_unordered)], self.right));
        // An outer derivative must find the side next to the kink, so the plan may not compute it again elsewhere.
        if is_plain(builder.block().function()) { builder.freeze(test) } else { test }
    }

    /// The slope of a function that is `below` times its argument on one side, and its argument on the other.
    fn slope(&self, below: f64) -> Expression<'a> {
        let sided = self.left.constant(below).unless(self.is_ordered(true, false), self.left.constant(1.0));
        if self.side.is_some() { sided } else { sided.unless(self.holds(), self.left.constant((1.0 + below) / 2.0)) }
    }

    fn pick_of_call(&self, result: Value, kink: Kink) -> Pick {
        if self.side.is_none() {
            let takes_first = self.left.test(FloatTest::LLVMRealOEQ, self.left.with(result));
            return Pick { takes_first, is_shared: Some(self.holds()) };
        }
        let is_second_nan = self.right.test(FloatTest::LLVMRealUNO, self.right);
        let takes_first =
            self.left.builder.binary(Op::Or, self.is_ordered(kink == Kink::Greater, false), is_second_nan);
        Pick { takes_first, is_shared: None }
    }

    fn pick_of_select(&self, select: Value, comparison: Value) -> Pick {
        let (builder, condition) = (self.left.builder, select.operand(0));
        let with_answer = |answer| assuming(builder, condition, comparison, answer);
        let [yes, no] = [1, 2].map(|arm| self.left.with(select.operand(arm)));
        let compared = [self.left.value, self.right.value];
        let is_zero_at_tie = |arm: Value| {
            arm.as_float() == Some(0.0)
                || (self.right.value.as_float() == Some(0.0)
                    && without_sign_or_format(arm) == without_sign_or_format(compared[0]))
        };
        let must_meet = [yes.value, no.value].iter().all(|arm| compared.contains(arm))
            || [yes.value, no.value].into_iter().all(is_zero_at_tie);
        let arms_meet = (!must_meet).then(|| yes.test(FloatTest::LLVMRealOEQ, no));
        if self.side.is_some() {
            use FloatTest::*;
            let as_greater = answers(comparison).is_some_and(|(when_greater, _)| when_greater);
            let or_unordered =
                matches!(comparison.float_test(), Some(LLVMRealUGT | LLVMRealUGE | LLVMRealULT | LLVMRealULE));
            let sided = with_answer(self.is_ordered(as_greater, or_unordered));
            let takes_first = arms_meet.map_or(sided, |arms_meet| builder.select(arms_meet, sided, condition));
            return Pick { takes_first, is_shared: None };
        }
        let [if_true, if_false] = [1, 0].map(|answer| with_answer(comparison.ty().integer(answer)));
        let decides = (condition != comparison).then(|| builder.binary(Op::Xor, if_true, if_false));
        let is_shared =
            arms_meet.into_iter().chain(decides).fold(self.holds(), |all, part| builder.binary(Op::And, all, part));
        Pick { takes_first: condition, is_shared: Some(is_shared) }
    }
}

impl Lineariser<'_> {
    /// `None` unless the instruction is a kink.
    pub(super) fn kink_terms(&self, at: Value, result: Slot, builder: &Builder) -> Option<Vec<Term>> {
        if at.ty().float_kind() != Some(result.shape.kind) {
            return None;
        }
        let r = Expression { builder, value: at };
        let tie_of =
            |(left, right)| Tie { left: r.with(left), right: r.with(right), side: self.kinks.side(at, left, right) };
        let term = |operand: Value| self.slot(operand, result.shape.kind).map(Term::of);
        let scaled =
            |index, slope: Expression| Some(Term { factor: Factor::Finite(slope.value), ..term(at.operand(index))? });
        let (arms, pick) = if let Some(&comparison) = self.kinks.selects.get(&at) {
            ([1, 2], tie_of((comparison.operand(0), comparison.operand(1))).pick_of_select(at, comparison))
        } else {
            let kink = Rule::of(at)?.kink()?;
            let tie = tie_of(compared_by(kink, at));
            match kink {
                Kink::Greater | Kink::Lesser => ([0, 1], tie.pick_of_call(at, kink)),
                Kink::Magnitude => {
                    let slope = match tie.side {
                        _ if self.kinks.signed.contains(&self.kinks.first_twin(at.operand(0))) => sign(tie.left),
                        Some(_) => tie.slope(-1.0),
                        None => sign(tie.left).zero_where(tie.holds()),
                    };
                    return Some(scaled(0, slope).into_iter().collect());
                }
                Kink::Excess => {
                    let slope = tie.slope(0.0);
                    return Some([scaled(0, slope), scaled(1, -slope)].into_iter().flatten().collect());
                }
            }
        };
        let share = pick.is_shared.map(|is_shared| (is_shared, r.constant(1.0).unless(is_shared, r.constant(0.5))));
        let arm_term = |(index, is_first)| match share {
            None => Some(Term { mask: Some((pick.takes_first, is_first)), ..term(at.operand(index))? }),
            Some((is_shared, share)) => {
                let is_taken = if is_first { pick.takes_first } else { builder.not(pick.takes_first) };
                Some(Term { mask: Some((builder.binary(Op::Or, is_taken, is_shared), true)), ..scaled(index, share)? })
            }
        };
        Some(arms.into_iter().zip([true, false]).filter_map(arm_term).collect())
    }
}
