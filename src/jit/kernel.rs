//! Compiles a kernel and its gradient for the CPU executor or for a GPU.

use adjoin_passes::DEVICE_WORKSPACE;
use inkwell::attributes::AttributeLoc;
use inkwell::module::Module as Ir;
use inkwell::targets::FileType;
use inkwell::values::FunctionValue;

use super::orc::Session;
use super::{CALL_DERIVATIVE, CALL_PRIMAL, Compiled, Entry, Runner, entry, find_pair, require_plain_signature};
use crate::error::{Error, Result};
use crate::gpu::{self, CudaModule, Device, Executor, Launch, Memory};
use crate::llvm::{self, Machine};
use crate::module::{Derivative, Module};

/// How far past dynamic shared memory the executor notices a write.
const WATCHED_BYTES: usize = 16 << 10;

impl Module {
    /// Compiles a kernel and its gradient. Each call of the result launches one of them, and waits for it.
    ///
    /// ```
    /// use adjoin::{Language, Launch, Module};
    ///
    /// let source = "__global__ void square(const float *x, float *y) {
    ///     y[threadIdx.x] = x[threadIdx.x] * x[threadIdx.x];
    /// }";
    /// let mut module = Module::from_source(source, Language::Cuda)?;
    /// let derivative = module.differentiate(&module.function("square")?.request())?;
    /// let gradient = module.compile_kernel(&derivative, Launch::new(1, 2))?;
    ///
    /// let (x, mut dx, mut y, mut dy) = ([3f32, 4.0], [0f32; 2], [0f32; 2], [1f32; 2]);
    /// gradient.call(&mut [(&x).into(), (&mut dx).into(), (&mut y).into(), (&mut dy).into()])?;
    /// assert_eq!((y, dx), ([9.0, 16.0], [6.0, 8.0]));
    /// # Ok::<(), adjoin::Error>(())
    /// ```
    pub fn compile_kernel(&self, derivative: &Derivative, launch: Launch) -> Result<Compiled> {
        self.compile_kernel_with_shared(derivative, launch, 0)
    }

    /// The same, for a kernel that is launched with `shared_bytes` of dynamic shared memory.
    pub fn compile_kernel_with_shared(
        &self,
        derivative: &Derivative,
        launch: Launch,
        shared_bytes: u32,
    ) -> Result<Compiled> {
        require_plain_signature(derivative)?;
        launch.validate()?;
        self.ir.with_dependent(|_, module| {
            let module = module.clone();
            let pair = find_pair(&module, derivative)?;
            if !gpu::is_kernel(pair[0]) {
                return Err(Error::NotKernel { name: derivative.primal.name.clone() });
            }
            gpu::require_launchable(&module, pair[1], launch, shared_bytes)?;
            module.strip_debug_info();
            llvm::keep_only(&module, &pair);
            let state = gpu::export_state(&module);
            let [mut primal_entry, mut derivative_entry] = Entry::pair(derivative, pair);
            [primal_entry.by_value, derivative_entry.by_value] = pair.map(|kernel| struct_sizes(&module, kernel));
            primal_entry.has_workspace = gpu::uses_workspace(&module, pair[0])?;
            derivative_entry.has_workspace = gpu::uses_workspace(&module, pair[1])?;
            let runner = match launch.device {
                Device::Cpu => {
                    let (session, executor) =
                        compile_for_fibres(&module, derivative, pair, launch, shared_bytes, &state)?;
                    primal_entry.code = Some(session.code(CALL_PRIMAL)?);
                    derivative_entry.code = Some(session.code(CALL_DERIVATIVE)?);
                    Runner::Fibres { executor, _code: session }
                }
                Device::Cuda => {
                    Runner::Cuda(CudaModule::load(launch, shared_bytes, state, |gpu| gpu::write_ptx(&module, gpu))?)
                }
            };
            Ok(Compiled { derivative: derivative.clone(), primal_entry, derivative_entry, runner })
        })
    }
}

/// The position and the size of each struct that is passed by value.
fn struct_sizes(module: &Ir, kernel: FunctionValue) -> Vec<(usize, usize)> {
    let layout = gpu::layout_of(module);
    let size =
        |at| Some(layout.get_abi_size(&llvm::attribute(kernel, AttributeLoc::Param(at), "byval")?.get_type_value()));
    (0..kernel.count_params()).filter_map(|at| Some((at as usize, size(at)? as usize))).collect()
}

fn compile_for_fibres<'context>(
    module: &Ir<'context>,
    derivative: &Derivative,
    [primal, added]: [FunctionValue<'context>; 2],
    launch: Launch,
    dynamic_bytes: u32,
    state: &[(String, usize)],
) -> Result<(Session, Executor)> {
    let shared = gpu::retarget_to_host(module, launch.detect_races)?;
    entry::add_entry(module, CALL_PRIMAL, primal, &derivative.primal);
    entry::add_entry(module, CALL_DERIVATIVE, added, &derivative.function);
    let machine = Machine::for_host(module)?;
    machine.run_passes(module, "default<O1>")?;
    let session = Session::new(&machine.generate(module, FileType::Object)?, None)?;
    let extent = |(symbol, bytes): &(String, usize)| session.address(symbol).map(|start| start..start + bytes);
    let mut variables: Vec<_> = shared.fixed.iter().map(extent).collect::<Result<_>>()?;
    let dynamic = shared.dynamic.as_ref().map(extent).transpose()?.unwrap_or_default();
    let end = dynamic.end.min(dynamic.start + dynamic_bytes as usize);
    variables.push(dynamic.start..end);
    let beyond = end..dynamic.end.min(end + WATCHED_BYTES);
    let (workspace, state) = (session.address(DEVICE_WORKSPACE).ok(), state.iter().map(extent).collect::<Result<_>>()?);
    let memory = Memory { shared: variables, dynamic_bytes, beyond, workspace, state };
    Ok((session, Executor::new(launch, memory)))
}
