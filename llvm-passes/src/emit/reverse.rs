//! The reverse sweep: a function for each body, whose blocks undo that body's in the opposite order.
//!
//! It takes the inputs that the plan lists and the adjoints of the result, and returns a struct of the
//! parameters' adjoints.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::arithmetic;
use super::lookup::{Cursor, Lookup, Point};
use super::memory::{Memory, Site};
use crate::api::Mode;
use crate::ir::{Block, Builder, FloatTest, Function, IntTest, Op, Value};
use crate::linear::{FRAME, Linear, Linearised, Operation, Place, Slot, Term};
use crate::plan::{Fusion, Plan, Schedule, Way};
use crate::prepare::{Body, LoopId};
use crate::runtime;

struct Sweep<'a> {
    memory: &'a Memory<'a>,
    linearised: &'a Linearised,
    plan: &'a Plan,
    fusion: Option<&'a Fusion>,
    reverses: &'a [Option<Function>],
    linear: &'a Linear,
    function: Function,
    lookup: Lookup<'a>,
    blocks: FxHashMap<Block, Block>,
    /// Additions made since the block began.
    pending: IndexMap<Slot, Value>,
    /// Adjoints that pass from block to block.
    variables: FxHashMap<Slot, Value>,
    /// The jump that ends the entry block.
    start: Value,
}

fn inputs_of(body: &Body, linear: &Linear) -> Vec<Value> {
    [body.function.parameters(), linear.extras.clone()].concat()
}

pub struct Reverses {
    /// One for each body that has something to reverse.
    pub functions: Vec<Option<Function>>,
    /// Reverses an iteration of the fused loop. Takes the root's inputs, the record and the counter.
    pub fused: Option<Function>,
}

pub fn emit(memory: &Memory, linearised: &Linearised, plan: &Plan) -> Reverses {
    let program = &memory.analysis.program;
    let declare = |index: usize| {
        let (body, linear) = (&program.bodies[index], &linearised.bodies[index]);
        let inputs = inputs_of(body, linear);
        let taken = plan.functions[index]
            .inputs
            .iter()
            .map(|&at| inputs[at].ty())
            .chain(linear.result_slots.iter().map(|slot| slot.shape.ty));
        let returned =
            program.module.structure(&linear.parameter_slots.iter().map(|(_, slot)| slot.shape.ty).collect::<Vec<_>>());
        let function = program
            .module
            .add_function(&format!("{}.reverse", body.function.name()), returned.function(&taken.collect::<Vec<_>>()));
        function.make_internal();
        function.copy_target_from(body.function);
        function.add_attribute("nounwind");
        function
    };
    let reverses: Vec<_> =
        (0..program.bodies.len()).map(|index| plan.functions[index].is_reversed.then(|| declare(index))).collect();
    for (index, function) in reverses.iter().enumerate().filter_map(|(index, function)| Some((index, (*function)?))) {
        Sweep::new(memory, linearised, plan, &reverses, index, function, None).run();
    }
    let fused = plan.fusion.as_ref().zip(reverses[0]).map(|(fusion, root)| {
        let (module, inputs) = (program.module, &root.signature().parameters()[..plan.functions[0].inputs.len()]);
        let function = module.add_function("adjoin.fused", module.void().function(&[inputs, &[module.pointer(), module.integer(64)]].concat()));
        function.make_internal();
        function.copy_target_from(root);
        function.add_attribute("nounwind");
        Sweep::new(memory, linearised, plan, &reverses, 0, function, Some(fusion.id)).run_iteration(fusion);
        function
    });
    Reverses { functions: reverses, fused }
}

impl<'a> Sweep<'a> {
    fn new(
        memory: &'a Memory,
        linearised: &'a Linearised,
        plan: &'a Plan,
        reverses: &'a [Option<Function>],
        index: usize, function: Function, only: Option<LoopId>) -> Self {
        let (body, linear, own) =
            (&memory.analysis.program.bodies[index], &linearised.bodies[index], &plan.functions[index]);
        let builder = Builder::at_end(function.add_block("entry"));
        let fusion = plan.fusion.as_ref().filter(|_| index == 0);
        let is_covered = |block: &&Block| fusion.is_none_or(|fusion| body.cfg.contains(fusion.id, **block) == only.is_some());
        let blocks: FxHashMap<_, _> = own.route.ways.keys().filter(is_covered).map(|&block| (block, function.add_block(""))).collect();
        let start = blocks.get(&only.map_or(body.cfg.exit, |id| body.cfg.loops[id].latch)).map_or_else(|| builder.unreachable(), |&exit| builder.jump(exit));
        let all_inputs = inputs_of(body, linear);
        let inputs = own.inputs.iter().map(|&at| all_inputs[at]).zip(function.parameters()).collect();
        let cursor = || Cursor {
            remaining: builder.variable(builder.module.integer(64)),
            record: builder.variable(builder.module.pointer()),
        };
        let cursors = own.route.loops.keys().map(|&id| (id, cursor())).collect();
        let (entrances, known, pending, variables) = Default::default();
        let lookup = Lookup {
            cfg: &body.cfg,
            plan: own,
            scopes: memory.scopes,
            frame: linear.extras[FRAME],
            inputs,
            cursors,
            entrances,
            known,
        };
        Self { memory, linearised, plan, fusion, reverses, linear, function, lookup, blocks, pending, variables, start }
    }

    fn run(mut self) {
        let seeds = self.function.parameters().into_iter().skip(self.lookup.plan.inputs.len());
        self.pending.extend(self.linear.result_slots.iter().copied().zip(seeds));
        self.undo_blocks();
    }

    fn run_iteration(mut self, fusion: &Fusion) {
        let (cursor, parameters) = (self.lookup.cursors[&fusion.id], self.function.parameters());
        let (builder, point) = (Builder::before(self.start), Point { block: self.lookup.cfg.loops[fusion.id].preheader, before: self.start });
        builder.store(parameters[parameters.len() - 2], cursor.record);
        builder.store(parameters[parameters.len() - 1], cursor.remaining);
        self.lookup.entrances.insert(fusion.id, point);
        for (&slot, &variable) in &fusion.outer {
            self.variables.insert(slot, self.lookup.value(variable, point));
        }
        for (sum, adjoint) in &fusion.sums {
            self.pending.insert(sum.end, self.lookup.value(*adjoint, point));
        }
        self.undo_blocks();
    }

    fn undo_blocks(mut self) {
        let (linear, plan) = (self.linear, self.lookup.plan);
        // A loop's back edge adds to these after their own block has been written.
        linear.phis.values().flatten().flat_map(|phi| phi.terms.iter().flatten()).for_each(|term| _ = self.variable(term.source));
        for (&block, way) in &plan.route.ways {
            let Some(&reverse) = self.blocks.get(&block) else { continue };
            let point = Point { block, before: Builder::at_end(reverse).unreachable() };
            linear.entries.get(&block).into_iter().flatten().rev().for_each(|entry| self.undo(&entry.operation, point));
            self.leave(way, point);
        }
    }

    /// Takes up what the fused loop has gathered already, and passes it by.
    fn pass_fused_loop(&mut self, fusion: &Fusion, block: Block) -> Block {
        let edge = self.function.add_block("");
        let point = Point { block, before: Builder::at_end(edge).jump(self.blocks[&self.lookup.cfg.loops[fusion.id].preheader]) };
        for (sum, _) in &fusion.sums {
            if let (Some(adjoint), Some(initial)) = (self.take(sum.end, point.before), &sum.initial) {
                self.send(initial, adjoint, point);
            }
        }
        for (&slot, &variable) in &fusion.outer {
            let variable = self.lookup.value(variable, point);
            self.add(slot, Builder::before(point.before).load(slot.shape.ty, variable), point.before);
        }
        self.flush(point.before);
        edge
    }

    /// Ends an edge into a loop with a test of whether all the adjoints that enter it are zero.
    fn skip_if_zero(&mut self, id: LoopId, point: Point) -> Point {
        let (cfg, builder) = (self.lookup.cfg, Builder::before(point.before));
        let entries = self.linear.entries.get(&point.block).into_iter().flatten();
        let terms = entries.flat_map(|entry| if let Operation::Combine { terms, .. } = &entry.operation { &terms[..] } else { &[] });
        let entering: Vec<_> = terms.map(|term| term.source).filter(|slot| cfg.scope_of(slot.value) == Some(id)).collect();
        if entering.iter().any(|slot| slot.shape.ty.is_vector()) {
            return point;
        }
        let mut is_zero = builder.module.integer(1).integer(1);
        for slot in entering {
            let adjoint = builder.load(slot.shape.ty, self.variable(slot));
            is_zero = builder.binary(Op::And, is_zero, builder.compare_floats(FloatTest::LLVMRealOEQ, adjoint, adjoint.ty().zero()));
        }
        let inside = self.function.add_block("");
        let before = Builder::at_end(inside).jump(point.before.block().successors()[0]);
        builder.branch(is_zero, self.blocks[&cfg.loops[id].preheader], inside);
        point.before.erase();
        Point { before, ..point }
    }

    fn variable(&mut self, slot: Slot) -> Value {
        *self.variables.entry(slot).or_insert_with(|| {
            let builder = Builder::before(self.start);
            let variable = builder.variable(slot.shape.ty);
            builder.store(slot.shape.ty.zero(), variable);
            variable
        })
    }

    fn add(&mut self, slot: Slot, adjoint: Value, before: Value) {
        let sum =
            self.pending.get(&slot).map_or(adjoint, |&sum| arithmetic::add(&Builder::before(before), sum, adjoint));
        self.pending.insert(slot, sum);
    }

    /// A value's whole adjoint, which is then zero again.
    fn take(&mut self, slot: Slot, before: Value) -> Option<Value> {
        let builder = Builder::before(before);
        let earlier = self.variables.get(&slot).map(|&variable| {
            let adjoint = builder.load(slot.shape.ty, variable);
            builder.store(slot.shape.ty.zero(), variable);
            adjoint
        });
        arithmetic::sum(&builder, earlier.into_iter().chain(self.pending.swap_remove(&slot)))
    }

    fn flush(&mut self, before: Value) {
        for (slot, adjoint) in std::mem::take(&mut self.pending) {
            let (variable, builder) = (self.variable(slot), Builder::before(before));
            builder.store(arithmetic::add(&builder, builder.load(slot.shape.ty, variable), adjoint), variable);
        }
    }

    fn send(&mut self, term: &Term, adjoint: Value, point: Point) {
        let share = term.map(|value| self.lookup.value(value, point)).backward(&Builder::before(point.before), adjoint);
        self.add(term.source, share, point.before);
    }

    fn place(&mut self, place: &Place, point: Point) -> (Site, Place) {
        let tape = place.primal.map(|_| self.lookup.value(self.linear.tape(), point));
        (Site { before: point.before, tape }, place.map(|value| self.lookup.value(value, point)))
    }

    fn undo(&mut self, operation: &Operation, point: Point) {
        match operation {
            Operation::Combine { result, terms } => {
                if let Some(adjoint) = self.take(*result, point.before) {
                    terms.iter().for_each(|term| self.send(term, adjoint, point));
                }
            }
            Operation::Load { result, place } => {
                if let Some(adjoint) = self.take(*result, point.before) {
                    let (site, place) = self.place(place, point);
                    self.memory.accumulate(site, &place, result.shape, adjoint);
                }
            }
            Operation::Store { source: Some(source), place, shape } if let Some(variables) = self.early_seed(place, point.block) => {
                let ([seed, is_bypassed], builder) = (variables.map(|variable| self.lookup.value(variable, point)), Builder::before(point.before));
                self.add(*source, builder.load(shape.ty, seed), point.before);
                let guard = Some(builder.load(builder.module.integer(1), is_bypassed));
                let (site, place) = self.place(place, point);
                self.add(*source, self.memory.read(site, &Place { guard, ..place }, *shape, true), point.before);
            }
            Operation::Store { source, shape, place } => {
                let (site, place) = self.place(place, point);
                let Some(source) = source else { return self.memory.clear(site, &place, *shape) };
                self.memory.require_shadow(site, &place);
                self.add(*source, self.memory.read(site, &place, *shape, true), point.before);
            }
            Operation::Block { kind, target, source, bytes, ends } => {
                let ((site, target), source) =
                    (self.place(target, point), source.as_ref().map(|source| self.place(source, point).1));
                self.memory.block(
                    site,
                    Mode::Reverse,
                    (*kind, ends),
                    &target,
                    source.as_ref(),
                    self.lookup.value(*bytes, point),
                );
            }
            Operation::Call { call, callee, arguments, results } => {
                self.undo_call(*call, *callee, arguments, results, point)
            }
            Operation::Restore { write, address, old, bytes, is_seen_by_caller } => {
                let objects = self.memory.analysis.points_to.objects_of(*address);
                let [address, old] = [*address, *old].map(|value| self.lookup.value(value, point));
                let bytes = bytes.map(|bytes| self.lookup.value(bytes, point));
                let builder = Builder::before(point.before);
                if *is_seen_by_caller {
                    let bytes = bytes.unwrap_or(builder.module.word(builder.module.stored_size(old.ty())));
                    runtime::call(
                        &builder,
                        "redo_later",
                        &[self.lookup.value(self.linear.tape(), point), address, bytes],
                    );
                }
                match bytes {
                    Some(bytes) => _ = builder.copy_bytes(address, old, bytes),
                    None => {
                        self.memory.scopes.tag_data(builder.store_aligned(old, address, write.alignment()), objects)
                    }
                }
            }
        }
    }

    /// For a store after a fused loop, the variables for its adjoint and for whether the loop was bypassed.
    fn early_seed(&self, place: &Place, block: Block) -> Option<[Value; 2]> {
        let fusion = self.fusion?;
        Some([*fusion.seeds.get(&(block, place.shadow, place.offset))?, fusion.is_bypassed])
    }

    fn undo_call(
        &mut self,
        call: Value,
        callee: usize,
        arguments: &[Option<Term>],
        results: &[Option<Slot>],
        point: Point,
    ) {
        let Some(reverse) = self.reverses[callee] else { return };
        let inputs = [call.arguments(), self.linear.calls[&call].clone()].concat();
        let mut passed: Vec<_> =
            self.plan.functions[callee].inputs.iter().map(|&at| self.lookup.value(inputs[at], point)).collect();
        for (result, slot) in results.iter().zip(&self.linearised.bodies[callee].result_slots) {
            passed.push(result.and_then(|result| self.take(result, point.before)).unwrap_or(slot.shape.ty.zero()));
        }
        let adjoints = Builder::before(point.before).call(reverse, &passed);
        for (index, term) in (0..).zip(arguments).filter_map(|(index, term)| Some((index, term.as_ref()?))) {
            self.send(term, Builder::before(point.before).member(adjoints, index), point);
        }
    }

    /// Ends the reverse of a block.
    fn leave(&mut self, way: &Way, point: Point) {
        let (linear, cfg, plan) = (self.linear, self.lookup.cfg, self.lookup.plan);
        let phis = linear.phis.get(&point.block).map_or(&[][..], Vec::as_slice);
        let adjoints: Vec<_> = phis.iter().map(|phi| self.take(phi.result, point.before)).collect();
        let parameters = linear.parameter_slots.iter().filter(|_| matches!(way, Way::Finish));
        let returned: Vec<_> =
            parameters.map(|&(_, slot)| self.take(slot, point.before).unwrap_or(slot.shape.ty.zero())).collect();
        self.flush(point.before);
        let selector =
            if let Way::Choose { selector, .. } = way { Some(self.lookup.value(*selector, point)) } else { None };
        let builder = Builder::before(point.before);
        match way {
            Way::Finish => {
                let empty = self.function.signature().result().poison();
                builder.finish(Some(
                    (0..).zip(returned).fold(empty, |all, (index, adjoint)| builder.with_member(all, index, adjoint)),
                ));
            }
            Way::Skip(dominator) => _ = builder.jump(self.blocks[dominator]),
            Way::Only(from) if let Some(fusion) = self.fusion.filter(|_| !self.blocks.contains_key(from)) => {
                builder.jump(self.pass_fused_loop(fusion, point.block));
            }
            Way::Header(id) if plan.route.loops[id].schedule == Schedule::Fused => _ = builder.finish(None),
            Way::Only(from) => _ = builder.jump(self.edge(point.block, *from, &adjoints)),
            Way::Choose { cases, .. } => {
                let switch =
                    builder.switch(selector.expect("it was looked up"), self.edge(point.block, cases[0].1, &adjoints));
                cases[1..]
                    .iter()
                    .for_each(|&(case, from)| switch.add_case(case, self.edge(point.block, from, &adjoints)));
            }
            Way::Header(id) => {
                let [before, again] = [cfg.loops[*id].preheader, cfg.loops[*id].latch]
                    .map(|from| self.edge(point.block, from, &adjoints));
                self.step_back(*id, &builder, before, again);
            }
        }
        // The handle is a key of cached values, so it must not be reused.
        self.lookup.known.remove(&point.before);
        point.before.erase();
    }

    fn step_back(&self, id: LoopId, builder: &Builder, before: Block, again: Block) {
        let (cursor, module) = (self.lookup.cursors[&id], builder.module);
        let remaining = builder.load(module.integer(64), cursor.remaining);
        builder.branch(builder.compare(IntTest::LLVMIntEQ, remaining, module.word(0)), before, again);
        let builder = Builder::before(again.terminator());
        let earlier = builder.binary(Op::Sub, remaining, module.word(1));
        earlier.set_no_signed_wrap();
        builder.store(earlier, cursor.remaining);
        if self.has_linked_records(id) {
            let earlier = builder.load(module.pointer(), builder.load(module.pointer(), cursor.record));
            builder.store(earlier, cursor.record);
            if self.lookup.plan.route.loops[&id].schedule == Schedule::Checkpointed {
                let is_used_up = builder.compare(IntTest::LLVMIntEQ, earlier, earlier.ty().zero());
                let builder = Builder::before(again.terminator().insert_if(is_used_up));
                builder.store(runtime::call(&builder, "earlier_segment", &[self.lookup.inputs[&self.linear.tape()]]), cursor.record);
            }
        }
    }

    fn has_linked_records(&self, id: LoopId) -> bool {
        self.lookup.plan.route.loops[&id].last.is_none() && self.lookup.plan.records.contains_key(&Some(id))
    }

    /// A block that undoes the edge from `from` to `block`, given the adjoints of the phis.
    fn edge(&mut self, block: Block, from: Block, adjoints: &[Option<Value>]) -> Block {
        let (edge, linear, cfg) = (self.function.add_block(""), self.linear, self.lookup.cfg);
        let mut point = Point { block, before: Builder::at_end(edge).jump(self.blocks[&from]) };
        for (phi, adjoint) in linear.phis.get(&block).into_iter().flatten().zip(adjoints) {
            let index = phi.result.value.incoming().iter().position(|incoming| incoming.1 == from);
            if let (Some(term), Some(adjoint)) = (index.and_then(|index| phi.terms[index].as_ref()), adjoint) {
                self.send(term, *adjoint, point);
            }
        }
        self.flush(point.before);
        for id in cfg.loops_left(from, block) {
            if self.lookup.plan.skippable.contains(&id) && self.lookup.plan.route.loops[&id].schedule == Schedule::Taped {
                point = self.skip_if_zero(id, point);
            }
            let (iterations, cursor) = (&self.lookup.plan.route.loops[&id], self.lookup.cursors[&id]);
            let last = self.lookup.value(iterations.last.unwrap_or_else(|| iterations.at_exit[&block].0), point);
            Builder::before(point.before).store(last, cursor.remaining);
            if self.has_linked_records(id) {
                let record = self.lookup.value(iterations.at_exit[&block].1, point);
                Builder::before(point.before).store(record, cursor.record);
            }
            self.lookup.entrances.extend((cfg.loops[id].exits.len() == 1).then_some((id, point)));
        }
        edge
    }
}
