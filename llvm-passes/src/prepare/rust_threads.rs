//! What Rust's `thread::spawn` and `thread::scope` need for their threads to take turns.

use crate::ir::{Builder, Function, Op, Target, Value, demangle};
use crate::runtime;

/// The operations on a futex that Rust's library uses.
const WAKE: i64 = 129;
const WAIT: i64 = 137;

/// Rust's library has its own, such as the current thread's handle. They do not mind being shared.
pub fn is_own_variable(variable: Value) -> bool {
    demangle(&variable.name()).trim_start_matches('<').starts_with("std::")
}

/// Hooks hand a parent's settings to a new thread, and may be any function. A thread that takes its turn needs none.
fn holds_hooks(address: Value) -> bool {
    address.callee_name().starts_with("llvm.threadlocal")
        && address.operand(0).name().contains("9spawnhook11SPAWN_HOOKS")
}

/// The field of the first parameter that a value is loaded from.
fn field_of(start: Function, value: Value) -> Option<i64> {
    let address = (value.op() == Op::Load).then(|| value.accessed_address())?;
    let is_field = address.op() == Op::Gep && address.operand(0) == start.parameters()[0];
    Some(is_field.then(|| address.gep_offset(start.module()))??.0)
}

/// A new thread starts here, and is handed its own handle and then a closure. Older libraries hand it a closure
/// that sets the thread up too.
fn is_known_start(start: Function) -> bool {
    let name = demangle(&start.name());
    let runs_closure = |call: &Value| {
        call.is_indirect_call() && call.arguments().first().and_then(|&data| field_of(start, data)) == Some(8)
    };
    name.trim_start_matches('<').starts_with("std::sys::")
        && name.ends_with("::thread_start")
        && start.instructions().iter().any(runs_closure)
}

/// Rust's locks sleep and wake by a system call, which changes no memory.
pub fn lower_futexes(function: Function, take_turns: bool) {
    let module = function.module();
    let futex = if module.target() == Target::AArch64 { 98 } else { 202 };
    for call in module.function("syscall").map_or(Vec::new(), Function::calls) {
        let is_here = call.block().function() == function && call.operand(0).as_integer() == Some(futex);
        let (true, [_, word, operation, value, rest @ ..]) = (is_here, &call.arguments()[..]) else { continue };
        let (model, arguments) = match (operation.as_integer(), rest) {
            (Some(WAKE), []) => ("futex_wake", vec![*word, *value]),
            (Some(WAIT), &[deadline, _, _]) => {
                ("futex_wait", vec![*word, *value, deadline, module.integer(32).integer(take_turns.into())])
            }
            _ => continue,
        };
        call.replace_with(call.call_like(runtime::model(module, model).expect("it has a model"), &arguments));
    }
}

/// What a panic carries may be of any type, so to drop it would seem to call any function.
fn takes_panic(call: Value) -> bool {
    let symbol = call.callee_name();
    let is_stopped = || call.previous().is_some_and(|before| before.callee_name() == "__adjoin_stop");
    (symbol.ends_with("catch_unwind7cleanup") || symbol.ends_with("__rust_panic_cleanup")) && !is_stopped()
}

/// Leaves out what would set the calling thread up as a new one.
pub fn lower(function: Function) {
    // It caches a routine of glibc's that sizes the stack, and can do without.
    let finds_stack_size = |from: Value| from.is_global_variable() && from.name().contains("14min_stack_size5DLSYM");
    let is_left_empty = |address: Value| holds_hooks(address) || finds_stack_size(address.underlying_object());
    for at in function.instructions() {
        if at.callee_name() == "pthread_create" && at.operand(2).as_function().is_some_and(is_known_start) {
            at.set_operand(2, runtime::model(function.module(), "rust_thread_start").expect("it has a model").value());
        } else if at.op() == Op::Load && is_left_empty(at.accessed_address()) {
            at.replace_with(at.ty().zero());
        } else if at.op() == Op::Store && holds_hooks(at.accessed_address()) {
            at.erase();
        } else if takes_panic(at) {
            runtime::stop(&Builder::before(at), "a panic is caught where threads take turns inside a derivative");
        }
    }
}
