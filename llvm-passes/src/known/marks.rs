//! Marks on the functions that the engine has made.

use crate::ir::Function;

/// A tuned derivative, whose tape hides its data from a second differentiation.
pub const GENERATED: &str = "adjoin-generated";

/// Code in the *plain* form, which can be differentiated again. Functions that are made for it inherit the mark.
///
/// It is ordinary code to the analysis. Each record of its tape is a heap allocation, from
/// `runtime/models/plain_tape.c`. And it never skips work where a derivative is zero, since that zero may have a
/// derivative of its own.
pub const PLAIN: &str = "adjoin-plain";

/// Whether code that is being written into this function must be plain.
pub fn is_plain(function: Function) -> bool {
    function.text_attribute(PLAIN).is_some()
}
