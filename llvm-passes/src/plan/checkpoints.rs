//! Finds loops that can be run again from a snapshot, and the memory that a snapshot must hold.
//!
//! Whether a loop is checkpointed is decided when it runs, by how its tape compares with the budget.

use indexmap::IndexSet;

use super::Planner;
use super::extent::Extent;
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

/// Bytes that a snapshot must hold: from `first` to `last`, and `bytes` beyond.
pub struct Touch {
    pub body: usize,
    pub before: Value,
    pub ends: [Value; 2],
    pub bytes: Value,
}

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
        let mut entries =
            cfg.blocks[shape.blocks.clone()].iter().filter_map(|block| linear.entries.get(block)).flatten();
        let updates_memory = entries.any(|entry| matches!(&entry.operation, Operation::Store { place, .. } if cfg.scope_of(place.shadow) != Some(id)));
        let has_cycle = linear.phis.get(&shape.header).into_iter().flatten().any(|phi| feeds_itself(phi.result.value));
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
        checkpoint.last = if let [(exiting, _)] = shape.exits[..] {
            cfg.analyses.expand_exit_count(shape.header, exiting)
        } else {
            None
        };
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
        let (Origin::Heap(site) | Origin::Stack(site)) = self.analysis.points_to.origin(object) else { return false };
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

    /// Whether code after the loop may overwrite what it reads, for good. `None` if unseen code may.
    pub(super) fn is_lost_later(&self, step: Step, access: &Access, extent: &Extent) -> Option<bool> {
        let cfg = &self.analysis.program.bodies[extent.body].cfg;
        let shape = &cfg.loops[extent.id];
        let repeats = shape.parent.is_some() || self.timeline.repeats(extent.body, shape.preheader.terminator());
        let end = self.timeline.of_loop(extent.body, extent.id).last;
        let writes = self.overwrites.later_writes(step, access)?;
        // Logged writes are undone before the reverse sweep gets back to the loop. Their shadows are not.
        let is_undone =
            |write| self.logged.contains(write) && !self.analysis.is_mirrored(&self.overwrites.writes[*write].access);
        let is_outside = |write: usize| {
            let step = self.overwrites.writes[write].step;
            repeats || self.timeline.interval(step.body, step.instruction).last > end
        };
        Some(writes.iter().any(|write| is_outside(*write) && !is_undone(write)))
    }

    /// Shadow pointers are state too, and are taken exactly, since adjoints lie between them.
    fn touch_shadow(&self, step: Step, checkpoint: &mut Checkpoint) -> Option<()> {
        let (at, module) = (step.instruction, self.analysis.program.module);
        let mut add = |before: Value, address, bytes| {
            checkpoint.touches.push(Touch { body: step.body, before, ends: [address; 2], bytes })
        };
        let first = self.linearised.mirrors.get(&at).copied();
        for mirror in std::iter::successors(first, |mirror| mirror.next()).take_while(|&mirror| mirror != at) {
            match (mirror.op(), mirror.callee().map(|callee| callee.name())) {
                (Op::Store, _) => {
                    add(mirror, mirror.operand(1), module.word(module.stored_size(mirror.operand(0).ty())))
                }
                (_, Some(name)) if name.starts_with("llvm.mem") => add(mirror, mirror.operand(0), mirror.operand(2)),
                (_, Some(_)) => return None,
                _ => {}
            }
        }
        for (&load, (_, access)) in
            self.linearised.shadow_accesses.iter().filter(|(load, followed)| followed.0 == at && load.op() == Op::Load)
        {
            add(load, load.operand(0), module.word(access.size));
        }
        Some(())
    }

    /// An access that runs in every iteration of an inner loop is touched once, before that loop.
    fn touch(&self, step: Step, access: &Access, extent: &Extent) -> Touch {
        let (at, cfg) = (step.instruction, &self.analysis.program.bodies[step.body].cfg);
        if let Some(outline) = self.analysis.outlines.around(at) {
            let (start, bytes) = outline.extent_of(at);
            return Touch { body: step.body, before: at, ends: [start; 2], bytes };
        }
        let bytes = if at.is_call() { at.operand(2) } else { self.analysis.program.module.word(access.size) };
        let inner = cfg
            .scope_of(at)
            .filter(|&id| (step.body, id) != (extent.body, extent.id) && !at.is_call())
            .map(|id| &cfg.loops[id]);
        let whole = inner.filter(|shape| {
            shape.exits.len() == 1 && shape.exits[0].0 == shape.latch && cfg.analyses.dominates(at.block(), shape.latch)
        });
        let hoisted = whole.and_then(|shape| {
            Some((shape.preheader.terminator(), cfg.analyses.expand_range(access.pointer, shape.header)?))
        });
        let (before, ends) =
            hoisted.unwrap_or((self.linearised.mirrors.get(&at).copied().unwrap_or(at), [access.pointer; 2]));
        Touch { body: step.body, before, ends, bytes }
    }
}
