//! What a function's source said of its parameters, from debug information.

use std::path::PathBuf;
use std::{ptr, slice};

use adjoin_passes::TYPE_OPERANDS;
use inkwell::llvm_sys::core::{LLVMGetDebugLocDirectory, LLVMGetMDString};
use inkwell::llvm_sys::core::{
    LLVMGetMDNodeNumOperands, LLVMGetMDNodeOperands, LLVMGetTypeContext, LLVMMetadataAsValue,
};
use inkwell::llvm_sys::core::{LLVMTypeOf, LLVMValueAsMetadata};
use inkwell::llvm_sys::debuginfo::LLVMMetadataKind::{
    LLVMDIBasicTypeMetadataKind, LLVMDICompositeTypeMetadataKind, LLVMDIDerivedTypeMetadataKind,
};
use inkwell::llvm_sys::debuginfo::{LLVMDITypeGetName, LLVMDITypeGetSizeInBits, LLVMGetDINodeTag};
use inkwell::llvm_sys::debuginfo::{LLVMGetMetadataKind, LLVMGetSubprogram};
use inkwell::llvm_sys::prelude::{LLVMContextRef, LLVMMetadataRef};
use inkwell::module::Module;
use inkwell::values::{AsValueRef, FunctionValue};

/// Operands of a subprogram, of its type, and of a derived type.
const SIGNATURE: usize = 4;
const TYPES: usize = TYPE_OPERANDS;
const BASE_TYPE: usize = TYPE_OPERANDS;
/// Operands of a variable, and then of an array's type: its dimensions, and what a descriptor says of it.
const NAME: usize = 1;
const TYPE: usize = 3;
const DIMENSIONS: usize = TYPE_OPERANDS + 1;
const DATA: usize = TYPE_OPERANDS + 6;
const ASSOCIATED_AND_ALLOCATED: [usize; 2] = [DATA + 1, DATA + 2];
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

    fn text(self) -> Option<String> {
        let mut length = 0;
        // SAFETY: the node is live, and LLVM gives null for one that is no string, and otherwise its length.
        unsafe {
            let start =
                ptr::NonNull::new(LLVMGetMDString(LLVMMetadataAsValue(self.0, self.1), &mut length).cast_mut())?;
            Some(String::from_utf8_lossy(slice::from_raw_parts(start.as_ptr().cast(), length as usize)).into())
        }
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

/// For each parameter, the first variable of the function's own that is said to be it, or to be behind it.
fn variables(function: FunctionValue) -> Vec<Option<Node>> {
    // SAFETY: the function is live.
    let context = unsafe { LLVMGetTypeContext(LLVMTypeOf(function.as_value_ref())) };
    let variables = adjoin_passes::parameter_variables(function).into_iter();
    variables.map(|variable| (!variable.is_null()).then_some(Node(context, variable))).collect()
}

/// flang names no value of the IR.
pub(crate) fn name_parameters(module: &Module) {
    // An intrinsic may take metadata, which inkwell cannot give as a parameter.
    let defined = module.get_functions().filter(|&function| super::is_defined(function));
    for function in defined.filter(|function| function.get_param_iter().all(|at| at.get_name().is_empty())) {
        for (parameter, variable) in function.get_param_iter().zip(variables(function)) {
            parameter.set_name(&variable.and_then(|variable| variable.operand(NAME)?.text()).unwrap_or_default());
        }
    }
}

/// For each parameter that is a Fortran array of assumed shape, its rank and the type of its elements.
pub(crate) fn assumed_shapes(function: FunctionValue) -> Vec<Option<(usize, BasicType)>> {
    let shape = |variable: Option<Node>| {
        // SAFETY: the node is live.
        let is_array = |node: &Node| matches!(unsafe { LLVMGetMetadataKind(node.1) }, LLVMDICompositeTypeMetadataKind);
        let array = variable?.operand(TYPE).filter(is_array)?;
        let is_assumed =
            array.operand(DATA).is_some() && ASSOCIATED_AND_ALLOCATED.iter().all(|&at| array.operand(at).is_none());
        is_assumed
            .then(|| Some((array.operand(DIMENSIONS)?.operands().len(), array.operand(BASE_TYPE)?.basic_type()?)))?
    };
    variables(function).into_iter().map(shape).collect()
}

pub(crate) fn source_folders(module: &Module) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for function in module.get_functions() {
        let mut length = 0;
        // SAFETY: the function is live, and LLVM gives null, or the text with its length.
        let folder = unsafe {
            let start = LLVMGetDebugLocDirectory(function.as_value_ref(), &mut length);
            (length > 0)
                .then(|| PathBuf::from(&*String::from_utf8_lossy(slice::from_raw_parts(start.cast(), length as usize))))
        };
        folders.extend(folder.filter(|folder| !folders.contains(folder)));
    }
    folders
}
