//! Fetches early what a fused iteration gathers from and scatters to, so that the cache misses overlap.

use indexmap::IndexSet;

use crate::ir::{Block, Op, Value};
use crate::known::math::Rule;
use crate::linear::Operation;
use crate::model::limits::{LONGEST_PREFETCH_CHAIN, MOST_PREFETCHES};
use crate::plan::Planner;
use crate::prepare::{Cfg, LoopId, ROOT};

const CACHE_LINE: u64 = 64;

/// Whether an address depends on an index that the loop reads from memory.
fn is_indirect(cfg: &Cfg, id: LoopId, value: Value, depth: u32) -> bool {
    let is_inside = value.is_instruction() && cfg.is_live(value.block()) && cfg.contains(id, value.block());
    is_inside
        && match value.op() {
            Op::Load => true,
            Op::Phi | Op::Call => false,
            _ => {
                depth < LONGEST_PREFETCH_CHAIN
                    && value.operands().any(|operand| is_indirect(cfg, id, operand, depth + 1))
            }
        }
}

#[derive(Default)]
pub struct Prefetches {
    /// What is computed at the top of each iteration too. Operands come before their users.
    pub hoisted: IndexSet<Value>,
    pub at_top: Vec<Value>,
    /// Each address, with the instruction that it is fetched before.
    pub in_place: Vec<(Value, Value)>,
}

impl Planner<'_> {
    pub(super) fn prefetches(&self, id: LoopId) -> Prefetches {
        let cfg = &self.analysis.program.bodies[ROOT].cfg;
        let (mut prefetches, mut fetched) = (Prefetches::default(), Vec::<Value>::new());
        for entry in self.entries(ROOT).filter(|entry| cfg.contains(id, entry.before.block())) {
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
                let load = if let Operation::Load { result, .. } = entry.operation { Some(result.value) } else { None };
                let mut hoisted = prefetches.hoisted.clone();
                if let Some(data) = load.filter(|load| load.op() == Op::Load).map(|load| load.operand(0))
                    && self.is_sure_to_run(id, entry.before.block())
                    && self.hoist(id, data, &mut hoisted)
                    && self.hoist(id, place.shadow, &mut hoisted)
                {
                    prefetches.hoisted = hoisted;
                    prefetches.at_top.extend([data, place.shadow]);
                } else {
                    prefetches.in_place.push((place.shadow, entry.before));
                }
                fetched.push(place.shadow);
            }
        }
        prefetches
    }

    /// Whether each iteration gets to a block, with no check on the way that could stop the program.
    fn is_sure_to_run(&self, id: LoopId, block: Block) -> bool {
        let cfg = &self.analysis.program.bodies[ROOT].cfg;
        let goes_on = |at: Value| !at.is_call() || Rule::of(at).is_some() || is_prefetch(at);
        cfg.loop_of(block) == Some(id)
            && cfg.analyses.dominates(block, cfg.loops[id].latch)
            && cfg.blocks[cfg.index_of(cfg.loops[id].header)..=cfg.index_of(block)].iter().all(|earlier| {
                earlier.successors().iter().all(|&next| cfg.is_live(next))
                    && earlier.instructions().into_iter().all(goes_on)
            })
    }

    /// Says whether a value can be had at the top of the iteration, and lists what must be computed there for it.
    fn hoist(&self, id: LoopId, value: Value, hoisted: &mut IndexSet<Value>) -> bool {
        let cfg = self.root();
        let is_counter = value.op() == Op::Phi && value.block() == cfg.loops[id].header;
        if !value.is_instruction() || !cfg.contains(id, value.block()) || is_counter || hoisted.contains(&value) {
            return true;
        }
        let is_pure = match value.op() {
            Op::Load => self.overwrites.after(value).is_some_and(|writes| writes.is_empty()),
            op => matches!(op, Op::Gep | Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::SExt | Op::ZExt | Op::Trunc),
        };
        if !is_pure {
            return false;
        }
        for operand in value.operands() {
            if !self.hoist(id, operand, hoisted) {
                return false;
            }
        }
        hoisted.insert(value);
        true
    }
}

fn is_prefetch(call: Value) -> bool {
    call.callee_name().starts_with("llvm.prefetch")
}
