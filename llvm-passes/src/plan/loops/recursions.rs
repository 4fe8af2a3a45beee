//! Finds recursions whose calls can be run again from a snapshot, as the iterations of a loop are.

use indexmap::IndexSet;

use super::checkpoints::Checkpoint;
use crate::analysis::{Action, Step};
use crate::model::limits::{ASSUMED_TRIPS, MOST_CHECKPOINTED_RECURSIONS};
use crate::plan::Planner;
use crate::prepare::BodyId;

impl Planner<'_> {
    /// Each with how often it is entered, roughly, and in that order. A chain of calls takes as much stack as tape.
    pub(super) fn branching_recursions(&self) -> Vec<(u64, BodyId)> {
        let bodies = &self.analysis.program.bodies;
        let branches = |&body: &BodyId| {
            let extent = self.extent_of_call(body);
            let mut cycle = IndexSet::from([body]);
            let mut next = 0;
            while let Some(&member) = cycle.get_index(next) {
                cycle.extend(self.timeline.callers(member).filter(|caller| extent.callees.contains(caller)));
                next += 1;
            }
            let calls_back = |step: &&Step| matches!(step.action, Action::Call(callee) if cycle.contains(&callee));
            let ways = |step: &Step| if bodies[step.body].cfg.scope_of(step.instruction).is_some() { 2 } else { 1 };
            let ways_of =
                |&member: &BodyId| self.analysis.steps_of(member).iter().filter(calls_back).map(ways).sum::<u32>();
            extent.callees.contains(&body) && cycle.iter().any(|member| ways_of(member) > 1)
        };
        let entered = |body| (self.timeline.body_frequency(body) as u64 / ASSUMED_TRIPS, body);
        let recursive = self.reversed.iter().copied().filter(|&body| self.timeline.is_recursive(body));
        let mut found: Vec<_> = recursive.map(entered).filter(|found| found.0 <= ASSUMED_TRIPS).collect();
        found.sort_unstable();
        found.truncate(MOST_CHECKPOINTED_RECURSIONS);
        found.retain(|(_, body)| branches(body));
        found
    }

    pub(super) fn add_recursion(&self, body: BodyId, found: &mut Vec<Checkpoint>, room: &mut usize) {
        let (program, extent) = (&self.analysis.program, self.extent_of_call(body));
        let is_caught = !program.bodies[body].cfg.exit.successors().is_empty();
        // They would share one limit.
        let is_nested = found.iter().any(|other| other.extent.id.is_none() && other.extent.holds(program, body, None));
        // A replay has no caller, whose variable would take the result's shadow.
        let fits = extent.carried.is_empty() && self.linearised.bodies[body].result_shadow.is_none();
        if fits && !is_caught && !is_nested && self.analysis.teams.regions.is_empty() {
            match self.beside(found, extent, *room) {
                Ok(checkpoint) if checkpoint.extent.carried.is_empty() => {
                    *room -= checkpoint.extent.steps.len();
                    found.push(checkpoint);
                }
                Ok(_) => {}
                Err(why) => log::trace!("{body} is not checkpointed: {}", why.0),
            }
        }
    }
}
