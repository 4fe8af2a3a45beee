//! The types that a function's source gave its parameters, from debug information.

use std::{ptr, slice};

use inkwell::values::{AsValueRef, FunctionValue};
use llvm_sys::core::{LLVMGetMDNodeNumOperands, LLVMGetMDNodeOperands, LLVMGetTypeContext, LLVMMetadataAsValue};
use llvm_sys::core::{LLVMTypeOf, LLVMValueAsMetadata};
use llvm_sys::debuginfo::LLVMMetadataKind::{LLVMDIBasicTypeMetadataKind, LLVMDIDerivedTypeMetadataKind};
use llvm_sys::debuginfo::{LLVMDITypeGetName, LLVMDITypeGetSizeInBits, LLVMGetDINodeTag};
use llvm_sys::debuginfo::{LLVMGetMetadataKind, LLVMGetSubprogram};
use llvm_sys::prelude::{LLVMContextRef, LLVMMetadataRef};

/// Operands of a subprogram, of its type, and of a derived type. A type's size and offset come before the last two.
const SIGNATURE: usize = 4;
const TYPES: usize = 5;
const BASE_TYPE: usize = 5;
/// DWARF's tags for pointers and the two kinds of reference.
const POINTER_TAGS: [u16; 3] = [0x0f, 0x10, 0x42];

/// A built-in type, with its typedefs and qualifiers taken off.
pub(crate) struct BasicType {
    pub name: String,
    pub bits: u32,
    /// How many pointers and references lead to it.
    pub indirections: usize,
}

#[derive(Clone, Copy)]
struct Node(LLVMContextRef, LLVMMetadataRef);

impl Node {
    fn operands(self) -> Vec<Option<Self>> {
        // SAFETY: the node is live and is an `MDNode`, and the vector has room for its operands.
        unsafe {
            let node = LLVMMetadataAsValue(self.0, self.1);
            let mut operands = vec![ptr::null_mut(); LLVMGetMDNodeNumOperands(node) as usize];
            LLVMGetMDNodeOperands(node, operands.as_mut_ptr());
            operands.into_iter().map(|at| (!at.is_null()).then(|| Self(self.0, LLVMValueAsMetadata(at)))).collect()
        }
    }

    fn operand(self, index: usize) -> Option<Self> {
        *self.operands().get(index)?
    }

    fn basic_type(mut self) -> Option<BasicType> {
        let mut indirections = 0;
        // A chain this long is a cycle, in IR that no compiler wrote.
        for _ in 0..64 {
            // SAFETY: the node is live, and each query follows a test of its kind. The name has the length given.
            unsafe {
                match LLVMGetMetadataKind(self.1) {
                    LLVMDIDerivedTypeMetadataKind => {
                        indirections += usize::from(POINTER_TAGS.contains(&LLVMGetDINodeTag(self.1)));
                    }
                    LLVMDIBasicTypeMetadataKind => {
                        let mut length = 0;
                        let start = ptr::NonNull::new(LLVMDITypeGetName(self.1, &mut length).cast_mut())?;
                        let name = String::from_utf8_lossy(slice::from_raw_parts(start.as_ptr().cast(), length)).into();
                        return Some(BasicType { name, bits: LLVMDITypeGetSizeInBits(self.1) as u32, indirections });
                    }
                    _ => return None,
                }
            }
            self = self.operand(BASE_TYPE)?;
        }
        None
    }
}

/// The result, and then each parameter of the source. Empty if the compiler kept only line tables, or nothing.
pub(crate) fn source_types(function: FunctionValue) -> Vec<Option<BasicType>> {
    let raw = function.as_value_ref();
    // SAFETY: the function is live.
    let (context, subprogram) = unsafe { (LLVMGetTypeContext(LLVMTypeOf(raw)), LLVMGetSubprogram(raw)) };
    let subprogram = (!subprogram.is_null()).then_some(Node(context, subprogram));
    let types = subprogram.and_then(|node| node.operand(SIGNATURE)?.operand(TYPES));
    types.map_or(Vec::new(), Node::operands).into_iter().map(|node| node?.basic_type()).collect()
}
