//! What a function does to the memory behind its pointer parameters, as far as its code shows.

use indexmap::IndexSet;

use super::action::inputs;
use super::flow::Graph;
use super::outside::Outside;
use super::points_to::Effort;
use super::ruled::Outlines;
use super::typing::Typing;
use super::{Action, Channels, ObjectId, Offsets, Origin, PointsTo, Span, Step, steps_of};
use crate::ir::{FloatKind, Function, Op};
use crate::known::library::Effect;
use crate::known::supplied::Choice;
use crate::model::{Activity, Mode};
use crate::prepare::{Instances, ROOT, ServeNested, Settings};

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Floats(FloatKind),
    Pointer,
    /// An integer of this many bytes is loaded, and is not simply stored again.
    Integer(u64),
    Write,
    PointerWrite,
    /// Unseen code is given the address.
    Unseen {
        may_write: bool,
    },
}

/// One use of the memory that is reached from a parameter by loading a pointer at each offset of `path`.
#[derive(Clone)]
pub struct Trace {
    pub parameter: usize,
    pub path: Vec<Offsets>,
    pub span: Span,
    pub how: Use,
}

#[derive(Default)]
pub struct Footprint {
    pub traces: Vec<Trace>,
    /// Whether it may change anything but those bytes and its own variables, or allocate.
    pub has_other_effects: bool,
}

struct Tracer<'a> {
    points_to: &'a PointsTo,
    footprint: Footprint,
}

impl Footprint {
    /// A function that cannot be looked into counts as unseen code.
    pub fn of(function: Function, serve_nested: ServeNested) -> Self {
        function.has_body().then(|| Self::of_body(function, serve_nested)).flatten().unwrap_or_else(|| {
            let unseen = |parameter| Trace {
                parameter,
                path: Vec::new(),
                span: Span { at: Offsets::exactly(0), size: 1 },
                how: Use::Unseen { may_write: !function.parameter_has(parameter, "readonly") },
            };
            let pointers = (0..).zip(function.parameters()).filter(|(_, parameter)| parameter.ty().is_pointer());
            let is_libm = crate::known::math::Rule::named(&function.name()).is_some();
            Self { traces: pointers.map(|(at, _)| unseen(at)).collect(), has_other_effects: !is_libm }
        })
    }

    fn of_body(function: Function, serve_nested: ServeNested) -> Option<Self> {
        let settings = Settings {
            inlines: true,
            diagnoses: false,
            threads_take_turns: false,
            rules: Choice::default(),
            serve_nested,
        };
        let program = Instances::of(function, settings).ok()?.program().ok()?;
        let mut outlines = Outlines::new(Mode::Forward, false);
        outlines.add_all(&program).ok()?;
        let steps = steps_of(&program, &outlines);
        let activity =
            |parameter: crate::ir::Value| if parameter.ty().is_pointer() { Activity::Dup } else { Activity::Const };
        let mut activities: Vec<_> = function.parameters().into_iter().map(activity).collect();
        activities.resize(program.bodies[ROOT].function.parameters().len(), Activity::Const);
        let outside = Outside::unrelated();
        let points_to = PointsTo::solve(&program, &steps, &activities, &outside, &IndexSet::new(), Effort::default());
        let (graph, is_given) =
            (Graph::of(&program, &steps, &points_to), |at| points_to.origin(at).is_shadowed_by_caller());
        let evidence =
            Typing { outside: &outside, steps: &steps, points_to: &points_to, graph: &graph, is_given: &is_given }
                .evidence()
                .ok()?;

        let mut tracer = Tracer { points_to: &points_to, footprint: Self::default() };
        for object in points_to.objects.indices() {
            for (span, channel) in evidence.cells(object) {
                for kind in channel.kinds() {
                    tracer.add(object, span, Use::Floats(kind));
                }
                if channel.contains(Channels::POINTER) {
                    tracer.add(object, span, Use::Pointer);
                }
            }
        }
        for &step in &steps {
            tracer.add_step(step, &|object, span| evidence.within(object, span));
        }
        Some(tracer.footprint)
    }
}

impl Tracer<'_> {
    fn add(&mut self, object: ObjectId, span: Span, how: Use) {
        let trace = self.points_to.path_to(object).map(|(parameter, path)| Trace { parameter, path, span, how });
        self.footprint.traces.extend(trace);
    }

    fn add_step(&mut self, step: Step, held: &dyn Fn(ObjectId, Span) -> Channels) {
        let (at, points_to) = (step.instruction, self.points_to);
        let (read, written) = points_to.accesses(step);
        for (object, span) in written.into_iter().flat_map(|access| access.places) {
            let origin = points_to.origin(object);
            // The result is a parameter of the prepared function.
            self.footprint.has_other_effects |=
                !matches!(origin, Origin::Stack(_) | Origin::Shadowed { .. } | Origin::Constant { .. });
            let has_pointers = held(object, span).contains(Channels::POINTER);
            self.add(object, span, if has_pointers { Use::PointerWrite } else { Use::Write });
        }
        let is_copied = || at.users().iter().all(|user| user.op() == Op::Store);
        if let Some(read) = read.filter(|_| at.op() == Op::Load && at.ty().is_integer() && !is_copied()) {
            for (object, span) in read.places.into_iter().filter(|&(object, span)| held(object, span).is_empty()) {
                self.add(object, span, Use::Integer(span.size));
            }
        }
        match step.action {
            Action::Unknown | Action::Atomic | Action::Library(Effect::Bookkeeping { .. }) => {
                self.footprint.has_other_effects = true;
                for (index, argument) in inputs(at).into_iter().enumerate() {
                    let may_write = !(at.is_call() && (at.only_reads_memory() || at.only_reads_argument(index)));
                    for (object, span) in points_to.access(argument, 1, 1).places {
                        self.add(object, span, Use::Unseen { may_write });
                    }
                }
            }
            Action::Ruled | Action::Library(Effect::Allocate { .. } | Effect::Free | Effect::Exception) => {
                self.footprint.has_other_effects = true
            }
            Action::Library(Effect::Inspect) => {
                self.footprint.has_other_effects |= !at.callee_name().starts_with("llvm.")
            }
            _ => {}
        }
    }
}
