//! Turns the guards that a loop does not change into masks.
//!
//! `select` with one condition for all lanes becomes a branch in a vector loop. That is how the product of an adjoint
//! and each element of a row is guarded, as in the reverse of a dot product.

use indexmap::IndexMap;

use crate::ir::{Analyses, Builder, FloatKind, Function, Op, Value};

fn is_guard(at: Value) -> bool {
    at.op() == Op::Select
        && matches!(at.ty().float_kind(), Some(FloatKind::Float | FloatKind::Double))
        && !at.ty().is_vector()
        && at.operand(0).op() == Op::FCmp
        && [1, 2].iter().any(|&arm| at.operand(arm).is_zero())
}

pub fn mask_fixed_guards(function: Function) {
    if !function.instructions().into_iter().any(is_guard) {
        return;
    }
    let (analyses, mut found) = (Analyses::of(function), Vec::new());
    for shape in analyses.innermost_loops().filter(|shape| shape.blocks.len() == 1 && !shape.is_fallback()) {
        let is_dense = |at: Value| {
            let step = analyses.constant_step(at.accessed_address(), shape.header);
            step.is_some_and(|step| step.unsigned_abs() == function.module().size(at.accessed_value().ty()))
        };
        if shape.instructions().filter(|at| at.op() == Op::Store).all(is_dense) {
            let guards = shape.instructions().filter(|&at| is_guard(at) && !shape.makes(at.operand(0)));
            found.push((shape.preheader, guards.collect::<Vec<_>>()));
        }
    }
    drop(analyses);
    for (preheader, guards) in found {
        let (entrance, mut masks) = (Builder::before(preheader.terminator()), IndexMap::new());
        for guard in guards {
            let (builder, keeps_first) = (Builder::before(guard), !guard.operand(1).is_zero());
            let (value, bits) = (guard.operand(if keeps_first { 1 } else { 2 }), builder.module.bits_of(guard.ty()));
            let mask = *masks.entry((guard.operand(0), keeps_first, bits)).or_insert_with(|| {
                let is_kept = if keeps_first { guard.operand(0) } else { entrance.not(guard.operand(0)) };
                // Or else LLVM would make a select of it again.
                entrance.binary(Op::Or, entrance.cast(Op::SExt, is_kept, bits), entrance.opaque_zero(bits))
            });
            let mut masked = builder.binary(Op::And, builder.cast(Op::BitCast, value, bits), mask);
            masked = builder.cast(Op::BitCast, masked, guard.ty());
            guard.replace_with(masked);
        }
    }
}
