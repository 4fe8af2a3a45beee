//! What parallel regions add to a plan, and what they rule out.

use indexmap::IndexMap;

use crate::analysis::{Action, Step};
use crate::ir::Value;
use crate::known::library::Effect;
use crate::known::openmp::{Role, is_in_region};
use crate::linear::TAPE;
use crate::plan::{Checkpoint, Fate, FunctionPlan, Planner};
use crate::prepare::BodyId;

impl Planner<'_> {
    /// A thread's state is found through its tape. The frame of a region has room for the address of the threads'.
    pub(in crate::plan) fn add_team_inputs(
        &self,
        body: BodyId,
        plan: &mut FunctionPlan,
        fates: &mut IndexMap<Value, Fate>,
    ) {
        let teams = &self.analysis.teams;
        if teams.is_parallel(body) || teams.keeps_order(body) {
            fates.insert(self.linearised.bodies[body].extras[TAPE], Fate::Input);
        }
        if teams.role(body) == Some(Role::Region) {
            let frame = plan.records.entry(None).or_default();
            frame.size = frame.size.max(8);
        }
    }

    /// A loop around regions is run again by whole teams. One inside a region is run again by a single thread,
    /// which must then neither meet the others nor put back memory that they use.
    pub(in crate::plan) fn suits_teams(&self, checkpoint: &Checkpoint) -> bool {
        let (teams, points_to, extent) = (&self.analysis.teams, &self.analysis.points_to, &checkpoint.extent);
        let is_inside = teams.is_parallel(extent.body);
        let is_shared = |access: &crate::analysis::Access| !teams.are_private(access.objects());
        let fits = |&step: &Step| match (step.action, points_to.accesses(step)) {
            _ if teams.needs_team(step) => teams.is_parallel(step.body) && !is_inside,
            (Action::Library(Effect::Free), _) if teams.is_parallel(step.body) => {
                points_to.objects_of(step.instruction.operand(0)).all(|object| extent.local.contains(&object))
            }
            (_, (read, written)) if is_inside => {
                let stays = |read| {
                    !self.overwrites.is_changed_otherwise(step, &read)
                        && self
                            .losing_writes(step, &read, extent)
                            .is_some_and(|lost| lost.iter().all(|write| checkpoint.undone.contains(write)))
                };
                !written.as_ref().is_some_and(is_shared) && read.filter(is_shared).is_none_or(stays)
            }
            _ => true,
        };
        let is_made_by_thread =
            |&object| points_to.origin(object).site().is_some_and(|site| is_in_region(site.block().function()));
        (!is_inside || checkpoint.journaled.is_empty())
            && (!self.analysis.is_split || teams.regions.is_empty())
            && !extent.carried.iter().any(is_made_by_thread)
            && extent.steps.iter().all(fits)
    }
}
