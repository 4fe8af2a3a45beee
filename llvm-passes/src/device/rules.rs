//! Users' rules for functions of numbers, as the slopes that they give for a unit seed.

use super::math::call_named;
use crate::analysis::scalar_adapters;
use crate::ir::{Builder, Function, Value};
use crate::known::declared::sweeps_of;
use crate::known::math::{DETACHED, SLOPED};
use crate::model::{Diagnostic, Mode};

fn apply(builder: &Builder, name: &str, arguments: &[Value]) -> Value {
    call_named(builder, &format!("{name}.{}", arguments[0].ty()), arguments, arguments[0])
}

/// A function to call in place of one that has a rule. Its derivative is the rule's, whatever its body does.
pub fn with_slopes(call: Value, mode: Mode) -> Result<Option<Function>, Diagnostic> {
    let callee = call.callee().filter(|callee| callee.has_body());
    let Some((callee, sweeps)) = callee.and_then(|callee| Some((callee, sweeps_of(callee, mode)?))) else {
        return Ok(None);
    };
    let adapters = scalar_adapters(callee, &sweeps);
    let (forward, reverse) =
        adapters.map_err(|refusal| refusal.through(call, &call.block().function().source_name()))?;
    let is_float = |value: &Value| value.ty().float_kind().is_some();
    if !is_float(&call) || !call.arguments().iter().any(is_float) {
        return Ok(None);
    }
    let (module, result) = (callee.module(), call.ty());
    let function = module.add_internal("adjoin.ruled", callee.signature());
    let (builder, given) = (Builder::at_end(function.add_block("")), function.parameters());
    let floats: Vec<_> = given.iter().copied().filter(is_float).collect();
    // The sweeps' arguments, with the address of a derivative after each float.
    let pass = |derivatives: &[Value]| -> Vec<_> {
        let own = |&value: &Value| match floats.iter().position(|&float| float == value) {
            Some(at) => vec![apply(&builder, DETACHED, &[value]), derivatives[at]],
            None => vec![value],
        };
        given.iter().flat_map(own).collect()
    };
    let (null, of_result) = (module.pointer().zero(), builder.spill(result.float(1.0)));
    let (values, slopes): (Vec<_>, Vec<_>) = match reverse {
        Some(reverse) => {
            let adjoints: Vec<_> = floats.iter().map(|float| builder.spill(float.ty().zero())).collect();
            let (tape, own) = (builder.spill(null), [pass(&adjoints), vec![of_result]].concat());
            let value = builder.call(forward, &[&[null, tape, module.word(0)], &own[..]].concat());
            builder.call(reverse, &[&[null, builder.load(module.pointer(), tape)], &own[..]].concat());
            floats.iter().zip(adjoints).map(|(float, adjoint)| (value, builder.load(float.ty(), adjoint))).unzip()
        }
        None => {
            let along = |&moved: &Value| {
                let unit = |&float: &Value| builder.spill(float.ty().float(u8::from(float == moved).into()));
                let own = pass(&floats.iter().map(unit).collect::<Vec<_>>());
                (builder.call(forward, &[&[null], &own[..], &[of_result]].concat()), builder.load(result, of_result))
            };
            floats.iter().map(along).unzip()
        }
    };
    let slope_by = |value, (&float, slope)| {
        let [float, slope] = [float, slope].map(|factor| builder.resize_float(factor, result));
        apply(&builder, SLOPED, &[value, float, slope])
    };
    builder.finish(Some(floats.iter().zip(slopes).fold(apply(&builder, DETACHED, &values[..1]), slope_by)));
    Ok(Some(function))
}
