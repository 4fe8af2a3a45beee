//! Checkpoints the calls of a recursive function. Each sweep starts with a test:
//!
//! ```text
//! forward(inputs):  if the tape is past its limit { skip_call; r = untaped(inputs); end_skipped_call; return r }
//! reverse(inputs):  if this call was skipped { replay_call; r = reverse(inputs); end_replayed_call; return r }
//! ```

use indexmap::IndexSet;

use crate::ir::cloning::function_like;
use crate::ir::{Builder, Function, Op, Value};
use crate::linear::{FRAME, TAPE};
use crate::runtime;

pub struct Recursion {
    pub forward: Function,
    pub untaped: Function,
    pub reverse: Function,
    /// The position of the tape among the forward sweep's parameters.
    pub tape: usize,
}

/// Makes a function return what `instead` builds, if the runtime's `test` holds.
fn divert(function: Function, test: &str, arguments: &[Value], instead: impl FnOnce(&Builder) -> Value) {
    let is_variable = |at: &Value| at.op() == Op::Alloca && at.operand(0).is_constant();
    let (variables, others): (Vec<_>, Vec<_>) = function.entry().instructions().into_iter().partition(is_variable);
    for variable in variables {
        variable.move_before(others[0]);
    }
    let builder = Builder::before(others[0]);
    let end = others[0].insert_if(builder.is_nonzero(runtime::call(&builder, test, arguments)));
    let builder = Builder::before(end);
    let result = instead(&builder);
    builder.finish((!result.ty().is_void()).then_some(result));
    end.erase();
}

impl Recursion {
    /// `taken` says which of the forward sweep's parameters the reverse has. `describe` is given the function that
    /// replays a call, which this also returns.
    pub fn add_tests(
        &self,
        taken: &IndexSet<usize>,
        is_inside: &dyn Fn(Function) -> bool,
        describe: &dyn Fn(&Builder, Function) -> Value,
    ) -> Function {
        let (parameters, places) = (self.forward.parameters(), [self.tape, self.tape - TAPE + FRAME]);
        for call in self.forward.calls().into_iter().filter(|call| !is_inside(call.block().function())) {
            runtime::call(&Builder::before(call), "enter_recursion", &[call.operand(self.tape as u32)]);
        }
        let (record, [tape, frame]) = (self.record(), places.map(|at| parameters[at]));
        divert(self.forward, "is_call_skipped", &[tape], |builder| {
            runtime::call(
                builder,
                "skip_call",
                &[tape, describe(builder, record), builder.spill_all(&parameters), frame],
            );
            let result = builder.call(self.untaped, &parameters);
            runtime::call(builder, "end_skipped_call", &[tape]);
            result
        });
        let parameters = self.reverse.parameters();
        let [tape, frame] = places.map(|at| parameters[taken.get_index_of(&at).expect("the plan gave it both")]);
        divert(self.reverse, "was_call_skipped", &[tape, frame], |builder| {
            runtime::call(builder, "replay_call", &[tape]);
            let result = builder.call(self.reverse, &parameters);
            runtime::call(builder, "end_replayed_call", &[tape]);
            result
        });
        record
    }

    /// It has the signature of the runtime's `Step`.
    fn record(&self) -> Function {
        let module = self.forward.module();
        let (pointer, word, flag) = (module.pointer(), module.integer(64), module.integer(32));
        let function = function_like(self.forward, "record", flag.function(&[pointer, pointer, word, word]));
        let builder = Builder::at_end(function.add_block("entry"));
        let inputs = builder.load_all(module.structure_for(&self.forward.parameters()), function.parameters()[0]);
        builder.call(self.forward, &inputs);
        builder.finish(Some(flag.integer(1)));
        function
    }
}
