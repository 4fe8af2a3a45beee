//! The parts of the engine that need no LLVM. They are included by path, which saves compiling all of it twice.

#![allow(dead_code, reason = "only some of each module is tested here")]

#[path = "../src/plan/values/max_flow.rs"]
mod max_flow;
#[path = "../src/model"]
mod model {
    pub mod limits;
}
#[path = "../src/analysis/offsets.rs"]
mod offsets;

use max_flow::Network;
use offsets::{Offsets, Span, UNBOUNDED};

fn samples() -> Vec<Offsets> {
    let ranges = [(0, 0), (-7, 9), (3, 24), (8, 8), (-12, -4)];
    let sets = ranges.into_iter().flat_map(|(low, high)| (1..5).map(move |stride| Offsets::new(low, high, stride, 0)));
    sets.flatten().collect()
}

#[test]
fn operations_keep_every_member() {
    for (a, b) in samples().into_iter().flat_map(|a| samples().into_iter().map(move |b| (a, b))) {
        for (x, y) in a.iter().flat_map(|x| b.iter().map(move |y| (x, y))) {
            assert!(a.plus(b).covers(Offsets::exactly(x + y)));
            assert!(a.minus(b).covers(Offsets::exactly(x - y)));
            assert!(a.times(y).covers(Offsets::exactly(x * y)));
            assert!(a.widen(b).covers(a.join(b)) && a.join(b).covers(Offsets::exactly(y)));
            assert!((x - y).abs() > 1 || Span { at: a, size: 2 }.overlaps(Span { at: b, size: 2 }));
        }
    }
}

#[test]
fn fields_of_an_array_of_structs_stay_apart() {
    let field = |offset| Span { at: Offsets::steps(24, UNBOUNDED).plus(Offsets::exactly(offset)), size: 8 };
    assert!(!field(0).overlaps(field(8)) && field(0).overlaps(field(24)));
}

#[test]
fn finds_a_cut_that_a_greedy_path_would_miss() {
    let mut network = Network::with_nodes(6);
    for (from, to, capacity) in [(0, 2, 5), (0, 3, 5), (2, 4, 9), (2, 5, 9), (3, 4, 9), (4, 1, 5), (5, 1, 4)] {
        network.connect(from, to, capacity);
    }
    assert_eq!(network.cut(), (9, vec![true, false, true, true, true, true]));
}
