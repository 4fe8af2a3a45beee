//! Linear operations on derivatives.

use super::RuledCall;
use crate::analysis::bytes::last_byte;
use crate::analysis::layout::Pattern;
use crate::analysis::{ObjectId, Reach};
use crate::ir::{FloatKind, Type, Value};
use crate::prepare::BodyId;

/// How the derivative of some bytes is held: a lane for each float, or for each byte if they are in pieces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub kind: FloatKind,
    pub ty: Type,
    pub in_pieces: bool,
}

impl Shape {
    /// The byte that a lane's derivative belongs to.
    pub fn byte_of(self, lane: u32) -> u64 {
        if self.in_pieces { lane.into() } else { u64::from(lane) * self.kind.width() + last_byte(self.kind) }
    }

    pub fn lane_of(self, byte: u32) -> Option<u32> {
        let width = self.kind.width() as u32;
        if self.in_pieces {
            Some(byte)
        } else {
            (u64::from(byte % width) == last_byte(self.kind)).then_some(byte / width)
        }
    }
}

/// The tangent or adjoint of a value, in one float format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    pub value: Value,
    pub shape: Shape,
}

#[derive(Clone, Copy)]
pub enum Factor {
    One,
    MinusOne,
    Finite(Value),
    /// May be infinite or NaN, and still gives zero when multiplied by zero.
    Any(Value),
    /// A divisor. It may be zero or NaN, and zero divided by it is still zero.
    Over(Value),
}

impl Factor {
    pub fn value(self) -> Option<Value> {
        match self {
            Self::One | Self::MinusOne => None,
            Self::Finite(value) | Self::Any(value) | Self::Over(value) => Some(value),
        }
    }

    pub fn map(self, map: impl FnOnce(Value) -> Value) -> Self {
        match self {
            Self::One | Self::MinusOne => self,
            Self::Finite(value) => Self::Finite(map(value)),
            Self::Any(value) => Self::Any(map(value)),
            Self::Over(value) => Self::Over(map(value)),
        }
    }
}

/// A source's lanes, rearranged, scaled and masked.
#[derive(Clone)]
pub struct Term {
    pub source: Slot,
    /// For each lane of the result, a lane of the source. `None` if they are in place.
    pub lanes: Option<Vec<Option<u32>>>,
    pub factor: Factor,
    /// What a tangent meets after `factor`, and an adjoint before it. It is one if `factor` is.
    pub second: Factor,
    /// Whether an infinite tangent counts as zero where the last factor is tiny.
    pub levels_off: bool,
    /// Whether the program stops if the term is [`undefined`].
    pub is_checked: bool,
    /// For a diagnosis: the text that names the term, if it makes a derivative infinite or NaN.
    pub site: Option<Value>,
    /// The term counts where the condition has this value.
    pub mask: Option<(Value, bool)>,
}

/// Where the derivatives of some memory are.
#[derive(Clone)]
pub struct Place {
    pub reach: Reach,
    pub shadow: Value,
    /// The address of the data, where the runtime has to look the derivative up.
    pub primal: Option<Value>,
    /// Whether there is a shadow, for `Reach::Guarded`.
    pub guard: Option<Value>,
    /// In a union of the caller's. Adding zero to a pointer would flush it, as a denormal, under fast math.
    pub may_hold_pointer: bool,
    /// Whose side table to look in, where there are several directions.
    pub direction: u32,
    /// The number of its site, if other threads may add here too.
    pub site: Option<usize>,
    pub offset: u64,
    pub alignment: u64,
    pub objects: Vec<ObjectId>,
}

#[derive(Clone)]
pub enum Operation {
    Combine {
        result: Slot,
        terms: Vec<Term>,
    },
    Load {
        result: Slot,
        place: Place,
    },
    /// With no source, ends the derivative that was there.
    Store {
        source: Option<Slot>,
        shape: Shape,
        place: Place,
    },
    /// A copy or, with no source, a fill. `ends` marks the last byte of each float.
    Block {
        kind: FloatKind,
        target: Place,
        source: Option<Place>,
        bytes: Value,
        ends: Pattern,
    },
    /// A term for each of the callee's parameter slots, and a slot for each of its result slots.
    Call {
        call: Value,
        callee: BodyId,
        arguments: Vec<Option<Term>>,
        results: Vec<Option<Slot>>,
    },
    Ruled(RuledCall),
    /// Puts back what a write replaced. `old` is the value, or with `bytes` the address of a copy.
    Restore {
        write: Value,
        address: Value,
        old: Value,
        bytes: Option<Value>,
        is_seen_by_caller: bool,
    },
    /// Puts back what a write, or a loop's writes, have saved on demand. `pushed` counts their entries.
    Undo {
        write: Value,
        pushed: Value,
        /// Of a single value.
        bytes: Option<u64>,
        objects: Vec<ObjectId>,
        is_seen_by_caller: bool,
    },
}

impl Term {
    pub fn of(source: Slot) -> Self {
        let (factor, second) = (Factor::One, Factor::One);
        Self { source, lanes: None, factor, second, levels_off: false, is_checked: false, site: None, mask: None }
    }

    /// The same term, in terms of other values.
    pub fn map(&self, mut map: impl FnMut(Value) -> Value) -> Self {
        let (factor, second) = (self.factor.map(&mut map), self.second.map(&mut map));
        Self { factor, second, mask: self.mask.map(|(condition, holds)| (map(condition), holds)), ..self.clone() }
    }

    /// The values of the forward sweep that it depends on.
    pub fn reads(&self) -> impl Iterator<Item = Value> {
        [self.factor.value(), self.second.value(), self.mask.map(|(condition, _)| condition)].into_iter().flatten()
    }
}

/// The partial of work on a float's bits that has no derivative: a NaN that no arithmetic makes, and that products
/// and sums pass on.
pub fn undefined(ty: Type) -> Value {
    ty.float(f64::from_bits(0x7ffd_a000_0000_0000))
}

impl Place {
    fn reads(&self, tape: Value) -> impl Iterator<Item = Value> {
        [Some(self.shadow), self.primal, self.primal.map(|_| tape), self.guard].into_iter().flatten()
    }

    /// Whether the derivatives are laid out as the data is, in a shadow or in the side table.
    pub fn is_like_array(&self, shape: Shape) -> bool {
        let is_common = matches!(shape.kind, FloatKind::Float | FloatKind::Double) && !shape.in_pieces;
        self.primal.is_none() || (self.reach == Reach::Side && is_common)
    }

    /// The same place, in terms of other values.
    pub fn map(&self, mut map: impl FnMut(Value) -> Value) -> Self {
        Self {
            shadow: map(self.shadow),
            primal: self.primal.map(&mut map),
            guard: self.guard.map(&mut map),
            ..self.clone()
        }
    }
}

impl Operation {
    /// The values of the forward sweep that it reads, apart from those that a callee reads.
    pub fn reads(&self, tape: Value) -> Vec<Value> {
        match self {
            Self::Combine { terms, .. } => terms.iter().flat_map(Term::reads).collect(),
            Self::Load { place, .. } | Self::Store { place, .. } => place.reads(tape).collect(),
            Self::Block { target, source, bytes, .. } => {
                source.iter().chain([target]).flat_map(|place| place.reads(tape)).chain([*bytes]).collect()
            }
            Self::Call { .. } => Vec::new(),
            Self::Ruled(call) => call.reads(tape),
            Self::Undo { pushed, .. } => vec![*pushed, tape],
            Self::Restore { address, old, bytes, is_seen_by_caller, .. } => {
                [*address, *old].into_iter().chain(*bytes).chain(is_seen_by_caller.then_some(tape)).collect()
            }
        }
    }
}
