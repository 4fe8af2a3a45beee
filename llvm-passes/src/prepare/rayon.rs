//! Runs rayon's parallel iterators on the calling thread.
//!
//! Such an iterator halves its range for as long as that seems worth it, and folds each piece in order. It may stop at any
//! point, so inside a derivative it never starts.

use super::cfg::{reached, reaching};
use crate::ir::{Block, Function, Op, Value};
use crate::known::library::effect_of;
use crate::known::openmp::is_thread_library;

/// Its kin for ranges of unknown length is left alone: that also branches on the outcome of a split.
const HALVES: &str = "rayon::iter::plumbing::bridge_producer_consumer::helper";

/// A fork may be inlined so far that only the calls for its halves are left.
fn forks(block: Block, halving: Option<Function>) -> bool {
    let is_fork = |callee| Some(callee) == halving || (is_thread_library(callee) && effect_of(callee).is_none());
    // From outside the pool, the work is handed over under a thread-local latch.
    let hands_over = |callee: Function| {
        callee.name().contains("LocalKey") && callee.instructions().iter().any(|at| at.callee().is_some_and(is_fork))
    };
    block.instructions().iter().filter_map(|at| at.callee()).any(|callee| is_fork(callee) || hands_over(callee))
}

/// Where the halving is inlined into its caller, only debug information tells its branches from the program's.
fn is_splitters(branch: Value) -> bool {
    let frames = branch.source_frames();
    frames.first().is_some_and(|frame| frame.function == HALVES || frame.function.ends_with("Splitter::try_split"))
        && frames.iter().take(3).any(|frame| frame.function == HALVES)
}

pub fn keep_ranges_whole(function: Function, original: Function, name: &str) {
    if !function.instructions().iter().any(|at| at.callee_name().contains("rayon_core")) {
        return;
    }
    let (all, halving) = (function.blocks(), (name == HALVES).then_some(original));
    let exits: Vec<_> = all.iter().copied().filter(|block| block.terminator().op() == Op::Return).collect();
    let returning = reaching(exits.clone());
    let forking: Vec<_> = all.iter().copied().filter(|&at| returning.contains(&at) && forks(at, halving)).collect();
    let unforked = |blocks: Vec<Block>| blocks.into_iter().filter(|block| !forking.contains(block)).collect();
    let folding = reached(unforked(exits), None, |block| unforked(block.predecessors()));
    let must_split = |to: &Block| returning.contains(to) && !folding.contains(to);
    let choices: Vec<_> = (all.iter().filter(|block| folding.contains(block) && block.terminator().op() == Op::Branch))
        .filter_map(|block| Some((block, block.successors().into_iter().find(must_split)?)))
        .collect();
    // The fold's closure may be inlined here, and its own way to a fork is not ours to close.
    let is_shared = |&fork: &Block| {
        let before = reaching(vec![fork]);
        choices.iter().all(|(_, split)| before.contains(split))
    };
    let are_all_its = halving.is_some() && forking.iter().any(is_shared);
    for &(block, split) in choices.iter().filter(|(block, _)| are_all_its || is_splitters(block.terminator())) {
        let goes_first = block.successors()[0] != split;
        block.terminator().set_operand(0, function.module().integer(1).integer(goes_first.into()));
    }
}
