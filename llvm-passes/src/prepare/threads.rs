//! Makes the threads that a function starts run one after another. See `runtime/models/in_turn.h`.

use super::openmp::make_plain;
use super::{once, rust_threads};
use crate::ir::{Analyses, Builder, Function, Op, Value, demangle};
use crate::known::openmp::routines::starts_rust_thread;
use crate::model::Diagnostic;
use crate::runtime;

pub const FIX: &str = "start the threads outside, take the gradient inside each task, and add the gradients up";
const WAITS: &str = "a thread waits for another, but inside a derivative each runs to its end when it is started";

/// These make sense only for threads that run at the same time.
const MEETINGS: [&str; 8] = [
    "pthread_cond_",
    "pthread_barrier_wait",
    "cnd_wait",
    "sem_wait",
    "pthread_exit",
    "_ZNSt18condition_variable4wait",
    "_ZNSt3__118condition_variable4wait",
    "thrd_exit",
];

pub fn has_model(callee: Function) -> bool {
    runtime::has_model(&format!("in_turn_{}", callee.name())) || starts_rust_thread(callee)
}

pub fn model_of(callee: Function) -> Option<Function> {
    runtime::model(callee.module(), &format!("in_turn_{}", callee.name())).filter(|_| !callee.has_body())
}

fn is_libcxx_start(name: &str) -> bool {
    ["std::__1::__libcpp_tls_set", "void* std::__1::__thread_proxy"].iter().any(|start| name.starts_with(start))
}

/// Refuses what needs real threads. `name` is the function's.
pub fn run_in_turn(function: Function, name: &str) -> Result<(), Diagnostic> {
    rust_threads::lower(function);
    for at in function.instructions() {
        if let Some(variable) = at.operands().find(|value| value.is_global_variable() && value.is_thread_local()) {
            if variable.name().starts_with("adjoin.") || rust_threads::is_own_variable(variable) {
                continue;
            } else if once::VARIABLES.contains(&&*variable.name()) {
                let module = function.module();
                // What a library's variable points to counts as in reach of all unseen code.
                let private = module.thread_variable(&format!("adjoin.{}", variable.name()), module.pointer());
                let place = at.operands().position(|operand| operand == variable).expect("it was found there");
                at.set_operand(place as u32, private);
                continue;
            }
            let cause = format!(
                "threads that are started inside the derivative use the thread-local `{}`",
                demangle(&variable.name())
            );
            return Err(Diagnostic::unsupported(cause, FIX).through(at, name));
        }
        let Some(symbol) = at.callee().filter(|callee| !callee.has_body()).map(Function::name) else { continue };
        if MEETINGS.iter().any(|start| symbol.starts_with(start)) {
            let cause = format!("threads that are started inside the derivative meet in `{}`", demangle(&symbol));
            return Err(Diagnostic::unsupported(cause, FIX).through(at, name));
        } else if symbol == "pthread_setspecific" && is_libcxx_start(name) {
            at.set_callee(runtime::model(function.module(), "in_turn_end_at_once").expect("it has a model"));
        } else if let Some(model) = at.callee().and_then(model_of) {
            at.set_callee(model);
        }
    }
    Ok(())
}

/// A loop that only watches memory would never end, since no other thread runs meanwhile.
fn stop_waiting_loops(function: Function) {
    let is_watch = |at: &Value| at.op() == Op::Load && at.is_atomic();
    let all = function.instructions();
    if !all.iter().any(is_watch) {
        return;
    }
    let analyses = Analyses::of(function);
    let is_idle = |at: &Value| {
        is_watch(at)
            || !at.may_write_memory()
            || ["sched_yield", "nanosleep", "usleep", "llvm.x86.sse2.pause"].contains(&&*at.callee_name())
    };
    let mut edges = Vec::new();
    for header in function.blocks() {
        let is_counted = header.phis().iter().any(|phi| phi.is_used());
        if is_counted || analyses.loop_header(header, 0) != Some(header) {
            continue;
        }
        let body: Vec<_> =
            all.iter().copied().filter(|at| analyses.loop_header(at.block(), 0) == Some(header)).collect();
        if body.iter().any(is_watch) && body.iter().all(is_idle) {
            let latches = header.predecessors().into_iter().filter(|&from| analyses.dominates(header, from));
            edges.extend(latches.map(|from| (from, header)));
        }
    }
    drop(analyses);
    for edge in edges.into_iter().filter_map(|(from, header)| from.isolate_edge_to(header)) {
        runtime::stop(&Builder::before(edge.terminator()), WAITS);
    }
}

/// With one thread, an atomic operation on a float is a plain one.
pub fn lower_atomics(function: Function) {
    stop_waiting_loops(function);
    for at in function.instructions().into_iter().filter(|at| at.is_atomic() && at.op() != Op::Fence) {
        let moved = if at.op() == Op::Load {
            at
        } else {
            at.operand(if at.op() == Op::Store { 0 } else { at.operand_count() - 1 })
        };
        let is_float = |value: Value| value.ty().float_kind().is_some();
        let is_bits = |value: Value| value.op() == Op::BitCast && (is_float(value) || is_float(value.operand(0)));
        if is_float(moved) || is_bits(moved) || moved.users().into_iter().any(is_bits) {
            make_plain(&Builder::before(at), at);
        }
    }
}
