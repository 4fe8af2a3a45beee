//! Checks the arguments of a compiled function, and runs it on the host, in fibres or on a GPU.

use inkwell::values::FunctionValue;

use crate::error::{Error, Result};
use crate::gpu::{Buffer, CudaModule, Executor};
use crate::llvm::{self};
use crate::module::{Derivative, Role};
use crate::signature::{Function, Type};

use super::argument::Expected;
use super::orc::Session;
use super::{Argument, Number, entry};

/// What holds the code, and runs it.
pub(super) enum Runner {
    Host(Session),
    Fibres { executor: Executor, _code: Session },
    Cuda(CudaModule),
}

/// The way into one compiled function.
pub(super) struct Entry {
    /// A kernel on a GPU has none.
    pub code: Option<entry::Code>,
    expected: Vec<Expected>,
    /// For a kernel, the position and the size of each struct that it takes by value.
    pub by_value: Vec<(usize, usize)>,
    /// Whether it is a kernel that may ask for a workspace.
    pub has_workspace: bool,
}

impl Entry {
    /// For the original and its derivative, as yet without their code.
    pub fn pair(derivative: &Derivative, [primal, added]: [FunctionValue; 2]) -> [Self; 2] {
        let primal_roles = (0..derivative.primal.parameters.len()).map(Role::Primal).collect();
        [(primal, primal_roles), (added, derivative.roles())].map(|(function, roles): (_, Vec<Role>)| {
            let expect = |(role, index)| Expected::new(derivative, role, llvm::is_read_only(function, index));
            Self {
                code: None,
                expected: roles.into_iter().zip(0..).map(expect).collect(),
                by_value: Vec::new(),
                has_workspace: false,
            }
        })
    }

    pub fn call(&self, runner: &Runner, function: &Function, arguments: &mut [Argument]) -> Result<Option<Number>> {
        function.expect_arguments("arguments", arguments.len())?;
        let mut copies = Vec::new();
        let mut slots = Vec::with_capacity(arguments.len() + 1);
        for (index, (expected, parameter)) in self.expected.iter().zip(&function.parameters).enumerate() {
            let previous = index.checked_sub(1).map(|previous| &arguments[previous]);
            let slot = expected.slot(&parameter.kind, &arguments[index], previous, &mut copies);
            let unsuitable = |problem| Error::Argument { parameter: function.describe_parameter(index), problem };
            slots.push(slot.map_err(unsuitable)?);
        }
        slots.push(0);
        // SAFETY: there is a slot of the right kind for each parameter, and one for the result. Memory that
        // may be written is borrowed mutably, or is a copy. The code and the lengths are trusted.
        unsafe { self.run(runner, function, arguments, &mut slots) }?;
        Ok(function.result.as_ref().map(|kind| Number::from_slot(kind, slots[arguments.len()])))
    }

    /// # Safety
    ///
    /// `slots` were made from `arguments`, with one more for the result.
    unsafe fn run(
        &self,
        runner: &Runner,
        function: &Function,
        arguments: &[Argument],
        slots: &mut [u64],
    ) -> Result<()> {
        let (start, code) = (slots.as_mut_ptr(), || self.code.expect("code on the CPU has an entry"));
        match runner {
            // SAFETY: as the caller promises.
            Runner::Host(_) => unsafe { code()(start) }.then_some(()).ok_or(Error::Exception),
            Runner::Fibres { executor, .. } => {
                let (code, buffers) = (code(), self.buffers(function, arguments, slots)?);
                // SAFETY: as the caller promises, and no fibre outlives the launch.
                let kernel = move || _ = unsafe { code(start) };
                if !self.has_workspace {
                    return executor.run(kernel, &buffers);
                }
                // SAFETY: the arguments borrow their buffers.
                unsafe { executor.run_with_workspace(kernel, &buffers) }
            }
            Runner::Cuda(module) => {
                for (slot, _) in slots.iter_mut().zip(&function.parameters).filter(|pair| pair.1.kind == Type::Float) {
                    *slot = (f64::from_bits(*slot) as f32).to_bits().into();
                }
                let buffers = self.buffers(function, arguments, slots)?;
                // SAFETY: as the caller promises, and the arguments borrow their buffers.
                unsafe { module.run(&function.symbol, &mut slots[..arguments.len()], &buffers, self.has_workspace) }
            }
        }
    }

    fn buffers(&self, function: &Function, arguments: &[Argument], slots: &[u64]) -> Result<Vec<Buffer>> {
        let mut buffers = Vec::new();
        for (index, argument) in arguments.iter().enumerate() {
            let size = self.by_value.iter().find(|known| known.0 == index).map(|known| known.1);
            let Some(mut buffer) = argument.buffer(&function.parameter_name(index), index, size.is_some()) else {
                continue;
            };
            if let Some(size) = size.filter(|&size| size > buffer.bytes) {
                let problem = format!("is a struct of {size} bytes, but got {}", buffer.bytes);
                return Err(Error::Argument { parameter: function.describe_parameter(index), problem });
            }
            // The code gets a copy of what it might write but must not.
            let given = std::ptr::with_exposed_provenance_mut(slots[index] as usize);
            (buffer.is_mutable, buffer.start) = (buffer.is_mutable || given != buffer.start, given);
            buffers.push(buffer);
        }
        Ok(buffers)
    }
}
