//! Device code that cannot be reversed safely.

use super::Subject;
use super::dependence::Divergence;
use super::memory::{Memory, Space};
use super::stand_ins::{is_barrier, is_warp_barrier, nvvm_name};
use crate::analysis::{Action, ObjectId, Origin, Step};
use crate::ir::{FloatKind, Op, Value};
use crate::known::library::Effect;
use crate::linear::{Entry, Operation};
use crate::model::Diagnostic;

/// What CUDA allows a block in variables of constant size.
const MOST_SHARED_BYTES: u64 = 48 << 10;
/// Intrinsics that order threads in ways that have no reverse here.
const ORDERING: [&str; 6] = ["bar", "mbarrier", "membar", "fence", "cp.async", "griddepcontrol"];

/// A cause and its fix.
type CauseAndFix = (&'static str, &'static str);

const HAND_OVER: CauseAndFix = (
    "threads hand data over through a fence, a lock or volatile memory, in an order that cannot be reversed",
    "use __syncthreads, __syncwarp or shuffles, or end the kernel here and start another",
);
const NEEDS_TABLE: CauseAndFix = (
    "the derivative of this memory would need a table on the heap, which device code does not use",
    "keep active floats in arrays of one type: parameters, local arrays or __shared__ arrays",
);

pub fn check(subject: &Subject, memory: &Memory, divergence: &Divergence) -> Result<(), Diagnostic> {
    let (analysis, linear) = (subject.analysis, subject.linear());
    if subject.cfg().blocks.is_empty() {
        return Err(Diagnostic::unsupported("the function never returns", "differentiate one that does"));
    }
    let of_steps = analysis.steps.iter().map(|&step| (step.instruction, of_step(subject, memory, divergence, step)));
    let on_memory = linear.operations().filter(|entry| !matches!(entry.operation, Operation::Combine { .. }));
    let of_entries = on_memory.map(|entry| (subject.origin_of(entry), of_entry(subject, memory, entry)));
    if let Some((at, (cause, fix))) = of_steps.chain(of_entries).find_map(|(at, reason)| Some((at, reason?))) {
        return Err(subject.refuse(at, cause, fix));
    }
    let is_runtime = |name: String| name.starts_with("__adjoin_") && !name.starts_with("__adjoin_model_");
    let mut instructions = subject.cfg().instructions().into_iter();
    if let Some(call) = instructions.find(|call| call.callee().is_some_and(|callee| is_runtime(callee.name()))) {
        return Err(subject.refuse(call, NEEDS_TABLE.0, NEEDS_TABLE.1));
    }

    let is_shared = |object: &ObjectId| memory.space_of(&[*object]) == Space::Shared;
    if let Some(write) = memory.writes().find(|write| !subject.is_kernel() && write.objects.iter().any(is_shared)) {
        let cause = "a device function writes a __shared__ variable, whose shadow only a whole kernel can make";
        return Err(subject.refuse(write.at, cause, "pass the array as a parameter with a shadow"));
    }
    let bytes = |(&stand_in, variable): (&_, &Value)| {
        let copies = if analysis.needs_shadow(stand_in) { 2 } else { 1 };
        copies * analysis.program.module.size(variable.content_type())
    };
    let total: u64 = subject.stand_ins.shared.iter().map(bytes).sum();
    match memory.touches.iter().find(|touch| touch.space == Space::Shared) {
        Some(first) if total > MOST_SHARED_BYTES => {
            let cause = format!("with their shadows, the shared arrays take {total} bytes, and a block has 48 KiB");
            Err(subject.refuse(first.at, &cause, "use smaller tiles"))
        }
        _ => Ok(()),
    }
}

fn of_step(subject: &Subject, memory: &Memory, divergence: &Divergence, step: Step) -> Option<CauseAndFix> {
    let at = step.instruction;
    let orders = nvvm_name(at).is_some_and(|name| ORDERING.iter().any(|prefix| name.starts_with(prefix)));
    let is_in_entry = at.block() == subject.function().entry();
    Some(match step.action {
        Action::Stack if !is_in_entry || !at.operand(0).is_constant() => {
            ("a local array has a size that is not known until run time", "use an array of constant size")
        }
        _ if subject.linearised.mirrors.contains_key(&at) => {
            ("a pointer to active data is stored in memory", "keep the pointer in a variable, or store an index")
        }
        _ if !subject.is_active() => return None,
        _ if is_barrier(at) && divergence.all.blocks.contains(&at.block()) => (
            "some threads of a block may skip this barrier, so its reverse would not order them",
            "let every thread reach it: guard the work before and after it, and do not return early",
        ),
        _ if is_barrier(at) || is_warp_barrier(at) => return None,
        _ if orders || at.op() == Op::Fence => HAND_OVER,
        Action::Atomic if at.is_atomic_exchange() => HAND_OVER,
        Action::Load | Action::Store if !at.is_plain_access() && may_signal(memory, at) => HAND_OVER,
        Action::Unknown if at.is_call() && at.assembly().is_some() => {
            ("inline PTX may use memory or wait for other threads", "use the intrinsic for that instruction")
        }
        Action::Library(Effect::Allocate { .. } | Effect::Free) => {
            ("the code uses the heap, which a gradient on the device does not", "use an array of constant size")
        }
        _ if subject.stand_ins.shuffles.contains_key(&at) && subject.analysis.needs_shadow(at) => {
            ("a pointer to active data is shuffled between threads", "shuffle an index")
        }
        _ => return None,
    })
}

/// Whether an access is to memory that other threads see, and that this code writes.
fn may_signal(memory: &Memory, at: Value) -> bool {
    let mut own = memory.touches.iter().filter(|touch| touch.at == at && touch.space != Space::Local);
    own.any(|touch| memory.writes().any(|write| write.objects.iter().any(|object| touch.objects.contains(object))))
}

fn of_entry(subject: &Subject, memory: &Memory, entry: &Entry) -> Option<CauseAndFix> {
    let (kind, target, source) = match &entry.operation {
        Operation::Load { result, place } => (result.shape.kind, None, Some(place)),
        Operation::Store { shape, place, .. } => (shape.kind, Some(place), None),
        Operation::Block { kind, target, source, .. } => (*kind, Some(target), source.as_ref()),
        _ => return Some(NEEDS_TABLE),
    };
    let places = || target.into_iter().chain(source);
    let origin = |&object: &ObjectId| subject.analysis.points_to.origin(object);
    let is_summed = |object: &ObjectId| {
        let sums = memory.writes().filter(|write| subject.stand_ins.sums.contains_key(&write.at));
        memory.space_of(&[*object]) == Space::Global && sums.into_iter().any(|sum| sum.objects.contains(object))
    };
    let is_variable =
        |object| matches!(origin(object), Origin::Global(_)) && subject.analysis.holds_derivatives(*object);
    Some(if places().flat_map(|place| &place.objects).any(is_variable) {
        ("active data is kept in a global variable", "pass the memory as a parameter, with a shadow")
    } else if places().any(|place| place.primal.is_some()) {
        NEEDS_TABLE
    } else if !matches!(kind, FloatKind::Float | FloatKind::Double) {
        ("active data in device memory is neither float nor double", "store it as float")
    } else if source.is_some_and(|source| source.objects.iter().any(is_summed)) {
        (
            "the kernel reads an array that it also adds to atomically, and nothing orders its blocks",
            "read the sum in a later kernel, or pass the input as a parameter of its own",
        )
    } else {
        return None;
    })
}
