//! The *plain* form of a derivative: one that can be differentiated again.
//!
//! It is ordinary code to the analysis. Each record of its tape is a heap allocation, from
//! `runtime/models/plain_tape.c`. And it never skips work where a derivative is zero, since that zero may have a
//! derivative of its own.

use crate::api::Options;
use crate::diagnostic::Diagnostic;
use crate::ir::{Function, Op};
use crate::plan::{Lifetime, Plan};
use crate::prepare::Program;
use crate::runtime;

/// Functions that are made for a marked one inherit the mark, along with its target.
const MARK: &str = "adjoin-plain";

pub fn mark(program: &Program) {
    program.bodies.iter().for_each(|body| body.function.set_text_attribute(MARK, ""));
}

/// Whether code that is being written into this function must be plain.
pub fn is_plain(function: Function) -> bool {
    function.text_attribute(MARK).is_some()
}

/// Logs and snapshots move bytes of every type through one place.
pub fn restrict(options: Options) -> Options {
    Options { log: false, schedule_loops: false, profile: false, ..options }
}

pub fn simplify(plan: &mut Plan) {
    for function in &mut plan.functions {
        function.orders.clear();
        // Columns start at offsets that the analysis cannot know, which would blur their types.
        for record in function.records.values_mut() {
            (record.in_columns, record.size) = (false, record.size.next_multiple_of(8));
        }
    }
    // The heap's objects stay there, and their frees wait.
    plan.lifetimes.changed.retain_mut(|(step, lifetime)| {
        if matches!(lifetime, Lifetime::NoFree | Lifetime::Released) {
            *lifetime = Lifetime::Deferred;
        }
        !matches!(lifetime, Lifetime::OnTape) || step.instruction.op() == Op::Alloca
    });
}

/// Makes finished code call the plain tape instead of the runtime.
pub fn detach_from_runtime(function: Function) -> Result<(), Diagnostic> {
    [MARK, "optnone", "noinline"].iter().for_each(|name| function.remove_attribute(name));
    for call in function.instructions() {
        let Some(routine) = call.callee().and_then(runtime::routine_of) else { continue };
        match runtime::model(function.module(), &format!("plain_{routine}")) {
            Some(model) => call.set_callee(model),
            None if ["stop", "tape_peak"].contains(&routine.as_str()) => {}
            None => {
                let cause = format!(
                    "a derivative that uses threads, messages or a built-in rule cannot be differentiated again (`{routine}`)"
                );
                return Err(Diagnostic::unsupported(cause, "take differences of gradients"));
            }
        }
    }
    Ok(())
}
