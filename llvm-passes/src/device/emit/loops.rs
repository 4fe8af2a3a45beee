//! Takes a loop back through its iterations, with a stack of snapshots of fixed size.

use super::forward::Pass;
use super::{Emitter, Purpose};
use crate::device::schedule::variable_bytes;
use crate::ir::{IntTest, Op, Value};
use crate::prepare::LoopId;

impl Emitter<'_> {
    fn iteration(&mut self, id: LoopId) -> Value {
        self.read(Purpose::Iteration(id), self.module.integer(64))
    }

    /// On an edge to the header, in the run that comes before the loop's reverse.
    pub(super) fn count_iteration(&mut self, id: LoopId, is_first: bool) {
        let before = if is_first { self.module.word(u64::MAX) } else { self.iteration(id) };
        self.write(Purpose::Iteration(id), self.plus(before, 1));
        if is_first {
            self.exchange_entry_state(id, true);
        }
    }

    /// A loop that turns out to be short then needs no further run before its replays.
    pub(super) fn keep_early_snapshot(&mut self, id: LoopId) {
        let (snapshots, iteration) = (self.plan.loops[&id].snapshots, self.iteration(id));
        if snapshots > 0 {
            self.when(Some(self.is_below(iteration, snapshots)), |this| this.save(id, iteration, iteration));
        }
    }

    fn copy_variable(&mut self, variable: Value, copy: Value, saves: bool) {
        let (address, bytes) = (self.value(variable), self.module.word(variable_bytes(variable)));
        let [target, source] = if saves { [copy, address] } else { [address, copy] };
        self.builder.copy_bytes(target, source, bytes);
    }

    fn exchange_entry_state(&mut self, id: LoopId, saves: bool) {
        for &variable in &self.plan.loops[&id].restored {
            let copy =
                self.variable(Purpose::AtEntry(id, variable), self.module.integer(8).array(variable_bytes(variable)));
            self.copy_variable(variable, copy, saves);
        }
    }

    fn exchange_snapshot(&mut self, id: LoopId, slot: Value, saves: bool) {
        let schedule = &self.plan.loops[&id];
        let cursor = schedule.reads_record.then_some((None, Purpose::Cursor, self.module.integer(32)));
        for (key, purpose, ty) in
            schedule.phis.iter().map(|&phi| (Some(phi), Purpose::Value(phi), phi.ty())).chain(cursor)
        {
            let array = self.variable(Purpose::Snapshots(id, key), ty.array(schedule.snapshots));
            let address = self.builder.element_address(ty, array, slot);
            if saves {
                let value = self.read(purpose, ty);
                self.builder.store(value, address);
            } else {
                self.write(purpose, self.builder.load(ty, address));
            }
        }
        for &variable in &schedule.carried {
            let ty = self.module.integer(64).array(variable_bytes(variable).div_ceil(8));
            let array = self.variable(Purpose::Snapshots(id, Some(variable)), ty.array(schedule.snapshots));
            self.copy_variable(variable, self.builder.element_address(ty, array, slot), saves);
        }
    }

    /// Where the number of the iteration that a snapshot begins is kept.
    fn position(&mut self, id: LoopId, slot: Value) -> Value {
        let word = self.module.integer(64);
        let positions = self.variable(Purpose::Positions(id), word.array(self.plan.loops[&id].snapshots));
        self.builder.element_address(word, positions, slot)
    }

    fn save(&mut self, id: LoopId, slot: Value, iteration: Value) {
        let position = self.position(id, slot);
        self.builder.store(iteration, position);
        self.exchange_snapshot(id, slot, true);
    }

    fn set_inductions(&mut self, id: LoopId, iteration: Value) {
        for &(phi, step) in &self.plan.loops[&id].inductions {
            let (first, step) =
                (self.value(phi.incoming_from(self.subject.cfg().loops[id].preheader)), self.value(step));
            let distance = self.builder.binary(Op::Mul, self.builder.resize_unsigned(iteration, step.ty()), step);
            let is_pointer = phi.ty().is_pointer();
            let value = if is_pointer {
                self.builder.offset(first, distance)
            } else {
                self.builder.binary(Op::Add, first, distance)
            };
            self.write(Purpose::Value(phi), value);
        }
    }

    /// Brings back the state in which `wanted` began. `top` holds the slot of the latest snapshot.
    fn seek(&mut self, id: LoopId, top: Value, wanted: Value) {
        let (word, snapshots) = (self.module.integer(64), self.plan.loops[&id].snapshots);
        let latest = self.builder.load(word, top);
        let position = self.position(id, latest);
        let is_spent = self.builder.compare(IntTest::LLVMIntUGT, self.builder.load(word, position), wanted);
        let slot = self.builder.select(is_spent, self.plus(latest, -1), latest);
        self.builder.store(slot, top);
        self.exchange_snapshot(id, slot, false);
        let (reached, position) = (self.builder.variable(word), self.position(id, slot));
        self.builder.store(self.builder.load(word, position), reached);

        let [test, leg, step, pause, done] = [(); 5].map(|()| self.block());
        self.fall_into(test);
        let from = self.builder.load(word, reached);
        self.builder.branch(self.builder.compare(IntTest::LLVMIntEQ, from, wanted), done, leg);
        self.enter(leg);
        let (length, slot) = (self.plus(self.builder.binary(Op::Sub, wanted, from), 1), self.builder.load(word, top));
        let stride = self.call("stride", &[length, self.builder.binary(Op::Sub, self.module.word(snapshots), slot)]);
        let target = self.builder.binary(Op::Add, from, stride);
        self.fall_into(step);
        let now = self.builder.load(word, reached);
        self.set_inductions(id, now);
        self.forward(Some(id), Pass::Advance);
        let next = self.plus(now, 1);
        self.builder.store(next, reached);
        self.builder.branch(self.builder.compare(IntTest::LLVMIntEQ, next, target), pause, step);
        self.enter(pause);
        self.when(Some(self.builder.compare(IntTest::LLVMIntNE, target, wanted)), |this| {
            let slot = this.plus(slot, 1);
            this.builder.store(slot, top);
            this.save(id, slot, target);
        });
        self.builder.jump(test);
        self.enter(done);
    }

    /// Ends at the point where the edge from the preheader has been undone.
    pub(super) fn reverse_loop(&mut self, id: LoopId) {
        let Some(snapshots) = self.plan.loops.get(&id).map(|schedule| schedule.snapshots) else { return };
        let (shape, word) = (&self.subject.cfg().loops[id], self.module.integer(64));
        self.exchange_entry_state(id, false);
        let (top, last) = (self.builder.variable(word), self.iteration(id));
        self.builder.store(self.builder.select(self.is_below(last, snapshots), last, word.zero()), top);

        let [again, earlier, done] = [(); 3].map(|()| self.block());
        self.fall_into(again);
        let iteration = self.iteration(id);
        if snapshots > 0 {
            self.seek(id, top, iteration);
        }
        self.set_inductions(id, iteration);
        self.forward(Some(id), Pass::Replay);
        self.reverse(Some(id));
        self.postponed_stores(Some(id));
        let adjoints = self.take_phis(shape.header);
        self.builder.branch(self.is_below(iteration, 1), done, earlier);
        self.enter(earlier);
        self.undo_edge(shape.latch, shape.header, &adjoints);
        self.write(Purpose::Iteration(id), self.plus(iteration, -1));
        self.builder.jump(again);
        self.enter(done);
        self.undo_edge(shape.preheader, shape.header, &adjoints);
    }
}
