//! Requests inside a function that is being differentiated.

use super::served::Served;
use crate::ir::Function;
use crate::known::requests::markers;
use crate::model::{Diagnostic, Form, Options};

/// Gives the requests in a private copy of a function plain derivatives. Those in the original get tuned ones.
pub fn serve_nested(copy: Function, name: &str) -> Result<(), Diagnostic> {
    let mut served = Served::new(Options::default(), Form::new(1, true));
    let mut calls = copy.instructions();
    calls.retain(|call| call.callee().and_then(markers::mode_of).is_some());
    calls.into_iter().try_for_each(|call| {
        served.generate(call).map(|_| served.replace(call)).map_err(|refusal| refusal.through(call, name))
    })
}
