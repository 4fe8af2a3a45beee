//! Whole Jacobians, by whichever mode takes fewer runs.

use std::collections::HashMap;
use std::collections::hash_map::Entry::{Occupied, Vacant};

use adjoin_passes::{Mode, Request};

use crate::error::{Error, Result};
use crate::evaluate::{Along, Value};
use crate::jit::Compiled;
use crate::matrix::{Entry, Matrix};
use crate::module::{Derivative, Module};

/// As many doubles as fill an AVX register.
const WIDTH: usize = 4;

/// The Jacobian of a function. It compiles each mode when it first needs it, and serves every array size.
pub struct Jacobian {
    module: Module,
    /// Tells the parameters' types.
    model: Derivative,
    inputs: Vec<usize>,
    outputs: Vec<usize>,
    compiled: HashMap<(Mode, usize), Compiled>,
}

impl Module {
    /// The Jacobian of the function that `request` names, in either mode. This module is left as it is.
    ///
    /// Its rows are a float result, and then the active arrays that the function may write. Its columns are the
    /// active parameters that the function may read.
    ///
    /// ```
    /// use adjoin::{Language, Mode, Module, Value};
    ///
    /// let source = "void f(const double *x, double *y) { y[0] = x[0] * x[1], y[1] = x[0], y[2] = 4 * x[1]; }";
    /// let module = Module::from_source(source, Language::C)?;
    /// let mut jacobian = module.jacobian(&module.function("f")?.request())?;
    /// let at = [Value::from_iter([2.0, 3.0]), Value::from_iter([0.0; 3])];
    /// assert_eq!(jacobian.at(&at)?.numbers, [[3.0, 2.0], [1.0, 0.0], [0.0, 4.0]]);
    /// assert_eq!(jacobian.mode_at(&at)?, Mode::Forward);
    /// # Ok::<(), adjoin::Error>(())
    /// ```
    pub fn jacobian(&self, request: &Request) -> Result<Jacobian> {
        let mut module = self.copy()?;
        let model = module.differentiate(&Request { name: "adjoin.jacobian".to_owned(), ..request.clone() })?;
        let [inputs, outputs] = module.inputs_and_outputs(&model)?;
        Ok(Jacobian { module, model, inputs, outputs, compiled: HashMap::new() })
    }
}

impl Jacobian {
    /// Makes the columns those of the given parameters, which are counted from zero.
    pub fn set_inputs(&mut self, parameters: &[usize]) -> Result<()> {
        self.model.chosen(parameters, false).map(|inputs| self.inputs = inputs)
    }

    /// Makes the rows those of a float result and of the given arrays.
    pub fn set_outputs(&mut self, parameters: &[usize]) -> Result<()> {
        self.model.chosen(parameters, true).map(|outputs| self.outputs = outputs)
    }

    /// The mode that [`at`](Self::at) uses: forward, unless there are fewer rows than columns.
    pub fn mode_at(&self, at: &[Value]) -> Result<Mode> {
        self.shape(at).map(|[rows, columns]| if rows.len() < columns.len() { Mode::Reverse } else { Mode::Forward })
    }

    /// The matrix at a point, which has one entry for each parameter. See [`Compiled::evaluate`].
    pub fn at(&mut self, at: &[Value]) -> Result<Matrix> {
        let ([rows, columns], mode, zeros) = (self.shape(at)?, self.mode_at(at)?, Along::zeros(&self.model, at)?);
        let (seeded, read) = if mode == Mode::Forward { (&columns, &rows) } else { (&rows, &columns) };
        let compiled = self.compile(mode, seeded.len().clamp(1, WIDTH))?;
        let mut lines: Vec<Vec<f64>> = Vec::new();
        for batch in seeded.chunks(compiled.derivative.width as usize) {
            let seeds: Vec<_> = batch.iter().map(|&entry| zeros.clone().with(entry, 1.0)).collect();
            let found = compiled.run(at, &seeds)?.derivatives.into_iter().take(batch.len());
            lines.extend(found.map(|along| read.iter().map(|&entry| along.get(entry)).collect()));
        }
        let number =
            |row: usize, column: usize| if mode == Mode::Forward { lines[column][row] } else { lines[row][column] };
        let numbers =
            (0..rows.len()).map(|row| (0..columns.len()).map(|column| number(row, column)).collect()).collect();
        Ok(Matrix { rows, columns, numbers })
    }

    fn shape(&self, at: &[Value]) -> Result<[Vec<Entry>; 2]> {
        self.model.primal.expect_arguments("values", at.len())?;
        let ends = [(true, &self.outputs), (false, &self.inputs)];
        Ok(ends.map(|(with_result, parameters)| self.model.entries(at, with_result, parameters.iter().copied())))
    }

    fn compile(&mut self, mode: Mode, width: usize) -> Result<&Compiled> {
        let place = match self.compiled.entry((mode, width)) {
            Occupied(known) => return Ok(known.into_mut()),
            Vacant(place) => place,
        };
        let name = format!("adjoin.jacobian.{mode:?}{width}");
        let request = Request { name, ..self.model.primal.in_mode(&self.model.request, mode) };
        let derivative = match self.module.differentiate_wide(&request, width as u32) {
            // Some rules serve one direction at a time.
            Err(Error::Refused(_)) if width > 1 => self.module.differentiate(&request)?,
            outcome => outcome?,
        };
        Ok(place.insert(self.module.compile(&derivative)?))
    }
}
