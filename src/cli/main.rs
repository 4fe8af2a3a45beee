//! The `adjoin` command.

mod arguments;
mod bind;
mod check;
mod compilers;
mod doctor;
mod driver;
mod executor;
mod explain;
mod grad;
mod hosts;
mod init;
mod input;
mod json;
mod matrices;
mod npy;
mod output;
#[allow(unsafe_code)]
mod process;
mod run;
mod rustc;
mod sparse;
mod unpack;

use std::io::{self, ErrorKind};
use std::process::ExitCode;
use std::thread;

use adjoin::Language;
use anyhow::Result;
use arguments::{Cli, Command};
use clap::Parser;

/// The status of every failure but what `check` or `doctor` finds wrong, which is 1.
const FAILURE: u8 = 2;
/// A gradient recurses as deeply as its function, with larger frames. Untouched pages cost nothing.
const STACK_BYTES: usize = 512 << 20;

fn main() -> ExitCode {
    adjoin_passes::start_logging();
    let outcome = thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(|| rustc::Invocation::from_cargo().map_or_else(|| execute(Cli::parse().command), rustc::wrap))
        .map_err(anyhow::Error::from)
        .and_then(|worker| worker.join().unwrap_or(Ok(ExitCode::from(FAILURE))));
    process::finish();
    outcome.unwrap_or_else(|error| {
        // A reader such as `head` has seen all that it wants.
        if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != ErrorKind::BrokenPipe) {
            eprintln!("error: {error:#}");
        }
        ExitCode::from(FAILURE)
    })
}

fn execute(command: Command) -> Result<ExitCode> {
    match command {
        Command::Grad(arguments) => grad::grad(&arguments)?,
        Command::Run(arguments) => run::run(&arguments)?,
        Command::Check(arguments) => return check::check(&arguments),
        Command::Jacobian(arguments) => matrices::jacobian(&arguments)?,
        Command::Hessian(arguments) => matrices::hessian(&arguments)?,
        Command::Hvp(arguments) => matrices::hvp(&arguments)?,
        Command::Explain(arguments) => explain::explain(&arguments)?,
        Command::Executor(input) => executor::serve(&input)?,
        Command::Bind(arguments) => bind::bind(&arguments)?,
        Command::Init => init::init()?,
        Command::Plugin => hosts::print_plugin()?,
        Command::Flags(arguments) => hosts::print_flags(&arguments)?,
        Command::Cc(passed) => driver::run(Language::C, &passed.arguments)?,
        Command::Cpp(passed) => driver::run(Language::Cpp, &passed.arguments)?,
        Command::Fc(passed) => driver::run(Language::Fortran, &passed.arguments)?,
        Command::Doctor { json } => return doctor::doctor(json),
        Command::Unpack { prefix } => unpack::unpack(&prefix)?,
    }
    Ok(ExitCode::SUCCESS)
}
