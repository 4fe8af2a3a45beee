//! Moves allocations to the tape, and holds frees back, as the plan says.

use super::signatures::Edits;
use crate::analysis::Analysis;
use crate::ir::{Builder, Function, Op, Value};
use crate::linear::Linearised;
use crate::plan::{Lifetime, Lifetimes};
use crate::runtime;

const USUAL_ALIGNMENT: u64 = 16;
const LARGEST_ALIGNMENT: u64 = 64;

/// What a call of an allocator must be aligned to, if the tape can promise it.
pub fn alignment_of(call: Value) -> Option<u64> {
    let name = call.callee()?.name();
    let asked = match name.as_str() {
        "malloc" | "calloc" => None,
        "aligned_alloc" | "memalign" => Some(call.operand(0)),
        _ if name.contains("align_val_t") || name.contains("__rust_alloc") => Some(call.operand(1)),
        _ if name.starts_with("_Zn") => None,
        _ => return None,
    };
    let alignment = asked.map_or(Some(USUAL_ALIGNMENT), |asked| asked.as_integer().map(|bytes| bytes as u64))?;
    (alignment <= LARGEST_ALIGNMENT).then_some(alignment.max(8))
}

pub fn emit(analysis: &Analysis, linearised: &Linearised, lifetimes: &Lifetimes, edits: &mut Edits) {
    let module = analysis.program.module;
    for linear in &linearised.bodies {
        for &(free, shadow) in &linear.shadow_frees {
            let arguments = [&release_arguments(free, linear.tape(), shadow)[..], &[free.operand(0)]].concat();
            runtime::call(&Builder::before(free), "defer_shadow_free", &arguments);
        }
    }
    for &(step, number) in &lifetimes.noted_sites {
        let builder = Builder::after(step.instruction);
        let tape = linearised.bodies[step.body].tape();
        runtime::call(
            &builder,
            "note_object",
            &[tape, module.word(number as u64), step.instruction, step.allocated_bytes(&builder)],
        );
    }
    for &(step, lifetime) in &lifetimes.changed {
        let (at, tape) = (step.instruction, linearised.bodies[step.body].tape());
        let builder = Builder::before(at);
        let replacement = match lifetime {
            Lifetime::OnTape | Lifetime::Carried => {
                let (bytes, alignment) = (
                    step.allocated_bytes(&builder),
                    module.word(alignment_of(at).unwrap_or_else(|| at.alignment().max(8))),
                );
                let object = match lifetime {
                    Lifetime::Carried => carry(&builder, at, [tape, bytes, alignment], edits),
                    _ => runtime::call(&builder, "reserve_object", &[tape, bytes, alignment]),
                };
                if at.callee().is_some_and(|callee| callee.name() == "calloc" || callee.name().contains("zeroed")) {
                    builder.clear(object, bytes);
                }
                object
            }
            Lifetime::NoFree => at,
            Lifetime::Deferred => runtime::call(&builder, "defer_free", &release_arguments(at, tape, at.operand(0))),
            Lifetime::Released => runtime::call(&builder, "release", &release_arguments(at, tape, at.operand(0))),
        };
        edits.replacements.push((at, replacement));
    }
}

/// A carried object comes with its shadow, which a replay must not clear.
fn carry(builder: &Builder, allocation: Value, [tape, bytes, alignment]: [Value; 3], edits: &mut Edits) -> Value {
    let module = builder.module;
    let first = if allocation.op() == Op::Invoke {
        Some(allocation.block().successors()[0].start())
    } else {
        allocation.next()
    };
    let is_sized_by_it = |size: Value| size.op() == Op::Select && size.operand(0).operands().next() == Some(allocation);
    let reserve = runtime::function(module, "reserve_object");
    let shadow = std::iter::successors(first, |at| at.next())
        .find(|at| at.callee() == Some(reserve) && is_sized_by_it(at.operand(1)));
    let slot = shadow.map_or(module.pointer().zero(), |_| builder.variable(module.pointer()));
    let object = runtime::call(builder, "carry", &[tape, bytes, alignment, slot]);
    if let Some(shadow) = shadow {
        let is_clear = |at: &Value| {
            at.callee().is_some_and(|callee| callee.name().starts_with("llvm.memset"))
                && at.operand(2) == shadow.operand(1)
        };
        shadow.users().into_iter().filter(is_clear).for_each(Value::erase);
        edits.replacements.push((shadow, builder.load(module.pointer(), slot)));
    }
    object
}

/// The runtime calls every deallocator through one signature.
fn releaser(free: Function) -> Function {
    let (module, name) = (free.module(), format!("adjoin.release.{}", free.name()));
    module.function(&name).unwrap_or_else(|| {
        let function = module
            .add_function(&name, module.void().function(&[module.pointer(), module.integer(64), module.integer(64)]));
        function.make_internal();
        let builder = Builder::at_end(function.add_block(""));
        let fitted = |(argument, ty)| builder.reinterpret(argument, ty);
        builder.call(
            free,
            &function.parameters().into_iter().zip(free.signature().parameters()).map(fitted).collect::<Vec<_>>(),
        );
        builder.finish(None);
        function
    })
}

fn release_arguments(free: Value, tape: Value, pointer: Value) -> [Value; 5] {
    let (callee, arguments) = (free.callee().expect("a free is a direct call"), free.arguments());
    let detail = |index: usize| {
        arguments.get(index).copied().filter(|size| size.ty().is_integer()).unwrap_or(callee.module().word(0))
    };
    [tape, releaser(callee).value(), pointer, detail(1), detail(2)]
}
