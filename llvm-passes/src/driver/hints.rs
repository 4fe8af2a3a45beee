//! Entry points that need no derivative: questions with one answer, and hints that the engine has no use for.

use super::split::HANDLE_BYTES;
use crate::ir::{Builder, Function, Module, Value};
use crate::known::requests::markers::names;
use crate::known::requests::values::deliver;

/// These give their first argument back. A call through a pointer follows the data's own pointer, so a function or a
/// vtable is its own shadow.
const IDENTITIES: [&str; 5] = ["virtualreverse", "float", "double", "integer", "pointer"];

/// Says whether there were any.
pub fn answer(module: Module) -> bool {
    let mut changed = false;
    for entry in module.functions().into_iter().filter(|entry| !entry.has_body()) {
        let symbol = entry.name();
        let is_size = names(&symbol, "augmentsize");
        if !is_size && !IDENTITIES.iter().any(|word| names(&symbol, word)) {
            continue;
        }
        for call in entry.calls().into_iter().map(Value::into_call) {
            let answer =
                if is_size { Some(module.word(HANDLE_BYTES as u64)) } else { call.arguments().first().copied() };
            deliver(&Builder::before(call), call, &Vec::from_iter(answer));
            changed = true;
        }
    }
    changed
}

/// Outside a derivative, `__adjoin_iter(n, k)` is `n`. Says whether there were any.
pub fn answer_bounds(module: Module) -> bool {
    let entries = module.functions().into_iter().filter(|entry| !entry.has_body() && names(&entry.name(), "iter"));
    let calls: Vec<_> = entries.flat_map(Function::calls).map(Value::into_call).collect();
    for &call in &calls {
        deliver(&Builder::before(call), call, &Vec::from_iter(call.arguments().first().copied()));
    }
    !calls.is_empty()
}
