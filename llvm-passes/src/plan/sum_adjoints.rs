//! Computes before a loop the adjoints of its sums, by reversing there the *tail* that follows it.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Planner;
use super::sums::Sum;
use crate::analysis::action::inputs;
use crate::analysis::{ObjectId, Reach};
use crate::ir::{Block, Builder, Op, Value};
use crate::linear::{Entry, Operation, Place, Slot, Term};
use crate::prepare::LoopId;

/// What a fused loop knows before it starts.
pub struct SumAdjoints {
    /// Each sum, with its adjoint.
    pub sums: Vec<(Sum, Value)>,
    /// Variables for the adjoints of later stores, which are taken from the shadow before the loop adds to it.
    pub seeds: IndexMap<(Block, Value, u64), Value>,
    /// A variable that says whether the loop was bypassed, so that the seeds are still in the shadow.
    pub is_bypassed: Value,
    /// A placeholder for the adjoint of the root's result.
    pub result_seed: Option<Value>,
}

const LONGEST_TAIL: usize = 64;

/// What follows a loop.
pub struct Tail<'a> {
    /// Latest first. Each says whether it is sure to run.
    blocks: Vec<(Block, bool)>,
    /// The stores to the caller's memory, latest first.
    stores: Vec<(&'a Entry, &'a Place, Option<Slot>)>,
    /// Those slots that depend on the sums.
    dependent: FxHashSet<Slot>,
}

impl Planner<'_> {
    /// `None` unless it is linear in the sums, and leaves alone the shadows that the loop adds to.
    pub(super) fn tail(&self, id: LoopId, sums: &[Sum], read: &FxHashSet<ObjectId>) -> Option<Tail<'_>> {
        let (cfg, linear) = (self.root(), &self.linearised.bodies[0]);
        let start = cfg.loops[id].exits[0].1;
        let reached = Some(cfg.reached_from(vec![start], None)).filter(|reached| reached.len() <= LONGEST_TAIL)?;
        let is_sure =
            |block| cfg.loop_of(block).is_none() && !cfg.reached_from(vec![start], Some(block)).contains(&cfg.exit);
        let blocks: Vec<_> =
            cfg.blocks.iter().filter(|block| reached.contains(block)).map(|&block| (block, is_sure(block))).collect();
        let mut tail = Tail {
            blocks: blocks.iter().copied().rev().collect(),
            stores: Vec::new(),
            dependent: sums.iter().map(|sum| sum.end).collect(),
        };
        let is_given = |place: &Place| place.objects.iter().any(|&object| self.analysis.is_given(object));
        for &(block, is_sure) in &blocks {
            for phi in linear.phis_in(block).iter() {
                let incoming = phi
                    .result
                    .value
                    .incoming()
                    .into_iter()
                    .zip(&phi.terms)
                    .filter(|((_, from), _)| reached.contains(from));
                let sources: IndexSet<_> = incoming.map(|(_, term)| term.as_ref().map(|term| term.source)).collect();
                if sources.iter().flatten().any(|source| tail.dependent.contains(source)) {
                    (is_sure && sources.len() == 1).then(|| tail.dependent.insert(phi.result))?;
                }
            }
            for entry in linear.entries_in(block).iter() {
                match &entry.operation {
                    Operation::Combine { result, terms }
                        if terms.iter().any(|term| tail.dependent.contains(&term.source)) =>
                    {
                        is_sure.then(|| tail.dependent.insert(*result))?;
                    }
                    Operation::Combine { .. } => {}
                    Operation::Load { place, .. } if tail.stores.is_empty() || !is_given(place) => {}
                    Operation::Store { source, place, .. } if is_given(place) => {
                        let is_new = tail
                            .stores
                            .iter()
                            .all(|(_, other, _)| (other.shadow, other.offset) != (place.shadow, place.offset));
                        let is_simple = place.reach == Reach::Direct && place.primal.is_none() && source.is_some();
                        (is_sure && is_new && is_simple).then(|| tail.stores.insert(0, (entry, place, *source)))?;
                    }
                    Operation::Store { source, place, .. } if place.reach != Reach::Side => {
                        let is_apart = !place.objects.iter().any(|object| read.contains(object));
                        (is_apart && source.is_none_or(|source| !tail.dependent.contains(&source))).then_some(())?;
                    }
                    Operation::Call { callee, .. } if !self.reversed.contains(callee) => {}
                    _ => return None,
                }
            }
        }
        Some(tail)
    }

    /// `None` if the tail's factors cannot be computed where `builder` is.
    pub(super) fn sum_adjoints(
        &self,
        id: LoopId,
        sums: Vec<Sum>,
        tail: &Tail,
        builder: &Builder,
    ) -> Option<SumAdjoints> {
        let mut early = Early { planner: self, id, builder, copies: FxHashMap::default() };
        let linear = &self.linearised.bodies[0];
        let mut seeds = IndexMap::new();
        let mut adjoints = FxHashMap::default();
        // Everything is computed before a seed is taken, since giving up must leave nothing but dead code.
        let addresses: Vec<_> =
            tail.stores.iter().map(|(_, place, _)| early.copy(place.shadow)).collect::<Option<_>>()?;
        let entries = |block: &Block| linear.entries_in(*block).iter();
        for entry in tail.blocks.iter().flat_map(|(block, _)| entries(block)) {
            let Operation::Combine { terms, .. } = &entry.operation else { continue };
            for value in terms.iter().filter(|term| tail.dependent.contains(&term.source)).flat_map(Term::reads) {
                early.copy(value)?;
            }
        }
        let add = |adjoints: &mut FxHashMap<Slot, Value>, slot: Slot, share: Value| {
            let sum = adjoints.get(&slot).map_or(share, |&sum| builder.binary(Op::FAdd, sum, share));
            adjoints.insert(slot, sum);
        };
        let set_here = |otherwise: Value, value: Value| {
            let variable = builder.variable(value.ty());
            Builder::before(linear.prologue_end).store(otherwise, variable);
            builder.store(value, variable);
            variable
        };
        let flag = builder.module.integer(1);
        let is_bypassed = set_here(flag.integer(1), flag.zero());
        for (&(entry, place, source), address) in tail.stores.iter().zip(addresses) {
            let Operation::Store { shape, .. } = entry.operation else { continue };
            let address = builder.offset_by(address, place.offset);
            let seed = builder.load_aligned(shape.ty, address, 1);
            builder.store_aligned(shape.ty.zero(), address, 1);
            seeds.insert((entry.before.block(), place.shadow, place.offset), set_here(shape.ty.zero(), seed));
            source.into_iter().for_each(|source| add(&mut adjoints, source, seed));
        }
        let result = linear.result_slots.first().filter(|slot| tail.dependent.contains(slot));
        let result_seed = result.map(|slot| Builder::before(linear.prologue_end).placeholder(slot.shape.ty));
        result.into_iter().zip(result_seed).for_each(|(&slot, seed)| add(&mut adjoints, slot, seed));
        for (block, _) in &tail.blocks {
            let combines = entries(block).rev().filter_map(|entry| match &entry.operation {
                Operation::Combine { result, terms } => Some((*result, terms.iter().collect::<Vec<_>>())),
                _ => None,
            });
            let phis = linear.phis_in(*block).iter();
            for (result, terms) in combines.chain(phis.map(|phi| {
                (
                    phi.result,
                    phi.terms.iter().flatten().filter(|term| tail.dependent.contains(&term.source)).take(1).collect(),
                )
            })) {
                let Some(&adjoint) = adjoints.get(&result) else { continue };
                for term in terms.into_iter().filter(|term| tail.dependent.contains(&term.source)) {
                    let share =
                        term.map(|value| early.copies.get(&value).copied().unwrap_or(value)).backward(builder, adjoint);
                    add(&mut adjoints, term.source, share);
                }
            }
        }
        let sums =
            sums.into_iter().map(|sum| (adjoints.get(&sum.end).copied().unwrap_or(sum.end.shape.ty.zero()), sum));
        let sums = sums.map(|(adjoint, sum)| (sum, adjoint)).collect();
        Some(SumAdjoints { sums, seeds, is_bypassed, result_seed })
    }
}

/// Computes before a loop values that the program computes after it.
struct Early<'a, 'b> {
    planner: &'a Planner<'b>,
    id: LoopId,
    builder: &'a Builder,
    copies: FxHashMap<Value, Value>,
}

impl Early<'_, '_> {
    fn copy(&mut self, value: Value) -> Option<Value> {
        let (planner, cfg) = (self.planner, self.planner.root());
        let shape = &cfg.loops[self.id];
        if !value.is_instruction() || cfg.analyses.dominates(value.block(), shape.preheader) {
            return Some(value);
        }
        if let Some(&known) = self.copies.get(&value) {
            return Some(known);
        }
        let is_pure = match value.op() {
            Op::Load => planner.overwrites.is_unchanged_since(value, planner.timeline.block(shape.header).first),
            _ => super::cut::arithmetic_cost(planner, value).is_some(),
        };
        if !is_pure || cfg.contains(self.id, value.block()) {
            return None;
        }
        let operands: Vec<_> = inputs(value).into_iter().map(|operand| self.copy(operand)).collect::<Option<_>>()?;
        let copy = self.builder.copy_with(value, &operands);
        if copy.op() == Op::Call {
            copy.mark_pure();
        }
        self.copies.insert(value, copy);
        Some(copy)
    }
}
