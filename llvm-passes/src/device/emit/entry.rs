//! The start and the end of the gradient: its parameters and its variables.

use super::forward::Pass;
use super::{Emitter, Variable};
use crate::device::ownership::Contention;
use crate::device::schedule::DevicePlan;
use crate::emit::RootArgument;
use crate::ir::{Builder, Op, Value};
use crate::linear::{Operation, Slot};
use crate::model::Mode;
use crate::prepare::{ROOT, passed_in_memory};

impl<'a> Emitter<'a> {
    /// `places` has the place in the source of each extremum.
    pub(super) fn run(mut self, fallback: Option<&'a DevicePlan>, places: &[String]) {
        let (subject, linear) = (self.subject, self.subject.linear());
        let (mut arguments, seed) = subject.interface.arguments(&self.builder, self.function);
        let (own, null) = (subject.interface.request.activities.len(), self.module.pointer().zero());
        arguments.splice(own..own, subject.stand_ins.shared.keys().map(|_| (null, None)));
        self.fixed.extend(subject.function().parameters().into_iter().zip(arguments.iter().map(|argument| argument.0)));
        let shadows: Vec<_> = arguments.iter().map(|argument| argument.1.unwrap_or(argument.0)).collect();
        let extras = [null, null].into_iter().chain(linear.shadowed_parameters.iter().map(|&at| shadows[at]));
        self.fixed.extend(linear.extras.iter().copied().zip(extras));
        self.shadows = shadows;
        self.make_variables();
        if subject.mode() == Mode::Forward {
            return self.push_tangents(&arguments, seed);
        }
        self.test_ownership();
        self.require_whole_extrema(places);
        self.prefetch_shadows(None);
        if let Some(fallback) = fallback {
            let (fused, unfused) = (self.block(), self.block());
            self.builder.branch(self.may_postpone(), fused, unfused);
            self.enter(fused);
            self.sweep(&arguments, seed);
            self.enter(unfused);
            self.variables.clear();
            self.plan = fallback;
        }
        self.sweep(&arguments, seed);
    }

    fn sweep(&mut self, arguments: &[RootArgument], seed: Option<Value>) {
        let (subject, linear) = (self.subject, self.subject.linear());
        self.make_room();
        self.forward(None, Pass::First);
        if self.plan.may_overflow {
            self.end_if_measuring();
        }
        let mut on_memory = linear.operations().filter(|entry| matches!(entry.operation, Operation::Store { .. }));
        if on_memory.any(|entry| subject.stand_ins.is_extremum(subject.origin_of(entry))) {
            let takes_part = self.read(Variable::TakesPart, self.module.integer(1));
            // The winner is known only when all have had their turn.
            self.when(Some(takes_part), |this| _ = this.intrinsic("barrier.cta.sync.all", &[this.number(0)]));
        }
        for &slot in &linear.result_slots {
            if let Some(seed) = seed {
                self.add(slot, seed);
            }
        }
        if subject.is_active() {
            self.reverse(None);
        }
        for &(at, slot) in &linear.parameter_slots {
            if let Some(output) = arguments[at].1 {
                self.return_adjoint(slot, output);
            }
        }
        if !self.plan.postponed.stores.is_empty() {
            let has_met = self.read(Variable::HasMetBarrier, self.module.integer(1));
            // Other threads of the block may still be reading what the stores replace.
            self.when(Some(has_met), |this| this.barrier());
            self.postponed_stores(None);
        }
        self.finish(arguments);
    }

    pub(super) fn finish(&mut self, arguments: &[RootArgument]) {
        let subject = self.subject;
        let result = match subject.interface.original.signature().result() {
            ty if passed_in_memory(ty) => Some(self.builder.load(ty, arguments[arguments.len() - 1].0)),
            _ => subject.analysis.program.bodies[ROOT].result().map(|result| self.value(result)),
        };
        self.builder.finish(result);
    }

    fn return_adjoint(&mut self, slot: Slot, output: Value) {
        let sharing = if self.subject.is_kernel() { Contention::Uniform } else { Contention::Unknown };
        let adjoint = self.take(slot);
        self.add_to_memory(output, slot.shape, adjoint, self.number(sharing as usize));
    }

    fn make_variables(&mut self) {
        self.make_shared_variables();
        for at in self.subject.function().entry().instructions().into_iter().filter(|at| at.op() == Op::Alloca) {
            self.fixed.entry(at).or_insert_with(|| Builder::before(self.start).copy_with(at, &[]));
        }
    }
}
