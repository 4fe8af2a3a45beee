//! Which bodies run in which regions, and which objects their threads share.

use index_vec::IndexVec;
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashSet;

use super::{Action, ObjectId, PointsTo, Step};
use crate::ir::Value;
use crate::known::openmp::routines::Sharing;
use crate::known::openmp::{Role, is_in_region};
use crate::prepare::{BodyId, Program};

#[derive(Default)]
pub struct Teams {
    /// For each body.
    roles: IndexVec<BodyId, Option<Role>>,
    /// For each region, its own body and all that it calls.
    pub regions: IndexMap<BodyId, IndexSet<BodyId>>,
    /// Made by a thread, and never shown to another.
    private: FxHashSet<ObjectId>,
    /// The bodies with a loop of which a thread may get several chunks.
    chunked: FxHashSet<BodyId>,
    /// Whether sums must take turns too, since other atomic operations may change the same floats.
    orders_sums: bool,
}

fn deals_chunks(call: Value) -> bool {
    const ONE_CHUNK_EACH: u8 = 34;
    match Sharing::of(&call.callee_name()) {
        Some(Sharing::Static(_)) => call.operand(2).as_integer().is_none_or(|kind| kind as u8 != ONE_CHUNK_EACH),
        sharing => sharing == Some(Sharing::Dynamic),
    }
}

impl Teams {
    pub fn of(program: &Program, steps: &[Step], points_to: &PointsTo) -> Self {
        let roles: IndexVec<BodyId, _> = program.bodies.iter().map(|body| Role::of(body.function)).collect();
        let mut callees = IndexVec::<BodyId, _>::from_vec(vec![Vec::new(); roles.len()]);
        for step in steps {
            if let Action::Call(callee) = step.action {
                callees[step.body].push(callee);
            }
        }
        let reached = |region| {
            let (mut found, mut next) = (IndexSet::from([region]), 0);
            while let Some(&body) = found.get_index(next) {
                found.extend(&callees[body]);
                next += 1;
            }
            (region, found)
        };
        let regions: IndexMap<_, _> =
            roles.indices().filter(|&body| roles[body] == Some(Role::Region)).map(reached).collect();
        let mut teams =
            Self { orders_sums: roles.contains(&Some(Role::EnterAtomic)), roles, regions, ..Self::default() };
        if !teams.regions.is_empty() {
            teams.chunked = steps.iter().filter(|step| deals_chunks(step.instruction)).map(|step| step.body).collect();
            let is_made_inside = |object: &ObjectId| {
                let Some(site) = points_to.origin(*object).site() else { return false };
                is_in_region(site.block().function()) && points_to.objects[*object].exposed.is_empty()
            };
            let (inside, mut outside): (Vec<_>, Vec<_>) = points_to.objects.indices().partition(is_made_inside);
            // A thread shows its own objects to those of a region that it starts.
            for fork in steps.iter().filter(|&&step| teams.is_nested_fork(step)) {
                let arguments = fork.instruction.arguments();
                outside.extend(arguments.into_iter().flat_map(|argument| points_to.objects_of(argument)));
            }
            let shown = points_to.reachable_from(outside);
            teams.private = inside.into_iter().filter(|object| !shown.contains(object)).collect();
        }
        teams
    }

    fn is_nested_fork(&self, step: Step) -> bool {
        matches!(step.action, Action::Call(callee) if self.roles[callee] == Some(Role::Region))
            && is_in_region(step.instruction.block().function())
    }

    pub fn role(&self, body: BodyId) -> Option<Role> {
        self.roles[body]
    }

    pub fn is_parallel(&self, body: BodyId) -> bool {
        self.regions.values().any(|bodies| bodies.contains(&body))
    }

    /// Whether the threads' shares of a region around a body may lie between each other.
    pub fn has_chunks(&self, body: BodyId) -> bool {
        self.regions
            .values()
            .any(|bodies| bodies.contains(&body) && self.chunked.iter().any(|other| bodies.contains(other)))
    }

    pub fn are_private(&self, objects: impl IntoIterator<Item = ObjectId>) -> bool {
        objects.into_iter().all(|object| self.private.contains(&object))
    }

    /// The runtime's functions that a stand-in begins and ends with. Its reverse calls their `undo` twins.
    pub fn events(&self, body: BodyId) -> [Option<&'static str>; 2] {
        match self.roles[body] {
            Some(Role::Barrier) => [Some("barrier"), None],
            Some(Role::Enter | Role::EnterAtomic) => [Some("enter"), None],
            Some(Role::Pass) => [Some("pass"), None],
            Some(Role::Leave) => [None, Some("leave")],
            Some(Role::Sum) if self.orders_sums => [Some("enter"), Some("leave")],
            _ => [None; 2],
        }
    }

    /// Whether a body has to be reversed, even if it has no derivative, to keep the threads in order.
    pub fn keeps_order(&self, body: BodyId) -> bool {
        self.events(body) != [None; 2]
    }

    /// The regions around a body in which one thread may see what another has written.
    pub fn synchronised_regions(&self, body: BodyId) -> impl Iterator<Item = BodyId> {
        let is_stand_in = |&body: &BodyId| self.roles[body].is_some_and(|role| role != Role::Region);
        let around = self.regions.iter().filter(move |(_, bodies)| bodies.contains(&body));
        around.filter(move |(_, bodies)| bodies.iter().any(is_stand_in)).map(|(&region, _)| region)
    }

    /// Whether a thread cannot run the step without the rest of its team.
    pub fn needs_team(&self, step: Step) -> bool {
        match step.action {
            Action::Call(callee) => self.keeps_order(callee) || self.is_nested_fork(step),
            _ => Sharing::of(&step.instruction.callee_name()).is_some(),
        }
    }
}
