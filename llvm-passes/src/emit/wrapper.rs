//! The function that a request asks for: it takes the caller's arguments and runs the sweeps.

use super::Interface;
use crate::ir::{Builder, Function, Op, Value};
use crate::known::marks::is_plain;
use crate::linear::{Linearised, Width};
use crate::model::layout::Purpose;
use crate::model::limits::LARGEST_FRAME_IN_REGISTERS;
use crate::model::{Budget, Mode};
use crate::plan::Plan;
use crate::prepare::{ROOT, passed_in_memory};
use crate::runtime;

pub struct Root<'a> {
    pub forward: Function,
    pub reverse: Option<Function>,
    pub linearised: &'a Linearised,
    pub plan: Option<&'a Plan>,
    pub uses_tape: bool,
    pub has_threads: bool,
}

impl Root<'_> {
    pub fn frame_bytes(&self) -> Option<u64> {
        self.plan?.functions[ROOT].frame_bytes()
    }
}

impl Interface<'_> {
    pub fn wrap(&self, root: &Root) -> Function {
        if self.is_split {
            return self.wrap_split(root);
        }
        let (function, linear) = (self.declare(), &root.linearised.bodies[ROOT]);
        let builder = Builder::at_end(function.add_block("entry"));
        let (module, null) = (builder.module, builder.module.pointer().zero());
        let (directions, seeds): (Vec<_>, Vec<_>) =
            (0..self.width.0).map(|direction| self.arguments_along(direction, &builder, function)).unzip();
        let (arguments, seeds) = (&directions[0], seeds.into_iter().flatten().collect::<Vec<_>>());
        let added = |at: usize| directions.iter().filter_map(|arguments| arguments[at].1).collect::<Vec<_>>();
        let seed = || self.width.pack(&builder, &seeds);
        for &output in seeds.iter().filter(|_| self.request.mode == Mode::Forward) {
            builder.store(self.result().zero(), output);
        }
        let tape = self.begin_tape(&builder, root, arguments.len());
        let frame = root.frame_bytes().map(|bytes| builder.variable(module.integer(8).array(bytes)));
        let mut inputs: Vec<_> =
            arguments.iter().map(|argument| argument.0).chain([tape.unwrap_or(null), frame.unwrap_or(null)]).collect();
        for direction in &directions {
            inputs.extend(linear.shadowed_parameters.iter().map(|&at| direction[at].1.unwrap_or(arguments[at].0)));
            inputs.extend(linear.result_shadow.map(|_| builder.variable(self.result())));
        }
        let mut tangent = None;
        if self.request.mode == Mode::Forward {
            inputs.extend(linear.parameter_slots.iter().map(|&(at, _)| self.width.pack(&builder, &added(at))));
            tangent = linear.result_slots.first().map(|slot| builder.variable(slot.shape.ty));
            inputs.extend(tangent);
        }
        inputs.extend(root.plan.and_then(|plan| plan.fusion.as_ref()?.known.result_seed).map(|_| seed()));
        let profile =
            |event| tape.filter(|_| self.request.options.profile).map(|tape| runtime::call(&builder, event, &[tape]));
        profile("profile_begin");
        let forward = builder.call(root.forward, &inputs);
        profile("profile_sample");
        let reverse = root.reverse.zip(root.plan).map(|(reverse, plan)| {
            let seeds = linear.result_slots.iter().map(|_| seed());
            builder.call(
                reverse,
                &plan.functions[ROOT].inputs.iter().map(|&at| inputs[at]).chain(seeds).collect::<Vec<_>>(),
            )
        });
        for (direction, &output) in (0..).zip(&seeds) {
            let Some(all) = tangent.map(|tangent| builder.load(tangent.allocated_type(), tangent)) else { break };
            builder.store(Width::unpack(&builder, all, direction, self.result()), output);
        }
        for (index, &(at, _)) in (0..).zip(&linear.parameter_slots) {
            let (Some(adjoints), ty) = (reverse, arguments[at].0.ty()) else { break };
            for (direction, output) in (0..).zip(added(at)) {
                let adjoint = Width::unpack(&builder, builder.member(adjoints, index), direction, ty);
                builder.store(builder.binary(Op::FAdd, builder.load(ty, output), adjoint), output);
            }
        }
        profile("profile_sample");
        match tape {
            Some(tape) => runtime::call(&builder, "end", &[tape]),
            None => runtime::call(&builder, "record_peak", &[module.word(0)]),
        };
        builder.finish(match self.result() {
            ty if passed_in_memory(ty) => Some(builder.load(ty, arguments[arguments.len() - 1].0)),
            ty => (!ty.is_void()).then_some(forward),
        });

        if let Some(personality) = root.forward.personality() {
            function.set_personality(personality);
        }
        if let Some(tape) = tape.filter(|_| forward.may_unwind()) {
            release_on_unwind(forward, "end", tape);
        }
        // Their variables then last through both sweeps, and the frame becomes registers.
        // Register allocation takes quadratic time over hundreds of values, so a large frame stays in memory.
        let is_small = root.frame_bytes().is_none_or(|bytes| bytes <= LARGEST_FRAME_IN_REGISTERS);
        for sweep in root
            .reverse
            .filter(|reverse| is_small && !reverse.has_attribute("optnone"))
            .into_iter()
            .chain([root.forward])
        {
            assert!(sweep.calls().into_iter().all(Value::inline), "a sweep cannot be inlined");
        }
        function
    }

    pub(super) fn set_up(&self, root: &Root, builder: &Builder, tape: Value) {
        let module = builder.module;
        if root.has_threads && !is_plain(root.forward) {
            runtime::call(builder, "expect_threads", &[tape]);
        }
        if root.linearised.global_bytes > 0 {
            runtime::call(builder, "reserve_globals", &[tape, module.word(root.linearised.global_bytes)]);
        }
        if root.plan.is_some_and(|plan| !plan.replays.is_empty()) {
            let budget = match self.request.options.tape_budget {
                Budget::Default => module.word(0),
                Budget::Bytes(bytes) => module.word(bytes.max(1)),
                Budget::Parameter => {
                    self.parameter(builder.block().function(), Purpose::Budget).expect("it was declared")
                }
            };
            runtime::call(builder, "set_budget", &[tape, budget]);
        }
    }

    /// `None` if the sweeps need none. `position` is the tape's among the root's inputs.
    fn begin_tape(&self, builder: &Builder, root: &Root, position: usize) -> Option<Value> {
        let options = self.request.options;
        let is_reversed_with_it =
            root.reverse.is_some() && root.plan.is_some_and(|plan| plan.functions[ROOT].inputs.contains(&position));
        let begin = || {
            if !is_plain(root.forward) {
                return runtime::call(builder, "begin", &[]);
            }
            const PLAIN_TAPE_WORDS: u64 = 56;
            let tape = builder.variable(builder.module.integer(64).array(PLAIN_TAPE_WORDS));
            builder.call(runtime::model(builder.module, "plain_begin").expect("it has a model"), &[tape]);
            tape
        };
        let tape = (root.uses_tape || options.profile || is_reversed_with_it).then(begin)?;
        self.set_up(root, builder, tape);
        Some(tape)
    }
}

pub(super) fn release_on_unwind(call: Value, routine: &str, tape: Value) {
    let function = call.block().function();
    function.ensure_personality();
    let pad = function.add_block("unwind");
    let builder = Builder::at_end(pad);
    let exception = builder.cleanup_pad();
    runtime::call(&builder, routine, &[tape]);
    builder.resume(exception);
    call.into_invoke(pad);
}
