//! Runs one request through the phases, and leaves the module as it was if any of them refuses.

mod hints;
pub mod host;
pub mod mpi_hooks;
mod nested;
mod replace;
pub mod resolve;
mod served;
mod split;
mod validate;

use std::panic::{AssertUnwindSafe, catch_unwind};

use indexmap::IndexSet;
use nested::serve_nested;
use rustc_hash::FxHashSet;
use validate::validate;

use crate::analysis::Analysis;
use crate::emit::{Interface, emit};
use crate::ir::{Function, Module, Optimiser, Value};
use crate::known::marks::PLAIN;
use crate::known::supplied::Choice;
use crate::linear::{Linear, Width, connect_runtime, is_mostly_streams, linearise_wide};
use crate::materialise::plan;
use crate::model::{Diagnostic, Form, Kind, Mode, Options, Report, Request, internal};
use crate::plan::{Lifetime, describe_loops, describe_values, make_plain};
use crate::prepare::{Instances, Settings};
use crate::tidy::{
    SCALARISE, chop_huge_blocks, finish, grow_stack_in_recursion, is_small, move_large_variables, pass_through_memory,
    separate_streams,
};
use crate::{checker, device, runtime};

/// Phases recurse along call chains and data flow. Only the part that is used becomes real memory.
const STACK_BYTES: usize = 1 << 30;

fn generate(
    original: Function,
    request: &Request,
    form: Form,
    users_functions: &[Function],
) -> Result<Report, Diagnostic> {
    if original.module().is_device_code() {
        let (function, report) = device::generate(original, request, serve_nested)?;
        return finish(&[function], form, "").map(|()| report);
    }
    let interface =
        Interface { width: Width(form.width), is_split: form.is_split, ..Interface::new(original, request) };
    let rules = Choice { custom: Some(request.mode), is_plain: form.is_plain };
    let analyse = |inlines| {
        Analysis::of(
            &mut Instances::of(original, Settings { inlines, rules, serve_nested })?,
            &interface.goal(),
            users_functions,
        )
    };
    // The store-everything oracle keeps its calls, so that it checks inlining too.
    let analysis = analyse(request.options.recompute).map_err(|refusal| {
        // Without debug info, only calls that were not inlined show in the chain.
        let has_lines = refusal.chain.iter().any(|frame| frame.location.is_some());
        let again = (!has_lines && refusal.kind != Kind::TooLarge).then(|| analyse(false).err());
        again.flatten().filter(|again| again.cause == refusal.cause).unwrap_or(refusal)
    })?;
    if form.is_plain {
        for body in &analysis.program.bodies {
            body.function.set_text_attribute(PLAIN, "");
        }
    }
    let mut linearised = linearise_wide(&analysis, request.mode, interface.width)?;
    let first_passes = if form.width > 1 && is_mostly_streams(&analysis, &linearised) { SCALARISE } else { "" };
    connect_runtime(&analysis, &mut linearised, request.mode);
    let active_operations = linearised.bodies.iter().flat_map(Linear::computed).count();
    let options = if form.is_plain || form.is_split { request.options.only_taping() } else { request.options };
    let mut plan = (request.mode == Mode::Reverse).then(|| plan(&analysis, &mut linearised, options));
    plan.iter_mut().filter(|_| form.is_plain).for_each(make_plain);
    // An object that a checkpointed loop carries has room for one shadow.
    let mut lifetimes = plan.iter().flat_map(|plan| &plan.lifetimes.changed);
    if form.width > 1 && lifetimes.any(|(_, lifetime)| matches!(lifetime, Lifetime::Carried)) {
        let taped = Request { options: Options { schedule_loops: false, ..options }, ..request.clone() };
        return generate(original, &taped, form, users_functions);
    }
    let records = plan.iter().flat_map(|plan| &plan.functions).flat_map(|function| function.records.values());
    let report = Report {
        name: request.name.clone(),
        elements: analysis.elements[..request.activities.len()].to_vec(),
        active_operations,
        tape_slots: records.map(|record| record.offsets.len()).sum(),
        function: request.function.clone(),
        notes: plan.as_ref().map_or(Vec::new(), |plan| describe_values(&analysis.program, &linearised, plan)),
        loops: plan.as_ref().map_or(Vec::new(), |plan| describe_loops(&analysis.program, plan)),
    };
    if form.checks_analysis {
        checker::add_checks(&analysis, &mut linearised, &interface.goal(), form.lie);
    }
    let mut functions = emit(&analysis, &linearised, plan.as_ref(), &interface);
    functions.extend(pass_through_memory(&functions));
    drop(analysis);
    // A plain derivative is code for another to differentiate, and that one looks after the stack.
    if !form.is_plain {
        grow_stack_in_recursion(&mut functions);
    }
    finish(&functions, form, first_passes)?;
    if request.options.recompute && !form.is_plain {
        let optimiser = Optimiser::new(original.module());
        functions
            .iter()
            .filter(|&&function| is_small(function))
            .for_each(|&function| separate_streams(function, &optimiser));
    }
    if !form.is_plain {
        functions.iter().copied().for_each(move_large_variables);
    }
    // One direction of reverse mode leaves huge blocks unoptimised, which is enough there.
    if !form.is_plain && (form.width > 1 || request.mode == Mode::Forward) {
        functions.into_iter().for_each(chop_huge_blocks);
    }
    Ok(report)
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
    new.difference(&kept).for_each(|function| function.drop_body());
    new.difference(&kept).for_each(|function| function.erase());
}

pub fn differentiate_as(module: Module, request: &Request, mut form: Form) -> Result<Report, Diagnostic> {
    form.checks_analysis &= !form.is_plain && !module.is_device_code();
    runtime::define_public(module);
    let original = validate(module, request, form)?;
    let mut users_functions = module.functions();
    let old = users_functions.iter().map(|function| function.name()).collect();
    users_functions.retain(|function| function.has_body() && !function.name().starts_with("adjoin."));
    stacker::grow(STACK_BYTES, || {
        let run = AssertUnwindSafe(|| generate(original, request, form, &users_functions));
        let outcome = catch_unwind(run).unwrap_or_else(|panic| {
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(internal(message.unwrap_or("a panic")))
        });
        sweep(module, &old, outcome.is_ok().then_some(&request.name));
        outcome
    })
}
