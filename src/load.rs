//! Makes a module of files or of text.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use inkwell::context::Context;

use crate::error::{Error, Result};
use crate::libraries;
use crate::llvm::{self, OwnedModule};
use crate::module::Module;
use crate::source::{self, Language};
use crate::text::decode_text;

const GIVE_SOURCE: &str = "give it C, C++, CUDA, Fortran or LLVM IR";
const INCLUDE_IT: &str = "give it a source file that includes this one";
const AS_POINT: &str = "name it in --at, after the file that has the function";

/// Extensions, what they stand for, and what to do instead.
const OTHER_KINDS: [(&str, &str, &str); 9] = [
    ("h hh hpp hxx cuh inc", "a header", INCLUDE_IT),
    ("rs", "Rust source", "use the adjoin-grad crate, or give it the output of `rustc --emit=llvm-ir`"),
    ("py ipynb", "Python", "the Python package differentiates functions in C, C++, Rust and Fortran"),
    ("jl go java js m r swift zig", "source in another language", GIVE_SOURCE),
    ("s asm ptx cubin wasm", "assembly or machine code", "give the source, or compile that with -emit-llvm"),
    ("a rlib", "an archive", "build it with -flto, so that it holds IR, or give its sources"),
    ("mod", "a compiled Fortran module", "give its source"),
    ("json npy npz csv", "data", AS_POINT),
    ("gz zip xz zst bz2 tar", "a packed file", "unpack it first"),
];

/// Says what a file is instead, if it is no IR and its name tells.
fn explained(error: Error, path: &Path) -> Error {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let row = OTHER_KINDS.iter().find(|row| row.0.split(' ').any(|known| known == extension));
    match (error, row) {
        (Error::Malformed { name, .. }, Some(&(_, kind, advice))) => Error::WrongKind { name, kind, advice },
        (error, _) => error,
    }
}

impl Module {
    /// Loads textual IR or bitcode, or compiles a file whose extension names a [`Language`].
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::load_with_flags(path, &[])
    }

    /// Like [`load`](Self::load), with more flags for the compiler if one runs, such as `-I` or `-D`, and for the
    /// linker, such as `-l`.
    pub fn load_with_flags(path: impl AsRef<Path>, flags: &[OsString]) -> Result<Self> {
        Self::load_all(&[path.as_ref().to_owned()], flags)
    }

    /// Joins several files, which may be of different languages. A Fortran module comes before its users. After the
    /// first, they may be libraries or objects, which code is linked with when it runs or becomes a shared library.
    /// A static library that was built with `-flto` counts as its IR.
    pub fn load_all(paths: &[PathBuf], flags: &[OsString]) -> Result<Self> {
        let (mut link_flags, flags) = libraries::split_flags(flags);
        let scratch = tempfile::tempdir().map_err(Error::Scratch)?;
        let (mut parts, mut files_read) = (Vec::new(), paths.to_vec());
        for path in paths {
            let unreadable = |source| Error::Read { path: path.clone(), source };
            fs::File::open(path).map_err(unreadable)?;
            if let Some(language) = Language::of(path) {
                let (bitcode, included) = source::compile_file(path, language, &flags, scratch.path())?;
                parts.push((path, bitcode));
                files_read.extend(included);
                continue;
            }
            let bytes = fs::read(path).map_err(unreadable)?;
            let (members, has_others) = libraries::bitcode_members(&bytes).map_err(unreadable)?;
            let is_all_bitcode = !members.is_empty() && !has_others;
            parts.extend(members.into_iter().map(|bitcode| (path, bitcode)));
            if is_all_bitcode {
                continue;
            }
            if !parts.is_empty() && libraries::is_machine_code(&bytes) {
                link_flags.insert(0, std::path::absolute(path).map_err(unreadable)?.into());
            } else {
                parts.push((path, decode_text(&bytes).to_vec()));
            }
        }
        let ir = OwnedModule::try_new(Context::create(), |context| {
            let mut parsed = parts.iter().map(|(path, bytes)| {
                let name = path.display().to_string();
                llvm::parse(context, bytes, &name).map(|part| (name, part)).map_err(|error| explained(error, path))
            });
            let (_, whole) = parsed.next().unwrap_or_else(|| Ok((String::new(), context.create_module(""))))?;
            for part in parsed {
                let (name, part) = part?;
                llvm::join(&whole, part).map_err(|message| Error::Unlinkable { name, message })?;
            }
            Ok::<_, Error>(whole)
        })?;
        let mut module = Self::new(ir, paths.iter().any(|path| Language::of(path).is_some()), files_read);
        module.link_flags = link_flags;
        Ok(module)
    }

    /// Compiles source text.
    pub fn from_source(text: &str, language: Language) -> Result<Self> {
        Self::parse(&source::compile_text(text, language)?, "source", true)
    }

    /// Reads textual IR or bitcode, of this build's LLVM or an older one. `name` stands for it in messages.
    ///
    /// ```
    /// use adjoin::{Error, Module};
    ///
    /// let module = Module::from_ir("define double @same(double %x) { ret double %x }", "same.ll")?;
    /// assert_eq!(module.function("same")?.to_string(), "same(double x)");
    /// assert!(matches!(Module::from_ir("define", "cut.ll"), Err(Error::Malformed { .. })));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn from_ir(ir: impl AsRef<[u8]>, name: &str) -> Result<Self> {
        Self::parse(&decode_text(ir.as_ref()), name, false)
    }

    fn parse(bytes: &[u8], name: &str, is_from_source: bool) -> Result<Self> {
        let ir = OwnedModule::try_new(Context::create(), |context| llvm::parse(context, bytes, name))?;
        Ok(Self::new(ir, is_from_source, Vec::new()))
    }
}
