//! How the reverse sweep finds its way back through a function's blocks.

use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use crate::api::Schedule;
use crate::ir::{Block, Builder, Op, Value};
use crate::prepare::{Cfg, LoopId};

/// Where the reverse sweep goes after a block.
#[derive(Clone)]
pub enum Way {
    Finish,
    /// Straight to a dominator, since nothing between has a derivative.
    Skip(Block),
    Only(Block),
    /// To the predecessor whose constant the selector equals.
    Choose {
        selector: Value,
        cases: Vec<(Value, Block)>,
    },
    /// To the latch, or after the first iteration to the preheader.
    Header(LoopId),
}

/// A loop that the reverse sweep runs.
pub struct Iterations {
    pub schedule: Schedule,
    /// Counts from zero in the forward sweep.
    pub counter: Value,
    /// The last value of the counter, if it is known before the loop.
    pub last: Option<Value>,
    /// A placeholder: for all the records if `last` is known, and otherwise for this iteration's.
    pub record: Value,
    /// If `last` is not known: for each block that the loop leaves to, the counter and the record there.
    pub at_exit: IndexMap<Block, (Value, Value)>,
}

#[derive(Default)]
pub struct Route {
    /// Latest first.
    pub ways: IndexMap<Block, Way>,
    pub loops: IndexMap<LoopId, Iterations>,
}

pub struct Router<'a> {
    pub cfg: &'a Cfg,
    pub has_operations: &'a dyn Fn(Block) -> bool,
    pub has_active_phis: &'a dyn Fn(Block) -> bool,
    pub reuses_conditions: bool,
    pub counts_loops: bool,
    pub schedule: &'a dyn Fn(LoopId) -> Schedule,
}

impl Router<'_> {
    /// Adds the counters and selectors that the route reads.
    pub fn route(&self) -> Route {
        let (mut route, mut is_reached) = (Route::default(), FxHashSet::from_iter([self.cfg.exit]));
        for &block in self.cfg.blocks.iter().rev() {
            // A latch is reached from its header, which comes later in this order.
            let in_reached_loop = self
                .cfg
                .nest(self.cfg.loop_of(block))
                .any(|id| self.cfg.loops[id].latch == block && route.loops.contains_key(&id));
            if !is_reached.contains(&block) && !in_reached_loop {
                continue;
            }
            let way = self.way(block);
            let next = match &way {
                Way::Finish => vec![],
                Way::Skip(to) | Way::Only(to) => vec![*to],
                Way::Choose { cases, .. } => cases.iter().map(|case| case.1).collect(),
                Way::Header(id) => vec![self.cfg.loops[*id].preheader],
            };
            for to in next {
                is_reached.insert(to);
                for id in self.cfg.loops_left(to, block) {
                    route.loops.entry(id).or_insert_with(|| self.iterations(id));
                }
            }
            route.ways.insert(block, way);
        }
        route.loops.sort_keys();
        route
    }

    fn way(&self, block: Block) -> Way {
        if let Some(id) = self.cfg.loop_headed_by(block) {
            return Way::Header(id);
        }
        let predecessors = self.cfg.predecessors(block);
        if let Some(dominator) = self.quiet_dominator(block) {
            return Way::Skip(dominator);
        }
        match predecessors[..] {
            [] => Way::Finish,
            [only] => Way::Only(only),
            _ => {
                self.known_condition(block, &predecessors).unwrap_or_else(|| self.recorded_choice(block, &predecessors))
            }
        }
    }

    fn quiet_dominator(&self, block: Block) -> Option<Block> {
        let dominator =
            self.cfg.analyses.dominators(block).find(|&at| self.cfg.loop_of(at) == self.cfg.loop_of(block))?;
        let (mut pending, mut seen) = (vec![block], FxHashSet::from_iter([dominator]));
        while let Some(at) = pending.pop() {
            if (self.has_active_phis)(at) || (at != block && (self.has_operations)(at)) {
                return None;
            }
            pending.extend(self.cfg.predecessors(at).into_iter().filter(|&earlier| seen.insert(earlier)));
        }
        Some(dominator)
    }

    /// Two arms of one branch are told apart by that branch's condition.
    fn known_condition(&self, block: Block, predecessors: &[Block]) -> Option<Way> {
        let fork = self
            .cfg
            .analyses
            .immediate_dominator(block)
            .filter(|&fork| self.cfg.loop_of(fork) == self.cfg.loop_of(block))?;
        let (selector, arms) =
            (fork.condition().filter(|_| self.reuses_conditions && predecessors.len() == 2)?, fork.successors());
        let leads = |arm: Block, from: Block| self.cfg.analyses.arm_leads_to((fork, arm), (from, block));
        let cases: Vec<_> = predecessors
            .iter()
            .filter_map(|&from| Some((arms.iter().position(|&arm| leads(arm, from))?, from)))
            .collect();
        let case = |&(arm, from): &(usize, Block)| (selector.ty().integer((arm == 0).into()), from);
        (cases.len() == 2 && cases[0].0 != cases[1].0)
            .then(|| Way::Choose { selector, cases: cases.iter().map(case).collect() })
    }

    fn recorded_choice(&self, block: Block, predecessors: &[Block]) -> Way {
        let ty = block.function().module().integer(if predecessors.len() <= 256 { 8 } else { 32 });
        let cases: Vec<_> = (0..).zip(predecessors).map(|(index, &from)| (ty.integer(index), from)).collect();
        let selector = Builder::phi(block, ty);
        for from in block.predecessors() {
            selector.add_incoming(cases.iter().find(|case| case.1 == from).map_or(ty.zero(), |case| case.0), from);
        }
        Way::Choose { selector, cases }
    }

    fn iterations(&self, id: LoopId) -> Iterations {
        let (shape, module) = (&self.cfg.loops[id], self.cfg.exit.function().module());
        let is_counted = self.counts_loops && (self.schedule)(id) == Schedule::Taped;
        let last = is_counted.then(|| self.cfg.expand_last(id)).flatten();
        let counter = Builder::phi(shape.header, module.integer(64));
        let next = Builder::before(shape.header.start()).binary(Op::Add, counter, module.word(1));
        next.set_no_signed_wrap();
        for from in shape.header.predecessors() {
            counter.add_incoming(if from == shape.latch { next } else { module.word(0) }, from);
        }
        let record = Builder::before(if last.is_some() { shape.preheader.terminator() } else { shape.header.start() })
            .placeholder(module.pointer());
        let carried_out = |exit: Block, value: Value| {
            let phi = Builder::phi(exit, value.ty());
            exit.predecessors().into_iter().for_each(|from| phi.add_incoming(value, from));
            phi
        };
        let exits = shape.exits.iter().filter(|_| last.is_none());
        let at_exit = exits.map(|&(_, exit)| (exit, (carried_out(exit, counter), carried_out(exit, record)))).collect();
        Iterations { schedule: (self.schedule)(id), counter, last, record, at_exit }
    }
}

impl Route {
    /// Whether the reverse sweep goes from a block that loops leave to, into those loops.
    pub fn enters_loops_at(&self, exit: Block) -> bool {
        matches!(self.ways.get(&exit), Some(Way::Only(_)))
    }
}
