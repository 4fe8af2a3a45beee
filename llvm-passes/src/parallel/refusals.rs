//! The ways of running in parallel that have no derivative here.

use crate::analysis::{Action, Analysis, Step};
use crate::diagnostic::{Diagnostic, shortened};
use crate::ir::{Function, demangle};

/// Parts of libomp's names, and what the programmer wrote.
const CONSTRUCTS: [(&str, &str); 11] = [
    ("taskloop", "taskloop"),
    ("task", "task"),
    ("teams", "teams"),
    ("__tgt_", "target"),
    ("ordered", "ordered"),
    ("dispatch_fini", "ordered"),
    ("doacross", "ordered"),
    ("cancel", "cancel"),
    ("copyprivate", "copyprivate"),
    ("threadprivate", "threadprivate"),
    ("__kmpc_alloc", "allocate"),
];

fn is_openmp(symbol: &str) -> bool {
    ["__kmpc_", "omp_", "__tgt_", "GOMP_"].iter().any(|prefix| symbol.starts_with(prefix))
}

fn is_lock(name: &str) -> bool {
    let prefixes = ["pthread_mutex_", "pthread_rwlock_", "pthread_spin_", "pthread_cond_", "pthread_barrier_"];
    prefixes.iter().chain(&["mtx_", "cnd_", "sem_"]).any(|prefix| name.starts_with(prefix))
}

/// Starts a thread, or hands work to one. Its body is never followed, since it does not show where the work goes.
pub fn is_thread_library(callee: Function) -> bool {
    let symbol = callee.name();
    let is_rust = (symbol.starts_with("_ZN") || symbol.starts_with("_R")) && {
        let may_be = symbol.contains("rayon_core") || symbol.contains("6thread");
        let name = if may_be { demangle(&symbol) } else { String::new() };
        let name = name.trim_start_matches('<');
        let is_spawn = name.starts_with("std::thread::") && (name.contains("spawn") || name.contains("scoped::scope"));
        is_spawn
            || name.starts_with("rayon_core::")
            || (name.starts_with("std::sys::") && name.ends_with("::new") && name.contains("Thread"))
    };
    is_rust
        || symbol.starts_with("_ZNSt6thread15_M_start_thread")
        || ["pthread_create", "thrd_create"].contains(&&*symbol)
}

fn unsupported_call(symbol: &str, cause: &str) -> Diagnostic {
    let construct = CONSTRUCTS.iter().find(|(part, _)| symbol.contains(part));
    let name = construct.map_or(format!("`{symbol}`"), |(_, name)| format!("OpenMP's `{name}` (`{symbol}`)"));
    let fix = "use parallel, for, sections, single, master, barrier, critical, atomic and reduction";
    Diagnostic::unsupported(format!("{cause} {name}, which is not supported"), fix)
}

/// Why active data may not reach a function, if that is one of OpenMP or of a thread library.
pub fn unseen_threads(callee: Function) -> Option<Diagnostic> {
    let symbol = callee.name();
    if is_thread_library(callee) {
        let cause = format!("active data reaches another thread, through `{}`", shortened(&demangle(&symbol)));
        let fix = "start the threads outside, take the gradient inside each task, and add the gradients up";
        return Some(Diagnostic::unsupported(cause, fix));
    }
    is_openmp(&symbol).then(|| unsupported_call(&symbol, "active data reaches"))
}

impl Analysis {
    /// A call that is given no active data may still put the threads' work in an order that is not recorded.
    pub fn refuse_unseen_order(&self) -> Result<(), Diagnostic> {
        let is_active = |step: &Step| {
            let written = self.points_to.accesses(*step).1;
            !self.active(step.instruction).is_empty() || written.is_some_and(|at| !self.active_at(&at).is_empty())
        };
        let orders = |step: &Step| {
            let symbol = step.instruction.callee().filter(|_| !matches!(step.action, Action::Call(_)))?.name();
            let is_unknown = matches!(step.action, Action::Unknown) && is_openmp(&symbol);
            (is_unknown || is_lock(&symbol)).then_some((step.instruction, symbol))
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
            if let Some((call, symbol)) = steps().find_map(orders).filter(|_| steps().any(is_active)) {
                return Err(self
                    .program
                    .locate(unsupported_call(&symbol, "a parallel region with active data uses"), call));
            }
        }
        Ok(())
    }
}
