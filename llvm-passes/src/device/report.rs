//! The plan of device code, by source line.

use super::Subject;
use super::schedule::{DevicePlan, LoopReplay};
use crate::ir::Value;
use crate::model::{
    Arrangement, LoopReport, Notes, Reason, Report, SourcePlace, {self},
};
use crate::prepare::{LoopId, ROOT};

fn place_of(subject: &Subject, at: Value) -> SourcePlace {
    let frame = at.source_frames().into_iter().find(|frame| frame.location.is_some());
    frame.map_or((subject.analysis.program.bodies[ROOT].name.clone(), None), |frame| (frame.function, frame.location))
}

pub(super) fn report(subject: &Subject, plan: &DevicePlan) -> Report {
    let (cfg, request) = (subject.cfg(), subject.interface.request);
    let mut notes = Notes::default();
    for value in subject.linear().computed() {
        notes.add(place_of(subject, value), Reason::Active, 0);
    }
    for &value in &plan.recorded {
        notes.add(place_of(subject, value), Reason::Unrepeatable, plan.record.0);
    }

    let describe = |(&id, schedule): (&LoopId, &LoopReplay)| {
        let (function, location) = place_of(subject, cfg.loops[id].latch.terminator());
        let (kind, arrangement) = if plan.postponed.stores.iter().any(|&store| cfg.scope_of(store) == Some(id)) {
            (model::Schedule::Fused, Arrangement::DevicePostponed)
        } else if schedule.snapshots == 0 {
            (model::Schedule::Checkpointed, Arrangement::DeviceStateless)
        } else {
            (model::Schedule::Checkpointed, Arrangement::DeviceSnapshots)
        };
        let depth = cfg.nest(Some(id)).count() - 1;
        LoopReport {
            function,
            location,
            depth,
            schedule: kind,
            bytes: schedule.snapshot_bytes,
            arrangement: arrangement.into(),
            obstacles: Vec::new(),
        }
    };
    Report {
        declarations: Vec::new(),
        warnings: Vec::new(),
        function: request.function.clone(),
        name: request.name.clone(),
        elements: subject.analysis.elements[..request.activities.len()].to_vec(),
        active_operations: subject.linear().computed().count(),
        tape_slots: plan.recorded.len(),
        notes: notes.by_line(),
        loops: plan.loops.iter().map(describe).collect(),
    }
}
