//! A kernel and its derivatives for another language to launch: as PTX, or on the CPU executor.

use adjoin_passes::{Mode, Request};
use inkwell::AddressSpace;
use inkwell::attributes::AttributeLoc;
use inkwell::builder::BuilderError;
use inkwell::module::Module as Ir;
use inkwell::values::{BasicValueEnum, FunctionValue};

use super::{Gpu, KERNEL_CONVENTION, Launch, export_state, is_device_code, is_kernel, uses_workspace, write_ptx};
use crate::access::read_only_parameters;
use crate::binding::{Binding, entry_for};
use crate::emit::Format;
use crate::error::{Error, Result};
use crate::jit::Compiled;
use crate::llvm;
use crate::module::{Derivative, Module};

/// The launches whose code is kept. A training loop has a few shapes.
const MOST_COMPILED: usize = 16;

/// What [`Module::bind_kernel`] gives.
pub struct BoundKernel {
    /// Its `library` is the module as it was, in bitcode.
    pub binding: Binding,
    module: Module,
    derivatives: Vec<Derivative>,
    compiled: Vec<((Mode, Launch, u32), Compiled)>,
}

/// Kernels with the names of a [`Binding`]'s entries. Each takes the device address of every argument, even of a number.
#[non_exhaustive]
pub struct BoundPtx {
    /// The PTX.
    pub text: Vec<u8>,
    /// The kernels that may ask for a workspace.
    pub with_workspace: Vec<&'static str>,
    /// The symbol and the size of each variable that the launch which measures it may change.
    pub state: Vec<(String, usize)>,
}

impl Module {
    /// Whether this is code for a GPU.
    pub fn is_device_code(&self) -> bool {
        self.ir.with_dependent(|_, module| is_device_code(module))
    }

    /// Like [`bind`](Self::bind), for a kernel.
    pub fn bind_kernel(mut self, request: &Request) -> Result<BoundKernel> {
        let (function, library) = (self.function(&request.function)?, self.emit(Format::Bitcode)?);
        if !self.ir.with_dependent(|_, module| module.get_function(&function.symbol).is_some_and(is_kernel)) {
            return Err(Error::NotKernel { name: function.name });
        }
        let (derivatives, refused) = self.differentiate_both_ways(request)?;
        self.resolve_requests(request.options)?;
        let read_only = self.ir.with_dependent(|_, module| read_only_parameters(module, &derivatives[0]))?;
        let binding =
            Binding { library, function, elements: derivatives[0].report.elements.clone(), read_only, refused };
        Ok(BoundKernel { binding, module: self, derivatives, compiled: Vec::new() })
    }
}

impl BoundKernel {
    /// Runs a mode's derivative, or the kernel itself. Each buffer holds an array's bytes, or starts with a number's.
    pub fn launch(
        &mut self,
        mode: Option<Mode>,
        launch: Launch,
        shared_bytes: u32,
        buffers: &mut [Vec<u8>],
    ) -> Result<()> {
        let derivative = self.derivatives.iter().find(|made| mode.is_none_or(|mode| made.request.mode == mode));
        let refused = || Error::Refused(self.binding.refused.iter().map(|(_, reason)| reason.clone()).collect());
        let derivative = derivative.ok_or_else(refused)?;
        let key = (derivative.request.mode, launch, shared_bytes);
        let compiled = match self.compiled.iter().position(|known| known.0 == key) {
            Some(at) => self.compiled.remove(at).1,
            None => self.module.compile_kernel_with_shared(derivative, launch, shared_bytes)?,
        };
        self.compiled.truncate(MOST_COMPILED - 1);
        self.compiled.insert(0, (key, compiled));
        self.compiled[0].1.call_on_bytes(mode.is_some(), buffers)
    }

    /// The same kernels for a GPU.
    pub fn ptx(&self, gpu: Gpu) -> Result<BoundPtx> {
        self.module.ir.with_dependent(|_, module| {
            let module = module.clone();
            let made = self.derivatives.iter().map(|made| (Some(made.request.mode), &made.function));
            let (mut entries, mut with_workspace) = (Vec::new(), Vec::new());
            for (mode, function) in made.chain([(None, &self.binding.function)]) {
                let kernel =
                    module.get_function(&function.symbol).expect("it was found in this module, or added to it");
                with_workspace.extend(uses_workspace(&module, kernel)?.then_some(entry_for(mode)));
                entries
                    .push(by_address(&module, entry_for(mode), kernel).expect("the builder is positioned in a block"));
            }
            llvm::keep_only(&module, &entries);
            let state = export_state(&module);
            Ok(BoundPtx { text: write_ptx(&module, gpu)?, with_workspace, state })
        })
    }
}

/// A new kernel that loads the numbers and calls the old one, which is then no kernel.
fn by_address<'context>(
    module: &Ir<'context>,
    name: &str,
    old: FunctionValue<'context>,
) -> Result<FunctionValue<'context>, BuilderError> {
    let (context, count) = (module.get_context(), old.count_params() as usize);
    let signature = context.void_type().fn_type(&vec![context.ptr_type(AddressSpace::default()).into(); count], false);
    let (kernel, builder) = (module.add_function(name, signature, None), context.create_builder());
    kernel.set_call_conventions(KERNEL_CONVENTION);
    old.set_call_conventions(0);
    for bound in old.attributes(AttributeLoc::Function).into_iter().filter(|attribute| attribute.is_string()) {
        let key = bound.get_string_kind_id().to_string_lossy();
        if key.starts_with("nvvm.") {
            kernel.add_attribute(AttributeLoc::Function, bound);
            old.remove_string_attribute(AttributeLoc::Function, &key);
        }
    }
    builder.position_at_end(context.append_basic_block(kernel, ""));
    let load = |(own, address): (BasicValueEnum<'context>, BasicValueEnum<'context>)| match own {
        BasicValueEnum::PointerValue(_) => Ok(address.into()),
        _ => builder.build_load(own.get_type(), address.into_pointer_value(), "").map(Into::into),
    };
    let arguments = old.get_param_iter().zip(kernel.get_param_iter()).map(load).collect::<Result<Vec<_>, _>>()?;
    let call = builder.build_call(old, &arguments, "")?;
    for at in (0..count as u32).map(AttributeLoc::Param) {
        if let Some(copied) = llvm::attribute(old, at, "byval") {
            call.add_attribute(at, copied);
        }
    }
    builder.build_return(None)?;
    Ok(kernel)
}
