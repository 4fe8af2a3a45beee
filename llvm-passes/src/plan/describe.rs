//! The plan in the terms of the user's source.

use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Denial, Fate, FunctionPlan, Fusion, Plan};
use crate::ir::{Location, Op, Value};
use crate::linear::{Linearised, Operation};
use crate::model::{Arrangement, Cause, LoopReport, Note, Notes, Obstacle, Reason, Schedule, SourcePlace};
use crate::prepare::{Body, BodyId, LoopId, Program, ROOT};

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

/// Why a value has its fate. `None` for an input, which costs nothing.
pub(super) fn reason_for(body: &Body, value: Value, fate: Fate) -> Option<Reason> {
    Some(match (fate, value.op()) {
        (Fate::Input, _) => return None,
        (Fate::Reloaded, _) => Reason::Reloaded,
        (Fate::Recomputed | Fate::Induction { .. }, _) => Reason::Recomputed,
        (Fate::Stored, Op::Load) => Reason::Overwritten,
        (Fate::Stored, Op::Phi) if value.operands().all(Value::is_constant) => Reason::Selector,
        (Fate::Stored, Op::Phi) if body.cfg.loop_headed_by(value.block()).is_some() => Reason::Replaced,
        (Fate::Stored, Op::Phi) => Reason::Joined,
        (Fate::Stored, Op::Freeze) if value.ty().is_pointer() => Reason::RecordAddress,
        (Fate::Stored, Op::Alloca | Op::Call | Op::Invoke) if value.ty().is_pointer() => Reason::ObjectAddress,
        (Fate::Stored, Op::FCmp) => Reason::Comparison,
        (Fate::Stored, _) => Reason::Costly,
    })
}

fn arrangement(plan: &FunctionPlan, id: LoopId) -> Arrangement {
    let (iterations, reversal) = (&plan.route.loops[&id], plan.reversals.get(&id));
    match iterations.schedule {
        Schedule::Fused => Arrangement::Fused,
        Schedule::Checkpointed if plan.records.contains_key(&Some(id)) => Arrangement::Checkpointed,
        _ if reversal.is_some_and(|reversal| !reversal.gathers.is_empty()) => Arrangement::Gathered,
        _ if reversal.is_some_and(|reversal| reversal.is_ascending) => Arrangement::Ascending,
        _ if !plan.records.contains_key(&Some(id)) => Arrangement::Untaped,
        _ if iterations.last.is_some() => Arrangement::Counted,
        _ => Arrangement::Linked,
    }
}

/// Whether a loop is fused or checkpointed, or is inside one that is.
fn is_bounded(program: &Program, plan: &Plan, body: BodyId, id: Option<LoopId>) -> bool {
    let is_fused = |fusion: &Fusion| {
        fusion.callees.contains(&body) || (body == ROOT && program.bodies[ROOT].cfg.nest(id).any(|at| at == fusion.id))
    };
    plan.fusion.as_ref().is_some_and(is_fused)
        || plan.replays.iter().any(|replay| replay.checkpoint.extent.holds(program, body, id))
}

fn obstacles(program: &Program, plan: &Plan, denials: &[&Denial]) -> Vec<Obstacle> {
    // A loop inside a bounded one needs no excuse, unless that one is the obstacle.
    let matters = |denial: &&&Denial| {
        // A checkpointed sum runs twice, and a fused one once.
        let is_sum = denial.denied == Schedule::Fused && !matches!(denial.why.0, Cause::NotOnlySums | Cause::NoSum);
        let within = if is_sum { program.bodies[denial.body].cfg.parent(denial.id) } else { Some(denial.id) };
        plan.functions[denial.body].records.contains_key(&Some(denial.id))
            && (denial.why.0 == Cause::SharesAllocations || !is_bounded(program, plan, denial.body, within))
    };
    let describe = |denial: &&Denial| Obstacle {
        denied: denial.denied,
        cause: denial.why.0.clone(),
        location: denial.why.1.and_then(|at| place_of(&program.bodies[denial.body], at).1),
    };
    denials.iter().filter(matters).map(describe).collect()
}

/// One for each outermost loop that has a grave denial.
pub fn warnings(program: &Program, plan: &Plan) -> Vec<String> {
    let grave: FxHashSet<_> =
        plan.denials.iter().filter(|denial| denial.is_grave).map(|denial| (denial.body, denial.id)).collect();
    let is_within_another = |denial: &Denial| {
        let start = (denial.body, program.bodies[denial.body].cfg.loops[denial.id].preheader.terminator());
        let mut places = std::iter::successors(Some(start), |&(body, _)| program.bodies[body].caller);
        places.any(|(body, at)| {
            let cfg = &program.bodies[body].cfg;
            cfg.is_live(at.block()) && cfg.nest(cfg.scope_of(at)).any(|id| grave.contains(&(body, id)))
        })
    };
    let mut found = IndexSet::new();
    for denial in plan.denials.iter().filter(|denial| denial.is_grave && !is_within_another(denial)) {
        let body = &program.bodies[denial.body];
        for obstacle in obstacles(program, plan, &[denial]) {
            let (function, location) = place_of(body, body.cfg.loops[denial.id].latch.terminator());
            let place =
                location.map_or(format!("in `{function}`"), |location| format!("{}:{}", location.file, location.line));
            found.insert(format!("{place}: the tape of this loop can pass the budget, since it is {obstacle}"));
        }
    }
    found.into_iter().collect()
}

/// In the order of the bodies, and within each in that of `Route::loops`.
pub fn describe_loops(program: &Program, plan: &Plan) -> Vec<LoopReport> {
    let (mut reports, mut denials) = (Vec::new(), FxHashMap::<_, Vec<_>>::default());
    for denial in &plan.denials {
        denials.entry((denial.body, denial.id)).or_default().push(denial);
    }
    for ((index, body), function) in program.bodies.iter_enumerated().zip(&plan.functions) {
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
                arrangement: arrangement(function, id).into(),
                obstacles: obstacles(program, plan, &denials.remove(&(index, id)).unwrap_or_default()),
            });
        }
    }
    reports
}

/// Sorted by line.
pub fn describe_values(program: &Program, linearised: &Linearised, plan: &Plan) -> Vec<Note> {
    let mut notes = Notes::default();
    for ((body, linear), function) in program.bodies.iter().zip(&linearised.bodies).zip(&plan.functions) {
        let mut add = |value, reason, bytes| notes.add(place_of(body, value), reason, bytes);
        let mut logs = Vec::new();
        for entry in linear.operations() {
            match &entry.operation {
                Operation::Combine { result, .. } if result.value.op() == Op::Phi => {}
                Operation::Combine { result, .. } | Operation::Load { result, .. } => {
                    add(result.value, Reason::Active, 0)
                }
                Operation::Store { source: Some(source), .. } => add(source.value, Reason::Active, 0),
                Operation::Restore { write, old, .. } => {
                    add(*write, Reason::Logged, program.module.size(old.ty()));
                    logs.push(*old);
                }
                Operation::Undo { write, pushed, .. } => {
                    add(*write, Reason::LoggedOnDemand, 0);
                    logs.push(*pushed);
                }
                _ => {}
            }
        }
        for (&value, &fate) in function.fates.iter().filter(|(value, _)| !logs.contains(value)) {
            if let Some(reason) = reason_for(body, value, fate) {
                add(value, reason, if fate == Fate::Stored { program.module.size(value.ty()) } else { 0 });
            }
        }
    }
    notes.by_line()
}
