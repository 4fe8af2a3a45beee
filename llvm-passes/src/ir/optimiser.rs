//! LLVM's own optimisations.

use super::ffi::{
    Opaque, {self},
};
use super::{Function, Module, c_string};

/// Runs pipelines of function passes.
pub struct Optimiser(Opaque);

impl Optimiser {
    pub fn new(module: Module) -> Self {
        // SAFETY: the module is live, and LLVM gives a new object.
        Self(unsafe { ffi::adjoin_optimiser_new(module.0, true) })
    }

    /// For passes that should lower whatever a plain machine lacks.
    pub fn for_plain_machine(module: Module) -> Self {
        // SAFETY: the module is live, and LLVM gives a new object.
        Self(unsafe { ffi::adjoin_optimiser_new(module.0, false) })
    }

    pub fn run(&self, function: Function, pipeline: &str) {
        // SAFETY: the bridge's object is live until the drop.
        let parsed = unsafe { ffi::adjoin_optimiser_run(self.0, function.value().0, c_string(pipeline).as_ptr()) };
        assert!(parsed, "LLVM does not know the pipeline {pipeline}");
    }
}

impl Drop for Optimiser {
    fn drop(&mut self) {
        // SAFETY: this is its only owner.
        unsafe { ffi::adjoin_optimiser_free(self.0) }
    }
}
