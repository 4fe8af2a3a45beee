//! Moves facts about bytes along the program's data flow, forwards or backwards.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::action::{Action, inputs};
use super::addresses::carriers;
use super::bytes::{
    holds_whole_floats, {self},
};
use super::objects::{Access, Declared, ObjectId, Origin};
use super::offsets::Span;
use super::points_to::{PointsTo, Step};
use super::ruled::Outline;
use super::{Channels, Facts};
use crate::ir::{Module, Value};
use crate::known::library::Effect;
use crate::prepare::Program;

enum Edge {
    /// `passes` and `splits` say what becomes of whole floats.
    Move {
        from: Value,
        to: Value,
        passes: Channels,
        splits: Channels,
        carries_pointer: bool,
    },
    Compute {
        from: Value,
        to: Value,
    },
    Load {
        from: Access,
        to: Value,
        allows: Channels,
    },
    Store {
        from: Value,
        to: Access,
        allows: Channels,
    },
    Copy {
        from: Access,
        to: Access,
        allows: Channels,
    },
}

#[derive(Default)]
struct Index {
    values: FxHashMap<Value, Vec<usize>>,
    objects: FxHashMap<ObjectId, Vec<usize>>,
}

pub struct Graph {
    module: Module,
    edges: Vec<Edge>,
    by_source: Index,
    by_target: Index,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

impl Graph {
    pub fn of(program: &Program, steps: &[Step], points_to: &PointsTo) -> Self {
        let mut graph = Self {
            module: program.module,
            edges: Vec::new(),
            by_source: Index::default(),
            by_target: Index::default(),
        };
        for &step in steps.iter() {
            graph.add_step(program, step, points_to);
        }
        graph
    }

    pub fn add_ruled_call(&mut self, outline: &Outline, points_to: &PointsTo) {
        // What the caller calls constant is an input, for all that unseen code could write it.
        let guesses = outline.regions().filter(|(region, _)| region.is_guess).filter_map(|(_, ghost)| ghost.store);
        for &edge in guesses.flat_map(|store| &self.by_source.values[&store.operand(0)]) {
            if let Edge::Store { to, .. } = &mut self.edges[edge] {
                to.places.retain(|place| !matches!(points_to.origin(place.0), Origin::World | Origin::Constant { .. }));
            }
        }
        for from in outline.inputs().filter(|_| !outline.rule.is_constant) {
            self.add(Edge::Compute { from, to: outline.hub });
        }
        for to in outline.outputs() {
            self.add(Edge::Compute { from: outline.hub, to });
        }
    }

    fn add(&mut self, edge: Edge) {
        let id = self.edges.len();
        let value = |index: &mut Index, value: &Value| index.values.entry(*value).or_default().push(id);
        let memory = |index: &mut Index, access: &Access| {
            for object in access.objects() {
                index.objects.entry(object).or_default().push(id);
            }
        };
        match &edge {
            Edge::Move { from, .. } | Edge::Compute { from, .. } | Edge::Store { from, .. } => {
                value(&mut self.by_source, from)
            }
            Edge::Load { from, .. } | Edge::Copy { from, .. } => memory(&mut self.by_source, from),
        }
        match &edge {
            Edge::Move { to, .. } | Edge::Compute { to, .. } | Edge::Load { to, .. } => value(&mut self.by_target, to),
            Edge::Store { to, .. } | Edge::Copy { to, .. } => memory(&mut self.by_target, to),
        }
        self.edges.push(edge);
    }

    fn add_move(&mut self, from: Value, to: Value, passes: Channels, carries_pointer: bool) {
        if from.is_constant() && !carries_pointer {
            return;
        }
        let size = self.module.stored_size(to.ty());
        self.add(Edge::Move {
            from,
            to,
            passes,
            splits: Channels::such_that(|kind| !holds_whole_floats(size, kind)),
            carries_pointer,
        });
    }

    fn add_step(&mut self, program: &Program, step: Step, points_to: &PointsTo) {
        let (at, all) = (step.instruction, Channels::FLOATS);
        let allows = || Channels::allowed_by(Declared::of(at));

        match (step.action, points_to.accesses(step)) {
            (Action::Load, (Some(from), _)) => {
                self.add(Edge::Load { from, to: at, allows: allows() | Channels::by_type(at) })
            }
            (Action::Store, (_, Some(to))) => {
                self.add(Edge::Store { from: at.operand(0), to, allows: allows() | Channels::by_type(at.operand(0)) })
            }
            (_, (Some(from), Some(to))) => {
                let allows = if program.bodies[step.body].is_inactive { Channels::POINTER } else { Channels::all() };
                self.add(Edge::Copy { from, to, allows })
            }
            (Action::Phi, _) => {
                for from in at.operands() {
                    self.add_move(from, at, all, true);
                }
            }
            (Action::Rearrange, _) => {
                for source in bytes::sources(self.module, at).into_iter().flatten() {
                    let (passes, splits) = (
                        Channels::such_that(|kind| source.passes(kind)),
                        Channels::such_that(|kind| source.splits(kind)),
                    );
                    self.add(Edge::Move { from: source.value, to: at, passes, splits, carries_pointer: true });
                }
            }
            (Action::Bitwise | Action::Scramble | Action::Unruled, _) => {
                let carriers = carriers(at);
                for from in inputs(at).into_iter().filter(|from| from.ty().is_sized()) {
                    self.add_move(from, at, all, carriers.iter().any(|&(carrier, _)| carrier == from));
                    if matches!(step.action, Action::Unruled) {
                        self.add(Edge::Compute { from, to: at });
                    }
                }
            }
            (Action::Math(rule), _) if rule.has_derivative() => {
                for from in rule.operands(at).into_iter().filter(|from| from.is_local()) {
                    self.add(Edge::Compute { from, to: at });
                }
            }
            (Action::Offset, _) if at.operand(0).is_zero() => {
                for from in at.operands() {
                    self.add_move(from, at, all, true);
                }
            }
            (Action::Offset | Action::Library(Effect::Derive), _) => {
                self.add_move(at.operand(0), at, Channels::empty(), true)
            }
            (Action::Library(Effect::Identity), _) => self.add_move(at.operand(0), at, all, true),
            (Action::Call(callee), _) => {
                let body = &program.bodies[callee];
                for (from, to) in at.arguments().into_iter().zip(body.function.parameters()) {
                    self.add_move(from, to, all, true);
                }
                if let Some(result) = body.result() {
                    self.add_move(result, at, all, true);
                }
            }
            _ => {}
        }
    }

    /// Spreads facts until nothing changes. `admit` has the last word on what a value takes on.
    pub fn solve(&self, direction: Direction, facts: &mut Facts, admit: &dyn Fn(Value, Channels) -> Channels) {
        let forward = direction == Direction::Forward;
        let index = if forward { &self.by_source } else { &self.by_target };
        let mut queue: VecDeque<_> =
            if forward { (0..self.edges.len()).collect() } else { (0..self.edges.len()).rev().collect() };
        let mut is_queued = vec![true; self.edges.len()];
        while let Some(edge) = queue.pop_front() {
            is_queued[edge] = false;
            let mut woken = Vec::new();
            match self.transfer(&self.edges[edge], forward, facts) {
                Transfer::Value(value, channels) => {
                    // A float is whole, however its bytes arrived.
                    if facts.add(value, admit(value, channels) - Channels::native(value).pieces()) {
                        woken.push(index.values.get(&value));
                    }
                }
                Transfer::Objects(changed) => woken.extend(changed.iter().map(|object| index.objects.get(object))),
            }
            for &next in woken.into_iter().flatten().flatten() {
                if !std::mem::replace(&mut is_queued[next], true) {
                    queue.push_back(next);
                }
            }
        }
    }

    fn transfer(&self, edge: &Edge, forward: bool, facts: &mut Facts) -> Transfer {
        let ends = |from: &Value, to: &Value| if forward { (*from, *to) } else { (*to, *from) };
        match edge {
            Edge::Move { from, to, passes, splits, carries_pointer } => {
                let (start, end) = ends(from, to);
                let held = facts.of(start);
                // An address computation passes no float. Anything else may pass a piece of one.
                let passes = if passes.is_empty() && to.ty().scalar().is_pointer() {
                    *passes
                } else {
                    *passes | held.broken() | if forward { Channels::empty() } else { Channels::FLOATS }
                };
                let floats = held & passes & Channels::FLOATS;
                let others = held & (Channels::POINTER | Channels::FROM_CALLER);
                let pieces = if forward { (floats & (*splits | held.broken())).pieces() } else { Channels::empty() };
                Transfer::Value(end, floats | pieces | if *carries_pointer { others } else { Channels::empty() })
            }
            Edge::Compute { from, to } => {
                let (start, end) = ends(from, to);
                let flows = facts.of(start).intersects(Channels::native(start));
                Transfer::Value(end, if flows { Channels::native(end) } else { Channels::empty() })
            }
            Edge::Load { from: memory, to: value, allows } | Edge::Store { from: value, to: memory, allows } => {
                if forward == matches!(edge, Edge::Load { .. }) {
                    return Transfer::Value(*value, facts.at(memory) & *allows);
                }
                let held = facts.of(*value) & *allows;
                Transfer::Objects(
                    memory
                        .places
                        .iter()
                        .filter(|&&(object, span)| facts.mark(object, span, held))
                        .map(|place| place.0)
                        .collect(),
                )
            }
            Edge::Copy { from, to, allows } => {
                let (start, end) = if forward { (from, to) } else { (to, from) };
                let mut cells = facts.relative_to(start);
                cells.retain(|cell| allows.contains(cell.1));
                let mut add_all = |&(object, span): &(ObjectId, Span)| {
                    let inside = |cell: &Span| cell.at.within(1 - cell.size as i64, span.size as i64 - 1);
                    let placed = cells.iter().filter_map(|(cell, channel)| {
                        Some((Span { at: span.at.plus(inside(cell)?), ..*cell }, *channel))
                    });
                    placed.filter(|&(cell, channel)| facts.add_cell(object, cell, channel)).count() > 0
                };
                Transfer::Objects(end.places.iter().filter(|place| add_all(place)).map(|place| place.0).collect())
            }
        }
    }
}

enum Transfer {
    Value(Value, Channels),
    Objects(Vec<ObjectId>),
}
