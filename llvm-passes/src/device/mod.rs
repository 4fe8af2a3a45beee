//! Gradients of NVPTX code, in which a thread has no heap and shares memory with other threads.
//!
//! The function is flattened, and what crosses threads is swapped for plain instructions with the
//! same data flow. The usual analysis and linear form then serve. The plan and the emitter are this
//! module's own, since there is no tape: outside loops values stay in registers, and a loop is
//! reversed by replaying one iteration at a time from a fixed number of snapshots.

mod affine;
mod assembly;
mod dependence;
mod emit;
mod exchanges;
mod flatten;
mod halves;
mod layout;
mod math;
mod memory;
mod ownership;
mod polynomial;
mod postponing;
mod refusals;
mod report;
mod rules;
mod schedule;
mod stand_ins;
mod stepping;

pub use emit::WORKSPACE;
use index_vec::IndexVec;
pub use math::{ask_for_precise_math, call_device_math, protect_device_math};
use rustc_hash::FxHashMap;
use stand_ins::StandIns;

use crate::analysis::Analysis;
use crate::emit::Interface;
use crate::ir::{Function, Op, Value};
use crate::known::declared::declare_inactive;
use crate::known::supplied::Choice;
use crate::linear::{Entry, Linear, Linearised, linearise};
use crate::materialise::add_induction_steps;
use crate::model::{Activity, Diagnostic, Mode, Observer, Phase, Report, Request};
use crate::plan::InductionSteps;
use crate::prepare::{Cfg, Instances, LoopId, ROOT, ServeNested, Settings};

/// The function to differentiate, as every phase here sees it.
struct Subject<'a> {
    analysis: &'a Analysis,
    linearised: &'a Linearised,
    stand_ins: &'a StandIns,
    interface: &'a Interface<'a>,
    /// For each instruction, the one that it followed before the linear form was added.
    previous: FxHashMap<Value, Value>,
    steps: InductionSteps,
    /// For each outermost loop, the number of its last iteration, if that is known before it starts.
    lasts: IndexVec<LoopId, Option<Value>>,
}

impl<'a> Subject<'a> {
    fn function(&self) -> Function {
        self.analysis.program.bodies[ROOT].function
    }

    fn cfg(&self) -> &'a Cfg {
        &self.analysis.program.bodies[ROOT].cfg
    }

    fn linear(&self) -> &'a Linear {
        &self.linearised.bodies[ROOT]
    }

    fn mode(&self) -> Mode {
        self.interface.request.mode
    }

    fn is_kernel(&self) -> bool {
        self.interface.original.is_kernel()
    }

    /// Without any derivative there is no reverse sweep, and the code runs just as it is.
    fn is_active(&self) -> bool {
        self.linear().operations().next().is_some() || !self.linear().phis.is_empty()
    }

    /// The instruction that an operation on memory comes from.
    fn origin_of(&self, entry: &Entry) -> Value {
        self.previous[&entry.before]
    }

    fn refuse(&self, at: Value, cause: &str, fix: &str) -> Diagnostic {
        self.analysis.program.locate(Diagnostic::unsupported(cause, fix), at)
    }
}

/// Leaves only what a CPU can run too, where there is such a form.
pub fn lower_to_plain_code(function: Function) {
    for call in function.instructions().into_iter().filter(|at| at.is_call()) {
        if !math::use_model(call) {
            assembly::lower(call);
        }
    }
}

/// Adds the derivative, which the caller is to verify and optimise.
pub fn generate(
    original: Function,
    request: &Request,
    serve_nested: ServeNested,
    observer: Observer,
) -> Result<(Function, Report), Diagnostic> {
    if original.is_kernel() && original.signature().parameters().iter().any(|ty| ty.is_aggregate()) {
        return Err(Diagnostic::unsupported(
            "the kernel takes a struct in registers",
            "pass it `byval`, as clang does",
        ));
    }
    declare_inactive(original.module())?;
    let interface = Interface::new(original, request);
    let flat = flatten::flatten(original, request.mode)?;
    let mut instances = Instances::of(
        flat.function,
        Settings { inlines: true, diagnoses: false, threads_take_turns: false, rules: Choice::default(), serve_nested },
    )?;
    let count = request.activities.len();
    let stand_ins = StandIns::install(&instances.program()?, count, &flat.shared)?;
    let mut goal = interface.goal();
    goal.activities.splice(count..count, flat.shared.iter().map(|_| Activity::Const));

    let mut analysis = Analysis::of(&mut instances, &goal, &[])?;
    analysis.program.bodies[ROOT].name = crate::ir::demangle(&original.name());
    let steps = analysis.steps.iter().map(|step| step.instruction).filter(|at| at.op() != Op::Phi);
    let previous = steps.filter_map(|at| Some((at.next()?, at))).collect();
    observer(Phase::Prepare, &analysis.program);
    observer(Phase::Analysis, &analysis);
    let linearised = linearise(&analysis, request.mode);
    observer(Phase::Linear, &linearised.listing(&analysis.program));
    let (cfg, mut steps) = (&analysis.program.bodies[ROOT].cfg, InductionSteps::default());
    let lasts =
        cfg.loops.indices().map(|id| if cfg.parent(id).is_none() { cfg.expand_last(id) } else { None }).collect();
    add_induction_steps(&analysis.program, &mut steps);
    let subject = Subject {
        analysis: &analysis,
        linearised: &linearised,
        stand_ins: &stand_ins,
        interface: &interface,
        previous,
        steps,
        lasts,
    };

    let memory = memory::Memory::of(&subject);
    let divergence = dependence::Divergence::of(&subject, &memory);
    refusals::check(&subject, &memory, &divergence)?;
    let ownership = ownership::Ownership::of(&subject, &memory, &divergence);
    let plan_for = |fuses| schedule::DevicePlan::of(&subject, &memory, &divergence, &ownership, fuses);
    let plan = if request.mode == Mode::Reverse { plan_for(true) } else { schedule::DevicePlan::default() };
    let fallback = (!plan.postponed.separations.is_empty()).then(|| plan_for(false));
    let report = report::report(&subject, &plan);
    observer(Phase::Plan, &report.listing());
    let function = emit::emit(&subject, &plan, fallback.as_ref(), &ownership, &divergence);
    call_device_math(function);
    Ok((function, report))
}
