//! Calls whose sweeps are supplied rather than generated. `runtime/models/rule.h` gives their calling convention.

mod adapters;
mod builtin;
mod custom;
mod flow;
mod outline;
mod regions;

pub use custom::scalar_adapters;
pub use outline::{Ghost, Outline, Outlines};

use super::Offsets;
use crate::ir::{Function, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ParameterKind {
    Plain,
    /// A float, which the sweeps take with the address of its derivative.
    Float,
    /// A pointer, which the sweeps take with its shadow.
    Shadowed,
}

/// Elements of one type that a call may reach through a pointer argument.
#[derive(Clone, PartialEq)]
pub struct Region {
    pub parameter: usize,
    /// The offsets of the pointers that lead on from the argument.
    pub path: Vec<Offsets>,
    pub at: Offsets,
    pub element: Type,
    pub reads: bool,
    pub writes: bool,
    /// It is taken to be written only because unseen code has its address.
    pub is_guess: bool,
    /// The sweeps use its shadow.
    pub has_shadow: bool,
    /// The reverse sweep may read it again.
    pub rereads: bool,
    /// The parameter that holds its length in bytes.
    pub bytes: Option<usize>,
}

/// What the engine knows about a function with supplied sweeps. All its outputs depend on all its inputs.
pub struct SuppliedRule {
    pub name: String,
    pub roles: Vec<ParameterKind>,
    pub regions: Vec<Region>,
    /// A user wrote it, so it needs a shadow for every pointer, and memory as the call left it.
    pub is_custom: bool,
    /// It may change memory outside its regions.
    pub has_other_effects: bool,
    /// It trades derivatives with another process, so its sweeps run whatever is active here.
    pub is_remote: bool,
    /// What it writes has no derivative.
    pub is_constant: bool,
    /// Running it again from the same memory does the same again, and nothing else.
    pub is_repeatable: bool,
    /// It also reads some of the memory that the code beside it reads.
    pub peeks: bool,
    /// A later call goes on using its shadows.
    pub lingers: bool,
    /// The tangent function, or the augmented one.
    pub forward: Function,
    pub reverse: Option<Function>,
}
