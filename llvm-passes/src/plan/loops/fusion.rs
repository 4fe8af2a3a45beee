//! Finds loops whose iterations can each be reversed at once, so that their tape is one iteration long.
//!
//! Such a loop only adds to sums, and the rest of the root is linear in those sums, with factors that
//! can be computed before the loop. So the sums' adjoints are known before it starts.

use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::extent::Extent;
use super::sums::Sum;
use super::tail::Tail;
use super::{Denial, No, Prefetches};
use crate::analysis::{Action, ObjectId};
use crate::known::library::Effect;
use crate::linear::{Operation, Slot};
use crate::model::{Cause, Schedule};
use crate::plan::overwrites::WriteId;
use crate::plan::{Planner, Saving};
use crate::prepare::{BodyId, Cfg, LoopId, ROOT};

pub struct FusionRecipe {
    pub id: LoopId,
    pub sums: Vec<Sum>,
    pub tail: Tail,
    /// The active values from outside the loop that it uses.
    pub outer: IndexSet<Slot>,
    pub prefetches: Prefetches,
    pub callees: IndexSet<BodyId>,
    pub has_allocations: bool,
}

impl Planner<'_> {
    pub(in crate::plan) fn root(&self) -> &Cfg {
        &self.analysis.program.bodies[ROOT].cfg
    }

    /// At most one loop of the root: only the last with derivatives can have a simple tail.
    pub(super) fn fusion(&self, denials: &mut Vec<Denial>) -> Option<FusionRecipe> {
        let cfg = self.root();
        let mut outermost: Vec<_> = cfg.loops.indices().filter(|&id| cfg.parent(id).is_none()).collect();
        // Of the versions that unswitching leaves, the largest is the one that does the work.
        outermost.sort_by_key(|&id| cfg.loops[id].blocks.len());
        for id in outermost.into_iter().rev() {
            match self.fuse(id) {
                Ok(recipe) => return Some(recipe),
                Err(why) => denials.push(Denial::new(ROOT, id, Schedule::Fused, why)),
            }
        }
        None
    }

    fn fuse(&self, id: LoopId) -> Result<FusionRecipe, No> {
        let sums = self.running_sums(ROOT, id).ok_or(Cause::NotOnlySums)?;
        if sums.is_empty() {
            return Err(Cause::NoSum.into());
        }
        let extent = self.extent(ROOT, id).ok_or(Cause::Recursive)?;
        if let Some(&object) = extent.carried.first() {
            return Err(No(Cause::KeepsAllocation, self.analysis.points_to.origin(object).site()));
        }
        let is_saved_before = |(&write, &saving): (&WriteId, &Saving)| {
            let step = self.overwrites.writes[write].step;
            (step.body == ROOT && saving == Saving::BeforeLoop(id)).then_some((write, step.instruction))
        };
        if let Some((_, write)) = self.logged.iter().filter_map(is_saved_before).min_by_key(|found| found.0) {
            return Err(No(Cause::WritesActiveMemory, Some(write)));
        }
        // The vectoriser does better with two simple loops than with one that is mixed.
        let is_heavy =
            |action| matches!(action, Action::Call(_)) || matches!(action, Action::Math(rule) if rule.cost > 10);
        if self.root().loops[id].is_innermost && !extent.steps.iter().any(|step| is_heavy(step.action)) {
            return Err(Cause::Vectorises.into());
        }
        let tail = self.tail(id, &sums, &self.objects_read(&extent)?)?;
        let has_allocations = !extent.callees.is_empty() || !extent.local.is_empty();
        let (outer, prefetches) = (self.outer_slots(id), self.prefetches(id));
        log::trace!("{id} of the root is fused");
        Ok(FusionRecipe { id, sums, tail, outer, prefetches, callees: extent.callees, has_allocations })
    }

    /// The objects whose shadows a loop adds to. It may take only from those that pass no data between iterations.
    fn objects_read(&self, extent: &Extent) -> Result<FxHashSet<ObjectId>, No> {
        let mut known = FxHashMap::default();
        let mut is_private = |object: ObjectId| {
            extent.local.contains(&object)
                || extent.renewed.contains(&object)
                || *known.entry(object).or_insert_with(|| extent.id.is_some_and(|id| self.is_scratch(object, id)))
        };
        let mut read = FxHashSet::default();
        for entry in self.entries_in(extent) {
            match &entry.operation {
                Operation::Load { place, .. } => read.extend(&place.objects),
                Operation::Store { place, .. } if place.objects.iter().copied().all(&mut is_private) => {}
                Operation::Block { target, source, .. } if target.objects.iter().copied().all(&mut is_private) => {
                    read.extend(source.iter().flat_map(|source| &source.objects))
                }
                Operation::Restore { address, .. }
                    if self.analysis.points_to.objects_of(*address).all(&mut is_private) => {}
                Operation::Undo { objects, .. } if objects.iter().copied().all(&mut is_private) => {}
                Operation::Combine { .. } | Operation::Call { .. } => {}
                _ => return Err(No(Cause::WritesActiveMemory, Some(entry.source()))),
            }
        }
        // The tape is rewound after each iteration, and a free that waited there would then happen.
        for free in extent.steps.iter().filter(|step| matches!(step.action, Action::Library(Effect::Free))) {
            let mut freed = self.analysis.points_to.objects_of(free.instruction.operand(0));
            if !freed.all(|object| extent.local.contains(&object)) {
                return Err(No(Cause::FreesOlderMemory, Some(free.instruction)));
            }
        }
        Ok(read)
    }

    fn outer_slots(&self, id: LoopId) -> IndexSet<Slot> {
        let (cfg, linear) = (self.root(), &self.linearised.bodies[ROOT]);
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
