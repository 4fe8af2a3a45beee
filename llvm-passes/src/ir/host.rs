//! The edge between a host compiler and the engine.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::versions::LaterPluginFields;
use super::{Function, Location, Module, c_string, ffi};

/// Where in its pipeline the host calls the plugin.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    PipelineStart,
    /// A link-time step follows, which may see more bodies.
    BeforeThinLink,
    /// One follows that sees them all.
    BeforeFullLink,
    Final,
    /// The last stage of a link, which sees all the code.
    FullLink,
    /// The same for one that sees only what it has imported.
    ThinLink,
}

/// LLVM's `PassPluginLibraryInfo`.
#[repr(C)]
pub struct PluginInfo {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    register_callbacks: *const c_void,
    later: LaterPluginFields,
}

impl PluginInfo {
    /// The host calls `run` at each stage. It says whether the module has changed.
    pub fn new(run: extern "C" fn(Module, Stage) -> bool) -> Self {
        let (version, mut info) = (concat!(env!("CARGO_PKG_VERSION"), "\0"), MaybeUninit::uninit());
        // SAFETY: the version is a static C string, and the bridge fills every field of `info`.
        unsafe {
            ffi::adjoin_plugin_info(run, version.as_ptr().cast(), info.as_mut_ptr());
            info.assume_init()
        }
    }
}

/// The version of the LLVM that has loaded the plugin, unless it is too old to say.
pub fn host_major_version() -> Option<u32> {
    // SAFETY: it takes nothing, and calls into LLVM only through a symbol that it has found.
    Some(unsafe { ffi::adjoin_host_major_version() }).filter(|&major| major > 0)
}

/// The path by which the host has loaded the plugin.
pub fn plugin_path() -> PathBuf {
    // SAFETY: the bridge gives a C string that lasts while the plugin is loaded.
    OsStr::from_bytes(unsafe { CStr::from_ptr(ffi::adjoin_plugin_path()) }.to_bytes()).into()
}

impl Module {
    /// Makes the host's build fail.
    pub fn report_error(self, message: &str) {
        // SAFETY: the module and its context are live.
        unsafe { ffi::adjoin_report_error(self.0, c_string(message).as_ptr()) }
    }

    pub fn wants_remarks(self) -> bool {
        // SAFETY: the module and its context are live.
        unsafe { ffi::adjoin_wants_remarks(self.0) }
    }
}

impl Function {
    pub fn remark(self, location: Option<&Location>, text: &str) {
        let (file, line, column) = location.map_or(("", 0, 0), |at| (&at.file, at.line, at.column));
        // SAFETY: the handle is a live function.
        unsafe { ffi::adjoin_remark(self.value().0, c_string(file).as_ptr(), line, column, c_string(text).as_ptr()) }
    }
}
