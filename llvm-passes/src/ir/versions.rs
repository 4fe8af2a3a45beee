//! What differs between the versions of LLVM. `bridge/versions.h` has the rest.

use std::ffi::c_void;

use inkwell::values::AsValueRef;

use super::{Op, Value};

/// The version of LLVM that this build is for.
pub const LLVM_MAJOR: u32 = match u32::from_str_radix(env!("ADJOIN_LLVM_MAJOR"), 10) {
    Ok(major) => major,
    Err(_) => panic!("the build script gives a number"),
};

/// How many operands every type has in debug information. Its size and offset are among them from LLVM 21 on.
pub const TYPE_OPERANDS: usize = if LLVM_MAJOR >= 21 { 5 } else { 3 };

/// The fields of `PassPluginLibraryInfo` that follow those of LLVM 19.
pub(super) type LaterPluginFields = [*const c_void; (LLVM_MAJOR >= 22) as usize];

impl Value {
    /// Those of a switch, for its successors after the first.
    pub fn case_values(self) -> Vec<Value> {
        let switch = Value(self.raw_as(Op::Switch));
        #[cfg(feature = "llvm22")]
        // SAFETY: it is live, its kind is checked, and each index is that of a case.
        let value = |index| Value(unsafe { llvm_sys::core::LLVMGetSwitchCaseValue(switch.0, index) });
        #[cfg(not(feature = "llvm22"))]
        let value = |index| switch.operand(2 * index);
        (1..self.block().successors().len() as u32).map(value).collect()
    }

    /// The variable that a call of `llvm.lifetime.start` or `llvm.lifetime.end` is about. A size may come before it.
    pub fn marked_variable(self) -> Value {
        assert_eq!(self.op(), Op::Call);
        self.operand(u32::from(LLVM_MAJOR < 22))
    }
}

/// For each parameter, its variable in the debug information, or null. The C interface has this only from LLVM 22 on.
pub fn parameter_variables(function: inkwell::values::FunctionValue) -> Vec<llvm_sys::prelude::LLVMMetadataRef> {
    // SAFETY: each is a live parameter.
    function
        .get_param_iter()
        .map(|parameter| unsafe { super::ffi::adjoin_variable_of(parameter.as_value_ref()) })
        .collect()
}
