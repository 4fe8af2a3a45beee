//! A third reading of the linear form, which gives a Jacobian's sparsity.
//!
//! It runs as forward mode does, but each tangent names a set of inputs, and a sum is a union. `runtime/sparse_sets.c`
//! keeps the sets. Their names are floats, so they pass through memory and through wider formats as tangents do.

use super::{Derivative, Factor, Linearised, Operation, RuledCall, Term};
use crate::analysis::Analysis;
use crate::ir::{Builder, FloatKind, Op, Value};
use crate::model::Diagnostic;
use crate::model::limits::DEEPEST_CONDITION;
use crate::runtime;

/// Whether a condition may be another at the next point. A test of indices or of constant data still picks one side.
fn may_flip(analysis: &Analysis, condition: Value, depth: u32) -> bool {
    match condition.op() {
        Op::FCmp => condition.operands().any(|side| analysis.is_varied(side)),
        Op::And | Op::Or | Op::Xor | Op::Select | Op::Shuffle | Op::Freeze => {
            depth == 0 || condition.operands().any(|part| may_flip(analysis, part, depth - 1))
        }
        _ => false,
    }
}

fn union_for(call: &RuledCall) -> Result<Option<Operation>, Diagnostic> {
    let rule = &call.outline.rule;
    if !rule.regions.is_empty() || rule.is_remote {
        return Err(Diagnostic::unsupported(format!("`{}` has no sparsity pattern", rule.name), "probe for it"));
    }
    let Some(Derivative::Value(result)) = call.result else { return Ok(None) };
    Ok(Some(Operation::Combine { result, terms: call.slots().map(Term::of).collect() }))
}

/// Leaves only which derivative depends on which.
pub fn keep_only_dependence(analysis: &Analysis, linearised: &mut Linearised) -> Result<(), Diagnostic> {
    linearised.is_pattern = true;
    for entries in linearised.bodies.iter_mut().flat_map(|linear| linear.entries.values_mut()) {
        for mut entry in std::mem::take(entries) {
            if let Operation::Ruled(call) = &entry.operation {
                let Some(union) = union_for(call)? else { continue };
                entry.operation = union;
            }
            if let Operation::Combine { result, terms } = &mut entry.operation {
                if result.shape.kind.width() < FloatKind::Float.width() {
                    return Err(Diagnostic::unsupported("a half cannot name a set of inputs", "probe for the pattern"));
                }
                for term in terms {
                    let mask = term.mask.filter(|&(condition, _)| !may_flip(analysis, condition, DEEPEST_CONDITION));
                    *term = Term { lanes: term.lanes.take(), mask, factor: Factor::One, ..Term::of(term.source) };
                }
            }
            entries.push(entry);
        }
    }
    Ok(())
}

pub fn unite(builder: &Builder, left: Value, right: Value) -> Value {
    let (ty, name) = (left.ty(), FloatKind::Float.ty(builder.module));
    let lane = |lane| {
        let sets = [left, right].map(|sets| builder.resize_float(builder.lane(sets, lane), name));
        builder.resize_float(runtime::call(builder, "unite", &sets), ty.scalar())
    };
    (0..ty.lanes()).fold(ty.zero(), |all, index| builder.with_lane(all, index, lane(index)))
}
