//! `__adjoin_batch`, which takes no derivative: it runs a function on several inputs.

use crate::ir::{Builder, Function, Module, Optimiser, Value, demangle};
use crate::known::requests::call::width_of;
use crate::known::requests::markers::{Marker, names};
use crate::known::requests::named_function;
use crate::known::requests::values::{can_become, converted, deliver, operands_after_function};
use crate::known::supplied::call_as_declared;
use crate::model::Diagnostic;

pub fn batch_calls(module: Module) -> Vec<Value> {
    let is_entry = |entry: &Function| !entry.has_body() && names(&entry.name(), "batch");
    module.functions().into_iter().filter(is_entry).flat_map(Function::calls).collect()
}

/// Gives the refusals.
pub fn serve_batches(module: Module) -> Vec<Diagnostic> {
    let refusal_of = |call: Value| Some(serve(call).err()?.through(call, &demangle(&call.block().function().name())));
    // Unoptimised code passes the function and the markers through variables.
    for holder in batch_calls(module)
        .into_iter()
        .filter(|&call| named_function(call).is_none())
        .map(|call| call.block().function())
        .collect::<Vec<_>>()
    {
        Optimiser::new(module).run(holder, "sroa<modify-cfg>");
    }
    batch_calls(module).into_iter().map(Value::into_call).filter_map(refusal_of).collect()
}

fn serve(call: Value) -> Result<(), Diagnostic> {
    let fault = |cause: &str| {
        Diagnostic::bad_request(
            cause,
            "name a function, and give each parameter one value for each run, or one after `scalar`",
        )
    };
    let function = named_function(call).filter(|function| !function.parameter_has(0, "sret"));
    let function = function
        .ok_or_else(|| fault("the function of a batch is not known at compile time, or returns a struct in memory"))?;
    let (builder, types) = (Builder::before(call), function.signature().parameters());
    let mut operands = operands_after_function(call).into_iter().map(|(_, operand)| operand).peekable();
    let has_width = operands.next_if(|&operand| Marker::of(operand) == Some(Marker::Width)).is_some();
    let mut runs = vec![Vec::new(); if has_width { width_of(operands.next())? as usize } else { 1 }];
    for ty in types {
        let marker =
            operands.next_if(|&operand| Marker::of(operand).is_some()).and_then(Marker::of).unwrap_or(Marker::Vector);
        let stride = operands.next_if(|stride| marker == Marker::Buffer && stride.ty().is_integer());
        let mut last = None;
        for arguments in &mut runs {
            let value = match (marker, last, stride) {
                (Marker::Scalar, Some(shared), _) => shared,
                (Marker::Buffer, Some(before), Some(stride)) => builder.offset(before, stride),
                _ => {
                    let given = operands.next().filter(|&given| {
                        can_become(given, ty) && (marker != Marker::Buffer || (stride.is_some() && ty.is_pointer()))
                    });
                    converted(
                        &builder,
                        given.ok_or_else(|| fault("the arguments of a batch do not fit its function"))?,
                        ty,
                    )
                }
            };
            arguments.push(*last.insert(value));
        }
    }
    if operands.next().is_some() {
        return Err(fault("a batch has too many arguments"));
    }
    let results = runs.iter().map(|arguments| call_as_declared(&builder, function, arguments));
    deliver(&builder, call, &results.filter(|result| !result.ty().is_void()).collect::<Vec<_>>());
    Ok(())
}
