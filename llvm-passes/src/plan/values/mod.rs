//! Decides how the reverse sweep gets each value that it reads: stored, read again or computed again.

pub(super) mod cut;
mod lifetimes;
mod max_flow;
pub(super) mod needs;
mod records;
mod ruled;

use index_vec::IndexVec;
use indexmap::{IndexMap, IndexSet};
pub use lifetimes::{Lifetime, Lifetimes};
pub use records::Record;
use rustc_hash::FxHashSet;

use super::{Fate, FunctionPlan, Iterations, Plan, Planner, Scaffold};
use crate::analysis::ObjectId;
use crate::ir::Value;
use crate::linear::{FRAME, TAPE};
use crate::model::Schedule;
use crate::prepare::{BodyId, LoopId, ROOT};

impl Planner<'_> {
    pub fn plan_values(&self, Scaffold { mut functions, fusion, mut replays, denials }: Scaffold) -> Plan {
        let mut pending: IndexSet<_> = functions.indices().filter(|&body| functions[body].is_reversed).collect();
        for replay in replays.iter().filter(|replay| replay.checkpoint.extent.id.is_none()) {
            functions[replay.checkpoint.extent.body].is_replayed = true;
        }
        while let Some(body) = pending.pop() {
            let needs = self.all_needs(body, &functions, fusion.as_ref().filter(|_| body == ROOT));
            let cut = self.cut(body, &needs, &self.logged);
            log::trace!("{body} needs {} values, at a cost of {}", needs.len(), cut.cost);
            if self.settle(body, cut.fates, &mut functions[body]) {
                pending.extend(self.timeline.callers(body));
            }
        }
        replays.retain(|replay| {
            let (extent, pays) = (&replay.checkpoint.extent, self.saves_memory(&replay.checkpoint, &functions));
            let loops = &mut functions[extent.body].route.loops;
            if let Some(iterations) = extent.id.and_then(|id| loops.get_mut(&id)).filter(|_| !pays) {
                iterations.schedule = Schedule::Taped;
            }
            pays
        });
        let mut kept = self.objects_read_again(&functions);
        let lasting = self.lasting_inputs(&mut kept);
        let checkpoints: Vec<_> = replays.iter().map(|replay| &replay.checkpoint).collect();
        let (lifetimes, protections) = (self.lifetimes(kept, &checkpoints), self.protections(&functions));
        let (protecting_calls, relocations) = Default::default();
        Plan { lifetimes, functions, fusion, replays, relocations, denials, protections, protecting_calls, lasting }
    }

    /// What the reverse sweep loads from, or puts old values back in.
    fn objects_read_again(&self, functions: &IndexVec<BodyId, FunctionPlan>) -> FxHashSet<ObjectId> {
        let mut objects = FxHashSet::default();
        for &id in self.logged.keys() {
            objects.extend(self.overwrites.writes[id].access.objects());
        }
        for (&load, &fate) in functions.iter().flat_map(|function| &function.fates) {
            if fate == Fate::Reloaded {
                let primal = self.linearised.shadow_accesses.get(&load).map_or(load, |&(followed, _)| followed);
                objects.extend(self.overwrites.objects_read_by(primal));
            }
        }
        objects
    }

    /// Records the choices for a function, and says whether its callers must pass it more.
    fn settle(&self, body: BodyId, mut fates: IndexMap<Value, Fate>, plan: &mut FunctionPlan) -> bool {
        let known = &self.analysis.program.bodies[body];
        let (parameters, extras) = (known.function.parameters(), &self.linearised.bodies[body].extras);
        plan.records = records::lay_out(self.analysis.program.module, &known.cfg, &plan.route, &mut fates);
        self.add_team_inputs(body, plan, &mut fates);
        fates.extend(plan.records.contains_key(&None).then_some((extras[FRAME], Fate::Input)));
        let replays = |(id, iterations): (&LoopId, &Iterations)| {
            iterations.schedule == Schedule::Checkpointed && plan.records.contains_key(&Some(*id))
        };
        let is_replayed = plan.is_replayed && plan.records.contains_key(&None);
        fates.extend((is_replayed || plan.route.loops.iter().any(replays)).then_some((extras[TAPE], Fate::Input)));
        let before = plan.inputs.len();
        plan.inputs.extend(
            (0..)
                .zip(parameters.iter().chain(extras))
                .filter(|(_, input)| fates.contains_key(*input))
                .map(|(index, _)| index),
        );
        plan.reciprocals = self.reciprocals(&fates);
        plan.fates = fates;
        plan.inputs.len() > before
    }
}
