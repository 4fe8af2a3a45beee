//! Which writes may replace what a load has read.

use std::cell::RefCell;
use std::rc::Rc;

use index_vec::IndexVec;
use rustc_hash::{FxHashMap, FxHashSet};

use super::unseen::UnseenChanges;
use crate::analysis::{Access, Action, Analysis, Declared, ObjectId, Step};
use crate::ir::{Op, Value};
use crate::model::limits::{LONGEST_ADDRESS_CHAIN, MOST_LATER_WRITES};
use crate::prepare::timeline::{Interval, Time, Timeline};

index_vec::define_index_type! {
    /// An instruction that writes memory.
    pub struct WriteId = u32;
    DISPLAY_FORMAT = "write {}";
}

pub struct Write {
    pub step: Step,
    pub access: Access,
    declared: Declared,
    last: Time,
    /// For a write to an object that this call of the function made: while that may happen.
    while_fresh: Option<Interval>,
    /// Whether other threads may see it before their region ends.
    is_published: bool,
}

pub struct Overwrites<'a> {
    pub(super) analysis: &'a Analysis,
    pub(super) timeline: &'a Timeline<'a>,
    pub writes: IndexVec<WriteId, Write>,
    /// Latest first.
    by_object: FxHashMap<ObjectId, Vec<WriteId>>,
    to_outside: Vec<WriteId>,
    unseen: UnseenChanges<'a>,
    loads: FxHashMap<Value, Step>,
    known: RefCell<FxHashMap<Value, Option<Rc<[WriteId]>>>>,
}

impl<'a> Overwrites<'a> {
    pub fn of(analysis: &'a Analysis, timeline: &'a Timeline<'a>) -> Self {
        let (writes, by_object, to_outside, loads, known) = Default::default();
        let unseen = UnseenChanges::of(analysis, timeline);
        let mut all = Self { analysis, timeline, writes, by_object, to_outside, unseen, loads, known };
        for &step in &analysis.steps {
            let last = timeline.interval(step.body, step.instruction).last;
            match (step.action, analysis.points_to.accesses(step).1) {
                (_, Some(access)) => {
                    let end = all.end_of_sharing(step, &access);
                    let (last, is_published) = (last.max(end.unwrap_or(0)), end.is_some());
                    let while_fresh = all.freshness(step, access.pointer).filter(|_| !is_published);
                    let declared = Declared::of(step.instruction);
                    all.writes.push(Write { step, access, declared, last, while_fresh, is_published });
                }
                (Action::Load, _) => _ = all.loads.insert(step.instruction, step),
                _ => {}
            }
        }
        all.writes.sort_by_key(|write| std::cmp::Reverse(write.last));
        for (id, write) in all.writes.iter_enumerated() {
            for object in write.access.objects() {
                all.by_object.entry(object).or_default().push(id);
            }
            all.to_outside
                .extend(write.access.objects().any(|object| analysis.escaped.contains(&object)).then_some(id));
        }
        all
    }

    /// Threads that meet may be anywhere in their region, so one's write may follow any load of another.
    fn end_of_sharing(&self, write: Step, access: &Access) -> Option<Time> {
        let (teams, bodies) = (&self.analysis.teams, &self.analysis.program.bodies);
        let regions = teams.synchronised_regions(write.body).filter(|_| !teams.are_private(access.objects()));
        regions.map(|region| self.timeline.interval(region, bodies[region].cfg.exit.terminator()).last).max()
    }

    /// The one allocation that a pointer comes from, without passing round a loop that repeats it.
    fn freshness(&self, write: Step, pointer: Value) -> Option<Interval> {
        let cfg = &self.analysis.program.bodies[write.body].cfg;
        let (mut pending, mut seen, mut roots, mut loops) =
            (vec![pointer], FxHashSet::default(), Vec::new(), Vec::new());
        while let Some(value) = pending.pop() {
            match value.op() {
                _ if value.is_zero() || value.is_undefined() || !seen.insert(value) => {}
                _ if seen.len() > LONGEST_ADDRESS_CHAIN || (value.is_instruction() && !cfg.is_live(value.block())) => {
                    return None;
                }
                Op::Gep => pending.push(value.operand(0)),
                Op::Select => pending.extend(value.operands().skip(1)),
                Op::Phi => {
                    loops.extend(cfg.loop_headed_by(value.block()));
                    pending.extend(value.operands());
                }
                _ => roots.push(value),
            }
        }
        let [root] = roots[..] else { return None };
        let is_allocation = self.analysis.points_to.made_by(root).is_some();
        let at = write.instruction;
        // A write after the allocating loop is to its last object, which any load since may have read.
        if !is_allocation
            || loops.iter().any(|&id| cfg.contains(id, root.block()))
            || !cfg.loops_left(root.block(), at.block()).is_empty()
        {
            return None;
        }
        let last = self.timeline.extend(write.body, self.timeline.time(at), at.block(), root.block());
        Some(Interval { first: self.timeline.time(root), last })
    }

    fn may_hit(&self, write: &Write, load: Step, access: &Access) -> bool {
        self.analysis.may_overlap((access, Declared::of(load.instruction)), (&write.access, write.declared))
            && write
                .while_fresh
                .is_none_or(|window| self.timeline.may_run_within(load.body, load.instruction, write.step.body, window))
    }

    /// Whether what an instruction reads or writes may change later, by any means but the writes that are listed.
    pub fn is_changed_otherwise(&self, step: Step, access: &Access) -> bool {
        self.unseen.may_change(step, access, self.timeline.interval(step.body, step.instruction).first)
    }

    /// The same, by code that cannot be seen.
    pub fn is_changed_unseen(&self, step: Step, access: &Access) -> bool {
        self.unseen.may_change_unseen(step, access, self.timeline.interval(step.body, step.instruction).first)
    }

    /// The same, by a custom rule.
    pub fn is_changed_by_rules(&self, step: Step, access: &Access) -> bool {
        self.unseen.may_rules_change(access, self.timeline.interval(step.body, step.instruction).first)
    }

    /// The writes that may replace a load's value later. `None` if it can never be read again.
    pub fn after(&self, load: Value) -> Option<Rc<[WriteId]>> {
        self.known.borrow_mut().entry(load).or_insert_with(|| self.find(load)).clone()
    }

    fn find(&self, load: Value) -> Option<Rc<[WriteId]>> {
        let step = *self.loads.get(&load).filter(|_| load.is_plain_access())?;
        let access = self.analysis.points_to.accesses(step).0.filter(|access| !access.places.is_empty())?;
        self.later_writes(step, &access).map(Rc::from)
    }

    /// Whether a load would have read the same at an earlier time, which is outside any loop.
    pub fn is_unchanged_since(&self, load: Value, time: Time) -> bool {
        let Some(&step) = self.loads.get(&load).filter(|_| load.is_plain_access()) else { return false };
        let Some(access) = self.analysis.points_to.accesses(step).0 else { return false };
        let is_before = |write: &Write| {
            self.timeline.interval(write.step.body, write.step.instruction).first < self.timeline.time(load)
        };
        let mut between = self.writes.iter().take_while(|write| write.last >= time).filter(|write| is_before(write));
        let is_older = |object| !self.analysis.points_to.origin(object).is_own();
        access.objects().all(is_older)
            && !self.unseen.may_change(step, &access, time - 1)
            && !between.any(|write| self.may_hit(write, step, &access))
    }

    /// The writes that may later replace what an instruction reads. `None` if they cannot be listed.
    pub fn later_writes(&self, step: Step, access: &Access) -> Option<Vec<WriteId>> {
        (!self.is_changed_otherwise(step, access)).then(|| self.later_listed_writes(step, access))?
    }

    /// The same, leaving out code that cannot be seen.
    pub fn later_listed_writes(&self, step: Step, access: &Access) -> Option<Vec<WriteId>> {
        let first = self.timeline.interval(step.body, step.instruction).first;
        let is_outside = access.objects().any(|object| self.analysis.escaped.contains(&object));
        let lists = access
            .objects()
            .filter_map(|object| self.by_object.get(&object))
            .chain(is_outside.then_some(&self.to_outside));
        let later = lists.flat_map(|list| list.iter().copied().take_while(|&id| self.writes[id].last > first));
        let mut found: Vec<_> = later.take(MOST_LATER_WRITES).collect();
        if found.len() == MOST_LATER_WRITES {
            return None;
        }
        found.sort_unstable();
        found.dedup();
        found.retain(|&id| self.may_hit(&self.writes[id], step, access));
        Some(found)
    }

    pub fn objects_read_by(&self, load: Value) -> Vec<ObjectId> {
        self.analysis.points_to.accesses(self.loads[&load]).0.map_or(Vec::new(), |access| access.objects().collect())
    }

    pub fn can_be_undone(&self, id: WriteId) -> bool {
        let write = &self.writes[id];
        let at = write.step.instruction;
        let is_plain = if at.op() == Op::Store { at.is_plain_access() } else { at.operand(3).is_zero() };
        is_plain
            && !write.is_published
            && !write.access.objects().any(|object| self.analysis.is_foreign(object))
            && !self.unseen.may_change_unseen(
                write.step,
                &write.access,
                self.timeline.interval(write.step.body, at).first,
            )
    }

    pub fn is_seen_by_caller(&self, id: WriteId) -> bool {
        self.writes[id].access.objects().any(|object| self.analysis.escaped.contains(&object))
    }
}
