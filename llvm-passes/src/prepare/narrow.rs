//! Indices that are computed in 32 bits and then extended. They might wrap round, so LLVM sees no even step in them.

use crate::ir::{Analyses, Block, Builder, Function, Op, Value};

/// How a value is extended from 32 bits, in any of the forms that LLVM gives that.
pub fn extension_of(at: Value) -> Option<Op> {
    match at.op() {
        Op::SExt | Op::ZExt if at.operand(0).ty().integer_bits() == Some(32) => Some(at.op()),
        Op::AShr if at.operand(1).as_integer() == Some(32) => Some(Op::SExt),
        Op::And if at.operand(1).as_integer() == Some(u32::MAX.into()) => Some(Op::ZExt),
        _ => None,
    }
}

pub fn low_half(at: Value) -> Value {
    Builder::after(at).cast(Op::Trunc, at, at.block().function().module().integer(32))
}

/// Takes apart the pair of shifts that extends an index and scales it at once.
pub fn expose_extensions(function: Function) {
    let is_wide_shift = |at: Value, op| at.op() == op && at.ty().integer_bits() == Some(64);
    for at in function.instructions().into_iter().filter(|&at| is_wide_shift(at, Op::AShr)) {
        let (raised, builder) = (at.operand(0), Builder::before(at));
        let is_raised = is_wide_shift(raised, Op::Shl) && raised.operand(1).as_integer() == Some(32);
        if let Some(shift) = at.operand(1).as_integer().filter(|shift| is_raised && (0..32).contains(shift)) {
            let low = builder.cast(Op::Trunc, raised.operand(0), builder.module.integer(32));
            at.replace_with(builder.binary(Op::Shl, builder.cast(Op::SExt, low, at.ty()), at.ty().integer(32 - shift)));
        }
    }
}

/// Whether this is such an index into an array, and would move evenly in a loop if it did not wrap.
pub fn is_narrow_index(analyses: &Analyses, at: Value, header: Block) -> bool {
    let indexes = |value: Value| value.users().iter().any(|user| user.op() == Op::Gep);
    extension_of(at).is_some()
        && at.ty().integer_bits() == Some(64)
        && (indexes(at) || at.users().into_iter().any(|user| user.op() == Op::Shl && indexes(user)))
        && analyses.constant_step(at, header).is_none()
        && analyses.constant_step(low_half(at), header).is_some()
}
