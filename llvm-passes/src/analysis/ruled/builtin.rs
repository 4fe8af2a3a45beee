//! The runtime's own rules, which are written in C.

use super::{ParameterKind, Region, SuppliedRule};
use crate::analysis::{Offsets, UNBOUNDED};
use crate::ir::{FloatKind, Function, Module, Type};
use crate::known::supplied::builtin_name;
use crate::model::Mode;
use crate::runtime;

fn element(module: Module, word: &str) -> Type {
    match word {
        "float" => FloatKind::Float.ty(module),
        "double" => FloatKind::Double.ty(module),
        "int" => module.integer(32),
        "char" => module.integer(8),
        _ => panic!("a rule has elements of type `{word}`"),
    }
}

pub fn rule(function: Function, mode: Mode) -> SuppliedRule {
    let (module, name) = (function.module(), builtin_name(function).expect("it has a rule"));
    let part = |part: &str| runtime::rule_part(module, &format!("{part}_{name}"));
    let description = part("roles").entry().terminator().operand(0).as_text().expect("roles are a string");
    let (words, traits) = description.split_once(';').unwrap_or((&description, ""));
    let (mut roles, mut regions) = (Vec::new(), Vec::<Region>::new());
    for (parameter, word) in words.split_whitespace().enumerate() {
        roles.push(match word.split_once(':') {
            Some((access, ty)) => {
                assert!(["reads", "rereads", "writes", "updates"].contains(&access), "`{name}` has the role `{word}`");
                let element = element(module, ty);
                regions.push(Region {
                    parameter,
                    path: Vec::new(),
                    is_guess: false,
                    has_shadow: true,
                    at: Offsets::steps(module.size(element), UNBOUNDED),
                    element,
                    reads: access != "writes",
                    writes: matches!(access, "writes" | "updates"),
                    rereads: access == "rereads",
                    bytes: None,
                });
                if element.float_kind().is_some() { ParameterKind::Shadowed } else { ParameterKind::Plain }
            }
            None if word == "bytes" => {
                regions.last_mut().expect("a length follows its pointer").bytes = Some(parameter);
                ParameterKind::Plain
            }
            None if word == "active" => ParameterKind::Float,
            None if word == "..." => {
                roles.resize(function.parameters().len(), ParameterKind::Plain);
                break;
            }
            None if word == "plain" => ParameterKind::Plain,
            None => panic!("`{name}` has the role `{word}`"),
        });
    }
    assert_eq!(roles.len(), function.parameters().len(), "`{name}` needs one role for each parameter");
    let has = |wanted| traits.split_whitespace().any(|word| word == wanted);
    SuppliedRule {
        roles,
        regions,
        is_custom: false,
        has_other_effects: false,
        is_remote: has("remote"),
        is_repeatable: has("repeatable"),
        is_constant: has("constant"),
        peeks: has("peeks"),
        lingers: has("lingers"),
        forward: part(if mode == Mode::Forward { "tangent" } else { "augmented" }),
        reverse: (mode == Mode::Reverse).then(|| part("adjoint")),
        name,
    }
}
