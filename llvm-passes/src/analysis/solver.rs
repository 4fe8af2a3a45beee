//! The worklist that takes the points-to facts to their fixed point.

use std::collections::VecDeque;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxHashMap, FxHashSet};

use super::action::Action;
use super::bytes;
use super::exposure::Exposure;
use super::hidden::is_sum_of_integers;
use super::objects::{Declared, EXCEPTION, ObjectId, Origin, Targets};
use super::offsets::{Fact, Offsets, Span, UNBOUNDED};
use super::outside::Outside;
use super::points_to::{PointsTo, Step};
use super::vtables::{Method, vtable_slot};
use crate::ir::{ModRef, Op, Value};
use crate::known::library::{END_CATCH, Effect};
use crate::model::Progress;
use crate::model::limits::{LARGEST_ITEMISED_COPY, MOST_PRECISE_TARGETS, PRECISE_WORK_PER_STEP};
use crate::prepare::{IS_FLOAT, Program, ROOT, WAS_FLOAT};

pub struct Solver<'a> {
    pub program: &'a Program,
    steps: &'a [Step],
    outside: &'a Outside,
    pub facts: PointsTo,
    watchers: FxHashMap<Value, FxHashSet<usize>>,
    queue: VecDeque<usize>,
    is_queued: Vec<bool>,
    pub current: usize,
    pub index_facts: FxHashMap<Value, Offsets>,
    /// The objects whose addresses have become tokens.
    pub hidden: IndexSet<ObjectId>,
    /// Those at the ends of a `SOME_DISTANCE`. `None` if the program makes no pointer by adding integers.
    pub measured: Option<IndexSet<ObjectId>>,
    /// The objects that are exposed whole, with all that they point to, and whether they are also kept.
    pub laid_open: FxHashMap<ObjectId, bool>,
    /// Those of them that have been given more pointers since.
    pub refilled: IndexSet<ObjectId>,
    /// The targets that may yet be read, before large sets lose their offsets.
    work_left: usize,
}

pub fn solve(program: &Program, steps: &[Step], outside: &Outside, facts: PointsTo, spare_work: usize) -> PointsTo {
    let (queue, is_queued) = (VecDeque::new(), vec![false; steps.len()]);
    let given =
        |step: &Step| if let Action::Among(offsets) = step.action { Some((step.instruction, offsets)) } else { None };
    let (watchers, index_facts) = (FxHashMap::default(), steps.iter().filter_map(given).collect());
    let hidden = IndexSet::new();
    let measured = steps.iter().any(|step| is_sum_of_integers(step.instruction)).then(IndexSet::new);
    let mut solver = Solver {
        program,
        steps,
        outside,
        facts,
        watchers,
        queue,
        is_queued,
        current: 0,
        index_facts,
        hidden,
        measured,
        laid_open: FxHashMap::default(),
        refilled: IndexSet::new(),
        work_left: spare_work + PRECISE_WORK_PER_STEP * steps.len(),
    };
    match solver.facts.reachable {
        Some(_) => solver.enter(ROOT),
        None => solver.wake((0..steps.len()).collect()),
    }
    let mut progress = Progress::default();
    loop {
        while let Some(next) = solver.queue.pop_front() {
            (solver.is_queued[next], solver.current) = (false, next);
            solver.visit(solver.steps[next]);
            if solver.facts.reachable.is_some() {
                solver.follow(solver.steps[next]);
            }
            progress.tick(|| format!("finding what {} objects point to", solver.facts.objects.len()));
        }
        if !solver.refilled.is_empty() {
            solver.expose_refilled();
            continue;
        }
        let count = |solver: &Solver| solver.hidden.len() + solver.measured.as_ref().map_or(0, IndexSet::len);
        let known = count(&solver);
        solver.assume_the_worst();
        if solver.queue.is_empty() {
            solver.widen_reach();
        }
        if solver.queue.is_empty() && solver.refilled.is_empty() && count(&solver) == known {
            solver.facts.may_be_blurred = solver.work_left == 0;
            return solver.facts;
        }
    }
}

impl Solver<'_> {
    /// Draws the conclusions that rest on what a pointer does *not* point to, and so wait for a fixed point.
    fn assume_the_worst(&mut self) {
        let mut writer = None;
        for (index, &step) in self.steps.iter().enumerate() {
            if !self.is_reached(step) {
                continue;
            }
            let at = step.instruction;
            self.current = index;
            let pointers = match step.action {
                Action::Load | Action::Store => vec![at.accessed_address()],
                Action::Library(Effect::Copy) => at.operands().take(2).collect(),
                Action::Library(Effect::Fill) | Action::Atomic => vec![at.operand(0)],
                Action::Scramble => {
                    self.find_difference(at);
                    continue;
                }
                Action::Rearrange | Action::Offset => {
                    self.reveal(step);
                    continue;
                }
                _ => Vec::from_iter(at.is_indirect_call().then(|| at.called())),
            };
            for pointer in pointers {
                if self.facts.of(pointer).is_some_and(Targets::has_only_tokens) {
                    self.point_anywhere(pointer);
                }
            }
            if self.facts.summary_of(at).is_some_and(|summary| summary.outside.contains(ModRef::WRITE)) {
                writer = Some(index);
            }
        }
        // Unseen code finds what the program has left for it.
        if let Some(index) = writer {
            let known = self.facts.objects.iter().filter(|object| self.outside.is_known_to_unseen_code(object.origin));
            let left = known.flat_map(|object| object.cells.iter()).flat_map(|cell| cell.fact.objects());
            let own =
                left.filter(|&object| self.facts.origin(object).is_own()).map(|object| (object, Span::EVERYTHING));
            self.current = index;
            self.expose_all(own.collect(), Exposure { keeps: true, spares_world: false });
        }
    }

    pub fn point_anywhere(&mut self, pointer: Value) {
        self.add(pointer, &self.facts.world.clone());
    }

    pub fn wake(&mut self, steps: Vec<usize>) {
        for step in steps {
            if !std::mem::replace(&mut self.is_queued[step], true) {
                self.queue.push_back(step);
            }
        }
    }

    /// Has the current step visited again when there is news of a value, or of the edges into a block.
    pub fn watch(&mut self, value: Value) {
        self.watchers.entry(value).or_default().insert(self.current);
    }

    pub fn wake_watchers(&mut self, value: Value) {
        self.wake(self.watchers.get(&value).into_iter().flatten().copied().collect());
    }

    pub fn read(&mut self, value: Value) -> Targets {
        if !value.is_local() {
            return self.facts.of_constant(value);
        }
        self.watch(value);
        let targets = self.facts.targets.get(&value).cloned().unwrap_or_default();
        self.work_left = self.work_left.saturating_sub(targets.objects().len());
        targets
    }

    /// Where everything points to everything, offsets tell nothing, and each that moves would be passed round again.
    fn is_blurred(&self, targets: &Targets) -> bool {
        self.work_left == 0 && targets.objects().len() > MOST_PRECISE_TARGETS
    }

    pub fn add(&mut self, value: Value, targets: &Targets) {
        let blurred = self.is_blurred(targets).then(|| targets.moved(Offsets::ANY));
        let targets = blurred.as_ref().unwrap_or(targets);
        if !targets.is_empty() && self.facts.targets.entry(value).or_default().absorb(targets) {
            self.wake_watchers(value);
        }
    }

    pub fn pass(&mut self, from: Value, to: Value, by: Offsets) {
        let targets = self.read(from);
        self.add(to, &targets.moved(by));
    }

    pub fn put(&mut self, object: ObjectId, span: Span, targets: &Targets) {
        let is_blurred = self.is_blurred(targets);
        let known = &mut self.facts.objects[object];
        if targets.is_empty() || known.origin.is_read_only() {
            return;
        }
        let is_new = match is_blurred {
            true => known.cells.add_everywhere(&targets.moved(Offsets::ANY)),
            false => known.cells.add(span, targets),
        };
        if is_new {
            let readers = known.readers.iter().copied().collect();
            self.wake(readers);
            self.refilled.extend(self.laid_open.contains_key(&object).then_some(object));
        }
    }

    pub fn cells(&mut self, object: ObjectId, span: Span) -> Vec<(Span, Targets)> {
        self.facts.objects[object].readers.insert(self.current);
        self.facts.objects[object].cells.overlapping(span).map(|cell| (cell.span, cell.fact.clone())).collect()
    }

    fn allocate(&mut self, instruction: Value, origin: Origin, size: Option<u64>) {
        let object = self.facts.object(origin, size);
        self.add(instruction, &Targets::one(object, Offsets::exactly(0)));
    }

    fn visit(&mut self, step: Step) {
        let (at, zero, module) = (step.instruction, Offsets::exactly(0), self.program.module);
        match step.action {
            Action::Inert if matches!(at.op(), Op::UIToFP | Op::SIToFP | Op::FPToUI | Op::FPToSI) => {
                self.visit_hiding(at)
            }
            Action::Inert | Action::Math(_) | Action::Among(_) => {}
            Action::Phi => {
                for value in self.arriving(at) {
                    self.pass(value, at, zero);
                }
            }
            Action::Rearrange => {
                for source in bytes::sources(module, at).into_iter().flatten() {
                    self.pass(source.value, at, zero);
                }
            }
            Action::Bitwise | Action::Scramble => self.visit_arithmetic(step),
            Action::Offset if vtable_slot(at, module).is_some() => self.visit_virtual_offset(at),
            Action::Offset => {
                let (constant, terms) = at.gep_offset(module).unwrap_or((0, vec![(at, 1)]));
                let term = |sum: Offsets, (index, scale)| sum.plus(self.number(step.body, index).times(scale));
                let by = terms.into_iter().fold(Offsets::exactly(constant), term);
                self.pass(at.operand(0), at, by);
                if at.operand(0).is_zero() {
                    for index in at.operands() {
                        self.pass(index, at, zero);
                    }
                }
            }
            Action::Stack => {
                let size = at.operand(0).as_integer().map(|count| count as u64 * module.size(at.allocated_type()));
                self.allocate(at, Origin::Stack(at), size);
            }
            Action::Load | Action::Store => self.visit_access(step),
            Action::Call(callee) => {
                let body = &self.program.bodies[callee];
                let method = Method::called_by(at, module);
                for (from, to) in at.arguments().into_iter().zip(body.function.parameters()) {
                    match &method {
                        Some(method) if method.object == from => self.pass_receivers(method, to),
                        _ => self.pass(from, to, zero),
                    }
                }
                if let Some(result) = body.result() {
                    self.pass(result, at, zero);
                }
            }
            Action::Library(effect) => self.visit_library(step, effect),
            // A count or a flag.
            Action::Atomic if module.stored_size(at.operand(1).ty()) < self.word() || is_counting(at) => {
                for (object, start) in self.read(at.operand(0)).iter() {
                    self.note_exposed(object, Span { at: start, size: module.stored_size(at.operand(1).ty()) });
                }
            }
            Action::Atomic => {
                self.expose(at.operand(0), module.stored_size(at.operand(1).ty()));
                for value in at.operands().skip(1) {
                    self.expose(value, UNBOUNDED);
                }
            }
            Action::Ruled => {
                for argument in at.arguments() {
                    self.read(argument);
                }
            }
            Action::Unruled => self.return_anything(at),
            Action::Unknown => self.visit_opaque(at),
        }
    }

    fn visit_library(&mut self, step: Step, effect: Effect) {
        let at = step.instruction;
        match effect {
            Effect::Allocate { size } => {
                let state = at.arguments().into_iter().filter(|argument| argument.ty().is_pointer());
                for state in state.filter(|_| crate::known::declared::is_custom_allocation(at)) {
                    self.expose(state, UNBOUNDED);
                }
                let factor =
                    |product: u64, &index: &usize| product.checked_mul(at.operand(index as u32).as_integer()? as u64);
                self.allocate(at, Origin::Heap(at), size.iter().try_fold(1, factor).filter(|&size| size < UNBOUNDED));
            }
            Effect::Free | Effect::Fill | Effect::Jump => _ = self.read(at.operand(0)),
            Effect::Copy => self.visit_copy(step),
            Effect::Identity => self.pass(at.operand(0), at, Offsets::exactly(0)),
            Effect::Derive => self.pass(at.operand(0), at, Offsets::ANY),
            Effect::Exception => self.add(at, &Targets::one(EXCEPTION, Offsets::exactly(0))),
            Effect::Inspect => self.return_anything(at),
            // The exception's destructor frees what it owns.
            Effect::Bookkeeping { .. } if at.callee_name() == END_CATCH => {
                self.expose_all(vec![(EXCEPTION, Span::EVERYTHING)], Exposure::default())
            }
            Effect::Bookkeeping { .. } => self.visit_opaque(at),
        }
    }

    /// The size of a pointer.
    pub(super) fn word(&self) -> u64 {
        self.program.module.pointer_bytes()
    }

    fn visit_access(&mut self, step: Step) {
        let at = step.instruction;
        for operand in at.operands() {
            self.read(operand);
        }
        let value = at.accessed_value();
        if !Declared::of(at).may_be_pointer() && !value.ty().scalar().is_pointer() {
            return;
        }
        let (read, written) = self.facts.accesses(step);
        let width = self.program.module.stored_size(value.ty().scalar());
        let is_labelled = |name| at.tbaa_fields().iter().any(|field| field.name == name) && !value.ty().is_pointer();
        if is_labelled(IS_FLOAT) {
            return;
        }
        let has_words = value.ty().float_kind().is_none() && !is_labelled(WAS_FLOAT) && width >= self.word();
        if let Some(written) = written {
            let targets = self.read(value);
            for (object, span) in written.places {
                self.put(object, span, &targets);
            }
        }
        let (Some(read), mut found) = (read, Targets::default()) else { return };
        for &(object, span) in &read.places {
            self.facts.objects[object].readers.insert(self.current);
            for cell in self.facts.objects[object].cells.overlapping(span) {
                found.absorb(&cell.fact);
                self.work_left = self.work_left.saturating_sub(cell.fact.objects().len());
            }
            for word in Offsets::steps(self.word(), span.size).iter().filter(|_| has_words) {
                found.absorb(&self.facts.initial_targets(
                    object,
                    span.at.plus(Offsets::exactly(word)),
                    &read,
                    self.outside,
                ));
            }
            // Only what is stored as a pointer is known to be private.
            if has_words
                && !value.ty().scalar().is_pointer()
                && self.outside.private_memory(self.facts.origin(object)).is_some()
            {
                found.absorb(&self.facts.world);
            }
        }
        self.add(at, &found);
    }

    fn visit_copy(&mut self, step: Step) {
        for pointer in step.instruction.operands().take(2) {
            self.read(pointer);
        }
        let (Some(source), Some(target)) = self.facts.accesses(step) else { return };
        let (mut moved, word) = (IndexMap::<Span, Targets>::new(), self.word());
        for &(object, span) in &source.places {
            self.facts.objects[object].readers.insert(self.current);
            for cell in self.facts.objects[object].cells.iter() {
                if let Some(at) = cell.span.relative_to(span).filter(|_| span.size > 0) {
                    moved.entry(Span { at, size: cell.span.size }).or_default().absorb(&cell.fact);
                    self.work_left = self.work_left.saturating_sub(cell.fact.objects().len() * target.places.len());
                }
            }
            let words = Offsets::steps(word, span.size);
            let is_itemised = span.size <= LARGEST_ITEMISED_COPY && self.facts.origin(object).is_shadowed_by_caller();
            let groups = if is_itemised { words.iter().map(Offsets::exactly).collect() } else { vec![words] };
            for at in groups.into_iter().filter(|_| span.size >= word) {
                let initial = self.facts.initial_targets(object, span.at.plus(at), &source, self.outside);
                moved.entry(Span { at, size: word }).or_default().absorb(&initial);
            }
        }
        for (object, span) in target.places {
            for (cell, targets) in &moved {
                self.put(object, Span { at: span.at.plus(cell.at), size: cell.size }, targets);
            }
        }
    }
}

fn is_counting(atomic: Value) -> bool {
    atomic.op() == Op::AtomicUpdate
        && !atomic.is_atomic_exchange()
        && matches!(atomic.operand(1).as_integer(), Some(1 | -1))
}
