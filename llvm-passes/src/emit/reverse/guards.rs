//! Keeps a zero adjoint times an infinite partial from giving NaN, at little cost.
//!
//! A guard on each product is cheap in vector code and slow in scalar code. There, one test of all the
//! partials picks between a version without guards and a rarely taken one with them.

use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Point, ReverseSweep};
use crate::ir::{Builder, FloatKind, IntTest, Op, Value};
use crate::known::math::{Rule, root_behind_slope};
use crate::linear::arithmetic::is_finite;
use crate::linear::{Factor, Linear, Operation};
use crate::model::limits::{
    FEWEST_PARTIALS_OF_ONE_GUARD, FEWEST_TESTED_PARTIALS, LONGEST_OPTIMISED_BLOCK, LONGEST_TESTED_RUN,
    MOST_IMPLIED_FINITE,
};
use crate::prepare::ROOT;

/// LLVM takes quadratic time over such a block, unless it is told not to optimise it. Cutting it into pieces, as
/// `tidy/chopping.rs` does in a loop or in forward mode, leaves the build three times as slow as this does.
pub fn has_huge_block(linear: &Linear) -> bool {
    linear.entries.values().any(|entries| entries.len() > LONGEST_OPTIMISED_BLOCK)
}

fn doubtful_factors(operation: &Operation) -> impl Iterator<Item = Value> {
    let terms = if let Operation::Combine { terms, .. } = operation { &terms[..] } else { &[] };
    let factors = terms.iter().flat_map(|term| [term.factor, term.second]);
    factors.filter_map(|factor| if let Factor::Any(factor) = factor { Some(factor) } else { None })
}

/// How many different adjoints meet doubtful factors. The terms of a sum share one, and so share their guard.
fn guarded_adjoints(run: &[&Operation]) -> usize {
    let (mut passed_from, mut guarded) = (FxHashMap::default(), FxHashSet::default());
    for operation in run {
        let Operation::Combine { result, terms } = operation else { continue };
        let adjoint = passed_from.get(result).copied().unwrap_or(*result);
        guarded.extend(doubtful_factors(operation).map(|_| adjoint));
        for term in terms {
            let is_plain = matches!(term.factor, Factor::One | Factor::MinusOne) && term.mask.is_none();
            let own = term.source;
            passed_from.entry(own).and_modify(|shared| *shared = own).or_insert(if is_plain { adjoint } else { own });
        }
    }
    guarded.len()
}

/// The operands that are finite if the result is.
fn finite_operands(value: Value) -> Vec<Value> {
    let count = match (value.op(), Rule::of(value).map(Rule::name)) {
        (Op::FAdd | Op::FSub | Op::FMul, _) => 2,
        (Op::FNeg | Op::FDiv | Op::FPExt, _) | (_, Some("sqrt" | "fabs" | "sin" | "cos")) => 1,
        (_, Some("fma")) => 3,
        _ => 0,
    };
    (0..count).map(|index| value.operand(index)).collect()
}

/// The operand whose being finite makes the result so.
fn finite_source(value: Value) -> Option<Value> {
    match (value.op(), Rule::of(value).map(Rule::name)) {
        (Op::FNeg, _) | (_, Some("sin" | "cos")) => Some(value.operand(0)),
        _ => root_behind_slope(value),
    }
}

/// All else that is finite if these are.
fn implied_by(values: impl Iterator<Item = Value>) -> IndexSet<Value> {
    let mut implied: IndexSet<_> = values.flat_map(finite_operands).collect();
    let mut next = 0;
    while let Some(&value) = implied.get_index(next).filter(|_| next < MOST_IMPLIED_FINITE) {
        implied.extend(finite_operands(value));
        next += 1;
    }
    implied
}

/// Leaves out the factors that are finite whenever the others are.
fn worth_testing(factors: &IndexSet<Value>) -> Vec<Value> {
    let implied = implied_by(factors.iter().copied());
    let mut tested: IndexSet<_> = factors.difference(&implied).copied().collect();
    for factor in tested.clone() {
        let Some(source) = finite_source(factor) else { continue };
        let others = tested.iter().copied().filter(|&other| other != factor);
        if tested.contains(&source) || implied_by(others).contains(&source) {
            tested.shift_remove(&factor);
        }
    }
    tested.into_iter().collect()
}

/// Whether any of some floats is not finite. Their exponents are compared as integers, which is quick and cannot trap.
fn any_not_finite(builder: &Builder, floats: &[Value]) -> Value {
    let (word, mut tests) = (builder.module.integer(32), Vec::new());
    let words = word.vector(4);
    for (kind, lanes, top, infinity) in [(FloatKind::Float, 4, 0, 0x7f80_0000), (FloatKind::Double, 2, 1, 0x7ff0_0000)]
    {
        // As a vector, each stays in its register.
        let size = |&float: &Value| {
            let vector = builder.with_lane(float.ty().vector(lanes).poison(), 0, float);
            builder.binary(Op::And, builder.cast(Op::BitCast, vector, words), words.integer(i32::MAX.into()))
        };
        let sizes = floats.iter().filter(|float| float.ty().float_kind() == Some(kind)).map(size);
        if let Some(largest) = sizes.reduce(|a, b| builder.apply("umax", &[a, b])) {
            tests.push(builder.compare(IntTest::LLVMIntSGE, builder.lane(largest, top), word.integer(infinity)));
        }
    }
    let is_rare = |float: &&Value| !matches!(float.ty().float_kind(), Some(FloatKind::Float | FloatKind::Double));
    tests.extend(floats.iter().filter(is_rare).map(|&float| builder.not(is_finite(builder, float))));
    tests.into_iter().reduce(|a, b| builder.binary(Op::Or, a, b)).expect("there are values")
}

impl ReverseSweep<'_> {
    /// Takes the operations latest first.
    pub(super) fn undo_all(&mut self, operations: &[&Operation], point: Point) {
        let is_repeated =
            self.lookup.cfg.loop_of(point.block).is_some() || self.lookup.cfg.loops.is_empty() || self.body != ROOT;
        let stays_straight =
            self.reversal_at(point.block).is_some_and(|(_, known)| known.may_vectorise || known.maps_structs);
        // These change the memory that later values are read from, or are too large to write twice.
        let ends_run = |operation: &&Operation| {
            matches!(
                operation,
                Operation::Restore { .. }
                    | Operation::Undo { .. }
                    | Operation::Call { .. }
                    | Operation::Block { .. }
                    | Operation::Ruled(_)
            )
        };
        for run in operations.split_inclusive(ends_run).flat_map(|run| run.chunks(LONGEST_TESTED_RUN)) {
            let (run, end) = run.split_at(run.len() - usize::from(run.last().is_some_and(ends_run)));
            let factors: IndexSet<_> = run.iter().flat_map(|operation| doubtful_factors(operation)).collect();
            let are_scalars = factors.iter().all(|factor| !factor.ty().is_vector() && !factor.is_constant());
            if factors.len() >= FEWEST_TESTED_PARTIALS
                && are_scalars
                && is_repeated
                && !stays_straight
                && factors.len() < FEWEST_PARTIALS_OF_ONE_GUARD * guarded_adjoints(run)
                && !self.is_unoptimised
            {
                self.undo_both_ways(run, &factors, point);
            } else {
                for operation in run.iter() {
                    self.undo(operation, point);
                }
            }
            for operation in end.iter() {
                self.undo(operation, point);
            }
        }
    }

    fn undo_both_ways(&mut self, run: &[&Operation], factors: &IndexSet<Value>, point: Point) {
        for value in run.iter().flat_map(|operation| operation.reads(self.linear.tape())) {
            self.lookup.value(value, point);
        }
        let (cfg, mut factors) = (self.lookup.cfg, worth_testing(factors));
        // The part of the test that a loop does not change can then be hoisted.
        factors.sort_by_key(|&factor| cfg.nest(cfg.scope_of(factor)).count());
        let found: Vec<_> = factors.into_iter().map(|factor| self.lookup.value(factor, point)).collect();
        let is_doubtful = any_not_finite(&Builder::before(point.before), &found);
        let pending = std::mem::take(&mut self.pending);
        for (before, has_guards) in point.before.insert_unlikely_if_else(is_doubtful).into_iter().zip([true, false]) {
            let known = self.lookup.known.get(&point.before).cloned().unwrap_or_default();
            self.lookup.known.insert(before, known);
            (self.pending, self.has_guards) = (pending.clone(), has_guards);
            for operation in run.iter() {
                self.undo(operation, Point { before, ..point });
            }
            self.flush(before);
            self.lookup.known.remove(&before);
        }
        self.has_guards = true;
    }
}
