//! Adds to shadows that several lanes of a warp share. They are held back, to be summed over those lanes together.
//!
//! A GPU adds floats to shared memory with a loop of compare-and-swap, which each lane that shares the address repeats.

use super::Emitter;
use super::adjoints::routine;
use crate::device::ownership::Peers;
use crate::ir::{FloatKind, Value};
use crate::linear::{Place, Shape};

/// The longest run that the runtime takes.
const LONGEST_RUN: usize = 16;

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

    fn add_run(&self, held: &HeldAdds, run: &[(i64, Value)], stride: i64) {
        let first = self.builder.offset_by(self.generic(held.address), run[0].0 as u64);
        if let ([(_, adjoint)], Peers::Warp) = (run, held.peers) {
            self.call(&routine("add", held.kind), &[first, *adjoint, held.sharing]);
            return;
        }
        let ty = run[0].1.ty();
        let adjoints = self.builder.variable(ty.array(run.len() as u64));
        for (index, &(_, adjoint)) in run.iter().enumerate() {
            self.builder.store(adjoint, self.builder.element_address(ty, adjoints, self.number(index)));
        }
        let arguments =
            [first, self.module.word(stride as u64), adjoints, self.number(held.peers as usize), held.sharing];
        self.call(&routine(&format!("add_{}", run.len()), held.kind), &arguments);
    }
}
