//! Turns the calls of a region's sweep into forks.

use crate::ir::cloning::function_like;
use crate::ir::{Builder, Function, Op, Value};
use crate::runtime;

#[derive(Clone, Copy)]
pub struct Fork {
    /// The runtime's function.
    pub entry: &'static str,
    /// The positions of the parameters of which each thread has its own.
    pub tape: usize,
    pub frame: usize,
    pub frame_bytes: u64,
    pub sites: Value,
    pub is_exclusive: bool,
}

fn members(builder: &Builder, aggregate: Value) -> Vec<Value> {
    let count = if aggregate.ty().is_void() { 0 } else { aggregate.ty().member_count() };
    (0..count).map(|index| builder.member(aggregate, index)).collect()
}

impl Fork {
    /// Returns the function that each thread runs.
    pub fn replace_calls(&self, sweep: Function) -> Function {
        let (module, calls, task) = (sweep.module(), sweep.calls(), self.task(sweep));
        for call in calls.into_iter().map(Value::into_call) {
            let (builder, arguments) = (Builder::before(call), call.arguments());

            let adjoints = call.is_used().then(|| builder.spill_all(&members(&builder, call.ty().zero())));
            let packed = builder.spill_all(&[&arguments[..], &[adjoints.unwrap_or(module.pointer().zero())]].concat());
            let numbers = [self.frame_bytes, self.is_exclusive.into()].map(|number| module.word(number));
            let description = builder.spill_all(&[&[task.value(), packed, self.sites][..], &numbers].concat());
            runtime::call(&builder, self.entry, &[arguments[self.tape], description, arguments[self.frame]]);
            call.replace_with(adjoints.map_or(call, |adjoints| builder.load(call.ty(), adjoints)));
        }
        task
    }

    /// Takes the packed arguments, a tape and a frame. The threads add up the adjoints of what is passed by value.
    fn task(&self, sweep: Function) -> Function {
        let module = sweep.module();
        let task = function_like(sweep, "thread", module.void().function(&[module.pointer(); 3]));
        let [packed, tape, frame] = task.parameters()[..] else { unreachable!("it has three parameters") };
        let builder = Builder::at_end(task.add_block("entry"));
        let mut arguments =
            builder.load_all(module.structure_for(&[sweep.parameters(), vec![packed]].concat()), packed);
        let totals = arguments.pop().expect("it was just added");
        (arguments[self.tape], arguments[self.frame]) = (tape, frame);
        let adjoints = members(&builder, builder.call(sweep, &arguments));
        let end = builder.finish(None);
        if !adjoints.is_empty() {
            let is_wanted = Builder::before(end).is_nonzero(totals);
            let builder = Builder::before(end.insert_if(is_wanted));
            runtime::call(&builder, "team_lock", &[tape]);
            let sums = builder.load_all(module.structure_for(&adjoints), totals).into_iter().zip(&adjoints);
            let sums: Vec<_> = sums.map(|(total, &own)| builder.binary(Op::FAdd, total, own)).collect();
            builder.store_all(&sums, totals);
            runtime::call(&builder, "team_unlock", &[tape]);
        }
        task
    }
}
