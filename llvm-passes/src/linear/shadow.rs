//! Shadow pointers: computed beside their pointers.

use super::{Kept, Lineariser};
use crate::analysis::{ADDRESS_BITS, Action, Origin, Step, bytes, carriers};
use crate::ir::{Builder, IntTest, Op, Value};
use crate::known::library::Effect;
use crate::prepare::BodyId;
use crate::runtime;

pub(super) const SHADOW_ALIGNMENT: u64 = 16;

/// What a pointer is an offset from, through address computations and loops that step it.
pub fn base_of(mut pointer: Value) -> Value {
    let before_offsets = |mut pointer: Value| {
        while pointer.op() == Op::Gep && pointer.operand(0).ty() == pointer.ty() && !pointer.operand(0).is_zero() {
            pointer = pointer.operand(0);
        }
        pointer
    };
    loop {
        pointer = before_offsets(pointer);
        let starts: Vec<_> = pointer.operands().filter(|&incoming| before_offsets(incoming) != pointer).collect();
        match starts[..] {
            [start] if pointer.op() == Op::Phi && pointer.operand_count() == 2 => pointer = start,
            _ => return pointer,
        }
    }
}

impl Lineariser<'_> {
    pub(super) fn has_shadow(&self, value: Value) -> bool {
        (self.analysis.needs_shadow(value) || value.is_constant()) && !self.analysis.is_own_shadow(value)
    }

    /// The first place where something can be computed from a value.
    pub(super) fn after(&self, body: BodyId, value: Value) -> Builder {
        let linear = &self.output.bodies[body];
        if value.is_instruction() && !linear.extras.contains(&value) {
            Builder::after(value)
        } else {
            Builder::before(linear.prologue_end)
        }
    }

    /// A value that holds no pointer to shadowed memory is its own shadow.
    pub(super) fn shadow(&mut self, body: BodyId, value: Value) -> Value {
        if let Some(&known) = self.shadows.get(&(body, value)) {
            return known;
        }
        if !self.has_shadow(value) {
            return value;
        }
        let shadow = match self.actions.get(&value) {
            Some(&action) => self.shadow_of_step(Step { instruction: value, body, action }),
            None if value.is_constant() => self.shadow_of_constant(body, value),
            None => value,
        };
        self.shadows.insert((body, value), shadow);
        shadow
    }

    /// Whether a pointer has a shadow apart from itself.
    pub(super) fn guard(&mut self, body: BodyId, pointer: Value) -> Value {
        let base = base_of(pointer);
        if let Some(&known) = self.guards.get(&(body, base)) {
            return known;
        }
        let shadow = self.shadow(body, base);
        let guard = self.after(body, shadow).compare(IntTest::LLVMIntNE, shadow, base);
        self.guards.insert((body, base), guard);
        guard
    }

    pub(super) fn kept(&mut self, body: BodyId, what: Kept, bytes: u64, builder: &Builder) -> Value {
        let size = bytes.next_multiple_of(SHADOW_ALIGNMENT);
        let offset = *self.global_offsets.entry(what).or_insert_with(|| {
            self.output.global_bytes += size;
            self.output.global_bytes - size
        });
        builder.offset_by(runtime::call(builder, "globals", &[self.output.bodies[body].tape()]), offset)
    }

    fn shadow_of_constant(&mut self, body: BodyId, constant: Value) -> Value {
        let builder = self.after(body, constant);
        if let Some(object) = self.analysis.points_to.find(Origin::Global(constant)) {
            if self.module.is_device_code() {
                return self.module.add_device_variable(constant.content_type(), SHADOW_ALIGNMENT);
            }
            return self.kept(body, Kept::Shadow(object), self.module.size(constant.content_type()), &builder);
        }
        if constant.op() == Op::AddrSpaceCast {
            return builder.cast(Op::AddrSpaceCast, self.shadow(body, constant.operand(0)), constant.ty());
        }
        if constant.is_constant_aggregate() {
            let lanes: Vec<_> = constant.operands().map(|lane| self.shadow(body, lane)).collect();
            return (0..).zip(lanes).fold(constant, |vector, (at, lane)| builder.with_lane(vector, at, lane));
        }
        let moved =
            constant.operands().find(|&operand| self.has_shadow(operand)).expect("a pointer comes from somewhere");
        let shadow = self.shadow(body, moved);
        self.displaced(&builder, constant, &[(moved, shadow)])
    }

    /// A value, moved by as much as the shadows of some operands are from those operands.
    fn displaced(&self, builder: &Builder, value: Value, operands: &[(Value, Value)]) -> Value {
        let integers =
            if value.ty().scalar().is_pointer() { value.ty().with_scalar(self.module.size_type()) } else { value.ty() };
        let bits = |value: Value| {
            if value.ty().scalar().is_pointer() { builder.cast(Op::PtrToInt, value, integers) } else { value }
        };
        if let ([(primal, shadow)], true) = (operands, value.ty().is_pointer() && operands[0].0.ty().is_pointer()) {
            return builder.offset(*shadow, builder.binary(Op::Sub, bits(value), bits(*primal)));
        }
        let add = |sum, &(primal, shadow): &(Value, Value)| {
            builder.binary(Op::Add, sum, builder.binary(Op::Sub, bits(shadow), bits(primal)))
        };
        let sum = operands.iter().fold(bits(value), add);
        if value.ty() == integers { sum } else { builder.cast(Op::IntToPtr, sum, value.ty()) }
    }

    /// A copy of an instruction that works on the shadows of the given operands.
    fn parallel(&mut self, step: Step, operands: &[Value]) -> Value {
        let shadows: Vec<_> = operands.iter().map(|&operand| (operand, self.shadow(step.body, operand))).collect();
        let replace = |_, operand| shadows.iter().find(|pair| pair.0 == operand).map_or(operand, |pair| pair.1);
        let copy = Builder::after(step.instruction).copy(step.instruction, replace);
        if step.instruction.op() != Op::Gep {
            copy.drop_poison_flags();
        }
        copy
    }

    /// A mask that clears low bits rounds an address down, and its shadow moves as far, however that is aligned. Any
    /// other mask cuts out a piece or a tag, and does the same to the shadow.
    fn shadow_of_masked(&mut self, step: Step) -> Value {
        let (at, points_to) = (step.instruction, &self.analysis.points_to);
        let is_piece_for = |user: &Value| match user.op() {
            Op::Or | Op::Add => user.operands().all(|operand| points_to.of(operand).is_some()),
            op => matches!(op, Op::Shl | Op::LShr | Op::AShr | Op::Trunc),
        };
        let is_of_bytes = |mask: i64| mask.to_le_bytes().iter().all(|&byte| byte == 0 || byte == u8::MAX);
        let is_piece = |mask: i64| mask & 1 == 1 || (is_of_bytes(mask) && at.users().iter().any(is_piece_for));
        if at.operand(1).as_integer().is_some_and(is_piece) {
            return self.parallel(step, &[at.operand(0)]);
        }
        let pairs: Vec<_> =
            carriers(at).into_iter().map(|(operand, _)| (operand, self.shadow(step.body, operand))).collect();
        let builder = Builder::after(at);
        let mut moved = self.displaced(&builder, at, &pairs);
        // A tag may be made of another pointer's bytes, and is then different in the shadow.
        if let Some(mask) = at.operand(1).as_integer().filter(|_| at.ty().integer_bits() == Some(64)) {
            moved = builder.binary(Op::And, moved, at.ty().integer(mask | ((1 << ADDRESS_BITS) - 1)));
        }
        // A mask of zeros, as in a blend, leaves no pointer.
        builder.select(builder.is_zero(at), at, moved)
    }

    fn shadow_of_step(&mut self, step: Step) -> Value {
        let (at, body) = (step.instruction, step.body);
        match step.action {
            Action::Phi
                if at.operand(0).op() == Op::Invoke
                    && at.operand_count() == 1
                    && at.operand(0).block() == at.incoming()[0].1 =>
            {
                self.shadow(body, at.operand(0))
            }
            Action::Phi => {
                let phi = Builder::phi(at.block(), at.ty());
                self.shadows.insert((body, at), phi);
                let incoming: Vec<_> =
                    at.incoming().into_iter().map(|(value, from)| (self.shadow(body, value), from)).collect();
                for (shadow, from) in incoming {
                    phi.add_incoming(shadow, from);
                }
                phi
            }
            Action::Offset if at.operand(0).is_zero() => self.parallel(step, &at.operands().collect::<Vec<_>>()),
            Action::Offset => self.parallel(step, &[at.operand(0)]),
            Action::Rearrange => {
                let sources = bytes::sources(self.module, at).into_iter().flatten();
                self.parallel(step, &sources.map(|source| source.value).collect::<Vec<_>>())
            }
            Action::Bitwise if at.op() == Op::And => self.shadow_of_masked(step),
            Action::Bitwise | Action::Scramble => {
                let pairs: Vec<_> =
                    carriers(at).into_iter().map(|(operand, _)| (operand, self.shadow(body, operand))).collect();
                self.displaced(&Builder::after(at), at, &pairs)
            }
            Action::Library(Effect::Identity) => self.shadow(body, at.operand(0)),
            Action::Library(Effect::Derive) => {
                let shadow = self.shadow(body, at.operand(0));
                self.displaced(&Builder::after(at), at, &[(at.operand(0), shadow)])
            }
            Action::Load => self.load_shadow(step),
            Action::Stack | Action::Library(Effect::Allocate { .. }) => self.allocate_shadow(step),
            _ => at,
        }
    }
}
