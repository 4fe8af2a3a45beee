//! Finds the loops whose stores may replace what they load, where the reverse sweep needs those values.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashSet;

use super::action::inputs;
use super::{Access, Action, Analysis, Declared, Step};
use crate::ir::{Op, Value};
use crate::model::limits::{FEWEST_RESHAPED_TRIPS, LARGEST_REFINED_PROGRAM, LARGEST_RESHAPED_LOOP};
use crate::prepare::{BodyId, Cfg, ContestedLoop, LoopId};

impl Action {
    /// Whether it is an instruction that reaches no memory but by its own address.
    pub fn is_simple(self) -> bool {
        !matches!(self, Self::Call(_) | Self::Library(_) | Self::Ruled | Self::Unknown | Self::Atomic | Self::Stack)
    }
}

impl Analysis {
    /// Whether two accesses, of these declared types, may share bytes.
    pub fn may_overlap(&self, (first, ours): (&Access, Declared), (second, theirs): (&Access, Declared)) -> bool {
        let may_share_type = ours.may_alias(theirs);
        first.places.iter().any(|&(object, span)| {
            let is_collapsed = self.points_to.origin(object).is_behind_pointer();
            second.places.iter().any(|&(other, at)| match object == other {
                true => span.overlaps(at) || (is_collapsed && may_share_type),
                false => may_share_type && self.may_alias(object, other),
            })
        })
    }

    /// The values of a loop that a partial derivative there is computed from.
    fn read_by_partials(&self, steps: &[Step]) -> FxHashSet<Value> {
        let (mut read, is_active) = (FxHashSet::default(), |value| !self.active(value).is_empty());
        for step in steps.iter().rev() {
            let (at, operands) = (step.instruction, inputs(step.instruction));
            if read.contains(&at) && !matches!(at.op(), Op::Load | Op::Phi) {
                read.extend(operands);
            } else if let (Action::Math(rule), true) = (step.action, is_active(at)) {
                match (at.op(), rule.name()) {
                    (Op::FAdd | Op::FSub | Op::FNeg | Op::FPExt | Op::FPTrunc, _) => {}
                    (Op::FMul, _) | (_, "fma") => {
                        read.extend([0, 1].into_iter().filter(|&at| is_active(operands[1 - at])).map(|at| operands[at]))
                    }
                    (Op::FDiv, _) if !is_active(operands[1]) => read.extend([operands[1]]),
                    _ => read.extend(operands),
                }
            }
        }
        read
    }

    fn contest_in(&self, cfg: &Cfg, id: LoopId, steps: &[Step]) -> Option<ContestedLoop> {
        let (shape, analyses) = (&cfg.loops[id], &cfg.analyses);
        let is_plain = |step: &Step| {
            let is_access = matches!(step.action, Action::Load | Action::Store);
            step.action.is_simple() && (!is_access || step.instruction.is_plain_access())
        };
        let is_short = analyses.max_trip_count(shape.header).is_some_and(|trips| trips < FEWEST_RESHAPED_TRIPS);
        if shape.is_fallback() || is_short || steps.len() > LARGEST_RESHAPED_LOOP || !steps.iter().all(is_plain) {
            return None;
        }
        let stores: Vec<_> =
            steps.iter().filter_map(|&step| Some((step.instruction, self.points_to.accesses(step).1?))).collect();
        let (wanted, mut pays) = (self.read_by_partials(steps), false);
        let mut contested = ContestedLoop { header: shape.header, pairs: IndexSet::new(), fixed: Vec::new() };
        // A load may not run before a test that would have stopped the program.
        let can_hoist = shape
            .blocks
            .iter()
            .all(|block| *block == shape.latch || block.successors().iter().all(|next| shape.blocks.contains(next)));
        let (mut is_before_stores, mut steady) = (true, FxHashSet::default());
        for &step in steps {
            let at = step.instruction;
            let is_fixed = can_hoist
                && cfg.always_runs(id, at)
                && at.operands().all(|operand| !shape.makes(operand) || steady.contains(&operand));
            is_before_stores &= at.op() != Op::Store;
            // Other addresses may be computed from it only if its first value is that from before the loop.
            let leads_on = matches!(at.op(), Op::Gep | Op::Select | Op::Add | Op::Mul | Op::SExt | Op::ZExt)
                || (at.op() == Op::Load && is_before_stores);
            let Some(read) = self.points_to.accesses(step).0 else {
                steady.extend((is_fixed && leads_on).then_some(at));
                continue;
            };
            let may_hit = |(store, written): &&(Value, Access)| {
                self.may_overlap((&read, Declared::of(at)), (written, Declared::of(*store)))
            };
            let rivals: Vec<_> = stores.iter().filter(may_hit).map(|(store, _)| *store).collect();
            let is_updated =
                rivals.iter().any(|store| analyses.constant_distance(read.pointer, store.operand(1)).is_some());
            let can_test =
                !is_updated && rivals.iter().all(|&store| cfg.always_runs(id, store) && cfg.has_range(store));
            let is_repeated =
                || read.pointer.users().iter().filter(|&&user| user.op() == Op::Load && shape.makes(user)).count() > 1;
            if can_test && (is_fixed || ((wanted.contains(&at) || is_repeated()) && cfg.has_range(at))) {
                pays |= wanted.contains(&at) && !rivals.is_empty();
                contested.pairs.extend(rivals.into_iter().map(|store| (at, store)));
                contested.fixed.extend(is_fixed.then_some(at));
                steady.extend((is_fixed && leads_on).then_some(at));
            }
        }
        pays.then_some(contested)
    }

    pub(super) fn contested_loops(&self) -> IndexMap<BodyId, Vec<ContestedLoop>> {
        let mut found = IndexMap::<_, Vec<_>>::new();
        if self.steps.len() > LARGEST_REFINED_PROGRAM || !self.teams.regions.is_empty() {
            return found;
        }
        for (index, body) in self.program.bodies.iter_enumerated() {
            for id in body.cfg.loops.indices().filter(|&id| body.cfg.loops[id].is_innermost) {
                if let Some(contested) = self.contest_in(&body.cfg, id, self.steps_in(index, id)) {
                    found.entry(index).or_default().push(contested);
                }
            }
        }
        found
    }
}
