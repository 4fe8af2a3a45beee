//! Serves all the requests in a module.

use rustc_hash::FxHashSet;

use super::batch::{batch_calls, serve_batches};
use super::fields::{serve_sparse, sparse_calls};
use super::hints;
use super::served::Served;
use crate::ir::{Function, Module, Optimiser, Value, demangle};
use crate::known::declared::declare_inactive;
use crate::known::requests::values::{function_operand, set_function_operand};
use crate::known::requests::{markers, named_function, pending_calls};
use crate::model::limits::MOST_WRAPPERS;
use crate::model::{Diagnostic, Form, Kind, Options, Report};
use crate::prepare::stop_instead;
use crate::runtime;

#[derive(Default)]
pub struct Outcome {
    pub changed: bool,
    pub reports: Vec<Report>,
    pub refusals: Vec<Diagnostic>,
}

/// Unoptimised code passes the function through variables, and wrappers take it as a parameter.
fn reveal_functions(module: Module) {
    for _ in 0..MOST_WRAPPERS {
        let holders = |calls: Vec<Value>| {
            let hidden = calls.into_iter().filter(|&call| named_function(call).is_none());
            hidden.map(|call| call.block().function()).collect::<indexmap::IndexSet<_>>()
        };
        for holder in holders(pending_calls(module)) {
            // Enzyme's C++ header packs each marker with its value, which may be in one word.
            let last = if module.global("enzyme_interleave").is_some() {
                "instcombine<no-verify-fixpoint>"
            } else {
                "instsimplify"
            };
            Optimiser::new(module).run(holder, &format!("sroa<modify-cfg>,early-cse,{last}"));
        }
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

/// Replaces a request for a pointer with one for each of the functions that its arguments fit, and gives those.
fn guess_function(call: Value, candidates: &[String], served: &Served) -> Vec<Value> {
    let Some(pointer) = function_operand(call).filter(|pointer| pointer.ty().is_pointer()) else { return Vec::new() };
    let module = call.block().function().module();
    let fits = |function: &Function| {
        set_function_operand(call, function.value());
        served.fits(call)
    };
    let targets: Vec<_> = candidates.iter().filter_map(|name| module.function(name)).filter(fits).collect();
    set_function_operand(call, pointer);
    if targets.is_empty() {
        return Vec::new();
    }
    let guesses = targets.into_iter().map(|target| {
        let guess = call.copy_if_equal(pointer, target.value());
        set_function_operand(guess, target.value());
        guess
    });
    let guesses = guesses.collect();
    stop_instead(
        call,
        "a derivative was asked of a function pointer, and that function's body was not compiled with the request",
    );
    guesses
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

pub fn read_declarations(module: Module) -> Outcome {
    let has_public = runtime::define_public(module);
    match declare_inactive(module) {
        Ok(changed) => Outcome { changed: changed || has_public, ..Outcome::default() },
        Err(refusal) => Outcome { changed: true, refusals: vec![refusal], ..Outcome::default() },
    }
}

/// With `link_follows`, a request that lacks a body is left for the linker.
pub fn resolve(module: Module, options: Options, form: Form, link_follows: bool) -> Outcome {
    let (has_batches, refusals) = (!batch_calls(module).is_empty(), serve_batches(module));
    let mut outcome = serve_requests(module, options, form, link_follows);
    outcome.refusals.extend(refusals);
    outcome.changed |= !link_follows && (runtime::define_implicit(module) | hints::answer_bounds(module));
    if has_batches && pending_calls(module).is_empty() {
        markers::erase_loads(module);
    }
    Outcome { changed: has_batches || outcome.changed, ..outcome }
}

fn serve_requests(module: Module, options: Options, form: Form, link_follows: bool) -> Outcome {
    let mut outcome = read_declarations(module);
    let is_idle = || !hints::answer(module) && pending_calls(module).is_empty() && sparse_calls(module).is_empty();
    if !outcome.refusals.is_empty() || is_idle() {
        return outcome;
    }
    outcome.changed = true;
    // A link has not yet found these, and each would be taken to point to anything, such as any table of methods.
    for variable in module.globals() {
        variable.fix_if_never_written();
    }
    let mut candidates = module.functions();
    candidates.retain(|function| function.has_body() && function.address_is_taken());
    let mut candidates: Vec<_> = candidates.into_iter().map(Function::name).collect();
    reveal_functions(module);
    let known: FxHashSet<_> = module.functions().into_iter().collect();
    super::wrappers::open_closures(module);
    candidates.extend(
        module.functions().into_iter().filter(|new| new.has_body() && !known.contains(new)).map(Function::name),
    );
    // No call is replaced until all the derivatives are made, since one may be inside another's function.
    let (mut served, mut ready, mut kept) =
        (Served::new(options, Form { link_follows, ..form }), Vec::new(), FxHashSet::default());
    let mut guesses = FxHashSet::default();
    for call in pending_calls(module).into_iter().filter(|&call| named_function(call).is_none() && !link_follows) {
        guesses.extend(guess_function(call, &candidates, &served));
    }
    for call in pending_calls(module) {
        match served.generate(call) {
            Ok(report) => {
                outcome.reports.extend(report);
                ready.push(call);
            }
            Err(refusal) if link_follows && (refusal.kind == Kind::MissingBody || named_function(call).is_none()) => {
                kept.extend(requests_inside(call))
            }
            Err(refusal) if guesses.contains(&call) && refusal.kind != Kind::Internal => {
                stop_instead(call, &refusal.to_string())
            }
            Err(refusal) => outcome.refusals.push(refusal.through(call, &demangle(&call.block().function().name()))),
        }
    }
    let unserved = serve_sparse(module);
    outcome.refusals.extend(unserved.into_iter().filter(|refusal| !link_follows || refusal.kind != Kind::MissingBody));
    kept.extend(sparse_calls(module).into_iter().flat_map(requests_inside));
    for call in ready.into_iter().filter(|call| !kept.contains(call)) {
        served.replace(call);
    }
    markers::erase_loads(module);
    super::mpi_hooks::add_hooks(module);
    outcome
}
