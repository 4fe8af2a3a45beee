//! What each instruction does to the data that it is given. Every later phase reads this, not opcodes.

use super::{Offsets, bytes};
use crate::ir::{Op, Value};
use crate::known::library::{Effect, effect_of};
use crate::known::math::{Rule, intrinsic_name};
use crate::prepare::{BodyId, Program};

#[derive(Clone, Copy)]
pub enum Action {
    /// Passes on nothing that has a derivative or a shadow, and changes no memory.
    Inert,
    Phi,
    /// See `bytes::sources`.
    Rearrange,
    /// `and`, `or` or `xor`.
    Bitwise,
    /// Other work on integers, which makes nonsense of a float's bits.
    Scramble,
    Math(&'static Rule),
    /// Touches no memory, and has no rule.
    Unruled,
    Offset,
    Stack,
    Load,
    Store,
    Atomic,
    /// A call of one of the program's bodies.
    Call(BodyId),
    /// A call whose sweeps are supplied.
    Ruled,
    /// Stands for the offsets at which such a call may reach memory.
    Among(Offsets),
    Library(Effect),
    /// A call of code that cannot be seen.
    Unknown,
}

/// Vector instructions that compare or round to integers.
fn yields_no_float(intrinsic: &str) -> bool {
    let parts = ["cmp", "comi", "movmsk", "test", "2si", "2usi", "2dq", "fpclass"];
    let conversion = intrinsic.strip_prefix("aarch64.neon.fcvt");
    (intrinsic.starts_with("x86.") && parts.iter().any(|part| intrinsic.contains(part)))
        || conversion.is_some_and(|rounding| rounding.starts_with(['a', 'm', 'n', 'p', 'z']))
        || intrinsic.starts_with("wasm.trunc")
}

fn fraction_bits(bits: Value) -> i64 {
    if bits.ty().integer_bits() == Some(64) { 52 } else { 23 }
}

fn drops_fraction(shift: Value) -> bool {
    let fraction_bits = fraction_bits(shift);
    shift.op() != Op::Shl && shift.operand(1).as_integer().is_some_and(|bits| bits >= fraction_bits)
}

impl Action {
    pub fn of(program: &Program, instruction: Value) -> Self {
        if let Some(rule) = Rule::of(instruction) {
            return Self::Math(rule);
        }
        if bytes::sources(program.module, instruction).is_some() {
            return Self::Rearrange;
        }
        let is_flag = instruction.ty().integer_bits().is_some_and(|bits| bits % 8 != 0);
        match instruction.op() {
            Op::Call | Op::Invoke => Self::of_call(program, instruction),
            Op::Load => Self::Load,
            Op::Store => Self::Store,
            Op::AtomicUpdate | Op::CompareExchange => Self::Atomic,
            Op::Alloca => Self::Stack,
            Op::Gep => Self::Offset,
            Op::Phi => Self::Phi,
            Op::Other | Op::None => Self::Unknown,
            Op::Return | Op::Branch | Op::Switch | Op::Unreachable | Op::Resume | Op::LandingPad | Op::Fence => {
                Self::Inert
            }
            Op::FPToSI | Op::FPToUI | Op::SIToFP | Op::UIToFP => Self::Inert,
            _ if is_flag => Self::Inert,
            Op::And | Op::Or | Op::Xor => Self::Bitwise,
            Op::Shl | Op::LShr | Op::AShr if drops_fraction(instruction) => Self::Inert,
            Op::Add | Op::Sub | Op::Mul | Op::UDiv | Op::SDiv | Op::URem | Op::SRem => Self::Scramble,
            Op::Shl | Op::LShr | Op::AShr => Self::Scramble,
            Op::BitCast => Self::Inert,
            _ => Self::Unruled,
        }
    }

    fn of_call(program: &Program, call: Value) -> Self {
        if let Some(body) = program.callee_of(call) {
            return Self::Call(body);
        }
        let Some(callee) = call.callee() else {
            let is_pure_assembly =
                call.assembly().is_some() && !call.may_write_memory() && !reads_through_pointer(call);
            return if is_pure_assembly { Self::Unruled } else { Self::Unknown };
        };
        if crate::known::declared::is_inactive(callee) {
            return Self::Library(Effect::CHANGES_ALL);
        }
        if crate::known::openmp::is_inert(callee) {
            return Self::Inert;
        }
        if let Some(effect) = effect_of(callee) {
            return Self::Library(effect);
        }
        let symbol = callee.name();
        match intrinsic_name(&symbol) {
            _ if call.may_write_memory() || reads_through_pointer(call) => Self::Unknown,
            Some(name) if yields_no_float(name) || (call.ty().is_aggregate() && !name.starts_with("nvvm.")) => {
                Self::Inert
            }
            Some(_)
                if call.ty().integer_bits().is_some()
                    && call.arguments().iter().all(|x| x.ty().integer_bits().is_some()) =>
            {
                Self::Scramble
            }
            Some(_) => Self::Unruled,
            None => Self::Unknown,
        }
    }
}

fn reads_through_pointer(call: Value) -> bool {
    call.arguments().iter().any(|argument| argument.ty().scalar().is_pointer())
}

/// The operands of an instruction, without a call's callee or destinations.
pub fn inputs(instruction: Value) -> Vec<Value> {
    if instruction.is_call() { instruction.arguments() } else { instruction.operands().collect() }
}

/// Whether an instruction gives the lesser or the greater of two integers.
pub fn picks_integer(instruction: Value) -> bool {
    let picks = |name: &str| matches!(name, "umin" | "umax" | "smin" | "smax");
    instruction.callee().is_some_and(|callee| intrinsic_name(&callee.name()).is_some_and(picks))
}

/// Whether an integer is plainly zero where a float has its fraction.
pub fn is_exponent(term: Value) -> bool {
    let zeros = match term.op() {
        Op::Shl => term.operand(1).as_integer(),
        _ => term.as_integer().map(|bits| bits.trailing_zeros().into()),
    };
    zeros.is_some_and(|zeros| zeros >= fraction_bits(term))
}

/// Whether an instruction changes nothing but the exponent of a float's bits.
pub fn moves_exponent(instruction: Value) -> bool {
    match instruction.op() {
        Op::Add => instruction.operands().any(is_exponent),
        Op::Sub => is_exponent(instruction.operand(1)),
        _ => false,
    }
}

/// The operand whose bits an instruction moves to the next float, as Fortran's `nearest` does.
pub fn nudged(instruction: Value) -> Option<Value> {
    let is_unit = |step: Value| matches!(step.as_integer(), Some(1 | -1));
    let is_step = |step: Value| is_unit(step) || (step.op() == Op::Select && step.operands().skip(1).all(is_unit));
    let is_float = |bits: Value| bits.op() == Op::BitCast && bits.operand(0).ty().float_kind().is_some();
    let orders: &[_] = match instruction.op() {
        Op::Add => &[(0, 1), (1, 0)],
        Op::Sub => &[(0, 1)],
        _ => &[],
    };
    let mut pairs = orders.iter().map(|&(bits, step)| (instruction.operand(bits), instruction.operand(step)));
    pairs.find(|&(bits, step)| is_float(bits) && is_step(step)).map(|(bits, _)| bits)
}
