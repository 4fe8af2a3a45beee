//! The lattice of the flow analyses: sets of *channels*, one for each float format and one for pointers.
//!
//! A value or a cell of memory may have several, since optimised code moves floats and pointers as integers.

use super::objects::Declared;
use super::offsets::Fact;
use crate::ir::{FloatKind, Value};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Channels: u16 {
        const FLOATS = 0b11_1111;
        const POINTER = 1 << 6;
        /// Bytes from the caller's memory, whatever they hold.
        const FROM_CALLER = 1 << 7;
        /// For each format, that its floats may be cut up or out of line.
        const PIECES = 0b11_1111 << 8;
    }
}

impl Channels {
    pub fn of(kind: FloatKind) -> Self {
        Self::from_bits_retain(1 << kind as u16)
    }

    /// The channel of a value's own type.
    pub fn native(value: Value) -> Self {
        value.ty().float_kind().map_or(Self::empty(), Self::of)
    }

    /// The same, where a pointer has a channel too.
    pub fn by_type(value: Value) -> Self {
        if value.ty().scalar().is_pointer() { Self::POINTER } else { Self::native(value) }
    }

    pub fn pieces(self) -> Self {
        Self::from_bits_retain((self & Self::FLOATS).bits() << 8)
    }

    /// The float channels that are in pieces.
    pub fn broken(self) -> Self {
        Self::from_bits_retain(self.bits() >> 8)
    }

    pub fn kinds(self) -> impl Iterator<Item = FloatKind> {
        FloatKind::ALL.into_iter().filter(move |&kind| self.contains(Self::of(kind)))
    }

    pub(super) fn such_that(test: impl Fn(FloatKind) -> bool) -> Self {
        FloatKind::ALL.into_iter().filter(|&kind| test(kind)).map(Self::of).collect()
    }

    pub(super) fn allowed_by(declared: Declared) -> Self {
        match declared {
            Declared::Float(kind) => Self::of(kind) | Self::of(kind).pieces() | Self::FROM_CALLER,
            Declared::Pointer => Self::POINTER,
            // Programs may keep the bits of floats in integers.
            Declared::Word => Self::all() - Self::FROM_CALLER,
            Declared::SmallInteger => Self::FLOATS | Self::PIECES,
            Declared::Anything => Self::all(),
        }
    }
}

/// A cell holds one channel. Unless it is in pieces, each of its spans is one float.
impl Fact for Channels {
    const BLENDS: bool = false;

    fn absorb(&mut self, other: &Self) -> bool {
        let is_new = !self.contains(*other);
        *self |= *other;
        is_new
    }

    fn includes(&self, other: &Self) -> bool {
        self == other
    }
}
