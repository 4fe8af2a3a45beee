//! GPU kernels: writing them as PTX, and running them on the CPU or through the CUDA driver.

mod batch;
mod binding;
mod bounds;
#[allow(unsafe_code)]
mod cuda;
#[allow(unsafe_code)]
mod executor;
mod launch;
mod ptx;
mod races;
mod retarget;
mod schedule;
pub(crate) mod toolkit;
mod workspace;

pub use binding::{BoundKernel, BoundPtx};
pub(crate) use bounds::{layout_of, require_launchable};
pub(crate) use cuda::{Buffer, CudaModule, first_gpu};
pub(crate) use executor::{Executor, Memory};
pub use launch::{Device, Gpu, Launch};
pub use ptx::Resources;
pub(crate) use ptx::{require_assembles, write_ptx};
pub(crate) use retarget::retarget_to_host;
pub(crate) use workspace::{export_state, uses_workspace};

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::module::Module as Ir;
use inkwell::values::{CallSiteValue, FunctionValue, InstructionValue};

/// LLVM's number for the `ptx_kernel` calling convention.
const KERNEL_CONVENTION: u32 = 71;

pub(crate) fn is_kernel(function: FunctionValue) -> bool {
    function.get_call_conventions() == KERNEL_CONVENTION
}

pub(crate) fn is_device_code(module: &Ir) -> bool {
    module.get_triple().as_str().to_bytes().starts_with(b"nvptx64")
}

fn name_of(function: FunctionValue) -> String {
    function.get_name().to_string_lossy().into_owned()
}

fn instructions<'context>(module: &Ir<'context>) -> Vec<InstructionValue<'context>> {
    let blocks = module.get_functions().flat_map(|function| function.get_basic_blocks());
    blocks.flat_map(|block| block.get_instructions()).collect()
}

fn callee_of(instruction: InstructionValue) -> Option<FunctionValue> {
    CallSiteValue::try_from(instruction).ok()?.get_called_fn_value()
}

/// Leaves the choice of instructions to the code generator that the module is given to.
fn forget_processor(module: &Ir) {
    for function in module.get_functions() {
        for key in ["target-cpu", "target-features", "tune-cpu"] {
            function.remove_string_attribute(AttributeLoc::Function, key);
        }
    }
}

/// nvcc lets code pass on a value that was never set, as CUB does. LLVM would take that path for unreachable.
fn allow_unset_values(module: &Ir) {
    let kind = Attribute::get_named_enum_kind_id("noundef");
    let places = |count| (0..count).map(AttributeLoc::Param).chain([AttributeLoc::Return]);
    for function in module.get_functions() {
        for place in places(function.count_params()) {
            function.remove_enum_attribute(place, kind);
        }
    }
    for call in instructions(module).into_iter().filter_map(|at| CallSiteValue::try_from(at).ok()) {
        for place in places(call.count_arguments()) {
            call.remove_enum_attribute(place, kind);
        }
    }
}
