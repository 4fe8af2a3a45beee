//! The phases whose results can be printed.

use std::fmt::Display;

/// A step in making a derivative.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Phase {
    /// The simplified copy of the program.
    Prepare,
    /// What points where, and what is active.
    Analysis,
    /// The derivative, as linear operations.
    Linear,
    /// What the reverse sweep stores, and when it runs each loop.
    Plan,
    /// The finished functions.
    Emit,
}

/// Is shown each phase's result. The text is made only if it is formatted.
pub type Observer<'a> = &'a dyn Fn(Phase, &dyn Display);
