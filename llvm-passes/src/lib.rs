//! The engine of adjoin: activity analysis and derivative generation for LLVM IR.
//!
//! It links no LLVM, and writes nothing but its log. `docs/architecture.md` maps its phases.
#![deny(unsafe_code)]

#[cfg(feature = "llvm19")]
extern crate llvm_sys_19 as llvm_sys;
#[cfg(feature = "llvm20")]
extern crate llvm_sys_20 as llvm_sys;
#[cfg(feature = "llvm21")]
extern crate llvm_sys_21 as llvm_sys;
#[cfg(feature = "llvm22")]
extern crate llvm_sys_22 as llvm_sys;

mod analysis;
mod checker;
mod device;
mod diagnosis;
mod driver;
mod emit;
mod ir;
mod known;
mod linear;
mod materialise;
mod model;
mod plan;
mod prepare;
mod runtime;
mod tidy;

pub use driver::host::start_logging;
pub use ir::{Frame, LLVM_MAJOR, Location, demangle};
#[doc(hidden)]
pub use ir::{TYPE_OPERANDS, parameter_variables, scoped_fortran_name};
pub use known::declared::outside::Declarations;
#[doc(hidden)]
pub use model::Arrangement;
#[doc(hidden)]
pub use model::Reason;
#[doc(hidden)]
pub use model::layout;
pub use model::{
    Activity, Budget, Cause, Diagnostic, Element, Form, Kind, LoopReport, Mode, Note, Observer, Obstacle, Options,
    Phase, Report, Request, Schedule, Treatment,
};

/// What a compiler that loads the engine as a pass plugin looks for.
pub mod plugin {
    pub use crate::driver::host::{LINK_FOLLOWS, llvmGetPassPluginInfo};
    pub use crate::driver::settings::{DECLARATIONS_EXTENSION, DIAGNOSE_EXTENSION};
    pub use crate::ir::PluginInfo;
}

/// Applies declarations to a module, before its derivatives are made. Gives a warning for each that names nothing.
pub fn declare(module: &inkwell::module::Module, declarations: &Declarations) -> Result<Vec<String>, Diagnostic> {
    declarations.apply(ir::Module::of(module), true)
}

/// Adds one derivative to a module. After a refusal the module has no new function.
pub fn differentiate(module: &inkwell::module::Module, request: &Request) -> Result<Report, Diagnostic> {
    differentiate_as(module, request, Form::default())
}

/// Like [`differentiate`], for several directions at once or for a derivative that will be differentiated again.
pub fn differentiate_as(module: &inkwell::module::Module, request: &Request, form: Form) -> Result<Report, Diagnostic> {
    let module = ir::Module::of(module);
    driver::differentiate_as(module, request, form).inspect(|_| {
        // Those that are refused are not this derivative's, or it would have been too.
        _ = driver::fields::serve_sparse(module);
        runtime::define_implicit(module);
        runtime::export_public(module);
        driver::mpi_hooks::add_hooks(module);
    })
}

/// Like [`differentiate_as`], and shows the result of each phase.
pub fn observe(
    module: &inkwell::module::Module,
    request: &Request,
    form: Form,
    observer: Observer,
) -> Result<Report, Diagnostic> {
    driver::observe(ir::Module::of(module), request, form, observer)
}

/// Adds the two halves of a reverse-mode derivative: `request.name`, and `reverse_name`.
///
/// The forward half takes the original's parameters, each `Dup` followed by its shadow, and then the address at which
/// to store a tape. The reverse half takes that tape, the shadow of each `Dup` and the adjoint's address for each
/// `Out`, the seed if the result is active, and an `int` that says whether to keep the tape.
///
/// With `keeps_arguments`, the caller leaves alone the memory that arguments point straight to until the reverse half,
/// which may then write to it, and does not keep the tape. That needs a far smaller tape.
pub fn split(
    module: &inkwell::module::Module,
    request: &Request,
    reverse_name: &str,
    keeps_arguments: bool,
) -> Result<Report, Diagnostic> {
    let report = differentiate_as(module, request, Form { is_split: true, keeps_arguments, ..Form::default() })?;
    let original = ir::Module::of(module).function(&request.function).expect("it was just differentiated");
    emit::add_reverse_half(original, request, reverse_name);
    Ok(report)
}

/// Makes device code call libdevice's `__nv_*` functions for libm's, and for the intrinsics that stand for them.
pub fn call_device_math(module: &inkwell::module::Module) {
    for function in ir::Module::of(module).functions() {
        device::call_device_math(function);
    }
}

/// Rewrites inline PTX, and libdevice's casts and tests, as the plain IR that they are differentiated as.
pub fn lower_device_code(module: &inkwell::module::Module) {
    for function in ir::Module::of(module).functions() {
        device::lower_to_plain_code(function);
    }
}

/// Makes libdevice, once it is linked, divide and take roots as precisely as nvcc has it do.
pub fn ask_for_precise_math(module: &inkwell::module::Module) {
    device::ask_for_precise_math(ir::Module::of(module));
}

/// Bitcode for this CPU, of libdevice's functions that libm lacks.
pub static HOST_LIBDEVICE: &[u8] = runtime::HOST_LIBDEVICE;

/// The most shared memory that any GPU gives a block.
pub const MOST_SHARED_BYTES: u32 = model::limits::MOST_SHARED_BYTES as u32;

/// The variable through which the caller gives device code a workspace.
pub const DEVICE_WORKSPACE: &str = device::WORKSPACE;

/// Replaces each call of an `__adjoin_*` or `__enzyme_*` entry point with a call of its derivative.
pub fn resolve_requests(module: &inkwell::module::Module, options: Options) -> Result<Vec<Report>, Vec<Diagnostic>> {
    let outcome = driver::resolve::resolve(ir::Module::of(module), options, Form::default(), false);
    if outcome.refusals.is_empty() { Ok(outcome.reports) } else { Err(outcome.refusals) }
}
