//! Gives the models of the BLAS and LAPACK to a build of those that has 64-bit integers.
//!
//! The models read the low half of each integer, and pass on a whole word, which suits a library of either kind.

use crate::ir::{Builder, Function, Type, Value};
use crate::runtime;

/// Makes the call one of its model, where it differs from that only by its name's suffix or the width of its integers.
pub fn call_model(call: Value, callee: Function) -> Option<()> {
    let symbol = callee.name();
    let suffixed = runtime::without_wide_suffix(&symbol).map(|(stem, _)| stem);
    // Fortran passes integers by address, and returns one only from these.
    let is_by_value = ["cblas_", "LAPACKE_", "idamax_", "isamax_"].iter().any(|prefix| symbol.starts_with(prefix));
    let model = runtime::model(callee.module(), suffixed.or(is_by_value.then_some(&symbol))?)?;
    let (wanted, given) = (model.signature().parameters(), call.arguments());
    let is_like = |value: Value, ty: Type| value.ty() == ty || (value.ty().is_integer() && ty.is_integer());
    let result = model.signature().result();
    if given.len() < wanted.len()
        || !given.iter().zip(&wanted).all(|(&value, &ty)| is_like(value, ty))
        || !is_like(call, result)
    {
        return None;
    }
    let call = call.into_call();
    let builder = Builder::before(call);
    let fit = |value: Value, ty| if value.ty() == ty { value } else { builder.resize_signed(value, ty) };
    let arguments: Vec<_> = given.into_iter().zip(wanted).map(|(value, ty)| fit(value, ty)).collect();
    call.replace_with(fit(builder.call(model, &arguments), call.ty()));
    Some(())
}
