//! Which blocks of a large program can run, given the constants that it keeps in its own memory.
//!
//! A library has options, in fields that the caller sets or leaves at zero: an integrator, a hook, a file to save to.
//! Most of its code serves options that are off, and with all of that every pointer would seem to reach every object.
//! So, as in conditional constant propagation, the solver starts from the root's entry, and follows an edge only once
//! the code that it has reached can make the branch go that way.
//!
//! The lattice is a small set of constants, or anything. An object of the program's own starts as zeros, or undefined.

use std::ops::Range;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxHashMap, FxHashSet};

use super::action::Action;
use super::objects::{ObjectId, Origin};
use super::offsets::{Offsets, Span, UNBOUNDED};
use super::points_to::Step;
use super::solver::Solver;
use crate::ir::{Block, Builder, IntTest, Op, Value};
use crate::known::library::Effect;
use crate::model::limits::{DEEPEST_KNOWN_VALUE, MOST_FOLLOWED_COPIES, MOST_KNOWN_VALUES};
use crate::prepare::{BodyId, ROOT, reached};

/// The constants that a value may be. `None` is anything.
type Constants = Option<Vec<Value>>;

fn join(known: Constants, more: Constants) -> Constants {
    let mut all = known?;
    for constant in more? {
        if !all.contains(&constant) {
            all.push(constant);
        }
    }
    (all.len() <= MOST_KNOWN_VALUES).then_some(all)
}

fn is_plain_constant(value: Value) -> bool {
    !value.ty().is_vector() && (value.is_zero() || value.as_integer().is_some() || value.as_float().is_some())
}

/// That of a member function, as a pointer to a member holds it.
fn is_even_address(value: Value) -> bool {
    value.op() == Op::PtrToInt && value.operand(0).as_function().is_some() && value.operand(0).alignment() >= 2
}

fn lane_of(vector: Value, lane: u32) -> Option<Value> {
    match vector.op() {
        Op::InsertElement if vector.operand(2).as_integer()? == lane.into() => Some(vector.operand(1)),
        Op::InsertElement => lane_of(vector.operand(0), lane),
        _ => vector.element(lane),
    }
}

/// What a load finds at an offset in a constant.
fn part_of(whole: Value, offset: u64, load: Value) -> Option<Value> {
    let (builder, ty) = (Builder::before(load), load.ty());
    if whole.ty() == ty {
        return Some(whole);
    }
    let (bytes, size) = (whole.constant_bytes(builder.module)?, builder.module.stored_size(ty) as usize);
    let mut word = [0; 8];
    word.get_mut(..size)?.copy_from_slice(bytes.get(offset as usize..offset as usize + size)?);
    match i64::from_le_bytes(word) {
        0 => Some(ty.zero()),
        bits => (!ty.is_pointer()).then(|| builder.cast(Op::BitCast, builder.module.bits_of(ty).integer(bits), ty)),
    }
}

#[derive(Default)]
pub struct Reachable {
    pub blocks: FxHashSet<Block>,
    edges: FxHashSet<(Block, Block)>,
    steps: FxHashMap<Block, Range<usize>>,
    /// What is written to the program's own objects, other than zeros.
    written: FxHashMap<ObjectId, IndexMap<Span, Constants>>,
}

impl Reachable {
    pub fn among(steps: &[Step]) -> Self {
        let mut reachable = Self::default();
        for (index, step) in steps.iter().enumerate() {
            reachable.steps.entry(step.instruction.block()).or_insert(index..index).end = index + 1;
        }
        reachable
    }

    /// The edges between live blocks that start at one that runs, and are never taken.
    pub fn untaken_edges(&self, steps: &[Step]) -> IndexSet<(BodyId, Block, Block)> {
        let mut untaken = IndexSet::new();
        for step in steps.iter().filter(|step| step.instruction.next().is_none()) {
            let from = step.instruction.block();
            for to in from.successors().into_iter().filter(|to| self.steps.contains_key(to)) {
                if self.blocks.contains(&from) && !self.edges.contains(&(from, to)) {
                    untaken.insert((step.body, from, to));
                }
            }
        }
        untaken
    }
}

impl Solver<'_> {
    pub(super) fn is_reached(&self, step: Step) -> bool {
        self.facts.reachable.as_ref().is_none_or(|reachable| reachable.blocks.contains(&step.instruction.block()))
    }

    pub(super) fn enter(&mut self, body: BodyId) {
        self.reach(self.program.bodies[body].function.entry());
    }

    fn reach(&mut self, block: Block) {
        let Some(reachable) = &mut self.facts.reachable else { return };
        if let Some(steps) = reachable.steps.get(&block).cloned().filter(|_| reachable.blocks.insert(block)) {
            self.wake(steps.collect());
            self.wake_watchers(block.value());
        }
    }

    fn take_edges(&mut self, from: Block, successors: Vec<Block>) {
        for to in successors {
            if self.facts.reachable.as_mut().expect("the solver prunes").edges.insert((from, to)) {
                self.reach(to);
                self.wake_watchers(to.value());
            }
        }
    }

    /// The operands of a phi whose edges can be taken.
    pub(super) fn arriving(&mut self, phi: Value) -> Vec<Value> {
        let Some(reachable) = self.facts.reachable.as_ref().filter(|_| phi.op() == Op::Phi) else {
            return phi.operands().collect();
        };
        let taken = phi.incoming().into_iter().filter(|&(_, from)| reachable.edges.contains(&(from, phi.block())));
        let values = taken.map(|(value, _)| value).collect();
        self.watch(phi.block().value());
        values
    }

    /// The values that one is a plain copy of, on the ways that can be taken. `None` if it is no such copy.
    fn copied_by(&mut self, value: Value) -> Option<Vec<Value>> {
        if let Some((function, index)) = value.as_parameter() {
            let mut calls = Some(function.calls()).filter(|_| function != self.program.bodies[ROOT].function)?;
            for call in &calls {
                self.watch(call.block().value());
            }
            calls.retain(|call| self.facts.reachable.as_ref().is_none_or(|known| known.blocks.contains(&call.block())));
            return Some(calls.into_iter().map(|call| call.operand(index as u32)).collect());
        }
        match value.op() {
            Op::Phi | Op::Freeze => Some(self.arriving(value)),
            Op::Call | Op::Invoke => Some(Vec::from_iter(self.program.bodies[self.program.callee_of(value)?].result())),
            _ => None,
        }
    }

    /// Notes where a step leads, and what it writes. Exposed memory is noted as it is exposed.
    pub(super) fn follow(&mut self, step: Step) {
        let at = step.instruction;
        match step.action {
            Action::Call(callee) => self.enter(callee),
            Action::Store | Action::Library(Effect::Copy | Effect::Fill) => {
                let places = self.facts.accesses(step).1.map_or(Vec::new(), |access| access.places);
                for (offset, size, constants) in self.parts_written(step) {
                    for &(object, span) in &places {
                        let part = Span { at: span.at.plus(Offsets::exactly(offset)), size: size.min(span.size) };
                        self.note_written(object, part, constants.clone());
                    }
                }
            }
            Action::Library(Effect::Allocate { .. }) if crate::known::declared::is_custom_allocation(at) => {
                self.forget_contents(at)
            }
            Action::Ruled | Action::Inert if at.is_call() => {
                for argument in at.arguments() {
                    self.forget_contents(argument);
                }
            }
            _ => {}
        }
        if at.next().is_none() {
            let taken = self.ways_from(at.block());
            self.take_edges(at.block(), taken.unwrap_or_else(|| at.block().successors()));
        }
    }

    /// The offset, the size and the constants of each. The host's vectoriser makes one store of neighbouring options.
    fn parts_written(&mut self, step: Step) -> Vec<(i64, u64, Constants)> {
        let (at, module) = (step.instruction, self.program.module);
        let whole = match step.action {
            Action::Store if !at.is_plain_access() => None,
            Action::Store if at.operand(0).is_zero() => Some(Vec::new()),
            Action::Store
                if at.operand(0).ty().is_vector() && at.operand(0).ty().scalar().integer_bits() != Some(1) =>
            {
                let (vector, size) = (at.operand(0), module.stored_size(at.operand(0).ty().scalar()));
                let part = |lane| {
                    let constants = lane_of(vector, lane).and_then(|value| self.constants(value, DEEPEST_KNOWN_VALUE));
                    (i64::from(lane) * size as i64, size, constants)
                };
                return (0..vector.ty().lanes()).map(part).collect();
            }
            Action::Store => self.constants(at.operand(0), DEEPEST_KNOWN_VALUE),
            Action::Library(Effect::Fill) => at.operand(1).is_zero().then(Vec::new),
            _ if at.operand(1).is_read_only_global() => at.operand(1).initializer().map(|defaults| vec![defaults]),
            _ if let Some(parts) = self.parts_copied(step) => return parts,
            _ => None,
        };
        let is_whole = |_: &Vec<Value>| at.op() == Op::Store || at.operand(1).is_zero() || at.operand(2).is_constant();
        vec![(0, UNBOUNDED, whole.filter(is_whole))]
    }

    /// `None` unless the source is at known places in the program's own objects.
    fn parts_copied(&mut self, step: Step) -> Option<Vec<(i64, u64, Constants)>> {
        let (source, mut parts) = (self.facts.accesses(step).0.filter(|source| source.size < UNBOUNDED)?, Vec::new());
        for (object, span) in source.places {
            let known = Some(&mut self.facts.objects[object]).filter(|known| known.origin.is_own())?;
            known.readers.insert(self.current);
            let cells = self.facts.reachable.as_ref()?.written.get(&object).into_iter().flatten();
            for (cell, constants) in cells.filter(|(cell, _)| cell.overlaps(span)) {
                let offset =
                    cell.at.minus(span.at).exact().filter(|&at| at >= 0 && at as u64 + cell.size <= span.size)?;
                parts.push((offset, cell.size, constants.clone()));
            }
        }
        Some(parts)
    }

    fn forget_contents(&mut self, pointer: Value) {
        for object in self.read(pointer).objects() {
            self.note_written(object, Span::EVERYTHING, None);
        }
    }

    pub(super) fn note_written(&mut self, object: ObjectId, span: Span, mut constants: Constants) {
        let known = &self.facts.objects[object];
        let Some(reachable) = self.facts.reachable.as_mut().filter(|_| known.origin.is_own()) else { return };
        if let Some(constants) = &mut constants {
            constants.retain(|constant| !constant.is_zero());
            if constants.is_empty() {
                return;
            }
        }
        let cell = reachable.written.entry(object).or_default().entry(span).or_insert(Some(Vec::new()));
        let joined = join(cell.clone(), constants);
        if std::mem::replace(cell, joined) != *cell {
            self.wake(known.readers.iter().copied().collect());
        }
    }

    fn ways_from(&mut self, block: Block) -> Option<Vec<Block>> {
        let (last, successors) = (block.terminator(), block.successors());
        if last.op() == Op::Switch {
            let cases = last.case_values();
            let way = |value| successors[cases.iter().position(|&case| case == value).map_or(0, |index| index + 1)];
            return Some(self.constants(last.operand(0), DEEPEST_KNOWN_VALUE)?.into_iter().map(way).collect());
        }
        let tests = self.constants(block.condition()?, DEEPEST_KNOWN_VALUE)?;
        Some(tests.into_iter().map(|test| successors[usize::from(test.is_zero())]).collect())
    }

    pub(super) fn is_always_zero(&mut self, value: Value) -> bool {
        self.facts.reachable.is_some()
            && self.constants(value, DEEPEST_KNOWN_VALUE).is_some_and(|all| all.iter().all(|one| one.is_zero()))
    }

    fn constants(&mut self, value: Value, depth: u32) -> Constants {
        if value.is_constant() {
            return (is_plain_constant(value) || is_even_address(value)).then(|| vec![value]);
        }
        let depth = depth.checked_sub(1).filter(|_| !value.ty().is_vector())?;
        if let Some(sources) = self.copied_by(value) {
            return self.any_of(sources.into_iter(), depth);
        }
        match value.op() {
            Op::Load if value.is_plain_access() => self.loaded(value),
            Op::Select => {
                let flag = value.operand(0).ty();
                let tests = self.constants(value.operand(0), depth).unwrap_or(vec![flag.zero(), flag.integer(1)]);
                self.any_of(tests.into_iter().map(|test| value.operand(if test.is_zero() { 2 } else { 1 })), depth)
            }
            Op::ZExt | Op::SExt | Op::Trunc => {
                let (sources, builder) = (self.constants(value.operand(0), depth)?, Builder::before(value));
                let cast = |source| match is_even_address(source) {
                    true => (value.ty().integer_bits() == Some(1)).then(|| value.ty().zero()),
                    false => Some(builder.cast(value.op(), source, value.ty())),
                };
                sources.into_iter().map(cast).collect()
            }
            Op::ICmp if value.operand(1).is_global_variable() => self.compared_with_global(value),
            Op::ICmp | Op::FCmp | Op::And | Op::Or | Op::Xor | Op::Add => self.combined(value, depth),
            Op::Call if value.callee().is_some_and(|f| f.is_library_function() && f.name() == "strcmp") => {
                let (left, right) = (self.texts(value.operand(0))?, self.texts(value.operand(1))?);
                let orders = left.iter().flat_map(|left| right.iter().map(move |right| left.cmp(right)));
                join(Some(Vec::new()), Some(orders.map(|order| value.ty().integer(order as i64)).collect()))
            }
            _ => None,
        }
    }

    fn any_of(&mut self, values: impl Iterator<Item = Value>, depth: u32) -> Constants {
        let (mut all, mut values, mut next) = (Vec::new(), values.collect::<IndexSet<_>>(), 0);
        while let Some(&value) = values.get_index(next) {
            match self.copied_by(value) {
                _ if values.len() > MOST_FOLLOWED_COPIES => return None,
                Some(sources) => values.extend(sources),
                None => all = join(Some(all), self.constants(value, depth))?,
            }
            next += 1;
        }
        Some(all)
    }

    /// The builder folds constants, and adds no instruction.
    fn combined(&mut self, value: Value, depth: u32) -> Constants {
        let [lefts, rights] = [0, 1].map(|index| self.constants(value.operand(index), depth));
        let is_only =
            |side: &Constants, constant| side.as_ref().is_some_and(|all| all.iter().all(|&one| one == constant));
        let decisive = match value.op() {
            Op::And => Some(value.ty().zero()),
            Op::Or => Some(value.ty().integer(-1)),
            _ => None,
        };
        if let Some(decisive) = decisive.filter(|_| lefts.is_none() || rights.is_none()) {
            return (is_only(&lefts, decisive) || is_only(&rights, decisive)).then(|| vec![decisive]);
        }
        let (builder, rights, mut results) = (Builder::before(value), rights?, Vec::new());
        for left in lefts? {
            for &right in &rights {
                results.push(match (value.integer_test(), value.float_test()) {
                    _ if is_even_address(left) && value.op() == Op::And && right.as_integer() == Some(1) => {
                        left.ty().zero()
                    }
                    _ if is_even_address(left) || is_even_address(right) => return None,
                    (Some(test), _) => builder.compare(test, left, right),
                    (_, Some(test)) => builder.compare_floats(test, left, right),
                    _ => builder.binary(value.op(), left, right),
                });
            }
        }
        join(Some(Vec::new()), Some(results))
    }

    /// Decides a test for an address that a pointer cannot hold.
    fn compared_with_global(&mut self, test: Value) -> Constants {
        let (targets, wanted) = (self.read(test.operand(0)), Origin::Global(test.operand(1)));
        let mut origins = targets.objects().map(|object| self.facts.origin(object));
        let may_be = origins.any(|origin| {
            origin == wanted || !(origin.is_own() || matches!(origin, Origin::Global(_) | Origin::Function(_)))
        });
        match test.integer_test().filter(|_| !may_be)? {
            IntTest::LLVMIntEQ => Some(vec![test.ty().zero()]),
            IntTest::LLVMIntNE => Some(vec![test.ty().integer(1)]),
            _ => None,
        }
    }

    fn loaded(&mut self, load: Value) -> Constants {
        self.read(load.operand(0));
        let access = self.facts.access(load.operand(0), self.program.module.stored_size(load.ty()), load.alignment());
        let mut found = Vec::new();
        for (object, span) in access.places {
            let known = &mut self.facts.objects[object];
            if !known.origin.is_own() {
                return None;
            }
            known.readers.insert(self.current);
            found = join(Some(found), Some(vec![load.ty().zero()]))?;
            let cells = self.facts.reachable.as_ref()?.written.get(&object).into_iter().flatten();
            for (cell, constants) in cells.filter(|(cell, _)| cell.overlaps(span)) {
                let offset = span.relative_to(*cell)?.exact().and_then(|offset| u64::try_from(offset).ok())?;
                let constants = constants.as_ref().filter(|_| offset + span.size <= cell.size)?;
                found = join(Some(found), constants.iter().map(|&whole| part_of(whole, offset, load)).collect())?;
            }
        }
        Some(found)
    }

    /// The literals that a pointer may point to.
    fn texts(&mut self, pointer: Value) -> Option<Vec<String>> {
        let targets = self.read(pointer);
        let text = |(object, at): (ObjectId, Offsets)| match self.facts.origin(object) {
            Origin::Global(global) if global.is_read_only_global() && at.exact() == Some(0) => {
                global.as_text().filter(|text| text.is_ascii() && !text.contains('\0'))
            }
            _ => None,
        };
        targets.iter().map(text).collect()
    }

    /// At a fixed point, gives up on objects that may be written under another name, and on blocks that seem never to
    /// lead to their function's end.
    pub(super) fn widen_reach(&mut self) {
        let Some(reachable) = &self.facts.reachable else { return };
        let mut stuck = Vec::new();
        for cfg in self.program.bodies.iter().map(|body| &body.cfg) {
            let is_taken = |from, to| reachable.edges.contains(&(from, to));
            let before = |to: Block| to.predecessors().into_iter().filter(|&from| is_taken(from, to)).collect();
            let finishing = reached(vec![cfg.exit], None, before);
            let has_choice = |&from: &Block| cfg.successors(from).into_iter().any(|to| !is_taken(from, to));
            let is_stuck = |block: &Block| reachable.blocks.contains(block) && !finishing.contains(block);
            stuck.extend(cfg.blocks.iter().copied().filter(is_stuck).rfind(has_choice));
        }
        for block in stuck {
            self.take_edges(block, block.successors());
        }
        let foreign = self.facts.objects.indices().filter(|&object| !self.facts.origin(object).is_own());
        let hidden = self.hidden.iter().chain(self.measured.iter().flatten()).copied();
        for object in self.facts.reachable_from(foreign.chain(hidden)) {
            self.note_written(object, Span::EVERYTHING, None);
        }
    }
}
