//! Reads addresses and the branches that bound them as affine forms in the counters of threads, blocks and loops.
//!
//! A form equals its value modulo 2^32. The test at the kernel's start sees to it that nothing is large enough to wrap.

use std::cell::{Cell, RefCell};

use indexmap::IndexSet;

use super::Subject;
use super::memory::Memory;
use super::polynomial::{Affine, Counter, Polynomial};
use super::stand_ins::register_of;
use crate::ir::{Block, IntTest, Op, Value};
use crate::model::limits::MOST_AFFINE_STEPS;
use crate::prepare::LoopId;

/// A number that is the same in every thread, and known when the kernel starts.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Size {
    Register(String),
    Value(Value),
}

/// Says that `form` is below `limit`.
#[derive(Clone, PartialEq)]
pub struct Bound {
    pub form: Affine,
    pub limit: Polynomial,
    /// A loop whose first iteration may be past the limit.
    pub except_first_of: Option<LoopId>,
}

/// What the branches on the way to a block have found.
#[derive(Default)]
pub struct Guards {
    pub bounds: Vec<Bound>,
    /// Counters that have one value.
    pub fixed: Vec<(Counter, Polynomial)>,
}

pub struct Forms<'a> {
    subject: &'a Subject<'a>,
    memory: &'a Memory<'a>,
    /// Polynomials name these by number.
    pub sizes: RefCell<IndexSet<Size>>,
    steps_left: Cell<u32>,
}

/// An address, as bytes from a parameter.
pub struct Address {
    pub parameter: usize,
    pub bytes: Affine,
    /// The fewest bytes that an index counts.
    pub unit: u64,
}

impl<'a> Forms<'a> {
    pub fn new(subject: &'a Subject, memory: &'a Memory) -> Self {
        Self { subject, memory, sizes: RefCell::default(), steps_left: Cell::new(0) }
    }

    fn step(&self) -> Option<()> {
        self.steps_left.set(self.steps_left.get().checked_sub(1)?);
        Some(())
    }

    fn size(&self, size: Size) -> Option<Affine> {
        Polynomial::of([(vec![self.sizes.borrow_mut().insert_full(size).0], 1)]).map(Affine::constant)
    }

    /// Whether a value can be computed when the kernel starts.
    fn is_known_early(&self, value: Value) -> bool {
        let from_operands = || self.step().is_some() && value.operands().all(|operand| self.is_known_early(operand));
        match value.op() {
            _ if value.is_argument() || value.as_integer().is_some() => true,
            Op::Call => register_of(value).is_some_and(|name| name.starts_with("ntid.") || name.starts_with("nctaid.")),
            Op::Add | Op::Sub | Op::Mul | Op::SDiv | Op::UDiv | Op::SRem | Op::URem | Op::And | Op::Or => {
                from_operands()
            }
            Op::Shl | Op::LShr | Op::AShr | Op::SExt | Op::ZExt | Op::Trunc | Op::ICmp | Op::Select => from_operands(),
            Op::Load => self.is_field_of_parameter(value),
            _ => false,
        }
    }

    fn is_field_of_parameter(&self, load: Value) -> bool {
        let mut address = load.operand(0);
        while address.op() == Op::Gep && address.operands().skip(1).all(|index| index.as_integer().is_some()) {
            address = address.operand(0);
        }
        let original = self.subject.interface.original;
        address.as_parameter().is_some_and(|(_, at)| original.parameter_has(at, "byval"))
            && self
                .memory
                .read_by(load)
                .is_some_and(|read| self.memory.writes().all(|write| !self.memory.may_alias(read, write)))
    }

    fn of_integer(&self, value: Value) -> Option<Affine> {
        if let Some(number) = value.as_integer() {
            return Polynomial::number(number).map(Affine::constant);
        }
        self.step()?;
        let is_wide = !value.ty().is_vector() && value.ty().integer_bits() >= Some(32);
        let expanded = if is_wide && value.is_instruction() { self.expanded(value) } else { None };
        expanded.or_else(|| (is_wide && self.is_known_early(value)).then(|| self.size(Size::Value(value)))?)
    }

    fn expanded(&self, value: Value) -> Option<Affine> {
        let operand = |index| self.of_integer(value.operand(index));
        let constant = || value.operand(1).as_integer();
        match value.op() {
            Op::SExt | Op::ZExt | Op::Trunc => operand(0),
            Op::And if constant() == Some(u32::MAX.into()) => operand(0),
            Op::Add => operand(0)?.plus(&operand(1)?),
            Op::Or if value.is_disjoint() || self.has_room(value) => operand(0)?.plus(&operand(1)?),
            Op::Sub => operand(0)?.plus(&operand(1)?.scaled(-1)?),
            Op::Xor if constant() == Some(-1) => operand(1)?.plus(&operand(0)?.scaled(-1)?),
            Op::Shl => operand(0)?.scaled(1 << constant().filter(|bits| (0..31).contains(bits))?),
            Op::Mul => {
                let (left, right) = (operand(0)?, operand(1)?);
                right.as_constant().map_or_else(|| right.times(left.as_constant()?), |factor| left.times(factor))
            }
            Op::Phi if self.subject.cfg().loop_headed_by(value.block()).is_none() => {
                let first = operand(0)?;
                (1..value.operand_count()).all(|index| operand(index).as_ref() == Some(&first)).then_some(first)
            }
            Op::Phi => self.induction(value).and_then(|(first, growth)| self.of_integer(first)?.plus(&growth)),
            Op::Call => {
                let name = register_of(value)?;
                let names = |at: usize| {
                    Counter::OF_LAUNCH
                        .into_iter()
                        .find(|counter| counter.registers().is_some_and(|both| both[at] == name))
                };
                names(0).map(Affine::counter).or_else(|| names(1).and_then(|_| self.size(Size::Register(name.clone()))))
            }
            _ => None,
        }
    }

    /// Whether an `or` only sets bits that are zero.
    fn has_room(&self, or: Value) -> bool {
        let facts = |index| self.subject.cfg().analyses.integer_facts(or.operand(index));
        [(facts(0), facts(1)), (facts(1), facts(0))].into_iter().any(|(upper, lower)| {
            let unit = (lower.high.clamp(0, 1 << 40) as u64 + 1).next_power_of_two() as i64;
            lower.low >= 0 && upper.multiple % unit == 0 && upper.remainder % unit == 0
        })
    }

    /// The first value of a phi that grows evenly, and what it has grown by.
    fn induction(&self, phi: Value) -> Option<(Value, Affine)> {
        let (cfg, &(step, _)) = (self.subject.cfg(), self.subject.steps.get(&phi)?);
        let id = cfg.loop_headed_by(phi.block())?;
        let growth = Affine::counter(Counter::Iteration(id)).times(self.of_integer(step)?.as_constant()?)?;
        Some((phi.incoming_from(cfg.loops[id].preheader), growth))
    }

    fn of_index(&self, value: Value) -> Option<Affine> {
        self.steps_left.set(MOST_AFFINE_STEPS);
        self.of_integer(value)
    }

    pub fn of_address(&self, mut pointer: Value) -> Option<Address> {
        let (mut bytes, mut unit) = (Affine::default(), 8);
        while !pointer.is_argument() {
            self.steps_left.set(MOST_AFFINE_STEPS);
            match pointer.op() {
                Op::AddrSpaceCast => pointer = pointer.operand(0),
                Op::Phi => {
                    let (first, growth) = self.induction(pointer)?;
                    (pointer, bytes) = (first, bytes.plus(&growth)?);
                }
                Op::Gep => {
                    let (constant, terms) = pointer.gep_offset(self.subject.analysis.program.module)?;
                    bytes.constant = bytes.constant.plus(&Polynomial::number(constant)?)?;
                    for (index, scale) in terms {
                        bytes = bytes.plus(&self.of_index(index)?.scaled(scale)?)?;
                        unit = unit.min(scale.unsigned_abs());
                    }
                    pointer = pointer.operand(0);
                }
                _ => return None,
            }
        }
        Some(Address { parameter: pointer.as_parameter()?.1, bytes, unit })
    }

    pub fn guards_of(&self, block: Block) -> Guards {
        let (cfg, mut guards) = (self.subject.cfg(), Guards::default());
        for fork in cfg.analyses.dominators(block) {
            for to in fork.successors().into_iter().filter(|&to| cfg.analyses.edge_dominates(fork, to, block)) {
                for (test, sides) in tests_on_edge(fork, to) {
                    self.add_guard(&mut guards, test, sides);
                }
            }
        }
        for id in cfg.nest(cfg.loop_of(block)) {
            for (test, sides) in tests_on_edge(cfg.loops[id].latch, cfg.loops[id].header) {
                let bound = self.bound_by_latch(id, test, sides, &guards.bounds);
                guards.bounds.extend(bound);
            }
        }
        guards
    }

    fn add_guard(&self, guards: &mut Guards, test: IntTest, sides: [Value; 2]) -> Option<()> {
        if test != IntTest::LLVMIntEQ {
            guards.bounds.push(self.bound(test, sides)?);
            return Some(());
        }
        let (form, value) = (self.of_index(sides[0])?, self.of_index(sides[1])?);
        let counter = Counter::OF_LAUNCH.into_iter().find(|&counter| form == Affine::counter(counter))?;
        guards.fixed.push((counter, value.as_constant()?.clone()));
        Some(())
    }

    fn bound(&self, test: IntTest, [left, right]: [Value; 2]) -> Option<Bound> {
        use IntTest::*;
        let (lesser, greater, slack) = match test {
            LLVMIntSLT | LLVMIntULT => (left, right, 0),
            LLVMIntSLE | LLVMIntULE => (left, right, 1),
            LLVMIntSGT | LLVMIntUGT => (right, left, 0),
            LLVMIntSGE | LLVMIntUGE => (right, left, 1),
            LLVMIntEQ | LLVMIntNE => return None,
        };
        let limit = self.of_index(greater)?.as_constant()?.plus(&Polynomial::number(slack)?)?;
        Some(Bound { form: self.of_index(lesser)?, limit, except_first_of: None })
    }

    /// What the test that lets a loop go on says of the iteration that follows it.
    fn bound_by_latch(&self, id: LoopId, test: IntTest, sides: [Value; 2], known: &[Bound]) -> Option<Bound> {
        // If nothing else ends the loop, a counter that passed its end would run through all its values.
        let shape = &self.subject.cfg().loops[id];
        let is_only_exit = shape.ends_at_latch() && shape.latch.condition()?.integer_test().is_some();
        let test = if test == IntTest::LLVMIntNE && is_only_exit { IntTest::LLVMIntULT } else { test };
        let mut bound = self.bound(test, sides)?;
        let step = bound.form.terms.get(&Counter::Iteration(id))?;
        bound.form = bound.form.plus(&Affine::constant(step.clone()).scaled(-1)?)?;
        let mut first = bound.clone();
        first.form.terms.remove(&Counter::Iteration(id));
        Some(Bound { except_first_of: (!known.contains(&first)).then_some(id), ..bound })
    }
}

/// The comparisons that hold where a branch is taken.
fn tests_on_edge(from: Block, to: Block) -> Vec<(IntTest, [Value; 2])> {
    use IntTest::*;
    const OPPOSITES: [[IntTest; 2]; 5] = [
        [LLVMIntEQ, LLVMIntNE],
        [LLVMIntSLT, LLVMIntSGE],
        [LLVMIntSGT, LLVMIntSLE],
        [LLVMIntULT, LLVMIntUGE],
        [LLVMIntUGT, LLVMIntULE],
    ];
    let successors = from.successors();
    let mut pending = Vec::from_iter(from.condition().filter(|_| successors[0] != successors[1]));
    let (holds, mut tests, mut next) = (successors[0] == to, Vec::new(), 0);
    while let Some(&condition) = pending.get(next).filter(|_| next < MOST_AFFINE_STEPS as usize) {
        next += 1;
        let settles = |arm: u32| condition.operand(arm).as_integer().is_some_and(|bit| (bit != 0) != holds);
        match (condition.op(), holds) {
            (Op::And, true) | (Op::Or, false) => pending.extend(condition.operands()),
            (Op::Select, true) if settles(2) => pending.extend([0, 1].map(|at| condition.operand(at))),
            (Op::Select, false) if settles(1) => pending.extend([0, 2].map(|at| condition.operand(at))),
            _ => {}
        }
        if let Some(test) = condition.integer_test() {
            let pair = OPPOSITES.into_iter().find(|pair| pair.contains(&test)).expect("every test is listed");
            tests.push((pair[usize::from((pair[0] == test) != holds)], [condition.operand(0), condition.operand(1)]));
        }
    }
    tests
}
