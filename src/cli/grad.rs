//! `adjoin grad`.

use std::fs;
use std::path::{self, Path};

use adjoin::{Form, Format, Request, Resources};
use anyhow::{Result, ensure};

use crate::arguments::{Emit, Grad};
use crate::output::{PendingFile, spare_inputs};

pub fn grad(arguments: &Grad) -> Result<()> {
    let Grad { input, output, header, .. } = arguments;
    let resolved = |path: &Path| fs::canonicalize(path).or_else(|_| path::absolute(path)).ok();
    ensure!(header.as_deref().map(resolved) != Some(resolved(output)), "--header and -o name the same file");

    let format = format(arguments);
    let is_ptx = matches!(format, Format::Ptx(_));
    let is_wasm = format == Format::WebAssembly;
    ensure!(is_ptx || !arguments.resources, "--resources needs --emit ptx");
    ensure!(!is_ptx || header.is_none(), "a C header cannot declare a kernel: leave --header out");

    let mut module = input.load_for(arguments.gpu, arguments.target.as_deref().or(is_wasm.then_some("wasm32-wasi")))?;
    for path in header.iter().chain([output]) {
        spare_inputs(path, module.files_read())?;
    }
    let mut declared = None;
    let mut halves = None;
    if arguments.split {
        let request = input.request(&module)?;
        let stem = request.name.strip_suffix("_grad").unwrap_or(&request.name).to_owned();
        halves = Some(module.split(&Request { name: arguments.name.clone().unwrap_or(stem), ..request })?);
    } else if input.function.is_some() {
        let derivative = input.differentiate(
            arguments.mode,
            Form::new(arguments.width, false),
            &mut module,
            arguments.name.as_deref(),
        )?;
        declared = header.as_ref().map(|path| (path, derivative.clone()));
        for kernel in [derivative.primal(), derivative.function()].into_iter().filter(|_| arguments.resources) {
            let Resources { registers, local_bytes, shared_bytes } =
                module.resources(&kernel.symbol, arguments.gpu.unwrap_or_default())?;
            eprintln!(
                "{}: {registers} registers, {local_bytes} bytes local, {shared_bytes} bytes shared",
                kernel.symbol
            );
        }
    } else {
        let served = module.resolve_requests(input.options())?;
        let file = input.file.display();
        // Device code whose calls the plugin has served still needs libdevice.
        ensure!(
            is_ptx || !served.is_empty(),
            "{file} has no __adjoin_* or __enzyme_* call to serve: name a function with --fn"
        );
    }
    // The output goes first, since the header's analysis leaves traces in the module's context.
    let mut files = vec![PendingFile::new(output, module.emit(format)?)?];
    if let Some((path, derivative)) = declared {
        files.push(PendingFile::new(path, module.header(&derivative)?.into_bytes())?);
    }
    if let Some((path, split)) = header.as_ref().zip(halves) {
        files.push(PendingFile::new(path, module.split_header(&split)?.into_bytes())?);
    }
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
        (Some(Emit::Wasm), _) | (None, Some("wasm")) => Format::WebAssembly,
        (Some(Emit::Ptx), _) | (None, Some("ptx")) => Format::Ptx(arguments.gpu.unwrap_or_default()),
        (Some(Emit::Ll) | None, _) => Format::Ir,
    }
}
