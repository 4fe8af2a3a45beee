//! Turns the options that the commands share into a module and a derivative.

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::Path;

use adjoin::{Derivative, Form, Gpu, Language, Module, Options, Request};
use anyhow::{Context, Result, ensure};

use crate::arguments::{Input, Mode};
use crate::json::Point;
use crate::process::{Stage, enter};

impl Input {
    pub fn load(&self) -> Result<Module> {
        self.load_for(None)
    }

    /// The point gives the shapes that a Fortran function assumes.
    pub fn load_at(&self, point: &Point) -> Result<Module> {
        let mut module = self.load()?;
        if let Some(function) = &self.function {
            module.fix_shapes(function, &point.extents())?;
        }
        Ok(module)
    }

    /// CUDA source is compiled for `gpu`, if that is given.
    pub fn load_for(&self, gpu: Option<Gpu>) -> Result<Module> {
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
        let module = if self.file == Path::new("-") {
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
            Module::load_all(&files, &flags)?
        };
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
        let mode = if mode == Mode::Forward { adjoin::Mode::Forward } else { adjoin::Mode::Reverse };
        let function = self.function.as_deref().context("name a function with --fn")?;
        let mut request = module.function(function)?.request_in(mode);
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
