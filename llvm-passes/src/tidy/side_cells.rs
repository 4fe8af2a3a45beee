//! Looks up the side table once for each array that a loop passes over, instead of once for each access.
//!
//! A lookup may move the cells that earlier ones have found. So a loop has all its lookups moved before it, or none.

use rustc_hash::FxHashSet;

use crate::ir::{
    Analyses, Block, Builder, FloatKind, Function, Loop, Member, Op, Optimiser, Stream, Value, ordered_range,
};
use crate::prepare::reached;
use crate::runtime;

pub const LOOKUP: &str = "__adjoin_side_cells";

/// The arguments of a lookup.
const TAPE: u32 = 0;
const SITE: u32 = 1;
const KEY: u32 = 2;
const SHADOW: u32 = 3;
const PRIMAL: u32 = 4;
const LOW: u32 = 5;
const HIGH: u32 = 6;

/// A loop that may skip an access passes over at most this many bytes for each that it needs.
const WIDEST_UNSURE_STEP: u64 = 64;

const EXPOSE_LOOPS: &str = "sroa<modify-cfg>,early-cse<memssa>,simplifycfg,instcombine<no-verify-fixpoint>,\
    loop-mssa(loop-rotate,licm),simplifycfg,loop-simplify";

fn is_lookup(at: &Value) -> bool {
    at.op() == Op::Call && at.callee_name() == LOOKUP
}

/// Whether an instruction may look up the side table in some other way.
fn may_move_cells(at: Value) -> bool {
    at.is_call() && !is_lookup(&at) && at.may_write_memory() && at.callee().is_none_or(|callee| callee.has_body())
}

fn width(lookup: Value) -> u64 {
    let is_float = lookup.operand(KEY).as_integer().is_some_and(|key| key as u8 == FloatKind::Float as u8);
    if is_float { 4 } else { 8 }
}

/// Lookups whose cells are at constant distances from each other.
fn streams(analyses: &Analyses, lookups: &[Value]) -> Option<Vec<Stream>> {
    let mut found = Vec::<Stream>::new();
    for &at in lookups {
        let bytes = analyses.constant_distance(at.operand(LOW), at.operand(HIGH))? as u64;
        let member = Member { at, pointer: at.operand(PRIMAL), bytes };
        let near = |stream: &Stream| {
            let first = stream.members[0].0.at;
            let [primal, shadow] =
                [PRIMAL, SHADOW].map(|of| analyses.constant_distance(first.operand(of), at.operand(of)));
            let is_alike = first.operand(KEY) == at.operand(KEY) && primal == shadow;
            primal.filter(|gap| is_alike && gap.unsigned_abs() % width(at) == 0 && Stream::is_near(*gap))
        };
        match found.iter_mut().find_map(|stream| Some((near(stream)?, stream))) {
            Some((distance, stream)) => stream.members.push((member, distance)),
            None => found.push(Stream { leader: member.pointer, members: vec![(member, 0)] }),
        }
    }
    Some(found)
}

fn can_hoist(analyses: &Analyses, shape: &Loop, stream: &Stream) -> bool {
    let first = stream.members[0].0.at;
    let blocks: FxHashSet<_> = stream.accesses().map(Value::block).collect();
    let onwards = |block: Block| {
        let is_passed = |next: &Block| shape.blocks.contains(next) && !blocks.contains(next);
        block.successors().into_iter().filter(is_passed).collect()
    };
    let is_sure =
        || blocks.contains(&shape.header) || !reached(vec![shape.header], None, onwards).contains(&shape.latch);
    let step = analyses.constant_step(stream.leader, shape.header);
    [PRIMAL, SHADOW].iter().all(|&of| analyses.has_range(first.operand(of), shape.header))
        && !shape.makes(first.operand(TAPE))
        && analyses.stride_multiple(stream.leader, shape.header).is_multiple_of(width(first))
        && (step.is_some_and(|step| step.unsigned_abs() <= WIDEST_UNSURE_STEP) || is_sure())
}

#[derive(Default)]
pub struct Sites(u64);

impl Sites {
    fn next(&mut self, builder: &Builder, count: usize) -> Value {
        let first = self.0;
        self.0 += count as u64;
        builder.module.word(first % runtime::WINDOWS)
    }

    /// Adds the lookups before the loop. Gives the first cell and the stride of each stream.
    fn look_up_before(&mut self, analyses: &Analyses, shape: &Loop, streams: &[Stream]) -> Vec<[Value; 2]> {
        let builder = Builder::before(shape.preheader.terminator());
        let (module, tape) = (builder.module, streams[0].members[0].0.at.operand(TAPE));
        let describe = |stream: &Stream| {
            let first = stream.members[0].0.at;
            let start = |of| analyses.expand_range(first.operand(of), shape.header).expect("it has a range")[0];
            let [low, high] = stream.bounds(&builder, ordered_range(analyses, &builder, stream.leader, shape.header));
            [first.operand(KEY), start(SHADOW), start(PRIMAL), low, high]
        };
        let (described, site): (Vec<_>, _) =
            (streams.iter().map(describe).collect(), self.next(&builder, streams.len()));
        let cells = if let [only] = described[..] {
            vec![runtime::call(&builder, "side_cells", &[&[tape, site], &only[..]].concat())]
        } else {
            let results = module.structure(&vec![module.pointer(); streams.len()]);
            let (list, cells) = (builder.spill_all(described.as_flattened()), builder.variable(results));
            runtime::call(&builder, "side_streams", &[tape, site, list, module.word(streams.len() as u64), cells]);
            builder.load_all(results, cells)
        };
        streams
            .iter()
            .zip(cells)
            .map(|(stream, cell)| [cell, analyses.expand_stride(stream.leader, shape.header)])
            .collect()
    }

    /// Lookups of one block that follow each other, such as those of a struct's fields, become one.
    fn merge_neighbours(
        &mut self,
        analyses: &Analyses,
        block: Block,
        hoisted: &FxHashSet<Value>,
        is_seldom: bool,
    ) -> Vec<Stream> {
        let mut calls = block.instructions();
        calls.retain(|at| may_move_cells(*at) || (is_lookup(at) && !hoisted.contains(at)));
        let mut runs = Vec::<Vec<Value>>::new();
        for at in calls {
            let joins = |run: &&mut Vec<Value>| {
                is_lookup(&run[0])
                    && is_lookup(&at)
                    && streams(analyses, &[run[0], at]).is_some_and(|all| all.len() == 1)
            };
            match runs.last_mut().filter(joins) {
                Some(run) => run.push(at),
                None => runs.push(vec![at]),
            }
        }
        runs.retain(|run| is_lookup(&run[0]));
        let merged = runs.iter().filter_map(|run| streams(analyses, run)?.pop()).collect();
        for run in runs {
            run[0].set_operand(SITE, self.next(&Builder::before(run[0]), 1));
            if is_seldom {
                run[0].set_callee(runtime::function(block.function().module(), "side_cells_seldom"));
            }
        }
        merged
    }

    pub fn hoist_lookups(&mut self, function: Function, optimiser: &Optimiser) {
        if !function.instructions().iter().any(is_lookup) {
            return;
        }
        optimiser.run(function, EXPOSE_LOOPS);
        let (analyses, mut hoisted, mut seldom) = (Analyses::of(function), Vec::new(), FxHashSet::default());
        let mut done = FxHashSet::default();
        for shape in analyses.innermost_loops() {
            let lookups: Vec<_> = shape.instructions().filter(is_lookup).collect();
            let fits = |all: &Vec<Stream>| all.iter().all(|stream| can_hoist(&analyses, &shape, stream));
            let is_simple = shape.preheader.successors().len() == 1 && !shape.instructions().any(may_move_cells);
            if let Some(all) = streams(&analyses, &lookups).filter(|all| is_simple && !all.is_empty()).filter(fits) {
                let starts = self.look_up_before(&analyses, &shape, &all);
                done.extend(lookups.into_iter().chain(starts.iter().map(|start| start[0])));
                hoisted.push((shape, all, starts));
            } else if shape.is_fallback() {
                seldom.extend(shape.blocks);
            }
        }
        let blocks = function.blocks().into_iter();
        let merged: Vec<_> =
            blocks.flat_map(|block| self.merge_neighbours(&analyses, block, &done, seldom.contains(&block))).collect();
        drop(analyses);
        for stream in merged {
            let first = stream.members[0].0.at;
            let [low, high] = stream.bounds(&Builder::before(first), [first.operand(PRIMAL); 2]);
            first.set_operand(LOW, low);
            first.set_operand(HIGH, high);
            replace_members(&stream.members[1..], first);
        }
        for (shape, streams, starts) in hoisted {
            for (stream, [start, stride]) in streams.iter().zip(starts) {
                let (cell, builder) =
                    (Builder::phi(shape.header, start.ty()), Builder::before(shape.latch.terminator()));
                cell.add_incoming(start, shape.preheader);
                cell.add_incoming(builder.element_address(builder.module.integer(8), cell, stride), shape.latch);
                replace_members(&stream.members, cell);
            }
        }
    }
}

fn replace_members(members: &[(Member, i64)], leader: Value) {
    for &(Member { at, .. }, distance) in members {
        let builder = Builder::before(at);
        at.replace_with(builder.element_address(
            builder.module.integer(8),
            leader,
            builder.module.word(distance as u64),
        ));
    }
}

/// For a function that is too large for all this.
pub fn keep_out_of_line(function: Function) {
    for (site, lookup) in (0..).zip(function.instructions().into_iter().filter(is_lookup)) {
        lookup.set_operand(SITE, function.module().word(site % runtime::WINDOWS));
        lookup.set_callee(runtime::function(function.module(), "side_cells_seldom"));
    }
}
