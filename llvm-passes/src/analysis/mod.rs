//! What points where, what carries a derivative, and where that derivative is kept.

pub mod action;
pub mod bytes;
mod flow;
mod footprint;
pub mod layout;
mod mpi;
mod objects;
mod offsets;
mod points_to;
mod refusals;
mod ruled;
mod solver;
mod storage;
mod typing;
mod vtables;

use rustc_hash::FxHashSet;

pub use action::Action;
pub use flow::Channels;
use flow::{Direction, Facts, Graph};
pub use footprint::{Footprint, Trace, Use};
pub use objects::{Access, Declared, ObjectId, Origin, WORLD};
pub use offsets::{Offsets, Span, UNBOUNDED};
pub use points_to::{PointsTo, Step};
pub use solver::carriers;
pub use storage::Reach;
use typing::Typing;

use crate::api::{Activity, Element, Mode};
use crate::diagnostic::Diagnostic;
use crate::ir::{Function, Op, Value};
use crate::parallel::Teams;
use crate::prepare::{Instances, Program};
use crate::ruled::Outlines;
use crate::rules::library::Effect;
use crate::rules::math::Rule;

/// The most functions that a pointer of unknown origin is compared with.
const MOST_CANDIDATES: usize = 64;

/// A request, in terms of the prepared root function.
pub struct Goal {
    pub mode: Mode,
    pub activities: Vec<Activity>,
    pub active_result: bool,
    pub is_split: bool,
}

pub struct Analysis {
    pub program: Program,
    pub outlines: Outlines,
    /// Whether the caller's code runs between the sweeps.
    pub is_split: bool,
    pub steps: Vec<Step>,
    pub points_to: PointsTo,
    /// Depends on an active input.
    varied: Facts,
    /// Is needed for an active output. For values, only what is also varied.
    useful: Facts,
    /// Pointers whose shadows are needed.
    demanded: Facts,
    /// The program's own objects that end up behind a parameter with a shadow.
    given: FxHashSet<ObjectId>,
    /// Objects whose derivatives are kept by address, in the tape's side table.
    unshadowed: FxHashSet<ObjectId>,
    /// Untyped accesses, with their pointers, that would be wrong if they were to the caller's memory.
    doubtful: FxHashSet<(Value, Value)>,
    /// Objects that may be seen after the request.
    pub escaped: FxHashSet<ObjectId>,
    pub elements: Vec<Element>,
    pub teams: Teams,
}

fn steps_of(program: &Program, outlines: &Outlines) -> Vec<Step> {
    let mut steps = Vec::new();
    for (body, known) in program.bodies.iter().enumerate() {
        let action = |at| outlines.action_of(at).unwrap_or_else(|| Action::of(program, at));
        let step = |instruction| Step { instruction, body, action: action(instruction) };
        steps.extend(known.cfg.instructions().into_iter().map(step));
    }
    steps
}

fn is_indirect(step: &Step) -> bool {
    step.instruction.is_call() && step.instruction.callee().is_none() && step.instruction.assembly().is_none()
}

/// Whether an address becomes a float or a pair of small integers, so that no declared type rules pointers out.
fn is_disguised(address: Value, depth: u32) -> bool {
    address.users().into_iter().any(|user| match user.op() {
        Op::BitCast if user.ty().float_kind().is_some() => true,
        Op::Store => user.operand(0) == address && !Declared::of(user).may_be_pointer(),
        Op::Or | Op::And | Op::Shl | Op::LShr | Op::Trunc | Op::Select | Op::Phi => {
            depth > 0 && is_disguised(user, depth - 1)
        }
        _ => false,
    })
}

/// The functions that a call through a pointer may reach, and whether there may be others.
fn callees(call: Value, points_to: &PointsTo, users_functions: &[Function]) -> (Vec<Function>, bool) {
    let function =
        |object| if let Origin::Function(function) = points_to.origin(object) { Some(function) } else { None };
    let mut found: Vec<_> = points_to.objects_of(call.called()).filter_map(function).collect();
    let is_open = points_to.objects_of(call.called()).any(|object| {
        object == WORLD
            || points_to.origin(object).is_behind_pointer()
            || points_to.origin(object).parameter().is_some()
    });
    if is_open {
        let fits = |function: &&Function| function.signature() == call.call_signature() && function.address_is_taken();
        let mut libm = call.block().function().module().functions();
        libm.retain(|function| !function.has_body() && Rule::named(&function.name()).is_some());
        found.extend(users_functions.iter().chain(&libm).filter(fits).take(MOST_CANDIDATES));
    }
    (found, is_open)
}

impl Analysis {
    /// Also resolves calls through pointers, which adds to the instances.
    pub fn of(instances: &mut Instances, goal: &Goal, users_functions: &[Function]) -> Result<Self, Diagnostic> {
        let mut outlines = Outlines::new(goal.mode, true);
        loop {
            let program = instances.program()?;
            outlines.add_all(&program)?;
            let steps = steps_of(&program, &outlines);
            if steps.iter().any(|step| step.instruction.op() == Op::PtrToInt && is_disguised(step.instruction, 6)) {
                steps.iter().for_each(|step| step.instruction.set_metadata("tbaa", None));
            }
            let points_to = PointsTo::solve(&program, &steps, &goal.activities);
            let (mut changed, mut resolved) = (false, Vec::new());
            // Listed first, since a guard may erase other instructions.
            let indirect = steps.iter().filter(|step| is_indirect(step));
            let calls: Vec<_> =
                indirect.map(|step| (step, callees(step.instruction, &points_to, users_functions))).collect();
            for (step, (targets, is_open)) in calls {
                resolved.extend((!is_open).then_some(*step));
                for target in targets {
                    changed |= instances.guard(step.body, step.instruction, target)?;
                }
            }
            if changed {
                continue;
            }
            if resolved.is_empty() {
                let analysis = Self::of_program(program, outlines.clone(), steps, points_to, goal)?;
                analysis.refuse_lost_messages()?;
                resolved = analysis.refuse_unknown_code(&|call| instances.has_guards(call))?;
                if resolved.is_empty() {
                    analysis.refuse_unruled()?;
                    analysis.refuse_unseen_order()?;
                    return Ok(analysis);
                }
            }
            resolved.into_iter().for_each(|step| instances.close(step.body, step.instruction));
        }
    }

    fn of_program(
        program: Program,
        outlines: Outlines,
        steps: Vec<Step>,
        points_to: PointsTo,
        goal: &Goal,
    ) -> Result<Self, Diagnostic> {
        let mut graph = Graph::of(&program, &steps, &points_to);
        outlines.iter().for_each(|outline| graph.add_ruled_call(outline, &points_to));
        let (root, all) = (&program.bodies[0], 0..points_to.objects.len());
        let mut given =
            points_to.reachable_from(all.clone().filter(|&object| points_to.origin(object).is_shadowed_by_caller()));
        // A variable is gone by the time that the caller looks.
        given.retain(|&object| matches!(points_to.origin(object), Origin::Heap(_) | Origin::Shadowed { .. }));
        let is_outside =
            |&object: &ObjectId| !points_to.origin(object).is_own() || !points_to.objects[object].exposed.is_empty();
        let returned = root.result().into_iter().flat_map(|result| points_to.objects_of(result));
        let escaped = points_to.reachable_from(all.filter(is_outside).chain(returned));

        let typing =
            Typing { steps: &steps, points_to: &points_to, graph: &graph, is_given: &|object| given.contains(&object) };
        let evidence = typing.evidence().map_err(|copy| program.locate(refusals::untyped_copy(), copy))?;
        let parameters = root.function.parameters();
        let elements = parameters.iter().map(|&parameter| typing.element(parameter, &evidence)).collect();
        let seeded = |wanted: Channels| {
            let mut facts = Facts::default();
            for &object in evidence.objects.keys() {
                let cells = evidence.cells(object).filter(|&(_, channel)| channel.intersects(wanted));
                cells.for_each(|(span, channel)| _ = facts.add_cell(object, span, channel));
            }
            facts
        };

        let mut varied = seeded(Channels::FLOATS);
        let inactive = crate::request::inactive_globals(program.module).into_iter();
        varied.closed.extend(inactive.filter_map(|global| points_to.find(Origin::Global(global))));
        for (&parameter, _) in
            parameters.iter().zip(&goal.activities).filter(|(_, activity)| **activity != Activity::Const)
        {
            varied.add(parameter, Channels::native(parameter));
        }
        let remote = || outlines.iter().filter(|outline| outline.rule.is_remote).map(|outline| outline.hub);
        remote().for_each(|hub| _ = varied.add(hub, Channels::native(hub)));
        graph.solve(Direction::Forward, &mut varied, &|_, channels| channels);
        varied.objects.retain(|&object, _| !points_to.origin(object).is_read_only());

        let mut useful = seeded(Channels::FLOATS);
        if let Some(result) = root.result().filter(|_| goal.active_result) {
            useful.add(result, Channels::native(result) & varied.of(result));
        }
        remote().for_each(|hub| _ = useful.add(hub, Channels::native(hub)));
        let only_varied =
            |value, channels: Channels| varied.of(value) & ((channels & Channels::FLOATS) | channels.pieces());
        graph.solve(Direction::Backward, &mut useful, &only_varied);
        useful.drop_contradicted(&evidence);

        let (demanded, (unshadowed, doubtful)) = (seeded(Channels::POINTER), Default::default());
        let mut analysis = Self {
            teams: Teams::of(&program, &steps, &points_to),
            program,
            outlines,
            is_split: goal.is_split,
            steps,
            points_to,
            varied,
            useful,
            demanded,
            given,
            unshadowed,
            doubtful,
            escaped,
            elements,
        };
        analysis.refuse_other_threads()?;
        analysis.demand_shadows(&graph, goal.mode);
        analysis.demanded.drop_contradicted(&evidence);
        analysis.choose_storage()?;
        Ok(analysis)
    }

    /// Finds the pointers whose shadows derivative code needs.
    fn demand_shadows(&mut self, graph: &Graph, mode: Mode) {
        let mut demanded = std::mem::take(&mut self.demanded);
        self.shadowed_for_rules().for_each(|value| _ = demanded.add(value, Channels::POINTER));
        let admit =
            |value, channels: Channels| if self.points_to.of(value).is_some() { channels } else { Channels::empty() };
        loop {
            graph.solve(Direction::Backward, &mut demanded, &admit);
            let mut needed = Vec::new();
            for &step in &self.steps {
                let (at, (read, written)) = (step.instruction, self.points_to.accesses(step));
                if let Some(written) = written {
                    let is_mirrored = !demanded.at(&written).is_empty() || self.mirrors_sizes(&written, &demanded);
                    if is_mirrored || !self.active_at(&written).is_empty() {
                        needed.extend([written.pointer].into_iter().chain(read.map(|read| read.pointer)));
                    }
                } else if read.is_some() && !(demanded.of(at) | self.active(at)).is_empty() {
                    needed.push(at.operand(0));
                } else if matches!(step.action, Action::Library(Effect::Free)) {
                    let has_real_shadow = |object| match self.points_to.origin(object) {
                        Origin::Heap(site) if mode == Mode::Forward => !demanded.of(site).is_empty(),
                        _ => self.given.contains(&object),
                    };
                    needed.extend(self.points_to.objects_of(at.operand(0)).any(has_real_shadow).then(|| at.operand(0)));
                }
            }
            if needed.into_iter().filter(|&pointer| demanded.add(pointer, Channels::POINTER)).count() == 0 {
                break;
            }
        }
        self.demanded = demanded;
    }

    /// The formats in which a value has a derivative, and which of those are in pieces.
    pub fn active(&self, value: Value) -> Channels {
        let floats = self.useful.of(value) & Channels::FLOATS;
        floats | (self.varied.of(value) & floats.pieces())
    }

    /// The formats in which memory may hold a derivative that matters.
    pub fn active_at(&self, access: &Access) -> Channels {
        self.useful.at(access) & self.varied_at(access)
    }

    pub fn useful_at(&self, access: &Access) -> Channels {
        self.useful.at(access)
    }

    pub fn varied_at(&self, access: &Access) -> Channels {
        self.varied.at(access) & Channels::FLOATS
    }

    pub fn needs_shadow(&self, value: Value) -> bool {
        !self.demanded.of(value).is_empty()
    }

    /// Whether a write must be repeated in the shadow, for the pointers there.
    pub fn is_mirrored(&self, access: &Access) -> bool {
        !self.demanded.at(access).is_empty() || self.mirrors_sizes(access, &self.demanded)
    }

    /// The same for one value. A float may hold a pointer, but must not replace the caller's seeds.
    pub fn mirrors_store(&self, value: Value, access: &Access) -> bool {
        let may_point = || self.points_to.of(value).is_some() && !access.objects().any(|object| self.is_given(object));
        self.is_mirrored(access) && (value.ty().float_kind().is_none() || may_point())
    }

    /// The caller's shadow of a container needs its lengths as well as its pointers.
    fn mirrors_sizes(&self, access: &Access, demanded: &Facts) -> bool {
        let is_container = |object| self.given.contains(&object) && demanded.cells(object).next().is_some();
        access.size <= 8 && access.objects().any(is_container) && self.varied.at(access).is_empty()
    }

    pub fn is_given(&self, object: ObjectId) -> bool {
        self.given.contains(&object)
    }

    /// Whether the shadows of two sets of objects may overlap. The caller may pass one shadow for several arguments.
    pub fn may_share_shadow(&self, these: &[ObjectId], those: &[ObjectId]) -> bool {
        these.iter().any(|&a| those.iter().any(|&b| a == b || (self.is_given(a) && self.is_given(b))))
    }

    /// Whether the code may use more of an allocation than it asked for, as a lowered `realloc` does.
    pub fn uses_spare_bytes(&self) -> bool {
        self.steps
            .iter()
            .filter_map(|step| step.instruction.callee())
            .any(|callee| callee.name() == "malloc_usable_size")
    }
}
