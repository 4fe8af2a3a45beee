//! The syntax of random programs.
//!
//! Every tree of these types is a well-defined C program that terminates, so the shrinker may drop or replace
//! any part. That rests on these rules:
//!
//! - Each variable belongs to a whole function and is initialised on entry.
//! - Each pointer to doubles points to at least [`LENGTH`] of them, and each [`Index`] is below that.
//! - Only its own loop writes a counter, and a short counter never exceeds [`MAX_TRIPS`].
//! - Memory that moves or dies early, an [`Buffer::Owned`], is never named by another variable or field.
//! - Expressions have no effects, and each operation is defined for all finite operands.
//! - A call that may recurse uses up `depth`.
//! - An [`Effect`] writes nothing that depends on the inputs, and no number depends on an address.
//! - Only the first function, whose buffers outlive all calls, lets the other file keep a pointer.

pub const LENGTH: u8 = 8;
pub const MAX_TRIPS: u8 = 6;
/// How many recursive calls may be nested.
pub const RECURSION_DEPTH: u8 = 2;
/// A [`Region`] is longer than [`LENGTH`] by this much, so that two pointers into it may overlap in part.
pub const SLACK: u8 = 4;
/// How many structs `support.h` has for passing by value, and how many of them, from the first, hold no `float`.
pub const SHAPES: u8 = 10;
pub const SHAPES_WITHOUT_FLOAT: u8 = 3;

#[derive(Clone, Debug, PartialEq)]
pub struct Program {
    pub seed: u64,
    /// The first is the one to differentiate.
    pub functions: Vec<Function>,
    /// Whether the caller passes one buffer, and one shadow, as both `a` and `b`.
    pub arguments_alias: bool,
    /// Where the caller aims pointers before the call. Any that is not here gets memory of its own.
    pub aims: Vec<Aim>,
    /// Of [`Buffer::Aligned`] and of the slab, in bytes.
    pub alignment: u16,
}

/// A pointer that is set before the function is called, and is a constant to the request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Preset {
    /// The argument `c`.
    C,
    /// A global pointer.
    Link(u8),
    /// A field of the workspace, which is an argument.
    Field(u8),
}

/// Memory that can have several names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Region {
    Global,
    /// The array inside the workspace.
    Storage,
    /// A buffer of the caller's, which only presets lead to.
    Scratch,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Aim {
    pub pointer: Preset,
    pub region: Region,
    /// At most [`SLACK`].
    pub offset: u8,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    pub inlinable: bool,
    /// Whether it is defined in the other file. The first never is.
    pub is_far: bool,
    pub body: Block,
    pub result: Real,
}

pub type Block = Vec<Statement>;

#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    Assign(Place, Real),
    AddTo(Place, Real),
    /// Adds to the function's result.
    Accumulate(Real),
    SetInteger(IntegerPlace, Integer),
    SetCursor(u8, Pointer),
    SwapCursors,
    SetView(u8, View),
    SetRecordView(Integer, View),
    /// The caller's record outlives this function, so it may only point to a global or to the table.
    SetSharedView {
        to_global: bool,
    },
    CopyRecord {
        to: Integer,
        from: Record,
    },
    /// Passes a record by value and stores the one that comes back.
    BlendRecord {
        to: Integer,
        from: Record,
        with: Real,
    },
    SetCell(Integer, Cell),
    Copy {
        to: Argument,
        to_offset: u8,
        from: View,
        from_offset: u8,
        length: Count,
    },
    Clear {
        buffer: Argument,
        offset: u8,
        length: Count,
    },
    Reallocate {
        owned: u8,
        spare: Integer,
    },
    /// Replaces an owned buffer by a new one that is computed from it.
    Renew {
        owned: u8,
        factor: Real,
    },
    SwapOwned,
    Push(Real),
    Pop,
    /// Stores a pointer in an integer, with a tag in its low bits and, for the second, in its high ones too.
    SetHandle(u8, Pointer, Integer),
    /// Passes a small struct by value, maybe to the other file, and stores the one that comes back.
    Turn {
        shape: u8,
        is_far: bool,
        with: Real,
    },
    /// Copies, as bytes, within or between arrays of floats.
    CopyNumbers {
        format: Format,
        from_second: bool,
        length: Count,
    },
    Effect(Effect),
    /// Gives the other file a pointer, which [`Real::Kept`] reads through.
    Keep(Pointer),
    Call(Box<Call>),
    If(Condition, Block, Block),
    /// Each arm says whether it falls through.
    Switch(Integer, Vec<(Block, bool)>),
    /// `level` picks the counter, and differs from that of every loop around this one.
    Loop {
        level: u8,
        kind: LoopKind,
        body: Block,
    },
    ExitIf(Condition, Exit),
}

/// A float type other than `double`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    Float,
    LongDouble,
}

/// A call that has no derivative, and changes what the function reads.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// An inactive function moves two globals on: [`Real::Wind`] and [`Integer::Gusts`].
    Gust,
    /// An inactive function moves [`Real::Noise`] on, through a pointer.
    Stir,
    /// `rand` sets [`Real::Noise`].
    Draw,
    /// A function of the other file moves [`Real::Noise`] on, through a pointer.
    FarStir,
    /// The other file gives the next [`Real::Noise`], from a state of its own.
    FarDraw(Count),
    /// An inactive function writes over the first elements of a buffer. Either it or the call says that it is inactive.
    Refill { buffer: Argument, length: Count, is_annotated: bool },
    /// An inactive function writes over an element of the global.
    Spoil(Count),
}

#[derive(Clone, Debug, PartialEq)]
pub enum LoopKind {
    Up(Count),
    Down(Count),
    DoWhile(Count),
    While(Condition),
    /// Counts to this number in a counter of its own, which is no index.
    Long(u8),
    /// Has no counter: shrinks an active value until it is small.
    Decay(Real),
    /// Made of gotos, with a second entry behind the first half of the body.
    Irreducible(Count, Condition),
    /// A switch leads to any statement of the body.
    Resumed(Count, Integer),
    /// The body is dealt out to rooms. A switch leads to any of them, and each leads on to one of two.
    Maze(Integer, Vec<(Condition, [u8; 2])>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Exit {
    Break,
    Continue,
    /// Jumps behind the enclosing statement that is this many levels further out than the innermost.
    Goto(u8),
    Return(Real),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub result: Place,
    pub callee: Callee,
    pub a: Argument,
    pub b: Argument,
    pub c: View,
    pub scalar: Real,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Callee {
    Direct(usize),
    Chosen(Condition, usize, usize),
    /// An entry of a constant table of all helpers.
    Table(Integer),
}

/// At most [`MAX_TRIPS`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Count {
    Constant(u8),
    Parameter,
    Counter(u8),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Index {
    Constant(u8),
    Counter(u8),
    AfterCounter(u8),
    Mirrored(u8),
    Masked(Box<Integer>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Buffer {
    A,
    B,
    Stack(u8),
    Malloc,
    Calloc,
    Global,
    Owned(u8),
    /// Nothing is written through [`Preset::C`].
    Preset(Preset),
    Storage,
    /// Cut from a larger array, on the heap or the stack, by rounding its address up.
    Aligned {
        on_heap: bool,
    },
    /// The two arrays of a struct that is aligned to its size.
    SlabHead,
    SlabItems,
}

/// A pointer to writable doubles that stays valid for the whole function.
#[derive(Clone, Debug, PartialEq)]
pub enum Pointer {
    /// Never [`Buffer::Owned`].
    To(Buffer),
    Cursor(u8),
    Select {
        condition: Box<Condition>,
        options: Box<[Pointer; 2]>,
        by_call: bool,
    },
    Handle(u8),
    /// The same pointer, after a time as an integer.
    Disguised(Disguise, Box<Pointer>),
    /// [`Buffer::SlabHead`], found by masking the address of an item.
    HeadOfItem(Count),
    /// [`Buffer::SlabItems`], found by adding an offset that the slab holds to the address of its head.
    ItemsByOffset,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Disguise {
    /// Passed to a function and returned.
    Plain,
    /// Moved on as an integer, and back as a pointer.
    Moved(Count),
    /// As its distance from a buffer, which may be another object. Never from [`Buffer::Owned`].
    Relative(Buffer),
}

/// A pointer to writable doubles that stays valid for one statement.
#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    Lasting(Pointer),
    Owned(u8),
}

/// A pointer that is only read through, to memory that may be constant or active.
#[derive(Clone, Debug, PartialEq)]
pub enum View {
    Of(Pointer),
    C,
    Table,
    Variable(u8),
    InRecord(Record),
    Select(Box<Condition>, Box<[View; 2]>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    Local(Box<Integer>),
    /// Only in helpers.
    Shared,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    Whole(Integer),
    Double(Real),
    Floats(Real, Real),
    Reference(View),
    CopyOf(Integer),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    Variable(u8),
    Element(Argument, Index),
    /// In the first or the second array of this format.
    Number(Format, u8, Index),
    /// The first float of a small struct.
    Field(u8),
    RecordDouble(Record),
    RecordFloat(Record),
    RecordElement(Record, Box<Integer>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum IntegerPlace {
    Variable(u8),
    RecordCount(Record),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Real {
    /// In hundredths.
    Constant(i16),
    Parameter,
    Load(Box<Place>),
    Read(Box<View>, Index),
    Cell(Box<Integer>),
    ListValue,
    Wind,
    Noise,
    Kept(Index),
    /// From a constant table of `_Float16`.
    Half(Index),
    Decaying(u8),
    FromInteger(Box<Integer>),
    Unary(Unary, Box<Real>),
    Binary(Binary, Box<[Real; 2]>),
    Select(Box<Condition>, Box<[Real; 2]>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unary {
    Negate,
    Sine,
    Cosine,
    Tanh,
    Gaussian,
    Root,
    Logarithm,
    Absolute,
    FloatSine,
    LongSine,
    /// Packs a float and an int in one register.
    ThroughPair,
    /// Flips the sign bit as an integer.
    ThroughBits,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Maximum,
    Minimum,
    Power,
    Angle,
    FloatMultiply,
    LongMultiply,
    QuadAdd,
}

/// Unsigned, so that it may wrap.
#[derive(Clone, Debug, PartialEq)]
pub enum Integer {
    Constant(u8),
    Parameter,
    Counter(u8),
    LongCounter(u8),
    Gusts,
    /// The low bits of a handle.
    Tag(u8),
    /// The integer in a small struct.
    Field(u8),
    Load(Box<IntegerPlace>),
    FromReal(Box<Real>),
    Binary(&'static str, Box<[Integer; 2]>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    Less(Box<[Real; 2]>),
    Odd(Integer),
    Below(Integer, u8),
    Both(Box<[Condition; 2]>),
    Either(Box<[Condition; 2]>),
}

impl Buffer {
    /// Whether code outside the function has a name for it.
    pub fn is_shared(self) -> bool {
        matches!(self, Buffer::Global | Buffer::Preset(_) | Buffer::Storage)
    }
}

impl Callee {
    /// The functions that this may be, in a program that has `functions` of them.
    pub fn targets(&self, functions: usize) -> Vec<usize> {
        match self {
            Callee::Direct(target) => vec![*target],
            Callee::Chosen(_, first, second) => vec![*first, *second],
            Callee::Table(_) => (1..functions).collect(),
        }
    }

    pub fn may_recurse(&self, caller: usize, functions: usize) -> bool {
        self.targets(functions).iter().any(|&target| target <= caller)
    }
}
