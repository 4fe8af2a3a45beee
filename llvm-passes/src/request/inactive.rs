//! Functions that the program declares to have no derivative.

use super::markers::names;
use crate::ir::{Function, Module, Value};

const ATTRIBUTE: &str = "adjoin-inactive";

pub fn is_inactive(function: Function) -> bool {
    function.text_attribute(ATTRIBUTE).is_some()
}

/// Turns declarations into an attribute, before the host inlines the functions. Says whether there were any.
pub fn mark(module: Module) -> bool {
    let registered = module
        .globals()
        .into_iter()
        .filter(|global| names(&global.name(), "inactivefn"))
        .filter_map(Value::initializer);
    let registered = registered.map(|given| if given.is_constant_aggregate() { given.operand(0) } else { given });
    let annotations =
        module.global("llvm.global.annotations").and_then(Value::initializer).into_iter().flat_map(Value::operands);
    let says_inactive = |entry: &Value| {
        entry.operand(1).as_text().is_some_and(|text| text == "adjoin_inactive" || text == "enzyme_inactive")
    };
    let annotated = annotations.filter(says_inactive).map(|entry| entry.operand(0));
    let functions: Vec<_> =
        registered.chain(annotated).filter_map(|value| value.without_casts().as_function()).collect();
    for function in &functions {
        function.set_text_attribute(ATTRIBUTE, "");
        function.remove_attribute("alwaysinline");
        function.add_attribute("noinline");
    }
    !functions.is_empty()
}
