//! Decides how the reverse sweep gets each value that it reads: stored, read again or computed again.

mod checkpoints;
mod cut;
mod describe;
mod extent;
mod fusion;
mod lifetimes;
mod logging;
mod max_flow;
mod needs;
mod order;
mod overwrites;
mod prefetch;
mod records;
mod replayed_memory;
mod route;
mod ruled;
mod scratch;
mod sum_adjoints;
mod sums;
mod teams;

use std::cell::RefCell;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxHashMap, FxHashSet};

pub use checkpoints::Checkpoint;

pub use describe::{describe_loops, describe_values};
pub use fusion::Fusion;
pub use lifetimes::{Lifetime, Lifetimes};
pub use order::{Gather, Order};
use overwrites::{Overwrites, WriteId};
pub use records::Record;
use route::Router;
pub use route::{Route, Way};
use timeline::Timeline;

use crate::analysis::Analysis;
use crate::api::Options;
pub use crate::api::Schedule;
use crate::ir::{Block, Value};
use crate::linear::{Entry, FRAME, Linearised, Operation, TAPE};
use crate::prepare::{LoopId, timeline};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// A parameter, which the caller's reverse passes again.
    Input,
    Stored,
    Recomputed,
    Reloaded,
    /// `start + step * iteration`.
    Induction {
        id: LoopId,
        start: Value,
        step: Value,
        never_wraps: bool,
    },
}

#[derive(Default)]
pub struct FunctionPlan {
    /// Whether it has anything to reverse.
    pub is_reversed: bool,
    pub route: Route,
    pub fates: IndexMap<Value, Fate>,
    pub records: IndexMap<Option<LoopId>, Record>,
    /// The inputs that its reverse takes, as indices into its parameters followed by its extras.
    pub inputs: IndexSet<usize>,
    pub orders: IndexMap<LoopId, Order>,
    /// For a recomputed quotient, the reciprocal that its numerator is multiplied by.
    pub reciprocals: FxHashMap<Value, Value>,
}

pub struct Plan {
    pub functions: Vec<FunctionPlan>,
    pub lifetimes: Lifetimes,
    /// A loop of the root.
    pub fusion: Option<Fusion>,
    pub checkpoints: Vec<Checkpoint>,
    /// For each ruled call, a bit for each parameter whose memory is unchanged when its reverse runs.
    pub lasting: FxHashMap<Value, u64>,
}

impl FunctionPlan {
    /// The size of the record of each call, if there is one.
    pub fn frame_bytes(&self) -> Option<u64> {
        self.records.get(&None).map(|frame| frame.size)
    }
}

struct Planner<'a> {
    analysis: &'a Analysis,
    linearised: &'a Linearised,
    options: Options,
    timeline: &'a Timeline<'a>,
    overwrites: &'a Overwrites<'a>,
    logged: FxHashSet<WriteId>,
    restores: IndexMap<Block, Vec<Entry>>,
    fused: Option<LoopId>,
    /// The bodies that have something to reverse.
    reversed: IndexSet<usize>,
    /// Whether the program asks its allocator how large a block is.
    uses_spare_bytes: bool,
    /// The program's own instructions, as opposed to those added for its derivative.
    originals: FxHashSet<Value>,
    steps: RefCell<FxHashMap<Value, Option<(Value, bool)>>>,
}

/// Also adds to the linear form the operations that undo logged writes.
pub fn plan(analysis: &Analysis, linearised: &mut Linearised, options: Options) -> Plan {
    let timeline = Timeline::of(&analysis.program);
    let overwrites = Overwrites::of(analysis, &timeline);
    let (logged, restores, reversed, steps) = Default::default();
    let mut planner = Planner {
        analysis,
        linearised,
        options,
        timeline: &timeline,
        overwrites: &overwrites,
        logged,
        restores,
        fused: None,
        reversed,
        uses_spare_bytes: analysis.uses_spare_bytes(),
        originals: analysis.steps.iter().map(|step| step.instruction).collect(),
        steps,
    };
    if options.log && options.reload && options.recompute {
        planner.logged = planner.choose_logged_writes();
    }
    planner.logged.extend(planner.writes_to_undo_for_rules());
    let mut kept = FxHashSet::default();
    for id in (0..overwrites.writes.len()).filter(|id| planner.logged.contains(id)) {
        let entry = planner.log(id);
        planner.restores.entry(entry.before.block()).or_default().push(entry);
        kept.extend(overwrites.writes[id].access.objects());
    }
    planner.reversed = planner.reversed_bodies();

    let fusion = options.schedule_loops.then(|| planner.fusion()).flatten();
    planner.fused = fusion.as_ref().map(|fusion| fusion.id);
    let mut checkpoints = if options.schedule_loops { planner.checkpoints(planner.fused) } else { Vec::new() };
    let mut functions = planner.routes(fusion.as_ref(), &checkpoints);
    let mut pending: IndexSet<_> = (0..functions.len()).filter(|&body| functions[body].is_reversed).collect();
    while let Some(body) = pending.pop() {
        let needs = planner.all_needs(body, &functions, fusion.as_ref().filter(|_| body == 0));
        if planner.settle(body, planner.cut(body, &needs, &planner.logged).fates, &mut functions[body]) {
            pending.extend(timeline.callers(body));
        }
    }
    checkpoints
        .retain(|checkpoint| functions[checkpoint.extent.body].records.contains_key(&Some(checkpoint.extent.id)));
    let reloaded = functions.iter().flat_map(|function| &function.fates).filter(|(_, fate)| **fate == Fate::Reloaded);
    let primal_loads =
        reloaded.map(|(&load, _)| linearised.shadow_accesses.get(&load).map_or(load, |&(followed, _)| followed));
    kept.extend(primal_loads.flat_map(|load| overwrites.objects_read_by(load)));
    let lasting = planner.lasting_inputs(&mut kept);
    let plan = Plan { functions, lifetimes: planner.lifetimes(kept, &checkpoints), fusion, checkpoints, lasting };

    for (block, restores) in planner.restores {
        let entries = linearised.bodies[analysis.program.body_of(block.terminator())].entries.entry(block).or_default();
        entries.extend(restores);
        // Stable, so that what belongs to the instruction before a write stays before its log.
        entries.sort_by_cached_key(|entry| timeline.time_before(entry.before));
    }
    plan
}

impl Planner<'_> {
    fn entries(&self, body: usize) -> impl Iterator<Item = &Entry> {
        let restores =
            self.analysis.program.bodies[body].cfg.blocks.iter().filter_map(|block| self.restores.get(block)).flatten();
        self.linearised.bodies[body].operations().chain(restores)
    }

    fn reversed_bodies(&self) -> IndexSet<usize> {
        let is_own_work = |entry: &Entry| !matches!(entry.operation, Operation::Call { .. });
        let has_work = |&body: &usize| {
            let linear = &self.linearised.bodies[body];
            let has_slots = !linear.result_slots.is_empty() || !linear.parameter_slots.is_empty();
            !self.analysis.program.bodies[body].cfg.blocks.is_empty()
                && (has_slots || self.analysis.teams.keeps_order(body) || self.entries(body).any(is_own_work))
        };
        let mut reversed: IndexSet<_> = (0..self.linearised.bodies.len()).filter(has_work).collect();
        let mut next = 0;
        while let Some(&body) = reversed.get_index(next) {
            reversed.extend(self.timeline.callers(body));
            next += 1;
        }
        reversed
    }

    fn routes(&self, fusion: Option<&Fusion>, checkpoints: &[Checkpoint]) -> Vec<FunctionPlan> {
        let reversed = &self.reversed;
        let route = |(body, linear): (usize, &crate::linear::Linear)| {
            if !reversed.contains(&body) {
                return FunctionPlan::default();
            }
            let counts = |entry: &&Entry| {
                if let Operation::Call { callee, .. } = entry.operation { reversed.contains(&callee) } else { true }
            };
            let busy: FxHashSet<_> = self.entries(body).filter(counts).map(|entry| entry.before.block()).collect();
            let router = Router {
                cfg: &self.analysis.program.bodies[body].cfg,
                has_operations: &|block| busy.contains(&block),
                has_active_phis: &|block| linear.phis.contains_key(&block),
                reuses_conditions: self.options.recompute,
                counts_loops: self.options.tune_loops,
                schedule: &|id| {
                    if body == 0 && fusion.is_some_and(|fusion| fusion.id == id) {
                        Schedule::Fused
                    } else if checkpoints
                        .iter()
                        .any(|checkpoint| (checkpoint.extent.body, checkpoint.extent.id) == (body, id))
                    {
                        Schedule::Checkpointed
                    } else {
                        Schedule::Taped
                    }
                },
            };
            let route = router.route();
            let taped = route
                .loops
                .iter()
                .filter(|(_, iterations)| self.options.tune_loops && iterations.schedule == Schedule::Taped);
            let orders = taped
                .filter_map(|(&id, iterations)| Some((id, self.order(body, id, iterations.last.is_some())?)))
                .collect();
            FunctionPlan { is_reversed: true, route, orders, ..FunctionPlan::default() }
        };
        self.linearised.bodies.iter().enumerate().map(route).collect()
    }

    /// Records the choices for a function, and says whether its callers must pass it more.
    fn settle(&self, body: usize, mut fates: IndexMap<Value, Fate>, plan: &mut FunctionPlan) -> bool {
        let known = &self.analysis.program.bodies[body];
        let (parameters, extras) = (known.function.parameters(), &self.linearised.bodies[body].extras);
        plan.records = records::lay_out(self.analysis.program.module, &known.cfg, &plan.route, &mut fates);
        self.add_team_inputs(body, plan, &mut fates);
        fates.extend(plan.records.contains_key(&None).then_some((extras[FRAME], Fate::Input)));
        let replays = |(id, iterations): (&LoopId, &route::Iterations)| {
            iterations.schedule == Schedule::Checkpointed && plan.records.contains_key(&Some(*id))
        };
        fates.extend(plan.route.loops.iter().any(replays).then_some((extras[TAPE], Fate::Input)));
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
