//! Decides when each loop is reversed, in which order, and how the reverse sweep finds its way back.

mod admission;
mod checkpoints;
pub(super) mod extent;
mod fusion;
mod prefetch;
mod recursions;
mod replayed_memory;
mod reversal;
mod route;
mod scratch;
pub(super) mod sums;
mod tail;
mod teams;

pub use checkpoints::Checkpoint;
pub use fusion::FusionRecipe;
use index_vec::IndexVec;
use indexmap::{IndexMap, IndexSet};
pub use prefetch::Prefetches;
pub use replayed_memory::{Addresses, Keeping, Touch};
pub use reversal::{Gather, Reversal, ReversalRecipe, Stretch};
use route::Router;
pub use route::{RouteRecipe, Way, WayBack};
use rustc_hash::FxHashSet;

use super::{LoggedWrite, Planner, Saving};
use crate::ir::Value;
use crate::known::marks::is_plain;
use crate::linear::{Entry, Operation};
use crate::model::{Cause, Schedule};
use crate::prepare::{BodyId, LoopId, ROOT};

#[derive(Default)]
pub struct Schedules {
    fusion: Option<FusionRecipe>,
    checkpoints: Vec<Checkpoint>,
    denials: Vec<Denial>,
}

pub struct LoopPlans {
    /// `None` for a body with nothing to reverse.
    pub routes: IndexVec<BodyId, Option<RouteRecipe>>,
    pub reversals: IndexMap<(BodyId, LoopId), ReversalRecipe>,
    pub fusion: Option<FusionRecipe>,
    pub checkpoints: Vec<Checkpoint>,
    pub denials: Vec<Denial>,
}

/// Why a loop cannot have a schedule, and the instruction that is to blame.
pub struct No(pub Cause, pub Option<Value>);

/// A schedule that a loop was tried for.
pub struct Denial {
    pub body: BodyId,
    pub id: LoopId,
    pub denied: Schedule,
    pub why: No,
    /// Whether it looks like a time loop, whose tape is then unbounded for a reason that the user can remove.
    pub is_grave: bool,
}

impl From<Cause> for No {
    fn from(cause: Cause) -> Self {
        Self(cause, None)
    }
}

impl Denial {
    fn new(body: BodyId, id: LoopId, denied: Schedule, why: No) -> Self {
        log::trace!("{id} of {body} is not {denied}: {}", why.0);
        Self { body, id, denied, why, is_grave: false }
    }
}

impl Planner<'_> {
    /// Also gives the writes that must be logged for the sake of replays.
    pub fn schedule_loops(&mut self) -> (Schedules, Vec<LoggedWrite>) {
        self.reversed = self.reversed_bodies();
        let mut schedules = Schedules::default();
        if self.options.schedule_loops {
            // A fused loop needs its seed in the forward sweep.
            if !self.analysis.is_split {
                schedules.fusion = self.fusion(&mut schedules.denials);
            }
            self.fused = schedules.fusion.as_ref().map(|fusion| fusion.id);
            // Snapshots, like undo logs, move bytes of every type through one place, so they cannot be differentiated.
            if !is_plain(self.analysis.program.bodies[ROOT].function) {
                schedules.checkpoints = self.checkpoints(&mut schedules.denials);
            }
        }
        let undone: IndexSet<_> =
            schedules.checkpoints.iter().flat_map(|checkpoint| &checkpoint.undone).copied().collect();
        self.logged.extend(undone.iter().map(|&write| (write, Saving::Always)));
        (schedules, undone.into_iter().map(|write| self.logged_write(write)).collect())
    }

    pub fn arrange_loops(&mut self, Schedules { fusion, checkpoints, denials }: Schedules) -> LoopPlans {
        self.reversed = self.reversed_bodies();
        let (mut routes, mut reversals) = (IndexVec::new(), IndexMap::new());
        for body in self.linearised.bodies.indices() {
            let route = self.reversed.contains(&body).then(|| self.route(body, &checkpoints));
            for (&id, &(schedule, is_counted)) in route.iter().flat_map(|route| &route.loops) {
                if self.options.tune_loops
                    && schedule == Schedule::Taped
                    && let Some(recipe) = self.reversal(body, id, is_counted)
                {
                    reversals.insert((body, id), recipe);
                }
            }
            routes.push(route);
        }
        LoopPlans { routes, reversals, fusion, checkpoints, denials }
    }

    fn reversed_bodies(&self) -> IndexSet<BodyId> {
        let is_own_work = |entry: &Entry| !matches!(entry.operation, Operation::Call { .. });
        let has_work = |&body: &BodyId| {
            let linear = &self.linearised.bodies[body];
            let has_slots = !linear.result_slots.is_empty() || !linear.parameter_slots.is_empty();
            !self.analysis.program.bodies[body].cfg.blocks.is_empty()
                && (has_slots || self.analysis.teams.keeps_order(body) || self.entries(body).any(is_own_work))
        };
        let mut reversed: IndexSet<_> = self.linearised.bodies.indices().filter(has_work).collect();
        let mut next = 0;
        while let Some(&body) = reversed.get_index(next) {
            reversed.extend(self.timeline.callers(body));
            next += 1;
        }
        reversed
    }

    fn route(&self, body: BodyId, checkpoints: &[Checkpoint]) -> RouteRecipe {
        let has_reverse = |entry: &&Entry| match entry.operation {
            Operation::Call { callee, .. } => self.reversed.contains(&callee),
            _ => true,
        };
        let busy: FxHashSet<_> = self.entries(body).filter(has_reverse).map(|entry| entry.before.block()).collect();
        let schedule = |id| {
            if body == ROOT && self.fused == Some(id) {
                Schedule::Fused
            } else if checkpoints
                .iter()
                .any(|checkpoint| (checkpoint.extent.body, checkpoint.extent.id) == (body, Some(id)))
            {
                Schedule::Checkpointed
            } else {
                Schedule::Taped
            }
        };
        let router = Router {
            cfg: &self.analysis.program.bodies[body].cfg,
            has_operations: &|block| busy.contains(&block),
            has_active_phis: &|block| self.linearised.bodies[body].phis.contains_key(&block),
            reuses_conditions: self.options.recompute,
            counts_loops: self.options.tune_loops,
            schedule: &schedule,
        };
        router.route()
    }
}
