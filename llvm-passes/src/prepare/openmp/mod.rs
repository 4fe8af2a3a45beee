//! Rewrites the calls of libomp in terms that the analyses can follow.

mod atomics;
pub mod waiting;

pub use atomics::{lower_atomics, make_plain};

use crate::ir::{Builder, Function, Value, types_of};
use crate::known::openmp::routines::Sharing;
use crate::known::openmp::{Role, THREAD_COPY, call_team};

/// The first parameters of an outlined region point to the thread's numbers.
const THREAD_NUMBERS: usize = 2;

pub fn lower_openmp(function: Function) {
    let symbol_of = |call: Value| call.callee().filter(|callee| !callee.has_body()).map(Function::name);
    let calls = function.instructions().into_iter().filter(|at| at.is_call());
    let calls: Vec<_> =
        calls.filter_map(|call| Some((call, symbol_of(call)?.strip_prefix("__kmpc_")?.to_owned()))).collect();
    let mut closings = Vec::new();
    for (call, name) in calls {
        let call = call.into_call();
        let (builder, arguments) = (Builder::before(call), call.arguments());
        let number = builder.module.integer(32);
        let outlined = || arguments.get(2).and_then(|outlined| outlined.without_casts().as_function());
        match name.as_str() {
            "fork_call" if call_region(&builder, outlined(), &arguments[3..]) => {}
            "fork_call_if" if call_region(&builder, outlined(), &arguments[4..]) => {
                let builder = Builder::before(previous(call));
                let is_serial = builder.is_zero(arguments[3]);
                request(&builder, builder.resize_unsigned(is_serial, number));
            }
            "serialized_parallel" => match serialised_call(call) {
                Some((direct, end)) if replace_serialised(direct) => closings.push(end),
                _ => continue,
            },
            "push_num_threads" | "push_num_threads_strict" => request(&builder, arguments[2]),
            "barrier" => Role::Barrier.mark(&builder),
            // Always the same thread, so that a replay takes the same course.
            "single" => {
                let thread = builder.call(builder.module.declare("omp_get_thread_num", number.function(&[])), &[]);
                let is_first = builder.is_zero(thread);
                call.replace_uses_with(builder.resize_unsigned(is_first, number));
            }
            "end_single" => {}
            "threadprivate_cached" => call.replace_uses_with(find_thread_copy(&builder, call)),
            // The answer 1 makes each thread add its own part to the total.
            "reduce" | "reduce_nowait" => {
                call_team(&builder, "require", builder.module.void(), &[]);
                Role::Enter.mark(&builder);
                call.replace_uses_with(number.integer(1));
            }
            "end_reduce_nowait" => Role::Leave.mark(&builder),
            "end_reduce" => {
                for role in [Role::Leave, Role::Barrier] {
                    role.mark(&builder);
                }
            }
            _ => {
                surround(call, &name);
                continue;
            }
        }
        call.erase();
    }
    for instruction in closings {
        instruction.erase();
    }
}

fn find_thread_copy(builder: &Builder, call: Value) -> Value {
    const VARIABLE: usize = 2;
    let mut arguments = call.arguments();
    arguments[..=VARIABLE].rotate_right(1);
    let finder = builder.module.declare(THREAD_COPY, call.ty().function(&types_of(&arguments)));
    if !finder.has_body() {
        finder.make_internal();
        finder.add_attribute("nounwind");
        let (inside, mut given) = (Builder::at_end(finder.add_block("")), finder.parameters());
        given[..=VARIABLE].rotate_left(1);
        inside.finish(Some(inside.call(call.callee().expect("it is direct"), &given)));
    }
    builder.call(finder, &arguments)
}

/// For the calls that are kept.
fn surround(call: Value, name: &str) {
    let (before, after) = (Builder::before(call), Builder::after(call));
    match name {
        "critical" | "critical_with_hint" => Role::Enter.mark(&before),
        "end_critical" => Role::Leave.mark(&after),
        "flush" => {
            Role::Enter.mark(&before);
            Role::Leave.mark(&after);
        }
        _ => match Sharing::of(&call.callee_name()) {
            Some(Sharing::Static(bits)) => pass_bounds_by_value(call, 3, bits),
            Some(Sharing::NextChunk(bits)) => pass_bounds_by_value(call, 2, bits),
            Some(Sharing::Dynamic) => let_runtime_schedule(call),
            Some(Sharing::End) | None => {}
        },
    }
}

fn let_runtime_schedule(call: Value) {
    const KIND: u32 = 2;
    const CHUNK: u32 = 6;
    let (builder, kind, chunk) = (Builder::before(call), call.operand(KIND), call.operand(CHUNK));
    let (cell, word) = (builder.module.word(0), builder.module.integer(64));
    call_team(&builder, "put", builder.module.pointer(), &[cell, builder.resize_unsigned(chunk, word)]);
    call.set_operand(KIND, call_team(&builder, "schedule", kind.ty(), &[kind]));
    call.set_operand(CHUNK, builder.resize_unsigned(call_team(&builder, "get", word, &[cell]), chunk.ty()));
}

fn previous(instruction: Value) -> Value {
    let earlier = instruction.block().instructions().into_iter().take_while(|&at| at != instruction);
    earlier.last().expect("something was put before it")
}

fn request(builder: &Builder, threads: Value) {
    call_team(builder, "request", builder.module.void(), &[threads]);
}

/// A false `if` clause calls the outlined region directly. Gives that call, and the one that closes it.
fn serialised_call(start: Value) -> Option<(Value, Value)> {
    let mut calls = std::iter::successors(start.next(), |at| at.next())
        .filter(|at| at.callee().is_some_and(|callee| !callee.name().starts_with("llvm.")));
    let (direct, end) = (calls.next()?, calls.next()?);
    (end.callee()?.name() == "__kmpc_end_serialized_parallel" && direct.ty().is_void()).then_some((direct, end))
}

fn replace_serialised(direct: Value) -> bool {
    let shared = direct.arguments().into_iter().skip(THREAD_NUMBERS).collect::<Vec<_>>();
    let is_replaced = call_region(&Builder::before(direct), direct.callee(), &shared);
    if is_replaced {
        let builder = Builder::before(previous(direct));
        request(&builder, builder.module.integer(32).integer(1));
        direct.erase();
    }
    is_replaced
}

/// Calls a copy of the outlined function that asks for its own thread number. False if the arguments do not fit.
fn call_region(builder: &Builder, outlined: Option<Function>, shared: &[Value]) -> bool {
    let Some(outlined) = outlined.filter(|outlined| outlined.has_body()) else { return false };
    let (module, types) = (builder.module, outlined.signature().parameters());
    let null = module.pointer().zero();
    let arguments: Vec<_> = [null; THREAD_NUMBERS].iter().chain(shared).copied().take(types.len()).collect();
    if types.len() < THREAD_NUMBERS || !arguments.iter().map(|argument| argument.ty()).eq(types) {
        return false;
    }
    let region = outlined.clone_as(outlined.signature(), &outlined.name());
    Role::Region.give_to(region);
    let (inside, number) = (Builder::before(region.entry().start()), module.integer(32));
    let global = inside.call(module.declare("__kmpc_global_thread_num", number.function(&[null.ty()])), &[null]);
    for (parameter, value) in region.parameters().into_iter().zip([global, number.zero()]) {
        let variable = inside.variable(number);
        inside.store(value, variable);
        parameter.replace_uses_with(variable);
    }
    builder.call(region, &arguments);
    true
}

/// libomp writes a flag, two bounds and a stride through pointers, which would expose those variables.
fn pass_bounds_by_value(call: Value, first: u32, bits: u32) {
    let (before, after) = (Builder::before(call), Builder::after(call));
    let (module, word) = (before.module, before.module.integer(64));
    let bound = module.integer(bits);
    for (index, ty) in (0..).zip([module.integer(32), bound, bound, bound]) {
        let (variable, cell) = (call.operand(first + index), module.word(index.into()));
        // It may not have been set yet.
        let old = before.resize_unsigned(before.freeze(before.load(ty, variable)), word);
        call.set_operand(first + index, call_team(&before, "put", module.pointer(), &[cell, old]));
        after.store(after.resize_unsigned(call_team(&after, "get", word, &[cell]), ty), variable);
    }
}
