//! Finds the calls of `__adjoin_*` and `__enzyme_*` entry points in a module, and serves them.

mod call;
mod inactive;
mod markers;

use rustc_hash::{FxHashMap, FxHashSet};

use call::{Call, function_operand};
pub use inactive::{declare_inactive, is_inactive};

use crate::api::{Mode, Options, Report, Request};
use crate::diagnostic::{Diagnostic, Kind};
use crate::ir::{Function, Module, Optimiser, Stage, Value, demangle};
use crate::{device, engine, runtime};

#[derive(Default)]
pub struct Outcome {
    pub changed: bool,
    pub reports: Vec<Report>,
    pub refusals: Vec<Diagnostic>,
}

fn pending_calls(module: Module) -> Vec<(Value, Mode)> {
    let entry_points = module.functions().into_iter().filter_map(|callee| Some((callee, markers::mode_of(callee)?)));
    entry_points.flat_map(|(callee, mode)| callee.calls().into_iter().map(move |call| (call, mode))).collect()
}

fn named_function(call: Value) -> Option<Function> {
    function_operand(call)?.without_casts().as_function()
}

/// Unoptimised code passes the function through variables, and wrappers take it as a parameter.
fn reveal_functions(module: Module) {
    const MOST_WRAPPERS: usize = 8;
    for _ in 0..MOST_WRAPPERS {
        let holders = |calls: Vec<(Value, Mode)>| {
            let hidden = calls.into_iter().filter(|&(call, _)| named_function(call).is_none());
            hidden.map(|(call, _)| call.block().function()).collect::<indexmap::IndexSet<_>>()
        };
        holders(pending_calls(module))
            .into_iter()
            .for_each(|holder| Optimiser::new(module).run(holder, "sroa<modify-cfg>,early-cse,instsimplify"));
        let mut changed = false;
        for wrapper in holders(pending_calls(module)) {
            let calls = wrapper.calls();
            if !calls.is_empty() && calls.into_iter().all(|call| call.block().function() != wrapper && call.inline()) {
                changed = true;
                if !wrapper.value().is_used() && wrapper.is_discardable() {
                    wrapper.erase();
                }
            }
        }
        if !changed {
            return;
        }
    }
}

/// How many requests a function leads to. An inner request leads to fewer than the one around it.
fn requests_reached(function: Function) -> usize {
    let (mut pending, mut seen, mut count) = (vec![function], FxHashSet::from_iter([function]), 0);
    while let Some(at) = pending.pop() {
        for call in at.instructions() {
            let Some(callee) = call.callee() else { continue };
            let is_request = markers::mode_of(callee).is_some();
            count += usize::from(is_request);
            pending
                .extend(if is_request { named_function(call) } else { Some(callee) }.filter(|&next| seen.insert(next)));
        }
    }
    count
}

fn serve(
    module: Module,
    call: Value,
    mode: Mode,
    options: Options,
    made: &mut FxHashMap<Request, Function>,
) -> Result<Option<Report>, Diagnostic> {
    let Some(function) = named_function(call) else {
        let fix = "pass the function by its name, or differentiate a function that calls the pointer";
        return Err(Diagnostic::new(
            Kind::BadRequest,
            "the function to differentiate is not known at compile time",
            fix,
        ));
    };
    // A declaration may not have the real parameters, as in Fortran.
    engine::require_body(function)?;
    let call = Call::read(call, function, mode, options)?;
    let (request, mut report) = (call.request(), None);
    if !made.contains_key(&request) {
        let mut names = (0..).map(|number| format!("adjoin.derivative{number}.{}", request.function));
        let name = names.find(|name| module.function(name).is_none()).expect("some name is free");
        report = Some(engine::differentiate(module, &Request { name: name.clone(), ..request.clone() })?);
        let derivative = module.function(&name).expect("it was just added");
        derivative.make_internal();
        made.insert(request.clone(), derivative);
    }
    call.replace_with_call_of(made[&request]);
    Ok(report)
}

/// With `link_follows`, a request that lacks a body is left for the linker.
pub fn resolve(module: Module, options: Options, link_follows: bool) -> Outcome {
    let mut outcome = Outcome { changed: runtime::define_public(module), ..Outcome::default() };
    match declare_inactive(module) {
        Ok(changed) => outcome.changed |= changed,
        Err(refusal) => return Outcome { changed: true, refusals: vec![refusal], ..outcome },
    }
    if pending_calls(module).is_empty() {
        return outcome;
    }
    outcome.changed = true;
    reveal_functions(module);
    let mut calls = pending_calls(module);
    calls.sort_by_cached_key(|&(call, _)| named_function(call).map_or(0, requests_reached));
    let mut made = FxHashMap::default();
    for (call, mode) in calls {
        let caller = demangle(&call.block().function().name());
        match serve(module, call, mode, options, &mut made) {
            Ok(report) => outcome.reports.extend(report),
            Err(refusal) if link_follows && (refusal.kind == Kind::MissingBody || named_function(call).is_none()) => {}
            Err(refusal) => outcome.refusals.push(refusal.through(call, &caller)),
        }
    }
    markers::erase_loads(module);
    outcome
}

pub fn serve_host(module: Module, stage: Stage) -> Outcome {
    match stage {
        Stage::PipelineStart => {
            let keeps_math = !pending_calls(module).is_empty() && device::protect_device_math(module);
            Outcome { changed: keeps_math | markers::protect(module) | inactive::mark(module), ..Outcome::default() }
        }
        Stage::BeforeLink => resolve(module, Options::default(), true),
        Stage::Final => {
            let outcome = resolve(module, Options::default(), false);
            Outcome { changed: inactive::unwrap(module) | outcome.changed, ..outcome }
        }
    }
}
