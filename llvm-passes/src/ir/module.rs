//! Modules: their globals, data layout and metadata.

use std::ffi::CStr;

use llvm_sys::bit_reader::LLVMGetBitcodeModuleInContext2;
use llvm_sys::comdat::{LLVMGetOrInsertComdat, LLVMSetComdat};
use llvm_sys::core::*;
use llvm_sys::linker::LLVMLinkModules2;
use llvm_sys::prelude::{LLVMContextRef, LLVMMetadataRef, LLVMModuleRef};
use llvm_sys::target::*;
use llvm_sys::{LLVMLinkage, LLVMUnnamedAddr};

use super::{Function, Type, Value, c_string, ffi, types_of};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Module(pub(super) LLVMModuleRef);

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Metadata(pub(super) LLVMMetadataRef);

/// The source name of a C++ or Rust symbol, without Rust's hash. Other names come back unchanged.
pub fn demangle(symbol: &str) -> String {
    let has_rust_hash = symbol.rsplit_once("17h").is_some_and(|(_, hash)| hash.get(16..17) == Some("E"));
    if (symbol.starts_with("_R") || has_rust_hash)
        && let Ok(name) = rustc_demangle::try_demangle(symbol)
    {
        return format!("{name:#}");
    }
    let mut name = String::new();
    // SAFETY: the context is the variable beside it, which outlives the call and has the type that the callback takes.
    unsafe { ffi::adjoin_demangle(c_string(symbol).as_ptr(), (&raw mut name).cast(), ffi::assign_text) };
    name
}

impl Module {
    pub fn of(module: &inkwell::module::Module) -> Module {
        Module(module.as_mut_ptr())
    }

    pub(super) fn context(self) -> LLVMContextRef {
        // SAFETY: the module and its context are live.
        unsafe { LLVMGetModuleContext(self.0) }
    }

    pub fn triple(self) -> String {
        // SAFETY: LLVM gives the text with its length, and it is copied at once.
        unsafe { CStr::from_ptr(LLVMGetTarget(self.0)) }.to_string_lossy().into_owned()
    }

    pub fn void(self) -> Type {
        // SAFETY: the module and its context are live.
        Type(unsafe { LLVMVoidTypeInContext(self.context()) })
    }

    pub fn pointer(self) -> Type {
        // SAFETY: the module and its context are live.
        Type(unsafe { LLVMPointerTypeInContext(self.context(), 0) })
    }

    pub fn integer(self, bits: u32) -> Type {
        // SAFETY: the module and its context are live.
        Type(unsafe { LLVMIntTypeInContext(self.context(), bits) })
    }

    pub fn structure(self, members: &[Type]) -> Type {
        let count = members.len() as u32;
        // SAFETY: the slice has that many handles, which are transparent, and LLVM only reads it.
        Type(unsafe { LLVMStructTypeInContext(self.context(), members.as_ptr().cast_mut().cast(), count, 0) })
    }

    /// A struct with a member for each value.
    pub fn structure_for<'a>(self, values: impl IntoIterator<Item = &'a Value>) -> Type {
        self.structure(&types_of(values))
    }

    /// C's `size_t`.
    pub fn size_type(self) -> Type {
        self.integer(8 * self.size(self.pointer()) as u32)
    }

    /// A 64-bit constant.
    pub fn word(self, value: u64) -> Value {
        self.integer(64).integer(value as i64)
    }

    /// The bytes that a value occupies in an array.
    pub fn size(self, ty: Type) -> u64 {
        // SAFETY: the module and its context are live.
        if ty.is_sized() { unsafe { LLVMABISizeOfType(LLVMGetModuleDataLayout(self.0), ty.0) } } else { 0 }
    }

    /// The bytes that a store writes.
    pub fn stored_size(self, ty: Type) -> u64 {
        // SAFETY: the module and its context are live.
        if ty.is_sized() { unsafe { LLVMStoreSizeOfType(LLVMGetModuleDataLayout(self.0), ty.0) } } else { 0 }
    }

    pub fn alignment(self, ty: Type) -> u64 {
        // SAFETY: callers ask only about a sized type.
        u64::from(unsafe { LLVMABIAlignmentOfType(LLVMGetModuleDataLayout(self.0), ty.0) })
    }

    pub fn member_offset(self, ty: Type, index: u32) -> u64 {
        if ty.is_struct() {
            // SAFETY: callers ask only for a member that the aggregate has.
            unsafe { LLVMOffsetOfElement(LLVMGetModuleDataLayout(self.0), ty.0, index) }
        } else {
            u64::from(index) * self.size(ty.member(0))
        }
    }

    /// The members of a type that are not aggregates, with their offsets.
    pub fn leaves(self, ty: Type) -> Vec<(u64, Type)> {
        if !ty.is_aggregate() {
            return vec![(0, ty)];
        }
        let within = |index| {
            let start = self.member_offset(ty, index);
            self.leaves(ty.member(index)).into_iter().map(move |(offset, leaf)| (start + offset, leaf))
        };
        (0..ty.member_count()).flat_map(within).collect()
    }

    pub fn holds_floats(self, ty: Type) -> bool {
        self.leaves(ty).iter().any(|(_, leaf)| leaf.float_kind().is_some())
    }

    /// The integers that have the size and the lanes of a type.
    pub fn bits_of(self, ty: Type) -> Type {
        ty.with_scalar(self.integer(8 * self.size(ty.scalar()) as u32))
    }

    pub fn function(self, name: &str) -> Option<Function> {
        // SAFETY: the module and its context are live.
        Value::maybe(unsafe { LLVMGetNamedFunction(self.0, c_string(name).as_ptr()) }).map(Function)
    }

    pub fn functions(self) -> Vec<Function> {
        // SAFETY: the list is not changed during the walk, which stops at null.
        let first = Value::maybe(unsafe { LLVMGetFirstFunction(self.0) });
        // SAFETY: as above.
        std::iter::successors(first, |at| Value::maybe(unsafe { LLVMGetNextFunction(at.0) })).map(Function).collect()
    }

    pub fn globals(self) -> Vec<Value> {
        // SAFETY: the list is not changed during the walk, which stops at null.
        let first = Value::maybe(unsafe { LLVMGetFirstGlobal(self.0) });
        // SAFETY: as above.
        std::iter::successors(first, |at| Value::maybe(unsafe { LLVMGetNextGlobal(at.0) })).collect()
    }

    /// An external function. A name that is taken gets a suffix.
    pub fn add_function(self, name: &str, signature: Type) -> Function {
        // SAFETY: the module and its context are live.
        Function(Value(unsafe { LLVMAddFunction(self.0, c_string(name).as_ptr(), signature.0) }))
    }

    /// The same, for one that only this module calls.
    pub fn add_internal(self, name: &str, signature: Type) -> Function {
        let function = self.add_function(name, signature);
        function.make_internal();
        function
    }

    pub fn declare(self, name: &str, signature: Type) -> Function {
        self.function(name).unwrap_or_else(|| self.add_function(name, signature))
    }

    pub fn intrinsic(self, name: &str, overloads: &[Type]) -> Function {
        // SAFETY: the name has that length, and the overloads are transparent handles.
        let id = unsafe { LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len()) };
        assert_ne!(id, 0, "{name} is no intrinsic");
        let types = overloads.as_ptr().cast_mut().cast();
        // SAFETY: as above.
        Function(Value(unsafe { LLVMGetIntrinsicDeclaration(self.0, id, types, overloads.len()) }))
    }

    /// A read-only global that holds the bytes and then a zero.
    pub fn add_bytes(self, bytes: &[u8]) -> Value {
        // SAFETY: the text has that length, and LLVM copies it or is done with it on return.
        unsafe {
            let text = LLVMConstStringInContext2(self.context(), bytes.as_ptr().cast(), bytes.len(), 0);
            let global = LLVMAddGlobal(self.0, LLVMTypeOf(text), c"adjoin.bytes".as_ptr());
            LLVMSetInitializer(global, text);
            LLVMSetGlobalConstant(global, 1);
            LLVMSetLinkage(global, LLVMLinkage::LLVMPrivateLinkage);
            LLVMSetUnnamedAddress(global, LLVMUnnamedAddr::LLVMGlobalUnnamedAddr);
            Value(global)
        }
    }

    /// An internal global that holds the addresses.
    pub fn add_list(self, name: &str, addresses: &[Value]) -> Value {
        // SAFETY: the slice has that many handles, which are transparent, and LLVM only reads it.
        unsafe {
            let list = LLVMConstArray2(self.pointer().0, addresses.as_ptr().cast_mut().cast(), addresses.len() as u64);
            let global = LLVMAddGlobal(self.0, LLVMTypeOf(list), c_string(name).as_ptr());
            LLVMSetInitializer(global, list);
            LLVMSetLinkage(global, LLVMLinkage::LLVMInternalLinkage);
            Value(global)
        }
    }

    /// An internal variable of which each thread has its own, and which starts as zero.
    pub fn thread_variable(self, name: &str, ty: Type) -> Value {
        self.global(name).unwrap_or_else(|| {
            // SAFETY: the module and the type are live, and LLVM copies the name.
            unsafe {
                let global = LLVMAddGlobal(self.0, ty.0, c_string(name).as_ptr());
                LLVMSetInitializer(global, ty.zero().0);
                LLVMSetLinkage(global, LLVMLinkage::LLVMInternalLinkage);
                LLVMSetThreadLocal(global, 1);
                Value(global)
            }
        })
    }

    /// Links in the definitions from some bitcode that this module declares, and what they use.
    /// Every module may hold a copy of them, and the final link keeps one.
    pub fn link_declared(self, bitcode: &'static [u8]) -> Result<(), String> {
        let mut library = Module(std::ptr::null_mut());
        // SAFETY: the bitcode outlives the reader, and the linker takes the module that was read.
        unsafe {
            let buffer = LLVMCreateMemoryBufferWithMemoryRange(bitcode.as_ptr().cast(), bitcode.len(), c"".as_ptr(), 0);
            if LLVMGetBitcodeModuleInContext2(self.context(), buffer, &mut library.0) != 0 {
                return Err("the runtime's bitcode cannot be read".to_owned());
            }
            LLVMSetTarget(library.0, LLVMGetTarget(self.0));
            LLVMSetDataLayout(library.0, LLVMGetDataLayoutStr(self.0));
            ffi::adjoin_forget_module_flags(library.0);
        }
        let mut shared = Vec::new();
        for global in library.functions().into_iter().map(Function::value).chain(library.globals()) {
            if let Some(function) = global.as_function() {
                for key in ["target-cpu", "target-features", "tune-cpu"].iter() {
                    function.remove_attribute(key);
                }
            }
            // SAFETY: as above.
            if unsafe { LLVMIsDeclaration(global.0) } == 0 && !global.is_internal() {
                // SAFETY: as above.
                unsafe { LLVMSetLinkage(global.0, LLVMLinkage::LLVMLinkOnceODRLinkage) };
                shared.push(c_string(&global.name()));
            }
        }
        // SAFETY: as above.
        if unsafe { LLVMLinkModules2(self.0, library.0) } != 0 {
            return Err("the runtime cannot be linked into this module".to_owned());
        }
        if !self.triple().contains("apple") {
            for name in shared {
                let found =
                    // SAFETY: as above.
                    unsafe { [LLVMGetNamedFunction(self.0, name.as_ptr()), LLVMGetNamedGlobal(self.0, name.as_ptr())] };
                for global in found.into_iter().filter(|&global| !global.is_null()) {
                    // SAFETY: as above.
                    if unsafe { LLVMGetLinkage(global) } == LLVMLinkage::LLVMLinkOnceODRLinkage {
                        // SAFETY: as above.
                        unsafe { LLVMSetComdat(global, LLVMGetOrInsertComdat(self.0, name.as_ptr())) };
                    }
                }
            }
        }
        Ok(())
    }

    pub fn global(self, name: &str) -> Option<Value> {
        // SAFETY: the module and its context are live.
        Value::maybe(unsafe { LLVMGetNamedGlobal(self.0, c_string(name).as_ptr()) })
    }

    pub fn metadata_list(self, members: &[Metadata]) -> Metadata {
        // SAFETY: the slice has that many handles, which are transparent, and LLVM only reads it.
        Metadata(unsafe { LLVMMDNodeInContext2(self.context(), members.as_ptr().cast_mut().cast(), members.len()) })
    }

    /// A TBAA tag that names a type, in a tree of its own so that it rules out no aliasing.
    pub fn type_label(self, name: &str) -> Metadata {
        // SAFETY: the module and its context are live.
        let zero = Metadata(unsafe { LLVMValueAsMetadata(self.word(0).0) });
        let root = self.metadata_list(&[self.metadata_text(name)]);
        let ty = self.metadata_list(&[self.metadata_text(name), root, zero]);
        self.metadata_list(&[ty, ty, zero])
    }

    pub fn metadata_text(self, text: &str) -> Metadata {
        // SAFETY: the text has that length, and LLVM copies it or is done with it on return.
        Metadata(unsafe { LLVMMDStringInContext2(self.context(), text.as_ptr().cast(), text.len()) })
    }
}
