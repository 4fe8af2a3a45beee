//! The engine of adjoin. It links no LLVM, does no I/O and prints nothing.

mod api;
mod diagnostic;

pub use api::{Activity, Element, Mode, Options, Report, Request};
pub use diagnostic::{Diagnostic, Frame, Kind, Location};
