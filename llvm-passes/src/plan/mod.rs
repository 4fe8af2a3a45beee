//! Decides how the reverse sweep gets what it needs. It reads IR and writes none, so a plan can be tried and dropped.
//!
//! Where a decision needs a value that does not exist yet, such as a trip count, it is a *recipe*, which `materialise`
//! builds. Those values are needed by the reverse sweep too, so the two take turns:
//!
//! | The planner decides | Then `materialise` builds |
//! |---|---|
//! | [`Planner::choose_undo_log`]: which writes save their old values | The loads of those values |
//! | [`Planner::schedule_loops`]: what is fused or checkpointed | The same for writes that would upset a replay |
//! | [`Planner::arrange_loops`]: the way back | The [`Scaffold`] |
//! | [`Planner::plan_values`]: what is stored, reloaded or recomputed | The calls that protect what is reloaded |

mod describe;
mod loops;
mod on_demand;
mod overwrites;
mod plain;
mod print;
mod scaffold;
mod undo_log;
mod unseen;
mod values;

pub use describe::{describe_loops, describe_values, warnings};
use index_vec::IndexVec;
use indexmap::{IndexMap, IndexSet};
pub use loops::{
    Addresses, Checkpoint, Denial, FusionRecipe, Gather, Keeping, LoopPlans, Prefetches, Reversal, ReversalRecipe,
    RouteRecipe, Stretch, Touch, Way, WayBack,
};
pub use on_demand::Protection;
pub use overwrites::Overwrites;
pub use plain::make_plain;
use rustc_hash::{FxHashMap, FxHashSet};
pub use scaffold::{Fusion, Iterations, Relocation, Replay, Route, Scaffold, SumAdjoints};
use undo_log::UndoLog;
pub use undo_log::{LoggedWrite, Saving};
pub use values::{Lifetime, Lifetimes, Record};

use crate::analysis::{Analysis, ObjectId};
use crate::ir::{Block, Value};
use crate::linear::{Entry, Linearised};
use crate::model::Options;
use crate::prepare::timeline::Timeline;
use crate::prepare::{BodyId, LoopId};

/// How the reverse sweep gets a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// A parameter, which the caller's reverse passes again.
    Input,
    Stored,
    Recomputed,
    Reloaded,
    /// `start + step * iteration`.
    Induction {
        id: LoopId,
        start: Value,
        step: Value,
        never_wraps: bool,
    },
}

#[derive(Default)]
pub struct FunctionPlan {
    /// Whether it has anything to reverse.
    pub is_reversed: bool,
    /// Whether its calls may be checkpointed, if it has a frame.
    pub is_replayed: bool,
    pub route: Route,
    pub fates: IndexMap<Value, Fate>,
    pub records: IndexMap<Option<LoopId>, Record>,
    /// The inputs that its reverse takes, as indices into its parameters followed by its extras.
    pub inputs: IndexSet<usize>,
    pub reversals: IndexMap<LoopId, Reversal>,
    /// For a recomputed quotient, the reciprocal that its numerator is multiplied by.
    pub reciprocals: FxHashMap<Value, Value>,
}

pub struct Plan {
    pub functions: IndexVec<BodyId, FunctionPlan>,
    pub lifetimes: Lifetimes,
    /// A loop of the root.
    pub fusion: Option<Fusion>,
    pub replays: Vec<Replay>,
    pub relocations: Vec<Relocation>,
    pub denials: Vec<Denial>,
    pub protections: Vec<Protection>,
    /// The calls that protect them, which code that writes no tape leaves out.
    pub protecting_calls: Vec<Value>,
    /// For each ruled call, a bit for each parameter whose memory is unchanged when its reverse runs.
    pub lasting: FxHashMap<Value, u64>,
}

impl FunctionPlan {
    /// The size of the record of each call, if there is one.
    pub fn frame_bytes(&self) -> Option<u64> {
        self.records.get(&None).map(|frame| frame.size)
    }
}

/// For each header phi that grows evenly: by how much, and whether it never wraps.
pub type InductionSteps = FxHashMap<Value, (Value, bool)>;

pub struct Planner<'a> {
    analysis: &'a Analysis,
    linearised: &'a Linearised,
    options: Options,
    timeline: &'a Timeline<'a>,
    overwrites: &'a Overwrites<'a>,
    pub steps: InductionSteps,
    /// The operations that undo the logged writes.
    pub restores: IndexMap<Block, Vec<Entry>>,
    logged: UndoLog,
    fused: Option<LoopId>,
    /// The bodies that have something to reverse.
    reversed: IndexSet<BodyId>,
    /// The blocks whose sizes the program asks of its allocator.
    measured: FxHashSet<ObjectId>,
    /// The program's own instructions, as opposed to those added for its derivative.
    originals: FxHashSet<Value>,
}

impl<'a> Planner<'a> {
    pub fn new(overwrites: &'a Overwrites<'a>, linearised: &'a Linearised, options: Options) -> Self {
        let analysis = overwrites.analysis;
        Self {
            analysis,
            linearised,
            options,
            timeline: overwrites.timeline,
            overwrites,
            steps: InductionSteps::default(),
            restores: IndexMap::new(),
            logged: UndoLog::default(),
            fused: None,
            reversed: IndexSet::new(),
            measured: analysis.measured_objects(),
            originals: analysis.steps.iter().map(|step| step.instruction).collect(),
        }
    }

    fn entries(&self, body: BodyId) -> impl Iterator<Item = &Entry> {
        let restores =
            self.analysis.program.bodies[body].cfg.blocks.iter().filter_map(|block| self.restores.get(block)).flatten();
        self.linearised.bodies[body].operations().chain(restores)
    }
}
