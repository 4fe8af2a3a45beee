//! Writes device code as PTX that is ready to load, and asks ptxas what it costs.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use adjoin_passes::demangle;
use inkwell::module::Module as Ir;
use inkwell::targets::FileType;

use super::bounds::{USUAL_PARAMETER_BYTES, parameter_bytes};
use super::{Gpu, allow_unset_values, forget_processor, is_device_code, is_kernel, name_of, toolkit};
use crate::error::{Error, Result, excerpt};
use crate::llvm::{self, Machine};
use crate::module::Module;

/// What the driver itself defines.
const SYSTEM_CALLS: [&str; 4] = ["vprintf", "malloc", "free", "__assertfail"];

/// What one thread of a kernel takes, as ptxas reports it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resources {
    /// Registers of 32 bits.
    pub registers: u32,
    /// Local memory, which holds arrays, snapshots and spilled registers.
    pub local_bytes: u32,
    /// Shared memory, for the whole block.
    pub shared_bytes: u32,
}

/// Changes the module. A module with kernels keeps only those, and what they call.
pub(crate) fn write_ptx(module: &Ir, mut gpu: Gpu) -> Result<Vec<u8>> {
    if !is_device_code(module) {
        return Err(Error::NotDeviceCode);
    }
    module.strip_debug_info();
    forget_processor(module);
    allow_unset_values(module);
    let defined = || module.get_functions().filter(|&function| llvm::is_defined(function));
    for kernel in defined().filter(|&function| is_kernel(function)) {
        if parameter_bytes(module, kernel)? > USUAL_PARAMETER_BYTES {
            gpu = gpu.with_large_parameters();
        }
    }
    let machine = Machine::for_gpu(module, gpu)?;
    if defined().any(is_kernel) {
        for symbol in defined().filter(|&function| !is_kernel(function)) {
            llvm::make_internal(symbol);
        }
    }
    // Optimisation comes first, since it turns some calls into instructions and some instructions into calls.
    machine.run_passes(module, "globaldce,function(lower-invoke),default<O1>")?;
    for function in defined() {
        llvm::forget_personality(function);
    }
    adjoin_passes::call_device_math(module);
    if undefined(module).iter().any(|symbol| symbol.starts_with("__nv_")) {
        link_libdevice(module)?;
    }
    adjoin_passes::ask_for_precise_math(module);
    machine.run_passes(module, "default<O3>")?;
    let missing = undefined(module);
    if !missing.is_empty() {
        return Err(Error::UndefinedOnDevice(missing.iter().map(|symbol| demangle(symbol)).collect()));
    }
    let mut text = machine.generate(module, FileType::Assembly)?;
    text.retain(|&byte| byte != 0);
    Ok(text)
}

fn undefined(module: &Ir) -> Vec<String> {
    let functions = module.get_functions().filter(|function| function.get_intrinsic_id() == 0);
    let globals = module.get_globals().filter(|global| !llvm::is_shared_memory(*global));
    let symbols = functions.map(|function| function.as_global_value()).chain(globals);
    let missing = symbols.filter(|symbol| symbol.is_declaration() && llvm::is_used(*symbol));
    let names = missing.map(|symbol| symbol.get_name().to_string_lossy().into_owned());
    names.filter(|name| !SYSTEM_CALLS.contains(&name.as_str())).collect()
}

fn link_libdevice(module: &Ir) -> Result<()> {
    let path = toolkit::libdevice()?;
    let bytes = fs::read(&path).map_err(|source| Error::Read { path: path.clone(), source })?;
    llvm::link_needed(module, &bytes, &path.display().to_string())?;
    let is_linked = |&function: &_| llvm::is_defined(function) && name_of(function).starts_with("__nv_");
    for symbol in module.get_functions().filter(is_linked) {
        llvm::make_internal(symbol);
    }
    Ok(())
}

/// Runs ptxas, and gives what it says.
fn assemble(ptxas: &Path, ptx: &[u8], gpu: Gpu, flags: &[&str]) -> Result<String> {
    let scratch = tempfile::tempdir().map_err(Error::Scratch)?;
    fs::write(scratch.path().join("module.ptx"), ptx).map_err(Error::Scratch)?;
    let mut command = Command::new(ptxas.canonicalize().map_err(|source| Error::Read { path: ptxas.into(), source })?);
    command.args(flags).args([&format!("-arch={gpu}"), "-o", "module.cubin", "module.ptx"]).current_dir(&scratch);
    let output = command.stdin(Stdio::null()).output().map_err(|source| Error::Read { path: ptxas.into(), source })?;
    let report = String::from_utf8_lossy(&output.stderr).into_owned();
    if output.status.success() { Ok(report) } else { Err(failure(&report)) }
}

fn failure(report: &str) -> Error {
    Error::ToolFailed { program: "ptxas".to_owned(), output: excerpt(report, 8) }
}

/// Fails if ptxas is installed, knows the architecture, and rejects the text.
pub(crate) fn require_assembles(ptx: Vec<u8>, gpu: Gpu) -> Result<Vec<u8>> {
    let Ok(ptxas) = toolkit::ptxas() else { return Ok(ptx) };
    let is_too_old = |output: &str| ["Unsupported .version", "'gpu-name'"].iter().any(|sign| output.contains(sign));
    match assemble(&ptxas, &ptx, gpu, &["-O0"]) {
        Err(Error::ToolFailed { output, .. }) if is_too_old(&output) => Ok(ptx),
        outcome => outcome.map(|_| ptx),
    }
}

impl Module {
    /// Assembles the module with ptxas, which needs no GPU, and gives what the kernel `symbol` takes.
    pub fn resources(&self, symbol: &str, gpu: Gpu) -> Result<Resources> {
        let ptxas = toolkit::ptxas()?;
        let ptx = self.ir.with_dependent(|_, module| write_ptx(&module.clone(), gpu))?;
        let report = assemble(&ptxas, &ptx, gpu, &["-v", "-e", symbol])?;
        let count = |unit: &str| report.split_once(unit)?.0.rsplit(' ').next()?.parse().ok();
        let (registers, local_bytes) =
            count(" registers").zip(count(" bytes stack frame")).ok_or_else(|| failure(&report))?;
        Ok(Resources { registers, local_bytes, shared_bytes: count(" bytes smem").unwrap_or(0) })
    }
}
