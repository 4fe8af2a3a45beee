//! What a fused loop needs before it starts: the adjoints of its sums, and a variable for each adjoint that it gathers.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;

use crate::analysis::action::inputs;
use crate::ir::{Builder, Op, Value};
use crate::linear::{Linear, Operation, Slot, Term};
use crate::plan::{Fusion, FusionRecipe, Prefetches, SumAdjoints};
use crate::prepare::Cfg;

pub fn build(cfg: &Cfg, linear: &Linear, recipe: FusionRecipe) -> Fusion {
    let shape = &cfg.loops[recipe.id];
    let builder = Builder::before(shape.preheader.terminator());
    let known = reverse_tail(linear, &recipe, &builder);
    let outer = recipe.outer.iter().map(|&slot| (slot, builder.spill(slot.shape.ty.zero()))).collect();
    add_prefetches(&recipe.prefetches, &Builder::before(shape.header.start()));
    Fusion { id: recipe.id, known, outer, callees: recipe.callees, has_allocations: recipe.has_allocations }
}

/// Copies instructions to where the builder is, and gives the copy of each value, or else the value itself.
fn copy_all(instructions: &IndexSet<Value>, builder: &Builder) -> impl Fn(Value) -> Value + use<> {
    let mut copies = FxHashMap::default();
    for &value in instructions {
        let operands: Vec<_> = inputs(value).iter().map(|operand| *copies.get(operand).unwrap_or(operand)).collect();
        let copy = builder.copy_with(value, &operands);
        if copy.op() == Op::Call {
            copy.mark_pure();
        }
        copies.insert(value, copy);
    }
    move |value| copies.get(&value).copied().unwrap_or(value)
}

fn reverse_tail(linear: &Linear, FusionRecipe { sums, tail, .. }: &FusionRecipe, builder: &Builder) -> SumAdjoints {
    let early = copy_all(&tail.early, builder);
    let (mut seeds, mut adjoints) = (IndexMap::new(), FxHashMap::default());
    let add = |adjoints: &mut FxHashMap<Slot, Value>, slot: Slot, share: Value| {
        let sum = adjoints.get(&slot).map_or(share, |&sum| builder.binary(Op::FAdd, sum, share));
        adjoints.insert(slot, sum);
    };
    let set_here = |otherwise: Value, value: Value| {
        let variable = builder.variable(value.ty());
        Builder::before(linear.prologue_end).store(otherwise, variable);
        builder.store(value, variable);
        variable
    };
    let flag = builder.module.integer(1);
    let is_bypassed = set_here(flag.integer(1), flag.zero());
    for store in &tail.stores {
        let (address, ty) = (builder.offset_by(early(store.place.shadow), store.place.offset), store.shape.ty);
        let seed = builder.load_aligned(ty, address, 1);
        builder.store_aligned(ty.zero(), address, 1);
        seeds.insert((store.block, store.place.shadow, store.place.offset), set_here(ty.zero(), seed));
        add(&mut adjoints, store.source, seed);
    }
    let mut result_seed = None;
    if let Some(&result) = linear.result_slots.first().filter(|slot| tail.dependent.contains(slot)) {
        let seed = *result_seed.insert(Builder::before(linear.prologue_end).placeholder(result.shape.ty));
        add(&mut adjoints, result, seed);
    }
    let is_dependent = |term: &&Term| tail.dependent.contains(&term.source);
    let mut send = |result: Slot, term: &Term| {
        if let Some(&adjoint) = adjoints.get(&result) {
            add(&mut adjoints, term.source, term.map(&early).backward(builder, adjoint));
        }
    };
    for &block in &tail.blocks {
        for entry in linear.entries_in(block).iter().rev() {
            let Operation::Combine { result, terms } = &entry.operation else { continue };
            for term in terms.iter().filter(is_dependent) {
                send(*result, term);
            }
        }
        for phi in linear.phis_in(block) {
            if let Some(term) = phi.terms.iter().flatten().find(is_dependent) {
                send(phi.result, term);
            }
        }
    }
    let adjoint_of = |slot: Slot| adjoints.get(&slot).copied().unwrap_or(slot.shape.ty.zero());
    let sums = sums.iter().map(|sum| (sum.clone(), adjoint_of(sum.end))).collect();
    SumAdjoints { sums, seeds, is_bypassed, result_seed }
}

fn add_prefetches(prefetches: &Prefetches, top: &Builder) {
    let hoisted = copy_all(&prefetches.hoisted, top);
    for &address in &prefetches.at_top {
        top.prefetch(hoisted(address));
    }
    for &(address, before) in &prefetches.in_place {
        Builder::before(before).prefetch(address);
    }
}
