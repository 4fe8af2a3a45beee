//! `adjoin grad`.

use std::fs;
use std::path::{self, Path};

use adjoin::{Format, Language};
use anyhow::{Result, ensure};

use crate::arguments::{Emit, Grad};
use crate::output::PendingFile;

pub fn grad(arguments: &Grad) -> Result<()> {
    let Grad { input, output, header, .. } = arguments;
    let resolved = |path: &Path| fs::canonicalize(path).or_else(|_| path::absolute(path)).ok();
    for path in header.iter().chain([output]) {
        let overwrites_source = Language::of(&input.file).is_some() && resolved(path) == resolved(&input.file);
        ensure!(!overwrites_source, "{} is the source itself: choose another output", path.display());
    }
    ensure!(header.as_deref().map(resolved) != Some(resolved(output)), "--header and -o name the same file");

    let mut module = input.load()?;
    let mut files = Vec::new();
    if input.function.is_some() {
        let derivative = input.differentiate(&mut module, arguments.name.as_deref())?;
        if let Some(path) = header {
            files.push(PendingFile::new(path, module.header(&derivative)?.into_bytes())?);
        }
    } else {
        let served = module.resolve_requests(input.options())?;
        let file = input.file.display();
        ensure!(!served.is_empty(), "{file} has no __adjoin_* or __enzyme_* call to serve: name a function with --fn");
    }
    files.push(PendingFile::new(output, module.emit(format(arguments))?)?);
    // Nothing is replaced until everything has been written.
    files.into_iter().try_for_each(PendingFile::commit)
}

fn format(arguments: &Grad) -> Format {
    let extension = arguments.output.extension().and_then(|extension| extension.to_str());
    match (arguments.emit, extension) {
        (Some(Emit::Bc), _) | (None, Some("bc")) => Format::Bitcode,
        (Some(Emit::Asm), _) | (None, Some("s")) => Format::Assembly,
        (Some(Emit::Obj), _) | (None, Some("o")) => Format::Object,
        (Some(Emit::So), _) | (None, Some("so")) => Format::SharedLibrary,
        (Some(Emit::Ll) | None, _) => Format::Ir,
    }
}
