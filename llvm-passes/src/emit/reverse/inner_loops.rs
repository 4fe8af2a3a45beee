//! Innermost loops, in the order that the plan chose, with additions that wait in registers.

use super::{Point, ReverseSweep, arithmetic};
use crate::ir::{Block, Builder, FloatTest, Op, Value};
use crate::linear::{Operation, Place, Slot};
use crate::plan::{Gather, Reversal, Way};
use crate::prepare::LoopId;

impl<'a> ReverseSweep<'a> {
    pub(super) fn reversal_at(&self, block: Block) -> Option<(LoopId, &'a Reversal)> {
        let id = self.lookup.cfg.loop_of(block)?;
        Some((id, self.lookup.plan.reversals.get(&id)?))
    }

    /// A loop of one block that may ascend only under a condition is written twice.
    pub(super) fn undo_in_order(&mut self, block: Block, way: &Way) {
        let reversal = self.reversal_at(block).filter(|(_, reversal)| reversal.is_ascending);
        let Some((id, condition)) = reversal.and_then(|(id, reversal)| Some((id, reversal.condition?))) else {
            self.lookup.ascending = reversal.map(|(id, _)| id);
            return self.undo_block(block, way);
        };
        let condition = self.lookup.value(condition, self.lookup.entrances[&id]);
        let versions = [Some(id), None].map(|ascending| (ascending, self.function.add_block("")));
        Builder::at_end(self.blocks[&block]).branch(condition, versions[0].1, versions[1].1);
        for (ascending, start) in versions {
            self.blocks.insert(block, start);
            self.lookup.ascending = ascending;
            self.undo_block(block, way);
        }
    }

    /// Whether the loop that is being written is the one for arrays that overlap.
    pub(super) fn is_second_version(&self, id: LoopId) -> bool {
        self.lookup.ascending.is_none()
            && self.lookup.plan.reversals.get(&id).is_some_and(|known| known.condition.is_some())
    }

    pub(super) fn ascending_reversal(&self, block: Block) -> Option<&'a Reversal> {
        self.reversal_at(block).filter(|(id, _)| self.lookup.ascending == Some(*id)).map(|(_, reversal)| reversal)
    }

    fn gathers_at(&self, block: Block) -> &'a [Gather] {
        self.ascending_reversal(block).map_or(&[], |reversal| &reversal.gathers)
    }

    /// Whether a load's adjoint replaces what is in the shadow.
    pub(super) fn is_update(&self, loaded: Slot, block: Block) -> bool {
        self.ascending_reversal(block).is_some_and(|reversal| reversal.updates.contains_key(&loaded))
    }

    /// Whether a store's adjoint need not be cleared, since that of a load will replace it.
    pub(super) fn is_updated(&self, place: &Place, block: Block) -> bool {
        self.ascending_reversal(block)
            .is_some_and(|reversal| reversal.updates.values().any(|&at| at == (place.shadow, place.offset)))
    }

    /// Whether a load's adjoint is added to memory later than its own place in the reverse.
    pub(super) fn waits(&self, loaded: Slot, block: Block) -> bool {
        let is_invariant =
            self.reversal_at(block).is_some_and(|(_, reversal)| reversal.invariant.contains_key(&loaded));
        is_invariant || self.gathers_at(block).iter().any(|gather| gather.leads.contains_key(&loaded))
    }

    /// A variable for a load's adjoint from some iterations before.
    fn delayed(&mut self, loaded: Slot, age: usize) -> Value {
        *self.delays.entry((loaded, age)).or_insert_with(|| Builder::before(self.start).spill(loaded.shape.ty.zero()))
    }

    /// Adds to each element at once what this iteration and the few before it have for it.
    pub(super) fn add_gathered(&mut self, point: Point) {
        for gather in self.gathers_at(point.block) {
            let (builder, ty) = (Builder::before(point.before), gather.shape.ty);
            let mut due = Vec::new();
            for (&loaded, &lead) in &gather.leads {
                let newest = self.take(loaded, point.before).unwrap_or(ty.zero());
                due.push((0..lead).fold(newest, |newer, age| {
                    let variable = self.delayed(loaded, age);
                    let older = builder.load(ty, variable);
                    builder.store(newer, variable);
                    older
                }));
            }
            let (site, place) = self.place(&gather.place, point);
            self.memory.accumulate(site, &place, gather.shape, arithmetic::sum(&builder, due).unwrap_or(ty.zero()));
        }
    }

    /// Adds to memory what is still waiting when a loop's reverse is done.
    pub(super) fn add_waiting(&mut self, point: Point) {
        for gather in self.gathers_at(point.block) {
            let ((site, last), ty) = (self.place(&gather.place, point), gather.shape.ty);
            for (&loaded, &lead) in &gather.leads {
                for age in 0..lead {
                    let (variable, builder) = (self.delayed(loaded, age), Builder::before(point.before));
                    let moved = |address| builder.offset_by(address, (gather.step * (lead - age) as i64) as u64);
                    let place = Place { shadow: moved(last.shadow), primal: last.primal.map(moved), ..last.clone() };
                    let adjoint = builder.load(ty, variable);
                    builder.store(ty.zero(), variable);
                    self.memory.accumulate(site, &place, gather.shape, adjoint);
                }
            }
        }
        for (&loaded, place) in self.reversal_at(point.block).into_iter().flat_map(|(_, reversal)| &reversal.invariant)
        {
            let Some(adjoint) = self.take(loaded, point.before) else { continue };
            let ((site, place), builder) = (self.place(place, point), Builder::before(point.before));
            // If the load never ran, its address may be invalid.
            let is_nonzero = builder.compare_floats(FloatTest::LLVMRealUNE, adjoint, adjoint.ty().zero());
            let guard = Some(place.guard.map_or(is_nonzero, |guard| builder.select(is_nonzero, guard, is_nonzero)));
            self.memory.accumulate(site, &Place { guard, ..place }, loaded.shape, adjoint);
        }
    }

    /// Ends an edge into a loop with a test of whether all the adjoints that enter it are zero.
    pub(super) fn skip_if_zero(&mut self, id: LoopId, point: Point) -> Point {
        let (cfg, builder) = (self.lookup.cfg, Builder::before(point.before));
        let entries = self.linear.entries_in(point.block).iter();
        let terms = entries
            .flat_map(|entry| if let Operation::Combine { terms, .. } = &entry.operation { &terms[..] } else { &[] });
        let entering: Vec<_> =
            terms.map(|term| term.source).filter(|slot| cfg.scope_of(slot.value) == Some(id)).collect();
        if entering.iter().any(|slot| slot.shape.ty.is_vector()) {
            return point;
        }
        let mut is_zero = builder.module.integer(1).integer(1);
        for slot in entering {
            let adjoint = builder.load(slot.shape.ty, self.variable(slot));
            is_zero = builder.binary(
                Op::And,
                is_zero,
                builder.compare_floats(FloatTest::LLVMRealOEQ, adjoint, adjoint.ty().zero()),
            );
        }
        let inside = self.function.add_block("");
        let before = Builder::at_end(inside).jump(point.before.block().successors()[0]);
        builder.branch(is_zero, self.blocks[&cfg.loops[id].preheader], inside);
        point.before.erase();
        Point { before, ..point }
    }
}
