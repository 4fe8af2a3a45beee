//! Writes the gradient of device code. Nothing is decided here.
//!
//! Each value has one variable, which holds what the latest run or replay of its instruction gave,
//! and each derivative has another. LLVM then makes registers of them, and drops what is never read.

mod adjoints;
mod entry;
mod forward;
mod launch;
mod loops;
mod peers;
mod prefetch;
mod reverse;
mod shared;
mod tangents;
mod workspace;

use rustc_hash::FxHashMap;
pub use workspace::WORKSPACE;

use super::Subject;
use super::dependence::Divergence;
use super::ownership::Ownership;
use super::schedule::DevicePlan;
use crate::analysis::ObjectId;
use crate::ir::{Block, Builder, Function, IntTest, Module, Op, Type, Value};
use crate::linear::Slot;
use crate::prepare::LoopId;
use crate::runtime;

/// The most threads of a block, and their exact number.
const LAUNCH_BOUNDS: [&str; 2] = ["nvvm.maxntid", "nvvm.reqntid"];

/// What a variable of the generated function is for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Variable {
    Value(Value),
    /// An adjoint, or in forward mode a tangent.
    Derivative(Slot),
    /// The predecessor that a block was entered from.
    CameFrom(Block),
    /// The block in which the replayed iteration ended.
    EndedIn(LoopId),
    /// The number of the loop's last iteration, which then counts down.
    Iteration(LoopId),
    /// The slot of the latest snapshot.
    Top(LoopId),
    /// The iteration at which the first run takes its next snapshot.
    NextSnapshot(LoopId),
    /// Whether a postponed store is due.
    IsDue(Value),
    /// The next entry of the record.
    Cursor,
    HasMetBarrier,
    /// Whether the thread has done anything that others wait for.
    TakesPart,
    /// The entry of one snapshot array: for a phi or a variable, for the record's cursor, or for the iterations.
    Snapshots(LoopId, Option<Value>),
    Positions(LoopId),
    /// What a variable held when the loop began.
    AtEntry(LoopId, Value),
    /// Where the record is, and how many entries there is room for.
    Record,
    Capacity,
}

struct Emitter<'a> {
    subject: &'a Subject<'a>,
    plan: &'a DevicePlan,
    ownership: &'a Ownership<'a>,
    divergence: &'a Divergence,
    module: Module,
    function: Function,
    /// At the end of the block that is being written.
    builder: Builder,
    /// The jump that ends the entry block.
    start: Value,
    /// Values that are the same throughout: parameters and addresses of variables.
    fixed: FxHashMap<Value, Value>,
    variables: FxHashMap<Variable, Value>,
    /// For the adds to an object, or with `true` the takes from it, whether this launch lets them be plain.
    is_owned: FxHashMap<(ObjectId, bool), Value>,
    /// For each parameter, its shadow or else itself.
    shadows: Vec<Value>,
    held: Vec<peers::HeldAdds>,
    /// Whether anything so far is in the workspace.
    has_reserved: bool,
}

/// `fallback` is for a launch that fails the tests of `plan`.
pub(super) fn emit(
    subject: &Subject,
    plan: &DevicePlan,
    fallback: Option<&DevicePlan>,
    ownership: &Ownership,
    divergence: &Divergence,
) -> Function {
    let place =
        |at: Value| at.source_frames().into_iter().rev().find_map(|frame| frame.location).map(|at| format!("{at}: "));
    let places: Vec<_> = ownership.extrema.iter().map(|&(at, _)| place(at).unwrap_or_default()).collect();
    subject.function().strip_debug_info();

    let function = subject.interface.declare();
    for name in ["convergent", "nounwind"] {
        function.add_attribute(name);
    }
    if subject.is_kernel() {
        function.make_kernel();
        bound_launch(function);
    }
    let [entry, body] = ["entry", "start"].map(|name| function.add_block(name));
    let (start, builder) = (Builder::at_end(entry).jump(body), Builder::at_end(body));
    let (module, (fixed, variables, is_owned, shadows, held)) = (function.module(), Default::default());
    Emitter {
        subject,
        plan,
        ownership,
        divergence,
        module,
        function,
        builder,
        start,
        fixed,
        variables,
        is_owned,
        shadows,
        held,
        has_reserved: false,
    }
    .run(fallback, &places);
    function
}

/// A gradient may need more registers than a large block can have, so ptxas must leave room for the largest.
fn bound_launch(gradient: Function) {
    if LAUNCH_BOUNDS.iter().all(|key| gradient.text_attribute(key).is_none()) {
        gradient.set_text_attribute(LAUNCH_BOUNDS[0], "1024");
        // Otherwise it leaves room for two such blocks, and spills.
        gradient.set_text_attribute("nvvm.minctasm", "1");
    }
}

impl Emitter<'_> {
    fn block(&self) -> Block {
        self.function.add_block("")
    }

    /// Blocks are laid out in the order in which they are written, which is the order in which they run.
    fn enter(&self, block: Block) {
        block.move_to_end();
        self.builder.move_to_end(block);
    }

    /// Ends the present block with a jump to `next`, and goes on there.
    fn fall_into(&self, next: Block) {
        self.builder.jump(next);
        self.enter(next);
    }

    fn when(&mut self, condition: Option<Value>, act: impl FnOnce(&mut Self)) {
        let Some(condition) = condition else { return act(self) };
        let (then, after) = (self.block(), self.block());
        self.builder.branch(condition, then, after);
        self.enter(then);
        act(self);
        self.fall_into(after);
    }

    /// Scalars start as zero, apart from those that are always written before they are read.
    fn variable(&mut self, purpose: Variable, ty: Type) -> Value {
        *self.variables.entry(purpose).or_insert_with(|| {
            let builder = Builder::before(self.start);
            let variable = builder.variable(ty);
            let is_flag = matches!(purpose, Variable::IsDue(_) | Variable::HasMetBarrier | Variable::TakesPart);
            if is_flag || matches!(purpose, Variable::Derivative(_) | Variable::Cursor) {
                builder.store(ty.zero(), variable);
            }
            variable
        })
    }

    fn read(&mut self, purpose: Variable, ty: Type) -> Value {
        let variable = self.variable(purpose, ty);
        self.builder.load(ty, variable)
    }

    fn write(&mut self, purpose: Variable, value: Value) {
        let variable = self.variable(purpose, value.ty());
        self.builder.store(value, variable);
    }

    /// What a value of the original is at this point.
    fn value(&mut self, value: Value) -> Value {
        match self.fixed.get(&value) {
            Some(&fixed) => fixed,
            None if value.is_local() => self.read(Variable::Value(value), value.ty()),
            None => value,
        }
    }

    fn copy(&mut self, instruction: Value) -> Value {
        let operands: Vec<_> = instruction.operands().map(|operand| self.value(operand)).collect();
        self.builder.copy_with(instruction, &operands)
    }

    fn number(&self, number: usize) -> Value {
        self.module.integer(32).integer(number as i64)
    }

    fn flag(&self, holds: bool) -> Value {
        self.module.integer(1).integer(holds.into())
    }

    fn plus(&self, value: Value, step: i64) -> Value {
        self.builder.binary(Op::Add, value, value.ty().integer(step))
    }

    fn is_below(&self, value: Value, limit: u64) -> Value {
        self.builder.compare(IntTest::LLVMIntULT, value, value.ty().integer(limit as i64))
    }

    /// A pointer into any address space, as a generic one.
    fn generic(&self, pointer: Value) -> Value {
        self.builder.cast(Op::AddrSpaceCast, pointer, self.module.pointer())
    }

    fn call(&self, name: &str, arguments: &[Value]) -> Value {
        self.builder.call(runtime::device_function(self.module, name), arguments)
    }

    fn intrinsic(&self, name: &str, arguments: &[Value]) -> Value {
        self.builder.call(self.module.intrinsic(&format!("llvm.nvvm.{name}"), &[]), arguments)
    }

    fn register(&self, name: &str) -> Value {
        let name = format!("read.ptx.sreg.{name}");
        self.builder.resize_unsigned(self.intrinsic(&name, &[]), self.module.integer(64))
    }

    fn barrier(&self) {
        self.intrinsic("barrier.cta.sync.aligned.all", &[self.number(0)]);
    }

    fn stop_unless(&mut self, condition: Value, message: &str) {
        let fails = self.builder.not(condition);
        self.when(Some(fails), |this| _ = this.call("stop", &[this.module.add_bytes(message.as_bytes())]));
    }
}
