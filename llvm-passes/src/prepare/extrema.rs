//! Writes as a select each maximum or minimum that is spelled with a branch or with addresses, so that its ties can be
//! shared like any other's.

use crate::ir::{Analyses, Block, Builder, FloatTest, Function, Op, Value};

pub fn reveal(function: Function) {
    let is_ordering = |condition: &Value| {
        use FloatTest::*;
        let orderings =
            [LLVMRealOGT, LLVMRealOGE, LLVMRealOLT, LLVMRealOLE, LLVMRealUGT, LLVMRealUGE, LLVMRealULT, LLVMRealULE];
        condition.float_test().is_some_and(|test| orderings.contains(&test))
    };
    for load in function.instructions().into_iter().filter(|at| at.op() == Op::Load) {
        if load.operand(0).op() == Op::Select && is_ordering(&load.operand(0).operand(0)) {
            select_loaded(load);
        }
    }
    let forks: Vec<_> =
        function.blocks().into_iter().filter_map(|at| Some((at, at.condition().filter(is_ordering)?))).collect();
    if forks.is_empty() {
        return;
    }
    let analyses = Analyses::of(function);
    for join in function.blocks().into_iter().filter(|join| join.predecessors().len() == 2) {
        let fork = analyses.immediate_dominator(join);
        if let Some((fork, condition)) = fork.and_then(|fork| Some((fork, fork.condition().filter(is_ordering)?))) {
            select_joined(&analyses, fork, condition, join);
        }
    }
    drop(analyses);
    for (fork, condition) in forks {
        for arm in 0..2 {
            if select_stored(fork, condition, arm).is_some() {
                break;
            }
        }
    }
}

/// What a load has read, if it is still there at a later instruction of its block.
fn address_holding(load: Value, until: Value) -> Option<Value> {
    (load.op() == Op::Load && load.is_plain_access()).then_some(())?;
    let mut following = std::iter::successors(load.next(), |at| at.next());
    (following.find(|&at| at == until || at.may_write_memory())? == until).then(|| load.operand(0))
}

/// `*(*p < *q ? q : p)`, as `std::max` has it.
fn select_loaded(load: Value) {
    let (select, condition) = (load.operand(0), load.operand(0).operand(0));
    let held_at =
        |address| condition.operands().find(|&x| x.ty() == load.ty() && address_holding(x, load) == Some(address));
    if let (Some(yes), Some(no), true) =
        (held_at(select.operand(1)), held_at(select.operand(2)), load.is_plain_access())
    {
        load.replace_with(Builder::before(load).select(condition, yes, no));
    }
}

/// `if (x > best) best = x, ...`, where `best` is a variable.
fn select_joined(analyses: &Analyses, fork: Block, condition: Value, join: Block) {
    if analyses.loop_header(fork, 0) != analyses.loop_header(join, 0) {
        return;
    }
    let compared = [condition.operand(0), condition.operand(1)];
    for phi in join.phis().into_iter().filter(|phi| phi.ty() == compared[0].ty()) {
        let by_arm =
            |arm| phi.incoming().into_iter().find(|&(_, from)| analyses.arm_leads_to((fork, arm), (from, join)));
        let [Some((yes, _)), Some((no, _))] = [0, 1].map(|arm| by_arm(fork.successors()[arm])) else { continue };
        if compared == [yes, no] || compared == [no, yes] {
            phi.replace_with(Builder::before(join.start()).select(condition, yes, no));
        }
    }
}

/// `if (x > *best) *best = x, ...`, with the store in the given arm. A tie now stores too, which changes no value.
fn select_stored(fork: Block, condition: Value, arm: usize) -> Option<()> {
    let (branch, taken) = (fork.terminator(), fork.successors()[arm]);
    (taken.predecessors().len() == 1).then_some(())?;
    let (old, store) = taken.instructions().into_iter().filter(|at| at.op() == Op::Store).find_map(|store| {
        let new = condition.operands().position(|operand| operand == store.operand(0))?;
        let old = condition.operand(1 - new as u32);
        (store.is_plain_access() && address_holding(old, branch)? == store.operand(1)).then_some((old, store))
    })?;
    let (builder, new) = (Builder::before(branch), store.operand(0));
    let best = if arm == 0 { builder.select(condition, new, old) } else { builder.select(condition, old, new) };
    store.set_operand(0, best);
    let is_tie = builder.compare_floats(FloatTest::LLVMRealOEQ, new, old);
    let [join, other] = [taken.successors().first().copied(), Some(fork.successors()[1 - arm])];
    if taken.instructions().len() == 2 && join == other && join.is_some_and(|join| same_either_way(join, fork, taken)) {
        let widened = match arm {
            0 => builder.binary(Op::Or, condition, is_tie),
            _ => builder.binary(Op::And, condition, builder.not(is_tie)),
        };
        branch.set_operand(0, widened);
    } else {
        Builder::before(branch.insert_if(is_tie)).copy_with(store, &[]);
    }
    Some(())
}

fn same_either_way(join: Block, first: Block, second: Block) -> bool {
    join.phis().into_iter().all(|phi| phi.incoming_from(first) == phi.incoming_from(second))
}
