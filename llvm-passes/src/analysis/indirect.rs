//! The functions that a call through a pointer may reach.

use super::solver::may_be_unseen;
use super::{Origin, PointsTo};
use crate::ir::{Function, Value};
use crate::known::math::Rule;

/// Also says whether there may be others.
pub fn callees(call: Value, points_to: &PointsTo, users_functions: &[Function]) -> (Vec<Function>, bool) {
    let function =
        |object| if let Origin::Function(function) = points_to.origin(object) { Some(function) } else { None };
    let mut found: Vec<_> = points_to.objects_of(call.called()).filter_map(function).collect();
    let is_open = points_to.objects_of(call.called()).any(|object| may_be_unseen(points_to.origin(object)));
    if is_open {
        let fits = |function: &&Function| function.signature() == call.call_signature() && function.address_is_taken();
        let mut libm = call.block().function().module().functions();
        libm.retain(|function| !function.has_body() && Rule::named(&function.name()).is_some());
        found.extend(users_functions.iter().chain(&libm).filter(fits));
    }
    (found, is_open)
}
