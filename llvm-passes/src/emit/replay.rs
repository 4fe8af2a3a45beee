//! Checkpointing: two copies of a loop that the runtime can run from a snapshot, and the hand-over to it.
//!
//! The *advance* copy writes no tape, and tells the runtime which memory it reaches. The *record* copy
//! tapes as the loop itself does.

use index_vec::IndexVec;
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;

use super::recursion::Recursion;
use super::taping::Written;
use crate::analysis::Analysis;
use crate::ir::cloning::{Copy, function_like};
use crate::ir::{Analyses, Builder, Function, IntTest, Loop, Module, Op, Value};
use crate::linear::TAPE;
use crate::plan::{Checkpoint, Plan, Relocation, Replay};
use crate::prepare::{BodyId, LoopId, ROOT};
use crate::runtime;

pub struct Replays<'a> {
    analysis: &'a Analysis,
    plan: &'a Plan,
    module: Module,
    written: Written,
    /// Each call of `touch`, with the number of the checkpoint that it is for.
    touches: IndexMap<Value, usize>,
    /// For each body, the position of the tape among its parameters.
    tapes: IndexVec<BodyId, usize>,
    /// Whether the function looks at `errno`, which is then a part of each loop's state.
    has_errno: bool,
}

/// A loop of finished code.
struct Replayed {
    function: Function,
    tape: Value,
    shape: Loop,
    /// Its header phis, in the order of the runtime's `State`.
    state: Vec<Value>,
    /// What it uses from outside.
    inputs: IndexSet<Value>,
}

impl<'a> Replays<'a> {
    /// Looks at the bodies while they still exist.
    pub fn prepare(analysis: &'a Analysis, plan: &'a Plan, mut written: Written) -> Self {
        let (module, bodies) = (analysis.program.module, &analysis.program.bodies);
        let numbered = plan.replays.iter().enumerate();
        let touches =
            numbered.flat_map(|(number, replay)| replay.touches.iter().map(move |&call| (call, number))).collect();
        written.stores.extend(&plan.protecting_calls);
        let tapes = bodies.iter().map(|body| body.function.parameters().len() + TAPE).collect();
        let has_errno = module.function("__errno_location").is_some_and(|location| {
            let calls = location.calls();
            calls.iter().any(|call| bodies.iter().any(|body| body.function == call.block().function()))
        });
        Self { analysis, plan, module, written, touches, tapes, has_errno }
    }

    /// Takes the finished function of each body, and returns the new functions.
    pub fn emit(
        &self,
        functions: &IndexVec<BodyId, Function>,
        reverses: &IndexVec<BodyId, Option<Function>>,
    ) -> Vec<Function> {
        for &Relocation { at, operand, distance } in &self.plan.relocations {
            at.set_operand(operand, Builder::before(at).offset(at.operand(operand), distance));
        }
        let journaled = self.plan.replays.iter().flat_map(|replay| &replay.checkpoint.journaled);
        let journaled: IndexMap<_, _> = journaled.map(|step| (step.instruction, step.body)).collect();
        for (call, body) in journaled {
            let tape = functions[body].parameters()[self.tapes[body]];
            if self.has_errno && call.is_call() {
                let builder = Builder::after(call);
                let number = runtime::call(&builder, "errno", &[]);
                runtime::call(&builder, "set_errno", &[number]);
                journal(number, tape);
            }
            journal(call, tape);
        }
        let (mut made, mut recursions) = (Vec::new(), Vec::new());
        // Inner loops first, so that copies of outer ones can hand them over too.
        for (number, Replay { checkpoint, trips, .. }) in self.plan.replays.iter().enumerate().rev() {
            let untaped = |at: Value| {
                self.written.stores.contains(&at) || self.touches.get(&at).is_some_and(|&owner| owner != number)
            };
            let callees = checkpoint.extent.callees.iter().map(|&callee| functions[callee]);
            let copies: IndexMap<_, _> =
                callees.map(|callee| (callee.value(), function_like(callee, "advance", callee.signature()))).collect();
            let callees: IndexMap<_, _> = copies.clone().into_iter().chain(self.counting_routines()).collect();
            for (old, &new) in &copies {
                let old = old.as_function().expect("it is a callee");
                let parameters: FxHashMap<_, _> = old.parameters().into_iter().zip(new.parameters()).collect();
                Copy::of(&old.blocks(), new, &untaped).connect(|_, value| {
                    parameters.get(&value).copied().or(callees.get(&value).map(|f| f.value())).unwrap_or(value)
                });
            }
            let body = checkpoint.extent.body;
            made.extend(copies.values());
            let Some(id) = checkpoint.extent.id else {
                recursions.push((checkpoint, copies[&functions[body].value()]));
                continue;
            };
            let replayed = self.find_loop(body, id, functions);
            let advance = self.step_function(&replayed, "advance", &untaped, &callees);
            let record =
                self.step_function(&replayed, "record", &|at| self.touches.contains_key(&at), &IndexMap::new());
            self.hand_over(&replayed, checkpoint, *trips, [advance, record]);
            made.extend([advance, record]);
        }
        // Last, since no copy that writes no tape has these tests.
        for (checkpoint, untaped) in recursions {
            let body = checkpoint.extent.body;
            let (forward, reverse) = (functions[body], reverses[body].expect("it has something to reverse"));
            let recursion = Recursion { forward, untaped, reverse, tape: self.tapes[body] };
            let is_inside =
                |caller: Function| checkpoint.extent.callees.iter().any(|&callee| functions[callee] == caller);
            let describe = |builder: &Builder, record| {
                self.describe(builder, checkpoint, [record, record], &forward.parameters(), &[self.module.word(0); 2])
            };
            made.push(recursion.add_tests(&self.plan.functions[body].inputs, &is_inside, &describe));
        }
        for touch in self.touches.keys() {
            touch.erase();
        }
        made
    }

    /// The routines that fill the tape, each with the one that only counts. A region writes to its frame in any case.
    fn counting_routines(&self) -> impl Iterator<Item = (Value, Function)> {
        let twins = [
            ("save_value", "count_value"),
            ("save_elements", "count_elements"),
            ("reserve", "count"),
            ("reserve_records", "count_records"),
        ];
        let twin = |(filling, counting)| {
            Some((
                self.module.function(&format!("__adjoin_{filling}"))?.value(),
                runtime::function(self.module, counting),
            ))
        };
        twins.into_iter().filter(|_| self.analysis.teams.regions.is_empty()).filter_map(twin)
    }

    fn find_loop(&self, body: BodyId, id: LoopId, functions: &IndexVec<BodyId, Function>) -> Replayed {
        let (function, header) = (functions[body], self.analysis.program.bodies[body].cfg.loops[id].header);
        let shape = Analyses::of(function).loops().swap_remove(&header).expect("the loop keeps its form");
        let first = [self.plan.functions[body].route.loops[&id].counter, self.written.links[&header]];
        let state: Vec<_> =
            first.into_iter().chain(header.phis().into_iter().filter(|phi| !first.contains(phi))).collect();

        let (tape, inside) = (function.parameters()[self.tapes[body]], &shape.blocks);
        let used = |at: Value| match at.op() {
            Op::Phi => {
                at.incoming().into_iter().filter(|(_, from)| inside.contains(from)).map(|(value, _)| value).collect()
            }
            _ => at.operands().collect::<Vec<_>>(),
        };
        // Only the root's variables outlive the forward sweep. Any others that are left are temporaries.
        let is_input = |value: &Value| {
            value.is_argument()
                || (value.is_instruction()
                    && !inside.contains(&value.block())
                    && (body == ROOT || value.op() != Op::Alloca))
        };
        let inputs = [tape].into_iter().chain(shape.instructions().flat_map(used).filter(is_input)).collect();
        Replayed { function, tape, shape, state, inputs }
    }

    /// A copy of the loop with the signature of the runtime's `Step`.
    fn step_function(
        &self,
        replayed: &Replayed,
        name: &str,
        skip: &dyn Fn(Value) -> bool,
        callees: &IndexMap<Value, Function>,
    ) -> Function {
        let (module, word, flag) = (self.module, self.module.integer(64), self.module.integer(32));
        let function =
            function_like(replayed.function, name, flag.function(&[module.pointer(), module.pointer(), word, word]));
        let [inputs, state, stop, limit] = function.parameters()[..] else { unreachable!("it has four parameters") };
        let builder = Builder::at_end(function.add_block("entry"));
        let loaded = builder.load_all(module.structure_for(&replayed.inputs), inputs);
        let mut given: FxHashMap<_, _> = replayed.inputs.iter().copied().zip(loaded).collect();
        let initial = builder.load_all(module.structure_for(&replayed.state), state);
        let copy = Copy::of(&replayed.shape.blocks, function, skip);
        let (header, start) = (copy.blocks[&replayed.shape.header], builder.jump(copy.blocks[&replayed.shape.header]));

        // Whichever way the loop ends, the original code runs the last segment again and takes that way.
        let [ended, unwound] = ["ended", "unwound"].map(|name| function.add_block(name));
        Builder::at_end(ended).finish(Some(flag.integer(1)));
        copy.connect(|user, value| {
            let successors = if user == user.block().terminator() { user.block().successors() } else { Vec::new() };
            match successors.iter().position(|block| block.value() == value) {
                Some(1) if user.op() == Op::Invoke => unwound.value(),
                Some(_) => ended.value(),
                None if value.is_local() => {
                    *given.entry(value).or_insert_with(|| Builder::before(start).copy_with(value, &[]))
                }
                None => callees.get(&value).map_or(value, |callee| callee.value()),
            }
        });
        let builder = Builder::at_end(unwound);
        if unwound.predecessors().is_empty() {
            _ = builder.unreachable()
        } else {
            builder.resume(builder.cleanup_pad())
        }

        let phis: Vec<_> = replayed.state.iter().map(|phi| copy.values[phi]).collect();
        for (phi, value) in phis.iter().zip(initial) {
            phi.add_incoming(value, start.block());
        }
        let first = header.start();
        let builder = Builder::before(first);
        let is_full =
            builder.compare(IntTest::LLVMIntUGT, runtime::call(&builder, "used", &[given[&replayed.tape]]), limit);
        let pause =
            first.insert_if(builder.binary(Op::Or, is_full, builder.compare(IntTest::LLVMIntUGE, phis[0], stop)));
        let builder = Builder::before(pause);
        builder.store_all(&phis, state);
        builder.finish(Some(flag.zero()));
        pause.erase();
        function
    }

    /// The function then goes on after this loop is reversed, and reads what it left, such as a generator's state.
    fn may_be_in_fused_loop(&self, checkpoint: &Checkpoint) -> bool {
        let (extent, root) = (&checkpoint.extent, &self.analysis.program.bodies[ROOT].cfg);
        let fusion = self.plan.fusion.as_ref();
        fusion.is_some_and(|fusion| extent.body != ROOT || root.nest(extent.id).any(|id| id == fusion.id))
    }

    /// The runtime's `Description`.
    fn describe(
        &self,
        builder: &Builder,
        checkpoint: &Checkpoint,
        steps: [Function; 2],
        inputs: &[Value],
        state: &[Value],
    ) -> Value {
        let module = self.module;
        let objects = checkpoint
            .whole
            .iter()
            .filter_map(|object| self.plan.lifetimes.noted.get_index_of(object))
            .fold(0, |mask, number| mask | 1 << number);
        let is_split = self.analysis.is_split;
        let numbers = [
            module.size(module.structure_for(inputs)),
            module.size(module.structure_for(state)),
            objects,
            (checkpoint.is_seen_by_caller || self.has_errno || is_split || self.may_be_in_fused_loop(checkpoint))
                .into(),
            // The reverse half may be on another thread.
            (self.has_errno && !is_split).into(),
        ];
        builder.spill_all(&[&steps.map(Function::value)[..], &numbers.map(|number| module.word(number))].concat())
    }

    /// Makes the loop ask the runtime what to do whenever its tape has grown by a segment.
    fn hand_over(&self, replayed: &Replayed, checkpoint: &Checkpoint, trips: Value, steps: [Function; 2]) {
        let (module, &Loop { header, preheader, .. }) = (self.module, &replayed.shape);
        let first_limit = runtime::call(&Builder::before(preheader.terminator()), "first_limit", &[replayed.tape]);
        let limit = Builder::phi(header, module.integer(64));
        for from in header.predecessors() {
            limit.add_incoming(if from == preheader { first_limit } else { limit }, from);
        }
        let first = header.start();
        let builder = Builder::before(first);
        let end = first.insert_if(builder.compare(
            IntTest::LLVMIntUGT,
            runtime::call(&builder, "used", &[replayed.tape]),
            limit,
        ));

        let builder = Builder::before(end);

        let inputs: Vec<_> = replayed.inputs.iter().copied().collect();
        let description = self.describe(&builder, checkpoint, steps, &inputs, &replayed.state);
        let state = builder.spill_all(&replayed.state);
        let next_limit = runtime::call(
            &builder,
            "drive",
            &[replayed.tape, description, builder.spill_all(&inputs), state, first_limit, trips],
        );
        let resumed = builder.load_all(module.structure_for(&replayed.state), state).into_iter().chain([next_limit]);
        for (phi, value) in replayed.state.iter().chain([&limit]).zip(resumed) {
            phi.add_incoming(value, end.block());
        }
        builder.jump(header);
        end.erase();
    }
}

/// Makes a call or an access happen once, and gives a replay its result.
fn journal(call: Value, tape: Value) {
    let builder = Builder::before(call);
    let (module, slot) = (builder.module, builder.variable(builder.module.integer(64)));
    builder.store(module.word(0), slot);
    let kind = if call.is_poll() { "_poll" } else { "" };
    let is_known = runtime::call(&builder, &format!("recall{kind}"), &[tape, slot]);
    let remember = |builder: &Builder, made: Value| {
        if !made.ty().is_void() {
            builder.store(made, slot);
        }
        runtime::call(builder, &format!("remember{kind}"), &[tape, builder.load(module.integer(64), slot)]);
    };
    let result = |before| if call.ty().is_void() { call } else { Builder::before(before).load(call.ty(), slot) };
    if call.op() == Op::Invoke {
        let next = call.block().successors()[0];
        let returned = call.block().isolate_edge_to(next).expect("it is no landing pad");
        if !call.ty().is_void() {
            call.replace_uses_with(result(next.start()));
        }
        remember(&Builder::before(returned.terminator()), call);
        call.insert_if(builder.is_nonzero(is_known)).redirect_edge(0, next);
    } else {
        let builder = Builder::before(call.insert_if(builder.is_zero(is_known)));
        remember(&builder, builder.copy_with(call, &[]));
        call.replace_with(result(call));
    }
}
