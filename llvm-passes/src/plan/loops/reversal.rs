//! Loop reversal: how the reverse of an innermost loop is arranged, so that it vectorises and keeps sums in registers.
//!
//! Additions to shadows commute. So unless a store's reverse reads what they add to, iterations may run
//! in the forward order, and additions may wait.

use indexmap::{IndexMap, IndexSet};

use crate::ir::{Op, Value};
use crate::linear::{Operation, Place, Shape, Slot, base_of};
use crate::model::limits::{FEWEST_VERSIONED_GUARDS, LARGEST_REORDERED_LOOP, MOST_OVERLAP_TESTS, WIDEST_STENCIL};
use crate::plan::Planner;
use crate::prepare::{BodyId, Cfg, LoopId};

/// Loads at fixed distances from each other. Their adjoints are delayed until they can be added at once.
pub struct Gather {
    /// The place of the load that is furthest behind.
    pub place: Place,
    pub shape: Shape,
    pub step: i64,
    /// By how many iterations each load is ahead of that one.
    pub leads: IndexMap<Slot, usize>,
}

#[derive(Default)]
pub struct Reversal {
    pub is_ascending: bool,
    /// Ascending is valid only where this holds.
    pub condition: Option<Value>,
    /// The condition includes that these places have shadows.
    pub guards: IndexSet<Value>,
    /// Only while ascending.
    pub gathers: Vec<Gather>,
    /// Only while ascending: loads whose adjoint replaces that of a later store, which has this shadow and offset.
    pub updates: IndexMap<Slot, (Value, u64)>,
    /// Loads from one address in every iteration, whose adjoints are added when the loop is done.
    pub invariant: IndexMap<Slot, Place>,
    /// The reverse only adds multiples of the adjoints of the loop's results.
    pub only_adds: bool,
    /// Its accesses are contiguous, so it should stay free of branches.
    pub may_vectorise: bool,
    /// It only maps one array of structs to others, which may vectorise too.
    pub maps_structs: bool,
}

pub struct ReversalRecipe {
    /// Without its condition.
    pub reversal: Reversal,
    /// The condition is that in each pair, the two sides cover separate bytes, with all that lies between them.
    pub apart: Vec<[Vec<Stretch>; 2]>,
}

/// The bytes that a pointer passes over in a loop, from `start` beyond its lowest address to `end` beyond its highest.
#[derive(Clone, Copy)]
pub struct Stretch {
    pub pointer: Value,
    pub is_descending: bool,
    pub start: i64,
    pub end: i64,
}

#[derive(Clone, Copy)]
struct StridedAccess<'a> {
    place: &'a Place,
    shape: Shape,
    /// `None` for a store.
    loaded: Option<Slot>,
    step: Option<i64>,
}

impl Gather {
    /// Whether a load's adjoint is added just after the reverse of the store that later replaces its element, as in
    /// `v[i] = f(v[i], v[i + 1])`. That is where it belongs.
    fn follows(&self, cfg: &Cfg, all: &[StridedAccess], store: &StridedAccess, load: &StridedAccess) -> bool {
        let is_member = |access: &StridedAccess| access.loaded.is_some_and(|slot| self.leads.contains_key(&slot));
        let mut later = all.iter().skip_while(|other| !std::ptr::eq(*other, store));
        is_member(load)
            && (store.place.offset, store.shape, store.step) == (0, self.shape, Some(self.step))
            && store.place.guard == self.place.guard
            && cfg.analyses.constant_distance(store.place.shadow, self.place.shadow) == Some(0)
            && !later.any(|other| is_member(other) && distance(cfg, store, other) == Some(0))
    }
}

impl Planner<'_> {
    pub(super) fn reversal(&self, body: BodyId, id: LoopId, is_counted: bool) -> Option<ReversalRecipe> {
        let (cfg, linear) = (&self.analysis.program.bodies[body].cfg, &self.linearised.bodies[body]);
        let shape = Some(&cfg.loops[id])
            .filter(|shape| shape.is_innermost && shape.exits.len() == 1 && !shape.is_fallback())?;
        let blocks = cfg.blocks_in(id);
        let mut streams = Vec::new();
        let is_array = |place: &Place, shape| {
            place.primal.is_none() || (place.is_like_array(shape) && self.analysis.teams.regions.is_empty())
        };
        for (count, entry) in blocks.iter().flat_map(|&block| linear.entries_in(block)).enumerate() {
            let (place, of, loaded) = match &entry.operation {
                _ if count == LARGEST_REORDERED_LOOP => return None,
                Operation::Combine { .. } => continue,
                Operation::Load { place, result } if is_array(place, result.shape) => {
                    (place, result.shape, Some(*result))
                }
                Operation::Store { place, shape, .. } if is_array(place, *shape) => (place, *shape, None),
                _ => return None,
            };
            let is_fixed = cfg.scope_of(place.shadow) != Some(id)
                && place.guard.into_iter().chain(place.primal).all(|value| cfg.scope_of(value) != Some(id));
            streams.push(StridedAccess {
                place,
                shape: of,
                loaded,
                step: if is_fixed { Some(0) } else { cfg.analyses.constant_step(place.shadow, shape.header) },
            });
        }
        let has_restores = blocks.iter().any(|block| self.restores.contains_key(block));
        let stores: Vec<_> = streams.iter().filter(|stream| stream.loaded.is_none()).collect();
        let size = |stream: &StridedAccess| self.analysis.program.module.size(stream.shape.ty);
        let is_undisturbed = |stream: &&StridedAccess| {
            stream.step == Some(0)
                && !stream.shape.ty.is_vector()
                && !stores.iter().any(|store| self.may_meet(store, stream))
        };
        let sums = self.running_sums(body, id);
        let mut reversal = Reversal {
            invariant: streams
                .iter()
                .filter(is_undisturbed)
                .filter_map(|stream| Some((stream.loaded?, stream.place.clone())))
                .collect(),
            only_adds: stores.is_empty() && !has_restores,
            may_vectorise: is_counted
                && sums.is_some()
                && streams.iter().all(|stream| stream.step.is_some_and(|step| step.unsigned_abs() <= 2 * size(stream))),
            maps_structs: is_counted
                && sums.is_some()
                && streams.iter().all(|stream| stream.step.is_some_and(|step| step != 0)),
            ..Reversal::default()
        };
        let stores_move_on = stores
            .iter()
            .all(|store| store.step.is_some_and(|step| step.unsigned_abs() >= store.place.offset + size(store)));
        if !is_counted || sums.is_none() || !stores_move_on || (has_restores && !self.restores_commute(body, id)) {
            return Some(ReversalRecipe { reversal, apart: Vec::new() });
        }

        let is_same = |a: &StridedAccess, b: &StridedAccess| {
            (a.place.offset, a.shape) == (b.place.offset, b.shape) && distance(cfg, a, b) == Some(0)
        };
        // Fields of an array of structs.
        let interleave = |a: &StridedAccess, b: &StridedAccess| {
            let (Some(step), Some(bytes)) = (a.step.filter(|_| a.step == b.step), distance(cfg, a, b)) else {
                return false;
            };
            let ahead = (bytes + b.place.offset as i64 - a.place.offset as i64).rem_euclid(step.abs()) as u64;
            size(a) <= ahead && ahead + size(b) <= step.unsigned_abs()
        };
        let pairs = stores.iter().flat_map(|&store| streams.iter().map(move |other| (store, other)));
        let mut clashes: Vec<_> = pairs
            .filter(|(store, other)| self.may_meet(store, other) && !is_same(store, other) && !interleave(store, other))
            .collect();
        if blocks.len() == 1 && reversal.may_vectorise {
            reversal.gathers = gathers(cfg, &streams, size);
            reversal.updates = updates(&streams, is_same);
            let is_gathered =
                |store, load| reversal.gathers.iter().any(|gather| gather.follows(cfg, &streams, store, load));
            clashes.retain(|(store, other)| !is_gathered(store, other));
        }
        // LLVM takes the tests for a shadow out of a small loop by itself.
        let guards =
            streams.iter().filter_map(|stream| stream.place.guard).filter(|&guard| cfg.scope_of(guard) != Some(id));
        let has_many_guards =
            blocks.len() == 1 && reversal.may_vectorise && guards.clone().count() >= FEWEST_VERSIONED_GUARDS;
        // A second version of the loop pays only if the first would be much slower.
        let pays = has_many_guards || !reversal.gathers.is_empty() || !reversal.updates.is_empty();
        let can_check = clashes.iter().all(|(store, other)| distance(cfg, store, other).is_none());
        let apart = if pays && can_check { self.stretches(cfg, id, &streams, &clashes) } else { None };
        let apart = apart.unwrap_or_default();
        reversal.is_ascending = clashes.is_empty() || !apart.is_empty();
        reversal.guards.extend(guards.filter(|_| has_many_guards && reversal.is_ascending));
        reversal.gathers.retain(|_| reversal.is_ascending);
        reversal.updates.retain(|loaded, _| !reversal.gathers.iter().any(|gather| gather.leads.contains_key(loaded)));
        Some(ReversalRecipe { reversal, apart })
    }

    /// Whether each iteration puts back elements of its own, which no other iteration reads again.
    fn restores_commute(&self, body: BodyId, id: LoopId) -> bool {
        let cfg = &self.analysis.program.bodies[body].cfg;
        let (blocks, module) = (cfg.blocks_in(id), self.analysis.program.module);

        let objects = |address| self.analysis.points_to.objects_of(address);
        blocks.iter().filter_map(|block| self.restores.get(block)).flatten().all(|entry| {
            let Operation::Restore { address, old, bytes: None, is_seen_by_caller: false, .. } = entry.operation else {
                return false;
            };
            let step = cfg.analyses.constant_step(address, cfg.loops[id].header).map_or(0, i64::unsigned_abs);
            let stays_within = |other: Value, value: Value| {
                module.size(value.ty()) <= step && cfg.analyses.constant_distance(address, other) == Some(0)
            };
            let is_harmless = |other: Value, value| {
                stays_within(other, value) || !objects(other).any(|object| objects(address).any(|own| own == object))
            };
            stays_within(address, old)
                && cfg
                    .instructions_in(id)
                    .filter(|at| self.originals.contains(at))
                    .filter(|at| matches!(at.op(), Op::Load | Op::Store))
                    .all(|at| is_harmless(at.accessed_address(), at.accessed_value()))
        })
    }

    fn may_meet(&self, a: &StridedAccess, b: &StridedAccess) -> bool {
        a.place.direction == b.place.direction && self.analysis.may_share_shadow(&a.place.objects, &b.place.objects)
    }

    /// What each pair covers, if that can be computed before the loop. Streams that move together share a stretch.
    fn stretches(
        &self,
        cfg: &Cfg,
        id: LoopId,
        streams: &[StridedAccess],
        pairs: &[(&StridedAccess, &StridedAccess)],
    ) -> Option<Vec<[Vec<Stretch>; 2]>> {
        let leader = |stream: &StridedAccess| streams.iter().position(|other| distance(cfg, other, stream).is_some());
        let stretch = |leader: Option<usize>| {
            let leader = &streams[leader?];
            let spans = streams.iter().filter_map(|stream| {
                let start = distance(cfg, leader, stream)? + stream.place.offset as i64;
                Some((start, start + self.analysis.program.module.size(stream.shape.ty) as i64))
            });
            let (start, end) = spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
            let stretch = Stretch { pointer: leader.place.shadow, is_descending: leader.step? < 0, start, end };
            cfg.analyses.has_range(stretch.pointer, cfg.loops[id].header).then_some(stretch)
        };
        let pairs: IndexSet<_> =
            pairs.iter().map(|(a, b)| (leader(a), leader(b))).map(|(a, b)| (a.min(b), a.max(b))).collect();
        // If there are many, the rows of an array that is only loaded are tested together.
        let array = |leader: Option<usize>| leader.map(|leader| base_of(streams[leader].place.shadow));
        let is_stored = |leader| {
            streams.iter().any(|other| other.loaded.is_none() && Some(base_of(other.place.shadow)) == array(leader))
        };
        let mut groups = IndexMap::<_, Vec<_>>::new();
        for &(a, b) in &pairs {
            let (store, other) = if is_stored(a) { (a, b) } else { (b, a) };
            let key = if pairs.len() > MOST_OVERLAP_TESTS / 2 && !is_stored(other) {
                (array(other), None)
            } else {
                (None, other)
            };
            groups.entry((store, key)).or_default().push(other);
        }
        if groups.len() > MOST_OVERLAP_TESTS.max(cfg.instructions_in(id).count()) {
            return None;
        }
        let side = |leaders: Vec<Option<usize>>| leaders.into_iter().map(stretch).collect::<Option<Vec<_>>>();
        groups.into_iter().map(|((store, _), others)| Some([side(vec![store])?, side(others)?])).collect()
    }
}

/// Elements that are loaded once, and then stored once.
fn updates(
    streams: &[StridedAccess],
    is_same: impl Fn(&StridedAccess, &StridedAccess) -> bool,
) -> IndexMap<Slot, (Value, u64)> {
    let update =
        |store: &StridedAccess| match streams.iter().filter(|other| is_same(store, other)).collect::<Vec<_>>()[..] {
            [load, last]
                if last.loaded.is_none()
                    && [load, last].iter().all(|at| at.place.guard.is_none() && !at.shape.in_pieces) =>
            {
                Some((load.loaded?, (store.place.shadow, store.place.offset)))
            }
            _ => None,
        };
    streams.iter().filter(|stream| stream.loaded.is_none()).filter_map(update).collect()
}

fn distance(cfg: &Cfg, from: &StridedAccess, to: &StridedAccess) -> Option<i64> {
    cfg.analyses.constant_distance(from.place.shadow, to.place.shadow)
}

fn gathers(cfg: &Cfg, streams: &[StridedAccess], size: impl Fn(&StridedAccess) -> u64) -> Vec<Gather> {
    let is_plain = |stream: &&StridedAccess| {
        stream.loaded.is_some()
            && stream.place.offset == 0
            && stream.step.is_some_and(|step| step.unsigned_abs() == size(stream))
    };
    let (mut left, mut gathers) = (streams.iter().filter(is_plain).collect::<Vec<_>>(), Vec::new());
    while let Some(&first) = left.first() {
        let step = first.step.unwrap_or(1);
        let mut members = Vec::new();
        left.retain(|&other| {
            let is_alike = (other.shape, other.step, other.place.guard) == (first.shape, first.step, first.place.guard);
            let lead = distance(cfg, first, other)
                .filter(|bytes| is_alike && bytes % step == 0 && (bytes / step).abs() <= WIDEST_STENCIL);
            members.extend(lead.map(|bytes| (other, bytes / step)));
            lead.is_none() && !std::ptr::eq(first, other)
        });
        let Some(&(behind, least)) = members.iter().min_by_key(|member| member.1) else { continue };
        let leads: IndexMap<_, _> =
            members.iter().filter_map(|(stream, lead)| Some((stream.loaded?, (lead - least) as usize))).collect();
        if leads.values().any(|&lead| lead > 0) {
            gathers.push(Gather { place: behind.place.clone(), shape: first.shape, step, leads });
        }
    }
    gathers
}
