//! The entry points of split mode.

use super::replace::{Passing, call_instead};
use crate::emit::call_reverse_half;
use crate::ir::{Builder, Function, Value};
use crate::known::requests::Half;
use crate::known::requests::call::Call;
use crate::known::requests::markers::Marker;
use crate::known::requests::values::{can_become, converted, deliver, operands_after_function};
use crate::known::supplied::call_as_declared;
use crate::model::layout::{
    Purpose, {self},
};
use crate::model::{Activity, Diagnostic, Mode, Options};

/// A tape that the caller holds is the address of ours.
pub const HANDLE_BYTES: i64 = 8;

/// What a call of a half gives beside the usual arguments.
pub struct Split {
    pub half: Half,
    /// The caller's memory for the handle.
    buffer: Option<Value>,
    /// Whether the function's last parameter stands for a pointer that it returns.
    returns_shadow: bool,
    /// The rest are the reverse half's.
    handle: Option<Value>,
    seed: Option<Value>,
    keeps_tape: bool,
}

/// A function that stores the other's result through a last parameter, so that the result can have a shadow.
fn storing_result(function: Function) -> Function {
    let (module, name) = (function.module(), format!("{}.storing", function.name()));
    module.function(&name).unwrap_or_else(|| {
        let types = [function.signature().parameters(), vec![module.pointer()]].concat();
        let storing = module.add_internal(&name, module.void().function(&types));
        storing.copy_target_from(function);
        let (builder, mut given) = (Builder::at_end(storing.add_block("")), storing.parameters());
        let place = given.pop().expect("it was declared");
        for index in 0..given.len() {
            storing.value().copy_convention(Some(index), function, Some(index));
        }
        builder.store(call_as_declared(&builder, function, &given), place);
        builder.finish(None);
        storing
    })
}

impl Split {
    pub fn read(call: Value, function: Function, half: Half, options: Options) -> Result<(Call, Self), Diagnostic> {
        let (mut rest, mut tape, mut is_allocated, mut keeps_tape) = (Vec::new(), None, false, false);
        let mut operands = operands_after_function(call).into_iter();
        while let Some((position, operand)) = operands.next() {
            let mut next = || operands.next().map(|(_, operand)| operand);
            match Marker::of(operand) {
                Some(Marker::Allocated) => {
                    let bytes = next().filter(|bytes| bytes.ty().is_integer());
                    if bytes.is_none_or(|bytes| bytes.as_integer().is_some_and(|bytes| bytes < HANDLE_BYTES)) {
                        let cause = format!("the tape needs {HANDLE_BYTES} bytes, and `allocated` gives fewer");
                        return Err(Diagnostic::bad_request(cause, "reserve as many as __adjoin_augmentsize returns"));
                    }
                    is_allocated = true;
                }
                Some(Marker::Tape) => tape = next(),
                Some(Marker::NoFree) => keeps_tape = true,
                _ => rest.push((position, operand)),
            }
        }
        let mut last_value =
            || rest.iter().rposition(|&(_, operand)| Marker::of(operand).is_none()).map(|at| rest.remove(at).1);
        let needs_tape = half == Half::Reverse || is_allocated;
        let tape = tape.or_else(|| needs_tape.then(&mut last_value).flatten());
        if tape.is_some_and(|tape| tape.ty().is_pointer()) != needs_tape {
            let fix = "pass it last to the reverse half, or to both halves after the markers `allocated` and `tape`";
            return Err(Diagnostic::bad_request("the tape is missing, or is in the wrong place", fix));
        }
        let result = function.signature().result();
        let is_active =
            !call.arguments().into_iter().any(|operand| Marker::of(operand) == Some(Marker::ActiveResult(false)));
        let is_seeded = half == Half::Reverse && result.float_kind().is_some() && is_active;
        let seed = is_seeded.then(last_value).flatten().filter(|&seed| can_become(seed, result));
        if is_seeded && seed.is_none() {
            return Err(Diagnostic::bad_request(
                "the reverse half is given no seed",
                "pass the result's adjoint before the tape",
            ));
        }
        let returns_shadow = result.is_pointer() && is_active;
        // Stand-ins for the places of the result and of its shadow.
        rest.extend([(0, function.module().pointer().zero()); 2].into_iter().filter(|_| returns_shadow));
        let function = if returns_shadow { storing_result(function) } else { function };
        let call = Call::read_operands(call, rest, function, Mode::Reverse, options)?;
        if call.arguments.iter().any(|argument| {
            argument.returned_as.is_some() || (argument.activity == Activity::Dup && !argument.value.ty().is_pointer())
        }) {
            let cause = "in split mode, only floats can be out, and only pointers can be dup";
            return Err(Diagnostic::unsupported(cause, "pass a pointer and its shadow"));
        }
        let (buffer, handle) = if is_allocated { (tape, None) } else { (None, tape) };
        Ok((call, Self { half, buffer, returns_shadow, handle, seed, keeps_tape }))
    }

    pub fn replace_with_forward_half(&self, call: &Call, half: Function) {
        let (old, pointer, purposes) = (call.call, half.module().pointer(), layout::forward_half(&call.request()));
        let mut passing = Passing::before(call, old);
        let slot = self.buffer.unwrap_or_else(|| passing.builder.variable(pointer));
        let (mut arguments, mut places) = (Vec::new(), Vec::new());
        for &purpose in &purposes {
            arguments.push(match purpose {
                Purpose::Handle => slot,
                Purpose::Primal(index) | Purpose::Shadow(index, _) if self.is_result(call, index) => {
                    *places.push_mut(passing.builder.variable(pointer))
                }
                _ => passing.argument(purpose),
            });
        }
        let result = call_instead(call, half, &purposes, &arguments);
        let builder = Builder::after(old);
        let mut parts = Vec::from_iter(self.buffer.is_none().then(|| builder.load(pointer, slot)));
        parts.extend((!result.ty().is_void()).then_some(result));
        parts.extend(places.into_iter().map(|place| builder.load(pointer, place)));
        deliver(&builder, old, &parts);
    }

    /// Whether a parameter stands for the pointer that the function returns.
    fn is_result(&self, call: &Call, index: usize) -> bool {
        self.returns_shadow && index == call.arguments.len() - 1
    }

    pub fn replace_with_reverse_half(&self, call: &Call) {
        let (old, function, request) = (call.call.into_call(), call.function, call.request());
        let (mut passing, module) = (Passing::before(call, old), function.module());
        let purposes = layout::reverse_half(&request, self.seed.is_some());
        let mut arguments = Vec::new();
        for &purpose in &purposes {
            arguments.push(match (purpose, self.buffer, self.seed) {
                (Purpose::Handle, Some(buffer), _) => passing.builder.load_aligned(module.pointer(), buffer, 1),
                (Purpose::Handle, ..) => self.handle.expect("a reverse half has a tape"),
                (Purpose::KeepsTape, ..) => module.word(self.keeps_tape.into()),
                (Purpose::Result(_), _, Some(seed)) => converted(&passing.builder, seed, function.signature().result()),
                _ => passing.argument(purpose),
            });
        }
        call_reverse_half(&passing.builder, (function, &request), &purposes, &arguments);
        deliver(&passing.builder, old, &passing.results(&passing.builder));
    }
}
