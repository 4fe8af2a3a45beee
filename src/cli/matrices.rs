//! `adjoin jacobian`, `adjoin hessian` and `adjoin hvp`.

use std::io::Write;

use adjoin::{Entry, Function, Matrix, Module, Number, Request, SparseRequest};
use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::{Value as Json, json};

use crate::arguments::Input;
use crate::json::{self, Point};
use crate::process::{Stage, enter, reserve_stdout};
use crate::sparse::Sparsity;

const NOTHING_TO_WEIGH: &str = "the function returns no float: weigh its outputs with --shadows";

#[derive(Args)]
#[command(mut_arg("function", |function| function.required(true)), mut_arg("batch", |batch| batch.hide(true)))]
struct Subject {
    #[command(flatten)]
    input: Input,
    /// One entry for each parameter, with arrays for pointers: '[3, [1.0, 2.0, 3.0]]', or @FILE
    #[arg(long, value_name = "JSON")]
    at: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub struct Jacobian {
    #[command(flatten)]
    subject: Subject,
    /// The columns: parameters by name or by position from 1 [default: the active ones that may be read]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    inputs: Option<Vec<String>>,
    /// The rows, after a float result [default: the active arrays that may be written]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    outputs: Option<Vec<String>>,
    #[command(flatten)]
    sparsity: Sparsity,
}

#[derive(Args)]
pub struct Hessian {
    #[command(flatten)]
    weighed: Weighed,
    #[command(flatten)]
    sparsity: Sparsity,
}

#[derive(Args)]
struct Weighed {
    #[command(flatten)]
    subject: Subject,
    /// Weights of the arrays' final contents, which are added to the result; shaped like --at, with null for none
    #[arg(long, value_name = "JSON")]
    shadows: Option<String>,
}

#[derive(Args)]
pub struct Hvp {
    #[command(flatten)]
    weighed: Weighed,
    /// The vector, shaped like --at, with null for a constant or for zeros
    #[arg(long, value_name = "JSON")]
    direction: String,
}

pub fn label(entry: &Entry, function: &Function) -> String {
    match *entry {
        Entry::Result => "result".to_owned(),
        Entry::Parameter { index, element: None } => function.parameter_name(index),
        Entry::Parameter { index, element: Some(element) } => format!("{}[{element}]", function.parameter_name(index)),
    }
}

impl Subject {
    fn sparse(
        &self,
        sparsity: &Sparsity,
        choose: impl Fn(&Function) -> Result<SparseRequest>,
        weights: Option<&str>,
    ) -> Result<()> {
        let shadows = weights.map(|text| json::read_shadows("--shadows", text)).transpose()?;
        let (point, module, request, function) = self.load()?;
        let wanted = choose(&function)?;
        ensure!(!wanted.is_hessian || request.active_result || shadows.is_some(), NOTHING_TO_WEIGH);
        let named = [Some(self.at.as_str()), weights].into_iter().flatten().flat_map(json::files_named);
        sparsity.spare(&[module.files_read(), &named.collect::<Vec<_>>()].concat())?;
        let output = reserve_stdout()?;
        let mut sparse = module.sparse(&request, &wanted)?;
        enter(Stage::Running);
        sparsity.write(output, &sparse.at(&point.values, shadows.as_deref())?, &function, self.json)
    }

    fn load(&self) -> Result<(Point, Module, Request, Function)> {
        ensure!(!self.input.batch, "--batch is for gradients alone");
        let mut point = Point::read(&self.at)?;
        let module = self.input.load_at(&point)?;
        let request = self.input.request(&module)?;
        let function = module.function(&request.function)?;
        point.fit_types(function.parameters.iter().map(|parameter| Some(parameter.kind.clone())).collect())?;
        Ok((point, module, request, function))
    }

    /// `report` has whatever else the JSON is to say.
    fn print(&self, mut output: impl Write, matrix: &Matrix, function: &Function, mut report: Json) -> Result<()> {
        let label = |entry| label(entry, function);
        let [rows, columns] = [&matrix.rows, &matrix.columns].map(|side| side.iter().map(label).collect::<Vec<_>>());
        let numbers = matrix.numbers.iter().map(|row| row.iter().map(|&number| Number::Float(number)));
        if self.json {
            (report["rows"], report["columns"]) = (rows.into(), columns.into());
            report["matrix"] = numbers.map(|row| row.map(json::from_number).collect::<Json>()).collect();
            return Ok(writeln!(output, "{report}")?);
        }
        let mut table = vec![[vec![String::new()], columns].concat()];
        let cells = |(label, row): (String, _)| {
            [label].into_iter().chain(Iterator::map(row, |n: Number| n.to_string())).collect()
        };
        table.extend(rows.into_iter().zip(numbers).map(cells));
        let widest = |column: usize| table.iter().map(|row| row[column].len()).max().unwrap_or(0);
        let widths: Vec<_> = (0..table[0].len()).map(widest).collect();
        for row in &table {
            let padded: Vec<_> = row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:>width$}")).collect();
            writeln!(output, "{}", padded.join("  "))?;
        }
        Ok(())
    }
}

fn positions(function: &Function, names: &[String]) -> Result<Vec<usize>> {
    let position = |name: &String| {
        let is_meant = |&index: &usize| {
            [function.parameter_name(index), (index + 1).to_string(), format!("arg{}", index + 1)].contains(name)
        };
        (0..function.parameters.len()).find(is_meant).with_context(|| format!("{function} has no parameter `{name}`"))
    };
    names.iter().map(position).collect()
}

pub fn jacobian(arguments: &Jacobian) -> Result<()> {
    if arguments.sparsity.is_wanted() {
        let choose = |function: &Function| {
            let [inputs, outputs] = [&arguments.inputs, &arguments.outputs]
                .map(|names| names.as_ref().map(|names| positions(function, names)));
            Ok(SparseRequest { is_hessian: false, inputs: inputs.transpose()?, outputs: outputs.transpose()? })
        };
        return arguments.subject.sparse(&arguments.sparsity, choose, None);
    }
    let (point, module, request, function) = arguments.subject.load()?;
    let mut jacobian = module.jacobian(&request)?;
    if let Some(names) = &arguments.inputs {
        jacobian.set_inputs(&positions(&function, names)?)?;
    }
    if let Some(names) = &arguments.outputs {
        jacobian.set_outputs(&positions(&function, names)?)?;
    }
    let mode = format!("{:?}", jacobian.mode_at(&point.values)?).to_lowercase();
    let output = reserve_stdout()?;
    enter(Stage::Running);
    arguments.subject.print(output, &jacobian.at(&point.values)?, &function, json!({ "mode": mode }))
}

impl Weighed {
    fn prepare(&self) -> Result<(Point, Option<json::Shadows>, adjoin::Hessian, Function, std::fs::File)> {
        let shadows = self.shadows.as_deref().map(|text| json::read_shadows("--shadows", text)).transpose()?;
        let (point, module, request, function) = self.subject.load()?;
        ensure!(request.active_result || shadows.is_some(), NOTHING_TO_WEIGH);
        let output = reserve_stdout()?;
        let hessian = module.hessian(&request)?;
        enter(Stage::Running);
        Ok((point, shadows, hessian, function, output))
    }
}

pub fn hessian(Hessian { weighed: arguments, sparsity }: &Hessian) -> Result<()> {
    if sparsity.is_wanted() {
        let choose = |_: &Function| Ok(SparseRequest { is_hessian: true, ..SparseRequest::default() });
        return arguments.subject.sparse(sparsity, choose, arguments.shadows.as_deref());
    }
    let (point, shadows, hessian, function, output) = arguments.prepare()?;
    arguments.subject.print(output, &hessian.at(&point.values, shadows.as_deref())?, &function, json!({}))
}

pub fn hvp(arguments: &Hvp) -> Result<()> {
    let direction = json::read_shadows("--direction", &arguments.direction)?;
    let (point, shadows, hessian, function, mut output) = arguments.weighed.prepare()?;
    let hvp = hessian.hvp(&point.values, &direction, shadows.as_deref())?;
    let (value, gradient, product) =
        (hvp.value.map(json::from_number), point.shaped(&hvp.gradient), point.shaped(&hvp.product));
    if arguments.weighed.subject.json {
        return Ok(writeln!(output, "{}", json!({ "value": value, "gradient": gradient, "product": product }))?);
    }
    let results = [("value", value)];
    Ok(json::print_lines(&mut output, &function, &results, &[("d_", gradient), ("hv_", product)])?)
}
