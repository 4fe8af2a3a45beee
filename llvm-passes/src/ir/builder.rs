//! Writing new instructions.

use std::ffi::c_char;

use llvm_sys::core::*;
use llvm_sys::debuginfo::LLVMInstructionGetDebugLoc;
use llvm_sys::prelude::LLVMBuilderRef;

use super::{Block, FloatTest, Function, IntTest, Module, Op, Type, Value};

const UNNAMED: *const c_char = c"".as_ptr();

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct FastMath: u32 {
        const REASSOCIATE = 1;
        const NO_NANS = 2;
        const NO_INFINITIES = 4;
        const NO_SIGNED_ZEROS = 8;
        const RECIPROCAL = 16;
        const CONTRACT = 32;
        const APPROXIMATE = 64;
    }
}

pub struct Builder {
    pub(super) raw: LLVMBuilderRef,
    pub module: Module,
}

impl Drop for Builder {
    fn drop(&mut self) {
        // SAFETY: this is its only owner.
        unsafe { LLVMDisposeBuilder(self.raw) }
    }
}

impl Builder {
    fn new(module: Module) -> Self {
        // SAFETY: the module is live, and LLVM gives a new object.
        Self { raw: unsafe { LLVMCreateBuilderInContext(module.context()) }, module }
    }

    pub fn at_end(block: Block) -> Self {
        let builder = Self::new(block.function().module());
        builder.move_to_end(block);
        builder
    }

    /// New instructions take the source location of the given one.
    pub fn before(instruction: Value) -> Self {
        let builder = Self::new(instruction.block().function().module());
        builder.move_before(instruction);
        builder
    }

    /// Before all that is in a block, phis too.
    fn at_top(block: Block) -> Self {
        let builder = Self::at_end(block);
        // SAFETY: the builder and the operands are live.
        if let Some(first) = Value::maybe(unsafe { LLVMGetFirstInstruction(block.0) }) {
            builder.move_before(first);
        }
        builder
    }

    /// The first place where a value is available. An invoke's normal successor must be its alone.
    pub fn after(value: Value) -> Self {
        Self::before(match value.op() {
            // SAFETY: a live value that is no instruction, and that code follows, is a parameter.
            Op::None => Function(Value(unsafe { LLVMGetParamParent(value.0) })).entry().start(),
            Op::Phi => value.block().start(),
            Op::Invoke => value.block().successors()[0].start(),
            _ => value.next().expect("a terminator has no value"),
        })
    }

    pub fn move_to_end(&self, block: Block) {
        // SAFETY: the builder and the operands are live.
        unsafe { LLVMPositionBuilderAtEnd(self.raw, block.0) }
    }

    pub fn move_before(&self, instruction: Value) {
        // SAFETY: the builder and the operands are live.
        unsafe { LLVMPositionBuilderBefore(self.raw, instruction.raw_instruction()) };
        // SAFETY: as above.
        unsafe { LLVMSetCurrentDebugLocation2(self.raw, LLVMInstructionGetDebugLoc(instruction.0)) }
    }

    pub fn block(&self) -> Block {
        // SAFETY: the builder and the operands are live.
        Block(unsafe { LLVMGetInsertBlock(self.raw) })
    }

    /// A copy of an instruction, with each operand passed through `map` along with its index.
    pub fn copy(&self, instruction: Value, mut map: impl FnMut(u32, Value) -> Value) -> Value {
        let operands: Vec<_> = (0..).zip(instruction.operands()).map(|(index, old)| map(index, old)).collect();
        // SAFETY: the builder and the operands are live.
        let copy = Value(unsafe { LLVMInstructionClone(instruction.raw_instruction()) });
        for (index, operand) in (0..).zip(operands) {
            copy.set_operand(index, operand);
        }
        // SAFETY: as above.
        unsafe { LLVMInsertIntoBuilder(self.raw, copy.0) };
        copy
    }

    /// An instruction that stands for a value which is made later.
    pub fn placeholder(&self, ty: Type) -> Value {
        self.freeze(ty.poison())
    }

    pub fn freeze(&self, value: Value) -> Value {
        // SAFETY: the builder and the operands are live.
        Value(unsafe { LLVMBuildFreeze(self.raw, value.0, UNNAMED) })
    }

    pub fn binary(&self, op: Op, left: Value, right: Value) -> Value {
        assert_eq!(left.ty(), right.ty(), "{op:?} of {left} and {right}");
        // SAFETY: the builder and the operands are live.
        Value(unsafe { LLVMBuildBinOp(self.raw, op.to_llvm(), left.0, right.0, UNNAMED) })
    }

    pub fn negate(&self, value: Value) -> Value {
        // SAFETY: the builder and the operands are live.
        Value(unsafe { LLVMBuildFNeg(self.raw, value.0, UNNAMED) })
    }

    pub fn cast(&self, op: Op, value: Value, ty: Type) -> Value {
        // SAFETY: the builder and the operands are live.
        Value(unsafe { LLVMBuildCast(self.raw, op.to_llvm(), value.0, ty.0, UNNAMED) })
    }

    pub fn resize_unsigned(&self, value: Value, ty: Type) -> Value {
        // SAFETY: the builder and the operands are live.
        Value(unsafe { LLVMBuildIntCast2(self.raw, value.0, ty.0, 0, UNNAMED) })
    }

    pub fn resize_signed(&self, value: Value, ty: Type) -> Value {
        // SAFETY: the builder and the operands are live.
        Value(unsafe { LLVMBuildIntCast2(self.raw, value.0, ty.0, 1, UNNAMED) })
    }

    pub fn resize_float(&self, value: Value, ty: Type) -> Value {
        // SAFETY: the builder and the operands are live.
        Value(unsafe { LLVMBuildFPCast(self.raw, value.0, ty.0, UNNAMED) })
    }

    pub fn compare(&self, test: IntTest, left: Value, right: Value) -> Value {
        // SAFETY: the builder and the operands are live.
        Value(unsafe { LLVMBuildICmp(self.raw, test, left.0, right.0, UNNAMED) })
    }

    pub fn compare_floats(&self, test: FloatTest, left: Value, right: Value) -> Value {
        // SAFETY: the builder and the operands are live.
        Value(unsafe { LLVMBuildFCmp(self.raw, test, left.0, right.0, UNNAMED) })
    }

    pub fn select(&self, condition: Value, yes: Value, no: Value) -> Value {
        // SAFETY: the builder and the operands are live.
        Value(unsafe { LLVMBuildSelect(self.raw, condition.0, yes.0, no.0, UNNAMED) })
    }

    /// An empty phi at the top of a block.
    pub fn phi(block: Block, ty: Type) -> Value {
        // SAFETY: the builder and the operands are live.
        Value(unsafe { LLVMBuildPhi(Self::at_top(block).raw, ty.0, UNNAMED) })
    }

    /// A stack slot at the top of the function.
    pub fn variable(&self, ty: Type) -> Value {
        let builder = Self::at_top(self.block().function().entry());
        // SAFETY: the builder and the operands are live.
        let slot = Value(unsafe { LLVMBuildAlloca(builder.raw, ty.0, UNNAMED) });
        slot.set_alignment(slot.alignment().max(8));
        slot
    }

    pub fn load(&self, ty: Type, address: Value) -> Value {
        self.load_aligned(ty, address, self.module.alignment(ty).min(8))
    }

    pub fn load_aligned(&self, ty: Type, address: Value, alignment: u64) -> Value {
        // SAFETY: the builder and the operands are live.
        let load = Value(unsafe { LLVMBuildLoad2(self.raw, ty.0, address.0, UNNAMED) });
        load.set_alignment(alignment);
        load
    }

    pub fn store(&self, value: Value, address: Value) -> Value {
        self.store_aligned(value, address, self.module.alignment(value.ty()).min(8))
    }

    pub fn store_aligned(&self, value: Value, address: Value, alignment: u64) -> Value {
        // SAFETY: the builder and the operands are live.
        let store = Value(unsafe { LLVMBuildStore(self.raw, value.0, address.0) });
        store.set_alignment(alignment);
        store
    }

    /// The address some bytes further on.
    pub fn offset(&self, address: Value, mut bytes: Value) -> Value {
        if bytes.is_zero() {
            return address;
        }
        // SAFETY: the builder and the operands are live.
        Value(unsafe { LLVMBuildGEP2(self.raw, self.module.integer(8).0, address.0, &mut bytes.0, 1, UNNAMED) })
    }

    pub fn offset_by(&self, address: Value, bytes: u64) -> Value {
        self.offset(address, self.module.word(bytes))
    }

    /// The address of an element that is known to be inside its array.
    pub fn element_address(&self, element: Type, array: Value, mut index: Value) -> Value {
        // SAFETY: the builder and the operands are live.
        Value(unsafe { LLVMBuildInBoundsGEP2(self.raw, element.0, array.0, &mut index.0, 1, UNNAMED) })
    }

    pub fn fill(&self, address: Value, byte: Value, bytes: Value) -> Value {
        // SAFETY: the builder and the operands are live.
        Value(unsafe { LLVMBuildMemSet(self.raw, address.0, byte.0, bytes.0, 1) })
    }

    pub fn clear(&self, address: Value, bytes: Value) -> Value {
        self.fill(address, self.module.integer(8).zero(), bytes)
    }

    pub fn copy_bytes(&self, target: Value, source: Value, bytes: Value) -> Value {
        // SAFETY: the builder and the operands are live.
        Value(unsafe { LLVMBuildMemCpy(self.raw, target.0, 1, source.0, 1, bytes.0) })
    }

    pub fn move_bytes(&self, target: Value, source: Value, bytes: Value) -> Value {
        // SAFETY: the builder and the operands are live.
        Value(unsafe { LLVMBuildMemMove(self.raw, target.0, 1, source.0, 1, bytes.0) })
    }

    /// One lane of a vector, or a scalar itself.
    pub fn lane(&self, vector: Value, lane: u32) -> Value {
        if vector.ty().is_vector() { self.lane_at(vector, self.module.word(lane.into())) } else { vector }
    }

    pub fn lane_at(&self, vector: Value, lane: Value) -> Value {
        // SAFETY: the builder and the operands are live.
        Value(unsafe { LLVMBuildExtractElement(self.raw, vector.0, lane.0, UNNAMED) })
    }

    /// A vector with one lane replaced, or the new scalar itself.
    pub fn with_lane(&self, vector: Value, lane: u32, scalar: Value) -> Value {
        if !vector.ty().is_vector() {
            return scalar;
        }
        // SAFETY: the builder and the operands are live.
        Value(unsafe { LLVMBuildInsertElement(self.raw, vector.0, scalar.0, self.module.word(lane.into()).0, UNNAMED) })
    }

    pub fn shuffle(&self, first: Value, second: Value, mask: &[u32]) -> Value {
        let lanes: Vec<_> = mask.iter().map(|&lane| self.module.integer(32).integer(lane.into())).collect();
        // SAFETY: the builder and the operands are live.
        Value(unsafe { LLVMBuildShuffleVector(self.raw, first.0, second.0, Value::constant_vector(&lanes).0, UNNAMED) })
    }

    pub fn member(&self, aggregate: Value, index: u32) -> Value {
        // SAFETY: the builder and the operands are live.
        Value(unsafe { LLVMBuildExtractValue(self.raw, aggregate.0, index, UNNAMED) })
    }

    pub fn with_member(&self, aggregate: Value, index: u32, member: Value) -> Value {
        // SAFETY: the builder and the operands are live.
        Value(unsafe { LLVMBuildInsertValue(self.raw, aggregate.0, member.0, index, UNNAMED) })
    }

    pub fn call(&self, callee: Function, arguments: &[Value]) -> Value {
        let (signature, count) = (callee.signature().0, arguments.len() as u32);
        let list = arguments.as_ptr().cast_mut().cast();
        // SAFETY: the slice has that many handles, which are transparent, and LLVM only reads it.
        let call = Value(unsafe { LLVMBuildCall2(self.raw, signature, callee.value().0, list, count, UNNAMED) });
        call.set_callee(callee);
        call
    }

    pub fn call_through(&self, pointer: Value, signature: Type, arguments: &[Value]) -> Value {
        let (list, count) = (arguments.as_ptr().cast_mut().cast(), arguments.len() as u32);
        // SAFETY: the slice has that many handles, which are transparent, and LLVM only reads it.
        Value(unsafe { LLVMBuildCall2(self.raw, signature.0, pointer.0, list, count, UNNAMED) })
    }

    /// A landing pad that catches nothing.
    pub fn cleanup_pad(&self) -> Value {
        let ty = self.module.structure(&[self.module.pointer(), self.module.integer(32)]);
        // SAFETY: the builder and the operands are live.
        let pad = unsafe { LLVMBuildLandingPad(self.raw, ty.0, std::ptr::null_mut(), 0, UNNAMED) };
        // SAFETY: as above.
        unsafe { LLVMSetCleanup(pad, 1) };
        Value(pad)
    }

    pub fn resume(&self, exception: Value) {
        // SAFETY: the builder and the operands are live.
        unsafe { LLVMBuildResume(self.raw, exception.0) };
    }

    pub fn jump(&self, target: Block) -> Value {
        // SAFETY: the builder and the operands are live.
        Value(unsafe { LLVMBuildBr(self.raw, target.0) })
    }

    pub fn branch(&self, condition: Value, yes: Block, no: Block) {
        // SAFETY: the builder and the operands are live.
        unsafe { LLVMBuildCondBr(self.raw, condition.0, yes.0, no.0) };
    }

    pub fn switch(&self, value: Value, otherwise: Block) -> Value {
        // SAFETY: the builder and the operands are live.
        Value(unsafe { LLVMBuildSwitch(self.raw, value.0, otherwise.0, 0) })
    }

    pub fn finish(&self, result: Option<Value>) -> Value {
        // SAFETY: the builder and the operands are live.
        Value(unsafe { result.map_or_else(|| LLVMBuildRetVoid(self.raw), |value| LLVMBuildRet(self.raw, value.0)) })
    }

    pub fn unreachable(&self) -> Value {
        // SAFETY: the builder and the operands are live.
        Value(unsafe { LLVMBuildUnreachable(self.raw) })
    }
}
