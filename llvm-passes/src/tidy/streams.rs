//! Lets the vectoriser test at run time whether the streams of an innermost loop overlap. Two things defeat that test.
//!
//! LLVM drops `inbounds` when it splits an index such as `row + j - 1`, and must then allow for wrapping round. And it
//! widens the test to the loop around, where it always fails if that loop runs backwards, as reversed ones do. So such
//! a stream gets a pointer of its own, which stays in bounds, and whose start LLVM cannot follow from row to row.

use crate::ir::{Analyses, Block, Builder, Function, Loop, Op, Optimiser, Value};
use crate::linear::base_of;
use crate::model::limits::{FEWEST_SEPARATED_TRIPS, MOST_SEPARATED_ACCESSES};

/// Addresses that move evenly, at constant distances from each other.
struct Stream {
    leader: Value,
    step: i64,
    /// Each load or store, with the bytes from the leader to its address.
    accesses: Vec<(Value, i64)>,
}

/// A loop of one block, and its streams that may overlap another, each with its start.
struct Contested {
    body: Block,
    preheader: Block,
    streams: Vec<(Stream, Value)>,
    is_in_backward_loop: bool,
}

fn accesses(body: Block) -> Vec<Value> {
    let is_access = |at: &Value| matches!(at.op(), Op::Load | Op::Store) && at.is_plain_access();
    body.instructions().into_iter().filter(is_access).collect()
}

fn is_storing_loop(block: Block) -> bool {
    let has_store = |all: Vec<Value>| all.len() <= MOST_SEPARATED_ACCESSES && all.iter().any(|at| at.op() == Op::Store);
    block.successors().contains(&block) && has_store(accesses(block))
}

fn streams_of(analyses: &Analyses, body: Block) -> Vec<Stream> {
    let mut streams = Vec::<Stream>::new();
    for access in accesses(body) {
        let address = access.accessed_address();
        let Some(step) = analyses.constant_step(address, body) else { continue };
        match streams.iter_mut().find_map(|known| Some((analyses.constant_distance(known.leader, address)?, known))) {
            Some((distance, known)) => known.accesses.push((access, distance)),
            None => streams.push(Stream { leader: address, step, accesses: vec![(access, 0)] }),
        }
    }
    streams
}

impl Stream {
    fn each(&self, op: Op) -> impl Iterator<Item = Value> {
        self.accesses.iter().map(|&(access, _)| access).filter(move |access| access.op() == op)
    }

    fn may_overwrite(&self, other: &Self, analyses: &Analyses) -> bool {
        // Two rows of one array may be apart in each iteration, and still meet in different ones.
        let is_same_array = base_of(self.leader) == base_of(other.leader);
        let reaches = |store| is_same_array || other.each(Op::Load).any(|load| analyses.may_overwrite(store, load));
        self.leader != other.leader && self.each(Op::Store).any(reaches)
    }

    fn may_wrap(&self) -> bool {
        let mut addresses = self.accesses.iter().map(|&(access, _)| access.accessed_address());
        addresses.any(|address| address.op() == Op::Gep && !address.is_in_bounds())
    }
}

impl Contested {
    fn of(analyses: &Analyses, Loop { header: body, preheader, .. }: Loop) -> Option<Self> {
        if analyses.max_trip_count(body).is_some_and(|trips| trips < FEWEST_SEPARATED_TRIPS) {
            return None;
        }
        let counts_down = |outer: Block| outer.phis().iter().any(|&phi| analyses.constant_step(phi, outer) == Some(-1));
        let is_in_backward_loop = analyses.loop_header(body, 1).is_some_and(counts_down);
        let all = streams_of(analyses, body);
        let clash = |a: &Stream, b: &Stream| a.may_overwrite(b, analyses) || b.may_overwrite(a, analyses);
        let is_in_need =
            |one: &Stream| (is_in_backward_loop || one.may_wrap()) && all.iter().any(|other| clash(one, other));
        let chosen: Vec<_> = all.iter().map(is_in_need).collect();
        let with_start = |stream: Stream| analyses.expand_range(stream.leader, body).map(|[start, _]| (stream, start));
        let streams: Vec<_> =
            all.into_iter().zip(chosen).filter(|pair| pair.1).filter_map(|pair| with_start(pair.0)).collect();
        (!streams.is_empty()).then_some(Self { body, preheader, streams, is_in_backward_loop })
    }

    /// Every iteration reaches each address, so none leaves its object.
    fn give_pointers(self) {
        let (body, preheader, module) = (self.body, self.preheader, self.body.function().module());
        let entrance = Builder::before(preheader.terminator());
        let hidden_zero = self.is_in_backward_loop.then(|| entrance.opaque_zero(module.integer(64)));
        let moved = |before, pointer, bytes: i64| {
            Builder::before(before).element_address(module.integer(8), pointer, module.word(bytes as u64))
        };
        for (Stream { step, accesses, .. }, start) in self.streams {
            let pointer = Builder::phi(body, start.ty());
            pointer.add_incoming(hidden_zero.map_or(start, |zero| entrance.offset(start, zero)), preheader);
            pointer.add_incoming(moved(body.terminator(), pointer, step), body);
            for (access, distance) in accesses {
                access.set_operand(access.address_operand(), moved(access, pointer, distance));
            }
        }
    }
}

pub fn separate_streams(function: Function, optimiser: &Optimiser) {
    if !function.blocks().into_iter().any(is_storing_loop) {
        return;
    }
    optimiser.run(function, "loop-simplify");
    let analyses = Analyses::of(function);
    let bodies = analyses.innermost_loops().filter(|shape| is_storing_loop(shape.header) && !shape.is_fallback());
    let loops: Vec<_> = bodies.filter_map(|shape| Contested::of(&analyses, shape)).collect();
    drop(analyses);
    for contested in loops {
        contested.give_pointers();
    }
    // The vectoriser would take two names for one address as an overlap.
    optimiser.run(function, "early-cse,adce");
}
