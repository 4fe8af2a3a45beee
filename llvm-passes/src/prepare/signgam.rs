//! Shows the later phases that `lgamma` writes `signgam`.

use crate::ir::{Builder, FloatTest, Function, Op};
use crate::known::math::{Expression, Rule, sign};

/// Follows each call with a store of the sign that it leaves.
pub fn add_stores(function: Function) {
    let Some(signgam) = function.module().global("signgam").filter(|global| global.initializer().is_none()) else {
        return;
    };
    for call in function.instructions().into_iter().filter(|at| at.op() == Op::Call) {
        if !Rule::of(call).is_some_and(Rule::sets_signgam) || call.callee().is_some_and(Function::has_body) {
            continue;
        }
        let builder = Builder::after(call);
        let x = Expression { builder: &builder, value: call.operand(0) };
        // Gamma is negative between an odd negative number and the next, and at -0.
        let below = x.apply("floor");
        let is_odd = (0.5 * below).test(FloatTest::LLVMRealONE, (0.5 * below).apply("floor"));
        let is_between = x.test(FloatTest::LLVMRealONE, below);
        let has_sign = builder.binary(Op::Or, x.is(0.0), builder.binary(Op::And, is_odd, is_between));
        let ty = builder.module.integer(32);
        let is_negative = builder.binary(Op::And, has_sign, sign(x).is(-1.0));
        builder.store(builder.select(is_negative, ty.integer(-1), ty.integer(1)), signgam);
    }
}
