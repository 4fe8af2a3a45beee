//! Splits a loop that skips iterations by a cutoff into a search, and the work on what that finds.
//!
//! ```text
//! for (j...) {                         for (;; j++) {
//!   r = distance(i, j);                  while (j < n && distance(i, j) > cutoff) j++;
//!   if (r > cutoff) continue;            if (j == n) break;
//!   energy += potential(r);              energy += potential(distance(i, j));
//! }                                    }
//! ```
//!
//! The search only compares, so it is inactive. Skipped iterations then take no tape, and the reverse sweep never sees
//! them.

use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use super::simple_loops::simple_loops;
use crate::ir::cloning::Copy;
use crate::ir::{Analyses, Block, Builder, FastMath, Function, Loop, Op, Optimiser, Value};
use crate::known::math::Rule;
use crate::model::limits::{LARGEST_PEELED_FUNCTION, LEAST_SEARCHED_ARITHMETIC};
use crate::prepare::reached;

struct Cutoff {
    shape: Loop,
    /// The block that tests, and the one where the work starts.
    test: Block,
    work: Block,
    /// The blocks that a skipped iteration may run.
    search: IndexSet<Block>,
    /// The header's phis that only the work changes.
    kept: Vec<Value>,
}

fn is_arithmetic(at: Value) -> bool {
    at.op() != Op::Select && Rule::of(at).is_some()
}

fn arithmetic_in<'a>(blocks: impl Iterator<Item = &'a Block>) -> usize {
    blocks.flat_map(|block| block.instructions()).filter(|&at| is_arithmetic(at)).count()
}

/// Otherwise the host would run the loop in masked vectors, which is faster than any search.
fn stays_scalar(analyses: &Analyses, shape: &Loop) -> bool {
    let is_ordered = |at: Value| is_arithmetic(at) && !at.fast_math().contains(FastMath::REASSOCIATE);
    let has_sum = shape.header.phis().iter().any(|phi| phi.ty().float_kind().is_some());
    let scatters = |at: Value| at.op() == Op::Store && analyses.constant_step(at.operand(1), shape.header).is_none();
    (has_sum && shape.instructions().any(is_ordered)) || shape.instructions().any(scatters)
}

impl Cutoff {
    fn of(analyses: &Analyses, shape: Loop) -> Option<Self> {
        let compares_floats = |test: Block| {
            test.condition().is_some_and(|condition| {
                shape.makes(condition)
                    && [condition].into_iter().chain(condition.operands()).any(|at| at.op() == Op::FCmp)
            })
        };
        let starts_work = |&work: &Block| {
            let [test] = work.predecessors()[..] else { return None };
            let mut search = shape.blocks.clone();
            search.retain(|&block| !analyses.dominates(work, block));
            let mut skipped = search.iter().flat_map(|block| block.instructions());
            let is_split = compares_floats(test) && search.contains(&shape.latch);
            let pays = || {
                let (searched, all) = (arithmetic_in(search.iter()), arithmetic_in(shape.blocks.iter()));
                searched >= LEAST_SEARCHED_ARITHMETIC && all - searched >= searched / 2
            };
            (is_split && !skipped.any(Value::may_write_memory) && pays()).then_some((test, work, search))
        };
        let (test, work, search) = shape.blocks.iter().find_map(starts_work)?;
        let is_kept = |phi: &Value| is_passed_on(*phi, phi.incoming_from(shape.latch), &search, shape.header);
        let (kept, changed): (Vec<_>, Vec<_>) = shape.header.phis().into_iter().partition(is_kept);
        let only_counts = changed.iter().all(|&phi| analyses.constant_step(phi, shape.header).is_some());
        (only_counts && shape.ends_at_latch() && stays_scalar(analyses, &shape)).then_some(Self {
            shape,
            test,
            work,
            search,
            kept,
        })
    }

    fn split(self) {
        let Self { shape: Loop { header, preheader, latch, ref blocks, ref exits, .. }, test, work, .. } = self;
        let (function, exit) = (header.function(), exits[0].1);
        let copy = Copy::of(&self.search, function, &|_| false);
        let [start, found] = ["", ""].map(|name| function.add_block(name));
        Builder::at_end(start).jump(copy.blocks[&header]);
        Builder::at_end(found).jump(header);
        for phi in exit.phis() {
            phi.add_incoming(copy.twin(phi.incoming_from(latch)), copy.blocks[&latch]);
        }
        for phi in header.phis() {
            let outer = Builder::phi(start, phi.ty());
            for (value, from) in phi.incoming() {
                outer.add_incoming(value, from);
            }
            let searching = copy.values[&phi];
            if self.kept.contains(&phi) {
                phi.replace_with(outer);
                searching.replace_with(outer);
            } else {
                searching.add_incoming(outer, start);
                phi.replace_with(searching);
            }
        }
        redirect(copy.blocks[&test], work, found);
        redirect(preheader, header, start);
        redirect(latch, header, start);

        // The search has found that none of the ways round the work is taken.
        let before = |block: Block| if block == header { Vec::new() } else { block.predecessors() };
        let leading: FxHashSet<_> = reached(vec![work], None, before);
        for &block in blocks.iter().filter(|&&block| block != work && leading.contains(&block)) {
            if let (Some(condition), [yes, no]) = (block.condition(), &block.successors()[..])
                && leading.contains(yes) != leading.contains(no)
            {
                block.terminator().set_operand(0, condition.ty().integer(leading.contains(yes).into()));
            }
        }
    }
}

/// Whether a value is a header's phi again, on every way through the search.
fn is_passed_on(phi: Value, value: Value, search: &IndexSet<Block>, header: Block) -> bool {
    let is_join = value.op() == Op::Phi && value.block() != header && search.contains(&value.block());
    let is_same = |(value, from)| !search.contains::<Block>(&from) || is_passed_on(phi, value, search, header);
    value == phi || (is_join && value.incoming().into_iter().all(is_same))
}

fn redirect(from: Block, old: Block, new: Block) {
    let index = from.successors().iter().position(|&next| next == old).expect("there is such an edge");
    from.terminator().redirect_edge(index, new);
}

pub fn split_searches(function: Function, optimiser: &Optimiser) {
    let all = function.instructions();
    let is_branched_on = |at: &Value| at.op() == Op::FCmp && at.users().iter().any(|user| user.op() == Op::Branch);
    if all.len() > LARGEST_PEELED_FUNCTION || !all.iter().any(is_branched_on) {
        return;
    }
    optimiser.run(function, "loop-simplify,lcssa");
    let analyses = Analyses::of(function);
    let found: Vec<_> = simple_loops(&analyses).into_iter().filter_map(|shape| Cutoff::of(&analyses, shape)).collect();
    drop(analyses);
    if !found.is_empty() {
        for cutoff in found {
            cutoff.split();
        }
        // No pass that finds common expressions, which would make the work use the search's values.
        function.remove_unreachable_blocks();
        optimiser.run(function, "instsimplify,adce");
    }
}
