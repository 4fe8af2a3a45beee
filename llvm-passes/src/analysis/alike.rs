//! Finds instances of one function that would get the same derivative, so that one can serve all their calls.

use std::hash::BuildHasher;

use index_vec::IndexVec;
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::objects::Targets;
use super::{Action, Analysis, Channels, ObjectId, Offsets, Origin, Span};
use crate::ir::Function;
use crate::known::library::Effect;
use crate::model::limits::{DEEPEST_LIKENESS, LEAST_SHARED_INSTRUCTIONS};
use crate::prepare::{BodyId, Instances};

/// What a pointer leads to, as far as that changes the derivative.
#[derive(PartialEq, Eq, Hash)]
enum Pointee {
    /// Numbers of one kind. To take one such array for another blurs nothing but which of them may overlap.
    Array {
        varied: Channels,
        useful: Channels,
        is_shadowed: bool,
        is_given: bool,
    },
    /// A variable that only describes other memory, as a view of a matrix does.
    View(Offsets, Vec<(Span, Vec<Pointee>)>),
    Exactly(ObjectId, Offsets),
}

#[derive(PartialEq, Eq, Hash)]
struct Likeness {
    template: Function,
    is_inactive: bool,
    /// A hash of the edges that are cut from it, and from the instances made for it.
    cuts: u64,
    /// For each parameter, and the result.
    values: Vec<(Channels, Channels, Vec<Pointee>)>,
}

impl Analysis {
    fn pointees(&self, targets: Option<&Targets>, depth: u32) -> Vec<Pointee> {
        let mut found = Vec::new();
        for (object, at) in targets.into_iter().flat_map(Targets::iter) {
            let known = &self.points_to.objects[object];
            let [varied, useful] = [&self.varied, &self.useful].map(|facts| facts.within(object, Span::EVERYTHING));
            // An aligned allocation may hold its own address.
            let is_array = !matches!(known.origin, Origin::Function(_) | Origin::World)
                && !known
                    .cells
                    .iter()
                    .flat_map(|cell| cell.fact.objects())
                    .any(|held| held != super::WORLD && held != object)
                && known.exposed.is_empty()
                && (useful & Channels::FLOATS).kinds().count() <= 1;
            let is_view = depth > 0
                && matches!(known.origin, Origin::Stack(_))
                && known.exposed.is_empty()
                && !useful.intersects(Channels::FLOATS);
            let pointee = match is_array {
                true => Pointee::Array {
                    varied,
                    useful,
                    is_shadowed: self.is_shadowed(object),
                    is_given: self.is_given(object),
                },
                false if is_view => {
                    let cells = known.cells.iter().map(|cell| (cell.span, self.pointees(Some(&cell.fact), depth - 1)));
                    Pointee::View(at, cells.collect())
                }
                false => Pointee::Exactly(object, at),
            };
            if !found.contains(&pointee) {
                found.push(pointee);
            }
        }
        found.sort_by_key(|pointee| if let Pointee::Exactly(object, _) = pointee { Some(*object) } else { None });
        found
    }

    /// For each body, the instructions in it and in the instances made for it. `None` if any allocates, since the
    /// objects of all its calls would become one, or has calls that were rewritten for that instance.
    fn shareable_sizes(&self) -> IndexVec<BodyId, Option<usize>> {
        let own = |body: BodyId| {
            let is_plain =
                |action| !matches!(action, Action::Ruled | Action::Unknown | Action::Library(Effect::Allocate { .. }));
            let (steps, is_parallel) = (self.steps_of(body), self.teams.role(body).is_some());
            (!is_parallel && steps.iter().all(|step| is_plain(step.action))).then_some(steps.len())
        };
        let mut sizes: IndexVec<BodyId, _> = self.program.bodies.indices().map(own).collect();
        for (id, body) in self.program.bodies.iter_enumerated().rev() {
            if let Some((caller, _)) = body.caller {
                sizes[caller] = sizes[caller].zip(sizes[id]).map(|(a, b)| a + b);
            }
        }
        sizes
    }

    /// The groups that are worth making one.
    pub(super) fn alike_bodies(&self, instances: &Instances) -> Vec<Vec<BodyId>> {
        let (bodies, sizes) = (&self.program.bodies, self.shareable_sizes());
        let mut cuts: IndexVec<BodyId, _> =
            bodies.indices().map(|id| FxBuildHasher.hash_one(instances.cuts_of(id))).collect();
        for (id, body) in bodies.iter_enumerated().rev() {
            if let Some((caller, _)) = body.caller {
                cuts[caller] = FxBuildHasher.hash_one((cuts[caller], cuts[id]));
            }
        }
        let mut groups = IndexMap::<_, Vec<BodyId>>::new();
        for (id, body) in bodies.iter_enumerated().skip(1).filter(|&(id, _)| sizes[id].is_some()) {
            let pointees = |value| self.pointees(self.points_to.of(value), DEEPEST_LIKENESS);
            let describe = |value| (self.varied.of(value), self.active(value), pointees(value));
            let values = body.function.parameters().into_iter().chain(body.result()).map(describe).collect();
            let likeness =
                Likeness { template: instances.template_of(id), is_inactive: body.is_inactive, cuts: cuts[id], values };
            groups.entry(likeness).or_default().push(id);
        }
        let size = |group: &[BodyId]| group.iter().filter_map(|&body| sizes[body]).max().unwrap_or(0);
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_by_cached_key(|group| std::cmp::Reverse(size(group)));
        let mut is_dropped = IndexVec::<BodyId, _>::from_vec(vec![false; bodies.len()]);
        groups.retain_mut(|group| {
            let above = |&body: &BodyId| bodies[body].caller.map(|(caller, _)| caller);
            group.retain(|&body| !std::iter::successors(Some(body), above).any(|at| is_dropped[at]));
            let pays = group.len().saturating_sub(1) * size(group) >= LEAST_SHARED_INSTRUCTIONS;
            for &body in group.iter().rev().skip(1).filter(|_| pays) {
                is_dropped[body] = true;
            }
            pays
        });
        groups
    }
}
