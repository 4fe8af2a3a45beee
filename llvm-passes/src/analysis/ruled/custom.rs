//! The rules that users register.

use super::adapters::{RuledFunction, UsersSweep};
use super::regions::{Stands, Survey};
use super::{ParameterKind, SuppliedRule};
use crate::analysis::Footprint;
use crate::ir::{FloatKind, Function, Type};
use crate::known::requests::starts_pair;
use crate::model::{Diagnostic, Mode};
use crate::prepare::ServeNested;

fn role_of(ty: Type) -> ParameterKind {
    match ty.float_kind() {
        Some(_) => ParameterKind::Float,
        None if ty.is_pointer() => ParameterKind::Shadowed,
        None => ParameterKind::Plain,
    }
}

fn refuse_unfit(subject: &RuledFunction) -> Result<(), Diagnostic> {
    let (function, signature) = (subject.function, subject.function.signature());
    let is_struct =
        |(at, ty): (usize, Type)| ty.is_aggregate() || function.parameter_has(at, "byval") || starts_pair(function, at);
    let what = if signature.is_variadic() {
        "is variadic"
    } else if signature.result().is_pointer() {
        "returns a pointer"
    } else if signature.result().is_aggregate() || (!subject.roles.is_empty() && function.parameter_has(0, "sret")) {
        "returns a struct"
    } else if signature.parameters().into_iter().enumerate().any(is_struct) {
        "takes a struct by value"
    } else {
        return Ok(());
    };
    let cause = format!("`{}` {what}, and so cannot have a rule", subject.name());
    Err(Diagnostic::unsupported(
        cause,
        "give the rule to a function that takes numbers and pointers, and returns a number or nothing",
    ))
}

fn adapters(subject: &RuledFunction, sweeps: &[Function]) -> Result<(Function, Option<Function>), Diagnostic> {
    Ok(match *sweeps {
        [augmented, reverse] => {
            let [forward, reverse] = subject.gradient(UsersSweep(augmented), UsersSweep(reverse))?;
            (forward, Some(reverse))
        }
        _ => (subject.tangent(UsersSweep(sweeps[0]))?, None),
    })
}

/// The sweeps of a function of numbers alone, in the engine's calling convention.
pub fn scalar_adapters(function: Function, sweeps: &[Function]) -> Result<(Function, Option<Function>), Diagnostic> {
    let roles = function.signature().parameters().into_iter().map(role_of).collect();
    let subject = RuledFunction { function, roles, may_run_beside: true };
    refuse_unfit(&subject)?;
    if subject.roles.contains(&ParameterKind::Shadowed) {
        let cause = format!("`{}` takes a pointer, and so cannot have a rule in device code", subject.name());
        return Err(Diagnostic::unsupported(cause, "give the rule to a function of numbers"));
    }
    adapters(&subject, sweeps)
}

/// `sweeps` are the registered ones. `usual` is the format that the program mostly computes in.
pub fn rule(
    function: Function,
    sweeps: &[Function],
    mode: Mode,
    usual: FloatKind,
    serve_nested: ServeNested,
) -> Result<SuppliedRule, Diagnostic> {
    let roles = function.signature().parameters().into_iter().map(role_of).collect();
    let mut subject = RuledFunction { function, roles, may_run_beside: false };
    refuse_unfit(&subject)?;
    let mut survey = Survey::default();
    survey
        .add(Footprint::of(function, serve_nested), &(0..subject.roles.len()).map(Stands::Primal).collect::<Vec<_>>());
    for &sweep in sweeps {
        survey.add(Footprint::of(sweep, serve_nested), &subject.meanings(UsersSweep(sweep), mode == Mode::Forward));
    }
    subject.may_run_beside = !survey.writes_arguments();
    let (forward, reverse) = adapters(&subject, sweeps)?;
    let has_pointers = subject.roles.contains(&ParameterKind::Shadowed);
    Ok(SuppliedRule {
        name: subject.name(),
        regions: survey.regions(function.module(), usual),
        roles: subject.roles,
        is_custom: true,
        has_other_effects: survey.has_other_effects,
        is_remote: false,
        is_repeatable: !has_pointers && !survey.has_other_effects,
        is_constant: false,
        peeks: false,
        lingers: false,
        forward,
        reverse,
    })
}
