//! The plan in the terms of the user's source.

use super::{Fate, FunctionPlan, Plan};
use crate::api::{LoopReport, Note, Schedule, Treatment};
use crate::diagnostic::Location;
use crate::ir::{Op, Value};
use crate::linear::{Linearised, Operation};
use crate::notes::{Notes, SourcePlace, WHY_ACTIVE};
use crate::prepare::{Body, LoopId, Program};

fn is_library(location: &Location) -> bool {
    ["/usr/", "/rustc/", "/include/c++/", "/registry/"].iter().any(|part| location.file.contains(part))
}

/// The innermost line of the user's own code. Phis and added values borrow that of a neighbour.
fn place_of(body: &Body, value: Value) -> SourcePlace {
    const NEIGHBOURS: usize = 4;
    let near = [value].into_iter().chain(value.users()).chain(value.operands()).filter(|at| at.is_instruction());
    let own = |at: Value| {
        let mut frames = at.source_frames();
        frames.retain(|frame| frame.location.is_some());
        let index = frames.iter().position(|frame| !frame.location.as_ref().is_some_and(is_library)).unwrap_or(0);
        frames.into_iter().nth(index)
    };
    near.take(NEIGHBOURS).find_map(own).map_or((body.name.clone(), None), |frame| (frame.function, frame.location))
}

fn why_stored(body: &Body, value: Value) -> &'static str {
    match value.op() {
        Op::Load => "the memory may be overwritten before the reverse sweep reads it",
        Op::Phi if value.operands().all(Value::is_constant) => "the reverse sweep must know which branch was taken",
        Op::Phi if body.cfg.loop_headed_by(value.block()).is_some() => "the next iteration replaces it",
        Op::Phi => "it comes out of a loop or a branch",
        Op::Freeze if value.ty().is_pointer() => "it says where an inner loop or a call keeps its values",
        Op::Alloca | Op::Call | Op::Invoke if value.ty().is_pointer() => {
            "it is the address of an object or of its shadow"
        }
        Op::FCmp => "a comparison that is made again may round the other way",
        _ => "storing it costs less than computing it again",
    }
}

fn arrangement(plan: &FunctionPlan, id: LoopId) -> &'static str {
    let (iterations, order) = (&plan.route.loops[&id], plan.orders.get(&id));
    match iterations.schedule {
        Schedule::Fused => "it only adds to sums, so each iteration is reversed at once",
        Schedule::Checkpointed if plan.records.contains_key(&Some(id)) => {
            "past the budget, it runs again from snapshots"
        }
        _ if order.is_some_and(|order| !order.gathers.is_empty()) => {
            "reversed in the forward order, with its scatter made a gather"
        }
        _ if order.is_some_and(|order| order.is_ascending) => {
            "reversed in the forward order, since iterations are independent"
        }
        _ if !plan.records.contains_key(&Some(id)) => "it needs no tape",
        _ if iterations.last.is_some() => "its tape is reserved at once",
        _ => "its tape grows as it runs",
    }
}

/// In the order of the bodies, and within each in that of `Route::loops`.
pub fn describe_loops(program: &Program, plan: &Plan) -> Vec<LoopReport> {
    let mut reports = Vec::new();
    for (body, function) in program.bodies.iter().zip(&plan.functions) {
        for (&id, iterations) in &function.route.loops {
            let (name, location) = place_of(body, body.cfg.loops[id].latch.terminator());
            let bytes = function.records.get(&Some(id)).map_or(0, |record| record.size);
            let schedule = if bytes == 0 && iterations.schedule == Schedule::Checkpointed {
                Schedule::Taped
            } else {
                iterations.schedule
            };
            let depth = body.cfg.nest(Some(id)).count() - 1;
            reports.push(LoopReport {
                function: name,
                location,
                depth,
                schedule,
                bytes,
                arrangement: arrangement(function, id),
            });
        }
    }
    reports
}

/// Sorted by line.
pub fn describe_values(program: &Program, linearised: &Linearised, plan: &Plan) -> Vec<Note> {
    let mut notes = Notes::default();
    for ((body, linear), function) in program.bodies.iter().zip(&linearised.bodies).zip(&plan.functions) {
        let mut add = |value, treatment, bytes, reason| notes.add(place_of(body, value), treatment, bytes, reason);
        let mut logs = Vec::new();
        for entry in linear.operations() {
            match &entry.operation {
                Operation::Combine { result, .. } if result.value.op() == Op::Phi => {}
                Operation::Combine { result, .. } | Operation::Load { result, .. } => {
                    add(result.value, Treatment::Active, 0, WHY_ACTIVE)
                }
                Operation::Store { source: Some(source), .. } => add(source.value, Treatment::Active, 0, WHY_ACTIVE),
                Operation::Restore { write, old, .. } => {
                    add(
                        *write,
                        Treatment::Logged,
                        program.module.size(old.ty()),
                        "the old value is put back, so that loads need not be stored",
                    );
                    logs.push(*old);
                }
                _ => {}
            }
        }
        for (&value, fate) in function.fates.iter().filter(|(value, _)| !logs.contains(value)) {
            match fate {
                Fate::Stored => add(value, Treatment::Stored, program.module.size(value.ty()), why_stored(body, value)),
                Fate::Reloaded => add(value, Treatment::Reloaded, 0, "the memory still holds it"),
                Fate::Recomputed | Fate::Induction { .. } => {
                    add(value, Treatment::Recomputed, 0, "that costs less than storing it")
                }
                Fate::Input => {}
            }
        }
    }
    notes.by_line()
}
