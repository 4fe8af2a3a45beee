//! Cuts a loop into strips.

use crate::ir::{Analyses, Block, Builder, IntTest, Loop, Op, Value};
use crate::model::limits::STRIP_ITERATIONS;

/// A counted loop that ends at its latch.
pub struct Counted {
    header: Block,
    preheader: Block,
    latch: Block,
    exit: Block,
    /// The number of its last iteration.
    last: Value,
}

impl Counted {
    pub fn of(analyses: &Analyses, shape: &Loop) -> Option<Self> {
        let Loop { header, preheader, latch, .. } = *shape;
        let [(exiting, exit)] = shape.exits[..] else { return None };
        if !(exiting == latch && latch.condition().is_some()) {
            return None;
        }
        Some(Self { header, preheader, latch, exit, last: analyses.expand_exit_count(header, latch)? })
    }

    /// Puts a loop over strips around it. That leaves the function out of LCSSA form.
    pub fn cut(&self) {
        let (header, module) = (self.header, self.header.function().module());
        let [start, end] = [(self.preheader, header), (self.latch, self.exit)]
            .map(|(from, to)| from.isolate_edge_to(to).expect("a branch can be split"));
        for phi in header.phis() {
            let carried = Builder::phi(start, phi.ty());
            carried.add_incoming(phi.incoming_from(start), self.preheader);
            carried.add_incoming(phi.incoming_from(self.latch), end);
            phi.set_operand(phi.incoming_index(start) as u32, carried);
        }
        // A counter that falls by `step` each time round, and leaves its loop once it is below that.
        let count_down = |top: Block, (first, from): (Value, Block), bottom: Block, step: u64, after: Block| {
            let (counter, old) = (Builder::phi(top, module.integer(64)), bottom.terminator());
            let builder = Builder::before(old);
            counter.add_incoming(first, from);
            counter.add_incoming(builder.binary(Op::Sub, counter, module.word(step)), bottom);
            builder.branch(builder.compare(IntTest::LLVMIntULT, counter, module.word(step)), after, top);
            old.erase();
            counter
        };
        let left = count_down(start, (self.last, self.preheader), end, STRIP_ITERATIONS, self.exit);
        let last = Builder::before(start.terminator()).apply("umin", &[left, module.word(STRIP_ITERATIONS - 1)]);
        count_down(header, (last, start), self.latch, 1, end);
    }
}
