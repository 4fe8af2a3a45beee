//! Rewrites inline PTX as IR, as far as CUDA's headers and CUB need: conversions, arithmetic, shuffles and accesses.

mod instructions;
mod operands;

use operands::Registers;

use crate::ir::{Builder, Value};

/// Leaves assembly that has anything else in it as it is.
pub fn lower(call: Value) {
    let Some(text) = call.assembly() else { return };
    let before = call.previous();
    match translate(call, &text, &call.assembly_constraints()) {
        Some(_) if call.ty().is_void() => call.erase(),
        Some(result) => call.replace_with(result),
        None => {
            while let Some(added) = call.previous().filter(|&added| Some(added) != before) {
                added.erase();
            }
            // So that it goes if nothing uses it.
            if !call.is_volatile_assembly() && !call.may_write_memory() && !text.contains('[') {
                call.mark_pure();
            }
        }
    }
}

fn translate(call: Value, text: &str, constraints: &str) -> Option<Value> {
    let builder = Builder::before(call);
    let outputs: Vec<_> = match call.ty() {
        ty if ty.is_struct() => (0..ty.member_count()).map(|index| ty.member(index)).collect(),
        ty => Vec::from_iter((!ty.is_void()).then_some(ty)),
    };
    let mut registers = Registers::new(&builder, &outputs);
    let inputs = constraints.split(',').filter(|constraint| !constraint.starts_with(['=', '~']));
    for ((number, constraint), argument) in (outputs.len()..).zip(inputs).zip(call.arguments()) {
        // A number ties an input to that output.
        registers.write(&format!("${}", constraint.parse().unwrap_or(number)), argument)?;
    }
    let statements =
        text.split(';').map(|line| line.trim_start_matches(|c: char| c.is_whitespace() || "{}".contains(c)));
    let statements: Vec<_> = statements.filter(|line| !line.is_empty() && !line.starts_with(".reg")).collect();
    // With nothing in it, it is there to stop the optimiser.
    statements.first()?;
    for statement in statements {
        instructions::translate(&mut registers, statement)?;
    }
    let results = (0..).zip(&outputs).map(|(number, &ty)| registers.read(&format!("${number}"), ty));
    let results: Vec<_> = results.collect::<Option<_>>()?;
    Some(match results[..] {
        [] => call,
        [only] if !call.ty().is_struct() => only,
        _ => builder.with_members(call.ty().poison(), results),
    })
}
