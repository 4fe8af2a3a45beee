//! The functions that a call through a pointer may reach.

use super::{Origin, PointsTo, WORLD};
use crate::ir::{Function, Value};
use crate::rules::math::Rule;

/// The most functions that a pointer of unknown origin is compared with.
const MOST_CANDIDATES: usize = 64;

/// Also says whether there may be others.
pub fn callees(call: Value, points_to: &PointsTo, users_functions: &[Function]) -> (Vec<Function>, bool) {
    let function =
        |object| if let Origin::Function(function) = points_to.origin(object) { Some(function) } else { None };
    let mut found: Vec<_> = points_to.objects_of(call.called()).filter_map(function).collect();
    let is_open = points_to.objects_of(call.called()).any(|object| {
        object == WORLD
            || points_to.origin(object).is_behind_pointer()
            || points_to.origin(object).parameter().is_some()
    });
    if is_open {
        let fits = |function: &&Function| function.signature() == call.call_signature() && function.address_is_taken();
        let mut libm = call.block().function().module().functions();
        libm.retain(|function| !function.has_body() && Rule::named(&function.name()).is_some());
        found.extend(users_functions.iter().chain(&libm).filter(fits).take(MOST_CANDIDATES));
    }
    (found, is_open)
}
