//! Makes `stream >> x`, `scanf` and `fread` read into memory of their own, and then assign that.
//!
//! The assignment is an ordinary store, which ends the derivative that `x` had. A stream that has failed writes
//! nothing, so the variable starts with bits that no text gives, and `x` is kept if they are still there.

use crate::ir::{Builder, FloatKind, Function, IntTest, Op, Value};
use crate::known::library::lists;
use crate::known::library::text::{extracted_floats, scanned_floats};

pub fn read_into_variables(function: Function) {
    for call in function.instructions().into_iter().filter(|at| at.is_call()) {
        if let Some((kind, count)) = extracted_floats(call) {
            read_floats(call, 1, kind, count);
        }
        for (operand, kind) in scanned_floats(call) {
            read_floats(call, operand, kind, 1);
        }
    }
}

/// Whether a call fills a buffer with the bytes of a file.
pub fn reads_bytes(call: Value) -> bool {
    call.callee().is_some_and(|callee| !callee.has_body() && lists("fread read pread", callee, &callee.name()))
}

fn read_floats(call: Value, operand: u32, kind: FloatKind, count: u64) {
    call.isolate_result();
    let (before, after, target) = (Builder::before(call), Builder::after(call), call.operand(operand));
    let (module, ty) = (before.module, kind.ty(before.module));
    let variable = before.variable(ty.array(count));
    before.fill(variable, module.integer(8).integer(-1), module.word(count * module.size(ty)));
    call.set_operand(operand, variable);
    for offset in (0..count).map(|index| index * module.size(ty)) {
        let new = after.load(ty, after.offset_by(variable, offset));
        let bits = after.cast(Op::BitCast, new, module.bits_of(ty));
        let is_unread = after.compare(IntTest::LLVMIntEQ, bits, bits.ty().integer(-1));
        let address = after.offset_by(target, offset);
        after.store(after.select(is_unread, after.load(ty, address), new), address);
    }
}

/// For such a call, which returns how many items it has read. It is done only where the buffer is active, since a replay
/// could not make the copy again.
pub fn read_into_allocation(call: Value) {
    let (buffer, size, count) = if call.callee_name() == "fread" { (0, Some(1), 2) } else { (1, None, 2) };
    call.isolate_result();
    let (before, after, target) = (Builder::before(call), Builder::after(call), call.operand(buffer));
    let (module, word) = (before.module, before.module.size_type());
    let size = size.map_or(word.integer(1), |size| call.operand(size));
    let malloc = module.declare("malloc", module.pointer().function(&[word]));
    let own = before.call(malloc, &[before.binary(Op::Mul, size, call.operand(count))]);
    // Without memory, nothing is read.
    call.set_operand(count, before.select(before.is_zero(own), word.zero(), call.operand(count)));
    call.set_operand(buffer, own);
    after.copy_bytes(target, own, after.binary(Op::Mul, size, after.apply("smax", &[call, word.zero()])));
    after.call(module.declare("free", module.void().function(&[module.pointer()])), &[own]);
}
