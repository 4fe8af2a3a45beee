//! Decides which objects get a shadow.
//!
//! A shadow holds derivatives and shadow pointers at the offsets of their data, so it needs bytes
//! with one meaning. Any other object is its own shadow, and the runtime keeps those by address.

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::objects::{Access, ObjectId, Origin};
use super::overlaps::Overlap;
use super::{Action, Analysis, Channels, Span, Step, refusals};
use crate::ir::Value;
use crate::model::Diagnostic;

/// How generated code finds the derivatives behind a pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// In the shadow.
    Direct,
    /// In the shadow, unless the pointer is its own shadow. Then there are none.
    Guarded,
    /// In the shadow, unless the pointer is its own shadow. Then they are in the side table.
    Side,
}

fn meaning(channel: Channels) -> Channels {
    channel - Channels::PIECES
}

impl Analysis {
    pub(super) fn choose_storage(&mut self, joined: &IndexSet<Overlap>, has_planes: bool) -> Result<(), Diagnostic> {
        let globals = self.points_to.objects.iter().filter(|object| matches!(object.origin, Origin::Global(_)));
        let named_by_globals: Vec<_> =
            globals.flat_map(|object| object.cells.iter()).flat_map(|cell| cell.fact.objects()).collect();
        for &pointer in self.points_to.rebuilt.iter().filter(|&&pointer| !self.demanded.of(pointer).is_empty()) {
            if self.points_to.objects_of(pointer).any(|object| self.given.contains(&object)) {
                return Err(self.program.locate(refusals::hidden_pointer(), pointer));
            }
            self.unshadowed.extend(self.points_to.objects_of(pointer));
        }
        self.unshadowed.extend(joined.iter().filter_map(|&(_, other)| self.points_to.find(other)));
        for (id, object) in self.points_to.objects.iter_enumerated() {
            let has_pointers = self.demanded.cells(id).next().is_some();
            let is_unshadowed = match object.origin {
                Origin::Shadowed { .. } => false,
                _ if self.given.contains(&id) => false,
                Origin::Stack(site) | Origin::Heap(site) => {
                    let is_exposed = |span: &Span| !self.demanded.within(id, *span).is_empty();
                    !self.needs_shadow(site)
                        || self.is_mixed(id, Span::EVERYTHING, Channels::all())
                        || object.exposed.iter().any(is_exposed)
                }
                Origin::Global(global) => {
                    let is_plain = object.size.is_some()
                        && !crate::known::openmp::is_per_thread(global)
                        && !named_by_globals.contains(&id);
                    !is_plain
                        || has_pointers
                        || !self.holds_derivatives(id)
                        || self.is_mixed(id, Span::EVERYTHING, Channels::all())
                }
                _ => true,
            };
            self.unshadowed.extend(is_unshadowed.then_some(id));
        }
        if has_planes && self.teams.regions.is_empty() {
            self.unshadow_what_globals_hold();
        }
        let mut mixed = FxHashMap::default();
        for &step in &self.steps {
            let (read, written) = self.points_to.accesses(step);
            let spoilt = written.as_ref().map_or(Vec::new(), |written| self.spoilt_by_mirror(step, written));
            self.unshadowed.extend(spoilt.iter().filter(|object| !self.given.contains(object)));
            let (is_raw, is_irregular) = match (step.action, &written) {
                (Action::Load, _) => self.rawness(step.instruction),
                (Action::Store, _) => self.rawness(step.instruction.operand(0)),
                (_, Some(target)) if !self.active_at(target).is_empty() => {
                    (true, read.is_some() && self.is_irregular(target))
                }
                _ => continue,
            };
            // Reading a pointer as a float only adds zero to its shadow, and the other way round is never followed.
            let is_untyped = is_raw || (written.is_some() && step.instruction.operand(0).ty().integer_bits().is_some());
            let sides = read
                .iter()
                .map(|access| (access, Channels::FLOATS))
                .chain(written.iter().map(|access| (access, Channels::all())));
            for (access, &(object, span), matters) in
                sides.flat_map(|(access, matters)| access.places.iter().map(move |place| (access, place, matters)))
            {
                if !self.given.contains(&object) {
                    self.unshadowed.extend(is_irregular.then_some(object));
                } else if is_untyped && (self.is_mixed(object, span, matters) || spoilt.contains(&object)) {
                    // An arena blurs all the pointers in it, so the caller's memory is likely not meant.
                    let mut is_arena = |object| {
                        !self.given.contains(&object)
                            && *mixed
                                .entry(object)
                                .or_insert_with(|| self.is_mixed(object, Span::EVERYTHING, Channels::all()))
                    };
                    if !access.objects().any(&mut is_arena) {
                        return Err(self.program.locate(refusals::mixed_bytes(), step.instruction));
                    }
                    self.unshadowed.extend(access.objects().filter(|object| !self.given.contains(object)));
                    self.doubtful.insert((step.instruction, access.pointer));
                }
            }
        }
        let holds_shadowed = |object: ObjectId| {
            let mut held = self.points_to.objects[object].cells.iter().flat_map(|cell| cell.fact.objects());
            held.any(|held| self.is_shadowed(held))
        };
        self.unmirrored = self.unshadowed.iter().copied().filter(|&object| !holds_shadowed(object)).collect();
        Ok(())
    }

    /// To look up an array's derivatives by address is cheaper than to look up the shadow of each pointer to it, and
    /// leaves a snapshot nothing to hold but the data.
    fn unshadow_what_globals_hold(&mut self) {
        let points_to = &self.points_to;
        let holders = self.unshadowed.iter().copied().filter(|&object| !points_to.origin(object).is_own());
        let held = points_to.reachable_within(holders, |object| !self.given.contains(&object));
        let allocations: Vec<_> =
            held.into_iter().filter(|&object| matches!(points_to.origin(object), Origin::Heap(_))).collect();
        self.unshadowed.extend(allocations);
    }

    /// The objects that have derivatives where a write is repeated in the shadow, for the pointers of others.
    fn spoilt_by_mirror(&self, step: Step, written: &Access) -> Vec<ObjectId> {
        let is_store = matches!(step.action, Action::Store);
        if is_store && !self.mirrors_store(step.instruction.operand(0), written) {
            return Vec::new();
        }
        let pointers = self.demanded.relative_to(written);
        let is_spoilt = |&&(object, span): &&(ObjectId, Span)| {
            let mut floats =
                self.useful.cells(object).filter_map(|(cell, _)| Some(Span { at: cell.relative_to(span)?, ..cell }));
            floats.any(|float| pointers.iter().any(|&(pointer, _)| is_store || pointer.overlaps(float)))
        };
        written.places.iter().filter(is_spoilt).map(|&(object, _)| object).collect()
    }

    /// Whether a value has a derivative that its type does not show, and whether that is in pieces.
    fn rawness(&self, value: Value) -> (bool, bool) {
        let foreign = self.active(value) - Channels::native(value);
        (!foreign.is_empty(), foreign.intersects(Channels::PIECES) || self.active(value).kinds().count() > 1)
    }

    /// Whether some of these bytes may mean two things.
    fn is_mixed(&self, object: ObjectId, within: Span, among: Channels) -> bool {
        let cells: Vec<_> = self
            .useful
            .cells(object)
            .chain(self.demanded.cells(object))
            .filter(|cell| cell.0.overlaps(within) && cell.1.intersects(among))
            .collect();
        let clash = |a: &(Span, Channels), b: &(Span, Channels)| meaning(a.1) != meaning(b.1) && a.0.overlaps(b.0);
        cells.iter().enumerate().any(|(index, a)| cells[..index].iter().any(|b| clash(a, b)))
    }

    /// Whether an access must be checked at run time not to be to the caller's memory.
    pub fn is_doubtful(&self, instruction: Value, access: &Access) -> bool {
        self.doubtful.contains(&(instruction, access.pointer))
    }

    pub fn holds_derivatives(&self, object: ObjectId) -> bool {
        self.useful.cells(object).any(|(span, channel)| self.varied.within(object, span).intersects(channel))
    }

    pub fn is_shadowed(&self, object: ObjectId) -> bool {
        !self.unshadowed.contains(&object)
    }

    /// Whether every object that a value may point to is its own shadow.
    pub fn is_own_shadow(&self, value: Value) -> bool {
        !self.points_to.objects_of(value).any(|object| self.is_shadowed(object))
    }

    /// The formats in which the side table may gather derivatives for an object.
    pub fn side_channels(&self, object: ObjectId) -> Channels {
        let all: Channels = self.useful.cells(object).map(|(_, channel)| channel).collect();
        if self.is_shadowed(object) { Channels::empty() } else { all & Channels::FLOATS }
    }

    pub fn reach(&self, access: &Access) -> Reach {
        let mut reach = Reach::Direct;
        for &(object, span) in &access.places {
            if !self.is_shadowed(object)
                && self.varied.within(object, span).intersects(self.useful.within(object, span))
            {
                return Reach::Side;
            }
            if !self.is_shadowed(object) || self.points_to.origin(object).is_behind_pointer() {
                reach = Reach::Guarded;
            }
        }
        reach
    }

    /// Whether a load finds its shadow pointers at the shadow's address. Those in a constant are their own.
    pub fn can_load_shadow(&self, access: &Access) -> bool {
        access.objects().all(|object| self.is_shadowed(object) || self.points_to.origin(object).is_read_only())
    }

    /// Whether shadow pointers here are always in a shadow.
    pub fn has_plain_shadow(&self, access: &Access) -> bool {
        access.objects().all(|object| self.is_shadowed(object))
    }
}
