//! Trampolines, by which a contained procedure of Fortran finds its host's variables when it is passed to another.
//!
//! One is a few instructions on the stack, which load the *environment* and jump to the function. Here it becomes a
//! record of those two. A call through a pointer tests for one, and then calls the function with the environment.

use crate::ir::{Builder, Function, IntTest, Module, Op, Type, Value, types_of};

const START: &str = "llvm.init.trampoline";

/// On x86-64: `movabs $function, %r11`, and then `movabs $environment, %r10`. Each is an offset and its opcode.
const LOADS: [(u64, i64); 2] = [(0, 0xBB49), (10, 0xBA49)];
const OPCODE_BYTES: u64 = 2;

pub struct Closure {
    /// Whether the pointer is a trampoline. Otherwise the rest means nothing.
    pub is_one: Value,
    pub function: Value,
    pub environment: Value,
}

impl Closure {
    pub fn behind(builder: &Builder, pointer: Value) -> Self {
        let (opcode, address) = (builder.module.integer(16), builder.module.pointer());
        let load = |ty, offset| builder.load_aligned(ty, builder.offset_by(pointer, offset), 1);
        let tests = LOADS.map(|(at, code)| builder.compare(IntTest::LLVMIntEQ, load(opcode, at), opcode.integer(code)));
        let [function, environment] = LOADS.map(|(at, _)| load(address, at + OPCODE_BYTES));
        Self { is_one: builder.all(tests), function, environment }
    }
}

/// The calls that make trampolines. Each takes its place, its function and its environment.
pub fn starts(module: Module) -> Vec<Value> {
    module.function(START).filter(|_| module.triple().starts_with("x86_64")).map_or(Vec::new(), Function::calls)
}

pub fn environment_parameter(function: Function) -> Option<usize> {
    (0..function.parameters().len()).find(|&index| function.parameter_has(index, "nest"))
}

/// The functions that have trampolines, each with its type as a caller sees it.
pub fn contained_functions(module: Module) -> Vec<(Function, Type)> {
    let mut found = Vec::new();
    for function in starts(module).into_iter().filter_map(|start| start.operand(1).as_function()) {
        let (signature, Some(index)) = (function.signature(), environment_parameter(function)) else { continue };
        let mut parameters = signature.parameters();
        parameters.remove(index);
        let entry = (function, signature.result().function(&parameters));
        found.extend((!found.contains(&entry)).then_some(entry));
    }
    found
}

/// A contained function that a call through a pointer fits.
pub fn fitting(call: Value) -> Option<Function> {
    let all = contained_functions(call.block().function().module());
    all.into_iter().find(|&(_, seen)| seen == call.call_signature()).map(|(function, _)| function)
}

pub fn lower(function: Function) {
    if starts(function.module()).is_empty() {
        return;
    }
    for call in function.instructions().into_iter().filter(|at| at.op() == Op::Call) {
        if call.callee_name() == START {
            show_record(call);
        } else if let Some(example) = call.is_indirect_call().then(|| fitting(call)).flatten() {
            test_for_trampoline(call, example);
        }
    }
}

/// Writes again, as plain stores, the bytes that calls will read.
fn show_record(start: Value) {
    let builder = Builder::after(start);
    for ((at, code), operand) in LOADS.into_iter().zip(start.arguments().split_off(1)) {
        let place = |offset| builder.offset_by(start.operand(0), offset);
        builder.store_aligned(builder.module.integer(16).integer(code), place(at), 1);
        builder.store_aligned(operand, place(at + OPCODE_BYTES), 1);
    }
}

fn test_for_trampoline(call: Value, example: Function) {
    let closure = Closure::behind(&Builder::before(call), call.called());
    let [contained, plain] = call.insert_unlikely_if_else(closure.is_one);
    let (join, mut arguments) = (call.block(), call.arguments());
    arguments.insert(environment_parameter(example).expect("it is contained"), closure.environment);
    let inner = Builder::before(contained).call_through(
        closure.function,
        call.ty().function(&types_of(&arguments)),
        &arguments,
    );
    inner.copy_location_from(call);
    for index in 0..arguments.len() {
        inner.copy_convention(Some(index), example, Some(index));
    }
    call.move_before(plain);
    if call.is_used() {
        let result = Builder::phi(join, call.ty());
        call.replace_uses_with(result);
        result.add_incoming(inner, inner.block());
        result.add_incoming(call, call.block());
    }
}
