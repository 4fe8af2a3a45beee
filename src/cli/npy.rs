//! Arrays in NumPy's files, to and from nested JSON.

use std::fs;
use std::io;
use std::path::Path;

use adjoin::Number;
use anyhow::{Context, Result, bail, ensure};
use npyz::{AutoSerialize, DType, Deserialize, NpyFile, Order, TypeChar, WriteOptions, WriterBuilder};
use serde_json::Value as Json;

use crate::json::{from_number, to_number};

/// The file that an entry names, with or without an `@`.
pub fn named_by(entry: &Json) -> Option<&Path> {
    let text = entry.as_str().filter(|text| text.ends_with(".npy"))?;
    Some(Path::new(text.strip_prefix('@').unwrap_or(text)))
}

/// `None` if the rows differ in length.
pub fn extents(entry: &Json) -> Option<Vec<usize>> {
    let Json::Array(rows) = entry else { return Some(Vec::new()) };
    let inner = rows.first().map_or(Some(Vec::new()), extents)?;
    rows.iter().skip(1).all(|row| extents(row).as_ref() == Some(&inner)).then(|| [vec![rows.len()], inner].concat())
}

pub fn read(path: &Path) -> Result<Json> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    parse(&bytes).with_context(|| format!("{} is not a NumPy array of numbers", path.display()))
}

fn numbers<T: Deserialize>(file: NpyFile<&[u8]>, convert: impl Fn(T) -> Json) -> Result<Vec<Json>> {
    file.data::<T>()?.map(|number| Ok(convert(number?))).collect()
}

fn parse(bytes: &[u8]) -> Result<Json> {
    let file = NpyFile::new(bytes)?;
    let (DType::Plain(kind), shape) = (file.dtype(), file.shape().to_vec()) else { bail!("it holds records") };
    let rows = shape.iter().try_fold(1u64, |rows, &extent| rows.checked_mul(extent.max(1)));
    ensure!(rows.is_some_and(|rows| rows <= bytes.len() as u64), "it is shorter than its shape says");
    let mut strides = vec![1; shape.len()];
    let axes: Vec<_> =
        if file.order() == Order::C { (0..shape.len()).rev().collect() } else { (0..shape.len()).collect() };
    for pair in axes.windows(2) {
        strides[pair[1]] = strides[pair[0]] * shape[pair[0]];
    }
    let flat = match (kind.type_char(), kind.size_field()) {
        (TypeChar::Float, 8) => numbers(file, |number: f64| from_number(Number::Float(number))),
        (TypeChar::Float, 4) => numbers(file, |number: f32| from_number(Number::Float(number.into()))),
        (TypeChar::Int, 8) => numbers::<i64>(file, Json::from),
        (TypeChar::Int, 4) => numbers::<i32>(file, Json::from),
        (TypeChar::Int, 2) => numbers::<i16>(file, Json::from),
        (TypeChar::Int, 1) => numbers::<i8>(file, Json::from),
        (TypeChar::Uint, 8) => numbers::<u64>(file, Json::from),
        (TypeChar::Uint, 4) => numbers::<u32>(file, Json::from),
        (TypeChar::Uint, 2) => numbers::<u16>(file, Json::from),
        (TypeChar::Uint, 1) => numbers::<u8>(file, Json::from),
        (TypeChar::Bool, _) => numbers::<bool>(file, Json::from),
        _ => bail!("its type is {kind}; convert it with astype(float)"),
    }?;
    Ok(nested(&flat, 0, &shape, &strides))
}

fn nested(flat: &[Json], start: u64, shape: &[u64], strides: &[u64]) -> Json {
    let Some(&extent) = shape.first() else { return flat[start as usize].clone() };
    (0..extent).map(|index| nested(flat, start + index * strides[0], &shape[1..], &strides[1..])).collect()
}

fn leaves<'a>(entry: &'a Json, found: &mut Vec<&'a Json>) {
    let Json::Array(rows) = entry else { return found.push(entry) };
    for row in rows {
        leaves(row, found);
    }
}

fn serialised<T: AutoSerialize>(shape: &[u64], numbers: Vec<T>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut writer = WriteOptions::new().default_dtype().shape(shape).writer(&mut bytes).begin_nd()?;
    writer.extend(numbers)?;
    writer.finish()?;
    Ok(bytes)
}

/// Integers have 64 bits, and floats are doubles. Rows of different lengths are joined.
pub fn contents(entry: &Json) -> Result<Vec<u8>> {
    let mut flat = Vec::new();
    leaves(entry, &mut flat);
    let shape: Vec<_> = extents(entry).unwrap_or(vec![flat.len()]).into_iter().map(|extent| extent as u64).collect();
    if let Some(signed) =
        flat.iter().map(|number| number.as_i64()).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
    {
        return Ok(serialised(&shape, signed)?);
    }
    if let Some(unsigned) =
        flat.iter().map(|number| number.as_u64()).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
    {
        return Ok(serialised(&shape, unsigned)?);
    }
    let floats = flat.into_iter().map(|number| Ok(to_number(number)?.as_f64())).collect::<Result<Vec<_>>>()?;
    Ok(serialised(&shape, floats)?)
}
