//! `adjoin run`, and the set-up that `adjoin check` shares with it.

use std::fs::File;
use std::io::{BufWriter, Write};

use adjoin::{Compiled, Derivative, Device, Launch, Value};
use anyhow::{Context, Result};
use serde_json::{Value as Json, json};

use crate::arguments::{self, Run};
use crate::json;
use crate::process::{Stage, enter, reserve_stdout};

/// A gradient that is ready to run at a point.
pub struct Prepared {
    pub derivative: Derivative,
    pub compiled: Compiled,
    pub at: Vec<Value>,
    pub shadows: Option<Vec<Option<Value>>>,
    /// The entries of `--at` as they were written, for their nesting.
    shapes: Vec<Json>,
    /// Standard output. What the function prints goes to standard error.
    pub output: BufWriter<File>,
}

fn launch(given: &arguments::Launch) -> Option<Launch> {
    let device = if matches!(given.device, Some(arguments::Device::Cuda)) { Device::Cuda } else { Device::Cpu };
    Some(Launch { grid: given.grid?, block: given.block?, device, shuffle: given.shuffle, detect_races: given.races })
}

pub fn prepare(arguments: &Run) -> Result<Prepared> {
    let convert = |option: &str, index: usize, entry: &Json| {
        json::to_value(entry).with_context(|| format!("entry {} of {option}", index + 1))
    };
    let shapes = json::read_list("--at", &arguments.at)?;
    let at = shapes.iter().enumerate().map(|(index, entry)| convert("--at", index, entry)).collect::<Result<_>>()?;
    let read_shadows = |text: &str| {
        let optional = |(index, entry): (_, &Json)| (!entry.is_null()).then(|| convert("--shadows", index, entry));
        json::read_list("--shadows", text)?.iter().enumerate().map(optional).map(Option::transpose).collect()
    };
    let shadows: Option<Result<_>> = arguments.shadows.as_deref().map(read_shadows);
    let shadows = shadows.transpose()?;

    let mut module = arguments.input.load()?;
    // A name of its own, since the file may be one that `adjoin grad` has already added F_grad to.
    let derivative = arguments.input.differentiate(&mut module, Some("__adjoin_gradient_to_run"))?;
    let output = BufWriter::new(reserve_stdout()?);
    let compiled = match launch(&arguments.launch) {
        Some(launch) => module.compile_kernel(&derivative, launch)?,
        None => module.compile(&derivative)?,
    };
    enter(Stage::Running);
    Ok(Prepared { derivative, compiled, at, shadows, shapes, output })
}

pub fn run(arguments: &Run) -> Result<()> {
    let Prepared { derivative, compiled, at, shadows, shapes, mut output } = prepare(arguments)?;
    let evaluation = compiled.evaluate(&at, shadows.as_deref())?;
    let value = evaluation.value.map(json::from_number);
    let after: Vec<_> = evaluation.arguments.iter().zip(&shapes).map(|(v, shape)| json::from_value(v, shape)).collect();
    let adjoint = |(adjoint, shape): (&Option<Value>, _)| adjoint.as_ref().map(|value| json::from_value(value, shape));
    let adjoints: Vec<_> = evaluation.adjoints.iter().zip(&shapes).map(adjoint).collect();

    if arguments.json {
        let mut report = json!({ "value": value, "args": after, "adjoints": adjoints });
        if let Some(atomics) = compiled.atomics() {
            report["atomics"] = atomics.into();
        }
        writeln!(output, "{report}")?;
    } else {
        let plain = |json: &Json| json.to_string().replace(',', ", ").replace('"', "");
        if let Some(value) = &value {
            writeln!(output, "value = {}", plain(value))?;
        }
        for (index, (argument, adjoint)) in after.iter().zip(&adjoints).enumerate() {
            let name = derivative.primal().parameter_name(index);
            writeln!(output, "{name} = {}", plain(argument))?;
            if let Some(adjoint) = adjoint {
                writeln!(output, "d_{name} = {}", plain(adjoint))?;
            }
        }
    }
    output.flush()?;
    if shadows.is_none() && !derivative.request().active_result {
        eprintln!("note: the function returns no float, so every adjoint is zero; seed its outputs with --shadows");
    }
    Ok(())
}
