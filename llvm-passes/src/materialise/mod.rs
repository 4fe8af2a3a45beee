//! Builds in the IR what the plan's recipes ask for. Nothing is decided here.

mod fusion;
mod route;

use index_vec::IndexVec;

use crate::analysis::Analysis;
use crate::ir::{Builder, IntTest, Op, Value};
use crate::linear::{Entry, Linearised, Operation};
use crate::model::Options;
use crate::plan::{
    Addresses, Checkpoint, FunctionPlan, InductionSteps, LoggedWrite, LoopPlans, Overwrites, Plan, Planner, Replay,
    Reversal, ReversalRecipe, Scaffold, Stretch,
};
use crate::prepare::timeline::Timeline;
use crate::prepare::{BodyId, Cfg, LoopId, Program, ROOT};
use crate::runtime;

/// Takes turns with the planner. Adds to the linear form the operations that undo logged writes.
pub fn plan(analysis: &Analysis, linearised: &mut Linearised, options: Options) -> Plan {
    let (program, timeline) = (&analysis.program, Timeline::of(&analysis.program));
    let overwrites = Overwrites::of(analysis, &timeline);
    let mut planner = Planner::new(&overwrites, linearised, options);
    add_induction_steps(program, &mut planner.steps);

    for write in planner.choose_undo_log() {
        let entry = save_old_value(linearised, &write);
        planner.restores.entry(entry.before.block()).or_default().push(entry);
    }
    let scaffold = scaffold(program, linearised, planner.schedule_loops());
    add_induction_steps(program, &mut planner.steps);
    let plan = planner.plan_values(scaffold);

    for (block, restores) in planner.restores {
        let entries = linearised.bodies[program.body_of(block.terminator())].entries.entry(block).or_default();
        entries.extend(restores);
        // Stable, so that what belongs to the instruction before a write stays before its log.
        entries.sort_by_cached_key(|entry| timeline.time_before(entry.before));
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

/// Returns the operation that puts it back.
fn save_old_value(linearised: &Linearised, write: &LoggedWrite) -> Entry {
    let (at, &LoggedWrite { address, is_seen_by_caller, .. }) = (write.step.instruction, write);
    let builder = Builder::before(linearised.mirrors.get(&at).copied().unwrap_or(at));
    let (old, bytes) = if at.op() == Op::Store {
        (builder.load_aligned(at.operand(0).ty(), address, at.alignment()), None)
    } else {
        let tape = linearised.bodies[write.step.body].tape();
        let saved = runtime::call(&builder, "reserve_object", &[tape, at.operand(2), builder.module.word(8)]);
        builder.copy_bytes(saved, address, at.operand(2));
        (saved, Some(at.operand(2)))
    };
    Entry { before: at, operation: Operation::Restore { write: at, address, old, bytes, is_seen_by_caller } }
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
    let mut ranges = Vec::new();
    for touch in &checkpoint.touches {
        ranges.push(match touch.addresses {
            Addresses::One(address) => [address; 2],
            Addresses::Across(pointer, id) => range(&program.bodies[touch.body].cfg, id, pointer),
        });
    }
    let (cfg, id, module) = (&program.bodies[checkpoint.extent.body].cfg, checkpoint.extent.id, program.module);
    let trips = match cfg.expand_last(id) {
        Some(last) => Builder::before(cfg.loops[id].preheader.terminator()).binary(Op::Add, last, module.word(1)),
        None => module.word(0),
    };
    Replay { checkpoint, trips, ranges }
}

/// Computes before the loop whether the stretches are apart.
fn reversal(cfg: &Cfg, id: LoopId, ReversalRecipe { mut reversal, apart }: ReversalRecipe) -> Reversal {
    let builder = Builder::before(cfg.loops[id].preheader.terminator());
    let bounds = |stretch: Stretch| {
        let [first, last] = range(cfg, id, stretch.pointer);
        let (low, high) = if stretch.is_descending { (last, first) } else { (first, last) };
        (builder.offset_by(low, stretch.start as u64), builder.offset_by(high, stretch.end as u64))
    };
    for pair in apart {
        let [a, b] = pair.map(bounds);
        let [below, above] =
            [(a.1, b.0), (b.1, a.0)].map(|(end, start)| builder.compare(IntTest::LLVMIntULE, end, start));
        let are_apart = builder.binary(Op::Or, below, above);
        reversal.condition = Some(reversal.condition.map_or(are_apart, |all| builder.binary(Op::And, are_apart, all)));
    }
    reversal
}
