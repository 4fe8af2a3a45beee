//! What the caller's memory holds, judged by how the program uses it.

use super::action::Action;
use super::flow::{Direction, Graph};
use super::objects::{Access, Declared, ObjectId};
use super::offsets::{Offsets, Span};
use super::points_to::{PointsTo, Step};
use super::{Channels, Facts};
use crate::api::Element;
use crate::ir::{FloatKind, Op, Value};

pub struct Typing<'a> {
    pub steps: &'a [Step],
    pub points_to: &'a PointsTo,
    pub graph: &'a Graph,
    /// Memory with a shadow that the caller sees.
    pub is_given: &'a dyn Fn(ObjectId) -> bool,
}

struct UntypedWrite {
    instruction: Value,
    target: Access,
    source: Option<Access>,
    is_from_caller: bool,
}

impl Typing<'_> {
    /// The cells of given memory. The error is a copy between such memory that nothing gives a type.
    pub fn evidence(&self) -> Result<Facts, Value> {
        let direct = self.declared();
        let mut evidence = self.spread(self.declared(), &direct);
        let used: Channels = self.steps.iter().map(|step| Channels::native(step.instruction)).collect();
        let mut guessed = false;
        for write in self.untyped_writes(&evidence) {
            let kinds_in = |access: &Access| {
                access.objects().map(|object| evidence.within(object, Span::EVERYTHING)).collect::<Channels>()
            };
            let hints = [kinds_in(&write.target), write.source.as_ref().map_or(Channels::empty(), kinds_in), used];
            let kinds: Vec<_> =
                hints.into_iter().find(|hint| hint.intersects(Channels::FLOATS)).unwrap_or_default().kinds().collect();
            let alignment = if write.instruction.is_call() {
                write.instruction.argument_alignment(0)
            } else {
                write.instruction.alignment()
            };
            let kind = match kinds[..] {
                [kind] => kind,
                // Where the program has both formats, the copy's alignment tells them apart.
                [FloatKind::Float, FloatKind::Double] if alignment == 8 => FloatKind::Double,
                [FloatKind::Float, FloatKind::Double] if alignment == 4 => FloatKind::Float,
                _ if write.is_from_caller => return Err(write.instruction),
                // To end a derivative, any format will do.
                _ if write.target.size % 8 == 0 => FloatKind::Double,
                _ => FloatKind::Float,
            };
            for &(object, span) in write.target.places.iter().filter(|(_, span)| span.size >= kind.width()) {
                let span = Span { at: span.at.aligned_to(kind.width()), ..whole(span, kind) };
                guessed |= span.at.are_multiples_of(kind.width()) && evidence.mark(object, span, Channels::of(kind));
            }
        }
        Ok(if guessed { self.spread(evidence, &direct) } else { evidence })
    }

    /// The types of loads and stores, and the fields that TBAA names.
    fn declared(&self) -> Facts {
        let mut facts = Facts::default();
        for &step in self.steps {
            let (read, written) = self.points_to.accesses(step);
            for (object, span) in read.iter().chain(&written).flat_map(|access| access.places.iter().copied()) {
                if (self.is_given)(object) && matches!(step.action, Action::Load | Action::Store) {
                    facts.mark(object, span, Channels::by_type(step.instruction.accessed_value()));
                }
                for field in step.instruction.tbaa_fields().into_iter().filter(|_| (self.is_given)(object)) {
                    let size = if field.size == 0 { span.size } else { field.size };
                    let span = Span { at: span.at.plus(Offsets::exactly(field.offset as i64)), size };
                    match Declared::named(&field.name) {
                        Declared::Float(kind) => facts.mark(object, whole(span, kind), Channels::of(kind)),
                        Declared::Pointer => facts.mark(object, span, Channels::POINTER),
                        _ => false,
                    };
                }
            }
        }
        facts
    }

    /// Adds what values made from, or stored in, given memory say about it. That may have come
    /// through a union, so direct evidence overrules it.
    fn spread(&self, mut evidence: Facts, direct: &Facts) -> Facts {
        let mut passes = [Direction::Forward, Direction::Backward].map(|direction| (direction, Facts::default()));
        for (_, facts) in &mut passes {
            for value in self.steps.iter().flat_map(|step| step.instruction.operands().chain([step.instruction])) {
                facts.add(value, Channels::by_type(value));
            }
        }
        // Only moves count: arithmetic on integers says nothing about floats.
        let is_move = |value: Value| !matches!(value.op(), Op::Add | Op::Sub | Op::Mul);
        let admit = |value, channels: Channels| {
            if is_move(value) && Channels::by_type(value).is_empty() { channels } else { Channels::empty() }
        };
        loop {
            let mut changed = false;
            for (direction, facts) in &mut passes {
                for &object in evidence.objects.keys() {
                    evidence.cells(object).for_each(|(span, channel)| _ = facts.add_cell(object, span, channel));
                }
                self.graph.solve(*direction, facts, &admit);
                for &object in facts.objects.keys().filter(|&&object| (self.is_given)(object)) {
                    let credible =
                        facts.cells(object).filter(|&(span, channel)| !direct.contradicts(object, span, channel));
                    credible.for_each(|(span, channel)| changed |= evidence.add_cell(object, span, channel));
                }
            }
            if !changed {
                return evidence;
            }
        }
    }

    /// Writes to the caller's memory that may cover bytes whose type is not known.
    fn untyped_writes(&self, evidence: &Facts) -> Vec<UntypedWrite> {
        let mut raw = Facts::default();
        for object in
            (0..self.points_to.objects.len()).filter(|&object| self.points_to.origin(object).is_shadowed_by_caller())
        {
            raw.add_cell(object, Span::EVERYTHING, Channels::FROM_CALLER);
        }
        let is_untouched = |value: Value| {
            Channels::by_type(value).is_empty() && !matches!(value.op(), Op::Add | Op::Sub | Op::And | Op::Or | Op::Xor)
        };
        self.graph.solve(Direction::Forward, &mut raw, &|value, channels| {
            if is_untouched(value) { channels } else { Channels::empty() }
        });
        let untyped = |&step: &Step| {
            let (read, written) = self.points_to.accesses(step);
            let (instruction, mut target) = (step.instruction, written?);
            let is_store = matches!(step.action, Action::Store);
            let arrives = if is_store {
                raw.of(instruction.operand(0))
            } else {
                read.as_ref().map_or(Channels::empty(), |read| raw.at(read))
            };
            // An object with pointers in it is a structure, whose other words are sizes.
            target.places.retain(|&(object, span)| {
                let held = evidence.within(object, Span::EVERYTHING) - Channels::PIECES;
                let is_array = !held.contains(Channels::POINTER) && held.kinds().count() <= 1;
                let is_unknown = !is_store && !arrives.is_empty() && evidence.within(object, span).is_empty();
                self.points_to.origin(object).is_shadowed_by_caller() && (is_array || is_unknown)
            });
            let is_plain_bytes = |value: Value| {
                Channels::by_type(value).is_empty()
                    && (value.is_constant() || value.op() == Op::Load || !arrives.is_empty())
            };
            let is_declared =
                instruction.tbaa_fields().iter().any(|field| Declared::named(&field.name) != Declared::Anything);
            let is_untyped = !is_declared
                && target.size >= 4
                && !target.places.is_empty()
                && (!is_store || is_plain_bytes(instruction.operand(0)));
            is_untyped.then_some(UntypedWrite {
                instruction,
                target,
                source: read,
                is_from_caller: !arrives.is_empty(),
            })
        };
        self.steps.iter().filter_map(untyped).collect()
    }

    /// What one of the root's parameters points to.
    pub fn element(&self, parameter: Value, evidence: &Facts) -> Element {
        let Some(object) = self.points_to.objects_of(parameter).next() else { return Element::Unknown };
        let float = |kind: FloatKind| Element::Float { bits: 8 * (super::bytes::last_byte(kind) as u32 + 1) };
        let mut found: Vec<_> = evidence.cells(object).flat_map(|(_, channel)| channel.kinds()).map(float).collect();
        for &step in self.steps.iter().filter(|step| matches!(step.action, Action::Load | Action::Store)) {
            let (read, written) = self.points_to.accesses(step);
            let value = step.instruction.accessed_value();
            for &(_, span) in
                read.iter().chain(&written).flat_map(|access| &access.places).filter(|place| place.0 == object)
            {
                let is_float = evidence.within(object, span).intersects(Channels::FLOATS);
                found.extend(
                    match (value.ty().float_kind(), value.ty().integer_bits(), Declared::of(step.instruction)) {
                        (Some(kind), ..) | (.., Declared::Float(kind)) => Some(float(kind)),
                        (_, Some(bits), _) => (!is_float).then_some(Element::Integer { bits }),
                        _ => Some(Element::Pointer),
                    },
                );
            }
        }
        found.dedup();
        match found[..] {
            [] => Element::Unknown,
            [only] => only,
            _ => Element::Mixed,
        }
    }
}

fn whole(span: Span, kind: FloatKind) -> Span {
    Span { size: (span.size / kind.width()).max(1) * kind.width(), ..span }
}
