//! Computes each value's twin.

use rustc_hash::FxHashMap;

use crate::analysis::{Access, Action, Analysis, Step};
use crate::ir::{Block, Builder, FloatKind, IntTest, Op, Type, Value};
use crate::known::declared::Registered;
use crate::known::library::Effect;
use crate::linear::Linearised;
use crate::prepare::{BodyId, ROOT};
use crate::runtime;

/// What comes before the slots in the runtime's `Diagnosis`.
const HEAD_BYTES: u64 = 128;

pub struct Twins<'a> {
    analysis: &'a Analysis,
    linearised: &'a Linearised,
    /// Of the runtime's state.
    pub bytes: u64,
    /// Where a value and its twin are kept. For a phi, also those that are on their way to it.
    slots: FxHashMap<(Value, bool), u64>,
    /// What is at hand in the block that is being followed.
    block: Option<Block>,
    state: Option<Value>,
    known: FxHashMap<Value, Value>,
}

fn unknown(builder: &Builder, ty: Type) -> Value {
    builder.cast(Op::BitCast, bits_of(builder, ty).integer(-1), ty)
}

fn bits_of(builder: &Builder, ty: Type) -> Type {
    builder.module.integer(8 * builder.module.stored_size(ty) as u32)
}

impl<'a> Twins<'a> {
    pub fn new(analysis: &'a Analysis, linearised: &'a Linearised) -> Self {
        let (slots, known) = Default::default();
        Self { analysis, linearised, bytes: HEAD_BYTES, slots, block: None, state: None, known }
    }

    pub fn reserve(&mut self, bytes: u64) -> u64 {
        self.bytes += bytes.next_multiple_of(8);
        self.bytes - bytes.next_multiple_of(8)
    }

    fn has_twin(&self, value: Value) -> bool {
        let ty = value.ty();
        let is_whole = ty.float_kind().is_some() || ty.integer_bits().is_some_and(|bits| bits % 8 == 0);
        is_whole && self.analysis.is_varied(value)
    }

    /// Nothing is carried from block to block but in memory, since a replay copies only some blocks.
    fn enter(&mut self, builder: &Builder) {
        if self.block.replace(builder.block()) != self.block {
            self.state = None;
            self.known.clear();
        }
    }

    pub fn state(&mut self, builder: &Builder, body: BodyId) -> Value {
        self.enter(builder);
        let tape = self.linearised.bodies[body].tape();
        *self.state.get_or_insert_with(|| runtime::call(builder, "diagnosis", &[tape]))
    }

    /// The addresses of a value's copy, and of its twin.
    fn slot(&mut self, builder: &Builder, body: BodyId, key: (Value, bool)) -> [Value; 2] {
        let size = builder.module.size(key.0.ty());
        let offset = self.slots.get(&key).copied().unwrap_or_else(|| self.reserve(2 * size));
        self.slots.insert(key, offset);
        let state = self.state(builder, body);
        [offset, offset + size].map(|at| builder.offset_by(state, at))
    }

    fn put(&mut self, builder: &Builder, body: BodyId, key: (Value, bool), pair: [Value; 2]) {
        for (value, address) in pair.into_iter().zip(self.slot(builder, body, key)) {
            builder.store_aligned(value, address, 1);
        }
    }

    fn get(&mut self, builder: &Builder, body: BodyId, key: (Value, bool), value: Value) -> Value {
        let ([copy, twin], bits) = (self.slot(builder, body, key), bits_of(builder, value.ty()));
        let now = builder.cast(Op::BitCast, builder.freeze(value), bits);
        let is_current = builder.compare(IntTest::LLVMIntEQ, builder.load_aligned(bits, copy, 1), now);
        builder.select(is_current, builder.load_aligned(value.ty(), twin, 1), unknown(builder, value.ty()))
    }

    pub fn of(&mut self, builder: &Builder, body: BodyId, value: Value) -> Value {
        self.enter(builder);
        match self.known.get(&value) {
            _ if !self.has_twin(value) => value,
            Some(&twin) => twin,
            None => self.get(builder, body, (value, false), value),
        }
    }

    fn define(&mut self, builder: &Builder, body: BodyId, value: Value, twin: Value) {
        self.enter(builder);
        let is_local = |user: Value| user.op() != Op::Phi && user.block() == builder.block();
        if !value.users().into_iter().all(is_local) || value.is_argument() {
            self.put(builder, body, (value, false), [value, twin]);
        }
        self.known.insert(value, twin);
    }

    pub fn nudge_parameters(&mut self, before: Value) {
        let builder = Builder::before(before);
        let (module, parameters) = (builder.module, self.analysis.program.bodies[ROOT].function.parameters());
        for (number, parameter) in (0..).zip(parameters) {
            let Some(kind) = parameter.ty().float_kind().filter(|_| self.has_twin(parameter)) else { continue };
            let (copy, bytes) = (builder.spill(parameter), module.word(module.size(parameter.ty())));
            runtime::call(
                &builder,
                "diagnose_nudge",
                &[copy, module.word(64 * number), bytes, width_of(&builder, Some(kind))],
            );
            self.put(&builder, ROOT, (parameter, false), [parameter, builder.load(parameter.ty(), copy)]);
        }
        self.block = None;
    }

    /// The width of the floats that are inputs if the function has not written them. Otherwise zero.
    fn input_width(&self, builder: &Builder, access: &Access) -> Value {
        let is_input = access.objects().all(|object| self.analysis.points_to.origin(object).is_shadowed_by_caller());
        width_of(builder, self.analysis.varied_at(access).kinds().next().filter(|_| is_input))
    }

    /// Also passes on the twins that leave a block, if this ends one.
    pub fn follow(&mut self, step: Step) {
        let (at, body, analysis) = (step.instruction, step.body, self.analysis);
        let before = Builder::before(if at.op() == Op::Phi { at.block().start() } else { at });
        let (module, (read, written)) = (before.module, analysis.points_to.accesses(step));
        let written = written.filter(|written| !analysis.varied_at(written).is_empty());
        let size_of = |value: Value| module.word(module.stored_size(value.ty()));
        match step.action {
            Action::Store if written.is_some() => {
                let (value, state) = (at.operand(0), self.state(&before, body));
                let twin = self.of(&before, body, value);
                runtime::call(
                    &before,
                    "diagnose_store",
                    &[state, at.operand(1), before.spill(value), before.spill(twin), size_of(value)],
                );
            }
            Action::Library(Effect::Copy) if let Some(read) = read.clone().filter(|_| written.is_some()) => {
                let start = [self.state(&before, body), self.input_width(&before, &read)];
                runtime::call(&before, "diagnose_copy", &[&start[..], &at.arguments()[..3]].concat());
            }
            Action::Library(Effect::Fill) if written.is_some() => {
                runtime::call(&before, "diagnose_fill", &[&[self.state(&before, body)], &at.arguments()[..3]].concat());
            }
            Action::Call(callee) => self.follow_call(step, callee),
            _ if !self.has_twin(at) => {}
            Action::Load if let Some(read) = read => {
                let (twin, state) = (before.variable(at.ty()), self.state(&before, body));
                runtime::call(
                    &before,
                    "diagnose_load",
                    &[state, self.input_width(&before, &read), twin, at.operand(0), size_of(at)],
                );
                let twin = before.load(at.ty(), twin);
                self.define(&Builder::after(at), body, at, twin);
            }
            Action::Phi => {
                // The block's start moves as code is added there, so nothing here may be at hand later.
                self.block = None;
                let twin = self.get(&before, body, (at, true), at);
                self.put(&before, body, (at, false), [at, twin]);
                self.block = None;
            }
            // A library's function may stop the program just outside its domain.
            Action::Math(_) if at.callee().is_some_and(|callee| Registered::of(callee).is_some()) => self.lose(step),
            Action::Math(_) | Action::Rearrange | Action::Bitwise if at.op() != Op::Invoke => {
                let twin = before.copy(at, |_, operand| self.of(&before, body, operand));
                twin.drop_poison_flags();
                self.define(&Builder::after(at), body, at, twin);
            }
            _ => self.lose(step),
        }
        if at.next().is_none() {
            self.leave_block(step);
        }
    }

    fn lose(&mut self, Step { instruction, body, .. }: Step) {
        let builder = Builder::before(instruction);
        let twin = unknown(&builder, instruction.ty());
        self.put(&builder, body, (instruction, false), [twin, twin]);
    }

    fn follow_call(&mut self, Step { instruction: call, body, .. }: Step, callee: BodyId) {
        let (builder, callee) = (Builder::before(call), &self.analysis.program.bodies[callee]);
        for (argument, parameter) in call.arguments().into_iter().zip(callee.function.parameters()) {
            if self.has_twin(parameter) {
                let twin = self.of(&builder, body, argument);
                self.put(&builder, body, (parameter, false), [argument, twin]);
            }
        }
        if let Some(result) = callee.result().filter(|_| self.has_twin(call)) {
            // The callee leaves its result's twin where the call's is looked for.
            let slot = self.slots.get(&(result, false)).copied();
            let slot = slot.unwrap_or_else(|| self.reserve(2 * builder.module.size(call.ty())));
            self.slots.extend([((result, false), slot), ((call, false), slot)]);
        }
    }

    fn leave_block(&mut self, Step { instruction: last, body, .. }: Step) {
        let (builder, block) = (Builder::before(last), last.block());
        if let Some(result) = last.operands().next().filter(|&result| last.op() == Op::Return && self.has_twin(result))
        {
            let twin = self.of(&builder, body, result);
            self.put(&builder, body, (result, false), [result, twin]);
        }
        for phi in self.analysis.program.bodies[body].cfg.successors(block).into_iter().flat_map(Block::phis) {
            let value = phi.incoming_from(block);
            if self.has_twin(phi) && value != last {
                let twin = self.of(&builder, body, value);
                self.put(&builder, body, (phi, true), [value, twin]);
            } else if self.has_twin(phi)
                && let Some(&slot) = self.slots.get(&(last, false))
            {
                self.slots.insert((phi, true), slot);
            }
        }
    }
}

fn width_of(builder: &Builder, kind: Option<FloatKind>) -> Value {
    builder
        .module
        .word(kind.filter(|kind| matches!(kind, FloatKind::Float | FloatKind::Double)).map_or(0, FloatKind::width))
}
