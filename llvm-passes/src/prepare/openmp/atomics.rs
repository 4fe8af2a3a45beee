//! Rewrites the atomic operations of a region.
//!
//! Additions to a float commute, so they need no order. Any other operation that moves a float, or through which
//! one thread may learn of another, takes a turn.

use crate::ir::{Builder, Function, IntTest, Op, Update, Value};
use crate::known::openmp::{Role, is_in_region};

pub fn lower_atomics(function: Function) {
    if !is_in_region(function) {
        return;
    }
    super::waiting::pass_around_waits(function);
    for at in function.instructions().into_iter().filter(|at| at.is_atomic()) {
        let (builder, next) = (Builder::before(at), at.next().expect("it is no terminator"));
        let amount = at.update().map(|_| at.operand(1));
        let float = amount.filter(|amount| amount.ty().float_kind().is_some());
        if at.is_blind_update() && float.is_none() || is_guard_of_static(at) {
            continue;
        }
        if let Some(term) = float.filter(|_| at.is_blind_update()).and_then(|_| signed_term(&builder, at)) {
            Role::Sum.call(&builder, &[at.operand(0), term], |inside, parameters| {
                let old = inside.load(term.ty(), parameters[0]);
                inside.store(inside.binary(Op::FAdd, old, parameters[1]), parameters[0]);
            });
            at.erase();
            continue;
        }
        let is_rewritten = matches!(at.op(), Op::Load | Op::Store) || moves_float(at);
        if is_rewritten { Role::EnterAtomic } else { Role::Enter }.mark(&builder);
        if is_rewritten {
            make_plain(&builder, at);
        }
        Role::Leave.mark(&Builder::before(next));
    }
}

/// Guards a C++ variable that is initialised once.
fn is_guard_of_static(at: Value) -> bool {
    at.op() == Op::Load && at.operand(0).name().starts_with("_ZGV")
}

fn signed_term(builder: &Builder, at: Value) -> Option<Value> {
    match at.update()? {
        Update::LLVMAtomicRMWBinOpFAdd => Some(at.operand(1)),
        Update::LLVMAtomicRMWBinOpFSub => Some(builder.negate(at.operand(1))),
        _ => None,
    }
}

/// Exchanges take a float as an integer.
fn moves_float(at: Value) -> bool {
    let new = at.operand(at.operand_count() - 1);
    let is_float = |value: Value| value.ty().float_kind().is_some();
    is_float(new) || (at.is_atomic_exchange() && new.op() == Op::BitCast && is_float(new.operand(0)))
}

pub fn make_plain(builder: &Builder, at: Value) {
    if matches!(at.op(), Op::Load | Op::Store) {
        return at.make_non_atomic();
    }
    let (address, given) = (at.operand(0), at.operand(1));
    let picks = match at.update() {
        Some(Update::LLVMAtomicRMWBinOpFMax) => Some("maxnum"),
        Some(Update::LLVMAtomicRMWBinOpFMin) => Some("minnum"),
        _ => None,
    };
    let old = builder.load(given.ty(), address);
    let (new, result) = if at.op() == Op::CompareExchange {
        let is_expected = builder.compare(IntTest::LLVMIntEQ, old, given);
        let pair = builder.with_members(at.ty().poison(), [old, is_expected]);
        (builder.select(is_expected, at.operand(2), old), pair)
    } else if let Some(term) = signed_term(builder, at) {
        (builder.binary(Op::FAdd, old, term), old)
    } else if let Some(name) = picks {
        (builder.apply(name, &[old, given]), old)
    } else if at.is_atomic_exchange() {
        (given, old)
    } else {
        return;
    };
    builder.store(new, address);
    at.replace_with(result);
}
