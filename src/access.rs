//! Which parameters a function reads and writes through. The IR has no `const`, so the optimiser is asked.

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::module::Module as Ir;
use inkwell::values::FunctionValue;

use crate::error::Result;
use crate::llvm::{self, Machine};
use crate::module::{Derivative, Module};
use crate::signature::Type;

pub(crate) fn read_only_parameters(module: &Ir, derivative: &Derivative) -> Result<Vec<bool>> {
    test_parameters(module, derivative, llvm::is_read_only)
}

/// Applies a test to each parameter of the original, once the optimiser has inferred its attributes.
fn test_parameters(module: &Ir, derivative: &Derivative, test: fn(FunctionValue, u32) -> bool) -> Result<Vec<bool>> {
    let module = module.clone();
    let primal = module.get_function(&derivative.primal.symbol).ok_or_else(|| derivative.missing())?;
    llvm::keep_only(&module, &[primal]);
    for function in module.get_functions() {
        for kind in ["optnone", "noinline"] {
            function.remove_enum_attribute(AttributeLoc::Function, Attribute::get_named_enum_kind_id(kind));
        }
    }
    Machine::for_module(&module)?.run_passes(&module, "globaldce,default<O1>")?;
    Ok((0..primal.count_params()).map(|index| test(primal, index)).collect())
}

fn is_write_only(function: FunctionValue, parameter: u32) -> bool {
    llvm::attribute(function, AttributeLoc::Param(parameter), "writeonly").is_some()
}

impl Module {
    /// The active parameters that the function may read, and the active arrays that it may write.
    pub(crate) fn inputs_and_outputs(&self, derivative: &Derivative) -> Result<[Vec<usize>; 2]> {
        let having = |test| self.ir.with_dependent(|_, module| test_parameters(module, derivative, test));
        let (is_unread, is_unwritten) = (having(is_write_only)?, having(llvm::is_read_only)?);
        let active = (0..is_unread.len()).filter(|&index| derivative.has_shadow(index));
        let is_output =
            |&index: &usize| derivative.primal.parameters[index].kind == Type::Pointer && !is_unwritten[index];
        Ok([active.clone().filter(|&index| !is_unread[index]).collect(), active.filter(is_output).collect()])
    }
}
