//! Savings in loops whose state is a few values, such as the steps of an ODE solver.

use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use super::Subject;
use super::dependence::Dependence;
use super::math::is_scalar_call_of;
use super::postponing::Postponed;
use super::schedule::{LoopReplay, is_pure};
use super::stand_ins::{is_barrier, is_warp_barrier};
use crate::ir::{Op, Value};
use crate::model::limits::{LARGEST_REPLAYED_GROUP, REPLAYED_GROUP_BYTES};
use crate::prepare::LoopId;

/// A sine and a cosine of one angle, which a replay gets from one call.
pub struct SinePair {
    pub calls: [Value; 2],
    pub first: Value,
}

/// Whether a replay leaves nothing but values, and involves no other thread.
pub fn is_in_registers(subject: &Subject, postponed: &Postponed, id: LoopId, schedule: &LoopReplay) -> bool {
    let is_plain = |at: Value| {
        let is_collective = is_barrier(at) || is_warp_barrier(at) || subject.stand_ins.shuffles.contains_key(&at);
        let writes = schedule.needed.contains(&at) && at.op() != Op::Load && !is_pure(at);
        !is_collective && !writes && !postponed.stores.contains(&at)
    };
    let (cfg, shape) = (subject.cfg(), &subject.cfg().loops[id]);
    let mut instructions = cfg.instructions_in(id);
    shape.is_innermost && !schedule.reads_record && instructions.all(is_plain)
}

/// How many iterations to replay at once, if the reverse of each reads `roots`.
pub fn group_size(subject: &Subject, id: LoopId, roots: &[Value]) -> u64 {
    let values: FxHashSet<_> = roots.iter().filter(|&&root| subject.cfg().scope_of(root) == Some(id)).collect();
    let bytes: u64 = values.into_iter().map(|value| subject.analysis.program.module.size(value.ty())).sum();
    1 << (REPLAYED_GROUP_BYTES / bytes.max(1)).clamp(1, LARGEST_REPLAYED_GROUP).ilog2()
}

/// `sincos` need not round as `sin` and `cos` do, so there are none if a branch or an address could tell.
pub fn sine_pairs(subject: &Subject, needed: &IndexSet<Value>) -> Vec<SinePair> {
    let calls = |name| needed.iter().copied().filter(|&at| is_scalar_call_of(at, name)).collect::<Vec<_>>();
    let (mut cosines, mut pairs) = (calls("cos"), Vec::new());
    for sine in calls("sin") {
        let is_partner = |cosine: &Value| cosine.block() == sine.block() && cosine.operand(0) == sine.operand(0);
        let Some(index) = cosines.iter().position(is_partner) else { continue };
        let calls = [sine, cosines.remove(index)];
        let first = sine.block().instructions().into_iter().find(|at| calls.contains(at)).expect("both are there");
        pairs.push(SinePair { calls, first });
    }
    if !pairs.is_empty() {
        let is_paired = |at| pairs.iter().any(|pair| pair.calls.contains(&at)).then_some(true);
        let affected = Dependence::of(subject, is_paired, |_| false).values;
        if affected.iter().any(|at| needed.contains(at) && at.ty().float_kind().is_none()) {
            pairs.clear();
        }
    }
    pairs
}
