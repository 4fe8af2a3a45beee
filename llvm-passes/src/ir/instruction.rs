//! What only instructions have.

use llvm_sys::core::*;
use llvm_sys::debuginfo::{LLVMInstructionGetDebugLoc, LLVMInstructionSetDebugLoc};
use llvm_sys::prelude::LLVMValueRef;

use super::ffi::{
    Opaque, Text, {self},
};
use super::{Block, FastMath, FloatTest, Frame, IntTest, Location, Metadata, Module, Type, Value, demangle};

macro_rules! opcodes {
    ($($(#[$since:meta])? $name:ident = $llvm:ident),* $(,)?) => {
        /// An opcode. `Other` is any that the engine refuses, and `None` is not an operation.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Op { $($name,)* Other, None }

        impl Op {
            fn from_llvm(opcode: llvm_sys::LLVMOpcode) -> Op {
                match opcode { $($(#[$since])? llvm_sys::LLVMOpcode::$llvm => Op::$name,)* _ => Op::Other }
            }

            pub(super) fn to_llvm(self) -> llvm_sys::LLVMOpcode {
                match self { $($(#[$since])? Op::$name => llvm_sys::LLVMOpcode::$llvm,)* _ => unreachable!("{self:?} has no opcode") }
            }
        }
    };
}

opcodes! {
    Return = LLVMRet, Branch = LLVMBr, Switch = LLVMSwitch, Invoke = LLVMInvoke, Unreachable = LLVMUnreachable,
    Resume = LLVMResume, LandingPad = LLVMLandingPad, Call = LLVMCall, Phi = LLVMPHI, Select = LLVMSelect,
    FNeg = LLVMFNeg, FAdd = LLVMFAdd, FSub = LLVMFSub, FMul = LLVMFMul, FDiv = LLVMFDiv, FRem = LLVMFRem,
    Add = LLVMAdd, Sub = LLVMSub, Mul = LLVMMul, UDiv = LLVMUDiv, SDiv = LLVMSDiv, URem = LLVMURem, SRem = LLVMSRem,
    Shl = LLVMShl, LShr = LLVMLShr, AShr = LLVMAShr, And = LLVMAnd, Or = LLVMOr, Xor = LLVMXor,
    Alloca = LLVMAlloca, Load = LLVMLoad, Store = LLVMStore, Gep = LLVMGetElementPtr,
    Trunc = LLVMTrunc, ZExt = LLVMZExt, SExt = LLVMSExt, FPToUI = LLVMFPToUI, FPToSI = LLVMFPToSI,
    UIToFP = LLVMUIToFP, SIToFP = LLVMSIToFP, FPTrunc = LLVMFPTrunc, FPExt = LLVMFPExt,
    PtrToInt = LLVMPtrToInt, IntToPtr = LLVMIntToPtr, BitCast = LLVMBitCast,
    AddrSpaceCast = LLVMAddrSpaceCast, ICmp = LLVMICmp, FCmp = LLVMFCmp, Freeze = LLVMFreeze,
    ExtractElement = LLVMExtractElement, InsertElement = LLVMInsertElement, Shuffle = LLVMShuffleVector,
    ExtractValue = LLVMExtractValue, InsertValue = LLVMInsertValue,
    Fence = LLVMFence, CompareExchange = LLVMAtomicCmpXchg, AtomicUpdate = LLVMAtomicRMW,
    #[cfg(feature = "llvm22")] PtrToAddr = LLVMPtrToAddr,
}

/// The source type that TBAA gives some bytes of an access. A size of zero means all of them.
pub struct TbaaField {
    pub offset: u64,
    pub size: u64,
    pub name: String,
}

impl Value {
    /// The opcode of an instruction or a constant expression.
    pub fn op(self) -> Op {
        if self.is_instruction() {
            // SAFETY: its kind is tested first.
            Op::from_llvm(unsafe { LLVMGetInstructionOpcode(self.0) })
        } else if self.is_constant_expression() {
            // SAFETY: as above.
            Op::from_llvm(unsafe { LLVMGetConstOpcode(self.0) })
        } else {
            Op::None
        }
    }

    pub fn block(self) -> Block {
        assert!(self.is_instruction(), "{self} is in no block");
        // SAFETY: its kind is tested first.
        Block(unsafe { LLVMGetInstructionParent(self.0) })
    }

    pub fn next(self) -> Option<Value> {
        // SAFETY: its kind is tested first.
        self.is_instruction().then(|| unsafe { LLVMGetNextInstruction(self.0) }).and_then(Value::maybe)
    }

    pub fn previous(self) -> Option<Value> {
        // SAFETY: its kind is tested first.
        self.is_instruction().then(|| unsafe { LLVMGetPreviousInstruction(self.0) }).and_then(Value::maybe)
    }

    pub fn erase(self) {
        assert!(!self.is_used(), "{self} is still used");
        // SAFETY: nothing uses it, and the caller gives up its handle.
        unsafe { LLVMInstructionEraseFromParent(self.raw_instruction()) }
    }

    pub fn replace_with(self, other: Value) {
        if self.is_used() {
            // LLVM would loop for ever.
            assert!(self != other, "{self} is still used by {}", self.users()[0]);
            self.replace_uses_with(other);
        }
        self.erase();
    }

    pub fn may_write_memory(self) -> bool {
        // SAFETY: it is live, and its kind is checked.
        unsafe { ffi::adjoin_may_write_memory(self.raw_instruction()) }
    }

    /// Returns the terminator of a new block that runs before this instruction if the condition holds.
    pub fn insert_if(self, condition: Value) -> Value {
        // SAFETY: it is live, and its kind is checked.
        Value(unsafe { ffi::adjoin_insert_if(condition.0, self.raw_instruction()) })
    }

    /// Like `insert_if` for a rare condition, with a second block that runs otherwise.
    pub fn insert_unlikely_if_else(self, condition: Value) -> [Value; 2] {
        let mut ends = [self; 2];
        // SAFETY: `ends` has room for two handles, which are transparent.
        unsafe { ffi::adjoin_insert_unlikely_if_else(condition.0, self.raw_instruction(), ends.as_mut_ptr().cast()) };
        ends
    }

    pub fn move_before(self, next: Value) {
        // SAFETY: both are live, and their kinds are checked.
        unsafe { ffi::adjoin_move_before(self.raw_instruction(), next.raw_instruction()) }
    }

    /// For the branch that closes a loop: says that it seldom runs long, and is not worth vectorising or unrolling.
    pub fn mark_fallback(self) {
        // SAFETY: it is live, and its kind is checked.
        unsafe { ffi::adjoin_mark_fallback(self.raw_instruction()) }
    }

    /// For the same branch: asks `loop-unroll-and-jam` to run so many iterations together.
    pub fn ask_for_jam(self, count: u32) {
        // SAFETY: it is live, and its kind is checked.
        unsafe { ffi::adjoin_ask_for_jam(self.raw_instruction(), count) }
    }

    /// For the same branch: has the loop unrolled only if its trip count is a constant.
    pub fn forbid_unrolling(self) {
        // SAFETY: it is live, and its kind is checked.
        unsafe { ffi::adjoin_forbid_unrolling(self.raw_instruction()) }
    }

    pub fn closes_fallback(self) -> bool {
        // SAFETY: it is live, and its kind is checked.
        unsafe { ffi::adjoin_is_fallback(self.raw_instruction()) }
    }

    /// Tells LLVM that from here on, until this is reached again, the groups of accesses are to different memory.
    pub fn declare_apart(self, groups: &[Vec<Value>]) {
        let numbered =
            (0..).zip(groups).flat_map(|(group, all)| all.iter().map(move |at| (at.raw_instruction(), group)));
        let (accesses, numbers): (Vec<_>, Vec<u32>) = numbered.unzip();
        assert!(!accesses.is_empty());
        // SAFETY: both arrays have that length, and the kinds are checked.
        unsafe { ffi::adjoin_declare_apart(self.raw_instruction(), accesses.as_ptr(), numbers.as_ptr(), numbers.len()) }
    }

    pub fn scrub_metadata(self) {
        // SAFETY: it is live, and its kind is checked.
        unsafe { ffi::adjoin_scrub_metadata(self.raw_instruction()) }
    }

    pub fn drop_poison_flags(self) {
        if self.is_instruction() {
            // SAFETY: its kind is tested first.
            unsafe { ffi::adjoin_drop_poison_flags(self.0) }
        }
    }

    pub fn set_metadata(self, kind: &str, node: Option<Metadata>) {
        // SAFETY: it is live, and its kind is checked.
        unsafe {
            let context = LLVMGetTypeContext(self.ty().0);
            let kind = LLVMGetMDKindIDInContext(context, kind.as_ptr().cast(), kind.len() as u32);
            LLVMSetMetadata(
                self.raw_instruction(),
                kind,
                node.map_or(std::ptr::null_mut(), |node| LLVMMetadataAsValue(context, node.0)),
            );
        }
    }

    pub fn copy_location_from(self, other: Value) {
        if self.is_instruction() {
            // SAFETY: it is live, and its kind is checked.
            unsafe { LLVMInstructionSetDebugLoc(self.0, LLVMInstructionGetDebugLoc(other.raw_instruction())) }
        }
    }

    pub fn incoming(self) -> Vec<(Value, Block)> {
        // SAFETY: it is live, and its kind is checked.
        let pair = |i| unsafe {
            (Value(LLVMGetIncomingValue(self.raw_as(Op::Phi), i)), Block(LLVMGetIncomingBlock(self.raw_as(Op::Phi), i)))
        };
        // SAFETY: as above.
        (0..unsafe { LLVMCountIncoming(self.raw_as(Op::Phi)) }).map(pair).collect()
    }

    /// Which of a phi's operands comes from a block.
    pub fn incoming_index(self, block: Block) -> usize {
        self.incoming().iter().position(|&(_, from)| from == block).expect("a phi covers each predecessor")
    }

    pub fn incoming_from(self, block: Block) -> Value {
        self.operand(self.incoming_index(block) as u32)
    }

    pub fn add_incoming(self, mut value: Value, mut block: Block) {
        // SAFETY: it is live, and its kind is checked.
        unsafe { LLVMAddIncoming(self.raw_as(Op::Phi), &mut value.0, &mut block.0, 1) }
    }

    pub fn add_case(self, value: Value, target: Block) {
        // SAFETY: it is live, and its kind is checked.
        unsafe { LLVMAddCase(self.raw_as(Op::Switch), value.0, target.0) }
    }

    pub fn allocated_type(self) -> Type {
        // SAFETY: it is live, and its kind is checked.
        Type(unsafe { LLVMGetAllocatedType(self.raw_as(Op::Alloca)) })
    }

    /// The type through which an address computation steps.
    pub fn indexed_type(self) -> Type {
        assert_eq!(self.op(), Op::Gep);
        // SAFETY: its kind is tested first.
        Type(unsafe { LLVMGetGEPSourceElementType(self.0) })
    }

    /// Whether a load or a store is neither volatile nor atomic.
    pub fn is_plain_access(self) -> bool {
        // SAFETY: it is live, and its kind is checked.
        (unsafe { LLVMGetVolatile(self.raw_instruction()) }) == 0 && !self.is_atomic()
    }

    /// Whether it is a volatile or an atomic load.
    pub fn is_poll(self) -> bool {
        self.op() == Op::Load && !self.is_plain_access()
    }

    /// What a load reads or a store writes.
    pub fn accessed_value(self) -> Value {
        if self.op() == Op::Load { self } else { self.operand(0) }
    }

    /// Which operand of a load or a store is its address.
    pub fn address_operand(self) -> u32 {
        u32::from(self.op() == Op::Store)
    }

    pub fn accessed_address(self) -> Value {
        self.operand(self.address_operand())
    }

    pub fn make_volatile(self) {
        // SAFETY: it is live, and its kind is checked.
        unsafe { LLVMSetVolatile(self.raw_instruction(), 1) }
    }

    pub fn indices(self) -> Vec<u32> {
        // SAFETY: it is live, and its kind is checked.
        unsafe {
            std::slice::from_raw_parts(
                LLVMGetIndices(self.raw_instruction()),
                LLVMGetNumIndices(self.raw_instruction()) as usize,
            )
        }
        .to_vec()
    }

    /// What a comparison of integers asks.
    pub fn integer_test(self) -> Option<IntTest> {
        // SAFETY: its kind is tested first.
        (self.is_instruction() && self.op() == Op::ICmp).then(|| unsafe { LLVMGetICmpPredicate(self.0) })
    }

    /// What a comparison of floats asks.
    pub fn float_test(self) -> Option<FloatTest> {
        // SAFETY: its kind is tested first.
        (self.is_instruction() && self.op() == Op::FCmp).then(|| unsafe { LLVMGetFCmpPredicate(self.0) })
    }

    /// Sends one edge of a terminator elsewhere. Phis are left as they are.
    pub fn redirect_edge(self, index: usize, target: Block) {
        assert!(index < self.block().successors().len(), "no edge {index} in {self}");
        // SAFETY: the index is below the count.
        unsafe { LLVMSetSuccessor(self.0, index as u32, target.0) }
    }

    pub fn shuffle_mask(self) -> Vec<Option<u32>> {
        // SAFETY: it is live, and its kind is checked.
        let lane = |index| u32::try_from(unsafe { LLVMGetMaskValue(self.raw_as(Op::Shuffle), index) }).ok();
        // SAFETY: as above.
        (0..unsafe { LLVMGetNumMaskElements(self.raw_as(Op::Shuffle)) }).map(lane).collect()
    }

    pub fn fast_math(self) -> FastMath {
        // SAFETY: its kind is tested first.
        let has_flags = self.is_instruction() && unsafe { LLVMCanValueUseFastMathFlags(self.0) } != 0;
        if has_flags {
            // SAFETY: as above.
            FastMath::from_bits_truncate(unsafe { LLVMGetFastMathFlags(self.0) })
        } else {
            FastMath::empty()
        }
    }

    pub fn set_fast_math(self, flags: FastMath) {
        // SAFETY: its kind is tested first.
        if self.is_instruction() && unsafe { LLVMCanValueUseFastMathFlags(self.0) } != 0 {
            // SAFETY: as above.
            unsafe { LLVMSetFastMathFlags(self.0, flags.bits()) }
        }
    }

    pub fn set_no_signed_wrap(self) {
        if self.is_instruction() && matches!(self.op(), Op::Add | Op::Sub | Op::Mul) {
            // SAFETY: its kind is tested first.
            unsafe { LLVMSetNSW(self.0, 1) }
        }
    }

    pub fn is_in_bounds(self) -> bool {
        // SAFETY: its kind is tested first.
        self.op() == Op::Gep && unsafe { LLVMIsInBounds(self.0) } != 0
    }

    /// An address computation's constant offset, and each variable index with its scale, in bytes.
    pub fn gep_offset(self, module: Module) -> Option<(i64, Vec<(Value, i64)>)> {
        extern "C" fn term(terms: Opaque, index: LLVMValueRef, scale: i64) {
            // SAFETY: the context is the variable beside it, which outlives the call and has the type that the callback takes.
            unsafe { &mut *terms.cast::<Vec<(Value, i64)>>() }.push((Value(index), scale));
        }
        let (mut constant, mut terms) = (0, Vec::<(Value, i64)>::new());
        // SAFETY: the context is the variable beside it, which outlives the call and has the type that the callback takes.
        unsafe { ffi::adjoin_gep_offset(self.raw_as(Op::Gep), module.0, &mut constant, (&raw mut terms).cast(), term) }
            .then_some((constant, terms))
    }

    pub fn tbaa_fields(self) -> Vec<TbaaField> {
        extern "C" fn field(fields: Opaque, offset: u64, size: u64, name: Text) {
            // SAFETY: the context is the variable beside it, which outlives the call and has the type that the callback takes.
            unsafe { &mut *fields.cast::<Vec<TbaaField>>() }.push(TbaaField { offset, size, name: name.owned() });
        }
        let mut fields = Vec::<TbaaField>::new();
        // SAFETY: the context is the variable beside it, which outlives the call and has the type that the callback takes.
        unsafe { ffi::adjoin_tbaa_fields(self.raw_instruction(), (&raw mut fields).cast(), field) };
        fields
    }

    /// The instruction's place in the source, then each call that it was inlined through.
    pub fn source_frames(self) -> Vec<Frame> {
        extern "C" fn frame(frames: Opaque, symbol: Text, file: Text, line: u32, column: u32) {
            let location = (line > 0).then(|| Location { file: file.owned(), line, column });
            // SAFETY: the context is the variable beside it, which outlives the call and has the type that the callback takes.
            unsafe { &mut *frames.cast::<Vec<Frame>>() }.push(Frame { function: demangle(&symbol.owned()), location });
        }
        let mut frames = Vec::<Frame>::new();
        // SAFETY: the context is the variable beside it, which outlives the call and has the type that the callback takes.
        unsafe { ffi::adjoin_source_frames(self.raw_instruction(), (&raw mut frames).cast(), frame) };
        frames
    }
}
