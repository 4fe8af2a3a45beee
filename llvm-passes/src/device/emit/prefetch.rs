//! Asks early for the shadows that one thread owns.
//!
//! Shadows may be one array, so the reverse sweep reads each only after it has written the one before.
//! Without this, it would wait for memory once for each.

use super::Emitter;
use crate::ir::Op;
use crate::prepare::LoopId;

impl Emitter<'_> {
    /// At the start of the function, or of the replay of an iteration.
    pub(super) fn prefetch_shadows(&mut self, scope: Option<LoopId>) {
        let (cfg, word, mut asked) = (self.subject.cfg(), self.module.integer(64), Vec::new());
        // What is fetched before a loop may be gone again after it.
        if cfg.loops.indices().any(|id| cfg.parent(id) == scope) {
            return;
        }
        for (all, takes) in [(&self.ownership.adds, false), (&self.ownership.takes, true)] {
            for (&object, patterns) in all {
                let Some(pattern) = patterns.iter().flatten().next() else { continue };
                let Some(index) = pattern.index.filter(|_| self.is_owned.contains_key(&(object, takes))) else {
                    continue;
                };
                let index = match scope {
                    _ if asked.contains(&object) => continue,
                    None => {
                        let block = self.builder.binary(Op::Mul, self.register("ctaid.x"), self.register("ntid.x"));
                        self.builder.binary(Op::Add, block, self.register("tid.x"))
                    }
                    Some(_) if self.ownership.grid_stride(index).is_some() && cfg.scope_of(index) == scope => {
                        let index = self.value(index);
                        self.builder.resize_unsigned(index, word)
                    }
                    Some(_) => continue,
                };
                let bytes = self.builder.binary(Op::Mul, index, word.integer(pattern.scale));
                let shadow = self.generic(self.shadows[pattern.parameter]);
                self.call("prefetch", &[self.builder.offset(shadow, self.plus(bytes, pattern.offset))]);
                asked.push(object);
            }
        }
    }
}
