//! The counters and selectors by which the reverse sweep finds its way back.

use indexmap::IndexMap;

use crate::ir::{Block, Builder, Op, Value};
use crate::model::Schedule;
use crate::plan::{Iterations, Route, RouteRecipe, Way, WayBack};
use crate::prepare::{Cfg, LoopId};

pub fn build(cfg: &Cfg, recipe: RouteRecipe) -> Route {
    let mut route = Route::default();
    for (block, way) in recipe.ways {
        let way = match way {
            WayBack::Known(way) => way,
            WayBack::Recorded(predecessors) => recorded_choice(block, &predecessors),
        };
        route.ways.insert(block, way);
    }
    for (id, (schedule, is_counted)) in recipe.loops {
        route.loops.insert(id, iterations(cfg, id, schedule, is_counted));
    }
    route
}

fn recorded_choice(block: Block, predecessors: &[Block]) -> Way {
    let ty = block.function().module().integer(if predecessors.len() <= 256 { 8 } else { 32 });
    let cases: Vec<_> = (0..).zip(predecessors).map(|(index, &from)| (ty.integer(index), from)).collect();
    let selector = Builder::phi(block, ty);
    for from in block.predecessors() {
        selector.add_incoming(cases.iter().find(|case| case.1 == from).map_or(ty.zero(), |case| case.0), from);
    }
    Way::Choose { selector, cases }
}

fn iterations(cfg: &Cfg, id: LoopId, schedule: Schedule, is_counted: bool) -> Iterations {
    let (shape, module) = (&cfg.loops[id], cfg.exit.function().module());
    let last = is_counted.then(|| cfg.expand_last(id).expect("the plan found that it is counted"));
    let counter = Builder::phi(shape.header, module.integer(64));
    let next = Builder::before(shape.header.start()).binary(Op::Add, counter, module.word(1));
    next.set_no_signed_wrap();
    for from in shape.header.predecessors() {
        counter.add_incoming(if from == shape.latch { next } else { module.word(0) }, from);
    }
    let record = Builder::before(if is_counted { shape.preheader.terminator() } else { shape.header.start() })
        .placeholder(module.pointer());
    let mut at_exit = IndexMap::new();
    if !is_counted {
        for &(_, exit) in &shape.exits {
            at_exit.insert(exit, (carried_out(exit, counter), carried_out(exit, record)));
        }
    }
    Iterations { schedule, counter, last, record, at_exit }
}

fn carried_out(exit: Block, value: Value) -> Value {
    let phi = Builder::phi(exit, value.ty());
    for from in exit.predecessors() {
        phi.add_incoming(value, from);
    }
    phi
}
