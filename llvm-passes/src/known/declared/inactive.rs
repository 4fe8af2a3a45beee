//! Functions, calls and values that the program declares to have no derivative.

use super::registry::{annotations, keep_calls, register, registrations};
use crate::ir::{Builder, Function, Module, Op, Value, demangle, types_of};
use crate::known::requests::markers::names;
use crate::known::requests::values::{can_become, converted, fit, function_operand, result_address};
use crate::model::Diagnostic;

const ATTRIBUTE: &str = "adjoin-inactive";
/// The attribute's text on a wrapper that returns its arguments.
const COPIES: &str = "copies";
/// Its text on what runs the solver of an implicit function.
const SOLVES: &str = "solves";
const WRAPPER: &str = "adjoin.inactive";

pub fn is_inactive(function: Function) -> bool {
    function.text_attribute(ATTRIBUTE).is_some()
}

pub fn only_copies(function: Function) -> bool {
    function.text_attribute(ATTRIBUTE).is_some_and(|text| text == COPIES)
}

pub(super) fn declare_function(function: Function) {
    function.set_text_attribute(ATTRIBUTE, "");
    keep_calls(function);
}

/// Makes a function inactive. Its body is looked into wherever it can be, so that a loop may run it again.
pub fn declare_solver(function: Function) {
    function.set_text_attribute(ATTRIBUTE, SOLVES);
    keep_calls(function);
}

pub fn is_solver(function: Function) -> bool {
    function.text_attribute(ATTRIBUTE).is_some_and(|text| text == SOLVES)
}

/// A copy of an inactive function whose body can be looked into.
pub fn without_mark(function: Function) -> Function {
    let copy = function.clone_as(function.signature(), &function.name());
    copy.remove_attribute(ATTRIBUTE);
    copy
}

/// What is registered under one of the words, or is annotated as inactive.
fn declared(module: Module, words: &[&str]) -> Vec<Value> {
    let registered = words.iter().flat_map(|word| registrations(module, word)).flat_map(|(_, members)| members);
    let annotated =
        annotations(module).into_iter().filter(|(_, word)| word == "inactive" || word == "inactive_noblock");
    registered.chain(annotated.map(|(value, _)| value)).collect()
}

pub fn inactive_globals(module: Module) -> Vec<Value> {
    declared(module, &["inactive_global"]).into_iter().filter(|value| value.is_global_variable()).collect()
}

/// The optimiser hands a stored value straight to later loads, so it must lose its derivative before it is stored.
fn stop_stores(module: Module, globals: &[Value]) {
    for store in module.functions().into_iter().flat_map(Function::instructions).filter(|at| at.op() == Op::Store) {
        if globals.contains(&store.operand(1).underlying_object()) {
            stop_stored(store);
        }
    }
}

pub(super) fn stop_stored(store: Value) {
    let value = store.operand(0);
    if value.ty().float_kind().is_some() && value.is_local() && !is_stop(value) {
        store.set_operand(0, stopped(&Builder::before(store), value));
    }
}

pub(super) fn is_stop(value: Value) -> bool {
    value.callee().is_some_and(|callee| is_inactive(callee) || names(&callee.name(), "ignore_derivatives"))
}

pub(super) fn stopped(builder: &Builder, value: Value) -> Value {
    let name = format!("__adjoin_ignore_derivatives.{}", value.ty());
    builder.call(builder.module.declare(&name, value.ty().function(&[value.ty()])), &[value])
}

/// Turns declarations into an attribute, before the host inlines the functions. Says whether there were any.
pub fn mark(module: Module) -> bool {
    let functions = declared(module, &["inactivefn", "inactivenoblockfn"]).into_iter().filter_map(Value::as_function);
    let (functions, globals) = (functions.collect::<Vec<_>>(), inactive_globals(module));
    for &function in &functions {
        declare_function(function);
    }
    if !globals.is_empty() {
        for (registration, _) in registrations(module, "inactive_global").iter() {
            registration.keep_global();
        }
        stop_stores(module, &globals);
    }
    !functions.is_empty() || !globals.is_empty()
}

/// Also registers rules, and turns each use of `__adjoin_call_inactive` and `__adjoin_ignore_derivatives` into a call of an
/// inactive function. Says whether anything changed.
pub fn declare_inactive(module: Module) -> Result<bool, Diagnostic> {
    let mut changed = mark(module) | register(module)? | super::libraries::mark(module);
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
        return Err(Diagnostic::bad_request(cause.to_owned(), "pass by its name a function that calls the pointer"));
    };
    let (types, arguments) = (target.signature().parameters(), passed(call, call.arguments()));
    if types.len() != arguments.len() || !arguments.into_iter().zip(types).all(|(value, ty)| can_become(value, ty)) {
        let cause = format!("the arguments of an inactive call do not fit `{}`", target.source_name());
        return Err(Diagnostic::bad_request(cause, "pass one value for each parameter, with no markers or shadows"));
    }
    Ok(target)
}

/// The wrapper calls `target`, or without one returns its arguments.
fn wrap(call: Value, target: Option<Function>) {
    let (module, arguments) = (call.block().function().module(), call.arguments());
    let types = types_of(&arguments);
    let wrapper = module.add_internal(WRAPPER, call.ty().function(&types));
    wrapper.copy_target_from(call.block().function());
    wrapper.set_text_attribute(ATTRIBUTE, if target.is_none() { COPIES } else { "" });
    // Passes that run before the link must not see through it.
    wrapper.forbid_optimisation();

    let (builder, mut parts) = (Builder::at_end(wrapper.add_block("entry")), wrapper.parameters());
    let exit = builder.unreachable();
    builder.move_before(exit);
    if let Some(target) = target {
        let given = passed(call, parts).into_iter().zip(target.signature().parameters());
        let given: Vec<_> = given.map(|(value, ty)| converted(&builder, value, ty)).collect();
        let result = builder.call(target, &given);
        for index in 0..given.len() {
            result.copy_convention(Some(index), target, Some(index));
        }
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
