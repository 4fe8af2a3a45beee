//! Decides what the replay of each loop computes, and what its snapshots hold.
//!
//! A replay changes no global memory. It reads memory again where that is unchanged, writes the thread's
//! own variables and a block's tiles again, and takes any other value from a record of the first run.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Subject;
use super::dependence::{Dependence, Divergence};
use super::memory::{DeviceAccess, Memory, Space};
use super::ownership::Ownership;
use super::postponing::Postponed;
use super::stand_ins::{is_barrier, is_warp_barrier};
use super::stepping::{SinePair, group_size, is_in_registers, sine_pairs};
use crate::analysis::ObjectId;
use crate::ir::{Op, Value};
use crate::known::math::Rule;
use crate::linear::Operation;
use crate::model::limits::{
    DEVICE_RECORD_BYTES, DEVICE_SNAPSHOT_BYTES, FALLBACK_RECORD_BYTES, FEWEST_DEVICE_SNAPSHOTS, LARGEST_DEVICE_RECORD,
    LARGEST_LOCAL_SNAPSHOTS, MOST_DEVICE_SNAPSHOTS,
};
use crate::prepare::LoopId;

/// How one loop is reversed.
#[derive(Default)]
pub struct LoopReplay {
    /// The instructions that a replay runs.
    pub needed: IndexSet<Value>,
    /// The header phis in a snapshot.
    pub phis: Vec<Value>,
    /// The other header phis, with their steps.
    pub inductions: Vec<(Value, Value)>,
    /// The variables in a snapshot.
    pub carried: Vec<Value>,
    /// Variables that the loop only reads, and that change after it.
    pub restored: Vec<Value>,
    pub reads_record: bool,
    /// Whether a replay fills shared memory, and so runs the barriers.
    pub cooperates: bool,
    /// A barrier that ends the iteration. The one that begins each replay does for it, and for its reverse.
    pub closing_barrier: Option<Value>,
    pub snapshot_bytes: u64,
    /// Zero if there is nothing to hold.
    pub snapshots: u64,
    /// How many iterations are replayed from one snapshot, and then reversed. A power of two.
    pub group: u64,
    /// The number of the last iteration, if that is known before the first.
    pub last: Option<Value>,
    pub sines: Vec<SinePair>,
}

impl LoopReplay {
    /// Whether the snapshots of its variables are too large for local memory.
    pub fn uses_workspace(&self) -> bool {
        self.snapshot_bytes * self.snapshots > LARGEST_LOCAL_SNAPSHOTS
    }
}

/// Forward mode has the default, with nothing to reverse.
#[derive(Default)]
pub struct DevicePlan {
    /// Only the loops that have something to reverse.
    pub loops: IndexMap<LoopId, LoopReplay>,
    pub recorded: IndexSet<Value>,
    /// The bytes of one recorded value, and how many there is room for in local memory.
    pub record: (u64, u64),
    /// Then the record moves to the workspace.
    pub may_overflow: bool,
    pub postponed: Postponed,
}

struct DevicePlanner<'a> {
    subject: &'a Subject<'a>,
    memory: &'a Memory<'a>,
    divergence: &'a Divergence,
    postponed: &'a Postponed,
    variables: FxHashSet<ObjectId>,
    steps: FxHashMap<Value, Value>,
    /// For each loop with barriers, what may change from one iteration to the next.
    unsteady: FxHashMap<LoopId, Dependence>,
}

/// Whether an instruction gives the same from the same operands, and does nothing else.
pub fn is_pure(at: Value) -> bool {
    match at.op() {
        Op::Load | Op::Store | Op::AtomicUpdate | Op::CompareExchange | Op::Fence => false,
        Op::Call => {
            let is_known =
                |name: String| ["llvm.", "__nv_", "__adjoin_model_"].iter().any(|start| name.starts_with(start));
            let by_value = !at.may_write_memory() && at.arguments().iter().all(|value| !value.ty().is_pointer());
            Rule::of(at).is_some() || (by_value && at.callee().is_some_and(|callee| is_known(callee.name())))
        }
        _ => true,
    }
}

fn is_lasting(memory: &Memory, postponed: &Postponed, read: &DeviceAccess) -> bool {
    memory.overwrites(read).all(|write| postponed.stores.contains(&write.at))
}

impl DevicePlan {
    /// With `fuses`, stores in loops may wait, if the launch passes a test.
    pub fn of(subject: &Subject, memory: &Memory, divergence: &Divergence, ownership: &Ownership, fuses: bool) -> Self {
        let (cfg, module) = (subject.cfg(), subject.analysis.program.module);
        let postponed = Postponed::of(subject, memory, ownership, fuses);
        let mut planner = DevicePlanner {
            subject,
            memory,
            divergence,
            postponed: &postponed,
            variables: memory.replayable_variables(|read| is_lasting(memory, &postponed, read)),
            steps: subject.steps.iter().map(|(&phi, &(step, _))| (phi, step)).collect(),
            unsteady: FxHashMap::default(),
        };
        let has_barrier = |&id: &LoopId| cfg.instructions_in(id).any(is_barrier);
        planner.unsteady = cfg.loops.indices().filter(has_barrier).map(|id| (id, planner.unsteady_in(id))).collect();

        let (mut loops, mut recorded) = (IndexMap::new(), IndexSet::new());
        for id in cfg.loops.indices().filter(|&id| subject.is_active() && planner.has_work(id)) {
            loops.insert(id, LoopReplay { last: subject.lasts[id], ..planner.schedule(id, &mut recorded) });
        }
        let width = recorded.iter().map(|value: &Value| module.size(value.ty()).next_power_of_two()).max().unwrap_or(1);
        let runs = |value: &Value| {
            let trips = |id: LoopId| cfg.analyses.max_trip_count(cfg.loops[id].header).map_or(u64::MAX, u64::from);
            cfg.nest(cfg.scope_of(*value)).map(trips).fold(1, u64::saturating_mul)
        };
        let most = recorded.iter().map(runs).fold(0, u64::saturating_add);
        let may_overflow = most > LARGEST_DEVICE_RECORD / width;
        let local_bytes = if fuses { DEVICE_RECORD_BYTES } else { FALLBACK_RECORD_BYTES };
        let record = (width, if may_overflow { local_bytes.div_ceil(width) } else { most });
        Self { loops, recorded, record, may_overflow, postponed }
    }
}

impl DevicePlanner<'_> {
    fn has_work(&self, id: LoopId) -> bool {
        let linear = self.subject.linear();
        self.subject.cfg().instructions_in(id).any(|at| {
            let is_active = linear.entries.contains_key(&at.block()) || linear.phis.contains_key(&at.block());
            is_active || is_barrier(at) || is_warp_barrier(at) || self.postponed.stores.contains(&at)
        })
    }

    fn unsteady_in(&self, id: LoopId) -> Dependence {
        let cfg = self.subject.cfg();
        let around: Vec<_> = cfg.nest(Some(id)).collect();
        let changes = |at: Value| {
            if !at.is_instruction() || !cfg.contains(around[around.len() - 1], at.block()) {
                return Some(false);
            }
            let is_carried =
                at.op() == Op::Phi && (at.block() == cfg.loops[id].header || !cfg.contains(id, at.block()));
            (is_carried || !is_pure(at) || self.subject.stand_ins.shuffles.contains_key(&at)).then_some(true)
        };
        // An iteration that leaves before a store does not come to the loads after it.
        let forks_within = |block| {
            cfg.contains(id, block) && cfg.successors(block).into_iter().filter(|&to| cfg.contains(id, to)).count() > 1
        };
        Dependence::of(self.subject, changes, forks_within)
    }

    /// Whether each iteration fills the same places of a shared array before this read, so that a replay can too.
    fn is_refilled(&self, read: &DeviceAccess) -> bool {
        let mut loops = self.memory.overwrites(read).map(|write| self.memory.common_loop(read.at, write.at));
        let id =
            loops.next().flatten().filter(|&first| read.space == Space::Shared && loops.all(|id| id == Some(first)));
        let Some(unsteady) = id.and_then(|id| self.unsteady.get(&id)) else { return false };
        self.memory.overwrites(read).all(|write| {
            write.order < read.order
                && write.space == Space::Shared
                && write.at.op() == Op::Store
                && !self.subject.stand_ins.updates.contains_key(&write.at)
                && !unsteady.values.contains(&write.at.operand(1))
                && !unsteady.blocks.contains(&write.at.block())
        })
    }

    /// The writes that a replay must repeat to compute an instruction again. `None` if it cannot.
    fn prerequisites(&self, at: Value) -> Option<Vec<Value>> {
        if self.subject.stand_ins.shuffles.contains_key(&at) {
            return (!self.divergence.all.blocks.contains(&at.block())).then(Vec::new);
        }
        let read = self.memory.read_by(at);
        match read.filter(|read| read.pointer.is_some() && matches!(at.op(), Op::Load | Op::Call)) {
            Some(_) if at.op() == Op::Load && !at.is_plain_access() => None,
            Some(read) if is_lasting(self.memory, self.postponed, read) => Some(Vec::new()),
            Some(read)
                if read.objects.iter().all(|object| self.variables.contains(object)) || self.is_refilled(read) =>
            {
                Some(self.memory.overwrites(read).map(|write| write.at).collect())
            }
            Some(_) => None,
            None => {
                let is_shadow = self.subject.linearised.shadow_accesses.contains_key(&at);
                (is_pure(at) || is_shadow || at.ty().is_void()).then(Vec::new)
            }
        }
    }

    /// What the reverse of a loop reads.
    fn roots(&self, id: LoopId) -> Vec<Value> {
        let (linear, mut roots) = (self.subject.linear(), Vec::new());
        for at in self.subject.cfg().instructions_in(id) {
            if at == at.block().terminator() {
                roots.extend(at.operands());
                for entry in linear.entries_in(at.block()).iter() {
                    roots.extend(entry.operation.reads(linear.tape()));
                    if let Operation::Combine { result, .. } = entry.operation {
                        roots.extend(
                            self.subject
                                .stand_ins
                                .shuffles
                                .get(&result.value)
                                .into_iter()
                                .flat_map(|call| call.arguments()),
                        );
                    }
                }
            } else if is_warp_barrier(at)
                || self.postponed.stores.contains(&at)
                || self.subject.stand_ins.is_extremum(at)
            {
                roots.extend(at.operands());
            }
        }
        roots
    }

    fn schedule(&self, id: LoopId, recorded: &mut IndexSet<Value>) -> LoopReplay {
        let (cfg, module) = (self.subject.cfg(), self.subject.analysis.program.module);
        let (mut schedule, mut pending) = (LoopReplay { group: 1, ..LoopReplay::default() }, self.roots(id));
        let mut read_variables = IndexSet::new();
        while let Some(at) = pending.pop() {
            if !at.is_instruction() || !cfg.contains(id, at.block()) || !schedule.needed.insert(at) {
                continue;
            }
            let Some(writes) = self.prerequisites(at) else {
                recorded.insert(at);
                continue;
            };
            if let Some(read) = self.memory.read_by(at).filter(|read| read.space == Space::Local && !writes.is_empty())
            {
                read_variables.extend(read.objects.iter().copied());
            }
            pending.extend(
                self.subject.stand_ins.inputs(at).into_iter().chain(writes).chain(self.steps.get(&at).copied()),
            );
        }
        // Outer loops are planned first, and need whatever inner ones do.
        schedule.reads_record = recorded.iter().any(|value| cfg.contains(id, value.block()));
        let repeated = || self.memory.writes().filter(|write| schedule.needed.contains(&write.at));
        schedule.cooperates = repeated().any(|write| write.space == Space::Shared);
        let touches = |at: Value| self.memory.touches.iter().any(|touch| touch.at == at);
        let closing = cfg.loops[id].latch.instructions().into_iter().rfind(|&at| is_barrier(at) || touches(at));
        schedule.closing_barrier = closing.filter(|&at| schedule.cooperates && is_barrier(at) && at.ty().is_void());
        let (carried, restored): (Vec<_>, Vec<_>) =
            read_variables.into_iter().partition(|object| repeated().any(|write| write.objects.contains(object)));
        [schedule.carried, schedule.restored] = [carried, restored]
            .map(|objects| objects.into_iter().filter_map(|object| self.memory.variable(object)).collect());
        for phi in cfg.loops[id].header.phis().into_iter().filter(|phi| schedule.needed.contains(phi)) {
            match self.steps.get(&phi) {
                Some(&step) => schedule.inductions.push((phi, step)),
                None => schedule.phis.push(phi),
            }
        }

        let sizes = schedule.phis.iter().map(|phi| module.size(phi.ty()));
        let bytes = sizes.chain(schedule.carried.iter().map(|&at| variable_bytes(at))).sum::<u64>()
            + 4 * u64::from(schedule.reads_record);
        if bytes > 0 {
            schedule.snapshot_bytes = bytes;
            let trips = cfg.analyses.max_trip_count(cfg.loops[id].header).map_or(u64::MAX, u64::from);
            schedule.snapshots =
                (DEVICE_SNAPSHOT_BYTES / bytes).clamp(FEWEST_DEVICE_SNAPSHOTS, MOST_DEVICE_SNAPSHOTS).min(trips);
            if is_in_registers(self.subject, self.postponed, id, &schedule) {
                schedule.sines = sine_pairs(self.subject, &schedule.needed);
                if trips > schedule.snapshots {
                    schedule.group = group_size(self.subject, id, &self.roots(id));
                }
            }
        }
        schedule
    }
}

pub fn variable_bytes(variable: Value) -> u64 {
    let count = variable.operand(0).as_integer().expect("other variables are refused");
    count as u64 * variable.block().function().module().size(variable.allocated_type())
}
