//! `adjoin bind`, which the Python package runs: writes a shared library, and prints its description as JSON.
//!
//! For a kernel it writes bitcode, or with `--gpu` PTX.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;

use adjoin::{Binding, BoundKernel, Element, Error, Gpu, Linking, Parameter, Type};
use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};

use crate::arguments::Input;
use crate::output::{PendingFile, spare_inputs};

#[derive(Args)]
pub struct Bind {
    #[command(flatten)]
    input: Input,
    /// The shared library to write
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// One more argument for the linker's driver, such as -lopenblas
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true)]
    link: Vec<OsString>,
    /// Let loops call glibc's vector math library
    #[arg(long)]
    vector_math: bool,
    /// Write a kernel's PTX for this architecture
    #[arg(long, value_name = "ARCH")]
    gpu: Option<Gpu>,
}

pub fn bind(arguments: &Bind) -> Result<()> {
    let module = arguments.input.load()?;
    spare_inputs(&arguments.output, module.files_read())?;
    let request = arguments.input.request(&module)?;
    let mut linking = Linking::default();
    (linking.flags, linking.vector_math) = (arguments.link.clone(), arguments.vector_math);
    let is_kernel = module.is_device_code();
    let library = |binding: Binding| (describe(&binding, is_kernel), binding.library);
    let kernel = |kernel: BoundKernel| match arguments.gpu {
        Some(gpu) => {
            kernel.ptx(gpu).map(|ptx| (json!({ "with_workspace": ptx.with_workspace, "state": ptx.state }), ptx.text))
        }
        None => Ok(library(kernel.binding)),
    };
    let bound = if is_kernel {
        module.bind_kernel(&request).and_then(kernel)
    } else {
        module.bind(&request, &linking).map(library)
    };
    let description = match bound {
        Ok((description, contents)) => {
            PendingFile::new(&arguments.output, contents)?.commit()?;
            description
        }
        Err(error @ Error::Refused(_)) => json!({ "refusal": error.to_string() }),
        Err(error @ Error::ActivityCount { .. }) => json!({ "mismatch": error.to_string() }),
        Err(error) => return Err(error.into()),
    };
    Ok(writeln!(io::stdout(), "{description}")?)
}

fn describe(binding: &Binding, is_kernel: bool) -> Value {
    let parameter = |(index, Parameter { name, kind }): (usize, &Parameter)| {
        let is_pointer = *kind == Type::Pointer;
        json!({
            "name": name,
            "is_pointer": is_pointer,
            "dtype": if is_pointer { element_name(binding.elements[index]) } else { type_name(kind) },
            "is_written": is_pointer && !binding.read_only[index],
        })
    };
    json!({
        "parameters": binding.function.parameters.iter().enumerate().map(parameter).collect::<Value>(),
        "result": binding.function.result.as_ref().and_then(type_name),
        "is_kernel": is_kernel,
        "refused_mode": binding.refused.as_ref().map(|(mode, reason)| [format!("{mode:?}").to_lowercase(), reason.to_string()]),
    })
}

/// As NumPy spells it.
fn type_name(kind: &Type) -> Option<String> {
    match *kind {
        Type::Integer { bits: 1, .. } => Some("bool".to_owned()),
        Type::Integer { bits, unsigned: true } => Some(format!("uint{bits}")),
        Type::Integer { bits, .. } => element_name(Element::Integer { bits }),
        Type::Float => element_name(Element::Float { bits: 32 }),
        Type::Double => element_name(Element::Float { bits: 64 }),
        Type::Pointer | Type::Other { .. } => None,
    }
}

fn element_name(element: Element) -> Option<String> {
    match element {
        Element::Float { bits } => Some(format!("float{bits}")),
        Element::Integer { bits } => Some(format!("int{bits}")),
        _ => None,
    }
}
