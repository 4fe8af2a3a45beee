//! Where the floats and pointers are in a block of memory that is copied or filled.

use num_integer::Integer;

use super::bytes::last_byte;
use super::objects::{Access, ObjectId};
use super::offsets::{Offsets, Span};
use super::{Action, Analysis, Channels};
use crate::ir::FloatKind;
use crate::model::limits::LONGEST_PERIOD;

/// Marks bytes of a block. It repeats if the block is longer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern(pub Vec<bool>);

impl Pattern {
    fn of(sets: &[Offsets], size: u64, unit: u64) -> Self {
        if size <= LONGEST_PERIOD {
            let mut marks = vec![false; size as usize];
            for at in sets.iter().filter_map(|set| set.within(0, size as i64 - 1)).flat_map(Offsets::iter) {
                marks[at as usize] = true;
            }
            return Self(marks);
        }
        // Single fields repeat with the array that they are the first element of.
        let strides = sets.iter().map(|set| set.stride as u64).filter(|&stride| stride > 0);
        let period = strides.fold(
            0,
            |period: u64, stride| if period == 0 { stride } else { period.lcm(&stride).min(LONGEST_PERIOD + 1) },
        );
        let span = sets.iter().map(|set| set.high.max(0) as u64 + 1).max().unwrap_or(1).next_multiple_of(unit);
        let period = Some(if period == 0 { span } else { period.lcm(&unit) })
            .filter(|&period| period <= LONGEST_PERIOD)
            .unwrap_or(unit);
        let step = |set: &Offsets| (set.stride as u64).gcd(&period) as i64;
        Self((0..period as i64).map(|at| sets.iter().any(|set| (at - set.residue) % step(set) == 0)).collect())
    }

    pub fn marked(&self) -> impl Iterator<Item = u64> {
        (0..).zip(&self.0).filter(|(_, is_marked)| **is_marked).map(|(at, _)| at)
    }

    pub fn is_full(&self) -> bool {
        self.0.iter().all(|&is_marked| is_marked)
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.0.iter().map(|&is_marked| is_marked.into()).collect()
    }

    /// For a pattern of last bytes: whether each float lies where one would in an array.
    pub fn is_in_line(&self, kind: FloatKind) -> bool {
        (self.0.len() as u64).is_multiple_of(kind.width())
            && self.marked().all(|at| at % kind.width() == last_byte(kind))
    }

    /// For a pattern of last bytes: whether the block is an array of floats.
    pub fn is_array_of(&self, kind: FloatKind) -> bool {
        self.is_in_line(kind) && self.marked().count() as u64 * kind.width() == self.0.len() as u64
    }

    /// For a pattern of last bytes: whether each float is inside the block and overlaps no other.
    pub fn is_separate(&self, kind: FloatKind) -> bool {
        let starts = [0].into_iter().chain(self.marked().map(|at| at + 1));
        starts.zip(self.marked()).all(|(free, end)| end >= free + last_byte(kind))
    }
}

fn every_byte(span: Span) -> Vec<Offsets> {
    if span.size > 64 {
        return vec![span.at.plus(Offsets::steps(1, span.size))];
    }
    (0..span.size as i64).map(|byte| span.at.plus(Offsets::exactly(byte))).collect()
}

impl Analysis {
    /// The bytes of a written block at which an active float may end.
    pub fn float_ends(&self, target: &Access, kind: FloatKind) -> Pattern {
        let channel = Channels::of(kind);
        let ends = |(span, held): (Span, Channels)| match held == channel {
            true => vec![span.at.plus(Offsets::exactly(last_byte(kind) as i64))],
            false => every_byte(span),
        };
        let sets: Vec<_> = self
            .useful
            .relative_to(target)
            .into_iter()
            .filter(|cell| cell.1.contains(channel))
            .flat_map(ends)
            .collect();
        Pattern::of(&sets, target.size, kind.width())
    }

    /// The bytes of a written block whose shadows must be copied with them.
    pub fn pointer_bytes(&self, target: &Access) -> Pattern {
        let sets: Vec<_> =
            self.demanded.relative_to(target).into_iter().flat_map(|(span, _)| every_byte(span)).collect();
        Pattern::of(&sets, target.size, 8)
    }

    /// The loads and stores of an object that are plainly not of floats.
    fn other_fields(&self, object: ObjectId) -> Vec<Span> {
        let mut fields = Vec::new();
        for &step in self.steps.iter().filter(|step| matches!(step.action, Action::Load | Action::Store)) {
            let (value, (read, written)) = (step.instruction.accessed_value(), self.points_to.accesses(step));
            if value.ty().float_kind().is_none() && self.active(value).is_empty() && !value.is_constant() {
                let places = read.iter().chain(&written).flat_map(|access| &access.places);
                fields.extend(places.filter(|place| place.0 == object).map(|place| place.1));
            }
        }
        fields
    }

    /// The format of an object's floats, if the program finds nothing else there and its floats are at no fixed places.
    pub fn array_kind(&self, object: ObjectId) -> Option<FloatKind> {
        let kinds: Vec<_> = self.useful.within(object, Span::EVERYTHING).kinds().collect();
        let [kind] = kinds[..] else { return None };
        let is_dense =
            self.useful.cells(object).any(|(span, _)| span.at.stride != 0 && span.at.stride as u64 <= kind.width());
        (is_dense && self.other_fields(object).is_empty()).then_some(kind)
    }

    /// For each format, marks the last bytes of the floats with derivatives in an object.
    pub fn watched_floats(&self, object: ObjectId, whole: Span) -> Vec<(FloatKind, Vec<u8>)> {
        let access =
            Access { pointer: self.program.module.pointer().zero(), size: whole.size, places: vec![(object, whole)] };
        let (others, mut found) = (self.other_fields(object), Vec::new());
        for kind in self.active_at(&access).kinds() {
            let mut ends = self.float_ends(&access, kind);
            for (end, is_marked) in (0..).zip(&mut ends.0) {
                let float = Span { at: Offsets::exactly(end - last_byte(kind) as i64), size: last_byte(kind) + 1 };
                *is_marked &= !others.iter().any(|other| other.overlaps(float));
            }
            found.push((kind, ends.bytes()));
        }
        found
    }

    /// Whether a copy's floats cannot be told apart in a shadow.
    pub(super) fn is_irregular(&self, target: &Access) -> bool {
        self.active_at(target).kinds().any(|kind| !self.float_ends(target, kind).is_separate(kind))
    }
}
