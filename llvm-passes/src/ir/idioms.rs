//! Short sequences of instructions that many phases write.

use super::{Builder, Function, IntTest, Op, Type, Value};

const ZERO_BYTES: &str = "adjoin.zero";

impl Function {
    /// Lets a function of the runtime's hold the code of one of the program's.
    pub fn copy_machine_from(self, other: Function) {
        for key in ["target-cpu", "target-features", "tune-cpu"] {
            if let Some(text) = other.text_attribute(key) {
                self.set_text_attribute(key, &text);
            }
        }
    }
}

impl Builder {
    /// A copy of an instruction, whose first operands are replaced.
    pub fn copy_with(&self, instruction: Value, operands: &[Value]) -> Value {
        self.copy(instruction, |index, old| operands.get(index as usize).copied().unwrap_or(old))
    }

    /// Calls `llvm.NAME` for the type of the first argument.
    pub fn apply(&self, name: &str, arguments: &[Value]) -> Value {
        self.call(self.module.intrinsic(&format!("llvm.{name}"), &[arguments[0].ty()]), arguments)
    }

    pub fn prefetch(&self, address: Value) {
        let [for_reading, into_every_level, as_data] = [0, 3, 1].map(|flag| self.module.integer(32).integer(flag));
        self.apply("prefetch", &[address, for_reading, into_every_level, as_data]);
    }

    pub fn not(&self, bits: Value) -> Value {
        self.binary(Op::Xor, bits, bits.ty().integer(-1))
    }

    /// For an integer or a pointer.
    pub fn is_zero(&self, value: Value) -> Value {
        self.compare(IntTest::LLVMIntEQ, value, value.ty().zero())
    }

    pub fn is_nonzero(&self, value: Value) -> Value {
        self.compare(IntTest::LLVMIntNE, value, value.ty().zero())
    }

    /// Whether a test holds in any lane.
    pub fn any_lane(&self, tests: Value) -> Value {
        self.is_nonzero(self.cast(Op::BitCast, tests, self.module.integer(tests.ty().lanes())))
    }

    /// What an integer or a pointer is after `count` steps.
    pub fn stepped(&self, start: Value, step: Value, count: Value) -> Value {
        let distance = self.binary(Op::Mul, self.resize_unsigned(count, step.ty()), step);
        if start.ty().is_pointer() { self.offset(start, distance) } else { self.binary(Op::Add, start, distance) }
    }

    /// Puts values in the first members of a struct.
    pub fn with_members(&self, aggregate: Value, members: impl IntoIterator<Item = Value>) -> Value {
        (0..).zip(members).fold(aggregate, |all, (index, member)| self.with_member(all, index, member))
    }

    /// A new variable, which is given a value here.
    pub fn spill(&self, value: Value) -> Value {
        let variable = self.variable(value.ty());
        self.store(value, variable);
        variable
    }

    /// The same for a struct of several values.
    pub fn spill_all(&self, values: &[Value]) -> Value {
        let variable = self.variable(self.module.structure_for(values));
        self.store_all(values, variable);
        variable
    }

    /// Stores values as the members of a struct.
    pub fn store_all(&self, values: &[Value], start: Value) {
        let ty = self.module.structure_for(values);
        for (index, &value) in (0..).zip(values) {
            self.store(value, self.offset_by(start, self.module.member_offset(ty, index)));
        }
    }

    /// Loads each member of a struct.
    pub fn load_all(&self, ty: Type, start: Value) -> Vec<Value> {
        let load = |index| self.load(ty.member(index), self.offset_by(start, self.module.member_offset(ty, index)));
        (0..ty.member_count()).map(load).collect()
    }

    /// The same bytes as another type, through memory. Missing bytes are zero.
    pub fn reinterpret(&self, value: Value, ty: Type) -> Value {
        if value.ty() == ty {
            return value;
        }
        let bytes = self.module.integer(8).array(self.module.size(ty).max(self.module.size(value.ty())));
        let slot = self.variable(bytes);
        self.store(bytes.zero(), slot);
        self.store(value, slot);
        self.load(ty, slot)
    }

    /// A zero of up to eight bytes, which no pass can see through or move.
    pub fn opaque_zero(&self, ty: Type) -> Value {
        let bytes = self.module.global(ZERO_BYTES).unwrap_or_else(|| {
            let bytes = self.module.add_bytes(&[0; 8]);
            bytes.set_name(ZERO_BYTES);
            bytes
        });
        let zero = self.load_aligned(ty, bytes, 1);
        zero.make_volatile();
        zero
    }

    /// A value of type `ty` whose lanes come from the named lanes of `source`, or are zero.
    pub fn pick_lanes(&self, source: Value, picks: &[Option<u32>], ty: Type) -> Value {
        let in_place = (0..).zip(picks).all(|(lane, pick)| *pick == Some(lane));
        if in_place && source.ty() == ty {
            return source;
        }
        if !ty.is_vector() {
            return picks[0].map_or(ty.zero(), |lane| self.lane(source, lane));
        }
        let vector =
            if source.ty().is_vector() { source } else { self.with_lane(source.ty().vector(1).poison(), 0, source) };
        let mask: Vec<_> = picks.iter().map(|pick| pick.unwrap_or(vector.ty().lanes())).collect();
        self.shuffle(vector, vector.ty().zero(), &mask)
    }
}
