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
}

impl Entry {
    /// For the original and its derivative, as yet without their code.
    pub fn pair(derivative: &Derivative, [primal, added]: [FunctionValue; 2]) -> [Self; 2] {
        let primal_roles = (0..derivative.primal.parameters.len()).map(Role::Primal).collect();
        [(primal, primal_roles), (added, derivative.roles())].map(|(function, roles): (_, Vec<Role>)| {
            let expect = |(role, index)| Expected::new(derivative, role, llvm::is_read_only(function, index));
            Self { code: None, expected: roles.into_iter().zip(0..).map(expect).collect(), by_value: Vec::new() }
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
                let code = code();
                // SAFETY: as the caller promises, and no fibre outlives the launch.
                executor.run(move || _ = unsafe { code(start) }, &self.buffers(function, arguments)?)
            }
            Runner::Cuda(module) => {
                for (slot, _) in slots.iter_mut().zip(&function.parameters).filter(|pair| pair.1.kind == Type::Float) {
                    *slot = (f64::from_bits(*slot) as f32).to_bits().into();
                }
                // SAFETY: as the caller promises, and the arguments borrow their buffers.
                unsafe {
                    module.run(&function.symbol, &mut slots[..arguments.len()], &self.buffers(function, arguments)?)
                }
            }
        }
    }

    fn buffers(&self, function: &Function, arguments: &[Argument]) -> Result<Vec<Buffer>> {
        let mut buffers = Vec::new();
        for (index, argument) in arguments.iter().enumerate() {
            let size = self.by_value.iter().find(|known| known.0 == index).map(|known| known.1);
            let Some(buffer) = argument.buffer(&function.parameter_name(index), index, size.is_some()) else {
                continue;
            };
            if let Some(size) = size.filter(|&size| size > buffer.bytes) {
                let problem = format!("is a struct of {size} bytes, but got {}", buffer.bytes);
                return Err(Error::Argument { parameter: function.describe_parameter(index), problem });
            }
            buffers.push(buffer);
        }
        Ok(buffers)
    }
}
