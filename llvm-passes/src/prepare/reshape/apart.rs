//! Gives a loop a version that runs only if what it loads is apart from what it stores.
//!
//! There the loads see what memory held before the loop. So the reverse sweep can load that again, where it would
//! otherwise store each value.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;

use crate::ir::cloning::Copy;
use crate::ir::{Analyses, Block, Builder, Function, IntTest, Loop, Member, Op, Stream, Value};
use crate::model::limits::MOST_OVERLAP_TESTS;

/// An innermost loop in which all these addresses move evenly.
pub struct ContestedLoop {
    pub header: Block,
    /// Each load, with a store that may reach the same bytes.
    pub pairs: IndexSet<(Value, Value)>,
    /// The loads that can go before the loop, once they are apart from those stores. Their addresses are computed
    /// from earlier ones, and from what the loop does not change.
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

type Copies = IndexMap<Value, Value>;

/// Computes a value before its loop too.
fn hoist(shape: &Loop, value: Value, copies: &mut Copies) -> Value {
    if !shape.makes(value) || copies.contains_key(&value) {
        return copies.get(&value).copied().unwrap_or(value);
    }
    let copy = Builder::before(shape.preheader.terminator()).copy(value, |_, operand| hoist(shape, operand, copies));
    copies.insert(value, copy);
    copy
}

/// `None` if that takes too many comparisons.
fn test(analyses: &Analyses, shape: &Loop, pairs: &IndexSet<(Value, Value)>, hoisted: &Copies) -> Option<Value> {
    let member = |at: Value| Member { at, ..Member::of(hoisted.get(&at).copied().unwrap_or(at)) };
    let streams = |accesses: IndexSet<Value>| analyses.streams(accesses.into_iter().map(member));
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
    if groups.len() > MOST_OVERLAP_TESTS.max(shape.instructions().count()) {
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
        let mut hoisted = Copies::new();
        for &load in &contested.fixed {
            hoist(shape, load, &mut hoisted);
        }
        let condition = test(&analyses, shape, &contested.pairs, &hoisted);
        tested.extend(condition.map(|condition| (shape, condition, hoisted, contested.pairs)));
    }
    drop(analyses);
    let mut apart = Vec::new();
    for (shape, condition, hoisted, mut pairs) in tested {
        Copy::unless(shape, condition).blocks[&shape.latch].terminator().mark_fallback();
        pairs.retain(|(load, _)| !hoisted.contains_key(load));
        for (value, copy) in hoisted {
            value.replace_with(copy);
        }
        apart.extend(merge_repeated_loads(shape, pairs));
    }
    apart
}

/// The host loads an element again after each store that may have changed it. Gives the pairs of the loads that stay.
fn merge_repeated_loads(shape: &Loop, mut pairs: IndexSet<(Value, Value)>) -> IndexSet<(Value, Value)> {
    for block in &shape.blocks {
        let (mut firsts, mut stores) = (FxHashMap::<_, (Value, usize)>::default(), Vec::new());
        for at in block.instructions() {
            stores.extend((at.op() == Op::Store).then_some(at));
            if at.op() != Op::Load {
                continue;
            }
            let key = (at.operand(0), at.ty());
            let is_unchanged = |&(first, since): &(Value, usize)| {
                stores[since..].iter().all(|&store| pairs.contains(&(first, store)) && pairs.contains(&(at, store)))
            };
            match firsts.get(&key).copied().filter(is_unchanged) {
                Some((first, _)) => {
                    pairs.retain(|pair| pair.0 != at);
                    at.replace_with(first);
                }
                None => _ = firsts.insert(key, (at, stores.len())),
            }
        }
    }
    pairs
}
