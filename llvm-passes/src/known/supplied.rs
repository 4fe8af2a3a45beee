//! Which functions have derivatives that are supplied, by the user or by the runtime, and not made from their bodies.

use super::declared::{Registered, sweeps_of};
use super::math;
use crate::ir::{Builder, Function, Value};
use crate::model::Mode;

/// The name of the runtime's rule that a function stands for.
pub fn builtin_name(function: Function) -> Option<String> {
    function.name().strip_prefix("__adjoin_ruled_").map(str::to_owned)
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
        let name = builtin_name(function).filter(|_| self.is_plain)?;
        crate::runtime::model(function.module(), &format!("by_loops_{name}"))
    }
}

/// Whether a function's calls use supplied sweeps, and not its body. Custom rules count in the given mode.
pub fn has_rule(function: Function, custom: Option<Mode>) -> bool {
    builtin_name(function).is_some() || custom.is_some_and(|mode| sweeps_of(function, mode).is_some())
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
    for index in 0..arguments.len() {
        call.copy_convention(Some(index), callee, Some(index));
    }
    call
}
