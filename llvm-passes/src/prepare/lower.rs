//! Rewrites calls that have no rule in terms of operations that do.

use super::memory_routines::{lower_free, lower_library};
use super::{neon, varargs, x86};
use crate::ir::{Analyses, Builder, FloatTest, Function, Op, Value};
use crate::known::declared::{Registered, is_inactive, libraries};
use crate::known::math::{Rule, intrinsic_name};
use crate::known::mpi;
use crate::known::requests::markers::names;
use crate::model::limits::LARGEST_CLEARED_OBJECT;
use crate::runtime;

/// Markers that moving memory to the tape, or reading it again later, would falsify.
const DROPPED: [&str; 6] =
    ["lifetime.start", "lifetime.end", "experimental.noalias.scope.decl", "invariant.start", "invariant.end", "va_end"];

/// Clears an object with pointers where a loop declares it. That shows it to keep nothing from the iteration before.
pub fn clear_declared_objects(function: Function) {
    let module = function.module();
    let is_object = |variable: Value| {
        variable.op() == Op::Alloca && variable.operand(0).as_integer() == Some(1) && {
            let ty = variable.allocated_type();
            module.size(ty) <= LARGEST_CLEARED_OBJECT && module.leaves(ty).iter().any(|leaf| leaf.1.is_pointer())
        }
    };
    let mut starts = function.instructions();
    starts.retain(|at| at.callee_name().starts_with("llvm.lifetime.start") && is_object(at.marked_variable()));
    if starts.is_empty() || module.is_device_code() {
        return;
    }
    let analyses = Analyses::of(function);
    for start in starts.into_iter().filter(|start| analyses.loop_header(start.block(), 0).is_some()) {
        let variable = start.marked_variable();
        Builder::before(start).clear(variable, module.word(module.size(variable.allocated_type())));
    }
}

/// Hides each float that is tested for equality. LLVM would put the other side in its place, or drop the test.
pub fn pin_equalities(function: Function) {
    use FloatTest::{LLVMRealOEQ, LLVMRealONE, LLVMRealUEQ, LLVMRealUNE};
    for test in function.instructions() {
        if matches!(test.float_test(), Some(LLVMRealOEQ | LLVMRealONE | LLVMRealUEQ | LLVMRealUNE)) {
            for (index, side) in (0..).zip(test.operands().collect::<Vec<_>>()) {
                if side.is_local() && !side.callee_name().starts_with("llvm.arithmetic.fence") {
                    test.set_operand(index, Builder::before(test).apply("arithmetic.fence", &[side]));
                }
            }
        }
    }
}

/// Inside a derivative, `__adjoin_iter(n, k)` is `n + k`.
fn lengthen_bound(call: Value) {
    let call = call.into_call();
    let builder = Builder::before(call);
    let terms = call.arguments().into_iter().filter(|term| term.ty().is_integer() && call.ty().is_integer());
    if let Some(sum) =
        terms.map(|term| builder.resize_signed(term, call.ty())).reduce(|n, k| builder.binary(Op::Add, n, k))
    {
        call.replace_with(sum);
    }
}

fn is_plain_declaration(callee: Function) -> bool {
    !callee.has_body() && !is_inactive(callee) && Registered::of(callee).is_none()
}

/// Whether a line of assembly is only a comment, or a hint to the cache.
fn changes_nothing(line: &str) -> bool {
    let starts_with = |starts: &[&str]| starts.iter().any(|start| line.trim_start().starts_with(start));
    let is_hint = starts_with(&["prfm", "prefetch"]) && !line.contains(';');
    line.trim().is_empty() || starts_with(&["#", "//"]) || is_hint
}

pub fn lower_calls(function: Function) {
    for instruction in function.instructions() {
        if !instruction.is_call() {
            continue;
        }
        if instruction.assembly().is_some_and(|text| text.lines().all(changes_nothing)) {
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
                None if libraries::split_result(instruction, callee) => {}
                None if symbol == runtime::REFUSE_IF && instruction.operand(0).is_zero() => instruction.erase(),
                None if crate::known::library::fortran::is_routine(&symbol) => {
                    super::fortran::restore_bessel_argument(instruction, &symbol)
                }
                None if !callee.has_body() && names(&symbol, "iter") => lengthen_bound(instruction),
                None if symbol == "pthread_once" && !callee.has_body() => _ = super::once::lower(instruction),
                None if let Some(routine) = super::kokkos::routine_of(instruction, &symbol) => {
                    super::kokkos::lower(instruction, callee, routine)
                }
                None if Rule::of(instruction).is_some() => _ = instruction.into_call(),
                None if let Some(routine) =
                    mpi::Routine::named(&symbol).filter(|_| !callee.has_body() && !is_inactive(callee)) =>
                {
                    _ = super::mpi::lower(instruction, routine)
                }
                None if is_plain_declaration(callee)
                    && super::wide_integers::call_model(instruction, callee).is_some() => {}
                None if !callee.has_body() || symbol.contains("__rust_realloc") => lower_library(instruction, callee),
                None => {}
            }
        }
    }
}

/// Tells the models which values are constants, and if this is the last time, which are not. Says whether any was told.
pub fn answer_hints(function: Function, is_last: bool) -> bool {
    let mut calls = function.module().function(runtime::IS_KNOWN).map_or(Vec::new(), Function::calls);
    calls.retain(|call| call.block().function() == function && (is_last || call.operand(0).is_constant()));
    for call in &calls {
        call.replace_with(call.ty().integer(call.operand(0).is_constant().into()));
    }
    !calls.is_empty()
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
            let kept = builder.binary(Op::And, a, builder.not(mask));
            blend.replace_with(builder.binary(Op::Or, kept, builder.binary(Op::And, b, mask)));
        }
    }
}

/// Empty inline assembly only hides values from the optimiser.
fn lower_barrier(call: Value) {
    // Under fast math it may be all that keeps `(x + big) - big` a rounding.
    let builder = Builder::before(call);
    let fence = |x: Value| builder.apply("arithmetic.fence", &[x]);
    for (index, address) in call.arguments().into_iter().enumerate() {
        let held = call.argument_type_attribute(index, "elementtype").filter(|ty| ty.float_kind().is_some());
        if let Some(ty) = held.filter(|_| address.op() == Op::Alloca) {
            builder.store(fence(builder.load(ty, address)), address);
        }
    }
    if !call.is_used() {
        return call.into_call().erase();
    }
    // An output that is tied to no input holds whatever its register did.
    let Some(mut results) = tied_inputs(call) else { return };
    for result in results.iter_mut().filter(|result| result.ty().float_kind().is_some()) {
        *result = fence(*result);
    }
    let value = if call.ty().is_aggregate() { builder.with_members(call.ty().poison(), results) } else { results[0] };
    call.into_call().replace_with(value);
}

/// For each result of inline assembly, the argument that starts in its place.
fn tied_inputs(call: Value) -> Option<Vec<Value>> {
    let (text, arguments) = (call.assembly_constraints(), call.arguments());
    let constraints: Vec<_> = text.split(',').filter(|constraint| !constraint.starts_with('~')).collect();
    let is_result = |constraint: &str| constraint.starts_with('=') && !constraint.contains('*');
    let passed: Vec<_> = constraints.iter().filter(|constraint| !is_result(constraint)).zip(arguments).collect();
    let mut inputs = Vec::new();
    for (number, _) in constraints.iter().enumerate().filter(|(_, constraint)| is_result(constraint)) {
        let is_tied = |constraint: &str| constraint.split('|').all(|choice| choice.parse() == Ok(number));
        let (_, input) = passed.iter().find(|(constraint, _)| is_tied(constraint))?;
        let ty = if call.ty().is_aggregate() { call.ty().member(inputs.len() as u32) } else { call.ty() };
        inputs.push(Some(*input).filter(|input| input.ty() == ty)?);
    }
    Some(inputs)
}

fn lower_intrinsic(call: Value, name: &str) {
    let (builder, arguments) = (Builder::before(call), call.arguments());
    let module = builder.module;

    let value = match name {
        _ if DROPPED.contains(&name) => (!call.ty().is_void()).then(|| call.ty().poison()),
        "va_copy" => Some(builder.copy_bytes(arguments[0], arguments[1], module.word(varargs::list_bytes(module)))),
        "sincos" | "modf" => split_pair(&builder, call),
        "frexp" if call.users().iter().any(|user| user.op() != Op::ExtractValue || user.indices() == [0]) => {
            let exponent = builder.member(builder.copy_with(call, &[]), 1);
            let scale = module.intrinsic("llvm.ldexp", &[arguments[0].ty(), exponent.ty()]);
            let down = builder.binary(Op::Sub, exponent.ty().zero(), exponent);
            Some(builder.with_members(call.ty().poison(), [builder.call(scale, &[arguments[0], down]), exponent]))
        }
        _ => match name.strip_prefix("vector.reduce.f") {
            Some(operation) => Some(fold_lanes(&builder, call, operation)),
            None => {
                let lowered = match name.split_once('.') {
                    Some(("x86", name)) => x86::lower(&builder, call, name),
                    Some(("aarch64", name)) => neon::lower(&builder, call, name),
                    _ => None,
                };
                let Some(value) = lowered else { return };
                Some(value)
            }
        },
    };
    call.replace_with(value.unwrap_or(call));
}

/// The two results of `llvm.sincos` or `llvm.modf`, from operations with one.
pub fn split_pair(builder: &Builder, call: Value) -> Option<Value> {
    let apply = |name| builder.apply(name, &call.arguments());
    let parts = match intrinsic_name(&call.callee_name())? {
        "sincos" => ["sin", "cos"].map(apply),
        "modf" => {
            let whole = apply("trunc");
            [builder.binary(Op::FSub, call.operand(0), whole), whole]
        }
        _ => return None,
    };
    Some(builder.with_members(call.ty().poison(), parts))
}

fn fold_lanes(builder: &Builder, call: Value, operation: &str) -> Value {
    let mut terms = call.arguments();
    let vector = terms.pop().expect("a reduction takes a vector");
    terms.extend((0..vector.ty().lanes()).map(|lane| builder.lane(vector, lane)));
    let combine = |left: Value, right: Value| {
        let value = match operation {
            "add" => builder.binary(Op::FAdd, left, right),
            "mul" => builder.binary(Op::FMul, left, right),
            "max" | "min" => builder.apply(&format!("{operation}num"), &[left, right]),
            _ => builder.apply(operation, &[left, right]),
        };
        value.set_fast_math(call.fast_math());
        value
    };
    terms.into_iter().reduce(combine).expect("a vector has lanes")
}
