//! Calls through C++'s pointers to member functions, as `std::thread`, `std::async` and `std::bind` make them.
//!
//! Such a pointer comes with a distance to add to `this`, which is zero but for a second base class. Taken as unknown,
//! it would blur all of the object's fields. So zero gets a branch of its own, which the analysis can decide.

use crate::ir::{Builder, Function, Op, Value};

/// The low bit of the pointer says whether the function is virtual.
fn is_member_call(call: Value) -> bool {
    let is_tested =
        |bits: Value| bits.users().iter().any(|at| at.op() == Op::And && at.operand(1).as_integer() == Some(1));
    let is_plain_arm = |arm: Value| arm.op() == Op::IntToPtr && arm.operand(0).is_local() && is_tested(arm.operand(0));
    call.is_indirect_call() && call.called().op() == Op::Phi && call.called().operands().any(is_plain_arm)
}

/// Says whether there were any.
pub fn branch_on_adjustments(function: Function) -> bool {
    let calls: Vec<_> = function.instructions().into_iter().filter(|&call| is_member_call(call)).collect();
    for call in &calls {
        let is_adjusted = |this: &Value| {
            this.is_instruction() && this.op() == Op::Gep && this.operand_count() == 2 && this.operand(1).is_local()
        };
        let place = usize::from(call.argument_type_attribute(0, "sret").is_some());
        let Some(this) = call.arguments().get(place).copied().filter(is_adjusted) else { continue };
        let (before, end) = (this.block(), this.insert_if(Builder::before(this).is_nonzero(this.operand(1))));
        let joined = Builder::phi(this.block(), this.ty());
        joined.add_incoming(this.operand(0), before);
        joined.add_incoming(Builder::before(end).copy_with(this, &[]), end.block());
        this.replace_with(joined);
    }
    !calls.is_empty()
}
