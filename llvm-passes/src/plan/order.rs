//! Finds loops whose reverse may run in the forward order, which caches and vector units prefer.

use super::Planner;
use crate::analysis::{ObjectId, Reach};
use crate::linear::{Entry, Operation, Place, Slot};
use crate::prepare::LoopId;

const MOST_OPERATIONS: usize = 500;

impl Planner<'_> {
    pub(super) fn has_independent_iterations(&self, body: usize, id: LoopId) -> bool {
        let (cfg, linear) = (&self.analysis.program.bodies[body].cfg, &self.linearised.bodies[body]);
        let shape = &cfg.loops[id];
        let blocks = &cfg.blocks[shape.blocks.clone()];
        if !shape.is_innermost
            || shape.exits[0].0 != shape.latch
            || blocks.iter().any(|block| self.restores.contains_key(block))
        {
            return false;
        }
        let operations: Vec<_> = blocks
            .iter()
            .filter_map(|block| linear.entries.get(block))
            .flatten()
            .map(|entry| &entry.operation)
            .collect();
        if operations.len() > MOST_OPERATIONS {
            return false;
        }
        let mut places = Vec::new();
        for operation in &operations {
            match operation {
                Operation::Combine { .. } => {}
                Operation::Load { place, result: Slot { shape, .. } } => places.push((place, shape.ty, false)),
                Operation::Store { place, shape, .. } => places.push((place, shape.ty, true)),
                _ => return false,
            }
        }
        let is_given = |object: ObjectId| self.analysis.is_given(object);
        let may_meet = |a: &Place, b: &Place| {
            a.objects.iter().any(|&x| b.objects.iter().any(|&y| x == y || (is_given(x) && is_given(y))))
        };
        let moves_on = |place: &Place, bytes| {
            cfg.analyses.constant_step(place.shadow, shape.header).is_some_and(|step| step.unsigned_abs() >= bytes)
        };
        let stores_are_apart = places.iter().filter(|place| place.2).all(|&(stored, ty, _)| {
            let is_same =
                |other: &Place, other_ty| (other.shadow, other.offset, other_ty) == (stored.shadow, stored.offset, ty);
            let is_alone =
                places.iter().all(|&(other, other_ty, _)| is_same(other, other_ty) || !may_meet(stored, other));
            stored.reach != Reach::Side
                && stored.offset == 0
                && is_alone
                && moves_on(stored, self.analysis.program.module.size(ty))
        });
        stores_are_apart && self.running_sums(body, id).is_some()
    }

    /// Whether a loop's reverse does nothing but add multiples of the adjoints of its results.
    pub(super) fn only_adds(&self, body: usize, id: LoopId) -> bool {
        let (cfg, linear) = (&self.analysis.program.bodies[body].cfg, &self.linearised.bodies[body]);
        let adds = |entry: &Entry| matches!(entry.operation, Operation::Combine { .. } | Operation::Load { .. });
        let shape = &cfg.loops[id];
        let is_plain = |block| !self.restores.contains_key(block) && linear.entries.get(block).into_iter().flatten().all(adds);
        shape.is_innermost && shape.exits.len() == 1 && cfg.blocks[shape.blocks.clone()].iter().all(is_plain)
    }
}
