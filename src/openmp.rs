//! Gives code that was compiled with `-fopenmp` its runtime.

use std::path::Path;

use inkwell::module::Module as Ir;
use inkwell::support::load_library_permanently;

use crate::error::{Error, Result};
use crate::llvm;

const LIBRARY: &str = "libomp.so.5";

pub(crate) fn is_used(module: &Ir) -> bool {
    let is_routine = |symbol: &str| symbol.starts_with("__kmpc_") || symbol.starts_with("omp_");
    llvm::function_symbols(module).iter().any(|(symbol, function)| is_routine(symbol) && !llvm::is_defined(*function))
}

/// Loads libomp for good, since its threads outlive any call.
pub(crate) fn prepare_jit(module: &Ir) -> Result<()> {
    if !is_used(module) {
        return Ok(());
    }
    if let Some(variable) = module.get_globals().find(|variable| variable.is_thread_local()) {
        let name = variable.get_name().to_string_lossy();
        let fix = "write the derivative to a file with `adjoin grad`, and link that";
        return Err(Error::Codegen(format!("OpenMP code cannot be run here with the thread-local `{name}`; {fix}")));
    }
    let beside_llvm = Path::new(env!("ADJOIN_LLVM_BINDIR")).join("../lib").join(LIBRARY);
    load_library_permanently(&beside_llvm).or_else(|_| load_library_permanently(Path::new(LIBRARY))).map_err(|_| {
        Error::Codegen(format!("OpenMP's {LIBRARY} was not found; install libomp-{}-dev", adjoin_passes::LLVM_MAJOR))
    })
}
