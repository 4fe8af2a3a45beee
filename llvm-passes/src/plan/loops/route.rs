//! How the reverse sweep finds its way back through a function's blocks.

use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use crate::ir::{Block, Value};
use crate::model::Schedule;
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

pub enum WayBack {
    Known(Way),
    /// To whichever of these predecessors the forward sweep came from, which it must record.
    Recorded(Vec<Block>),
}

#[derive(Default)]
pub struct RouteRecipe {
    /// Latest first.
    pub ways: IndexMap<Block, WayBack>,
    /// The loops that the reverse sweep runs, each with whether it uses a trip count that is known beforehand.
    pub loops: IndexMap<LoopId, (Schedule, bool)>,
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
    pub fn route(&self) -> RouteRecipe {
        let (mut route, mut is_reached) = (RouteRecipe::default(), FxHashSet::from_iter([self.cfg.exit]));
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
                WayBack::Known(Way::Finish) => vec![],
                WayBack::Known(Way::Skip(to) | Way::Only(to)) => vec![*to],
                WayBack::Known(Way::Choose { cases, .. }) => cases.iter().map(|case| case.1).collect(),
                WayBack::Known(Way::Header(id)) => vec![self.cfg.loops[*id].preheader],
                WayBack::Recorded(predecessors) => predecessors.clone(),
            };
            for to in next {
                is_reached.insert(to);
                for id in self.cfg.loops_left(to, block) {
                    let schedule = (self.schedule)(id);
                    let is_counted = || self.counts_loops && schedule == Schedule::Taped && self.cfg.is_counted(id);
                    route.loops.entry(id).or_insert_with(|| (schedule, is_counted()));
                }
            }
            route.ways.insert(block, way);
        }
        route.loops.sort_keys();
        route
    }

    fn way(&self, block: Block) -> WayBack {
        if let Some(id) = self.cfg.loop_headed_by(block) {
            return WayBack::Known(Way::Header(id));
        }
        if let Some(dominator) = self.quiet_dominator(block) {
            return WayBack::Known(Way::Skip(dominator));
        }
        let predecessors = self.cfg.predecessors(block);
        match predecessors[..] {
            [] => WayBack::Known(Way::Finish),
            [only] => WayBack::Known(Way::Only(only)),
            _ => self.known_condition(block, &predecessors).map_or(WayBack::Recorded(predecessors), WayBack::Known),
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
}
