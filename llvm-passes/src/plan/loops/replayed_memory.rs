//! The memory that a snapshot of a checkpointed loop must hold.

use super::No;
use super::extent::Extent;
use crate::analysis::{Access, Step};
use crate::ir::{Op, Value};
use crate::model::Cause;
use crate::plan::overwrites::WriteId;
use crate::plan::{Checkpoint, Planner, Saving};
use crate::prepare::{BodyId, LoopId};

/// Bytes that a replay must find as they were: at some addresses, and `bytes` beyond.
pub struct Touch {
    pub body: BodyId,
    /// The access.
    pub at: Value,
    pub before: Value,
    pub addresses: Addresses,
    pub bytes: Value,
    pub keeping: Keeping,
    /// Whether they are the caller's, in a split derivative. A replay then uses a copy of them.
    pub is_foreign: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Keeping {
    /// In each snapshot.
    Written,
    /// The same, for the pointers in a shadow.
    Shadow,
    /// In one copy.
    Read,
    /// By the later writes, which save what is protected.
    Protected,
}

#[derive(Clone, Copy)]
pub enum Addresses {
    One(Value),
    /// All that the access passes over in an inner loop.
    Across(LoopId),
}

impl Planner<'_> {
    /// The writes after a loop that may replace what it reads, for good. `None` if there are too many to list.
    pub(in crate::plan) fn losing_writes(&self, step: Step, access: &Access, extent: &Extent) -> Option<Vec<WriteId>> {
        let cfg = &self.analysis.program.bodies[extent.body].cfg;
        let runs_once = |&id: &LoopId| !self.timeline.repeats(extent.body, cfg.loops[id].preheader.terminator());
        let end = extent.id.filter(runs_once).map(|id| self.timeline.of_loop(extent.body, id).last);
        // Logged writes are undone before the reverse sweep gets back to the loop. Their shadows are not, nor is what
        // only a replay will ask for.
        let is_undone = |write: &WriteId| {
            self.logged.get(write) == Some(&Saving::Always)
                && !self.analysis.is_mirrored(&self.overwrites.writes[*write].access)
        };
        let is_outside = |write: WriteId| {
            let step = self.overwrites.writes[write].step;
            end.is_none_or(|end| self.timeline.interval(step.body, step.instruction).last > end)
        };
        let mut writes = self.overwrites.later_listed_writes(step, access)?;
        writes.retain(|write| is_outside(*write) && !is_undone(write));
        Some(writes)
    }

    pub(in crate::plan) fn is_undone_if_protected(&self, id: WriteId) -> bool {
        self.logged.contains_key(&id) && !self.analysis.is_mirrored(&self.overwrites.writes[id].access)
    }

    /// Such as the store of a result.
    pub(in crate::plan) fn is_cheap_to_log(&self, id: WriteId) -> bool {
        let write = &self.overwrites.writes[id];
        self.options.log
            && write.step.instruction.op() == Op::Store
            && !self.timeline.repeats(write.step.body, write.step.instruction)
            && !self.logged.contains_key(&id)
            && !self.analysis.is_mirrored(&write.access)
            && self.overwrites.can_be_undone(id)
    }

    /// Shadow pointers are state too, and are taken exactly, since adjoints lie between them.
    pub(in crate::plan) fn touch_shadow(
        &self,
        step: Step,
        is_foreign: bool,
        checkpoint: &mut Checkpoint,
    ) -> Result<(), No> {
        let (at, module) = (step.instruction, self.analysis.program.module);
        let mut add = |before: Value, address, bytes| {
            checkpoint.touches.push(Touch {
                body: step.body,
                at: before,
                before,
                addresses: Addresses::One(address),
                bytes,
                keeping: Keeping::Shadow,
                is_foreign,
            })
        };
        let first = self.linearised.mirrors.get(&at).copied();
        // One end of such a copy may be foreign, and the other not.
        if is_foreign && at.is_call() && first.is_some() {
            return Err(No(Cause::UnshadowedPointers, Some(at)));
        }
        for mirror in std::iter::successors(first, |mirror| mirror.next()).take_while(|&mirror| mirror != at) {
            match (mirror.op(), mirror.callee().map(|callee| callee.name())) {
                (Op::Store, _) => {
                    add(mirror, mirror.operand(1), module.word(module.stored_size(mirror.operand(0).ty())))
                }
                (_, Some(name)) if name.starts_with("llvm.mem") => add(mirror, mirror.operand(0), mirror.operand(2)),
                (_, Some(_)) => return Err(No(Cause::UnshadowedPointers, Some(at))),
                _ => {}
            }
        }
        for (&load, (_, access)) in
            self.linearised.shadow_accesses.iter().filter(|(load, followed)| followed.0 == at && load.op() == Op::Load)
        {
            add(load, load.operand(0), module.word(access.size));
        }
        Ok(())
    }

    /// An access that runs in every iteration of an inner loop is touched once, before that loop.
    pub(in crate::plan) fn touch(&self, step: Step, access: &Access, keeping: Keeping, extent: &Extent) -> Touch {
        let (at, cfg) = (step.instruction, &self.analysis.program.bodies[step.body].cfg);
        let bytes = if at.is_call() { at.operand(2) } else { self.analysis.program.module.word(access.size) };
        let (addresses, is_foreign) = (Addresses::One(access.pointer), self.is_foreign(access));
        let touch = Touch { body: step.body, at, before: at, addresses, bytes, keeping, is_foreign };
        if let Some(outline) = self.analysis.outlines.around(at) {
            let (start, bytes) = outline.extent_of(at);
            Touch { addresses: Addresses::One(start), bytes, ..touch }
        } else if let Some(id) = cfg.scope_of(at).filter(|&id| (step.body, Some(id)) != (extent.body, extent.id))
            && !at.is_call()
            && cfg.always_runs(id, at)
            && cfg.has_range(at)
        {
            Touch { addresses: Addresses::Across(id), ..touch }
        } else {
            Touch { before: self.linearised.mirrors.get(&at).copied().unwrap_or(at), ..touch }
        }
    }

    pub(in crate::plan) fn is_foreign(&self, access: &Access) -> bool {
        access.objects().any(|object| self.analysis.is_foreign(object))
    }

    /// A relocation is added to the address of an instruction, whichever object it is in.
    pub(in crate::plan) fn can_relocate(&self, step: Step, access: &Access, extent: &Extent) -> bool {
        let is_outside = |object| {
            self.analysis.points_to.origin(object).is_read_only()
                || (self.analysis.is_foreign(object) && !extent.local.contains(&object))
        };
        access.objects().all(is_outside) && self.analysis.outlines.around(step.instruction).is_none()
    }
}
