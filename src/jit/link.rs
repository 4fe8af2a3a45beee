//! Optimises and compiles what a derivative reaches, and links it into this process.

use std::ffi::OsString;

use adjoin_passes::Options;
use inkwell::module::{Linkage, Module as Ir};
use inkwell::targets::FileType;
use inkwell::values::FunctionValue;

use crate::error::{Error, Result};
use crate::gpu::{self};
use crate::llvm::{self, Machine};
use crate::signature::Function;

use super::orc::Session;
use super::{FREE_TAPE, RELEASE_TAPES, TAPE_PEAK, entry, profile, rust};

/// Compiles the original, and a named entry for each of two functions, and runs the static constructors.
pub(super) fn link<'context>(
    module: &Ir<'context>,
    primal: FunctionValue<'context>,
    entries: [(&str, FunctionValue<'context>, &Function); 2],
    options: Options,
    link_flags: &[OsString],
) -> Result<Session> {
    if gpu::is_device_code(module) {
        return Err(Error::DeviceCode);
    }
    let machine = Machine::for_host(module)?;
    let mut roots = vec![primal, entry::add_constructor(module)];
    for (name, function, signature) in entries {
        roots.extend([function, entry::add_entry(module, name, function, signature)]);
    }
    let runtime = [RELEASE_TAPES, FREE_TAPE, TAPE_PEAK, profile::PROFILE]
        .into_iter()
        .filter_map(|name| module.get_function(name));
    roots.extend(runtime.filter(|&function| llvm::is_defined(function)));
    module.strip_debug_info();
    rust::define_runtime(module);
    llvm::keep_only(module, &roots);
    // The original may make requests of its own. Nothing refers to the globals that register their rules.
    let is_registration = |name: &str| name.contains("__adjoin_") || name.contains("__enzyme_");
    for global in module.get_globals().filter(|global| is_registration(&global.get_name().to_string_lossy())) {
        global.set_linkage(Linkage::External);
    }
    machine.run_passes(module, "globaldce")?;
    adjoin_passes::resolve_requests(module, options).map_err(Error::all_refused)?;
    llvm::keep_only(module, &roots);
    crate::openmp::prepare_jit(module)?;
    // ORC has no thread-local storage without its own runtime, and this code has one thread.
    llvm::remove_thread_local_storage(module);
    machine.run_passes(module, "default<O3>")?;

    let libraries = crate::libraries::gather(module, link_flags)?;
    let session = Session::new(&machine.generate(module, FileType::Object)?, libraries.as_deref())?;
    let construct = session.code(entry::CONSTRUCTOR)?;
    // SAFETY: the code is trusted.
    if !unsafe { construct([].as_mut_ptr()) } {
        return Err(Error::Exception);
    }
    Ok(session)
}
