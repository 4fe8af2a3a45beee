//! The memory that a snapshot of a checkpointed loop must hold.

use super::No;
use super::extent::Extent;
use crate::analysis::{Access, Step};
use crate::ir::{Op, Value};
use crate::model::Cause;
use crate::plan::overwrites::WriteId;
use crate::plan::{Checkpoint, Planner};
use crate::prepare::{BodyId, LoopId};

/// Bytes that a snapshot must hold: at some addresses, and `bytes` beyond.
pub struct Touch {
    pub body: BodyId,
    pub before: Value,
    pub addresses: Addresses,
    pub bytes: Value,
}

#[derive(Clone, Copy)]
pub enum Addresses {
    One(Value),
    /// All that a pointer passes over in an inner loop.
    Across(Value, LoopId),
}

impl Planner<'_> {
    /// Whether code after the loop may overwrite what it reads, for good. `None` if unseen code may.
    pub(in crate::plan) fn is_lost_later(&self, step: Step, access: &Access, extent: &Extent) -> Option<bool> {
        let cfg = &self.analysis.program.bodies[extent.body].cfg;
        let shape = &cfg.loops[extent.id];
        let repeats =
            cfg.parent(extent.id).is_some() || self.timeline.repeats(extent.body, shape.preheader.terminator());
        let end = self.timeline.of_loop(extent.body, extent.id).last;
        let writes = self.overwrites.later_writes(step, access)?;
        // Logged writes are undone before the reverse sweep gets back to the loop. Their shadows are not.
        let is_undone = |write: &WriteId| {
            self.logged.contains(write) && !self.analysis.is_mirrored(&self.overwrites.writes[*write].access)
        };
        let is_outside = |write: WriteId| {
            let step = self.overwrites.writes[write].step;
            repeats || self.timeline.interval(step.body, step.instruction).last > end
        };
        Some(writes.iter().any(|write| is_outside(*write) && !is_undone(write)))
    }

    /// Shadow pointers are state too, and are taken exactly, since adjoints lie between them.
    pub(in crate::plan) fn touch_shadow(&self, step: Step, checkpoint: &mut Checkpoint) -> Result<(), No> {
        let (at, module) = (step.instruction, self.analysis.program.module);
        let mut add = |before: Value, address, bytes| {
            checkpoint.touches.push(Touch { body: step.body, before, addresses: Addresses::One(address), bytes })
        };
        let first = self.linearised.mirrors.get(&at).copied();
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
    pub(in crate::plan) fn touch(&self, step: Step, access: &Access, extent: &Extent) -> Touch {
        let (at, cfg) = (step.instruction, &self.analysis.program.bodies[step.body].cfg);
        if let Some(outline) = self.analysis.outlines.around(at) {
            let (start, bytes) = outline.extent_of(at);
            return Touch { body: step.body, before: at, addresses: Addresses::One(start), bytes };
        }
        let bytes = if at.is_call() { at.operand(2) } else { self.analysis.program.module.word(access.size) };
        if let Some(id) = cfg.scope_of(at).filter(|&id| (step.body, id) != (extent.body, extent.id) && !at.is_call())
            && let shape = &cfg.loops[id]
            && matches!(shape.exits[..], [(from, _)] if from == shape.latch)
            && cfg.analyses.dominates(at.block(), shape.latch)
            && cfg.analyses.has_range(access.pointer, shape.header)
        {
            let addresses = Addresses::Across(access.pointer, id);
            return Touch { body: step.body, before: shape.preheader.terminator(), addresses, bytes };
        }
        let before = self.linearised.mirrors.get(&at).copied().unwrap_or(at);
        Touch { body: step.body, before, addresses: Addresses::One(access.pointer), bytes }
    }
}
