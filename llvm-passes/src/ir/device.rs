//! What only device code has: address spaces, kernels and atomic sums.

use llvm_sys::core::*;
use llvm_sys::{LLVMAtomicRMWBinOp, LLVMCallConv, LLVMLinkage};

use super::{Block, Function, IntTest, Module, Op, Type, Value};

const SHARED_SPACE: u32 = 3;
const CONSTANT_SPACE: u32 = 4;

impl Module {
    pub fn is_device_code(self) -> bool {
        self.triple().starts_with("nvptx64")
    }

    /// A variable of each block, whose contents start undefined.
    pub fn add_shared_variable(self, ty: Type, alignment: u64) -> Value {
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
        unsafe { LLVMGetFunctionCallConv(self.value().0) == LLVMCallConv::LLVMPTXKernelCallConv as u32 }
    }

    pub fn make_kernel(self) {
        unsafe { LLVMSetFunctionCallConv(self.value().0, LLVMCallConv::LLVMPTXKernelCallConv as u32) }
    }
}

impl Block {
    pub fn move_to_end(self) {
        let last = unsafe { LLVMGetLastBasicBlock(self.function().value().0) };
        if last != self.0 {
            unsafe { LLVMMoveBasicBlockAfter(self.0, last) }
        }
    }
}

impl Value {
    fn is_variable_in(self, space: u32) -> bool {
        self.is_global_variable() && unsafe { LLVMGetPointerAddressSpace(self.ty().0) } == space
    }

    pub fn is_shared_variable(self) -> bool {
        self.is_variable_in(SHARED_SPACE)
    }

    pub fn is_constant_variable(self) -> bool {
        self.is_variable_in(CONSTANT_SPACE)
    }

    pub fn is_atomic_float_add(self) -> bool {
        self.op() == Op::AtomicUpdate
            && unsafe { LLVMGetAtomicRMWBinOp(self.0) } == LLVMAtomicRMWBinOp::LLVMAtomicRMWBinOpFAdd
    }

    /// What a comparison of integers asks.
    pub fn integer_test(self) -> Option<IntTest> {
        (self.is_instruction() && self.op() == Op::ICmp).then(|| unsafe { LLVMGetICmpPredicate(self.0) })
    }

    /// Sends one edge of a terminator elsewhere. Phis are left as they are.
    pub fn redirect_edge(self, index: usize, target: Block) {
        assert!(index < self.block().successors().len(), "no edge {index} in {self}");
        unsafe { LLVMSetSuccessor(self.0, index as u32, target.0) }
    }
}
