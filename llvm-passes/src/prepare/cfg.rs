//! The blocks and loops from which a function can finish.

use index_vec::IndexVec;
use indexmap::IndexSet;
use petgraph::algo::dominators;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Analyses, Block, Function, Loop, Value};

index_vec::define_index_type! {
    /// A loop of one body.
    pub struct LoopId = u32;
    DISPLAY_FORMAT = "loop {}";
}

pub struct Cfg {
    /// Each block comes after those that reach it without a back edge, and a loop's are together.
    pub blocks: Vec<Block>,
    /// Outer loops come before inner ones. Their exits are those to live blocks.
    pub loops: IndexVec<LoopId, Loop>,
    parents: IndexVec<LoopId, Option<LoopId>>,
    pub exit: Block,
    pub analyses: Analyses,
    places: FxHashMap<Block, (usize, Option<LoopId>)>,
}

/// The blocks that `start` leads to, itself among them, without entering `end`.
pub fn reached(start: Vec<Block>, end: Option<Block>, next: impl Fn(Block) -> Vec<Block>) -> FxHashSet<Block> {
    let (mut pending, mut found) = (start, FxHashSet::default());
    while let Some(block) = pending.pop() {
        if Some(block) != end && found.insert(block) {
            pending.extend(next(block));
        }
    }
    found
}

/// The given blocks, and all that lead to them.
pub fn reaching(blocks: Vec<Block>) -> FxHashSet<Block> {
    reached(blocks, None, Block::predecessors)
}

fn reverse_post_order(entry: Block, live: &FxHashSet<Block>) -> Vec<Block> {
    let (mut order, mut seen) = (Vec::new(), FxHashSet::from_iter([entry]));
    let mut path = vec![(entry, entry.successors())];
    while let Some((block, successors)) = path.last_mut() {
        match successors.pop() {
            Some(next) if live.contains(&next) && seen.insert(next) => path.push((next, next.successors())),
            Some(_) => {}
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

impl Cfg {
    pub fn of(function: Function, exit: Block) -> Self {
        let (live, analyses) = (reaching(vec![exit]), Analyses::of(function));
        let mut blocks =
            if live.contains(&function.entry()) { reverse_post_order(function.entry(), &live) } else { vec![] };
        let rank: FxHashMap<_, _> = blocks.iter().copied().zip(0..).collect();
        blocks.sort_by_cached_key(|&block| {
            let mut key: Vec<usize> = analyses.headers_around(block).map(|h| rank[&h]).collect();
            key.reverse();
            key.push(rank[&block]);
            key
        });
        let mut cfg = Self {
            blocks,
            loops: IndexVec::new(),
            parents: IndexVec::new(),
            exit,
            analyses,
            places: FxHashMap::default(),
        };
        cfg.find_loops();
        cfg
    }

    fn find_loops(&mut self) {
        for (index, block) in self.blocks.clone().into_iter().enumerate() {
            let header = self.analyses.loop_header(block, 0);
            let within =
                if header == Some(block) { Some(self.add_loop(block)) } else { header.and_then(|h| self.loop_of(h)) };
            self.places.insert(block, (index, within));
            for around in self.nest(within).collect::<Vec<_>>() {
                self.loops[around].blocks.insert(block);
            }
        }
        for from in self.blocks.clone() {
            for to in from.successors().into_iter().filter(|to| self.places.contains_key(to)) {
                for left in self.loops_left(from, to) {
                    if !self.loops[left].exits.contains(&(from, to)) {
                        self.loops[left].exits.push((from, to));
                    }
                }
            }
        }
    }

    fn add_loop(&mut self, header: Block) -> LoopId {
        let (outside, inside): (Vec<_>, Vec<_>) =
            header.predecessors().into_iter().partition(|from| self.places.contains_key(from));
        assert!(outside.len() == 1 && inside.iter().all(|&latch| latch == inside[0]), "a loop could not be simplified");
        let parent = self.analyses.loop_header(header, 1).and_then(|outer| self.loop_of(outer));
        if let Some(parent) = parent {
            self.loops[parent].is_innermost = false;
        }
        let (preheader, latch) = (outside[0], inside[0]);
        self.parents.push(parent);
        self.loops.push(Loop {
            header,
            preheader,
            latch,
            blocks: IndexSet::new(),
            exits: Vec::new(),
            is_innermost: true,
        })
    }

    /// The loop directly around another.
    pub fn parent(&self, id: LoopId) -> Option<LoopId> {
        self.parents[id]
    }

    pub fn is_fallback(&self, id: LoopId) -> bool {
        self.loops[id].is_fallback()
    }

    /// Whether an instruction runs once in each iteration of a loop that ends at its latch.
    pub fn always_runs(&self, id: LoopId, instruction: Value) -> bool {
        let shape = &self.loops[id];
        self.scope_of(instruction) == Some(id)
            && shape.ends_at_latch()
            && self.analyses.dominates(instruction.block(), shape.latch)
    }

    /// Whether the first and the last address of a load or a store are known before the loop that it is directly in.
    pub fn has_range(&self, access: Value) -> bool {
        let shape = self.scope_of(access).map(|id| &self.loops[id]).filter(|shape| shape.ends_at_latch());
        shape.is_some_and(|shape| self.analyses.has_range(access.accessed_address(), shape.header))
    }

    pub fn is_live(&self, block: Block) -> bool {
        self.places.contains_key(&block)
    }

    pub fn index_of(&self, block: Block) -> usize {
        self.places[&block].0
    }

    pub fn loop_of(&self, block: Block) -> Option<LoopId> {
        self.places[&block].1
    }

    /// The innermost loop in which a value may change.
    pub fn scope_of(&self, value: Value) -> Option<LoopId> {
        if value.is_instruction() { self.loop_of(value.block()) } else { None }
    }

    /// The loop that starts at a block.
    pub fn loop_headed_by(&self, block: Block) -> Option<LoopId> {
        self.loop_of(block).filter(|&id| self.loops[id].header == block)
    }

    /// A loop and those around it, from the inside out.
    pub fn nest(&self, innermost: Option<LoopId>) -> impl Iterator<Item = LoopId> {
        std::iter::successors(innermost, |&id| self.parents[id])
    }

    pub fn contains(&self, id: LoopId, block: Block) -> bool {
        self.loops[id].blocks.contains(&block)
    }

    /// The loops around `from` that are not around `to`, from the inside out.
    pub fn loops_left(&self, from: Block, to: Block) -> Vec<LoopId> {
        self.nest(self.loop_of(from)).take_while(|&id| !self.contains(id, to)).collect()
    }

    /// Each predecessor once, in order.
    pub fn predecessors(&self, block: Block) -> Vec<Block> {
        let mut found = block.predecessors();
        found.retain(|&from| self.is_live(from));
        found.sort_by_key(|&from| self.index_of(from));
        found.dedup();
        found
    }

    /// Each live successor once.
    pub fn successors(&self, block: Block) -> Vec<Block> {
        let mut seen = FxHashSet::default();
        block.successors().into_iter().filter(|&next| self.is_live(next) && seen.insert(next)).collect()
    }

    /// The live blocks that `start` leads to, itself among them, without entering `end`.
    pub fn reached_from(&self, start: Vec<Block>, end: Option<Block>) -> FxHashSet<Block> {
        reached(start, end, |block| self.successors(block))
    }

    /// Each block's immediate post-dominator. LLVM's own tree would count the dead ends as ways out.
    pub fn joins(&self) -> FxHashMap<Block, Block> {
        let index = |block| NodeIndex::new(self.index_of(block));
        let edges = self.blocks.iter().flat_map(|&to| self.predecessors(to).into_iter().map(move |from| (to, from)));
        let mut backwards = DiGraph::<(), ()>::from_edges(edges.map(|(to, from)| (index(to), index(from))));
        // A function of one block has no edge to make its node.
        backwards.add_node(());
        let tree = dominators::simple_fast(&backwards, index(self.exit));
        let join = |&block| Some((block, self.blocks[tree.immediate_dominator(index(block))?.index()]));
        self.blocks.iter().filter_map(join).collect()
    }

    pub fn blocks_in(&self, id: LoopId) -> &[Block] {
        &self.blocks[self.index_of(self.loops[id].header)..][..self.loops[id].blocks.len()]
    }

    pub fn instructions_in(&self, id: LoopId) -> impl Iterator<Item = Value> {
        self.blocks_in(id).iter().flat_map(|block| block.instructions())
    }

    /// Whether the number of a loop's last iteration is known before it starts.
    pub fn is_counted(&self, id: LoopId) -> bool {
        let Loop { header, ref exits, .. } = self.loops[id];
        matches!(exits[..], [(exiting, _)] if self.analyses.has_exit_count(header, exiting))
    }

    /// Computes before a loop with one exit the number of its last iteration.
    pub fn expand_last(&self, id: LoopId) -> Option<Value> {
        let [(exiting, _)] = self.loops[id].exits[..] else { return None };
        self.analyses.expand_exit_count(self.loops[id].header, exiting)
    }

    pub fn instructions(&self) -> Vec<Value> {
        self.blocks.iter().flat_map(|block| block.instructions()).collect()
    }
}
