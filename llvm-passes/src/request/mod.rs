//! Finds the calls of `__adjoin_*` and `__enzyme_*` entry points in a module, and serves them.

mod call;
mod descriptors;
mod halves;
mod hints;
mod inactive;
mod markers;
mod nested;
mod registry;
mod replace;
mod served;
mod split;
mod values;

use rustc_hash::FxHashSet;

pub use halves::starts_pair;
pub use inactive::{declare_inactive, inactive_globals, is_inactive, only_copies, without_mark};
pub use nested::serve_nested;
pub use registry::{MOST_FREE_ARGUMENTS, Registered, is_custom_allocation, is_registration, sweeps_of};
use served::Served;
use split::Half;
use values::function_operand;

use crate::api::{Form, Options, Report};
use crate::diagnostic::{Diagnostic, Kind};
use crate::ir::{Function, Module, Optimiser, Stage, Value, demangle};
use crate::prepare::shortcuts;
use crate::{device, runtime};

#[derive(Default)]
pub struct Outcome {
    pub changed: bool,
    pub reports: Vec<Report>,
    pub refusals: Vec<Diagnostic>,
}

pub fn is_entry_point(callee: Function) -> bool {
    markers::mode_of(callee).is_some() || Half::of(callee).is_some()
}

fn pending_calls(module: Module) -> Vec<Value> {
    module.functions().into_iter().filter(|&callee| is_entry_point(callee)).flat_map(Function::calls).collect()
}

/// The pointers that the module's requests for a function pass with a shadow.
pub fn pointers_with_shadows(function: Function) -> Vec<Value> {
    let mut pointers = Vec::new();
    for call in pending_calls(function.module()).into_iter().filter(|&call| named_function(call) == Some(function)) {
        let mode = call.callee().and_then(markers::mode_of);
        let given = match mode.map(|mode| call::Call::read(call, function, mode, Options::default())) {
            Some(Ok(read)) => read.arguments.iter().filter(|at| !at.shadows.is_empty()).map(|at| at.value).collect(),
            _ => call.arguments().split_off(1),
        };
        pointers.extend(given.into_iter().filter(|value| value.ty().is_pointer()));
    }
    pointers
}

fn named_function(call: Value) -> Option<Function> {
    function_operand(call)?.without_casts().as_function()
}

/// Unoptimised code passes the function through variables, and wrappers take it as a parameter.
fn reveal_functions(module: Module) {
    const MOST_WRAPPERS: usize = 8;
    for _ in 0..MOST_WRAPPERS {
        let holders = |calls: Vec<Value>| {
            let hidden = calls.into_iter().filter(|&call| named_function(call).is_none());
            hidden.map(|call| call.block().function()).collect::<indexmap::IndexSet<_>>()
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

/// The requests that a request's function leads to.
fn requests_inside(outer: Value) -> Vec<Value> {
    let (mut pending, mut seen, mut found) = (Vec::from_iter(named_function(outer)), FxHashSet::default(), Vec::new());
    while let Some(at) = pending.pop() {
        for call in at.instructions() {
            let Some(callee) = call.callee() else { continue };
            let is_request = markers::mode_of(callee).is_some();
            found.extend(is_request.then_some(call));
            pending
                .extend(if is_request { named_function(call) } else { Some(callee) }.filter(|&next| seen.insert(next)));
        }
    }
    found
}

fn read_declarations(module: Module) -> Outcome {
    let has_public = runtime::define_public(module);
    match declare_inactive(module) {
        Ok(changed) => Outcome { changed: changed || has_public, ..Outcome::default() },
        Err(refusal) => Outcome { changed: true, refusals: vec![refusal], ..Outcome::default() },
    }
}

/// With `link_follows`, a request that lacks a body is left for the linker.
pub fn resolve(module: Module, options: Options, form: Form, link_follows: bool) -> Outcome {
    let mut outcome = read_declarations(module);
    if !outcome.refusals.is_empty() || (!hints::answer(module) && pending_calls(module).is_empty()) {
        return outcome;
    }
    outcome.changed = true;
    reveal_functions(module);
    // No call is replaced until all the derivatives are made, since one may be inside another's function.
    let (mut served, mut ready, mut kept) = (Served::new(options, form), Vec::new(), FxHashSet::default());
    for call in pending_calls(module) {
        match served.generate(call) {
            Ok(report) => {
                outcome.reports.extend(report);
                ready.push(call);
            }
            Err(refusal) if link_follows && (refusal.kind == Kind::MissingBody || named_function(call).is_none()) => {
                kept.extend(requests_inside(call))
            }
            Err(refusal) => outcome.refusals.push(refusal.through(call, &demangle(&call.block().function().name()))),
        }
    }
    ready.into_iter().filter(|call| !kept.contains(call)).for_each(|call| served.replace(call));
    markers::erase_loads(module);
    crate::mpi::add_hooks(module);
    outcome
}

pub fn serve_host(module: Module, stage: Stage, form: Form) -> Outcome {
    match stage {
        Stage::PipelineStart => {
            // A fault is reported by the next stage.
            let has_rules = registry::register(module).unwrap_or(true);
            let has_requests = !pending_calls(module).is_empty();
            if has_requests {
                device::protect_device_math(module);
                halves::mark(module);
            }
            // A link may bring a request for any file's functions.
            let has_shortcuts = shortcuts::keep_apart(module);
            Outcome {
                changed: has_requests
                    | markers::protect(module)
                    | descriptors::mark(module)
                    | inactive::mark(module)
                    | has_rules
                    | has_shortcuts,
                ..Outcome::default()
            }
        }
        Stage::BeforeThinLink => resolve(module, Options::default(), form, true),
        // The link sees all the code, so every request waits for it.
        Stage::BeforeFullLink => read_declarations(module),
        Stage::Final => {
            let outcome = resolve(module, Options::default(), form, false);
            Outcome { changed: inactive::unwrap(module) | shortcuts::release(module) | outcome.changed, ..outcome }
        }
    }
}
