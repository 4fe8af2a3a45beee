//! The derivative of the program as a list of linear operations, which both modes are emitted from.
//!
//! Whatever those operations read, such as partial derivatives and shadow pointers, is added to the
//! prepared functions as ordinary instructions. So the planner treats it like any other value.
//! No block is added or split here.

mod allocation;
pub mod arithmetic;
mod kinks;
mod memory;
mod mirrors;
mod operation;
mod overlaps;
pub mod pattern;
mod print;
mod ruled;
mod shadow;
mod sites;
mod teams;
mod values;
mod watches;
mod width;

use index_vec::IndexVec;
use indexmap::IndexMap;
pub use operation::{Factor, Operation, Place, Shape, Slot, Term, undefined};
pub use ruled::{Derivative, RuledCall};
use rustc_hash::{FxHashMap, FxHashSet};
pub use shadow::base_of;
pub use sites::{Sites, span};
pub use teams::connect_runtime;
pub use width::{Width, is_mostly_streams, linearise_wide, side_table};

use crate::analysis::{Access, Action, Analysis, ObjectId, Step};
use crate::ir::{Block, Builder, Function, Module, Op, Value};
use crate::model::Mode;
use crate::prepare::timeline::Timeline;
use crate::prepare::{BodyId, ROOT};

/// Indices of the extra inputs that every function has, after its own parameters.
pub const TAPE: usize = 0;
pub const FRAME: usize = 1;

/// An operation, and the instruction that it comes just before.
pub struct Entry {
    pub before: Value,
    pub operation: Operation,
}

pub struct ActivePhi {
    pub result: Slot,
    /// One for each incoming value of the phi.
    pub terms: Vec<Option<Term>>,
}

/// The linear form of one function.
pub struct Linear {
    /// Placeholders for the parameters that derivative code adds: the tape, the frame, and shadows.
    pub extras: Vec<Value>,
    /// The parameters whose shadows are among the extras, in order.
    pub shadowed_parameters: Vec<usize>,
    /// The last extra, through which the result's shadow is returned.
    pub result_shadow: Option<Value>,
    pub parameter_slots: Vec<(usize, Slot)>,
    pub result_slots: Vec<Slot>,
    pub entries: IndexMap<Block, Vec<Entry>>,
    pub phis: IndexMap<Block, Vec<ActivePhi>>,
    /// Each call of another body, with its values for the callee's extras.
    pub calls: IndexMap<Value, Vec<Value>>,
    /// Frees, each with a shadow that must be freed too.
    pub shadow_frees: Vec<(Value, Value)>,
    /// What is computed once for the function comes before this placeholder.
    pub prologue_end: Value,
}

/// The instructions that make the shadow of an allocation.
#[derive(Clone, Copy)]
pub struct ObjectShadow {
    pub address: Value,
    pub clear: Value,
}

#[derive(Default)]
pub struct Linearised {
    pub bodies: IndexVec<BodyId, Linear>,
    /// Loads and stores of shadow pointers, each with the access that it follows.
    pub shadow_accesses: IndexMap<Value, (Value, Access)>,
    /// For each mirrored write, the first instruction of the mirror.
    pub mirrors: FxHashMap<Value, Value>,
    /// By allocation, for the first direction.
    pub object_shadows: FxHashMap<Value, ObjectShadow>,
    /// The allocations whose shadows are the runtime's to free.
    pub listed: FxHashSet<ObjectId>,
    /// The bytes of shadow that globals need.
    pub global_bytes: u64,
    /// Whether it has several directions.
    pub is_wide: bool,
    /// Whether its derivatives are sets of inputs.
    pub is_pattern: bool,
    pub is_diagnosed: bool,
    /// The comparisons by which selects take a maximum, a minimum or a magnitude.
    pub kinks: FxHashSet<Value>,
    pub sites: Sites,
}

/// What all of a derivative's functions find in one block of memory, which starts as zeros.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kept {
    /// Of a global.
    Shadow(ObjectId),
    /// Of the root, by its position.
    Parameter(usize),
    /// Of an object that is watched.
    Extent(ObjectId),
}

struct Lineariser<'a> {
    analysis: &'a Analysis,
    module: Module,
    mode: Mode,
    output: Linearised,
    /// Keyed by body too, since constants belong to none.
    shadows: FxHashMap<(BodyId, Value), Value>,
    guards: FxHashMap<(BodyId, Value), Value>,
    global_offsets: FxHashMap<Kept, u64>,
    actions: FxHashMap<Value, Action>,
    kinks: kinks::Kinks,
    /// A `realloc` copies all the bytes that a block can hold, so its shadow must hold as many.
    measured: FxHashSet<ObjectId>,
}

impl Entry {
    /// An instruction that has the operation's place in the source.
    pub fn source(&self) -> Value {
        match &self.operation {
            Operation::Combine { result, .. } | Operation::Load { result, .. } => result.value,
            Operation::Store { .. } | Operation::Block { .. } => self.before.previous().unwrap_or(self.before),
            Operation::Call { call, .. }
            | Operation::Restore { write: call, .. }
            | Operation::Undo { write: call, .. } => *call,
            Operation::Ruled(call) => call.outline.call,
        }
    }
}

impl ActivePhi {
    pub fn term_from(&self, block: Block) -> Option<&Term> {
        self.terms[self.result.value.incoming_index(block)].as_ref()
    }
}

impl Linear {
    pub fn tape(&self) -> Value {
        self.extras[TAPE]
    }

    pub fn operations(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values().flatten()
    }

    pub fn entries_in(&self, block: Block) -> &[Entry] {
        self.entries.get(&block).map_or(&[], Vec::as_slice)
    }

    pub fn phis_in(&self, block: Block) -> &[ActivePhi] {
        self.phis.get(&block).map_or(&[], Vec::as_slice)
    }

    /// The values that arithmetic gives a derivative.
    pub fn computed(&self) -> impl Iterator<Item = Value> {
        self.operations().filter_map(|entry| match entry.operation {
            Operation::Combine { result, .. } if result.value.op() != Op::Phi => Some(result.value),
            _ => None,
        })
    }

    /// The function's parameters, and then its extras.
    pub fn inputs(&self, function: Function) -> Vec<Value> {
        [function.parameters(), self.extras.clone()].concat()
    }

    /// What a call gives for each of its callee's inputs.
    pub fn passed_by(&self, call: Value) -> Vec<Value> {
        [call.arguments(), self.calls[&call].clone()].concat()
    }
}

pub fn linearise(analysis: &Analysis, mode: Mode) -> Linearised {
    let (shadows, guards, global_offsets) = Default::default();
    let mut lineariser = Lineariser {
        analysis,
        module: analysis.program.module,
        mode,
        output: Linearised { listed: allocation::listed_objects(analysis, mode), ..Linearised::default() },
        shadows,
        guards,
        global_offsets,
        actions: analysis.steps.iter().map(|step| (step.instruction, step.action)).collect(),
        kinks: kinks::Kinks::of(analysis),
        measured: analysis.measured_objects(),
    };
    // Taken before anything is added, so that each step's additions stay between it and the next.
    let successor = |step: &Step| match step.instruction.op() {
        Op::Phi => Some(step.instruction.block().start()),
        Op::Invoke => Some(step.instruction.block().successors()[0].start()),
        _ => step.instruction.next(),
    };
    let successors: Vec<_> = analysis.steps.iter().map(successor).collect();
    for body in analysis.program.bodies.indices() {
        lineariser.begin(body);
    }
    for &step in analysis.steps.iter().filter(|step| matches!(step.action, Action::Call(_))) {
        lineariser.prepare_call(step);
    }
    for (&step, next) in analysis.steps.iter().zip(successors) {
        if let Some(next) = next {
            lineariser.add_step(step, next);
        }
    }
    for body in analysis.program.bodies.indices() {
        lineariser.end(body);
    }
    // An outer derivative tests what a plain one assumes, and device code cannot stop.
    if !lineariser.module.is_device_code() && !crate::known::marks::is_plain(analysis.program.bodies[ROOT].function) {
        let timeline = Timeline::of(&analysis.program);
        lineariser.test_overlaps(&timeline);
        lineariser.watch_inactive_calls(&timeline);
    }
    Linearised { kinks: lineariser.kinks.comparisons(), ..lineariser.output }
}

impl Lineariser<'_> {
    fn begin(&mut self, index: BodyId) {
        let body = &self.analysis.program.bodies[index];
        let prologue_end = Builder::before(body.function.entry().start()).placeholder(self.module.pointer());
        let builder = Builder::before(prologue_end);
        let parameters = body.function.parameters();
        let mut extras = vec![builder.placeholder(self.module.pointer()), builder.placeholder(self.module.pointer())];
        let shadowed_parameters: Vec<_> = (0..parameters.len()).filter(|&at| self.has_shadow(parameters[at])).collect();
        for &at in &shadowed_parameters {
            extras.push(builder.placeholder(parameters[at].ty()));
            self.shadows.insert((index, parameters[at]), extras[extras.len() - 1]);
        }
        let result_shadow =
            body.result().filter(|&result| self.has_shadow(result)).map(|_| builder.placeholder(self.module.pointer()));
        extras.extend(result_shadow);
        let parameter_slots = (0..)
            .zip(parameters)
            .flat_map(|(at, value)| self.slots(value).into_iter().map(move |slot| (at, slot)))
            .collect();
        let result_slots = body.result().map_or(Vec::new(), |result| self.slots(result));
        let (entries, phis, calls, shadow_frees) = Default::default();
        self.output.bodies.push(Linear {
            extras,
            shadowed_parameters,
            result_shadow,
            parameter_slots,
            result_slots,
            entries,
            phis,
            calls,
            shadow_frees,
            prologue_end,
        });
    }

    fn end(&mut self, index: BodyId) {
        let body = &self.analysis.program.bodies[index];
        if let (Some(slot), Some(result)) = (self.output.bodies[index].result_shadow, body.result()) {
            let shadow = self.shadow(index, result);
            Builder::before(body.cfg.exit.terminator()).store(shadow, slot);
        }
    }

    /// A result's shadow may be asked for before its call is reached, by a phi.
    fn prepare_call(&mut self, step: Step) {
        let (Action::Call(callee), call) = (step.action, step.instruction) else { return };
        let builder = Builder::before(call);
        let mut extras = vec![self.output.bodies[step.body].tape(), builder.placeholder(self.module.pointer())];
        if self.output.bodies[callee].result_shadow.is_some() {
            let slot = builder.variable(call.ty());
            self.shadows.insert((step.body, call), Builder::after(call).load(call.ty(), slot));
            extras.push(slot);
        }
        self.output.bodies[step.body].calls.insert(call, extras);
    }

    fn push(&mut self, body: BodyId, before: Value, operation: Operation) {
        self.output.bodies[body].entries.entry(before.block()).or_default().push(Entry { before, operation });
    }

    fn add_step(&mut self, step: Step, next: Value) {
        match step.action {
            _ if self.analysis.outlines.around(step.instruction).is_some() => return,
            Action::Call(callee) => self.add_call(step, callee),
            Action::Ruled => self.add_ruled_call(step, next),
            Action::Phi if step.instruction.operand_count() > 1 => self.add_phi(step),
            Action::Load | Action::Store | Action::Stack | Action::Library(_) => self.add_memory_step(step, next),
            _ => {}
        }
        for result in self.slots(step.instruction) {
            if let Some(terms) = self.terms(step, result, &Builder::before(next)) {
                self.push(step.body, next, Operation::Combine { result, terms });
            }
        }
    }

    fn add_phi(&mut self, step: Step) {
        for result in self.slots(step.instruction) {
            let terms = step.instruction.operands().map(|value| self.same_bytes(value, result)).collect();
            self.output.bodies[step.body]
                .phis
                .entry(step.instruction.block())
                .or_default()
                .push(ActivePhi { result, terms });
        }
    }

    fn add_call(&mut self, step: Step, callee: BodyId) {
        let (call, arguments) = (step.instruction, step.instruction.arguments());
        let shadowed = self.output.bodies[callee].shadowed_parameters.clone();
        let shadows: Vec<_> = shadowed.into_iter().map(|at| self.shadow(step.body, arguments[at])).collect();
        self.output.bodies[step.body].calls[&call].splice(FRAME + 1..FRAME + 1, shadows);
        let known = &self.output.bodies[callee];
        let arguments = known.parameter_slots.iter().map(|&(at, slot)| self.same_bytes(arguments[at], slot)).collect();
        let results = known.result_slots.iter().map(|slot| self.slot(call, slot.shape.kind)).collect();
        self.push(step.body, call, Operation::Call { call, callee, arguments, results });
    }
}
