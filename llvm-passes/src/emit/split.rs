//! The two halves of a split derivative. `runtime/split.c` joins them.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::Interface;
use super::given_shadows::ShadowUse;
use super::interface::type_for;
use super::wrapper::{Root, release_on_unwind};
use crate::ir::{Builder, Function, Op, Optimiser, Type, Value};
use crate::linear::base_of;
use crate::model::layout::{
    Purpose, {self},
};
use crate::model::{Activity, Request};
use crate::prepare::ROOT;
use crate::runtime;

/// Tells a reverse half whether a tape was made for it. The halves may be in different files.
fn signature_of(builder: &Builder, original: Function, request: &Request) -> Value {
    // The linker may add a suffix to the name of a static function.
    let name = original.name().split('.').next().map(str::to_owned);
    builder.module.word(FxBuildHasher.hash_one((name, &request.activities, request.active_result)))
}

/// Runs a reverse half, with arguments in its layout. The runtime takes the derivatives as a list of addresses.
pub fn call_reverse_half(
    builder: &Builder,
    (original, request): (Function, &Request),
    purposes: &[Purpose],
    arguments: &[Value],
) {
    let mut addresses = Vec::new();
    for (purpose, &argument) in purposes.iter().zip(arguments) {
        match purpose {
            Purpose::Shadow(..) | Purpose::Adjoint(..) => addresses.push(argument),
            Purpose::Result(_) => addresses.push(builder.spill(argument)),
            _ => {}
        }
    }
    let [handle, keeps_tape] = [Purpose::Handle, Purpose::KeepsTape]
        .map(|purpose| layout::find(purposes, arguments, purpose).expect("a reverse half has both"));
    let signature = signature_of(builder, original, request);
    runtime::call(builder, "finish_split", &[handle, signature, builder.spill_all(&addresses), keeps_tape]);
}

/// A replay does with its inputs only what its loop does.
fn is_for_replay(store: Value) -> bool {
    base_of(store.operand(1))
        .users()
        .iter()
        .any(|user| user.is_call() && ["__adjoin_drive", "__adjoin_skip_call"].contains(&user.callee_name().as_str()))
}

/// Whether what is computed from a pointer, or loaded through it, may be stored anywhere.
fn may_be_kept(pointer: Value) -> bool {
    let (mut pending, mut seen) = (vec![pointer], FxHashSet::default());
    while let Some(value) = pending.pop() {
        for user in value.users() {
            let reached = match (user.op(), user.callee()) {
                (Op::ICmp, _) => Vec::new(),
                (Op::Store, _) if user.operand(0) != value || is_for_replay(user) => Vec::new(),
                (Op::Store | Op::Return, _) => return true,
                (_, Some(callee)) if callee.has_body() && !callee.signature().is_variadic() => {
                    let pairs = user.arguments().into_iter().zip(callee.parameters());
                    pairs.filter(|pair| pair.0 == value).map(|pair| pair.1).collect()
                }
                _ if user.is_call() => return true,
                _ => vec![user],
            };
            pending.extend(reached.into_iter().filter(|&next| seen.insert(next)));
        }
    }
    false
}

/// Moves the variables that are still in memory to the tape, where the reverse half can reach them.
fn move_variables(function: Function, tape: Value) {
    let builder = Builder::after(tape);
    for variable in function.entry().instructions().into_iter().filter(|at| at.op() == Op::Alloca) {
        let Some(count) = variable.operand(0).as_integer() else { continue };
        let bytes = count as u64 * builder.module.size(variable.allocated_type());
        let size = [bytes, variable.alignment().max(8)].map(|number| builder.module.word(number));
        variable.replace_with(runtime::call(&builder, "reserve_object", &[tape, size[0], size[1]]));
    }
}

impl Interface<'_> {
    fn active_parameters(&self) -> impl Iterator<Item = usize> {
        (0..self.request.activities.len()).filter(|&at| self.request.activities[at] != Activity::Const)
    }

    /// Returns the forward half.
    pub(super) fn wrap_split(&self, root: &Root) -> Function {
        let (module, linear, original) = (self.original.module(), &root.linearised.bodies[ROOT], self.original);
        let (function, count) = (self.declare(), self.request.activities.len());
        let builder = Builder::at_end(function.add_block("entry"));
        let given = |purpose| self.parameter(function, purpose);

        // The inputs of the root are saved. Its frame follows them, and then a flag for each parameter.
        let layout = module.structure(&root.forward.signature().parameters());
        let frame_bytes = root.frame_bytes().unwrap_or(0);
        let frame_offset = module.size(layout).next_multiple_of(16);
        let start = [
            self.resume(root, layout).value(),
            signature_of(&builder, original, self.request),
            module.word(frame_offset + frame_bytes + count as u64),
        ];
        let handle = runtime::call(&builder, "begin_split", &start);
        let [tape, saved] = ["tape_of", "saved_by"].map(|name| runtime::call(&builder, name, &[handle]));
        self.set_up(root, &builder, tape);
        let primals: Vec<_> = (0..count).filter_map(|index| given(Purpose::Primal(index))).collect();
        let shadow = |&index: &usize| given(Purpose::Shadow(index, 0)).unwrap_or(primals[index]);
        let mut inputs = primals.clone();
        inputs.extend([tape, builder.offset_by(saved, frame_offset)]);
        inputs.extend(linear.shadowed_parameters.iter().map(shadow));
        inputs.extend(linear.result_shadow.map(|_| builder.variable(original.signature().result())));
        inputs.push(builder.offset_by(saved, frame_offset + frame_bytes));
        builder.store_all(&inputs, saved);
        let forward = builder.call(root.forward, &inputs);
        builder.store_aligned(handle, given(Purpose::Handle).expect("it was declared"), 1);
        runtime::call(&builder, "end_forward_half", &[tape]);
        builder.finish((!forward.ty().is_void()).then_some(forward));

        if let Some(personality) = root.forward.personality() {
            function.set_personality(personality);
        }
        if forward.may_unwind() {
            release_on_unwind(forward, "free_tape", handle);
        }
        assert!(root.forward.calls().into_iter().all(Value::inline), "a sweep cannot be inlined");
        Optimiser::new(module).run(function, "sroa<modify-cfg>");
        move_variables(function, tape);
        function
    }

    /// The function that a handle names, with the signature of the runtime's `Reverse`.
    fn resume(&self, root: &Root, layout: Type) -> Function {
        let (module, linear) = (self.original.module(), &root.linearised.bodies[ROOT]);
        let function = module.add_function("adjoin.resume", module.void().function(&[module.pointer(); 2]));
        function.make_internal();
        function.copy_target_from(root.forward);
        let (builder, [saved, list]) =
            (Builder::at_end(function.add_block("")), [0, 1].map(|at| function.parameters()[at]));
        let mut inputs = builder.load_all(layout, saved);
        let flags = inputs[inputs.len() - 1];
        let listed = |index: usize| {
            builder.load(module.pointer(), builder.element_address(module.pointer(), list, module.word(index as u64)))
        };
        let derivative = |parameter| self.active_parameters().position(|at| at == parameter).map(listed);

        let first_shadow = self.request.activities.len() + crate::linear::FRAME + 1;
        for (index, &parameter) in (first_shadow..).zip(&linear.shadowed_parameters) {
            let Some(shadow) = derivative(parameter) else { continue };
            if may_be_kept(root.forward.parameters()[index]) {
                runtime::call(&builder, "require_same_shadow", &[inputs[index], shadow]);
            }
            inputs[index] = shadow;
            if inputs[parameter].ty().is_pointer() {
                let flag = builder.load(module.integer(8), builder.offset_by(flags, parameter as u64));
                let used = builder.select(builder.is_zero(flag), module.pointer().zero(), inputs[parameter]);
                self.require_shadow(&builder, ShadowUse { parameter, is_of_floats: true }, used, shadow);
            }
        }
        if let Some((reverse, plan)) = root.reverse.zip(root.plan) {
            let seeds = linear
                .result_slots
                .iter()
                .map(|slot| builder.load(slot.shape.ty, listed(self.active_parameters().count())));
            let arguments: Vec<_> = plan.functions[ROOT].inputs.iter().map(|&at| inputs[at]).chain(seeds).collect();
            let adjoints = builder.call(reverse, &arguments);
            for (index, &(parameter, slot)) in (0..).zip(&linear.parameter_slots) {
                let Some(output) = derivative(parameter) else { continue };
                builder.store(
                    builder.binary(Op::FAdd, builder.load(slot.shape.ty, output), builder.member(adjoints, index)),
                    output,
                );
            }
        }
        builder.finish(None);
        function
    }
}

/// Adds a reverse half with the parameters' own types.
pub fn add_reverse_half(original: Function, request: &Request, name: &str) {
    let module = original.module();
    let purposes = layout::reverse_half(request, original.signature().result().float_kind().is_some());
    let types: Vec<_> = purposes.iter().map(|&purpose| type_for(purpose, original, request)).collect();
    let function = module.add_function(name, module.void().function(&types));
    function.copy_target_from(original);
    let builder = Builder::at_end(function.add_block(""));
    call_reverse_half(&builder, (original, request), &purposes, &function.parameters());
    builder.finish(None);
}
