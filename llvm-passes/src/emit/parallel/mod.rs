//! Makes the finished sweeps of a region run on a team of threads.

mod additions;
mod forks;
mod strips;

pub use additions::{add_later, move_later};
use forks::Fork;
use index_vec::IndexVec;

use super::aliasing::Scopes;
use super::memory::MemoryEmitter;
use crate::ir::{Builder, Function, Op, Value};
use crate::known::openmp::{
    Role, {self},
};
use crate::linear::{FRAME, Linearised, TAPE};
use crate::plan::{FunctionPlan, Plan};
use crate::prepare::BodyId;
use crate::runtime;

/// The runtime's functions that work on the leader's tape, and so have a twin for threads.
const SHARED_SERVICES: [&str; 5] = ["touch_elements", "touch_value", "recall", "remember", "profile_records"];

/// The sweeps of each body, and the copies that replays run.
pub struct Sweeps<'a> {
    pub forward: &'a IndexVec<BodyId, Function>,
    pub reverse: &'a IndexVec<BodyId, Option<Function>>,
    pub copies: &'a [Function],
}

/// Returns the functions that it adds.
pub fn emit(
    &MemoryEmitter { analysis, scopes }: &MemoryEmitter,
    linearised: &Linearised,
    plan: Option<&Plan>,
    sweeps: &Sweeps,
) -> Vec<Function> {
    let (teams, sites, mut added) = (&analysis.teams, &linearised.sites, Vec::new());
    for (index, body) in analysis.program.bodies.iter_enumerated().skip(1) {
        let (forward, own) = (sweeps.forward[index], plan.map(|plan| &plan.functions[index]));
        let [tape, frame] = [TAPE, FRAME].map(|extra| body.function.parameters().len() + extra);
        let position = |input| own.and_then(|own| own.inputs.get_index_of(&input));
        let reverse = sweeps.reverse.get(index).copied().flatten().zip(position(tape));
        let copies =
            sweeps.copies.iter().filter(|copy| copy.name().starts_with(&format!("{}.advance", forward.name())));
        let forwards: Vec<_> =
            copies.copied().filter(|copy| copy.signature() == forward.signature()).chain([forward]).collect();
        if let Some((reverse, tape)) = reverse {
            undo_events(reverse, reverse.parameters()[tape], teams.events(index));
            additions::route(reverse, reverse.parameters()[tape], sites, scopes);
        }
        match teams.role(index) {
            Some(Role::Region) => {
                let fork = Fork {
                    entry: "fork",
                    tape,
                    frame,
                    frame_bytes: own.and_then(FunctionPlan::frame_bytes).unwrap_or(0),
                    sites: analysis.program.module.add_bytes(&sites.letters()),
                    is_exclusive: teams.regions[&index].iter().any(|body| sites.exclusive.contains(body)),
                };
                added.extend(forwards.into_iter().map(|forward| fork.replace_calls(forward)));
                if let Some(((reverse, tape), frame)) = reverse.zip(position(frame)) {
                    added.push(Fork { entry: "undo_fork", tape, frame, ..fork }.replace_calls(reverse));
                }
            }
            Some(Role::Sum) if !teams.keeps_order(index) => {
                for function in forwards {
                    add_atomically(function);
                }
                // What is added to keeps its adjoint, and other threads are reading that.
                for instruction in reverse.iter().flat_map(|(reverse, _)| float_accesses(*reverse, Op::Store)) {
                    instruction.erase();
                }
            }
            _ => {}
        }
    }
    let all =
        || sweeps.forward.iter().chain(sweeps.reverse.iter().flatten()).chain(sweeps.copies).chain(&added).copied();
    for function in all().filter(|&function| openmp::is_in_region(function)) {
        adapt_runtime_calls(function, scopes);
    }
    for stand_in in all().filter(|&function| Role::of(function).is_some_and(|role| role != Role::Region)) {
        for call in stand_in.calls() {
            call.inline();
        }
    }
    for function in all() {
        openmp::forget(function);
    }
    added
}

fn returns(function: Function) -> impl Iterator<Item = Value> {
    function.blocks().into_iter().map(|block| block.terminator()).filter(|last| last.op() == Op::Return)
}

fn undo_events(reverse: Function, tape: Value, [first, last]: [Option<&str>; 2]) {
    let undo = |event, before| _ = runtime::call(&Builder::before(before), &format!("team_undo_{event}"), &[tape]);
    if let Some(event) = last {
        undo(event, reverse.entry().terminator());
    }
    if let Some(event) = first {
        for end in returns(reverse) {
            undo(event, end);
        }
    }
}

/// The loads or the stores of floats outside the function's own variables.
fn float_accesses(function: Function, op: Op) -> Vec<Value> {
    let is_wanted = |at: &Value| {
        at.accessed_value().ty().float_kind().is_some() && at.accessed_address().underlying_object().op() != Op::Alloca
    };
    function.instructions().into_iter().filter(|at| at.op() == op).filter(is_wanted).collect()
}

/// With the old value taken as zero, what a sum or its tangent would store is the amount to add.
fn add_atomically(sum: Function) {
    for load in float_accesses(sum, Op::Load) {
        load.replace_with(load.ty().float(-0.0));
    }
    for store in float_accesses(sum, Op::Store) {
        Builder::before(store).add_atomically(store.operand(1), store.operand(0));
        store.erase();
    }
}

fn adapt_runtime_calls(function: Function, scopes: &Scopes) {
    for call in function.instructions() {
        let symbol = call.callee_name();
        match symbol.strip_prefix("__adjoin_") {
            // So that a loop can keep its notes in registers.
            Some("team_note" | "team_note_run") => scopes.tag_tape(call),
            Some(name) if SHARED_SERVICES.contains(&name) => {
                call.set_callee(runtime::function(function.module(), &format!("team_{name}")))
            }
            _ => {}
        }
    }
}
