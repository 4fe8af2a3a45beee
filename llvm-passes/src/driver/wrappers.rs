//! Gives a request a plain function in place of one that it cannot name or call as it stands.

use crate::ir::{Builder, Function, IntTest, Module, Type, Value};
use crate::known::requests::values::{function_operand, set_function_operand};
use crate::known::requests::{named_function, pending_calls};
use crate::model::limits::MOST_RETURNED_FIELDS;
use crate::prepare::closures::{self, Closure, contained_functions, environment_parameter};

/// A function that calls another, and supplies one of its arguments itself. `finish` makes the result from the call.
fn wrapper(
    inner: Function,
    (kind, result): (&str, Type),
    supplied: usize,
    supply: impl FnOnce(&Builder) -> Value,
    finish: impl FnOnce(&Builder, Value) -> Value,
) -> Function {
    let (module, name) = (inner.module(), format!("{}.adjoin.{kind}", inner.name()));
    module.function(&name).unwrap_or_else(|| {
        let mut places: Vec<_> = (0..inner.parameters().len()).collect();
        places.remove(supplied);
        let types: Vec<_> = places.iter().map(|&place| inner.signature().parameters()[place]).collect();
        let outer = module.add_internal(&name, result.function(&types));
        outer.copy_target_from(inner);
        let (builder, mut arguments) = (Builder::at_end(outer.add_block("")), outer.parameters());
        arguments.insert(supplied, supply(&builder));
        let call = builder.call(inner, &arguments);
        for place in 0..arguments.len() {
            call.copy_convention(Some(place), inner, Some(place));
        }
        for (index, &place) in places.iter().enumerate() {
            outer.value().copy_convention(Some(index), inner, Some(place));
        }
        builder.finish(Some(finish(&builder, call)).filter(|_| !result.is_void()));
        outer
    })
}

/// For a function that returns plain numbers through memory, one that returns them as a value.
pub fn returning_by_value(function: Function) -> Option<Function> {
    let (module, ty) =
        (function.module(), function.parameters().first().and(function.parameter_type_attribute(0, "sret"))?);
    let fields = (module.size(ty) <= 16 * MOST_RETURNED_FIELDS as u64).then(|| module.leaves(ty))?;
    let is_plain = fields.len() <= MOST_RETURNED_FIELDS && !fields.iter().any(|field| field.1.is_pointer());
    let supply = |builder: &Builder| builder.spill(ty.zero());
    is_plain.then(|| wrapper(function, ("by_value", ty), 0, supply, |builder, call| builder.load(ty, call.operand(0))))
}

/// A function that calls a contained one, and the thread's variable in which it expects the environment.
fn freestanding(function: Function) -> (Function, Value) {
    let module = function.module();
    let variable = module.thread_variable(&format!("adjoin.host.{}", function.name()), module.pointer());
    let supply = |builder: &Builder| builder.load(module.pointer(), builder.apply("threadlocal.address", &[variable]));
    let place = environment_parameter(function).expect("it is contained");
    (wrapper(function, ("hosted", function.signature().result()), place, supply, |_, call| call), variable)
}

/// Replaces the trampolines that requests name. The host's variables then count as constants behind a global.
pub fn open_closures(module: Module) {
    let (starts, contained) = (closures::starts(module), contained_functions(module));
    for call in
        pending_calls(module).into_iter().filter(|&call| named_function(call).is_none() && !contained.is_empty())
    {
        let Some(mut pointer) = function_operand(call).filter(|pointer| pointer.ty().is_pointer()) else { continue };
        let (builder, is_adjusted) = (Builder::before(call), pointer.callee_name() == "llvm.adjust.trampoline");
        let closure = Closure::behind(&builder, pointer);
        let own: Vec<_> = starts.iter().filter(|start| is_adjusted && start.operand(0) == pointer.operand(0)).collect();
        let only = if let [start] = own[..] { start.operand(1).as_function() } else { None };
        for &(function, _) in contained.iter().filter(|known| only.is_none_or(|only| only == known.0)) {
            let (outer, variable) = freestanding(function);
            let is_meant = builder.compare(IntTest::LLVMIntEQ, closure.function, function.value());
            let is_meant = builder.all([closure.is_one, is_meant]);
            let address = builder.apply("threadlocal.address", &[variable]);
            builder.store(builder.select(is_meant, closure.environment, builder.load(pointer.ty(), address)), address);
            pointer = if only.is_some() { outer.value() } else { builder.select(is_meant, outer.value(), pointer) };
        }
        set_function_operand(call, pointer);
    }
}
