//! Points and gradients as JSON.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use adjoin::{Derivative, Function, Number, Type, Value, decode_text};
use anyhow::{Context, Result, bail};
use serde_json::Value as Json;

use crate::npy;

/// One entry for each parameter, with `None` for a constant or for zeros.
pub type Shadows = Vec<Option<Value>>;

/// What `--at` gives.
pub struct Point {
    pub values: Vec<Value>,
    /// The entries as they were written, for their nesting.
    shapes: Vec<Json>,
    integer_types: Vec<Option<Type>>,
}

impl Point {
    pub fn read(text: &str) -> Result<Self> {
        let shapes = read_list("--at", text)?;
        let values = shapes.iter().enumerate().map(|(index, entry)| read_entry("--at", index, entry));
        Ok(Self { values: values.collect::<Result<_>>()?, shapes, integer_types: Vec::new() })
    }

    /// Reads the integers again, now that it is known which they are. One above `i64::MAX` was read as a float.
    pub fn fit(&mut self, derivative: &Derivative) -> Result<()> {
        let count = derivative.primal().parameters.len();
        self.fit_types((0..count).map(|index| derivative.integer_type(Some(index))).collect())
    }

    pub fn fit_types(&mut self, integer_types: Vec<Option<Type>>) -> Result<()> {
        self.integer_types = integer_types;
        for ((value, shape), integer) in self.values.iter_mut().zip(&self.shapes).zip(&self.integer_types) {
            if matches!(integer, Some(Type::Integer { bits: 64, .. })) {
                *value = to_value(shape, true)?;
            }
        }
        Ok(())
    }

    pub fn extents(&self) -> Vec<Vec<usize>> {
        self.shapes.iter().map(|entry| npy::extents(entry).unwrap_or_default()).collect()
    }

    /// A list with the nesting of this one.
    pub fn shaped<'a, T>(&self, values: &'a [T]) -> Vec<Option<Json>>
    where
        &'a T: Into<Option<&'a Value>>,
    {
        let shaped = |(index, (value, shape)): (usize, (&'a T, &Json))| {
            Some(from_value(value.into()?, shape, self.integer_types.get(index).and_then(Option::as_ref)))
        };
        values.iter().zip(&self.shapes).enumerate().map(shaped).collect()
    }
}

pub fn read_shadows(option: &str, text: &str) -> Result<Shadows> {
    let optional = |(index, entry): (_, &Json)| (!entry.is_null()).then(|| read_entry(option, index, entry));
    read_list(option, text)?.iter().enumerate().map(optional).map(Option::transpose).collect()
}

fn read_entry(option: &str, index: usize, entry: &Json) -> Result<Value> {
    to_value(entry, false).with_context(|| format!("entry {} of {option}", index + 1))
}

/// Prints `name = value` for each result, and then for each parameter in each list, with the list's prefix.
pub fn print_lines(
    output: &mut impl Write,
    function: &Function,
    results: &[(&str, Option<Json>)],
    lists: &[(&str, Vec<Option<Json>>)],
) -> io::Result<()> {
    let of_parameter = |index: usize| {
        lists.iter().map(move |(prefix, list)| (format!("{prefix}{}", function.parameter_name(index)), &list[index]))
    };
    let results = results.iter().map(|(name, value)| (name.to_string(), value));
    for (name, value) in results.chain((0..function.parameters.len()).flat_map(of_parameter)) {
        if let Some(value) = value {
            writeln!(output, "{name} = {}", value.to_string().replace(',', ", ").replace('"', ""))?;
        }
    }
    Ok(())
}

/// Reads the list that an option gives, in place or as `@file`. An entry may name a NumPy file, and so may the whole list,
/// if it has one entry.
fn read_list(option: &str, text: &str) -> Result<Vec<Json>> {
    let read = |entry: Json| npy::named_by(&entry).map_or(Ok(entry.clone()), npy::read);
    written_list(option, text)?.into_iter().map(read).collect()
}

/// The files that an option's text leads to.
pub fn files_named(text: &str) -> Vec<PathBuf> {
    let entries = written_list("", text).unwrap_or_default();
    entries.iter().filter_map(npy::named_by).chain(text.strip_prefix('@').map(Path::new)).map(Path::to_owned).collect()
}

fn written_list(option: &str, text: &str) -> Result<Vec<Json>> {
    let bytes = match text.strip_prefix('@') {
        _ if npy::named_by(&text.into()).is_some() => return Ok(vec![text.into()]),
        Some(path) => fs::read(path).with_context(|| format!("cannot read {path}"))?,
        None if Path::new(text).is_file() => bail!("{option} takes JSON; to read that from a file, write @{text}"),
        None => text.as_bytes().to_vec(),
    };
    let text = quote_non_finite(&String::from_utf8_lossy(&decode_text(&bytes)));
    match serde_json::from_str(&text).with_context(|| format!("{option} is not valid JSON"))? {
        Json::Array(entries) => Ok(entries),
        _ => bail!("{option} must be a list with one entry for each parameter, such as '[3, [1.0, 2.0, 3.0]]'"),
    }
}

/// Python writes `NaN` and `Infinity` bare, though JSON has no such words.
fn quote_non_finite(text: &str) -> String {
    let quote = |piece: &str| {
        let word = piece.trim_end_matches([',', ']']).trim();
        let is_non_finite = ["NaN", "Infinity", "-Infinity"].contains(&word);
        if is_non_finite { piece.replace(word, &format!("\"{word}\"")) } else { piece.to_owned() }
    };
    text.split_inclusive(['[', ',', ']']).map(quote).collect()
}

/// Nested arrays are laid out one after another, as C does. With `wraps`, an unsigned integer keeps its 64 bits.
fn to_value(entry: &Json, wraps: bool) -> Result<Value> {
    if let Some(unsigned) = entry.as_u64().filter(|_| wraps) {
        return Ok(Value::Scalar(Number::Integer(unsigned.cast_signed())));
    }
    let Json::Array(items) = entry else { return to_number(entry).map(Value::Scalar) };
    let mut numbers = Vec::with_capacity(items.len());
    for item in items {
        numbers.extend_from_slice(to_value(item, wraps)?.numbers());
    }
    Ok(Value::Array(numbers))
}

pub fn to_number(entry: &Json) -> Result<Number> {
    let number = match entry {
        Json::Bool(flag) => Some(Number::Integer((*flag).into())),
        Json::Number(number) => number.as_i64().map(Number::Integer).or(number.as_f64().map(Number::Float)),
        Json::String(word) => word.parse().ok().filter(|float: &f64| !float.is_finite()).map(Number::Float),
        _ => None,
    };
    number.with_context(|| format!("expected a number or an array of numbers, but got {:.40}", entry.to_string()))
}

/// Writes `value` with the nesting of `shape`, the entry that it was read from.
fn from_value(value: &Value, shape: &Json, kind: Option<&Type>) -> Json {
    fn fill(shape: &Json, numbers: &mut dyn Iterator<Item = Json>) -> Json {
        match shape {
            Json::Array(items) => items.iter().map(|item| fill(item, numbers)).collect(),
            _ => numbers.next().unwrap_or(Json::Null),
        }
    }
    fill(shape, &mut value.numbers().iter().map(|&number| from_number_of(kind, number)))
}

fn from_number_of(kind: Option<&Type>, number: Number) -> Json {
    match (kind, number) {
        (Some(&Type::Integer { bits, unsigned: true }), Number::Integer(integer)) => {
            (integer.cast_unsigned() & u64::MAX >> (64 - bits)).into()
        }
        _ => from_number(number),
    }
}

pub fn from_result(derivative: &Derivative, result: Number) -> Json {
    from_number_of(derivative.integer_type(None).as_ref(), result)
}

/// Non-finite floats become strings, since null means a constant.
pub fn from_number(number: Number) -> Json {
    match number {
        Number::Integer(integer) => integer.into(),
        Number::Float(float) if float.is_nan() => "NaN".into(),
        Number::Float(f64::INFINITY) => "Infinity".into(),
        Number::Float(f64::NEG_INFINITY) => "-Infinity".into(),
        Number::Float(float) => float.into(),
    }
}
