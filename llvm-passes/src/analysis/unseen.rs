//! What code that cannot be seen may do to active data, by the summaries of its calls.
//!
//! Such a call is refused if a derivative could pass through it. One that is declared inactive passes none, but its
//! writes must end the derivatives that they replace. So its body is opened, or else the memory is *watched*.

use rustc_hash::FxHashSet;

use super::refusals::{named_by, unseen_code};
use super::summary::{Passed, Summary};
use super::{Action, Analysis, Channels, ObjectId, Origin, Span, Step, WORLD};
use crate::ir::{Function, ModRef, Op, Value, demangle, shortened};
use crate::known::declared::{is_inactive, is_solver};
use crate::known::library::effect_of;
use crate::model::{Diagnostic, Kind};

impl Analysis {
    pub fn summary(&self, call: Value) -> &Summary {
        self.points_to.summary_of(call).expect("it was summarised")
    }

    pub fn is_varied(&self, value: Value) -> bool {
        self.varied.of(value).intersects(Channels::FLOATS)
    }

    fn is_active_object(&self, object: ObjectId) -> bool {
        self.points_to.origin(object).is_shadowed_by_caller() || self.varied.objects.contains_key(&object)
    }

    /// Follows pointers, and goes from callbacks to the globals that they name.
    pub(super) fn reached_through(&self, start: impl Iterator<Item = ObjectId>) -> FxHashSet<ObjectId> {
        let mut reached = self.points_to.reachable_from(start);
        let callback = |&object: &ObjectId| match self.points_to.origin(object) {
            Origin::Function(function) => Some(function.value()),
            _ => None,
        };
        let named = named_by(reached.iter().filter_map(callback).collect());
        let globals = named.into_iter().filter_map(|global| self.points_to.find(Origin::Global(global)));
        reached.extend(self.points_to.reachable_from(globals));
        let private =
            |&object: &ObjectId| self.points_to.find(self.outside.private_memory(self.points_to.origin(object))?);
        reached.extend(reached.iter().filter_map(private).collect::<Vec<_>>());
        reached
    }

    pub(super) fn leads_to_active_data(&self, start: impl Iterator<Item = ObjectId>) -> bool {
        self.reached_through(start).into_iter().any(|object| self.is_active_object(object))
    }

    /// Whether unseen code can reach an object without being handed it.
    pub fn is_outside(&self, object: ObjectId) -> bool {
        self.reached_unasked().contains(&object)
    }

    fn reached_unasked(&self) -> &FxHashSet<ObjectId> {
        self.reached_unasked.get_or_init(|| {
            let is_known = |&object: &ObjectId| {
                self.points_to.objects[object].is_kept
                    || self.outside.is_known_to_unseen_code(self.points_to.origin(object))
            };
            self.reached_through(self.points_to.objects.indices().filter(is_known))
        })
    }

    fn objects_of_arguments<'a>(&self, arguments: impl Iterator<Item = &'a Passed>) -> Vec<ObjectId> {
        let mut objects = Vec::new();
        for passed in arguments {
            let targets = self.points_to.objects_of(passed.value);
            objects.extend(targets.filter(|&object| passed.is_address_of(self.points_to.origin(object))));
        }
        objects
    }

    /// Whether a call is plainly given active data: floats, or pointers that lead to them.
    pub(super) fn is_given_active_data(&self, call: Value) -> bool {
        let summary = self.summary(call);
        let is_float = |value: Value| value.ty().float_kind().is_some() || value.op() == Op::BitCast;
        // A library's own variables are another way to hand it a pointer, which `std::call_once` takes.
        let is_foreign = |origin| matches!(origin, Origin::Global(global) if global.initializer().is_none());
        let foreign = self.points_to.objects.iter().filter(|object| is_foreign(object.origin));
        let left = foreign.flat_map(|object| object.cells.iter()).flat_map(|cell| cell.fact.objects());
        let start =
            self.objects_of_arguments(summary.arguments.iter()).into_iter().chain(left.filter(|&at| at != WORLD));
        summary.arguments.iter().any(|passed| is_float(passed.value) && self.is_varied(passed.value))
            || self.leads_to_active_data(start)
    }

    /// Whether anything that a call returns or writes may reach an active output, as a float.
    fn has_wanted_output(&self, call: Value, summary: &Summary) -> bool {
        let is_wanted = |&object: &ObjectId| {
            !self.points_to.origin(object).is_read_only()
                && self.wanted.within(object, Span::EVERYTHING).intersects(Channels::FLOATS)
        };
        let written = self.objects_of_arguments(summary.written()).into_iter().chain(self.points_to.objects_of(call));
        let returns_floats = self.wanted.of(call).intersects(Channels::FLOATS) && !call.ty().is_pointer();
        returns_floats
            || self.reached_through(written).iter().any(is_wanted)
            || (summary.outside.contains(ModRef::WRITE) && self.reached_unasked().iter().any(is_wanted))
    }

    /// Why a derivative could pass through an unknown call.
    fn obstacle(&self, call: Value) -> Option<Diagnostic> {
        if self.is_given_active_data(call) {
            return Some(unseen_code(call));
        }
        // Small structs travel as integers, and a float's bits may pose as a pointer.
        let summary = self.summary(call);
        let has_bits = |value: Value| self.is_varied(value) && (!value.ty().is_pointer() || value.op() == Op::IntToPtr);
        if summary.arguments.iter().any(|passed| has_bits(passed.value)) && self.has_wanted_output(call, summary) {
            return Some(unseen_code(call));
        }
        if summary.outside.is_empty() {
            return None;
        }
        let source = self.reached_unasked().iter().copied().filter(|&object| self.is_active_object(object)).min()?;
        if !self.has_wanted_output(call, summary) {
            return None;
        }
        let mut refusal = unseen_code(call);
        refusal.cause += &match self.points_to.origin(source) {
            Origin::Global(global) => format!(": it can reach the global `{}`", shortened(&demangle(&global.name()))),
            Origin::Shadowed { .. } => ": an argument with a shadow was handed to such code earlier".to_owned(),
            _ => ": it can reach the memory behind pointers that were set before the request".to_owned(),
        };
        Some(refusal)
    }

    /// Returns the calls through pointers that active data reaches, but whose likely targets are covered.
    pub(super) fn refuse_unknown_code(&self, has_guards: &dyn Fn(Value) -> bool) -> Result<Vec<Step>, Diagnostic> {
        let mut covered = Vec::new();
        for &step in self.steps.iter().filter(|step| matches!(step.action, Action::Unknown)) {
            let call = step.instruction;
            match self.obstacle(call) {
                Some(_) if call.is_indirect_call() && has_guards(call) => covered.push(step),
                Some(refusal) if refusal.kind == Kind::MissingBody => {
                    return Err(self
                        .program
                        .locate(Diagnostic { missing: self.missing_bodies(call), ..refusal }, call));
                }
                Some(refusal) => return Err(self.program.locate(refusal, call)),
                None => {}
            }
        }
        Ok(covered)
    }

    /// The symbols of all the functions with no body that are handed active data, from that of one call on.
    fn missing_bodies(&self, first: Value) -> Box<[String]> {
        let unknown =
            self.steps.iter().filter(|step| matches!(step.action, Action::Unknown)).map(|step| step.instruction);
        let mut found = indexmap::IndexSet::new();
        for call in [first].into_iter().chain(unknown) {
            if let Some(symbol) = call.callee().filter(|callee| !callee.has_body()).map(Function::name)
                && !found.contains(&symbol)
                && (call == first || self.is_given_active_data(call))
            {
                found.insert(symbol);
            }
        }
        found.into_iter().collect()
    }

    /// Whether a step is a call whose effects are declared to carry no derivative, and are known no better.
    pub fn is_inactive_call(&self, step: Step) -> bool {
        let has_row =
            step.instruction.callee().is_some_and(|callee| !is_inactive(callee) && effect_of(callee).is_some());
        matches!(step.action, Action::Library(_)) && !has_row
    }

    /// The objects that an inactive call may write by way of its arguments, or by name.
    pub fn handed_for_writing(&self, call: Value) -> FxHashSet<ObjectId> {
        let summary = self.summary(call);
        // A result that goes through memory is cleared first.
        let written = summary.written().filter(|passed| passed.extent.is_none());
        let named = summary.globals.iter().filter_map(|&global| self.points_to.find(Origin::Global(global)));
        self.reached_through(self.objects_of_arguments(written).into_iter().chain(named))
    }

    /// The objects with derivatives that an inactive call may write.
    pub fn overwritten_by(&self, call: Value) -> Vec<ObjectId> {
        let mut reached = self.handed_for_writing(call);
        if self.summary(call).outside.contains(ModRef::WRITE) {
            reached.extend(self.reached_unasked());
        }
        let is_reached =
            |&object: &ObjectId| self.points_to.ancestors(object).chain([object]).any(|at| reached.contains(&at));
        // Only the call itself may show what the caller's memory holds.
        let may_hold = |&object: &ObjectId| {
            self.holds_derivatives(object) || self.points_to.origin(object).is_shadowed_by_caller()
        };
        self.points_to.objects.indices().filter(is_reached).filter(may_hold).collect()
    }

    /// Those of the C library alone, which are the ones that can be mended.
    pub(super) fn calls_given_active_data(&self) -> Vec<Step> {
        let is_of_library = |step: &&Step| {
            matches!(step.action, Action::Unknown)
                && step.instruction.callee().is_some_and(Function::is_library_function)
        };
        self.steps
            .iter()
            .filter(is_of_library)
            .filter(|step| self.is_given_active_data(step.instruction))
            .copied()
            .collect()
    }

    /// The inactive calls whose bodies must be analysed.
    pub(super) fn calls_to_open(&self) -> Vec<Step> {
        let is_needed = |step: &&Step| {
            self.is_inactive_call(**step)
                && self.points_to.can_open(step.instruction)
                && (step.instruction.callee().is_some_and(is_solver)
                    || !self.overwritten_by(step.instruction).is_empty())
        };
        self.steps.iter().filter(is_needed).copied().collect()
    }
}
