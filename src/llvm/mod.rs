//! The parts of LLVM's C interface that inkwell leaves out, behind safe functions.

mod debug_types;
mod device;
mod parse;
mod symbols;
mod target;

use std::ffi::{CStr, c_char, c_void};
use std::ptr;
use std::sync::Once;

use inkwell::context::Context;
use inkwell::llvm_sys::LLVMDiagnosticSeverity;
use inkwell::llvm_sys::core::{LLVMContextSetDiagnosticHandler, LLVMDisposeMessage};
use inkwell::llvm_sys::core::{LLVMGetDiagInfoDescription, LLVMGetDiagInfoSeverity};
use inkwell::llvm_sys::prelude::LLVMDiagnosticInfoRef;
use inkwell::llvm_sys::support::LLVMParseCommandLineOptions;
use inkwell::module::Module;
use inkwell::targets::{InitializationConfig, Target};

pub(crate) use debug_types::{BasicType, assumed_shapes, name_parameters, source_folders, source_types};
pub(crate) use device::{
    element_address, forget_personality, inline_assembly, is_shared_memory, is_used, link_needed, make_internal,
    replace_uses, undefine,
};
pub(crate) use parse::parse;
pub(crate) use symbols::{
    attribute, definitions, function_symbols, is_by_value, is_defined, keep_only, remove_thread_local_storage,
    take_constructors, undefined_symbols, variables_behind,
};
pub(crate) use target::{Machine, copy_machine, is_read_only};

self_cell::self_cell!(
    /// A module together with its context.
    pub(crate) struct OwnedModule {
        owner: Context,
        #[not_covariant]
        dependent: Module,
    }
);

fn initialize() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        Target::initialize_all(&InitializationConfig::default());
        // That upgrade runs the verifier, and aborts the process if it fails. `parse` does its work instead.
        let options = [c"adjoin".as_ptr(), c"-disable-auto-upgrade-debug-info".as_ptr()];
        // SAFETY: the count is that of the array, whose strings are static.
        unsafe { LLVMParseCommandLineOptions(2, options.as_ptr(), c"".as_ptr()) };
    });
}

/// Copies and frees a message.
///
/// # Safety
///
/// `message` is a string that LLVM has handed over, to be freed by `LLVMDisposeMessage`.
unsafe fn take_message(message: *mut c_char) -> String {
    // SAFETY: as the caller promises.
    unsafe {
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        LLVMDisposeMessage(message);
        text
    }
}

/// Moves one module into another of its context.
pub(crate) fn join<'context>(whole: &Module<'context>, part: Module<'context>) -> Result<(), String> {
    let part = std::mem::ManuallyDrop::new(part);
    // SAFETY: both modules are live, and LLVM takes the second over.
    let link = || unsafe { inkwell::llvm_sys::linker::LLVMLinkModules2(whole.as_mut_ptr(), part.as_mut_ptr()) };
    let (has_failed, errors) = collecting_errors(whole, link);
    if has_failed == 0 { Ok(()) } else { Err(errors.join("; ")) }
}

/// Runs `work`, and returns the errors that LLVM reported meanwhile. By default it would exit at the first.
fn collecting_errors<T>(module: &Module, work: impl FnOnce() -> T) -> (T, Vec<String>) {
    extern "C" fn collect(diagnostic: LLVMDiagnosticInfoRef, errors: *mut c_void) {
        // SAFETY: LLVM passes a live diagnostic, and the vector below, which nothing else is using.
        unsafe {
            if LLVMGetDiagInfoSeverity(diagnostic) == LLVMDiagnosticSeverity::LLVMDSError {
                (*errors.cast::<Vec<String>>()).push(take_message(LLVMGetDiagInfoDescription(diagnostic)));
            }
        }
    }

    let context = module.get_context().raw();
    // On the heap, so that a panic in `work` leaks the vector and leaves no dangling handler.
    let errors = Box::into_raw(Box::new(Vec::<String>::new()));
    // SAFETY: the context outlives its module, and the handler is removed before its vector is taken back.
    unsafe {
        LLVMContextSetDiagnosticHandler(context, Some(collect), errors.cast());
        let result = work();
        LLVMContextSetDiagnosticHandler(context, None, ptr::null_mut());
        (result, *Box::from_raw(errors))
    }
}
