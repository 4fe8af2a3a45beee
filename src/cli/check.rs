//! `adjoin check`.

use std::io::{self, Write};
use std::process::ExitCode;

use adjoin::{Check, Comparison, Form, Function, Module, Number, Value};
use anyhow::Result;
use serde_json::{Value as Json, json};

use crate::arguments::Mode;
use crate::process::{Stage, enter};
use crate::run::{Prepared, prepare};
use crate::{arguments, json};

/// A longer table shows only its worst rows.
const MAX_ROWS: usize = 40;

pub fn check(arguments: &arguments::Check) -> Result<ExitCode> {
    let Prepared { mut module, derivative, compiled, at, shadows, mut output } =
        prepare(&arguments.run, Form::default())?;
    let check = match arguments.directions {
        Some(count) => compiled.check_directions(&at.values, shadows.as_deref(), arguments.tolerance, count.get())?,
        None => compiled.check(&at.values, shadows.as_deref(), arguments.tolerance)?,
    };
    if arguments.run.launch.grid.is_none() {
        check_analysis(&arguments.run, &mut module, &at.values)?;
    }
    if arguments.run.json {
        writeln!(output, "{}", to_json(&check))?;
    } else {
        print_table(&mut output, &check, derivative.primal())?;
    }
    output.flush()?;
    Ok(if check.passed() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Ends the process if the analysis is wrong, and prints the diagnosis. Both are slow, so they get a derivative of
/// their own and one run.
fn check_analysis(arguments: &arguments::Run, module: &mut Module, at: &[Value]) -> Result<()> {
    let mut form = Form::default();
    (form.checks_analysis, form.diagnoses) = (true, true);
    enter(Stage::Compiling);
    let derivative = arguments.input.differentiate(arguments.mode, form, module, Some("__adjoin_gradient_to_check"))?;
    let compiled = module.compile(&derivative)?;
    enter(Stage::Running);
    // The checks follow what depends on what, so zeros will do for the derivatives.
    match arguments.mode {
        Mode::Reverse => _ = compiled.evaluate(at, None)?,
        Mode::Forward => _ = compiled.jvp(at, &vec![None; at.len()])?,
    }
    Ok(())
}

fn to_json(check: &Check) -> Json {
    let entry = |row: &Comparison| {
        let mut entry = json!({
            "parameter": row.parameter,
            "element": row.element,
            "adjoint": json::from_number(Number::Float(row.adjoint)),
            "difference": json::from_number(Number::Float(row.difference)),
            "agrees": row.agrees,
            "cannot_tell": row.cannot_tell,
        });
        if let Some(direction) = row.direction {
            entry["direction"] = direction.into();
        }
        entry
    };
    let entries: Vec<_> = check.comparisons.iter().map(entry).collect();
    json!({ "agrees": check.passed(), "tolerance": check.tolerance, "entries": entries })
}

fn print_table(output: &mut impl Write, check: &Check, function: &Function) -> io::Result<()> {
    let mut rows = check.comparisons.clone();
    let rank = |row: &Comparison| (row.agrees, row.cannot_tell);
    rows.sort_by(|a, b| rank(a).cmp(&rank(b)).then(b.relative_error().total_cmp(&a.relative_error())));
    rows.truncate(MAX_ROWS);
    rows.sort_by_key(|row| (row.parameter, row.element, row.direction));

    let label = |row: &Comparison| {
        let along = row.direction.map(|number| format!(" along {}", number + 1));
        function.parameter_name(row.parameter)
            + &row.element.map(|index| format!("[{index}]")).or(along).unwrap_or_default()
    };
    let width = rows.iter().map(|row| label(row).len()).fold("input".len(), usize::max);
    writeln!(output, "{:width$}  {:>18}  {:>18}  {:>10}", "input", "adjoint", "finite difference", "rel. error")?;
    for row in &rows {
        let verdict = if row.agrees {
            "ok"
        } else if row.cannot_tell {
            "cannot tell"
        } else {
            "MISMATCH"
        };
        let (label, error) = (label(row), row.relative_error());
        let Comparison { adjoint, difference, .. } = row;
        writeln!(output, "{label:width$}  {adjoint:>18.9e}  {difference:>18.9e}  {error:>10.1e}  {verdict}")?;
    }

    let total = check.comparisons.len();
    if total > rows.len() {
        writeln!(output, "... and {} closer entries", total - rows.len())?;
    }
    let agreeing = check.comparisons.iter().filter(|row| row.agrees).count();
    writeln!(output, "{agreeing} of {total} entries agree with finite differences (tolerance {:e})", check.tolerance)?;
    let undecided = check.comparisons.iter().filter(|row| row.cannot_tell).count();
    if undecided > 0 {
        writeln!(
            output,
            "For {undecided}, differences cannot tell: the value is so large beside the slope that rounding hides it."
        )?;
        writeln!(output, "Try fewer terms, doubles in place of floats, or --directions.")?;
    }
    if check.comparisons.iter().any(|row| !row.difference.is_finite()) {
        writeln!(output, "The function is infinite or NaN at this point, or beside it.")?;
    } else if agreeing + undecided < total {
        writeln!(
            output,
            "Differences are unreliable at a kink or a jump, and for noisy functions: try a nearby point."
        )?;
    }
    Ok(())
}
