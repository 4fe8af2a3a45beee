//! Takes out of a plan what would keep its derivative from being differentiated again.

use super::{Lifetime, Plan};
use crate::ir::Op;

pub fn make_plain(plan: &mut Plan) {
    for function in &mut plan.functions {
        function.reversals.clear();
        // Columns start at offsets that the analysis cannot know, which would blur their types.
        for record in function.records.values_mut() {
            (record.in_columns, record.size) = (false, record.size.next_multiple_of(8));
        }
    }
    // The heap's objects stay there, and their frees wait.
    plan.lifetimes.changed.retain_mut(|(step, lifetime)| {
        if matches!(lifetime, Lifetime::NoFree | Lifetime::Released) {
            *lifetime = Lifetime::Deferred;
        }
        !matches!(lifetime, Lifetime::OnTape) || step.instruction.op() == Op::Alloca
    });
}
