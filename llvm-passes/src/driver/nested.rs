//! Requests inside a function that is being differentiated.

use super::fields::expand_implicit;
use super::served::Served;
use crate::ir::Function;
use crate::known::requests::markers;
use crate::model::{Diagnostic, Form, Options};
use crate::prepare::Settings;
use crate::runtime;

/// Gives the requests in a private copy of a function plain derivatives. Those in the original get tuned ones.
pub fn serve_nested(copy: Function, name: &str, outer: Settings) -> Result<(), Diagnostic> {
    let mut served = Served::new(Options::default(), Form { diagnoses: outer.diagnoses, ..Form::new(1, true) });
    let mut calls = copy.instructions();
    calls.retain(|call| call.callee().is_some());
    for call in calls {
        let outcome = if call.callee().and_then(markers::mode_of).is_some() {
            served.generate(call).map(|_| served.replace(call))
        } else if call.callee_name() == runtime::IMPLICIT && !copy.module().is_device_code() {
            expand_implicit(call, name, outer.rules.is_plain)
        } else {
            continue;
        };
        outcome.map_err(|refusal| refusal.through(call, name))?;
    }
    Ok(())
}
