//! Keeps a zero adjoint times an infinite partial from giving NaN, at little cost.
//!
//! A guard on each product is cheap in vector code and slow in scalar code. There, one test of all the
//! partials picks between a version without guards and a rarely taken one with them.

use indexmap::{IndexMap, IndexSet};

use super::{Point, Sweep};
use crate::ir::{Builder, FloatTest, Op, Value};
use crate::linear::{Factor, Linear, Operation};
use crate::rules::math::intrinsic_name;

const FEWEST_PARTIALS: usize = 3;
/// All the values of a run are live at once.
const LONGEST_RUN: usize = 96;
const LONGEST_BLOCK: usize = 2000;

/// LLVM's back end takes quadratic time over such a block, unless it is told not to optimise it.
pub fn has_huge_block(linear: &Linear) -> bool {
    linear.entries.values().any(|entries| entries.len() > LONGEST_BLOCK)
}

fn doubtful_factors(operation: &Operation) -> impl Iterator<Item = Value> {
    let terms = if let Operation::Combine { terms, .. } = operation { &terms[..] } else { &[] };
    terms.iter().filter_map(|term| if let Factor::Any(factor) = term.factor { Some(factor) } else { None })
}

/// The operands that are finite if the result is.
fn finite_operands(value: Value) -> Vec<Value> {
    let name = value.callee_name();
    let count = match (value.op(), intrinsic_name(&name)) {
        (Op::FAdd | Op::FSub | Op::FMul, _) => 2,
        (Op::FNeg | Op::FDiv | Op::FPExt, _) | (Op::Call, Some("sqrt" | "fabs")) => 1,
        (Op::Call, Some("fmuladd" | "fma")) => 3,
        _ => 0,
    };
    (0..count).map(|index| value.operand(index)).collect()
}

/// Leaves out the factors that are finite whenever another one is.
fn worth_testing(factors: &IndexSet<Value>) -> Vec<Value> {
    let mut implied: IndexSet<_> = factors.iter().flat_map(|&factor| finite_operands(factor)).collect();
    let mut next = 0;
    while let Some(&value) = implied.get_index(next).filter(|_| next < LONGEST_BLOCK) {
        implied.extend(finite_operands(value));
        next += 1;
    }
    factors.difference(&implied).copied().collect()
}

/// True if some value is not finite, and rarely otherwise.
fn any_not_finite(builder: &Builder, values: &[Value]) -> Value {
    let mut by_type = IndexMap::<_, Vec<_>>::new();
    values.iter().for_each(|&value| by_type.entry(value.ty()).or_default().push(value));
    let tests = by_type.into_iter().map(|(ty, values)| {
        let (first, pairs) = if values.len() % 2 == 1 { (values[0], &values[1..]) } else { (ty.zero(), &values[..]) };
        let all = pairs.chunks(2).fold(first, |sum, pair| builder.apply("fmuladd", &[pair[0], pair[1], sum]));
        let nothing = builder.binary(Op::FSub, all, all);
        builder.compare_floats(FloatTest::LLVMRealUNO, nothing, nothing)
    });
    tests.reduce(|a, b| builder.binary(Op::Or, a, b)).expect("there are values")
}

impl Sweep<'_> {
    /// Takes the operations latest first.
    pub(super) fn undo_all(&mut self, operations: &[&Operation], point: Point) {
        let is_repeated =
            self.lookup.cfg.loop_of(point.block).is_some() || self.lookup.cfg.loops.is_empty() || self.body > 0;
        let stays_straight = self.order_at(point.block).is_some_and(|(_, order)| order.may_vectorise);
        // These change the memory that later values are read from, or are too large to write twice.
        let ends_run = |operation: &&Operation| {
            matches!(
                operation,
                Operation::Restore { .. } | Operation::Call { .. } | Operation::Block { .. } | Operation::Ruled(_)
            )
        };
        for run in operations.split_inclusive(ends_run).flat_map(|run| run.chunks(LONGEST_RUN)) {
            let (run, end) = run.split_at(run.len() - usize::from(run.last().is_some_and(ends_run)));
            let factors: IndexSet<_> = run.iter().flat_map(|operation| doubtful_factors(operation)).collect();
            let are_scalars = factors.iter().all(|factor| !factor.ty().is_vector() && !factor.is_constant());
            if factors.len() >= FEWEST_PARTIALS && are_scalars && is_repeated && !stays_straight && !self.is_unoptimised
            {
                self.undo_both_ways(run, &factors, point);
            } else {
                run.iter().for_each(|operation| self.undo(operation, point));
            }
            end.iter().for_each(|operation| self.undo(operation, point));
        }
    }

    fn undo_both_ways(&mut self, run: &[&Operation], factors: &IndexSet<Value>, point: Point) {
        run.iter()
            .flat_map(|operation| operation.reads(self.linear.tape()))
            .for_each(|value| _ = self.lookup.value(value, point));
        let (cfg, mut factors) = (self.lookup.cfg, worth_testing(factors));
        // The part of the test that a loop does not change can then be hoisted.
        factors.sort_by_key(|&factor| cfg.nest(cfg.scope_of(factor)).count());
        factors.iter_mut().for_each(|factor| *factor = self.lookup.value(*factor, point));
        let is_doubtful = any_not_finite(&Builder::before(point.before), &factors);
        let pending = std::mem::take(&mut self.pending);
        for (before, has_guards) in point.before.insert_unlikely_if_else(is_doubtful).into_iter().zip([true, false]) {
            let known = self.lookup.known.get(&point.before).cloned().unwrap_or_default();
            self.lookup.known.insert(before, known);
            (self.pending, self.has_guards) = (pending.clone(), has_guards);
            run.iter().for_each(|operation| self.undo(operation, Point { before, ..point }));
            self.flush(before);
            self.lookup.known.remove(&before);
        }
        self.has_guards = true;
    }
}
