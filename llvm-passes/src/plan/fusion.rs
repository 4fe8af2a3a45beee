//! Finds loops whose iterations can each be reversed at once, so that their tape is one iteration long.
//!
//! Such a loop only adds to sums, and the rest of the root is linear in those sums, with factors that
//! can be computed before the loop. So the sums' adjoints are known before it starts.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Planner;
use super::extent::Extent;
use super::sums::Sum;
use crate::analysis::action::inputs;
use crate::analysis::{Action, ObjectId, Reach};
use crate::ir::{Block, Builder, Op, Value};
use crate::linear::{Entry, Operation, Place, Slot, Term};
use crate::prepare::{Cfg, LoopId};
use crate::rules::library::Effect;

const LONGEST_TAIL: usize = 64;

pub struct Fusion {
    pub id: LoopId,
    /// Each sum, with its adjoint.
    pub sums: Vec<(Sum, Value)>,
    /// Values from outside the loop, each with a variable in which its adjoint gathers.
    pub outer: IndexMap<Slot, Value>,
    /// Variables for the adjoints of later stores, which are taken from the shadow before the loop adds to it.
    pub seeds: IndexMap<(Block, Value, u64), Value>,
    /// A variable that says whether the loop was bypassed, so that the seeds are still in the shadow.
    pub is_bypassed: Value,
    /// A placeholder for the adjoint of the root's result.
    pub result_seed: Option<Value>,
    pub has_allocations: bool,
}

/// What follows a loop.
struct Tail<'a> {
    /// Latest first. Each says whether it is sure to run.
    blocks: Vec<(Block, bool)>,
    /// The stores to the caller's memory, latest first.
    stores: Vec<(&'a Entry, &'a Place, Option<Slot>)>,
    /// Those slots that depend on the sums.
    dependent: FxHashSet<Slot>,
}

pub fn reached_from(cfg: &Cfg, start: Block, avoiding: Option<Block>) -> FxHashSet<Block> {
    let (mut pending, mut found) = (vec![start], FxHashSet::default());
    while let Some(block) = pending.pop() {
        if cfg.is_live(block) && Some(block) != avoiding && found.insert(block) {
            pending.extend(block.successors());
        }
    }
    found
}

impl Planner<'_> {
    fn root(&self) -> &Cfg {
        &self.analysis.program.bodies[0].cfg
    }

    /// At most one loop of the root: only the last with derivatives can have a simple tail.
    pub(super) fn fusion(&self) -> Option<Fusion> {
        let cfg = self.root();
        let mut outermost: Vec<_> = (0..cfg.loops.len()).filter(|&id| cfg.loops[id].parent.is_none()).collect();
        // Of the versions that unswitching leaves, the largest is the one that does the work.
        outermost.sort_by_key(|&id| cfg.loops[id].blocks.len());
        outermost.into_iter().rev().find_map(|id| self.fuse(id))
    }

    fn fuse(&self, id: LoopId) -> Option<Fusion> {
        let sums = self.running_sums(0, id).filter(|sums| !sums.is_empty())?;
        let extent = self.extent(0, id).filter(|extent| extent.carried.is_empty())?;
        // The vectoriser does better with two simple loops than with one that is mixed.
        let is_heavy =
            |action| matches!(action, Action::Call(_)) || matches!(action, Action::Math(rule) if rule.cost > 10);
        if self.root().loops[id].is_innermost && !extent.steps.iter().any(|step| is_heavy(step.action)) {
            return None;
        }
        let read = self.objects_read(&extent)?;
        let tail = self.tail(id, &sums, &read)?;

        let mut early = Early {
            planner: self,
            id,
            builder: Builder::before(self.root().loops[id].preheader.terminator()),
            copies: FxHashMap::default(),
        };
        let linear = &self.linearised.bodies[0];
        let mut seeds = IndexMap::new();
        let mut adjoints = FxHashMap::default();
        // Everything is computed before a seed is taken, since giving up must leave nothing but dead code.
        let addresses: Vec<_> =
            tail.stores.iter().map(|(_, place, _)| early.copy(place.shadow)).collect::<Option<_>>()?;
        let entries = |block| linear.entries.get(block).into_iter().flatten();
        for entry in tail.blocks.iter().flat_map(|(block, _)| entries(block)) {
            let Operation::Combine { terms, .. } = &entry.operation else { continue };
            for value in terms.iter().filter(|term| tail.dependent.contains(&term.source)).flat_map(Term::values) {
                early.copy(value)?;
            }
        }
        let builder = &early.builder;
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
            let phis = linear.phis.get(block).into_iter().flatten();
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
        let variable = |slot: Slot| {
            let variable = builder.variable(slot.shape.ty);
            builder.store(slot.shape.ty.zero(), variable);
            (slot, variable)
        };
        let outer = self.outer_slots(id).into_iter().map(variable).collect();
        self.add_prefetches(id);
        let has_allocations = !extent.callees.is_empty() || !extent.local.is_empty();
        Some(Fusion { id, sums, outer, seeds, is_bypassed, result_seed, has_allocations })
    }

    /// The objects whose shadows a loop adds to. `None` if it also takes from one that passes data between iterations.
    fn objects_read(&self, extent: &Extent) -> Option<FxHashSet<ObjectId>> {
        let mut known = FxHashMap::default();
        let mut is_private = |object: ObjectId| {
            extent.local.contains(&object) || *known.entry(object).or_insert_with(|| self.is_scratch(object, extent.id))
        };
        let mut read = FxHashSet::default();
        for operation in self.operations_in(extent) {
            match operation {
                Operation::Load { place, .. } if place.reach != Reach::Side => read.extend(&place.objects),
                Operation::Store { place, .. }
                    if place.reach != Reach::Side && place.objects.iter().copied().all(&mut is_private) => {}
                Operation::Block { target, source, .. }
                    if target.reach != Reach::Side && target.objects.iter().copied().all(&mut is_private) =>
                {
                    read.extend(source.iter().flat_map(|source| &source.objects))
                }
                Operation::Restore { address, .. }
                    if self.analysis.points_to.objects_of(*address).all(&mut is_private) => {}
                Operation::Combine { .. } | Operation::Call { .. } => {}
                _ => return None,
            }
        }
        // The tape is rewound after each iteration, and a free that waited there would then happen.
        let frees = extent.steps.iter().filter(|step| matches!(step.action, Action::Library(Effect::Free)));
        let mut freed = frees.flat_map(|step| self.analysis.points_to.objects_of(step.instruction.operand(0)));
        freed.all(|object| extent.local.contains(&object)).then_some(read)
    }

    fn tail(&self, id: LoopId, sums: &[Sum], read: &FxHashSet<ObjectId>) -> Option<Tail<'_>> {
        let (cfg, linear) = (self.root(), &self.linearised.bodies[0]);
        let start = cfg.loops[id].exits[0].1;
        let reached = Some(reached_from(cfg, start, None)).filter(|reached| reached.len() <= LONGEST_TAIL)?;
        let is_sure =
            |block| cfg.loop_of(block).is_none() && !reached_from(cfg, start, Some(block)).contains(&cfg.exit);
        let blocks: Vec<_> =
            cfg.blocks.iter().filter(|block| reached.contains(block)).map(|&block| (block, is_sure(block))).collect();
        let mut tail = Tail {
            blocks: blocks.iter().copied().rev().collect(),
            stores: Vec::new(),
            dependent: sums.iter().map(|sum| sum.end).collect(),
        };
        let is_given = |place: &Place| place.objects.iter().any(|&object| self.analysis.is_given(object));
        for &(block, is_sure) in &blocks {
            for phi in linear.phis.get(&block).into_iter().flatten() {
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
            for entry in linear.entries.get(&block).into_iter().flatten() {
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

    fn outer_slots(&self, id: LoopId) -> IndexSet<Slot> {
        let (cfg, linear) = (self.root(), &self.linearised.bodies[0]);
        let mut slots = IndexSet::new();
        for (index, block) in cfg.blocks[cfg.loops[id].blocks.clone()].iter().enumerate() {
            let phis = linear.phis.get(block).into_iter().flatten().filter(|_| index > 0);
            slots.extend(phis.flat_map(|phi| phi.terms.iter().flatten()).map(|term| term.source));
            for entry in linear.entries.get(block).into_iter().flatten() {
                match &entry.operation {
                    Operation::Combine { terms, .. } => slots.extend(terms.iter().map(|term| term.source)),
                    Operation::Call { arguments, .. } => {
                        slots.extend(arguments.iter().flatten().map(|term| term.source))
                    }
                    Operation::Store { source, .. } => slots.extend(*source),
                    _ => {}
                }
            }
        }
        slots.retain(|slot| !slot.value.is_instruction() || !cfg.contains(id, slot.value.block()));
        slots
    }
}

/// Computes before a loop values that the program computes after it.
struct Early<'a, 'b> {
    planner: &'a Planner<'b>,
    id: LoopId,
    builder: Builder,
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
        let copy = self.builder.copy(value, |index, operand| operands.get(index as usize).copied().unwrap_or(operand));
        if copy.op() == Op::Call {
            copy.mark_pure();
        }
        self.copies.insert(value, copy);
        Some(copy)
    }
}
