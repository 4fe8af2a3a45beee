//! Two names for the same memory, where that would change a derivative.
//!
//! The analysis first takes all objects to be apart, and then looks for pairs that may alias and between which
//! something would flow. A pair that `May` alias is *joined*: the anonymous pointer gets the other object as a further
//! target, and the analysis runs again. Both then keep their derivatives by address, which is right either way. For an
//! `Unlikely` pair that would slow the usual case, so the derivative tests the pointers, and stops if they do meet.

use indexmap::{IndexMap, IndexSet};

use super::outside::Alias;
use super::{Action, Analysis, Channels, Declared, ObjectId, Origin, Span, Step, WORLD};
use crate::ir::Value;

/// An anonymous object, and another that it may be.
pub type Overlap = (Origin, Origin);

bitflags::bitflags! {
    /// What the program does with an object.
    #[derive(Clone, Copy, Default)]
    struct ObjectUsage: u8 {
        /// A float that is read from it reaches an active output.
        const WANTED = 1;
        const WRITES_FLOATS = 2;
        const WRITES_DERIVATIVES = 4;
        const READS_POINTERS = 8;
        /// Pointers to objects that have names.
        const WRITES_POINTERS = 16;
    }
}

impl ObjectUsage {
    /// Whether what is done under this name would be missed under the other.
    fn disturbs(self, other: Self) -> bool {
        (self.contains(Self::WRITES_DERIVATIVES) && other.intersects(Self::WANTED | Self::WRITES_FLOATS))
            || (self.contains(Self::WRITES_POINTERS) && other.contains(Self::READS_POINTERS))
    }
}

fn anonymity(origin: Origin) -> u8 {
    match origin {
        Origin::World => 3,
        Origin::Constant { .. } => 2,
        Origin::Shadowed { .. } => 1,
        _ => 0,
    }
}

impl Analysis {
    /// Whether two different objects may be the same memory.
    pub fn alias(&self, first: ObjectId, second: ObjectId) -> Alias {
        let [a, b] = [first, second].map(|object| self.points_to.origin(object));
        let (own, other) = if a.is_own() { (first, b) } else { (second, a) };
        match a.is_own() || b.is_own() {
            // What a parameter points to is older than the program's own objects.
            true if self.escaped.contains(&own) && (other == Origin::World || other.is_behind_pointer()) => Alias::May,
            true => Alias::No,
            false => self.outside.alias(a, b),
        }
    }

    pub fn may_alias(&self, first: ObjectId, second: ObjectId) -> bool {
        self.alias(first, second) != Alias::No
    }

    fn may_hold_floats(&self, step: Step) -> bool {
        let at = step.instruction;
        let bytes = || self.program.module.stored_size(at.accessed_value().ty());
        !matches!(step.action, Action::Load | Action::Store)
            || at.accessed_value().ty().float_kind().is_some()
            || !self.varied.of(at.accessed_value()).is_empty() && !at.accessed_value().ty().is_pointer()
            || (at.accessed_value().ty().integer_bits().is_some()
                && bytes() >= 8
                && Declared::of(at) == Declared::Anything)
            || matches!(Declared::of(at), Declared::Float(_))
    }

    /// For the objects that were there before the request.
    fn usages(&self) -> IndexMap<ObjectId, ObjectUsage> {
        let mut usages = IndexMap::<_, ObjectUsage>::new();
        let is_older = |&object: &ObjectId| {
            let origin = self.points_to.origin(object);
            !origin.is_own() && !origin.is_read_only() && !matches!(origin, Origin::Exception | Origin::Private(_))
        };
        for &step in &self.steps {
            let (at, (read, written)) = (step.instruction, self.points_to.accesses(step));
            if let Some(read) = &read {
                let (is_wanted, has_pointers) = match &written {
                    Some(target) => (self.wanted.at(target).intersects(Channels::FLOATS), true),
                    None => (self.wanted.of(at).intersects(Channels::FLOATS), at.ty().scalar().is_pointer()),
                };
                for object in read.objects().filter(is_older) {
                    let usage = usages.entry(object).or_default();
                    usage.set(ObjectUsage::WANTED, is_wanted || usage.contains(ObjectUsage::WANTED));
                    usage.set(ObjectUsage::READS_POINTERS, has_pointers || usage.contains(ObjectUsage::READS_POINTERS));
                }
            }
            let is_varied = match &read {
                Some(source) => !self.varied_at(source).is_empty(),
                None => {
                    written.is_some()
                        && self.varied.of(at.operand(0)).intersects(Channels::FLOATS)
                        && !at.operand(0).ty().is_pointer()
                }
            };
            for object in written.iter().flat_map(|access| access.objects()).filter(is_older) {
                let usage = usages.entry(object).or_default();
                *usage |= if self.may_hold_floats(step) { ObjectUsage::WRITES_FLOATS } else { ObjectUsage::empty() };
                let is_kept = !self.varied.within(object, Span::EVERYTHING).is_empty();
                *usage |= if is_varied && is_kept { ObjectUsage::WRITES_DERIVATIVES } else { ObjectUsage::empty() };
            }
        }
        for (&object, usage) in &mut usages {
            let mut held = self.points_to.objects[object].cells.iter().flat_map(|cell| cell.fact.objects());
            let is_active = |held: ObjectId| held != WORLD && held != object && self.leads_to_derivatives(held);
            usage.set(
                ObjectUsage::WRITES_POINTERS,
                !self.points_to.origin(object).is_shadowed_by_caller() && held.any(is_active),
            );
        }
        usages
    }

    fn leads_to_derivatives(&self, object: ObjectId) -> bool {
        let is_own_or_given = |object| {
            anonymity(self.points_to.origin(object)) == 1
                || self.points_to.origin(object).is_own()
                || matches!(self.points_to.origin(object), Origin::Private(_))
        };
        // Pointers to constants and globals are covered by the world's own pairs.
        is_own_or_given(object) || self.points_to.reachable_from([object]).into_iter().any(is_own_or_given)
    }

    /// Returns the pairs to join, and notes those to test.
    pub(super) fn find_overlaps(&mut self, joined: &IndexSet<Overlap>) -> Vec<Overlap> {
        let (usages, mut found) = (self.usages(), Vec::new());
        let has_shadow = |object| self.points_to.origin(object).is_shadowed_by_caller();
        for (&anonymous, &usage) in &usages {
            let first = self.points_to.origin(anonymous);
            for (&other, &other_usage) in usages.iter().filter(|_| anonymity(first) > 0) {
                let second = self.points_to.origin(other);
                let are_constants = anonymity(first) == 2 && anonymity(second) == 2 && anonymous != other;
                if anonymity(first) <= anonymity(second) && !are_constants {
                    continue;
                }
                let matters = match (has_shadow(anonymous), has_shadow(other)) {
                    (true, _) => misses_shadow(first, usage, second, other_usage),
                    (_, true) => misses_shadow(second, other_usage, first, usage),
                    _ => other_usage.disturbs(usage) || (usage.disturbs(other_usage) && !are_constants),
                };
                if !matters || joined.contains(&(first, second)) || joined.contains(&(second, first)) {
                    continue;
                }
                match self.outside.alias(first, second) {
                    Alias::No => {}
                    Alias::Unlikely => self.suspects.entry(anonymous).or_default().push(other),
                    Alias::May => found.push((first, second)),
                }
            }
        }
        self.written_older = usages
            .iter()
            .filter(|(_, usage)| usage.contains(ObjectUsage::WRITES_FLOATS))
            .map(|(&object, _)| object)
            .collect();
        found
    }

    /// Each target of a pointer, with each object that it must be tested not to be.
    pub fn suspects_of(&self, pointer: Value) -> Vec<(ObjectId, ObjectId)> {
        let mut pairs = Vec::new();
        for object in self.points_to.objects_of(pointer) {
            pairs.extend(self.suspects.get(&object).into_iter().flatten().map(|&suspect| (object, suspect)));
        }
        pairs.retain(|&(_, suspect)| self.points_to.objects_of(pointer).all(|object| object != suspect));
        pairs
    }

    /// Whether the program may write floats to an object that was there before the request.
    pub fn writes_floats_to(&self, object: ObjectId) -> bool {
        self.written_older.contains(&object)
    }
}

/// Whether memory with a shadow would be used without it, under another name.
fn misses_shadow(given: Origin, usage: ObjectUsage, name: Origin, under_name: ObjectUsage) -> bool {
    let is_written = usage.contains(ObjectUsage::WRITES_FLOATS);
    // To pass an input again as a constant says what is meant.
    let is_implicit = given.parameter().is_some() && name.parameter().is_none();
    (under_name.contains(ObjectUsage::WANTED) && (is_written || (is_implicit && usage.contains(ObjectUsage::WANTED))))
        || (under_name.contains(ObjectUsage::WRITES_FLOATS) && (is_written || usage.contains(ObjectUsage::WANTED)))
}
