//! Builds in the IR what the plan's recipes ask for. Nothing is decided here.

mod fusion;
mod route;
mod touches;
mod undo_log;

use index_vec::IndexVec;

use crate::analysis::Analysis;
use crate::ir::{Builder, Op, Value};
use crate::linear::{Entry, Linearised, Operation};
use crate::model::Options;
use crate::plan::{
    Checkpoint, FunctionPlan, InductionSteps, LoopPlans, Overwrites, Plan, Planner, Replay, Reversal, ReversalRecipe,
    Scaffold, Stretch,
};
use crate::prepare::timeline::Timeline;
use crate::prepare::{BodyId, Cfg, LoopId, Program, ROOT};

/// Takes turns with the planner. Adds to the linear form the operations that undo logged writes.
pub fn plan(analysis: &Analysis, linearised: &mut Linearised, options: Options) -> Plan {
    let (program, timeline) = (&analysis.program, Timeline::of(&analysis.program));
    let overwrites = Overwrites::of(analysis, &timeline);
    let mut planner = Planner::new(&overwrites, linearised, options);
    add_induction_steps(program, &mut planner.steps);

    let mut log = undo_log::Log::new(program, linearised);
    for entry in log.save(planner.choose_undo_log()) {
        planner.restores.entry(entry.before.block()).or_default().push(entry);
    }
    let (schedules, undone) = planner.schedule_loops();
    for entry in log.save(undone) {
        planner.restores.entry(entry.before.block()).or_default().push(entry);
    }
    let scaffold = scaffold(program, linearised, planner.arrange_loops(schedules));
    add_induction_steps(program, &mut planner.steps);
    let mut plan = planner.plan_values(scaffold);
    plan.protecting_calls = log.protect(&plan.protections);
    plan.relocations = touches::add(program, linearised, &mut plan.replays);

    for (block, restores) in planner.restores {
        let entries = linearised.bodies[program.body_of(block.terminator())].entries.entry(block).or_default();
        // What a loop has saved is put back last of all in the block that follows it.
        let follows_loop =
            |entry: &Entry| matches!(entry.operation, Operation::Undo { pushed, .. } if pushed.block() != block);
        let (first, others): (Vec<_>, Vec<_>) = restores.into_iter().partition(follows_loop);
        entries.extend(others);
        // Stable, so that what belongs to the instruction before a write stays before its log.
        entries.sort_by_cached_key(|entry| timeline.time_before(entry.before));
        entries.splice(..0, first);
    }
    plan
}

/// Computes before each loop what its counters and pointers grow by. Most are constants.
pub fn add_induction_steps(program: &Program, steps: &mut InductionSteps) {
    for cfg in program.bodies.iter().map(|body| &body.cfg) {
        for phi in cfg.loops.iter().flat_map(|shape| shape.header.phis()) {
            if (phi.ty().is_integer() || phi.ty().is_pointer())
                && !steps.contains_key(&phi)
                && let Some(step) = cfg.analyses.expand_step(phi)
            {
                steps.insert(phi, step);
            }
        }
    }
}

fn scaffold(program: &Program, linearised: &Linearised, plans: LoopPlans) -> Scaffold {
    let fusion = plans.fusion.map(|recipe| fusion::build(&program.bodies[ROOT].cfg, &linearised.bodies[ROOT], recipe));
    let replays = plans.checkpoints.into_iter().map(|checkpoint| replay(program, checkpoint)).collect();
    let mut functions = IndexVec::<BodyId, _>::new();
    for (body, recipe) in program.bodies.iter().zip(plans.routes) {
        let is_reversed = recipe.is_some();
        let route = route::build(&body.cfg, recipe.unwrap_or_default());
        functions.push(FunctionPlan { is_reversed, route, ..FunctionPlan::default() });
    }
    for ((body, id), recipe) in plans.reversals {
        functions[body].reversals.insert(id, reversal(&program.bodies[body].cfg, id, recipe));
    }
    Scaffold { functions, fusion, replays, denials: plans.denials }
}

fn range(cfg: &Cfg, id: LoopId, pointer: Value) -> [Value; 2] {
    cfg.analyses.expand_range(pointer, cfg.loops[id].header).expect("the plan found that it has one")
}

fn replay(program: &Program, checkpoint: Checkpoint) -> Replay {
    let (cfg, id, module) = (&program.bodies[checkpoint.extent.body].cfg, checkpoint.extent.id, program.module);
    let trips = match id.and_then(|id| Some((id, cfg.expand_last(id)?))) {
        Some((id, last)) => Builder::before(cfg.loops[id].preheader.terminator()).binary(Op::Add, last, module.word(1)),
        None => module.word(0),
    };
    Replay { checkpoint, trips, touches: Vec::new() }
}

/// Computes before the loop whether the stretches are apart.
fn reversal(cfg: &Cfg, id: LoopId, ReversalRecipe { mut reversal, apart }: ReversalRecipe) -> Reversal {
    let builder = Builder::before(cfg.loops[id].preheader.terminator());
    let bounds = |stretch: Stretch| {
        let [first, last] = range(cfg, id, stretch.pointer);
        let (low, high) = if stretch.is_descending { (last, first) } else { (first, last) };
        [builder.offset_by(low, stretch.start as u64), builder.offset_by(high, stretch.end as u64)]
    };
    let hull =
        |side: Vec<Stretch>| side.into_iter().map(bounds).reduce(|a, b| builder.hull(a, b)).expect("a side has one");
    let tests: Vec<_> = apart
        .into_iter()
        .map(|[a, b]| builder.are_apart(hull(a), hull(b)))
        .chain(reversal.guards.iter().copied())
        .collect();
    reversal.condition = (!tests.is_empty()).then(|| builder.all(tests));
    reversal
}
