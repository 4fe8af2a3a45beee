//! Stack memory of variable size, and the landing pads that end a frame.

use llvm_sys::core::{LLVMBuildArrayAlloca, LLVMSetCleanup};

use super::{Builder, Op, Value};

impl Builder {
    /// Takes bytes from the stack here, each time that this runs.
    pub fn array_variable(&self, bytes: Value, alignment: u64) -> Value {
        let variable =
            // SAFETY: the builder and the operands are live.
            Value(unsafe { LLVMBuildArrayAlloca(self.raw, self.module.integer(8).0, bytes.0, c"".as_ptr()) });
        variable.set_alignment(alignment);
        variable
    }
}

impl Value {
    /// Makes a landing pad run for exceptions that it does not catch, too.
    pub fn make_cleanup(self) {
        assert_eq!(self.op(), Op::LandingPad);
        // SAFETY: its kind is tested first.
        unsafe { LLVMSetCleanup(self.0, 1) }
    }
}
