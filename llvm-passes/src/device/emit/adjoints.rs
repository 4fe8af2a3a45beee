//! The reverse of each linear operation, where other threads may use the same shadows.

use super::{Emitter, Variable};
use crate::analysis::Origin;
use crate::analysis::bytes::last_byte;
use crate::device::ownership::Contention;
use crate::device::stand_ins::shuffle_kind;
use crate::ir::{FloatKind, IntTest, Op, Value};
use crate::linear::{Entry, Operation, Place, Shape, Slot, Term, arithmetic};

/// The runtime's function for one format.
pub(super) fn routine(name: &str, kind: FloatKind) -> String {
    format!("{name}_{kind}")
}

impl Emitter<'_> {
    pub(super) fn add(&mut self, slot: Slot, adjoint: Value) {
        let before = self.read(Variable::Derivative(slot), slot.shape.ty);
        self.write(Variable::Derivative(slot), arithmetic::add(&self.builder, before, adjoint));
    }

    /// A value's whole adjoint, which is then zero again.
    pub(super) fn take(&mut self, slot: Slot) -> Value {
        let adjoint = self.read(Variable::Derivative(slot), slot.shape.ty);
        self.write(Variable::Derivative(slot), slot.shape.ty.zero());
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
                let is_simple =
                    !may_own && place.guard.is_none() && !result.shape.in_pieces && result.shape.kind.width() > 2;
                if let Some(peers) = is_simple.then(|| self.peers_of(entry, place, result.shape)).flatten() {
                    return self.hold_add(place, peers, result.shape, adjoint);
                }
                self.at_shadow(place, |this, address| {
                    this.add_to_memory(address, result.shape, adjoint, this.sharing(place, false));
                });
            }
            Operation::Store { source, shape, place } => {
                let (at, stand_ins) = (self.subject.origin_of(entry), self.subject.stand_ins);
                match source {
                    _ if stand_ins.is_extremum(at) => self.undo_extremum(at, *source, *shape, place),
                    Some(source) => self.undo_store(*source, place, stand_ins.is_sum(at)),
                    None if stand_ins.is_sum(at) => {}
                    None => self.clear_value(place, *shape),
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
                self.clear_unless_shadowed(target, source, bytes);
            }
            _ => unreachable!("device code has no calls and no logged writes"),
        }
    }

    pub(super) fn at_shadow(&mut self, place: &Place, act: impl FnOnce(&mut Self, Value)) {
        let place = place.map(|value| self.value(value));
        self.when(place.guard, |this| act(this, this.builder.offset_by(this.generic(place.shadow), place.offset)));
    }

    pub(super) fn clear_unless_shadowed(&mut self, target: &Place, source: &Place, bytes: Value) {
        if let Some(guard) = source.guard.map(|guard| self.value(guard)) {
            self.when(Some(self.builder.not(guard)), |this| this.clear(target, bytes));
        }
    }

    pub(super) fn clear_value(&mut self, place: &Place, shape: Shape) {
        if shape.in_pieces {
            return self.clear(place, self.module.word(shape.ty.lanes().into()));
        }
        self.at_shadow(place, |this, address| {
            this.builder.store_aligned(shape.ty.zero(), address, place.alignment.min(shape.kind.width()));
        });
    }

    /// A `__device__` variable's shadow outlives the launch, and what an earlier one left there is no seed.
    pub(super) fn forget_stale_adjoints(&mut self, entry: &Entry) {
        let points_to = &self.subject.analysis.points_to;
        let lasts =
            |place: &Place| place.objects.iter().all(|&object| matches!(points_to.origin(object), Origin::Global(_)));
        match &entry.operation {
            Operation::Store { shape, place, .. } if lasts(place) => self.clear_value(place, *shape),
            Operation::Block { target, bytes, .. } if lasts(target) => {
                let bytes = self.value(*bytes);
                self.clear(target, bytes);
            }
            _ => {}
        }
    }

    pub(super) fn clear(&mut self, place: &Place, bytes: Value) {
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

    pub(super) fn require_shadow(&mut self, place: &Place) {
        let is_shadowed = place.objects.iter().all(|&object| self.subject.analysis.is_shadowed(object));
        if let Some(guard) = place.guard.filter(|_| is_shadowed).map(|guard| self.value(guard)) {
            self.stop_unless(guard, "active data is stored through a pointer that has no shadow of its own");
        }
    }

    /// One of the threads whose value is still there gets the adjoint. If there is none, it is the first value's.
    fn undo_extremum(&mut self, store: Value, source: Option<Slot>, shape: Shape, place: &Place) {
        let [own, address] = [0, 1].map(|index| self.value(store.operand(index)));
        let bits = self.module.bits_of(own.ty());
        let (own, kept) = (self.builder.cast(Op::BitCast, own, bits), self.builder.load(bits, address));
        self.when(Some(self.builder.compare(IntTest::LLVMIntEQ, own, kept)), |this| match source {
            Some(source) => this.undo_store(source, place, false),
            None => this.clear_value(place, shape),
        });
    }

    /// An atomic sum leaves what was there, so its adjoint stays too.
    fn undo_store(&mut self, source: Slot, place: &Place, is_sum: bool) {
        self.require_shadow(place);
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
        (0..shape.ty.lanes()).fold(adjoint, |whole, lane| {
            let arguments = [self.builder.lane(adjoint, lane), kind, mask, by, clamp, self.number(is_uniform.into())];
            self.builder.with_lane(whole, lane, self.call(&routine("unshuffle", shape.kind), &arguments))
        })
    }
}
