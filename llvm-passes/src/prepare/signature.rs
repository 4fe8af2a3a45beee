//! Copies of functions that take and return only scalars and vectors.

use super::varargs;
use crate::ir::{Builder, Function, Op, Type, Value};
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
            varargs::start_list(instruction, parameters[old.parameters().len()]);
        }
    }
    copy
}

/// Whether the call passes what the function takes. Old-style C declarations make it look variadic.
pub fn call_fits(call: Value, callee: Function) -> bool {
    let (signature, arguments) = (callee.signature(), call.arguments());
    let wanted = signature.parameters();
    let result_fits = signature.result() == call.ty() || !call.is_used();
    result_fits && wanted.len() <= arguments.len() && wanted.iter().zip(arguments).all(|(&ty, a)| a.ty() == ty)
}

/// Replaces a call of `original` with one of its plain copy, and returns that.
pub fn call_plain_copy(call: Value, original: Function, copy: Function) -> Value {
    let (builder, old) = (Builder::before(call), original.signature());
    let fixed = old.parameters().len();

    let plain = |argument: Value| if passed_in_memory(argument.ty()) { builder.spill(argument) } else { argument };
    let mut arguments: Vec<_> = call.arguments().into_iter().take(fixed).map(plain).collect();
    arguments.extend(old.is_variadic().then(|| varargs::pack(&builder, call, fixed)));
    let result = passed_in_memory(old.result()).then(|| builder.variable(old.result()));
    arguments.extend(result);
    call.isolate_result();
    let new = call.call_like(copy, &arguments);
    let value = result.map_or(new, |slot| Builder::after(call).load(old.result(), slot));
    call.replace_with(value);
    new
}
