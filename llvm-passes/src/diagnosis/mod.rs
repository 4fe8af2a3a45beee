//! The diagnosis: makes a derivative warn, as it runs, where it may not be the derivative of the model.
//!
//! Beside each value that depends on an active input, it computes a *twin*: what that value would be if the inputs were
//! nudged and the program still took the same branches. A derivative describes just such a run. So where a twin would
//! have taken another branch, the derivative may miss something. `runtime/diagnosis.c` tells that from chance.
//!
//! Twins are kept in the runtime's memory, each with the value that it belongs to. If the value is another by the time
//! that the twin is wanted, as after a recursion or a snapshot, the twin is NaN, and nothing is said about it.

mod events;
mod twins;

use events::{Event, events_of, site_of};
use twins::Twins;

use crate::analysis::{Action, Analysis, ObjectId, Step};
use crate::ir::{Builder, FloatKind, Function, Module, Op, Value};
use crate::known::marks::{NOTE, is_noted};
use crate::known::openmp::is_in_region;
use crate::linear::arithmetic::is_finite;
use crate::linear::{Factor, Linearised, Operation};
use crate::model::Mode;
use crate::prepare::ROOT;
use crate::runtime;

/// The runtime's `History`.
const HISTORY_BYTES: u64 = 64;

fn lanes_as_doubles(builder: &Builder, values: &[Value]) -> Vec<Vec<Value>> {
    let double = FloatKind::Double.ty(builder.module);
    let lane = |lane| values.iter().map(|&value| builder.resize_float(builder.lane(value, lane), double)).collect();
    (0..values[0].ty().lanes()).map(lane).collect()
}

/// Does nothing. It takes two doubles, what was asked of them, and a site.
fn note_function(module: Module) -> Function {
    module.function(NOTE).unwrap_or_else(|| {
        let double = FloatKind::Double.ty(module);
        let note =
            module.add_internal(NOTE, module.void().function(&[double, double, module.integer(64), module.pointer()]));
        Builder::at_end(note.add_block("")).finish(None);
        note.add_attribute("nounwind");
        note.forbid_optimisation();
        note
    })
}

/// In a plain derivative, shows the outer one which comparisons and kinks are the program's.
pub fn add_notes(analysis: &Analysis, linearised: &Linearised) {
    let module = analysis.program.module;
    for &step in analysis.steps.iter().filter(|step| !is_noted(analysis.program.bodies[step.body].function)) {
        for event in events_of(analysis, linearised, step, true) {
            let Event::Comparison { sides, flags } = event else { continue };
            let (builder, site) = (Builder::before(step.instruction), site_of(analysis, step));
            for lane in lanes_as_doubles(&builder, &sides) {
                builder.call(note_function(module), &[lane[0], lane[1], module.word(flags), site]);
            }
        }
    }
}

fn name_terms(analysis: &Analysis, linearised: &mut Linearised) {
    for (body, linear) in linearised.bodies.iter_mut_enumerated() {
        for entry in linear.entries.values_mut().flatten() {
            let Operation::Combine { result, terms } = &mut entry.operation else { continue };
            let step = Step { instruction: result.value, body, action: Action::Inert };
            for term in terms
                .iter_mut()
                .filter(|term| !term.is_checked && !matches!(term.factor, Factor::One | Factor::MinusOne))
            {
                term.site = Some(site_of(analysis, step));
            }
        }
    }
}

/// Adds the twins and their tests to the prepared functions. This comes after the plan, which must not see them.
pub fn add_watches(analysis: &Analysis, linearised: &mut Linearised, mode: Mode) {
    linearised.is_diagnosed = true;
    name_terms(analysis, linearised);
    let (mut watcher, root) =
        (Watcher { analysis, twins: Twins::new(analysis, linearised), caches: Vec::new() }, &linearised.bodies[ROOT]);
    let is_watched = |step: &&Step| {
        let body = &analysis.program.bodies[step.body];
        !body.is_inactive && !is_in_region(body.function) && analysis.outlines.around(step.instruction).is_none()
    };
    let start = Builder::before(root.prologue_end).placeholder(analysis.program.module.pointer());
    watcher.twins.nudge_parameters(root.prologue_end);
    for &step in analysis.steps.iter().filter(is_watched) {
        for event in events_of(analysis, linearised, step, false) {
            watcher.watch(step, event);
        }
        watcher.twins.follow(step);
    }
    watcher.end(root.tape());
    let (builder, module) = (Builder::before(start), analysis.program.module);
    let arguments = [root.tape(), module.word(watcher.twins.bytes), module.word((mode == Mode::Forward).into())];
    runtime::call(&builder, "diagnose_begin", &arguments);
}

struct Watcher<'a> {
    analysis: &'a Analysis,
    twins: Twins<'a>,
    /// The objects that may be caches, each with the offset of its history.
    caches: Vec<(ObjectId, u64)>,
}

impl Watcher<'_> {
    fn history(&mut self, builder: &Builder, step: Step) -> Value {
        let offset = self.twins.reserve(HISTORY_BYTES);
        builder.offset_by(self.twins.state(builder, step.body), offset)
    }

    fn cache(&mut self, builder: &Builder, step: Step, object: ObjectId) -> Value {
        let offset = self.caches.iter().find(|known| known.0 == object).map(|known| known.1).unwrap_or_else(|| {
            self.caches.push((object, self.twins.reserve(HISTORY_BYTES)));
            self.caches[self.caches.len() - 1].1
        });
        builder.offset_by(self.twins.state(builder, step.body), offset)
    }

    /// Calls a routine for each lane, with a history, both values and both twins, and the rest.
    fn test_pair(&mut self, routine: &str, step: Step, sides: [Value; 2], rest: &[Value]) {
        let builder = Builder::before(step.instruction);
        let [left, right] = sides.map(|side| self.twins.of(&builder, step.body, side));
        for lane in lanes_as_doubles(&builder, &[sides[0], sides[1], left, right]) {
            let start = [self.twins.state(&builder, step.body), self.history(&builder, step)];
            runtime::call(&builder, routine, &[&start[..], &lane, rest].concat());
        }
    }

    fn watch(&mut self, step: Step, event: Event) {
        let (at, module) = (step.instruction, self.analysis.program.module);
        let site = || site_of(self.analysis, step);
        match event {
            Event::Comparison { sides, flags } => {
                self.test_pair("diagnose_comparison", step, sides, &[module.word(flags), site()])
            }
            Event::Note => {
                self.test_pair("diagnose_comparison", step, [at.operand(0), at.operand(1)], &at.arguments()[2..])
            }
            Event::Tick { sides, flags } => self.test_pair("diagnose_tick", step, sides, &[module.word(flags), site()]),
            Event::Arithmetic(operands) => {
                let builder = Builder::after(at);
                let is_new = builder.not(is_finite(&builder, at));
                let is_new =
                    operands.into_iter().fold(is_new, |all, x| builder.binary(Op::And, all, is_finite(&builder, x)));
                runtime::call(&builder, "diagnose_value", &[builder.any_lane(is_new), site()]);
            }
            Event::OlderRead(object) => {
                let (builder, site) = (Builder::before(at), site());
                let start = [self.twins.state(&builder, step.body), self.cache(&builder, step, object)];
                let rest = [at.operand(0), module.word(module.stored_size(at.ty())), site];
                runtime::call(&builder, "diagnose_older_read", &[&start[..], &rest].concat());
            }
            Event::OlderWrite(object) => {
                let builder = Builder::before(at);
                runtime::call(&builder, "diagnose_older_write", &[self.cache(&builder, step, object)]);
            }
        }
    }

    fn end(&mut self, tape: Value) {
        let root = &self.analysis.program.bodies[ROOT];
        let builder = Builder::before(root.cfg.exit.terminator());
        for &(_, offset) in &self.caches {
            let state = runtime::call(&builder, "diagnosis", &[tape]);
            runtime::call(&builder, "diagnose_cache", &[builder.offset_by(state, offset)]);
        }
        if let Some(result) =
            root.result().filter(|result| result.ty().float_kind().is_some() && root.cfg.exit.successors().is_empty())
        {
            runtime::call(&builder, "diagnose_output", &[builder.any_lane(builder.not(is_finite(&builder, result)))]);
        }
    }
}
