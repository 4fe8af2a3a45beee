//! What cannot be differentiated, and how to say so.

use rustc_hash::FxHashSet;

use super::action::{inputs, moves_exponent, nudged, picks_integer};
use super::{Action, Analysis, Channels, WORLD};
use crate::ir::{Function, Op, Value, shortened};
use crate::known::library::Effect;
use crate::known::library::text::reads_floats_in;
use crate::model::{Diagnostic, IN_SIGHT, Kind};
use crate::runtime::REFUSE_IF;

pub fn untyped_copy() -> Diagnostic {
    let cause = "bytes are copied between arguments with shadows, and nothing says whether they are floats";
    Diagnostic::unsupported(cause, "copy them with a loop over their real type")
}

pub fn mixed_bytes() -> Diagnostic {
    let cause = "bytes of an argument with a shadow are moved without a type, and are used as several types";
    Diagnostic::unsupported(cause, "copy the fields one by one, or pass the floats in an array of their own")
}

pub fn unseen_code(instruction: Value) -> Diagnostic {
    if !instruction.is_call() {
        return Diagnostic::unsupported(
            format!("there is no rule for `{}`", shortened(&instruction.to_string())),
            "write it with plain arithmetic",
        );
    }
    if instruction.assembly().is_some() {
        return Diagnostic::unsupported(
            "active data reaches inline assembly",
            "write it in the source language, or with intrinsics",
        );
    }
    let Some(callee) = instruction.callee() else {
        let cause = "active data reaches a call through a pointer, and no function that it could call has a body here";
        return Diagnostic::new(Kind::MissingBody, cause, format!("define the function {IN_SIGHT}"));
    };
    if let Some(refusal) = super::threads::unseen_threads(callee) {
        return refusal;
    }
    let name = callee.source_name();
    if let Some(refusal) = super::mpi::unmodelled(instruction, &name) {
        refusal
    } else if name.starts_with("llvm.") {
        Diagnostic::unsupported(
            format!("there is no rule for the intrinsic `{name}`"),
            "write it with plain arithmetic",
        )
    } else if callee.has_body() && callee.is_interposable() {
        let cause = format!("active data reaches `{name}`, whose body the linker may replace");
        Diagnostic::new(Kind::MissingBody, cause, format!("define it, and not as weak, {IN_SIGHT}"))
    } else if callee.has_body() {
        Diagnostic::unsupported(
            format!("the call of `{name}` does not match its definition"),
            "declare it with its real parameter types",
        )
    } else if let Some(routine) = name.strip_prefix("_FortranA") {
        let cause = format!("active data reaches `{routine}` of flang's runtime, which has no derivative");
        Diagnostic::new(Kind::MissingBody, cause, "write that intrinsic or statement with loops and arithmetic")
    } else {
        let fix = format!("define it {IN_SIGHT}; if it has no derivative, use __adjoin_call_inactive");
        Diagnostic::new(Kind::MissingBody, format!("active data reaches `{name}`, which has no body here"), fix)
    }
}

pub fn hidden_pointer() -> Diagnostic {
    let cause = "a pointer that may lead to an argument with a shadow is rebuilt from an integer that hides it";
    Diagnostic::unsupported(cause, "keep it as a pointer, or as an offset within its own object")
}

/// The constants that some functions use, themselves or through the functions that they name.
pub fn named_by(mut pending: Vec<Value>) -> FxHashSet<Value> {
    let mut found = FxHashSet::default();
    while let Some(value) = pending.pop() {
        let users = value.as_function().map_or(vec![value], Function::instructions);
        let constants = users.into_iter().flat_map(Value::operands).filter(|operand| operand.is_constant());
        pending.extend(constants.filter(|&constant| found.insert(constant)));
    }
    found
}

impl Analysis {
    /// Comes before the other refusals, which a thread library's own code may cause.
    pub(super) fn refuse_other_threads(&self) -> Result<(), Diagnostic> {
        let unknown = self.steps.iter().filter(|step| matches!(step.action, Action::Unknown));
        let mut calls = unknown
            .map(|step| step.instruction)
            .filter(|at| at.callee().is_some_and(crate::known::openmp::is_thread_library));
        calls
            .find(|&call| self.is_given_active_data(call))
            .map_or(Ok(()), |call| Err(self.program.locate(unseen_code(call), call)))
    }

    pub(super) fn refuse_unruled(&self) -> Result<(), Diagnostic> {
        for step in &self.steps {
            let at = step.instruction;
            let is_active = !self.active(at).is_empty();
            let is_active_float = |value: Value| {
                value.op() == Op::BitCast && self.active(value).intersects(Channels::native(value.operand(0)))
            };
            let refusal = match step.action {
                Action::Ruled if let Some(refusal) = self.unservable(at) => refusal,
                Action::Library(Effect::Inspect) if at.callee_name() == REFUSE_IF && at.operand(0).is_constant() => {
                    let cause = at.operand(1).as_text().unwrap_or_default();
                    Diagnostic::unsupported(cause, "write that intrinsic or statement with loops and arithmetic")
                }
                Action::Unruled if is_active => unseen_code(at),
                Action::Unruled
                    if at.ty().is_aggregate() && inputs(at).into_iter().any(|value| self.is_varied(value)) =>
                {
                    unseen_code(at)
                }
                Action::Scramble if picks_integer(at) || moves_exponent(at) || nudged(at).is_some() => continue,
                Action::Scramble if is_active && inputs(at).into_iter().any(is_active_float) => {
                    Diagnostic::unsupported(
                        "integer arithmetic on the bits of an active float is turned back into a float",
                        "use floating-point operations, such as ldexp, frexp or sqrt",
                    )
                }
                Action::Atomic if self.is_active_atomic(at) => Diagnostic::unsupported(
                    "an atomic operation changes active data",
                    "use a plain load and store in the differentiated code",
                ),
                Action::Library(Effect::Bookkeeping { .. }) if self.copies_floats_into_text(at) => {
                    Diagnostic::unsupported(
                        "active floats are copied into a std::string as bytes",
                        "keep the bytes in a std::vector<char>",
                    )
                }
                Action::Library(Effect::Bookkeeping { .. }) if self.reads_over_floats(at) => Diagnostic::unsupported(
                    "input from a stream overwrites an active float",
                    "read into a variable of its own, and assign that",
                ),
                _ => continue,
            };
            return Err(self.program.locate(refusal, at));
        }
        Ok(())
    }

    fn is_active_atomic(&self, atomic: Value) -> bool {
        let operand = atomic.operand(atomic.operand_count() - 1);
        let access = self.points_to.access(atomic.operand(0), self.program.module.stored_size(operand.ty()), 1);
        let picks_bits = atomic.is_atomic_extremum() && self.is_varied(operand);
        let moves_floats = operand.ty().float_kind().is_some() || atomic.is_atomic_exchange() || picks_bits;
        let is_given = operand.ty().float_kind().is_some() && access.objects().any(|object| self.is_given(object));
        // A reference count may seem to share its bytes with part of a double.
        let fits = |held: Channels| held.kinds().any(|kind| kind.width() <= access.size);
        let held =
            access.places.iter().flat_map(|&(object, span)| self.points_to.objects[object].cells.overlapping(span));
        let pointees = held.flat_map(|cell| cell.fact.objects()).chain(self.points_to.objects_of(operand));
        let moves_pointer = access.size >= self.program.module.pointer_bytes()
            && self.leads_to_active_data(pointees.filter(|&object| object != WORLD));
        moves_floats && (moves_pointer || fits(self.varied.of(operand)) || is_given || fits(self.active_at(&access)))
    }

    fn reads_over_floats(&self, call: Value) -> bool {
        let Some(summary) = self.points_to.summary_of(call).filter(|_| reads_floats_in(call)) else { return false };
        let is_active = |pointer| !self.active_at(&self.points_to.access(pointer, 1, 1)).is_empty();
        // The stream or the text comes first.
        summary.written().skip(1).any(|passed| is_active(passed.value))
    }

    fn copies_floats_into_text(&self, call: Value) -> bool {
        let starts_with_float = |pointer: Value| {
            let places = self.points_to.access(pointer, 1, 1).places;
            !places.is_empty()
                && places
                    .iter()
                    .all(|&(object, span)| span.at.exact().is_some() && !self.varied.within(object, span).is_empty())
        };
        let is_string = ["_ZNSt7__cxx1112basic_string", "_ZNSt3__112basic_string"]
            .iter()
            .any(|name| call.callee_name().starts_with(name));
        let takes_bytes = call.callee_name().contains("PKc");
        is_string && takes_bytes && call.arguments().into_iter().skip(1).any(starts_with_float)
    }
}
