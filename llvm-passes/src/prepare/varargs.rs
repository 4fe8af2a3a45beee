//! Passes the extra arguments of a variadic function in one block of memory, laid out as its target's stack would be.

use crate::ir::{Builder, Module, Target, Value};

pub fn list_bytes(module: Module) -> u64 {
    match module.target() {
        Target::X86_64 => 24,
        Target::AArch64 => 32,
        Target::Wasm32 => 4,
    }
}

/// Replaces a `va_start`. A list whose registers are used up reads all its arguments from memory.
pub fn start_list(call: Value, arguments: Value) {
    let builder = Builder::before(call);
    let (module, list) = (builder.module, call.operand(0));
    let (number, null) = (|offset| module.integer(32).integer(offset), module.pointer().zero());
    let fields = match module.target() {
        Target::X86_64 => vec![number(48), number(304), arguments, null],
        Target::AArch64 => vec![arguments, null, null, number(0), number(0)],
        Target::Wasm32 => vec![arguments],
    };
    fields.into_iter().fold(0, |offset, field| {
        builder.store(field, builder.offset_by(list, offset));
        offset + module.size(field.ty())
    });
    call.erase();
}

/// The block for a call's arguments after the first `fixed`.
pub fn pack(builder: &Builder, call: Value, fixed: usize) -> Value {
    const MOST_ALIGNED: u64 = 16;
    let (module, slot) = (builder.module, builder.module.pointer_bytes());
    let (mut size, mut placed) = (0u64, Vec::new());
    for (index, mut argument) in call.arguments().into_iter().enumerate().skip(fixed) {
        let mut by_value = call.argument_type_attribute(index, "byval");
        // There the list holds the address of a copy.
        if let Some(ty) = by_value.take_if(|_| module.target() == Target::Wasm32) {
            let copy = builder.variable(ty);
            builder.copy_bytes(copy, argument, module.word(module.size(ty)));
            argument = copy;
        }
        let ty = by_value.unwrap_or(argument.ty());
        size = size.next_multiple_of(module.alignment(ty).clamp(slot, MOST_ALIGNED));
        placed.push((size, argument, by_value));
        size += module.size(ty);
    }
    let block = builder.variable(module.integer(8).array(size.next_multiple_of(8) + 8));
    block.set_alignment(MOST_ALIGNED);
    for (offset, argument, by_value) in placed {
        let at = builder.offset_by(block, offset);
        match by_value {
            Some(ty) => builder.copy_bytes(at, argument, module.word(module.size(ty))),
            None => builder.store(argument, at),
        };
    }
    block
}
