//! The shape of control flow that the later phases rely on.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::{FxHashMap, FxHashSet};

use super::cfg::reaching;
use crate::ir::{Analyses, Block, Builder, Function, Op, Optimiser, Value};

/// Sends every way out of the function through one block, which is returned. Where an exception may
/// be caught further up, unwinding is one of those ways.
pub fn join_exits(function: Function, is_caught: bool) -> Block {
    let module = function.module();
    if is_caught {
        catch_everything(function);
    }
    let leaves = |last: &Value| last.op() == Op::Return || (is_caught && last.op() == Op::Resume);
    let ways: Vec<_> = function.blocks().into_iter().map(Block::terminator).filter(leaves).collect();
    let exit = function.add_block("exit");
    let returned = function.signature().result();
    let result = (!returned.is_void()).then(|| Builder::phi(exit, returned));
    let thrown = ways.iter().find(|way| way.op() == Op::Resume).map(|way| way.operand(0).ty());
    let unwinding = thrown.map(|ty| (Builder::phi(exit, module.integer(1)), Builder::phi(exit, ty)));
    for way in ways {
        let returns = way.op() == Op::Return;
        if let Some(result) = result {
            result.add_incoming(if returns { way.operand(0) } else { returned.zero() }, way.block());
        }
        if let Some((has_returned, exception)) = unwinding {
            has_returned.add_incoming(has_returned.ty().integer(returns.into()), way.block());
            exception.add_incoming(if returns { exception.ty().poison() } else { way.operand(0) }, way.block());
        }
        Builder::before(way).jump(exit);
        way.erase();
    }
    let builder = Builder::at_end(exit);
    if let Some((has_returned, exception)) = unwinding {
        let [returns, unwinds] = ["return", "unwind"].map(|name| function.add_block(name));
        builder.branch(has_returned, returns, unwinds);
        Builder::at_end(unwinds).resume(exception);
        builder.move_to_end(returns);
    }
    builder.finish(result);
    exit
}

/// Gives each call that may unwind an edge that shows it.
fn catch_everything(function: Function) {
    let mut calls = function.instructions();
    calls.retain(|call| {
        call.op() == Op::Call && call.may_unwind() && call.callee().is_none_or(|f| !f.name().starts_with("llvm."))
    });
    if calls.is_empty() {
        return;
    }
    function.ensure_personality();
    let pad = function.add_block("unwind");
    let builder = Builder::at_end(pad);
    builder.resume(builder.cleanup_pad());
    for call in calls.into_iter().rev() {
        call.into_invoke(pad);
    }
}

/// Afterwards each loop has a preheader and one latch, each exit from a loop and each result of an
/// invoke has a block of its own, and a value that leaves a loop does so through a phi.
pub fn simplify_loops(function: Function, exit: Block, optimiser: &Optimiser) {
    if Analyses::of(function).is_irreducible() {
        make_reducible(function, optimiser);
    }
    let live = reaching(vec![exit]);
    for block in function.blocks().into_iter().filter(|block| live.contains(block)) {
        block.terminator().isolate_result();
    }
    optimiser.run(function, "loop-simplify");

    let (live, analyses) = (reaching(vec![exit]), Analyses::of(function));
    let mut exits = Vec::new();
    for from in function.blocks() {
        let Some(header) = analyses.loop_header(from, 0) else { continue };
        let stays = |to: Block| analyses.headers_around(to).any(|around| around == header);
        let mut seen = FxHashSet::default();
        for to in from.successors().into_iter().filter(|&to| live.contains(&to) && seen.insert(to) && !stays(to)) {
            exits.push((from, to));
        }
    }
    drop(analyses);
    for (from, to) in exits {
        // Splitting a landing pad gives its other predecessors a new one.
        let to = if from.successors().contains(&to) { to } else { from.successors()[1] };
        if to.predecessors().iter().any(|&other| other != from) {
            from.isolate_edge_to(to);
        }
    }
    optimiser.run(function, "lcssa");
}

/// Gives each cycle one entry.
///
/// LLVM's pass sends some of the edges into a cycle's entries through a new header, and moves their phi operands
/// there. It picks those operands by block and not by edge. So where a block branches to two entries, and only one of
/// its edges is moved, the phis of the other entry lose their operand. Nor does it know switches or invokes. Here
/// each edge into an entry first becomes a plain jump, and the pass then meets none of these.
fn make_reducible(function: Function, optimiser: &Optimiser) {
    let only_jumps = |block: &Block| block.terminator().op() == Op::Branch && block.condition().is_none();
    // Splitting a landing pad gives its other predecessors a new one, which may be an entry in its turn.
    let mut has_split = true;
    while std::mem::take(&mut has_split) {
        for entry in rival_entries(function) {
            while let Some(from) = entry.predecessors().into_iter().find(|from| !only_jumps(from)) {
                from.isolate_edge_to(entry).expect("computed gotos have been refused");
                has_split = true;
            }
        }
    }
    optimiser.run(function, "fix-irreducible");
}

/// Includes every entry of a cycle that has several. Those have the same immediate dominator, and each leads to the
/// others without passing it. Ordinary loops are not affected, and keep the form that the plan does best with.
fn rival_entries(function: Function) -> Vec<Block> {
    let (blocks, analyses) = (function.blocks(), Analyses::of(function));
    let mut siblings = DiGraph::<Block, ()>::new();
    let nodes: FxHashMap<Block, NodeIndex> = blocks.iter().map(|&block| (block, siblings.add_node(block))).collect();
    for &to in &blocks {
        let Some(parent) = analyses.immediate_dominator(to) else { continue };
        for from in to.predecessors() {
            let above = std::iter::once(from).chain(analyses.dominators(from));
            if let Some(sibling) = above.take_while(|&block| block != parent).last() {
                siblings.add_edge(nodes[&sibling], nodes[&to], ());
            }
        }
    }
    let cycles = kosaraju_scc(&siblings).into_iter().filter(|cycle| cycle.len() > 1);
    cycles.flatten().map(|node| siblings[node]).collect()
}
