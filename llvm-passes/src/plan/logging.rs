//! Chooses the writes whose old values are logged, so that loads need not be stored.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Planner;
use super::cut::store_cost;
use super::needs::Need;
use super::overwrites::WriteId;
use super::timeline::ASSUMED_TRIPS;
use crate::analysis::UNBOUNDED;
use crate::ir::{Builder, Op, Value};
use crate::linear::{Entry, Operation};
use crate::runtime;

/// Planning again is bounded by this many needs in all.
const MOST_WORK: usize = 400_000;
/// What it costs to make a write again for the caller.
const REDO_COST: u64 = 250;

/// Writes that must be logged together, and the functions whose plans they change.
#[derive(Default)]
struct Group {
    writes: IndexSet<WriteId>,
    bodies: IndexSet<usize>,
}

impl Planner<'_> {
    fn groups(&self, blocked: &[(usize, Value)]) -> Vec<Group> {
        let (mut groups, mut group_of) = (IndexMap::<usize, Group>::new(), FxHashMap::default());
        for (index, &(body, load)) in blocked.iter().enumerate() {
            let Some(writes) =
                self.overwrites.after(load).filter(|writes| writes.iter().all(|&id| self.overwrites.can_be_undone(id)))
            else {
                continue;
            };
            let joined: IndexSet<usize> = writes.iter().filter_map(|write| group_of.get(write).copied()).collect();
            let keeper = joined.first().copied().unwrap_or(index);
            let mut added = Group { writes: writes.iter().copied().collect(), bodies: IndexSet::from([body]) };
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

    pub(super) fn choose_logged_writes(&self) -> FxHashSet<WriteId> {
        let mut logged = FxHashSet::default();
        let mut needs: Vec<_> = (0..self.linearised.bodies.len()).map(|body| self.operation_needs(body)).collect();
        let cuts: Vec<_> = needs.iter().enumerate().map(|(body, needs)| self.cut(body, needs, &logged)).collect();
        let mut costs: Vec<_> = cuts.iter().map(|cut| cut.cost).collect();
        let blocked: Vec<_> = (0..)
            .zip(cuts)
            .flat_map(|(body, cut)| cut.blocked_loads.into_iter().map(move |load| (body, load)))
            .collect();
        let mut work = 0;
        for group in self.groups(&blocked) {
            work += group.bodies.iter().map(|&body| needs[body].len()).sum::<usize>();
            if work > MOST_WORK {
                break;
            }
            logged.extend(&group.writes);
            let trial = |&body: &usize| {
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
            if saved > group.writes.iter().map(|&id| self.log_cost(id)).sum() {
                trials.into_iter().for_each(|(body, cost, wanted)| (costs[body], needs[body]) = (cost, wanted));
            } else {
                group.writes.iter().for_each(|write| _ = logged.remove(write));
            }
        }
        logged
    }

    /// Saves what a write replaces, and returns the operation that puts it back.
    pub(super) fn log(&self, id: WriteId) -> Entry {
        let write = &self.overwrites.writes[id];
        let (at, address) = (write.step.instruction, write.access.pointer);
        let builder = Builder::before(self.linearised.mirrors.get(&at).copied().unwrap_or(at));
        let (old, bytes) = if at.op() == Op::Store {
            (builder.load_aligned(at.operand(0).ty(), address, at.alignment()), None)
        } else {
            let tape = self.linearised.bodies[write.step.body].tape();
            let saved = runtime::call(&builder, "reserve_object", &[tape, at.operand(2), builder.module.word(8)]);
            builder.copy_bytes(saved, address, at.operand(2));
            (saved, Some(at.operand(2)))
        };
        let is_seen_by_caller = self.overwrites.is_seen_by_caller(id);
        Entry { before: at, operation: Operation::Restore { write: at, address, old, bytes, is_seen_by_caller } }
    }
}
