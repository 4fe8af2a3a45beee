//! What the rewriting of device code needs beyond inkwell.

use inkwell::builder::{Builder, BuilderError};
use inkwell::llvm_sys::core::{
    LLVMGetCalledValue, LLVMGetFirstUse, LLVMGetInlineAsmAsmString, LLVMIsAInlineAsm, LLVMReplaceAllUsesWith,
    LLVMSetPersonalityFn,
};
use inkwell::module::{Linkage, Module};
use inkwell::types::BasicTypeEnum;
use inkwell::values::{
    AsValueRef, BasicValueEnum, FunctionValue, GlobalValue, InstructionOpcode, InstructionValue, IntValue, PointerValue,
};

use super::parse::parse_in;
use super::symbols::set_linkage;
use super::{collecting_errors, is_defined};
use crate::error::{Error, Result};

const SHARED_SPACE: u16 = 3;

pub(crate) fn is_shared_memory(variable: GlobalValue) -> bool {
    variable.as_pointer_value().get_type().get_address_space() == SHARED_SPACE.into()
}

pub(crate) fn is_used(symbol: GlobalValue) -> bool {
    // SAFETY: the symbol is live.
    !unsafe { LLVMGetFirstUse(symbol.as_value_ref()) }.is_null()
}

/// The text of the inline assembly that an instruction runs.
pub(crate) fn inline_assembly(instruction: InstructionValue) -> Option<Vec<u8>> {
    let call = Some(instruction).filter(|call| call.get_opcode() == InstructionOpcode::Call)?;
    // SAFETY: a call has a called value, the cast gives null for anything but assembly, and that owns its text.
    unsafe {
        let (assembly, mut length) = (LLVMIsAInlineAsm(LLVMGetCalledValue(call.as_value_ref())), 0);
        let text = (!assembly.is_null()).then(|| LLVMGetInlineAsmAsmString(assembly, &mut length))?;
        Some(std::slice::from_raw_parts(text.cast(), length).to_vec())
    }
}

pub(crate) fn make_internal(function: FunctionValue) {
    set_linkage(function.as_global_value(), Linkage::Internal);
}

/// Does nothing while the function has a landing pad.
pub(crate) fn forget_personality(function: FunctionValue) {
    let is_pad = |at: InstructionValue| at.get_opcode() == InstructionOpcode::LandingPad;
    if !function.get_basic_block_iter().any(|block| block.get_instructions().any(is_pad)) {
        // SAFETY: null removes the personality, which only landing pads need.
        unsafe { LLVMSetPersonalityFn(function.as_value_ref(), std::ptr::null_mut()) }
    }
}

/// Gives a definition's name and callers to a new declaration.
pub(crate) fn undefine<'context>(module: &Module<'context>, function: FunctionValue<'context>) {
    let name = function.get_name().to_string_lossy().into_owned();
    function.as_global_value().set_name("adjoin.replaced");
    function.replace_all_uses_with(module.add_function(&name, function.get_type(), None));
    make_internal(function);
}

pub(crate) fn replace_uses(old: InstructionValue, new: BasicValueEnum) {
    assert_eq!(BasicTypeEnum::try_from(old.get_type()), Ok(new.get_type()));
    // SAFETY: the two have one type.
    unsafe { LLVMReplaceAllUsesWith(old.as_value_ref(), new.as_value_ref()) }
}

pub(crate) fn element_address<'context>(
    builder: &Builder<'context>,
    element: BasicTypeEnum<'context>,
    array: PointerValue<'context>,
    index: IntValue<'context>,
) -> Result<PointerValue<'context>, BuilderError> {
    // SAFETY: an array of any type takes a single index.
    unsafe { builder.build_gep(element, array, &[index], "") }
}

/// Links in those of a library's functions that the module declares, and what they use.
pub(crate) fn link_needed(module: &Module, library: &[u8], name: &str) -> Result<()> {
    // SAFETY: the context outlives its module, into which the library is merged or else dropped.
    let library = unsafe { parse_in(module.get_context().raw(), library, name) }?;
    library.set_triple(&module.get_triple());
    library.set_data_layout(&module.get_data_layout());
    let is_exported = |function: &FunctionValue| is_defined(*function) && function.get_linkage() == Linkage::External;
    for function in library.get_functions().filter(is_exported) {
        function.set_linkage(Linkage::LinkOnceODR);
    }
    collecting_errors(module, || module.link_in_module(library))
        .0
        .map_err(|message| Error::Codegen(message.to_string()))
}
