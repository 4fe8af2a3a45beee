//! Which of a ruled call's inputs are still there when its reverse runs.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::ruled::Outline;
use crate::analysis::{Access, Action, ObjectId, Step};
use crate::ir::Value;
use crate::linear::Operation;
use crate::plan::Planner;
use crate::plan::overwrites::WriteId;

/// Memory that the reverse of a ruled call may read.
struct Reread<'a> {
    outline: &'a Outline,
    parameter: usize,
    load: Step,
    access: Access,
}

impl Planner<'_> {
    fn rereads(&self) -> Vec<Reread<'_>> {
        let mut found = Vec::new();
        for (body, linear) in self.linearised.bodies.iter_enumerated() {
            for entry in linear.operations() {
                let Operation::Ruled(call) = &entry.operation else { continue };
                found.extend(call.outline.regions().filter(|(region, _)| region.rereads).map(|(region, ghost)| {
                    Reread {
                        outline: &call.outline,
                        parameter: region.parameter,
                        load: Step {
                            instruction: ghost.load.expect("what is read again is read"),
                            body,
                            action: Action::Load,
                        },
                        access: self.analysis.ghost_access(ghost),
                    }
                }));
            }
        }
        found
    }

    /// A custom rule is not told what will be overwritten, so that is put back for it.
    pub(in crate::plan) fn writes_to_undo_for_rules(&self) -> Vec<WriteId> {
        let custom = self.rereads().into_iter().filter(|reread| reread.outline.rule.is_custom);
        let writes = custom.filter_map(|reread| self.overwrites.later_listed_writes(reread.load, &reread.access));
        writes.flatten().filter(|&write| self.overwrites.can_be_undone(write)).collect()
    }

    /// For each call, a bit for each parameter whose memory lasts. Adds what the rules will read to `kept`.
    pub(in crate::plan) fn lasting_inputs(&self, kept: &mut FxHashSet<ObjectId>) -> FxHashMap<Value, u64> {
        let mut lasting = FxHashMap::default();
        for Reread { outline, parameter, load, access } in self.rereads() {
            let is_unchanged = || self.overwrites.later_writes(load, &access).is_some_and(|all| all.is_empty());
            if outline.rule.is_custom {
                kept.extend(access.objects());
            } else if self.options.reload && !access.places.is_empty() && is_unchanged() {
                *lasting.entry(outline.call).or_default() |= 1 << parameter;
                kept.extend(access.objects());
            }
        }
        lasting
    }
}
