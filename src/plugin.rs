//! The LLVM pass plugin. It must not use this package's library, which would link a second LLVM into the host.

#![no_main]

pub use adjoin_passes::plugin::llvmGetPassPluginInfo;
