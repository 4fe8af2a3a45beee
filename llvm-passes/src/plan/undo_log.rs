//! The undo log: chooses the writes whose old values are saved and put back, so that loads need not be stored.

use index_vec::IndexVec;
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;

use super::Planner;
use super::overwrites::{Write, WriteId};
use super::values::cut::store_cost;
use super::values::needs::Need;
use crate::analysis::{ObjectId, Step, UNBOUNDED};
use crate::ir::{Op, Value};
use crate::model::Options;
use crate::model::limits::{ASSUMED_TRIPS, MOST_REPLANNED_NEEDS};
use crate::prepare::{BodyId, LoopId};

/// What it costs to make a write again for the caller.
const REDO_COST: u64 = 60;
/// What it costs to ask whether some bytes are protected, and to note the answer.
const QUESTION_COST: u64 = 30;

/// When a write saves what it replaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Saving {
    Always,
    /// Only if a load has protected those bytes. See `on_demand.rs`.
    OnDemand,
    /// The same, for all the iterations of a loop at once.
    BeforeLoop(LoopId),
}

pub type UndoLog = FxHashMap<WriteId, Saving>;

pub struct LoggedWrite {
    pub step: Step,
    pub saving: Saving,
    pub objects: Vec<ObjectId>,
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

/// For each body, what its reverse costs and what that needs.
type Needs = IndexVec<BodyId, (u64, Vec<Need>)>;

struct Trial {
    savings: UndoLog,
    gain: f64,
    bodies: Vec<(BodyId, (u64, Vec<Need>))>,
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

    fn log_cost(&self, id: WriteId, saving: Saving) -> f64 {
        let write = &self.overwrites.writes[id];
        let bytes = if write.access.size == UNBOUNDED { 8 * ASSUMED_TRIPS } else { write.access.size };
        // On top of the tape's traffic, the old value is loaded and later stored.
        let always = store_cost(bytes) + bytes;
        let cost = match saving {
            Saving::Always if self.overwrites.is_seen_by_caller(id) => always + REDO_COST,
            Saving::Always => always,
            Saving::OnDemand => QUESTION_COST + always,
            // The caller's arrays are mostly apart, and then nothing is saved.
            Saving::BeforeLoop(_) if self.overwrites.is_seen_by_caller(id) => store_cost(bytes) - bytes / 2,
            // To put back one element at a time would tie each iteration of the reverse to the next.
            Saving::BeforeLoop(around) if self.loads_neighbours(write.step, around) => always - 1,
            Saving::BeforeLoop(_) => always,
        };
        cost as f64 * self.timeline.frequency(write.step.body, write.step.instruction.block())
    }

    /// Whether a loop loads what a store of another iteration writes.
    fn loads_neighbours(&self, store: Step, around: LoopId) -> bool {
        let (cfg, address) = (&self.analysis.program.bodies[store.body].cfg, store.instruction.accessed_address());
        let Some(step) = cfg.analyses.constant_step(address, cfg.loops[around].header) else { return false };
        let loads = cfg.instructions_in(around).filter(|at| at.op() == Op::Load);
        let mut distances = loads.filter_map(|load| cfg.analyses.constant_distance(address, load.operand(0)));
        distances.any(|bytes| bytes != 0 && bytes.checked_rem(step) == Some(0))
    }

    /// Plans a group's functions again, as if its writes were saved in these ways too.
    fn trial(&self, group: &LoggedTogether, savings: UndoLog, log: &mut UndoLog, needs: &Needs) -> Trial {
        let added: Vec<_> = savings.keys().copied().filter(|write| !log.contains_key(write)).collect();
        log.extend(added.iter().map(|write| (*write, savings[write])));
        let mut trial = Trial {
            gain: -added.iter().map(|id| self.log_cost(*id, log[id])).sum::<f64>(),
            savings,
            bodies: Vec::new(),
        };
        for &body in &group.bodies {
            let (cost_before, mut wanted) = needs[body].clone();
            for write in
                added.iter().filter(|write| log[write] == Saving::Always).map(|&id| &self.overwrites.writes[id])
            {
                let at = write.step.instruction;
                let need = Need { value: write.access.pointer, block: at.block(), time: self.timeline.time(at) };
                wanted.extend((write.step.body == body).then_some(need));
            }
            let cost = self.cut(body, &wanted, log).cost;
            trial.gain += (cost_before as f64 - cost as f64) * self.timeline.body_frequency(body);
            trial.bodies.push((body, (cost, wanted)));
        }
        for write in &added {
            log.remove(write);
        }
        trial
    }

    fn add_writes_worth_logging(&self, log: &mut UndoLog) {
        let (mut needs, mut blocked, mut work) = (Needs::new(), Vec::new(), 0);
        for body in self.linearised.bodies.indices() {
            let wanted = self.operation_needs(body);
            let cut = self.cut(body, &wanted, log);
            blocked.extend(cut.blocked_loads.into_iter().map(|load| (body, load)));
            needs.push((cut.cost, wanted));
        }
        for group in self.groups(&blocked) {
            work += group.bodies.iter().map(|&body| needs[body].1.len()).sum::<usize>();
            if work > MOST_REPLANNED_NEEDS {
                break;
            }
            let always = group.writes.iter().map(|&write| (write, Saving::Always)).collect();
            let is_open = !group.writes.iter().any(|write| log.contains_key(write));
            let on_demand = self.savings_on_demand(&group.writes).filter(|savings| is_open && *savings != always);
            let trials =
                [Some(always), on_demand].into_iter().flatten().map(|savings| self.trial(&group, savings, log, &needs));
            let best = trials.reduce(|a, b| if b.gain > a.gain { b } else { a }).expect("there is a first");
            log::trace!("logging {:?} would gain {}", group.writes, best.gain);
            if best.gain > 0.0 {
                log.extend(best.savings);
                for (body, planned) in best.bodies {
                    needs[body] = planned;
                }
            }
        }
    }

    pub(in crate::plan) fn logged_write(&self, id: WriteId) -> LoggedWrite {
        let Write { step, ref access, .. } = self.overwrites.writes[id];
        let (saving, is_seen_by_caller) = (self.logged[&id], self.overwrites.is_seen_by_caller(id));
        LoggedWrite { step, saving, objects: access.objects().collect(), address: access.pointer, is_seen_by_caller }
    }

    pub fn choose_undo_log(&mut self) -> Vec<LoggedWrite> {
        let Options { log, reload, recompute, .. } = self.options;
        let mut chosen = self.writes_to_undo_for_rules().into_iter().map(|write| (write, Saving::Always)).collect();
        if log && reload && recompute {
            self.add_writes_worth_logging(&mut chosen);
        }
        self.logged = chosen;
        self.overwrites
            .writes
            .indices()
            .filter(|id| self.logged.contains_key(id))
            .map(|id| self.logged_write(id))
            .collect()
    }
}
