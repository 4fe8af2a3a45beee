//! Writes that save their old values only if the reverse sweep will load them.
//!
//! Arrays behind pointers may overlap for all that the analysis knows, and most never do. So a load that is to be made
//! again *protects* its bytes at run time, and a write saves only what is protected. An innermost loop asks once for
//! each array. It saves before it starts, and its reverse begins by putting that back:
//!
//! ```text
//! protect(x, x + n); pushed = save(y, y + n);        undo(pushed);
//! for (i...) y[i] = x[i] * x[i];                     for (i...) dx[i] += 2 * x[i] * dy[i];
//! ```
//!
//! So a load in that loop must not see what the loop has written.

use index_vec::IndexVec;
use indexmap::{IndexMap, IndexSet};

use super::overwrites::WriteId;
use super::undo_log::{Saving, UndoLog};
use super::{Fate, FunctionPlan, Planner};
use crate::analysis::{Action, Step};
use crate::ir::{Member, Op, Stream, Value};
use crate::linear::base_of;
use crate::prepare::{BodyId, LoopId};

/// Loads whose bytes are protected by one call.
pub struct Protection {
    pub body: BodyId,
    /// The loop that the call comes before, if it is not just before the first load.
    pub around: Option<LoopId>,
    pub stream: Stream,
}

impl Planner<'_> {
    /// `None` if threads would have to share what is protected.
    pub(super) fn savings_on_demand(&self, writes: &IndexSet<WriteId>) -> Option<UndoLog> {
        if !self.options.saves_on_demand() || !self.analysis.teams.regions.is_empty() {
            return None;
        }
        let mut by_loop = IndexMap::<_, Vec<WriteId>>::new();
        for &id in writes {
            let Step { body, instruction, .. } = self.overwrites.writes[id].step;
            by_loop.entry((body, self.analysis.program.bodies[body].cfg.scope_of(instruction))).or_default().push(id);
        }
        let mut savings = UndoLog::default();
        for ((body, scope), writes) in by_loop {
            let whole = scope.filter(|&id| self.can_save_before(body, id, &writes));
            for id in writes {
                let at = self.overwrites.writes[id].step.instruction;
                // The program's own variables are mostly written where they were read, and then asking is a waste.
                let may_be_fresh = at.op() != Op::Store || self.overwrites.is_seen_by_caller(id);
                let asks = may_be_fresh && self.timeline.repeats(body, at);
                savings
                    .insert(id, whole.map_or(if asks { Saving::OnDemand } else { Saving::Always }, Saving::BeforeLoop));
            }
        }
        Some(savings)
    }

    fn can_save_before(&self, body: BodyId, id: LoopId, writes: &[WriteId]) -> bool {
        let cfg = &self.analysis.program.bodies[body].cfg;
        let is_stream = |&write: &WriteId| {
            let at = self.overwrites.writes[write].step.instruction;
            at.op() == Op::Store && cfg.always_runs(id, at) && cfg.has_range(at)
        };
        cfg.loops[id].is_innermost
            && writes.len() <= usize::from(u8::MAX)
            && writes.iter().all(is_stream)
            // A replay starts in the middle of its loop.
            && self.rank(body, id).is_err()
            && self.analysis.steps_in(body, id).iter().all(|step| step.action.is_simple())
    }

    /// Whether a load finds its value again once a write has been undone.
    pub(super) fn is_undone_for(&self, load: Value, id: WriteId, saving: Saving) -> bool {
        let (Saving::BeforeLoop(around), write) = (saving, self.overwrites.writes[id].step) else { return true };
        let (cfg, store) = (&self.analysis.program.bodies[write.body].cfg, write.instruction);
        if !cfg.loops[around].makes(load) || self.analysis.program.apart.contains(&(load, store)) {
            return true;
        }
        let [read, written] = [load, store].map(Member::of);
        let step = cfg.analyses.constant_step(written.pointer, cfg.loops[around].header);
        let Some((step, ahead)) = step.zip(cfg.analyses.constant_distance(written.pointer, read.pointer)) else {
            return false;
        };
        // The next write to come is that of this iteration, or that of the one after.
        let ahead = ahead + if self.timeline.time(load) < self.timeline.time(store) { step } else { 0 };
        let is_in_front = if step > 0 { ahead >= written.bytes as i64 } else { ahead + read.bytes as i64 <= 0 };
        let phase = ahead.rem_euclid(step.abs()) as u64;
        cfg.has_range(load) && (is_in_front || (phase >= written.bytes && phase + read.bytes <= step.unsigned_abs()))
    }

    /// The instruction at which a write takes effect, as far as the reverse sweep can tell.
    pub(super) fn undone_at(&self, id: WriteId, log: &UndoLog) -> Step {
        let step = self.overwrites.writes[id].step;
        let Some(&Saving::BeforeLoop(around)) = log.get(&id) else { return step };
        Step { instruction: self.analysis.program.bodies[step.body].cfg.loops[around].latch.terminator(), ..step }
    }

    /// The outermost loop before which a load can be protected. To protect what that loop has yet to fill would
    /// make it save for nothing.
    pub(super) fn protected_before(&self, body: BodyId, load: Value) -> Option<LoopId> {
        let (cfg, pointer) = (&self.analysis.program.bodies[body].cfg, load.operand(0));
        let leaves_it = |id| {
            let mut stores =
                self.analysis.steps_in(body, id).iter().filter(|step| matches!(step.action, Action::Store));
            stores.all(|step| base_of(step.instruction.operand(1)) != base_of(pointer))
        };
        let own =
            cfg.scope_of(load).filter(|&id| cfg.has_range(load) && (cfg.loops[id].is_innermost || leaves_it(id)))?;
        let outer = cfg
            .nest(cfg.parent(own))
            .take_while(|&id| cfg.analyses.has_hull(pointer, cfg.loops[id].header) && leaves_it(id));
        outer.last().or(Some(own))
    }

    pub(super) fn needs_protection(&self, load: Value, log: &UndoLog) -> bool {
        let is_on_demand = |write: &WriteId| log.get(write).is_some_and(|&saving| saving != Saving::Always);
        self.overwrites.after(load).is_some_and(|writes| writes.iter().any(is_on_demand))
    }

    pub(super) fn protections(&self, functions: &IndexVec<BodyId, FunctionPlan>) -> Vec<Protection> {
        let mut together = IndexMap::<_, Vec<Value>>::new();
        for (body, function) in functions.iter_enumerated() {
            for (&load, _) in function.fates.iter().filter(|(_, fate)| **fate == Fate::Reloaded) {
                if self.needs_protection(load, &self.logged) {
                    let around = self.protected_before(body, load);
                    together.entry((body, around, around.is_none().then(|| load.block()))).or_default().push(load);
                }
            }
        }
        let mut found = Vec::new();
        for ((body, around, _), mut loads) in together {
            loads.sort_by_key(|&load| self.timeline.time(load));
            let streams = self.analysis.program.bodies[body].cfg.analyses.streams(loads.into_iter().map(Member::of));
            found.extend(streams.into_iter().map(|stream| Protection { body, around, stream }));
        }
        found
    }
}
