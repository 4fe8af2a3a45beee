//! Puts all instructions of the program on one line of time, to say which may run after which.
//!
//! A callee's instructions lie inside its first call. Loops, recursion and further calls make an
//! instruction repeat, and widen the interval in which it may run.

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use super::{BodyId, LoopId, Program, ROOT};
use crate::ir::{Block, Value};
use crate::model::limits::{ASSUMED_TRIPS, DEEPEST_COUNTED_LOOP};

pub type Time = u32;

#[derive(Clone, Copy, PartialEq)]
pub struct Interval {
    pub first: Time,
    pub last: Time,
}

#[derive(Default)]
struct BodyTimes {
    /// The calls that it makes, in order.
    calls: Vec<Time>,
    /// The calls of it.
    sites: Vec<(BodyId, Value)>,
    repeats: Option<Interval>,
    /// Whether it may run outside its first call.
    is_shared: bool,
    is_visited: bool,
    frequency: f64,
}

pub struct Timeline<'a> {
    program: &'a Program,
    instructions: FxHashMap<Value, Interval>,
    blocks: FxHashMap<Block, Interval>,
    bodies: IndexVec<BodyId, BodyTimes>,
    now: Time,
}

impl Interval {
    fn join(self, other: Self) -> Self {
        Self { first: self.first.min(other.first), last: self.last.max(other.last) }
    }
}

impl<'a> Timeline<'a> {
    pub fn of(program: &'a Program) -> Self {
        let bodies = program.bodies.iter().map(|_| BodyTimes::default()).collect();
        let mut timeline =
            Self { program, instructions: FxHashMap::default(), blocks: FxHashMap::default(), bodies, now: 0 };
        timeline.visit(ROOT);
        while program.bodies.indices().filter(|&body| timeline.widen(body)).count() > 0 {}
        timeline.bodies[ROOT].frequency = 1.0;
        for body in program.bodies.indices().skip(1) {
            let sites = &timeline.bodies[body].sites;
            let from_above: f64 = sites
                .iter()
                .filter(|site| site.0 < body)
                .map(|&(caller, call)| timeline.frequency(caller, call.block()))
                .sum();
            let recursion = if timeline.is_recursive(body) { ASSUMED_TRIPS as f64 } else { 1.0 };
            timeline.bodies[body].frequency = (from_above * recursion).min(1e30);
        }
        timeline
    }

    fn visit(&mut self, body: BodyId) {
        self.bodies[body].is_visited = true;
        for &block in &self.program.bodies[body].cfg.blocks {
            let start = self.now + 1;
            for instruction in block.instructions() {
                self.now += 1;
                let first = self.now;
                if let Some(callee) = self.program.callee_of(instruction) {
                    self.bodies[body].calls.push(first);
                    self.bodies[callee].sites.push((body, instruction));
                    if !self.bodies[callee].is_visited {
                        self.visit(callee);
                    }
                }
                self.instructions.insert(instruction, Interval { first, last: self.now });
            }
            self.blocks.insert(block, Interval { first: start, last: self.now });
        }
    }

    fn widen(&mut self, body: BodyId) -> bool {
        let sites = &self.bodies[body].sites;
        let is_shared = sites.len() > 1 || sites.iter().any(|&(caller, _)| self.bodies[caller].is_shared);
        let repeats = |&(caller, call): &(BodyId, Value)| {
            self.bodies[caller].repeats.is_some() || self.program.bodies[caller].cfg.scope_of(call).is_some()
        };
        let whole = sites.iter().map(|&(caller, call)| self.interval(caller, call)).reduce(Interval::join);
        let repeats = whole.filter(|_| is_shared || sites.iter().any(repeats));
        let known = &mut self.bodies[body];
        let changed = (known.repeats, known.is_shared) != (repeats, is_shared);
        (known.repeats, known.is_shared) = (repeats, is_shared);
        changed
    }

    pub fn time(&self, instruction: Value) -> Time {
        self.instructions[&instruction].first
    }

    /// When a call returns.
    pub fn end_of(&self, instruction: Value) -> Time {
        self.instructions[&instruction].last
    }

    /// The last moment before an instruction, which may be newer than the timeline.
    pub fn time_before(&self, instruction: Value) -> Time {
        let known = std::iter::successors(Some(instruction), |at| at.next()).find_map(|at| self.instructions.get(&at));
        known.expect("terminators are on the timeline").first - 1
    }

    pub fn block(&self, block: Block) -> Interval {
        self.blocks[&block]
    }

    pub fn of_loop(&self, body: BodyId, id: LoopId) -> Interval {
        let cfg = &self.program.bodies[body].cfg;
        self.blocks[&cfg.loops[id].header].join(self.blocks[&cfg.loops[id].blocks[cfg.loops[id].blocks.len() - 1]])
    }

    /// When an instruction may run.
    pub fn interval(&self, body: BodyId, instruction: Value) -> Interval {
        let cfg = &self.program.bodies[body].cfg;
        let outermost = cfg.nest(cfg.scope_of(instruction)).last().map(|id| self.of_loop(body, id));
        outermost.into_iter().chain(self.bodies[body].repeats).fold(self.instructions[&instruction], Interval::join)
    }

    /// Moves a moment in `block` to the end of any loop around it that `origin` is not in.
    pub fn extend(&self, body: BodyId, time: Time, block: Block, origin: Block) -> Time {
        let left = self.program.bodies[body].cfg.loops_left(block, origin);
        left.last().map_or(time, |&id| time.max(self.of_loop(body, id).last))
    }

    /// Whether an instruction of `other` may run while `body` goes from just after `first` to `last`.
    pub fn may_run_within(&self, other: BodyId, instruction: Value, body: BodyId, window: Interval) -> bool {
        let calls = &self.bodies[body].calls;
        let has_call =
            calls.get(calls.partition_point(|&call| call <= window.first)).is_some_and(|&call| call <= window.last);
        (window.first + 1..=window.last).contains(&self.time(instruction)) || (has_call && self.bodies[other].is_shared)
    }

    /// Whether an instruction may run more than once, on one thread or on several.
    pub fn repeats(&self, body: BodyId, instruction: Value) -> bool {
        let known = &self.program.bodies[body];
        self.bodies[body].repeats.is_some()
            || known.cfg.scope_of(instruction).is_some()
            || crate::known::openmp::is_in_region(known.function)
    }

    /// Whether it is called by itself, or by a body that it calls.
    pub fn is_recursive(&self, body: BodyId) -> bool {
        self.callers(body).any(|caller| caller >= body)
    }

    pub fn callers(&self, body: BodyId) -> impl Iterator<Item = BodyId> {
        self.bodies[body].sites.iter().map(|site| site.0)
    }

    /// How often a block runs for each call of its function, roughly.
    pub fn local_frequency(&self, body: BodyId, block: Block) -> u64 {
        let cfg = &self.program.bodies[body].cfg;
        let loops = cfg.nest(cfg.loop_of(block)).filter(|&id| !cfg.is_fallback(id));
        ASSUMED_TRIPS.pow(loops.take(DEEPEST_COUNTED_LOOP).count() as u32)
    }

    pub fn body_frequency(&self, body: BodyId) -> f64 {
        self.bodies[body].frequency
    }

    pub fn frequency(&self, body: BodyId, block: Block) -> f64 {
        self.bodies[body].frequency * self.local_frequency(body, block) as f64
    }
}
