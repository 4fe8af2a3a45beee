//! Which of a ruled call's inputs are still there when its reverse runs.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Planner;
use crate::analysis::{Action, ObjectId, Step};
use crate::ir::Value;
use crate::linear::Operation;

impl Planner<'_> {
    /// For each call, a bit for each parameter whose memory lasts. Adds those objects to `kept`.
    pub(super) fn lasting_inputs(&self, kept: &mut FxHashSet<ObjectId>) -> FxHashMap<Value, u64> {
        let mut lasting = FxHashMap::default();
        for (body, linear) in self.linearised.bodies.iter().enumerate() {
            for entry in linear.operations() {
                let Operation::Ruled(call) = &entry.operation else { continue };
                for (region, ghost) in call.outline.regions().filter(|(region, _)| region.rereads) {
                    let instruction = ghost.load.expect("what is read again is read");
                    let access = self.analysis.ghost_access(ghost);
                    let writes =
                        self.overwrites.later_writes(Step { instruction, body, action: Action::Load }, &access);
                    if self.options.reload && !access.places.is_empty() && writes.is_some_and(|all| all.is_empty()) {
                        *lasting.entry(call.outline.call).or_default() |= 1 << region.parameter;
                        kept.extend(access.objects());
                    }
                }
            }
        }
        lasting
    }
}
