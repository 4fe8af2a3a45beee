//! Indices that are computed in 32 bits and then extended. They might wrap round, so LLVM sees no even step in them.

use crate::ir::{Analyses, Block, Builder, Function, IntTest, Op, Value};

/// How a value is extended from 32 bits, in any of the forms that LLVM gives that.
fn extension_of(at: Value) -> Option<Op> {
    match at.op() {
        Op::SExt | Op::ZExt if at.operand(0).ty().integer_bits() == Some(32) => Some(at.op()),
        Op::AShr if at.operand(1).as_integer() == Some(32) => Some(Op::SExt),
        Op::And if at.operand(1).as_integer() == Some(u32::MAX.into()) => Some(Op::ZExt),
        _ => None,
    }
}

fn low_half(at: Value) -> Value {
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

/// Makes 32-bit indices into 64-bit ones at fixed distances from each other, and returns tests that none wraps.
///
/// `builder` is before the loop, and `counter` is its header's phi that counts from zero.
pub fn widen_indices(
    analyses: &Analyses,
    builder: &Builder,
    instructions: &[Value],
    [counter, trips]: [Value; 2],
) -> Vec<Value> {
    let header = counter.block();
    let (wide, narrow) = (counter.ty(), builder.module.integer(32));
    let indices = instructions.iter().filter(|at| at.op() == Op::Gep).flat_map(|at| at.operands());
    let anchor = |at: Value| Some((low_half(at), analyses.expand_range(at, header)?[0]));
    let moves = |at: &Value| at.ty() == wide && analyses.constant_step(*at, header).is_some();
    let mut anchors: Vec<_> = indices.filter(moves).filter_map(anchor).collect();

    let mut widen = |at: Value| {
        let extension = extension_of(at).filter(|_| at.ty() == wide && !moves(&at))?;
        let low = low_half(at);
        let step = analyses.constant_step(low, header)?;
        let near = anchors.iter().find_map(|&(other, start)| {
            let is_alike = analyses.constant_step(other, header) == Some(step);
            let distance = analyses.constant_distance(other, low).filter(|_| is_alike)?;
            Some(builder.binary(Op::Add, start, wide.integer(distance)))
        });
        let start = near.or_else(|| Some(builder.cast(extension, analyses.expand_range(low, header)?[0], wide)))?;
        anchors.push((low, start));
        Some((at, extension, start, wide.integer(step)))
    };
    let widened: Vec<_> = instructions.iter().filter_map(|&at| widen(at)).collect();
    let mut tests = vec![builder.compare(IntTest::LLVMIntULE, trips, wide.integer(i32::MAX.into()))];
    for (at, extension, start, step) in widened {
        let index = |builder: &Builder, count| builder.binary(Op::Add, start, builder.binary(Op::Mul, count, step));
        at.replace_uses_with(index(&Builder::before(at), counter));
        let ends = [start, index(builder, builder.binary(Op::Sub, trips, wide.integer(1)))];
        let fits = |end| {
            builder.compare(
                IntTest::LLVMIntEQ,
                builder.cast(extension, builder.cast(Op::Trunc, end, narrow), wide),
                end,
            )
        };
        tests.extend(ends.map(fits));
    }
    tests
}
