//! What unseen code may change: the memory that it is handed, and all that this points to.

use rustc_hash::FxHashSet;

use super::objects::{ObjectId, Origin, SCRAMBLED, Targets, WORLD};
use super::offsets::{Offsets, Span};
use super::solver::Solver;
use crate::ir::Value;

#[derive(Clone, Copy, Default)]
pub struct Exposure {
    /// Whether the code may keep the pointers.
    pub keeps: bool,
    /// Whether it leaves alone the pointers that are in memory with no name.
    pub spares_world: bool,
}

impl Solver<'_> {
    pub(super) fn return_anything(&mut self, instruction: Value) {
        if instruction.ty().scalar().is_pointer() {
            self.point_anywhere(instruction);
        } else if instruction.ty().integer_bits() == Some(64) {
            self.add(instruction, &Targets::one(SCRAMBLED, Offsets::exactly(0)));
        }
    }

    pub(super) fn visit_opaque(&mut self, call: Value) {
        let called = if call.is_indirect_call() { self.read(call.called()) } else { self.facts.world.clone() };
        if !called.objects().any(|object| may_be_unseen(self.facts.origin(object))) {
            return;
        }
        let summary = self.facts.summary_of(call).expect("it was summarised").clone();
        for passed in &summary.arguments {
            let (targets, mut places) = (self.read(passed.value), Vec::new());
            for (object, at) in targets.iter().filter(|_| passed.may_write || passed.may_keep) {
                if passed.is_address_of(self.facts.origin(object)) {
                    places.push((object, passed.extent.map_or(Span::EVERYTHING, |size| Span { at, size })));
                }
            }
            if summary.writes_only_numbers {
                for (object, span) in places {
                    self.note_exposed(object, span);
                }
            } else {
                self.expose_all(places, Exposure { keeps: passed.may_keep, spares_world: summary.takes_buffers });
            }
        }
        for &global in &summary.globals {
            let objects = self.read(global).objects().map(|object| (object, Span::EVERYTHING)).collect();
            self.expose_all(objects, Exposure::default());
        }
        self.return_anything(call);
    }

    /// Unseen code may change these bytes, and all that they point to.
    pub(super) fn expose(&mut self, pointer: Value, extent: u64) {
        let places = self.read(pointer).iter().map(|(object, at)| (object, Span { at, size: extent })).collect();
        self.expose_all(places, Exposure::default());
    }

    pub(super) fn note_exposed(&mut self, object: ObjectId, span: Span) {
        let known = &mut self.facts.objects[object];
        if !known.origin.is_read_only()
            && !known.exposed.iter().any(|old| old.size == span.size && old.at.covers(span.at))
        {
            known.exposed.push(span);
            self.note_written(object, span, None);
        }
    }

    pub(super) fn expose_refilled(&mut self) {
        for object in std::mem::take(&mut self.refilled) {
            let keeps = self.laid_open.remove(&object).expect("only those are noted");
            self.expose_all(vec![(object, Span::EVERYTHING)], Exposure { keeps, spares_world: false });
        }
    }

    pub(super) fn expose_all(
        &mut self,
        mut pending: Vec<(ObjectId, Span)>,
        Exposure { keeps, spares_world }: Exposure,
    ) {
        let mut seen = FxHashSet::default();
        while let Some((object, span)) = pending.pop() {
            if self.laid_open.get(&object).is_some_and(|&is_kept| is_kept || !keeps) {
                continue;
            }
            let known = &mut self.facts.objects[object];
            if known.origin.is_read_only() {
                continue;
            }
            known.is_walked = true;
            known.is_kept |= keeps;
            self.note_exposed(object, span);
            let words =
                Span { at: span.at.plus(Offsets::steps(self.word(), span.size)), size: self.word().min(span.size) };
            // A reference count has no room for a pointer.
            if span.size >= self.word() || span == Span::EVERYTHING {
                self.put(object, words, &self.facts.world.clone());
            }
            if spares_world && object == WORLD {
                continue;
            }
            if span == Span::EVERYTHING && !spares_world {
                self.laid_open.insert(object, keeps);
            } else {
                self.facts.objects[object].readers.insert(self.current);
            }
            for (next, at) in self.facts.objects[object].cells.overlapping(span).flat_map(|cell| cell.fact.iter()) {
                // A string's pointer to its own buffer exposes nothing new.
                let is_inside = next == object && Span { at, size: 1 }.overlaps(span);
                if !is_inside && seen.insert(next) {
                    pending.push((next, Span::EVERYTHING));
                }
            }
        }
    }
}

/// Whether a call through a pointer to such an object may be of code that the program does not show.
pub fn may_be_unseen(origin: Origin) -> bool {
    origin == Origin::World || origin.is_behind_pointer() || origin.parameter().is_some()
}
