//! Steers faer's matrix products round their assembly.
//!
//! faer asks which instructions the processor has, and with AVX2 it runs kernels that are assembly. By the time of the
//! link they are inlined, so no model can take their place. Inside a derivative the answer is that there are none.
//! faer then calls the portable crate `gemm`, through a pointer that keeps its function whole.

use super::signature::call_fits;
use crate::ir::{Function, Module, Op, Value, demangle};
use crate::runtime;

/// The words in which Rust's library keeps what it has detected. The top bit of each says that it has looked.
const FEATURES: &str = "std_detect::detect::cache::CACHE";

pub fn has_assembly_kernels(module: Module) -> bool {
    module.globals().iter().any(|global| global.name().contains("16private_gemm_x86"))
}

pub fn hide_features(function: Function) {
    let all = function.instructions();
    let global_at = |at: &Value| Some(at.accessed_address().underlying_object()).filter(|to| to.is_global_variable());
    // The rest of the program would go by an answer that is kept.
    if all.iter().any(|at| at.op() == Op::Store && at.is_atomic() && global_at(at).is_some()) {
        return;
    }
    for load in all.into_iter().filter(|at| at.op() == Op::Load && at.ty().integer_bits() == Some(64)) {
        if global_at(&load).is_some_and(|global| demangle(&global.name()).starts_with(FEATURES)) {
            load.replace_with(load.ty().integer(i64::MIN));
        }
    }
}

/// What stands for the callee, if that is `gemm`'s product of real matrices.
pub fn model_for(call: Value, callee: Function) -> Option<Function> {
    let name = Some(callee.name()).filter(|symbol| symbol.contains("gemm_basic")).map(|symbol| demangle(&symbol))?;
    let real = match name.split("::").collect::<Vec<_>>()[..] {
        ["gemm_f32", .., "gemm_basic"] => "float",
        ["gemm_f64", .., "gemm_basic"] => "double",
        _ => return None,
    };
    runtime::model(callee.module(), &format!("rust_gemm_{real}")).filter(|&model| call_fits(call, model))
}
