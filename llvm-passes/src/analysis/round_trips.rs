//! Refuses a float that goes to a file or a text and may be read from there, since it would come back as a constant.
//!
//! Text is followed from object to object. A library keeps its characters in memory of its own, so that memory counts
//! as part of the string or stream that holds the pointer to it. `WORLD` stands for files, and for text with no holder.

use rustc_hash::FxHashSet;

use super::{Action, Analysis, Channels, ObjectId, Origin, Span, Step, WORLD};
use crate::ir::{Op, Value};
use crate::known::library::Effect;
use crate::known::library::text::{
    Passage, reads_floats_in, writes_floats_out, {self},
};
use crate::model::Diagnostic;
use crate::prepare::timeline::{Time, Timeline};

type Holders = FxHashSet<ObjectId>;

fn pointers_of(call: Value) -> Vec<Value> {
    call.arguments().into_iter().filter(|argument| argument.ty().is_pointer()).collect()
}

impl Analysis {
    pub(super) fn refuse_round_trips(&self) -> Result<(), Diagnostic> {
        let is_watched = |step: &&Step| self.is_opaque_call(**step) && !self.program.bodies[step.body].is_inactive;
        let calls = || self.steps.iter().filter(is_watched);
        let inputs: Vec<_> = calls().filter(|step| self.reads_wanted_floats(step.instruction)).collect();
        if inputs.is_empty() {
            return Ok(());
        }
        let outputs: Vec<_> = calls().filter(|step| self.writes_active_floats(step.instruction)).collect();
        let timeline = Timeline::of(&self.program);
        let when = |step: &Step| timeline.interval(step.body, step.instruction);
        let Some(earliest) = outputs.iter().map(|step| when(step).first).min() else { return Ok(()) };

        let sinks = outputs.iter().flat_map(|step| pointers_of(step.instruction).first().copied()).collect();
        let written = self.spread(self.holders_of(sinks), earliest, &timeline);
        for input in inputs.into_iter().filter(|input| earliest < when(input).last) {
            let call = input.instruction;
            let is_from_descriptor = !call.operand(0).ty().is_pointer();
            if is_from_descriptor || !self.holders_of(pointers_of(call)).is_disjoint(&written) {
                let refusal = Diagnostic::unsupported(
                    "an active float is written to a file or to text, and may be read back here without its derivative",
                    "keep it in memory; if what is read is something else, wrap the output in __adjoin_call_inactive",
                );
                return Err(self.program.locate(refusal, call));
            }
        }
        Ok(())
    }

    fn is_opaque_call(&self, step: Step) -> bool {
        step.instruction.is_call()
            && matches!(step.action, Action::Unknown | Action::Library(Effect::Bookkeeping { .. } | Effect::Inspect))
    }

    /// Leaves out `WORLD`, where streams and files are too.
    fn reached_by_arguments(&self, call: Value) -> impl Iterator<Item = ObjectId> {
        let targets = pointers_of(call).into_iter().flat_map(|pointer| self.points_to.objects_of(pointer));
        self.points_to.reachable_within(targets, |object| object != WORLD).into_iter()
    }

    fn writes_active_floats(&self, call: Value) -> bool {
        let is_active = |argument: Value| self.is_varied(argument) && argument.ty().float_kind().is_some();
        writes_floats_out(call)
            && (call.arguments().into_iter().any(is_active)
                || self.reached_by_arguments(call).any(|object| self.varied.objects.contains_key(&object)))
    }

    fn reads_wanted_floats(&self, call: Value) -> bool {
        let is_wanted = |object| self.wanted.within(object, Span::EVERYTHING).intersects(Channels::FLOATS);
        reads_floats_in(call)
            && !call.operand(0).underlying_object().is_read_only_global()
            && (self.wanted.of(call).intersects(Channels::FLOATS) || self.reached_by_arguments(call).any(is_wanted))
    }

    /// Adds all that text may be copied to after `start`.
    fn spread(&self, mut written: Holders, start: Time, timeline: &Timeline) -> Holders {
        written.insert(WORLD);
        let mut copies = Vec::new();
        for &step in &self.steps {
            let at = step.instruction;
            let (passage, ends) = match step.action {
                Action::Store if at.operand(0).ty().is_pointer() => {
                    let is_library_memory = self.points_to.objects_of(at.operand(0)).any(|object| object == WORLD);
                    (if is_library_memory { Passage::Shared } else { Passage::FromFirst }, at.operands().collect())
                }
                Action::Store if at.operand(0).ty().float_kind().is_none() => {
                    (Passage::FromFirst, at.operands().collect())
                }
                Action::Library(Effect::Copy) => (Passage::ToFirst, pointers_of(at)),
                Action::Library(Effect::Inspect) => continue,
                _ if self.is_opaque_call(step) => (text::passage_in(at), pointers_of(at)),
                _ => continue,
            };
            let Some((&first, rest)) = ends.split_first() else { continue };
            let (first, rest) = (self.holders_of(vec![first]), self.holders_of(rest.to_vec()));
            match passage {
                Passage::WithFile => written.extend(first),
                Passage::Shared => copies.push((&first | &rest, &first | &rest)),
                _ if timeline.interval(step.body, at).last <= start => {}
                Passage::FromFirst => copies.push((first, rest)),
                Passage::ToFirst => copies.push((rest, first)),
            }
        }
        loop {
            let count = written.len();
            for (from, to) in &copies {
                if !from.is_disjoint(&written) {
                    written.extend(to);
                }
            }
            if written.len() == count {
                return written;
            }
        }
    }

    /// The objects that hold the text which some pointers lead to, or which some integers were read from.
    fn holders_of(&self, mut pending: Vec<Value>) -> Holders {
        let is_named = |&object: &ObjectId| match self.points_to.origin(object) {
            Origin::Global(global) => global.initializer().is_some(),
            origin => origin.is_own() || origin.is_read_only(),
        };
        let (mut holders, mut seen) = (Holders::default(), FxHashSet::default());
        while let Some(mut value) = pending.pop() {
            if value.ty().is_pointer() {
                let targets: Vec<_> = self.points_to.objects_of(value).collect();
                holders.extend(self.points_to.reachable_within(targets.iter().copied(), |object| is_named(&object)));
                if targets.iter().all(is_named) && (value.is_constant() || !targets.is_empty()) {
                    continue;
                }
                value = value.underlying_object();
            }
            if !seen.insert(value) || value.ty().float_kind().is_some() {
                continue;
            }
            match value.op() {
                Op::Call | Op::Invoke if text::returns_part_of_first(value) => pending.push(value.operand(0)),
                Op::Call | Op::Invoke | Op::None => {
                    let may_be_text =
                        value.ty().is_pointer() || (value.is_local() && value.ty().integer_bits() == Some(8));
                    holders.extend(may_be_text.then_some(WORLD));
                }
                _ => pending.extend(value.operands()),
            }
        }
        holders.retain(|&object| !self.points_to.origin(object).is_read_only());
        holders
    }
}
