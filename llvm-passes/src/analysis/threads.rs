//! The ways of running in parallel that have no derivative here.

use super::{Action, Analysis, Step};
use crate::ir::{Function, demangle, shortened};
use crate::known::openmp::is_thread_library;
use crate::known::openmp::routines::construct_of;
use crate::model::Diagnostic;
use crate::prepare::openmp::waiting::{is_passed, may_wait};
use crate::prepare::threads;

/// These prefixes are reserved for the compiler's own calls. They choose a refusal, and never a rule.
fn is_openmp(symbol: &str) -> bool {
    construct_of(symbol).is_some() || ["__kmpc_", "__tgt_", "GOMP_"].iter().any(|prefix| symbol.starts_with(prefix))
}

fn unsupported_call(symbol: &str, cause: &str) -> Diagnostic {
    let name = construct_of(symbol).map_or(format!("`{symbol}`"), |name| format!("OpenMP's `{name}` (`{symbol}`)"));
    let fix = "use parallel, for, sections, single, master, barrier, critical, atomic and reduction";
    Diagnostic::unsupported(format!("{cause} {name}, which is not supported"), fix)
}

/// Why active data may not reach a function, if that is one of OpenMP or of a thread library.
pub fn unseen_threads(callee: Function) -> Option<Diagnostic> {
    let symbol = callee.name();
    if is_thread_library(callee) {
        let cause = format!("active data reaches another thread, through `{}`", shortened(&demangle(&symbol)));
        return Some(Diagnostic {
            needs_turns: threads::has_model(callee),
            ..Diagnostic::unsupported(cause, threads::FIX)
        });
    }
    is_openmp(&symbol).then(|| unsupported_call(&symbol, "active data reaches"))
}

pub(super) fn could_take_turns(step: Step) -> bool {
    let is_start = |callee| is_thread_library(callee) && threads::has_model(callee);
    matches!(step.action, Action::Unknown) && step.instruction.callee().is_some_and(is_start)
}

impl Analysis {
    /// A call that is given no active data may still put the threads' work in an order that is not recorded.
    pub fn refuse_unseen_order(&self) -> Result<(), Diagnostic> {
        let is_active = |step: &Step| {
            let written = self.points_to.accesses(*step).1;
            !self.active(step.instruction).is_empty() || written.is_some_and(|at| !self.active_at(&at).is_empty())
        };
        let refusal_of = |step: &Step| {
            let (call, symbol) = (step.instruction, step.instruction.callee_name());
            let refusal = match step.action {
                Action::Call(_) | Action::Ruled => return None,
                Action::Unknown if is_openmp(&symbol) => {
                    unsupported_call(&symbol, "a parallel region with active data uses")
                }
                _ if call.is_indirect_call() || (may_wait(call) && !is_passed(call)) => Diagnostic::unsupported(
                    "a parallel region with active data calls through a pointer to code that may wait for other threads",
                    "call that function by its name, or define it in this file",
                ),
                _ => return None,
            };
            Some(self.program.locate(refusal, call))
        };
        for bodies in self.teams.regions.values() {
            let steps = || self.steps.iter().filter(|step| bodies.contains(&step.body));
            let is_message =
                |step: &&Step| self.outlines.of(step.instruction).is_some_and(|outline| outline.rule.is_remote);
            if let Some(step) = steps().find(is_message) {
                let refusal =
                    Diagnostic::unsupported("MPI is called inside a parallel region", "call it between regions");
                return Err(self.program.locate(refusal, step.instruction));
            }
            if steps().any(is_active)
                && let Some(refusal) = steps().find_map(refusal_of)
            {
                return Err(refusal);
            }
        }
        Ok(())
    }
}
