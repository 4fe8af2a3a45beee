//! Stops the program if an inactive call that cannot be seen changes floats that have derivatives.
//!
//! Those floats are hashed before and after the call. A global's extent is known. That of the program's own object is
//! noted where it is allocated, and that of the caller's memory grows with each access to it.

use indexmap::IndexSet;

use super::{Kept, Lineariser};
use crate::analysis::bytes::last_byte;
use crate::analysis::{Action, ObjectId, Offsets, Origin, Span, Step, UNBOUNDED};
use crate::ir::{Builder, FloatKind, Value};
use crate::known::library::Effect;
use crate::known::openmp::is_in_region;
use crate::model::limits::MOST_SAMPLED;
use crate::prepare::timeline::Timeline;
use crate::prepare::{BodyId, ROOT};
use crate::runtime;

/// The runtime's `Extent`.
const EXTENT_BYTES: u64 = 16;

/// The floats that must be the same after a call as before it.
struct Watched {
    start: Value,
    bytes: Value,
    kind: FloatKind,
    /// Marks the last byte of each, and repeats.
    ends: Vec<u8>,
    most: u64,
}

impl Lineariser<'_> {
    pub(super) fn watch_inactive_calls(&mut self, timeline: &Timeline) {
        let (analysis, mut noted) = (self.analysis, IndexSet::new());
        for &step in analysis.steps.iter().filter(|&&step| analysis.is_inactive_call(step)) {
            let mut watched = Vec::new();
            let handed = analysis.handed_for_writing(step.instruction);
            for object in analysis.overwritten_by(step.instruction) {
                if self.may_be_active_before(step, object, timeline) {
                    let most = if handed.contains(&object) { u64::MAX } else { MOST_SAMPLED };
                    watched.extend(self.whole_object(step, object, most, &mut noted));
                    watched.extend(self.first_floats(step.instruction, object));
                }
            }
            self.compare_around(step.instruction, &watched);
        }
        for object in noted {
            self.note_extent(object);
        }
    }

    fn compare_around(&self, call: Value, watched: &[Watched]) {
        let name = match call.callee().filter(|callee| !callee.name().starts_with("adjoin.")) {
            Some(callee) => format!("`{}`, which is inactive,", callee.source_name()),
            None => "an inactive call".to_owned(),
        };
        let message = format!(
            "{name} has changed floats that have derivatives; let it write to a variable of its own, and assign that"
        );
        let (module, before, after) = (self.module, Builder::before(call), Builder::after(call));
        for Watched { start, bytes, kind, ends, most } in watched {
            let [period, width, most] =
                [ends.len() as u64, last_byte(*kind) + 1, *most].map(|number| module.word(number));
            let arguments = [*start, *bytes, module.add_bytes(ends), period, width, most];
            let [old, new] = [&before, &after].map(|builder| runtime::call(builder, "fingerprint", &arguments));
            runtime::call(&after, "require_same", &[old, new, module.add_bytes(message.as_bytes())]);
        }
    }

    fn may_be_active_before(&self, call: Step, object: ObjectId, timeline: &Timeline) -> bool {
        let (analysis, end) = (self.analysis, timeline.interval(call.body, call.instruction).last);
        let is_earlier_write = |&step: &Step| {
            let (read, written) = analysis.points_to.accesses(step);
            let is_active = || match &read {
                Some(source) => !analysis.varied_at(source).is_empty(),
                None => !analysis.active(step.instruction.operand(0)).is_empty(),
            };
            written.is_some_and(|access| access.objects().any(|other| other == object))
                && timeline.interval(step.body, step.instruction).first < end
                && is_active()
        };
        analysis.points_to.origin(object).is_shadowed_by_caller() || analysis.steps.iter().any(is_earlier_write)
    }

    /// What an argument points straight at is there, whatever else is known.
    fn first_floats(&self, call: Value, object: ObjectId) -> Vec<Watched> {
        let (analysis, mut watched) = (self.analysis, Vec::new());
        for start in analysis.summary(call).written().map(|passed| passed.value).filter(|value| value.ty().is_pointer())
        {
            let Some(at) = analysis.points_to.of(start).and_then(|targets| targets.get(object)) else { continue };
            if let Some(kind) = analysis.array_kind(object).filter(|kind| {
                at.are_multiples_of(kind.width()) && analysis.points_to.origin(object).is_shadowed_by_caller()
            }) {
                watched.push(Watched {
                    start,
                    bytes: self.module.word(kind.width()),
                    kind,
                    ends: one_float(kind),
                    most: 1,
                });
            }
        }
        watched
    }

    fn whole_object(
        &mut self,
        call: Step,
        object: ObjectId,
        most: u64,
        noted: &mut IndexSet<ObjectId>,
    ) -> Vec<Watched> {
        let (analysis, builder) = (self.analysis, Builder::before(call.instruction));
        let (origin, word) = (analysis.points_to.origin(object), self.module.integer(64));
        let (start, bytes) = match origin {
            Origin::Global(global) => {
                let start =
                    if global.is_thread_local() { builder.apply("threadlocal.address", &[global]) } else { global };
                (start, self.module.word(self.module.size(global.content_type())))
            }
            // Threads would race for the note, and a variable is gone once its function has returned.
            _ if is_in_region(call.instruction.block().function()) => return Vec::new(),
            Origin::Stack(site) if !self.is_running(analysis.program.body_of(site), call.body) => return Vec::new(),
            _ => {
                let extent = self.kept(call.body, Kept::Extent(object), EXTENT_BYTES, &builder);
                (builder.load(self.module.pointer(), extent), builder.load(word, builder.offset_by(extent, 8)))
            }
        };
        let starts_at_zero = origin.is_own() || origin.parameter().is_some() || matches!(origin, Origin::Global(_));
        let patterns = match analysis.array_kind(object) {
            Some(kind) => vec![(kind, one_float(kind))],
            None if starts_at_zero => {
                let size = analysis.points_to.objects[object].size.unwrap_or(UNBOUNDED);
                analysis.watched_floats(object, Span { at: Offsets::exactly(0), size })
            }
            None => Vec::new(),
        };
        noted.extend((!patterns.is_empty() && !matches!(origin, Origin::Global(_))).then_some(object));
        patterns.into_iter().map(|(kind, ends)| Watched { start, bytes, kind, ends, most }).collect()
    }

    fn is_running(&self, body: BodyId, within: BodyId) -> bool {
        let bodies = &self.analysis.program.bodies;
        std::iter::successors(Some(within), |&at| bodies[at].caller.map(|(above, _)| above)).any(|at| at == body)
    }

    fn note_extent(&mut self, object: ObjectId) {
        let (analysis, points_to) = (self.analysis, &self.analysis.points_to);
        let (origin, null) = (points_to.origin(object), self.module.pointer().zero());
        // Unless it is an array, the pattern counts from where the parameter points.
        if let Some(at) = origin.parameter().filter(|_| analysis.array_kind(object).is_none()) {
            let parameter = analysis.program.bodies[ROOT].function.parameters()[at];
            let builder = self.after(ROOT, parameter);
            builder.store(parameter, self.kept(ROOT, Kept::Extent(object), EXTENT_BYTES, &builder));
        }
        for &step in analysis.steps.iter().filter(|step| !is_in_region(step.instruction.block().function())) {
            let (at, (read, written)) = (step.instruction, points_to.accesses(step));
            if origin.site() == Some(at) {
                let builder = Builder::after(at);
                let extent = self.kept(step.body, Kept::Extent(object), EXTENT_BYTES, &builder);
                runtime::call(&builder, "set_extent", &[extent, at, step.allocated_bytes(&builder)]);
            } else if matches!(step.action, Action::Library(Effect::Free))
                && points_to.objects_of(at.operand(0)).any(|freed| freed == object)
            {
                let builder = Builder::before(at);
                let extent = self.kept(step.body, Kept::Extent(object), EXTENT_BYTES, &builder);
                runtime::call(&builder, "end_extent", &[extent, if origin.is_own() { at.operand(0) } else { null }]);
            }
            for access in read.iter().chain(&written).filter(|access| !origin.is_own() && access.objects().eq([object]))
            {
                let is_active = !analysis.active_at(access).is_empty();
                let Some(stretch) = is_active.then(|| self.stretch_of(step, access, true)).flatten() else { continue };
                let extent = self.kept(step.body, Kept::Extent(object), EXTENT_BYTES, &stretch.builder);
                let routine = match origin.parameter() {
                    Some(_) if analysis.array_kind(object).is_none() => "lengthen_extent",
                    Some(_) => "widen_extent",
                    None => "follow_extent",
                };
                runtime::call(&stretch.builder, routine, &[extent, stretch.start, stretch.bytes]);
            }
        }
    }
}

fn one_float(kind: FloatKind) -> Vec<u8> {
    (0..kind.width()).map(|at| u8::from(at == last_byte(kind))).collect()
}
