//! Device code that cannot be reversed safely.

use super::Subject;
use super::dependence::Divergence;
use super::memory::{DeviceAccess, Memory, Space};
use super::stand_ins::{is_barrier, is_warp_barrier, nvvm_name};
use crate::analysis::{Action, ObjectId, Origin, Step};
use crate::ir::{Op, Value};
use crate::known::library::Effect;
use crate::linear::{Entry, Operation, Place};
use crate::model::{Diagnostic, Mode};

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
    Ok(())
}

fn of_step(subject: &Subject, memory: &Memory, divergence: &Divergence, step: Step) -> Option<CauseAndFix> {
    let at = step.instruction;
    let orders = nvvm_name(at).is_some_and(|name| ORDERING.iter().any(|prefix| name.starts_with(prefix)));
    let is_in_entry = at.block() == subject.function().entry();
    Some(match step.action {
        Action::Stack if !is_in_entry || !at.operand(0).is_constant() => {
            ("a local array has a size that is not known until run time", "use an array of constant size")
        }
        _ if subject.linearised.mirrors.contains_key(&at) && !is_stored_once(subject, memory, at) => (
            "a pointer to active data is stored in a loop, after one, or in memory that other threads see",
            "store it in a local array before the loops, or store an index",
        ),
        _ if !subject.is_active() => return None,
        _ if is_barrier(at) && subject.mode() == Mode::Reverse && divergence.all.blocks.contains(&at.block()) => (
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

/// Whether an access copies from a struct that is passed by value, which says its alignment itself.
fn is_in_aligned_copy(subject: &Subject, access: Value) -> bool {
    let (original, module) = (subject.interface.original, subject.analysis.program.module);
    let parameter = access.accessed_address().underlying_object().as_parameter();
    let copied = parameter.and_then(|(_, at)| original.parameter_type_attribute(at, "byval"));
    copied.is_some_and(|ty| {
        module.leaves(ty).into_iter().all(|(offset, leaf)| offset.is_multiple_of(module.alignment(leaf)))
    })
}

/// Whether the replays of loops find the shadow of a stored pointer as the first run did.
fn is_stored_once(subject: &Subject, memory: &Memory, store: Value) -> bool {
    let is_replayed =
        |touch: &DeviceAccess| subject.mode() == Mode::Reverse && subject.cfg().scope_of(touch.at).is_some();
    memory.writes().filter(|write| write.at == store).all(|write| {
        let mut earlier =
            memory.touches.iter().filter(|other| other.order <= write.order && other.shares_object(write));
        write.space == Space::Local && !earlier.any(is_replayed)
    })
}

/// The thread that wins an extremum is known by the value that is there when all have had their turn.
fn of_extremum(subject: &Subject, memory: &Memory, at: Value) -> Option<CauseAndFix> {
    let own = memory.writes().find(|write| write.at == at && subject.stand_ins.is_extremum(at))?;
    let is_replaced =
        memory.overwrites(own).any(|write| write.shares_object(own) && !subject.stand_ins.is_extremum(write.at));
    let cause = if subject.mode() == Mode::Forward || !subject.is_kernel() {
        "an atomic maximum or minimum has a derivative only in the reverse mode of a whole kernel"
    } else if is_replaced {
        "the result of this atomic maximum or minimum is overwritten, which hides the thread that won"
    } else {
        return None;
    };
    Some((cause, "find it with shuffles or in shared memory, as a sum is reduced"))
}

/// Whether an access is to memory that other threads see, and that this code writes.
fn may_signal(memory: &Memory, at: Value) -> bool {
    let mut own = memory.touches.iter().filter(|touch| touch.at == at && touch.space != Space::Local);
    own.any(|touch| memory.writes().any(|write| write.shares_object(touch)))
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
        let sums = memory.writes().filter(|write| subject.stand_ins.updates.contains_key(&write.at));
        memory.space_of(&[*object]) == Space::Global && sums.into_iter().any(|sum| sum.objects.contains(object))
    };
    let is_variable =
        |object: &ObjectId| matches!(origin(object), Origin::Global(_)) && subject.analysis.holds_derivatives(*object);
    let is_partly_variable = |place: &Place| {
        let is_any_variable = |object: &ObjectId| matches!(origin(object), Origin::Global(_));
        place.objects.iter().any(is_variable) && !place.objects.iter().all(is_any_variable)
    };
    let at = subject.origin_of(entry);
    Some(if subject.mode() == Mode::Forward && places().flat_map(|place| &place.objects).any(is_variable) {
        (
            "forward mode cannot keep active data in a __device__ variable",
            "pass the memory as a parameter, with a shadow",
        )
    } else if places().any(|place| place.primal.is_some()) || target.is_some_and(is_partly_variable) {
        NEEDS_TABLE
    } else if kind.width() > 8 {
        ("active data in device memory is wider than a double", "store it as double")
    } else if matches!(at.op(), Op::Load | Op::Store)
        && at.alignment() < kind.width()
        && !is_in_aligned_copy(subject, at)
    {
        ("an active float may be at an address that is no multiple of its size", "do not pack the struct that holds it")
    } else if source.is_some_and(|source| source.objects.iter().any(is_summed)) {
        (
            "the kernel reads an array that it also adds to atomically, and nothing orders its blocks",
            "read the sum in a later kernel, or pass the input as a parameter of its own",
        )
    } else {
        return of_extremum(subject, memory, at);
    })
}
