//! Goes back through the blocks of the function, or of one iteration, along the path that was just run.

use rustc_hash::FxHashMap;

use super::{Emitter, Variable};
use crate::device::stand_ins::{is_barrier, is_warp_barrier};
use crate::ir::{Block, Value};
use crate::prepare::LoopId;

impl Emitter<'_> {
    /// Ends at the top of the scope's first block, whose phis are left to the caller.
    pub(super) fn reverse(&mut self, scope: Option<LoopId>) {
        let cfg = self.subject.cfg();
        let blocks = scope.map_or(&cfg.blocks[..], |id| cfg.blocks_in(id));
        // A loop inside the scope is reversed as a whole, and its header stands for it.
        let part_of = |block: Block| {
            let within = cfg.nest(cfg.loop_of(block)).take_while(|&id| Some(id) != scope).last();
            within.map_or(block, |id| cfg.loops[id].header)
        };
        let parts: Vec<_> = blocks.iter().copied().filter(|&block| part_of(block) == block).collect();
        let reversed: FxHashMap<_, _> = parts.iter().map(|&part| (part, self.block())).collect();
        let target = |block: Block| reversed[&part_of(block)];
        match scope {
            None => _ = self.builder.jump(target(cfg.exit)),
            Some(id) => {
                let ends = |to: Block| to == cfg.loops[id].header || !cfg.contains(id, to);
                let last: Vec<_> =
                    blocks.iter().copied().filter(|&at| cfg.successors(at).into_iter().any(ends)).collect();
                self.choose(Variable::EndedIn(id), &last, |this, from| _ = this.builder.jump(target(from)));
            }
        }
        for &part in parts.iter().rev() {
            self.enter(reversed[&part]);
            if let Some(id) = cfg.loop_of(part).filter(|&id| Some(id) != scope) {
                self.reverse_loop(id);
                self.builder.jump(target(cfg.loops[id].preheader));
                continue;
            }
            self.undo_block(part);
            if part != parts[0] {
                let adjoints = self.take_phis(part);
                self.choose(Variable::CameFrom(part), &cfg.predecessors(part), |this, from| {
                    this.undo_edge(from, part, &adjoints);
                    this.builder.jump(target(from));
                });
            }
        }
    }

    /// Branches on a variable that holds the number of one of `blocks`. `arm` must end its block.
    fn choose(&mut self, purpose: Variable, blocks: &[Block], mut arm: impl FnMut(&mut Self, Block)) {
        if let [only] = *blocks {
            return arm(self, only);
        }
        let (number, arms) = (self.read(purpose, self.module.integer(32)), blocks.iter().map(|_| self.block()));
        let arms: Vec<_> = arms.collect();
        let switch = self.builder.switch(number, arms[0]);
        for (index, (&block, start)) in blocks.iter().zip(arms).enumerate() {
            if index > 0 {
                switch.add_case(self.number(self.subject.cfg().index_of(block)), start);
            }
            self.enter(start);
            arm(self, block);
        }
    }

    fn undo_block(&mut self, block: Block) {
        let mut entries = self.subject.linear().entries_in(block).iter().rev().peekable();
        for at in block.instructions().into_iter().rev() {
            if is_barrier(at) && !self.is_closing(self.subject.cfg().loop_of(block), at) {
                self.release_adds();
                self.barrier();
            } else if is_warp_barrier(at) {
                self.release_adds();
                self.copy(at);
            }
            while let Some(entry) = entries.next_if(|entry| entry.before == at) {
                self.undo(entry);
            }
        }
        self.release_adds();
        assert!(entries.next().is_none(), "the linear form is not in the order of its block");
    }

    pub(super) fn take_phis(&mut self, block: Block) -> Vec<Value> {
        self.subject.linear().phis_in(block).iter().map(|phi| self.take(phi.result)).collect()
    }

    /// Sends the adjoints of a block's phis to the values that came along one edge.
    pub(super) fn undo_edge(&mut self, from: Block, to: Block, adjoints: &[Value]) {
        for (phi, &adjoint) in self.subject.linear().phis_in(to).iter().zip(adjoints) {
            if let Some(term) = phi.term_from(from) {
                self.send(term, adjoint);
            }
        }
    }
}
