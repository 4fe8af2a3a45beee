//! Reads the calls of `__adjoin_*` and `__enzyme_*` entry points. The driver serves them.

pub mod call;
pub mod descriptors;
pub mod markers;
pub mod pairs;
pub mod values;

use markers::names;
pub use pairs::starts_pair;
use values::function_operand;

use crate::ir::{Function, Module, Value};
use crate::model::Options;

/// An entry point of split mode.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Half {
    Forward,
    Reverse,
}

impl Half {
    pub fn of(callee: Function) -> Option<Self> {
        let (symbol, halves) = (callee.name(), [("augmentfwd", Self::Forward), ("reverse", Self::Reverse)]);
        let found = halves.into_iter().find(|(word, _)| symbol.contains(word) && names(&symbol, word));
        found.map(|(_, half)| half).filter(|_| !callee.has_body())
    }
}

pub fn is_entry_point(callee: Function) -> bool {
    markers::mode_of(callee).is_some() || Half::of(callee).is_some()
}

pub fn pending_calls(module: Module) -> Vec<Value> {
    module.functions().into_iter().filter(|&callee| is_entry_point(callee)).flat_map(Function::calls).collect()
}

/// The pointers that the module's requests for a function pass with a shadow.
pub fn pointers_with_shadows(function: Function) -> Vec<Value> {
    let mut pointers = Vec::new();
    for call in pending_calls(function.module()).into_iter().filter(|&call| named_function(call) == Some(function)) {
        let mode = call.callee().and_then(markers::mode_of);
        let given = match mode.map(|mode| call::Call::read(call, function, mode, Options::default())) {
            Some(Ok(read)) => read.arguments.iter().filter(|at| !at.shadows.is_empty()).map(|at| at.value).collect(),
            _ => call.arguments().split_off(1),
        };
        pointers.extend(given.into_iter().filter(|value| value.ty().is_pointer()));
    }
    pointers
}

pub fn named_function(call: Value) -> Option<Function> {
    function_operand(call)?.without_casts().as_function()
}
