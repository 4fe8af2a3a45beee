//! Loads and calls the library that `sparse.rs` builds.

use std::ffi::{CStr, CString, c_void};
use std::os::unix::ffi::OsStrExt;
use std::{fs, mem, ptr, slice};

use super::GuardedArray;
use crate::error::{Error, Result};
use crate::sparse::ENTRY;

/// `adjoin_sparse`.
#[repr(C)]
struct Matrix {
    row_start: *const usize,
    column: *const usize,
    colours: usize,
    value: *const f64,
    state: *mut c_void,
}

#[repr(C)]
struct Array {
    data: *mut u8,
    count: usize,
    input: usize,
    weights: *const f64,
}

/// A parameter's numbers, their offset among the inputs, and their weights.
pub(crate) type SparseArgument = (GuardedArray, usize, Option<Vec<f64>>);
/// The start of each row, the columns, the values and the number of colours.
type CompressedRows = (Vec<usize>, Vec<usize>, Vec<f64>, usize);

/// The library stays loaded, since it may have started threads.
pub(crate) struct SparseLibrary {
    entry: unsafe extern "C" fn(*const *const c_void) -> bool,
    matrix: Matrix,
}

impl SparseLibrary {
    pub(crate) fn open(contents: &[u8]) -> Result<Self> {
        let file = tempfile::NamedTempFile::new().map_err(Error::Scratch)?.into_temp_path();
        fs::write(&file, contents).map_err(Error::Scratch)?;
        let [path, name] =
            [file.as_os_str().as_bytes(), ENTRY.as_bytes()].map(|text| CString::new(text).unwrap_or_default());
        // SAFETY: both are C strings, the code is trusted, and the entry was made with this type. A matrix starts as zeros.
        unsafe {
            let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
            if library.is_null() {
                let message = CStr::from_ptr(libc::dlerror()).to_string_lossy();
                return Err(Error::UndefinedSymbols(Vec::from_iter(message.rsplit(": ").next().map(str::to_owned))));
            }
            let entry = libc::dlsym(library, name.as_ptr());
            Ok(Self {
                entry: mem::transmute::<*mut c_void, unsafe extern "C" fn(_) -> _>(entry),
                matrix: mem::zeroed(),
            })
        }
    }

    fn call(&mut self, table: *const Array, x: &[f64], rows: usize) -> bool {
        let (columns, matrix) = (x.len(), &raw mut self.matrix);
        let addresses = [
            table.cast(),
            (&raw const columns).cast(),
            x.as_ptr().cast(),
            (&raw const rows).cast(),
            matrix.cast_const().cast(),
        ];
        // SAFETY: these are the entry's arguments, and the table describes live arrays.
        unsafe { (self.entry)(addresses.as_ptr()) }
    }

    pub(crate) fn run(&mut self, arguments: &[SparseArgument], x: &[f64], rows: usize) -> Result<CompressedRows> {
        let describe = |(array, input, weights): &SparseArgument| {
            let (data, count) = array.raw_parts();
            Array { data, count, input: *input, weights: weights.as_ref().map_or(ptr::null(), Vec::as_ptr) }
        };
        if !self.call(arguments.iter().map(describe).collect::<Vec<_>>().as_ptr(), x, rows) {
            return Err(Error::Exception);
        }
        let Matrix { row_start, column, colours, value, .. } = self.matrix;
        // SAFETY: the call has filled a matrix with that many rows.
        unsafe {
            let row_start = slice::from_raw_parts(row_start, rows + 1).to_vec();
            let entries = row_start[rows];
            Ok((
                row_start,
                slice::from_raw_parts(column, entries).to_vec(),
                slice::from_raw_parts(value, entries).to_vec(),
                colours,
            ))
        }
    }
}

impl Drop for SparseLibrary {
    fn drop(&mut self) {
        self.call(ptr::null(), &[], 0);
    }
}
