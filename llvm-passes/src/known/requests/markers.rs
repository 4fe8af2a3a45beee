//! The names by which programs talk to the engine, under either prefix.

use crate::ir::{Function, Module, Op, Value};
use crate::model::{Activity, Mode};

const PREFIXES: [&str; 2] = ["adjoin_", "enzyme_"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Marker {
    Activity(Activity),
    PrimalReturn,
    ActiveResult(bool),
    StoreEverything,
    /// Followed by a number of bytes.
    TapeBudget,
    /// Followed by a number of directions.
    Width,
    /// Like `dup`, but followed by the distance between the shadows, which are in one buffer.
    Strided,
    NoEffect,
    /// Followed by the shadows of all the arguments before it.
    Interleave,
    /// These three are for a batch. The last is followed by the distance between its values, which are in one buffer.
    Vector,
    Scalar,
    Buffer,
    /// These three are for split mode. The first is followed by a number of bytes, and the second by their address.
    Allocated,
    Tape,
    NoFree,
}

const MARKERS: &[(&str, Marker)] = &[
    ("const", Marker::Activity(Activity::Const)),
    ("dup", Marker::Activity(Activity::Dup)),
    ("dupnoneed", Marker::Activity(Activity::Dup)),
    ("out", Marker::Activity(Activity::Out)),
    ("primal_return", Marker::PrimalReturn),
    ("const_return", Marker::ActiveResult(false)),
    ("active_return", Marker::ActiveResult(true)),
    ("dup_return", Marker::ActiveResult(true)),
    ("store_everything", Marker::StoreEverything),
    ("tape_budget", Marker::TapeBudget),
    ("runtime_activity", Marker::NoEffect),
    ("strong_zero", Marker::NoEffect),
    ("noret", Marker::NoEffect),
    ("not_overwritten", Marker::NoEffect),
    ("interleave", Marker::Interleave),
    ("vector", Marker::Vector),
    ("scalar", Marker::Scalar),
    ("buffer", Marker::Buffer),
    ("width", Marker::Width),
    ("dupv", Marker::Strided),
    ("dupnoneedv", Marker::Strided),
    ("allocated", Marker::Allocated),
    ("tape", Marker::Tape),
    ("nofree", Marker::NoFree),
];

/// Whether a symbol holds `__adjoin_WORD` or `__enzyme_WORD`.
pub fn names(symbol: &str, word: &str) -> bool {
    PREFIXES.iter().any(|prefix| symbol.contains(&format!("__{prefix}{word}")))
}

pub fn mode_of(callee: Function) -> Option<Mode> {
    let symbol = callee.name();
    let modes = [("autodiff", Mode::Reverse), ("fwddiff", Mode::Forward)];
    modes
        .into_iter()
        .find(|(word, _)| symbol.contains(word) && names(&symbol, word))
        .map(|(_, mode)| mode)
        .filter(|_| !callee.has_body())
}

impl Marker {
    /// Takes a plain or mangled name. The linker may have added a suffix after a dot.
    pub fn named(symbol: &str) -> Option<Self> {
        let word = PREFIXES.iter().find_map(|prefix| Some(symbol.rsplit_once(prefix)?.1))?;
        let word = word.split('.').next()?.trim_end_matches('E');
        MARKERS.iter().find(|(name, _)| *name == word).map(|&(_, marker)| marker)
    }

    pub fn of(value: Value) -> Option<Self> {
        match value.op() {
            Op::Load | Op::SExt | Op::ZExt | Op::PtrToInt | Op::IntToPtr | Op::BitCast | Op::AddrSpaceCast => {
                Self::of(value.operand(0))
            }
            Op::Phi => value
                .operands()
                .map(|incoming| Some(incoming).filter(|at| at.op() != Op::Phi).and_then(Self::of))
                .reduce(|a, b| a.filter(|_| a == b))?,
            Op::Alloca => Self::named(&value.name()),
            Op::None if value.is_argument() => None,
            Op::None if value.is_global_variable() => {
                Self::named(&value.name()).or_else(|| Self::named(&value.as_text()?))
            }
            Op::None if !value.is_constant() => Self::named(&value.as_text()?),
            _ => None,
        }
    }
}

/// Keeps markers that the program defines from being folded to their value. Says whether there were any.
pub fn protect(module: Module) -> bool {
    let mut markers = module.globals();
    markers.retain(|global| global.initializer().is_some() && Marker::named(&global.name()).is_some());
    for marker in markers.iter() {
        marker.protect_global();
    }
    !markers.is_empty()
}

/// Erases the loads of markers that are left, since the markers are usually defined nowhere.
pub fn erase_loads(module: Module) {
    fn erase_if_dead(value: Value) {
        if value.is_instruction() && matches!(value.op(), Op::Load | Op::SExt | Op::ZExt | Op::Phi | Op::PtrToInt) {
            let mut users = value.users();
            users.dedup();
            for operand in users.into_iter().filter(|user| user.op() != Op::Phi || !user.is_used()) {
                erase_if_dead(operand);
            }
            if !value.is_used() {
                value.erase();
            }
        } else if value.is_constant_expression() && value.op() == Op::AddrSpaceCast {
            for operand in value.users() {
                erase_if_dead(operand);
            }
        }
    }
    for marker in module.globals().into_iter().filter(|global| Marker::named(&global.name()).is_some()) {
        for operand in marker.users() {
            erase_if_dead(operand);
        }
    }
}
