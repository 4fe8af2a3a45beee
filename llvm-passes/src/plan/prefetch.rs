//! Fetches early what a fused iteration gathers from and scatters to, so that the cache misses overlap.

use rustc_hash::FxHashMap;

use super::Planner;
use crate::ir::{Block, Builder, Op, Value};
use crate::linear::Operation;
use crate::prepare::{Cfg, LoopId};
use crate::rules::math::Rule;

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
        let cfg = &self.analysis.program.bodies[0].cfg;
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
                let (top, mut copies) = (Builder::before(cfg.loops[id].header.start()), FxHashMap::default());
                let data = if let Operation::Load { result, .. } = entry.operation { Some(result.value) } else { None };
                let data = data.filter(|load| load.op() == Op::Load).map(|load| load.operand(0));
                let early = data.filter(|_| self.is_sure_to_run(id, entry.before.block())).and_then(|data| {
                    Some([
                        self.hoisted(id, data, &top, &mut copies)?,
                        self.hoisted(id, place.shadow, &top, &mut copies)?,
                    ])
                });
                match early {
                    Some(addresses) => addresses.into_iter().for_each(|address| prefetch(&top, address)),
                    None => prefetch(&Builder::before(entry.before), place.shadow),
                }
                fetched.push(place.shadow);
            }
        }
    }

    /// Whether each iteration gets to a block, with no check on the way that could stop the program.
    fn is_sure_to_run(&self, id: LoopId, block: Block) -> bool {
        let cfg = &self.analysis.program.bodies[0].cfg;
        let goes_on = |at: Value| !at.is_call() || Rule::of(at).is_some() || is_prefetch(at);
        cfg.loop_of(block) == Some(id)
            && cfg.analyses.dominates(block, cfg.loops[id].latch)
            && cfg.blocks[cfg.loops[id].blocks.start..=cfg.index_of(block)].iter().all(|earlier| {
                earlier.successors().iter().all(|&next| cfg.is_live(next))
                    && earlier.instructions().into_iter().all(goes_on)
            })
    }

    /// Computes an address at the top of the iteration.
    fn hoisted(&self, id: LoopId, value: Value, top: &Builder, copies: &mut FxHashMap<Value, Value>) -> Option<Value> {
        let cfg = &self.analysis.program.bodies[0].cfg;
        let is_counter = value.op() == Op::Phi && value.block() == cfg.loops[id].header;
        if !value.is_instruction() || !cfg.contains(id, value.block()) || is_counter {
            return Some(value);
        }
        if let Some(&known) = copies.get(&value) {
            return Some(known);
        }
        let is_pure = match value.op() {
            Op::Load => self.overwrites.after(value).is_some_and(|writes| writes.is_empty()),
            op => matches!(op, Op::Gep | Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::SExt | Op::ZExt | Op::Trunc),
        };
        is_pure.then_some(())?;
        let operands: Vec<_> =
            value.operands().map(|operand| self.hoisted(id, operand, top, copies)).collect::<Option<_>>()?;
        Some(*copies.entry(value).or_insert(top.copy_with(value, &operands)))
    }
}

fn is_prefetch(call: Value) -> bool {
    call.callee_name().starts_with("llvm.prefetch")
}

fn prefetch(builder: &Builder, address: Value) {
    let [for_reading, into_every_level, as_data] = [0, 3, 1].map(|flag| builder.module.integer(32).integer(flag));
    builder.apply("prefetch", &[address, for_reading, into_every_level, as_data]);
}
