//! The function that a request asks for: it takes the caller's arguments and runs the sweeps.

use crate::analysis::Goal;
use crate::api::{Activity, Budget, Mode, Request};
use crate::ir::{Builder, Function, Op, Type, Value};
use crate::linear::{Linearised, Width};
use crate::plan::Plan;
use crate::prepare::passed_in_memory;
use crate::runtime;

const LARGEST_FRAME_IN_REGISTERS: u64 = 4096;

pub struct Interface<'a> {
    pub original: Function,
    pub request: &'a Request,
    pub name: String,
    pub width: Width,
    pub is_split: bool,
    /// For each parameter of the prepared root, whether it promises not to alias.
    pub restricted: Vec<bool>,
}

pub struct Root<'a> {
    pub forward: Function,
    pub reverse: Option<Function>,
    pub linearised: &'a Linearised,
    pub plan: Option<&'a Plan>,
    pub uses_tape: bool,
}

/// What the prepared root is given for one parameter: its value, and its shadow, tangent or adjoint's address.
type Argument = (Value, Option<Value>);

pub fn holds_floats(function: Function, ty: Type) -> bool {
    function.module().leaves(ty).iter().any(|(_, leaf)| leaf.float_kind().is_some())
}

impl<'a> Interface<'a> {
    pub fn new(original: Function, request: &'a Request) -> Self {
        let is_private = |at, ty| {
            original.parameter_has(at, "noalias") || original.parameter_has(at, "byval") || passed_in_memory(ty)
        };
        let mut restricted: Vec<_> =
            original.signature().parameters().into_iter().enumerate().map(|(at, ty)| is_private(at, ty)).collect();
        restricted.extend(passed_in_memory(original.signature().result()).then_some(true));
        Self { original, request, name: request.name.clone(), width: Width(1), is_split: false, restricted }
    }

    fn result(&self) -> Type {
        self.original.signature().result()
    }

    fn has_active_result(&self) -> bool {
        self.request.active_result && holds_floats(self.original, self.result())
    }

    /// Structs reach the prepared root through memory, so their derivatives are shadows there.
    pub fn goal(&self) -> Goal {
        let plain = |(ty, &activity): (Type, &Activity)| {
            if passed_in_memory(ty) && activity == Activity::Out { Activity::Dup } else { activity }
        };
        let mut activities: Vec<_> =
            self.original.signature().parameters().into_iter().zip(&self.request.activities).map(plain).collect();
        activities.extend(passed_in_memory(self.result()).then_some(if self.has_active_result() {
            Activity::Dup
        } else {
            Activity::Const
        }));
        Goal { mode: self.request.mode, activities, active_result: self.has_active_result(), is_split: self.is_split }
    }

    pub fn declare(&self) -> Function {
        let (module, mut types, mut positions) = (self.original.module(), Vec::new(), Vec::new());
        let in_each_direction = |ty| vec![ty; self.width.0 as usize];
        for (ty, activity) in self.original.signature().parameters().into_iter().zip(&self.request.activities) {
            positions.push(types.len());
            types.push(ty);
            types.extend(match activity {
                Activity::Const => Vec::new(),
                Activity::Dup => in_each_direction(ty),
                Activity::Out => in_each_direction(module.pointer()),
            });
        }
        if self.has_active_result() {
            let is_seed = self.request.mode == Mode::Reverse;
            types.extend(in_each_direction(if is_seed { self.result() } else { module.pointer() }));
        }
        types.extend((self.request.options.tape_budget == Budget::Parameter).then(|| module.integer(64)));
        self.declare_with(&types, &positions)
    }

    /// `positions` says where the original's parameters are among `types`.
    pub(super) fn declare_with(&self, types: &[Type], positions: &[usize]) -> Function {
        let function = self.original.module().add_function(&self.name, self.result().function(types));
        function.copy_target_from(self.original);
        function.value().copy_convention(None, self.original, None);
        positions
            .iter()
            .copied()
            .enumerate()
            .for_each(|(from, to)| function.value().copy_convention(Some(to), self.original, Some(from)));
        function
    }

    /// One for each parameter of the prepared root, and then the seed or the address for the tangent.
    pub fn arguments(&self, builder: &Builder, function: Function) -> (Vec<Argument>, Option<Value>) {
        self.arguments_along(0, builder, function)
    }

    fn arguments_along(&self, direction: u32, builder: &Builder, function: Function) -> (Vec<Argument>, Option<Value>) {
        let in_memory = |value: Value| {
            if !passed_in_memory(value.ty()) {
                return value;
            }
            let slot = builder.variable(value.ty());
            builder.store(value, slot);
            slot
        };
        let (given, mut position) = (function.parameters(), 0);
        let mut pick = |index: u32, among: u32| {
            position += among;
            in_memory(given[(position - among + index) as usize])
        };
        let mut arguments = Vec::new();
        for &activity in &self.request.activities {
            arguments.push((pick(0, 1), (activity != Activity::Const).then(|| pick(direction, self.width.0))));
        }
        let seed = self.has_active_result().then(|| pick(direction, self.width.0));
        arguments.extend(passed_in_memory(self.result()).then(|| (builder.variable(self.result()), seed)));
        (arguments, seed)
    }

    pub fn wrap(&self, root: &Root) -> Function {
        if self.is_split {
            return self.wrap_split(root);
        }
        let (function, linear) = (self.declare(), &root.linearised.bodies[0]);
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
        let tape = (root.uses_tape
            || self.request.options.profile
            || root.reverse.is_some()
                && root.plan.is_some_and(|plan| plan.functions[0].inputs.contains(&arguments.len())))
        .then(|| runtime::call(&builder, "begin", &[]));
        if let Some(tape) = tape.filter(|_| root.linearised.global_bytes > 0) {
            runtime::call(&builder, "reserve_globals", &[tape, module.word(root.linearised.global_bytes)]);
        }
        if let Some(tape) = tape.filter(|_| root.plan.is_some_and(|plan| !plan.checkpoints.is_empty())) {
            let budget = match self.request.options.tape_budget {
                Budget::Default => module.word(0),
                Budget::Bytes(bytes) => module.word(bytes.max(1)),
                Budget::Parameter => function.parameters().pop().expect("the budget was declared"),
            };
            runtime::call(&builder, "set_budget", &[tape, budget]);
        }
        let frame = root
            .plan
            .and_then(|plan| plan.functions[0].records.get(&None))
            .map(|frame| builder.variable(module.integer(8).array(frame.size)));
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
        inputs.extend(root.plan.and_then(|plan| plan.fusion.as_ref()?.result_seed).map(|_| seed()));
        let profile =
            |event| tape.filter(|_| self.request.options.profile).map(|tape| runtime::call(&builder, event, &[tape]));
        profile("profile_begin");
        let forward = builder.call(root.forward, &inputs);
        profile("profile_sample");
        let reverse = root.reverse.zip(root.plan).map(|(reverse, plan)| {
            let seeds = linear.result_slots.iter().map(|_| seed());
            builder
                .call(reverse, &plan.functions[0].inputs.iter().map(|&at| inputs[at]).chain(seeds).collect::<Vec<_>>())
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

        root.forward.personality().into_iter().for_each(|personality| function.set_personality(personality));
        if let Some(tape) = tape.filter(|_| forward.may_unwind()) {
            release_on_unwind(forward, "end", tape);
        }
        // Their variables then last through both sweeps, and the frame becomes registers.
        // Register allocation takes quadratic time over thousands of values, so a large frame stays in memory.
        let is_small = frame.is_none_or(|frame| module.size(frame.allocated_type()) <= LARGEST_FRAME_IN_REGISTERS);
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
