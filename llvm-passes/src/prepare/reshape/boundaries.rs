//! Splits the first and last iterations off a loop that treats them specially, as stencils do at their edges.
//!
//! What is left has no selects in its addresses, so both its sweeps can vectorise. A test before that
//! interior confirms all that it assumes, and the original loop runs whatever iterations remain. A loop with
//! narrow indices gets such an interior too.

use indexmap::IndexSet;

use super::edges::{Assumption, BoundaryCase, edge_at, is_unsigned, ordering};
use super::narrow::{expose_extensions, is_narrow_index, widen_indices};
use super::simple_loops::simple_loops;
use super::unswitch::unswitch;
use crate::ir::cloning::Copy;
use crate::ir::{Analyses, Block, Builder, Function, IntTest, Loop, Op, Optimiser, Value};
use crate::model::limits::LARGEST_PEELED_FUNCTION;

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
    if !blocks.iter().enumerate().any(jumps_back) || function.instructions().len() > LARGEST_PEELED_FUNCTION {
        return;
    }
    optimiser.run(function, "loop-simplify,lcssa");
    unswitch(function, optimiser);
    expose_extensions(function);
    let analyses = Analyses::of(function);
    let with_edges = |shape: Loop| {
        let edges: Vec<_> = shape.instructions().filter_map(|at| edge_at(&shape, &analyses, at)).collect();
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
    let interiors: Vec<_> = found.iter().map(|(shape, edges, last)| split(shape, edges, *last)).collect();
    let analyses = Analyses::of(function);
    let tests: Vec<_> = interiors.iter().map(|interior| interior.test(&analyses)).collect();
    drop(analyses);
    for (interior, test) in interiors.iter().zip(tests) {
        interior.put_behind(test);
    }
    optimiser.run(function, "instsimplify,simplifycfg,early-cse,adce");
}

/// A copy that is entered from the end of `from` with the given values for its header phis. Its latch has no end yet.
fn copy_after(shape: &Loop, from: Block, starts: &[Value]) -> Copy {
    let copy = Copy::of(&shape.blocks, shape.header.function(), &|at| at == shape.latch.terminator());
    Builder::at_end(from).jump(copy.blocks[&shape.header]);
    for (phi, &start) in shape.header.phis().iter().zip(starts) {
        copy.values[phi].add_incoming(start, from);
    }
    for &block in shape.blocks.iter().filter(|&&block| block != shape.latch) {
        copy.share_exits(block);
    }
    copy
}

/// `last` is the index of the last iteration.
fn split(shape: &Loop, edges: &[BoundaryCase], last: Value) -> Interior {
    let (function, phis) = (shape.header.function(), shape.header.phis());
    let head = edges.iter().map(|edge| edge.head).fold(0, i64::max);
    let tail = edges.iter().map(|edge| edge.tail).fold(0, i64::max);
    let mut state: Vec<_> = phis.iter().map(|phi| phi.incoming_from(shape.preheader)).collect();
    let next_state = |copy: &Copy| phis.iter().map(|phi| copy.twin(phi.incoming_from(shape.latch))).collect::<Vec<_>>();

    let rest = shape.preheader.isolate_edge_to(shape.header).expect("a plain jump can be split");
    let (jump, mut block) = (shape.preheader.terminator(), function.add_block(""));
    let builder = Builder::before(jump);
    let (last, word) = (builder.freeze(last), |number: i64| last.ty().integer(number));
    let trips = builder.binary(Op::Sub, last, word(head + tail - 1));
    builder.branch(builder.compare(IntTest::LLVMIntSGE, last, word(head + tail)), block, rest);
    jump.erase();
    let merge = |(&phi, &start): (&Value, &Value)| {
        let merged = Builder::phi(rest, phi.ty());
        merged.add_incoming(start, shape.preheader);
        phi.set_operand(phi.incoming_index(rest) as u32, merged);
        merged
    };
    let merged: Vec<_> = phis.iter().zip(&state).map(merge).collect();

    for _ in 0..head {
        let mut copy = copy_after(shape, block, &state);
        for (phi, &start) in phis.iter().zip(&state) {
            if let Some(twin) = copy.values.insert(*phi, start) {
                twin.replace_with(start);
            }
        }
        (block, state) = (copy.blocks[&shape.latch], next_state(&copy));
    }

    let (preheader, exit) = (function.add_block(""), function.add_block(""));
    Builder::at_end(block).jump(preheader);
    let copy = copy_after(shape, preheader, &state);
    let (header, latch) = (copy.blocks[&shape.header], copy.blocks[&shape.latch]);
    let (counter, builder) = (Builder::phi(header, last.ty()), Builder::at_end(latch));
    let next = builder.binary(Op::Add, counter, word(1));
    next.set_no_signed_wrap();
    counter.add_incoming(word(0), preheader);
    counter.add_incoming(next, latch);
    builder.branch(builder.compare(IntTest::LLVMIntEQ, next, trips), exit, header);
    if tail > 0 {
        Builder::at_end(exit).jump(rest);
        for (phi, end) in merged.iter().zip(next_state(&copy)) {
            phi.add_incoming(end, exit);
        }
    } else {
        // One iteration left over would turn a whole number of vectors into a scalar remainder.
        let (_, after) = *shape.exits.iter().find(|exit| exit.0 == shape.latch).expect("it ends at its latch");
        Builder::at_end(exit).jump(after);
        for phi in after.phis() {
            phi.add_incoming(copy.twin(phi.incoming_from(shape.latch)), exit);
        }
    }
    shape.latch.terminator().mark_fallback();
    for edge in edges.iter() {
        copy.values[&edge.instruction].replace_uses_with(copy.twin(edge.inside));
    }
    let assumptions = edges.iter().flat_map(|edge| &edge.assumptions);
    let assumptions = assumptions.map(|&known| Assumption { value: copy.twin(known.value), ..known }).collect();
    let bypass = merged.into_iter().zip(state).collect();
    Interior { copy, header, preheader, rest, bypass, counter, trips, assumptions }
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
        let instructions: Vec<_> = self.copy.blocks.values().flat_map(|block| block.instructions()).collect();
        tests.extend(widen_indices(analyses, &builder, &instructions, [self.counter, self.trips]));
        builder.freeze(tests.into_iter().fold(flag.integer(1), |all, test| builder.binary(Op::And, test, all)))
    }

    fn put_behind(&self, test: Value) {
        let jump = self.preheader.terminator();
        Builder::before(jump).branch(test, self.header, self.rest);
        jump.erase();
        for &(phi, value) in self.bypass.iter() {
            phi.add_incoming(value, self.preheader);
        }
    }
}
