//! What depends on given values, through data and through branches.
//!
//! The lattice is two sets that only grow: values that may differ, and blocks that may or may not run.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Subject;
use super::memory::{Memory, Space};
use super::ownership::is_register;
use super::stand_ins::{is_barrier, nvvm_name};
use crate::ir::{Block, Op, Value};
use crate::linear::Operation;
use crate::prepare::Cfg;

#[derive(Default)]
pub struct Dependence {
    pub values: FxHashSet<Value>,
    pub blocks: FxHashSet<Block>,
}

/// What may differ between the threads of a block.
pub struct Divergence {
    pub all: Dependence,
    /// Through data alone: what differs even between threads that take the same path.
    pub by_data: FxHashSet<Value>,
    /// The parts of that which differ along x, and along y or z. `None` if the code never asks for y or z.
    pub by_axis: Option<[FxHashSet<Value>; 2]>,
}

pub fn live_successors(cfg: &Cfg, block: Block) -> Vec<Block> {
    let mut seen = FxHashSet::default();
    block.successors().into_iter().filter(|&next| cfg.is_live(next) && seen.insert(next)).collect()
}

/// The blocks that `start` leads to, itself among them, without entering `end`.
pub fn reached(start: Vec<Block>, end: Option<Block>, next: impl Fn(Block) -> Vec<Block>) -> FxHashSet<Block> {
    let (mut pending, mut found) = (start, FxHashSet::default());
    while let Some(block) = pending.pop() {
        if Some(block) != end && found.insert(block) {
            pending.extend(next(block));
        }
    }
    found
}

/// Each block's immediate post-dominator, by the method of Cooper, Harvey and Kennedy.
fn joins(cfg: &Cfg) -> FxHashMap<Block, Block> {
    let (mut order, mut seen) = (Vec::new(), FxHashSet::from_iter([cfg.exit]));
    let mut path = vec![(cfg.exit, cfg.predecessors(cfg.exit))];
    while let Some((block, rest)) = path.last_mut() {
        match rest.pop() {
            Some(earlier) if seen.insert(earlier) => path.push((earlier, cfg.predecessors(earlier))),
            Some(_) => {}
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    let rank: FxHashMap<_, _> = order.iter().copied().zip(0..).collect();
    let (mut joins, mut changed) = (FxHashMap::from_iter([(cfg.exit, cfg.exit)]), true);
    while std::mem::take(&mut changed) {
        for &block in order.iter().rev().skip(1) {
            let meet = |mut a: Block, mut b: Block| {
                while a != b {
                    if rank[&a] < rank[&b] { a = joins[&a] } else { b = joins[&b] }
                }
                a
            };
            let known = live_successors(cfg, block).into_iter().filter(|next| joins.contains_key(next));
            let join = known.reduce(meet).expect("a successor comes earlier in this order");
            changed |= joins.insert(block, join) != Some(join);
        }
    }
    joins
}

impl Dependence {
    /// `verdict` may settle a value whatever its operands are. Only the branches that `counts` are followed.
    pub fn of(subject: &Subject, verdict: impl Fn(Value) -> Option<bool>, counts: impl Fn(Block) -> bool) -> Self {
        let (cfg, mut found) = (subject.cfg(), Self::default());
        let (joins, instructions, mut merges) = (joins(cfg), cfg.instructions(), FxHashSet::default());
        found.values.extend(subject.function().parameters().into_iter().filter(|&value| verdict(value) == Some(true)));
        loop {
            let before = found.values.len();
            for &at in &instructions {
                let inherits = || {
                    at.operands().any(|operand| found.values.contains(&operand))
                        || (at.op() == Op::Phi && merges.contains(&at.block()))
                };
                if found.values.contains(&at) || !verdict(at).unwrap_or_else(inherits) {
                    continue;
                }
                found.values.insert(at);
                let block = at.block();
                if at == block.terminator() && live_successors(cfg, block).len() > 1 && counts(block) {
                    let region =
                        reached(live_successors(cfg, block), Some(joins[&block]), |at| live_successors(cfg, at));
                    merges.extend(region.iter().copied().chain([joins[&block]]));
                    found.blocks.extend(region);
                }
            }
            if found.values.len() == before {
                return found;
            }
        }
    }
}

impl Divergence {
    pub fn of(subject: &Subject, memory: &Memory) -> Self {
        let is_uniform_register = |name: &str| {
            let register = name.strip_prefix("read.ptx.sreg.").and_then(|name| name.split('.').next());
            register.is_some_and(|name| ["ctaid", "ntid", "nctaid", "warpsize"].contains(&name))
        };
        let differs = |at: Value| match at.op() {
            Op::None => Some(!subject.is_kernel()),
            Op::Load => {
                memory.read_by(at).is_some_and(|read| matches!(read.space, Space::Local | Space::Mixed)).then_some(true)
            }
            Op::AtomicUpdate | Op::CompareExchange => Some(true),
            Op::Freeze => subject.stand_ins.shuffles.contains_key(&at).then_some(true),
            Op::Call => match nvvm_name(at) {
                Some(name) => Some(!is_uniform_register(&name) && !is_barrier(at)),
                None => (!super::schedule::is_pure(at)).then_some(true),
            },
            _ => None,
        };
        let all = Dependence::of(subject, differs, |block| !is_early_return(subject, memory, block));
        let by_data = |fixed: &[&str]| {
            let verdict = |at| if fixed.iter().any(|name| is_register(at, name)) { Some(false) } else { differs(at) };
            Dependence::of(subject, verdict, |_| false).values
        };
        let has_rows =
            subject.cfg().instructions().into_iter().any(|at| is_register(at, "tid.y") || is_register(at, "tid.z"));
        Self {
            all,
            by_data: by_data(&[]),
            by_axis: has_rows.then(|| [by_data(&["tid.y", "tid.z"]), by_data(&["tid.x"])]),
        }
    }
}

/// Whether a branch lets threads finish that have no part in any barrier, forwards or in reverse.
fn is_early_return(subject: &Subject, memory: &Memory, block: Block) -> bool {
    let cfg = subject.cfg();
    let is_quiet = |block: &Block| {
        let writes = subject.linear().entries.get(block).into_iter().flatten().any(|entry| match &entry.operation {
            Operation::Store { place, .. } | Operation::Block { target: place, .. } => {
                memory.space_of(&place.objects) != Space::Local
            }
            _ => false,
        });
        let meets = |at: Value| is_barrier(at) || subject.stand_ins.shuffles.contains_key(&at);
        !writes && !block.instructions().into_iter().any(meets)
    };
    let stays = |&next: &Block| !reached(vec![next], None, |at| live_successors(cfg, at)).iter().all(is_quiet);
    cfg.loop_of(block).is_none()
        && live_successors(cfg, block).into_iter().filter(stays).count() == 1
        && reached(vec![block], None, |at| cfg.predecessors(at)).iter().all(is_quiet)
}
