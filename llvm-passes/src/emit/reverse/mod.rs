//! The reverse sweep: a function for each body, whose blocks undo that body's in the opposite order.
//!
//! It takes the inputs that the plan lists and the adjoints of the result, and returns a struct of the
//! parameters' adjoints.

mod fused;
mod guards;
mod inner_loops;
mod operations;
mod ruled;
mod ways;

use index_vec::IndexVec;
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::lookup::{Cursor, Lookup, Point};
use super::memory::{Insertion, MemoryEmitter};
use crate::ir::{Block, Builder, Function, Value};
use crate::linear::{FRAME, Linear, Linearised, Place, Slot, Term, arithmetic};
use crate::plan::{Fusion, Plan, Way};
use crate::prepare::{BodyId, LoopId, ROOT};

struct ReverseSweep<'a> {
    memory: &'a MemoryEmitter<'a>,
    linearised: &'a Linearised,
    plan: &'a Plan,
    fusion: Option<&'a Fusion>,
    reverses: &'a IndexVec<BodyId, Option<Function>>,
    linear: &'a Linear,
    function: Function,
    lookup: Lookup<'a>,
    blocks: FxHashMap<Block, Block>,
    /// Additions made since the block began.
    pending: IndexMap<Slot, Value>,
    /// Adjoints that pass from block to block.
    variables: FxHashMap<Slot, Value>,
    /// Adjoints of loads from earlier iterations, by their age.
    delays: FxHashMap<(Slot, usize), Value>,
    /// False while the partials are known to be finite.
    has_guards: bool,
    is_unoptimised: bool,
    body: BodyId,
    /// The jump that ends the entry block.
    start: Value,
}

pub struct Reverses {
    /// One for each body that has something to reverse.
    pub functions: IndexVec<BodyId, Option<Function>>,
    /// Reverses an iteration of the fused loop. Takes the root's inputs, the record and the counter.
    pub fused: Option<Function>,
}

pub fn emit(memory: &MemoryEmitter, linearised: &Linearised, plan: &Plan) -> Reverses {
    let program = &memory.analysis.program;
    let declare = |index: BodyId| {
        let (body, linear) = (&program.bodies[index], &linearised.bodies[index]);
        let inputs = linear.inputs(body.function);
        let taken = plan.functions[index]
            .inputs
            .iter()
            .map(|&at| inputs[at].ty())
            .chain(linear.result_slots.iter().map(|slot| slot.shape.ty));
        let returned =
            program.module.structure(&linear.parameter_slots.iter().map(|(_, slot)| slot.shape.ty).collect::<Vec<_>>());
        let function = program
            .module
            .add_internal(&format!("{}.reverse", body.function.name()), returned.function(&taken.collect::<Vec<_>>()));
        function.copy_target_from(body.function);
        function.add_attribute("nounwind");
        if guards::has_huge_block(linear) && body.cfg.loops.is_empty() {
            function.forbid_optimisation();
        }
        function
    };
    let reverses: IndexVec<BodyId, _> =
        program.bodies.indices().map(|index| plan.functions[index].is_reversed.then(|| declare(index))).collect();
    for (index, function) in reverses.iter_enumerated().filter_map(|(index, function)| Some((index, (*function)?))) {
        ReverseSweep::new(memory, linearised, plan, &reverses, index, function, None).run();
    }
    let fused = plan.fusion.as_ref().zip(reverses[ROOT]).map(|(fusion, root)| {
        let (module, inputs) = (program.module, &root.signature().parameters()[..plan.functions[ROOT].inputs.len()]);
        let function = module.add_internal(
            "adjoin.fused",
            module.void().function(&[inputs, &[module.pointer(), module.integer(64)]].concat()),
        );
        function.copy_target_from(root);
        function.add_attribute("nounwind");
        ReverseSweep::new(memory, linearised, plan, &reverses, ROOT, function, Some(fusion.id)).run_iteration(fusion);
        function
    });
    Reverses { functions: reverses, fused }
}

impl<'a> ReverseSweep<'a> {
    fn new(
        memory: &'a MemoryEmitter,
        linearised: &'a Linearised,
        plan: &'a Plan,
        reverses: &'a IndexVec<BodyId, Option<Function>>,
        index: BodyId,
        function: Function,
        only: Option<LoopId>,
    ) -> Self {
        let (body, linear, own) =
            (&memory.analysis.program.bodies[index], &linearised.bodies[index], &plan.functions[index]);
        let builder = Builder::at_end(function.add_block("entry"));
        let fusion = plan.fusion.as_ref().filter(|_| index == ROOT);
        let is_covered =
            |block: &&Block| fusion.is_none_or(|fusion| body.cfg.contains(fusion.id, **block) == only.is_some());
        let blocks: FxHashMap<_, _> =
            own.route.ways.keys().filter(is_covered).map(|&block| (block, function.add_block(""))).collect();
        let start = blocks
            .get(&only.map_or(body.cfg.exit, |id| body.cfg.loops[id].latch))
            .map_or_else(|| builder.unreachable(), |&exit| builder.jump(exit));
        let all_inputs = linear.inputs(body.function);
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
            ascending: None,
            inputs,
            cursors,
            entrances,
            known,
        };
        Self {
            memory,
            linearised,
            plan,
            fusion,
            reverses,
            linear,
            function,
            lookup,
            blocks,
            pending,
            variables,
            delays: FxHashMap::default(),
            has_guards: true,
            is_unoptimised: function.has_attribute("optnone"),
            body: index,
            start,
        }
    }

    fn run(mut self) {
        let seeds = self.function.parameters().into_iter().skip(self.lookup.plan.inputs.len());
        self.pending.extend(self.linear.result_slots.iter().copied().zip(seeds));
        self.undo_blocks();
    }

    fn undo_blocks(mut self) {
        let (linear, plan) = (self.linear, self.lookup.plan);
        // A loop's back edge adds to these after their own block has been written.
        for term in linear.phis.values().flatten().flat_map(|phi| phi.terms.iter().flatten()) {
            self.variable(term.source);
        }
        for (&block, way) in &plan.route.ways {
            if self.blocks.contains_key(&block) {
                self.undo_in_order(block, way);
            }
        }
    }

    fn undo_block(&mut self, block: Block, way: &Way) {
        let point = Point { block, before: Builder::at_end(self.blocks[&block]).unreachable() };
        let entries = self.linear.entries_in(block).iter();
        self.undo_all(&entries.rev().map(|entry| &entry.operation).collect::<Vec<_>>(), point);
        self.add_gathered(point);
        self.leave(way, point);
    }

    fn variable(&mut self, slot: Slot) -> Value {
        *self.variables.entry(slot).or_insert_with(|| Builder::before(self.start).spill(slot.shape.ty.zero()))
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
        let found = term.map(|value| self.lookup.value(value, point));
        let builder = Builder::before(point.before);
        let share = match (self.has_guards, self.is_unoptimised) {
            (false, _) => found.without_guard(),
            (true, true) => found.guarded_by_mask(&builder, adjoint),
            (true, false) => found,
        }
        .backward(&builder, adjoint);
        self.add(term.source, share, point.before);
    }

    fn place(&mut self, place: &Place, point: Point) -> (Insertion, Place) {
        let tape = place.primal.map(|_| self.lookup.value(self.linear.tape(), point));
        let is_known =
            |guard: &Value| self.ascending_reversal(point.block).is_some_and(|known| known.guards.contains(guard));
        let place = Place { guard: place.guard.filter(|guard| !is_known(guard)), ..place.clone() };
        (Insertion { before: point.before, tape }, place.map(|value| self.lookup.value(value, point)))
    }
}
