//! Which memory each instruction reads and writes, in which space, and in what order.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Subject;
use super::schedule::is_pure;
use super::stand_ins::nvvm_name;
use crate::analysis::{Action, Declared, ObjectId, Origin, WORLD};
use crate::ir::{Op, Value};
use crate::known::library::Effect;
use crate::prepare::LoopId;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Space {
    /// The thread's own variables.
    Local,
    Shared,
    /// Whatever the caller points to, and the module's variables.
    Global,
    Mixed,
}

/// One read or one write.
pub struct DeviceAccess {
    pub at: Value,
    /// `None` for code that cannot be seen.
    pub pointer: Option<Value>,
    pub objects: Vec<ObjectId>,
    pub space: Space,
    pub writes: bool,
    /// The place in `Cfg::instructions`.
    pub order: usize,
}

impl DeviceAccess {
    pub fn shares_object(&self, other: &Self) -> bool {
        self.objects.iter().any(|object| other.objects.contains(object))
    }
}

pub struct Memory<'a> {
    subject: &'a Subject<'a>,
    /// In order.
    pub touches: Vec<DeviceAccess>,
    reads: FxHashMap<Value, usize>,
}

impl<'a> Memory<'a> {
    pub fn of(subject: &'a Subject) -> Self {
        let (analysis, mut memory) =
            (subject.analysis, Self { subject, touches: Vec::new(), reads: FxHashMap::default() });
        for (order, &step) in analysis.steps.iter().enumerate() {
            let at = step.instruction;
            let (read, written) = analysis.points_to.accesses(step);
            let is_opaque = matches!(step.action, Action::Unknown | Action::Library(Effect::Bookkeeping { .. }))
                && !is_pure(at)
                && !nvvm_name(at).is_some_and(|_| at.arguments().iter().all(|value| !value.ty().is_pointer()));
            let pointers = match step.action {
                _ if subject.stand_ins.is_pattern(at) => continue,
                _ if is_opaque => [Some(None); 2],
                Action::Atomic => [Some(Some(at.operand(0))); 2],
                _ => [read, written].map(|access| access.map(|access| Some(access.pointer))),
            };
            for (pointer, writes) in pointers.into_iter().zip([false, true]).filter_map(|(p, w)| Some((p?, w))) {
                let mut objects: Vec<_> = match pointer {
                    Some(pointer) => analysis.points_to.objects_of(pointer).collect(),
                    None => analysis.escaped.iter().copied().collect(),
                };
                objects.extend(objects.is_empty().then_some(WORLD));
                memory.reads.extend((!writes).then_some((at, memory.touches.len())));
                memory.touches.push(DeviceAccess {
                    at,
                    pointer,
                    space: memory.space_of(&objects),
                    objects,
                    writes,
                    order,
                });
            }
        }
        memory
    }

    pub fn space_of(&self, objects: &[ObjectId]) -> Space {
        let space = |&object: &ObjectId| match self.subject.analysis.points_to.origin(object) {
            Origin::Stack(variable) if self.subject.stand_ins.shared.contains_key(&variable) => Space::Shared,
            Origin::Stack(_) => Space::Local,
            _ => Space::Global,
        };
        objects.iter().map(space).reduce(|a, b| if a == b { a } else { Space::Mixed }).unwrap_or(Space::Global)
    }

    pub fn read_by(&self, at: Value) -> Option<&DeviceAccess> {
        self.reads.get(&at).map(|&index| &self.touches[index])
    }

    pub fn writes(&self) -> impl Iterator<Item = &DeviceAccess> {
        self.touches.iter().filter(|touch| touch.writes)
    }

    /// The instruction that makes one of the function's own variables.
    pub fn variable(&self, object: ObjectId) -> Option<Value> {
        if let Origin::Stack(variable) = self.subject.analysis.points_to.origin(object) { Some(variable) } else { None }
    }

    fn may_be_one(&self, first: ObjectId, second: ObjectId) -> bool {
        let analysis = self.subject.analysis;
        let is_constant = |object| matches!(analysis.points_to.origin(object), Origin::Global(global) if global.is_constant_variable());
        analysis.may_alias(first, second) && !is_constant(first) && !is_constant(second)
    }

    pub fn may_alias(&self, first: &DeviceAccess, second: &DeviceAccess) -> bool {
        let may_share_type = Declared::of(first.at).may_alias(Declared::of(second.at));
        let may_meet =
            |&x: &ObjectId| second.objects.iter().any(|&y| x == y || (may_share_type && self.may_be_one(x, y)));
        first.objects.iter().any(may_meet)
    }

    /// The innermost loop around both.
    pub fn common_loop(&self, first: Value, second: Value) -> Option<LoopId> {
        let cfg = self.subject.cfg();
        cfg.nest(cfg.scope_of(first)).find(|&id| cfg.contains(id, second.block()))
    }

    /// The writes, of this thread or of another, that may replace what was read.
    pub fn overwrites<'b>(&'b self, read: &'b DeviceAccess) -> impl Iterator<Item = &'b DeviceAccess> {
        let may_follow =
            |write: &&DeviceAccess| write.order >= read.order || self.common_loop(read.at, write.at).is_some();
        self.writes().filter(may_follow).filter(|write| self.may_alias(read, write))
    }

    /// The variables whose writes a replay can repeat. `is_lasting` says whether a read gives the same again.
    pub fn replayable_variables(&self, is_lasting: impl Fn(&DeviceAccess) -> bool) -> FxHashSet<ObjectId> {
        let analysis = self.subject.analysis;
        let mut found: FxHashSet<_> = analysis
            .points_to
            .objects
            .indices()
            .filter(|&object| self.space_of(&[object]) == Space::Local && !analysis.escaped.contains(&object))
            .collect();
        loop {
            let is_kept = |touch: &DeviceAccess| touch.objects.iter().all(|object| found.contains(object));
            let can_be_repeated = |write: &DeviceAccess| {
                let source = self.read_by(write.at).filter(|_| self.subject.cfg().scope_of(write.at).is_some());
                is_kept(write)
                    && matches!(write.at.op(), Op::Store | Op::Call)
                    && source.is_none_or(|source| is_kept(source) || is_lasting(source))
            };
            let lost: Vec<_> =
                self.writes().filter(|write| !can_be_repeated(write)).flat_map(|write| &write.objects).collect();
            if lost.into_iter().filter(|object| found.remove(object)).count() == 0 {
                return found;
            }
        }
    }
}
