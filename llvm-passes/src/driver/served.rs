//! The derivatives that have been made for a module's requests. Equal requests share one.

use rustc_hash::FxHashMap;

use super::replace::replace_with_call_of;
use super::split::Split;
use crate::ir::{Function, Value};
use crate::known::requests::call::Call;
use crate::known::requests::{Half, descriptors, markers, named_function};
use crate::model::{Diagnostic, Form, Options, Report, Request};

/// Is on a function while its derivative is being made.
const IN_PROGRESS: &str = "adjoin-in-progress";

/// Adds an internal derivative, unless the function is on the way to its own.
pub fn guarded(function: Function, request: &Request, form: Form) -> Result<(Function, Report), Diagnostic> {
    // Copies inherit attributes, so the mark says whose it is.
    if function.text_attribute(IN_PROGRESS) == Some(function.name()) {
        let cause = format!("`{}` asks for its own derivative, without end", function.source_name());
        return Err(Diagnostic::unsupported(cause, "give each order of derivative a function of its own"));
    }
    function.set_text_attribute(IN_PROGRESS, &function.name());
    let outcome = super::differentiate_as(function.module(), request, form);
    function.remove_attribute(IN_PROGRESS);
    let report = outcome?;
    let derivative = function.module().function(&request.name).expect("it was just added");
    derivative.make_internal();
    Ok((derivative, report))
}

pub struct Served {
    options: Options,
    form: Form,
    made: FxHashMap<(Request, Form), Function>,
}

impl Served {
    pub fn new(options: Options, form: Form) -> Self {
        Self { options, form, made: FxHashMap::default() }
    }

    fn read(&self, call: Value) -> Result<(Call, Option<Split>, Form), Diagnostic> {
        let Some(function) = named_function(call) else {
            let fix = "pass the function by its name, or differentiate a function that calls the pointer";
            return Err(Diagnostic::bad_request("the function to differentiate is not known at compile time", fix));
        };
        // A declaration may not have the real parameters, as in Fortran.
        super::validate::require_body(function)?;
        self.read_for(call, function).or_else(|refusal| {
            let by_value = super::wrappers::returning_by_value(function).ok_or(refusal.clone())?;
            self.read_for(call, by_value)
        })
    }

    fn read_for(&self, call: Value, function: Function) -> Result<(Call, Option<Split>, Form), Diagnostic> {
        let (read, split) = match call.callee().and_then(markers::mode_of) {
            Some(mode) => (Call::read(call, function, mode, self.options)?, None),
            None => {
                Split::read(call, function, call.callee().and_then(Half::of).expect("it is a request"), self.options)
                    .map(|(read, split)| (read, Some(split)))?
            }
        };
        let form = Form { is_split: split.is_some(), width: read.width, ..self.form };
        Ok((read, split, form))
    }

    /// Whether a request's arguments fit its function.
    pub fn fits(&self, call: Value) -> bool {
        self.read(call).is_ok()
    }

    /// Gives no report if the derivative was there already.
    pub fn generate(&mut self, call: Value) -> Result<Option<Report>, Diagnostic> {
        let (call, split, form) = self.read(call)?;
        let (module, request) = (call.function.module(), call.request());
        // A reverse half is found through its tape.
        if split.is_some_and(|split| split.half == Half::Reverse) || self.made.contains_key(&(request.clone(), form)) {
            return Ok(None);
        }
        let kind = if self.form.is_plain { "plain" } else { "derivative" };
        let mut names = (0..).map(|number| format!("adjoin.{kind}{number}.{}", request.function));
        let name = names.find(|name| module.function(name).is_none()).expect("some name is free");
        let named = Request { name, ..request.clone() };
        let (derivative, report) = guarded(call.function, &named, form)?;
        self.made.insert((request, form), derivative);
        Ok(Some(report))
    }

    /// Reads the call again, since its arguments may be results of calls that have been replaced.
    pub fn replace(&self, call: Value) {
        let (call, split, form) = self.read(call).expect("it was read before");
        let made = || self.made[&(call.request(), form)];
        if split.as_ref().is_none_or(|split| split.half != Half::Reverse) {
            descriptors::guard(&call, !self.form.is_plain);
        }
        match split {
            Some(split) if split.half == Half::Reverse => split.replace_with_reverse_half(&call),
            Some(split) => split.replace_with_forward_half(&call, made()),
            None => replace_with_call_of(&call, made()),
        }
    }
}
