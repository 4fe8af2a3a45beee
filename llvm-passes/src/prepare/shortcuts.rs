//! Functions of the C++ libraries that return a constant, or ignore an operand, at points where they are smooth.
//!
//! At those points a derivative uses a model from `runtime/models/cxx_shortcuts.c`, and elsewhere the library's code.
//! A host would inline such a function before the engine runs, so it is kept apart until then, and inlined after.

use indexmap::IndexSet;

use super::template::may_hold;
use crate::ir::{Builder, Function, Module, Optimiser, demangle};
use crate::known::library::calls_facet;
use crate::known::supplied::call_as_declared;
use crate::model::limits::LARGEST_INLINED_SHORTCUT;
use crate::runtime;

/// Each declaration, with `T` for its real type, and its model. libc++ has its names in `std::__1`.
const SHORTCUTS: [(&str, &str); 16] = [
    ("T std::__lerp<T>(T, T, T)", "lerp"),
    ("T std::__1::__lerp<T>(T, T, T)", "lerp"),
    ("T std::__detail::__poly_legendre_p<T>(unsigned int, T)", "legendre"),
    ("T std::__detail::__assoc_legendre_p<T>(unsigned int, unsigned int, T, T)", "assoc_legendre"),
    ("T std::__detail::__sph_legendre<T>(unsigned int, unsigned int, T)", "sph_legendre"),
    ("T std::__detail::__poly_laguerre<unsigned int, T>(unsigned int, unsigned int, T)", "laguerre"),
    ("T std::__detail::__cyl_bessel_ij_series<T>(T, T, T, unsigned int)", "bessel_series"),
    ("T std::__detail::__sph_bessel<T>(unsigned int, T)", "sph_bessel"),
    ("T std::__detail::__riemann_zeta_glob<T>(T)", "zeta"),
    ("std::complex<T> std::pow<T>(std::complex<T> const&, T const&)", "cpow"),
    ("std::__1::complex<T> std::__1::exp<T>(std::__1::complex<T> const&)", "cexp"),
    ("std::__1::complex<T> std::__1::cosh<T>(std::__1::complex<T> const&)", "ccosh"),
    ("std::__1::complex<T> std::__1::acos<T>(std::__1::complex<T> const&)", "cacos"),
    ("std::__1::complex<T> std::__1::asinh<T>(std::__1::complex<T> const&)", "casinh"),
    ("std::__1::complex<T> std::__1::acosh<T>(std::__1::complex<T> const&)", "cacosh"),
    ("std::__1::complex<T> std::__1::atanh<T>(std::__1::complex<T> const&)", "catanh"),
];

/// Follows the name of a copy that is kept from the host's inliner.
const KEPT: &str = ".adjoin.kept";
/// Follows the name of a copy that is differentiated as it is.
const AS_WRITTEN: &str = ".adjoin.as_written";

const AFTER_INLINING: &str = "sroa<modify-cfg>,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,\
    loop-mssa(licm),gvn,instcombine<no-verify-fixpoint>";

/// The name that a function had before it was copied here.
pub fn first_name(name: &str) -> &str {
    [KEPT, AS_WRITTEN].into_iter().fold(name, |name, suffix| name.split_once(suffix).map_or(name, |(first, _)| first))
}

/// The name of a function's model, and the suffix for its type.
fn model_for(function: Function) -> Option<(&'static str, &'static str)> {
    let name = function.name();
    let symbol = name.split('.').next()?;
    if !(symbol.starts_with("_ZSt") || symbol.starts_with("_ZNSt")) || !function.has_body() || name.contains(AS_WRITTEN)
    {
        return None;
    }
    let mut declaration = demangle(symbol).replace("std::tr1::", "std::");
    if let Some((before, after)) = declaration.split_once("[abi:") {
        declaration = format!("{before}{}", after.split_once(']')?.1);
    }
    let (real, suffix) = [("long double", "l"), ("double", ""), ("float", "f")]
        .into_iter()
        .find(|(real, _)| declaration.contains(real))?;
    let general = declaration.replace(real, "T");
    SHORTCUTS.iter().find(|(known, _)| *known == general).map(|&(_, model)| (model, suffix))
}

/// A function with the same values, whose derivative is right at the shortcuts too. `None` if it has none.
pub fn without_shortcuts(function: Function) -> Option<Function> {
    let (module, (name, suffix)) = (function.module(), model_for(function)?);
    let model = runtime::model(module, &format!("std_{name}{suffix}"))?;
    let applies = runtime::model(module, &format!("at_std_{name}{suffix}"))?;
    if model.signature() != function.signature() {
        return None;
    }
    let as_written = function.clone_as(function.signature(), &format!("{}{AS_WRITTEN}", function.name()));
    let smooth = module.add_internal("adjoin.smooth", function.signature());
    smooth.copy_target_from(function);
    let (builder, parameters) = (Builder::at_end(smooth.add_block("")), smooth.parameters());
    let arms = [model, as_written].map(|callee| {
        let builder = Builder::at_end(smooth.add_block(""));
        builder.finish(Some(call_as_declared(&builder, callee, &parameters)).filter(|call| !call.ty().is_void()));
        builder.block()
    });
    // The test takes no address for a result.
    let tested = &parameters[parameters.len() - applies.parameters().len()..];
    builder.branch(builder.call(applies, tested), arms[0], arms[1]);
    Some(smooth)
}

/// Keeps the host from inlining these functions, or changing their parameters. Says whether there were any.
pub fn keep_apart(module: Module) -> bool {
    let mut changed = false;
    for function in module.functions() {
        if calls_facet(function) && !function.has_attribute("alwaysinline") {
            function.add_attribute("noinline");
            changed = true;
        }
        if !function.has_attribute("noinline") && model_for(function).is_some() {
            // A copy of the module's own, since a thin link drops the bodies of all but one of a shared function.
            let kept = function.clone_as(function.signature(), &format!("{}{KEPT}", function.name()));
            kept.remove_attribute("alwaysinline");
            kept.add_attribute("noinline");
            kept.value().keep_global();
            for call in function.calls() {
                call.set_callee(kept);
            }
            changed = true;
        }
    }
    changed
}

/// Does what the host was kept from, once nothing more will be differentiated. Says whether there was anything.
pub fn release(module: Module) -> bool {
    let mut kept = module.functions();
    kept.retain(|function| function.has_body() && function.name().contains(KEPT) && !function.has_attribute("optnone"));
    let mut callers = IndexSet::new();
    for function in &kept {
        function.remove_attribute("noinline");
        if function.instructions().len() > LARGEST_INLINED_SHORTCUT {
            continue;
        }
        for call in function.calls() {
            let caller = call.block().function();
            if !caller.has_attribute("optnone") && may_hold(caller, *function) && call.inline() {
                callers.insert(caller);
            }
        }
    }
    if !callers.is_empty() {
        let optimiser = Optimiser::new(module);
        for caller in callers {
            optimiser.run(caller, AFTER_INLINING);
        }
    }
    !kept.is_empty()
}
