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

/// Plain code whose comparisons of the program's own are each followed by a call of [`NOTE`], for the diagnosis of an
/// outer derivative. Its other comparisons are the derivative's, so it is not inlined into other code.
pub const NOTED: &str = "adjoin-noted";
pub const NOTE: &str = "adjoin.note";

pub fn is_noted(function: Function) -> bool {
    function.text_attribute(NOTED).is_some()
}
