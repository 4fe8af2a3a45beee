//! The *tail* of a fused loop: what follows it. That is reversed before the loop, to give its sums their adjoints.

use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use super::No;
use super::sums::Sum;
use crate::analysis::action::inputs;
use crate::analysis::{ObjectId, Reach};
use crate::ir::{Block, Op, Value};
use crate::linear::{ActivePhi, Entry, Operation, Place, Shape, Slot, Term};
use crate::model::Cause;
use crate::model::limits::LONGEST_TAIL;
use crate::plan::Planner;
use crate::plan::values::cut::arithmetic_cost;
use crate::prepare::{LoopId, ROOT};

#[derive(Default)]
pub struct Tail {
    /// Latest first.
    pub blocks: Vec<Block>,
    /// Latest first.
    pub stores: Vec<OutputStore>,
    /// Those slots that depend on the sums.
    pub dependent: FxHashSet<Slot>,
    /// Its instructions that are computed before the loop too. Operands come before their users.
    pub early: IndexSet<Value>,
}

/// A store to the caller's memory.
pub struct OutputStore {
    pub block: Block,
    pub place: Place,
    pub shape: Shape,
    pub source: Slot,
}

impl Tail {
    /// Says whether the tail is still simple. `is_sure` says whether the phi's block always runs.
    fn add_phi(&mut self, phi: &ActivePhi, blocks: &FxHashSet<Block>, is_sure: bool) -> bool {
        let incoming = phi.result.value.incoming().into_iter().zip(&phi.terms);
        let from_tail = incoming.filter(|((_, from), _)| blocks.contains(from));
        let sources: IndexSet<_> = from_tail.map(|(_, term)| term.as_ref().map(|term| term.source)).collect();
        if !sources.iter().flatten().any(|source| self.dependent.contains(source)) {
            return true;
        }
        self.dependent.insert(phi.result);
        is_sure && sources.len() == 1
    }
}

impl Planner<'_> {
    /// It must be linear in the sums, and leave alone the shadows that the loop adds to, which are those of `read`.
    pub(super) fn tail(&self, id: LoopId, sums: &[Sum], read: &FxHashSet<ObjectId>) -> Result<Tail, No> {
        let (cfg, linear) = (self.root(), &self.linearised.bodies[ROOT]);
        let start = cfg.loops[id].exits[0].1;
        let reached = cfg.reached_from(vec![start], None);
        if reached.len() > LONGEST_TAIL {
            return Err(Cause::LongTail { blocks: reached.len(), most: LONGEST_TAIL }.into());
        }
        let mut tail = Tail { dependent: sums.iter().map(|sum| sum.end).collect(), ..Tail::default() };
        for &block in cfg.blocks.iter().filter(|block| reached.contains(block)) {
            let is_sure =
                cfg.loop_of(block).is_none() && !cfg.reached_from(vec![start], Some(block)).contains(&cfg.exit);
            tail.blocks.insert(0, block);
            for phi in linear.phis_in(block) {
                if !tail.add_phi(phi, &reached, is_sure) {
                    return Err(No(Cause::NonlinearTail, Some(phi.result.value)));
                }
            }
            for entry in linear.entries_in(block) {
                if !self.add_entry(&mut tail, entry, read, is_sure) {
                    return Err(No(Cause::NonlinearTail, Some(entry.source())));
                }
            }
        }
        let mut wanted: Vec<_> = tail.stores.iter().map(|store| store.place.shadow).collect();
        for entry in tail.blocks.iter().flat_map(|&block| linear.entries_in(block)) {
            if let Operation::Combine { terms, .. } = &entry.operation {
                wanted.extend(terms.iter().filter(|term| tail.dependent.contains(&term.source)).flat_map(Term::reads));
            }
        }
        for value in wanted {
            if !self.add_early(id, value, &mut tail.early) {
                return Err(No(Cause::NonlinearTail, Some(value)));
            }
        }
        Ok(tail)
    }

    /// Says whether the tail is still simple.
    fn add_entry(&self, tail: &mut Tail, entry: &Entry, read: &FxHashSet<ObjectId>, is_sure: bool) -> bool {
        let is_given = |place: &Place| place.objects.iter().any(|&object| self.analysis.is_given(object));
        match &entry.operation {
            Operation::Combine { result, terms } if terms.iter().any(|term| tail.dependent.contains(&term.source)) => {
                tail.dependent.insert(*result);
                is_sure
            }
            Operation::Combine { .. } => true,
            Operation::Load { place, .. } => tail.stores.is_empty() || !is_given(place),
            &Operation::Store { source, shape, ref place } if is_given(place) => {
                let Some(source) = source else { return false };
                let address = |place: &Place| (place.shadow, place.offset);
                let is_new = tail.stores.iter().all(|other| address(&other.place) != address(place));
                tail.stores.insert(0, OutputStore { block: entry.before.block(), place: place.clone(), shape, source });
                is_sure && is_new && place.reach == Reach::Direct && place.primal.is_none()
            }
            Operation::Store { source, place, .. } => {
                place.reach != Reach::Side
                    && !place.objects.iter().any(|object| read.contains(object))
                    && source.is_none_or(|source| !tail.dependent.contains(&source))
            }
            Operation::Call { callee, .. } => !self.reversed.contains(callee),
            _ => false,
        }
    }

    /// Says whether a value can be had before the loop, and lists what must be computed there for it.
    fn add_early(&self, id: LoopId, value: Value, early: &mut IndexSet<Value>) -> bool {
        let (cfg, shape) = (self.root(), &self.root().loops[id]);
        if !value.is_instruction() || cfg.analyses.dominates(value.block(), shape.preheader) || early.contains(&value) {
            return true;
        }
        let is_pure = match value.op() {
            Op::Load => self.overwrites.is_unchanged_since(value, self.timeline.block(shape.header).first),
            _ => arithmetic_cost(self, value).is_some(),
        };
        if !is_pure || cfg.contains(id, value.block()) {
            return false;
        }
        for operand in inputs(value) {
            if !self.add_early(id, operand, early) {
                return false;
            }
        }
        early.insert(value);
        true
    }
}
