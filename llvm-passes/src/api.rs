//! What callers ask of the engine, and what they get back.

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
    };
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

/// What a pointer parameter points to, where every access agrees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Float {
        bits: u32,
    },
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
    /// The symbol of the function that was added.
    pub name: String,
    /// One entry for each parameter of the original function.
    pub elements: Vec<Element>,
    /// How many operations have a derivative.
    pub active_operations: usize,
    /// How many places in the code store a value on the tape.
    pub tape_slots: usize,
    /// The plan as text: what is stored, reloaded and logged in each function and loop.
    pub plan: String,
}
