//! Additions to adjoints that threads may share.
//!
//! The reverse sweep leaves a marker for each. An innermost loop then asks the runtime once where its additions go,
//! so that it stays as plain as a serial one. A second copy of it asks for each, and may add atomically.

use indexmap::IndexMap;

use super::strips::Counted;
use crate::emit::aliasing::Scopes;
use crate::ir::cloning::Copy;
use crate::ir::{Analyses, Builder, FloatKind, Function, IntTest, Loop, Op, Optimiser, Type, Value, types_of};
use crate::known::openmp::is_in_region;
use crate::linear::{Sites, arithmetic, span};
use crate::runtime;

const ADD: &str = "adjoin.shared.add.";
const MOVE: &str = "adjoin.shared.move.";
/// In place of a distance.
const ATOMIC: u64 = 1;

/// Enough for scalar evolution to follow the addresses.
const CANONICAL: &str = "sroa<modify-cfg>,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,\
    loop-mssa(loop-rotate,licm),loop-simplify,lcssa";

/// The site is part of the name, where no pass can blend it with another.
fn mark(builder: &Builder, prefix: &str, site: usize, ty: Type, arguments: &[Value]) {
    let types = types_of(arguments);
    let marker = builder.module.declare(&format!("{prefix}{site}.{ty}"), builder.module.void().function(&types));
    for name in ["nounwind", "willreturn"].iter() {
        marker.add_attribute(name);
    }
    builder.call(marker, arguments);
}

pub fn add_later(builder: &Builder, site: usize, address: Value, adjoint: Value) {
    mark(builder, ADD, site, adjoint.ty(), &[address, adjoint]);
}

/// The reverse of a copy from `source`.
pub fn move_later(builder: &Builder, site: usize, kind: FloatKind, [target, source, bytes]: [Value; 3]) {
    let (ty, bytes) = (kind.ty(builder.module), builder.resize_unsigned(bytes, builder.module.integer(64)));
    mark(builder, MOVE, site, ty, &[target, source, bytes]);
}

/// The site and the type of a marker.
fn marked(at: Value, prefix: &str) -> Option<(usize, String)> {
    let symbol = at.callee()?.name();
    let (site, ty) = symbol.strip_prefix(prefix)?.split_once('.')?;
    Some((site.parse().ok()?, ty.to_owned()))
}

fn additions(instructions: impl IntoIterator<Item = Value>) -> Vec<(Value, usize)> {
    instructions.into_iter().filter_map(|at| Some((at, marked(at, ADD)?.0))).collect()
}

struct AdditionLowering<'a> {
    tape: Value,
    /// The thread's state for all sites.
    table: Value,
    sites: &'a Sites,
    scopes: &'a Scopes<'a>,
}

/// An innermost loop, and for each of its sites how far away it adds.
struct Routed {
    shape: Loop,
    distances: IndexMap<usize, Value>,
}

pub fn route(reverse: Function, tape: Value, sites: &Sites, scopes: &Scopes) {
    let has_markers = |at: &Value| marked(*at, ADD).or_else(|| marked(*at, MOVE)).is_some();
    if !is_in_region(reverse) || !reverse.instructions().iter().any(has_markers) {
        return;
    }
    let optimiser = Optimiser::new(reverse.module());
    optimiser.run(reverse, CANONICAL);
    cut_whole_shares(reverse);
    optimiser.run(reverse, "loop-simplify,lcssa");
    let table = runtime::call(&Builder::before(reverse.entry().start()), "team_sites", &[tape]);
    let router = AdditionLowering { tape, table, sites, scopes };
    for routed in router.route_loops(reverse) {
        router.write_twice(&routed);
    }
    for (marker, site) in additions(reverse.instructions()) {
        router.add_anywhere(marker, site);
    }
    for (marker, (site, ty)) in reverse.instructions().into_iter().filter_map(|at| Some((at, marked(at, MOVE)?))) {
        let arguments = [vec![tape, reverse.module().word(site as u64)], marker.arguments()].concat();
        runtime::call(&Builder::before(marker), &format!("team_move_{ty}"), &arguments);
        marker.erase();
    }
}

fn may_pass_barrier(shape: &Loop) -> bool {
    shape.instructions().any(|at| at.callee().is_some_and(is_in_region))
}

/// Whether a loop is innermost, has markers and passes no barrier.
fn is_routed(shape: &Loop) -> bool {
    shape.is_innermost && !may_pass_barrier(shape) && !additions(shape.instructions()).is_empty()
}

/// In a stencil of one dimension, only the strips at the ends of a share then meet another thread's.
fn cut_whole_shares(reverse: Function) {
    let analyses = Analyses::of(reverse);
    let loops = analyses.loops();
    // A loop inside one that passes no barrier is only a row of the share.
    let is_whole_share = |shape: &&Loop| {
        let outer = analyses.loop_header(shape.header, 1).and_then(|header| loops.get(&header));
        is_routed(shape) && outer.is_none_or(may_pass_barrier)
    };
    let counted: Vec<_> =
        loops.values().filter(is_whole_share).filter_map(|shape| Counted::of(&analyses, shape)).collect();
    drop(analyses);
    for counted in counted.iter() {
        counted.cut();
    }
}

fn bytes_added(builder: &Builder, marker: Value) -> Value {
    builder.module.word(builder.module.stored_size(marker.operand(1).ty()))
}

fn is_atomic(builder: &Builder, distance: Value) -> Value {
    builder.compare(IntTest::LLVMIntEQ, distance, builder.module.word(ATOMIC))
}

impl AdditionLowering<'_> {
    fn ask(&self, builder: &Builder, site: usize, range: Option<[Value; 2]>) -> Value {
        let arguments: Vec<_> =
            [self.table, builder.module.word(site as u64)].into_iter().chain(range.into_iter().flatten()).collect();
        let distance =
            runtime::call(builder, if range.is_some() { "team_route" } else { "team_route_all" }, &arguments);
        self.scopes.tag_tape(distance);
        distance
    }

    fn route_loops(&self, reverse: Function) -> Vec<Routed> {
        let analyses = Analyses::of(reverse);
        analyses.innermost_loops().filter(is_routed).map(|shape| self.route_loop(&analyses, shape)).collect()
    }

    fn route_loop(&self, analyses: &Analyses, shape: Loop) -> Routed {
        let builder = Builder::before(shape.preheader.terminator());
        let mut ranges = IndexMap::<usize, Option<[Value; 2]>>::new();
        for (marker, site) in additions(shape.instructions()) {
            let ends = analyses.expand_range(marker.operand(0), shape.header);
            let range = ends.map(|ends| span(&builder, ends, bytes_added(&builder, marker)));
            let pick = |test, a, b| builder.select(builder.compare(test, a, b), a, b);
            let join = |(a, b): ([Value; 2], [Value; 2])| {
                [pick(IntTest::LLVMIntULT, a[0], b[0]), pick(IntTest::LLVMIntUGT, a[1], b[1])]
            };
            ranges.entry(site).and_modify(|known| *known = known.zip(range).map(join)).or_insert(range);
        }
        let distances: IndexMap<_, _> =
            ranges.into_iter().map(|(site, range)| (site, self.ask(&builder, site, range))).collect();
        Routed { shape, distances }
    }

    /// The copy keeps its markers.
    fn write_twice(&self, Routed { shape, distances }: &Routed) {
        let Loop { header, preheader, .. } = *shape;
        let copy = Copy::of_loop(shape, preheader);
        let (jump, builder) = (preheader.terminator(), Builder::before(preheader.terminator()));
        let tests = distances.values().map(|&distance| is_atomic(&builder, distance));
        let is_contested = tests.reduce(|a, b| builder.binary(Op::Or, a, b)).expect("the loop has a site");
        builder.branch(is_contested, copy.blocks[&header], header);
        jump.erase();
        for (marker, site) in additions(shape.instructions()) {
            self.add_plainly(&Builder::before(marker), marker, site, distances[&site]);
            marker.erase();
        }
    }

    fn add_plainly(&self, builder: &Builder, marker: Value, site: usize, distance: Value) {
        let (address, adjoint) = (builder.offset(marker.operand(0), distance), marker.operand(1));
        let known = &self.sites.list[site];
        let old = builder.load_aligned(adjoint.ty(), address, known.usage.alignment());
        let store = builder.store_aligned(arithmetic::add(builder, old, adjoint), address, known.usage.alignment());
        for access in [old, store] {
            self.scopes.tag_shadow(access, &known.objects);
        }
    }

    fn add_anywhere(&self, marker: Value, site: usize) {
        let (builder, address, adjoint) = (Builder::before(marker), marker.operand(0), marker.operand(1));
        let distance =
            self.ask(&builder, site, Some([address, builder.offset(address, bytes_added(&builder, marker))]));
        let [atomic, plain] = marker.insert_unlikely_if_else(is_atomic(&builder, distance)).map(Builder::before);
        self.add_plainly(&plain, marker, site, distance);
        let float = adjoint.ty().scalar();
        for lane in 0..adjoint.ty().lanes() {
            let address = atomic.offset_by(address, u64::from(lane) * atomic.module.size(float));
            let arguments = [self.tape, atomic.module.word(site as u64), address, atomic.lane(adjoint, lane)];
            runtime::call(&atomic, &format!("team_add_{float}"), &arguments);
        }
        marker.erase();
    }
}
