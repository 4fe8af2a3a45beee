//! `pthread_once`, and libstdc++'s `std::call_once` on top of it.
//!
//! That hands its work over in two thread-local variables. All calls share them, so each would seem to run the closures
//! of all. Where the stores are in sight, the work gets its closure as a parameter instead.

use crate::ir::{Function, Op, Value};
use crate::runtime;

const CLAIM: &str = "__adjoin_ruled_claim_once";
const WORK: &str = "_ZSt11__once_call";
const CLOSURE: &str = "_ZSt15__once_callable";
pub const VARIABLES: [&str; 2] = [WORK, CLOSURE];

fn is_access_to(variable: &str, op: Op, at: Value) -> bool {
    at.op() == op && {
        let address = at.accessed_address();
        let global = if address.callee_name().starts_with("llvm.threadlocal") { address.operand(0) } else { address };
        global.is_global_variable() && global.name().ends_with(variable)
    }
}

/// The store that comes just before a call.
fn store_before(call: Value, variable: &str) -> Option<Value> {
    let earlier = |at: &Value| {
        at.previous()
            .or_else(|| if let [only] = at.block().predecessors()[..] { Some(only.terminator()) } else { None })
    };
    let mut way =
        std::iter::successors(earlier(&call), earlier).take_while(|at| !at.is_call() || !at.may_write_memory());
    way.find(|&at| is_access_to(variable, Op::Store, at))
}

/// A copy that takes the closure as its parameter. `None` if the work does not plainly load that.
fn with_parameter(work: Function) -> Option<Function> {
    let module = work.module();
    let name = format!("adjoin.once.{}", work.name());
    let loads_in = |function: Function| {
        let mut loads = function.instructions();
        loads.retain(|&at| is_access_to(CLOSURE, Op::Load, at));
        loads
    };
    let copy = work.clone_as(module.void().function(&[module.pointer()]), &name);
    for call in copy.instructions().into_iter().filter(|call| call.callee().is_some_and(|f| !loads_in(f).is_empty())) {
        call.inline();
    }
    let [load] = loads_in(copy)[..] else { return None };
    load.replace_with(copy.parameters()[0]);
    Some(copy)
}

fn call_directly(call: Value) -> Option<()> {
    let stores = [store_before(call, WORK)?, store_before(call, CLOSURE)?];
    let work = stores[0].operand(0).as_function().filter(|work| work.has_body() && work.parameters().is_empty())?;
    let arguments = [call.operand(0), with_parameter(work)?.value(), stores[1].operand(0)];
    call.replace_with(call.call_like(runtime::model(work.module(), "once_in_closure")?, &arguments));
    for store in stores {
        store.erase();
    }
    Some(())
}

/// Gives a call of `pthread_once` its model, once it is known what that is to run.
pub fn lower(call: Value) -> Option<()> {
    let (module, work) = (call.block().function().module(), call.arguments().get(1)?.as_function()?);
    if work.name() != "__once_proxy" {
        call.set_callee(runtime::model(module, "once_in_c")?);
    } else if call_directly(call).is_none() {
        call.set_callee(runtime::model(module, "once_in_cpp")?);
    }
    // So LLVM still knows afterwards what the work was given.
    module.function(CLAIM)?.confine_to_arguments();
    Some(())
}
