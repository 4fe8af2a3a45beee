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

pub const LENGTH: u8 = 8;
pub const MAX_TRIPS: u8 = 6;

#[derive(Clone, Debug, PartialEq)]
pub struct Program {
    pub seed: u64,
    /// The first is the one to differentiate.
    pub functions: Vec<Function>,
    /// Whether the caller passes one buffer, and one shadow, as both `a` and `b`.
    pub arguments_alias: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    pub inlinable: bool,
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
    FloatElement(Index),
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
}

/// Unsigned, so that it may wrap.
#[derive(Clone, Debug, PartialEq)]
pub enum Integer {
    Constant(u8),
    Parameter,
    Counter(u8),
    LongCounter(u8),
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
