//! What only device code has: address spaces and kernels.

use llvm_sys::core::*;
use llvm_sys::{LLVMCallConv, LLVMLinkage};

use super::{Function, Module, Op, Type, Value, c_string};

const GLOBAL_SPACE: u32 = 1;
const SHARED_SPACE: u32 = 3;
const CONSTANT_SPACE: u32 = 4;

impl Module {
    pub fn is_device_code(self) -> bool {
        self.triple().starts_with("nvptx64")
    }

    /// A variable of each block, whose contents start undefined.
    pub fn add_shared_variable(self, ty: Type, alignment: u64) -> Value {
        // SAFETY: the type is live.
        self.add_variable_in(SHARED_SPACE, "adjoin.shared", Value(unsafe { LLVMGetUndef(ty.0) }), alignment)
    }

    /// A variable in global memory, which starts as zeros.
    pub fn add_device_variable(self, ty: Type, alignment: u64) -> Value {
        self.add_variable_in(GLOBAL_SPACE, "adjoin.shadow", ty.zero(), alignment)
    }

    /// The same, for the host to find by its name and to change.
    pub fn named_device_variable(self, name: &str, ty: Type) -> Value {
        self.global(name).unwrap_or_else(|| {
            let variable = self.add_variable_in(GLOBAL_SPACE, name, ty.zero(), 8);
            // SAFETY: it is a live global.
            unsafe { LLVMSetLinkage(variable.0, LLVMLinkage::LLVMWeakAnyLinkage) };
            variable
        })
    }

    fn add_variable_in(self, space: u32, name: &str, initial: Value, alignment: u64) -> Value {
        // SAFETY: the module and its context are live.
        unsafe {
            let variable = LLVMAddGlobalInAddressSpace(self.0, initial.ty().0, c_string(name).as_ptr(), space);
            LLVMSetInitializer(variable, initial.0);
            LLVMSetLinkage(variable, LLVMLinkage::LLVMInternalLinkage);
            LLVMSetAlignment(variable, alignment as u32);
            Value(variable)
        }
    }
}

impl Function {
    pub fn is_kernel(self) -> bool {
        // SAFETY: the handle is a live function.
        unsafe { LLVMGetFunctionCallConv(self.value().0) == LLVMCallConv::LLVMPTXKernelCallConv as u32 }
    }

    pub fn make_kernel(self) {
        // SAFETY: the handle is a live function.
        unsafe { LLVMSetFunctionCallConv(self.value().0, LLVMCallConv::LLVMPTXKernelCallConv as u32) }
    }
}

impl Value {
    fn is_variable_in(self, space: u32) -> bool {
        // SAFETY: its kind is tested first.
        self.is_global_variable() && unsafe { LLVMGetPointerAddressSpace(self.ty().0) } == space
    }

    pub fn is_shared_variable(self) -> bool {
        self.is_variable_in(SHARED_SPACE)
    }

    /// For a call of inline assembly.
    pub fn is_volatile_assembly(self) -> bool {
        // SAFETY: the cast gives null for anything but assembly.
        unsafe {
            Value::maybe(LLVMIsAInlineAsm(self.called().0))
                .is_some_and(|own| LLVMGetInlineAsmHasSideEffects(own.0) != 0)
        }
    }

    /// Whether it is an `or` whose operands are known to have no bit in common.
    pub fn is_disjoint(self) -> bool {
        // SAFETY: its kind is tested first.
        self.is_instruction() && self.op() == Op::Or && unsafe { LLVMGetIsDisjoint(self.0) } != 0
    }

    pub fn is_constant_variable(self) -> bool {
        self.is_variable_in(CONSTANT_SPACE)
    }
}
