//! Finds what a loop treats specially in its first and last iterations.

use crate::ir::{Analyses, Builder, IntTest, Loop, Op, Value};
use crate::model::limits::WIDEST_EDGE;

/// In the interior, `value` moves evenly and compares with `bound` in this way.
#[derive(Clone, Copy)]
pub struct Assumption {
    pub value: Value,
    pub test: IntTest,
    pub bound: Value,
}

/// An instruction that has a simpler value in all but a few iterations at the start and the end.
pub struct BoundaryCase {
    pub instruction: Value,
    pub inside: Value,
    pub head: i64,
    pub tail: i64,
    pub assumptions: Vec<Assumption>,
}

/// What a test gives when its left operand is less than, equal to, and greater than its right one.
fn outcomes(test: IntTest) -> [bool; 3] {
    use IntTest::*;
    match test {
        LLVMIntEQ => [false, true, false],
        LLVMIntNE => [true, false, true],
        LLVMIntSLT | LLVMIntULT => [true, false, false],
        LLVMIntSLE | LLVMIntULE => [true, true, false],
        LLVMIntSGT | LLVMIntUGT => [false, false, true],
        LLVMIntSGE | LLVMIntUGE => [false, true, true],
    }
}

pub fn is_unsigned(test: IntTest) -> bool {
    matches!(test, IntTest::LLVMIntULT | IntTest::LLVMIntULE | IntTest::LLVMIntUGT | IntTest::LLVMIntUGE)
}

pub fn ordering(is_unsigned: bool, is_greater: bool, or_equal: bool) -> IntTest {
    use IntTest::*;
    let signed = [[LLVMIntSLT, LLVMIntSLE], [LLVMIntSGT, LLVMIntSGE]];
    let unsigned = [[LLVMIntULT, LLVMIntULE], [LLVMIntUGT, LLVMIntUGE]];
    [signed, unsigned][usize::from(is_unsigned)][usize::from(is_greater)][usize::from(or_equal)]
}

pub fn edge_at(shape: &Loop, analyses: &Analyses, at: Value) -> Option<BoundaryCase> {
    let is_index = || at.operand(0).ty().is_integer() && matches!(at.operand(0).ty().integer_bits(), Some(32 | 64));
    let edge = match at.op() {
        Op::ICmp if is_index() && at.users() != [shape.latch.terminator()] => comparison(shape, analyses, at),
        Op::SRem | Op::URem if is_index() => remainder(shape, analyses, at),
        _ => None,
    }?;
    (1..=WIDEST_EDGE).contains(&edge.head.max(edge.tail)).then_some(edge)
}

/// A counter against a bound that it passes just after the start, or meets just before the end.
fn comparison(shape: &Loop, analyses: &Analyses, at: Value) -> Option<BoundaryCase> {
    let test = at.integer_test()?;
    let (mut value, mut bound, mut outcomes) = (at.operand(0), at.operand(1), outcomes(test));
    if !shape.makes(value) {
        (value, bound) = (bound, value);
        outcomes.reverse();
    }
    let step = analyses.constant_step(value, shape.header).filter(|step| step.abs() == 1 && !shape.makes(bound))?;
    let ends = analyses.expand_range(value, shape.header)?;
    let near = |end| analyses.constant_distance(bound, end).filter(|gap| gap.unsigned_abs() <= WIDEST_EDGE as u64);
    let (is_head, gap) = near(ends[0]).map(|gap| (true, -gap)).or_else(|| Some((false, near(ends[1])?)))?;
    let is_greater = is_head == (step > 0);
    let inside = outcomes[if is_greater { 2 } else { 0 }];
    let or_equal = outcomes[1] == inside;
    let width = step * gap + i64::from(!or_equal);
    let test = ordering(is_unsigned(test), is_greater, or_equal);
    Some(BoundaryCase {
        instruction: at,
        inside: at.ty().integer(inside.into()),
        head: if is_head { width } else { 0 },
        tail: if is_head { 0 } else { width },
        assumptions: vec![Assumption { value, test, bound }],
    })
}

/// An index that wraps round, as in `(i + n - 1) % n`.
fn remainder(shape: &Loop, analyses: &Analyses, at: Value) -> Option<BoundaryCase> {
    let (index, length, zero) = (at.operand(0), at.operand(1), at.ty().zero());
    analyses.constant_step(index, shape.header).filter(|&step| step == 1 && !shape.makes(length))?;
    [index, Builder::before(at).binary(Op::Sub, index, length)].into_iter().find_map(|inside| {
        let [first, last] = analyses.expand_range(inside, shape.header)?;
        let head = analyses.constant_distance(first, zero)?.max(0);
        let tail = analyses.constant_distance(length, last)?.saturating_add(1).max(0);
        let assumptions = [
            (index, IntTest::LLVMIntSGE, zero),
            (inside, IntTest::LLVMIntSGE, zero),
            (inside, IntTest::LLVMIntSLT, length),
        ];
        let assumptions = assumptions.map(|(value, test, bound)| Assumption { value, test, bound }).to_vec();
        Some(BoundaryCase { instruction: at, inside, head, tail, assumptions })
    })
}
