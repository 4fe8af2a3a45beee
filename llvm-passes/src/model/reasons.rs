//! Every reason that `adjoin explain` can print. Each has a file test in `tests/phases/explain`.

use strum::{IntoStaticStr, VariantNames};

use super::Treatment;

/// Why a value is treated as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, IntoStaticStr, VariantNames)]
pub enum Reason {
    #[strum(serialize = "it depends on an active input and reaches an active output")]
    Active,
    #[strum(serialize = "the old value is put back, so that loads need not be stored")]
    Logged,
    #[strum(serialize = "the old value is put back if the way back loads it, which is tested at run time")]
    LoggedOnDemand,
    #[strum(serialize = "the memory still holds it")]
    Reloaded,
    #[strum(serialize = "that costs less than storing it")]
    Recomputed,
    #[strum(serialize = "the memory may be overwritten before the reverse sweep reads it")]
    Overwritten,
    #[strum(serialize = "the reverse sweep must know which branch was taken")]
    Selector,
    #[strum(serialize = "the next iteration replaces it")]
    Replaced,
    #[strum(serialize = "it comes out of a loop or a branch")]
    Joined,
    #[strum(serialize = "it says where an inner loop or a call keeps its values")]
    RecordAddress,
    #[strum(serialize = "it is the address of an object or of its shadow")]
    ObjectAddress,
    #[strum(serialize = "a comparison that is made again may round the other way")]
    Comparison,
    #[strum(serialize = "storing it costs less than computing it again")]
    Costly,
    #[strum(serialize = "a replay could not get it again")]
    Unrepeatable,
}

impl Reason {
    pub fn treatment(self) -> Treatment {
        match self {
            Self::Active => Treatment::Active,
            Self::Logged | Self::LoggedOnDemand => Treatment::Logged,
            Self::Reloaded => Treatment::Reloaded,
            Self::Recomputed => Treatment::Recomputed,
            Self::Overwritten
            | Self::Selector
            | Self::Replaced
            | Self::Joined
            | Self::RecordAddress
            | Self::ObjectAddress
            | Self::Comparison
            | Self::Costly
            | Self::Unrepeatable => Treatment::Stored,
        }
    }
}

/// How the reverse of a loop is arranged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantNames)]
pub enum Arrangement {
    #[strum(serialize = "it only adds to sums, so each iteration is reversed at once")]
    Fused,
    #[strum(serialize = "past the budget, it runs again from snapshots")]
    Checkpointed,
    #[strum(serialize = "reversed in the forward order, with its scatter made a gather")]
    Gathered,
    #[strum(serialize = "reversed in the forward order, since iterations are independent")]
    Ascending,
    #[strum(serialize = "it needs no tape")]
    Untaped,
    #[strum(serialize = "its tape is reserved at once")]
    Counted,
    #[strum(serialize = "its tape grows as it runs")]
    Linked,
    #[strum(serialize = "its stores wait for the reverse of their iteration")]
    DevicePostponed,
    #[strum(serialize = "each iteration is replayed from its number alone")]
    DeviceStateless,
    #[strum(serialize = "each iteration is replayed from a fixed number of snapshots in local memory")]
    DeviceSnapshots,
}

/// Why a loop is not fused, or not checkpointed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, VariantNames)]
#[non_exhaustive]
pub enum Cause {
    #[error("it passes active values from one iteration to the next that are not sums, or it has another exit")]
    NotOnlySums,
    #[error("it adds to no sum")]
    NoSum,
    #[error("it can run again inside itself")]
    Recursive,
    #[error("it allocates memory that outlives an iteration")]
    KeepsAllocation,
    #[error("it is a simple loop, which vectorises better as it is")]
    Vectorises,
    #[error("it writes active data to memory that outlives an iteration")]
    WritesActiveMemory,
    #[error("it frees memory that is older than the iteration")]
    FreesOlderMemory,
    #[error("{blocks} blocks follow it, and at most {most} may")]
    LongTail { blocks: usize, most: usize },
    #[error("what follows it is not linear in its sums, with factors that are known before it")]
    NonlinearTail,
    #[error("it is nested too deeply, and is left to the loops around it")]
    TooDeep,
    #[error("it has {instructions} instructions, and the copies of other loops leave room for {room}")]
    TooLarge { instructions: usize, room: usize },
    #[error("it shares allocations with another checkpointed loop")]
    SharesAllocations,
    #[error("one thread could not run it again without the others")]
    NeedsTeam,
    #[error("it allocates memory whose derivatives are kept by address, and that cannot be on the tape")]
    SideTable,
    #[error("it throws or catches an exception")]
    Exception,
    #[error("an allocation outlives its iteration, and has a shadow that the caller sees or several shadows")]
    LastingAllocation,
    #[error("it has a volatile or an atomic access to active data, or such a write in its inner loops")]
    Volatile,
    #[error("it calls `{function}`, which cannot be run again")]
    UnrepeatableCall { function: String },
    #[error("it moves pointers to active data through memory that has no shadow")]
    UnshadowedPointers,
    #[error("what it reads may be changed later, by code that cannot be seen")]
    ChangedUnseen,
}
