//! The one description of a loop.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashSet;

use super::{Analyses, Block, Value};

/// A loop with one way in and one back edge. It outlasts its [`Analyses`].
pub struct Loop {
    pub header: Block,
    /// The only block outside that leads to the header.
    pub preheader: Block,
    pub latch: Block,
    /// With those of inner loops.
    pub blocks: IndexSet<Block>,
    /// The edges that leave it, each once.
    pub exits: Vec<(Block, Block)>,
    pub is_innermost: bool,
}

impl Analyses {
    /// By header. Leaves out any loop with several entrances or latches.
    pub fn loops(&self) -> IndexMap<Block, Loop> {
        let mut members = IndexMap::<_, IndexSet<_>>::new();
        for block in self.function.blocks() {
            for header in self.headers_around(block) {
                members.entry(header).or_default().insert(block);
            }
        }
        let outer: FxHashSet<_> = members.keys().filter_map(|&header| self.loop_header(header, 1)).collect();
        let describe = |(header, blocks): (Block, IndexSet<Block>)| {
            let (inside, outside): (IndexSet<_>, IndexSet<_>) =
                header.predecessors().into_iter().partition(|from| blocks.contains(from));
            let only = |blocks: IndexSet<Block>| blocks.first().copied().filter(|_| blocks.len() == 1);
            let (preheader, latch) = (only(outside)?, only(inside)?);
            let edges = blocks.iter().flat_map(|&from| from.successors().into_iter().map(move |to| (from, to)));
            let exits = Vec::from_iter(edges.filter(|(_, to)| !blocks.contains(to)).collect::<IndexSet<_>>());
            Some((header, Loop { header, preheader, latch, blocks, exits, is_innermost: !outer.contains(&header) }))
        };
        members.into_iter().filter_map(describe).collect()
    }

    pub fn innermost_loops(&self) -> impl Iterator<Item = Loop> + use<> {
        self.loops().into_values().filter(|shape| shape.is_innermost)
    }
}

impl Loop {
    pub fn instructions(&self) -> impl Iterator<Item = Value> {
        self.blocks.iter().flat_map(|block| block.instructions())
    }

    /// Whether a value is made in the loop.
    pub fn makes(&self, value: Value) -> bool {
        value.is_instruction() && self.blocks.contains(&value.block())
    }

    /// Whether it only runs what a faster version of it has left.
    pub fn is_fallback(&self) -> bool {
        self.latch.terminator().closes_fallback()
    }

    /// Whether its latch is its only way out.
    pub fn ends_at_latch(&self) -> bool {
        matches!(self.exits[..], [(from, _)] if from == self.latch)
    }
}
