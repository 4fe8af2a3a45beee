//! Computes several dot products of a loop together.
//!
//! A sum must keep its order, or the derivative's value would not be the function's. So each addition waits for the one
//! before, and the processor idles unless it has other sums to work on.

use crate::ir::{Analyses, FastMath, Function, Loop, Op, Optimiser, Value};
use crate::model::limits::{FEWEST_SEPARATED_TRIPS, JAMMED_ROWS, LARGEST_JAMMED_LOOP};

fn is_ordered_sum(shape: &Loop) -> bool {
    let is_ordered = |phi: &Value| !phi.incoming_from(shape.latch).fast_math().contains(FastMath::REASSOCIATE);
    let sums: Vec<_> = shape.header.phis().into_iter().filter(|phi| phi.ty().float_kind().is_some()).collect();
    let is_plain =
        |at: Value| !at.may_write_memory() && (at.op() != Op::Call || at.callee_name().starts_with("llvm.fm"));
    matches!(&sums[..], [sum] if is_ordered(sum))
        && shape.blocks.len() == 1
        && shape.instructions().count() <= LARGEST_JAMMED_LOOP
        && shape.instructions().all(is_plain)
}

pub fn jam_sums(function: Function, optimiser: &Optimiser) {
    let (analyses, mut asked) = (Analyses::of(function), false);
    let loops = analyses.loops();
    let is_long =
        |shape: &Loop| analyses.max_trip_count(shape.header).is_none_or(|trips| trips >= FEWEST_SEPARATED_TRIPS);
    for inner in loops.values().filter(|shape| shape.is_innermost && is_ordered_sum(shape) && is_long(shape)) {
        let outer = analyses.loop_header(inner.header, 1).and_then(|header| loops.get(&header));
        // The rest of the outer loop is copied too.
        if let Some(outer) =
            outer.filter(|outer| is_long(outer) && outer.instructions().count() <= 4 * LARGEST_JAMMED_LOOP)
        {
            outer.latch.terminator().ask_for_jam(JAMMED_ROWS);
            asked = true;
        }
    }
    drop(analyses);
    if asked {
        optimiser.run(function, "loop(loop-unroll-and-jam),early-cse,instcombine<no-verify-fixpoint>,simplifycfg");
        // LLVM would warn of each request that it could not serve.
        for back in function.blocks().into_iter().map(|block| block.terminator()).filter(|back| !back.closes_fallback())
        {
            back.set_metadata("llvm.loop", None);
        }
    }
}
