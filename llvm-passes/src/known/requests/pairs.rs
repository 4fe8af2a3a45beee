//! Structs that the ABI passes in two registers, and so as two parameters.

use crate::ir::{Function, Module, Op, Value};

/// Lists the first parameter of each such pair.
const ATTRIBUTE: &str = "adjoin-halves";

/// Clang marks every scalar parameter `noundef`, but no part of a struct.
fn is_part(function: Function, index: usize) -> bool {
    let is_from_clang = function.text_attribute("no-trapping-math").is_some();
    is_from_clang && index < function.signature().parameters().len() && !function.parameter_has(index, "noundef")
}

/// Before it is optimised, a function stores both halves in one variable. That tells them from two small structs.
pub fn mark(module: Module) {
    for function in module.functions().into_iter().filter(|function| function.has_body()) {
        let parameters = function.parameters();
        let home = |index: usize| {
            let store = parameters[index].users().into_iter().find(|user| user.op() == Op::Store);
            store.map(|store| Value::underlying_object(store.operand(1)))
        };
        let are_parts = |&first: &usize| is_part(function, first) && is_part(function, first + 1);
        let candidates: Vec<_> = (0..parameters.len()).filter(are_parts).collect();
        if !candidates.is_empty() && candidates.iter().all(|&first| home(first).is_some()) {
            let pairs = candidates.into_iter().filter(|&first| home(first) == home(first + 1));
            function.set_text_attribute(ATTRIBUTE, &pairs.map(|first| format!("{first},")).collect::<String>());
        }
    }
}

/// Whether a parameter and the next are the two halves of one struct.
pub fn starts_pair(function: Function, index: usize) -> bool {
    if let Some(list) = function.text_attribute(ATTRIBUTE) {
        return list.split(',').any(|first| first.parse() == Ok(index));
    }
    let name = function.parameters()[index].name();
    if name.contains(".coerce") {
        return name.ends_with(".coerce0");
    }
    let is_first = (0..index).rev().take_while(|&at| is_part(function, at)).count() % 2 == 0;
    is_first && is_part(function, index) && is_part(function, index + 1)
}
