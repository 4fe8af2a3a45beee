//! How dependence passes through memory, and the test of each access against its prediction.

use super::Watcher;
use super::claims::Prediction;
use super::script::Order;
use crate::ir::{Builder, Op, Value};
use crate::known::declared::{inactive_globals, is_custom_allocation};

fn clamped(number: i64) -> u32 {
    number.clamp(i32::MIN.into(), i32::MAX.into()) as u32
}

impl Watcher<'_, '_> {
    /// The operands that describe an access. The prediction has the layout of the runtime's.
    fn access(&mut self, at: Value, pointer: Value, prediction: &Prediction) -> [u32; 3] {
        let others = [prediction.may_be_anywhere, prediction.may_be_shadowed, prediction.may_be_constant];
        let others = (0..).zip(others).map(|(bit, is_set)| u32::from(is_set) << bit).sum();
        let mut words = vec![others, prediction.places.len() as u32];
        for &(object, offsets) in &prediction.places {
            let is_global = object.is_global_variable();
            let numbers = if is_global { &mut self.checker.globals } else { &mut self.checker.allocations };
            let stride = if offsets.stride < i32::MAX.into() { offsets.stride } else { 1 };
            words.extend([is_global.into(), numbers.insert_full(object).0 as u32]);
            words.extend([offsets.low, offsets.high, stride, offsets.residue].map(clamped));
        }
        [self.labels(pointer).start, self.checker.script.table(words), self.site(at)]
    }

    pub(super) fn watch_load(&mut self, load: Value) {
        let ([read, _], pointer, result) = (self.checker.claims.accesses(load), load.operand(0), self.labels(load));
        let access = self.access(load, pointer, &read);
        self.order(Order::Load, &[&access[..], &[result.start, result.count]].concat());
        self.run(&Builder::after(load), &[pointer]);
    }

    pub(super) fn watch_store(&mut self, store: Value) {
        let ([_, written], value, pointer) = (self.checker.claims.accesses(store), store.operand(0), store.operand(1));
        let (access, source) = (self.access(store, pointer, &written), self.labels(value));
        let rest = [source.start, source.count, written.active, value.ty().float_kind().is_some().into()];
        self.order(Order::Store, &[&access[..], &rest].concat());
        self.run(&Builder::after(store), &[pointer]);
    }

    pub(super) fn watch_copy(&mut self, call: Value) {
        let [read, written] = self.checker.claims.accesses(call);
        let (to, from) = (self.access(call, call.operand(0), &written), self.access(call, call.operand(1), &read));
        self.order(Order::Copy, &[&to[..], &from, &[written.active]].concat());
        self.run(&Builder::before(call), &call.arguments()[..3]);
    }

    pub(super) fn watch_fill(&mut self, call: Value) {
        let [_, written] = self.checker.claims.accesses(call);
        let access = self.access(call, call.operand(0), &written);
        self.order(Order::Fill, &access);
        self.run(&Builder::before(call), &[call.operand(0), call.operand(2)]);
    }

    pub(super) fn watch_variable(&mut self, variable: Value) {
        let (builder, module) = (Builder::after(variable), self.checker.module);
        let count = builder.resize_unsigned(variable.operand(0), module.integer(64));
        let bytes = builder.binary(Op::Mul, count, module.word(module.size(variable.allocated_type())));
        self.add_block(&builder, variable, bytes);
    }

    /// A block that is not as new as the analysis claims takes the place of an older one, whose next access then fails.
    pub(super) fn add_block(&mut self, builder: &Builder, allocation: Value, bytes: Value) {
        let (result, number) = (self.labels(allocation), self.checker.allocations.insert_full(allocation).0 as u32);
        let is_carved = allocation.is_call() && is_custom_allocation(allocation);
        self.order(Order::Allocate, &[result.start, number, is_carved.into(), allocation.is_call().into()]);
        self.run(builder, &[allocation, bytes]);
    }

    pub(super) fn announce_globals(&mut self, builder: &Builder) {
        let (module, inactive) = (builder.module, inactive_globals(builder.module));
        self.checker.globals.extend(&inactive);
        for (number, global) in (0..).zip(self.checker.globals.clone()) {
            self.order(Order::Global, &[number, inactive.contains(&global).into()]);
            self.run(builder, &[global, module.word(module.size(global.content_type()))]);
        }
    }
}
