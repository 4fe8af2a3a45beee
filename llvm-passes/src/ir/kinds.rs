//! The raw pointer of a value, checked to be of the kind that LLVM will cast it to unasked.

use llvm_sys::prelude::LLVMValueRef;

use super::{Op, Value};

impl Value {
    #[track_caller]
    pub(super) fn raw_instruction(self) -> LLVMValueRef {
        assert!(self.is_instruction(), "{self} is not an instruction");
        self.0
    }

    #[track_caller]
    pub(super) fn raw_call(self) -> LLVMValueRef {
        assert!(self.is_call(), "{self} is not a call");
        self.0
    }

    #[track_caller]
    pub(super) fn raw_as(self, op: Op) -> LLVMValueRef {
        assert!(self.op() == op, "{self} is not {op:?}");
        self.0
    }

    #[track_caller]
    pub(super) fn raw_global(self) -> LLVMValueRef {
        // SAFETY: the test takes any live value.
        assert!(!unsafe { llvm_sys::core::LLVMIsAGlobalValue(self.0) }.is_null(), "{self} is not a global");
        self.0
    }
}
