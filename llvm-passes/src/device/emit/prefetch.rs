//! Asks early for the shadows that one thread owns.
//!
//! Shadows may be one array, so the reverse sweep reads each only after it has written the one before.
//! Without this, it would wait for memory once for each.

use super::Emitter;
use super::launch::LaunchTest;
use crate::device::polynomial::Counter;
use crate::ir::{Op, Value};
use crate::prepare::LoopId;

impl Emitter<'_> {
    /// At the start of the function, or of the replay of a loop's iteration.
    pub(super) fn prefetch_shadows(&self, iteration: Option<(LoopId, Value)>) {
        let (cfg, scope, mut asked) = (self.subject.cfg(), iteration.map(|(id, _)| id), Vec::new());
        // What is fetched before a loop may be gone again after it.
        if cfg.loops.indices().any(|id| cfg.parent(id) == scope) {
            return;
        }
        for (all, takes) in [(&self.ownership.adds, false), (&self.ownership.takes, true)] {
            for (&object, patterns) in all.iter().filter(|&(&object, _)| self.is_owned.contains_key(&(object, takes))) {
                let Some(pattern) = patterns.iter().flatten().next() else { continue };
                let loops = pattern.offset.terms.keys().copied().filter(|counter| counter.registers().is_none());
                if asked.contains(&object) || !loops.eq(scope.map(Counter::Iteration)) {
                    continue;
                }
                let mut test = LaunchTest::new(self);
                let mut bytes = test.evaluate(&pattern.offset.constant);
                for (counter, stride) in &pattern.offset.terms {
                    let own = counter.registers().map(|[own, _]| self.register(&own));
                    let count = own.or(iteration.map(|(_, number)| number)).expect("it counts the loop");
                    bytes =
                        self.builder.binary(Op::Add, bytes, self.builder.binary(Op::Mul, count, test.evaluate(stride)));
                }
                self.call("prefetch", &[self.builder.offset(self.generic(self.shadows[pattern.parameter]), bytes)]);
                asked.push(object);
            }
        }
    }
}
