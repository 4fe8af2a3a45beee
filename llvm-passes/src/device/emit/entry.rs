//! The start and the end of the gradient: its parameters and its variables.

use super::forward::Pass;
use super::{Emitter, Variable};
use crate::device::ownership::Contention;
use crate::ir::{Builder, Op, Value};
use crate::linear::Slot;
use crate::prepare::{ROOT, passed_in_memory};

impl Emitter<'_> {
    pub(super) fn run(mut self) {
        let (subject, linear) = (self.subject, self.subject.linear());
        let (mut arguments, seed) = subject.interface.arguments(&self.builder, self.function);
        let (own, null) = (subject.interface.request.activities.len(), self.module.pointer().zero());
        arguments.splice(own..own, subject.stand_ins.shared.keys().map(|_| (null, None)));
        self.fixed.extend(subject.function().parameters().into_iter().zip(arguments.iter().map(|argument| argument.0)));
        let shadows: Vec<_> = arguments.iter().map(|argument| argument.1.unwrap_or(argument.0)).collect();
        let extras = [null, null].into_iter().chain(linear.shadowed_parameters.iter().map(|&at| shadows[at]));
        self.fixed.extend(linear.extras.iter().copied().zip(extras));
        self.check_launch(&shadows);
        self.shadows = shadows;
        self.prefetch_shadows(None);
        self.make_variables();

        self.forward(None, Pass::First);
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
        let mut has_shared_shadow = false;
        for at in self.subject.function().instructions().into_iter().filter(|at| at.op() == Op::Alloca) {
            if let Some(&variable) = self.subject.stand_ins.shared.get(&at) {
                self.fixed.insert(at, self.generic(variable));
                if let Some(shadow) = self.subject.linearised.object_shadows.get(&at) {
                    let words = self.module.size(variable.content_type()).div_ceil(4);
                    let shared = self
                        .module
                        .add_shared_variable(self.module.integer(32).array(words), variable.alignment().max(8));
                    self.fixed.insert(shadow.address, self.generic(shared));
                    self.call("clear_shared", &[self.generic(shared), self.number(words as usize)]);
                    shadow.clear.erase();
                    has_shared_shadow = true;
                }
            } else if !self.fixed.contains_key(&at) && at.block() == self.subject.function().entry() {
                self.fixed.insert(at, Builder::before(self.start).copy_with(at, &[]));
            }
        }
        if has_shared_shadow {
            self.barrier();
        }
    }
}
