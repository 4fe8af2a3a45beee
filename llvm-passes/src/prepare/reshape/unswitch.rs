//! Takes out of an innermost loop the branches that go the same way in every iteration.
//!
//! The host does that only for small loops. In reverse, a branch keeps a scatter from becoming a gather, and the values
//! that its arms join must be stored.

use super::simple_loops::simple_loops;
use crate::ir::cloning::Copy;
use crate::ir::{Analyses, Function, Loop, Op, Optimiser, Value};
use crate::model::limits::MOST_UNSWITCHED_CONDITIONS;

const FOLD: &str = "instsimplify,simplifycfg,instcombine<no-verify-fixpoint>,loop-mssa(licm),early-cse,adce,\
    loop-simplify,lcssa";

/// A loop that only adds to sums stays one loop, since it may be fused.
fn fixed_condition(shape: &Loop) -> Option<Value> {
    let inner = shape.blocks.iter().filter(|block| block.successors().iter().all(|next| shape.blocks.contains(next)));
    let mut conditions = inner.filter_map(|block| block.condition());
    let fixed = conditions.find(|&condition| condition.is_local() && !shape.makes(condition))?;
    shape.instructions().any(|at| at.op() == Op::Store).then_some(fixed)
}

/// The function's loops are simplified and in LCSSA form, before and after.
pub fn unswitch(function: Function, optimiser: &Optimiser) {
    for _ in 0..MOST_UNSWITCHED_CONDITIONS {
        let loops = simple_loops(&Analyses::of(function)).into_iter();
        let found: Vec<_> = loops.filter_map(|shape| Some((fixed_condition(&shape)?, shape))).collect();
        if found.is_empty() {
            return;
        }
        for (condition, shape) in found {
            let copy = Copy::unless(&shape, condition);
            for user in condition.users().into_iter().filter(|&user| shape.makes(user)) {
                for index in (0..user.operand_count()).filter(|&index| user.operand(index) == condition) {
                    // A phi of the header takes it from outside.
                    if user.op() != Op::Phi {
                        user.set_operand(index, condition.ty().integer(1));
                        copy.values[&user].set_operand(index, condition.ty().zero());
                    }
                }
            }
        }
        optimiser.run(function, FOLD);
    }
}
