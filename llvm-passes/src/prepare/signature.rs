//! Copies of functions that take and return only scalars and vectors.

use crate::ir::{Builder, FloatKind, Function, Op, Type, Value};
use crate::known::math::intrinsic_name;

/// Whether a copy takes a value of this type through a pointer. Such a result goes through a last one.
pub fn passed_in_memory(ty: Type) -> bool {
    ty.is_aggregate()
}

/// The copy of a variadic function takes its extra arguments in one block of memory.
pub fn plain_copy(original: Function) -> Function {
    let (module, old) = (original.module(), original.signature());
    let clone = original.clone_as(old, "adjoin.clone");
    clone.remove_unreachable_blocks();
    let plain = |ty| if passed_in_memory(ty) { module.pointer() } else { ty };
    let mut types: Vec<_> = old.parameters().into_iter().map(plain).collect();
    types.extend(old.is_variadic().then(|| module.pointer()));
    types.extend(passed_in_memory(old.result()).then(|| module.pointer()));
    let result = if passed_in_memory(old.result()) { module.void() } else { old.result() };

    let copy = module.add_internal(&format!("adjoin.{}", original.name()), result.function(&types));
    copy.copy_target_from(original);
    if original.has_attribute("nounwind") {
        copy.add_attribute("nounwind");
    }
    let parameters = copy.parameters();
    let start = clone.entry().start();
    let builder = Builder::before(start);
    for (index, (before, &after)) in clone.parameters().into_iter().zip(&parameters).enumerate() {
        let value = if let Some(ty) = original.parameter_type_attribute(index, "byval") {
            let own = builder.variable(ty);
            own.set_alignment(64);
            builder.copy_bytes(own, after, module.word(module.size(ty)));
            own
        } else if passed_in_memory(before.ty()) {
            builder.load(before.ty(), after)
        } else {
            after
        };
        before.replace_uses_with(value);
    }
    copy.take_body_of(clone);
    clone.erase();

    for instruction in copy.instructions() {
        if instruction.op() == Op::Return && passed_in_memory(old.result()) {
            let builder = Builder::before(instruction);
            builder.store(instruction.operand(0), parameters[types.len() - 1]);
            builder.finish(None);
            instruction.erase();
        } else if let Some(callee) = instruction.callee().filter(|_| old.is_variadic())
            && intrinsic_name(&callee.name()) == Some("va_start")
        {
            start_argument_list(instruction, parameters[old.parameters().len()]);
        }
    }
    copy
}

/// A System V `va_list` whose registers are used up reads all its arguments from memory.
fn start_argument_list(call: Value, arguments: Value) {
    const USED_UP: [i64; 2] = [48, 304];
    let builder = Builder::before(call);
    let (module, list) = (builder.module, call.operand(0));
    builder.store(module.integer(32).integer(USED_UP[0]), list);
    builder.store(module.integer(32).integer(USED_UP[1]), builder.offset_by(list, 4));
    builder.store(arguments, builder.offset_by(list, 8));
    builder.store(module.pointer().zero(), builder.offset_by(list, 16));
    call.erase();
}

fn pack_extra_arguments(builder: &Builder, call: Value, fixed: usize) -> Value {
    let module = builder.module;
    let (mut size, mut placed) = (0u64, Vec::new());
    for (index, argument) in call.arguments().into_iter().enumerate().skip(fixed) {
        let by_value = call.argument_type_attribute(index, "byval");
        let ty = by_value.unwrap_or(argument.ty());
        let is_wide = module.alignment(ty) > 8 || ty.float_kind() == Some(FloatKind::Extended);
        size = size.next_multiple_of(if is_wide { 16 } else { 8 });
        placed.push((size, argument, by_value));
        size += module.size(ty);
    }
    let block = builder.variable(module.integer(8).array(size.next_multiple_of(8) + 8));
    block.set_alignment(16);
    for (offset, argument, by_value) in placed {
        let at = builder.offset_by(block, offset);
        match by_value {
            Some(ty) => builder.copy_bytes(at, argument, module.word(module.size(ty))),
            None => builder.store(argument, at),
        };
    }
    block
}

/// Whether the call passes what the function takes. Old-style C declarations make it look variadic.
pub fn call_fits(call: Value, callee: Function) -> bool {
    let (signature, arguments) = (callee.signature(), call.arguments());
    let wanted = signature.parameters();
    let is_portable = !signature.is_variadic() || callee.module().triple().starts_with("x86_64");
    let result_fits = signature.result() == call.ty() || !call.is_used();
    is_portable
        && result_fits
        && wanted.len() <= arguments.len()
        && wanted.iter().zip(arguments).all(|(&ty, a)| a.ty() == ty)
}

/// Replaces a call of `original` with one of its plain copy, and returns that.
pub fn call_plain_copy(call: Value, original: Function, copy: Function) -> Value {
    let (builder, old) = (Builder::before(call), original.signature());
    let fixed = old.parameters().len();

    let plain = |argument: Value| if passed_in_memory(argument.ty()) { builder.spill(argument) } else { argument };
    let mut arguments: Vec<_> = call.arguments().into_iter().take(fixed).map(plain).collect();
    arguments.extend(old.is_variadic().then(|| pack_extra_arguments(&builder, call, fixed)));
    let result = passed_in_memory(old.result()).then(|| builder.variable(old.result()));
    arguments.extend(result);
    call.isolate_result();
    let new = call.call_like(copy, &arguments);
    let value = result.map_or(new, |slot| Builder::after(call).load(old.result(), slot));
    call.replace_with(value);
    new
}
