//! The control flow of the reverse sweep.

use super::{Point, ReverseSweep};
use crate::ir::{Block, Builder, IntTest, Op, Value};
use crate::model::Schedule;
use crate::plan::Way;
use crate::prepare::LoopId;
use crate::runtime;

/// Records with others between them are not read in order, so the processor does not see what comes next.
const PREFETCH_BYTES: u64 = 1024;

impl ReverseSweep<'_> {
    /// Ends the reverse of a block.
    pub(super) fn leave(&mut self, way: &Way, point: Point) {
        let (linear, cfg, plan) = (self.linear, self.lookup.cfg, self.lookup.plan);
        let phis = linear.phis_in(point.block);
        let adjoints: Vec<_> = phis.iter().map(|phi| self.take(phi.result, point.before)).collect();
        let parameters = linear.parameter_slots.iter().filter(|_| matches!(way, Way::Finish));
        let returned: Vec<_> =
            parameters.map(|&(_, slot)| self.take(slot, point.before).unwrap_or(slot.shape.ty.zero())).collect();
        self.flush(point.before);
        let selector =
            if let Way::Choose { selector, .. } = way { Some(self.lookup.value(*selector, point)) } else { None };
        let builder = Builder::before(point.before);
        match way {
            Way::Finish => {
                let empty = self.function.signature().result().poison();
                builder.finish(Some(builder.with_members(empty, returned)));
            }
            Way::Skip(dominator) => _ = builder.jump(self.blocks[dominator]),
            Way::Only(from) if let Some(fusion) = self.fusion.filter(|_| !self.blocks.contains_key(from)) => {
                builder.jump(self.pass_fused_loop(fusion, point.block));
            }
            Way::Header(id) if plan.route.loops[id].schedule == Schedule::Fused => _ = builder.finish(None),
            Way::Only(from) => _ = builder.jump(self.edge(point.block, *from, &adjoints)),
            Way::Choose { cases, .. } => {
                let switch =
                    builder.switch(selector.expect("it was looked up"), self.edge(point.block, cases[0].1, &adjoints));
                for &(case, from) in cases[1..].iter() {
                    switch.add_case(case, self.edge(point.block, from, &adjoints));
                }
            }
            Way::Header(id) => {
                let [before, again] = [cfg.loops[*id].preheader, cfg.loops[*id].latch]
                    .map(|from| self.edge(point.block, from, &adjoints));
                let done = before.terminator();
                self.add_waiting(Point { before: done, ..point });
                self.lookup.known.remove(&done);
                self.step_back(*id, &builder, before, again);
            }
        }
        // The handle is a key of cached values, so it must not be reused.
        self.lookup.known.remove(&point.before);
        point.before.erase();
    }

    pub(super) fn step_back(&self, id: LoopId, builder: &Builder, before: Block, again: Block) {
        let (cursor, module) = (self.lookup.cursors[&id], builder.module);
        let remaining = builder.load(module.integer(64), cursor.remaining);
        // The back edge stays empty. LLVM would sink sums into it, and then not vectorise the loop.
        let earlier = builder.binary(Op::Sub, remaining, module.word(1));
        earlier.set_no_signed_wrap();
        builder.store(earlier, cursor.remaining);
        builder.branch(builder.compare(IntTest::LLVMIntEQ, remaining, module.word(0)), before, again);
        Builder::before(before.instructions()[0]).store(module.word(0), cursor.remaining);
        if self.lookup.cfg.is_fallback(id) || self.is_second_version(id) {
            again.terminator().mark_fallback();
        }
        let builder = Builder::before(again.terminator());
        if self.has_linked_records(id) {
            let earlier = builder.load(module.pointer(), builder.load(module.pointer(), cursor.record));
            builder.store(earlier, cursor.record);
            if !self.lookup.cfg.loops[id].is_innermost || !self.linear.calls.is_empty() {
                builder.prefetch(builder.offset_by(earlier, PREFETCH_BYTES.wrapping_neg()));
            }
            if self.lookup.plan.route.loops[&id].schedule == Schedule::Checkpointed {
                let is_used_up = builder.is_zero(earlier);
                let builder = Builder::before(again.terminator().insert_if(is_used_up));
                builder.store(
                    runtime::call(&builder, "earlier_segment", &[self.lookup.inputs[&self.linear.tape()]]),
                    cursor.record,
                );
            }
        }
    }

    pub(super) fn has_linked_records(&self, id: LoopId) -> bool {
        self.lookup.plan.route.loops[&id].last.is_none() && self.lookup.plan.records.contains_key(&Some(id))
    }

    /// A block that undoes the edge from `from` to `block`, given the adjoints of the phis.
    pub(super) fn edge(&mut self, block: Block, from: Block, adjoints: &[Option<Value>]) -> Block {
        let (edge, linear, cfg) = (self.function.add_block(""), self.linear, self.lookup.cfg);
        let mut point = Point { block, before: Builder::at_end(edge).jump(self.blocks[&from]) };
        for (phi, adjoint) in linear.phis_in(block).iter().zip(adjoints) {
            if let (Some(term), Some(adjoint)) = (phi.term_from(from), adjoint) {
                self.send(term, *adjoint, point);
            }
        }
        self.flush(point.before);
        for id in cfg.loops_left(from, block) {
            if self.lookup.plan.reversals.get(&id).is_some_and(|reversal| reversal.only_adds && !reversal.may_vectorise)
            {
                point = self.skip_if_zero(id, point);
            }
            let (iterations, cursor) = (&self.lookup.plan.route.loops[&id], self.lookup.cursors[&id]);
            let last = self.lookup.value(iterations.last.unwrap_or_else(|| iterations.at_exit[&block].0), point);
            Builder::before(point.before).store(last, cursor.remaining);
            if self.has_linked_records(id) {
                let record = self.lookup.value(iterations.at_exit[&block].1, point);
                Builder::before(point.before).store(record, cursor.record);
            }
            self.lookup.entrances.extend((cfg.loops[id].exits.len() == 1).then_some((id, point)));
        }
        edge
    }
}
