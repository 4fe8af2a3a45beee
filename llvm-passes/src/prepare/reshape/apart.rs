//! Gives a loop a version that runs only if what it loads is apart from what it stores.
//!
//! There the loads see what memory held before the loop. So the reverse sweep can load that again, where it would
//! otherwise store each value.

use indexmap::{IndexMap, IndexSet};

use crate::ir::cloning::Copy;
use crate::ir::{Analyses, Block, Builder, Function, IntTest, Loop, Member, Stream, Value};
use crate::model::limits::MOST_OVERLAP_TESTS;

/// An innermost loop in which all these addresses move evenly.
pub struct ContestedLoop {
    pub header: Block,
    /// Each load, with a store that may reach the same bytes.
    pub pairs: IndexSet<(Value, Value)>,
    /// The loads that can go before the loop, once they are apart from those stores.
    pub fixed: Vec<Value>,
}

/// Whether each iteration loads an element before it stores the one at the same distance, so that the two arrays may
/// as well be the same.
fn suits_update(analyses: &Analyses, header: Block, reads: &Stream, writes: &Stream) -> bool {
    let ([(load, _)], [(store, _)]) = (&reads.members[..], &writes.members[..]) else { return false };
    let step = analyses.constant_step(load.pointer, header).filter(|step| step.unsigned_abs() >= load.bytes);
    step.is_some()
        && step == analyses.constant_step(store.pointer, header)
        && load.bytes == store.bytes
        && std::iter::successors(load.at.next(), |at| at.next()).any(|at| at == store.at)
}

/// `None` if that takes too many comparisons.
fn test(analyses: &Analyses, shape: &Loop, pairs: &IndexSet<(Value, Value)>) -> Option<Value> {
    let streams = |accesses: IndexSet<Value>| analyses.streams(accesses.into_iter().map(Member::of));
    let reads = streams(pairs.iter().map(|pair| pair.0).collect());
    let writes = streams(pairs.iter().map(|pair| pair.1).collect());
    // The rows of one array are tested together, unless the store is to that array too.
    let mut groups = IndexMap::<_, Vec<usize>>::new();
    for (write, written) in writes.iter().enumerate() {
        for (read, loaded) in reads.iter().enumerate() {
            if loaded.accesses().any(|load| written.accesses().any(|store| pairs.contains(&(load, store)))) {
                let array = loaded.leader.underlying_object();
                let group = if array == written.leader.underlying_object() { loaded.leader } else { array };
                groups.entry((write, group)).or_default().push(read);
            }
        }
    }
    if groups.len() > MOST_OVERLAP_TESTS {
        return None;
    }
    let bounds = |all: &[Stream]| all.iter().map(|stream| stream.expand_bounds(analyses, shape)).collect::<Vec<_>>();
    let (read_bounds, written_bounds) = (bounds(&reads), bounds(&writes));
    let (builder, mut tests) = (Builder::before(shape.preheader.terminator()), Vec::new());
    for ((write, _), group) in groups {
        let hull = group.iter().map(|&read| read_bounds[read]).reduce(|a, b| builder.hull(a, b))?;
        let mut is_safe = builder.are_apart(hull, written_bounds[write]);
        if matches!(group[..], [read] if suits_update(analyses, shape.header, &reads[read], &writes[write])) {
            let is_same = builder.compare(IntTest::LLVMIntEQ, hull[0], written_bounds[write][0]);
            is_safe = builder.select(is_same, is_same, is_safe);
        }
        tests.push(is_safe);
    }
    Some(builder.all(tests))
}

/// Returns the pairs in which the load now never sees what the store has written since its loop began.
pub fn keep_apart(function: Function, loops: Vec<ContestedLoop>) -> Vec<(Value, Value)> {
    let analyses = Analyses::of(function);
    let (shapes, mut tested) = (analyses.loops(), Vec::new());
    for contested in loops {
        let shape = &shapes[&contested.header];
        let Some(condition) = test(&analyses, shape, &contested.pairs) else { continue };
        let address = |load: &Value| Some(analyses.expand_range(load.operand(0), shape.header)?[0]);
        let addresses: Vec<_> = contested.fixed.iter().map(address).collect();
        tested.push((shape, condition, addresses, contested));
    }
    drop(analyses);
    let mut apart = Vec::new();
    for (shape, condition, addresses, ContestedLoop { pairs, fixed, .. }) in tested {
        Copy::unless(shape, condition).blocks[&shape.latch].terminator().mark_fallback();
        let entrance = shape.header.predecessors().into_iter().find(|from| !shape.blocks.contains(from));
        let start = entrance.expect("it has a preheader").terminator();
        for (load, address) in fixed.into_iter().zip(addresses) {
            load.set_operand(0, address.expect("it has a range"));
            load.move_before(start);
        }
        apart.extend(pairs.into_iter().filter(|&(load, _)| shape.makes(load)));
    }
    apart
}
