//! Turns a loop that retries a compare-and-swap into the one atomic update that it stands for.

use super::halves::without_bit_casts as bare;
use crate::ir::{Block, Builder, FloatTest, Function, IntTest, Op, Update, Value};
use crate::known::math::{Kink, Rule};

/// Says whether there were any.
pub fn replace_loops(function: Function) -> bool {
    let exchanges = function.instructions().into_iter().filter(|at| at.op() == Op::CompareExchange);
    exchanges.collect::<Vec<_>>().into_iter().filter_map(replace_loop).count() > 0
}

fn is_part(value: Value, exchange: Value, index: u32) -> bool {
    value.op() == Op::ExtractValue && value.operand(0) == exchange && value.indices() == [index]
}

/// Whether a block runs again just when its exchange has failed.
fn retries(block: Block, exchange: Value) -> Option<bool> {
    let (test, successors) = (block.condition()?, block.successors());
    let compares = |at| is_part(test.operand(at), exchange, 0) && test.operand(1 - at) == exchange.operand(1);
    let on_failure = match test.integer_test() {
        _ if is_part(test, exchange, 1) => 1,
        Some(IntTest::LLVMIntEQ) if (0..2).any(compares) => 1,
        Some(IntTest::LLVMIntNE) if (0..2).any(compares) => 0,
        _ => return None,
    };
    Some(successors[on_failure] == block && successors[1 - on_failure] != block)
}

/// The update that makes `new` of `old`, and its other operand.
fn update_of(new: Value, old: Value) -> Option<(Update, Value)> {
    let extremum =
        |is_greater| if is_greater { Update::LLVMAtomicRMWBinOpFMax } else { Update::LLVMAtomicRMWBinOpFMin };
    let (update, sides) = match new.op() {
        Op::FAdd => (Update::LLVMAtomicRMWBinOpFAdd, [0, 1]),
        Op::Call => match Rule::of(new)?.kink()? {
            kink @ (Kink::Greater | Kink::Lesser) => (extremum(kink == Kink::Greater), [0, 1]),
            _ => return None,
        },
        Op::Select => {
            use FloatTest::*;
            let test = new.operand(0);
            let is_above = match test.float_test()? {
                LLVMRealOGT | LLVMRealOGE | LLVMRealUGT | LLVMRealUGE => true,
                LLVMRealOLT | LLVMRealOLE | LLVMRealULT | LLVMRealULE => false,
                _ => return None,
            };
            let picks = |at: u32| (0..2).all(|arm| bare(test.operand(arm ^ at)) == bare(new.operand(1 + arm)));
            (extremum(is_above == ((0..2).find(|&at| picks(at))? == 0)), [1, 2])
        }
        _ => return None,
    };
    let own = sides.iter().position(|&side| bare(new.operand(side)) == old)?;
    let other = new.operand(sides[1 - own]);
    Some((update, if other.ty().float_kind().is_some() { other } else { bare(other) }))
}

fn replace_loop(exchange: Value) -> Option<()> {
    let (block, address, old) = (exchange.block(), exchange.operand(0), bare(exchange.operand(1)));
    let (update, operand) = update_of(bare(exchange.operand(2)), old)?;
    let is_steady = |value: Value| !value.is_instruction() || value.block() != block;
    let does_no_more = block.instructions().into_iter().all(|at| at == exchange || !at.may_write_memory());
    let is_plain = block.phis() == [old] && is_steady(address) && is_steady(operand) && does_no_more;
    (is_plain && operand.ty().float_kind().is_some() && retries(block, exchange)?).then_some(())?;
    let builder = Builder::before(block.start());
    let found = builder.update_atomically(update, address, operand);
    found.copy_location_from(exchange);
    old.replace_with(builder.cast(Op::BitCast, found, old.ty()));
    let outcome = [builder.cast(Op::BitCast, found, exchange.operand(1).ty()), builder.module.integer(1).integer(1)];
    exchange.replace_with(builder.with_members(exchange.ty().poison(), outcome));
    Some(())
}
