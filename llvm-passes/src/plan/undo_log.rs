//! The undo log: chooses the writes whose old values are saved and put back, so that loads need not be stored.

use index_vec::IndexVec;
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Planner;
use super::overwrites::{Write, WriteId};
use super::values::cut::store_cost;
use super::values::needs::Need;
use crate::analysis::{Step, UNBOUNDED};
use crate::ir::Value;
use crate::model::Options;
use crate::model::limits::{ASSUMED_TRIPS, MOST_REPLANNED_NEEDS};
use crate::prepare::BodyId;

/// What it costs to make a write again for the caller.
const REDO_COST: u64 = 250;

pub struct LoggedWrite {
    pub step: Step,
    pub address: Value,
    /// Then it is made again when the reverse sweep ends.
    pub is_seen_by_caller: bool,
}

/// Writes that must be logged together, and the functions whose plans they change.
#[derive(Default)]
struct LoggedTogether {
    writes: IndexSet<WriteId>,
    bodies: IndexSet<BodyId>,
}

impl Planner<'_> {
    fn groups(&self, blocked: &[(BodyId, Value)]) -> Vec<LoggedTogether> {
        let (mut groups, mut group_of) = (IndexMap::<usize, LoggedTogether>::new(), FxHashMap::default());
        for (index, &(body, load)) in blocked.iter().enumerate() {
            let Some(writes) =
                self.overwrites.after(load).filter(|writes| writes.iter().all(|&id| self.overwrites.can_be_undone(id)))
            else {
                continue;
            };
            let joined: IndexSet<usize> = writes.iter().filter_map(|write| group_of.get(write).copied()).collect();
            let keeper = joined.first().copied().unwrap_or(index);
            let mut added = LoggedTogether { writes: writes.iter().copied().collect(), bodies: IndexSet::from([body]) };
            for other in joined.into_iter().skip(1).filter_map(|other| groups.swap_remove(&other)) {
                added.writes.extend(other.writes);
                added.bodies.extend(other.bodies);
            }
            group_of.extend(added.writes.iter().map(|&write| (write, keeper)));
            let group = groups.entry(keeper).or_default();
            group
                .bodies
                .extend(added.writes.iter().map(|&write| self.overwrites.writes[write].step.body).chain(added.bodies));
            group.writes.extend(added.writes);
        }
        groups.into_values().collect()
    }

    fn log_cost(&self, id: WriteId) -> f64 {
        let write = &self.overwrites.writes[id];
        let bytes = if write.access.size == UNBOUNDED { 8 * ASSUMED_TRIPS } else { write.access.size };
        // On top of the tape's traffic, the old value is loaded and later stored.
        let cost = store_cost(bytes) + bytes + if self.overwrites.is_seen_by_caller(id) { REDO_COST } else { 0 };
        cost as f64 * self.timeline.frequency(write.step.body, write.step.instruction.block())
    }

    fn writes_worth_logging(&self) -> FxHashSet<WriteId> {
        let mut logged = FxHashSet::default();
        let mut needs: IndexVec<BodyId, _> =
            self.linearised.bodies.indices().map(|body| self.operation_needs(body)).collect();
        let cuts: IndexVec<BodyId, _> =
            needs.iter_enumerated().map(|(body, needs)| self.cut(body, needs, &logged)).collect();
        let mut costs: IndexVec<BodyId, _> = cuts.iter().map(|cut| cut.cost).collect();
        let blocked: Vec<_> = cuts
            .into_iter_enumerated()
            .flat_map(|(body, cut)| cut.blocked_loads.into_iter().map(move |load| (body, load)))
            .collect();
        let mut work = 0;
        for group in self.groups(&blocked) {
            work += group.bodies.iter().map(|&body| needs[body].len()).sum::<usize>();
            if work > MOST_REPLANNED_NEEDS {
                break;
            }
            logged.extend(&group.writes);
            let trial = |&body: &BodyId| {
                let writes =
                    group.writes.iter().map(|&id| &self.overwrites.writes[id]).filter(|write| write.step.body == body);
                let address = |at: Value, value| Need { value, block: at.block(), time: self.timeline.time(at) };
                let wanted = [
                    needs[body].clone(),
                    writes.map(|write| address(write.step.instruction, write.access.pointer)).collect(),
                ]
                .concat();
                (body, self.cut(body, &wanted, &logged).cost, wanted)
            };
            let trials: Vec<_> = group.bodies.iter().map(trial).collect();
            let saved: f64 = trials
                .iter()
                .map(|&(body, cost, _)| (costs[body] as f64 - cost as f64) * self.timeline.body_frequency(body))
                .sum();
            let cost = group.writes.iter().map(|&id| self.log_cost(id)).sum();
            log::trace!("logging {:?} would save {saved}, and cost {cost}", group.writes);
            if saved > cost {
                for (body, cost, wanted) in trials {
                    (costs[body], needs[body]) = (cost, wanted);
                }
            } else {
                for write in group.writes.iter() {
                    logged.remove(write);
                }
            }
        }
        logged
    }

    pub fn choose_undo_log(&mut self) -> Vec<LoggedWrite> {
        let Options { log, reload, recompute, .. } = self.options;
        if log && reload && recompute {
            self.logged = self.writes_worth_logging();
        }
        self.logged.extend(self.writes_to_undo_for_rules());
        let logged = self.overwrites.writes.iter_enumerated().filter(|(id, _)| self.logged.contains(id));
        let describe = |(id, write): (WriteId, &Write)| LoggedWrite {
            step: write.step,
            address: write.access.pointer,
            is_seen_by_caller: self.overwrites.is_seen_by_caller(id),
        };
        logged.map(describe).collect()
    }
}
