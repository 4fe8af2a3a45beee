//! What callers ask of the engine.

/// How one parameter takes part in a derivative.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Activity {
    /// Carries no derivative.
    Const,
    /// Comes with a shadow: memory of the same layout, or a tangent in forward mode.
    Dup,
    /// A float passed by value, whose adjoint is wanted. Reverse mode only.
    Out,
}

/// The direction in which derivatives travel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Mode {
    /// Adjoints, from results back to arguments.
    #[default]
    Reverse,
    /// Tangents, from arguments to results.
    Forward,
}

/// Switches for the reverse-mode optimisations. None of them changes the gradient.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    /// Compute cheap values again instead of storing them.
    pub recompute: bool,
    /// Read memory again where it still holds the value.
    pub reload: bool,
    /// Log overwritten values and put them back, so that more can be read again.
    pub log: bool,
    /// Reserve a counted loop's tape at once, and reorder independent iterations.
    pub tune_loops: bool,
    /// Fuse loops that only add to sums, and checkpoint those that outgrow the budget.
    pub schedule_loops: bool,
    pub tape_budget: Budget,
    /// Make the gradient measure its tape, at some cost in speed. For one thread at a time.
    pub profile: bool,
}

/// How much memory a gradient may spend on its tape before it runs loops again instead.
///
/// The environment variable `ADJOIN_TAPE_BUDGET` overrules it when the gradient runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Budget {
    /// 64 MiB.
    #[default]
    Default,
    Bytes(u64),
    /// The derivative takes it as a last 64-bit parameter.
    Parameter,
}

impl Options {
    /// Every optimisation off: the oracle that the tuned mode is tested against.
    pub const STORE_EVERYTHING: Self = Self {
        recompute: false,
        reload: false,
        log: false,
        tune_loops: false,
        schedule_loops: false,
        tape_budget: Budget::Default,
        profile: false,
    };

    /// Whether writes may save their old values only where a load has asked for that.
    pub(crate) fn saves_on_demand(self) -> bool {
        self.log && self.reload && self.recompute && self.tune_loops
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            recompute: true,
            reload: true,
            log: true,
            tune_loops: true,
            schedule_loops: true,
            tape_budget: Budget::Default,
            profile: false,
        }
    }
}

/// One derivative to add to a module.
///
/// In reverse mode the new function takes the original's parameters in order, each `Dup` followed
/// by its shadow and each `Out` by a pointer that its adjoint is added to, then the seed if the
/// result is active. It returns what the original returns.
///
/// In forward mode each `Dup` is followed by its tangent or shadow, and if the result is active a
/// last parameter points to where its tangent is stored.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Request {
    /// The symbol of the function to differentiate.
    pub function: String,
    /// The symbol of the function to add.
    pub name: String,
    pub mode: Mode,
    /// One entry for each parameter of the function in the IR.
    pub activities: Vec<Activity>,
    /// Whether a result that holds floats is differentiated.
    pub active_result: bool,
    pub options: Options,
}

/// Variants of the derivative that a [`Request`] describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Form {
    /// How many directions are computed in one run. Each parameter that the derivative adds to the original's
    /// is repeated this many times, in place.
    pub width: u32,
    /// Whether it can be differentiated again. A gradient is then slower, and its tape has no budget.
    pub is_plain: bool,
    /// Whether it tests, as it runs, what the analysis found, and stops the program if that is wrong. It is then
    /// far slower. This has no effect on device code, or on a plain derivative.
    pub checks_analysis: bool,
    /// Whether it warns, as it runs, where the program's derivative may not be that of its model. It is then far
    /// slower. This has no effect on device code.
    pub diagnoses: bool,
    pub(crate) is_split: bool,
    /// Whether each tangent is a set of inputs. See `linear/pattern.rs`.
    pub(crate) is_pattern: bool,
    /// Whether the memory that arguments point to is left alone between the halves, and the tape is reversed once.
    pub(crate) keeps_arguments: bool,
    /// Whether a link will try again what lacks a body now.
    pub(crate) link_follows: bool,
    pub(crate) lie: Option<Lie>,
}

/// For tests of the checker: which claims about one line of the source are replaced with false ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Lie {
    /// No value is active.
    Values { line: u32 },
    /// No memory that is written is active.
    Memory { line: u32 },
    /// Each access is to what a constant argument points to.
    Objects { line: u32 },
    /// Each access is to the start of its object.
    Offsets { line: u32 },
}

impl Form {
    /// The code of a derivative grows with its width.
    pub const WIDEST: u32 = 256;

    pub fn new(width: u32, is_plain: bool) -> Self {
        Self {
            width,
            is_plain,
            checks_analysis: false,
            diagnoses: false,
            is_split: false,
            is_pattern: false,
            keeps_arguments: false,
            link_follows: false,
            lie: None,
        }
    }
}

impl Default for Form {
    fn default() -> Self {
        Self::new(1, false)
    }
}
