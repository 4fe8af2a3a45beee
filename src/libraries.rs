//! The libraries that a module's code needs besides the process's own.

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{self, Path};

use inkwell::module::Module as Ir;
use tempfile::TempPath;

use crate::emit::fortran_routines;
use crate::error::{Error, Result};
use crate::llvm;
use crate::toolchain::{CLANG, FLANG};

pub(crate) fn is_machine_code(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x7fELF") || bytes.starts_with(b"!<arch>")
}

/// The members of a static library that are IR, and whether it has others. Any other file has none.
pub(crate) fn bitcode_members(bytes: &[u8]) -> io::Result<(Vec<Vec<u8>>, bool)> {
    let (mut archive, mut members, mut has_others) = (ar::Archive::new(bytes), Vec::new(), false);
    while let Some(entry) = bytes.starts_with(b"!<arch>").then(|| archive.next_entry()).flatten() {
        let mut member = Vec::new();
        entry?.read_to_end(&mut member)?;
        if member.starts_with(b"BC\xc0\xde") { members.push(member) } else { has_others = true }
    }
    Ok((members, has_others))
}

fn is_library(flag: &str) -> bool {
    !flag.starts_with('-') && ([".a", ".o", ".so"].iter().any(|ending| flag.ends_with(ending)) || flag.contains(".so."))
}

/// Gives the flags for the linker, and then those for the compiler.
pub(crate) fn split_flags(flags: &[OsString]) -> (Vec<OsString>, Vec<OsString>) {
    let (mut linker, mut compiler, mut flags) = (Vec::new(), Vec::new(), flags.iter().cloned());
    while let Some(mut flag) = flags.next() {
        if flag == "-l" || flag == "-L" {
            flag.push(flags.next().unwrap_or_default());
        }
        let text = flag.to_string_lossy().into_owned();
        let absolute = |name: &str| path::absolute(Path::new(name)).map_or(flag.clone(), OsString::from);
        if let Some(folder) = text.strip_prefix("-L") {
            // What is found there must be found again when it is loaded.
            linker.extend([flag.clone(), "-Xlinker".into(), "-rpath".into(), "-Xlinker".into(), absolute(folder)]);
        } else if is_library(&text) {
            linker.push(absolute(&text));
        } else if text.starts_with("-l") || text.starts_with("-Wl,") {
            linker.push(flag);
        } else {
            compiler.push(flag);
        }
    }
    (linker, compiler)
}

/// One shared library through which the system's loader finds what a module lacks, if it lacks more than the process has.
///
/// flang's runtime is an archive, as a user's library may be, and ORC would not run their constructors.
pub(crate) fn gather(module: &Ir, link_flags: &[OsString]) -> Result<Option<TempPath>> {
    let is_fortran = !fortran_routines(module).is_empty();
    if !is_fortran && link_flags.is_empty() {
        return Ok(None);
    }
    let library = tempfile::NamedTempFile::new().map_err(Error::Scratch)?.into_temp_path();
    let mut arguments: Vec<OsString> = ["-shared", "-Wl,-Bsymbolic", "-Wl,--no-as-needed", "-o"].map(Into::into).into();
    arguments.push(library.as_os_str().into());
    for symbol in llvm::undefined_symbols(module) {
        arguments.extend(["-Xlinker".into(), format!("--undefined={symbol}").into()]);
    }
    arguments.extend_from_slice(link_flags);
    // A library that is named by its path is asked for by the name that it gives itself.
    for folder in
        link_flags.iter().map(Path::new).filter(|path| path.is_absolute() && path.is_file()).filter_map(Path::parent)
    {
        arguments.extend(["-Xlinker".into(), "-rpath".into(), "-Xlinker".into(), folder.into()]);
    }
    match is_fortran {
        true => FLANG.run(arguments)?,
        false => CLANG.run([OsString::from("--driver-mode=g++")].into_iter().chain(arguments))?,
    };
    Ok(Some(library))
}
