//! The edge between a host compiler and the engine.

use llvm_sys::prelude::LLVMModuleRef;
use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use super::{Function, Module, c_string, ffi};
use crate::api::{Form, Lie, Report};

/// Where in its pipeline the host calls the plugin.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
#[expect(dead_code, reason = "the bridge makes these")]
pub enum Stage {
    PipelineStart,
    /// A link-time step follows, which may see more bodies.
    BeforeThinLink,
    /// One follows that sees them all.
    BeforeFullLink,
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

/// A variable reaches every host, linkers too, and needs no flag that a host would have to know.
fn form_from_environment() -> Form {
    let checks_analysis = std::env::var_os("ADJOIN_CHECK_ANALYSIS").is_some_and(|value| value == "1");
    let lie = std::env::var("ADJOIN_TEST_LIE").ok().and_then(|text| lie_from(&text));
    Form { checks_analysis, lie, ..Form::default() }
}

/// Reads `KIND:LINE`.
fn lie_from(text: &str) -> Option<Lie> {
    let (kind, line) = text.split_once(':')?;
    let line = line.parse().ok()?;
    match kind {
        "values" => Some(Lie::Values { line }),
        "memory" => Some(Lie::Memory { line }),
        "objects" => Some(Lie::Objects { line }),
        "offsets" => Some(Lie::Offsets { line }),
        _ => None,
    }
}

extern "C" fn run(module: LLVMModuleRef, stage: Stage) -> bool {
    let module = Module(module);
    let outcome = crate::request::serve_host(module, stage, form_from_environment());
    for diagnostic in &outcome.refusals {
        let message = c_string(&format!("adjoin: {diagnostic}"));
        unsafe { ffi::adjoin_report_error(module.0, message.as_ptr()) };
    }
    if !outcome.refusals.is_empty() {
        // The build has failed, but a linker would go on for seconds to optimise the whole program.
        module.functions().into_iter().filter(|function| function.has_body()).for_each(Function::forbid_optimisation);
    }
    if unsafe { ffi::adjoin_wants_remarks(module.0) } {
        outcome.reports.iter().for_each(|report| remark_on(module, report));
    }
    outcome.changed
}

fn remark_on(module: Module, report: &Report) {
    let Some(function) = module.function(&report.function) else { return };
    let loops = report.loops.iter().map(|known| (&known.location, known.to_string()));
    for (location, text) in loops.chain(report.notes.iter().map(|note| (&note.location, note.to_string()))) {
        let (file, line, column) = location.as_ref().map_or(("", 0, 0), |at| (&at.file, at.line, at.column));
        unsafe {
            ffi::adjoin_remark(function.value().0, c_string(file).as_ptr(), line, column, c_string(&text).as_ptr())
        };
    }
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
