//! The edge between a host compiler and the engine.

use llvm_sys::prelude::LLVMModuleRef;
use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use super::{Module, c_string, ffi};

/// Where in its pipeline the host calls the plugin.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
#[expect(dead_code, reason = "the bridge makes these")]
pub enum Stage {
    PipelineStart,
    /// A link-time step follows, which may see more bodies.
    BeforeLink,
    Final,
}

/// LLVM's `PassPluginLibraryInfo`.
#[repr(C)]
pub struct PluginInfo {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    register_callbacks: *const c_void,
    before_code_generation: *const c_void,
}

extern "C" fn run(module: LLVMModuleRef, stage: Stage) -> bool {
    let module = Module(module);
    let outcome = crate::request::serve_host(module, stage);
    for diagnostic in &outcome.refusals {
        let message = c_string(&format!("adjoin: {diagnostic}"));
        unsafe { ffi::adjoin_report_error(module.0, message.as_ptr()) };
    }
    outcome.changed
}

/// The symbol that clang, opt, lld and rustc look for in a pass plugin.
#[unsafe(no_mangle)]
pub extern "C" fn llvmGetPassPluginInfo() -> PluginInfo {
    let mut info = MaybeUninit::uninit();
    unsafe {
        ffi::adjoin_plugin_info(run, concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast(), info.as_mut_ptr());
        info.assume_init()
    }
}
