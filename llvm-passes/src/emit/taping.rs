//! The forward sweep of reverse mode: the original code, which also fills the tape.

use rustc_hash::{FxHashMap, FxHashSet};

use super::memory::MemoryEmitter;
use super::signatures::Edits;
use crate::analysis::Analysis;
use crate::ir::{Block, Builder, Function, Module, Op, Value};
use crate::linear::{FRAME, Linear, Linearised};
use crate::model::Schedule;
use crate::plan::{FunctionPlan, Fusion, Plan, Record};
use crate::prepare::{Cfg, ROOT};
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

/// What a copy of a loop needs to know about the code that fills the tape.
#[derive(Default)]
pub struct Written {
    pub stores: FxHashSet<Value>,
    /// For each header of a loop with linked records, the phi that holds the record before.
    pub links: FxHashMap<Block, Value>,
}

pub fn emit(memory: &MemoryEmitter, linearised: &Linearised, plan: &Plan, edits: &mut Edits) -> Written {
    let mut written = Written::default();
    let program = &memory.analysis.program;
    for &call in &plan.protecting_calls {
        memory.scopes.tag_tape(call);
    }
    for ((body, linear), function) in program.bodies.iter().zip(&linearised.bodies).zip(&plan.functions) {
        store_values(memory, &body.cfg, linear, function, &mut written);
        reserve_records(memory, &body.cfg, linear, function, edits, &mut written);
        for (&call, extras) in &linear.calls {
            let frame = program.callee_of(call).and_then(|callee| plan.functions[callee].frame_bytes());
            let reserve = |bytes| {
                runtime::call(&Builder::before(extras[FRAME]), "reserve", &[linear.tape(), program.module.word(bytes)])
            };
            edits.replacements.push((extras[FRAME], frame.map_or(program.module.pointer().zero(), reserve)));
        }
    }
    written
}

fn store_values(memory: &MemoryEmitter, cfg: &Cfg, linear: &Linear, plan: &FunctionPlan, written: &mut Written) {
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
            let store = builder.store_aligned(
                value,
                address_of(&builder, record, position, value),
                alignment(builder.module, value),
            );
            memory.scopes.tag_tape(store);
            written.stores.insert(store);
        }
        if let Some((id, known)) = scope.zip(iterations).filter(|(_, known)| known.schedule == Schedule::Fused) {
            // The record lives in registers. What an iteration may skip would otherwise be carried from the one before.
            let builder = Builder::after(known.record);
            for &value in record.offsets.keys().filter(|at| !cfg.analyses.dominates(at.block(), cfg.loops[id].latch)) {
                let address = address_of(&builder, record, position, value);
                memory.scopes.tag_tape(builder.store_aligned(
                    value.ty().zero(),
                    address,
                    alignment(builder.module, value),
                ));
            }
        }
    }
}

pub fn alignment(module: Module, value: Value) -> u64 {
    1 << module.size(value.ty()).trailing_zeros().min(3)
}

fn reserve_records(
    memory: &MemoryEmitter,
    cfg: &Cfg,
    linear: &Linear,
    plan: &FunctionPlan,
    edits: &mut Edits,
    written: &mut Written,
) {
    for (&id, iterations) in &plan.route.loops {
        let builder = Builder::before(iterations.record);
        let (module, null) = (builder.module, builder.module.pointer().zero());
        let reserved = match (plan.records.get(&Some(id)), iterations.last) {
            (None, _) => null,
            (Some(record), _) if iterations.schedule == Schedule::Fused => {
                builder.variable(module.integer(8).array(record.size))
            }
            (Some(record), Some(last)) => {
                runtime::call(&builder, "reserve_records", &[linear.tape(), last, module.word(record.size)])
            }
            (Some(record), None) => {
                let (shape, reserved) =
                    (&cfg.loops[id], runtime::call(&builder, "reserve", &[linear.tape(), module.word(record.size)]));
                let previous = Builder::phi(shape.header, module.pointer());
                for from in shape.header.predecessors() {
                    previous.add_incoming(if from == shape.latch { reserved } else { null }, from);
                }
                written.stores.insert(builder.store(previous, reserved));
                written.links.insert(shape.header, previous);
                reserved
            }
        };
        if reserved.op() == Op::Call {
            memory.scopes.tag_tape(reserved);
        }
        edits.replacements.push((iterations.record, reserved));
    }
}

/// Makes each iteration of the fused loop call its own reverse, and returns that call.
pub fn fuse(
    analysis: &Analysis,
    linearised: &Linearised,
    plan: &Plan,
    fusion: &Fusion,
    reverse: Function,
    edits: &mut Edits,
) -> Value {
    let (body, linear, root) = (&analysis.program.bodies[ROOT], &linearised.bodies[ROOT], &plan.functions[ROOT]);
    let (shape, iterations) = (&body.cfg.loops[fusion.id], &root.route.loops[&fusion.id]);
    edits.parameters[ROOT].extend(fusion.known.result_seed);
    let inputs = linear.inputs(body.function);
    let arguments: Vec<_> =
        root.inputs.iter().map(|&at| inputs[at]).chain([iterations.record, iterations.counter]).collect();
    let builder = Builder::before(shape.latch.terminator());
    let call = builder.call(reverse, &arguments);
    let has_inner_records = root.records.keys().flatten().any(|&id| body.cfg.parent(id) == Some(fusion.id));
    if has_inner_records || fusion.has_allocations {
        const MARK_WORDS: u64 = 5;
        let mark = builder.variable(builder.module.integer(64).array(MARK_WORDS));
        runtime::call(&Builder::before(shape.preheader.terminator()), "mark", &[linear.tape(), mark]);
        runtime::call(&builder, "rewind", &[linear.tape(), mark]);
    }
    call
}

/// Makes each loop report the records that it takes, under its number in the report.
pub fn add_profiling(linearised: &Linearised, plan: &Plan, written: &mut Written) {
    let loops = linearised.bodies.iter().zip(&plan.functions).flat_map(|(linear, function)| {
        function.route.loops.iter().map(move |(&id, iterations)| (linear, iterations, function.records.get(&Some(id))))
    });
    for (number, (linear, iterations, record)) in (0..).zip(loops) {
        let (Some(record), builder) = (record, Builder::after(iterations.record)) else { continue };
        let module = builder.module;
        let arguments =
            [linear.tape(), module.word(number), iterations.last.unwrap_or(module.word(0)), module.word(record.size)];
        written.stores.insert(runtime::call(&builder, "profile_records", &arguments));
    }
}
