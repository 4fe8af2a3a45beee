//! The shadows of shared variables. They are in shared memory too, as far as it has room.

use super::Emitter;
use crate::device::flatten::is_dynamic;
use crate::ir::{IntTest, Op, Value};
use crate::model::Mode;
use crate::model::limits::{MOST_STATIC_SHARED_BYTES, SPARE_SHARED_BYTES};

/// What the widest access is aligned to.
const SLOT_BYTES: u64 = 16;

impl Emitter<'_> {
    pub(super) fn make_shared_variables(&mut self) {
        let (all, module) = (&self.subject.stand_ins.shared, self.module);
        let bytes_of = |variable: Value| module.size(variable.content_type()).next_multiple_of(SLOT_BYTES);
        let mut room = MOST_STATIC_SHARED_BYTES.saturating_sub(all.values().map(|&variable| bytes_of(variable)).sum());
        let mut in_order: Vec<_> = all.iter().collect();
        in_order.sort_by_key(|&(_, &variable)| (is_dynamic(variable), bytes_of(variable)));
        let mut shadows = Vec::new();
        for (stand_in, &variable) in in_order {
            self.fixed.insert(*stand_in, self.generic(variable));
            let Some(shadow) = self.subject.linearised.object_shadows.get(stand_in) else { continue };
            shadow.clear.erase();
            let (bytes, spare) = match bytes_of(variable) {
                _ if is_dynamic(variable) => (self.register("dynamic_smem_size"), SPARE_SHARED_BYTES.min(room)),
                bytes => (module.word(bytes), if bytes <= room { bytes } else { 0 }),
            };
            room -= spare;
            let address = self.shadow_of_shared(variable, bytes, spare);
            self.fixed.insert(shadow.address, address);
            shadows.push((address, bytes));
        }
        for &(address, bytes) in &shadows {
            let words = self.builder.binary(Op::LShr, self.plus(bytes, 3), module.word(2));
            let words = self.builder.resize_unsigned(words, module.integer(32));
            let is_real = self.builder.is_nonzero(address);
            self.when(Some(is_real), |this| _ = this.call("clear_shared", &[address, words]));
        }
        if !shadows.is_empty() {
            self.barrier();
        }
        if self.has_reserved && self.subject.mode() == Mode::Forward {
            self.end_if_measuring();
        }
    }

    /// In `spare` bytes of shared memory if they are enough, and otherwise in the workspace.
    fn shadow_of_shared(&mut self, variable: Value, bytes: Value, spare: u64) -> Value {
        let near = self
            .module
            .add_shared_variable(self.module.integer(8).array(spare.max(1)), variable.alignment().max(SLOT_BYTES));
        let (near, pointer) = (self.generic(near), self.module.pointer());
        if bytes.as_integer() == Some(spare as i64) {
            return near;
        }
        let address = self.builder.spill(near);
        self.when(Some(self.builder.compare(IntTest::LLVMIntUGT, bytes, self.module.word(spare))), |this| {
            // The variable itself is not in use yet, and can tell the other threads.
            let (note, is_first) = (this.generic(variable), this.builder.is_zero(this.call("thread_in_block", &[])));
            this.when(Some(is_first), |this| {
                let far = this.reserve(bytes);
                this.builder.store_aligned(far, note, variable.alignment());
            });
            this.barrier();
            this.builder.store(this.builder.load_aligned(pointer, note, variable.alignment()), address);
        });
        self.builder.load(pointer, address)
    }
}
