//! The forward sweep of reverse mode: the original code, which also fills the tape.

use super::memory::Memory;
use super::signatures::Edits;
use crate::ir::{Builder, Function, Module, Op, Value};
use crate::linear::{FRAME, Linear, Linearised};
use crate::plan::{FunctionPlan, Plan, Record};
use crate::prepare::Cfg;
use crate::runtime;

/// Which record is meant.
#[derive(Clone, Copy)]
pub enum Position {
    At(Value),
    Among { records: Value, index: Value, last: Value },
}

pub fn address_of(builder: &Builder, record: &Record, position: Position, value: Value) -> Value {
    let (module, offset) = (builder.module, record.offsets[&value]);
    match position {
        Position::At(start) => builder.offset_by(start, offset),
        Position::Among { records, index, last } if record.in_columns => {
            let column = builder.binary(Op::Mul, builder.binary(Op::Add, last, module.word(1)), module.word(offset));
            builder.element_address(value.ty(), builder.offset(records, column), index)
        }
        Position::Among { records, index, .. } => {
            builder.offset_by(builder.element_address(module.integer(8).array(record.size), records, index), offset)
        }
    }
}

pub fn emit(memory: &Memory, linearised: &Linearised, plan: &Plan, edits: &mut Edits) {
    let program = &memory.analysis.program;
    for ((body, linear), function) in program.bodies.iter().zip(&linearised.bodies).zip(&plan.functions) {
        store_values(memory, &body.cfg, linear, function);
        reserve_records(&body.cfg, linear, function, edits);
        for (&call, extras) in &linear.calls {
            let frame = program.callee_of(call).and_then(|callee| plan.functions[callee].records.get(&None));
            let reserve = |frame: &Record| {
                runtime::call(
                    &Builder::before(extras[FRAME]),
                    "reserve",
                    &[linear.tape(), program.module.word(frame.size)],
                )
            };
            edits.replacements.push((extras[FRAME], frame.map_or(program.module.pointer().zero(), reserve)));
        }
        for &(free, shadow) in &linear.shadow_frees {
            let arguments = [&release_arguments(free, linear.tape(), shadow)[..], &[free.operand(0)]].concat();
            runtime::call(&Builder::before(free), "defer_shadow_free", &arguments);
        }
    }
    for &(body, free) in &plan.deferred_frees {
        let arguments = release_arguments(free, linearised.bodies[body].tape(), free.operand(0));
        let free = free.into_call();
        edits.replacements.push((free, runtime::call(&Builder::before(free), "defer_free", &arguments)));
    }
    for &(body, variable) in &plan.moved_variables {
        let (linear, module) = (&linearised.bodies[body], program.module);
        let builder = Builder::before(variable);
        let count = builder.resize_unsigned(variable.operand(0), module.integer(64));
        let bytes = builder.binary(Op::Mul, count, module.word(module.size(variable.allocated_type())));
        let arguments = [linear.tape(), bytes, module.word(variable.alignment().max(8))];
        edits.replacements.push((variable, runtime::call(&builder, "reserve_object", &arguments)));
    }
}

fn store_values(memory: &Memory, cfg: &Cfg, linear: &Linear, plan: &FunctionPlan) {
    for (scope, record) in &plan.records {
        let iterations = scope.map(|id| &plan.route.loops[&id]);
        let position = iterations.map_or(Position::At(linear.extras[FRAME]), |iterations| match iterations.last {
            Some(last) => Position::Among { records: iterations.record, index: iterations.counter, last },
            None => Position::At(iterations.record),
        });
        for &value in record.offsets.keys() {
            // An open loop's record is made at the top of its header, just after the phis.
            let is_early = value.op() == Op::Phi && scope.is_some_and(|id| cfg.loops[id].header == value.block());
            let builder = Builder::after(
                iterations.filter(|known| is_early && known.last.is_none()).map_or(value, |known| known.record),
            );
            memory.scopes.tag_tape(builder.store_aligned(
                value,
                address_of(&builder, record, position, value),
                alignment(builder.module, value),
            ));
        }
    }
}

pub fn alignment(module: Module, value: Value) -> u64 {
    1 << module.size(value.ty()).trailing_zeros().min(3)
}

fn reserve_records(cfg: &Cfg, linear: &Linear, plan: &FunctionPlan, edits: &mut Edits) {
    for (&id, iterations) in &plan.route.loops {
        let builder = Builder::before(iterations.record);
        let (module, null) = (builder.module, builder.module.pointer().zero());
        let reserved = match (plan.records.get(&Some(id)), iterations.last) {
            (None, _) => null,
            (Some(record), Some(last)) => {
                runtime::call(&builder, "reserve_records", &[linear.tape(), last, module.word(record.size)])
            }
            (Some(record), None) => {
                let (shape, reserved) =
                    (&cfg.loops[id], runtime::call(&builder, "reserve", &[linear.tape(), module.word(record.size)]));
                let previous = Builder::phi(shape.header, module.pointer());
                shape
                    .header
                    .predecessors()
                    .into_iter()
                    .for_each(|from| previous.add_incoming(if from == shape.latch { reserved } else { null }, from));
                builder.store(previous, reserved);
                reserved
            }
        };
        edits.replacements.push((iterations.record, reserved));
    }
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
