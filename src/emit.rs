//! Writes a module out, as IR or as machine code.

use std::ffi::{OsStr, OsString};
use std::fs;

use inkwell::module::{Linkage, Module as Ir};
use inkwell::targets::FileType;
use inkwell::values::GlobalValue;

use crate::error::{Error, Result};
use crate::gpu::{self, Gpu};
use crate::llvm::{self, Machine};
use crate::module::Module;
use crate::toolchain::{CLANG, FLANG, Tool};

/// A kind of output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Textual IR, left for a later tool to optimise.
    Ir,
    /// Bitcode, left for a later tool to optimise.
    Bitcode,
    /// Optimised assembly.
    Assembly,
    /// An optimised, position-independent object file.
    Object,
    /// An optimised shared library. Linking it takes clang, or flang for code that uses Fortran's runtime.
    SharedLibrary,
    /// An optimised WebAssembly module, from code for wasm32. It exports all that has external linkage, with `malloc`,
    /// `free` and its memory. Linking it takes clang, lld and WASI's C library.
    WebAssembly,
    /// Optimised PTX for device code, with what it needs of libdevice linked in.
    Ptx(Gpu),
}

impl Module {
    /// The contents of a file that holds the whole module, with its derivatives.
    ///
    /// ```
    /// use adjoin::{Format, Language, Module};
    ///
    /// let mut module = Module::from_source("double square(double x) { return x * x; }", Language::C)?;
    /// module.differentiate(&module.function("square")?.request())?;
    /// let ir = module.emit(Format::Ir)?;
    /// assert!(Module::from_ir(ir, "square.ll")?.function("square_grad").is_ok());
    /// # Ok::<(), adjoin::Error>(())
    /// ```
    pub fn emit(&self, format: Format) -> Result<Vec<u8>> {
        self.ir.with_dependent(|_, module| {
            let module = module.clone();
            let generate = |kind| {
                if gpu::is_device_code(&module) {
                    return Err(Error::DeviceCode);
                }
                let machine = Machine::for_module(&module)?;
                machine.run_passes(&module, "default<O3>")?;
                if matches!(format, Format::Assembly | Format::Object) {
                    self.let_originals_give_way(&module);
                }
                machine.generate(&module, kind)
            };
            if self.is_from_source {
                Machine::for_module(&module)?.run_passes(&module, "globaldce")?;
            }
            match format {
                Format::Ir => Ok(module.print_to_string().to_bytes().to_vec()),
                Format::Bitcode => Ok(module.write_bitcode_to_memory().as_slice().to_vec()),
                Format::Assembly => generate(FileType::Assembly),
                Format::Object => generate(FileType::Object),
                Format::SharedLibrary => link_shared(&generate(FileType::Object)?, &module, &self.link_flags),
                Format::WebAssembly => link_web_assembly(&generate(FileType::Object)?, &module, &self.link_flags),
                Format::Ptx(gpu) => gpu::require_assembles(gpu::write_ptx(&module, gpu)?, gpu),
            }
        })
    }

    /// The target that the code is for, as LLVM names it. IR may name none.
    pub fn triple(&self) -> String {
        self.ir.with_dependent(|_, module| triple(module))
    }

    /// Makes what was loaded weak, so that the object links beside the original's and beside others like it.
    ///
    /// A `static` variable cannot be shared so. A function that would then use another copy of one than a derivative
    /// does stays strong, and such a link fails. So does a variable that would be constructed twice.
    fn let_originals_give_way(&self, module: &Ir) {
        let name = |global: &GlobalValue| global.get_name().to_string_lossy().into_owned();
        let exported = llvm::definitions(module).filter(|global| global.get_linkage() == Linkage::External);
        let (originals, added): (Vec<_>, Vec<_>) =
            exported.partition(|global| self.loaded_symbols.contains(&name(global)));
        if added.is_empty() {
            return;
        }
        let is_private =
            |variable: &GlobalValue| matches!(variable.get_linkage(), Linkage::Internal | Linkage::Private);
        let mut private_state = llvm::variables_behind(&added);
        private_state.retain(is_private);
        let constructed = llvm::variables_behind(&Vec::from_iter(module.get_global("llvm.global_ctors")));
        for original in originals {
            let is_differentiated = self.differentiated.contains(&name(&original));
            let shares_state =
                || llvm::variables_behind(&[original]).iter().any(|variable| private_state.contains(variable));
            if !constructed.contains(&original) && (is_differentiated || private_state.is_empty() || !shares_state()) {
                original.set_linkage(Linkage::WeakODR);
            }
        }
    }
}

/// The routines of flang's runtime that a module calls.
pub(crate) fn fortran_routines(module: &Ir) -> Vec<String> {
    let declared = llvm::function_symbols(module).into_iter().filter(|&(_, function)| !llvm::is_defined(function));
    declared.map(|(symbol, _)| symbol).filter(|symbol| symbol.starts_with("_Fortran")).collect()
}

fn triple(module: &Ir) -> String {
    module.get_triple().as_str().to_string_lossy().into_owned()
}

fn link(tool: Tool, object: &[u8], module: &Ir, own_flags: &[&str], user_flags: &[OsString]) -> Result<Vec<u8>> {
    let scratch = tempfile::tempdir().map_err(Error::Scratch)?;
    let (input, output) = (scratch.path().join("module.o"), scratch.path().join("linked"));
    fs::write(&input, object).map_err(Error::Scratch)?;
    let target = format!("--target={}", triple(module));
    let is_foreign = !target.contains(std::env::consts::ARCH);
    let arguments =
        own_flags.iter().copied().chain(is_foreign.then_some(target.as_str())).chain(["-o"]).map(OsStr::new);
    tool.run(
        arguments.chain([output.as_os_str(), input.as_os_str()]).chain(user_flags.iter().map(OsString::as_os_str)),
    )?;
    fs::read(output).map_err(Error::Scratch)
}

pub(crate) fn link_shared(object: &[u8], module: &Ir, user_flags: &[OsString]) -> Result<Vec<u8>> {
    // IR that was compiled for a program addresses its own symbols directly, which needs -Bsymbolic.
    let mut flags = vec!["-shared", "-Wl,-Bsymbolic", "-Wl,--as-needed"];
    flags.extend(crate::openmp::is_used(module).then_some("-fopenmp"));
    if !fortran_routines(module).is_empty() {
        return link(FLANG, object, module, &flags, user_flags);
    }
    link(CLANG, object, module, &[&["--driver-mode=g++"], &flags[..]].concat(), user_flags)
}

fn link_web_assembly(object: &[u8], module: &Ir, user_flags: &[OsString]) -> Result<Vec<u8>> {
    // The linker's own 64 KiB is less than C programs expect. At the bottom of memory, an overflow traps.
    const STACK: [&str; 2] = ["-Wl,-z,stack-size=8388608", "-Wl,--stack-first"];
    if !triple(module).starts_with("wasm32") {
        return Err(Error::Target {
            triple: triple(module),
            message: "a WebAssembly module needs code for wasm32".to_owned(),
        });
    }
    let exported = llvm::definitions(module).filter(|global| global.get_linkage() == Linkage::External);
    let names = exported.map(|global| global.get_name().to_string_lossy().into_owned());
    let exports: Vec<_> =
        names.chain(["malloc".into(), "free".into()]).map(|name| format!("-Wl,--export={name}")).collect();
    let has_main =
        ["__main_void", "__main_argc_argv", "__original_main"].iter().any(|name| module.get_function(name).is_some());
    let mut flags = vec![if has_main { "-mexec-model=command" } else { "-mexec-model=reactor" }, "-Wl,--strip-debug"];
    flags.extend(STACK.into_iter().chain(exports.iter().map(String::as_str)));
    link(CLANG, object, module, &flags, user_flags)
}
