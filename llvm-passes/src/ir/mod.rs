//! A safe, typed view of LLVM, and the engine's only `unsafe`.
//!
//! Handles are plain copies of LLVM's pointers. They are sound under one rule, which the rest of
//! the crate keeps: a handle is not used after what it names has been erased. That is what *live* means in the
//! `SAFETY` comments. LLVM also casts a value to the kind that it expects, which `kinds.rs` checks first. Operands
//! of the wrong type make invalid IR, which the verifier finds before any pass runs on it.
#![allow(unsafe_code)]

mod analyses;
mod atomics;
mod builder;
mod call;
pub mod cloning;
mod device;
mod ffi;
mod frames;
mod function;
mod host;
mod idioms;
mod instruction;
mod kinds;
mod library;
mod listing;
mod loops;
mod module;
mod optimiser;
mod records;
mod source;
mod streams;
mod target;
mod types;
mod value;
mod versions;

use std::ffi::{CString, c_char};

pub use analyses::Analyses;
pub use atomics::Update;
pub use builder::{Builder, FastMath};
pub use function::{Block, Function};
pub use host::{PluginInfo, Stage, host_major_version, plugin_path};
pub use instruction::Op;
pub use library::ModRef;
pub use llvm_sys::{LLVMIntPredicate as IntTest, LLVMRealPredicate as FloatTest};
pub use loops::Loop;
pub use module::{Metadata, Module, demangle};
pub use optimiser::Optimiser;
pub use source::{Frame, Location, scoped_fortran_name, shortened};
pub use streams::{Member, Stream, ordered_range};
pub use target::Target;
pub use types::{FloatKind, Type};
pub use value::{Value, types_of};
pub use versions::{LLVM_MAJOR, TYPE_OPERANDS, parameter_variables};

/// LLVM's names cannot hold a zero byte where the C API takes no length.
fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "")).unwrap_or_default()
}

/// # Safety
/// `start` is null, or points to `length` readable bytes.
unsafe fn text_from(start: *const c_char, length: usize) -> String {
    if start.is_null() {
        return String::new();
    }
    // SAFETY: the caller vouches for that many bytes.
    String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(start.cast(), length) }).into_owned()
}
