//! Rewrites calls that have no rule in terms of operations that do.

use super::x86;
use crate::ir::{Builder, Function, IntTest, Op, Value, demangle};
use crate::mpi;
use crate::request::{Registered, is_inactive, lower_free};
use crate::rules::math::{Rule, intrinsic_name};

/// Markers that moving memory to the tape, or reading it again later, would falsify.
const DROPPED: [&str; 6] =
    ["lifetime.start", "lifetime.end", "experimental.noalias.scope.decl", "invariant.start", "invariant.end", "va_end"];

const ARGUMENT_LIST_BYTES: u64 = 24;

pub fn lower_calls(function: Function) {
    for instruction in function.instructions() {
        if !instruction.is_call() {
            continue;
        }
        if instruction.assembly().is_some_and(|text| text.trim().is_empty()) {
            lower_barrier(instruction);
        } else if let Some(value) = instruction.assembly().and_then(|text| x86::lower_assembly(instruction, &text)) {
            instruction.into_call().replace_with(value);
        } else if let Some(callee) = instruction.callee() {
            let symbol = callee.name();
            // The result replaces what was there, and that must lose its derivative.
            if let Some(ty) = instruction.argument_type_attribute(0, "sret").filter(|_| is_inactive(callee)) {
                let builder = Builder::before(instruction);
                builder.clear(instruction.operand(0), builder.module.word(builder.module.size(ty)));
            }
            match intrinsic_name(&symbol) {
                _ if let Some(Registered::Frees(pointer)) = Registered::of(callee) => {
                    lower_free(instruction, callee, pointer)
                }
                Some(name) => lower_intrinsic(instruction, name),
                None if Rule::of(instruction).is_some() => _ = instruction.into_call(),
                None if let Some(routine) =
                    mpi::Routine::named(&symbol).filter(|_| !callee.has_body() && !is_inactive(callee)) =>
                {
                    _ = mpi::lower(instruction, routine)
                }
                None if !callee.has_body() || symbol.contains("__rust_realloc") => lower_library(instruction, &symbol),
                None => {}
            }
        }
    }
}

/// Writes `a ^ ((a ^ b) & mask)` as `(a & !mask) | (b & mask)`, in which each step is a whole float or zero.
pub fn lower_blends(function: Function) {
    let both_ways = |value: Value, op| {
        let pair = (value.op() == op).then(|| (value.operand(0), value.operand(1)));
        pair.into_iter().flat_map(|(left, right)| [(left, right), (right, left)])
    };
    for blend in function.instructions() {
        let parts = both_ways(blend, Op::Xor).find_map(|(a, masked)| {
            both_ways(masked, Op::And)
                .find_map(|(mix, mask)| both_ways(mix, Op::Xor).find(|pair| pair.0 == a).map(|(_, b)| (a, b, mask)))
        });
        if let Some((a, b, mask)) = parts {
            let builder = Builder::before(blend);
            let kept = builder.binary(Op::And, a, builder.binary(Op::Xor, mask, mask.ty().integer(-1)));
            blend.replace_with(builder.binary(Op::Or, kept, builder.binary(Op::And, b, mask)));
        }
    }
}

/// Empty inline assembly only hides values from the optimiser.
fn lower_barrier(call: Value) {
    // Under fast math it may be all that keeps `(x + big) - big` a rounding.
    let builder = Builder::before(call);
    let fence = |x: Value| builder.call(builder.module.intrinsic("llvm.arithmetic.fence", &[x.ty()]), &[x]);
    for (index, address) in call.arguments().into_iter().enumerate() {
        let held = call.argument_type_attribute(index, "elementtype").filter(|ty| ty.float_kind().is_some());
        if let Some(ty) = held.filter(|_| address.op() == Op::Alloca) {
            builder.store(fence(builder.load(ty, address)), address);
        }
    }
    let tied = call.arguments().into_iter().rfind(|argument| argument.ty() == call.ty());
    match tied {
        Some(argument) if argument.ty().float_kind().is_some() => {
            let fenced = fence(argument);
            call.into_call().replace_with(fenced)
        }
        Some(argument) => call.into_call().replace_with(argument),
        None if !call.is_used() => call.into_call().erase(),
        None => {}
    }
}

fn lower_intrinsic(call: Value, name: &str) {
    let (builder, arguments) = (Builder::before(call), call.arguments());
    let module = builder.module;
    let unary = |name: &str, x: Value| builder.call(module.intrinsic(&format!("llvm.{name}"), &[x.ty()]), &[x]);
    let pair = |first, second| builder.with_member(builder.with_member(call.ty().poison(), 0, first), 1, second);
    let value = match name {
        _ if DROPPED.contains(&name) => (!call.ty().is_void()).then(|| call.ty().poison()),
        "va_copy" => Some(builder.copy_bytes(arguments[0], arguments[1], module.word(ARGUMENT_LIST_BYTES))),
        "sincos" => Some(pair(unary("sin", arguments[0]), unary("cos", arguments[0]))),
        "modf" => {
            let whole = unary("trunc", arguments[0]);
            Some(pair(builder.binary(Op::FSub, arguments[0], whole), whole))
        }
        "frexp" if call.users().iter().any(|user| user.op() != Op::ExtractValue || user.indices() == [0]) => {
            let exponent = builder.member(builder.copy(call, |_, operand| operand), 1);
            let scale = module.intrinsic("llvm.ldexp", &[arguments[0].ty(), exponent.ty()]);
            let down = builder.binary(Op::Sub, exponent.ty().zero(), exponent);
            Some(pair(builder.call(scale, &[arguments[0], down]), exponent))
        }
        _ => match name.strip_prefix("vector.reduce.f") {
            Some(operation) => Some(fold_lanes(&builder, call, operation)),
            None => match name.strip_prefix("x86.").and_then(|name| x86::lower(&builder, call, name)) {
                Some(value) => Some(value),
                None => return,
            },
        },
    };
    call.replace_with(value.unwrap_or(call));
}

fn fold_lanes(builder: &Builder, call: Value, operation: &str) -> Value {
    let mut terms = call.arguments();
    let vector = terms.pop().expect("a reduction takes a vector");
    terms.extend((0..vector.ty().lanes()).map(|lane| builder.lane(vector, lane)));
    let combine = |left: Value, right: Value| {
        let name = if matches!(operation, "max" | "min") {
            format!("llvm.{operation}num")
        } else {
            format!("llvm.{operation}")
        };
        let value = match operation {
            "add" => builder.binary(Op::FAdd, left, right),
            "mul" => builder.binary(Op::FMul, left, right),
            _ => builder.call(builder.module.intrinsic(&name, &[left.ty()]), &[left, right]),
        };
        value.set_fast_math(call.fast_math());
        value
    };
    terms.into_iter().reduce(combine).expect("a vector has lanes")
}

fn lower_library(call: Value, symbol: &str) {
    let is_rust_realloc = symbol.contains("__rust_realloc");
    let name =
        if is_rust_realloc { "__rust_realloc" } else { symbol.trim_start_matches("__").trim_end_matches("_chk") };
    let arguments = call.arguments();
    let known = [
        ("memcpy", 3),
        ("memmove", 3),
        ("memset", 3),
        ("bzero", 2),
        ("explicit_bzero", 2),
        ("mempcpy", 3),
        ("bcopy", 3),
        ("realloc", 2),
        ("posix_memalign", 3),
        ("__rust_realloc", 4),
    ];
    if !known.iter().any(|&(known, count)| known == name && arguments.len() >= count) {
        return;
    }
    let call = call.into_call();
    let builder = Builder::before(call);
    let (module, word) = (builder.module, builder.module.integer(64));
    let value = match name {
        "memcpy" | "memmove" => (builder.move_bytes(arguments[0], arguments[1], arguments[2]), arguments[0]).1,
        "memset" => {
            builder.fill(arguments[0], builder.resize_unsigned(arguments[1], module.integer(8)), arguments[2]);
            arguments[0]
        }
        "bzero" | "explicit_bzero" => builder.clear(arguments[0], arguments[1]),
        "bcopy" => builder.move_bytes(arguments[1], arguments[0], arguments[2]),
        "mempcpy" => {
            builder.copy_bytes(arguments[0], arguments[1], arguments[2]);
            builder.offset(arguments[0], arguments[2])
        }
        "posix_memalign" => {
            const OUT_OF_MEMORY: i64 = 12;
            let memory =
                builder.call(module.declare("memalign", module.pointer().function(&[word, word])), &arguments[1..]);
            builder.store(memory, arguments[0]);
            let failed = builder.compare(IntTest::LLVMIntEQ, memory, module.pointer().zero());
            builder.select(failed, call.ty().integer(OUT_OF_MEMORY), call.ty().zero())
        }
        "realloc" => {
            let usable = module.declare("malloc_usable_size", word.function(&[module.pointer()]));
            let new = builder.call(module.declare("malloc", module.pointer().function(&[word])), &[arguments[1]]);
            let free = module.declare("free", module.void().function(&[module.pointer()]));
            move_allocation(call, new, [builder.call(usable, &[arguments[0]]), arguments[1]], free, &arguments[..1])
        }
        _ => {
            let sibling = |name: &str, signature| {
                let found = module
                    .functions()
                    .into_iter()
                    .find(|f| f.name().ends_with(name) && demangle(&f.name()).ends_with(name));
                found.unwrap_or_else(|| {
                    module.declare(&symbol.replace("14___rust_realloc", &format!("{}_{name}", name.len())), signature)
                })
            };
            let new = builder
                .call(sibling("__rust_alloc", module.pointer().function(&[word, word])), &[arguments[3], arguments[2]]);
            let free = sibling("__rust_dealloc", module.void().function(&[module.pointer(), word, word]));
            move_allocation(call, new, [arguments[1], arguments[3]], free, &arguments[..3])
        }
    };
    call.replace_with(value);
}

/// The second half of a `realloc`, whose old block may have to outlive it.
fn move_allocation(call: Value, new: Value, sizes: [Value; 2], free: Function, old: &[Value]) -> Value {
    let builder = Builder::before(call);
    let bytes = builder.call(builder.module.intrinsic("llvm.umin", &[sizes[0].ty()]), &sizes);
    let succeeded = builder.compare(IntTest::LLVMIntNE, new, new.ty().zero());
    builder.move_before(call.insert_if(succeeded));
    builder.copy_bytes(new, old[0], bytes);
    builder.call(free, old);
    new
}
