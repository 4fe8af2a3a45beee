//! Tables: derivatives of operations, and effects of library functions.

mod expression;
pub mod library;
pub mod math;

pub use expression::Partial;
