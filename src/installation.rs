//! What the library uses on this machine, found as it would find them for its own work.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::error::Result;
use crate::gpu::{self, Gpu};
use crate::toolchain::{CLANG, FLANG};

/// The major, minor and patch version of the LLVM that is loaded.
pub fn llvm_version() -> (u32, u32, u32) {
    inkwell::support::get_llvm_version()
}

/// The program that compiles C, C++ and CUDA sources. It may not exist.
pub fn clang() -> OsString {
    CLANG.program()
}

/// The program that compiles Fortran sources. It may not exist.
pub fn flang() -> OsString {
    FLANG.program()
}

/// CUDA's library of mathematical functions, which PTX needs.
pub fn libdevice() -> Result<PathBuf> {
    gpu::toolkit::libdevice()
}

/// CUDA's assembler, which reports a kernel's resources.
pub fn ptxas() -> Result<PathBuf> {
    gpu::toolkit::ptxas()
}

/// The architecture that PTX is written for, to run on the CUDA driver's first GPU.
pub fn gpu() -> Result<Gpu> {
    gpu::first_gpu().map(|(_, architecture)| architecture)
}
