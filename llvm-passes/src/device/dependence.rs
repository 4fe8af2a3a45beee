//! What depends on given values, through data and through branches.
//!
//! The lattice is two sets that only grow: values that may differ, and blocks that may or may not run.

use rustc_hash::FxHashSet;

use super::Subject;
use super::memory::{Memory, Space};
use super::stand_ins::{is_barrier, nvvm_name, register_of};
use crate::ir::{Block, Op, Value};
use crate::linear::Operation;
use crate::prepare::reached;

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

/// How deep two computations are compared.
const MOST_COMPARED_LEVELS: u32 = 4;

impl Dependence {
    /// LLVM makes such a phi where one arm of a branch has computed a value already.
    fn is_same_on_each_edge(&self, phi: Value) -> bool {
        phi.operand_count() > 1
            && phi.operands().all(|value| self.are_same([phi.operand(0), value], MOST_COMPARED_LEVELS))
    }

    fn are_same(&self, [first, second]: [Value; 2], levels: u32) -> bool {
        if first == second && !(first.is_instruction() && self.blocks.contains(&first.block())) {
            return true;
        }
        let is_plain = first.ty().is_integer()
            && !matches!(first.op(), Op::None | Op::Phi | Op::Freeze | Op::ExtractValue | Op::FCmp);
        let operands = || first.operands().zip(second.operands());
        (levels > 0 && is_plain && first.is_instruction() && super::schedule::is_pure(first))
            && (first.op(), first.ty(), first.integer_test()) == (second.op(), second.ty(), second.integer_test())
            && operands().all(|(left, right)| self.are_same([left, right], levels - 1))
    }

    /// `verdict` may settle a value whatever its operands are. Only the branches that `counts` are followed.
    pub fn of(subject: &Subject, verdict: impl Fn(Value) -> Option<bool>, counts: impl Fn(Block) -> bool) -> Self {
        let (cfg, mut found) = (subject.cfg(), Self::default());
        let (joins, instructions, mut merges) = (cfg.joins(), cfg.instructions(), FxHashSet::default());
        found.values.extend(subject.function().parameters().into_iter().filter(|&value| verdict(value) == Some(true)));
        loop {
            let before = found.values.len();
            for &at in &instructions {
                let inherits = || {
                    at.operands().any(|operand| found.values.contains(&operand))
                        || (at.op() == Op::Phi && merges.contains(&at.block()) && !found.is_same_on_each_edge(at))
                };
                if found.values.contains(&at) || !verdict(at).unwrap_or_else(inherits) {
                    continue;
                }
                found.values.insert(at);
                let block = at.block();
                if at == block.terminator() && cfg.successors(block).len() > 1 && counts(block) {
                    let region = cfg.reached_from(cfg.successors(block), Some(joins[&block]));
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

fn is_register(call: Value, name: &str) -> bool {
    register_of(call).is_some_and(|register| register == name)
}

impl Divergence {
    pub fn of(subject: &Subject, memory: &Memory) -> Self {
        let is_uniform_register = |name: &str| {
            let register = name.strip_prefix("read.ptx.sreg.").and_then(|name| name.split('.').next());
            register.is_some_and(|name| ["ctaid", "ntid", "nctaid", "warpsize", "dynamic_smem_size"].contains(&name))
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
        let writes = subject.linear().entries_in(*block).iter().any(|entry| match &entry.operation {
            Operation::Store { place, .. } | Operation::Block { target: place, .. } => {
                memory.space_of(&place.objects) != Space::Local
            }
            _ => false,
        });
        let meets = |at: Value| is_barrier(at) || subject.stand_ins.shuffles.contains_key(&at);
        !writes && !block.instructions().into_iter().any(meets)
    };
    let stays = |&next: &Block| !cfg.reached_from(vec![next], None).iter().all(is_quiet);
    cfg.loop_of(block).is_none()
        && cfg.successors(block).into_iter().filter(stays).count() == 1
        && reached(vec![block], None, |at| cfg.predecessors(at)).iter().all(is_quiet)
}
