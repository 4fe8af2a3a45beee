//! Finds loops whose reverse may run in the forward order, which caches and vector units prefer.

use super::Planner;
use crate::analysis::{ObjectId, Reach};
use crate::linear::{Factor, Operation, Place, Slot};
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

        // Only running sums may be carried round or out, since their adjoint is the same in every iteration.
        let mut sums = Vec::new();
        for phi in linear.phis.get(&shape.header).into_iter().flatten() {
            let back = phi.result.value.incoming().iter().position(|&(_, from)| from == shape.latch);
            let Some(end) = back
                .and_then(|back| phi.terms[back].as_ref())
                .filter(|term| term.lanes.is_none())
                .map(|term| term.source)
            else {
                return false;
            };
            if !is_sum(&operations, phi.result, end, blocks.len() == 1) {
                return false;
            }
            sums.push(end.value);
        }
        // A sum that also feeds another phi is used for something else.
        let feeds = |value| {
            linear
                .phis
                .get(&shape.header)
                .into_iter()
                .flatten()
                .flat_map(|phi| phi.terms.iter().flatten())
                .filter(|term| term.source.value == value)
                .count()
        };
        if sums.iter().any(|&sum| feeds(sum) > 1) {
            return false;
        }
        let leaves =
            |value: crate::ir::Value| cfg.scope_of(value) == Some(id) && !self.analysis.active(value).is_empty();
        let only_sums_leave =
            shape.exits[0].1.phis().iter().all(|phi| !leaves(phi.operand(0)) || sums.contains(&phi.operand(0)));
        stores_are_apart && only_sums_leave
    }
}

/// Whether `start` reaches `end` by plain additions, and no partial sum is used for anything else.
fn is_sum(operations: &[&Operation], start: Slot, end: Slot, is_straight: bool) -> bool {
    let mut current = start;
    loop {
        let mut uses = Vec::new();
        for operation in operations {
            match operation {
                Operation::Combine { result, terms } => {
                    uses.extend(terms.iter().filter(|term| term.source == current).map(|term| Some((*result, term))))
                }
                Operation::Store { source, .. } if *source == Some(current) => uses.push(None),
                _ => {}
            }
        }
        match uses[..] {
            [] => return is_straight && current == end,
            [Some((result, term))]
                if current != end
                    && matches!(term.factor, Factor::One)
                    && term.mask.is_none()
                    && term.lanes.is_none() =>
            {
                current = result
            }
            _ => return false,
        }
    }
}
