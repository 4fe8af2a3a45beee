//! Adds C code around a function of a module.

use inkwell::module::Linkage;

use crate::error::{Error, Result};
use crate::llvm;
use crate::module::Module;
use crate::source::{self, Language};

/// What a wrapper calls the function.
const WRAPPED: &str = "adjoin_wrapped";

impl Module {
    /// Joins C source to the module, in which `adjoin_wrapped` is the function of that name, even if it is static.
    pub fn wrap(&mut self, function: &str, source: &str) -> Result<()> {
        let (symbol, bitcode) = (self.function(function)?.symbol, source::compile_text(source, Language::C)?);
        self.ir.with_dependent(|context, module| {
            let wrapper = llvm::parse(context, &bitcode, "wrapper")?;
            let inner = module.get_function(&symbol).expect("it was just found");
            inner.set_linkage(Linkage::External);
            if let Some(declared) = wrapper.get_function(WRAPPED) {
                declared.as_global_value().set_name(&symbol);
            }
            for outer in wrapper.get_functions().filter(|&outer| llvm::is_defined(outer)) {
                llvm::copy_machine(inner, outer);
            }
            wrapper.strip_debug_info();
            llvm::join(module, wrapper).map_err(|message| Error::Unlinkable { name: "a wrapper".to_owned(), message })
        })
    }
}
