//! `adjoin run`, and the set-up that `adjoin check` shares with it.

use std::fs::File;
use std::io::{BufWriter, Write};

use adjoin::{Compiled, Derivative, Device, Form, Launch, Module};
use anyhow::{Context, Result};
use serde_json::json;

use crate::arguments::{self, Mode, Run};
use crate::json::{self, Point, Shadows};
use crate::process::{Stage, enter, reserve_stdout};

/// A gradient that is ready to run at a point.
pub struct Prepared {
    pub module: Module,
    pub derivative: Derivative,
    pub compiled: Compiled,
    pub at: Point,
    pub shadows: Option<Shadows>,
    /// Standard output. What the function prints goes to standard error.
    pub output: BufWriter<File>,
}

fn launch(given: &arguments::Launch) -> Option<Launch> {
    let device = if matches!(given.device, Some(arguments::Device::Cuda)) { Device::Cuda } else { Device::Cpu };
    Some(Launch { grid: given.grid?, block: given.block?, device, shuffle: given.shuffle, detect_races: given.races })
}

pub fn prepare(arguments: &Run) -> Result<Prepared> {
    let mut at = Point::read(&arguments.at)?;
    let shadows = arguments.shadows.as_deref().map(|text| json::read_shadows("--shadows", text)).transpose()?;

    let mut module = arguments.input.load()?;
    // A name of its own, since the file may be one that `adjoin grad` has already added F_grad to.
    let derivative = arguments.input.differentiate(
        arguments.mode,
        Form::default(),
        &mut module,
        Some("__adjoin_gradient_to_run"),
    )?;
    at.fit(&derivative)?;
    let output = BufWriter::new(reserve_stdout()?);
    let compiled = match launch(&arguments.launch) {
        Some(launch) => module.compile_kernel(&derivative, launch)?,
        None => module.compile(&derivative)?,
    };
    enter(Stage::Running);
    Ok(Prepared { module, derivative, compiled, at, shadows, output })
}

pub fn run(arguments: &Run) -> Result<()> {
    if arguments.mode == Mode::Forward {
        return run_forward(arguments);
    }
    let Prepared { derivative, compiled, at, shadows, mut output, .. } = prepare(arguments)?;
    let evaluation = compiled.evaluate(&at.values, shadows.as_deref())?;
    let value = evaluation.value.map(|value| json::from_result(&derivative, value));
    let (after, adjoints) = (at.shaped(&evaluation.arguments), at.shaped(&evaluation.adjoints));

    if arguments.json {
        let mut report = json!({ "value": value, "args": after, "adjoints": adjoints });
        if let Some(atomics) = compiled.atomics() {
            report["atomics"] = atomics.into();
        }
        writeln!(output, "{report}")?;
    } else {
        json::print_lines(&mut output, derivative.primal(), &[("value", value)], &[("", after), ("d_", adjoints)])?;
    }
    output.flush()?;
    if shadows.is_none() && !derivative.request().active_result {
        eprintln!("note: the function returns no float, so every adjoint is zero; seed its outputs with --shadows");
    }
    Ok(())
}

fn run_forward(arguments: &Run) -> Result<()> {
    let Prepared { derivative, compiled, at, shadows, mut output, .. } = prepare(arguments)?;
    let jvp = compiled.jvp(&at.values, &shadows.context("forward mode needs a --direction, shaped like --at")?)?;
    let [value, tangent] = [jvp.value, jvp.tangent.map(Into::into)]
        .map(|number| number.map(|number| json::from_result(&derivative, number)));
    let (after, tangents) = (at.shaped(&jvp.arguments), at.shaped(&jvp.tangents));
    if arguments.json {
        writeln!(output, "{}", json!({ "value": value, "tangent": tangent, "args": after, "tangents": tangents }))?;
    } else {
        let results = [("value", value), ("d_value", tangent)];
        json::print_lines(&mut output, derivative.primal(), &results, &[("", after), ("d_", tangents)])?;
    }
    Ok(output.flush()?)
}
