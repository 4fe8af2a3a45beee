//! Which memory may be changed or freed by code that is not among the program's bodies, and until when.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Access, Action, Analysis, ObjectId, Origin, Step, WORLD};
use crate::ir::{ModRef, Op, Value};
use crate::known::declared::is_custom_allocation;
use crate::known::library::text::filled_from_file;
use crate::known::library::{Effect, is_stream_function};
use crate::model::limits::LONGEST_ADDRESS_CHAIN;
use crate::prepare::timeline::{Time, Timeline};

/// Each time is the last at which a call of some kind may run.
pub struct UnseenChanges<'a> {
    analysis: &'a Analysis,
    /// Library code changes what it is handed, and what it owns.
    library_call: Time,
    /// A routine that writes only numbers or text keeps nothing, so it changes an object only when it is handed that.
    last_handed: FxHashMap<ObjectId, Time>,
    /// Library code may be handed any of the memory that has no name.
    call_with_world: Time,
    /// Other code changes all that unseen code can reach.
    open_call: Time,
    /// An allocator of the program's, or unknown code that is handed memory, may change anything that has escaped.
    unbounded_call: Time,
    /// A custom rule may change more than its regions.
    custom_call: Time,
    given_to_rules: FxHashSet<ObjectId>,
    /// The calls of libraries that return a pointer.
    library_pointers: FxHashSet<Value>,
}

impl<'a> UnseenChanges<'a> {
    pub fn of(analysis: &'a Analysis, timeline: &Timeline) -> Self {
        let returns_pointer = |step: &&Step| {
            matches!(step.action, Action::Library(Effect::Inspect | Effect::Bookkeeping { .. }))
                && step.instruction.ty().is_pointer()
                && !step.instruction.callee_name().starts_with("llvm.")
        };
        let mut all = Self {
            analysis,
            library_call: 0,
            last_handed: FxHashMap::default(),
            call_with_world: 0,
            open_call: 0,
            unbounded_call: 0,
            custom_call: 0,
            given_to_rules: FxHashSet::default(),
            library_pointers: analysis.steps.iter().filter(returns_pointer).map(|step| step.instruction).collect(),
        };
        for &step in &analysis.steps {
            all.add(step, timeline.interval(step.body, step.instruction).last);
        }
        all
    }

    fn add(&mut self, step: Step, last: Time) {
        let (analysis, at) = (self.analysis, step.instruction);
        let raise = |time: &mut Time| *time = last.max(*time);
        let is_own = |pointer| {
            let mut origins = analysis.points_to.objects_of(pointer).map(|object| analysis.points_to.origin(object));
            origins.all(|origin| origin.is_own() || origin.is_read_only())
        };
        if matches!(step.action, Action::Atomic) || analysis.points_to.summary_of(at).is_some() {
            for object in at.operands().flat_map(|operand| analysis.points_to.objects_of(operand)) {
                raise(self.last_handed.entry(object).or_default());
            }
        }
        match step.action {
            Action::Ruled if let Some(outline) = analysis.outlines.of(at).filter(|outline| outline.rule.is_custom) => {
                let given = outline.call.arguments().into_iter().flat_map(|value| analysis.points_to.objects_of(value));
                let reached = analysis.points_to.reachable_from(given);
                if outline.rule.has_other_effects {
                    raise(&mut self.custom_call);
                    self.given_to_rules.extend(reached);
                }
            }
            _ if is_custom_allocation(at) => raise(&mut self.unbounded_call),
            Action::Unknown if filled_from_file(at).is_some_and(|buffers| buffers.into_iter().all(is_own)) => {
                raise(&mut self.library_call)
            }
            Action::Unknown | Action::Atomic | Action::Library(Effect::Bookkeeping { .. }) => {
                raise(&mut self.library_call);
                if self.may_be_handed_world(step) {
                    log::trace!("memory with no name may be changed by {}", at.line());
                    raise(&mut self.call_with_world);
                }
                let summary = analysis.points_to.summary_of(at);
                if summary.is_some_and(|summary| summary.outside.contains(ModRef::WRITE)) {
                    log::trace!("what unseen code reaches may be changed by {}", at.line());
                    raise(&mut self.open_call);
                }
                let mut handed = summary
                    .into_iter()
                    .flat_map(|summary| summary.written())
                    .filter(|passed| passed.value.ty().scalar().is_pointer());
                let is_writable = |object| !analysis.points_to.origin(object).is_read_only();
                if matches!(step.action, Action::Unknown)
                    && handed.any(|passed| analysis.points_to.objects_of(passed.value).any(is_writable))
                {
                    log::trace!("what has escaped may be changed by {}", at.line());
                    raise(&mut self.unbounded_call);
                }
            }
            // These change `errno`, and the state of streams.
            Action::Library(Effect::Inspect) if self.library_pointers.contains(&at) => {
                self.library_call = Time::MAX;
                let only_uses =
                    |user: &Value| user.op() == Op::Load || (user.op() == Op::Store && user.operand(0) != at);
                if at.callee_name() == "__errno_location" && !at.users().iter().all(only_uses) {
                    self.call_with_world = Time::MAX;
                }
            }
            _ => {}
        }
    }

    /// A row's function follows pointers only into what it owns. That of a stream changes nothing else.
    fn may_be_handed_world(&self, step: Step) -> bool {
        let (analysis, at) = (self.analysis, step.instruction);
        let is_users_world = |value: Value| {
            analysis.points_to.objects_of(value).any(|object| object == WORLD) && !self.is_of_library(value)
        };
        match step.action {
            Action::Atomic => is_users_world(at.operand(0)),
            Action::Library(_) if !analysis.is_inactive_call(step) => {
                !at.callee().is_some_and(is_stream_function)
                    && analysis.summary(at).written().any(|passed| is_users_world(passed.value))
            }
            _ => true,
        }
    }

    /// Whether a pointer may come from a library's result, from its object, or from a virtual base such as a stream's.
    fn is_of_library(&self, pointer: Value) -> bool {
        let (points_to, mut pending, mut seen) = (&self.analysis.points_to, vec![pointer], FxHashSet::default());
        while let Some(value) = pending.pop() {
            let is_exposed = |object: ObjectId| object != WORLD && !points_to.objects[object].exposed.is_empty();
            match value.op() {
                _ if !seen.insert(value) || seen.len() > LONGEST_ADDRESS_CHAIN => {}
                _ if self.library_pointers.contains(&value) || points_to.objects_of(value).any(is_exposed) => {
                    return true;
                }
                Op::Gep if self.analysis.finds_virtual_base(value) => return true,
                Op::Gep | Op::Load => pending.push(value.operand(0)),
                Op::Select | Op::Phi => pending.extend(value.operands()),
                _ => {}
            }
        }
        false
    }

    /// Whether code that cannot be seen may change or free, after `time`, what an instruction reaches.
    pub fn may_change_unseen(&self, step: Step, access: &Access, time: Time) -> bool {
        let (analysis, objects) = (self.analysis, &self.analysis.points_to.objects);
        let may_be_text = matches!(step.action, Action::Load | Action::Store) && access.size == 1;
        let world_changes = || {
            let is_of_library = || may_be_text || self.is_of_library(access.pointer);
            self.call_with_world > time || (self.library_call > time && is_of_library())
        };
        access.places.iter().any(|&(object, span)| {
            let (known, origin) = (&objects[object], objects[object].origin);
            let is_below_exposed = analysis.points_to.ancestors(object).any(|above| !objects[above].exposed.is_empty());
            let is_exposed = is_below_exposed || known.exposed.iter().any(|exposed| exposed.overlaps(span));
            let last_change = match self.last_handed.get(&object) {
                Some(&handed) if origin.is_own() && !known.is_walked && !analysis.is_outside(object) => handed,
                _ => self.library_call,
            };
            let has_escaped = analysis.escaped.contains(&object) && !analysis.outside.is_restricted(origin);
            origin == Origin::Exception
                || matches!(origin, Origin::Heap(site) if is_custom_allocation(site))
                || if object == WORLD { world_changes() } else { is_exposed && last_change > time }
                || (self.open_call > time && !origin.is_read_only() && analysis.is_outside(object))
                || (self.unbounded_call > time && (is_exposed || has_escaped) && !origin.is_read_only())
        })
    }

    fn changeable(&self, access: &Access) -> impl Iterator<Item = ObjectId> {
        access.objects().filter(|&object| !self.analysis.points_to.origin(object).is_read_only())
    }

    pub fn may_rules_change(&self, access: &Access, time: Time) -> bool {
        let is_reached = |object| self.analysis.escaped.contains(&object) || self.given_to_rules.contains(&object);
        self.custom_call > time && self.changeable(access).any(is_reached)
    }

    /// By unseen code, by custom rules, or by the caller between the sweeps.
    pub fn may_change(&self, step: Step, access: &Access, time: Time) -> bool {
        self.may_change_unseen(step, access, time)
            || self.may_rules_change(access, time)
            || access.objects().any(|object| self.analysis.is_foreign(object))
    }
}
