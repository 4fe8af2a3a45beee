//! Loads again what LLVM has made a loop carry over from its last iteration, such as `u[i]` beside `u[i + 1]`.
//!
//! A carried value must be stored, and its adjoint ties each iteration of the reverse to the next.

use super::simple_loops::simple_loops;
use crate::ir::{Analyses, Builder, Function, Loop, Op, Optimiser, Value};
use crate::model::limits::MOST_CARRIED_LOADS;

/// A cheap test that any function with such a loop passes.
pub fn may_carry_loads(function: Function) -> bool {
    let joins_loads = |phi: Value| phi.operand_count() == 2 && phi.operands().all(|value| value.op() == Op::Load);
    function
        .blocks()
        .into_iter()
        .flat_map(|block| block.phis())
        .any(|phi| phi.ty().float_kind().is_some() && joins_loads(phi))
}

pub fn reload_carried(function: Function, optimiser: &Optimiser) {
    for _ in (0..MOST_CARRIED_LOADS).take_while(|_| may_carry_loads(function)) {
        optimiser.run(function, "loop-simplify");
        let analyses = Analyses::of(function);
        let reload = |shape: &Loop, phi| Some((phi, load_for(&analyses, shape, phi)?));
        let in_loop =
            |shape: &Loop| shape.header.phis().into_iter().filter_map(|phi| reload(shape, phi)).collect::<Vec<_>>();
        let loads: Vec<_> = simple_loops(&analyses).iter().flat_map(in_loop).collect();
        drop(analyses);
        for &(phi, load) in loads.iter() {
            phi.replace_with(load);
        }
        optimiser.run(function, "adce");
        if loads.is_empty() {
            break;
        }
    }
}

fn load_for(analyses: &Analyses, shape: &Loop, phi: Value) -> Option<Value> {
    phi.ty().float_kind()?;
    let [first, next] = [shape.preheader, shape.latch].map(|from| phi.incoming_from(from));
    let is_kept = |load: Value, until| {
        let mut later = std::iter::successors(load.next(), |at| at.next());
        load.op() == Op::Load && load.is_plain_access() && {
            // The first load may be just before the test that guards the loop.
            let is_near = load.block() == until || until.predecessors() == [load.block()];
            let leaves_it = |at: Value| !analyses.may_overwrite(at, load);
            is_near
                && later.all(leaves_it)
                && (load.block() == until || until.instructions().into_iter().all(leaves_it))
        }
    };
    if !is_kept(first, shape.preheader) || !is_kept(next, shape.latch) {
        return None;
    }
    let step = analyses.constant_step(next.operand(0), shape.header)?;
    let [start, _] = analyses.expand_range(next.operand(0), shape.header)?;
    analyses.constant_distance(first.operand(0), start).filter(|&distance| distance == step)?;

    let (address, builder) = (Builder::phi(shape.header, start.ty()), Builder::before(shape.header.start()));
    address.add_incoming(first.operand(0), shape.preheader);
    address.add_incoming(builder.offset_by(address, step as u64), shape.latch);
    let load = builder.copy(next, |_, _| address);
    load.set_alignment(first.alignment().min(next.alignment()));
    Some(load)
}
