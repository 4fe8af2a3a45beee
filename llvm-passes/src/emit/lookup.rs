//! Gets the reverse sweep the values of the forward sweep, in the way that the plan chose.

use rustc_hash::FxHashMap;

use super::aliasing::Scopes;
use super::taping::{Position, address_of, alignment};
use crate::ir::{Block, Builder, Op, Value};
use crate::plan::{Fate, FunctionPlan};
use crate::prepare::{Cfg, LoopId};

/// Variables that hold where the reverse of a loop has got to.
#[derive(Clone, Copy)]
pub struct Cursor {
    /// Counts down to zero.
    pub remaining: Value,
    pub record: Value,
}

/// A point in the reverse function, and the block whose reverse it is part of.
#[derive(Clone, Copy)]
pub struct Point {
    pub block: Block,
    pub before: Value,
}

pub struct Lookup<'a> {
    pub cfg: &'a Cfg,
    pub plan: &'a FunctionPlan,
    pub scopes: &'a Scopes<'a>,
    pub frame: Value,
    /// The loop that is being written in the forward order.
    pub ascending: Option<LoopId>,
    pub inputs: FxHashMap<Value, Value>,
    pub cursors: FxHashMap<LoopId, Cursor>,
    /// The only way into the reverse of a loop, where what does not change in it is looked up.
    pub entrances: FxHashMap<LoopId, Point>,
    /// Keyed by the instruction that they were put before.
    pub known: FxHashMap<Value, FxHashMap<Value, Value>>,
}

impl Lookup<'_> {
    pub fn value(&mut self, value: Value, point: Point) -> Value {
        if !value.is_local() {
            return value;
        }
        let fate = *self.plan.fates.get(&value).unwrap_or_else(|| panic!("the plan has no place for {value}"));
        if fate == Fate::Input {
            return self.inputs[&value];
        }
        let outer =
            self.cfg.loops_left(point.block, value.block()).into_iter().rev().find_map(|id| self.entrances.get(&id));
        let point = outer.copied().unwrap_or(point);
        if let Some(&known) = self.known.get(&point.before).and_then(|known| known.get(&value)) {
            return known;
        }
        let found = match fate {
            Fate::Stored => self.load(value, point),
            Fate::Induction { id, start, step, never_wraps } => {
                let (start, step, index) = (self.value(start, point), self.value(step, point), self.index(id, point));
                let found = Builder::before(point.before).stepped(start, step, index);
                if never_wraps && step.as_integer() == Some(1) && start.as_integer().is_some_and(|start| start >= 0) {
                    found.set_no_signed_wrap();
                }
                found
            }
            _ if let Some(&reciprocal) = self.plan.reciprocals.get(&value) => {
                let [numerator, reciprocal] = [value.operand(0), reciprocal].map(|operand| self.value(operand, point));
                Builder::before(point.before).binary(Op::FMul, numerator, reciprocal)
            }
            _ => {
                let operands: Vec<_> = value.operands().map(|operand| self.value(operand, point)).collect();
                let copy = Builder::before(point.before).copy_with(value, &operands);
                if copy.op() == Op::Call {
                    copy.mark_pure();
                }
                copy
            }
        };
        self.known.entry(point.before).or_default().insert(value, found);
        found
    }

    fn last(&mut self, id: LoopId, point: Point) -> Option<Value> {
        self.plan.route.loops[&id].last.map(|last| self.value(last, point))
    }

    /// The number of the iteration that is being reversed.
    fn index(&mut self, id: LoopId, point: Point) -> Value {
        let last = if self.ascending == Some(id) { self.last(id, point) } else { None };
        let builder = Builder::before(point.before);
        let remaining = builder.load(builder.module.integer(64), self.cursors[&id].remaining);
        let index = last.map_or(remaining, |last| builder.binary(Op::Sub, last, remaining));
        index.set_no_signed_wrap();
        index
    }

    fn load(&mut self, value: Value, point: Point) -> Value {
        let scope = self.cfg.scope_of(value);
        let position = match scope {
            None => Position::At(self.inputs[&self.frame]),
            Some(id) => match self.last(id, point) {
                Some(last) => Position::Among {
                    records: self.value(self.plan.route.loops[&id].record, point),
                    index: self.index(id, point),
                    last,
                },
                None => Position::At(Builder::before(point.before).load(self.frame.ty(), self.cursors[&id].record)),
            },
        };
        let builder = Builder::before(point.before);
        let address = address_of(&builder, &self.plan.records[&scope], position, value);
        let load = builder.load_aligned(value.ty(), address, alignment(builder.module, value));
        self.scopes.tag_tape(load);
        load
    }
}
