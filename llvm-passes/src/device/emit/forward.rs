//! Copies of the original code: the first run of the whole function, and replays of one iteration.

use rustc_hash::FxHashMap;

use super::{Emitter, Variable};
use crate::device::halves;
use crate::device::math::sincos;
use crate::device::schedule::is_pure;
use crate::device::stand_ins::{is_barrier, is_warp_barrier};
use crate::ir::{Block, Op, Value};
use crate::model::Mode;
use crate::prepare::LoopId;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    First,
    /// On the way to a later iteration.
    Advance,
    /// Just before the iteration is reversed.
    Replay,
}

/// One copy of a scope's blocks.
struct Run {
    scope: Option<LoopId>,
    pass: Pass,
    blocks: FxHashMap<Block, Block>,
    end: Block,
}

impl Emitter<'_> {
    /// Runs the function, or one iteration of a loop whose header phis have been set.
    pub(super) fn forward(&mut self, scope: Option<LoopId>, pass: Pass) {
        let cfg = self.subject.cfg();
        let dead_ends = self.subject.function().blocks().into_iter().filter(|&block| !cfg.is_live(block));
        let blocks: Vec<_> = match scope {
            Some(id) => cfg.blocks_in(id).to_vec(),
            None => cfg.blocks.iter().copied().chain(dead_ends).collect(),
        };
        let run =
            Run { scope, pass, blocks: blocks.iter().map(|&block| (block, self.block())).collect(), end: self.block() };
        if let Some(id) = scope {
            self.begin_iteration(id);
        }
        self.builder.jump(run.blocks[&blocks[0]]);
        for block in blocks {
            self.enter(run.blocks[&block]);
            if let Some(id) = self.kept_loop(&run, block) {
                self.keep_early_snapshot(id);
            }
            let last = block.terminator();
            let mut entries = self.subject.linear().entries_in(block).iter().filter(|_| pass == Pass::First).peekable();
            for at in block.instructions().into_iter().filter(|at| at.op() != Op::Phi) {
                while let Some(entry) = entries.next_if(|entry| entry.before == at) {
                    match self.subject.mode() {
                        Mode::Forward => self.push(entry),
                        Mode::Reverse => self.forget_stale_adjoints(entry),
                    }
                }
                if at != last {
                    self.instruction(&run, at);
                }
            }
            if last.op() == Op::Return {
                self.builder.jump(run.end);
                continue;
            }
            let (copy, mut edges) = (self.copy(last), FxHashMap::default());
            for (index, to) in block.successors().into_iter().enumerate() {
                copy.redirect_edge(index, *edges.entry(to).or_insert_with(|| self.edge(&run, block, to)));
            }
        }
        self.enter(run.end);
    }

    fn begin_iteration(&mut self, id: LoopId) {
        let (cfg, schedule) = (self.subject.cfg(), &self.plan.loops[&id]);
        // Otherwise the values of a branch that is not taken would stay alive from the iteration before.
        let is_stale = |at: &&Value| !at.ty().is_void() && (at.op() != Op::Phi || at.block() != cfg.loops[id].header);
        for &at in schedule.needed.iter().filter(is_stale) {
            self.write(Variable::Value(at), at.ty().poison());
        }
        if schedule.cooperates {
            self.barrier();
        }
    }

    /// The loop that starts at a block, if the reverse that follows this run goes through it.
    fn kept_loop(&self, run: &Run, header: Block) -> Option<LoopId> {
        let cfg = self.subject.cfg();
        let id = cfg.loop_headed_by(Some(header).filter(|&block| cfg.is_live(block))?)?;
        (run.pass != Pass::Advance && cfg.parent(id) == run.scope && self.plan.loops.contains_key(&id)).then_some(id)
    }

    pub(super) fn is_closing(&self, scope: Option<LoopId>, at: Value) -> bool {
        scope.is_some_and(|id| self.plan.loops[&id].closing_barrier == Some(at))
    }

    fn is_wanted(&self, scope: Option<LoopId>, at: Value) -> bool {
        scope.is_none_or(|id| self.plan.loops[&id].needed.contains(&at))
    }

    fn instruction(&mut self, run: &Run, at: Value) {
        let (stand_ins, cfg) = (self.subject.stand_ins, self.subject.cfg());
        let cooperates = run.scope.is_some_and(|id| self.plan.loops[&id].cooperates);
        let meets = is_barrier(at) || is_warp_barrier(at) || stand_ins.shuffles.contains_key(&at);
        if run.pass == Pass::First && (meets || stand_ins.is_extremum(at)) {
            self.write(Variable::TakesPart, self.flag(true));
        }
        if self.fixed.contains_key(&at) || stand_ins.is_pattern(at) || self.is_closing(run.scope, at) {
            return;
        } else if self.plan.postponed.stores.contains(&at) {
            if run.pass != Pass::Advance && cfg.scope_of(at) == run.scope {
                self.write(Variable::IsDue(at), self.flag(true));
            }
            return;
        } else if cooperates && is_barrier(at) {
            self.barrier();
        } else if cooperates && is_warp_barrier(at) {
            self.copy(at);
        } else if is_barrier(at) && run.pass == Pass::First {
            self.write(Variable::HasMetBarrier, self.flag(true));
        }

        let pairs = run.scope.filter(|_| run.pass == Pass::Replay).map_or(&[][..], |id| &self.plan.loops[&id].sines);
        if let Some(pair) = pairs.iter().find(|pair| pair.calls.contains(&at)) {
            if at == pair.first {
                let angle = self.value(at.operand(0));
                let results = pair.calls.into_iter().zip(sincos(&self.builder, angle));
                for (call, result) in results {
                    self.write(Variable::Value(call), result);
                }
            }
            return;
        }
        let is_recorded = self.plan.recorded.contains(&at);
        let result = if is_recorded && run.pass == Pass::First {
            let result = self.original(at);
            self.write_record(result);
            result
        } else if is_recorded {
            self.read_record(at.ty())
        } else if self.is_wanted(run.scope, at) {
            self.original(at)
        } else {
            return;
        };
        if !at.ty().is_void() {
            self.write(Variable::Value(at), result);
        }
    }

    /// An instruction, or what it stands for.
    fn original(&mut self, at: Value) -> Value {
        if let Some(&update) = self.subject.stand_ins.updates.get(&at) {
            let operands = [1, 0].map(|index| self.value(at.operand(index)));
            return self.builder.copy_with(update, &operands);
        }
        if let Some(&shuffle) = self.subject.stand_ins.shuffles.get(&at) {
            let value = self.value(at.operand(0));
            let halves = (value.ty() != shuffle.ty()).then(|| halves::split(&self.builder, value));
            let mut moved = |part| {
                let copy = self.copy(shuffle);
                copy.set_operand(1, part);
                copy
            };
            let Some(halves) = halves else { return moved(value) };
            let halves = halves.map(moved);
            return self.builder.cast(Op::BitCast, halves::join(&self.builder, halves), value.ty());
        }
        let copy = self.copy(at);
        if copy.op() == Op::Call && is_pure(at) {
            copy.mark_pure();
        }
        copy
    }

    pub(super) fn postponed_stores(&mut self, scope: Option<LoopId>) {
        let cfg = self.subject.cfg();
        for &store in self.plan.postponed.stores.iter().filter(|&&store| cfg.scope_of(store) == scope) {
            let is_due = self.read(Variable::IsDue(store), self.module.integer(1));
            self.write(Variable::IsDue(store), self.flag(false));
            self.when(Some(is_due), |this| _ = this.original(store));
        }
    }

    fn edge(&mut self, run: &Run, from: Block, to: Block) -> Block {
        let (cfg, edge) = (self.subject.cfg(), self.block());
        self.enter(edge);
        let repeats = run.scope.is_some_and(|id| cfg.loops[id].header == to);
        if let Some(id) = run.scope.filter(|_| repeats || !run.blocks.contains_key(&to)) {
            match run.pass {
                Pass::Replay if cfg.is_live(to) => self.write(Variable::EndedIn(id), self.number(cfg.index_of(from))),
                Pass::Advance if repeats => self.set_phis(run.scope, from, to),
                // The first run did not come this way.
                _ => return (self.builder.unreachable(), edge).1,
            }
            self.builder.jump(run.end);
            return edge;
        }
        if self.subject.mode() == Mode::Forward {
            self.push_phis(from, to);
        }
        self.set_phis(run.scope, from, to);
        if let Some(id) = self.kept_loop(run, to) {
            self.count_iteration(id, from == cfg.loops[id].preheader);
        } else if run.pass != Pass::Advance && cfg.is_live(to) && cfg.loop_of(to) == run.scope {
            self.write(Variable::CameFrom(to), self.number(cfg.index_of(from)));
        }
        self.builder.jump(run.blocks[&to]);
        edge
    }

    pub(super) fn set_phis(&mut self, scope: Option<LoopId>, from: Block, to: Block) {
        let phis: Vec<_> = to.phis().into_iter().filter(|&phi| self.is_wanted(scope, phi)).collect();
        let values: Vec<_> = phis.iter().map(|phi| self.value(phi.incoming_from(from))).collect();
        for (phi, value) in phis.into_iter().zip(values) {
            self.write(Variable::Value(phi), value);
        }
    }
}
