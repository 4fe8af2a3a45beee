//! Runs a cheap loop once for every few directions of a width.
//!
//! Each direction has arrays of its own. One loop over all of them has more streams than a cache has ways, and is then
//! slower than a run for each direction.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Action, Analysis, Declared, Step};
use crate::ir::cloning::Copy;
use crate::ir::{Analyses, Block, Builder, Loop, Op, Value};
use crate::known::math::LIBRARY;
use crate::linear::Linearised;
use crate::model::limits::{DIRECTIONS_TOGETHER, FEWEST_SEPARATED_TRIPS, LARGEST_SPLIT_LOOPS};

/// An innermost loop that passes no tangent from one iteration to the next in a register.
pub struct Splittable {
    header: Block,
    instructions: usize,
    /// The function's own stores, and the loads that may see them.
    stores: Vec<Value>,
    dependent: Vec<Value>,
}

pub fn splittable_loops(analysis: &Analysis, linearised: &Linearised) -> Vec<Splittable> {
    let mut found = Vec::new();
    for (index, body) in analysis.program.bodies.iter_enumerated().filter(|_| linearised.is_wide) {
        for (id, shape) in
            body.cfg.loops.iter_enumerated().filter(|(_, shape)| shape.is_innermost && !shape.is_fallback())
        {
            let steps = analysis.steps_in(index, id);
            let is_cheap = |step: &Step| match step.action {
                Action::Math(rule) => rule.cost < LIBRARY,
                Action::Load | Action::Store => step.instruction.is_plain_access(),
                action => action.is_simple(),
            };
            let is_short =
                body.cfg.analyses.max_trip_count(shape.header).is_some_and(|trips| trips < FEWEST_SEPARATED_TRIPS);
            let mut leaving = shape.exits.iter().flat_map(|exit| exit.1.phis()).chain(shape.header.phis());
            if is_short || !steps.iter().all(is_cheap) || leaving.any(|phi| !analysis.active(phi).is_empty()) {
                continue;
            }
            let stores: Vec<_> = steps
                .iter()
                .filter_map(|&step| Some((step.instruction, analysis.points_to.accesses(step).1?)))
                .collect();
            let may_see_store = |&step: &Step| {
                let (load, read) = (step.instruction, analysis.points_to.accesses(step).0?);
                let mut rivals = stores.iter().filter(|(store, _)| !analysis.program.apart.contains(&(load, *store)));
                rivals
                    .any(|(store, written)| {
                        analysis.may_overlap((&read, Declared::of(load)), (written, Declared::of(*store)))
                    })
                    .then_some(load)
            };
            let dependent = steps.iter().filter_map(may_see_store).collect();
            found.push(Splittable {
                header: shape.header,
                instructions: steps.len(),
                stores: stores.iter().map(|store| store.0).collect(),
                dependent,
            });
        }
    }
    found
}

impl Splittable {
    /// Whether the tangents can be had without the function's stores.
    fn is_independent(&self, shape: &Loop, directions: &FxHashMap<Value, u32>) -> bool {
        let mut pending: Vec<_> =
            shape.instructions().filter(|at| at.may_write_memory() && !self.stores.contains(at)).collect();
        if pending.is_empty() || !pending.iter().all(|at| directions.contains_key(at)) {
            return false;
        }
        pending.extend(shape.blocks.iter().map(|block| block.terminator()));
        let mut needed = FxHashSet::default();
        while let Some(value) = pending.pop() {
            pending.extend(value.operands().filter(|&operand| shape.makes(operand) && needed.insert(operand)));
        }
        shape.ends_at_latch() && !self.dependent.iter().any(|load| needed.contains(load))
    }

    /// The loop itself comes last, with the function's stores and the first directions.
    fn split(&self, shape: &Loop, directions: &FxHashMap<Value, u32>, width: u32) {
        let together =
            DIRECTIONS_TOGETHER.max((width as usize * self.instructions).div_ceil(LARGEST_SPLIT_LOOPS) as u32);
        let (function, group_of) =
            (shape.header.function(), |at| directions.get(&at).map(|direction| direction / together));
        let mut entrance = shape.preheader;
        for group in 1..width.div_ceil(together) {
            let copy = Copy::of(&shape.blocks, function, &|at| at.op() == Op::Store && group_of(at) != Some(group));
            let next = entrance.isolate_edge_to(shape.header).expect("a plain jump can be split");
            for phi in shape.header.phis() {
                copy.values[&phi].add_incoming(phi.incoming_from(next), entrance);
            }
            let jump = entrance.terminator();
            Builder::before(jump).jump(copy.blocks[&shape.header]);
            jump.erase();
            let leaves =
                shape.latch.successors().iter().position(|to| !shape.blocks.contains(to)).expect("it ends there");
            copy.blocks[&shape.latch].terminator().redirect_edge(leaves, next);
            entrance = next;
        }
        for store in shape.instructions().filter(|&at| group_of(at).is_some_and(|group| group > 0)) {
            store.erase();
        }
    }
}

/// The functions must be finished.
pub fn split(loops: &[Splittable], directions: &FxHashMap<Value, u32>, width: u32) {
    let mut shapes = FxHashMap::default();
    // Decided first, since splitting erases stores that the table names.
    let mut chosen = Vec::new();
    for known in loops {
        let all =
            shapes.entry(known.header.function()).or_insert_with(|| Analyses::of(known.header.function()).loops());
        chosen.extend(
            all.swap_remove(&known.header)
                .filter(|shape| known.is_independent(shape, directions))
                .map(|shape| (known, shape)),
        );
    }
    for (known, shape) in chosen {
        known.split(&shape, directions, width);
    }
}
