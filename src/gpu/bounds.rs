//! What a kernel asks of a launch, and what CUDA allows one. The executor is held to it too.

use adjoin_passes::MOST_SHARED_BYTES;
use inkwell::attributes::AttributeLoc;
use inkwell::module::Module as Ir;
use inkwell::targets::TargetData;
use inkwell::types::AnyType;
use inkwell::values::FunctionValue;

use super::launch::{Launch, volume};
use crate::error::{Error, Result};
use crate::llvm;

pub(super) const USUAL_PARAMETER_BYTES: u64 = 4096;
const MOST_PARAMETER_BYTES: u64 = 32_764;

pub(crate) fn layout_of(module: &Ir) -> TargetData {
    TargetData::create(&module.get_data_layout().as_str().to_string_lossy())
}

/// Fails if there are more than any GPU takes.
pub(super) fn parameter_bytes(module: &Ir, kernel: FunctionValue) -> Result<u64> {
    let (layout, mut bytes) = (layout_of(module), 0_u64);
    for (at, parameter) in (0..).zip(kernel.get_param_iter()) {
        let copied = llvm::attribute(kernel, AttributeLoc::Param(at), "byval");
        let ty = copied.as_ref().map_or(parameter.get_type().as_any_type_enum(), |copied| copied.get_type_value());
        bytes = bytes.next_multiple_of(layout.get_abi_alignment(&ty).into()) + layout.get_abi_size(&ty);
    }
    if bytes > MOST_PARAMETER_BYTES {
        let what = format!("{bytes} bytes of parameters, where a kernel has {MOST_PARAMETER_BYTES}");
        return Err(Error::NotPortable { what });
    }
    Ok(bytes)
}

/// The sizes in one of the attributes that `__launch_bounds__` and its like become.
fn bound(kernel: FunctionValue, key: &str) -> Option<[u32; 3]> {
    let attribute = kernel.get_string_attribute(AttributeLoc::Function, key)?;
    let mut sizes = attribute.get_string_value().to_str().ok()?.split(',').map(|size| size.trim().parse().ok());
    Some([(); 3].map(|()| sizes.next().flatten().unwrap_or(1)))
}

pub(crate) fn require_launchable(module: &Ir, kernel: FunctionValue, launch: Launch, shared_bytes: u32) -> Result<()> {
    parameter_bytes(module, kernel)?;
    let threads = volume(launch.block);
    let problem = if let Some(most) = bound(kernel, "nvvm.maxntid").map(volume).filter(|&most| most < threads) {
        format!("its __launch_bounds__ allow {most} threads a block, and the launch has {threads}")
    } else if let Some([x, y, z]) = bound(kernel, "nvvm.reqntid").filter(|&shape| shape != launch.block) {
        format!("it requires blocks of {x},{y},{z} threads")
    } else if shared_bytes > MOST_SHARED_BYTES {
        format!("no GPU gives a block over {MOST_SHARED_BYTES} bytes of shared memory")
    } else {
        return Ok(());
    };
    Err(Error::Launch(problem))
}
