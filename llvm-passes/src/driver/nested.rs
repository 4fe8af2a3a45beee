//! Requests inside a function that is being differentiated.

use super::served::Served;
use crate::ir::{Function, Value};
use crate::known::requests::{markers, named_function};
use crate::model::{Diagnostic, Form, Options};

/// Is on a function while its plain derivative is being made.
const IN_PROGRESS: &str = "adjoin-in-progress";

fn serve(call: Value, served: &mut Served) -> Result<(), Diagnostic> {
    let function = named_function(call);
    if let Some(function) = function.filter(|function| function.text_attribute(IN_PROGRESS) == Some(function.name())) {
        let cause = format!("`{}` asks for its own derivative, without end", function.source_name());
        return Err(Diagnostic::unsupported(cause, "give each order of derivative a function of its own"));
    }
    // Copies inherit attributes, so the mark says whose it is.
    for function in function.iter() {
        function.set_text_attribute(IN_PROGRESS, &function.name());
    }
    let outcome = served.generate(call);
    for function in function.iter() {
        function.remove_attribute(IN_PROGRESS);
    }
    outcome.map(|_| served.replace(call))
}

/// Gives the requests in a private copy of a function plain derivatives. Those in the original get tuned ones.
pub fn serve_nested(copy: Function, name: &str) -> Result<(), Diagnostic> {
    let mut served = Served::new(Options::default(), Form::new(1, true));
    let mut calls = copy.instructions();
    calls.retain(|call| call.callee().and_then(markers::mode_of).is_some());
    calls.into_iter().try_for_each(|call| serve(call, &mut served).map_err(|refusal| refusal.through(call, name)))
}
