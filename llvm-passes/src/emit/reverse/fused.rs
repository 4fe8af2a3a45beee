//! The reverse of a fused loop: one iteration for the forward sweep to call, and the way round the loop.

use super::{Point, ReverseSweep};
use crate::ir::{Block, Builder, Value};
use crate::linear::Place;
use crate::plan::Fusion;

impl ReverseSweep<'_> {
    pub(super) fn run_iteration(mut self, fusion: &Fusion) {
        let (cursor, parameters) = (self.lookup.cursors[&fusion.id], self.function.parameters());
        let (builder, point) = (
            Builder::before(self.start),
            Point { block: self.lookup.cfg.loops[fusion.id].preheader, before: self.start },
        );
        builder.store(parameters[parameters.len() - 2], cursor.record);
        builder.store(parameters[parameters.len() - 1], cursor.remaining);
        self.lookup.entrances.insert(fusion.id, point);
        for (&slot, &variable) in &fusion.outer {
            self.variables.insert(slot, self.lookup.value(variable, point));
        }
        for (sum, adjoint) in &fusion.known.sums {
            self.pending.insert(sum.end, self.lookup.value(*adjoint, point));
        }
        self.undo_blocks();
    }

    /// Takes up what the fused loop has gathered already, and passes it by.
    pub(super) fn pass_fused_loop(&mut self, fusion: &Fusion, block: Block) -> Block {
        let edge = self.function.add_block("");
        let point = Point {
            block,
            before: Builder::at_end(edge).jump(self.blocks[&self.lookup.cfg.loops[fusion.id].preheader]),
        };
        for (sum, _) in &fusion.known.sums {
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

    /// For a store after a fused loop, the variables for its adjoint and for whether the loop was bypassed.
    pub(super) fn early_seed(&self, place: &Place, block: Block) -> Option<[Value; 2]> {
        let fusion = self.fusion?;
        Some([*fusion.known.seeds.get(&(block, place.shadow, place.offset))?, fusion.known.is_bypassed])
    }
}
