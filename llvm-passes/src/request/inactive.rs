//! Functions, calls and values that the program declares to have no derivative.

use super::call::{bad, can_become, converted, fit, function_operand, result_address};
use super::markers::names;
use crate::diagnostic::{Diagnostic, shortened};
use crate::ir::{Builder, Function, Module, Value, demangle};

const ATTRIBUTE: &str = "adjoin-inactive";
const WRAPPER: &str = "adjoin.inactive";

pub fn is_inactive(function: Function) -> bool {
    function.text_attribute(ATTRIBUTE).is_some()
}

/// Turns declarations into an attribute, before the host inlines the functions. Says whether there were any.
pub fn mark(module: Module) -> bool {
    let registered = module
        .globals()
        .into_iter()
        .filter(|global| names(&global.name(), "inactivefn"))
        .filter_map(Value::initializer);
    let registered = registered.map(|given| if given.is_constant_aggregate() { given.operand(0) } else { given });
    let annotations =
        module.global("llvm.global.annotations").and_then(Value::initializer).into_iter().flat_map(Value::operands);
    let says_inactive = |entry: &Value| {
        entry.operand(1).as_text().is_some_and(|text| text == "adjoin_inactive" || text == "enzyme_inactive")
    };
    let annotated = annotations.filter(says_inactive).map(|entry| entry.operand(0));
    let functions: Vec<_> =
        registered.chain(annotated).filter_map(|value| value.without_casts().as_function()).collect();
    for function in &functions {
        function.set_text_attribute(ATTRIBUTE, "");
        function.remove_attribute("alwaysinline");
        function.add_attribute("noinline");
    }
    !functions.is_empty()
}

/// Also turns each use of `__adjoin_call_inactive` and `__adjoin_ignore_derivatives` into a call of an
/// inactive function. Says whether anything changed.
pub fn declare_inactive(module: Module) -> Result<bool, Diagnostic> {
    let mut changed = mark(module);
    for entry in module.functions().into_iter().filter(|entry| !entry.has_body()) {
        let [is_call, is_value] = ["call_inactive", "ignore_derivatives"].map(|word| names(&entry.name(), word));
        for call in if is_call || is_value { entry.calls() } else { Vec::new() } {
            let target = is_call.then(|| target_of(call)).transpose();
            wrap(call, target.map_err(|refusal| refusal.through(call, &demangle(&call.block().function().name())))?);
            changed = true;
        }
    }
    Ok(changed)
}

/// What an inactive call passes on: all but the function itself.
fn passed(call: Value, mut arguments: Vec<Value>) -> Vec<Value> {
    arguments.remove(usize::from(result_address(call).is_some()));
    arguments
}

fn target_of(call: Value) -> Result<Function, Diagnostic> {
    let Some(target) = function_operand(call).and_then(|operand| operand.without_casts().as_function()) else {
        let cause = "the function in an inactive call is not known at compile time";
        return Err(bad(cause.to_owned(), "pass by its name a function that calls the pointer"));
    };
    let (types, arguments) = (target.signature().parameters(), passed(call, call.arguments()));
    if types.len() != arguments.len() || !arguments.into_iter().zip(types).all(|(value, ty)| can_become(value, ty)) {
        let cause = format!("the arguments of an inactive call do not fit `{}`", shortened(&demangle(&target.name())));
        return Err(bad(cause, "pass one value for each parameter, with no markers or shadows"));
    }
    Ok(target)
}

/// The wrapper calls `target`, or without one returns its arguments.
fn wrap(call: Value, target: Option<Function>) {
    let (module, arguments) = (call.block().function().module(), call.arguments());
    let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
    let wrapper = module.add_function(WRAPPER, call.ty().function(&types));
    wrapper.make_internal();
    wrapper.copy_target_from(call.block().function());
    wrapper.set_text_attribute(ATTRIBUTE, "");
    // Passes that run before the link must not see through it.
    ["noinline", "optnone"].into_iter().for_each(|attribute| wrapper.add_attribute(attribute));
    ["optsize", "minsize"].into_iter().for_each(|attribute| wrapper.remove_attribute(attribute));

    let (builder, mut parts) = (Builder::at_end(wrapper.add_block("entry")), wrapper.parameters());
    let exit = builder.unreachable();
    builder.move_before(exit);
    if let Some(target) = target {
        let given = passed(call, parts).into_iter().zip(target.signature().parameters());
        let given: Vec<_> = given.map(|(value, ty)| converted(&builder, value, ty)).collect();
        let result = builder.call(target, &given);
        (0..given.len()).for_each(|index| result.copy_convention(Some(index), target, Some(index)));
        parts = Vec::from_iter((!result.ty().is_void()).then_some(result));
    } else if let (Some((_, ty)), &[to, from]) = (result_address(call), &parts[..]) {
        builder.move_bytes(to, from, module.word(module.size(ty)));
    }
    builder.finish((!call.ty().is_void()).then(|| fit(&builder, &parts, call.ty())));
    exit.erase();

    if let Some((address, ty)) = result_address(call) {
        // The result replaces what was there, and that must lose its derivative.
        Builder::before(call).clear(address, module.word(module.size(ty)));
    }
    call.replace_with(call.call_like(wrapper, &arguments));
}

/// Once nothing more will be differentiated, the wrappers need cost nothing.
pub fn unwrap(module: Module) -> bool {
    let wrappers = module.functions().into_iter().filter(|function| function.name().starts_with(WRAPPER));
    wrappers.flat_map(Function::calls).filter(|call| call.inline()).count() > 0
}
