//! Forward mode: each linear operation runs beside the instruction that it came from.

use super::adjoints::routine;
use super::forward::Pass;
use super::{Emitter, Variable};
use crate::device::ownership::Contention;
use crate::device::stand_ins::shuffle_kind;
use crate::emit::RootArgument;
use crate::ir::{Block, Value};
use crate::linear::{Entry, Operation, Shape, Slot, Term, arithmetic};
use crate::prepare::passed_in_memory;

impl Emitter<'_> {
    /// `output` is where the result's tangent goes.
    pub(super) fn push_tangents(&mut self, arguments: &[RootArgument], output: Option<Value>) {
        let (linear, result) = (self.subject.linear(), self.function.signature().result());
        for &(at, slot) in &linear.parameter_slots {
            self.set_tangent(slot, arguments[at].1);
        }
        if let Some(output) = output {
            self.builder.store(result.zero(), output);
        }
        self.forward(None, Pass::First);
        if let Some((&slot, output)) = linear.result_slots.first().zip(output).filter(|_| !passed_in_memory(result)) {
            let tangent = self.tangent(slot);
            self.builder.store(tangent, output);
        }
        self.finish(arguments);
    }

    fn tangent(&mut self, slot: Slot) -> Value {
        self.read(Variable::Derivative(slot), slot.shape.ty)
    }

    fn set_tangent(&mut self, slot: Slot, tangent: Option<Value>) {
        self.write(Variable::Derivative(slot), tangent.unwrap_or(slot.shape.ty.zero()));
    }

    fn share(&mut self, term: &Term, result: Slot) -> Value {
        let tangent = self.tangent(term.source);
        term.map(|value| self.value(value)).forward(&self.builder, tangent, result.shape.ty, &mut Vec::new())
    }

    /// Must come before the phis themselves change.
    pub(super) fn push_phis(&mut self, from: Block, to: Block) {
        let phis = self.subject.linear().phis_in(to);
        let tangents: Vec<_> =
            phis.iter().map(|phi| phi.term_from(from).map(|term| self.share(term, phi.result))).collect();
        for (phi, tangent) in phis.iter().zip(tangents) {
            self.set_tangent(phi.result, tangent);
        }
    }

    pub(super) fn push(&mut self, entry: &Entry) {
        match &entry.operation {
            Operation::Combine { result, terms } => {
                let shares: Vec<_> = terms.iter().map(|term| self.share(term, *result)).collect();
                let mut sum = arithmetic::sum(&self.builder, shares);
                if let Some(&shuffle) = self.subject.stand_ins.shuffles.get(&result.value) {
                    sum = sum.map(|tangent| self.shuffle(shuffle, result.shape, tangent));
                }
                self.set_tangent(*result, sum);
            }
            Operation::Load { result, place } => {
                self.set_tangent(*result, None);
                let alignment = place.alignment.max(result.shape.kind.width());
                self.at_shadow(place, |this, address| {
                    this.set_tangent(*result, Some(this.builder.load_aligned(result.shape.ty, address, alignment)));
                });
            }
            Operation::Store { source: None, shape, place } => {
                if !self.subject.stand_ins.is_sum(self.subject.origin_of(entry)) {
                    self.clear_value(place, *shape);
                }
            }
            Operation::Store { source: Some(source), shape, place } => {
                let (tangent, is_sum) =
                    (self.tangent(*source), self.subject.stand_ins.is_sum(self.subject.origin_of(entry)));
                self.require_shadow(place);
                self.at_shadow(place, |this, address| match is_sum {
                    true => this.add_to_memory(address, *shape, tangent, this.number(Contention::Contended as usize)),
                    false => _ = this.builder.store_aligned(tangent, address, place.alignment.max(shape.kind.width())),
                });
            }
            Operation::Block { target, source, bytes, .. } => {
                let bytes = self.value(*bytes);
                let Some(source) = source else { return self.clear(target, bytes) };
                self.at_shadow(target, |this, to| {
                    this.at_shadow(source, |this, from| _ = this.builder.move_bytes(to, from, bytes))
                });
                self.clear_unless_shadowed(target, source, bytes);
            }
            _ => unreachable!("device code has no calls and no logged writes"),
        }
    }

    fn shuffle(&mut self, shuffle: Value, shape: Shape, tangent: Value) -> Value {
        let kind = self.number(shuffle_kind(shuffle).expect("it is a shuffle"));
        let [mask, by, clamp] = [0, 2, 3].map(|index| self.value(shuffle.operand(index)));
        (0..shape.ty.lanes()).fold(tangent, |whole, lane| {
            let moved =
                self.call(&routine("shuffle", shape.kind), &[self.builder.lane(tangent, lane), kind, mask, by, clamp]);
            self.builder.with_lane(whole, lane, moved)
        })
    }
}
