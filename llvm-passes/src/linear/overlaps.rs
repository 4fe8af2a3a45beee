//! Tests at run time that two names are not the same memory, where the analysis has assumed so.
//!
//! A global's extent is known, so a pointer is tested against all of it. An argument's is not. But two stretches of
//! memory overlap only if one starts within the other, so each pointer is tested against what a loop reaches through
//! the other, once before that loop.

use indexmap::{IndexMap, IndexSet};

use super::{Kept, Lineariser, base_of};
use crate::analysis::{Access, ObjectId, Origin, Step};
use crate::ir::{Builder, Op, Value, demangle, shortened};
use crate::prepare::timeline::{Time, Timeline};
use crate::prepare::{BodyId, ROOT};
use crate::runtime;

const WITHOUT_SHADOW: &str = "the function also reaches an argument with a shadow through a pointer that has none; \
                              give both the same shadow, or pass a copy";

/// The contiguous bytes that an access covers, and a place before it where they are known.
pub struct CoveredBytes {
    pub builder: Builder,
    pub start: Value,
    pub bytes: Value,
}

impl Lineariser<'_> {
    /// Each pointer to test, with its body, its object, and the object that it must not be.
    fn suspected_pointers(&self) -> IndexSet<(BodyId, Value, ObjectId, ObjectId)> {
        let (analysis, points_to) = (self.analysis, &self.analysis.points_to);
        let parameters = analysis.program.bodies[ROOT].function.parameters();
        let has_shadow = |object| points_to.origin(object).is_shadowed_by_caller();
        let is_mixed = |pointer, object| points_to.objects_of(pointer).any(|at| has_shadow(at) != has_shadow(object));
        let (mut tests, mut untested) = (IndexSet::new(), IndexSet::new());
        for &step in &analysis.steps {
            let (read, written) = points_to.accesses(step);
            for pointer in read.iter().chain(&written).map(|access| access.pointer) {
                let base = base_of(pointer);
                let is_real = base.is_local() && base.ty().is_pointer() && analysis.outlines.around(base).is_none();
                for (object, suspect) in analysis.suspects_of(pointer) {
                    if let Some(at) = points_to.origin(object).parameter() {
                        tests.insert((ROOT, parameters[at], object, suspect));
                    } else if is_mixed(base, object) {
                        untested.insert((object, suspect));
                    } else if is_real {
                        tests.insert((step.body, base, object, suspect));
                    }
                }
            }
        }
        // Two arguments with shadows may well be the same, so a pointer of either kind is tested where it comes from.
        for step in analysis.steps.iter().filter(|step| analysis.outlines.around(step.instruction).is_none()) {
            let load = step.instruction;
            for &(object, suspect) in untested.iter().filter(|_| load.op() == Op::Load && load.ty().is_pointer()) {
                if points_to.objects_of(load).any(|at| at == object) && !is_mixed(load, object) {
                    tests.insert((step.body, load, object, suspect));
                }
            }
        }
        tests.retain(|(_, pointer, ..)| pointer.ty().is_pointer());
        tests
    }

    pub(super) fn test_overlaps(&mut self, timeline: &Timeline) {
        let points_to = &self.analysis.points_to;
        let parameters = self.analysis.program.bodies[ROOT].function.parameters();
        let mut pairs = IndexMap::new();
        for (body, pointer, object, suspect) in self.suspected_pointers() {
            if let Origin::Global(global) = points_to.origin(suspect) {
                self.test_apart_from_global(&self.after(body, pointer), (pointer, object), global);
                continue;
            }
            let Some(at) = points_to.origin(suspect).parameter() else { continue };
            let may_meet =
                *pairs.entry((object, suspect)).or_insert_with(|| self.may_meet_in_order(object, suspect, timeline));
            let holder = (pointer.op() == Op::Load).then(|| pointer.operand(0)).filter(|&at| self.is_never_written(at));
            if let Some(holder) = holder {
                let builder = self.after(ROOT, parameters[at]);
                self.require_apart(&builder, builder.load(pointer.ty(), holder), parameters[at], self.module.word(1));
            } else if may_meet {
                let builder = self.after(body, pointer);
                let argument = self.root_parameter(body, at, &builder);
                self.require_apart(&builder, pointer, argument, self.module.word(1));
            }
        }
        for ((object, given), _) in pairs.into_iter().filter(|&(_, may_meet)| may_meet) {
            self.test_stretches(object, given);
            self.test_stretches(given, object);
        }
    }

    fn require_apart(&self, builder: &Builder, pointer: Value, start: Value, bytes: Value) {
        runtime::call(
            builder,
            "require_apart",
            &[pointer, start, bytes, self.module.add_bytes(WITHOUT_SHADOW.as_bytes())],
        );
    }

    fn test_apart_from_global(&self, builder: &Builder, (pointer, object): (Value, ObjectId), global: Value) {
        let bytes = self.module.word(self.module.size(global.content_type()));
        let address = if global.is_thread_local() { builder.apply("threadlocal.address", &[global]) } else { global };
        let (what, fix) = match self.analysis.points_to.origin(object).is_shadowed_by_caller() {
            true => ("an argument with a shadow", "pass a copy"),
            false => ("a pointer that another file has set", "let one link see both files as IR"),
        };
        let name = shortened(&demangle(&global.name()));
        let message = format!("{what} points into the global `{name}`, which the function also uses by name; {fix}");
        runtime::call(builder, "require_apart", &[pointer, address, bytes, self.module.add_bytes(message.as_bytes())]);
    }

    /// Tests that the parameter for `other` points into nothing that a loop reaches of `object`.
    fn test_stretches(&mut self, object: ObjectId, other: ObjectId) {
        let points_to = &self.analysis.points_to;
        let Some(at) = points_to.origin(other).parameter() else { return };
        let has_shadow = |object| points_to.origin(object).is_shadowed_by_caller();
        let is_alike = |at| has_shadow(at) == has_shadow(object);
        for &step in &self.analysis.steps {
            let (read, written) = points_to.accesses(step);
            for access in read.iter().chain(&written) {
                let is_meant = access.objects().any(|at| at == object) && access.objects().all(is_alike);
                let Some(stretch) = is_meant.then(|| self.stretch_of(step, access, false)).flatten() else { continue };
                let argument = self.root_parameter(step.body, at, &stretch.builder);
                self.require_apart(&stretch.builder, argument, stretch.start, stretch.bytes);
            }
        }
    }

    /// `None` if it would have to be computed in every iteration of an innermost loop, unless `is_worth_it`.
    pub(super) fn stretch_of(&self, step: Step, access: &Access, is_worth_it: bool) -> Option<CoveredBytes> {
        let (at, cfg) = (step.instruction, &self.analysis.program.bodies[step.body].cfg);
        if self.analysis.outlines.around(at).is_some() || !access.pointer.ty().is_pointer() {
            return None;
        }
        let size = if at.is_call() { at.operand(2) } else { self.module.word(access.size) };
        let in_place = || CoveredBytes { builder: Builder::before(at), start: access.pointer, bytes: size };
        let Some(shape) = cfg.scope_of(at).map(|id| &cfg.loops[id]).filter(|_| size.is_constant()) else {
            return (is_worth_it || at.is_call()).then(in_place);
        };
        let always_runs = shape.exits.len() == 1
            && shape.exits[0].0 == shape.latch
            && cfg.analyses.dominates(at.block(), shape.latch);
        let step = cfg
            .analyses
            .constant_step(access.pointer, shape.header)
            .filter(|step| always_runs && step.unsigned_abs() == access.size);
        let Some([first, last]) = step.and_then(|_| cfg.analyses.expand_range(access.pointer, shape.header)) else {
            return is_worth_it.then(in_place);
        };
        let (builder, word) = (Builder::before(shape.preheader.terminator()), self.module.integer(64));
        let (start, last) = if step < Some(0) { (last, first) } else { (first, last) };
        let [low, high] = [start, last].map(|end| builder.cast(Op::PtrToInt, end, word));
        let bytes = builder.binary(Op::Add, builder.binary(Op::Sub, high, low), size);
        Some(CoveredBytes { builder, start, bytes })
    }

    /// A parameter of the root, in any body. The others find it beside the shadows of globals.
    fn root_parameter(&mut self, body: BodyId, at: usize, builder: &Builder) -> Value {
        let parameter = self.analysis.program.bodies[ROOT].function.parameters()[at];
        if body == ROOT {
            return parameter;
        }
        if !self.global_offsets.contains_key(&Kept::Parameter(at)) {
            let start = self.after(ROOT, parameter);
            start.store(parameter, self.kept(ROOT, Kept::Parameter(at), 8, &start));
        }
        builder.load(parameter.ty(), self.kept(body, Kept::Parameter(at), 8, builder))
    }

    fn is_never_written(&self, address: Value) -> bool {
        let points_to = &self.analysis.points_to;
        let is_unwritten = |object: ObjectId| {
            let mut written = self.analysis.steps.iter().filter_map(|&step| points_to.accesses(step).1);
            written.all(|access| access.objects().all(|other| other != object))
        };
        address.is_constant()
            && address.underlying_object().is_global_variable()
            && points_to.objects_of(address).all(is_unwritten)
    }

    /// An update in place is right if it writes only with the shadow, and all its reads without it come first.
    fn may_meet_in_order(&self, other: ObjectId, given: ObjectId, timeline: &Timeline) -> bool {
        let (analysis, points_to) = (self.analysis, &self.analysis.points_to);
        if analysis.writes_floats_to(other) || !analysis.writes_floats_to(given) {
            return analysis.writes_floats_to(other);
        }
        let (mut first_write, mut last_read) = (Time::MAX, 0);
        for &step in &analysis.steps {
            let ((read, written), when) = (points_to.accesses(step), timeline.interval(step.body, step.instruction));
            if written.is_some_and(|access| access.objects().any(|object| object == given)) {
                first_write = first_write.min(when.first);
            }
            if read.is_some_and(|access| access.objects().any(|object| object == other)) {
                last_read = last_read.max(when.last);
            }
        }
        first_write < last_read
    }
}
