//! The transpose of each linear operation.

use super::{Point, ReverseSweep, arithmetic};
use crate::ir::{Builder, Value};
use crate::linear::{Operation, Place, Slot, Term};
use crate::model::Mode;
use crate::prepare::BodyId;
use crate::runtime;

impl ReverseSweep<'_> {
    pub(super) fn undo(&mut self, operation: &Operation, point: Point) {
        match operation {
            Operation::Combine { result, terms } => {
                let Some(adjoint) = self.take(*result, point.before) else { return };
                let (square, rest) = arithmetic::split_square(terms);
                if let Some(term) = square {
                    self.send(term, arithmetic::add(&Builder::before(point.before), adjoint, adjoint), point);
                }
                for term in rest.iter() {
                    self.send(term, adjoint, point);
                }
            }
            Operation::Load { result, .. } if self.waits(*result, point.block) => {}
            Operation::Load { result, place } if self.is_update(*result, point.block) => {
                let adjoint = self.take(*result, point.before).unwrap_or(result.shape.ty.zero());
                let (site, place) = self.place(place, point);
                self.memory.write(site, &place, result.shape, adjoint);
            }
            Operation::Load { result, place } => {
                if let Some(adjoint) = self.take(*result, point.before) {
                    let (site, place) = self.place(place, point);
                    self.memory.accumulate(site, &place, result.shape, adjoint);
                }
            }
            Operation::Store { source: Some(source), place, shape }
                if let Some(variables) = self.early_seed(place, point.block) =>
            {
                let ([seed, is_bypassed], builder) =
                    (variables.map(|variable| self.lookup.value(variable, point)), Builder::before(point.before));
                self.add(*source, builder.load(shape.ty, seed), point.before);
                let guard = Some(builder.load(builder.module.integer(1), is_bypassed));
                let (site, place) = self.place(place, point);
                self.add(*source, self.memory.read(site, &Place { guard, ..place }, *shape, true), point.before);
            }
            Operation::Store { source, shape, place } => {
                let consumes = !self.is_updated(place, point.block);
                let (site, place) = self.place(place, point);
                let Some(source) = source else { return self.memory.clear(site, &place, *shape) };
                self.memory.require_shadow(site, &place);
                self.add(*source, self.memory.read(site, &place, *shape, consumes), point.before);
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
            Operation::Ruled(call) => self.undo_ruled_call(call, point),
            &Operation::Undo { pushed, bytes, is_seen_by_caller, .. } => {
                let [tape, pushed] = [self.linear.tape(), pushed].map(|value| self.lookup.value(value, point));
                let builder = Builder::before(point.before);
                let is_seen = builder.module.word(is_seen_by_caller.into());
                match bytes {
                    Some(bytes) => {
                        runtime::call(&builder, "undo_value", &[tape, pushed, builder.module.word(bytes), is_seen])
                    }
                    None => runtime::call(&builder, "undo_elements", &[tape, pushed, is_seen]),
                };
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

    fn undo_call(
        &mut self,
        call: Value,
        callee: BodyId,
        arguments: &[Option<Term>],
        results: &[Option<Slot>],
        point: Point,
    ) {
        let Some(reverse) = self.reverses[callee] else { return };
        let inputs = self.linear.passed_by(call);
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
}
