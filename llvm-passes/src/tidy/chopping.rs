//! Cuts huge blocks, since the back end schedules one in quadratic time or worse.

use crate::ir::{Builder, Function, Op};
use crate::model::limits::{BLOCK_PIECE, LONGEST_BLOCK};

/// Puts between the pieces a branch that is never taken, and that no pass can remove.
pub fn chop_huge_blocks(function: Function) {
    let (module, blocks) = (function.module(), function.blocks());
    for mut instructions in blocks.into_iter().map(|block| block.instructions()).filter(|all| all.len() > LONGEST_BLOCK)
    {
        // Variables must stay in the entry block.
        let last_fixed = instructions.iter().rposition(|at| matches!(at.op(), Op::Phi | Op::Alloca | Op::LandingPad));
        instructions.drain(..last_fixed.map_or(0, |last| last + 1));
        let read_zero = |before| Builder::before(before).opaque_zero(module.integer(1));
        // From the end, so that each cut moves one piece.
        for &cut in instructions.iter().rev().step_by(BLOCK_PIECE).skip(1) {
            read_zero(cut.insert_if(read_zero(cut)));
        }
    }
}
