//! What LLVM knows about library functions, and about the memory that a call may reach.

use llvm_sys::core::{LLVMGetInlineAsmConstraintString, LLVMGetParamParent};

use super::{Function, Value, ffi};

bitflags::bitflags! {
    /// What may be done to some memory.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct ModRef: u32 {
        const READ = 1;
        const WRITE = 2;
    }
}

impl Function {
    /// Whether LLVM's table of C and C++ library functions has this name with this prototype.
    pub fn is_library_function(self) -> bool {
        // SAFETY: the handle is a live function.
        unsafe { ffi::adjoin_is_library_function(self.value().0) }
    }
}

impl Value {
    /// The function and the position of a parameter.
    pub fn as_parameter(self) -> Option<(Function, usize)> {
        // SAFETY: its kind is tested first.
        let function = self.is_argument().then(|| Function(Value(unsafe { LLVMGetParamParent(self.0) })))?;
        Some((function, function.parameters().iter().position(|&parameter| parameter == self)?))
    }

    /// What a call may do to memory that the module can reach, beyond the objects that its arguments point to.
    pub fn effect_on_other_memory(self) -> ModRef {
        // SAFETY: it is live, and its kind is checked.
        ModRef::from_bits_truncate(unsafe { ffi::adjoin_effect_on_other_memory(self.raw_call()) })
    }

    /// What a call may do to memory that only other modules can reach.
    pub fn effect_on_hidden_memory(self) -> ModRef {
        // SAFETY: it is live, and its kind is checked.
        ModRef::from_bits_truncate(unsafe { ffi::adjoin_effect_on_hidden_memory(self.raw_call()) })
    }

    /// The constraints of a call to inline assembly, such as `=x,0,~{memory}`.
    pub fn assembly_constraints(self) -> String {
        assert!(self.assembly().is_some(), "{self} is not assembly");
        let mut length = 0;
        // SAFETY: LLVM gives the text with its length, and it is copied at once.
        unsafe { super::text_from(LLVMGetInlineAsmConstraintString(self.called().0, &mut length), length) }
    }
}
