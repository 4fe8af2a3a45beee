//! Tables: derivatives of operations, and effects of library functions.

mod c_library;
mod cxx_library;
mod expression;
mod libm;
pub mod library;
pub mod math;
mod rounding;
pub mod text;

pub use c_library::lists;
pub use expression::{Expression, Partial, Scale};
