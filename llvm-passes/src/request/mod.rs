//! Finds the calls of `__adjoin_*` and `__enzyme_*` entry points in a module, and serves them.

mod call;
mod halves;
mod hints;
mod inactive;
mod markers;
mod nested;
mod registry;
mod split;

use rustc_hash::{FxHashMap, FxHashSet};

use call::{Call, function_operand};
pub use halves::starts_pair;
pub use inactive::{declare_inactive, inactive_globals, is_inactive};
pub use nested::serve_nested;
pub use registry::{Registered, is_custom_allocation, lower_free, sweeps_of};
use split::{Half, Split};

use crate::api::{Form, Options, Report, Request};
use crate::diagnostic::{Diagnostic, Kind};
use crate::ir::{Function, Module, Optimiser, Stage, Value, demangle};
use crate::{device, engine, runtime};

#[derive(Default)]
pub struct Outcome {
    pub changed: bool,
    pub reports: Vec<Report>,
    pub refusals: Vec<Diagnostic>,
}

fn pending_calls(module: Module) -> Vec<Value> {
    module
        .functions()
        .into_iter()
        .filter(|&callee| markers::mode_of(callee).is_some() || Half::of(callee).is_some())
        .flat_map(Function::calls)
        .collect()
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

/// The derivatives that have been made, which equal requests share.
struct Served {
    options: Options,
    is_plain: bool,
    made: FxHashMap<(Request, Form), Function>,
}

impl Served {
    fn new(options: Options, is_plain: bool) -> Self {
        Self { options, is_plain, made: FxHashMap::default() }
    }

    fn read(&self, call: Value) -> Result<(Call, Option<Split>, Form), Diagnostic> {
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
        let (read, split) = match call.callee().and_then(markers::mode_of) {
            Some(mode) => (Call::read(call, function, mode, self.options)?, None),
            None => {
                Split::read(call, function, call.callee().and_then(Half::of).expect("it is a request"), self.options)
                    .map(|(read, split)| (read, Some(split)))?
            }
        };
        let form = Form { is_split: split.is_some(), ..Form::new(read.width, self.is_plain) };
        Ok((read, split, form))
    }

    /// Gives no report if the derivative was there already.
    fn generate(&mut self, call: Value) -> Result<Option<Report>, Diagnostic> {
        let (call, split, form) = self.read(call)?;
        let (module, request) = (call.function.module(), call.request());
        // A reverse half is found through its tape.
        if split.is_some_and(|split| split.half == Half::Reverse) || self.made.contains_key(&(request.clone(), form)) {
            return Ok(None);
        }
        let kind = if self.is_plain { "plain" } else { "derivative" };
        let mut names = (0..).map(|number| format!("adjoin.{kind}{number}.{}", request.function));
        let name = names.find(|name| module.function(name).is_none()).expect("some name is free");
        let named = Request { name, ..request.clone() };
        let report = engine::differentiate_as(module, &named, form)?;
        let derivative = module.function(&named.name).expect("it was just added");
        derivative.make_internal();
        self.made.insert((request, form), derivative);
        Ok(Some(report))
    }

    /// Reads the call again, since its arguments may be results of calls that have been replaced.
    fn replace(&self, call: Value) {
        let (call, split, form) = self.read(call).expect("it was read before");
        let made = || self.made[&(call.request(), form)];
        match split {
            Some(split) if split.half == Half::Reverse => split.replace_with_reverse_half(&call),
            Some(split) => split.replace_with_forward_half(&call, made()),
            None => call.replace_with_call_of(made()),
        }
    }
}

/// With `link_follows`, a request that lacks a body is left for the linker.
pub fn resolve(module: Module, options: Options, link_follows: bool) -> Outcome {
    let mut outcome = Outcome { changed: runtime::define_public(module), ..Outcome::default() };
    match declare_inactive(module) {
        Ok(changed) => outcome.changed |= changed,
        Err(refusal) => return Outcome { changed: true, refusals: vec![refusal], ..outcome },
    }
    if !hints::answer(module) && pending_calls(module).is_empty() {
        return outcome;
    }
    outcome.changed = true;
    reveal_functions(module);
    // No call is replaced until all the derivatives are made, since one may be inside another's function.
    let (mut served, mut ready, mut kept) = (Served::new(options, false), Vec::new(), FxHashSet::default());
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
    outcome
}

pub fn serve_host(module: Module, stage: Stage) -> Outcome {
    match stage {
        Stage::PipelineStart => {
            // A fault is reported by the next stage.
            let has_rules = registry::register(module).unwrap_or(true);
            let has_requests = !pending_calls(module).is_empty();
            if has_requests {
                device::protect_device_math(module);
                halves::mark(module);
            }
            Outcome {
                changed: has_requests | markers::protect(module) | inactive::mark(module) | has_rules,
                ..Outcome::default()
            }
        }
        Stage::BeforeLink => resolve(module, Options::default(), true),
        Stage::Final => {
            let outcome = resolve(module, Options::default(), false);
            Outcome { changed: inactive::unwrap(module) | outcome.changed, ..outcome }
        }
    }
}
