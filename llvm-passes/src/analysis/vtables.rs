//! What C++ looks up at run time: an object's methods, and adjustments to its address. Taken as unknown, they would
//! blur all of its fields.

use super::Analysis;
use super::objects::{ObjectId, Origin, Targets};
use super::offsets::{Fact, Offsets, Span};
use super::solver::Solver;
use crate::ir::{Function, IntTest, Module, Op, Value};

/// For `object + vtable_of(object)[slot]`, which finds a virtual base, the slot's offset in bytes.
pub fn vtable_slot(address: Value, module: Module) -> Option<i64> {
    let (0, terms) = address.gep_offset(module)? else { return None };
    let [(index, 1)] = terms[..] else { return None };
    let slot = (index.op() == Op::Load).then(|| index.operand(0)).filter(|slot| slot.op() == Op::Gep)?;
    let (table, (offset, terms)) = (slot.operand(0), slot.gep_offset(module)?);
    let is_vtable = table.op() == Op::Load && table.operand(0) == address.operand(0);
    (is_vtable && terms.is_empty() && offset < 0).then_some(offset)
}

/// A call that is made only where an object's table has a certain function.
pub struct Method {
    pub object: Value,
    function: Function,
    /// The offset of the table's address in the object, and of the slot in the table.
    table: i64,
    slot: i64,
}

impl Method {
    pub fn called_by(call: Value, module: Module) -> Option<Self> {
        let [from] = call.block().predecessors()[..] else { return None };
        let is_equal = |test: &Value| test.integer_test() == Some(IntTest::LLVMIntEQ);
        let test = from.condition().filter(|test| is_equal(test) && from.successors()[0] == call.block())?;
        let loaded_from = |load: Value| {
            let address = (load.op() == Op::Load).then(|| load.operand(0))?;
            if address.op() != Op::Gep {
                return Some((address, 0));
            }
            address
                .gep_offset(module)
                .filter(|(_, terms)| terms.is_empty())
                .map(|(bytes, _)| (address.operand(0), bytes))
        };
        let (function, (methods, slot)) = (test.operand(1).as_function()?, loaded_from(test.operand(0))?);
        loaded_from(methods).map(|(object, table)| Self { object, function, table, slot })
    }
}

impl Analysis {
    pub fn finds_virtual_base(&self, address: Value) -> bool {
        address.is_instruction() && vtable_slot(address, self.program.module).is_some()
    }
}

/// The integers among the words of a constant, with their offsets.
fn integers(module: Module, constant: Value, offset: u64, found: &mut Vec<(u64, i64)>) {
    if constant.ty().is_aggregate() {
        for index in 0..constant.ty().member_count() {
            let at = offset + module.member_offset(constant.ty(), index);
            if let Some(member) = constant.element(index) {
                integers(module, member, at, found);
            }
        }
    } else {
        let bits = if constant.op() == Op::IntToPtr { constant.operand(0) } else { constant };
        found.extend(bits.as_integer().or(bits.is_zero().then_some(0)).map(|number| (offset, number)));
    }
}

impl Solver<'_> {
    /// The contents of a table of methods, if that is what the object is.
    fn vtable(&self, object: ObjectId) -> Option<Value> {
        let Origin::Global(global) = self.facts.origin(object) else { return None };
        global.initializer().filter(|_| ["_ZTV", "_ZTC"].iter().any(|prefix| global.name().starts_with(prefix)))
    }

    /// Gives a method only the objects that may have it, and not those of its sister classes.
    pub fn pass_receivers(&mut self, method: &Method, parameter: Value) {
        let word =
            |solver: &Self, at: Offsets, offset| Span { at: at.plus(Offsets::exactly(offset)), size: solver.word() };
        for (object, at) in self.read(method.object).iter() {
            let tables = self.cells(object, word(self, at, method.table));
            let may_have = |(table, within): (ObjectId, Offsets)| {
                let known = &self.facts.objects[table];
                let is_fixed = matches!(known.origin, Origin::Global(global) if global.is_read_only_global() && global.initializer().is_some());
                let mut held =
                    known.cells.overlapping(word(self, within, method.slot)).flat_map(|cell| cell.fact.objects());
                !is_fixed || held.any(|held| self.facts.origin(held) == Origin::Function(method.function))
            };
            if !self.facts.origin(object).is_own() || tables.iter().flat_map(|(_, tables)| tables.iter()).any(may_have)
            {
                self.add(parameter, &Targets::one(object, at));
            }
        }
    }

    pub fn visit_virtual_offset(&mut self, address: Value) {
        let module = self.program.module;
        let slot = Offsets::exactly(vtable_slot(address, module).expect("the caller has matched it"));
        let mut found = Targets::default();
        for (object, at) in self.read(address.operand(0)).iter() {
            let cells = self.cells(object, Span { at, size: self.word() });
            let mut moves = Vec::from_iter((!self.facts.origin(object).is_own()).then_some(Offsets::ANY));
            for (table, within) in cells.iter().flat_map(|(_, tables)| tables.iter()) {
                let mut words = Vec::new();
                match self.vtable(table) {
                    Some(contents) => integers(module, contents, 0, &mut words),
                    None => moves.push(Offsets::ANY),
                }
                words.retain(|&(offset, _)| within.plus(slot).covers(Offsets::exactly(offset as i64)));
                moves.extend(words.into_iter().map(|(_, number)| Offsets::exactly(number)));
            }
            for by in moves {
                found.absorb(&Targets::one(object, at.plus(by)));
            }
        }
        self.add(address, &found);
    }
}
