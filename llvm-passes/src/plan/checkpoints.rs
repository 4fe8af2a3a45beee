//! Finds loops that can be run again from a snapshot.
//!
//! Whether a loop is checkpointed is decided when it runs, by how its tape compares with the budget.

use indexmap::IndexSet;

use super::Planner;
use super::extent::Extent;
use super::replayed_memory::Touch;
use super::timeline::ASSUMED_TRIPS;
use crate::analysis::{Access, Action, ObjectId, Origin, Reach, Step, WORLD};
use crate::ir::{Op, Value};
use crate::linear::Operation;
use crate::prepare::LoopId;
use crate::rules::library::Effect;

/// Each adds two copies of its loop to the code.
const MOST_LOOPS: usize = 12;
const LARGEST_LOOP: usize = 20_000;
/// Loops further in than this are left to those around them.
const DEEPEST: i32 = 2;
/// The runtime marks noted objects in one word.
const MOST_NOTED: usize = 64;

type ReadAndWritten = (Option<Access>, Option<Access>);

pub struct Checkpoint {
    pub extent: Extent,
    /// The number of its last iteration, if that is known before it starts.
    pub last: Option<Value>,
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
    pub(super) fn checkpoints(&self, fused: Option<LoopId>) -> Vec<Checkpoint> {
        let mut loops = Vec::new();
        for &body in &self.reversed {
            let cfg = &self.analysis.program.bodies[body].cfg;
            for (id, shape) in cfg.loops.iter().enumerate().filter(|&(id, shape)| {
                // One iteration of a fused loop may be a whole simulation.
                body > 0
                    || fused
                        .is_none_or(|fused| id != fused && !(shape.is_innermost && cfg.contains(fused, shape.header)))
            }) {
                let frequency = self.timeline.frequency(body, shape.header);
                let mut entries = self.entries(body).filter(|entry| cfg.contains(id, entry.before.block()));
                let has_calls =
                    entries.any(|entry| matches!(entry.operation, Operation::Call { .. } | Operation::Ruled(_)));
                if frequency <= (ASSUMED_TRIPS as f64).powi(DEEPEST)
                    && (!shape.is_innermost || has_calls || self.is_recurrence(body, id))
                {
                    loops.push((frequency as u64, body, id));
                }
            }
        }
        loops.sort_unstable();
        let (mut found, mut noted) = (Vec::<Checkpoint>::new(), IndexSet::<ObjectId>::new());
        for (_, body, id) in loops.into_iter().take(8 * MOST_LOOPS) {
            let Some(extent) = self.extent(body, id).filter(|extent| extent.steps.len() <= LARGEST_LOOP) else {
                continue;
            };
            let Some(checkpoint) = self.checkpoint(extent, MOST_NOTED - noted.len()) else { continue };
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
            if found.len() < MOST_LOOPS && self.suits_teams(&checkpoint) && !found.iter().any(clashes) {
                noted.extend(&checkpoint.whole);
                found.push(checkpoint);
            }
        }
        found
    }

    /// Whether each iteration of an innermost loop needs the one before. Any other might vectorise, which
    /// a checkpointed loop does not.
    fn is_recurrence(&self, body: usize, id: LoopId) -> bool {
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

    fn checkpoint(&self, mut extent: Extent, most_whole: usize) -> Option<Checkpoint> {
        let (cfg, points_to) = (&self.analysis.program.bodies[extent.body].cfg, &self.analysis.points_to);
        let shape = &cfg.loops[extent.id];
        let operations = self.operations_in(&extent);
        let is_by_address = |operation: &&Operation| match operation {
            Operation::Load { place, .. } | Operation::Store { place, .. } | Operation::Block { target: place, .. } => {
                place.reach == Reach::Side
            }
            Operation::Ruled(call) => call.lends(),
            _ => false,
        };
        let is_caught =
            shape.exits.iter().any(|(from, to)| from.terminator().op() == Op::Invoke && from.successors()[1] == *to);
        if operations.is_empty() || operations.iter().any(is_by_address) || is_caught {
            return None;
        }
        let accesses: Vec<_> = extent.steps.iter().map(|&step| (step, points_to.accesses(step))).collect();
        self.carry_what_is_mixed(&mut extent, &accesses);
        if !extent.carried.iter().all(|&object| self.can_carry(object)) {
            return None;
        }
        let (touches, whole, journaled, reached) = Default::default();
        let mut checkpoint =
            Checkpoint { extent, last: None, touches, whole, journaled, reached, is_seen_by_caller: false };
        let mut tracked = Vec::new();
        for (step, (read, written)) in &accesses {
            self.admit(*step, &mut checkpoint)?;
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
                (!has_pointers
                    || self.analysis.has_plain_shadow(access)
                    || access.objects().all(|object| points_to.origin(object).is_read_only()))
                .then_some(())?;
                checkpoint.reached.extend(access.objects());
                if is_write || self.is_lost_later(*step, access, &checkpoint.extent)? {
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
        checkpoint.last = cfg.expand_last(checkpoint.extent.id);
        Some(checkpoint)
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
        self.can_live_on_tape(object)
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

    /// `None` if a replay could not repeat the instruction, or stand in for it.
    fn admit(&self, step: Step, checkpoint: &mut Checkpoint) -> Option<()> {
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
        let is_journaled = match step.action {
            _ if crate::request::is_custom_allocation(at) => return None,
            _ if outlines.around(at).is_some() => false,
            Action::Ruled => outlines.of(at)?.rule.is_repeatable.then_some(false)?,
            Action::Load | Action::Store => at.is_plain_access().then_some(false)?,
            Action::Library(Effect::Inspect) => !is_intrinsic,
            Action::Library(Effect::Bookkeeping { .. }) => changes_nothing_of_ours().then_some(true)?,
            Action::Library(Effect::Free) => {
                checkpoint.reached.extend(
                    points_to.objects_of(at.operand(0)).filter(|object| !checkpoint.extent.local.contains(object)),
                );
                self.linearised.bodies[step.body].shadow_frees.is_empty().then_some(false)?
            }
            Action::Unknown | Action::Atomic | Action::Library(Effect::Exception | Effect::Jump) => return None,
            _ => false,
        };
        let fits_journal = !at.ty().is_aggregate() && self.analysis.program.module.size(at.ty()) <= 8;
        checkpoint.journaled.extend(is_journaled.then_some(step));
        (!is_journaled || fits_journal).then_some(())
    }
}
