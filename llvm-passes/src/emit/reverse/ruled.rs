//! Calls a supplied reverse function.

use super::{Point, ReverseSweep};
use crate::emit::ruled::SweepArguments;
use crate::ir::{Builder, Value};
use crate::linear::{Derivative, RuledCall, Slot};
use crate::model::Mode;

impl ReverseSweep<'_> {
    pub(super) fn undo_ruled_call(&mut self, call: &RuledCall, point: Point) {
        let (tape, builder) = (self.linear.tape(), Builder::before(point.before));
        let result = if let Some(Derivative::Value(slot)) = call.result { Some(slot) } else { None };
        let seed = result.and_then(|slot| self.take(slot, point.before));
        let needed = call.reads(tape);
        let mut find = |value: Value| {
            if !value.is_local() || needed.contains(&value) {
                self.lookup.value(value, point)
            } else {
                value.ty().zero()
            }
        };
        let initial = |slot: Slot| seed.filter(|_| Some(slot) == result).unwrap_or(slot.shape.ty.zero());
        let reverse = call.outline.rule.reverse.expect("the rule is for reverse mode");
        let run = |(direction, call): (u32, &RuledCall)| {
            let start = [tape, call.record.expect("reverse mode has a record")].map(&mut find);
            let passed = SweepArguments::of((direction, call), (&builder, Mode::Reverse, tape), &mut find, &initial);
            builder.call(reverse, &[&start[..], &passed.arguments].concat());
            passed.end_loans(&builder);
            passed
        };
        let passed: Vec<_> = call.directions().map(run).collect();
        for (slot, adjoint) in
            SweepArguments::derivatives(&passed, &builder).into_iter().filter(|(slot, _)| Some(*slot) != result)
        {
            self.add(slot, adjoint, point.before);
        }
    }
}
