//! Finds loops that can be run again from a snapshot.
//!
//! Whether a loop is checkpointed is decided when it runs, by how its tape compares with the budget.

use index_vec::IndexVec;
use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use super::extent::Extent;
use super::replayed_memory::Touch;
use super::{Denial, No};
use crate::analysis::{Action, ObjectId, Step};
use crate::ir::{Op, Value};
use crate::known::math::LIBRARY;
use crate::linear::Operation;
use crate::model::limits::{
    ASSUMED_TRIPS, DEEPEST_CHECKPOINTED_LOOP, DEEPEST_TIME_LOOP, FEWEST_TIME_STEPS, LEAST_TAPE_FOR_OUTPUT,
    MOST_NOTED_OBJECTS, SHORTEST_TIME_STEP, SPARE_CHECKPOINTED_INSTRUCTIONS,
};
use crate::model::{Cause, Schedule};
use crate::plan::overwrites::WriteId;
use crate::plan::{FunctionPlan, Planner, Saving};
use crate::prepare::{BodyId, LoopId, ROOT};

pub struct Checkpoint {
    pub extent: Extent,
    pub touches: Vec<Touch>,
    /// Objects that are allocated once, and are taken whole.
    pub whole: IndexSet<ObjectId>,
    /// Calls and accesses that must not be made twice.
    pub journaled: Vec<Step>,
    /// What must stay allocated for a replay.
    pub reached: IndexSet<ObjectId>,
    /// Writes after the loop that are logged, since that is cheaper than touching all that they might replace.
    pub(in crate::plan) undone: IndexSet<WriteId>,
    pub(super) has_unseen_writes: bool,
    pub is_seen_by_caller: bool,
}

impl Planner<'_> {
    /// Outer loops come before those inside them.
    pub(super) fn checkpoints(&self, denials: &mut Vec<Denial>) -> Vec<Checkpoint> {
        let mut loops = Vec::new();
        for &body in &self.reversed {
            let cfg = &self.analysis.program.bodies[body].cfg;
            // One iteration of a fused loop may be a whole simulation, so only its innermost loops are left out.
            let is_left_to_fusion = |id: LoopId| {
                let (shape, fused) = (&cfg.loops[id], self.fused.filter(|_| body == ROOT));
                fused.is_some_and(|fused| id == fused || (shape.is_innermost && cfg.contains(fused, shape.header)))
            };
            for id in cfg.loops.indices().filter(|&id| !is_left_to_fusion(id)) {
                match self.rank(body, id) {
                    Ok(rank) => loops.push((rank, body, id)),
                    Err(cause) => denials.push(Denial::new(body, id, Schedule::Checkpointed, cause.into())),
                }
            }
        }
        loops.sort_unstable();
        let mut room = SPARE_CHECKPOINTED_INSTRUCTIONS + self.analysis.steps.len();
        // Trying a loop takes time in proportion to the program.
        let (mut found, mut tries) = (Vec::new(), 100);
        let mut recursions = self.branching_recursions().into_iter().peekable();
        for ((rank, is_short), body, id) in loops {
            // A recursion comes after the loops around it, which may be all that it needs.
            while let Some((_, recursion)) = recursions.next_if(|&(frequency, _)| frequency < rank) {
                self.add_recursion(recursion, &mut found, &mut room);
            }
            tries = u32::saturating_sub(tries, 1);
            let too_many = Cause::TooLarge { instructions: self.analysis.steps_in(body, id).len(), room: 0 };
            let extent = if tries > 0 { self.extent(body, id).ok_or(Cause::Recursive) } else { Err(too_many) };
            match extent.map_err(No::from).and_then(|extent| self.beside(&found, extent, room)) {
                Ok(checkpoint) => {
                    room -= checkpoint.extent.steps.len();
                    found.push(checkpoint);
                }
                Err(why) => {
                    let is_nest = !self.analysis.program.bodies[body].cfg.loops[id].is_innermost
                        || self.analysis.steps_in(body, id).iter().any(|step| matches!(step.action, Action::Call(_)));
                    let is_grave = why.1.is_some() && !is_short && is_nest && self.steps_a_state(body, id);
                    denials.push(Denial { is_grave, ..Denial::new(body, id, Schedule::Checkpointed, why) })
                }
            }
        }
        for (_, recursion) in recursions {
            self.add_recursion(recursion, &mut found, &mut room);
        }
        found
    }

    /// If a loop is worth trying: how often it runs, roughly, and whether it is known to be short.
    pub(in crate::plan) fn rank(&self, body: BodyId, id: LoopId) -> Result<(u64, bool), Cause> {
        let (cfg, steps) = (&self.analysis.program.bodies[body].cfg, self.analysis.steps_in(body, id));
        let (shape, frequency) = (&cfg.loops[id], self.timeline.frequency(body, cfg.loops[id].header));
        let is_within = |depth| frequency <= (ASSUMED_TRIPS as f64).powi(depth);
        let is_short = cfg.analyses.max_trip_count(shape.header).is_some_and(|trips| trips < FEWEST_TIME_STEPS);
        let has_calls = steps.iter().any(|step| matches!(step.action, Action::Call(_) | Action::Ruled));
        let is_flat = shape.is_innermost && !has_calls;
        // Such a loop does not vectorise, and its state is a few sums.
        let is_costly_sum = || {
            steps.iter().any(|step| matches!(step.action, Action::Math(rule) if rule.cost >= LIBRARY))
                && !steps.iter().any(|step| matches!(step.action, Action::Store))
        };
        let is_time_loop = || {
            let has_long_body = steps.len() >= SHORTEST_TIME_STEP || has_calls;
            !is_flat
                && !is_short
                && has_long_body
                && is_within(DEEPEST_TIME_LOOP)
                && !self.timeline.is_recursive(body)
                && self.steps_a_state(body, id)
        };
        if has_calls && self.timeline.is_recursive(body) && self.extent(body, id).is_none() {
            Err(Cause::Recursive)
        } else if !is_within(DEEPEST_CHECKPOINTED_LOOP) && !is_time_loop() {
            Err(Cause::TooDeep)
        } else if shape.is_fallback()
            || (is_flat && !self.is_recurrence(body, id) && !(is_within(1) && is_costly_sum()))
        {
            Err(Cause::Vectorises)
        } else {
            Ok((frequency as u64, is_short))
        }
    }

    /// Whether each iteration writes over the active memory of the one before, as opposed to filling its own part.
    fn steps_a_state(&self, body: BodyId, id: LoopId) -> bool {
        let (cfg, linear) = (&self.analysis.program.bodies[body].cfg, &self.linearised.bodies[body]);
        let mut moving: IndexSet<_> =
            cfg.loops[id].header.phis().into_iter().filter(|phi| self.steps.contains_key(phi)).collect();
        for step in self.analysis.steps_in(body, id) {
            if !step.instruction.is_call() && step.instruction.operands().any(|operand| moving.contains(&operand)) {
                moving.insert(step.instruction);
            }
        }
        let is_state = |pointer: Value| {
            let mut objects = self.analysis.points_to.objects_of(pointer);
            !moving.contains(&pointer)
                && objects
                    .any(|object| self.analysis.holds_derivatives(object) || self.analysis.has_shadow_pointers(object))
        };
        let repeats_place = |step: &Step| match (step.action, self.analysis.points_to.accesses(*step).1) {
            (_, Some(written)) => is_state(written.pointer),
            (Action::Call(_) | Action::Ruled, _) => {
                let arguments = step.instruction.arguments();
                !arguments.iter().any(|argument| {
                    argument.ty().is_pointer() && moving.contains(argument) && self.analysis.needs_shadow(*argument)
                })
            }
            _ => false,
        };
        !linear.phis_in(cfg.loops[id].header).is_empty() || self.analysis.steps_in(body, id).iter().any(repeats_place)
    }

    /// Whether a loop's snapshots would be smaller than its tape, now that the values are planned.
    pub(in crate::plan) fn saves_memory(
        &self,
        checkpoint: &Checkpoint,
        functions: &IndexVec<BodyId, FunctionPlan>,
    ) -> bool {
        let (extent, bodies) = (&checkpoint.extent, &self.analysis.program.bodies);
        let has_records = functions[extent.body].records.contains_key(&extent.id);
        let Some(outer) = extent.id.filter(|_| has_records) else { return has_records };
        let (mut tape, mut written) = (0.0, 0.0);
        for body in extent.callees.iter().copied().chain([extent.body]) {
            let cfg = &bodies[body].cfg;
            for (scope, record) in &functions[body].records {
                let block = scope.map_or(cfg.exit, |id| cfg.loops[id].header);
                if body != extent.body || cfg.contains(outer, block) {
                    tape += record.size as f64 * self.timeline.frequency(body, block);
                }
            }
        }
        let saved: FxHashSet<_> = self
            .logged
            .iter()
            .filter(|(_, saving)| **saving != Saving::Always)
            .map(|(&write, _)| self.overwrites.writes[write].step.instruction)
            .collect();
        for &step in extent.steps.iter().filter(|step| matches!(step.action, Action::Store)) {
            let access = self.analysis.points_to.accesses(step).1.expect("a store writes");
            if saved.contains(&step.instruction) {
                tape += access.size as f64 * self.timeline.frequency(step.body, step.instruction.block());
            }
            if !access.objects().all(|object| extent.local.contains(&object)) {
                written += access.size as f64 * self.timeline.frequency(step.body, step.instruction.block());
            }
        }
        // Past the usual depth, a loop must have more than the addresses of other records.
        let frequency = self.timeline.frequency(extent.body, bodies[extent.body].cfg.loops[outer].header);
        let is_deep = frequency > (ASSUMED_TRIPS as f64).powi(DEEPEST_CHECKPOINTED_LOOP);
        let is_small = is_deep && tape < frequency * (8 * ASSUMED_TRIPS) as f64;
        !is_small && (tape > LEAST_TAPE_FOR_OUTPUT * written || self.steps_a_state(extent.body, outer))
    }

    /// The checkpoint for an extent, if it goes with those that there are.
    pub(super) fn beside(&self, others: &[Checkpoint], extent: Extent, room: usize) -> Result<Checkpoint, No> {
        if extent.steps.len() > room {
            return Err(Cause::TooLarge { instructions: extent.steps.len(), room }.into());
        }
        let noted: IndexSet<_> = others.iter().flat_map(|other| &other.whole).collect();
        let checkpoint = self.admit(extent, MOST_NOTED_OBJECTS - noted.len())?;
        if !self.suits_teams(&checkpoint) {
            return Err(Cause::NeedsTeam.into());
        }
        let is_around = |outer: &Extent, inner: &Extent| outer.holds(&self.analysis.program, inner.body, inner.id);
        // Carried objects belong to one schedule at a time.
        let clashes = |other: &Checkpoint| {
            let (a, b) = (&other.extent, &checkpoint.extent);
            is_around(b, a)
                || (is_around(a, b) && !(a.carried.is_empty() && b.carried.is_empty()))
                || a.carried.iter().any(|object| b.local.contains(object))
                || b.carried.iter().any(|object| a.local.contains(object))
        };
        if others.iter().any(clashes) {
            return Err(Cause::SharesAllocations.into());
        }
        log::trace!("{:?} of {} can be checkpointed", checkpoint.extent.id, checkpoint.extent.body);
        Ok(checkpoint)
    }

    /// Whether each iteration of an innermost loop needs the one before. Any other might vectorise, which
    /// a checkpointed loop does not.
    fn is_recurrence(&self, body: BodyId, id: LoopId) -> bool {
        let (cfg, linear) = (&self.analysis.program.bodies[body].cfg, &self.linearised.bodies[body]);
        let shape = &cfg.loops[id];
        let feeds_itself = |phi: Value| {
            let (mut pending, mut seen) = (vec![phi.incoming_from(shape.latch)], IndexSet::new());
            while let Some(value) = pending.pop() {
                if cfg.scope_of(value) == Some(id) && seen.insert(value) && value.op() != Op::Load {
                    pending.extend(value.operands());
                }
            }
            seen.contains(&phi)
        };
        let mut entries = cfg.blocks_in(id).iter().flat_map(|&block| linear.entries_in(block));
        let updates_memory = entries.any(|entry| matches!(&entry.operation, Operation::Store { place, .. } if cfg.scope_of(place.shadow) != Some(id)));
        let has_cycle = linear.phis_in(shape.header).iter().any(|phi| feeds_itself(phi.result.value));
        updates_memory || (has_cycle && self.running_sums(body, id).is_none())
    }
}
