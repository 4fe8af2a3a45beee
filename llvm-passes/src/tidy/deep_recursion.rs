//! Lets a derivative recurse as deeply as its function, although its frames are larger.
//!
//! Each function on a cycle of calls takes one more parameter, the lowest address that the recursion may use. A call
//! on the cycle that finds the stack below it goes through `runtime/stack.c`, which carries on with a new stack. The
//! first limit leaves the recursion a small part of the caller's stack, whose size is not known.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::cloning::function_like;
use crate::ir::{Builder, Function, IntTest, Op, Value};
use crate::runtime;

/// Replaces the recursive functions in the list, and adds those that they then need.
pub fn grow_stack_in_recursion(functions: &mut Vec<Function>) {
    for cycle in cycles(functions) {
        let old: Vec<_> = cycle.iter().map(|&index| functions[index]).collect();
        for &index in &cycle {
            functions[index] = with_limit(functions[index]);
        }
        let members: FxHashSet<_> = cycle.iter().map(|&index| functions[index]).collect();
        for (old, index) in old.into_iter().zip(cycle) {
            let callee = functions[index];
            let [detour, relay] = detour_to(callee);
            for call in old.calls() {
                if members.contains(&call.block().function()) {
                    go_on(call, callee, detour);
                } else {
                    let builder = Builder::before(call);
                    let limit = runtime::call(&builder, "first_stack_limit", &[stack_position(&builder)]);
                    pass_limit(call, callee, limit);
                }
            }
            functions.extend([detour, relay]);
        }
    }
}

/// The groups of functions that call each other, as indices.
fn cycles(functions: &[Function]) -> Vec<Vec<usize>> {
    let mut graph = DiGraph::<(), ()>::new();
    let nodes: FxHashMap<_, _> = functions.iter().map(|&function| (function, graph.add_node(()))).collect();
    for callee in functions {
        for caller in callee.calls().into_iter().filter_map(|call| nodes.get(&call.block().function())) {
            graph.add_edge(*caller, nodes[callee], ());
        }
    }
    let groups = kosaraju_scc(&graph).into_iter();
    let cycles = groups.filter(|group| group.len() > 1 || graph.contains_edge(group[0], group[0]));
    cycles.map(|group| group.into_iter().map(NodeIndex::index).collect()).collect()
}

fn with_limit(old: Function) -> Function {
    let (signature, word) = (old.signature(), old.module().integer(64));
    let new = function_like(old, "deep", signature.result().function(&[signature.parameters(), vec![word]].concat()));
    if old.has_attribute("optnone") {
        new.forbid_optimisation();
    }
    new.take_body_of(old);
    new
}

fn stack_position(builder: &Builder) -> Value {
    builder.call(builder.module.intrinsic("llvm.stacksave", &[builder.module.pointer()]), &[])
}

fn pass_limit(call: Value, callee: Function, limit: Value) -> Value {
    let new = call.call_like(callee, &[call.arguments(), vec![limit]].concat());
    call.replace_with(new);
    new
}

/// The test is the caller's, so that the end of the recursion pays nothing.
fn go_on(call: Value, callee: Function, detour: Function) {
    let limit = call.block().function().parameters().pop().expect("it was just added");
    let builder = Builder::before(call);
    let position = builder.cast(Op::PtrToInt, stack_position(&builder), limit.ty());
    let is_full = builder.compare(IntTest::LLVMIntULT, position, limit);
    let chosen = builder.select(is_full, detour.value(), callee.value());
    let call = pass_limit(call, callee, limit);
    call.set_operand(call.operand_count() - 1, chosen);
    call.guard_indirect_call(callee).expect("the two have one signature");
    call.set_callee(detour);
}

/// A function that calls `callee` on a new stack, and the one that the runtime calls there.
fn detour_to(callee: Function) -> [Function; 2] {
    let (module, result) = (callee.module(), callee.signature().result());
    let detour = function_like(callee, "detour", callee.signature());
    detour.add_attribute("cold");
    detour.add_attribute("noinline");
    let relay = function_like(callee, "relay", module.void().function(&[module.pointer(), module.integer(64)]));

    let (builder, mut packed) = (Builder::at_end(detour.add_block("")), detour.parameters());
    let limit = packed.pop().expect("the limit is last");
    let slot = (!result.is_void()).then(|| builder.variable(result));
    packed.push(slot.unwrap_or(module.pointer().zero()));
    runtime::call(&builder, "call_on_new_stack", &[relay.value(), builder.spill_all(&packed), limit]);
    builder.finish(slot.map(|slot| builder.load(result, slot)));

    let (builder, given) = (Builder::at_end(relay.add_block("")), relay.parameters());
    let mut arguments = builder.load_all(module.structure_for(&packed), given[0]);
    let destination = std::mem::replace(&mut arguments[packed.len() - 1], given[1]);
    let value = builder.call(callee, &arguments);
    if slot.is_some() {
        builder.store(value, destination);
    }
    builder.finish(None);
    [detour, relay]
}
