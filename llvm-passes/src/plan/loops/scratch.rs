//! Finds arrays that are made before a loop of the root, and pass nothing from one iteration to the next.
//!
//! Either an iteration starts by filling the whole array, or it writes before it reads and always writes
//! the same elements. A read then sees this iteration's data, or data that the loop never changes.

use rustc_hash::FxHashSet;

use crate::analysis::action::inputs;
use crate::analysis::{Action, ObjectId, Step};
use crate::ir::{Block, Op, Value};
use crate::known::library::Effect;
use crate::plan::Planner;
use crate::plan::values::cut::arithmetic_cost;
use crate::prepare::{Cfg, LoopId, ROOT};

/// Tests that values are the same in every iteration of `inner`, and of the loops around it up to `outer`.
struct Steadiness<'a, 'b> {
    planner: &'a Planner<'b>,
    cfg: &'a Cfg,
    outer: LoopId,
    inner: LoopId,
    assumed: FxHashSet<Value>,
}

impl Planner<'_> {
    pub(in crate::plan) fn is_scratch(&self, object: ObjectId, id: LoopId) -> bool {
        let (cfg, points_to) = (&self.analysis.program.bodies[ROOT].cfg, &self.analysis.points_to);
        let Some(site) = points_to.origin(object).site() else { return false };
        let start = self.timeline.of_loop(ROOT, id).first;
        let is_made_once = !self.timeline.repeats(self.analysis.program.body_of(site), site);
        if !is_made_once || self.analysis.escaped.contains(&object) {
            return false;
        }
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        let ahead = cfg.reached_from(vec![cfg.loops[id].header], None);
        let is_ahead = |step: &&Step| match step.body {
            ROOT => ahead.contains(&step.instruction.block()),
            body => self.timeline.interval(body, step.instruction).last >= start,
        };
        for &step in self.analysis.steps.iter().filter(is_ahead) {
            let (at, (read, written)) = (step.instruction, points_to.accesses(step));
            let is_seen = read.is_some() || written.is_some() || matches!(step.action, Action::Library(Effect::Free));
            let [read, written] =
                [read, written].map(|access| access.filter(|access| access.objects().any(|other| other == object)));
            let is_given = || at.arguments().iter().any(|&given| points_to.objects_of(given).any(|o| o == object));
            let is_inside = step.body == ROOT && cfg.contains(id, at.block());
            if (!is_inside && (read.is_some() || written.is_some())) || (!is_seen && at.is_call() && is_given()) {
                return false;
            }
            reads.extend(read.map(|_| at));
            writes.extend(written.map(|access| (at, access.pointer)));
        }
        let all: Vec<_> = reads.iter().copied().chain(writes.iter().map(|write| write.0)).collect();
        let is_before = |first: Value, second: Value| self.timeline.time(first) < self.timeline.time(second);
        let fills_first = |&(write, pointer): &(Value, Value)| {
            let precedes = |&at: &Value| is_before(write, at) && cfg.analyses.dominates(write.block(), at.block());
            pointer == site
                && !reads.contains(&write)
                && all.iter().filter(|&&at| at != write).all(precedes)
                && self.fills_all(write, site)
        };
        if writes.iter().any(fills_first) {
            return true;
        }
        let holds_all = |&inner: &LoopId| all.iter().all(|at| cfg.contains(inner, at.block()));
        let Some(inner) = all.first().and_then(|at| cfg.nest(cfg.scope_of(*at)).find(holds_all)) else { return false };
        let ends_before = |write: Value, read: Value| {
            is_before(write, read)
                && cfg.nest(cfg.scope_of(write)).find(|&at| cfg.contains(at, read.block())) == Some(inner)
        };
        let mut steadiness = Steadiness { planner: self, cfg, outer: id, inner, assumed: FxHashSet::default() };
        writes.iter().all(|&(write, pointer)| {
            reads.iter().all(|&read| ends_before(write, read))
                && steadiness.of_value(pointer)
                && (write.op() == Op::Store || steadiness.of_value(write.operand(2)))
                && steadiness.of_way_to(write.block())
        })
    }

    fn fills_all(&self, write: Value, site: Value) -> bool {
        let Some(&made) = self.analysis.steps.iter().find(|step| step.instruction == site) else { return false };
        let analyses = &self.analysis.program.bodies[ROOT].cfg.analyses;
        write.is_call() && analyses.is_product(write.operand(2), &made.size_factors())
    }
}

impl Steadiness<'_, '_> {
    fn of_value(&mut self, value: Value) -> bool {
        let cfg = self.cfg;
        if !value.is_instruction() || !cfg.contains(self.outer, value.block()) || !self.assumed.insert(value) {
            return true;
        }
        let is_determined = match value.op() {
            Op::Phi => {
                let is_inside =
                    cfg.contains(self.inner, value.block()) && value.block() != cfg.loops[self.inner].header;
                is_inside && self.of_way_to(value.block())
            }
            Op::Load => self.planner.overwrites.after(value).is_some_and(|writes| writes.is_empty()),
            _ => arithmetic_cost(self.planner, value).is_some(),
        };
        let operands =
            if matches!(value.op(), Op::Phi | Op::Load) { value.operands().collect() } else { inputs(value) };
        is_determined && operands.into_iter().all(|operand| self.of_value(operand))
    }

    /// Whether every branch from the top of `inner` to a block goes the same way each time.
    fn of_way_to(&mut self, block: Block) -> bool {
        let (cfg, mut pending, mut seen) = (self.cfg, vec![block], FxHashSet::default());
        while let Some(block) = pending.pop() {
            if block != cfg.loops[self.inner].header {
                pending.extend(cfg.predecessors(block).into_iter().filter(|&earlier| seen.insert(earlier)));
            }
        }
        seen.into_iter().all(|fork| {
            let ways = cfg.successors(fork).len();
            ways == 1 || fork.condition().is_some_and(|condition| self.of_value(condition))
        })
    }
}
