//! Calls of supplied sweeps.

use super::signatures::Edits;
use crate::analysis::Analysis;
use crate::api::Mode;
use crate::ir::{Builder, Value};
use crate::linear::{Derivative, Linearised, Operation, RuledCall, Slot};
use crate::plan::Plan;
use crate::runtime;

/// The arguments of a sweep that come from the call's own, and what must be done once it has run.
pub struct Passed {
    pub arguments: Vec<Value>,
    /// Each float with a derivative, and the variable that holds it. The result is last.
    pub variables: Vec<(Slot, Value)>,
    /// The arguments for the runtime's `take_back`.
    loans: Vec<Vec<Value>>,
}

impl Passed {
    /// `find` gives a value of the forward sweep where the builder is, and `initial` a variable's contents.
    pub fn of(
        call: &RuledCall,
        (builder, mode, tape): (&Builder, Mode, Value),
        find: &mut dyn FnMut(Value) -> Value,
        initial: &dyn Fn(Slot) -> Value,
    ) -> Self {
        let mut passed = Self { arguments: Vec::new(), variables: Vec::new(), loans: Vec::new() };
        let own = call.arguments.iter().map(|&(argument, derivative)| (Some(argument), derivative));
        for (argument, derivative) in own.chain([(None, call.result)]) {
            let argument = argument.map(&mut *find);
            let derivative = derivative.map(|derivative| match derivative {
                Derivative::Shadow(shadow) => find(shadow),
                Derivative::Lent { shadow, .. } if call.outline.rule.lingers => find(shadow),
                Derivative::Value(slot) => {
                    let variable = builder.variable(slot.shape.ty);
                    builder.store(initial(slot), variable);
                    passed.variables.push((slot, variable));
                    variable
                }
                Derivative::Lent { shadow, bytes, kind, is_written } => {
                    let how = [kind as u64, (mode == Mode::Reverse).into(), is_written.into()];
                    let mut loan = vec![find(tape), find(shadow), argument.expect("it is a pointer"), find(bytes)];
                    loan.extend(how.map(|number| builder.module.word(number)));
                    let lent = runtime::call(builder, "lend", &loan);
                    passed.loans.push([loan, vec![lent]].concat());
                    lent
                }
            });
            passed.arguments.extend(argument.into_iter().chain(derivative));
        }
        passed
    }

    pub fn end_loans(&self, builder: &Builder) {
        self.loans.iter().for_each(|loan| _ = runtime::call(builder, "take_back", loan));
    }
}

/// The augmented function learns only which derivatives there are, so any address will do for most.
fn augmented_arguments(call: &RuledCall, tape: Value, plan: &Plan) -> Vec<Value> {
    let builder = Builder::before(call.outline.call);
    let record = call.record.expect("reverse mode has a record").operand(0);
    let address = |derivative| match derivative {
        Derivative::Shadow(shadow) => shadow,
        Derivative::Lent { shadow, .. } if call.outline.rule.lingers => shadow,
        _ => record,
    };
    let lasting = builder.module.word(plan.lasting.get(&call.outline.call).copied().unwrap_or(0));
    let own = call.arguments.iter().flat_map(|&(argument, derivative)| [Some(argument), derivative.map(address)]);
    [tape, record, lasting].into_iter().chain(own.flatten()).chain(call.result.map(address)).collect()
}

/// Puts the forward sweeps in place of the calls, and drops the ghosts. No block may be edited after this.
pub fn emit(analysis: &Analysis, linearised: &Linearised, plan: Option<&Plan>, edits: &mut Edits) {
    for outline in analysis.outlines.iter() {
        edits.replacements.extend(outline.added.iter().rev().map(|&ghost| (ghost, ghost)));
    }
    for linear in &linearised.bodies {
        for entry in linear.operations() {
            let Operation::Ruled(call) = &entry.operation else { continue };
            let (old, forward) = (call.outline.call, call.outline.rule.forward);
            let mut arguments = match plan {
                Some(plan) => augmented_arguments(call, linear.tape(), plan),
                None => edits.arguments.remove(&old).expect("the tangent sweep made them"),
            };
            if !forward.parameters()[0].is_used() {
                arguments[0] = analysis.program.module.pointer().zero();
            }
            let new = old.call_like(forward, &arguments);
            edits.replacements.push((old, new));
        }
    }
}
