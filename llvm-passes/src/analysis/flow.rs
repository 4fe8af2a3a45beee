//! Moves facts about bytes along the program's data flow, forwards or backwards.
//!
//! The lattice is sets of *channels*: one for each float format, and one for pointers. A value or a
//! cell of memory may have several, since optimised code moves floats and pointers as integers.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::action::{Action, inputs};
use super::bytes::{self, holds_whole_floats, last_byte};
use super::objects::{Access, Declared, ObjectId, Origin};
use super::offsets::{Cells, Fact, Offsets, Span};
use super::points_to::{PointsTo, Step};
use super::solver::carriers;
use crate::ir::{FloatKind, Module, Value};
use crate::prepare::Program;
use crate::ruled::Outline;
use crate::rules::library::Effect;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Channels: u16 {
        const FLOATS = 0b11_1111;
        const POINTER = 1 << 6;
        /// Bytes from the caller's memory, whatever they hold.
        const FROM_CALLER = 1 << 7;
        /// For each format, that its floats may be cut up or out of line.
        const PIECES = 0b11_1111 << 8;
    }
}

impl Channels {
    pub fn of(kind: FloatKind) -> Self {
        Self::from_bits_retain(1 << kind as u16)
    }

    /// The channel of a value's own type.
    pub fn native(value: Value) -> Self {
        value.ty().float_kind().map_or(Self::empty(), Self::of)
    }

    pub fn pieces(self) -> Self {
        Self::from_bits_retain((self & Self::FLOATS).bits() << 8)
    }

    /// The float channels that are in pieces.
    pub fn broken(self) -> Self {
        Self::from_bits_retain(self.bits() >> 8)
    }

    pub fn kinds(self) -> impl Iterator<Item = FloatKind> {
        FloatKind::ALL.into_iter().filter(move |&kind| self.contains(Self::of(kind)))
    }

    fn such_that(test: impl Fn(FloatKind) -> bool) -> Self {
        FloatKind::ALL.into_iter().filter(|&kind| test(kind)).map(Self::of).collect()
    }

    fn allowed_by(declared: Declared) -> Self {
        match declared {
            Declared::Float(kind) => Self::of(kind) | Self::of(kind).pieces() | Self::FROM_CALLER,
            Declared::Pointer => Self::POINTER,
            // Programs may keep the bits of floats in integers.
            Declared::Word => Self::all() - Self::FROM_CALLER,
            Declared::SmallInteger => Self::FLOATS | Self::PIECES,
            Declared::Anything => Self::all(),
        }
    }
}

/// A cell holds one channel. Unless it is in pieces, each of its spans is one float.
impl Fact for Channels {
    const BLENDS: bool = false;

    fn absorb(&mut self, other: &Self) -> bool {
        let is_new = !self.contains(*other);
        *self |= *other;
        is_new
    }

    fn includes(&self, other: &Self) -> bool {
        self == other
    }
}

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

#[derive(Default)]
pub struct Facts {
    /// Objects that take on nothing.
    pub closed: Vec<ObjectId>,
    pub values: FxHashMap<Value, Channels>,
    pub objects: FxHashMap<ObjectId, Cells<Channels>>,
}

impl Facts {
    pub fn of(&self, value: Value) -> Channels {
        self.values.get(&value).copied().unwrap_or_default()
    }

    pub fn add(&mut self, value: Value, channels: Channels) -> bool {
        !channels.is_empty() && self.values.entry(value).or_default().absorb(&channels)
    }

    pub fn add_cell(&mut self, object: ObjectId, span: Span, channel: Channels) -> bool {
        !self.closed.contains(&object) && self.objects.entry(object).or_default().add(span, &channel)
    }

    pub fn cells(&self, object: ObjectId) -> impl Iterator<Item = (Span, Channels)> {
        self.objects.get(&object).into_iter().flat_map(Cells::iter).map(|cell| (cell.span, cell.fact))
    }

    /// Whether these bytes are known to hold something, and never this.
    pub fn contradicts(&self, object: ObjectId, span: Span, channel: Channels) -> bool {
        let is_covered = self.cells(object).any(|(cell, _)| cell.at.covers(span.at));
        is_covered && !self.within(object, span).intersects(channel - Channels::PIECES)
    }

    pub fn drop_contradicted(&mut self, evidence: &Facts) {
        for (&object, cells) in &mut self.objects {
            cells.retain(|cell| !evidence.contradicts(object, cell.span, cell.fact));
        }
    }

    /// What a value made of these bytes would hold.
    pub fn within(&self, object: ObjectId, span: Span) -> Channels {
        let mut found = Channels::empty();
        for (cell, channel) in self.cells(object) {
            let Some(start) = cell.relative_to(span) else { continue };
            let is_cut =
                |kind: FloatKind| !holds_whole_floats(span.size, kind) || !start.are_multiples_of(kind.width());
            found |= channel | if channel.kinds().any(is_cut) { channel.pieces() } else { Channels::empty() };
        }
        found
    }

    pub fn at(&self, access: &Access) -> Channels {
        access.places.iter().map(|&(object, span)| self.within(object, span)).collect()
    }

    /// Records that a value with these channels was in these bytes. Says whether that is news.
    pub fn mark(&mut self, object: ObjectId, span: Span, channels: Channels) -> bool {
        let mut changed = false;
        for kind in channels.kinds() {
            let channel = Channels::of(kind);
            changed |= if channels.contains(channel.pieces()) || !holds_whole_floats(span.size, kind) {
                self.add_cell(object, span, channel | channel.pieces())
            } else {
                let at = span.at.plus(Offsets::steps(kind.width(), span.size));
                self.add_cell(object, Span { at, size: last_byte(kind) + 1 }, channel)
            };
        }
        for channel in
            [Channels::POINTER, Channels::FROM_CALLER].into_iter().filter(|&channel| channels.contains(channel))
        {
            changed |= self.add_cell(object, span, channel);
        }
        changed
    }

    /// The cells that an access covers, counted from its start.
    pub fn relative_to(&self, access: &Access) -> Vec<(Span, Channels)> {
        let mut found = Vec::new();
        for &(object, span) in &access.places {
            for (cell, channel) in self.cells(object) {
                let relative = cell.relative_to(span).map(|at| (Span { at, size: cell.size }, channel));
                found.extend(relative.filter(|cell| !found.contains(cell)).into_iter().collect::<Vec<_>>());
            }
        }
        found
    }
}

impl Graph {
    pub fn of(program: &Program, steps: &[Step], points_to: &PointsTo) -> Self {
        let mut graph = Self {
            module: program.module,
            edges: Vec::new(),
            by_source: Index::default(),
            by_target: Index::default(),
        };
        steps.iter().for_each(|&step| graph.add_step(program, step, points_to));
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
        outline.inputs().for_each(|from| self.add(Edge::Compute { from, to: outline.hub }));
        outline.outputs().for_each(|to| self.add(Edge::Compute { from: outline.hub, to }));
    }

    fn add(&mut self, edge: Edge) {
        let id = self.edges.len();
        let value = |index: &mut Index, value: &Value| index.values.entry(*value).or_default().push(id);
        let memory = |index: &mut Index, access: &Access| {
            access.objects().for_each(|object| index.objects.entry(object).or_default().push(id))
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
        let by_type =
            |value: Value| if value.ty().scalar().is_pointer() { Channels::POINTER } else { Channels::native(value) };
        match (step.action, points_to.accesses(step)) {
            (Action::Load, (Some(from), _)) => self.add(Edge::Load { from, to: at, allows: allows() | by_type(at) }),
            (Action::Store, (_, Some(to))) => {
                self.add(Edge::Store { from: at.operand(0), to, allows: allows() | by_type(at.operand(0)) })
            }
            (_, (Some(from), Some(to))) => self.add(Edge::Copy { from, to }),
            (Action::Phi, _) => at.operands().for_each(|from| self.add_move(from, at, all, true)),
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
                rule.operands(at)
                    .into_iter()
                    .filter(|from| from.is_local())
                    .for_each(|from| self.add(Edge::Compute { from, to: at }));
            }
            (Action::Offset, _) if at.operand(0).is_zero() => {
                at.operands().for_each(|from| self.add_move(from, at, all, true))
            }
            (Action::Offset | Action::Library(Effect::Derive), _) => {
                self.add_move(at.operand(0), at, Channels::empty(), true)
            }
            (Action::Library(Effect::Identity), _) => self.add_move(at.operand(0), at, all, true),
            (Action::Call(callee), _) => {
                let body = &program.bodies[callee];
                at.arguments()
                    .into_iter()
                    .zip(body.function.parameters())
                    .for_each(|(from, to)| self.add_move(from, to, all, true));
                body.result().into_iter().for_each(|result| self.add_move(result, at, all, true));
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
                let passes = if passes.is_empty() && !self.may_cut(*to) {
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
            Edge::Copy { from, to } => {
                let (start, end) = if forward { (from, to) } else { (to, from) };
                let cells = facts.relative_to(start);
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

    /// An address computation passes no float. Anything else may pass a piece of one.
    fn may_cut(&self, result: Value) -> bool {
        !result.ty().scalar().is_pointer()
    }
}

enum Transfer {
    Value(Value, Channels),
    Objects(Vec<ObjectId>),
}
