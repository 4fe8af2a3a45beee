//! Takes a loop back through its iterations, with a stack of snapshots of fixed size.

use super::forward::Pass;
use super::{Emitter, Variable};
use crate::device::schedule::variable_bytes;
use crate::ir::{IntTest, Op, Value};
use crate::prepare::LoopId;

impl Emitter<'_> {
    fn iteration(&mut self, id: LoopId) -> Value {
        self.read(Variable::Iteration(id), self.module.integer(64))
    }

    /// On an edge to the header, in the run that comes before the loop's reverse.
    pub(super) fn count_iteration(&mut self, id: LoopId, is_first: bool) {
        let before = if is_first { self.module.word(u64::MAX) } else { self.iteration(id) };
        self.write(Variable::Iteration(id), self.plus(before, 1));
        if is_first {
            self.exchange_entry_state(id, true);
            self.write(Variable::Top(id), self.module.word(u64::MAX));
            self.write(Variable::NextSnapshot(id), self.module.word(0));
        }
    }

    /// Whether a loop that ends with this iteration has a snapshot for each group, in the slot of its number.
    fn is_short(&self, id: LoopId, last: Value) -> Value {
        self.is_below(last, self.plan.loops[&id].snapshots * self.plan.loops[&id].group)
    }

    fn group_of(&self, id: LoopId, iteration: Value) -> Value {
        self.builder.binary(Op::UDiv, iteration, self.module.word(self.plan.loops[&id].group))
    }

    fn start_of(&self, id: LoopId, group: Value) -> Value {
        self.builder.binary(Op::Mul, group, self.module.word(self.plan.loops[&id].group))
    }

    /// The group of the next snapshot on the way to `wanted`, or else `wanted`, when `slot` holds group `from`.
    fn next_stop(&self, id: LoopId, slot: Value, from: Value, wanted: Value) -> Value {
        let length = self.plus(self.builder.binary(Op::Sub, wanted, from), 1);
        let slots = self.builder.binary(Op::Sub, self.module.word(self.plan.loops[&id].snapshots), slot);
        self.builder.binary(Op::Add, from, self.call("stride", &[length, slots]))
    }

    /// With a known length, this run is the first leg of the schedule. Otherwise it hopes that the loop is short.
    pub(super) fn keep_early_snapshot(&mut self, id: LoopId) {
        let (schedule, word) = (&self.plan.loops[&id], self.module.integer(64));
        if schedule.snapshots == 0 {
            return;
        }
        let (iteration, next) = (self.iteration(id), self.read(Variable::NextSnapshot(id), word));
        self.when(Some(self.builder.compare(IntTest::LLVMIntEQ, iteration, next)), |this| {
            let (top, group) = (this.read(Variable::Top(id), word), this.group_of(id, iteration));
            let slot = this.plus(top, 1);
            this.write(Variable::Top(id), slot);
            let has_memory = schedule.uses_workspace().then(|| this.builder.not(this.only_measures()));
            this.when(has_memory, |this| this.exchange_snapshot(id, slot, true));
            let stop = schedule.last.map_or(this.plus(group, 1), |last| {
                let last = this.value(last);
                this.set_position(id, slot, group);
                this.next_stop(id, slot, group, this.group_of(id, last))
            });
            let has_room = this.is_below(slot, schedule.snapshots - 1);
            this.write(Variable::NextSnapshot(id), this.builder.select(has_room, this.start_of(id, stop), iteration));
        });
    }

    fn copy_variable(&mut self, variable: Value, copy: Value, saves: bool) {
        let (address, bytes) = (self.value(variable), self.module.word(variable_bytes(variable)));
        let [target, source] = if saves { [copy, address] } else { [address, copy] };
        self.builder.copy_bytes(target, source, bytes);
    }

    fn exchange_entry_state(&mut self, id: LoopId, saves: bool) {
        for &variable in &self.plan.loops[&id].restored {
            let copy =
                self.variable(Variable::AtEntry(id, variable), self.module.integer(8).array(variable_bytes(variable)));
            self.copy_variable(variable, copy, saves);
        }
    }

    fn exchange_snapshot(&mut self, id: LoopId, slot: Value, saves: bool) {
        let schedule = &self.plan.loops[&id];
        let cursor = schedule.reads_record.then_some((None, Variable::Cursor, self.module.integer(32)));
        for (key, purpose, ty) in
            schedule.phis.iter().map(|&phi| (Some(phi), Variable::Value(phi), phi.ty())).chain(cursor)
        {
            let array = self.variable(Variable::Snapshots(id, key), ty.array(schedule.snapshots));
            let address = self.builder.element_address(ty, array, slot);
            if saves {
                let value = self.read(purpose, ty);
                self.builder.store(value, address);
            } else {
                self.write(purpose, self.builder.load(ty, address));
            }
        }
        for &variable in &schedule.carried {
            let ty = self.snapshot_type(variable);
            let array = self.variable(Variable::Snapshots(id, Some(variable)), ty.array(schedule.snapshots));
            self.copy_variable(variable, self.builder.element_address(ty, array, slot), saves);
        }
    }

    /// Where the number of the group that a snapshot begins is kept.
    fn position(&mut self, id: LoopId, slot: Value) -> Value {
        let word = self.module.integer(64);
        let positions = self.variable(Variable::Positions(id), word.array(self.plan.loops[&id].snapshots));
        self.builder.element_address(word, positions, slot)
    }

    fn set_position(&mut self, id: LoopId, slot: Value, group: Value) {
        let position = self.position(id, slot);
        self.builder.store(group, position);
    }

    fn set_inductions(&mut self, id: LoopId, iteration: Value) {
        for &(phi, step) in &self.plan.loops[&id].inductions {
            let (first, step) =
                (self.value(phi.incoming_from(self.subject.cfg().loops[id].preheader)), self.value(step));
            self.write(Variable::Value(phi), self.builder.stepped(first, step, iteration));
        }
    }

    /// Brings back the state in which group `wanted` began.
    fn seek(&mut self, id: LoopId, wanted: Value) {
        let word = self.module.integer(64);
        let latest = self.read(Variable::Top(id), word);
        let position = self.position(id, latest);
        let is_spent = self.builder.compare(IntTest::LLVMIntUGT, self.builder.load(word, position), wanted);
        let slot = self.builder.select(is_spent, self.plus(latest, -1), latest);
        self.write(Variable::Top(id), slot);
        self.exchange_snapshot(id, slot, false);
        let (reached, position) = (self.builder.variable(word), self.position(id, slot));
        self.builder.store(self.start_of(id, self.builder.load(word, position)), reached);

        let [test, leg, step, pause, done] = [(); 5].map(|()| self.block());
        self.fall_into(test);
        let from = self.group_of(id, self.builder.load(word, reached));
        self.builder.branch(self.builder.compare(IntTest::LLVMIntEQ, from, wanted), done, leg);
        self.enter(leg);
        let slot = self.read(Variable::Top(id), word);
        let target = self.next_stop(id, slot, from, wanted);
        self.fall_into(step);
        let now = self.builder.load(word, reached);
        self.set_inductions(id, now);
        self.forward(Some(id), Pass::Advance);
        let next = self.plus(now, 1);
        self.builder.store(next, reached);
        self.builder.branch(self.builder.compare(IntTest::LLVMIntEQ, next, self.start_of(id, target)), pause, step);
        self.enter(pause);
        self.when(Some(self.builder.compare(IntTest::LLVMIntNE, target, wanted)), |this| {
            let slot = this.plus(slot, 1);
            this.write(Variable::Top(id), slot);
            this.set_position(id, slot, target);
            this.exchange_snapshot(id, slot, true);
        });
        self.builder.jump(test);
        self.enter(done);
    }

    /// The variables through which a replay tells its reverse what happened, with their present values.
    fn replayed(&mut self, id: LoopId) -> Vec<(Variable, Value)> {
        let (cfg, number) = (self.subject.cfg(), self.module.integer(32));
        let values = self.plan.loops[&id].needed.iter().filter(|at| !at.ty().is_void());
        let path = cfg.blocks_in(id).iter().map(|&block| Variable::CameFrom(block));
        let path = path.chain([Variable::EndedIn(id)]).map(|purpose| (purpose, number));
        let all = values.map(|&at| (Variable::Value(at), at.ty())).chain(path);
        all.map(|(purpose, ty)| (purpose, self.read(purpose, ty))).collect()
    }

    /// Replays and reverses `iteration`, and up to `later` more that follow it, as far as `last`.
    /// Gives the adjoints of the header's phis.
    fn reverse_group(&mut self, id: LoopId, iteration: Value, later: u64, last: Value) -> Vec<Value> {
        let shape = &self.subject.cfg().loops[id];
        self.set_inductions(id, iteration);
        self.prefetch_shadows(Some((id, iteration)));
        self.forward(Some(id), Pass::Replay);
        if later > 0 {
            self.when(Some(self.builder.compare(IntTest::LLVMIntNE, iteration, last)), |this| {
                let replayed = this.replayed(id);
                this.set_phis(Some(id), shape.latch, shape.header);
                let adjoints = this.reverse_group(id, this.plus(iteration, 1), later - 1, last);
                for (purpose, value) in replayed {
                    this.write(purpose, value);
                }
                this.undo_edge(shape.latch, shape.header, &adjoints);
            });
        }
        self.reverse(Some(id));
        self.postponed_stores(Some(id));
        self.take_phis(shape.header)
    }

    /// Ends at the point where the edge from the preheader has been undone.
    pub(super) fn reverse_loop(&mut self, id: LoopId) {
        let Some(schedule) = self.plan.loops.get(&id) else { return };
        let (shape, zero) = (&self.subject.cfg().loops[id], self.module.word(0));
        self.exchange_entry_state(id, false);
        let last = self.iteration(id);
        let is_long = self.builder.not(self.is_short(id, last));
        if schedule.snapshots > 0 && schedule.last.is_none() {
            self.write(Variable::Top(id), zero);
            self.when(Some(is_long), |this| this.set_position(id, zero, zero));
        }

        let [again, earlier, done] = [(); 3].map(|()| self.block());
        self.fall_into(again);
        let last = self.iteration(id);
        let group = self.group_of(id, last);
        if schedule.snapshots > 0 {
            let [far, near, ready] = [(); 3].map(|()| self.block());
            self.builder.branch(is_long, far, near);
            self.enter(far);
            self.seek(id, group);
            self.builder.jump(ready);
            self.enter(near);
            self.exchange_snapshot(id, group, false);
            self.fall_into(ready);
        }
        let first = self.start_of(id, group);
        let adjoints = self.reverse_group(id, first, schedule.group - 1, last);
        self.builder.branch(self.is_below(first, 1), done, earlier);
        self.enter(earlier);
        self.undo_edge(shape.latch, shape.header, &adjoints);
        self.write(Variable::Iteration(id), self.plus(first, -1));
        self.builder.jump(again);
        self.enter(done);
        self.undo_edge(shape.preheader, shape.header, &adjoints);
    }
}
