//! What does not fit a thread or a block, and goes to the caller's workspace in global memory.
//!
//! A launch that only measures gets no memory, and ends as soon as it has asked for all that it would.

use super::{Emitter, Variable};
use crate::device::schedule::variable_bytes;
use crate::ir::{IntTest, Op, Type, Value};

/// The variable that `runtime/device/workspace.c` describes.
pub const WORKSPACE: &str = "adjoin_workspace";

impl Emitter<'_> {
    fn workspace(&self) -> Value {
        self.generic(self.module.named_device_variable(WORKSPACE, self.module.integer(64).array(4)))
    }

    pub(super) fn reserve(&mut self, bytes: Value) -> Value {
        self.has_reserved = true;
        self.call("reserve", &[self.workspace(), bytes])
    }

    pub(super) fn only_measures(&self) -> Value {
        self.call("only_measures", &[self.workspace()])
    }

    pub(super) fn end_if_measuring(&mut self) {
        let (end, onward, result) = (self.block(), self.block(), self.function.signature().result());
        self.builder.branch(self.only_measures(), end, onward);
        self.enter(end);
        self.builder.finish((!result.is_void()).then(|| result.zero()));
        self.enter(onward);
    }

    /// One variable's part of a snapshot.
    pub(super) fn snapshot_type(&self, variable: Value) -> Type {
        self.module.integer(64).array(variable_bytes(variable).div_ceil(8))
    }

    /// For the record, and for large snapshots.
    pub(super) fn make_room(&mut self) {
        for (&id, schedule) in self.plan.loops.iter().filter(|(_, schedule)| schedule.uses_workspace()) {
            for &variable in &schedule.carried {
                let bytes = self.module.size(self.snapshot_type(variable)) * schedule.snapshots;
                let snapshots = self.reserve(self.module.word(bytes));
                self.variables.insert(Variable::Snapshots(id, Some(variable)), snapshots);
            }
        }
        if self.has_reserved && !self.plan.may_overflow {
            self.end_if_measuring();
        }
        let (width, capacity) = self.plan.record;
        let local = self.builder.variable(self.module.integer(8).array(width * capacity));
        local.set_alignment(width.max(8));
        self.write(Variable::Record, local);
        self.write(Variable::Capacity, self.number(capacity as usize));
    }

    /// Gives the address of the record's next entry.
    fn next_in_record(&mut self) -> Value {
        let cursor = self.read(Variable::Cursor, self.module.integer(32));
        self.write(Variable::Cursor, self.plus(cursor, 1));
        let record = self.read(Variable::Record, self.module.pointer());
        let index = self.builder.resize_unsigned(cursor, self.module.integer(64));
        self.builder.element_address(self.module.integer(8).array(self.plan.record.0), record, index)
    }

    pub(super) fn read_record(&mut self, ty: Type) -> Value {
        let entry = self.next_in_record();
        self.builder.load(ty, entry)
    }

    pub(super) fn write_record(&mut self, value: Value) {
        let has_memory = self.plan.may_overflow.then(|| {
            self.grow_record();
            let record = self.read(Variable::Record, self.module.pointer());
            self.builder.is_nonzero(record)
        });
        let entry = self.next_in_record();
        self.when(has_memory, |this| _ = this.builder.store(value, entry));
    }

    fn grow_record(&mut self) {
        let [cursor, capacity] =
            [Variable::Cursor, Variable::Capacity].map(|count| self.read(count, self.module.integer(32)));
        self.when(Some(self.builder.compare(IntTest::LLVMIntEQ, cursor, capacity)), |this| {
            let entries = this.builder.resize_unsigned(capacity, this.module.integer(64));
            let bytes = this.builder.binary(Op::Mul, entries, this.module.word(this.plan.record.0));
            let full = this.read(Variable::Record, this.module.pointer());
            this.write(Variable::Record, this.call("grow", &[this.workspace(), full, bytes]));
            this.write(Variable::Capacity, this.builder.binary(Op::Add, capacity, capacity));
        });
    }
}
