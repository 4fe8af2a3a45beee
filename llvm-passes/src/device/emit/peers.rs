//! Adds to shadows that several lanes of a warp share. They are held back, to be summed over those lanes together.
//!
//! A GPU adds floats to shared memory with a loop of compare-and-swap, which each lane that shares the address repeats.

use super::Emitter;
use super::adjoints::routine;
use crate::device::ownership::{Contention, Peers};
use crate::ir::{FloatKind, Value};
use crate::linear::{Entry, Operation, Place, Shape, arithmetic};

/// The longest run that the runtime takes.
const LONGEST_RUN: usize = 16;
/// How many loads of a block are searched for one of the next address.
const MOST_SEARCHED_LOADS: usize = 64;

/// Adds to addresses at constant distances from one another.
pub struct HeldAdds {
    /// In the original function.
    anchor: Value,
    /// What the anchor is in the gradient.
    address: Value,
    kind: FloatKind,
    peers: Peers,
    sharing: Value,
    /// Each adjoint, after its bytes from the anchor.
    adjoints: Vec<(i64, Value)>,
}

impl Emitter<'_> {
    /// The lanes that a load's add is worth sharing with.
    pub(super) fn peers_of(&self, load: &Entry, place: &Place, shape: Shape) -> Option<Peers> {
        let entries = self.subject.linear().entries_in(load.before.block()).iter();
        let others = entries.filter_map(|entry| match &entry.operation {
            Operation::Load { place: other, .. } if other.objects == place.objects => Some(other.shadow),
            _ => None,
        });
        let distance = |other| self.subject.cfg().analyses.constant_distance(place.shadow, other);
        let is_in_window = || {
            self.ownership.sharing(place) == Contention::Contended
                && others
                    .take(MOST_SEARCHED_LOADS)
                    .filter_map(distance)
                    .any(|bytes| bytes.unsigned_abs() == shape.kind.width())
        };
        self.ownership.peers(place).or_else(|| is_in_window().then_some(Peers::Neighbours))
    }

    pub(super) fn hold_add(&mut self, place: &Place, peers: Peers, shape: Shape, adjoint: Value) {
        let (analyses, kind) = (&self.subject.cfg().analyses, shape.kind);
        let mut alike = self.held.iter().enumerate().filter(|(_, held)| held.kind == kind && held.peers == peers);
        let near =
            alike.find_map(|(index, held)| Some((index, analyses.constant_distance(held.anchor, place.shadow)?)));
        let (index, distance) = near.unwrap_or_else(|| {
            let (address, sharing) = (self.value(place.shadow), self.number(self.ownership.sharing(place) as usize));
            self.held.push(HeldAdds { anchor: place.shadow, address, kind, peers, sharing, adjoints: Vec::new() });
            (self.held.len() - 1, 0)
        });
        for lane in 0..shape.ty.lanes() {
            let offset = distance + (place.offset + u64::from(lane) * kind.width()) as i64;
            self.held[index].adjoints.push((offset, self.builder.lane(adjoint, lane)));
        }
    }

    /// Must come before anything that reads or clears a shadow, before a barrier, and at the end of a block.
    pub(super) fn release_adds(&mut self) {
        for mut held in std::mem::take(&mut self.held) {
            held.adjoints.sort_by_key(|&(offset, _)| offset);
            if held.peers == Peers::Neighbours {
                self.add_windows(&held);
                continue;
            }
            let mut rest = &held.adjoints[..];
            while let Some(&(first, _)) = rest.first() {
                let stride = rest.get(1).map_or(0, |next| next.0 - first);
                let even = rest.iter().zip(0..).take_while(|&(add, index)| add.0 == first + index * stride).count();
                let run;
                (run, rest) = rest.split_at(1 << even.min(LONGEST_RUN).ilog2());
                self.add_run(&held, run, stride);
            }
        }
    }

    fn add_windows(&self, held: &HeldAdds) {
        let total = |same: &[(i64, Value)]| (same[0].0, arithmetic::sum(&self.builder, same.iter().map(|add| add.1)));
        let totals = held.adjoints.chunk_by(|a, b| a.0 == b.0).map(total);
        let totals: Vec<_> = totals.filter_map(|(offset, total)| Some((offset, total?))).collect();
        for window in
            totals.chunk_by(|a, b| b.0 - a.0 == held.kind.width() as i64).flat_map(|run| run.chunks(LONGEST_RUN))
        {
            let first = self.builder.offset_by(self.generic(held.address), window[0].0 as u64);
            self.call(&routine("add_window", held.kind), &[first, self.array_of(window), self.number(window.len())]);
        }
    }

    fn array_of(&self, run: &[(i64, Value)]) -> Value {
        let ty = run[0].1.ty();
        let adjoints = self.builder.variable(ty.array(run.len() as u64));
        for (index, &(_, adjoint)) in run.iter().enumerate() {
            self.builder.store(adjoint, self.builder.element_address(ty, adjoints, self.number(index)));
        }
        adjoints
    }

    fn add_run(&self, held: &HeldAdds, run: &[(i64, Value)], stride: i64) {
        let first = self.builder.offset_by(self.generic(held.address), run[0].0 as u64);
        if let ([(_, adjoint)], Peers::Warp) = (run, held.peers) {
            self.call(&routine("add", held.kind), &[first, *adjoint, held.sharing]);
            return;
        }
        let arguments = [
            first,
            self.module.word(stride as u64),
            self.array_of(run),
            self.number(held.peers as usize),
            held.sharing,
        ];
        self.call(&routine(&format!("add_{}", run.len()), held.kind), &arguments);
    }
}
