//! A warp shuffles 32 bits at a time. Two shuffles of a double's halves are taken as one, so its derivative stays whole.

use crate::ir::{Builder, Op, Value};

const HALF_BITS: i64 = 32;

pub fn without_bit_casts(value: Value) -> Value {
    if value.op() == Op::BitCast { without_bit_casts(value.operand(0)) } else { value }
}

fn is_whole(value: Value) -> bool {
    !value.ty().is_vector()
        && (value.ty().integer_bits() == Some(64) || value.ty().float_kind().is_some_and(|kind| kind.width() == 8))
}

fn shifted(value: Value, op: Op) -> Option<Value> {
    (value.op() == op && value.operand(1).as_integer() == Some(HALF_BITS)).then(|| value.operand(0))
}

/// The 64 bits that a value is a half of, and which half.
pub fn half_of(value: Value) -> Option<(Value, i64)> {
    let (whole, index) = match value.op() {
        _ if value.ty().integer_bits() != Some(32) => return None,
        Op::Trunc => shifted(value.operand(0), Op::LShr).map_or((value.operand(0), 0), |whole| (whole, 1)),
        Op::ExtractElement => (value.operand(0), value.operand(1).as_integer()?),
        _ => return None,
    };
    Some((without_bit_casts(whole), index)).filter(|&(whole, _)| is_whole(whole))
}

/// The value whose two halves an instruction puts together again.
pub fn rejoined(at: Value) -> Option<Value> {
    let widened = |half: Value| (half.op() == Op::ZExt).then(|| half.operand(0));
    let inserted = |vector: Value, lane| {
        (vector.op() == Op::InsertElement && vector.operand(2).as_integer() == Some(lane)).then(|| vector.operand(1))
    };
    let (low, high) = match at.op() {
        _ if !is_whole(at) => return None,
        Op::Or => {
            (0..2).find_map(|low| widened(at.operand(low)).zip(widened(shifted(at.operand(1 - low), Op::Shl)?)))?
        }
        Op::BitCast => {
            let high = inserted(at.operand(0), 1)?;
            (inserted(at.operand(0).operand(0), 0)?, high)
        }
        _ => return None,
    };
    let (whole, _) = half_of(low).filter(|&(_, index)| index == 0)?;
    (half_of(high)? == (whole, 1)).then_some(whole)
}

pub fn split(builder: &Builder, whole: Value) -> [Value; 2] {
    let (module, bits) = (builder.module, builder.cast(Op::BitCast, whole, builder.module.integer(64)));
    [bits, builder.binary(Op::LShr, bits, module.word(HALF_BITS as u64))]
        .map(|bits| builder.cast(Op::Trunc, bits, module.integer(32)))
}

pub fn join(builder: &Builder, halves: [Value; 2]) -> Value {
    let [low, high] = halves.map(|half| builder.resize_unsigned(half, builder.module.integer(64)));
    builder.binary(Op::Or, low, builder.binary(Op::Shl, high, builder.module.word(HALF_BITS as u64)))
}
