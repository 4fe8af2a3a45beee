//! Turns the linear form, and the plan, into code. Nothing is decided here.

mod aliasing;
mod allocation;
mod fission;
mod given_shadows;
mod interface;
mod lookup;
mod memory;
mod parallel;
mod recursion;
mod replay;
mod reverse;
mod ruled;
mod signatures;
mod speculation;
mod split;
mod tangent;
mod taping;
mod wrapper;

use aliasing::Scopes;
use index_vec::IndexVec;
pub use interface::{Interface, RootArgument};
use memory::MemoryEmitter;
use parallel::Sweeps;
use signatures::Edits;
pub use split::{add_reverse_half, call_reverse_half};

use crate::analysis::Analysis;
use crate::ir::{Function, Value};
use crate::linear::Linearised;
use crate::plan::Plan;
use crate::prepare::ROOT;

/// The generated functions. The first is the derivative that the request asked for.
pub fn emit(analysis: &Analysis, linearised: &Linearised, plan: Option<&Plan>, interface: &Interface) -> Vec<Function> {
    for body in analysis.program.bodies.iter() {
        body.function.strip_debug_info();
    }
    let scopes = Scopes::of(analysis, interface);
    scopes.tag_program(linearised);
    let memory = MemoryEmitter { analysis, scopes: &scopes };
    match plan {
        None => emit_tangent(&memory, linearised, interface),
        Some(plan) => emit_gradient(&memory, linearised, plan, interface),
    }
}

/// Before the placeholders become parameters.
fn uses_tape(linearised: &Linearised) -> bool {
    linearised.bodies[ROOT].tape().is_used() || !linearised.bodies[ROOT].calls.is_empty()
}

fn emit_tangent(memory: &MemoryEmitter, linearised: &Linearised, interface: &Interface) -> Vec<Function> {
    let (analysis, mut edits) = (memory.analysis, Edits::new(linearised));
    interface.test_given_shadows(analysis, &linearised.bodies[ROOT]);
    // A loop that runs twice would be watched twice.
    let repeatable = if linearised.is_diagnosed { Vec::new() } else { speculation::repeatable_loops(analysis) };
    let splittable = if linearised.is_diagnosed { Vec::new() } else { fission::splittable_loops(analysis, linearised) };
    let emitted = tangent::emit(memory, linearised, &mut edits);
    ruled::emit(analysis, linearised, None, &mut edits);
    let uses_tape = uses_tape(linearised);
    let mut functions = edits.apply(&analysis.program, linearised);
    fission::split(&splittable, &emitted.directions, interface.width.0);
    speculation::speculate(&repeatable, &emitted.guards);
    let sweeps = Sweeps { forward: &functions, reverse: &IndexVec::new(), copies: &[] };
    let tasks = parallel::emit(memory, linearised, None, &sweeps);
    functions[ROOT] = interface.wrap(&wrapper::Root {
        forward: functions[ROOT],
        reverse: None,
        linearised,
        plan: None,
        uses_tape,
        has_threads: !analysis.teams.regions.is_empty(),
    });
    functions.into_iter().chain(tasks).collect()
}

fn emit_gradient(memory: &MemoryEmitter, linearised: &Linearised, plan: &Plan, interface: &Interface) -> Vec<Function> {
    let (analysis, mut edits) = (memory.analysis, Edits::new(linearised));
    edits.parameters[ROOT].extend(interface.test_given_shadows(analysis, &linearised.bodies[ROOT]));
    let reverses = reverse::emit(memory, linearised, plan);
    let mut written = taping::emit(memory, linearised, plan, &mut edits);
    if interface.request.options.profile {
        taping::add_profiling(linearised, plan, &mut written);
    }
    let fused = plan
        .fusion
        .as_ref()
        .zip(reverses.fused)
        .map(|(fusion, reverse)| taping::fuse(analysis, linearised, plan, fusion, reverse, &mut edits));
    written.stores.extend(allocation::emit(analysis, linearised, &plan.lifetimes, &mut edits));
    let replays = replay::Replays::prepare(analysis, plan, written);
    ruled::emit(analysis, linearised, Some(plan), &mut edits);
    let uses_tape = uses_tape(linearised);
    let mut functions = edits.apply(&analysis.program, linearised);
    let copies = replays.emit(&functions, &reverses.functions);
    assert!(fused.is_none_or(Value::inline), "a fused iteration cannot be inlined");
    let sweeps = Sweeps { forward: &functions, reverse: &reverses.functions, copies: &copies };
    let tasks = parallel::emit(memory, linearised, Some(plan), &sweeps);
    let root = wrapper::Root {
        forward: functions[ROOT],
        reverse: reverses.functions[ROOT],
        linearised,
        plan: Some(plan),
        uses_tape,
        has_threads: !analysis.teams.regions.is_empty(),
    };
    functions[ROOT] = interface.wrap(&root);
    for (forward, reverse) in functions.iter().zip(&reverses.functions) {
        if reverse.is_some_and(|reverse| reverse.has_attribute("optnone")) {
            forward.forbid_optimisation();
        }
    }
    let called = reverses.functions.into_iter().flatten().filter(|reverse| reverse.value().is_used());
    functions.into_iter().chain(called).chain(copies).chain(tasks).collect()
}
