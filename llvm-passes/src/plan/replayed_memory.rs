//! The memory that a snapshot of a checkpointed loop must hold.

use super::extent::Extent;
use super::{Checkpoint, Planner};
use crate::analysis::{Access, Step};
use crate::ir::{Op, Value};

/// Bytes that a snapshot must hold: from `first` to `last`, and `bytes` beyond.
pub struct Touch {
    pub body: usize,
    pub before: Value,
    pub ends: [Value; 2],
    pub bytes: Value,
}

impl Planner<'_> {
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
    pub(super) fn touch_shadow(&self, step: Step, checkpoint: &mut Checkpoint) -> Option<()> {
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
    pub(super) fn touch(&self, step: Step, access: &Access, extent: &Extent) -> Touch {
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
