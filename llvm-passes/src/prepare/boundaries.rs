//! Splits the first and last iterations off a loop that treats them specially, as stencils do at their edges.
//!
//! What is left has no selects in its addresses, so both its sweeps can vectorise. A test before that
//! interior confirms all that it assumes, and the original loop runs whatever iterations remain. A loop with
//! narrow indices gets such an interior too.

use indexmap::IndexSet;

use super::narrow::{expose_extensions, extension_of, is_narrow_index, low_half};
use crate::ir::cloning::Copy;
use crate::ir::{Analyses, Block, Builder, Function, IntTest, Op, Optimiser, Value};
use crate::rules::math::Rule;

/// In iterations.
const WIDEST_EDGE: i64 = 3;
/// In instructions.
const LARGEST_LOOP: usize = 400;
const LARGEST_FUNCTION: usize = 10_000;
/// Shorter loops would spend their time on the tests.
const FEWEST_TRIPS: u32 = 16;

/// In the interior, `value` moves evenly and compares with `bound` in this way.
#[derive(Clone, Copy)]
struct Assumption {
    value: Value,
    test: IntTest,
    bound: Value,
}

/// An instruction that has a simpler value in all but a few iterations at the start and the end.
struct Edge {
    instruction: Value,
    inside: Value,
    head: i64,
    tail: i64,
    assumptions: Vec<Assumption>,
}

/// An innermost loop that ends at its latch.
pub struct Shape {
    blocks: Vec<Block>,
    pub header: Block,
    pub preheader: Block,
    pub latch: Block,
}

/// The copy of a loop without its edges, which is not yet behind its test.
struct Interior {
    copy: Copy,
    header: Block,
    preheader: Block,
    /// Where the original loop is entered.
    rest: Block,
    /// Each phi of `rest`, with its value if the interior is passed by.
    bypass: Vec<(Value, Value)>,
    counter: Value,
    trips: Value,
    assumptions: Vec<Assumption>,
}

pub fn split_boundaries(function: Function, optimiser: &Optimiser) {
    let blocks: IndexSet<_> = function.blocks().into_iter().collect();
    let jumps_back = |(index, block): (usize, &Block)| {
        block.successors().iter().any(|next| blocks.get_index_of(next) <= Some(index))
    };
    if !blocks.iter().enumerate().any(jumps_back) || function.instructions().len() > LARGEST_FUNCTION {
        return;
    }
    optimiser.run(function, "loop-simplify,lcssa");
    expose_extensions(function);
    let analyses = Analyses::of(function);
    let with_edges = |shape: Shape| {
        let edges: Vec<_> = shape.instructions().filter_map(|at| shape.edge(&analyses, at)).collect();
        // The interior's indices are also widened. An outermost loop is not split for that alone, as it may be fused.
        let has_narrow_index = || shape.instructions().any(|at| is_narrow_index(&analyses, at, shape.header));
        let pays = !edges.is_empty() || (analyses.loop_header(shape.header, 1).is_some() && has_narrow_index());
        let last = analyses.expand_exit_count(shape.header, shape.latch).filter(|_| pays)?;
        Some((shape, edges, last))
    };
    let found: Vec<_> = simple_loops(&analyses).into_iter().filter_map(with_edges).collect();
    drop(analyses);
    if found.is_empty() {
        return optimiser.run(function, "adce");
    }
    let interiors: Vec<_> = found.iter().map(|(shape, edges, last)| shape.split(edges, *last)).collect();
    let analyses = Analyses::of(function);
    let tests: Vec<_> = interiors.iter().map(|interior| interior.test(&analyses)).collect();
    drop(analyses);
    interiors.iter().zip(tests).for_each(|(interior, test)| interior.put_behind(test));
    optimiser.run(function, "instsimplify,simplifycfg,early-cse,adce");
}

pub fn simple_loops(analyses: &Analyses) -> Vec<Shape> {
    let shape = |(header, blocks): (Block, Vec<Block>)| {
        let (inside, outside): (Vec<_>, Vec<_>) = header.predecessors().into_iter().partition(|b| blocks.contains(b));
        let ([latch], [preheader]) = (&inside[..], &outside[..]) else { return None };
        let shape = Shape { header, preheader: *preheader, latch: *latch, blocks };
        let is_plain = |at: Value| match at.op() {
            Op::Call => Rule::of(at).is_some(),
            op => !matches!(op, Op::Invoke | Op::Switch | Op::Other | Op::Alloca),
        };
        let is_simple = preheader.successors().len() == 1
            && latch.successors().iter().any(|next| !shape.blocks.contains(next))
            && analyses.max_trip_count(header).is_none_or(|trips| trips >= FEWEST_TRIPS)
            && shape.instructions().count() <= LARGEST_LOOP
            && shape.instructions().all(is_plain);
        is_simple.then_some(shape)
    };
    analyses.innermost_loops().into_iter().filter_map(shape).collect()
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

fn is_unsigned(test: IntTest) -> bool {
    matches!(test, IntTest::LLVMIntULT | IntTest::LLVMIntULE | IntTest::LLVMIntUGT | IntTest::LLVMIntUGE)
}

fn ordering(is_unsigned: bool, is_greater: bool, or_equal: bool) -> IntTest {
    use IntTest::*;
    let signed = [[LLVMIntSLT, LLVMIntSLE], [LLVMIntSGT, LLVMIntSGE]];
    let unsigned = [[LLVMIntULT, LLVMIntULE], [LLVMIntUGT, LLVMIntUGE]];
    [signed, unsigned][usize::from(is_unsigned)][usize::from(is_greater)][usize::from(or_equal)]
}

impl Shape {
    fn instructions(&self) -> impl Iterator<Item = Value> {
        self.blocks.iter().flat_map(|block| block.instructions())
    }

    fn is_fixed(&self, value: Value) -> bool {
        !value.is_instruction() || !self.blocks.contains(&value.block())
    }

    fn edge(&self, analyses: &Analyses, at: Value) -> Option<Edge> {
        let is_index = || at.operand(0).ty().is_integer() && matches!(at.operand(0).ty().integer_bits(), Some(32 | 64));
        let edge = match at.op() {
            Op::ICmp if is_index() && at.users() != [self.latch.terminator()] => self.comparison(analyses, at),
            Op::SRem | Op::URem if is_index() => self.remainder(analyses, at),
            _ => None,
        }?;
        (1..=WIDEST_EDGE).contains(&edge.head.max(edge.tail)).then_some(edge)
    }

    /// A counter against a bound that it passes just after the start, or meets just before the end.
    fn comparison(&self, analyses: &Analyses, at: Value) -> Option<Edge> {
        let test = at.integer_test()?;
        let (mut value, mut bound, mut outcomes) = (at.operand(0), at.operand(1), outcomes(test));
        if self.is_fixed(value) {
            (value, bound) = (bound, value);
            outcomes.reverse();
        }
        let step = analyses.constant_step(value, self.header).filter(|step| step.abs() == 1 && self.is_fixed(bound))?;
        let ends = analyses.expand_range(value, self.header)?;
        let near = |end| analyses.constant_distance(bound, end).filter(|gap| gap.unsigned_abs() <= WIDEST_EDGE as u64);
        let (is_head, gap) = near(ends[0]).map(|gap| (true, -gap)).or_else(|| Some((false, near(ends[1])?)))?;
        let is_greater = is_head == (step > 0);
        let inside = outcomes[if is_greater { 2 } else { 0 }];
        let or_equal = outcomes[1] == inside;
        let width = step * gap + i64::from(!or_equal);
        let test = ordering(is_unsigned(test), is_greater, or_equal);
        Some(Edge {
            instruction: at,
            inside: at.ty().integer(inside.into()),
            head: if is_head { width } else { 0 },
            tail: if is_head { 0 } else { width },
            assumptions: vec![Assumption { value, test, bound }],
        })
    }

    /// An index that wraps round, as in `(i + n - 1) % n`.
    fn remainder(&self, analyses: &Analyses, at: Value) -> Option<Edge> {
        let (index, length, zero) = (at.operand(0), at.operand(1), at.ty().zero());
        analyses.constant_step(index, self.header).filter(|&step| step == 1 && self.is_fixed(length))?;
        [index, Builder::before(at).binary(Op::Sub, index, length)].into_iter().find_map(|inside| {
            let [first, last] = analyses.expand_range(inside, self.header)?;
            let head = analyses.constant_distance(first, zero)?.max(0);
            let tail = analyses.constant_distance(length, last)?.saturating_add(1).max(0);
            let assumptions = [
                (index, IntTest::LLVMIntSGE, zero),
                (inside, IntTest::LLVMIntSGE, zero),
                (inside, IntTest::LLVMIntSLT, length),
            ];
            let assumptions = assumptions.map(|(value, test, bound)| Assumption { value, test, bound }).to_vec();
            Some(Edge { instruction: at, inside, head, tail, assumptions })
        })
    }

    /// A copy that is entered from the end of `from` with the given values for its header phis. Its latch has no end yet.
    fn copy_after(&self, from: Block, starts: &[Value]) -> Copy {
        let copy = Copy::of(&self.blocks, self.header.function(), &|at| at == self.latch.terminator());
        copy.connect(|_, operand| operand);
        Builder::at_end(from).jump(copy.blocks[&self.header]);
        self.header.phis().iter().zip(starts).for_each(|(phi, &start)| copy.values[phi].add_incoming(start, from));
        self.blocks.iter().filter(|&&block| block != self.latch).for_each(|&block| copy.share_exits(block));
        copy
    }

    /// `last` is the index of the last iteration.
    fn split(&self, edges: &[Edge], last: Value) -> Interior {
        let (function, phis) = (self.header.function(), self.header.phis());
        let head = edges.iter().map(|edge| edge.head).fold(0, i64::max);
        // The original runs at least once, so that it alone leaves by the latch.
        let tail = edges.iter().map(|edge| edge.tail).fold(1, i64::max);
        let mut state: Vec<_> = phis.iter().map(|phi| phi.incoming_from(self.preheader)).collect();
        let next_state =
            |copy: &Copy| phis.iter().map(|phi| copy.twin(phi.incoming_from(self.latch))).collect::<Vec<_>>();

        let rest = self.preheader.isolate_edge_to(self.header).expect("a plain jump can be split");
        let (jump, mut block) = (self.preheader.terminator(), function.add_block(""));
        let builder = Builder::before(jump);
        let (last, word) = (builder.freeze(last), |number: i64| last.ty().integer(number));
        let trips = builder.binary(Op::Sub, last, word(head + tail - 1));
        builder.branch(builder.compare(IntTest::LLVMIntSGE, last, word(head + tail)), block, rest);
        jump.erase();
        let merge = |(&phi, &start): (&Value, &Value)| {
            let merged = Builder::phi(rest, phi.ty());
            merged.add_incoming(start, self.preheader);
            phi.set_operand(phi.incoming().iter().position(|incoming| incoming.1 == rest).unwrap_or(0) as u32, merged);
            merged
        };
        let merged: Vec<_> = phis.iter().zip(&state).map(merge).collect();

        for _ in 0..head {
            let mut copy = self.copy_after(block, &state);
            for (phi, &start) in phis.iter().zip(&state) {
                copy.values.insert(*phi, start).into_iter().for_each(|twin| twin.replace_with(start));
            }
            (block, state) = (copy.blocks[&self.latch], next_state(&copy));
        }

        let (preheader, exit) = (function.add_block(""), function.add_block(""));
        Builder::at_end(block).jump(preheader);
        let copy = self.copy_after(preheader, &state);
        let (header, latch) = (copy.blocks[&self.header], copy.blocks[&self.latch]);
        let (counter, builder) = (Builder::phi(header, last.ty()), Builder::at_end(latch));
        let next = builder.binary(Op::Add, counter, word(1));
        next.set_no_signed_wrap();
        counter.add_incoming(word(0), preheader);
        counter.add_incoming(next, latch);
        builder.branch(builder.compare(IntTest::LLVMIntEQ, next, trips), exit, header);
        Builder::at_end(exit).jump(rest);
        merged.iter().zip(next_state(&copy)).for_each(|(phi, end)| phi.add_incoming(end, exit));
        edges.iter().for_each(|edge| copy.values[&edge.instruction].replace_uses_with(copy.twin(edge.inside)));
        let assumptions = edges.iter().flat_map(|edge| &edge.assumptions);
        let assumptions = assumptions.map(|&known| Assumption { value: copy.twin(known.value), ..known }).collect();
        let bypass = merged.into_iter().zip(state).collect();
        Interior { copy, header, preheader, rest, bypass, counter, trips, assumptions }
    }
}

impl Interior {
    /// A value's first and last, and tests that it does not wrap round between them.
    fn range(&self, analyses: &Analyses, value: Value, is_unsigned: bool) -> Option<([Value; 2], [Value; 2])> {
        let (step, ends) = (analyses.constant_step(value, self.header)?, analyses.expand_range(value, self.header)?);
        let most_trips =
            (u64::MAX >> (65 - value.ty().integer_bits().filter(|&bits| bits <= 64)?)) / step.unsigned_abs();
        let builder = Builder::before(self.preheader.terminator());
        let is_short = builder.compare(IntTest::LLVMIntULE, self.trips, builder.module.word(most_trips));
        Some((ends, [is_short, builder.compare(ordering(is_unsigned, step > 0, true), ends[1], ends[0])]))
    }

    /// Computes whether the interior may run.
    fn test(&self, analyses: &Analyses) -> Value {
        let builder = Builder::before(self.preheader.terminator());
        let flag = builder.module.integer(1);
        let mut tests = Vec::new();
        for &Assumption { value, test, bound } in &self.assumptions {
            let Some((ends, is_even)) = self.range(analyses, value, is_unsigned(test)) else { return flag.zero() };
            tests.extend(is_even.into_iter().chain(ends.map(|end| builder.compare(test, end, bound))));
        }
        tests.extend(self.widen_indices(analyses));
        builder.freeze(tests.into_iter().fold(flag.integer(1), |all, test| builder.binary(Op::And, test, all)))
    }

    /// Makes 32-bit indices into 64-bit ones at fixed distances from each other, and returns tests that none wraps.
    fn widen_indices(&self, analyses: &Analyses) -> Vec<Value> {
        let builder = Builder::before(self.preheader.terminator());
        let (wide, narrow) = (self.counter.ty(), builder.module.integer(32));
        let instructions: Vec<_> = self.copy.blocks.values().flat_map(|block| block.instructions()).collect();
        let indices = instructions.iter().filter(|at| at.op() == Op::Gep).flat_map(|at| at.operands());
        let anchor = |at: Value| Some((low_half(at), analyses.expand_range(at, self.header)?[0]));
        let moves = |at: &Value| at.ty() == wide && analyses.constant_step(*at, self.header).is_some();
        let mut anchors: Vec<_> = indices.filter(moves).filter_map(anchor).collect();

        let mut widen = |at: Value| {
            let extension = extension_of(at).filter(|_| at.ty() == wide && !moves(&at))?;
            let low = low_half(at);
            let step = analyses.constant_step(low, self.header)?;
            let near = anchors.iter().find_map(|&(other, start)| {
                let is_alike = analyses.constant_step(other, self.header) == Some(step);
                let distance = analyses.constant_distance(other, low).filter(|_| is_alike)?;
                Some(builder.binary(Op::Add, start, wide.integer(distance)))
            });
            let start =
                near.or_else(|| Some(builder.cast(extension, analyses.expand_range(low, self.header)?[0], wide)))?;
            anchors.push((low, start));
            Some((at, extension, start, wide.integer(step)))
        };
        let widened: Vec<_> = instructions.iter().filter_map(|&at| widen(at)).collect();
        let mut tests = vec![builder.compare(IntTest::LLVMIntULE, self.trips, wide.integer(i32::MAX.into()))];
        for (at, extension, start, step) in widened {
            let index = |builder: &Builder, count| builder.binary(Op::Add, start, builder.binary(Op::Mul, count, step));
            at.replace_uses_with(index(&Builder::before(at), self.counter));
            let ends = [start, index(&builder, builder.binary(Op::Sub, self.trips, wide.integer(1)))];
            let fits = |end| {
                builder.compare(
                    IntTest::LLVMIntEQ,
                    builder.cast(extension, builder.cast(Op::Trunc, end, narrow), wide),
                    end,
                )
            };
            tests.extend(ends.map(fits));
        }
        tests
    }

    fn put_behind(&self, test: Value) {
        let jump = self.preheader.terminator();
        Builder::before(jump).branch(test, self.header, self.rest);
        jump.erase();
        self.bypass.iter().for_each(|&(phi, value)| phi.add_incoming(value, self.preheader));
    }
}
