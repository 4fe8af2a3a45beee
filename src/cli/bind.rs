//! `adjoin bind`, which the Python package runs: writes a shared library, and prints its description as JSON.
//!
//! For a kernel it writes bitcode, or with `--gpu` PTX.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use adjoin::{Binding, Element, Error, Gpu, Linking, Module, Parameter, Request, SparseRequest, Type};
use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};

use crate::arguments::{Input, Mode};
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
    /// C source that calls the function as adjoin_wrapped, and whose adjoin_wrapper takes its place
    #[arg(long, value_name = "FILE")]
    wrapper: Option<PathBuf>,
    /// Bind the derivative in this mode, and not the function; may be repeated
    #[arg(long, value_name = "MODE")]
    through: Vec<Mode>,
    /// Bind a sparse matrix
    #[arg(long, value_name = "MATRIX", value_parser = ["jacobian", "hessian"])]
    sparse: Option<String>,
    /// Its columns, by position from 0
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    inputs: Vec<usize>,
    /// Its rows, or the arrays that it weighs
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    outputs: Vec<usize>,
}

impl Bind {
    /// The description and the contents.
    fn build(&self, mut module: Module, mut request: Request) -> adjoin::Result<(Value, Vec<u8>)> {
        let mut linking = Linking::default();
        (linking.flags, linking.vector_math) = (self.link.clone(), self.vector_math);
        for &mode in &self.through {
            request = module.request_through(&request, mode.into())?;
        }
        if let Some(matrix) = &self.sparse {
            let (inputs, outputs) = (Some(self.inputs.clone()), Some(self.outputs.clone()));
            let wanted = SparseRequest { is_hessian: matrix == "hessian", inputs, outputs };
            return Ok((json!({}), module.bind_sparse(&request, &wanted, &linking)?));
        }
        if !module.is_device_code() {
            return module.bind(&request, &linking).map(|binding| (describe(&binding, false), binding.library));
        }
        let kernel = module.bind_kernel(&request)?;
        let Some(gpu) = self.gpu else { return Ok((describe(&kernel.binding, true), kernel.binding.library)) };
        kernel.ptx(gpu).map(|ptx| (json!({ "with_workspace": ptx.with_workspace, "state": ptx.state }), ptx.text))
    }
}

pub fn bind(arguments: &Bind) -> Result<()> {
    let mut module = arguments.input.load()?;
    spare_inputs(&arguments.output, module.files_read())?;
    let mut request = arguments.input.request(&module)?;
    if let Some(path) = &arguments.wrapper {
        module.wrap(&request.function, &fs::read_to_string(path)?)?;
        let wrapper = module.function("adjoin_wrapper")?.request();
        request = Request { activities: request.activities, options: request.options, ..wrapper };
    }
    let files_read = Vec::from_iter(module.files_read().iter().map(|path| path.to_string_lossy().into_owned()));
    let description = match arguments.build(module, request) {
        Ok((mut description, contents)) => {
            PendingFile::new(&arguments.output, contents)?.commit()?;
            description["files_read"] = files_read.into();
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
