//! Calls in a region whose code is not followed, and which may hold a barrier or a lock.
//!
//! Such a call may make one thread's work come before another's. An empty turn on each side records that: the first
//! thread's turn before its call precedes the second's turn after its own, and the reverse sweep keeps to the turns.

use rustc_hash::FxHashSet;

use crate::ir::{Builder, Function, Op, Value};
use crate::known::declared::{Registered, is_inactive};
use crate::known::library::effect_of;
use crate::known::math::{Rule, intrinsic_name};
use crate::known::mpi;
use crate::known::openmp::routines::{IN_TURNS, is_lock};
use crate::known::openmp::{Role, is_inert};
use crate::known::supplied::has_rule;
use crate::runtime;

fn is_seen(callee: Function) -> bool {
    callee.has_body() && !callee.is_interposable()
}

/// Whether a call is of a library function that is known not to wait, or of any that writes no memory.
fn never_waits(call: Value, callee: Function) -> bool {
    let symbol = callee.name();
    if is_lock(&symbol) || IN_TURNS.contains(&symbol.as_str()) {
        return false;
    }
    call.only_reads_memory()
        || call.next().is_some_and(|next| next.op() == Op::Unreachable)
        || intrinsic_name(&symbol).is_some()
        || is_inert(callee)
        || effect_of(callee).is_some()
        || Rule::of(call).is_some()
        || has_rule(callee, None)
        || (!callee.has_body() && runtime::model(callee.module(), &symbol).is_some())
}

/// For a call that runs as it is, with all that it leads to.
fn leads_to_waiting(call: Value) -> bool {
    let (mut pending, mut seen) = (vec![call], FxHashSet::default());
    while let Some(at) = pending.pop() {
        match at.callee() {
            None if at.is_indirect_call() || is_fence(at) || (at.is_atomic() && !at.is_blind_update()) => return true,
            Some(callee) if never_waits(at, callee) => {}
            Some(callee) if !is_seen(callee) => return true,
            Some(callee) if seen.insert(callee) => pending.extend(callee.instructions()),
            _ => {}
        }
    }
    false
}

/// With one, even a relaxed update hands a thread's work to another. Assembly may be an atomic operation too.
fn is_fence(at: Value) -> bool {
    at.op() == Op::Fence || (at.is_call() && at.assembly().is_some() && at.may_write_memory())
}

pub fn may_wait(call: Value) -> bool {
    let Some(callee) = call.callee() else { return is_fence(call) };
    let symbol = callee.name();
    let is_handled = is_seen(callee)
        || is_inert(callee)
        || Registered::of(callee).is_some()
        || mpi::Routine::named(&symbol).is_some();
    (is_inactive(callee) || !is_handled) && leads_to_waiting(call)
}

pub fn pass_around_waits(function: Function) {
    for call in function.instructions() {
        if may_wait(call) {
            if call.is_call() {
                call.isolate_result();
            }
            Role::Pass.mark(&Builder::before(call));
            Role::Pass.mark(&Builder::after(call));
        }
    }
}

/// Whether a call has its turns. One that was found behind a pointer has not.
pub fn is_passed(call: Value) -> bool {
    let mut earlier = call.block().instructions().into_iter().take_while(|&at| at != call).filter_map(Value::callee);
    earlier.any(|callee| Role::of(callee) == Some(Role::Pass))
}
