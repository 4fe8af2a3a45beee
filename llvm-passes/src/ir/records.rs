//! The struct types that a front end has named. Optimised code keeps few of them.

use llvm_sys::core::{LLVMGetGEPSourceElementType, LLVMGetStructName};

use super::{Op, Type, Value};

impl Value {
    /// The struct that a variable is, or that an address is computed within. A union has no layout to tell.
    pub fn record_type(self) -> Option<Type> {
        let ty = match self.op() {
            // SAFETY: its kind is tested first.
            Op::Gep => Type(unsafe { LLVMGetGEPSourceElementType(self.0) }),
            Op::Alloca => self.allocated_type(),
            _ => return None,
        };
        // SAFETY: as above.
        let name = ty.is_struct().then(|| unsafe { LLVMGetStructName(ty.0) }).filter(|name| !name.is_null())?;
        // SAFETY: as above.
        (!unsafe { std::ffi::CStr::from_ptr(name) }.to_bytes().starts_with(b"union.")).then_some(ty)
    }
}
