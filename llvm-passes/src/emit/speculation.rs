//! Takes the guards against zero times infinity out of forward mode's loops.
//!
//! Without its guards a tangent is either the same or not finite. So a loop that does no harm if it runs twice first
//! runs without them, and runs again with them if such a tangent comes out. A program that has turned a
//! floating-point trap on runs only the guarded loop.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashSet;

use crate::analysis::{Action, Analysis, ObjectId, Step};
use crate::ir::cloning::Copy;
use crate::ir::{Analyses, Block, Builder, FloatTest, Function, IntTest, Loop, Op, Optimiser, Value};
use crate::linear::arithmetic;
use crate::model::limits::LARGEST_SPECULATED_LOOP;

/// Whether running the steps again gives the same results and leaves the same memory.
fn can_repeat(analysis: &Analysis, steps: &[Step]) -> bool {
    let (mut read, mut written) = (FxHashSet::default(), FxHashSet::default());
    for &step in steps {
        let is_harmless = match step.action {
            Action::Load | Action::Store => step.instruction.is_plain_access(),
            Action::Inert => !step.instruction.may_write_memory() && step.instruction.op() != Op::LandingPad,
            Action::Phi | Action::Rearrange | Action::Bitwise | Action::Scramble | Action::Math(_) | Action::Offset => {
                true
            }
            _ => false,
        };
        if !is_harmless {
            return false;
        }
        let (source, target) = analysis.points_to.accesses(step);
        read.extend(source.iter().flat_map(|access| access.objects()));
        written.extend(target.iter().flat_map(|access| access.objects()));
    }
    // Only these may have several names.
    let has_escaped = |objects: &FxHashSet<ObjectId>| !objects.is_disjoint(&analysis.escaped);
    steps.len() <= LARGEST_SPECULATED_LOOP
        && read.is_disjoint(&written)
        && !(has_escaped(&read) && has_escaped(&written))
}

/// The headers of the outermost loops that can run twice.
pub fn repeatable_loops(analysis: &Analysis) -> Vec<Block> {
    let mut steps_in = IndexMap::<_, Vec<Step>>::new();
    for &step in &analysis.steps {
        let cfg = &analysis.program.bodies[step.body].cfg;
        for id in cfg.nest(cfg.scope_of(step.instruction)) {
            steps_in.entry((step.body, id)).or_default().push(step);
        }
    }
    steps_in.retain(|_, steps| can_repeat(analysis, steps));
    let outermost = steps_in.keys().filter_map(|&(body, id)| {
        let (function, cfg) = (analysis.program.bodies[body].function, &analysis.program.bodies[body].cfg);
        let sees_nans = function.text_attribute("no-nans-fp-math").is_none_or(|says| says != "true");
        let is_inner = cfg.parent(id).is_some_and(|parent| steps_in.contains_key(&(body, parent)));
        (sees_nans && !is_inner).then_some(cfg.loops[id].header)
    });
    outermost.collect()
}

/// Whether the thread has unmasked a floating-point exception. Other processors than x86 seldom can trap.
fn has_traps(function: Function) -> Option<Value> {
    const ALL_MASKED: i64 = 0x1f80;
    let builder = Builder::before(function.entry().terminator());
    let (module, ty) = (builder.module, builder.module.integer(32));
    module.triple().starts_with("x86_64").then(|| {
        let control = builder.variable(ty);
        builder.call(module.intrinsic("llvm.x86.sse.stmxcsr", &[]), &[control]);
        let masks = builder.binary(Op::And, builder.load(ty, control), ty.integer(ALL_MASKED));
        builder.compare(IntTest::LLVMIntNE, masks, ty.integer(ALL_MASKED))
    })
}

/// The functions must be finished.
pub fn speculate(headers: &[Block], guards: &[Value]) {
    let guards: FxHashSet<_> = guards.iter().copied().collect();
    let mut by_function = IndexMap::<_, Vec<Block>>::new();
    for &header in headers.iter() {
        by_function.entry(header.function()).or_default().push(header);
    }
    for (function, headers) in by_function {
        Optimiser::new(function.module()).run(function, "lcssa");
        let (loops, mut traps) = (Analyses::of(function).loops(), None);
        for shape in headers.iter().filter_map(|header| loops.get(header)) {
            let inside: Vec<_> = shape.instructions().filter(|at| guards.contains(at)).collect();
            if !inside.is_empty() {
                speculate_in(shape, inside, *traps.get_or_insert_with(|| has_traps(function)));
            }
        }
    }
}

fn speculate_in(shape: &Loop, guards: Vec<Value>, has_traps: Option<Value>) {
    let mut doubtful: IndexSet<_> = guards.iter().copied().collect();
    for next in 0.. {
        let Some(value) = doubtful.get_index(next) else { break };
        doubtful.extend(value.users().into_iter().filter(|&user| shape.makes(user)));
    }
    let stores: Vec<_> = doubtful.iter().copied().filter(|at| at.op() == Op::Store).collect();

    let (exits, again) = (shape.exits.clone(), shape.header.function().add_block("again"));
    Builder::at_end(again).jump(Copy::of_loop(shape, again).blocks[&shape.header]);

    // A sum of what is stored is finite only if all of it is.
    let (mut sums, start) = (IndexMap::new(), Builder::before(shape.preheader.terminator()));
    for store in stores {
        let (tangent, builder) = (store.operand(0), Builder::before(store));
        let sum = *sums.entry(tangent.ty()).or_insert_with(|| start.spill(tangent.ty().zero()));
        builder.store(arithmetic::add(&builder, builder.load(tangent.ty(), sum), tangent), sum);
    }
    for (from, to) in exits {
        let mut results: Vec<_> = to.phis().into_iter().map(|phi| phi.incoming_from(from)).collect();
        results.retain(|result| doubtful.contains(result) && result.ty().float_kind().is_some());
        let jump = from.isolate_edge_to(to).expect("no exit is a landing pad").terminator();
        let builder = Builder::before(jump);
        results.extend(sums.iter().map(|(&ty, &sum)| builder.load(ty, sum)));
        let tests = results.into_iter().map(|result| {
            let (size, infinity) = (builder.apply("fabs", &[result]), result.ty().float(f64::INFINITY));
            builder.any_lane(builder.compare_floats(FloatTest::LLVMRealUEQ, size, infinity))
        });
        if let Some(is_spoilt) = tests.reduce(|a, b| builder.binary(Op::Or, a, b)) {
            let [spoilt, _] = jump.insert_unlikely_if_else(is_spoilt);
            Builder::before(spoilt).jump(again);
            spoilt.erase();
        }
    }
    if let Some(has_traps) = has_traps {
        let [trapping, _] = shape.preheader.terminator().insert_unlikely_if_else(has_traps);
        Builder::before(trapping).jump(again);
        trapping.erase();
    }
    for guard in guards {
        guard.replace_with(guard.operand(2));
    }
}
