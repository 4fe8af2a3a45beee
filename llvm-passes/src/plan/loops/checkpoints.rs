//! Finds loops that can be run again from a snapshot.
//!
//! Whether a loop is checkpointed is decided when it runs, by how its tape compares with the budget.

use indexmap::IndexSet;

use super::extent::Extent;
use super::replayed_memory::Touch;
use super::{Denial, No};
use crate::analysis::{Access, Action, ObjectId, Origin, Step, WORLD};
use crate::ir::{Op, Value};
use crate::known::declared::is_custom_allocation;
use crate::known::library::Effect;
use crate::linear::Operation;
use crate::model::limits::{
    ASSUMED_TRIPS, DEEPEST_CHECKPOINTED_LOOP, LARGEST_CHECKPOINTED_LOOP, MOST_CHECKPOINTED_LOOPS, MOST_NOTED_OBJECTS,
};
use crate::model::{Cause, Schedule};
use crate::plan::Planner;
use crate::prepare::{BodyId, LoopId, ROOT};

type ReadAndWritten = (Option<Access>, Option<Access>);

pub struct Checkpoint {
    pub extent: Extent,
    pub touches: Vec<Touch>,
    /// Objects that are allocated once, and are taken whole.
    pub whole: IndexSet<ObjectId>,
    /// Calls that must not be made twice.
    pub journaled: Vec<Step>,
    /// What must stay allocated for a replay.
    pub reached: IndexSet<ObjectId>,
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
                    Ok(frequency) => loops.push((frequency, body, id)),
                    Err(cause) => denials.push(Denial::new(body, id, Schedule::Checkpointed, cause.into())),
                }
            }
        }
        loops.sort_unstable();
        let mut found = Vec::new();
        for (tried, (_, body, id)) in loops.into_iter().enumerate() {
            let has_room = found.len() < MOST_CHECKPOINTED_LOOPS && tried < 8 * MOST_CHECKPOINTED_LOOPS;
            let too_many = Cause::TooMany { most: MOST_CHECKPOINTED_LOOPS };
            match if has_room { self.beside(&found, body, id) } else { Err(too_many.into()) } {
                Ok(checkpoint) => found.push(checkpoint),
                Err(why) => denials.push(Denial::new(body, id, Schedule::Checkpointed, why)),
            }
        }
        found
    }

    /// How often a loop runs, roughly, if it is worth trying.
    fn rank(&self, body: BodyId, id: LoopId) -> Result<u64, Cause> {
        let cfg = &self.analysis.program.bodies[body].cfg;
        let frequency = self.timeline.frequency(body, cfg.loops[id].header);
        let mut entries = self.entries(body).filter(|entry| cfg.contains(id, entry.before.block()));
        let has_calls = entries.any(|entry| matches!(entry.operation, Operation::Call { .. } | Operation::Ruled(_)));
        if frequency > (ASSUMED_TRIPS as f64).powi(DEEPEST_CHECKPOINTED_LOOP) {
            let is_reentered = has_calls && self.timeline.is_recursive(body) && self.extent(body, id).is_none();
            Err(if is_reentered { Cause::Recursive } else { Cause::TooDeep })
        } else if cfg.loops[id].is_innermost && !has_calls && !self.is_recurrence(body, id) {
            Err(Cause::Vectorises)
        } else {
            Ok(frequency as u64)
        }
    }

    /// A loop's checkpoint, if it goes with those that there are.
    fn beside(&self, others: &[Checkpoint], body: BodyId, id: LoopId) -> Result<Checkpoint, No> {
        let extent = self.extent(body, id).ok_or(Cause::Recursive)?;
        if extent.steps.len() > LARGEST_CHECKPOINTED_LOOP {
            return Err(Cause::TooLarge { instructions: extent.steps.len(), most: LARGEST_CHECKPOINTED_LOOP }.into());
        }
        let noted: IndexSet<_> = others.iter().flat_map(|other| &other.whole).collect();
        let checkpoint = self.checkpoint(extent, MOST_NOTED_OBJECTS - noted.len())?;
        if !self.suits_teams(&checkpoint) {
            return Err(Cause::NeedsTeam.into());
        }
        let is_around = |outer: &Extent, inner: &Extent| {
            let cfg = &self.analysis.program.bodies[inner.body].cfg;
            outer.callees.contains(&inner.body)
                || (outer.body == inner.body && cfg.nest(Some(inner.id)).any(|around| around == outer.id))
        };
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
        log::trace!("{id} of {body} can be checkpointed");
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

    fn checkpoint(&self, mut extent: Extent, most_whole: usize) -> Result<Checkpoint, No> {
        let (cfg, points_to) = (&self.analysis.program.bodies[extent.body].cfg, &self.analysis.points_to);
        let entries = self.entries_in(&extent);
        if entries.is_empty() {
            return Err(Cause::Vectorises.into());
        }
        if let Some(entry) = entries.into_iter().find(|entry| entry.operation.uses_side_table()) {
            return Err(No(Cause::SideTable, Some(entry.source())));
        }
        for &(from, to) in &cfg.loops[extent.id].exits {
            if from.terminator().op() == Op::Invoke && from.successors()[1] == to {
                return Err(No(Cause::Exception, Some(from.terminator())));
            }
        }
        let accesses: Vec<_> = extent.steps.iter().map(|&step| (step, points_to.accesses(step))).collect();
        self.carry_what_is_mixed(&mut extent, &accesses);
        if let Some(&object) = extent.carried.iter().find(|&&object| !self.can_carry(object)) {
            return Err(No(Cause::LastingAllocation, points_to.origin(object).site()));
        }
        let (touches, whole, journaled, reached) = Default::default();
        let mut checkpoint = Checkpoint { extent, touches, whole, journaled, reached, is_seen_by_caller: false };
        let mut tracked = Vec::new();
        for (step, (read, written)) in &accesses {
            let blame = |cause| No(cause, Some(step.instruction));
            self.admit(*step, &mut checkpoint).map_err(blame)?;
            for (access, is_write) in
                read.iter().map(|access| (access, false)).chain(written.iter().map(|access| (access, true)))
            {
                if access.objects().all(|object| checkpoint.extent.local.contains(&object)) {
                    continue;
                }
                let has_pointers = if is_write {
                    self.analysis.is_mirrored(access)
                } else {
                    self.analysis.needs_shadow(step.instruction) && !self.analysis.is_own_shadow(step.instruction)
                };
                let is_read_only = access.objects().all(|object| points_to.origin(object).is_read_only());
                if has_pointers && !self.analysis.has_plain_shadow(access) && !is_read_only {
                    return Err(blame(Cause::UnshadowedPointers));
                }
                checkpoint.reached.extend(access.objects());
                if is_write
                    || self.is_lost_later(*step, access, &checkpoint.extent).ok_or(blame(Cause::ChangedUnseen))?
                {
                    tracked.push((*step, access));
                }
            }
        }
        for (step, access) in tracked {
            checkpoint.is_seen_by_caller |= access.objects().any(|object| self.analysis.escaped.contains(&object));
            self.touch_shadow(step, &mut checkpoint)?;
            if checkpoint.whole.len() + access.places.len() <= most_whole
                && access.objects().all(|object| self.is_allocated_once(object))
            {
                checkpoint.whole.extend(access.objects());
            } else {
                checkpoint.touches.push(self.touch(step, access, &checkpoint.extent));
            }
        }
        Ok(checkpoint)
    }

    /// The runtime can tell a carried object from an older one, but not a local one.
    fn carry_what_is_mixed(&self, extent: &mut Extent, accesses: &[(Step, ReadAndWritten)]) {
        let mut pointers: Vec<_> = accesses
            .iter()
            .flat_map(|(_, (read, written))| read.iter().chain(written))
            .map(|access| access.pointer)
            .collect();
        let frees = extent.steps.iter().filter(|step| matches!(step.action, Action::Library(Effect::Free)));
        pointers.extend(frees.map(|step| step.instruction.operand(0)));
        let objects_of = |pointer| {
            self.analysis
                .points_to
                .objects_of(pointer)
                .filter(|&object| !self.analysis.points_to.origin(object).is_read_only())
        };
        while let Some(&mixed) = pointers.iter().find(|&&pointer| {
            objects_of(pointer).any(|object| extent.local.contains(&object))
                && objects_of(pointer).any(|object| !extent.local.contains(&object))
        }) {
            extent.carried.extend(objects_of(mixed).filter(|object| extent.local.remove(object)));
        }
    }

    fn can_carry(&self, object: ObjectId) -> bool {
        let known = &self.analysis.points_to.objects[object];
        // A carried object has room for one shadow.
        !self.linearised.is_wide
            && self.can_live_on_tape(object)
            && known
                .cells
                .iter()
                .all(|cell| !cell.fact.objects().any(|held| self.analysis.points_to.origin(held).is_own()))
    }

    fn is_allocated_once(&self, object: ObjectId) -> bool {
        let Some(site) = self.analysis.points_to.origin(object).site() else { return false };
        let is_exposed = !self.analysis.points_to.objects[object].exposed.is_empty();
        !is_exposed && !self.timeline.repeats(self.analysis.program.body_of(site), site)
    }

    /// A replay must be able to repeat the instruction, or to stand in for it.
    fn admit(&self, step: Step, checkpoint: &mut Checkpoint) -> Result<(), Cause> {
        let (at, points_to) = (step.instruction, &self.analysis.points_to);
        let is_foreign = |object| match points_to.origin(object) {
            Origin::Global(global) => global.initializer().is_none() || global.is_read_only_global(),
            origin => object == WORLD || origin.is_read_only(),
        };
        let changes_nothing_of_ours = || {
            at.arguments()
                .into_iter()
                .filter(|argument| argument.ty().is_pointer())
                .flat_map(|argument| points_to.objects_of(argument))
                .all(is_foreign)
        };
        let is_intrinsic = at
            .callee()
            .is_some_and(|callee| callee.name().starts_with("llvm.") || callee.name().contains("__rust_no_alloc_shim"));
        let outlines = &self.analysis.outlines;
        let unrepeatable = || {
            let function = at.callee().map_or("a pointer".to_owned(), |callee| callee.source_name());
            Err(Cause::UnrepeatableCall { function })
        };
        let is_journaled = match step.action {
            _ if is_custom_allocation(at) => return unrepeatable(),
            _ if outlines.around(at).is_some() => false,
            Action::Ruled if outlines.of(at).is_some_and(|outline| outline.rule.is_repeatable) => false,
            Action::Load | Action::Store if at.is_plain_access() => false,
            Action::Load | Action::Store | Action::Atomic => return Err(Cause::Volatile),
            Action::Library(Effect::Inspect) => !is_intrinsic,
            Action::Library(Effect::Bookkeeping { .. }) if changes_nothing_of_ours() => true,
            Action::Library(Effect::Free) if !self.linearised.bodies[step.body].shadow_frees.is_empty() => {
                return Err(Cause::FreesOlderMemory);
            }
            Action::Library(Effect::Free) => {
                let freed = points_to.objects_of(at.operand(0));
                checkpoint.reached.extend(freed.filter(|object| !checkpoint.extent.local.contains(object)));
                false
            }
            Action::Library(Effect::Exception) => return Err(Cause::Exception),
            Action::Ruled | Action::Unknown | Action::Library(Effect::Bookkeeping { .. } | Effect::Jump) => {
                return unrepeatable();
            }
            _ => false,
        };
        if is_journaled {
            if at.ty().is_aggregate() || self.analysis.program.module.size(at.ty()) > 8 {
                return unrepeatable();
            }
            checkpoint.journaled.push(step);
        }
        Ok(())
    }
}
