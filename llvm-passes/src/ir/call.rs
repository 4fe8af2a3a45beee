//! What only calls and invokes have.

use llvm_sys::LLVMTailCallKind;
use llvm_sys::core::*;

use super::function::attribute_kind;
use super::{Block, Function, Op, Type, Value, ffi};

impl Value {
    pub fn is_call(self) -> bool {
        matches!(self.op(), Op::Call | Op::Invoke)
    }

    pub fn called(self) -> Value {
        // SAFETY: it is live, and its kind is checked.
        Value(unsafe { LLVMGetCalledValue(self.raw_call()) })
    }

    pub fn call_signature(self) -> Type {
        // SAFETY: it is live, and its kind is checked.
        Type(unsafe { LLVMGetCalledFunctionType(self.raw_call()) })
    }

    /// The function that a call names, through any alias.
    pub fn callee(self) -> Option<Function> {
        self.is_call().then(|| self.called().without_casts().as_function()).flatten()
    }

    /// The symbol that a direct call names. Empty for anything else.
    pub fn callee_name(self) -> String {
        self.callee().map(Function::name).unwrap_or_default()
    }

    pub fn is_indirect_call(self) -> bool {
        self.is_call() && self.callee().is_none() && self.assembly().is_none()
    }

    pub fn set_callee(self, callee: Function) {
        self.set_operand(self.operand_count() - 1, callee.value());
        // SAFETY: it is live, and its kind is checked.
        unsafe { LLVMSetInstructionCallConv(self.raw_call(), LLVMGetFunctionCallConv(callee.value().0)) };
    }

    /// The template of a call to inline assembly.
    pub fn assembly(self) -> Option<String> {
        // SAFETY: LLVM gives the text with its length, and it is copied at once.
        let called = Value::maybe(unsafe { LLVMIsAInlineAsm(self.called().0) })?;
        let mut length = 0;
        // SAFETY: as above.
        Some(unsafe { super::text_from(LLVMGetInlineAsmAsmString(called.0, &mut length), length) })
    }

    pub fn arguments(self) -> Vec<Value> {
        // SAFETY: it is live, and its kind is checked.
        self.operands().take(unsafe { LLVMGetNumArgOperands(self.raw_call()) } as usize).collect()
    }

    /// The type in an attribute such as `byval` or `sret`, on one argument of a call.
    pub fn argument_type_attribute(self, index: usize, name: &str) -> Option<Type> {
        // SAFETY: it is live, and its kind is checked.
        let attribute =
            unsafe { LLVMGetCallSiteEnumAttribute(self.raw_call(), index as u32 + 1, attribute_kind(name)) };
        // SAFETY: as above.
        (!attribute.is_null()).then(|| Type(unsafe { LLVMGetTypeAttributeValue(attribute) }))
    }

    pub fn argument_has(self, index: usize, name: &str) -> bool {
        // SAFETY: it is live, and its kind is checked.
        !unsafe { LLVMGetCallSiteEnumAttribute(self.raw_call(), index as u32 + 1, attribute_kind(name)) }.is_null()
    }

    pub fn argument_alignment(self, index: usize) -> u64 {
        // SAFETY: it is live, and its kind is checked.
        let attribute =
            unsafe { LLVMGetCallSiteEnumAttribute(self.raw_call(), index as u32 + 1, attribute_kind("align")) };
        // SAFETY: as above.
        if attribute.is_null() { 1 } else { unsafe { LLVMGetEnumAttributeValue(attribute) } }
    }

    /// A tail call may not be given the caller's stack memory, which shadows often are.
    pub fn allow_unwinding(self) {
        // SAFETY: the handle is a live call.
        unsafe { ffi::adjoin_allow_unwinding(self.raw_call()) }
    }

    pub fn forbid_tail_call(self) {
        if self.op() == Op::Call {
            // SAFETY: its kind is tested first.
            unsafe { LLVMSetTailCallKind(self.0, LLVMTailCallKind::LLVMTailCallKindNone) }
        }
    }

    pub fn may_unwind(self) -> bool {
        // SAFETY: its kind is tested first.
        self.is_call() && unsafe { ffi::adjoin_may_unwind(self.0) }
    }

    pub fn only_reads_memory(self) -> bool {
        // SAFETY: it is live, and its kind is checked.
        unsafe { ffi::adjoin_only_reads_memory(self.raw_call()) }
    }

    pub fn only_reads_argument(self, index: usize) -> bool {
        // SAFETY: it is live, and its kind is checked.
        unsafe { ffi::adjoin_only_reads_argument(self.raw_call(), index as u32) }
    }

    pub fn may_capture_argument(self, index: usize) -> bool {
        // SAFETY: it is live, and its kind is checked.
        unsafe { ffi::adjoin_may_capture_argument(self.raw_call(), index as u32) }
    }

    /// The size of the object that an argument refers to, where the call states it.
    pub fn argument_extent(self, index: usize) -> Option<u64> {
        // SAFETY: it is live, and its kind is checked.
        Some(unsafe { ffi::adjoin_argument_extent(self.raw_call(), index as u32) }).filter(|&bytes| bytes > 0)
    }

    /// A call or invoke like this one, placed before it.
    pub fn call_like(self, callee: Function, arguments: &[Value]) -> Value {
        // SAFETY: the slice has that many handles, which are transparent, and LLVM only reads it.
        Value(unsafe {
            ffi::adjoin_call_like(self.raw_call(), callee.value().0, arguments.as_ptr().cast(), arguments.len())
        })
    }

    pub fn guard_indirect_call(self, target: Function) -> Option<Value> {
        // SAFETY: it is live, and its kind is checked.
        Value::maybe(unsafe { ffi::adjoin_guard_indirect_call(self.raw_call(), target.value().0) })
    }

    /// Gives a copy of a call, which runs in its place if two pointers are equal.
    pub fn copy_if_equal(self, pointer: Value, target: Value) -> Value {
        // SAFETY: they are live, and the call's kind is checked.
        Value(unsafe { ffi::adjoin_copy_call_if_equal(self.raw_call(), pointer.0, target.0) })
    }

    pub fn inline(self) -> bool {
        // SAFETY: it is live, and its kind is checked.
        unsafe { ffi::adjoin_inline(self.raw_call()) }
    }

    pub fn into_invoke(self, pad: Block) {
        // SAFETY: it is live, and its kind is checked.
        unsafe { ffi::adjoin_call_to_invoke(self.raw_as(Op::Call), pad.0) }
    }

    /// Turns an invoke into a call, and leaves a call as it is.
    pub fn into_call(self) -> Value {
        // SAFETY: its kind is tested first.
        if self.op() == Op::Invoke { Value(unsafe { ffi::adjoin_invoke_to_call(self.0) }) } else { self }
    }

    /// Gives an invoke a normal successor of its own, without phis, where its result can be worked on.
    pub fn isolate_result(self) {
        if self.op() == Op::Invoke {
            let next = self.block().successors()[0];
            if next.predecessors().len() > 1 || !next.phis().is_empty() {
                self.block().isolate_edge_to(next);
            }
        }
    }

    /// Makes what follows a call unreachable.
    pub fn cut_after(self) {
        // SAFETY: it is live, and its kind is checked.
        unsafe { ffi::adjoin_cut_after(self.raw_instruction()) }
    }

    /// Makes a call or a function pass one parameter, or for `None` its result, as `from` passes another.
    pub fn copy_convention(self, index: Option<usize>, from: Function, from_index: Option<usize>) {
        let raw = |index: Option<usize>| index.map_or(-1, |index| index as i32);
        // SAFETY: the bridge tests whether this is a function or a call.
        unsafe { ffi::adjoin_copy_convention(self.0, raw(index), from.value().0, raw(from_index)) }
    }

    /// Lets a call be removed if its result is not used.
    pub fn mark_pure(self) {
        // SAFETY: it is live, and its kind is checked.
        unsafe { ffi::adjoin_mark_pure(self.raw_call()) }
    }
}
