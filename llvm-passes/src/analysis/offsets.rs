//! Sets of byte offsets, and tables of facts about them.
//!
//! The lattice is strided intervals. Bounds that keep moving are widened to infinity.

use num_integer::Integer;

use crate::model::limits::MOST_CELLS;

const LOWEST: i64 = -(1 << 60);
const HIGHEST: i64 = 1 << 60;

/// The size of an access whose length is known only at run time.
pub const UNBOUNDED: u64 = 1 << 60;

/// The numbers in `low..=high` that leave `residue` when divided by `stride`. One number has stride zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Offsets {
    pub low: i64,
    pub high: i64,
    pub stride: i64,
    pub residue: i64,
}

impl Offsets {
    pub const ANY: Self = Self { low: LOWEST, high: HIGHEST, stride: 1, residue: 0 };

    pub fn exactly(offset: i64) -> Self {
        let offset = offset.clamp(LOWEST / 4, HIGHEST / 4);
        Self { low: offset, high: offset, stride: 0, residue: offset }
    }

    pub fn new(low: i128, high: i128, stride: i64, residue: i64) -> Option<Self> {
        if stride == 0 {
            return (low..=high).contains(&residue.into()).then(|| Self::exactly(residue));
        }
        let (stride, far) = (if stride.unsigned_abs() < 1 << 40 { stride.abs() } else { 1 }, i128::from(HIGHEST / 2));
        let residue = residue.rem_euclid(stride);
        let (near_low, near_high) = (low.clamp(-far, far) as i64, high.clamp(-far, far) as i64);
        let low = if low <= -far { LOWEST } else { near_low + (residue - near_low).rem_euclid(stride) };
        let high = if high >= far { HIGHEST } else { near_high - (near_high - residue).rem_euclid(stride) };
        (low <= high).then(|| if low == high { Self::exactly(low) } else { Self { low, high, stride, residue } })
    }

    fn between(low: i128, high: i128, stride: i64, residue: i64) -> Self {
        Self::new(low, high, stride, residue).unwrap_or(Self::ANY)
    }

    /// Zero, `stride`, and so on, below `end`.
    pub fn steps(stride: u64, end: u64) -> Self {
        Self::between(0, i128::from(end.max(1)) - 1, stride as i64, 0)
    }

    pub fn exact(self) -> Option<i64> {
        (self.stride == 0).then_some(self.residue)
    }

    pub fn plus(self, other: Self) -> Self {
        let low = if self.low == LOWEST || other.low == LOWEST { LOWEST } else { self.low + other.low };
        let high = if self.high == HIGHEST || other.high == HIGHEST { HIGHEST } else { self.high + other.high };
        Self::between(low.into(), high.into(), self.stride.gcd(&other.stride), self.residue + other.residue)
    }

    pub fn times(self, factor: i64) -> Self {
        let (Some(stride), Some(residue)) = (self.stride.checked_mul(factor), self.residue.checked_mul(factor)) else {
            return Self::ANY;
        };
        let [a, b] = [self.low, self.high].map(|bound| i128::from(bound) * i128::from(factor));
        Self::between(a.min(b), a.max(b), stride, residue)
    }

    pub fn minus(self, other: Self) -> Self {
        self.plus(other.times(-1))
    }

    pub fn join(self, other: Self) -> Self {
        let stride = self.stride.gcd(&other.stride).gcd(&(self.residue - other.residue));
        Self::between(self.low.min(other.low).into(), self.high.max(other.high).into(), stride, self.residue)
    }

    /// The join, with each bound that moved sent to infinity.
    pub fn widen(self, other: Self) -> Self {
        let joined = self.join(other);
        let low = if joined.low < self.low { LOWEST } else { joined.low };
        let high = if joined.high > self.high { HIGHEST } else { joined.high };
        Self::between(low.into(), high.into(), joined.stride, joined.residue)
    }

    pub fn within(self, low: i64, high: i64) -> Option<Self> {
        Self::new(self.low.max(low).into(), self.high.min(high).into(), self.stride, self.residue)
    }

    pub fn covers(self, other: Self) -> bool {
        let divides = |number: i64| self.stride == 1 || number % self.stride == 0;
        let is_within = self.low <= other.low && other.high <= self.high;
        self == other
            || (is_within && self.stride != 0 && divides(other.stride) && divides(other.residue - self.residue))
    }

    pub fn are_multiples_of(self, size: u64) -> bool {
        self.stride % size as i64 == 0 && self.residue % size as i64 == 0
    }

    /// Uses the promise that an access is aligned.
    pub fn aligned_to(self, alignment: u64) -> Self {
        let alignment = alignment.clamp(1, 8) as i64;
        let sharpens = self.stride != 0 && alignment % self.stride == 0 && self.residue == 0;
        Self::new(self.low.into(), self.high.into(), alignment, 0).filter(|_| sharpens).unwrap_or(self)
    }

    /// The members of a bounded set.
    pub fn iter(self) -> impl Iterator<Item = i64> {
        (self.low..=self.high).step_by(self.stride.max(1) as usize)
    }
}

/// `size` bytes that start at one of some offsets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    pub at: Offsets,
    pub size: u64,
}

impl Span {
    pub const EVERYTHING: Self = Self { at: Offsets::ANY, size: 1 };

    /// Where `self` may start, counted from the start of a span that it overlaps.
    pub fn relative_to(self, other: Span) -> Option<Offsets> {
        self.at.minus(other.at).within(1 - self.size as i64, other.size as i64 - 1)
    }

    pub fn overlaps(self, other: Span) -> bool {
        other.size > 0 && self.relative_to(other).is_some()
    }
}

pub trait Fact: Clone + PartialEq {
    /// Says whether anything was added.
    fn absorb(&mut self, other: &Self) -> bool;
    fn includes(&self, other: &Self) -> bool;
    /// Whether cells that hold different facts may be joined to save room.
    const BLENDS: bool;
}

pub struct Cell<T> {
    pub span: Span,
    pub fact: T,
    moves: u8,
}

/// What is known about the bytes of one object.
pub struct Cells<T> {
    cells: Vec<Cell<T>>,
    is_merged: bool,
}

impl<T> Default for Cells<T> {
    fn default() -> Self {
        Self { cells: Vec::new(), is_merged: false }
    }
}

impl<T: Fact> Cells<T> {
    const MOVES_BEFORE_WIDENING: u8 = 48;

    pub fn iter(&self) -> impl Iterator<Item = &Cell<T>> {
        self.cells.iter()
    }

    pub fn overlapping(&self, span: Span) -> impl Iterator<Item = &Cell<T>> {
        self.cells.iter().filter(move |cell| cell.span.overlaps(span))
    }

    pub fn retain(&mut self, keep: impl FnMut(&mut Cell<T>) -> bool) {
        self.cells.retain_mut(keep);
    }

    /// Makes one cell of all of them, which holds for every byte and takes all later facts. Says whether that added
    /// anything.
    pub fn add_everywhere(&mut self, fact: &T) -> bool {
        if let [only] = &mut self.cells[..]
            && self.is_merged
        {
            return only.fact.absorb(fact);
        }
        let mut fact = fact.clone();
        for cell in self.cells.drain(..) {
            fact.absorb(&cell.fact);
        }
        self.cells.push(Cell { span: Span { at: Offsets::ANY, size: 8 }, fact, moves: 0 });
        self.is_merged = true;
        true
    }

    /// Says whether anything was added.
    pub fn add(&mut self, span: Span, fact: &T) -> bool {
        if self.is_merged {
            return self.add_everywhere(fact);
        }
        if self
            .cells
            .iter()
            .any(|cell| cell.span.size == span.size && cell.span.at.covers(span.at) && cell.fact.includes(fact))
        {
            return false;
        }
        let is_full = self.cells.len() >= MOST_CELLS;
        let alike =
            self.cells.iter_mut().filter(|cell| cell.span.size == span.size && (T::BLENDS || cell.fact == *fact));
        let distance = |cell: &Cell<T>| (cell.span.at.low - span.at.low).max(span.at.high - cell.span.at.high).max(0);
        match alike
            .filter(|cell| is_full || cell.span == span)
            .min_by_key(|cell| (cell.span != span, cell.fact != *fact, distance(cell)))
        {
            Some(cell) => {
                cell.moves = cell.moves.saturating_add(u8::from(cell.span != span));
                let at = cell.span.at;
                cell.span.at =
                    if cell.moves > Self::MOVES_BEFORE_WIDENING { at.widen(span.at) } else { at.join(span.at) };
                cell.fact.absorb(fact);
            }
            None => self.cells.push(Cell { span, fact: fact.clone(), moves: 0 }),
        }
        true
    }
}
