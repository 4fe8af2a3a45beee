//! Makes `stream >> x` read into a variable of its own, and then assign that.
//!
//! The assignment is an ordinary store, which ends the derivative that `x` had. A stream that has failed writes
//! nothing, so the variable starts with bits that no text gives, and `x` is kept if they are still there.

use crate::ir::{Builder, Function, IntTest, Op};
use crate::known::library::text::extracted_floats;

pub fn read_into_variables(function: Function) {
    for call in function.instructions().into_iter().filter(|at| at.is_call()) {
        let Some((kind, count)) = extracted_floats(call) else { continue };
        call.isolate_result();
        let (before, after, target) = (Builder::before(call), Builder::after(call), call.operand(1));
        let (module, ty) = (before.module, kind.ty(before.module));
        let variable = before.variable(ty.array(count));
        before.fill(variable, module.integer(8).integer(-1), module.word(count * module.size(ty)));
        call.set_operand(1, variable);
        for offset in (0..count).map(|index| index * module.size(ty)) {
            let new = after.load(ty, after.offset_by(variable, offset));
            let bits = after.cast(Op::BitCast, new, module.bits_of(ty));
            let is_unread = after.compare(IntTest::LLVMIntEQ, bits, bits.ty().integer(-1));
            let address = after.offset_by(target, offset);
            after.store(after.select(is_unread, after.load(ty, address), new), address);
        }
    }
}
