//! What points where, what carries a derivative, and where that derivative is kept.

pub mod action;
mod addresses;
mod alike;
pub mod bytes;
mod channels;
mod contested;
mod demand;
mod exposure;
mod facts;
mod flow;
mod footprint;
mod hidden;
mod idle;
mod inactive;
mod indirect;
pub mod layout;
mod leaks;
mod mpi;
mod objects;
mod offsets;
mod outside;
mod overlaps;
mod points_to;
mod print;
mod private;
mod reachable;
mod records;
mod refusals;
mod round_trips;
pub mod ruled;
mod solver;
mod storage;
mod summary;
mod teams;
mod threads;
mod typing;
mod unseen;
mod vtables;

use std::cell::OnceCell;
use std::mem::take;
use std::rc::Rc;

pub use action::Action;
pub use addresses::{ADDRESS_BITS, carriers};
pub use channels::Channels;
use facts::Facts;
use flow::{Direction, Graph};
pub use footprint::{Footprint, Trace, Use};
use indexmap::{IndexMap, IndexSet};
use indirect::{Callees, callees, is_optional};
pub use objects::{Access, Declared, ObjectId, Origin, WORLD};
pub use offsets::{Offsets, Span, UNBOUNDED};
use outside::Outside;
pub use points_to::{PointsTo, Step};
use ruled::Outlines;
pub use ruled::scalar_adapters;
use rustc_hash::{FxHashMap, FxHashSet};
pub use storage::Reach;
pub use teams::Teams;
use typing::Typing;

use crate::ir::{Function, Op, Value};
use crate::known::library::{Effect, USABLE_SIZE};
use crate::model::limits::{FEWEST_PRUNED_STEPS, MOST_GUARDED_TARGETS};
use crate::model::{Activity, Diagnostic, Element, Mode, Progress};
use crate::prepare::{BodyId, Instances, LoopId, Program, ROOT};

/// A request, in terms of the prepared root function.
pub struct Goal {
    /// The function as the program has it.
    pub root: Function,
    /// For each parameter, whether it promises not to alias.
    pub restricted: Vec<bool>,
    pub mode: Mode,
    pub activities: Vec<Activity>,
    pub active_result: bool,
    pub is_split: bool,
    pub keeps_arguments: bool,
    /// Whether instances that are alike become one, and whether loops get versions for arrays that are apart.
    pub shares_instances: bool,
    pub versions_loops: bool,
    /// Whether the side table keeps arrays as arrays, which that of a plain derivative does not.
    pub has_planes: bool,
    /// Whether to keep offsets precise even if that takes long.
    pub is_patient: bool,
    pub diagnoses: bool,
}

pub struct Analysis {
    pub program: Program,
    pub outlines: Outlines,
    /// Whether the caller's code runs between the sweeps.
    pub is_split: bool,
    keeps_arguments: bool,
    pub steps: Vec<Step>,
    pub points_to: PointsTo,
    /// Depends on an active input.
    varied: Facts,
    /// Would reach an active output, if it were varied.
    wanted: Facts,
    /// Is needed for an active output. For values, only what is also varied.
    useful: Facts,
    /// For a diagnosis: depends on an input that no derivative is ever asked of.
    idle: Facts,
    /// Pointers whose shadows are needed.
    demanded: Facts,
    /// The program's own objects that end up behind a parameter with a shadow.
    given: FxHashSet<ObjectId>,
    /// Objects whose derivatives are kept by address, in the tape's side table.
    unshadowed: FxHashSet<ObjectId>,
    /// Those of them that point to nothing with a shadow.
    unmirrored: FxHashSet<ObjectId>,
    /// Untyped accesses, with their pointers, that would be wrong if they were to the caller's memory.
    doubtful: FxHashSet<(Value, Value)>,
    /// Objects that may be seen after the request.
    pub escaped: FxHashSet<ObjectId>,
    pub outside: Rc<Outside>,
    /// The objects that unseen code can reach without being handed them.
    reached_unasked: OnceCell<FxHashSet<ObjectId>>,
    /// For an anonymous object, those that it is assumed not to be.
    suspects: FxHashMap<ObjectId, Vec<ObjectId>>,
    /// The objects from before the request that may have floats written to them.
    written_older: FxHashSet<ObjectId>,
    pub elements: Vec<Element>,
    pub teams: Teams,
}

fn steps_of(program: &Program, outlines: &Outlines) -> Vec<Step> {
    let mut steps = Vec::new();
    for (body, known) in program.bodies.iter_enumerated() {
        let action = |at: Value| match outlines.action_of(at).unwrap_or_else(|| Action::of(program, at)) {
            Action::Unknown if known.is_inactive && at.is_call() => Action::Library(Effect::CHANGES_ALL),
            action => action,
        };
        let step = |instruction| Step { instruction, body, action: action(instruction) };
        steps.extend(known.cfg.instructions().into_iter().map(step));
    }
    steps
}

/// The values of the bodies that run inside inactive calls.
fn inactive_values(program: &Program) -> FxHashSet<Value> {
    let bodies = program.bodies.iter().filter(|body| body.is_inactive);
    bodies.flat_map(|body| [body.function.parameters(), body.function.instructions()].concat()).collect()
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

fn distrust_types_if_disguised(steps: &[Step]) {
    if steps.iter().any(|step| step.instruction.op() == Op::PtrToInt && is_disguised(step.instruction, 6)) {
        for step in steps {
            step.instruction.set_metadata("tbaa", None);
        }
    }
}

/// Makes each call through a pointer test for its targets, and closes those that have no others. Says whether that
/// changed anything.
fn resolve_calls(
    instances: &mut Instances,
    steps: &[Step],
    points_to: &PointsTo,
    users_functions: &[Function],
) -> Result<bool, Diagnostic> {
    // Listed first, since a guard may erase other instructions.
    let indirect = steps.iter().filter(|step| step.instruction.is_indirect_call());
    let calls: Vec<_> = indirect.map(|step| (step, callees(step.instruction, points_to, users_functions))).collect();
    let mut has_new_guards = false;
    for (step, Callees { all: targets, known, .. }) in &calls {
        if targets.len() > MOST_GUARDED_TARGETS && instances.dispatch(step.body, step.instruction, targets)? {
            has_new_guards = true;
            continue;
        }
        for (index, &target) in targets.iter().enumerate() {
            if instances.guard(step.body, step.instruction, target, index >= *known)? {
                log::trace!("a call through a pointer in {} may be of {}", step.body, target.name());
                has_new_guards = true;
            }
        }
    }
    if has_new_guards {
        return Ok(true);
    }
    let closed: Vec<_> = calls.into_iter().filter(|(_, callees)| !callees.is_open).map(|(step, _)| step).collect();
    for step in &closed {
        instances.close(step.body, step.instruction);
    }
    Ok(!closed.is_empty())
}

impl Analysis {
    /// Starts again whenever it has changed the program or learnt of an alias, until neither happens.
    pub fn of(instances: &mut Instances, goal: &Goal, users_functions: &[Function]) -> Result<Self, Diagnostic> {
        let mut outlines = Outlines::new(goal.mode, true);
        let (outside, mut joined) = (Rc::new(Outside::of(goal, users_functions)), IndexSet::new());
        let (mut may_share, mut may_version) = (goal.shares_instances, goal.versions_loops);
        let (mut may_prune, mut may_refuse_early, mut progress) = (true, true, Progress::default());
        loop {
            let program = instances.program()?;
            progress.check(|| {
                format!("analysing the {} functions that `{}` reaches", program.bodies.len(), program.bodies[ROOT].name)
            });
            outlines.add_all(&program)?;
            let steps = steps_of(&program, &outlines);
            distrust_types_if_disguised(&steps);
            let prunes = may_prune && (steps.len() >= FEWEST_PRUNED_STEPS || instances.needs_pruning());
            let effort = points_to::Effort { prunes, is_patient: goal.is_patient };
            let points_to = PointsTo::solve(&program, &steps, &goal.activities, &outside, &joined, effort);
            instances.has_blurred |= points_to.may_be_blurred;
            // Such a start exposes all that it is handed, and calls would then seem to have every target there is.
            if steps.iter().any(|step| threads::could_take_turns(*step)) && take(&mut may_refuse_early) {
                let (early, ..) = Self::of_program(program, outlines.clone(), steps, points_to, outside.clone(), goal)?;
                early.refuse_other_threads()?;
                continue;
            }
            let reachable = points_to.reachable.as_ref();
            let mut reached = steps.clone();
            reached.retain(|step| reachable.is_none_or(|known| known.blocks.contains(&step.instruction.block())));
            if resolve_calls(instances, &reached, &points_to, users_functions)? {
                continue;
            }
            may_prune = false;
            let untaken = reachable.map(|reachable| reachable.untaken_edges(&steps)).unwrap_or_default();
            if let Some(reachable) = reachable.filter(|_| !untaken.is_empty()) {
                log::trace!("of {} instructions, {} can run", steps.len(), reached.len());
                outlines.retain(|call| reachable.blocks.contains(&call.block()));
                instances.prune(untaken, &reachable.blocks);
                continue;
            }
            let (mut analysis, graph, evidence) =
                Self::of_program(program, outlines.clone(), steps, points_to, outside.clone(), goal)?;

            let opened: Vec<_> = analysis.calls_to_open().iter().map(|step| (step.body, step.instruction)).collect();
            if !opened.is_empty() {
                log::trace!("{} inactive calls may write over derivatives, and are opened", opened.len());
                drop(analysis);
                instances.open(&opened)?;
                continue;
            }
            let given = analysis.calls_given_active_data();
            if given.into_iter().filter(|step| instances.read_aside(step.body, step.instruction)).count() > 0 {
                continue;
            }
            let overlaps = analysis.find_overlaps(&joined);
            for (anonymous, other) in &overlaps {
                log::trace!("{anonymous} may be {other}");
            }
            if !overlaps.is_empty() {
                joined.extend(overlaps);
                continue;
            }

            analysis.refuse_other_threads()?;
            analysis.demand_shadows(&graph, goal.mode);
            analysis.demanded.drop_contradicted(&evidence);
            analysis.choose_storage(&joined, goal.has_planes)?;
            analysis.refuse_lost_messages()?;
            let covered = analysis.refuse_unknown_code(&|call| instances.has_guards(call) || is_optional(call))?;
            if covered.is_empty() {
                analysis.refuse_unruled()?;
                analysis.refuse_round_trips()?;
                analysis.refuse_unseen_order()?;
                let alike = if take(&mut may_share) { analysis.alike_bodies(instances) } else { Vec::new() };
                if !alike.is_empty() {
                    log::trace!("the bodies of each group are alike, and become one: {alike:?}");
                    instances.share(&alike);
                    continue;
                }
                let contested = if take(&mut may_version) { analysis.contested_loops() } else { IndexMap::new() };
                if contested.is_empty() {
                    return Ok(analysis);
                }
                drop(analysis);
                for (body, loops) in contested {
                    log::trace!("{} loops of {body} get a version for arrays that are apart", loops.len());
                    instances.keep_apart(body, loops);
                }
                continue;
            }
            for step in covered {
                log::trace!("a call through a pointer in {} stops the program if it has another target", step.body);
                instances.close(step.body, step.instruction);
            }
        }
    }

    /// Finds what is active. Also gives the flow graph, and what the caller's memory holds.
    fn of_program(
        program: Program,
        outlines: Outlines,
        steps: Vec<Step>,
        points_to: PointsTo,
        outside: Rc<Outside>,
        goal: &Goal,
    ) -> Result<(Self, Graph, Facts), Diagnostic> {
        let mut graph = Graph::of(&program, &steps, &points_to);
        for outline in outlines.iter() {
            graph.add_ruled_call(outline, &points_to);
        }
        let (root, all) = (&program.bodies[ROOT], points_to.objects.indices());
        let mut given =
            points_to.reachable_from(all.clone().filter(|&object| points_to.origin(object).is_shadowed_by_caller()));
        // A variable is gone by the time that the caller looks.
        given.retain(|&object| matches!(points_to.origin(object), Origin::Heap(_) | Origin::Shadowed { .. }));
        let is_outside = |&object: &ObjectId| !points_to.origin(object).is_own() || points_to.objects[object].is_walked;
        let returned = root.result().into_iter().flat_map(|result| points_to.objects_of(result));
        let mut escaped = points_to.reachable_from(all.clone().filter(is_outside).chain(returned));
        escaped.extend(all.filter(|&object| !points_to.objects[object].exposed.is_empty()));

        let typing = Typing {
            outside: &outside,
            steps: &steps,
            points_to: &points_to,
            graph: &graph,
            is_given: &|object| given.contains(&object),
        };
        let evidence = typing.evidence().map_err(|copy| program.locate(refusals::untyped_copy(), copy))?;
        let parameters = root.function.parameters();
        let elements = parameters.iter().map(|&parameter| typing.element(parameter, &evidence)).collect();
        let seeded = |wanted: Channels| {
            let mut facts = Facts::default();
            for &object in evidence.objects.keys() {
                let cells = evidence.cells(object).filter(|&(_, channel)| channel.intersects(wanted));
                for (span, channel) in cells {
                    facts.add_cell(object, span, channel);
                }
            }
            facts
        };

        let mut varied = seeded(Channels::FLOATS);
        let inactive = crate::known::declared::inactive_globals(program.module).into_iter();
        varied.closed.extend(inactive.filter_map(|global| points_to.find(Origin::Global(global))));
        for (&parameter, _) in
            parameters.iter().zip(&goal.activities).filter(|(_, activity)| **activity != Activity::Const)
        {
            varied.add(parameter, Channels::native(parameter));
        }
        let remote = || outlines.iter().filter(|outline| outline.rule.is_remote).map(|outline| outline.hub);
        for hub in remote() {
            varied.add(hub, Channels::native(hub));
        }
        let constants = inactive_values(&program);
        let unless_constant = |value, channels| if constants.contains(&value) { Channels::empty() } else { channels };
        graph.solve(Direction::Forward, &mut varied, &unless_constant);
        varied.objects.retain(|&object, _| !points_to.origin(object).is_read_only());

        let (mut useful, mut wanted) = (seeded(Channels::FLOATS), seeded(Channels::FLOATS));
        if let Some(result) = root.result().filter(|_| goal.active_result) {
            wanted.add(result, Channels::native(result));
            useful.add(result, Channels::native(result) & varied.of(result));
        }
        for hub in remote() {
            useful.add(hub, Channels::native(hub));
            wanted.add(hub, Channels::native(hub));
        }
        graph.solve(Direction::Backward, &mut wanted, &unless_constant);
        let only_varied =
            |value, channels: Channels| varied.of(value) & ((channels & Channels::FLOATS) | channels.pieces());
        graph.solve(Direction::Backward, &mut useful, &only_varied);
        useful.drop_contradicted(&evidence);

        let (demanded, (unshadowed, unmirrored, doubtful, reached_unasked, suspects, written_older)) =
            (seeded(Channels::POINTER), Default::default());
        let mut analysis = Self {
            teams: Teams::of(&program, &steps, &points_to),
            program,
            outlines,
            is_split: goal.is_split,
            keeps_arguments: goal.keeps_arguments,
            steps,
            points_to,
            varied,
            wanted,
            useful,
            idle: Facts::default(),
            demanded,
            given,
            unshadowed,
            unmirrored,
            doubtful,
            escaped,
            outside,
            reached_unasked,
            suspects,
            written_older,
            elements,
        };
        if goal.diagnoses {
            analysis.follow_idle_inputs(&graph);
        }
        Ok((analysis, graph, evidence))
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

    /// A body's steps, in order.
    pub fn steps_of(&self, body: BodyId) -> &[Step] {
        let steps = &self.steps;
        &steps[steps.partition_point(|step| step.body < body)..steps.partition_point(|step| step.body <= body)]
    }

    /// Those of a loop and of the loops inside it.
    pub fn steps_in(&self, body: BodyId, id: LoopId) -> &[Step] {
        let (steps, cfg) = (self.steps_of(body), &self.program.bodies[body].cfg);
        let (first, count) = (cfg.index_of(cfg.loops[id].header), cfg.loops[id].blocks.len());
        let before = |index| steps.partition_point(|step| cfg.index_of(step.instruction.block()) < index);
        &steps[before(first)..before(first + count)]
    }

    /// Whether the caller may change or free an object between the halves of a split derivative.
    pub fn is_foreign(&self, object: ObjectId) -> bool {
        let origin = self.points_to.origin(object);
        let is_kept = self.keeps_arguments && origin.parameter().is_some();
        self.is_split && self.escaped.contains(&object) && !origin.is_read_only() && !is_kept
    }

    pub fn is_given(&self, object: ObjectId) -> bool {
        self.given.contains(&object)
    }

    /// Whether the shadows of two sets of objects may overlap. The caller may pass one shadow for several arguments.
    pub fn may_share_shadow(&self, these: &[ObjectId], those: &[ObjectId]) -> bool {
        these.iter().any(|&a| those.iter().any(|&b| a == b || (self.is_given(a) && self.is_given(b))))
    }

    /// The allocations of which the code may use more than it asked for, as a lowered `realloc` does.
    pub fn measured_objects(&self) -> FxHashSet<ObjectId> {
        let mut measured = FxHashSet::default();
        for step in self.steps.iter().filter(|step| step.instruction.callee_name() == USABLE_SIZE) {
            measured.extend(self.points_to.objects_of(step.instruction.operand(0)));
        }
        if measured.iter().any(|object| self.escaped.contains(object)) {
            measured.extend(&self.escaped);
        }
        let is_of_c = |site: Value| site.callee().is_some_and(|callee| !callee.name().starts_with('_'));
        measured.retain(|&object| self.points_to.origin(object).site().is_some_and(is_of_c));
        measured
    }
}
