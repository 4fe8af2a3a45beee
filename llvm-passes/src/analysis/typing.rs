//! What the caller's memory holds, judged by how the program uses it.

use super::action::Action;
use super::flow::{Channels, Direction, Facts, Graph};
use super::objects::{Access, Declared, ObjectId};
use super::offsets::{Offsets, Span};
use super::points_to::{PointsTo, Step};
use crate::api::Element;
use crate::ir::{FloatKind, Op, Value};

pub struct Typing<'a> {
    pub steps: &'a [Step],
    pub points_to: &'a PointsTo,
    pub graph: &'a Graph,
    /// Memory with a shadow that the caller sees.
    pub is_given: &'a dyn Fn(ObjectId) -> bool,
}

fn own_type(value: Value) -> Channels {
    if value.ty().scalar().is_pointer() { Channels::POINTER } else { Channels::native(value) }
}

impl Typing<'_> {
    /// The cells of given memory. The error is a copy between such memory that nothing gives a type.
    pub fn evidence(&self) -> Result<Facts, Value> {
        let direct = self.declared();
        let mut evidence = self.spread(self.declared(), &direct);
        let untyped = self.untyped_moves(&evidence);
        if let Some(&(instruction, ..)) = untyped.first() {
            let used: Channels = self.steps.iter().map(|step| Channels::native(step.instruction)).collect();
            let kinds: Vec<_> = used.kinds().collect();
            let [kind] = kinds[..] else { return Err(instruction) };
            for (_, access) in untyped.iter().filter(|(_, access)| access.size >= kind.width()) {
                access.places.iter().for_each(|&(object, span)| _ = evidence.mark(object, whole(span, kind), Channels::of(kind)));
            }
            evidence = self.spread(evidence, &direct);
        }
        Ok(evidence)
    }

    /// The types of loads and stores, and the fields that TBAA names.
    fn declared(&self) -> Facts {
        let mut facts = Facts::default();
        for &step in self.steps {
            let (read, written) = self.points_to.accesses(step);
            for (object, span) in read.iter().chain(&written).flat_map(|access| access.places.iter().copied()) {
                if (self.is_given)(object) && matches!(step.action, Action::Load | Action::Store) {
                    facts.mark(object, span, own_type(if read.is_some() { step.instruction } else { step.instruction.operand(0) }));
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
                facts.add(value, own_type(value));
            }
        }
        // Only moves count: arithmetic on integers says nothing about floats.
        let is_move = |value: Value| !matches!(value.op(), Op::Add | Op::Sub | Op::Mul);
        let admit = |value, channels: Channels| if is_move(value) && own_type(value).is_empty() { channels } else { Channels::empty() };
        loop {
            let mut changed = false;
            for (direction, facts) in &mut passes {
                for &object in evidence.objects.keys() {
                    evidence.cells(object).for_each(|(span, channel)| _ = facts.add_cell(object, span, channel));
                }
                self.graph.solve(*direction, facts, &admit);
                for &object in facts.objects.keys().filter(|&&object| (self.is_given)(object)) {
                    let credible = facts.cells(object).filter(|&(span, channel)| !direct.contradicts(object, span, channel));
                    credible.for_each(|(span, channel)| changed |= evidence.add_cell(object, span, channel));
                }
            }
            if !changed {
                return evidence;
            }
        }
    }

    /// Writes of given bytes to given bytes whose type is not known.
    fn untyped_moves(&self, evidence: &Facts) -> Vec<(Value, Access)> {
        let mut raw = Facts::default();
        for object in (0..self.points_to.objects.len()).filter(|&object| self.points_to.origin(object).is_shadowed_by_caller()) {
            raw.add_cell(object, Span::EVERYTHING, Channels::FROM_CALLER);
        }
        let is_untouched = |value: Value| own_type(value).is_empty() && !matches!(value.op(), Op::Add | Op::Sub | Op::And | Op::Or | Op::Xor);
        self.graph.solve(Direction::Forward, &mut raw, &|value, channels| if is_untouched(value) { channels } else { Channels::empty() });
        let untyped = |&step: &Step| {
            let (read, written) = self.points_to.accesses(step);
            let (at, mut written) = (step.instruction, written?);
            let arrives = if matches!(step.action, Action::Store) { raw.of(at.operand(0)) } else { raw.at(&read?) };
            written.places.retain(|&(object, span)| self.points_to.origin(object).is_shadowed_by_caller() && evidence.within(object, span).is_empty());
            // An object with pointers in it is a structure, whose other words are sizes.
            let is_structure = |object| evidence.cells(object).any(|(_, channel)| channel == Channels::POINTER);
            let is_size = matches!(step.action, Action::Store) && written.objects().all(is_structure);
            let is_declared = at.tbaa_fields().iter().any(|field| Declared::named(&field.name) != Declared::Anything);
            (!arrives.is_empty() && !written.places.is_empty() && !is_declared && !is_size && written.size >= 4).then_some((at, written))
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
            let value = if read.is_some() { step.instruction } else { step.instruction.operand(0) };
            for &(_, span) in read.iter().chain(&written).flat_map(|access| &access.places).filter(|place| place.0 == object) {
                let is_float = evidence.within(object, span).intersects(Channels::FLOATS);
                found.extend(match (value.ty().float_kind(), value.ty().integer_bits(), Declared::of(step.instruction)) {
                    (Some(kind), ..) | (.., Declared::Float(kind)) => Some(float(kind)),
                    (_, Some(bits), _) => (!is_float).then_some(Element::Integer { bits }),
                    _ => Some(Element::Pointer),
                });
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
