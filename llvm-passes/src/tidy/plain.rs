//! Frees a plain derivative from the runtime, which the analysis could not follow.

use crate::ir::Function;
use crate::known::marks::PLAIN;
use crate::model::Diagnostic;
use crate::runtime;

/// Makes finished code call the plain tape instead of the runtime.
pub fn detach_from_runtime(function: Function) -> Result<(), Diagnostic> {
    for name in [PLAIN, "optnone", "noinline"].iter() {
        function.remove_attribute(name);
    }
    for call in function.instructions() {
        let Some(routine) = call.callee().and_then(runtime::routine_of) else { continue };
        match runtime::model(function.module(), &format!("plain_{routine}")) {
            Some(model) => call.set_callee(model),
            None if ["stop", "tape_peak"].contains(&routine.as_str()) || routine.starts_with("ruled_") => {}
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
