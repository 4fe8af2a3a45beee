//! Calls between functions that are compiled for different instruction sets, which pass wide vectors differently.

use crate::ir::cloning::function_like;
use crate::ir::{Builder, Function, Type, Value};

/// Every x86-64 machine has registers of this size.
const COMMON_VECTOR_BYTES: u64 = 16;

fn is_ambiguous(call: Value, callee: Function) -> bool {
    let (module, caller) = (callee.module(), call.block().function());
    let is_wide = |(_, ty): (u64, Type)| ty.is_vector() && module.size(ty) > COMMON_VECTOR_BYTES;
    let differs = |key: &str| caller.text_attribute(key) != callee.text_attribute(key);
    let types = callee.signature().parameters().into_iter().chain([call.ty()]);
    types.flat_map(|ty| module.leaves(ty)).any(is_wide)
        && ["target-cpu", "target-features", "prefer-vector-width", "min-legal-vector-width"].into_iter().any(differs)
}

/// Makes such calls among the functions go through memory, and returns the functions that this takes.
pub fn pass_through_memory(functions: &[Function]) -> Vec<Function> {
    let calls = functions.iter().flat_map(|&callee| callee.calls().into_iter().map(move |call| (call, callee)));
    let ambiguous: Vec<_> = calls.filter(|&(call, callee)| is_ambiguous(call, callee)).collect();
    ambiguous.into_iter().map(|(call, callee)| reroute(call, callee)).collect()
}

fn reroute(call: Value, callee: Function) -> Function {
    let (module, types) = (callee.module(), callee.signature().parameters());
    let relay = function_like(callee, "relay", module.void().function(&vec![module.pointer(); types.len() + 1]));
    let (inside, addresses) = (Builder::at_end(relay.add_block("")), relay.parameters());
    let arguments: Vec<_> = types.iter().zip(&addresses).map(|(&ty, &address)| inside.load(ty, address)).collect();
    let result = inside.call(callee, &arguments);

    call.isolate_result();
    let outside = Builder::before(call);

    let mut slots: Vec<_> = call.arguments().into_iter().map(|argument| outside.spill(argument)).collect();
    slots.push(if call.is_used() { outside.variable(call.ty()) } else { module.pointer().zero() });
    if call.is_used() {
        inside.store(result, addresses[types.len()]);
        call.replace_uses_with(Builder::after(call).load(call.ty(), slots[types.len()]));
    }
    inside.finish(None);
    call.call_like(relay, &slots);
    call.erase();
    relay
}
