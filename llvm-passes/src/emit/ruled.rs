//! Calls of supplied sweeps.

use super::signatures::Edits;
use crate::analysis::Analysis;
use crate::ir::{Builder, Value};
use crate::linear::{Derivative, Linearised, Operation, RuledCall, Slot, Width, side_table};
use crate::model::Mode;
use crate::plan::Plan;
use crate::runtime;

/// The arguments of a sweep that come from the call's own, and what must be done once it has run.
pub struct SweepArguments {
    pub arguments: Vec<Value>,
    /// Each float with a derivative, and the variable that holds it. The result is last.
    pub variables: Vec<(Slot, Value)>,
    /// The arguments for the runtime's `take_back`.
    loans: Vec<Vec<Value>>,
}

impl SweepArguments {
    /// `find` gives a value of the forward sweep where the builder is, and `initial` a variable's contents.
    pub fn of(
        (direction, call): (u32, &RuledCall),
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
                    let variable = builder.spill(Width::unpack(builder, initial(slot), direction, slot.value.ty()));
                    passed.variables.push((slot, variable));
                    variable
                }
                Derivative::Lent { shadow, bytes, kind, is_written } => {
                    let how = [kind as u64, (mode == Mode::Reverse).into(), is_written.into()];
                    let mut loan = vec![
                        side_table(builder, find(tape), direction),
                        find(shadow),
                        argument.expect("it is a pointer"),
                        find(bytes),
                    ];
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
        for loan in self.loans.iter() {
            runtime::call(builder, "take_back", loan);
        }
    }

    /// What the sweeps of all the directions have left in the variables.
    pub fn derivatives(all: &[Self], builder: &Builder) -> Vec<(Slot, Value)> {
        let gathered = |(index, &(slot, _)): (usize, &(Slot, Value))| {
            let parts: Vec<_> =
                all.iter().map(|passed| builder.load(slot.value.ty(), passed.variables[index].1)).collect();
            (slot, if let [only] = parts[..] { only } else { Width(all.len() as u32).pack(builder, &parts) })
        };
        all[0].variables.iter().enumerate().map(gathered).collect()
    }
}

/// Runs the forward sweep of each further direction after the call, from the memory that the call started with.
fn repeat(call: &RuledCall, arguments: Vec<Vec<Value>>) {
    let (outline, before, after) =
        (&call.outline, Builder::before(call.outline.call), Builder::after(call.outline.call));
    let written = outline.ghosts.iter().filter_map(|ghost| ghost.store).map(|store| outline.extent_of(store));
    let saved: Vec<_> =
        written.map(|(start, bytes)| [start, runtime::call(&before, "duplicate", &[start, bytes]), bytes]).collect();
    for arguments in arguments {
        for &[start, copy, bytes] in saved.iter() {
            after.copy_bytes(start, copy, bytes);
        }
        after.call(outline.rule.forward, &arguments);
    }
    for &[_, copy, _] in saved.iter() {
        runtime::call(&after, "discard", &[copy]);
    }
}

/// The augmented function learns only which derivatives there are, so any address will do for most.
fn augmented_arguments(call: &RuledCall, plan: &Plan) -> Vec<Value> {
    let builder = Builder::before(call.outline.call);
    let record = call.record.expect("reverse mode has a record").operand(0);
    let address = |derivative| match derivative {
        Derivative::Shadow(shadow) => shadow,
        Derivative::Lent { shadow, .. } if call.outline.rule.lingers => shadow,
        _ => record,
    };
    let lasting = builder.module.word(plan.lasting.get(&call.outline.call).copied().unwrap_or(0));
    let own = call.arguments.iter().flat_map(|&(argument, derivative)| [Some(argument), derivative.map(address)]);
    [record, lasting].into_iter().chain(own.flatten()).chain(call.result.map(address)).collect()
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
            let own = match plan {
                Some(plan) => call.directions().flat_map(|(_, call)| augmented_arguments(call, plan)).collect(),
                None => edits.arguments.remove(&old).expect("the tangent sweep made them"),
            };
            // The tape comes first, and is not begun for a sweep that has no use for it.
            let tape = if forward.parameters()[0].is_used() { linear.tape() } else { linear.tape().ty().zero() };
            let mut each: Vec<_> =
                own.chunks(forward.parameters().len() - 1).map(|own| [&[tape], own].concat()).collect();
            let arguments = each.remove(0);
            if !each.is_empty() {
                repeat(call, each);
            }
            let new = old.call_like(forward, &arguments);
            edits.replacements.push((old, new));
        }
    }
}
