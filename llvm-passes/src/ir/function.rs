//! Functions and their blocks.

use llvm_sys::core::*;
use llvm_sys::prelude::LLVMBasicBlockRef;
use llvm_sys::{LLVMAttributeFunctionIndex, LLVMLinkage, LLVMVisibility};

use super::{Module, Op, Type, Value, c_string, demangle, ffi, shortened, text_from};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Function(pub(super) Value);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block(pub(super) LLVMBasicBlockRef);

pub(super) fn attribute_kind(name: &str) -> u32 {
    // SAFETY: the text has that length, and LLVM copies it or is done with it on return.
    unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) }
}

impl Function {
    pub fn value(self) -> Value {
        self.0
    }

    pub fn name(self) -> String {
        self.0.name()
    }

    /// Its name as a message shows it.
    pub fn source_name(self) -> String {
        shortened(&demangle(&self.name()))
    }

    pub fn module(self) -> Module {
        // SAFETY: the handle is a live function.
        Module(unsafe { LLVMGetGlobalParent(self.0.0) })
    }

    pub fn signature(self) -> Type {
        self.0.content_type()
    }

    pub fn has_body(self) -> bool {
        // SAFETY: the handle is a live function.
        unsafe { LLVMIsDeclaration(self.0.0) == 0 }
    }

    /// Whether the linker may choose a different body, as for a weak symbol.
    pub fn is_interposable(self) -> bool {
        // SAFETY: the handle is a live function.
        unsafe { ffi::adjoin_is_interposable(self.0.0) }
    }

    /// Whether any other module that calls it has a copy of its own.
    pub fn is_discardable(self) -> bool {
        // SAFETY: the handle is a live function.
        self.0.is_internal() || unsafe { LLVMGetLinkage(self.0.0) } == LLVMLinkage::LLVMLinkOnceODRLinkage
    }

    pub fn address_is_taken(self) -> bool {
        // SAFETY: the handle is a live function.
        unsafe { ffi::adjoin_address_is_taken(self.0.0) }
    }

    pub fn parameters(self) -> Vec<Value> {
        // SAFETY: the index is below the count.
        (0..unsafe { LLVMCountParams(self.0.0) }).map(|index| Value(unsafe { LLVMGetParam(self.0.0, index) })).collect()
    }

    pub fn entry(self) -> Block {
        assert!(self.has_body(), "{} has no body", self.name());
        // SAFETY: the handle is a live function.
        Block(unsafe { LLVMGetEntryBasicBlock(self.0.0) })
    }

    pub fn blocks(self) -> Vec<Block> {
        // SAFETY: the list is not changed during the walk, which stops at null.
        let first = Block::maybe(unsafe { LLVMGetFirstBasicBlock(self.0.0) });
        // SAFETY: as above.
        std::iter::successors(first, |block| Block::maybe(unsafe { LLVMGetNextBasicBlock(block.0) })).collect()
    }

    pub fn instructions(self) -> Vec<Value> {
        self.blocks().into_iter().flat_map(Block::instructions).collect()
    }

    pub fn add_block(self, name: &str) -> Block {
        // SAFETY: the handle is a live function.
        Block(unsafe { LLVMAppendBasicBlockInContext(self.module().context(), self.0.0, c_string(name).as_ptr()) })
    }

    /// The direct calls of this function.
    pub fn calls(self) -> Vec<Value> {
        let mut calls = self.0.users();
        calls.retain(|user| user.is_instruction() && user.callee() == Some(self));
        calls.dedup();
        calls.reverse();
        calls
    }

    pub fn has_attribute(self, name: &str) -> bool {
        // SAFETY: the handle is a live function.
        !unsafe { LLVMGetEnumAttributeAtIndex(self.0.0, LLVMAttributeFunctionIndex, attribute_kind(name)) }.is_null()
    }

    pub fn add_attribute(self, name: &str) {
        // SAFETY: the handle is a live function.
        unsafe {
            let attribute = LLVMCreateEnumAttribute(self.module().context(), attribute_kind(name), 0);
            LLVMAddAttributeAtIndex(self.0.0, LLVMAttributeFunctionIndex, attribute);
        }
    }

    pub fn remove_attribute(self, name: &str) {
        // SAFETY: the text has that length, and LLVM copies it or is done with it on return.
        unsafe {
            match attribute_kind(name) {
                0 => LLVMRemoveStringAttributeAtIndex(
                    self.0.0,
                    LLVMAttributeFunctionIndex,
                    name.as_ptr().cast(),
                    name.len() as u32,
                ),
                kind => LLVMRemoveEnumAttributeAtIndex(self.0.0, LLVMAttributeFunctionIndex, kind),
            }
        }
    }

    pub fn text_attribute(self, key: &str) -> Option<String> {
        // SAFETY: LLVM gives the text with its length, and it is copied at once.
        unsafe {
            let index = LLVMAttributeFunctionIndex;
            let attribute = LLVMGetStringAttributeAtIndex(self.0.0, index, key.as_ptr().cast(), key.len() as u32);
            let mut length = 0;
            (!attribute.is_null())
                .then(|| text_from(LLVMGetStringAttributeValue(attribute, &mut length), length as usize))
        }
    }

    pub fn set_text_attribute(self, key: &str, text: &str) {
        let (key_length, length) = (key.len() as u32, text.len() as u32);
        // SAFETY: the text has that length, and LLVM copies it or is done with it on return.
        unsafe {
            let context = self.module().context();
            let attribute =
                LLVMCreateStringAttribute(context, key.as_ptr().cast(), key_length, text.as_ptr().cast(), length);
            LLVMAddAttributeAtIndex(self.0.0, LLVMAttributeFunctionIndex, attribute);
        }
    }

    pub fn parameter_has(self, index: usize, name: &str) -> bool {
        // SAFETY: the handle is a live function.
        !unsafe { LLVMGetEnumAttributeAtIndex(self.0.0, index as u32 + 1, attribute_kind(name)) }.is_null()
    }

    /// The type in an attribute such as `byval` or `sret`.
    pub fn parameter_type_attribute(self, index: usize, name: &str) -> Option<Type> {
        // SAFETY: the handle is a live function.
        let attribute = unsafe { LLVMGetEnumAttributeAtIndex(self.0.0, index as u32 + 1, attribute_kind(name)) };
        // SAFETY: as above.
        (!attribute.is_null()).then(|| Type(unsafe { LLVMGetTypeAttributeValue(attribute) }))
    }

    pub fn remove_parameter_attribute(self, index: usize, name: &str) {
        // SAFETY: the handle is a live function.
        unsafe { LLVMRemoveEnumAttributeAtIndex(self.0.0, index as u32 + 1, attribute_kind(name)) }
    }

    /// Takes on the other's target features, sanitisers and unwind tables.
    pub fn copy_target_from(self, other: Function) {
        // SAFETY: the handle is a live function.
        unsafe { ffi::adjoin_copy_target_attributes(self.0.0, other.0.0) }
    }

    /// Leaves it as it is written, through every later pass and the back end.
    pub fn forbid_optimisation(self) {
        for name in ["noinline", "optnone"] {
            self.add_attribute(name);
        }
        for name in ["alwaysinline", "optsize", "minsize", "optdebug"] {
            self.remove_attribute(name);
        }
    }

    pub fn personality(self) -> Option<Value> {
        // SAFETY: the handle is a live function.
        unsafe { (LLVMHasPersonalityFn(self.0.0) != 0).then(|| Value(LLVMGetPersonalityFn(self.0.0))) }
    }

    pub fn set_personality(self, personality: Value) {
        // SAFETY: the handle is a live function.
        unsafe { LLVMSetPersonalityFn(self.0.0, personality.0) }
    }

    /// Borrows the module's way of unwinding, or else C's.
    pub fn ensure_personality(self) {
        if self.personality().is_none() {
            let module = self.module();
            let known = ["__gxx_personality_v0", "rust_eh_personality"].iter().find_map(|name| module.function(name));
            let plain = || module.declare("__gcc_personality_v0", module.integer(32).function(&[]));
            self.set_personality(known.unwrap_or_else(plain).value());
        }
    }

    pub fn make_internal(self) {
        // SAFETY: the handle is a live function.
        unsafe { LLVMSetVisibility(self.0.0, LLVMVisibility::LLVMDefaultVisibility) };
        // SAFETY: as above.
        unsafe { LLVMSetLinkage(self.0.0, LLVMLinkage::LLVMInternalLinkage) }
    }

    /// Keeps a shared definition although nothing in the module calls it.
    pub fn keep_exported(self) {
        // SAFETY: the handle is a live function.
        unsafe { LLVMSetLinkage(self.value().0, LLVMLinkage::LLVMWeakODRLinkage) }
    }

    /// The memory of the variables that have a name in the debug information.
    pub fn variables_named(self, name: &str) -> Vec<Value> {
        extern "C" fn add(list: ffi::Opaque, address: llvm_sys::prelude::LLVMValueRef) {
            // SAFETY: the list is the one below.
            unsafe { &mut *list.cast::<Vec<Value>>() }.push(Value(address));
        }
        let mut found = Vec::new();
        // SAFETY: the handle is a live function, and the list outlives the call.
        unsafe { ffi::adjoin_variables_named(self.0.0, c_string(name).as_ptr(), (&raw mut found).cast(), add) };
        found
    }

    /// An internal copy, whose signature may have more parameters.
    pub fn clone_as(self, signature: Type, name: &str) -> Function {
        // SAFETY: the handle is a live function.
        Function(Value(unsafe { ffi::adjoin_clone_function(self.0.0, signature.0, c_string(name).as_ptr()) }))
    }

    /// Takes the body of a function whose parameters begin this one's.
    pub fn take_body_of(self, other: Function) {
        // SAFETY: the handle is a live function.
        unsafe { ffi::adjoin_move_body(self.0.0, other.0.0) }
    }

    pub fn drop_body(self) {
        // SAFETY: the handle is a live function.
        unsafe { ffi::adjoin_drop_body(self.0.0) }
    }

    pub fn erase(self) {
        assert!(!self.0.is_used(), "{} is still used", self.name());
        // SAFETY: nothing uses it, and the caller gives up its handle.
        unsafe { LLVMDeleteFunction(self.0.0) }
    }

    pub fn strip_debug_info(self) {
        // SAFETY: the handle is a live function.
        unsafe { ffi::adjoin_strip_debug_info(self.0.0) }
    }

    /// Says that it touches no memory of the program's but what its arguments point to.
    pub fn confine_to_arguments(self) {
        // SAFETY: the handle is a live function.
        unsafe { ffi::adjoin_confine_to_arguments(self.0.0) }
    }

    /// Turns computed gotos into switches. A copy could not use the addresses of the original's labels.
    pub fn number_labels(self) {
        // SAFETY: the handle is a live function.
        unsafe { ffi::adjoin_number_labels(self.0.0) }
    }

    pub fn fix_vector_length(self, scale: u32) {
        // SAFETY: the handle is a live function.
        unsafe { ffi::adjoin_fix_vector_length(self.value().0, scale) }
    }

    pub fn remove_unreachable_blocks(self) {
        // SAFETY: the handle is a live function.
        unsafe { ffi::adjoin_remove_unreachable_blocks(self.0.0) }
    }

    pub fn verify(self) -> Result<(), String> {
        let mut fault = String::new();
        // SAFETY: the context is the variable beside it, which outlives the call and has the type that the callback takes.
        if unsafe { ffi::adjoin_verify(self.0.0, (&raw mut fault).cast(), ffi::assign_text) } {
            Ok(())
        } else {
            Err(fault)
        }
    }
}

impl Block {
    pub(super) fn maybe(raw: LLVMBasicBlockRef) -> Option<Block> {
        (!raw.is_null()).then_some(Block(raw))
    }

    /// The block as an operand of a terminator.
    pub fn value(self) -> Value {
        // SAFETY: the handle is a live block.
        Value(unsafe { LLVMBasicBlockAsValue(self.0) })
    }

    pub fn function(self) -> Function {
        // SAFETY: the handle is a live block.
        Function(Value(unsafe { LLVMGetBasicBlockParent(self.0) }))
    }

    pub fn instructions(self) -> Vec<Value> {
        // SAFETY: the handle is a live block.
        std::iter::successors(Value::maybe(unsafe { LLVMGetFirstInstruction(self.0) }), |at| at.next()).collect()
    }

    pub fn phis(self) -> Vec<Value> {
        // SAFETY: the handle is a live block.
        let first = Value::maybe(unsafe { LLVMGetFirstInstruction(self.0) });
        std::iter::successors(first, |at| at.next()).take_while(|at| at.op() == Op::Phi).collect()
    }

    /// The first instruction that others may be placed before.
    pub fn start(self) -> Value {
        // SAFETY: the handle is a live block.
        Value(unsafe { ffi::adjoin_first_insertion_point(self.0) })
    }

    pub fn terminator(self) -> Value {
        // SAFETY: the handle is a live block.
        Value::maybe(unsafe { LLVMGetBasicBlockTerminator(self.0) }).expect("the block is finished")
    }

    /// One entry for each edge.
    pub fn successors(self) -> Vec<Block> {
        let last = self.terminator().0;
        // SAFETY: the index is below the count.
        (0..unsafe { LLVMGetNumSuccessors(last) })
            // SAFETY: as above.
            .map(|index| Block(unsafe { LLVMGetSuccessor(last, index) }))
            .collect()
    }

    /// One entry for each edge.
    pub fn predecessors(self) -> Vec<Block> {
        // SAFETY: the handle is a live block.
        let users = Value(unsafe { LLVMBasicBlockAsValue(self.0) }).users();
        users.into_iter().filter(|user| user.is_instruction()).map(Value::block).collect()
    }

    /// The condition of a two-way branch, which picks the first successor.
    pub fn condition(self) -> Option<Value> {
        let last = self.terminator();
        // SAFETY: the handle is a live block.
        unsafe { (last.op() == Op::Branch && LLVMIsConditional(last.0) != 0).then(|| Value(LLVMGetCondition(last.0))) }
    }

    /// Puts a block of its own on the edge to a successor.
    pub fn isolate_edge_to(self, successor: Block) -> Option<Block> {
        // SAFETY: the handle is a live block.
        Block::maybe(unsafe { ffi::adjoin_isolate_edge(self.0, successor.0) })
    }

    pub fn move_to_end(self) {
        // SAFETY: the handle is a live block.
        let last = unsafe { LLVMGetLastBasicBlock(self.function().value().0) };
        if last != self.0 {
            // SAFETY: as above.
            unsafe { LLVMMoveBasicBlockAfter(self.0, last) }
        }
    }
}
