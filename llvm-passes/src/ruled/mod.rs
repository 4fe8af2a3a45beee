//! Calls whose sweeps are supplied rather than generated. `runtime/models/rule.h` gives their calling convention.

mod builtin;
mod outline;

pub use outline::{Ghost, Outline, Outlines};

use crate::analysis::Offsets;
use crate::api::Mode;
use crate::ir::{Function, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Plain,
    /// A float, which the sweeps take with the address of its derivative.
    Float,
    /// A pointer, which the sweeps take with its shadow.
    Shadowed,
}

/// Elements of one type that a call may reach through a pointer argument.
#[derive(Clone)]
pub struct Region {
    pub parameter: usize,
    pub at: Offsets,
    pub element: Type,
    pub reads: bool,
    pub writes: bool,
    /// The reverse sweep may read it again.
    pub rereads: bool,
    /// The parameter that holds its length in bytes.
    pub bytes: Option<usize>,
}

/// What the engine knows about a function with supplied sweeps. All its outputs depend on all its inputs.
pub struct Rule {
    pub name: String,
    pub roles: Vec<Role>,
    pub regions: Vec<Region>,
    /// It trades derivatives with another process, so its sweeps run whatever is active here.
    pub is_remote: bool,
    /// Running it again from the same memory does the same again, and nothing else.
    pub is_repeatable: bool,
    /// A later call goes on using its shadows.
    pub lingers: bool,
    /// The tangent function, or the augmented one.
    pub forward: Function,
    pub reverse: Option<Function>,
}

/// Whether a function's calls use supplied sweeps, and not its body.
pub fn has_rule(function: Function) -> bool {
    builtin::name_of(function).is_some()
}

impl Rule {
    fn of(function: Function, mode: Mode) -> Self {
        builtin::rule(function, mode)
    }
}
