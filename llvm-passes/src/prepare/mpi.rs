//! Replaces a call of an MPI routine with its model, once its datatypes are constants.
//!
//! Any other call is left as unknown code, and so is refused if active data reaches it.

use crate::ir::{Value, types_of};
use crate::known::mpi::{Datatype, POINT_TO_POINT, POLLING, Routine, has_derivative, is_unset};
use crate::runtime;

/// The call's arguments, where a collective has one datatype on both sides.
fn arguments_of(call: Value, routine: &Routine) -> Option<Vec<Value>> {
    let mut arguments = call.arguments();
    if let (&[source, target], false) = (routine.datatypes, POINT_TO_POINT.contains(&routine.name)) {
        // Each datatype comes two places after its buffer, and that may be `MPI_IN_PLACE`.
        let is_in_place = |buffer: Value| buffer.is_constant_expression() && buffer.operand(0).as_integer() == Some(1);
        let is_used = |at: &usize| !is_unset(arguments[*at]) && !is_in_place(arguments[at - 2]);
        let sides = [source as usize, target as usize];
        let used: Vec<_> = sides.into_iter().filter(is_used).map(|at| arguments[at]).collect();
        let datatype = *used.first().filter(|&first| used.last() == Some(first))?;
        for at in sides {
            arguments[at] = datatype;
        }
    }
    Some(arguments)
}

fn polls(call: Value) -> bool {
    let is_polling = |other: &Value| {
        let symbol = other.callee_name();
        POLLING.iter().any(|name| name.eq_ignore_ascii_case(symbol.trim_end_matches('_')))
    };
    call.block().function().instructions().iter().any(is_polling)
}

pub fn lower(call: Value, routine: &Routine) -> Option<()> {
    let module = call.block().function().module();
    if module.is_device_code()
        || routine.datatypes.iter().chain(&routine.operation).any(|&at| at as usize >= call.arguments().len())
    {
        return None;
    }
    let mut arguments = arguments_of(call, routine)?;
    let datatypes: Vec<_> =
        routine.datatypes.iter().map(|&at| Datatype::of(arguments[at as usize])).collect::<Option<_>>()?;
    let has_floats = datatypes.iter().any(|datatype| datatype.width() > 0);
    let starts_request = ["MPI_Isend", "MPI_Irecv"].contains(&routine.name);
    if (has_floats && routine.operation.is_some_and(|at| !has_derivative(call.operand(at))))
        || (!has_floats && starts_request && polls(call))
    {
        return None;
    }
    let formats = datatypes.iter().flat_map(|datatype| [datatype.extent, datatype.width()]);
    arguments.extend(formats.map(|bytes| module.integer(32).integer(bytes as i64)));
    let model = runtime::rule_part(module, &format!("model_inline_{}", routine.name));
    // The handles of another MPI are integers.
    let types = types_of(&arguments);
    if model.signature() != call.ty().function(&types) {
        return None;
    }
    for instruction in model.instructions() {
        instruction.scrub_metadata();
        instruction.forbid_tail_call();
    }
    let call = call.into_call();
    let modelled = call.call_like(model, &arguments);
    call.replace_with(modelled);
    assert!(modelled.inline(), "the model of {} cannot be inlined", routine.name);
    Some(())
}
