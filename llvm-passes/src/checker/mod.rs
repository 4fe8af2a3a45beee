//! The checker: makes a derivative test, as it runs, what the analysis claimed about its function.
//!
//! It shares nothing with the analysis but the prepared program, the user's declarations and the claims in
//! `claims.rs`. It reads opcodes for itself, and follows real addresses where the analysis has sets of objects.
//!
//! Each byte of each value and of memory has a *label*, which says whether it depends on an active input. As in the
//! derivative, a float's dependence is in its last byte. Where dependence meets a value or a write that the analysis
//! calls inactive, it is marked as *dropped* there, and travels on. That alone is no fault, since the data may never
//! matter. The program stops when dropped dependence reaches the result, or memory with a shadow. It also stops at an
//! access that is outside the objects predicted for it.
//!
//! The invariant that keeps it quiet: it follows dependence only along paths that any right analysis must see too.
//! Where it cannot tell, as inside code with no body, it loses the trail rather than guess. It retires
//! once a checkpointed loop is handed to the runtime, since it cannot take its labels back to a snapshot.

mod calls;
mod claims;
mod memory;
mod script;
mod values;

use claims::{Claims, format};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use script::{Order, Script};

use crate::analysis::ruled::Outlines;
use crate::analysis::{Analysis, Goal};
use crate::ir::{Block, Builder, FloatKind, Module, Op, Value, shortened};
use crate::linear::Linearised;
use crate::model::{Activity, Lie};
use crate::prepare::{Body, Program};
use crate::runtime;

/// Added to the formats of a claim about a pointer.
const IS_POINTER: u32 = 64;

/// The labels of one value: a range in its function's frame.
#[derive(Clone, Copy)]
struct Labels {
    start: u32,
    count: u32,
}

/// What all the functions share.
struct Checker<'a> {
    module: Module,
    program: &'a Program,
    outlines: &'a Outlines,
    claims: Claims<'a>,
    script: Script,
    /// The numbers by which the script knows these.
    allocations: IndexSet<Value>,
    globals: IndexSet<Value>,
}

/// Adds the checks to one function.
struct Watcher<'a, 'b> {
    checker: &'b mut Checker<'a>,
    body: &'a Body,
    /// Stands for the runtime's frame, until its size is known.
    frame: Value,
    labels: FxHashMap<Value, Labels>,
    /// For each phi, the labels of the value that is on its way to it.
    arriving: FxHashMap<Value, Labels>,
    label_count: u32,
}

/// Adds the checks to the prepared functions. This comes after the plan, which must not see them.
/// Every function but the root gets one more extra, its caller's frame.
pub fn add_checks(analysis: &Analysis, linearised: &mut Linearised, goal: &Goal, lie: Option<Lie>) {
    let (program, module) = (&analysis.program, analysis.program.module);
    let mut checker = Checker {
        module,
        program,
        outlines: &analysis.outlines,
        claims: Claims::of(analysis, lie),
        script: Script::default(),
        allocations: IndexSet::new(),
        globals: IndexSet::new(),
    };
    let mut instructions = FxHashMap::<Block, Vec<Value>>::default();
    for step in analysis.steps.iter().filter(|step| analysis.outlines.around(step.instruction).is_none()) {
        instructions.entry(step.instruction.block()).or_default().push(step.instruction);
    }
    // The root goes last, since it tells the runtime of the globals that the others name.
    for (index, linear) in linearised.bodies.iter_mut().enumerate().rev() {
        let (body, start) = (&program.bodies[index], linear.prologue_end);
        let [caller, frame] = [(); 2].map(|()| Builder::before(start).placeholder(module.pointer()));
        let (labels, arriving) = Default::default();
        let mut watcher = Watcher { checker: &mut checker, body, frame, labels, arriving, label_count: 0 };
        let parameter_bytes = watcher.begin(start, (index == 0).then_some(goal));
        for &block in &body.cfg.blocks {
            watcher.watch_block(block, &instructions[&block]);
        }
        for extras in linear.calls.values_mut() {
            extras.push(frame);
        }
        let builder = Builder::before(frame);
        let real_frame = if index == 0 {
            watcher.end_root(goal, start);
            let counts = [watcher.label_count as usize, checker.globals.len()].map(|count| module.word(count as u64));
            let [script, sites] = std::mem::take(&mut checker.script).finish(module);
            runtime::call(&builder, "checker_begin", &[linear.tape(), counts[0], script, sites, counts[1]])
        } else {
            watcher.end_callee(parameter_bytes);
            linear.extras.push(caller);
            let counts = [watcher.label_count, parameter_bytes].map(|count| module.word(count.into()));
            runtime::call(&builder, "checker_enter", &[linear.tape(), caller, counts[0], counts[1]])
        };
        frame.set_operand(0, real_frame);
    }
}

/// The byte that holds the sign.
fn last_byte(kind: FloatKind) -> u32 {
    if kind == FloatKind::Extended { 9 } else { kind.width() as u32 - 1 }
}

impl Watcher<'_, '_> {
    fn order(&mut self, order: Order, operands: &[u32]) {
        self.checker.script.add(order, operands);
    }

    /// Runs the orders that have piled up, with up to three integers or pointers.
    fn run(&mut self, builder: &Builder, given: &[Value]) {
        let Some(start) = self.checker.script.end_run() else { return };
        let (module, word) = (builder.module, builder.module.integer(64));
        let mut arguments = vec![self.frame, module.word(start.into())];
        for &value in given {
            arguments.push(if value.ty().is_pointer() { builder.cast(Op::PtrToInt, value, word) } else { value });
        }
        arguments.resize(5, word.zero());
        runtime::call(builder, "checker_run", &arguments);
    }

    fn reserve(&mut self, count: u32) -> Labels {
        self.label_count += count;
        Labels { start: self.label_count - count, count }
    }

    /// None for structs and for integers that are not whole bytes, which hold no float's bits.
    fn byte_count(&self, value: Value) -> u32 {
        let ty = value.ty();
        let has_none = ty.is_aggregate() || ty.integer_bits().is_some_and(|bits| bits % 8 != 0);
        if has_none { 0 } else { self.checker.module.stored_size(ty) as u32 }
    }

    /// Labels that nothing writes, such as a constant's, depend on nothing.
    fn labels(&mut self, value: Value) -> Labels {
        if let Some(&known) = self.labels.get(&value) {
            return known;
        }
        let labels = self.reserve(self.byte_count(value));
        self.labels.insert(value, labels);
        labels
    }

    fn clear(&mut self, labels: Labels) {
        self.order(Order::Clear, &[labels.start, labels.count]);
    }

    fn assign(&mut self, to: Labels, from: Labels) {
        if to.count > 0 && from.count > 0 {
            self.order(Order::Move, &[to.start, from.start, to.count.min(from.count)]);
        }
    }

    fn site(&mut self, value: Value) -> u32 {
        let frame = value.is_instruction().then(|| value.source_frames().into_iter().next()).flatten();
        let name = shortened(frame.as_ref().map_or(&self.body.name, |frame| &frame.function));
        self.checker.script.text(match frame.and_then(|frame| frame.location) {
            Some(location) => format!("{name} at {location}"),
            None => name,
        })
    }

    fn claim(&mut self, value: Value) {
        let Some(&labels) = self.labels.get(&value).filter(|labels| labels.count > 0) else { return };
        if self.body.is_inactive && !value.ty().scalar().is_pointer() {
            return self.clear(labels);
        }
        let formats = self.checker.claims.active(value) | if value.ty().scalar().is_pointer() { IS_POINTER } else { 0 };
        let site = self.site(value);
        self.order(Order::Claim, &[labels.start, labels.count, formats, site]);
    }

    /// Says how many labels the parameters have. Only the root has a goal.
    fn begin(&mut self, before: Value, goal: Option<&Goal>) -> u32 {
        for (index, parameter) in self.body.function.parameters().into_iter().enumerate() {
            let labels = self.labels(parameter);
            if goal.is_some_and(|goal| goal.activities[index] != Activity::Const) {
                match parameter.ty().float_kind() {
                    Some(kind) => {
                        for end in self.last_bytes(parameter, kind) {
                            self.order(Order::Seed, &[end, 1, format(kind)]);
                        }
                    }
                    None => self.order(Order::Seed, &[labels.start, labels.count, 0]),
                }
            }
            self.claim(parameter);
        }
        self.run(&Builder::before(before), &[]);
        self.label_count
    }

    fn end_root(&mut self, goal: &Goal, start: Value) {
        if let Some(result) = self.body.result().filter(|_| goal.active_result) {
            let (labels, site) = (self.labels(result), self.site(result));
            self.order(Order::Output, &[labels.start, labels.count, site]);
            self.run(&Builder::before(self.body.cfg.exit.terminator()), &[]);
        }
        self.announce_globals(&Builder::before(start));
    }

    fn end_callee(&mut self, parameter_bytes: u32) {
        let result = self.body.result().map_or(Labels { start: 0, count: 0 }, |result| self.labels(result));
        let builder = Builder::before(self.body.cfg.exit.terminator());
        let counts = [parameter_bytes, result.start, result.count].map(|count| builder.module.word(count.into()));
        runtime::call(&builder, "checker_leave", &[&[self.frame], &counts[..]].concat());
    }

    fn arriving(&mut self, phi: Value) -> Labels {
        if let Some(&known) = self.arriving.get(&phi) {
            return known;
        }
        let labels = self.reserve(self.byte_count(phi));
        self.arriving.insert(phi, labels);
        labels
    }

    fn watch_block(&mut self, block: Block, instructions: &[Value]) {
        let (&last, rest) = instructions.split_last().expect("a block has a terminator");
        for &instruction in rest {
            self.watch(instruction);
        }
        // A phi with one operand reads it directly, since that may be the result of this block's invoke.
        for next in self.body.cfg.successors(block) {
            for phi in next.phis() {
                if phi.operand_count() > 1 && self.checker.claims.covers(phi) {
                    let (to, from) = (self.arriving(phi), self.labels(phi.incoming_from(block)));
                    self.assign(to, from);
                }
            }
        }
        self.run(&Builder::before(last), &[]);
        if last.op() == Op::Invoke {
            self.watch(last);
            self.run(&Builder::after(last), &[]);
        }
    }

    fn watch(&mut self, instruction: Value) {
        match instruction.op() {
            Op::Alloca => self.watch_variable(instruction),
            Op::Load => self.watch_load(instruction),
            Op::Store => self.watch_store(instruction),
            Op::Call | Op::Invoke => self.watch_call(instruction),
            _ if self.byte_count(instruction) > 0 => self.watch_value(instruction),
            _ => {}
        }
        self.claim(instruction);
    }
}
