//! Replaces a phi of two cheap integers with a select, which the reverse sweep can compute again.

use crate::ir::{Analyses, Block, Builder, Function, Op, Value};
use crate::model::limits::LONGEST_SELECT_CHAIN;

pub fn phis_to_selects(function: Function) {
    let joins_integers =
        |block: &Block| block.phis().iter().any(|phi| phi.ty().is_integer() && phi.operand_count() == 2);
    let joins: Vec<_> = function.blocks().into_iter().filter(joins_integers).collect();
    if joins.is_empty() {
        return;
    }
    let analyses = Analyses::of(function);
    for join in joins {
        let Some((fork, condition)) =
            analyses.immediate_dominator(join).and_then(|fork| Some((fork, fork.condition()?)))
        else {
            continue;
        };
        if analyses.loop_header(fork, 0) != analyses.loop_header(join, 0) {
            continue;
        }
        let is_known = |value: Value| !value.is_instruction() || analyses.dominates(value.block(), fork);
        for phi in join.phis().into_iter().filter(|phi| phi.ty().is_integer()) {
            let by_arm = |arm: Block| {
                let leads = |from: Block| analyses.arm_leads_to((fork, arm), (from, join));
                phi.incoming()
                    .into_iter()
                    .find(|&(value, from)| leads(from) && is_cheap(value, &is_known, LONGEST_SELECT_CHAIN))
            };
            let [Some(yes), Some(no)] = [0, 1].map(|arm| by_arm(fork.successors()[arm])) else { continue };
            if yes.1 != no.1 {
                let builder = Builder::before(join.start());
                let [yes, no] = [yes.0, no.0].map(|value| computed_again(&builder, value, &is_known));
                phi.replace_with(builder.select(condition, yes, no));
            }
        }
    }
}

fn is_cheap(value: Value, is_known: &dyn Fn(Value) -> bool, depth: u32) -> bool {
    let is_safe = matches!(value.op(), Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::SExt | Op::ZExt | Op::Trunc);
    is_known(value) || (is_safe && depth > 0 && value.operands().all(|operand| is_cheap(operand, is_known, depth - 1)))
}

fn computed_again(builder: &Builder, value: Value, is_known: &dyn Fn(Value) -> bool) -> Value {
    if is_known(value) { value } else { builder.copy(value, |_, operand| computed_again(builder, operand, is_known)) }
}
