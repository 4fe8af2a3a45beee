//! Turns back into a call the loop that LLVM makes of a divide-and-conquer function's last call of itself.
//!
//! A loop's variables go on the tape, whereas the reverse sweep can work a call's arguments out again.
//! Only a loop that halves something is changed, so that the stack stays shallow.

use crate::ir::{Analyses, Block, Builder, Function, Loop, Op, Value};
use crate::model::limits::{LARGEST_RESTORED_RECURSION, LONGEST_HALVING};
use crate::prepare::cfg::reaching;

/// A function's loop over its parameters, which follows at most a test for the base case.
struct TailLoop(Loop);

/// A function that does the same without the loop, if the function has that form.
pub fn without_tail_loop(original: Function) -> Option<Function> {
    let calls_itself = original.calls().iter().any(|call| call.block().function() == original);
    if !calls_itself || original.instructions().len() > LARGEST_RESTORED_RECURSION {
        return None;
    }
    TailLoop::of(original)?;
    let [outer, inner] = [(); 2].map(|()| original.clone_as(original.signature(), &original.name()));

    let shape = TailLoop::of(outer)?;
    shape.redirect(shape.0.preheader, inner);
    outer.remove_unreachable_blocks();

    let shape = TailLoop::of(inner)?;
    shape.redirect(shape.0.latch, inner);
    if let Some(test) = inner.entry().condition() {
        let goes_on =
            inner.entry().successors().iter().position(|next| [shape.0.preheader, shape.0.header].contains(next));
        inner.entry().terminator().set_operand(0, test.ty().integer((goes_on == Some(0)).into()));
    }
    // Half of all calls are base cases, and are now not made at all.
    for call in inner.instructions().into_iter().filter(|call| call.callee() == Some(original)) {
        call.set_callee(outer);
        call.inline();
    }
    Some(outer)
}

fn is_arithmetic(at: Value) -> bool {
    matches!(at.op(), Op::Add | Op::Sub | Op::SDiv | Op::UDiv | Op::LShr | Op::AShr | Op::Trunc | Op::SExt | Op::ZExt)
}

fn halves(value: Value, variable: Value, is_halved: bool, depth: u32) -> bool {
    if value == variable || !value.is_instruction() || !is_arithmetic(value) || depth == LONGEST_HALVING {
        return value == variable && is_halved;
    }
    let divides = matches!(value.op(), Op::SDiv | Op::UDiv | Op::LShr | Op::AShr)
        && value.operand(1).as_integer().is_some_and(|by| (1..=4).contains(&by));
    value.operands().any(|operand| halves(operand, variable, is_halved || divides, depth + 1))
}

impl TailLoop {
    fn of(function: Function) -> Option<Self> {
        let (entry, analyses, parameters) = (function.entry(), Analyses::of(function), function.parameters());
        let follows_entry = |shape: &Loop| {
            shape.preheader == entry
                || (shape.preheader.predecessors() == [entry] && shape.preheader.successors().len() == 1)
        };
        let shape = analyses.loops().into_values().find(follows_entry)?;
        let Loop { header, preheader, latch, .. } = shape;

        let is_pure = |at: Value| is_arithmetic(at) || matches!(at.op(), Op::ICmp | Op::And | Op::Gep | Op::Branch);
        let only_tests = |user: &Value| user.op() == Op::ICmp && user.users() == [entry.terminator()];
        let in_loop_or_after = |user: &Value| analyses.dominates(header, user.block());
        let is_parameter = |phi: &Value| {
            let start = phi.incoming_from(preheader);
            // The base case may use it too, where nothing of the loop has run.
            let is_base =
                |user: &Value| user.op() != Op::Phi && !in_loop_or_after(user) && is_base_case(user.block(), header);
            start.is_argument() && start.users().iter().all(|user| user == phi || only_tests(user) || is_base(user))
        };
        let is_copied = |index| ["byval", "sret"].iter().any(|name| function.parameter_has(index, name));
        let fits = [entry, preheader].into_iter().flat_map(Block::instructions).all(is_pure)
            && latch.terminator().op() == Op::Branch
            && !function.signature().is_variadic()
            && !(0..parameters.len()).any(is_copied)
            && function.instructions().iter().all(|at| at.op() != Op::Alloca)
            && header.phis().iter().all(is_parameter)
            && header.phis().into_iter().any(|phi| halves(phi.incoming_from(latch), phi, false, 0));
        fits.then_some(Self(shape))
    }

    /// Replaces the edge from a block to the header with a call and a return.
    fn redirect(&self, from: Block, callee: Function) {
        let (function, phis) = (from.function(), self.0.header.phis());
        let argument = |parameter: Value| {
            let phi = phis.iter().find(|phi| phi.incoming_from(self.0.preheader) == parameter);
            phi.map_or(parameter, |phi| phi.incoming_from(from))
        };
        let arguments: Vec<_> = function.parameters().into_iter().map(argument).collect();
        let edge = from.isolate_edge_to(self.0.header).expect("a plain branch can be split");
        let builder = Builder::before(edge.terminator());
        let call = builder.call(callee, &arguments);
        call.cut_after();
        Builder::before(edge.terminator()).finish((!call.ty().is_void()).then_some(call));
        edge.terminator().erase();
    }
}

/// Whether a block neither leads to the loop nor follows it.
fn is_base_case(block: Block, header: Block) -> bool {
    !reaching(vec![block]).contains(&header) && !reaching(vec![header]).contains(&block)
}
