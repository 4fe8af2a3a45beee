//! Moves allocations to the tape, and holds frees back, as the plan says.

use rustc_hash::FxHashSet;

use super::signatures::Edits;
use crate::analysis::Analysis;
use crate::ir::{Builder, Function, Op, Value};
use crate::known::library::{USABLE_SIZE, alignment_of};
use crate::linear::{Linearised, ObjectShadow};
use crate::plan::{Lifetime, Lifetimes};
use crate::runtime;

/// Returns the instructions that clear adjoints, which code that writes no tape has no use for.
pub fn emit(analysis: &Analysis, linearised: &Linearised, lifetimes: &Lifetimes, edits: &mut Edits) -> Vec<Value> {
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
                    Lifetime::Carried => {
                        let object =
                            analysis.points_to.made_by(at).filter(|&object| analysis.has_shadow_pointers(object));
                        let layout = module.word(object.map_or(0, |object| object.raw().into()));
                        carry(&builder, linearised.object_shadows.get(&at), [tape, bytes, alignment, layout], edits)
                    }
                    _ => runtime::call(&builder, "reserve_object", &[tape, bytes, alignment]),
                };
                if at.callee_name() == "calloc" || at.callee_name().contains("zeroed") {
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
    let carried = lifetimes.changed.iter().filter(|(_, lifetime)| matches!(lifetime, Lifetime::Carried));
    let carried: FxHashSet<_> = carried.map(|(step, _)| step.instruction).collect();
    measure_carried(analysis, linearised, &carried);
    let has_only_adjoints = |site| {
        !carried.contains(&site)
            && analysis.points_to.made_by(site).is_some_and(|object| !analysis.has_shadow_pointers(object))
    };
    linearised
        .object_shadows
        .iter()
        .filter(|(site, _)| has_only_adjoints(**site))
        .map(|(_, shadow)| shadow.clear)
        .collect()
}

/// The allocator knows nothing of a carried object, so it is asked the size of null instead.
fn measure_carried(analysis: &Analysis, linearised: &Linearised, carried: &FxHashSet<Value>) {
    let (program, points_to) = (&analysis.program, &analysis.points_to);
    let is_carried = |object| points_to.origin(object).site().is_some_and(|site| carried.contains(&site));
    for call in program.module.function(USABLE_SIZE).map_or(Vec::new(), Function::calls) {
        let (builder, pointer) = (Builder::before(call), call.operand(0));
        if !points_to.objects_of(pointer).any(is_carried) {
            continue;
        }
        let tape = linearised.bodies[program.body_of(call)].tape();
        let bytes = builder.resize_unsigned(runtime::call(&builder, "carried_bytes", &[tape, pointer]), call.ty());
        call.set_operand(0, builder.select(builder.is_zero(bytes), pointer, pointer.ty().zero()));
        let sum = Builder::after(call).binary(Op::Add, call.ty().poison(), bytes);
        call.replace_uses_with(sum);
        sum.set_operand(0, call);
    }
}

/// A carried object comes with its shadow, which a replay must not clear.
fn carry(builder: &Builder, shadow: Option<&ObjectShadow>, request: [Value; 4], edits: &mut Edits) -> Value {
    let pointer = builder.module.pointer();
    let slot = shadow.map_or(pointer.zero(), |_| builder.variable(pointer));
    let object = runtime::call(builder, "carry", &[&request[..], &[slot]].concat());
    if let Some(shadow) = shadow {
        shadow.clear.erase();
        edits.replacements.push((shadow.address, builder.load(pointer, slot)));
    }
    object
}

fn release_arguments(free: Value, tape: Value, pointer: Value) -> [Value; 5] {
    let (callee, arguments) = (free.callee().expect("a free is a direct call"), free.arguments());
    let detail = |index: usize| {
        arguments.get(index).copied().filter(|size| size.ty().is_integer()).unwrap_or(callee.module().word(0))
    };
    [tape, runtime::releaser(callee, 0, "release").value(), pointer, detail(1), detail(2)]
}
