//! Turns the options that the commands share into a module and a derivative.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Read};
use std::path::Path;

use adjoin::{Declarations, Derivative, Form, Gpu, Language, Module, Options, Request};
use anyhow::{Context, Result, ensure};

use crate::arguments::{Declared, Input, Mode};
use crate::json::Point;
use crate::process::{Stage, enter};

impl From<Mode> for adjoin::Mode {
    fn from(mode: Mode) -> Self {
        if mode == Mode::Forward { Self::Forward } else { Self::Reverse }
    }
}

impl Declared {
    /// Their text, and what it means.
    pub fn read(&self) -> Result<(String, Declarations)> {
        let mut text = String::new();
        for path in &self.files {
            let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
            let lines = String::from_utf8_lossy(&adjoin::decode_text(&bytes)).into_owned();
            lines.parse::<Declarations>().with_context(|| format!("in {}", path.display()))?;
            text.extend([&lines, "\n"]);
        }
        text.extend(self.lines.iter().flat_map(|line| [line, "\n"]));
        let declarations = text.parse()?;
        Ok((text, declarations))
    }
}

impl Input {
    pub fn load(&self) -> Result<Module> {
        self.load_for(None, None)
    }

    /// The point gives the shapes that a Fortran function assumes.
    pub fn load_at(&self, point: &Point) -> Result<Module> {
        let mut module = self.load()?;
        if let Some(function) = &self.function {
            module.fix_shapes(function, &point.extents())?;
        }
        Ok(module)
    }

    /// CUDA source is compiled for `gpu`, and other source for `target`, if those are given.
    pub fn load_for(&self, gpu: Option<Gpu>, target: Option<&str>) -> Result<Module> {
        let files = [std::slice::from_ref(&self.file), &self.more_files].concat();
        let is_for_compiler = |flag: &OsString| {
            ["-I", "-D", "-O", "-f", "-m", "-std"]
                .iter()
                .any(|start| flag.as_encoded_bytes().starts_with(start.as_bytes()))
        };
        ensure!(
            !self.compiler_flags.iter().any(is_for_compiler) || files.iter().any(|file| Language::of(file).is_some()),
            "the flags after -- are for a compiler, but {} is not a C, C++ or Fortran source",
            self.file.display()
        );
        enter(Stage::Reading);
        let (_, declarations) = self.declared.read()?;
        let mut module = if self.file == Path::new("-") {
            ensure!(
                files.len() == 1 && self.compiler_flags.is_empty(),
                "standard input cannot be joined with other files or flags"
            );
            let mut ir = Vec::new();
            io::stdin().read_to_end(&mut ir).context("cannot read standard input")?;
            Module::from_ir(ir, "<stdin>")?
        } else {
            let gpu = gpu.filter(|_| Language::of(&self.file) == Some(Language::Cuda));
            let mut flags = self.compiler_flags.clone();
            flags.extend(gpu.into_iter().flat_map(Gpu::clang_flags).map(Into::into));
            flags.extend(target.map(|triple| format!("--target={triple}").into()));
            Module::load_all(&files, &flags)?
        };
        if let Some(target) = target {
            let (made_for, machine) = (module.triple(), target.split('-').next());
            ensure!(
                made_for.split('-').next() == machine,
                "{} is IR for {made_for:?}, with that machine's conventions\n  fix: give the source, or compile it with --target={target}",
                self.file.display()
            );
        }
        for warning in module.declare(&declarations)? {
            eprintln!("warning: {warning}");
        }
        enter(Stage::Compiling);
        Ok(module)
    }

    pub fn options(&self) -> Options {
        let options = if self.store_everything { Options::STORE_EVERYTHING } else { Options::default() };
        Options { tape_budget: self.tape_budget.map_or(options.tape_budget, adjoin::Budget::Bytes), ..options }
    }

    /// What the options ask of `--fn`.
    pub fn request(&self, module: &Module) -> Result<Request> {
        self.request_in(Mode::Reverse, module)
    }

    fn request_in(&self, mode: Mode, module: &Module) -> Result<Request> {
        let function = self.function.as_deref().context("name a function with --fn")?;
        let mut request = module.function(function)?.request_in(mode.into());
        request.options = self.options();
        if let Some(activities) = &self.activities {
            request.activities.clone_from(activities);
        }
        Ok(request)
    }

    /// Adds the derivative of `--fn`, as `name` if that is given.
    pub fn differentiate(&self, mode: Mode, form: Form, module: &mut Module, name: Option<&str>) -> Result<Derivative> {
        let mut request = self.request_in(mode, module)?;
        if let Some(name) = name {
            name.clone_into(&mut request.name);
        }
        if self.batch {
            request = module.batch(&request)?;
        }
        Ok(module.differentiate_as(&request, form)?)
    }
}
