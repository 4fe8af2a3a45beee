//! What `materialise` has built from the recipes for loops. Each value here is in the IR.

use index_vec::IndexVec;
use indexmap::{IndexMap, IndexSet};

use super::loops::sums::Sum;
use super::{Checkpoint, Denial, FunctionPlan, Way};
use crate::ir::{Block, Value};
use crate::linear::Slot;
use crate::model::Schedule;
use crate::prepare::{BodyId, LoopId};

pub struct Scaffold {
    /// With their routes and reversals, and as yet no fates.
    pub functions: IndexVec<BodyId, FunctionPlan>,
    pub fusion: Option<Fusion>,
    pub replays: Vec<Replay>,
    pub denials: Vec<Denial>,
}

/// A loop that the reverse sweep runs.
pub struct Iterations {
    pub schedule: Schedule,
    /// Counts from zero in the forward sweep.
    pub counter: Value,
    /// The last value of the counter, if it is known before the loop.
    pub last: Option<Value>,
    /// A placeholder: for all the records if `last` is known, and otherwise for this iteration's.
    pub record: Value,
    /// If `last` is not known: for each block that the loop leaves to, the counter and the record there.
    pub at_exit: IndexMap<Block, (Value, Value)>,
}

#[derive(Default)]
pub struct Route {
    /// Latest first.
    pub ways: IndexMap<Block, Way>,
    pub loops: IndexMap<LoopId, Iterations>,
}

impl Route {
    /// Whether the reverse sweep goes from a block that loops leave to, into those loops.
    pub fn enters_loops_at(&self, exit: Block) -> bool {
        matches!(self.ways.get(&exit), Some(Way::Only(_)))
    }
}

pub struct Fusion {
    pub id: LoopId,
    pub known: SumAdjoints,
    /// Values from outside the loop, each with a variable in which its adjoint gathers.
    pub outer: IndexMap<Slot, Value>,
    /// The bodies that it calls, directly or not.
    pub callees: IndexSet<BodyId>,
    pub has_allocations: bool,
}

/// What a fused loop knows before it starts.
pub struct SumAdjoints {
    /// Each sum, with its adjoint.
    pub sums: Vec<(Sum, Value)>,
    /// Variables for the adjoints of later stores, which are taken from the shadow before the loop adds to it.
    pub seeds: IndexMap<(Block, Value, u64), Value>,
    /// A variable that says whether the loop was bypassed, so that the seeds are still in the shadow.
    pub is_bypassed: Value,
    /// A placeholder for the adjoint of the root's result.
    pub result_seed: Option<Value>,
}

pub struct Replay {
    pub checkpoint: Checkpoint,
    /// Zero if the count is not known before the loop.
    pub trips: Value,
    /// The calls that tell the runtime of the checkpoint's touches.
    pub touches: Vec<Value>,
}

/// What an access to foreign memory adds to its address.
pub struct Relocation {
    pub at: Value,
    pub operand: u32,
    pub distance: Value,
}
