//! The plan of device code, by source line.

use indexmap::IndexMap;

use super::Subject;
use super::schedule::{Plan, Schedule};
use crate::api::{self, LoopReport, Note, Report, Treatment};
use crate::diagnostic::Location;
use crate::ir::{Op, Value};
use crate::linear::Operation;

fn place_of(subject: &Subject, at: Value) -> (String, Option<Location>) {
    let frame = at.source_frames().into_iter().find(|frame| frame.location.is_some());
    frame.map_or((subject.analysis.program.bodies[0].name.clone(), None), |frame| (frame.function, frame.location))
}

pub(super) fn report(subject: &Subject, plan: &Plan) -> Report {
    let (cfg, request) = (subject.cfg(), subject.interface.request);
    let computed = subject.linear().operations().filter_map(|entry| match entry.operation {
        Operation::Combine { result, .. } if result.value.op() != Op::Phi => Some(result.value),
        _ => None,
    });
    let active: Vec<_> = computed.collect();
    let mut notes = IndexMap::new();
    let mut add = |value: Value, treatment, bytes, reason| {
        let (function, location) = place_of(subject, value);
        let key = (location.as_ref().map(|at| (at.file.clone(), at.line)), treatment);
        let note = notes.entry(key).or_insert(Note { function, location, treatment, count: 0, bytes: 0, reason });
        (note.count, note.bytes) = (note.count + 1, note.bytes + bytes);
    };
    for &value in &active {
        add(value, Treatment::Active, 0, "it depends on an active input and reaches an active output");
    }
    for &value in &plan.recorded {
        add(value, Treatment::Stored, plan.record.0, "a replay could not get it again");
    }

    let describe = |(&id, schedule): (&usize, &Schedule)| {
        let (function, location) = place_of(subject, cfg.loops[id].latch.terminator());
        let (kind, arrangement) = if plan.postponed.stores.iter().any(|&store| cfg.scope_of(store) == Some(id)) {
            (api::Schedule::Fused, "its stores wait for the reverse of their iteration")
        } else if schedule.snapshots == 0 {
            (api::Schedule::Checkpointed, "each iteration is replayed from its number alone")
        } else {
            (api::Schedule::Checkpointed, "each iteration is replayed from a fixed number of snapshots in local memory")
        };
        let depth = cfg.nest(Some(id)).count() - 1;
        LoopReport { function, location, depth, schedule: kind, bytes: schedule.snapshot_bytes, arrangement }
    };
    Report {
        function: request.function.clone(),
        name: request.name.clone(),
        elements: subject.analysis.elements[..request.activities.len()].to_vec(),
        active_operations: active.len(),
        tape_slots: plan.recorded.len(),
        notes: notes.into_values().collect(),
        loops: plan.loops.iter().map(describe).collect(),
    }
}
