//! Fetches early the shadows that a fused iteration scatters to, so that their cache misses overlap the data's.

use super::Planner;
use crate::ir::{Builder, Op, Value};
use crate::linear::Operation;
use crate::prepare::{Cfg, LoopId};

const CACHE_LINE: u64 = 64;
const LONGEST_CHAIN: u32 = 8;
const MOST_PREFETCHES: usize = 16;

/// Whether an address depends on an index that the loop reads from memory.
fn is_indirect(cfg: &Cfg, id: LoopId, value: Value, depth: u32) -> bool {
    let is_inside = value.is_instruction() && cfg.is_live(value.block()) && cfg.contains(id, value.block());
    is_inside
        && match value.op() {
            Op::Load => true,
            Op::Phi | Op::Call => false,
            _ => depth < LONGEST_CHAIN && value.operands().any(|operand| is_indirect(cfg, id, operand, depth + 1)),
        }
}

impl Planner<'_> {
    pub(super) fn add_prefetches(&self, id: LoopId) {
        let (cfg, module) = (&self.analysis.program.bodies[0].cfg, self.analysis.program.module);
        let mut fetched = Vec::<Value>::new();
        for entry in self.entries(0).filter(|entry| cfg.contains(id, entry.before.block())) {
            let (Operation::Load { place, .. } | Operation::Block { source: Some(place), .. }) = &entry.operation
            else {
                continue;
            };
            let is_near = |&other: &Value| {
                cfg.analyses
                    .constant_distance(other, place.shadow)
                    .is_some_and(|bytes| bytes.unsigned_abs() < CACHE_LINE)
            };
            let is_new = || fetched.len() < MOST_PREFETCHES && !fetched.iter().any(is_near);
            if place.primal.is_none() && is_indirect(cfg, id, place.shadow, 0) && is_new() {
                let [for_writing, into_every_level, as_data] = [1, 3, 1].map(|flag| module.integer(32).integer(flag));
                let prefetch = module.intrinsic("llvm.prefetch", &[place.shadow.ty()]);
                Builder::before(entry.before).call(prefetch, &[place.shadow, for_writing, into_every_level, as_data]);
                fetched.push(place.shadow);
            }
        }
    }
}
