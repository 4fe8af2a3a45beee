//! `adjoin bind`, which the Python package runs: writes a shared library, and prints its description as JSON.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;

use adjoin::{Binding, Element, Error, Linking, Parameter, Type};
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
}

pub fn bind(arguments: &Bind) -> Result<()> {
    let module = arguments.input.load()?;
    spare_inputs(&arguments.output, module.files_read())?;
    let request = arguments.input.request(&module)?;
    let mut linking = Linking::default();
    (linking.flags, linking.vector_math) = (arguments.link.clone(), arguments.vector_math);
    let description = match module.bind(&request, &linking) {
        Ok(binding) => {
            let description = describe(&binding);
            PendingFile::new(&arguments.output, binding.library)?.commit()?;
            description
        }
        Err(error @ Error::Refused(_)) => json!({ "refusal": error.to_string() }),
        Err(error @ Error::ActivityCount { .. }) => json!({ "mismatch": error.to_string() }),
        Err(error) => return Err(error.into()),
    };
    Ok(writeln!(io::stdout(), "{description}")?)
}

fn describe(binding: &Binding) -> Value {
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
        "refused_mode": binding.refused.as_ref().map(|(_, reason)| reason.to_string()),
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
