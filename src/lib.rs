//! Automatic differentiation for LLVM IR.
//!
//! Load a [`Module`] from IR or from C, C++ or Fortran, [differentiate](Module::differentiate) one of
//! its functions, then [emit](Module::emit) the result, or [compile](Module::compile) and call it.
//!
//! ```
//! use adjoin::{Language, Module, Number};
//!
//! let source = "
//!     double sum_of_cubes(int n, const double *x) {
//!       double total = 0;
//!       for (int i = 0; i < n; i++) total += x[i] * x[i] * x[i];
//!       return total;
//!     }";
//! let mut module = Module::from_source(source, Language::C)?;
//! let request = module.function("sum_of_cubes")?.request();
//! let derivative = module.differentiate(&request)?;
//! let gradient = module.compile(&derivative)?;
//!
//! // The parameters in order, `x` followed by its shadow, and then the seed.
//! let (x, mut dx) = ([1.0, 2.0, 3.0], [0.0; 3]);
//! let value = gradient.call(&mut [3.into(), (&x).into(), (&mut dx).into(), 1.0.into()])?;
//! assert_eq!(value, Some(Number::Float(36.0)));
//! assert_eq!(dx, [3.0, 12.0, 27.0]);
//! # Ok::<(), adjoin::Error>(())
//! ```
//!
//! # Trust
//!
//! Loaded code is trusted, as a linked C library is: it runs in this process and can do anything.
//! Calls check the number and the types of their arguments, that a shadow is as long as its slice,
//! and that a shared slice is never written. Nothing can check how far the code reads: **the caller
//! vouches that each slice is as long as the function expects**. Bitcode is trusted too, since
//! LLVM's reader can crash on a damaged file.

mod access;
mod binding;
mod check;
mod declared;
mod dependencies;
mod emit;
mod error;
mod evaluate;
mod gpu;
mod header;
mod hessian;
pub mod installation;
mod jacobian;
#[allow(unsafe_code)]
mod jit;
mod libraries;
#[allow(unsafe_code)]
mod llvm;
mod load;
mod matrix;
mod module;
mod names;
mod openmp;
mod shapes;
mod signature;
mod source;
mod sparse;
mod split;
mod tangents;
mod text;
mod toolchain;
mod vector_math;
mod wrapper;

pub use adjoin_passes::{
    Activity, Budget, Diagnostic, Element, Form, Frame, Kind, Location, Mode, Options, Report, Request,
};
pub use adjoin_passes::{Cause, Declarations, LoopReport, Note, Obstacle, Phase, Schedule, Treatment, demangle};
pub use binding::{Binding, Linking};
pub use check::{Check, Comparison};
pub use emit::Format;
pub use error::{Error, Result};
pub use evaluate::{Evaluation, Value};
pub use gpu::{BoundKernel, BoundPtx, Device, Gpu, Launch, Resources};
pub use header::{ADJOIN_F90, ADJOIN_H, HEADERS};
pub use hessian::{Hessian, Hvp};
pub use jacobian::Jacobian;
pub use jit::profile::Profile;
pub use jit::{Argument, Compiled, CompiledSplit, Number, Scalar, Tape};
pub use matrix::{Entry, Matrix};
pub use module::{Derivative, Module};
pub use signature::{Function, Parameter, Type};
pub use source::Language;
pub use sparse::{Sparse, SparseMatrix, SparseRequest};
pub use split::Split;
pub use tangents::Jvp;
pub use text::decode_text;

/// Runs the README's Rust sample with the other examples.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
