//! What differs between the versions of LLVM. `bridge/versions.h` has the rest.

use std::ffi::c_void;

use super::{Op, Value};

/// The version of LLVM that this build is for.
pub const LLVM_MAJOR: u32 = match u32::from_str_radix(env!("ADJOIN_LLVM_MAJOR"), 10) {
    Ok(major) => major,
    Err(_) => panic!("the build script gives a number"),
};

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
