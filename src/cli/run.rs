//! `adjoin run`, and the set-up that `adjoin check` shares with it.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use adjoin::{Compiled, Derivative, Device, Form, Launch, Module, Number, Type};
use anyhow::{Context, Result, ensure};
use serde_json::Value as Json;

use crate::arguments::{self, Mode, Run, RunAndSave};
use crate::json::{self, Point, Shadows};
use crate::npy;
use crate::output::{PendingFile, spare_inputs};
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

pub fn prepare(arguments: &Run, form: Form) -> Result<Prepared> {
    let mut at = Point::read(&arguments.at)?;
    let shadows = arguments.shadows.as_deref().map(|text| json::read_shadows("--shadows", text)).transpose()?;

    let mut module = arguments.input.load_at(&at)?;
    // A name of its own, since the file may be one that `adjoin grad` has already added F_grad to.
    let derivative =
        arguments.input.differentiate(arguments.mode, form, &mut module, Some("__adjoin_gradient_to_run"))?;
    at.fit(&derivative)?;
    let output = BufWriter::new(reserve_stdout()?);
    let compiled = match launch(&arguments.launch) {
        Some(launch) => module.compile_kernel_with_shared(&derivative, launch, arguments.launch.shared.unwrap_or(0))?,
        None => module.compile(&derivative)?,
    };
    enter(Stage::Running);
    Ok(Prepared { module, derivative, compiled, at, shadows, output })
}

/// What `run` has to say, each with its name or its prefix in the text, and its key in the JSON.
struct Results {
    values: Vec<(&'static str, &'static str, Option<Json>)>,
    arguments: Vec<Option<Json>>,
    derivatives: (&'static str, Vec<Option<Json>>),
}

fn evaluate(Prepared { derivative, compiled, at, shadows, .. }: &Prepared, mode: Mode) -> Result<Results> {
    let result = |number: Option<Number>| number.map(|number| json::from_result(derivative, number));
    if mode == Mode::Forward {
        let direction = shadows.as_ref().context("forward mode needs a --direction, shaped like --at")?;
        let jvp = compiled.jvp(&at.values, direction)?;
        let values =
            vec![("value", "value", result(jvp.value)), ("d_value", "tangent", result(jvp.tangent.map(Into::into)))];
        return Ok(Results {
            values,
            arguments: at.shaped(&jvp.arguments),
            derivatives: ("tangents", at.shaped(&jvp.tangents)),
        });
    }
    let evaluation = compiled.evaluate(&at.values, shadows.as_deref())?;
    Ok(Results {
        values: vec![("value", "value", result(evaluation.value))],
        arguments: at.shaped(&evaluation.arguments),
        derivatives: ("adjoints", at.shaped(&evaluation.adjoints)),
    })
}

/// Gives the files that it wrote.
fn save(folder: &Path, results: Results, prepared: &Prepared, arguments: &Run) -> Result<Vec<PathBuf>> {
    let name = |prefix: &str, index| {
        format!("{prefix}{}", prepared.derivative.primal().parameter_name(index).replace('/', "_"))
    };
    let mut arrays: Vec<_> = results.values.into_iter().map(|(name, _, value)| (name.to_owned(), value)).collect();
    for (index, (after, derivative)) in results.arguments.into_iter().zip(results.derivatives.1).enumerate() {
        let is_array = prepared.derivative.primal().parameters[index].kind == Type::Pointer;
        arrays.extend([(name("final_", index), after.filter(|_| is_array)), (name("d_", index), derivative)]);
    }
    let mut inputs = prepared.module.files_read().to_vec();
    inputs.extend(arguments.shadows.iter().chain([&arguments.at]).flat_map(|text| json::files_named(text)));
    fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
    let (mut paths, mut files) = (Vec::new(), Vec::new());
    for (name, array) in arrays.into_iter().filter_map(|(name, array)| Some((name, array?))) {
        let path = folder.join(format!("{name}.npy"));
        ensure!(!paths.contains(&path), "two results would both be {}", path.display());
        spare_inputs(&path, &inputs)?;
        files.push(PendingFile::new(&path, npy::contents(&array)?)?);
        paths.push(path);
    }
    files.into_iter().try_for_each(PendingFile::commit)?;
    Ok(paths)
}

pub fn run(RunAndSave { run: arguments, save: folder, diagnose }: &RunAndSave) -> Result<()> {
    let mut form = Form::default();
    form.diagnoses = *diagnose;
    let mut prepared = prepare(arguments, form)?;
    let results = evaluate(&prepared, arguments.mode)?;
    if let Some(folder) = folder {
        for path in save(folder, results, &prepared, arguments)? {
            writeln!(prepared.output, "{}", path.display())?;
        }
    } else if arguments.json {
        let mut report: Json = results.values.into_iter().map(|(_, key, value)| (key, value)).collect();
        (report["args"], report[results.derivatives.0]) = (results.arguments.into(), results.derivatives.1.into());
        if let Some(atomics) = prepared.compiled.atomics() {
            report["atomics"] = atomics.into();
        }
        writeln!(prepared.output, "{report}")?;
    } else {
        let values: Vec<_> = results.values.into_iter().map(|(name, _, value)| (name, value)).collect();
        let lists = [("", results.arguments), ("d_", results.derivatives.1)];
        json::print_lines(&mut prepared.output, prepared.derivative.primal(), &values, &lists)?;
    }
    prepared.output.flush()?;
    if prepared.shadows.is_none() && !prepared.derivative.request().active_result {
        eprintln!("note: the function returns no float, so every adjoint is zero; seed its outputs with --shadows");
    }
    Ok(())
}
