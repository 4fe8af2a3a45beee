//! Calls whose sweeps are supplied rather than generated. `runtime/models/rule.h` gives their calling convention.

mod adapters;
mod builtin;
mod custom;
mod outline;
mod regions;

pub use adapters::ADAPTER;
pub use outline::{Ghost, Outline, Outlines};

use crate::analysis::Offsets;
use crate::api::Mode;
use crate::ir::{Builder, Function, Type, Value};
use crate::request::{Registered, sweeps_of};
use crate::rules::math;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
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
pub struct Rule {
    pub name: String,
    pub roles: Vec<Role>,
    pub regions: Vec<Region>,
    /// A user wrote it, so it needs a shadow for every pointer, and memory as the call left it.
    pub is_custom: bool,
    /// It may change memory outside its regions.
    pub has_other_effects: bool,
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

/// Which rules take the place of bodies.
#[derive(Clone, Copy, Default)]
pub struct Choice {
    /// Users' rules for this mode.
    pub custom: Option<Mode>,
    /// The runtime's rules give way to loops where they can, since the derivative will be differentiated.
    pub is_plain: bool,
}

impl Choice {
    /// The loops to differentiate in place of one of the runtime's rules.
    pub fn loops_for(self, function: Function) -> Option<Function> {
        let name = builtin::name_of(function).filter(|_| self.is_plain)?;
        crate::runtime::model(function.module(), &format!("by_loops_{name}"))
    }
}

/// Whether a function's calls use supplied sweeps, and not its body. Custom rules count in the given mode.
pub fn has_rule(function: Function, custom: Option<Mode>) -> bool {
    builtin::name_of(function).is_some() || custom.is_some_and(|mode| sweeps_of(function, mode).is_some())
}

/// Whether a function may have a derivative that does not come from its body.
pub fn needs_no_body(function: Function) -> bool {
    matches!(Registered::of(function), Some(Registered::Sweeps | Registered::Like(_)))
        || math::Rule::of_declaration(function).is_some()
}

/// The function, or if its rule should be used, a new one that calls it.
pub fn as_root(function: Function, custom: Option<Mode>) -> Function {
    if custom.is_none() || !needs_no_body(function) {
        return function;
    }
    let caller = function.module().add_internal(&function.name(), function.signature());
    caller.copy_target_from(function);
    let builder = Builder::at_end(caller.add_block(""));
    builder
        .finish(Some(call_as_declared(&builder, function, &caller.parameters())).filter(|call| !call.ty().is_void()));
    caller
}

/// Passes each argument as the callee's attributes say.
pub fn call_as_declared(builder: &Builder, callee: Function, arguments: &[Value]) -> Value {
    let call = builder.call(callee, arguments);
    (0..arguments.len()).for_each(|index| call.copy_convention(Some(index), callee, Some(index)));
    call
}
