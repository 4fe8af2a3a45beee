//! Whether a request fits its function.

use crate::ir::{Function, Module, Target, demangle, shortened};
use crate::model::{Activity, Diagnostic, Form, Kind, Mode, Request};

pub fn require_body(function: Function) -> Result<(), Diagnostic> {
    if function.has_body() || crate::known::supplied::needs_no_body(function) {
        return Ok(());
    }
    let cause = format!("`{}` has no body here", function.source_name());
    Err(Diagnostic::new(Kind::MissingBody, cause, format!("define it {}", crate::model::IN_SIGHT)))
}

pub fn validate(module: Module, request: &Request, form: Form) -> Result<Function, Diagnostic> {
    if Target::of(module).is_none() {
        let cause = format!("adjoin has no runtime for the target {}", module.triple());
        return Err(Diagnostic::unsupported(cause, "compile for x86-64 or AArch64 Linux, wasm32 or NVPTX"));
    }
    if !(1..=Form::WIDEST).contains(&form.width) {
        return Err(Diagnostic::bad_request(
            format!("the width is {}", form.width),
            format!("give one from 1 to {}", Form::WIDEST),
        ));
    }
    if module.is_device_code() && (form.width > 1 || form.is_plain || form.is_split) {
        let cause = "device code has no vector width and no derivatives of derivatives";
        return Err(Diagnostic::unsupported(cause, "ask for one gradient at a time"));
    }
    let name = shortened(&demangle(&request.function));
    let function = module
        .function(&request.function)
        .ok_or_else(|| Diagnostic::bad_request(format!("there is no function `{name}`"), "check its name"))?;
    require_body(function)?;
    if module.function(&request.name).is_some() {
        return Err(Diagnostic::bad_request(
            format!("`{}` is already in the module", request.name),
            "choose another name for the derivative",
        ));
    }
    if function.signature().is_variadic() {
        return Err(Diagnostic::bad_request(format!("`{name}` is variadic"), "differentiate a function that calls it"));
    }
    let types = function.signature().parameters();
    let has_struct = types.iter().chain([&function.signature().result()]).any(|ty| ty.is_aggregate());
    if form.is_split && (has_struct || form.width > 1 || request.mode == Mode::Forward) {
        let cause = "split mode is a reverse mode with one direction, and takes no struct in registers";
        return Err(Diagnostic::unsupported(cause, "ask for that, and pass structs by pointer"));
    }
    if types.len() != request.activities.len() {
        let cause =
            format!("`{name}` has {} parameters, but {} activities are given", types.len(), request.activities.len());
        return Err(Diagnostic::bad_request(cause, "give one for each parameter"));
    }
    for (number, (ty, activity)) in (1..).zip(types.into_iter().zip(&request.activities)) {
        let is_address = ty.is_pointer() || ty.is_aggregate() || ty == module.size_type();
        let fix = match (activity, request.mode) {
            (Activity::Out, Mode::Forward) => "use dup in forward mode",
            (Activity::Out, _) if !function.module().holds_floats(ty) => {
                "use out for floats, dup for pointers and const for integers"
            }
            (Activity::Dup, Mode::Reverse) if ty.float_kind().is_some() => {
                "use out for a float that is passed by value"
            }
            (Activity::Dup, _) if !is_address && ty.float_kind().is_none() => "use const for an integer",
            _ => continue,
        };
        let activity = format!("{activity:?}").to_lowercase();
        return Err(Diagnostic::bad_request(
            format!("parameter {number} of `{name}` has type {ty}, and cannot be {activity}"),
            fix,
        ));
    }
    Ok(function)
}
