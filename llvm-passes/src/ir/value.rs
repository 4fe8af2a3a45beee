//! Values of any kind: constants, globals, arguments and instructions.

use std::ffi::{CStr, c_char};

use llvm_sys::LLVMLinkage::{LLVMInternalLinkage, LLVMPrivateLinkage};
use llvm_sys::LLVMValueKind::{
    *, {self},
};
use llvm_sys::core::*;
use llvm_sys::prelude::LLVMValueRef;

use super::{Function, Module, Op, Type, ffi, text_from};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Value(pub(super) LLVMValueRef);

pub(super) fn take_message(message: *mut c_char) -> String {
    // SAFETY: LLVM made this C string, and it is copied before it is freed, once.
    let text = unsafe { CStr::from_ptr(message) }.to_string_lossy().into_owned();
    // SAFETY: as above.
    unsafe { LLVMDisposeMessage(message) };
    text
}

impl Value {
    pub(super) fn maybe(raw: LLVMValueRef) -> Option<Value> {
        (!raw.is_null()).then_some(Value(raw))
    }

    fn kind(self) -> LLVMValueKind {
        // SAFETY: LLVM takes any live value here.
        unsafe { LLVMGetValueKind(self.0) }
    }

    pub fn ty(self) -> Type {
        // SAFETY: LLVM takes any live value here.
        Type(unsafe { LLVMTypeOf(self.0) })
    }

    pub fn name(self) -> String {
        let mut length = 0;
        // SAFETY: LLVM gives the text with its length, and it is copied at once.
        unsafe { text_from(LLVMGetValueName2(self.0, &mut length), length) }
    }

    pub fn set_name(self, name: &str) {
        // SAFETY: the text has that length, and LLVM copies it or is done with it on return.
        unsafe { LLVMSetValueName2(self.0, name.as_ptr().cast(), name.len()) }
    }

    pub fn is_instruction(self) -> bool {
        self.kind() == LLVMInstructionValueKind
    }

    pub fn is_argument(self) -> bool {
        self.kind() == LLVMArgumentValueKind
    }

    /// An instruction or an argument: a value that differs from call to call.
    pub fn is_local(self) -> bool {
        self.is_instruction() || self.is_argument()
    }

    pub fn is_constant(self) -> bool {
        // SAFETY: LLVM takes any live value here.
        unsafe { LLVMIsConstant(self.0) != 0 }
    }

    pub fn is_constant_expression(self) -> bool {
        self.kind() == LLVMConstantExprValueKind
    }

    /// A constant struct, array or vector whose members are operands.
    pub fn is_constant_aggregate(self) -> bool {
        matches!(self.kind(), LLVMConstantStructValueKind | LLVMConstantArrayValueKind | LLVMConstantVectorValueKind)
    }

    pub fn is_global_variable(self) -> bool {
        self.kind() == LLVMGlobalVariableValueKind
    }

    pub fn is_zero(self) -> bool {
        // SAFETY: its kind is tested first.
        self.is_constant() && unsafe { LLVMIsNull(self.0) != 0 }
    }

    pub fn is_undefined(self) -> bool {
        matches!(self.kind(), LLVMUndefValueValueKind | LLVMPoisonValueKind)
    }

    pub fn as_function(self) -> Option<Function> {
        (self.kind() == LLVMFunctionValueKind).then_some(Function(self))
    }

    /// The scalar that is in every lane of a constant.
    fn splat(self) -> Option<Value> {
        if !self.ty().is_vector() {
            return Some(self);
        }
        let first = self.element(0)?;
        (1..self.ty().lanes()).all(|lane| self.element(lane) == Some(first)).then_some(first)
    }

    pub fn as_integer(self) -> Option<i64> {
        let scalar = self.splat()?;
        if scalar.kind() != LLVMConstantIntValueKind {
            return None;
        }
        if scalar.ty().integer_bits()? <= 64 {
            // SAFETY: its kind is tested first.
            return Some(unsafe { LLVMConstIntGetSExtValue(scalar.0) });
        }
        scalar.to_string().rsplit(' ').next()?.parse().ok()
    }

    pub fn as_float(self) -> Option<f64> {
        let scalar = self.splat()?;
        // SAFETY: its kind is tested first.
        (scalar.kind() == LLVMConstantFPValueKind).then(|| unsafe { LLVMConstRealGetDouble(scalar.0, &mut 0) })
    }

    /// A member of a constant vector, array or struct.
    pub fn element(self, index: u32) -> Option<Value> {
        // SAFETY: its kind is tested first.
        self.is_constant().then(|| Value::maybe(unsafe { LLVMGetAggregateElement(self.0, index) })).flatten()
    }

    pub fn constant_bytes(self, module: Module) -> Option<Vec<u8>> {
        if !self.is_constant() {
            return None;
        }
        let mut bytes = vec![0; module.stored_size(self.ty()) as usize];
        // SAFETY: the buffer has the length that is given.
        unsafe { ffi::adjoin_constant_bytes(self.0, module.0, bytes.as_mut_ptr(), bytes.len()) }.then_some(bytes)
    }

    pub fn constant_vector(lanes: &[Value]) -> Value {
        // SAFETY: the slice has that many handles, which are transparent, and LLVM only reads it.
        Value(unsafe { LLVMConstVector(lanes.as_ptr().cast_mut().cast(), lanes.len() as u32) })
    }

    /// The text of a metadata string, or of the C string in a global.
    pub fn as_text(self) -> Option<String> {
        if self.is_global_variable() {
            let text = self.initializer().filter(|text| text.kind() == LLVMConstantDataArrayValueKind)?;
            // SAFETY: LLVM gives the text with its length, and it is copied at once.
            if unsafe { LLVMIsConstantString(text.0) } == 0 {
                return None;
            }
            let mut length = 0;
            // SAFETY: as above.
            let text = unsafe { text_from(LLVMGetAsString(text.0, &mut length), length) };
            return Some(text.trim_end_matches('\0').to_owned());
        }
        let mut length = 0;
        // SAFETY: as above.
        let start = unsafe { LLVMGetMDString(self.0, &mut length) };
        // SAFETY: as above.
        (!start.is_null()).then(|| unsafe { text_from(start, length as usize) })
    }

    pub fn operand_count(self) -> u32 {
        // SAFETY: its kind is tested first.
        if self.is_instruction() || self.is_constant() { unsafe { LLVMGetNumOperands(self.0) as u32 } } else { 0 }
    }

    pub fn operand(self, index: u32) -> Value {
        assert!(index < self.operand_count(), "no operand {index} in {self}");
        // SAFETY: the index is below the count.
        Value(unsafe { LLVMGetOperand(self.0, index) })
    }

    pub fn operands(self) -> impl Iterator<Item = Value> {
        // SAFETY: the index is below the count.
        (0..self.operand_count()).map(move |index| Value(unsafe { LLVMGetOperand(self.0, index) }))
    }

    pub fn set_operand(self, index: u32, value: Value) {
        assert!(index < self.operand_count(), "no operand {index} in {self}");
        // SAFETY: the index is below the count.
        unsafe { LLVMSetOperand(self.0, index, value.0) }
    }

    /// One entry for each use.
    pub fn users(self) -> Vec<Value> {
        // SAFETY: the list is not changed during the walk, which stops at null.
        let first = unsafe { LLVMGetFirstUse(self.0) };
        // SAFETY: as above.
        std::iter::successors(Some(first), |&at| (!at.is_null()).then(|| unsafe { LLVMGetNextUse(at) }))
            .take_while(|at| !at.is_null())
            // SAFETY: as above.
            .map(|at| Value(unsafe { LLVMGetUser(at) }))
            .collect()
    }

    pub fn is_used(self) -> bool {
        // SAFETY: LLVM takes any live value here.
        !unsafe { LLVMGetFirstUse(self.0) }.is_null()
    }

    pub fn replace_uses_with(self, other: Value) {
        assert_eq!(self.ty(), other.ty(), "{self} cannot be replaced with {other}");
        // SAFETY: both are live, and have one type.
        unsafe { LLVMReplaceAllUsesWith(self.0, other.0) }
    }

    pub fn without_casts(self) -> Value {
        // SAFETY: LLVM takes any live value here.
        Value(unsafe { ffi::adjoin_strip_casts(self.0) })
    }

    /// The allocation, argument or other source that a pointer is an offset from.
    pub fn underlying_object(self) -> Value {
        // SAFETY: LLVM takes any live value here.
        Value(unsafe { ffi::adjoin_underlying_object(self.0) })
    }

    /// For a function that the loader picks, the function that picks it.
    pub fn resolver(self) -> Option<Function> {
        // SAFETY: it is live.
        Value::maybe(unsafe { LLVMIsAGlobalIFunc(self.0) })?.operand(0).as_function()
    }

    /// For metadata that is an operand of a call.
    pub fn metadata_text(self) -> Option<String> {
        // SAFETY: it is live.
        let text = Value::maybe(unsafe { LLVMIsAMDString(self.0) })?;
        let mut length = 0;
        // SAFETY: LLVM gives the text with its length, and it is copied at once.
        Some(unsafe { super::text_from(LLVMGetMDString(text.0, &mut length), length as usize) })
    }

    pub fn aliasee(self) -> Option<Value> {
        // SAFETY: its kind is tested first.
        (self.kind() == LLVMGlobalAliasValueKind).then(|| Value(unsafe { LLVMAliasGetAliasee(self.0) }))
    }

    pub fn initializer(self) -> Option<Value> {
        // SAFETY: its kind is tested first.
        self.is_global_variable().then(|| Value::maybe(unsafe { LLVMGetInitializer(self.0) })).flatten()
    }

    /// What a global holds, or the signature of a function.
    pub fn content_type(self) -> Type {
        // SAFETY: it is live, and its kind is checked.
        Type(unsafe { LLVMGlobalGetValueType(self.raw_global()) })
    }

    pub fn is_read_only_global(self) -> bool {
        // SAFETY: its kind is tested first.
        self.is_global_variable() && unsafe { LLVMIsGlobalConstant(self.0) != 0 }
    }

    /// The module of a global.
    pub fn parent_module(self) -> Module {
        assert!(self.is_global_variable(), "{self} is no global");
        // SAFETY: its kind is tested first.
        Module(unsafe { LLVMGetGlobalParent(self.0) })
    }

    pub fn is_thread_local(self) -> bool {
        // SAFETY: its kind is tested first.
        self.is_global_variable() && unsafe { LLVMIsThreadLocal(self.0) != 0 }
    }

    /// Whether other modules cannot name this global.
    pub fn is_internal(self) -> bool {
        // SAFETY: it is live, and its kind is checked.
        matches!(unsafe { LLVMGetLinkage(self.raw_global()) }, LLVMInternalLinkage | LLVMPrivateLinkage)
    }

    /// Marks an internal variable that holds a pointer as constant, if all that uses it is a plain load.
    pub fn fix_if_never_written(self) {
        let is_load = |user: &Value| user.op() == Op::Load && user.is_plain_access();
        if self.is_internal()
            && self.initializer().is_some()
            && self.content_type().is_pointer()
            && self.users().iter().all(is_load)
        {
            // SAFETY: it has an initialiser, so it is a variable.
            unsafe {
                if LLVMIsExternallyInitialized(self.0) == 0 {
                    LLVMSetGlobalConstant(self.0, 1);
                }
            }
        }
    }

    /// Keeps optimisations from removing a global or assuming what it holds.
    pub fn protect_global(self) {
        if self.initializer().is_some() {
            // SAFETY: its kind is tested first.
            unsafe { LLVMSetGlobalConstant(self.0, 0) };
            // SAFETY: as above.
            unsafe { LLVMSetExternallyInitialized(self.0, 1) };
        }
        self.keep_global();
    }

    pub fn keep_global(self) {
        // SAFETY: it is live, and its kind is checked.
        unsafe { ffi::adjoin_keep_global(self.raw_global()) }
    }

    pub fn alignment(self) -> u64 {
        // SAFETY: LLVM tests the kind itself, and callers pass only what has an alignment.
        u64::from(unsafe { LLVMGetAlignment(self.0) })
    }

    pub fn set_alignment(self, bytes: u64) {
        // SAFETY: LLVM tests the kind itself, and callers pass only what has an alignment.
        unsafe { LLVMSetAlignment(self.0, bytes as u32) }
    }
}

impl std::fmt::Display for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        // SAFETY: LLVM takes any live value here.
        f.write_str(take_message(unsafe { LLVMPrintValueToString(self.0) }).trim())
    }
}

pub fn types_of<'a>(values: impl IntoIterator<Item = &'a Value>) -> Vec<Type> {
    values.into_iter().map(|value| value.ty()).collect()
}
