//! Additions to adjoints that threads may share.
//!
//! The reverse sweep leaves a marker for each. An innermost loop then asks the runtime once where its additions go,
//! so that it stays as plain as a serial one. A second copy of it asks for each, and may add atomically.

use indexmap::IndexMap;

use super::strips::Counted;
use crate::emit::aliasing::Scopes;
use crate::emit::arithmetic;
use crate::ir::cloning::Copy;
use crate::ir::{Analyses, Block, Builder, FloatKind, Function, IntTest, Op, Optimiser, Type, Value};
use crate::parallel::{Sites, is_in_region, span};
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
    let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
    let marker = builder.module.declare(&format!("{prefix}{site}.{ty}"), builder.module.void().function(&types));
    ["nounwind", "willreturn"].iter().for_each(|name| marker.add_attribute(name));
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

fn additions(blocks: &[Block]) -> Vec<(Value, usize)> {
    blocks.iter().flat_map(|block| block.instructions()).filter_map(|at| Some((at, marked(at, ADD)?.0))).collect()
}

struct Router<'a> {
    tape: Value,
    /// The thread's state for all sites.
    table: Value,
    sites: &'a Sites,
    scopes: &'a Scopes<'a>,
}

/// An innermost loop, and for each of its sites how far away it adds.
struct Routed {
    header: Block,
    preheader: Block,
    blocks: Vec<Block>,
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
    let router = Router { tape, table, sites, scopes };
    router.route_loops(reverse).into_iter().for_each(|routed| router.write_twice(&routed));
    additions(&reverse.blocks()).into_iter().for_each(|(marker, site)| router.add_anywhere(marker, site));
    for (marker, (site, ty)) in reverse.instructions().into_iter().filter_map(|at| Some((at, marked(at, MOVE)?))) {
        let arguments = [vec![tape, reverse.module().word(site as u64)], marker.arguments()].concat();
        runtime::call(&Builder::before(marker), &format!("team_move_{ty}"), &arguments);
        marker.erase();
    }
}

/// An innermost loop with markers, which passes no barrier.
struct InnerLoop {
    header: Block,
    blocks: Vec<Block>,
    /// Whether it is the thread's whole share of a phase, rather than one row of that.
    is_whole_share: bool,
}

fn inner_loops(analyses: &Analyses) -> Vec<InnerLoop> {
    let (loops, innermost) = (analyses.loops(), analyses.innermost_loops());
    let may_pass_barrier = |header: &Block| {
        loops[header].iter().flat_map(|block| block.instructions()).any(|at| at.callee().is_some_and(is_in_region))
    };
    let is_wanted =
        |(header, blocks): &(&Block, &Vec<Block>)| !may_pass_barrier(header) && !additions(blocks).is_empty();
    let describe = |(&header, blocks): (&Block, &Vec<Block>)| InnerLoop {
        header,
        blocks: blocks.clone(),
        is_whole_share: analyses.loop_header(header, 1).as_ref().is_none_or(may_pass_barrier),
    };
    innermost.iter().filter(is_wanted).map(describe).collect()
}

/// In a stencil of one dimension, only the strips at the ends of a share then meet another thread's.
fn cut_whole_shares(reverse: Function) {
    let analyses = Analyses::of(reverse);
    let whole = inner_loops(&analyses).into_iter().filter(|inner| inner.is_whole_share);
    let counted: Vec<_> = whole.filter_map(|inner| Counted::of(&analyses, inner.header, &inner.blocks)).collect();
    drop(analyses);
    counted.iter().for_each(Counted::cut);
}

fn bytes_added(builder: &Builder, marker: Value) -> Value {
    builder.module.word(builder.module.stored_size(marker.operand(1).ty()))
}

fn is_atomic(builder: &Builder, distance: Value) -> Value {
    builder.compare(IntTest::LLVMIntEQ, distance, builder.module.word(ATOMIC))
}

impl Router<'_> {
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
        let loops = inner_loops(&analyses).into_iter();
        loops.filter_map(|InnerLoop { header, blocks, .. }| self.route_loop(&analyses, header, blocks)).collect()
    }

    fn route_loop(&self, analyses: &Analyses, header: Block, blocks: Vec<Block>) -> Option<Routed> {
        let preheader = header.predecessors().into_iter().find(|from| !blocks.contains(from))?;
        let builder = Builder::before(preheader.terminator());
        let mut ranges = IndexMap::<usize, Option<[Value; 2]>>::new();
        for (marker, site) in additions(&blocks) {
            let ends = analyses.expand_range(marker.operand(0), header);
            let range = ends.map(|ends| span(&builder, ends, bytes_added(&builder, marker)));
            let pick = |test, a, b| builder.select(builder.compare(test, a, b), a, b);
            let join = |(a, b): ([Value; 2], [Value; 2])| {
                [pick(IntTest::LLVMIntULT, a[0], b[0]), pick(IntTest::LLVMIntUGT, a[1], b[1])]
            };
            ranges.entry(site).and_modify(|known| *known = known.zip(range).map(join)).or_insert(range);
        }
        let distances: IndexMap<_, _> =
            ranges.into_iter().map(|(site, range)| (site, self.ask(&builder, site, range))).collect();
        Some(Routed { header, preheader, blocks, distances })
    }

    /// The copy keeps its markers.
    fn write_twice(&self, Routed { header, preheader, blocks, distances }: &Routed) {
        let copy = Copy::of_loop(blocks, *header, *preheader, *preheader);
        let (jump, builder) = (preheader.terminator(), Builder::before(preheader.terminator()));
        let tests = distances.values().map(|&distance| is_atomic(&builder, distance));
        let is_contested = tests.reduce(|a, b| builder.binary(Op::Or, a, b)).expect("the loop has a site");
        builder.branch(is_contested, copy.blocks[header], *header);
        jump.erase();
        for (marker, site) in additions(blocks) {
            self.add_plainly(&Builder::before(marker), marker, site, distances[&site]);
            marker.erase();
        }
    }

    fn add_plainly(&self, builder: &Builder, marker: Value, site: usize, distance: Value) {
        let (address, adjoint) = (builder.offset(marker.operand(0), distance), marker.operand(1));
        let known = &self.sites.list[site];
        let old = builder.load_aligned(adjoint.ty(), address, known.usage.alignment());
        let store = builder.store_aligned(arithmetic::add(builder, old, adjoint), address, known.usage.alignment());
        [old, store].into_iter().for_each(|access| self.scopes.tag_shadow(access, &known.objects));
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
