//! The loops that are worth reshaping.

use crate::ir::{Analyses, Loop, Op, Value};
use crate::known::math::Rule;
use crate::model::limits::{FEWEST_RESHAPED_TRIPS, LARGEST_RESHAPED_LOOP};

/// Innermost loops of plain arithmetic that end at their latch.
pub fn simple_loops(analyses: &Analyses) -> Vec<Loop> {
    let is_plain = |at: Value| match at.op() {
        Op::Call => Rule::of(at).is_some(),
        op => !matches!(op, Op::Invoke | Op::Switch | Op::Other | Op::Alloca),
    };
    let is_simple = |shape: &Loop| {
        shape.preheader.successors().len() == 1
            && shape.exits.iter().any(|&(from, _)| from == shape.latch)
            && analyses.max_trip_count(shape.header).is_none_or(|trips| trips >= FEWEST_RESHAPED_TRIPS)
            && shape.instructions().count() <= LARGEST_RESHAPED_LOOP
            && shape.instructions().all(is_plain)
    };
    analyses.innermost_loops().filter(is_simple).collect()
}
