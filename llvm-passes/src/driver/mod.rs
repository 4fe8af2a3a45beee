//! Serves requests. `pipeline.rs` runs one through the phases, and the module is left as it was if any of them refuses.

mod batch;
pub mod fields;
mod hints;
pub mod host;
mod libraries;
pub mod mpi_hooks;
mod nested;
mod pipeline;
mod replace;
pub mod resolve;
mod served;
pub mod settings;
mod split;
mod validate;
mod wrappers;

use std::panic::{AssertUnwindSafe, catch_unwind};

use indexmap::IndexSet;
use pipeline::Job;
use rustc_hash::FxHashSet;
use rustix::process::{Resource, getrlimit};
use validate::validate;

use crate::ir::{Function, Module, Value};
use crate::model::limits::ENGINE_STACK_BYTES;
use crate::model::{Diagnostic, Form, Observer, Report, Request, internal};
use crate::runtime;

/// The host needs most of the address space, where that is capped.
fn stack_bytes() -> usize {
    let cap = getrlimit(Resource::As).current.map_or(usize::MAX, |bytes| bytes as usize);
    ENGINE_STACK_BYTES.min(cap / 16)
}

/// Erases the functions that are new and that no older code uses, apart from `wanted`.
///
/// On the CPU the runtime's inlined routines stay too, until the host drops them. Otherwise the next request would
/// link each of them again, and each link reads the whole module.
fn sweep(module: Module, old: &FxHashSet<String>, wanted: Option<&str>) {
    let new: IndexSet<_> = module.functions().into_iter().filter(|function| !old.contains(&function.name())).collect();
    let is_used_outside = |function: &Function| {
        function.value().users().iter().any(|user| !user.is_instruction() || !new.contains(&user.block().function()))
    };
    let serves_next = |function: Function| {
        let is_inlined_routine = function.has_attribute("alwaysinline") && runtime::routine_of(function).is_some();
        is_inlined_routine && wanted.is_some() && !module.is_device_code()
    };
    let mut pending: Vec<_> = new
        .iter()
        .copied()
        .filter(|function| {
            Some(function.name().as_str()) == wanted || is_used_outside(function) || serves_next(*function)
        })
        .collect();
    let mut kept: IndexSet<_> = pending.iter().copied().collect();
    while let Some(function) = pending.pop() {
        function.strip_debug_info();
        let named = function
            .instructions()
            .into_iter()
            .flat_map(Value::operands)
            .chain(function.personality())
            .filter_map(Value::as_function);
        pending.extend(named.filter(|&other| new.contains(&other) && kept.insert(other)));
    }
    for function in new.difference(&kept) {
        function.drop_body();
    }
    for function in new.difference(&kept) {
        function.erase();
    }
}

/// Writes each phase's result to the log.
pub fn differentiate_as(module: Module, request: &Request, form: Form) -> Result<Report, Diagnostic> {
    observe(module, request, form, &|phase, result| log::debug!("{phase} of {}:\n{result}", request.function))
}

pub fn observe(module: Module, request: &Request, mut form: Form, observer: Observer) -> Result<Report, Diagnostic> {
    form.checks_analysis &= !form.is_plain && !module.is_device_code();
    runtime::define_public(module);
    let original = validate(module, request, form)?;
    let mut users_functions = module.functions();
    let old = users_functions.iter().map(|function| function.name()).collect();
    users_functions.retain(|function| function.has_body() && !function.name().starts_with("adjoin."));
    stacker::grow(stack_bytes(), || {
        let run = AssertUnwindSafe(|| {
            Job { original, request, form, users_functions: &users_functions, observer }.generate()
        });
        let outcome = catch_unwind(run).unwrap_or_else(|panic| {
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(internal(message.unwrap_or("a panic")))
        });
        sweep(module, &old, outcome.is_ok().then_some(&request.name));
        outcome
    })
}
