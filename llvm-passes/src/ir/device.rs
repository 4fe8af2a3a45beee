//! What only device code has: address spaces and kernels.

use llvm_sys::core::*;
use llvm_sys::{LLVMCallConv, LLVMLinkage};

use super::{Function, Module, Type, Value};

const SHARED_SPACE: u32 = 3;
const CONSTANT_SPACE: u32 = 4;

impl Module {
    pub fn is_device_code(self) -> bool {
        self.triple().starts_with("nvptx64")
    }

    /// A variable of each block, whose contents start undefined.
    pub fn add_shared_variable(self, ty: Type, alignment: u64) -> Value {
        // SAFETY: the module and its context are live.
        unsafe {
            let variable = LLVMAddGlobalInAddressSpace(self.0, ty.0, c"adjoin.shared".as_ptr(), SHARED_SPACE);
            LLVMSetInitializer(variable, LLVMGetUndef(ty.0));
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

    pub fn is_constant_variable(self) -> bool {
        self.is_variable_in(CONSTANT_SPACE)
    }
}
