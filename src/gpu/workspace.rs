//! The memory that a gradient asks its caller for. A first launch measures it, and what that changes is put back.

use adjoin_passes::DEVICE_WORKSPACE;
use inkwell::module::{Linkage, Module as Ir};
use inkwell::values::{FunctionValue, GlobalValue};

use super::Gpu;
use super::bounds::layout_of;
use crate::error::Result;
use crate::llvm::{self, Machine};

/// The device's variable of that name. `docs/gpu.md` describes it.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(super) struct Workspace {
    pub start: u64,
    pub bytes: u64,
    pub used: u64,
    pub only_measures: u64,
}

impl Workspace {
    pub const MEASURING: Self = Self { start: 0, bytes: 0, used: 0, only_measures: 1 };
}

pub(crate) fn uses_workspace(module: &Ir, kernel: FunctionValue) -> Result<bool> {
    if module.get_global(DEVICE_WORKSPACE).is_none() {
        return Ok(false);
    }
    let alone = module.clone();
    llvm::keep_only(&alone, alone.get_function(&super::name_of(kernel)).as_slice());
    Machine::for_gpu(&alone, Gpu::default())?.run_passes(&alone, "globaldce")?;
    Ok(alone.get_global(DEVICE_WORKSPACE).is_some())
}

/// Lets the host find the workspace's variable, and gives the symbol and the size of each other that a launch may change.
pub(crate) fn export_state(module: &Ir) -> Vec<(String, usize)> {
    let Some(workspace) = module.get_global(DEVICE_WORKSPACE) else { return Vec::new() };
    workspace.set_linkage(Linkage::External);
    let may_change = |variable: &GlobalValue| {
        let is_in_global_memory = variable.as_pointer_value().get_type().get_address_space()
            == workspace.as_pointer_value().get_type().get_address_space();
        *variable != workspace && is_in_global_memory && !variable.is_constant() && llvm::is_used(*variable)
    };
    let export = |(number, variable): (usize, GlobalValue)| {
        let (symbol, content) = (format!("adjoin_state_{number}"), variable.get_initializer()?.get_type());
        variable.set_name(&symbol);
        variable.set_linkage(Linkage::External);
        Some((symbol, layout_of(module).get_abi_size(&content) as usize))
    };
    module.get_globals().filter(may_change).enumerate().filter_map(export).collect()
}
