//! Abstract memory objects, and sets of places within them.

use super::offsets::{Fact, Offsets, Span};
use crate::ir::{Function, Value};

index_vec::define_index_type! {
    /// Some memory that the analysis tells from the rest.
    pub struct ObjectId = u32;
    DISPLAY_FORMAT = "object {}";
}

/// All memory that is not otherwise named: what constant arguments, globals and libraries point to.
pub const WORLD: ObjectId = ObjectId::from_raw_unchecked(0);
pub const EXCEPTION: ObjectId = ObjectId::from_raw_unchecked(1);
/// Tokens, which are targets only until the solver is done: the distance between two objects, an integer that may be
/// an address in some other form, and a distance that may be within one object or between two.
pub const DIFFERENCE: ObjectId = ObjectId::from_raw_unchecked(2);
pub const SCRAMBLED: ObjectId = ObjectId::from_raw_unchecked(3);
pub const SOME_DISTANCE: ObjectId = ObjectId::from_raw_unchecked(4);
pub const TOKENS: [ObjectId; 3] = [DIFFERENCE, SCRAMBLED, SOME_DISTANCE];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    World,
    Exception,
    /// What the pointers in this global and its family lead to, where nothing else can. See `private.rs`.
    Private(Value),
    /// See `hidden.rs`.
    Token,
    /// Everything that one instruction allocates.
    Stack(Value),
    Heap(Value),
    Global(Value),
    Function(Function),
    /// What an inactive parameter of the root points to.
    Constant {
        parameter: usize,
    },
    /// What a parameter with a shadow points to, after following `depth` further pointers.
    Shadowed {
        parameter: usize,
        depth: u8,
    },
}

impl Origin {
    pub fn is_own(self) -> bool {
        matches!(self, Self::Stack(_) | Self::Heap(_))
    }

    /// The instruction that allocates one of the program's own objects.
    pub fn site(self) -> Option<Value> {
        if let Self::Stack(site) | Self::Heap(site) = self { Some(site) } else { None }
    }

    pub fn is_shadowed_by_caller(self) -> bool {
        matches!(self, Self::Shadowed { .. })
    }

    /// The caller may have given such memory itself, or null, as its shadow.
    pub fn is_behind_pointer(self) -> bool {
        matches!(self, Self::Shadowed { depth: 1.., .. })
    }

    /// The parameter that points straight at the object.
    pub fn parameter(self) -> Option<usize> {
        match self {
            Self::Constant { parameter } | Self::Shadowed { parameter, depth: 0 } => Some(parameter),
            _ => None,
        }
    }

    pub fn is_read_only(self) -> bool {
        match self {
            Self::Global(global) => global.is_read_only_global(),
            _ => matches!(self, Self::Function(_) | Self::Token),
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Target {
    object: ObjectId,
    at: Offsets,
    moves: u8,
}

/// Where a pointer may point.
#[derive(Clone, Debug, Default)]
pub struct Targets(Vec<Target>);

impl Targets {
    const MOVES_BEFORE_WIDENING: u8 = 6;

    pub fn one(object: ObjectId, at: Offsets) -> Self {
        Self(vec![Target { object, at, moves: 0 }])
    }

    pub fn has_only_tokens(&self) -> bool {
        !self.is_empty() && self.objects().all(|object| TOKENS.contains(&object))
    }

    pub fn drop_tokens(&mut self) {
        self.0.retain(|target| !TOKENS.contains(&target.object));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (ObjectId, Offsets)> + use<'_> {
        self.0.iter().map(|target| (target.object, target.at))
    }

    pub fn objects(&self) -> impl ExactSizeIterator<Item = ObjectId> + use<'_> {
        self.0.iter().map(|target| target.object)
    }

    pub fn get(&self, object: ObjectId) -> Option<Offsets> {
        self.0.binary_search_by_key(&object, |target| target.object).ok().map(|index| self.0[index].at)
    }

    pub fn moved(&self, by: Offsets) -> Self {
        Self(self.0.iter().map(|target| Target { at: target.at.plus(by), ..*target }).collect())
    }
}

impl PartialEq for Targets {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl Fact for Targets {
    const BLENDS: bool = true;

    fn absorb(&mut self, other: &Self) -> bool {
        let (mut changed, known_count, mut index) = (false, self.0.len(), 0);
        for &Target { object, at, .. } in &other.0 {
            index = skip_to(&self.0[..known_count], index, object);
            match self.0[..known_count].get_mut(index).filter(|known| known.object == object) {
                Some(known) if known.at.covers(at) => continue,
                Some(known) => {
                    known.moves = known.moves.saturating_add(1);
                    known.at =
                        if known.moves > Self::MOVES_BEFORE_WIDENING { known.at.widen(at) } else { known.at.join(at) };
                }
                None => self.0.push(Target { object, at, moves: 0 }),
            }
            changed = true;
        }
        if self.0.len() > known_count {
            // Two sorted runs, which this merges.
            self.0.sort_by_key(|target| target.object);
        }
        changed
    }

    fn includes(&self, other: &Self) -> bool {
        let mut index = 0;
        other.0.len() <= self.0.len()
            && other.0.iter().all(|wanted| {
                index = skip_to(&self.0, index, wanted.object);
                self.0.get(index).is_some_and(|known| known.object == wanted.object && known.at.covers(wanted.at))
            })
    }
}

/// The first target from `index` on that is not below an object.
fn skip_to(targets: &[Target], mut index: usize, object: ObjectId) -> usize {
    while index < targets.len() && targets[index].object < object {
        index += 1;
    }
    index
}

/// The bytes that one instruction may read or write through one pointer.
#[derive(Clone)]
pub struct Access {
    pub pointer: Value,
    pub size: u64,
    pub places: Vec<(ObjectId, Span)>,
}

impl Access {
    pub fn objects(&self) -> impl Iterator<Item = ObjectId> + use<'_> {
        self.places.iter().map(|&(object, _)| object)
    }
}

/// What TBAA says that an access holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Declared {
    Float(crate::ir::FloatKind),
    Pointer,
    /// Wide enough for a pointer.
    Word,
    SmallInteger,
    Anything,
}

impl Declared {
    pub fn named(name: &str) -> Self {
        use crate::ir::FloatKind;
        let is_pointer = name.ends_with("pointer") || (name.starts_with('p') && name.as_bytes().get(2) == Some(&b' '));
        match name {
            "double" => Self::Float(FloatKind::Double),
            "float" => Self::Float(FloatKind::Float),
            "long double" => Self::Float(FloatKind::Extended),
            "long" | "long long" => Self::Word,
            "int" | "short" | "bool" | "_Bool" => Self::SmallInteger,
            _ if is_pointer => Self::Pointer,
            _ => Self::Anything,
        }
    }

    pub fn of(access: Value) -> Self {
        match &access.tbaa_fields()[..] {
            [field] if field.size == 0 => Self::named(&field.name),
            _ => Self::Anything,
        }
    }

    pub fn may_be_pointer(self) -> bool {
        matches!(self, Self::Pointer | Self::Word | Self::Anything)
    }

    /// Whether the language lets accesses of the two types be to the same bytes.
    pub fn may_alias(self, other: Self) -> bool {
        self == other || self == Self::Anything || other == Self::Anything
    }
}
