//! Types, and the constants made from them.

use llvm_sys::LLVMTypeKind::{
    *, {self},
};
use llvm_sys::core::*;
use llvm_sys::prelude::LLVMTypeRef;

use super::{Module, Value, c_string, ffi};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Type(pub(super) LLVMTypeRef);

/// A floating-point format. The order is shared with the runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum FloatKind {
    Half,
    BFloat,
    Float,
    Double,
    Extended,
    Quad,
}

impl FloatKind {
    pub const ALL: [Self; 6] = [Self::Half, Self::BFloat, Self::Float, Self::Double, Self::Extended, Self::Quad];

    /// The bytes that one value occupies in an array.
    pub fn width(self) -> u64 {
        match self {
            Self::Half | Self::BFloat => 2,
            Self::Float => 4,
            Self::Double => 8,
            Self::Extended | Self::Quad => 16,
        }
    }

    /// Stored bits of the fraction.
    pub fn fraction_bits(self) -> u32 {
        [10, 7, 23, 52, 63, 112][self as usize]
    }

    pub fn ty(self, module: Module) -> Type {
        let make = match self {
            Self::Half => LLVMHalfTypeInContext,
            Self::BFloat => LLVMBFloatTypeInContext,
            Self::Float => LLVMFloatTypeInContext,
            Self::Double => LLVMDoubleTypeInContext,
            Self::Extended => LLVMX86FP80TypeInContext,
            Self::Quad => LLVMFP128TypeInContext,
        };
        // SAFETY: the context is live.
        Type(unsafe { make(module.context()) })
    }
}

impl std::fmt::Display for FloatKind {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(["half", "bfloat", "float", "double", "x86_fp80", "fp128"][*self as usize])
    }
}

impl Type {
    fn kind(self) -> LLVMTypeKind {
        // SAFETY: LLVM takes any type here.
        unsafe { LLVMGetTypeKind(self.0) }
    }

    pub fn is_void(self) -> bool {
        self.kind() == LLVMVoidTypeKind
    }

    pub fn is_pointer(self) -> bool {
        self.kind() == LLVMPointerTypeKind
    }

    pub fn is_integer(self) -> bool {
        self.kind() == LLVMIntegerTypeKind
    }

    pub fn is_vector(self) -> bool {
        self.kind() == LLVMVectorTypeKind
    }

    /// Whether it is or holds a vector whose length the processor decides.
    pub fn is_scalable(self) -> bool {
        // SAFETY: LLVM takes any type here.
        unsafe { ffi::adjoin_is_scalable(self.0) }
    }

    pub fn is_struct(self) -> bool {
        self.kind() == LLVMStructTypeKind
    }

    pub fn is_aggregate(self) -> bool {
        matches!(self.kind(), LLVMStructTypeKind | LLVMArrayTypeKind)
    }

    pub fn is_sized(self) -> bool {
        // SAFETY: its kind is tested first.
        self.kind() != LLVMScalableVectorTypeKind && unsafe { LLVMTypeIsSized(self.0) != 0 }
    }

    /// The element of a vector, or else the type itself.
    pub fn scalar(self) -> Type {
        // SAFETY: its kind is tested first.
        if self.is_vector() { Type(unsafe { LLVMGetElementType(self.0) }) } else { self }
    }

    /// The length of a vector, or else one.
    pub fn lanes(self) -> u32 {
        // SAFETY: its kind is tested first.
        if self.is_vector() { unsafe { LLVMGetVectorSize(self.0) } } else { 1 }
    }

    /// The format of a float or of a vector of floats.
    pub fn float_kind(self) -> Option<FloatKind> {
        Some(match self.scalar().kind() {
            LLVMHalfTypeKind => FloatKind::Half,
            LLVMBFloatTypeKind => FloatKind::BFloat,
            LLVMFloatTypeKind => FloatKind::Float,
            LLVMDoubleTypeKind => FloatKind::Double,
            LLVMX86_FP80TypeKind => FloatKind::Extended,
            LLVMFP128TypeKind => FloatKind::Quad,
            _ => return None,
        })
    }

    /// The width of an integer or of a vector's integers.
    pub fn integer_bits(self) -> Option<u32> {
        // SAFETY: its kind is tested first.
        self.scalar().is_integer().then(|| unsafe { LLVMGetIntTypeWidth(self.scalar().0) })
    }

    /// How many members a struct or an array has.
    pub fn member_count(self) -> u32 {
        match self.kind() {
            // SAFETY: its kind is tested first.
            LLVMStructTypeKind => unsafe { LLVMCountStructElementTypes(self.0) },
            // SAFETY: as above.
            LLVMArrayTypeKind => unsafe { LLVMGetArrayLength2(self.0) as u32 },
            _ => 0,
        }
    }

    pub fn member(self, index: u32) -> Type {
        // SAFETY: callers ask only for a member that the aggregate has.
        Type(unsafe {
            if self.is_struct() { LLVMStructGetTypeAtIndex(self.0, index) } else { LLVMGetElementType(self.0) }
        })
    }

    pub fn vector(self, lanes: u32) -> Type {
        // SAFETY: LLVM takes any type here.
        Type(unsafe { LLVMVectorType(self.0, lanes) })
    }

    /// A vector, or the type itself for one lane.
    pub fn with_lanes(self, lanes: u32) -> Type {
        if lanes == 1 { self } else { self.vector(lanes) }
    }

    /// The given scalar, or a vector of it as long as this one.
    pub fn with_scalar(self, scalar: Type) -> Type {
        if self.is_vector() { scalar.vector(self.lanes()) } else { scalar }
    }

    pub fn array(self, length: u64) -> Type {
        // SAFETY: LLVM takes any type here.
        Type(unsafe { LLVMArrayType2(self.0, length) })
    }

    /// The type of a function that returns this one.
    pub fn function(self, parameters: &[Type]) -> Type {
        // SAFETY: the slice has that many handles, which are transparent, and LLVM only reads it.
        Type(unsafe { LLVMFunctionType(self.0, parameters.as_ptr().cast_mut().cast(), parameters.len() as u32, 0) })
    }

    pub fn result(self) -> Type {
        // SAFETY: a signature is a function type.
        Type(unsafe { LLVMGetReturnType(self.0) })
    }

    pub fn parameters(self) -> Vec<Type> {
        // SAFETY: the vector has room for them all, and handles are transparent.
        let mut types = vec![self; unsafe { LLVMCountParamTypes(self.0) } as usize];
        // SAFETY: as above.
        unsafe { LLVMGetParamTypes(self.0, types.as_mut_ptr().cast()) };
        types
    }

    pub fn is_variadic(self) -> bool {
        // SAFETY: a signature is a function type.
        unsafe { LLVMIsFunctionVarArg(self.0) != 0 }
    }

    pub fn zero(self) -> Value {
        // SAFETY: LLVM takes any type here.
        Value(unsafe { LLVMConstNull(self.0) })
    }

    pub fn poison(self) -> Value {
        // SAFETY: LLVM takes any type here.
        Value(unsafe { LLVMGetPoison(self.0) })
    }

    /// An integer, in every lane of a vector.
    pub fn integer(self, value: i64) -> Value {
        let bits = self.integer_bits().unwrap_or(64);
        let fitted = if bits < 64 { value as u64 & ((1 << bits) - 1) } else { value as u64 };
        // SAFETY: callers make an integer constant only of an integer type.
        let scalar = Value(unsafe { LLVMConstInt(self.scalar().0, fitted, i32::from(bits >= 64)) });
        if self.is_vector() { Value::constant_vector(&vec![scalar; self.lanes() as usize]) } else { scalar }
    }

    /// A float, in every lane of a vector.
    pub fn float(self, value: f64) -> Value {
        // SAFETY: callers make a float constant only of a float type.
        Value(unsafe { ffi::adjoin_float_constant(self.0, value) })
    }

    /// A float from more digits than a double holds.
    pub fn float_from(self, digits: &str) -> Value {
        // SAFETY: callers make a float constant only of a float type.
        Value(unsafe { ffi::adjoin_float_from_text(self.0, c_string(digits).as_ptr()) })
    }
}

impl std::fmt::Display for Type {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        // SAFETY: LLVM takes any type here.
        f.write_str(&super::value::take_message(unsafe { LLVMPrintTypeToString(self.0) }))
    }
}
