//! Atomic instructions.

use llvm_sys::LLVMAtomicOrdering::{LLVMAtomicOrderingMonotonic, LLVMAtomicOrderingNotAtomic};
pub use llvm_sys::LLVMAtomicRMWBinOp as Update;
use llvm_sys::core::*;

use super::{Builder, Op, Value};

impl Value {
    pub fn is_atomic(self) -> bool {
        match self.op() {
            // SAFETY: its kind is tested first.
            Op::Load | Op::Store => (unsafe { LLVMGetOrdering(self.0) }) != LLVMAtomicOrderingNotAtomic,
            op => matches!(op, Op::AtomicUpdate | Op::CompareExchange),
        }
    }

    /// What a read-modify-write instruction does.
    pub fn update(self) -> Option<Update> {
        // SAFETY: its kind is tested first.
        (self.op() == Op::AtomicUpdate).then(|| unsafe { LLVMGetAtomicRMWBinOp(self.0) })
    }

    pub fn is_atomic_exchange(self) -> bool {
        self.op() == Op::CompareExchange || self.update() == Some(Update::LLVMAtomicRMWBinOpXchg)
    }

    /// Whether it is an update that keeps the greater or the lesser of two values.
    pub fn is_atomic_extremum(self) -> bool {
        use Update::*;
        let of_integers =
            [LLVMAtomicRMWBinOpMax, LLVMAtomicRMWBinOpMin, LLVMAtomicRMWBinOpUMax, LLVMAtomicRMWBinOpUMin];
        self.update().is_some_and(|update| {
            of_integers.contains(&update) || matches!(update, LLVMAtomicRMWBinOpFMax | LLVMAtomicRMWBinOpFMin)
        })
    }

    /// Whether it is an update that tells its thread nothing, and orders no other access.
    pub fn is_blind_update(self) -> bool {
        self.update().is_some_and(|update| update != Update::LLVMAtomicRMWBinOpXchg)
            && !self.is_used()
            // SAFETY: its kind is tested first.
            && unsafe { LLVMGetOrdering(self.0) } == LLVMAtomicOrderingMonotonic
    }

    /// For a load or a store.
    pub fn make_non_atomic(self) {
        assert!(matches!(self.op(), Op::Load | Op::Store), "{self} is always atomic");
        // SAFETY: its kind is tested first.
        unsafe { LLVMSetOrdering(self.0, LLVMAtomicOrderingNotAtomic) }
    }
}

impl Builder {
    pub fn add_atomically(&self, address: Value, float: Value) -> Value {
        self.update_atomically(Update::LLVMAtomicRMWBinOpFAdd, address, float)
    }

    pub fn update_atomically(&self, update: Update, address: Value, value: Value) -> Value {
        // SAFETY: the builder and the operands are live.
        Value(unsafe { LLVMBuildAtomicRMW(self.raw, update, address.0, value.0, LLVMAtomicOrderingMonotonic, 0) })
    }
}
