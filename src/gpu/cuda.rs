//! Loads and launches PTX through the CUDA driver, which is found at run time.

use std::ffi::{CString, c_void};
use std::{ptr, slice};

use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{self, CUdevice_attribute};

use super::{Gpu, Launch};
use crate::error::{Error, Result};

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
    pub(crate) fn load(launch: Launch, write_ptx: impl FnOnce(Gpu) -> Result<Vec<u8>>) -> Result<Self> {
        let (device, gpu) = first_gpu()?;
        let ptx = CString::new(write_ptx(gpu)?).expect("PTX holds no zero byte");

        // SAFETY: the context is kept until `drop`, and the text ends in a zero byte.
        unsafe {
            let context = result::primary_ctx::retain(device).map_err(failed("open the GPU"))?;
            let mut loaded = Self { device, context, module: ptr::null_mut(), launch };
            result::ctx::set_current(context).map_err(failed("open the GPU"))?;
            loaded.module =
                result::module::load_data(ptr::from_ref(ptx.as_c_str()).cast()).map_err(failed("load the PTX"))?;
            Ok(loaded)
        }
    }

    /// Copies the buffers to the GPU, runs the kernel, and copies the mutable ones back.
    /// Each slot holds a parameter's bits, in its low bytes.
    ///
    /// # Safety
    ///
    /// There is a slot for each parameter, and each buffer's bytes may be read, and written if it is mutable.
    pub(crate) unsafe fn run(&self, symbol: &str, slots: &mut [u64], buffers: &[Buffer]) -> Result<()> {
        let symbol = CString::new(symbol).expect("a kernel's name holds no zero byte");
        let copied = || buffers.iter().filter(|buffer| !buffer.is_by_value && buffer.bytes > 0);
        // SAFETY: as the caller promises. Each allocation is as long as its buffer, and outlives the kernel.
        unsafe {
            result::ctx::set_current(self.context).map_err(failed("open the GPU"))?;
            let kernel = result::module::get_function(self.module, symbol).map_err(failed("find the kernel"))?;
            let mut allocations = Vec::new();
            for buffer in copied() {
                let allocation = Allocation(result::malloc_sync(buffer.bytes).map_err(failed("allocate memory"))?);
                let bytes = slice::from_raw_parts(buffer.start, buffer.bytes);
                result::memcpy_htod_sync(allocation.0, bytes).map_err(failed("copy to the GPU"))?;
                slots[buffer.position] = allocation.0;
                allocations.push(allocation);
            }
            let mut parameters: Vec<*mut c_void> = slots.iter_mut().map(|slot| ptr::from_mut(slot).cast()).collect();
            for buffer in buffers.iter().filter(|buffer| buffer.is_by_value) {
                parameters[buffer.position] = buffer.start.cast();
            }
            let (grid, block) = (self.launch.grid.into(), self.launch.block.into());
            result::launch_kernel(kernel, grid, block, 0, result::stream::null(), &mut parameters)
                .and_then(|()| result::ctx::synchronize())
                .map_err(failed("run the kernel"))?;
            for (buffer, allocation) in copied().zip(&allocations).filter(|(buffer, _)| buffer.is_mutable) {
                let bytes = slice::from_raw_parts_mut(buffer.start, buffer.bytes);
                result::memcpy_dtoh_sync(bytes, allocation.0).map_err(failed("copy from the GPU"))?;
            }
        }
        Ok(())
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
