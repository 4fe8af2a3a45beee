//! The plan of device code, by source line.

use super::Subject;
use super::schedule::{Plan, Schedule};
use crate::api::{self, LoopReport, Report, Treatment};
use crate::ir::Value;
use crate::notes::{Notes, SourcePlace, WHY_ACTIVE};

fn place_of(subject: &Subject, at: Value) -> SourcePlace {
    let frame = at.source_frames().into_iter().find(|frame| frame.location.is_some());
    frame.map_or((subject.analysis.program.bodies[0].name.clone(), None), |frame| (frame.function, frame.location))
}

pub(super) fn report(subject: &Subject, plan: &Plan) -> Report {
    let (cfg, request) = (subject.cfg(), subject.interface.request);
    let mut notes = Notes::default();
    for value in subject.linear().computed() {
        notes.add(place_of(subject, value), Treatment::Active, 0, WHY_ACTIVE);
    }
    for &value in &plan.recorded {
        notes.add(place_of(subject, value), Treatment::Stored, plan.record.0, "a replay could not get it again");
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
        active_operations: subject.linear().computed().count(),
        tape_slots: plan.recorded.len(),
        notes: notes.by_line(),
        loops: plan.loops.iter().map(describe).collect(),
    }
}
