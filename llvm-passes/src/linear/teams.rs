//! Completes the linear form of a program that uses OpenMP or an inner gradient, now that each function has a tape.

use indexmap::IndexMap;

use super::{Linearised, Sites};
use crate::analysis::Analysis;
use crate::ir::{Builder, Function, Value};
use crate::known::library::SCRATCH;
use crate::known::openmp::TEAM_PREFIX;
use crate::model::Mode;
use crate::runtime;

pub fn connect_runtime(analysis: &Analysis, linearised: &mut Linearised, mode: Mode) {
    let program = &analysis.program;
    if program.module.functions().iter().any(|function| routine_for(&function.name()).is_some()) {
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

/// The runtime's routine that a name stands for, until there is a tape to pass.
fn routine_for(symbol: &str) -> Option<String> {
    let of_team = symbol.strip_prefix(TEAM_PREFIX).map(|name| format!("team_{name}"));
    of_team.or_else(|| symbol.strip_prefix(SCRATCH).map(str::to_owned))
}

/// Goes on to the templates that are still called on paths that abort or leave the request. They take a spare tape.
fn pass_tapes(mut tapes: IndexMap<Function, Option<Value>>) {
    let mut next = 0;
    while let Some((&function, &(mut tape))) = tapes.get_index(next) {
        for (call, callee) in function.instructions().into_iter().filter_map(|at| Some((at, at.callee()?))) {
            let symbol = callee.name();
            if let Some(routine) = routine_for(&symbol) {
                let spare = || runtime::call(&Builder::before(function.entry().start()), "begin", &[]);
                call.set_operand(0, *tape.get_or_insert_with(spare));
                call.set_callee(runtime::function(function.module(), &routine));
            } else if symbol.starts_with("adjoin.") && callee.has_body() {
                tapes.entry(callee).or_default();
            }
        }
        next += 1;
    }
}
