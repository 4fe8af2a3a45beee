//! The operands and the result of a call of an entry point, which is variadic, and which the ABI may have rearranged.

use crate::ir::{Builder, Op, Type, Value};

pub fn result_address(call: Value) -> Option<(Value, Type)> {
    call.argument_type_attribute(0, "sret").map(|ty| (call.operand(0), ty))
}

/// The operand that says what to differentiate.
pub fn function_operand(call: Value) -> Option<Value> {
    call.arguments().get(usize::from(result_address(call).is_some())).copied()
}

pub fn set_function_operand(call: Value, function: Value) {
    call.set_operand(u32::from(result_address(call).is_some()), function);
}

/// Each comes with its position.
pub fn operands_after_function(call: Value) -> Vec<(usize, Value)> {
    call.arguments().into_iter().enumerate().skip(1 + usize::from(result_address(call).is_some())).collect()
}

fn is_float(ty: Type) -> bool {
    ty.float_kind().is_some() && !ty.is_vector()
}

pub fn can_become(value: Value, ty: Type) -> bool {
    let is_word = |ty: Type| ty.is_pointer() || ty.is_integer();
    // Arguments have been swapped or left out.
    let cuts_address = value.ty().is_pointer() && ty.integer_bits().is_some_and(|bits| bits < 64);

    value.ty() == ty
        || (is_word(value.ty()) && is_word(ty) && !cuts_address)
        || (is_float(ty) && (is_float(value.ty()) || value.as_integer().is_some()))
}

/// Undoes the promotions of a variadic call.
pub fn converted(builder: &Builder, value: Value, ty: Type) -> Value {
    match (value.ty(), ty) {
        (from, to) if from == to => value,
        (from, _) if from.is_pointer() => {
            builder.cast(if ty.is_pointer() { Op::AddrSpaceCast } else { Op::PtrToInt }, value, ty)
        }
        (_, to) if to.is_pointer() => builder.cast(Op::IntToPtr, value, ty),
        (from, to) if from.is_integer() && to.is_integer() => builder.resize_signed(value, ty),
        (from, _) if from.is_integer() => builder.cast(Op::SIToFP, value, ty),
        _ => builder.resize_float(value, ty),
    }
}

/// Replaces a call of an entry point with the parts of its result.
pub fn deliver(builder: &Builder, call: Value, parts: &[Value]) {
    if let Some((address, ty)) = result_address(call) {
        builder.store(fit(builder, parts, ty), address);
    }
    call.replace_with(if call.ty().is_void() { call } else { fit(builder, parts, call.ty()) });
}

/// The parts of a result as the declared type, which the ABI may have packed into registers.
pub fn fit(builder: &Builder, parts: &[Value], ty: Type) -> Value {
    match parts.first() {
        None => ty.zero(),
        Some(&first) if is_float(ty) && is_float(first.ty()) => builder.resize_float(first, ty),
        // Enzyme's C++ header declares an unused pointer for each argument with a shadow.
        Some(_) if let Some(places) = floats_among_pointers(builder, parts, ty) => {
            let result = builder.spill(ty.zero());
            for (&part, offset) in parts.iter().zip(places) {
                builder.store(part, builder.offset_by(result, offset));
            }
            builder.load(ty, result)
        }
        Some(_) => {
            let all = builder.with_members(builder.module.structure_for(parts).zero(), parts.iter().copied());
            builder.reinterpret(all, ty)
        }
    }
}

/// Where a struct has the parts, if it holds pointers and otherwise just those floats.
fn floats_among_pointers(builder: &Builder, parts: &[Value], ty: Type) -> Option<Vec<u64>> {
    let leaves = builder.module.leaves(ty);
    let floats: Vec<_> = leaves.iter().filter(|leaf| is_float(leaf.1)).collect();
    let fits = floats.iter().map(|leaf| leaf.1).eq(parts.iter().map(|part| part.ty()));
    (fits && leaves.iter().any(|leaf| leaf.1.is_pointer())).then(|| floats.iter().map(|leaf| leaf.0).collect())
}
