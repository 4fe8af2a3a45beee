//! Keeps alive the memory that the reverse sweep, or a replay, reads.

use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use crate::analysis::{Action, ObjectId, Origin, Step};
use crate::known::library::{Effect, alignment_of};
use crate::plan::{Checkpoint, Planner};
use crate::prepare::ROOT;

#[derive(Clone, Copy)]
pub enum Lifetime {
    /// An allocation that is made on the tape instead.
    OnTape,
    /// An allocation that a checkpointed loop may carry between iterations.
    Carried,
    /// A free of what is always on the tape.
    NoFree,
    /// A free that waits for the end of the reverse sweep.
    Deferred,
    /// A free that the runtime has to look into.
    Released,
}

#[derive(Default)]
pub struct Lifetimes {
    pub changed: Vec<(Step, Lifetime)>,
    /// Objects that checkpointed loops take whole, by their number.
    pub noted: IndexSet<ObjectId>,
    pub noted_sites: Vec<(Step, usize)>,
}

impl Planner<'_> {
    /// Nothing but the program's own frees may learn where such an object came from.
    pub(in crate::plan) fn can_leave_heap(&self, object: ObjectId) -> bool {
        matches!(self.analysis.points_to.origin(object), Origin::Heap(site) if alignment_of(site).is_some())
            && !self.analysis.escaped.contains(&object)
    }

    /// Unlike a carried object, one on the tape does not know its size.
    pub(in crate::plan) fn can_live_on_tape(&self, object: ObjectId) -> bool {
        self.can_leave_heap(object) && !self.measured.contains(&object)
    }

    pub(in crate::plan) fn lifetimes(&self, mut kept: FxHashSet<ObjectId>, checkpoints: &[&Checkpoint]) -> Lifetimes {
        let points_to = &self.analysis.points_to;
        let replayed: FxHashSet<_> = checkpoints.iter().flat_map(|checkpoint| &checkpoint.reached).copied().collect();
        let carried: FxHashSet<_> =
            checkpoints.iter().flat_map(|checkpoint| &checkpoint.extent.carried).copied().collect();
        kept.extend(replayed.iter().chain(&carried));
        let outside: Vec<_> = kept.iter().copied().filter(|object| self.analysis.escaped.contains(object)).collect();
        let is_kept =
            |object| kept.contains(&object) || outside.iter().any(|&other| self.analysis.may_alias(object, other));
        // An object that is allocated once gains nothing, and would count against the budget.
        let repeats = |object| matches!(points_to.origin(object), Origin::Heap(site) if self.timeline.repeats(self.analysis.program.body_of(site), site));
        let is_on_tape = |object| kept.contains(&object) && self.can_live_on_tape(object) && repeats(object);

        let mut lifetimes = Lifetimes {
            noted: checkpoints.iter().flat_map(|checkpoint| &checkpoint.whole).copied().collect(),
            ..Lifetimes::default()
        };
        for &step in &self.analysis.steps {
            let at = step.instruction;
            let made = points_to.made_by(at);
            lifetimes
                .noted_sites
                .extend(made.and_then(|object| lifetimes.noted.get_index_of(&object)).map(|number| (step, number)));
            let lasts = step.body == ROOT && at.block() == at.block().function().entry();
            let freed = || points_to.objects_of(at.operand(0));
            let lifetime = match (step.action, made) {
                (_, Some(object)) if carried.contains(&object) => Lifetime::Carried,
                (Action::Stack, Some(object)) if is_kept(object) && !(lasts && at.operand(0).is_constant()) => {
                    Lifetime::OnTape
                }
                (_, Some(object)) if is_on_tape(object) => Lifetime::OnTape,
                (Action::Library(Effect::Free), _) if freed().any(is_kept) => {
                    if freed().all(|object| is_on_tape(object) && !carried.contains(&object)) {
                        Lifetime::NoFree
                    } else if freed()
                        .any(|object| is_on_tape(object) || replayed.contains(&object) || carried.contains(&object))
                    {
                        Lifetime::Released
                    } else {
                        Lifetime::Deferred
                    }
                }
                _ => continue,
            };
            lifetimes.changed.push((step, lifetime));
        }
        lifetimes
    }
}
