//! The values that the reverse of a function reads.

use index_vec::IndexVec;

use crate::ir::{Block, Value};
use crate::linear::{Entry, Operation};
use crate::model::Schedule;
use crate::plan::{FunctionPlan, Fusion, Planner, Way};
use crate::prepare::BodyId;
use crate::prepare::timeline::Time;

/// A value that the reverse sweep reads, and where.
#[derive(Clone, Copy)]
pub struct Need {
    pub value: Value,
    pub block: Block,
    pub time: Time,
}

impl Planner<'_> {
    fn need(&self, value: Value, before: Value) -> Need {
        Need { value, block: before.block(), time: self.timeline.time_before(before) }
    }

    pub(in crate::plan) fn operation_needs(&self, body: BodyId) -> Vec<Need> {
        let tape = self.linearised.bodies[body].tape();
        let needs = |entry: &Entry| {
            // What undoes a write reads its operands while memory is still as the write left it.
            let at = if let Operation::Restore { write, .. } = entry.operation {
                write.next().unwrap_or(write)
            } else {
                entry.before
            };
            entry.operation.reads(tape).into_iter().map(move |value| self.need(value, at))
        };
        self.entries(body).flat_map(needs).collect()
    }

    pub(in crate::plan) fn all_needs(
        &self,
        body: BodyId,
        functions: &IndexVec<BodyId, FunctionPlan>,
        fusion: Option<&Fusion>,
    ) -> Vec<Need> {
        let (mut needs, route) = (self.operation_needs(body), &functions[body].route);
        for &call in self.linearised.bodies[body].calls.keys() {
            let Some(callee) = self.analysis.program.callee_of(call) else { continue };
            let inputs = self.linearised.bodies[body].passed_by(call);
            // The callee's writes are undone after its inputs are read.
            let time = self.timeline.end_of(call);
            needs.extend(functions[callee].inputs.iter().map(|&index| Need {
                value: inputs[index],
                block: call.block(),
                time,
            }));
        }
        let on_entry = |value, block| Need { value, block, time: self.timeline.block(block).first - 1 };
        for (&block, way) in &route.ways {
            if let Way::Choose { selector, .. } = way {
                needs.push(on_entry(*selector, block));
            }
        }
        for (&id, iterations) in route.loops.iter().filter(|(_, iterations)| iterations.schedule != Schedule::Fused) {
            let exits = self.analysis.program.bodies[body].cfg.loops[id]
                .exits
                .iter()
                .map(|exit| exit.1)
                .filter(|&exit| route.enters_loops_at(exit));
            needs.extend(
                exits.map(|exit| on_entry(iterations.last.unwrap_or_else(|| iterations.at_exit[&exit].0), exit)),
            );
        }
        let cfg = &self.analysis.program.bodies[body].cfg;
        for (&id, reversal) in &functions[body].reversals {
            needs.extend(reversal.condition.map(|condition| on_entry(condition, cfg.loops[id].header)));
        }
        if let Some(fusion) = fusion {
            let values = fusion
                .known
                .sums
                .iter()
                .map(|sum| sum.1)
                .chain(fusion.outer.values().chain(fusion.known.seeds.values()).copied())
                .chain([fusion.known.is_bypassed]);
            needs.extend(values.map(|value| on_entry(value, cfg.loops[fusion.id].header)));
        }
        let is_in_scope = |need: &Need| cfg.scope_of(need.value).is_none_or(|id| cfg.contains(id, need.block));
        assert!(needs.iter().all(is_in_scope), "a value is needed outside its loop");
        needs
    }
}
