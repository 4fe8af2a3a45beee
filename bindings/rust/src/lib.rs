//! Gradients of ordinary Rust functions, on stable Rust.
//!
//! ```
//! let data = [1.0, 2.0];
//! let loss = |p: &[f64]| p.iter().zip(&data).map(|(p, d)| (p - d).powi(2)).sum::<f64>();
//! assert_eq!(adjoin_grad::value_and_grad(loss, &[3.0, 1.0]), (5.0, vec![4.0, -2.0]));
//! ```
//!
//! The function may use loops, collections, trait objects and other crates. The adjoin plugin writes its
//! derivative while the program is linked, so run `adjoin init` once in the project.
//!
//! What a closure captures is constant. Give its parameter a type, since the input may be anything that borrows
//! as that type: a `Vec<f64>` or an array for a `&[f64]`.

mod check;
mod differentiable;
mod forward;
mod gradient;
mod implicit;
mod matrices;
#[cfg(feature = "nalgebra")]
mod nalgebra;
#[cfg(feature = "ndarray")]
mod ndarray;
mod plugin;
mod pullback;
mod rule;
mod sparse;

pub use adjoin_grad_derive::Differentiable;
pub use check::{Mismatch, check, check_within};
pub use differentiable::Differentiable;
pub use forward::{directional_derivative, jvp, jvp_into};
pub use gradient::{ShapeError, accumulate_grad, accumulate_vjp, constant, grad, inactive, value_and_grad, vjp};
pub use implicit::implicit;
pub use matrices::{hessian, hvp, jacobian};
pub use plugin::Float;
pub use pullback::{Pullback, pullback};
pub use rule::Rule;
pub use sparse::SparseMatrix;
