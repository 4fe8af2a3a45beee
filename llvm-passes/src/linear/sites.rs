//! Finds the accesses to derivatives that threads may share, and makes the forward sweep note their addresses.
//!
//! Accesses whose addresses move together form a *site*. From the notes, `runtime/team_adjoints.c` decides how each
//! thread adds to adjoints at each site.

use rustc_hash::FxHashSet;

use super::{Derivative, Entry, Linear, Linearised, Operation, Place, RuledCall, Shape, TAPE};
use crate::analysis::{Analysis, ObjectId};
use crate::ir::{Analyses, Builder, FloatKind, IntTest, Value};
use crate::model::limits::{FURTHEST_OWNING_STORE, MOST_SITES, WIDEST_SITE};
use crate::prepare::{BodyId, Cfg, LoopId};
use crate::runtime;

/// What the reverse sweep does at a site.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Usage {
    Adds(FloatKind),
    /// Adds to floats that may be out of line, which rules out a private copy.
    AddsLoosely(FloatKind),
    /// Reads and clears, to undo a store.
    Takes,
}

impl Usage {
    pub fn alignment(self) -> u64 {
        if let Self::Adds(kind) = self { kind.width() } else { 1 }
    }
}

pub struct Site {
    pub usage: Usage,
    pub objects: Vec<ObjectId>,
    lists_runs: bool,
    body: BodyId,
    scope: Option<LoopId>,
    first: Value,
}

#[derive(Default)]
pub struct Sites {
    pub list: Vec<Site>,
    /// Bodies that add to shared adjoints in a way that no site covers. Their threads go back one at a time.
    pub exclusive: FxHashSet<BodyId>,
}

/// From the lower of two addresses to `bytes` past the higher.
pub fn span(builder: &Builder, ends: [Value; 2], bytes: Value) -> [Value; 2] {
    // An address that is never used may be poison.
    let [first, last] = ends.map(|end| builder.freeze(end));
    let is_ascending = builder.compare(IntTest::LLVMIntULE, first, last);
    let pick = |yes, no| if ends[0] == ends[1] { first } else { builder.select(is_ascending, yes, no) };
    [pick(first, last), builder.offset(pick(last, first), bytes)]
}

/// A thread that stores to an address has it to itself until the threads next meet, which takes a call.
fn is_also_stored(analyses: &Analyses, entries: &[Entry], index: usize) -> bool {
    let Operation::Load { place, result } = &entries[index].operation else { return false };
    let is_local = |entry: &&Entry| !matches!(entry.operation, Operation::Call { .. });
    let is_same = |entry: &Entry| {
        matches!(&entry.operation, Operation::Store { place: other, shape, .. }
            if (other.offset, *shape) == (place.offset, result.shape)
                && (other.shadow == place.shadow || analyses.constant_distance(place.shadow, other.shadow) == Some(0)))
    };
    let earlier = entries[..index].iter().rev().take(FURTHEST_OWNING_STORE).take_while(is_local);
    earlier.chain(entries[index..].iter().take(FURTHEST_OWNING_STORE).take_while(is_local)).any(is_same)
}

/// The reverse of such a load may also add for its neighbours, at addresses that the load itself never reaches.
fn is_in_stencil(cfg: &Cfg, entries: &[Entry], index: usize) -> bool {
    let Entry { before, operation: Operation::Load { place, result } } = &entries[index] else { return false };
    let step =
        cfg.loop_of(before.block()).and_then(|id| cfg.analyses.constant_step(place.shadow, cfg.loops[id].header));
    let is_neighbour = |entry: &Entry| {
        matches!(&entry.operation, Operation::Load { place: other, .. }
            if cfg.analyses.constant_distance(place.shadow, other.shadow).is_some_and(|bytes| bytes != 0))
    };
    let size = before.block().function().module().size(result.shape.ty);
    step.is_some_and(|step| step.unsigned_abs() == size) && entries.iter().any(is_neighbour)
}

/// One use of shared derivatives.
#[derive(Clone, Copy)]
struct SiteUse {
    usage: Usage,
    bytes: Value,
    before: Value,
    lists_runs: bool,
}

struct Finder<'a> {
    analysis: &'a Analysis,
    sites: &'a mut Sites,
    body: BodyId,
    cfg: &'a Cfg,
    /// The thread's state for all sites.
    table: Value,
    /// Loops in which the threads may meet.
    calling_loops: FxHashSet<LoopId>,
    has_chunks: bool,
}

impl Finder<'_> {
    fn visit(&mut self, entries: &mut [Entry]) {
        let module = self.analysis.program.module;
        for index in 0..entries.len() {
            let is_owned = is_also_stored(&self.cfg.analyses, entries, index);
            let lists_runs = self.has_chunks && !is_in_stencil(self.cfg, entries, index);
            let &mut Entry { before, ref mut operation } = &mut entries[index];
            let of_shape = |usage, shape: Shape| SiteUse {
                usage,
                bytes: module.word(module.stored_size(shape.ty)),
                before,
                lists_runs,
            };
            match operation {
                Operation::Combine { .. }
                | Operation::Call { .. }
                | Operation::Restore { .. }
                | Operation::Undo { .. } => {}
                Operation::Ruled(call) => self.visit_ruled_call(call),
                Operation::Load { .. } if is_owned => {}
                Operation::Load { place, result } => {
                    let kind = result.shape.kind;
                    let usage =
                        if place.alignment >= kind.width() { Usage::Adds(kind) } else { Usage::AddsLoosely(kind) };
                    place.site = self.add(place, of_shape(usage, result.shape));
                }
                Operation::Store { place, shape, .. } => _ = self.add(place, of_shape(Usage::Takes, *shape)),
                Operation::Block { kind, target, source, bytes, .. } => {
                    let bytes = Builder::before(before).resize_unsigned(*bytes, module.integer(64));
                    self.add(target, SiteUse { usage: Usage::Takes, bytes, before, lists_runs });
                    if let Some(source) = source {
                        source.site =
                            self.add(source, SiteUse { usage: Usage::AddsLoosely(*kind), bytes, before, lists_runs });
                    }
                }
            }
        }
    }

    /// A supplied reverse function adds to shadows as it likes.
    fn visit_ruled_call(&mut self, call: &RuledCall) {
        let is_shared = |&(argument, derivative): &(Value, Option<Derivative>)| {
            let Some(Derivative::Shadow(shadow) | Derivative::Lent { shadow, .. }) = derivative else { return false };
            !shadow.is_zero() && !self.analysis.teams.are_private(self.analysis.points_to.objects_of(argument))
        };
        self.sites.exclusive.extend(call.arguments.iter().any(is_shared).then_some(self.body));
    }

    fn add(&mut self, place: &Place, found: SiteUse) -> Option<usize> {
        if self.analysis.teams.are_private(place.objects.iter().copied()) {
            return None;
        }
        let has_atomics = match found.usage {
            Usage::Adds(kind) | Usage::AddsLoosely(kind) => matches!(kind, FloatKind::Float | FloatKind::Double),
            Usage::Takes => true,
        };
        if place.primal.is_some() || !has_atomics {
            self.sites.exclusive.insert(self.body);
            return None;
        }
        let scope = self.cfg.loop_of(found.before.block());
        let site = self.site_for(place, found, scope);
        let shape = scope.filter(|id| found.bytes.is_constant() && !self.calling_loops.contains(id));
        let whole = shape.map(|id| &self.cfg.loops[id]).and_then(|shape| {
            Some((shape.preheader.terminator(), self.cfg.analyses.expand_range(place.shadow, shape.header)?))
        });
        let (before, ends) = whole.unwrap_or((found.before, [place.shadow; 2]));
        let builder = Builder::before(before);
        let [start, end] = span(&builder, ends, found.bytes).map(|end| builder.offset_by(end, place.offset));
        let arguments = [self.table, builder.module.word(site as u64), start, end];
        runtime::call(&builder, if found.lists_runs { "team_note_run" } else { "team_note" }, &arguments);
        Some(site)
    }

    fn site_for(&mut self, place: &Place, SiteUse { usage, lists_runs, .. }: SiteUse, scope: Option<LoopId>) -> usize {
        let list = &mut self.sites.list;
        let start = list.partition_point(|site| site.body < self.body);
        let is_crowded = list.len() - start >= MOST_SITES;
        let is_near = |site: &Site| {
            let distance = || self.cfg.analyses.constant_distance(site.first, place.shadow);
            site.scope == scope && distance().is_some_and(|bytes| bytes.unsigned_abs() <= WIDEST_SITE)
        };
        let is_alike =
            |site: &Site| (site.usage, site.lists_runs, &site.objects) == (usage, lists_runs, &place.objects);
        let known = list[start..].iter().position(|site| is_alike(site) && (is_crowded || is_near(site)));
        known.map(|index| start + index).unwrap_or_else(|| {
            let (objects, body, first) = (place.objects.clone(), self.body, place.shadow);
            list.push(Site { usage, objects, lists_runs, body, scope, first });
            list.len() - 1
        })
    }
}

impl Sites {
    pub(super) fn add(analysis: &Analysis, linearised: &mut Linearised) {
        let Linearised { bodies, sites, .. } = linearised;
        for (body, Linear { extras, entries, calls, prologue_end, .. }) in bodies.iter_mut_enumerated() {
            if analysis.teams.is_parallel(body) && !entries.is_empty() {
                let cfg = &analysis.program.bodies[body].cfg;
                let table = runtime::call(&Builder::before(*prologue_end), "team_sites", &[extras[TAPE]]);
                let calling_loops = calls.keys().flat_map(|call| cfg.nest(cfg.loop_of(call.block()))).collect();
                let mut finder = Finder {
                    analysis,
                    sites,
                    body,
                    cfg,
                    table,
                    calling_loops,
                    has_chunks: analysis.teams.has_chunks(body),
                };
                for entries in entries.values_mut() {
                    finder.visit(entries);
                }
            }
        }
    }

    /// The runtime's letter for each site.
    pub fn letters(&self) -> Vec<u8> {
        let letter = |site: &Site| match site.usage {
            Usage::Adds(FloatKind::Float) => b'f',
            Usage::Adds(_) => b'd',
            Usage::AddsLoosely(_) => b'a',
            Usage::Takes => b's',
        };
        self.list.iter().map(letter).collect()
    }
}
