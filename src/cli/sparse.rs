//! Writes a sparse matrix: as a list, as JSON, for Matrix Market, and as a picture of its pattern.

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use adjoin::{Function, Number, SparseMatrix};
use anyhow::{Result, ensure};
use clap::Args;
use serde_json::{Value as Json, json};

use crate::json::from_number;
use crate::matrices::label;
use crate::output::{PendingFile, spare_inputs};

/// A larger matrix shares each cell of its picture among several entries.
const MOST_CELLS: usize = 400;
const PICTURE_PIXELS: usize = 800;

#[derive(Args)]
#[command(next_help_heading = "Sparse matrices")]
pub struct Sparsity {
    /// Find the pattern from the code, and print only its entries
    #[arg(long)]
    sparse: bool,
    /// Write the sparse matrix in Matrix Market's format, and print a summary
    #[arg(long, value_name = "OUT.mtx")]
    matrix_market: Option<PathBuf>,
    /// Draw the pattern, and print a summary
    #[arg(long, value_name = "OUT.svg")]
    draw: Option<PathBuf>,
}

/// Each with its row, its column and its value.
fn entries(matrix: &SparseMatrix) -> impl Iterator<Item = (usize, usize, f64)> {
    let rows = matrix.row_start.windows(2).enumerate();
    rows.flat_map(move |(row, ends)| (ends[0]..ends[1]).map(move |at| (row, matrix.column[at], matrix.value[at])))
}

fn summary(matrix: &SparseMatrix) -> String {
    let (rows, columns) = (matrix.rows.len(), matrix.columns.len());
    format!("{rows} by {columns}, with {} entries, from {} directions", matrix.value.len(), matrix.colours)
}

fn matrix_market(matrix: &SparseMatrix) -> String {
    let sizes = format!("{} {} {}", matrix.rows.len(), matrix.columns.len(), matrix.value.len());
    let mut text = format!("%%MatrixMarket matrix coordinate real general\n{sizes}\n");
    for (row, column, value) in entries(matrix) {
        _ = writeln!(text, "{} {} {value:e}", row + 1, column + 1);
    }
    text
}

fn picture(matrix: &SparseMatrix) -> String {
    let per_cell = matrix.rows.len().max(matrix.columns.len()).div_ceil(MOST_CELLS).max(1);
    let [height, width] = [&matrix.rows, &matrix.columns].map(|side| side.len().div_ceil(per_cell).max(1));
    let cells: BTreeSet<_> = entries(matrix).map(|(row, column, _)| (row / per_cell, column / per_cell)).collect();
    let (scale, mut path) = (PICTURE_PIXELS / height.max(width), String::new());
    for (row, column) in cells {
        _ = write!(path, "M{column} {row}h1v1h-1z");
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{}\" height=\"{}\" viewBox=\"0 0 {width} {height}\">\n\
         <title>{}</title>\n<rect width=\"{width}\" height=\"{height}\" fill=\"#f4f4f4\"/>\n\
         <path fill=\"#1f5fa8\" shape-rendering=\"crispEdges\" d=\"{path}\"/>\n</svg>\n",
        scale * width,
        scale * height,
        summary(matrix)
    )
}

impl Sparsity {
    pub fn is_wanted(&self) -> bool {
        self.sparse || self.files().next().is_some()
    }

    fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.matrix_market.iter().chain(&self.draw)
    }

    pub fn spare(&self, inputs: &[PathBuf]) -> Result<()> {
        ensure!(self.draw.is_none() || self.draw != self.matrix_market, "the matrix and its picture need a file each");
        self.files().try_for_each(|path| spare_inputs(path, inputs))
    }

    pub fn write(&self, output: impl Write, matrix: &SparseMatrix, function: &Function, as_json: bool) -> Result<()> {
        let (mut output, mut pending, mut has_printed) = (BufWriter::new(output), Vec::new(), false);
        for (path, text) in [(&self.matrix_market, matrix_market as fn(&_) -> _), (&self.draw, picture)] {
            match path {
                Some(path) if path == Path::new("-") => {
                    has_printed = output.write_all(text(matrix).as_bytes()).map(|()| true)?
                }
                Some(path) => pending.push(PendingFile::new(path, text(matrix).into_bytes())?),
                None => {}
            }
        }
        pending.into_iter().try_for_each(PendingFile::commit)?;
        let [rows, columns] =
            [&matrix.rows, &matrix.columns].map(|side| Vec::from_iter(side.iter().map(|at| label(at, function))));
        if as_json {
            let values: Json = matrix.value.iter().map(|&value| from_number(Number::Float(value))).collect();
            let (row_start, column, colours) = (&matrix.row_start, &matrix.column, matrix.colours);
            let report = json!({
                "rows": rows, "columns": columns, "colours": colours, "row_start": row_start, "column": column, "value": values,
            });
            writeln!(output, "{report}")?;
        } else if !has_printed {
            writeln!(output, "{}", summary(matrix))?;
            let [left, middle] = [&rows, &columns].map(|side| side.iter().map(String::len).max().unwrap_or(0));
            for (row, column, value) in entries(matrix).filter(|_| self.sparse) {
                writeln!(output, "{:left$}  {:middle$}  {}", rows[row], columns[column], Number::Float(value))?;
            }
        }
        Ok(output.flush()?)
    }
}
