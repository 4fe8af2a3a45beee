//! Finds loops whose iterations can each be reversed at once, so that their tape is one iteration long.
//!
//! Such a loop only adds to sums, and the rest of the root is linear in those sums, with factors that
//! can be computed before the loop. So the sums' adjoints are known before it starts.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Planner;
use super::extent::Extent;
use super::sum_adjoints::SumAdjoints;
use crate::analysis::{Action, ObjectId, Reach};
use crate::ir::{Builder, Value};
use crate::linear::{Operation, Slot};
use crate::prepare::{Cfg, LoopId};
use crate::rules::library::Effect;

pub struct Fusion {
    pub id: LoopId,
    pub known: SumAdjoints,
    /// Values from outside the loop, each with a variable in which its adjoint gathers.
    pub outer: IndexMap<Slot, Value>,

    pub has_allocations: bool,
}

impl Planner<'_> {
    pub(super) fn root(&self) -> &Cfg {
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

        let builder = Builder::before(self.root().loops[id].preheader.terminator());
        let known = self.sum_adjoints(id, sums, &tail, &builder)?;
        let outer = self.outer_slots(id).into_iter().map(|slot| (slot, builder.spill(slot.shape.ty.zero()))).collect();
        self.add_prefetches(id);
        let has_allocations = !extent.callees.is_empty() || !extent.local.is_empty();
        Some(Fusion { id, known, outer, has_allocations })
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

    fn outer_slots(&self, id: LoopId) -> IndexSet<Slot> {
        let (cfg, linear) = (self.root(), &self.linearised.bodies[0]);
        let mut slots = IndexSet::new();
        for (index, block) in cfg.blocks_in(id).iter().enumerate() {
            let phis = linear.phis_in(*block).iter().filter(|_| index > 0);
            slots.extend(phis.flat_map(|phi| phi.terms.iter().flatten()).map(|term| term.source));
            for entry in linear.entries_in(*block).iter() {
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
