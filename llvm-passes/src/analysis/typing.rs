//! What the caller's memory holds, judged by how the program uses it.

use rustc_hash::FxHashMap;

use super::action::Action;
use super::flow::{Direction, Graph};
use super::objects::{Access, Declared, ObjectId};
use super::offsets::{Offsets, Span, UNBOUNDED};
use super::outside::Outside;
use super::points_to::{PointsTo, Step};
use super::{Channels, Facts, records};
use crate::ir::{FloatKind, Op, Value};
use crate::model::Element;

pub struct Typing<'a> {
    pub steps: &'a [Step],
    pub points_to: &'a PointsTo,
    pub graph: &'a Graph,
    pub outside: &'a Outside,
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
        let used: Channels = self.steps.iter().map(|step| Channels::native(step.instruction)).collect();
        let punned = if used.kinds().count() > 1 { self.punned_accesses() } else { FxHashMap::default() };
        let direct = self.declared(&punned);
        let mut evidence = self.spread(self.declared(&punned), &direct);
        let copied_whole = self.add_records(&mut evidence)?;
        if !copied_whole.is_empty() {
            evidence = self.spread(evidence, &direct);
        }
        let mut guessed = false;
        for write in
            self.untyped_writes(&evidence).into_iter().filter(|write| !copied_whole.contains(&write.instruction))
        {
            let kinds_in = |access: &Access| {
                access.objects().map(|object| evidence.within(object, Span::EVERYTHING)).collect::<Channels>()
            };
            let hints = [kinds_in(&write.target), write.source.as_ref().map_or(Channels::empty(), kinds_in)];
            let kinds: Vec<_> =
                hints.into_iter().find(|hint| hint.intersects(Channels::FLOATS)).unwrap_or_default().kinds().collect();
            let alignment = if write.instruction.is_call() {
                write.instruction.argument_alignment(0)
            } else {
                write.instruction.alignment()
            };
            let kind = match kinds[..] {
                [kind] => kind,
                // A copy has the alignment of its pointers' type. A struct may have floats within that of a double.
                [] | [FloatKind::Float, FloatKind::Double] if alignment == 4 => FloatKind::Float,
                [FloatKind::Float, FloatKind::Double] if alignment == 8 => FloatKind::Double,
                [] if alignment == 8 && !used.contains(Channels::of(FloatKind::Float)) => FloatKind::Double,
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

    /// Types the copies of whole structs between given memory, and returns them. The error is one that two types fit.
    fn add_records(&self, evidence: &mut Facts) -> Result<Vec<Value>, Value> {
        let mut typed = Vec::new();
        for &step in self.steps.iter().filter(|step| step.instruction.tbaa_fields().is_empty()) {
            let (Some(source), Some(target)) = self.points_to.accesses(step) else { continue };
            let may_be_struct = target.size < UNBOUNDED && !step.instruction.callee_name().starts_with("llvm.memmove");
            if !may_be_struct || ![&source, &target].iter().all(|access| access.objects().any(self.is_given)) {
                continue;
            }
            let module = step.instruction.block().function().module();
            let layouts = records::layouts_for([&target, &source], evidence, self.outside.records(), module);
            let known = [evidence.relative_to(&target), evidence.relative_to(&source)].concat();
            // Where only floats are known, the bytes may as well be an array of them.
            let kinds = known.iter().map(|cell| cell.1).collect::<Channels>() - Channels::PIECES;
            let may_be_array = !kinds.contains(Channels::POINTER) && kinds.kinds().count() == 1;
            let is_covered = |field: &(Span, Channels)| known.iter().any(|cell| cell.0.at.covers(field.0.at));
            let adds_format = |fields: &records::Fields| {
                fields.iter().any(|field| !is_covered(field) && field.1.intersects(Channels::FLOATS - kinds))
            };
            match &layouts[..] {
                _ if may_be_array && layouts.iter().any(adds_format) => return Err(step.instruction),
                _ if may_be_array => continue,
                [] => continue,
                [fields] => {
                    let places = source.places.iter().chain(&target.places).filter(|place| (self.is_given)(place.0));
                    for &place in places {
                        records::mark(evidence, place, fields);
                    }
                }
                _ if layouts.iter().flatten().all(|field| is_covered(field) || field.1 == Channels::POINTER) => {}
                _ => return Err(step.instruction),
            }
            typed.push(step.instruction);
        }
        Ok(typed)
    }

    /// Loads and stores of one format that move floats of another, as SSE code moves two floats as a double.
    fn punned_accesses(&self) -> FxHashMap<Value, Channels> {
        let [mut taken, mut made] = [(); 2].map(|()| Facts::default());
        for step in self.steps {
            let at = step.instruction;
            if matches!(step.action, Action::Math(_)) || matches!(at.op(), Op::FCmp | Op::FPToSI | Op::FPToUI) {
                made.add(at, Channels::native(at));
                for operand in at.operands() {
                    taken.add(operand, Channels::native(operand));
                }
            }
        }
        self.graph.solve(Direction::Backward, &mut taken, &|_, channels| channels);
        self.graph.solve(Direction::Forward, &mut made, &|_, channels| channels);
        let mut punned = FxHashMap::default();
        for step in self.steps.iter().filter(|step| matches!(step.action, Action::Load | Action::Store)) {
            let (at, value) = (step.instruction, step.instruction.accessed_value());
            let (own, is_load) = (Channels::native(value), at.op() == Op::Load);
            let computed = if is_load { &taken } else { &made }.of(value) & Channels::FLOATS;
            let is_declared = matches!(Declared::of(at), Declared::Float(_));
            if !own.is_empty() && !computed.is_empty() && !computed.intersects(own) && !is_declared {
                // A way through memory may be a blur, so then the bytes count as both, and are refused if that matters.
                punned.insert(at, if is_recast(value, is_load, 6) { computed } else { computed | own });
            }
        }
        punned
    }

    /// The types of loads and stores, and the fields that TBAA names.
    fn declared(&self, punned: &FxHashMap<Value, Channels>) -> Facts {
        let mut facts = Facts::default();
        for &step in self.steps {
            let (read, written) = self.points_to.accesses(step);
            for (object, span) in read.iter().chain(&written).flat_map(|access| access.places.iter().copied()) {
                if (self.is_given)(object) && matches!(step.action, Action::Load | Action::Store) {
                    let own = || Channels::by_type(step.instruction.accessed_value());
                    facts.mark(object, span, punned.get(&step.instruction).copied().unwrap_or_else(own));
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
                    for (span, channel) in evidence.cells(object) {
                        facts.add_cell(object, span, channel);
                    }
                }
                self.graph.solve(*direction, facts, &admit);
                for &object in facts.objects.keys().filter(|&&object| (self.is_given)(object)) {
                    let credible =
                        facts.cells(object).filter(|&(span, channel)| !direct.contradicts(object, span, channel));
                    for (span, channel) in credible {
                        changed |= evidence.add_cell(object, span, channel);
                    }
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
            self.points_to.objects.indices().filter(|&object| self.points_to.origin(object).is_shadowed_by_caller())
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
        let is_own =
            |&object: &ObjectId| self.points_to.origin(object).parameter() == parameter.as_parameter().map(|at| at.1);
        let Some(object) = self.points_to.objects_of(parameter).find(is_own) else { return Element::Unknown };
        let float = |kind: FloatKind| match kind {
            FloatKind::BFloat => Element::BFloat,
            _ => Element::Float { bits: 8 * (super::bytes::last_byte(kind) as u32 + 1) },
        };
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

/// Whether a value is cast to another format in registers, or with `is_forward` false from one.
fn is_recast(value: Value, is_forward: bool, depth: u32) -> bool {
    let next = if is_forward { value.users() } else { value.operands().filter(|at| at.is_instruction()).collect() };
    let is_move = |at: Value| matches!(at.op(), Op::InsertElement | Op::ExtractElement | Op::Shuffle | Op::Phi);
    value.op() == Op::BitCast
        || (depth > 0
            && next
                .into_iter()
                .any(|at| (is_move(at) || at.op() == Op::BitCast) && is_recast(at, is_forward, depth - 1)))
}
