//! Optimises a module and generates its machine code.

use inkwell::OptimizationLevel;
use inkwell::attributes::AttributeLoc;
use inkwell::module::Module;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{CodeModel, FileType, RelocMode, Target, TargetMachine, TargetTriple};
use inkwell::values::FunctionValue;

use super::{attribute, collecting_errors};
use crate::error::{Error, Result, excerpt};
use crate::gpu::Gpu;

const MAX_MESSAGE_LINES: usize = 8;

/// A code generator for one module's target.
pub(crate) struct Machine(TargetMachine);

impl Machine {
    /// For the module's own target, or for this kind of machine if it names none. Functions carry their
    /// own CPU and features, so the code runs wherever the original would.
    pub(crate) fn for_module(module: &Module) -> Result<Self> {
        if module.get_triple().as_str().is_empty() {
            module.set_triple(&TargetMachine::get_default_triple());
        }
        Self::for_processor(module, "", "")
    }

    /// For device code, which is generated for one architecture as a whole.
    pub(crate) fn for_gpu(module: &Module, gpu: Gpu) -> Result<Self> {
        Self::for_processor(module, &gpu.to_string(), &gpu.ptx_feature())
    }

    fn for_processor(module: &Module, name: &str, features: &str) -> Result<Self> {
        let (triple, level) = (module.get_triple(), OptimizationLevel::Aggressive);
        let target = Target::from_triple(&triple).map_err(|message| target_error(&triple, &message.to_string()))?;
        // WebAssembly's position-independent code is for a dynamic loader that it seldom has.
        let addressing =
            if triple.as_str().to_bytes().starts_with(b"wasm") { RelocMode::Static } else { RelocMode::PIC };
        let machine = target
            .create_target_machine(&triple, name, features, level, addressing, CodeModel::Default)
            .ok_or_else(|| target_error(&triple, "LLVM has no code generator for it"))?;
        // The layouts of older compilers differ in details, and the code generator accepts only its own.
        module.set_data_layout(&machine.get_target_data().get_data_layout());
        Ok(Self(machine))
    }

    /// The same, for code that is to run in this process.
    pub(crate) fn for_host(module: &Module) -> Result<Self> {
        let machine = Self::for_module(module)?;
        let (triple, host) = (module.get_triple(), TargetMachine::get_default_triple());
        if architecture_and_system(&triple) != architecture_and_system(&host) {
            let host = host.as_str().to_string_lossy();
            return Err(target_error(&triple, &format!("its code does not run on this machine, which is {host}")));
        }
        Ok(machine)
    }

    pub(crate) fn run_passes(&self, module: &Module, pipeline: &str) -> Result<()> {
        let options = PassBuilderOptions::create();
        options.set_loop_vectorization(true);
        options.set_loop_interleaving(true);
        options.set_loop_slp_vectorization(true);
        reporting(module, || module.run_passes(pipeline, &self.0, options))
    }

    pub(crate) fn generate(&self, module: &Module, kind: FileType) -> Result<Vec<u8>> {
        Ok(reporting(module, || self.0.write_to_memory_buffer(module, kind))?.as_slice().to_vec())
    }
}

/// Lets one function hold the code of another.
pub(crate) fn copy_machine(from: FunctionValue, to: FunctionValue) {
    for key in ["target-cpu", "target-features"] {
        if let Some(attribute) = from.get_string_attribute(AttributeLoc::Function, key) {
            to.add_attribute(AttributeLoc::Function, attribute);
        }
    }
}

/// Whether optimisation has proved that the function never writes through a parameter.
pub(crate) fn is_read_only(function: FunctionValue, parameter: u32) -> bool {
    ["readonly", "readnone"].iter().any(|kind| attribute(function, AttributeLoc::Param(parameter), kind).is_some())
}

fn reporting<T, E: ToString>(module: &Module, work: impl FnOnce() -> Result<T, E>) -> Result<T> {
    let message = match collecting_errors(module, work) {
        (Ok(result), errors) if errors.is_empty() => return Ok(result),
        (Ok(_), errors) => errors.join("\n"),
        (Err(error), _) => error.to_string(),
    };
    Err(Error::Codegen(excerpt(&message, MAX_MESSAGE_LINES)))
}

/// Leaves out the vendor, on which clang and rustc disagree for the same machine.
fn architecture_and_system(triple: &TargetTriple) -> Vec<String> {
    let normal = TargetMachine::normalize_triple(triple);
    normal.as_str().to_string_lossy().split('-').step_by(2).take(2).map(str::to_owned).collect()
}

fn target_error(triple: &TargetTriple, message: &str) -> Error {
    Error::Target { triple: triple.as_str().to_string_lossy().into_owned(), message: message.to_owned() }
}
