//! The memory of an inner gradient's tape. Forward mode needs it only while that gradient runs, so it lends its own tape,
//! and `linear/teams.rs` connects the two. Elsewhere it comes from `malloc`.

use crate::ir::{Function, Value};
use crate::known::library::SCRATCH;

const MODELS: &str = "__adjoin_model_scratch_";

pub fn lower(function: Function, lends_tape: bool) {
    let module = function.module();
    let routine = |call: &Value| call.callee_name().strip_prefix(MODELS).map(str::to_owned);
    for (routine, call) in function.instructions().into_iter().filter_map(|call| Some((routine(&call)?, call))) {
        if lends_tape {
            let declared = module.declare(&format!("{SCRATCH}{routine}"), call.call_signature());
            declared.add_attribute("nounwind");
            call.set_callee(declared);
            call.set_operand(0, module.pointer().zero());
        } else {
            call.inline();
        }
    }
}
