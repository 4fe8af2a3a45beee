//! What it takes to run a loop again: which memory a snapshot holds, and what is remembered instead of repeated.

use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use super::No;
use super::checkpoints::Checkpoint;
use super::extent::Extent;
use super::replayed_memory::Keeping;
use crate::analysis::{Access, Action, Declared, ObjectId, Origin, Step};
use crate::ir::{Op, Value};
use crate::known::declared::{is_custom_allocation, only_copies};
use crate::known::library::Effect;
use crate::model::Cause;
use crate::model::limits::MOST_JOURNALED_REPEATS;
use crate::plan::Planner;

type ReadAndWritten = (Option<Access>, Option<Access>);

/// How a replay deals with an instruction.
#[derive(PartialEq)]
enum Replayed {
    Repeated,
    /// It is skipped, and has the result that it had the first time.
    Journaled,
}

/// The journal's entries.
const WORD_BYTES: u64 = 8;

impl Planner<'_> {
    pub(super) fn admit(&self, mut extent: Extent, most_whole: usize) -> Result<Checkpoint, No> {
        let (cfg, points_to) = (&self.analysis.program.bodies[extent.body].cfg, &self.analysis.points_to);
        if self.entries_in(&extent).is_empty() {
            return Err(Cause::Vectorises.into());
        }
        for &(from, to) in extent.id.iter().flat_map(|&id| &cfg.loops[id].exits) {
            if from.terminator().op() == Op::Invoke && from.successors()[1] == to {
                return Err(No(Cause::Exception, Some(from.terminator())));
            }
        }
        let accesses: Vec<_> = extent.steps.iter().map(|&step| (step, points_to.accesses(step))).collect();
        // A replay's copy of the caller's memory is found by each access, and such a rule has none.
        let peeks = |step: &&Step| self.analysis.outlines.of(step.instruction).is_some_and(|call| call.rule.peeks);
        if let Some(step) = extent.steps.iter().find(peeks)
            && accesses.iter().flat_map(|(_, (read, _))| read).any(|read| self.is_foreign(read))
        {
            return Err(No(Cause::ChangedUnseen, Some(step.instruction)));
        }
        self.carry_what_is_mixed(&mut extent, &accesses);
        // A replay could make such an object where an older one was, whose adjoints are still wanted. So it is kept on
        // the tape, as what a replay reaches is.
        let is_by_address = |object: &ObjectId| !self.analysis.side_channels(*object).is_empty();
        let reached: IndexSet<_> = extent.local.iter().copied().filter(is_by_address).collect();
        let must_stay = |object: &&ObjectId| {
            matches!(points_to.origin(**object), Origin::Heap(_)) && !self.can_live_on_tape(**object)
        };
        if let Some(&object) = reached.iter().filter(must_stay).min() {
            return Err(No(Cause::SideTable, points_to.origin(object).site()));
        }
        // What others may free stays on the heap. A replay is given the same address, and so the same derivatives.
        let lasting: IndexSet<_> = extent.carried.iter().copied().filter(|&object| !self.can_carry(object)).collect();
        let is_on_heap = |object| matches!(points_to.origin(object), Origin::Heap(_)) && !self.can_live_on_tape(object);
        if let Some(&object) = lasting.iter().find(|&&object| self.analysis.is_shadowed(object) || !is_on_heap(object))
        {
            return Err(No(Cause::LastingAllocation, points_to.origin(object).site()));
        }
        extent.carried.retain(|object| !lasting.contains(object));
        let (touches, whole, journaled, undone) = Default::default();
        let has_unseen_writes = extent.steps.iter().any(|step| {
            matches!(step.action, Action::Unknown | Action::Atomic | Action::Library(Effect::Bookkeeping { .. }))
        });
        let mut checkpoint = Checkpoint {
            extent,
            touches,
            whole,
            journaled,
            reached,
            undone,
            has_unseen_writes,
            is_seen_by_caller: false,
        };
        let mut tracked = Vec::new();
        for (step, (read, written)) in &accesses {
            let blame = |cause| No(cause, Some(step.instruction));
            if let Some(object) = points_to.made_by(step.instruction).filter(|object| lasting.contains(object)) {
                if is_custom_allocation(step.instruction) || self.analysis.teams.is_parallel(step.body) {
                    return Err(blame(Cause::LastingAllocation));
                }
                checkpoint.reached.insert(object);
                checkpoint.journaled.push(*step);
                continue;
            }
            if self.replayed(*step, read.as_ref().or(written.as_ref()), &mut checkpoint).map_err(blame)?
                == Replayed::Journaled
            {
                checkpoint.journaled.push(*step);
                continue;
            }
            for (access, is_write) in
                read.iter().map(|access| (access, false)).chain(written.iter().map(|access| (access, true)))
            {
                let keeping = self.keeping(*step, access, is_write, &mut checkpoint).map_err(blame)?;
                tracked.extend(keeping.map(|keeping| (*step, access, keeping)));
            }
        }
        self.require_unread(&checkpoint, &accesses)?;
        for (step, access, keeping) in tracked {
            if keeping == Keeping::Protected {
                checkpoint.touches.push(self.touch(step, access, keeping, &checkpoint.extent));
                continue;
            }
            checkpoint.is_seen_by_caller |= access.objects().any(|object| self.analysis.escaped.contains(&object));
            self.touch_shadow(step, self.is_foreign(access), &mut checkpoint)?;
            if checkpoint.whole.len() + access.places.len() <= most_whole
                && !self.is_foreign(access)
                && access.objects().all(|object| self.is_allocated_once(object))
            {
                checkpoint.whole.extend(access.objects());
            } else {
                checkpoint.touches.push(self.touch(step, access, keeping, &checkpoint.extent));
            }
        }
        Ok(checkpoint)
    }

    /// How the bytes of an access are kept for a replay, if they need to be.
    fn keeping(
        &self,
        step: Step,
        access: &Access,
        is_write: bool,
        checkpoint: &mut Checkpoint,
    ) -> Result<Option<Keeping>, Cause> {
        let (analysis, at) = (self.analysis, step.instruction);
        let is_lost = if is_write {
            self.is_overruled(step, access, checkpoint)
        } else {
            self.overwrites.is_changed_unseen(step, access)
        };
        if is_lost {
            return Err(Cause::ChangedUnseen);
        }
        if access.objects().all(|object| checkpoint.extent.local.contains(&object)) {
            return Ok(None);
        }
        if self.is_foreign(access) && !self.can_relocate(step, access, &checkpoint.extent) {
            return Err(Cause::ChangedUnseen);
        }
        let uses_side_table = if is_write {
            analysis.is_mirrored(access) && !analysis.has_plain_shadow(access)
        } else {
            analysis.needs_shadow(at) && !analysis.is_own_shadow(at) && !analysis.can_load_shadow(access)
        };
        let is_read_only = access.objects().all(|object| analysis.points_to.origin(object).is_read_only());
        if uses_side_table && !is_read_only {
            return Err(Cause::UnshadowedPointers);
        }
        checkpoint.reached.extend(access.objects());
        if is_write {
            return Ok(Some(Keeping::Written));
        }
        if self.overwrites.is_changed_by_rules(step, access) {
            return Err(Cause::ChangedUnseen);
        }
        let lost = self.losing_writes(step, access, &checkpoint.extent).filter(|_| !self.is_foreign(access));
        let Some(lost) = lost else { return Ok(Some(Keeping::Read)) };
        let (saving, others): (Vec<_>, Vec<_>) =
            lost.into_iter().partition(|&write| self.is_undone_if_protected(write));
        if !others.iter().all(|&write| self.is_cheap_to_log(write)) {
            return Ok(Some(Keeping::Read));
        }
        checkpoint.undone.extend(others);
        Ok((!saving.is_empty()).then_some(Keeping::Protected))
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
        let points_to = &self.analysis.points_to;
        let objects_of =
            |pointer| points_to.objects_of(pointer).filter(|&object| !points_to.origin(object).is_read_only());
        while let Some(&mixed) = pointers.iter().find(|&&pointer| {
            objects_of(pointer).any(|object| extent.local.contains(&object))
                && objects_of(pointer).any(|object| !extent.local.contains(&object))
        }) {
            extent.carried.extend(objects_of(mixed).filter(|object| extent.local.remove(object)));
        }
    }

    /// A carried object has room for one shadow.
    fn can_carry(&self, object: ObjectId) -> bool {
        !self.linearised.is_wide && self.can_leave_heap(object)
    }

    fn is_allocated_once(&self, object: ObjectId) -> bool {
        let Some(site) = self.analysis.points_to.origin(object).site() else { return false };
        let is_exposed = !self.analysis.points_to.objects[object].exposed.is_empty();
        !is_exposed && !self.timeline.repeats(self.analysis.program.body_of(site), site)
    }

    /// Whether the journal can stand in for an instruction, and stay small beside the tape.
    fn fits_journal(&self, step: Step, extent: &Extent) -> bool {
        let (analysis, at) = (self.analysis, step.instruction);
        let value = if at.op() == Op::Store { at.operand(0) } else { at };
        let cfg = &analysis.program.bodies[extent.body].cfg;
        let header = extent.id.map_or(cfg.exit, |id| cfg.loops[id].header);
        let is_inactive =
            analysis.active(value).is_empty() && (!analysis.needs_shadow(value) || analysis.is_own_shadow(value));
        let written = analysis.points_to.accesses(step).1;
        is_inactive
            && written.is_none_or(|written| !analysis.is_mirrored(&written))
            && (at.is_poll()
                || self.timeline.frequency(step.body, at.block())
                    <= MOST_JOURNALED_REPEATS * self.timeline.frequency(extent.body, header))
    }

    fn replayed(&self, step: Step, access: Option<&Access>, checkpoint: &mut Checkpoint) -> Result<Replayed, Cause> {
        let (analysis, at, extent) = (self.analysis, step.instruction, &checkpoint.extent);
        let unrepeatable = || {
            let function = at.callee().map_or("a pointer".to_owned(), |callee| callee.source_name());
            Err(Cause::UnrepeatableCall { function })
        };
        let has_small_result =
            at.ty().is_void() || (!at.ty().is_aggregate() && analysis.program.module.size(at.ty()) <= WORD_BYTES);
        // Only the program itself can change an object that it shows to nobody.
        let is_private = |access: &Access| access.objects().all(|object| !analysis.escaped.contains(&object));
        match (step.action, access) {
            _ if is_custom_allocation(at) => unrepeatable(),
            _ if at.callee().is_some_and(only_copies) && !at.ty().is_void() => Ok(Replayed::Repeated),
            _ if analysis.outlines.around(at).is_some() => Ok(Replayed::Repeated),
            (Action::Ruled, _) if analysis.outlines.of(at).is_some_and(|outline| outline.rule.is_repeatable) => {
                Ok(Replayed::Repeated)
            }
            (Action::Load | Action::Store, Some(access)) if !at.is_plain_access() && is_private(access) => {
                Ok(Replayed::Repeated)
            }
            (Action::Load | Action::Store | Action::Atomic, _)
                if matches!(step.action, Action::Atomic) || !at.is_plain_access() =>
            {
                let fits =
                    has_small_result && self.fits_journal(step, extent) && !analysis.teams.is_parallel(step.body);
                if fits { Ok(Replayed::Journaled) } else { Err(Cause::Volatile) }
            }
            // What unseen code may change or free is left to the first run, with the calls of that code.
            (Action::Load, Some(access)) if self.overwrites.is_changed_unseen(step, access) => {
                if has_small_result && self.fits_journal(step, extent) {
                    Ok(Replayed::Journaled)
                } else {
                    Err(Cause::ChangedUnseen)
                }
            }
            (Action::Store | Action::Library(Effect::Fill), Some(access))
                if self.is_overruled(step, access, checkpoint) && self.fits_journal(step, extent) =>
            {
                Ok(Replayed::Journaled)
            }
            (Action::Library(Effect::Inspect), _) if is_intrinsic(at) => Ok(Replayed::Repeated),
            (Action::Library(Effect::Inspect | Effect::Bookkeeping { .. }) | Action::Unknown, _) => {
                if has_small_result && at.is_call() && self.leaves_derivatives(step) {
                    Ok(Replayed::Journaled)
                } else {
                    unrepeatable()
                }
            }
            (Action::Library(Effect::Free), _) if !self.linearised.bodies[step.body].shadow_frees.is_empty() => {
                Err(Cause::FreesOlderMemory)
            }
            (Action::Library(Effect::Free), _) => {
                let freed = analysis.points_to.objects_of(at.operand(0));
                checkpoint.reached.extend(freed.filter(|object| !checkpoint.extent.local.contains(object)));
                Ok(Replayed::Repeated)
            }
            (Action::Library(Effect::Exception), _) => Err(Cause::Exception),
            (Action::Ruled | Action::Library(Effect::Jump), _) => unrepeatable(),
            _ => Ok(Replayed::Repeated),
        }
    }

    /// Whether a call can be skipped. All that it may write is then unseen by a replay, which rules out derivatives.
    fn leaves_derivatives(&self, step: Step) -> bool {
        !self.analysis.is_inactive_call(step) || self.analysis.overwritten_by(step.instruction).is_empty()
    }

    /// A replay must not read what a store that it skips would have written.
    fn require_unread(&self, checkpoint: &Checkpoint, accesses: &[(Step, ReadAndWritten)]) -> Result<(), No> {
        let skipped: FxHashSet<_> = checkpoint.journaled.iter().map(|step| step.instruction).collect();
        for &store in checkpoint
            .journaled
            .iter()
            .filter(|step| matches!(step.action, Action::Store | Action::Library(Effect::Fill)))
        {
            let (at, written) = (store.instruction, self.analysis.points_to.accesses(store).1.expect("a store writes"));
            let reads_it = |(other, (read, _)): &(Step, ReadAndWritten)| {
                let read = read.as_ref().filter(|_| !skipped.contains(&other.instruction));
                read.is_some_and(|read| {
                    self.analysis.may_overlap((read, Declared::of(other.instruction)), (&written, Declared::of(at)))
                })
            };
            if accesses.iter().any(reads_it) {
                return Err(No(if at.is_plain_access() { Cause::ChangedUnseen } else { Cause::Volatile }, Some(at)));
            }
        }
        Ok(())
    }

    /// Whether unseen code may free what a write reaches, or change it within the loop. A snapshot could not then be put
    /// back, and a replay that skips the code would leave the write's value.
    fn is_overruled(&self, step: Step, written: &Access, checkpoint: &Checkpoint) -> bool {
        let extent = &checkpoint.extent;
        let matters = |object| {
            let lasts = !extent.local.contains(&object) && !extent.renewed.contains(&object);
            matches!(self.analysis.points_to.origin(object), Origin::World | Origin::Heap(_))
                || (lasts && checkpoint.has_unseen_writes)
        };
        written.objects().any(matters) && self.overwrites.is_changed_unseen(step, written)
    }
}

fn is_intrinsic(call: Value) -> bool {
    call.callee()
        .is_some_and(|callee| callee.name().starts_with("llvm.") || callee.name().contains("__rust_no_alloc_shim"))
}
