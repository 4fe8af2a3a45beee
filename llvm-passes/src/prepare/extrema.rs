//! Writes as a select each maximum or minimum that is spelled with a branch or with addresses, so that its ties can be
//! shared like any other's.

use rustc_hash::FxHashMap;

use crate::ir::{Analyses, Block, Builder, FloatKind, FloatTest, Function, Op, Value};
use crate::model::limits::MOST_ADDRESS_CHOICES;

pub fn reveal(function: Function) {
    let is_ordering = |condition: &Value| {
        use FloatTest::*;
        let orderings =
            [LLVMRealOGT, LLVMRealOGE, LLVMRealOLT, LLVMRealOLE, LLVMRealUGT, LLVMRealUGE, LLVMRealULT, LLVMRealULE];
        condition.float_test().is_some_and(|test| orderings.contains(&test))
    };
    for comparison in function.instructions().into_iter().filter(is_ordering).collect::<Vec<_>>() {
        compare_rounded(comparison);
    }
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
    if !(load.op() == Op::Load && load.is_plain_access()) {
        return None;
    }
    let mut following = std::iter::successors(load.next(), |at| at.next());
    let is_for_temporary = |at: Value| {
        at.callee_name().starts_with("llvm.lifetime.")
            || (at.op() == Op::Store && only_content(at.operand(1)).is_some())
    };
    (following.find(|&at| at == until || (at.may_write_memory() && !is_for_temporary(at)))? == until)
        .then(|| load.operand(0))
}

/// `*(*p < *q ? q : p)`, as `std::max` has it, and nests of those, as `std::clamp` has.
fn select_loaded(load: Value) {
    let (mut choices, mut next) = (vec![load.operand(0)], 0);
    while next < choices.len() && choices.len() <= MOST_ADDRESS_CHOICES {
        choices.extend([1, 2].map(|arm| choices[next].operand(arm)).into_iter().filter(|arm| arm.op() == Op::Select));
        next += 1;
    }
    if choices.len() > MOST_ADDRESS_CHOICES || !load.is_plain_access() {
        return;
    }
    let compared: Vec<_> = choices.iter().flat_map(|choice| choice.operand(0).operands()).collect();
    let held_at = |address: Value| {
        let is_loaded = |x: &Value| address_holding(*x, load) == Some(address);
        compared.iter().copied().find(is_loaded).or_else(|| only_content(address)).filter(|x| x.ty() == load.ty())
    };
    let leaves = choices.iter().flat_map(|choice| [choice.operand(1), choice.operand(2)]);
    let leaves = leaves.filter(|leaf| leaf.op() != Op::Select);
    let Some(mut values) = leaves.map(|leaf| Some((leaf, held_at(leaf)?))).collect::<Option<FxHashMap<_, _>>>() else {
        return;
    };
    let builder = Builder::before(load);
    for &choice in choices.iter().rev() {
        let [yes, no] = [1, 2].map(|arm| values[&choice.operand(arm)]);
        values.insert(choice, builder.select(choice.operand(0), yes, no));
    }
    load.replace_with(values[&choices[0]]);
}

/// The constant in a temporary that is only stored once, and then chosen and read.
fn only_content(variable: Value) -> Option<Value> {
    fn is_only_read(address: Value) -> bool {
        address.users().into_iter().all(|user| user.op() == Op::Load || (user.op() == Op::Select && is_only_read(user)))
    }
    if variable.op() != Op::Alloca {
        return None;
    }
    let is_harmless = |user: &Value| {
        user.op() == Op::Load
            || (user.op() == Op::Select && is_only_read(*user))
            || user.callee_name().starts_with("llvm.lifetime.")
    };
    match variable.users().into_iter().filter(|user| !is_harmless(user)).collect::<Vec<_>>()[..] {
        [store] if store.op() == Op::Store && store.operand(0).is_constant() => Some(store.operand(0)),
        _ => None,
    }
}

/// LLVM turns `(float)x > 0` into a comparison of `x` with the last double that rounds to 0, which hides the tie.
fn compare_rounded(comparison: Value) {
    use FloatTest::*;
    let (wide, bound) = (comparison.operand(0), comparison.operand(1));
    let Some(bound) = bound.as_float().filter(|_| wide.is_local() && wide.ty().float_kind() == Some(FloatKind::Double))
    else {
        return;
    };
    let is_rounding = |user: &Value| user.op() == Op::FPTrunc && user.ty().float_kind() == Some(FloatKind::Float);
    let Some(rounded) = wide.users().into_iter().find(is_rounding) else { return };
    // These divide the doubles just above the bound, and the others just below it.
    let is_above = matches!(comparison.float_test(), Some(LLVMRealOGT | LLVMRealUGT | LLVMRealOLE | LLVMRealULE));
    let beyond = if is_above { bound.next_up() } else { bound.next_down() };
    if bound as f32 == beyond as f32 {
        return;
    }
    let builder = Builder::after(wide);
    let narrow = builder.cast(Op::FPTrunc, wide, rounded.ty());
    for user in wide.users().into_iter().filter(|user| is_rounding(user) && *user != narrow) {
        user.replace_with(narrow);
    }
    comparison.set_operand(0, narrow);
    comparison.set_operand(1, narrow.ty().float(f64::from(bound as f32)));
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
    if taken.predecessors().len() != 1 {
        return None;
    }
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
