//! The reverse of each linear operation, where other threads may use the same shadows.

use super::{Emitter, Variable};
use crate::analysis::bytes::last_byte;
use crate::device::ownership::Contention;
use crate::device::stand_ins::shuffle_kind;
use crate::ir::{FloatKind, Value};
use crate::linear::{Entry, Operation, Place, Shape, Slot, Term, arithmetic};

/// The runtime's function for one format.
pub(super) fn routine(name: &str, kind: FloatKind) -> String {
    format!("{name}_{}", if kind == FloatKind::Double { "double" } else { "float" })
}

impl Emitter<'_> {
    pub(super) fn add(&mut self, slot: Slot, adjoint: Value) {
        let before = self.read(Variable::Adjoint(slot), slot.shape.ty);
        self.write(Variable::Adjoint(slot), arithmetic::add(&self.builder, before, adjoint));
    }

    /// A value's whole adjoint, which is then zero again.
    pub(super) fn take(&mut self, slot: Slot) -> Value {
        let adjoint = self.read(Variable::Adjoint(slot), slot.shape.ty);
        self.write(Variable::Adjoint(slot), slot.shape.ty.zero());
        adjoint
    }

    pub(super) fn send(&mut self, term: &Term, adjoint: Value) {
        let share = term.map(|value| self.value(value)).backward(&self.builder, adjoint);
        self.add(term.source, share);
    }

    pub(super) fn undo(&mut self, entry: &Entry) {
        if matches!(entry.operation, Operation::Store { .. } | Operation::Block { .. }) {
            self.release_adds();
        }
        match &entry.operation {
            Operation::Combine { result, terms } => {
                let mut adjoint = self.take(*result);
                if let Some(&shuffle) = self.subject.stand_ins.shuffles.get(&result.value) {
                    adjoint = self.unshuffle(shuffle, result.shape, adjoint);
                }
                for term in terms.iter() {
                    self.send(term, adjoint);
                }
            }
            Operation::Load { result, place } => {
                let adjoint = self.take(*result);
                let may_own = place.objects.iter().any(|&object| self.is_owned.contains_key(&(object, false)));
                let is_simple = !may_own && place.guard.is_none() && !result.shape.in_pieces;
                if let Some(peers) = self.ownership.peers(place).filter(|_| is_simple) {
                    return self.hold_add(place, peers, result.shape, adjoint);
                }
                self.at_shadow(place, |this, address| {
                    this.add_to_memory(address, result.shape, adjoint, this.sharing(place, false));
                });
            }
            Operation::Store { source, shape, place } => {
                let is_sum = self.subject.stand_ins.sums.contains_key(&self.subject.origin_of(entry));
                match source {
                    Some(source) => self.undo_store(*source, place, is_sum),
                    None if is_sum => {}
                    None if shape.in_pieces => self.clear(place, self.module.word(shape.ty.lanes().into())),
                    None => self.at_shadow(place, |this, address| {
                        this.builder.store_aligned(shape.ty.zero(), address, place.alignment.min(shape.kind.width()));
                    }),
                }
            }
            Operation::Block { kind, target, source, bytes, .. } => {
                let bytes = self.value(*bytes);
                let bytes = self.builder.resize_unsigned(bytes, self.module.integer(64));
                let Some(source) = source else { return self.clear(target, bytes) };
                self.at_shadow(target, |this, to| {
                    this.at_shadow(source, |this, from| {
                        let arguments = [to, this.sharing(target, true), from, this.sharing(source, false), bytes];
                        this.call(&routine("move", *kind), &arguments);
                    });
                });
                if let Some(guard) = source.guard.map(|guard| self.value(guard)) {
                    let is_missing = self.builder.not(guard);
                    self.when(Some(is_missing), |this| this.clear(target, bytes));
                }
            }
            _ => unreachable!("device code has no calls and no logged writes"),
        }
    }

    fn at_shadow(&mut self, place: &Place, act: impl FnOnce(&mut Self, Value)) {
        let place = place.map(|value| self.value(value));
        self.when(place.guard, |this| act(this, this.builder.offset_by(this.generic(place.shadow), place.offset)));
    }

    fn clear(&mut self, place: &Place, bytes: Value) {
        self.at_shadow(place, |this, address| _ = this.builder.clear(address, bytes));
    }

    /// The runtime's `sharing` for an add to a place, or for a take from it.
    fn sharing(&self, place: &Place, takes: bool) -> Value {
        let otherwise = self.number(self.ownership.sharing(place) as usize);
        let is_owned = if let [object] = place.objects[..] { self.is_owned.get(&(object, takes)) } else { None };
        is_owned.map_or(otherwise, |&holds| {
            self.builder.select(holds, self.number(Contention::Private as usize), otherwise)
        })
    }

    fn lane_address(&self, address: Value, shape: Shape, lane: u32) -> Value {
        self.builder.offset_by(self.generic(address), shape.byte_of(lane) - last_byte(shape.kind))
    }

    pub(super) fn add_to_memory(&self, address: Value, shape: Shape, adjoint: Value, sharing: Value) {
        for lane in 0..shape.ty.lanes() {
            let arguments = [self.lane_address(address, shape, lane), self.builder.lane(adjoint, lane), sharing];
            self.call(&routine("add", shape.kind), &arguments);
        }
    }

    /// An atomic sum leaves what was there, so its adjoint stays too.
    fn undo_store(&mut self, source: Slot, place: &Place, is_sum: bool) {
        let is_shadowed = place.objects.iter().all(|&object| self.subject.analysis.is_shadowed(object));
        if let Some(guard) = place.guard.filter(|_| is_shadowed).map(|guard| self.value(guard)) {
            self.stop_unless(guard, "active data is stored through a pointer that has no shadow of its own");
        }
        self.at_shadow(place, |this, address| {
            let shape = source.shape;
            let lane = |whole: Value, lane: u32| {
                let address = this.lane_address(address, shape, lane);
                let take = || this.call(&routine("take", shape.kind), &[address, this.sharing(place, true)]);
                this.builder.with_lane(
                    whole,
                    lane,
                    if is_sum { this.builder.load(shape.ty.scalar(), address) } else { take() },
                )
            };
            let adjoint = (0..shape.ty.lanes()).fold(shape.ty.zero(), lane);
            this.add(source, adjoint);
        });
    }

    fn unshuffle(&mut self, shuffle: Value, shape: Shape, adjoint: Value) -> Value {
        let kind = self.number(shuffle_kind(shuffle).expect("it is a shuffle"));
        let is_uniform = [2, 3].iter().all(|&index| !self.divergence.all.values.contains(&shuffle.operand(index)));
        let [mask, by, clamp] = [0, 2, 3].map(|index| self.value(shuffle.operand(index)));
        let format = if shape.kind == FloatKind::Double { shape.kind } else { FloatKind::Float }.ty(self.module);
        (0..shape.ty.lanes()).fold(adjoint, |whole, lane| {
            let part = self.builder.resize_float(self.builder.lane(adjoint, lane), format);
            let sum = self.call(
                &routine("unshuffle", shape.kind),
                &[part, kind, mask, by, clamp, self.number(is_uniform.into())],
            );
            self.builder.with_lane(whole, lane, self.builder.resize_float(sum, shape.ty.scalar()))
        })
    }
}
