//! What the engine tells its caller about a derivative.

use std::fmt;

use super::Cause;
use crate::ir::Location;

/// What a pointer parameter points to, where every access agrees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Float {
        bits: u32,
    },
    /// The upper 16 bits of a `float`.
    BFloat,
    Integer {
        bits: u32,
    },
    Pointer,
    /// Accessed as several types.
    Mixed,
    /// Never accessed with a type, or not a pointer.
    Unknown,
}

/// Facts about a generated derivative.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The symbol of the function that was differentiated.
    pub function: String,
    /// The symbol of the function that was added.
    pub name: String,
    /// One entry for each parameter of the original function.
    pub elements: Vec<Element>,
    /// How many operations have a derivative.
    pub active_operations: usize,
    /// How many places in the code store a value on the tape.
    pub tape_slots: usize,
    /// The long loops whose tape cannot be kept to the budget, each with its line and the reason.
    pub warnings: Vec<String>,
    /// What was declared from outside the source, by the user or for a well-known library, and was used.
    pub declarations: Vec<String>,
    /// What is active, stored, reloaded or recomputed, by source line. Reverse mode only.
    pub notes: Vec<Note>,
    /// The loops that are reversed, with their schedules.
    pub loops: Vec<LoopReport>,
}

/// What becomes of values on one line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Treatment {
    /// Has a derivative.
    Active,
    /// Is written to the tape.
    Stored,
    /// Is overwritten, and its old value is written to the tape.
    Logged,
    /// Is read from memory again.
    Reloaded,
    /// Is computed again.
    Recomputed,
}

/// Values on one line of the source that are treated alike, for one reason.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub function: String,
    pub location: Option<Location>,
    pub treatment: Treatment,
    pub count: usize,
    /// Bytes of tape for each time that the line runs.
    pub bytes: u64,
    pub reason: &'static str,
}

/// When a loop's iterations are taped and reversed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schedule {
    /// All are taped, and then all are reversed.
    Taped,
    /// Each is reversed as soon as it has run.
    Fused,
    /// Taped until the budget is near, and then run again from snapshots.
    Checkpointed,
}

/// A loop that the reverse sweep runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoopReport {
    pub function: String,
    pub location: Option<Location>,
    /// How many loops of its function are around it.
    pub depth: usize,
    pub schedule: Schedule,
    /// Bytes of tape for each iteration, without those of inner loops and calls.
    pub bytes: u64,
    /// How its reverse is arranged, in words.
    pub arrangement: &'static str,
    /// Why its tape is not bounded, unless a loop around it bounds it.
    pub obstacles: Vec<Obstacle>,
}

/// What keeps a loop from having a schedule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Obstacle {
    pub denied: Schedule,
    pub cause: Cause,
    /// Of the code that is to blame, if any is.
    pub location: Option<Location>,
}

impl fmt::Display for Treatment {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.count, self.treatment)?;
        if self.bytes > 0 {
            write!(f, ", {} B", self.bytes)?;
        }
        write!(f, ": {}", self.reason)
    }
}

impl fmt::Display for LoopReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} loop, {} B an iteration: {}", self.schedule, self.bytes, self.arrangement)
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "not {}: {}", self.denied, self.cause)?;
        match &self.location {
            Some(location) => write!(f, ", at {location}"),
            None => Ok(()),
        }
    }
}

impl Report {
    /// Its loops and its notes, without their places in the source.
    pub(crate) fn listing(&self) -> impl fmt::Display {
        fmt::from_fn(|f| {
            for known in &self.loops {
                writeln!(f, "{}{known}", "  ".repeat(known.depth))?;
                for Obstacle { denied, cause, .. } in &known.obstacles {
                    writeln!(f, "{}  not {denied}: {cause}", "  ".repeat(known.depth))?;
                }
            }
            self.notes.iter().try_for_each(|note| writeln!(f, "{note}"))
        })
    }
}
