//! Finds loops that carry derivatives only in running sums, whose adjoint is the same in every iteration.

use rustc_hash::FxHashMap;

use crate::ir::Block;
use crate::linear::{Factor, Operation, Slot, Term};
use crate::plan::Planner;
use crate::prepare::{BodyId, LoopId};

#[derive(Clone)]
pub struct Sum {
    /// What it starts from.
    pub initial: Option<Term>,
    /// Its value at the latch.
    pub end: Slot,
}

fn is_plain(term: &Term) -> bool {
    matches!(term.factor, Factor::One) && term.lanes.is_none()
}

impl Planner<'_> {
    /// `None` unless the loop ends at its latch, and every active value that crosses or leaves it is a sum.
    pub(in crate::plan) fn running_sums(&self, body: BodyId, id: LoopId) -> Option<Vec<Sum>> {
        let (cfg, linear) = (&self.analysis.program.bodies[body].cfg, &self.linearised.bodies[body]);
        let shape = &cfg.loops[id];
        let [(exiting, exit)] = shape.exits[..] else { return None };
        let blocks = cfg.blocks_in(id);
        let phis_in = |block: &Block| linear.phis_in(*block).iter();
        let operations_in = |block: &Block| linear.entries_in(*block).iter().map(|entry| &entry.operation);

        // Each partial sum, with the number of the sum that it belongs to.
        let mut members: FxHashMap<_, _> = phis_in(&shape.header).map(|phi| phi.result).zip(0usize..).collect();
        for block in blocks {
            for phi in phis_in(block).filter(|_| *block != shape.header) {
                let sum = phi.terms.iter().flatten().find_map(|term| members.get(&term.source)).copied();
                members.extend(sum.map(|sum| (phi.result, sum)));
            }
            for operation in operations_in(block) {
                let Operation::Combine { result, terms } = operation else { continue };
                let sum = terms.iter().find_map(|term| members.get(&term.source)).copied();
                members.extend(sum.map(|sum| (*result, sum)));
            }
        }
        let is_member = |term: &&Term| members.contains_key(&term.source);
        let continues = |term: &Term, result: Slot| {
            is_plain(term) && term.source.shape == result.shape && members.get(&term.source) == members.get(&result)
        };
        let passes_once = |operation: &Operation| match operation {
            Operation::Combine { result, terms } => match terms.iter().filter(is_member).collect::<Vec<_>>()[..] {
                [] => true,
                [only] => continues(only, *result) && only.mask.is_none(),
                [a, b] => {
                    continues(a, *result)
                        && continues(b, *result)
                        && a.mask.is_some()
                        && a.mask.map(|(condition, holds)| (condition, !holds)) == b.mask
                }
                _ => false,
            },
            Operation::Store { source, .. } => source.is_none_or(|source| !members.contains_key(&source)),
            Operation::Call { arguments, .. } => !arguments.iter().flatten().any(|term| is_member(&term)),
            Operation::Ruled(call) => !call.slots().any(|slot| members.contains_key(&slot)),
            _ => true,
        };
        let joins_once = blocks.iter().skip(1).flat_map(phis_in).all(|phi| {
            let all_continue =
                phi.terms.iter().all(|term| term.as_ref().is_some_and(|term| continues(term, phi.result)));
            if members.contains_key(&phi.result) {
                all_continue
            } else {
                !phi.terms.iter().flatten().any(|term| is_member(&term))
            }
        });
        if exiting != shape.latch || !joins_once || !blocks.iter().flat_map(operations_in).all(passes_once) {
            return None;
        }

        let mut sums = Vec::new();
        for phi in phis_in(&shape.header) {
            let end = phi.term_from(shape.latch).filter(|term| continues(term, phi.result))?.source;
            sums.push(Sum { initial: phi.term_from(shape.preheader).cloned(), end });
        }
        let leaving =
            exit.phis().into_iter().filter(|&phi| !self.analysis.active(phi).is_empty()).map(|phi| phi.operand(0));
        let is_whole_sum =
            |value| sums.iter().any(|sum| sum.end.value == value) && self.analysis.active(value).kinds().count() == 1;
        leaving
            .filter(|&value| cfg.scope_of(value).is_some_and(|scope| cfg.nest(Some(scope)).any(|around| around == id)))
            .all(is_whole_sum)
            .then_some(sums)
    }
}
