//! Finds and runs LLVM's compilers.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::{Command, Stdio};

use crate::error::{Error, Result, excerpt};

const MAX_MESSAGE_LINES: usize = 16;

/// A compiler driver.
#[derive(Clone, Copy)]
pub(crate) struct Tool {
    name: &'static str,
    package: &'static str,
    variable: &'static str,
}

pub(crate) const CLANG: Tool =
    Tool { name: "clang", package: concat!("clang-", env!("ADJOIN_LLVM_MAJOR")), variable: "ADJOIN_CLANG" };
pub(crate) const FLANG: Tool =
    Tool { name: "flang", package: concat!("flang-", env!("ADJOIN_LLVM_MAJOR")), variable: "ADJOIN_FLANG" };

impl Tool {
    /// Prefers the compiler of the LLVM that this library links, whose bitcode it is sure to read.
    pub(crate) fn program(self) -> OsString {
        let beside_llvm = Path::new(env!("ADJOIN_LLVM_BINDIR")).join(self.name);
        env::var_os(self.variable)
            .filter(|program| !program.is_empty())
            .unwrap_or_else(|| if beside_llvm.exists() { beside_llvm.into() } else { self.package.into() })
    }

    /// Runs to completion, and returns the standard output.
    pub(crate) fn run(self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<Vec<u8>> {
        let Self { package, variable, .. } = self;
        let program = self.program();
        let output = Command::new(&program).args(arguments).stdin(Stdio::null()).output().map_err(|source| {
            Error::MissingTool { program: program.display().to_string(), package, variable, source }
        })?;
        if !output.status.success() {
            let output = excerpt(&String::from_utf8_lossy(&output.stderr), MAX_MESSAGE_LINES);
            return Err(Error::ToolFailed { program: self.name.to_owned(), output });
        }
        Ok(output.stdout)
    }
}
