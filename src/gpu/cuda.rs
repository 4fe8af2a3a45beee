//! Loads and launches PTX through the CUDA driver, which is found at run time.

use std::ffi::{CStr, CString, c_void};
use std::{ptr, slice};

use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{self, CUdevice_attribute, CUfunction_attribute, CUjit_option};

use super::workspace::Workspace;
use super::{Gpu, Launch};
use crate::error::{Error, Result, excerpt};

const LOG_BYTES: usize = 8 << 10;

/// An array that is passed to a kernel. It stays borrowed during the launch.
pub(crate) struct Buffer {
    pub name: String,
    /// Which parameter it is.
    pub position: usize,
    pub start: *mut u8,
    pub length: usize,
    pub bytes: usize,
    pub is_mutable: bool,
    /// Whether the parameter is the bytes themselves, as a struct that is passed by value is.
    pub is_by_value: bool,
}

/// The first GPU's primary context, with one module loaded.
pub(crate) struct CudaModule {
    device: sys::CUdevice,
    context: sys::CUcontext,
    module: sys::CUmodule,
    launch: Launch,
    shared_bytes: u32,
    /// The symbol and the size of each variable that a launch may change.
    state: Vec<(String, usize)>,
}

struct Allocation(sys::CUdeviceptr);

fn failed(what: &'static str) -> impl Fn(DriverError) -> Error {
    move |error| Error::Driver { what, code: format!("{:?}", error.0) }
}

/// The driver's first GPU, and the architecture to write PTX for.
pub(crate) fn first_gpu() -> Result<(sys::CUdevice, Gpu)> {
    // SAFETY: this only tries to open the driver's library. Any other call would panic without it.
    if !unsafe { sys::is_culib_present() } {
        return Err(Error::NoDriver);
    }
    let device = result::init().and_then(|()| result::device::get(0)).map_err(failed("find a GPU"))?;
    // SAFETY: the driver has just given this device.
    let ask = |attribute| unsafe { result::device::get_attribute(device, attribute) }.map_err(failed("find a GPU"));
    let major = ask(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let minor = ask(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    let too_old = || Error::Launch(format!("the GPU is sm_{major}{minor}, and adjoin needs sm_70 or later"));
    let gpu = Gpu::for_capability((10 * major + minor).cast_unsigned()).ok_or_else(too_old)?;
    Ok((device, gpu))
}

impl CudaModule {
    /// `write_ptx` is told the GPU's architecture.
    pub(crate) fn load(
        launch: Launch,
        shared_bytes: u32,
        state: Vec<(String, usize)>,
        write_ptx: impl FnOnce(Gpu) -> Result<Vec<u8>>,
    ) -> Result<Self> {
        let (device, gpu) = first_gpu()?;
        let ptx = CString::new(write_ptx(gpu)?).expect("PTX holds no zero byte");

        // SAFETY: the context is kept until `drop`, and the text ends in a zero byte.
        unsafe {
            let context = result::primary_ctx::retain(device).map_err(failed("open the GPU"))?;
            let mut loaded = Self { device, context, module: ptr::null_mut(), launch, shared_bytes, state };
            result::ctx::set_current(context).map_err(failed("open the GPU"))?;
            let mut log = vec![0_u8; LOG_BYTES + 1];
            let mut keys = [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
            let mut values = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(LOG_BYTES)];
            let (text, count) = (ptx.as_ptr().cast(), keys.len() as u32);
            let outcome =
                sys::cuModuleLoadDataEx(&raw mut loaded.module, text, count, keys.as_mut_ptr(), values.as_mut_ptr());
            outcome.result().map_err(|error| {
                let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
                Error::Driver {
                    what: "load the PTX",
                    code: format!("{:?}\n{}", error.0, excerpt(&log, 8)).trim_end().to_owned(),
                }
            })?;
            Ok(loaded)
        }
    }

    /// Copies the buffers to the GPU, runs the kernel, and copies the mutable ones back.
    /// Each slot holds a parameter's bits, in its low bytes.
    ///
    /// # Safety
    ///
    /// There is a slot for each parameter, and each buffer's bytes may be read, and written if it is mutable.
    pub(crate) unsafe fn run(
        &self,
        symbol: &str,
        slots: &mut [u64],
        buffers: &[Buffer],
        has_workspace: bool,
    ) -> Result<()> {
        let symbol = CString::new(symbol).expect("a kernel's name holds no zero byte");
        let copied = || buffers.iter().filter(|buffer| !buffer.is_by_value && buffer.bytes > 0);
        // SAFETY: as the caller promises. Each allocation is as long as its buffer, and outlives the kernel.
        unsafe {
            result::ctx::set_current(self.context).map_err(failed("open the GPU"))?;
            let kernel = result::module::get_function(self.module, symbol).map_err(failed("find the kernel"))?;
            self.allow_shared_memory(kernel)?;
            let mut allocations = Vec::new();
            for buffer in copied() {
                let allocation = Allocation::of(buffer.bytes)?;
                slots[buffer.position] = allocation.0;
                allocations.push(allocation);
            }
            let mut parameters: Vec<*mut c_void> = slots.iter_mut().map(|slot| ptr::from_mut(slot).cast()).collect();
            for buffer in buffers.iter().filter(|buffer| buffer.is_by_value) {
                parameters[buffer.position] = buffer.start.cast();
            }
            let (grid, block) = (self.launch.grid.into(), self.launch.block.into());
            let mut launch = || {
                for (buffer, allocation) in copied().zip(&allocations) {
                    let bytes = slice::from_raw_parts(buffer.start, buffer.bytes);
                    result::memcpy_htod_sync(allocation.0, bytes).map_err(failed("copy to the GPU"))?;
                }
                result::launch_kernel(kernel, grid, block, self.shared_bytes, result::stream::null(), &mut parameters)
                    .and_then(|()| result::ctx::synchronize())
                    .map_err(failed("run the kernel"))
            };
            let _workspace = has_workspace.then(|| self.set_workspace(&mut launch)).transpose()?;
            launch()?;
            for (buffer, allocation) in copied().zip(&allocations).filter(|(buffer, _)| buffer.is_mutable) {
                let bytes = slice::from_raw_parts_mut(buffer.start, buffer.bytes);
                result::memcpy_dtoh_sync(bytes, allocation.0).map_err(failed("copy from the GPU"))?;
            }
        }
        Ok(())
    }

    /// # Safety
    ///
    /// The kernel is of this module, whose context is the current one.
    unsafe fn allow_shared_memory(&self, kernel: sys::CUfunction) -> Result<()> {
        if self.shared_bytes == 0 {
            return Ok(());
        }
        let most = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: as the caller promises.
        let outcome =
            unsafe { result::function::set_function_attribute(kernel, most, self.shared_bytes.cast_signed()) };
        outcome.map_err(failed("give the kernel its shared memory"))
    }

    /// Gives the module as large a workspace as a launch asks for.
    ///
    /// # Safety
    ///
    /// The module's context is the current one.
    unsafe fn set_workspace(&self, launch: impl FnOnce() -> Result<()>) -> Result<Allocation> {
        // SAFETY: as the caller promises. Each variable has the size that is copied.
        unsafe {
            let find = |symbol: &str| {
                let (name, mut address) = (CString::new(symbol).expect("the name holds no zero byte"), 0);
                let found = sys::cuModuleGetGlobal_v2(&raw mut address, ptr::null_mut(), self.module, name.as_ptr());
                found.result().map(|()| address).map_err(failed("find a variable"))
            };
            let mut before = Vec::new();
            for (symbol, bytes) in &self.state {
                let (address, mut bytes) = (find(symbol)?, vec![0_u8; *bytes]);
                result::memcpy_dtoh_sync(&mut bytes, address).map_err(failed("copy from the GPU"))?;
                before.push((address, bytes));
            }
            let (variable, mut workspace) = (find(adjoin_passes::DEVICE_WORKSPACE)?, [Workspace::MEASURING]);
            result::memcpy_htod_sync(variable, &workspace).map_err(failed("set the workspace"))?;
            launch()?;
            result::memcpy_dtoh_sync(&mut workspace, variable).map_err(failed("read the workspace's size"))?;
            for (address, bytes) in before {
                result::memcpy_htod_sync(address, &bytes).map_err(failed("copy to the GPU"))?;
            }
            let space = Allocation::of(workspace[0].used.max(1) as usize)?;
            let given = Workspace { start: space.0, bytes: workspace[0].used, ..Workspace::default() };
            result::memcpy_htod_sync(variable, &[given]).map_err(failed("set the workspace"))?;
            Ok(space)
        }
    }
}

impl Allocation {
    fn of(bytes: usize) -> Result<Self> {
        // SAFETY: the memory is only reached through the driver.
        unsafe { result::malloc_sync(bytes) }.map(Self).map_err(failed("allocate memory"))
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: no kernel is running. After a failed launch this fails too, and the context frees it.
        _ = unsafe { result::free_sync(self.0) };
    }
}

impl Drop for CudaModule {
    fn drop(&mut self) {
        // SAFETY: nothing uses the module or this hold on the context afterwards.
        unsafe {
            if !self.module.is_null() {
                _ = result::ctx::set_current(self.context).and_then(|()| result::module::unload(self.module));
            }
            _ = result::primary_ctx::release(self.device);
        }
    }
}
