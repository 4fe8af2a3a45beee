//! Replaces a call of an entry point with a call of the derivative.

use crate::ir::{Builder, Function, Type, Value};
use crate::known::requests::call::{Argument, Call};
use crate::known::requests::values::{converted, deliver};
use crate::model::{Activity, Mode};

impl Argument {
    fn shadows(&self, builder: &Builder, ty: Type, width: u32) -> Vec<Value> {
        let given: Vec<_> = self.shadows.iter().map(|&shadow| converted(builder, shadow, ty)).collect();
        let Some(stride) = self.stride else { return given };
        let stride = builder.resize_signed(stride, builder.module.integer(64));
        std::iter::successors(Some(given[0]), |&last| Some(builder.offset(last, stride))).take(width as usize).collect()
    }
}

impl Call {
    pub fn replace_with_call_of(&self, derivative: Function) {
        let (call, builder) = (self.call, Builder::before(self.call));
        let (module, returned) = (builder.module, self.function.signature().result());
        let mut outputs = Vec::new();
        let mut output = |ty: Type| {
            let slot = builder.spill(ty.zero());
            outputs.push((slot, ty));
            slot
        };
        let (mut passed, mut positions) = (Vec::new(), Vec::new());
        for (argument, ty) in self.arguments.iter().zip(self.function.signature().parameters()) {
            positions.push(passed.len());
            passed.push(converted(&builder, argument.value, ty));
            passed.extend(argument.shadows(&builder, ty, self.width));
            let returned_as = argument.returned_as.or((argument.activity == Activity::Out).then_some(ty));
            passed.extend((0..self.width).filter_map(|_| returned_as.map(&mut output)));
        }
        for _ in (0..self.width).filter(|_| self.request().active_result) {
            passed.push(if self.mode == Mode::Forward { output(returned) } else { ones(&builder, returned) });
        }
        passed.extend(self.budget.map(|bytes| builder.resize_unsigned(bytes, module.integer(64))));
        let result = self.call_instead(derivative, &passed, &positions);
        let builder = Builder::after(call);
        let primal = (self.returns_primal && !returned.is_void()).then_some(result);
        let parts: Vec<_> =
            primal.into_iter().chain(outputs.iter().map(|&(slot, ty)| builder.load(ty, slot))).collect();
        deliver(&builder, call, &parts);
    }

    /// Puts a call of a derivative before this one. `positions` says where the function's own arguments are.
    pub fn call_instead(&self, derivative: Function, arguments: &[Value], positions: &[usize]) -> Value {
        self.call.isolate_result();
        let result = self.call.call_like(derivative, arguments);
        result.copy_convention(None, self.function, None);
        positions
            .iter()
            .enumerate()
            .for_each(|(from, &to)| result.copy_convention(Some(to), self.function, Some(from)));
        result
    }
}

fn ones(builder: &Builder, ty: Type) -> Value {
    if ty.is_aggregate() {
        return builder.with_members(ty.zero(), (0..ty.member_count()).map(|index| ones(builder, ty.member(index))));
    }
    if ty.float_kind().is_some() { ty.float(1.0) } else { ty.zero() }
}
