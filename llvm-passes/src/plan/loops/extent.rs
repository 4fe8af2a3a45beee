//! Everything that runs inside one loop or one call, and what becomes of the objects that it allocates.

use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use crate::analysis::{Action, ObjectId, Step};
use crate::ir::{Op, Value};
use crate::known::library::Effect;
use crate::linear::Entry;
use crate::plan::Planner;
use crate::prepare::{BodyId, LoopId, Program};

pub struct Extent {
    pub body: BodyId,
    /// `None` for a whole call of a recursive body.
    pub id: Option<LoopId>,
    /// The bodies that it calls, directly or not.
    pub callees: IndexSet<BodyId>,
    pub steps: Vec<Step>,
    /// Objects that are made and given up within an iteration.
    pub local: FxHashSet<ObjectId>,
    /// Objects that it makes, and that may outlive their iteration.
    pub carried: IndexSet<ObjectId>,
    /// Older variables that only the loop uses, and that each iteration starts by filling.
    pub renewed: FxHashSet<ObjectId>,
}

impl Extent {
    /// Whether a loop, or with `None` a function's code outside its loops, runs as a part of it.
    pub fn holds(&self, program: &Program, body: BodyId, id: Option<LoopId>) -> bool {
        self.callees.contains(&body)
            || (self.body == body && program.bodies[body].cfg.nest(id).any(|at| Some(at) == self.id))
    }
}

impl Planner<'_> {
    /// `None` if the loop can run again inside itself.
    pub(in crate::plan) fn extent(&self, body: BodyId, id: LoopId) -> Option<Extent> {
        let (cfg, points_to) = (&self.analysis.program.bodies[body].cfg, &self.analysis.points_to);
        let mut steps = self.analysis.steps_in(body, id).to_vec();
        let is_outer =
            |value: &Value| !value.is_instruction() || !cfg.is_live(value.block()) || !cfg.contains(id, value.block());
        let given = steps.iter().flat_map(|step| step.instruction.operands()).filter(is_outer);
        let exits = cfg.loops[id].exits.iter().flat_map(|exit| exit.1.phis());
        let crossing: Vec<_> = given.chain(cfg.loops[id].header.phis()).chain(exits).collect();

        let callees = self.add_callees(&mut steps);
        let made: IndexSet<_> = steps.iter().filter_map(|step| points_to.made_by(step.instruction)).collect();
        let is_older = |object: &ObjectId| !made.contains(object) && !self.is_made_later(*object, body, id);
        let mut renewed = self.filled_first(body, id);
        let seen = loop {
            let older = points_to.objects.indices().filter(|object| is_older(object) && !renewed.contains(object));
            let is_renewed = |value: &&Value| {
                value.op() != Op::Phi && points_to.objects_of(**value).all(|object| renewed.contains(&object))
            };
            let given =
                crossing.iter().filter(|value| !is_renewed(value)).flat_map(|&value| points_to.objects_of(value));
            let seen = points_to.reachable_from(older.chain(given));
            if renewed.is_disjoint(&seen) {
                break seen;
            }
            renewed.retain(|object| !seen.contains(object));
        };
        let (carried, local): (Vec<_>, Vec<_>) = made.into_iter().partition(|object| seen.contains(object));
        let (local, carried) = (local.into_iter().collect(), carried.into_iter().collect());
        (!callees.contains(&body)).then_some(Extent { body, id: Some(id), callees, steps, local, carried, renewed })
    }

    /// An object that a call is handed counts as carried, although a call further up may have made it.
    pub(in crate::plan) fn extent_of_call(&self, body: BodyId) -> Extent {
        let (known, points_to) = (&self.analysis.program.bodies[body], &self.analysis.points_to);
        let mut steps = self.analysis.steps_of(body).to_vec();
        let own = steps.len();
        let callees = self.add_callees(&mut steps);
        if callees.contains(&body) {
            steps.drain(..own);
        }
        let made: IndexSet<_> = steps.iter().filter_map(|step| points_to.made_by(step.instruction)).collect();
        let crossing = known.function.parameters().into_iter().chain(known.result());
        let older = points_to.objects.indices().filter(|object| !made.contains(object));
        let seen = points_to.reachable_from(older.chain(crossing.flat_map(|value| points_to.objects_of(value))));
        let (carried, local): (Vec<_>, Vec<_>) = made.into_iter().partition(|object| seen.contains(object));
        let (local, carried) = (local.into_iter().collect(), carried.into_iter().collect());
        Extent { body, id: None, callees, steps, local, carried, renewed: FxHashSet::default() }
    }

    /// Adds the steps of all that some steps call, and gives those bodies.
    fn add_callees(&self, steps: &mut Vec<Step>) -> IndexSet<BodyId> {
        let (mut callees, mut next) = (IndexSet::new(), 0);
        while let Some(step) = steps.get(next) {
            if let Action::Call(callee) = step.action
                && callees.insert(callee)
            {
                steps.extend(self.analysis.steps_of(callee));
            }
            next += 1;
        }
        callees
    }

    /// The variables that a loop fills whole before any other use of their addresses, all of which are in it.
    fn filled_first(&self, body: BodyId, id: LoopId) -> FxHashSet<ObjectId> {
        let (cfg, points_to) = (&self.analysis.program.bodies[body].cfg, &self.analysis.points_to);
        let filled = |step: &Step| {
            let (fill, variable) = (step.instruction, step.instruction.operand(0));
            let object = points_to.made_by(variable).filter(|_| variable.op() == Op::Alloca)?;
            let (mut pending, size) = (variable.users(), points_to.objects[object].size?);
            while let Some(user) = pending.pop() {
                let follows = || {
                    cfg.contains(id, user.block())
                        && cfg.analyses.dominates(fill.block(), user.block())
                        && self.timeline.time(user) >= self.timeline.time(fill)
                };
                match user.op() {
                    _ if !cfg.is_live(user.block()) || !self.originals.contains(&user) => {}
                    Op::Gep => pending.extend(user.users()),
                    _ if follows() => {}
                    _ => return None,
                }
            }
            (fill.operand(2).as_integer() == Some(size as i64) && !self.analysis.escaped.contains(&object))
                .then_some(object)
        };
        self.analysis
            .steps_in(body, id)
            .iter()
            .filter(|step| matches!(step.action, Action::Library(Effect::Fill)))
            .filter_map(filled)
            .collect()
    }

    /// What is allocated only after a loop can hold nothing from it that did not leave by another way.
    fn is_made_later(&self, object: ObjectId, body: BodyId, id: LoopId) -> bool {
        let Some(site) = self.analysis.points_to.origin(object).site() else { return false };
        let program = &self.analysis.program;
        let end = self.timeline.interval(body, program.bodies[body].cfg.loops[id].latch.terminator()).last;
        self.timeline.interval(program.body_of(site), site).first > end
    }

    pub(in crate::plan) fn entries_in(&self, extent: &Extent) -> Vec<&Entry> {
        let cfg = &self.analysis.program.bodies[extent.body].cfg;
        let own = self
            .entries(extent.body)
            .filter(|entry| extent.id.is_some_and(|id| cfg.contains(id, entry.before.block())));
        own.chain(extent.callees.iter().flat_map(|&callee| self.entries(callee))).collect()
    }
}
