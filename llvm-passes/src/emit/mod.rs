//! Turns the linear form, and the plan, into code. Nothing is decided here.

mod aliasing;
mod arithmetic;
mod lookup;
mod memory;
mod reverse;
mod signatures;
mod tangent;
mod taping;
mod wrapper;

pub use wrapper::{Interface, holds_floats};

use crate::analysis::Analysis;
use crate::ir::Function;
use crate::linear::Linearised;
use crate::plan::Plan;
use aliasing::Scopes;
use memory::Memory;

/// The generated functions. The first is the derivative that the request asked for.
pub fn emit(analysis: &Analysis, linearised: &Linearised, plan: Option<&Plan>, interface: &Interface) -> Vec<Function> {
    analysis.program.bodies.iter().for_each(|body| body.function.strip_debug_info());
    let scopes = Scopes::of(analysis, interface);
    scopes.tag_program(linearised);
    let memory = Memory { analysis, scopes: &scopes };
    let mut edits = signatures::Edits::new(linearised);
    let reverses = match plan {
        Some(plan) => {
            let reverses = reverse::emit(&memory, linearised, plan);
            taping::emit(&memory, linearised, plan, &mut edits);
            reverses
        }
        None => {
            tangent::emit(&memory, linearised, &mut edits);
            Vec::new()
        }
    };
    let uses_tape = linearised.bodies[0].tape().is_used() || !linearised.bodies[0].calls.is_empty();
    let forwards = edits.apply(&analysis.program, linearised);
    let root = wrapper::Root {
        forward: forwards[0],
        reverse: reverses.first().copied().flatten(),
        linearised,
        plan: plan.map(|plan| &plan.functions[0]),
        uses_tape,
    };
    let wrapper = interface.wrap(&root);
    [wrapper].into_iter().chain(forwards.into_iter().skip(1)).chain(reverses.into_iter().skip(1).flatten()).collect()
}
