//! The functions that a call through a pointer may reach.

use super::exposure::may_be_unseen;
use super::{Origin, PointsTo};
use crate::ir::{Function, Op, Value};
use crate::known::math::Rule;

pub struct Callees {
    pub all: Vec<Function>,
    /// How many of them the pointer is known to be given. The rest only have its type.
    pub known: usize,
    /// Whether there may be others.
    pub is_open: bool,
}

fn is_virtual_call(call: Value) -> bool {
    let table = (call.called().op() == Op::Load).then(|| call.called().operand(0).underlying_object());
    table.is_some_and(|table| {
        table.op() == Op::Load && table.tbaa_fields().iter().any(|field| field.name == "vtable pointer")
    })
}

fn is_in_vtable(constant: Value) -> bool {
    constant.users().into_iter().any(|user| match user.is_global_variable() {
        true => ["_ZTV", "_ZTC"].iter().any(|prefix| user.name().starts_with(prefix)),
        false => (user.is_constant_aggregate() || user.aliasee().is_some()) && is_in_vtable(user),
    })
}

pub fn callees(call: Value, points_to: &PointsTo, users_functions: &[Function]) -> Callees {
    let function =
        |object| if let Origin::Function(function) = points_to.origin(object) { Some(function) } else { None };
    let mut all: Vec<_> = points_to.objects_of(call.called()).filter_map(function).collect();
    let is_open = points_to.objects_of(call.called()).any(|object| may_be_unseen(points_to.origin(object)));
    let known = all.len();
    if is_open {
        let is_virtual = is_virtual_call(call);
        let fits = |function: &&Function| {
            function.signature() == call.call_signature()
                && function.address_is_taken()
                && (!is_virtual || is_in_vtable(function.value()))
        };
        let mut libm = call.block().function().module().functions();
        libm.retain(|function| !function.has_body() && Rule::named(&function.name()).is_some());
        all.extend(users_functions.iter().chain(&libm).filter(fits));
    }
    Callees { all, known, is_open }
}

/// Whether the program tests a call's pointer, as it does a hook that may be null or a trampoline.
pub fn is_optional(call: Value) -> bool {
    let pointer = call.called();
    let is_test = |user: &Value| user.op() == Op::ICmp && user.operand(1).is_zero();
    (pointer.is_local() && pointer.users().iter().any(is_test)) || crate::prepare::closures::fitting(call).is_some()
}
