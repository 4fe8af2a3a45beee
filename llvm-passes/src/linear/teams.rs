//! Completes the linear form of a program that uses OpenMP, now that each function has a tape.

use indexmap::IndexMap;

use super::{Linearised, Sites};
use crate::analysis::Analysis;
use crate::ir::{Builder, Function, Value};
use crate::known::openmp::TEAM_PREFIX;
use crate::model::Mode;
use crate::runtime;

pub fn connect_runtime(analysis: &Analysis, linearised: &mut Linearised, mode: Mode) {
    let program = &analysis.program;
    if program.module.functions().iter().any(|function| function.name().starts_with(TEAM_PREFIX)) {
        let tapes =
            program.bodies.iter().zip(&linearised.bodies).map(|(body, linear)| (body.function, Some(linear.tape())));
        pass_tapes(tapes.collect());
    }
    for (index, (body, linear)) in program.bodies.indices().zip(program.bodies.iter().zip(&linearised.bodies)) {
        let places = [linear.prologue_end, body.cfg.exit.terminator()];
        for (event, before) in analysis.teams.events(index).into_iter().zip(places) {
            event.map(|event| runtime::call(&Builder::before(before), &format!("team_{event}"), &[linear.tape()]));
        }
    }
    if mode == Mode::Reverse {
        Sites::add(analysis, linearised);
    }
}

/// Goes on to the templates that are still called on paths that abort or leave the request. They take a spare tape.
fn pass_tapes(mut tapes: IndexMap<Function, Option<Value>>) {
    let mut next = 0;
    while let Some((&function, &(mut tape))) = tapes.get_index(next) {
        for (call, callee) in function.instructions().into_iter().filter_map(|at| Some((at, at.callee()?))) {
            let symbol = callee.name();
            if let Some(name) = symbol.strip_prefix(TEAM_PREFIX) {
                let spare = || runtime::call(&Builder::before(function.entry().start()), "begin", &[]);
                call.set_operand(0, *tape.get_or_insert_with(spare));
                call.set_callee(runtime::function(function.module(), &format!("team_{name}")));
            } else if symbol.starts_with("adjoin.") && callee.has_body() {
                tapes.entry(callee).or_default();
            }
        }
        next += 1;
    }
}
