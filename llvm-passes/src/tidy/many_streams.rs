//! Versions a loop that passes over many arrays, which may overlap for all that LLVM knows.
//!
//! Its vectoriser would compare each pair, and gives up when there are too many. The runtime sorts them instead.

use crate::ir::cloning::Copy;
use crate::ir::{Analyses, Builder, Function, Loop, Member, Op, Optimiser, Stream, Value};
use crate::model::limits::{FEWEST_SEPARATED_TRIPS, FEWEST_SORTED_PAIRS, MOST_SORTED_STREAMS};
use crate::runtime;

fn accesses(shape: &Loop) -> Vec<Value> {
    shape.instructions().filter(|at| matches!(at.op(), Op::Load | Op::Store)).collect()
}

fn is_candidate(shape: &Loop) -> bool {
    let (all, is_opaque) = (accesses(shape), |at: Value| at.is_call() && at.may_write_memory());
    let stores = all.iter().filter(|at| at.op() == Op::Store).count();
    stores * all.len() >= FEWEST_SORTED_PAIRS
        && all.len() <= 4 * MOST_SORTED_STREAMS
        && !shape.is_fallback()
        && shape.ends_at_latch()
        && all.iter().all(|at| at.is_plain_access())
        && !shape.instructions().any(is_opaque)
}

/// The streams that may overlap another, those with a store first.
fn contested(analyses: &Analyses, shape: &Loop) -> Option<Vec<Stream>> {
    let streams = analyses.streams(accesses(shape).into_iter().map(Member::of));
    let may_meet = |a: &Stream, b: &Stream| {
        let is_conflict = |x: Value, y: Value| (x.op() == Op::Store || y.op() == Op::Store) && analyses.may_meet(x, y);
        a.accesses().any(|x| b.accesses().any(|y| is_conflict(x, y)))
    };
    let (mut is_contested, mut pairs) = (vec![false; streams.len()], 0);
    for (second, b) in streams.iter().enumerate() {
        for (first, a) in streams[..second].iter().enumerate() {
            // LLVM needs no test for a constant distance.
            if may_meet(a, b) && analyses.constant_distance(a.leader, b.leader).is_none() {
                (is_contested[first], is_contested[second], pairs) = (true, true, pairs + 1);
            }
        }
    }
    let mut found: Vec<_> = streams.into_iter().zip(is_contested).filter(|pair| pair.1).map(|pair| pair.0).collect();
    found.sort_by_key(|stream| !stream.has_store());
    // Strided streams may lie between each other, and gain little from vectors.
    let is_dense = |stream: &Stream| {
        let (span, step) = (stream.span(), analyses.constant_step(stream.leader, shape.header));
        let stays = || analyses.stride_multiple(stream.leader, shape.header) == 0;
        analyses.has_range(stream.leader, shape.header)
            && step.map_or_else(stays, |step| step.abs() <= span.end - span.start)
    };
    let is_long = analyses.max_trip_count(shape.header).is_none_or(|trips| trips >= FEWEST_SEPARATED_TRIPS);
    (is_long && pairs >= FEWEST_SORTED_PAIRS && found.len() <= MOST_SORTED_STREAMS && found.iter().all(is_dense))
        .then_some(found)
}

fn test(analyses: &Analyses, shape: &Loop, streams: &[Stream]) -> Value {
    let bounds: Vec<_> = streams.iter().flat_map(|stream| stream.expand_bounds(analyses, shape)).collect();
    let builder = Builder::before(shape.preheader.terminator());
    let (module, count) = (builder.module, streams.len() as u64);
    let order = builder.variable(module.integer(8).array(count));
    let identity: Vec<_> = (0..count as u8).collect();
    let entry = Builder::before(shape.header.function().entry().terminator());
    if shape.preheader == entry.block() { &builder } else { &entry }.copy_bytes(
        order,
        module.add_bytes(&identity),
        module.word(count),
    );
    let written = streams.iter().filter(|stream| stream.has_store()).count() as u64;
    // Where it is not known, the loop is taken to be long.
    let last = analyses.expand_exit_count(shape.header, shape.latch).unwrap_or(module.word(u32::MAX.into()));
    let arguments = [last, builder.spill_all(&bounds), order, module.word(count), module.word(written)];
    runtime::call(&builder, "is_worth_vectors", &arguments)
}

pub fn version_many_streams(function: Function, optimiser: &Optimiser) {
    if !Analyses::of(function).innermost_loops().any(|shape| is_candidate(&shape)) {
        return;
    }
    optimiser.run(function, "loop-simplify,lcssa");
    let (analyses, mut tested) = (Analyses::of(function), Vec::new());
    for shape in analyses.innermost_loops().filter(is_candidate) {
        let Some(streams) = contested(&analyses, &shape) else { continue };
        tested.push((test(&analyses, &shape, &streams), shape, streams));
    }
    drop(analyses);
    for (condition, shape, streams) in &tested {
        Copy::unless(shape, *condition).blocks[&shape.latch].terminator().mark_fallback();
        let entrance = shape.header.predecessors().into_iter().find(|from| !shape.blocks.contains(from));
        let (written, read): (Vec<_>, Vec<_>) = streams.iter().partition(|stream| stream.has_store());
        let mut groups: Vec<Vec<_>> = written.into_iter().map(|stream| stream.accesses().collect()).collect();
        groups.push(read.into_iter().flat_map(Stream::accesses).collect());
        entrance.expect("it has a preheader").terminator().declare_apart(&groups);
    }
    if !tested.is_empty() {
        runtime::inline_into(function, None);
        optimiser.run(function, "loop-mssa(licm)");
    }
}
