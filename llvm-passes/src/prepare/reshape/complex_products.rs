//! Takes the branches out of complex products.
//!
//! C and C++ compute both parts, and if both are NaN call a routine that recovers infinities. Whatever comes out of
//! that branch would have to be stored. So each part becomes one operation, with the derivative of the plain formula.

use crate::ir::{Block, Builder, FloatTest, Function, Op, Value};
use crate::known::math::{RECOVERED, Rule};
use crate::runtime;

/// The routines, with the suffix of their type in libm.
const PRODUCTS: [(&str, &str); 2] = [("__mulsc3", "f"), ("__muldc3", "")];

struct Recovery {
    call: Value,
    /// The blocks that test the real and the imaginary part.
    tests: [Block; 2],
    parts: [Value; 2],
    join: Block,
}

/// Says whether there were any. Their rare branches are left dead.
pub fn straighten_products(function: Function) -> bool {
    let (module, mut has_changed) = (function.module(), false);
    for (symbol, suffix) in PRODUCTS.into_iter().filter(|_| !module.is_device_code()) {
        let Some(routine) = module.function(symbol).filter(|routine| routine.value().is_used()) else { continue };
        let mut calls = function.instructions();
        calls.retain(|call| call.op() == Op::Call && call.callee() == Some(routine) && call.arguments().len() == 4);
        for recovery in calls.into_iter().filter_map(Recovery::around) {
            if let Some(recovered) = runtime::model(module, &format!("{RECOVERED}{suffix}")) {
                recovery.straighten(recovered);
                has_changed = true;
            }
        }
    }
    has_changed
}

/// The block that leads to this one if some value is NaN, and otherwise to `join`. Also that value.
fn test_before(block: Block, join: Block) -> Option<(Block, Value)> {
    let [fork] = block.predecessors()[..] else { return None };
    let test = fork.condition().filter(|_| fork.successors() == [block, join])?;
    let is_of_one = || test.operand(1) == test.operand(0) || test.operand(1).is_zero();
    (test.float_test() == Some(FloatTest::LLVMRealUNO) && is_of_one()).then(|| (fork, test.operand(0)))
}

fn is_arithmetic(instruction: Value) -> bool {
    instruction.op() == Op::FCmp || Rule::of(instruction).is_some_and(|rule| rule.is_cheap())
}

fn body_of(block: Block) -> Vec<Value> {
    block.instructions().into_iter().filter(|&instruction| instruction != block.terminator()).collect()
}

impl Recovery {
    fn around(call: Value) -> Option<Self> {
        let [join] = call.block().successors()[..] else { return None };
        let (second, imaginary) = test_before(call.block(), join)?;
        let (first, real) = test_before(second, join)?;
        let recovery = Self { call, tests: [first, second], parts: [real, imaginary], join };
        let is_pure = body_of(call.block()).into_iter().all(|other| other == call || !other.may_write_memory());
        // The negation in a conjugate may have sunk to the call, which alone needs it.
        let is_movable = |&operand: &Value| {
            !recovery.is_rare(operand) || (operand.op() == Op::FNeg && !recovery.is_rare(operand.operand(0)))
        };
        let fits = is_pure
            && body_of(second).into_iter().all(is_arithmetic)
            && call.arguments().iter().all(|operand| operand.ty() == real.ty() && is_movable(operand))
            && join.phis().into_iter().all(|phi| recovery.can_merge(phi));
        fits.then_some(recovery)
    }

    /// Whether a value is made in the call's block.
    fn is_rare(&self, value: Value) -> bool {
        value.is_instruction() && value.block() == self.call.block()
    }

    /// Which part of the call's result a value is.
    fn part_of(&self, value: Value) -> Option<usize> {
        match value.op() {
            Op::ExtractValue if value.operand(0) == self.call => Some(value.indices()[0] as usize),
            Op::ExtractElement if value.operand(0) == self.call => Some(value.operand(1).as_integer()? as usize),
            _ => None,
        }
    }

    /// Whether a value is only loaded again, since the host does not know that the routine writes nothing.
    fn is_reloaded(&self, value: Value) -> bool {
        if !self.is_rare(value) || value.is_call() {
            return false;
        }
        let here: Vec<_> = value.operands().filter(|&operand| self.is_rare(operand)).collect();
        (value.op() == Op::Load || !here.is_empty()) && here.into_iter().all(|operand| self.is_reloaded(operand))
    }

    fn can_merge(&self, phi: Value) -> bool {
        let (usual, rare) = (phi.incoming_from(self.tests[0]), phi.incoming_from(self.call.block()));
        let is_part = self.part_of(rare).is_some_and(|part| self.parts.get(part) == Some(&usual));
        usual == phi.incoming_from(self.tests[1]) && (is_part || rare == usual || self.is_reloaded(rare))
    }

    fn straighten(self, recovered: Function) {
        let branch = self.tests[0].terminator();
        let (builder, factors) = (Builder::before(branch), self.call.arguments());
        let negations = body_of(self.call.block()).into_iter().filter(|instruction| factors.contains(instruction));
        for instruction in body_of(self.tests[1]).into_iter().chain(negations) {
            instruction.move_before(branch);
        }
        for phi in self.join.phis() {
            let Some(part) = self.part_of(phi.incoming_from(self.call.block())) else { continue };
            let which = builder.module.integer(32).integer(part as i64);
            let arguments = [&[self.parts[part], self.parts[1 - part], which], &factors[..]].concat();
            let whole = builder.call(recovered, &arguments);
            whole.copy_location_from(self.call);
            phi.set_operand(phi.incoming_index(self.tests[0]) as u32, whole);
        }
        branch.set_operand(0, builder.module.integer(1).zero());
    }
}
