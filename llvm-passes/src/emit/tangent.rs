//! Forward mode: each linear operation runs beside the instruction that it came from.

use rustc_hash::FxHashMap;

use super::memory::{Insertion, MemoryEmitter};
use super::ruled::SweepArguments;
use super::signatures::Edits;
use crate::analysis::Reach;
use crate::ir::{Builder, FastMath, IntTest, Op, Type, Value};
use crate::linear::{Entry, Factor, Linear, Linearised, Operation, Slot, Term, arithmetic, pattern};
use crate::model::Mode;
use crate::runtime;

struct TangentSweep<'a> {
    memory: &'a MemoryEmitter<'a>,
    linearised: &'a Linearised,
    linear: &'a Linear,
    tangents: FxHashMap<Slot, Value>,
    emitted: &'a mut Emitted,
}

#[derive(Default)]
pub struct Emitted {
    /// The guards that a loop may try to do without.
    pub guards: Vec<Value>,
    /// For each plain store of tangents, its direction.
    pub directions: FxHashMap<Value, u32>,
}

pub fn emit(memory: &MemoryEmitter, linearised: &Linearised, edits: &mut Edits) -> Emitted {
    let mut emitted = Emitted::default();
    for (index, (body, linear)) in memory.analysis.program.bodies.iter().zip(&linearised.bodies).enumerate() {
        let mut sweep =
            TangentSweep { memory, linearised, linear, tangents: FxHashMap::default(), emitted: &mut emitted };
        let prologue = Builder::before(linear.prologue_end);
        for &(_, slot) in &linear.parameter_slots {
            sweep.tangents.insert(slot, prologue.placeholder(slot.shape.ty));
            edits.parameters[index].push(sweep.tangents[&slot]);
        }
        let outputs: Vec<_> =
            linear.result_slots.iter().map(|_| prologue.placeholder(prologue.module.pointer())).collect();
        edits.parameters[index].extend(&outputs);
        let exit = body.cfg.exit.terminator();
        for phi in linear.phis.values().flatten() {
            sweep.tangents.insert(phi.result, Builder::phi(phi.result.value.block(), phi.result.shape.ty));
        }
        for entry in body.cfg.blocks.iter().flat_map(|&block| linear.entries_in(block)) {
            sweep.emit(entry, edits);
        }
        sweep.finish_phis();
        for (&slot, output) in linear.result_slots.iter().zip(outputs) {
            Builder::before(exit).store(sweep.tangent(slot), output);
            if index == 0 {
                sweep.diagnose_output(exit, slot);
            }
        }
        for &(free, shadow) in &linear.shadow_frees {
            let is_apart = Builder::before(free).compare(IntTest::LLVMIntNE, shadow, free.operand(0));
            let builder = Builder::before(free.insert_if(is_apart));
            if memory.analysis.points_to.objects_of(free.operand(0)).any(|object| linearised.listed.contains(&object)) {
                runtime::call(&builder, "free_shadow", &[shadow]);
            } else {
                let arguments: Vec<_> = [shadow].into_iter().chain(free.arguments().into_iter().skip(1)).collect();
                builder.call(free.callee().expect("a free is a direct call"), &arguments);
            }
        }
    }
    emitted
}

impl TangentSweep<'_> {
    fn tangent(&self, slot: Slot) -> Value {
        self.tangents.get(&slot).copied().unwrap_or(slot.shape.ty.zero())
    }

    /// A tangent that is not finite matters only if it gets to the caller.
    fn diagnose_output(&self, before: Value, slot: Slot) {
        if self.linearised.is_diagnosed {
            let builder = Builder::before(before);
            let is_spoilt = builder.any_lane(builder.not(arithmetic::is_finite(&builder, self.tangent(slot))));
            runtime::call(&builder, "diagnose_output", &[is_spoilt]);
        }
    }

    fn apply(&self, builder: &Builder, term: Option<&Term>, ty: Type) -> Value {
        term.map_or(ty.zero(), |term| term.forward(builder, self.tangent(term.source), ty, &mut Vec::new()))
    }

    fn share(&mut self, builder: &Builder, result: Slot, term: &Term) -> Value {
        // Without its guard, work on a float's bits would seem to need a derivative that it does not have.
        if result.value.ty().float_kind().is_none() {
            return self.apply(builder, Some(term), result.shape.ty);
        }
        term.forward(builder, self.tangent(term.source), result.shape.ty, &mut self.emitted.guards)
    }

    fn combine(&mut self, builder: &Builder, result: Slot, terms: &[Term]) -> Option<Value> {
        if self.linearised.is_pattern {
            let sets = terms.iter().map(|term| self.apply(builder, Some(term), result.shape.ty));
            return sets.reduce(|left, right| pattern::unite(builder, left, right));
        }
        let mut share = |term: &Term| self.share(builder, result, term);
        let (square, terms) = arithmetic::split_square(terms);
        let doubled = square.map(&mut share).map(|half| arithmetic::add(builder, half, half));
        // A running sum that the original keeps in order cannot be vectorised. So what counts is that each
        // iteration waits for one addition alone, and reassociation would chain the products through it.
        let is_ordered = !result.value.fast_math().contains(FastMath::REASSOCIATE);
        let is_running =
            |term: &&Term| is_ordered && matches!(term.factor, Factor::One) && term.source.value.op() == Op::Phi;
        let (running, others): (Vec<_>, Vec<_>) = terms.iter().partition(is_running);
        let sum = arithmetic::sum(builder, doubled.into_iter().chain(others.into_iter().map(&mut share)));
        sum.into_iter().chain(running.into_iter().map(share)).reduce(|sum, running| {
            let total = builder.binary(Op::FAdd, sum, running);
            total.set_fast_math(FastMath::CONTRACT | FastMath::NO_SIGNED_ZEROS);
            total
        })
    }

    fn emit(&mut self, entry: &Entry, edits: &mut Edits) {
        let (builder, site) =
            (Builder::before(entry.before), Insertion { before: entry.before, tape: Some(self.linear.tape()) });
        match &entry.operation {
            Operation::Combine { result, terms } => {
                let sum = self.combine(&builder, *result, terms);
                self.tangents.extend(sum.map(|sum| (*result, sum)));
            }
            Operation::Load { result, place } => {
                _ = self.tangents.insert(*result, self.memory.read(site, place, result.shape, false))
            }
            Operation::Store { source: None, shape, place } => self.memory.clear(site, place, *shape),
            Operation::Store { source: Some(source), shape, place } => {
                if place.objects.iter().all(|&object| self.memory.analysis.is_given(object)) {
                    self.diagnose_output(entry.before, *source);
                }
                self.memory.require_shadow(site, place);
                self.memory.write(site, place, *shape, self.tangent(*source));
                let store = entry.before.previous().filter(|_| place.reach == Reach::Direct && place.primal.is_none());
                self.emitted.directions.extend(store.map(|store| (store, place.direction)));
            }
            Operation::Block { kind, target, source, bytes, ends } => {
                self.memory.block(site, Mode::Forward, (*kind, ends), target, source.as_ref(), *bytes);
            }
            Operation::Call { call, callee, arguments, results } => {
                let callee = &self.linearised.bodies[*callee];
                let argument = |(term, (_, slot)): (&Option<Term>, &(usize, Slot))| {
                    self.apply(&builder, term.as_ref(), slot.shape.ty)
                };
                let mut extras: Vec<_> = arguments.iter().zip(&callee.parameter_slots).map(argument).collect();
                for (result, slot) in results.iter().zip(&callee.result_slots) {
                    let output = builder.variable(slot.shape.ty);
                    self.tangents
                        .extend(result.map(|result| (result, Builder::after(*call).load(slot.shape.ty, output))));
                    extras.push(output);
                }
                edits.arguments.insert(*call, extras);
            }
            Operation::Ruled(call) => {
                let (tape, at) = (self.linear.tape(), call.outline.call);
                let place = (&Builder::before(at), Mode::Forward, tape);
                let pass =
                    |direction| SweepArguments::of(direction, place, &mut |value| value, &|slot| self.tangent(slot));
                let passed: Vec<_> = call.directions().map(pass).collect();
                for passed in passed.iter() {
                    passed.end_loans(&builder);
                }
                self.tangents.extend(
                    SweepArguments::derivatives(&passed, &builder).into_iter().filter(|(slot, _)| slot.value == at),
                );
                edits.arguments.insert(at, passed.into_iter().flat_map(|passed| passed.arguments).collect());
            }
            Operation::Restore { .. } | Operation::Undo { .. } => unreachable!("only reverse mode logs"),
        }
    }

    fn finish_phis(&self) {
        for phi in self.linear.phis.values().flatten() {
            // Edges from one block must bring the same value.
            let mut brought = FxHashMap::default();
            for ((_, from), term) in phi.result.value.incoming().into_iter().zip(&phi.terms) {
                let tangent = brought.entry(from).or_insert_with(|| {
                    self.apply(&Builder::before(from.terminator()), term.as_ref(), phi.result.shape.ty)
                });
                self.tangents[&phi.result].add_incoming(*tangent, from);
            }
        }
    }
}
