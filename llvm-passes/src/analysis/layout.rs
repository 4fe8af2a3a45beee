//! Where the floats and pointers are in a block of memory that is copied or filled.

use num_integer::Integer;

use super::Analysis;
use super::Channels;
use super::bytes::last_byte;
use super::objects::Access;
use super::offsets::{Offsets, Span};
use crate::ir::FloatKind;

const LONGEST_PERIOD: u64 = 1 << 14;

/// Marks bytes of a block. It repeats if the block is longer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern(pub Vec<bool>);

impl Pattern {
    fn of(sets: &[Offsets], size: u64, unit: u64) -> Self {
        if size <= LONGEST_PERIOD {
            let mut marks = vec![false; size as usize];
            sets.iter()
                .filter_map(|set| set.within(0, size as i64 - 1))
                .flat_map(Offsets::iter)
                .for_each(|at| marks[at as usize] = true);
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

    /// Whether a copy's floats cannot be told apart in a shadow.
    pub(super) fn is_irregular(&self, target: &Access) -> bool {
        self.active_at(target).kinds().any(|kind| !self.float_ends(target, kind).is_separate(kind))
    }
}
