//! The tests, at the start of a kernel, that its launch gives each thread addresses of its own.
//!
//! All arithmetic is in 64 bits. A test fails if a size, a count or a stride is too large for that to be exact.

use super::Emitter;
use crate::device::affine::{Bound, Size};
use crate::device::layout::{Digit, Layout, Part, Pattern};
use crate::device::polynomial::{Counter, Polynomial};
use crate::ir::IntTest::{LLVMIntEQ, LLVMIntSGT, LLVMIntULE};
use crate::ir::{Op, Value};

/// What an `int` stays below.
const INDICES: u64 = 1 << 31;
/// Stands for any reach that is too long.
const TOO_FAR: u64 = 1 << 36;

/// A digit or a part of one, in this launch.
#[derive(Clone, Copy)]
struct Measured {
    /// Never negative.
    stride: Value,
    count: Value,
    is_owner: bool,
}

/// Computes numbers of the launch, and gathers the conditions under which they are right.
pub(super) struct LaunchTest<'a> {
    emitter: &'a Emitter<'a>,
    holds: Value,
}

impl Emitter<'_> {
    pub(super) fn test_ownership(&mut self) {
        for (all, takes) in [(&self.ownership.adds, false), (&self.ownership.takes, true)] {
            for (&object, patterns) in all {
                let holds = patterns.as_ref().and_then(|patterns| self.owns(patterns, takes));
                self.is_owned.extend(holds.map(|holds| ((object, takes), holds)));
            }
        }
    }

    /// Two parameters may be given overlapping shadows, even if the kernel only reads them as `restrict`.
    fn owns(&self, patterns: &[Pattern], takes: bool) -> Option<Value> {
        let (layout, mut test) = (self.ownership.among_threads(patterns)?, LaunchTest::new(self));
        let rivals: Vec<_> =
            self.ownership.adds.values().filter(|_| !takes).map(Option::as_ref).collect::<Option<_>>()?;
        test.tells_owners_apart(&layout);
        for others in rivals.into_iter().filter(|others| others[0].parameter != patterns[0].parameter) {
            let in_step = self.ownership.among_threads(&[patterns, others].concat());
            test.never_meet([patterns, others], &self.shadows, in_step.as_ref());
        }
        Some(test.holds)
    }

    /// Whether the stores of loops may wait for the reverse of their iterations.
    pub(super) fn may_postpone(&self) -> Value {
        let arrays: Vec<_> =
            self.subject.function().parameters().iter().map(|parameter| self.fixed[parameter]).collect();
        let mut test = LaunchTest::new(self);
        for separation in &self.plan.postponed.separations {
            let sides = separation.patterns.each_ref().map(std::slice::from_ref);
            test.never_meet(sides, &arrays, separation.in_step.as_ref());
        }
        test.holds
    }

    /// Blocks cannot wait for one another, so none could know whether it has won.
    pub(super) fn require_whole_extrema(&mut self, places: &[String]) {
        for ((_, layout), place) in self.ownership.extrema.iter().zip(places) {
            let (mut alone, mut apart) = (LaunchTest::new(self), LaunchTest::new(self));
            alone.have_one_value(&Counter::OF_LAUNCH[3..]);
            match layout {
                Some(layout) => apart.tells_owners_apart(layout),
                None => apart.require(self.flag(false)),
            }
            let holds = self.builder.binary(Op::Or, alone.holds, apart.holds);
            let cause = "several blocks may share this atomic maximum or minimum, and none can know whether it wins";
            self.stop_unless(
                holds,
                &format!("{place}{cause}; give each block its own, and combine them in a second kernel"),
            );
        }
    }
}

impl<'a> LaunchTest<'a> {
    pub(super) fn new(emitter: &'a Emitter<'a>) -> Self {
        Self { emitter, holds: emitter.flag(true) }
    }

    fn word(&self, number: u64) -> Value {
        self.emitter.module.word(number)
    }

    fn binary(&self, op: Op, left: Value, right: Value) -> Value {
        self.emitter.builder.binary(op, left, right)
    }

    fn pick(&self, name: &str, first: Value, second: Value) -> Value {
        self.emitter.builder.apply(name, &[first, second])
    }

    fn is_at_most(&self, first: Value, second: Value) -> Value {
        self.emitter.builder.compare(LLVMIntULE, first, second)
    }

    fn require(&mut self, condition: Value) {
        self.holds = self.binary(Op::And, self.holds, condition);
    }

    fn below(&mut self, value: Value, limit: u64) -> Value {
        self.require(self.emitter.is_below(value, limit));
        value
    }

    /// Computes here what the kernel may only compute later, or not at all.
    fn early(&mut self, value: Value) -> Value {
        if !value.is_instruction() {
            return self.emitter.fixed.get(&value).copied().unwrap_or(value);
        }
        let builder = &self.emitter.builder;
        let mut operands: Vec<_> = value.operands().map(|operand| self.early(operand)).collect();
        if matches!(value.op(), Op::SDiv | Op::UDiv | Op::SRem | Op::URem) {
            self.require(builder.compare(LLVMIntSGT, operands[1], value.ty().zero()));
            operands[1] = self.pick("smax", operands[1], value.ty().integer(1));
        }
        let copy = builder.copy_with(value, &operands);
        copy.drop_poison_flags();
        if value.ty().is_pointer() { copy } else { builder.freeze(copy) }
    }

    fn size(&mut self, number: usize) -> Value {
        let size = self.emitter.ownership.forms.sizes.borrow()[number].clone();
        let value = match size {
            Size::Register(name) => self.emitter.register(&name),
            Size::Value(value) => self.emitter.builder.resize_signed(self.early(value), self.word(0).ty()),
        };
        self.below(value, INDICES)
    }

    pub(super) fn evaluate(&mut self, polynomial: &Polynomial) -> Value {
        let mut sum = self.word(0);
        for (sizes, &coefficient) in &polynomial.0 {
            let mut product = self.word(1);
            for &size in sizes {
                let size = self.size(size);
                product = self.below(self.binary(Op::Mul, product, size), INDICES);
            }
            sum = self.binary(Op::Add, sum, self.binary(Op::Mul, product, self.word(coefficient as u64)));
        }
        sum
    }

    fn magnitude(&mut self, stride: &Polynomial) -> Value {
        let signed = self.evaluate(stride);
        self.below(self.pick("smax", signed, self.binary(Op::Sub, self.word(0), signed)), 2 * INDICES)
    }

    /// How far a digit's last value is from its first.
    fn reach(&self, digit: &Measured) -> Value {
        self.pick("umin", self.binary(Op::Mul, digit.stride, self.emitter.plus(digit.count, -1)), self.word(TOO_FAR))
    }

    fn span<'b>(&self, digits: impl IntoIterator<Item = &'b Measured>, size: u64) -> Value {
        digits.into_iter().fold(self.word(size), |sum, digit| self.binary(Op::Add, sum, self.reach(digit)))
    }

    /// How many values a bound leaves to the counters in its form.
    fn room(&mut self, bound: &Bound) -> Value {
        let [limit, start] = [&bound.limit, &bound.form.constant].map(|side| self.evaluate(side));
        let limit = self.below(limit, INDICES);
        self.below(self.pick("smax", self.binary(Op::Sub, limit, start), self.word(1)), INDICES)
    }

    /// A bound holds for a form only if the form's value has not wrapped, in any thread.
    fn cannot_wrap(&mut self, bound: &Bound) {
        let mut most = self.evaluate(&bound.form.constant);
        for (counter, stride) in &bound.form.terms {
            let stride = self.evaluate(stride);
            let stride = self.below(stride, INDICES);
            let last = counter
                .registers()
                .map_or(self.word(1), |[_, count]| self.emitter.plus(self.emitter.register(&count), -1));
            most =
                self.binary(Op::Add, most, self.pick("umin", self.binary(Op::Mul, stride, last), self.word(TOO_FAR)));
        }
        self.below(self.pick("smax", most, self.word(0)), INDICES);
    }

    fn part(&mut self, part: &Part, owners: &[Counter]) -> Measured {
        let most = self.word(part.most.map_or(INDICES, u64::from).min(INDICES));
        let mut count = part.counter.registers().map_or(most, |[_, count]| self.emitter.register(&count));
        for bound in &part.bounds {
            self.cannot_wrap(bound);
            let (room, step) = (self.room(bound), self.evaluate(&bound.form.terms[&part.counter]));
            self.require(self.emitter.builder.is_nonzero(step));
            let steps = self.binary(Op::UDiv, self.emitter.plus(room, -1), self.pick("umax", step, self.word(1)));
            count = self.pick("umin", count, self.emitter.plus(steps, 1));
        }
        Measured { stride: self.evaluate(&part.stride), count, is_owner: owners.contains(&part.counter) }
    }

    /// A digit, and its parts.
    fn digit(&mut self, digit: &Digit, owners: &[Counter]) -> (Measured, Vec<Measured>) {
        let parts: Vec<_> = digit.parts.iter().map(|part| self.part(part, owners)).collect();
        let mut count = self.span(&parts, 1);
        if let Some(bound) = &digit.bound {
            self.cannot_wrap(bound);
            let mut room = self.room(bound);
            if let Some(counter) = bound.except_first_of.map(Counter::Iteration) {
                let others = parts.iter().zip(&digit.parts).filter(|(_, part)| part.counter != counter);
                room = self.pick("umax", room, self.span(others.map(|(measured, _)| measured), 1));
            }
            count = self.pick("umin", count, room);
        }
        let count = self.below(count, INDICES);
        (Measured { stride: self.magnitude(&digit.stride), count, is_owner: digit.tells(owners) }, parts)
    }

    fn widest(&self, first: Measured, second: Measured) -> Measured {
        Measured { count: self.pick("umax", first.count, second.count), ..first }
    }

    /// Each digit's stride is past the reach of the lesser ones, unless it is below every owner's.
    fn are_mixed_radix(&mut self, digits: &[Measured], size: u64) {
        let builder = &self.emitter.builder;
        for (index, digit) in digits.iter().enumerate() {
            let (mut reach, mut matters) = (self.word(size), self.emitter.flag(digit.is_owner));
            for other in digits[..index].iter().chain(&digits[index + 1..]) {
                let is_lesser = self.is_at_most(other.stride, digit.stride);
                reach = self.binary(Op::Add, reach, builder.select(is_lesser, self.reach(other), self.word(0)));
                if other.is_owner {
                    let varies = self.is_at_most(self.word(2), other.count);
                    matters = self.binary(Op::Or, matters, self.binary(Op::And, is_lesser, varies));
                }
            }
            let is_clear =
                self.binary(Op::Or, self.emitter.is_below(digit.count, 2), self.is_at_most(reach, digit.stride));
            self.require(self.binary(Op::Or, is_clear, builder.not(matters)));
        }
    }

    fn have_one_value(&mut self, counters: &[Counter]) {
        for [_, count] in counters.iter().filter_map(|counter| counter.registers()) {
            self.below(self.emitter.register(&count), 2);
        }
    }

    fn tells_owners_apart(&mut self, layout: &Layout) {
        self.have_one_value(&layout.absent);
        let mut digits = Vec::new();
        for like in &layout.digits {
            let (mut digit, mut parts) = self.digit(&like[0], &layout.owners);
            for other in &like[1..] {
                let (other, its_parts) = self.digit(other, &layout.owners);
                digit = self.widest(digit, other);
                parts = parts.into_iter().zip(its_parts).map(|(own, its)| self.widest(own, its)).collect();
            }
            if digit.is_owner {
                self.are_mixed_radix(&parts, 1);
            }
            digits.push(digit);
        }
        for (stride, count) in &layout.spreads {
            digits.push(Measured { stride: self.magnitude(stride), count: self.word(*count), is_owner: false });
        }
        self.are_mixed_radix(&digits, layout.size);
        self.below(self.span(&digits, layout.size), INDICES * layout.unit);
    }

    /// The first address that the patterns may use from `array`, and the one after the last.
    fn extent(&mut self, patterns: &[Pattern], array: Value) -> [Value; 2] {
        let (builder, zero) = (&self.emitter.builder, self.word(0));
        let mut ends = Vec::new();
        for pattern in patterns {
            let mut low = self.evaluate(&pattern.offset.constant);
            let digits: Vec<_> = pattern.digits.iter().map(|digit| self.digit(digit, &[]).0).collect();
            for (digit, measured) in pattern.digits.iter().zip(&digits) {
                let descends = builder.compare(LLVMIntSGT, zero, self.evaluate(&digit.stride));
                low = self.binary(Op::Sub, low, builder.select(descends, self.reach(measured), zero));
            }
            let span = self.below(self.span(&digits, pattern.size), INDICES * pattern.unit);
            ends.push([low, self.binary(Op::Add, low, span)]);
        }
        let hull = ends.into_iter().reduce(|a, b| [self.pick("smin", a[0], b[0]), self.pick("smax", a[1], b[1])]);
        let start = builder.cast(Op::PtrToInt, array, zero.ty());
        hull.expect("there is a pattern").map(|bytes| self.binary(Op::Add, start, bytes))
    }

    /// Requires that two sets of accesses are apart, or else to one array in which `in_step` tells their owners.
    fn never_meet(&mut self, sides: [&[Pattern]; 2], arrays: &[Value], in_step: Option<&Layout>) {
        let (emitter, parameters) = (self.emitter, sides.map(|patterns| patterns[0].parameter));
        // Such a struct is a copy, and to ask for its address would make the code generator copy it again.
        let is_copy =
            |&at: &usize| arrays[at].as_parameter().is_some_and(|(function, at)| function.parameter_has(at, "byval"));
        if parameters[0] != parameters[1] && parameters.iter().any(is_copy) {
            return;
        }
        let [first, second] = parameters.map(|at| emitter.generic(arrays[at]));
        let (mut apart, mut same) = (Self::new(emitter), Self::new(emitter));
        let (a, b) = (apart.extent(sides[0], first), apart.extent(sides[1], second));
        apart.require(self.binary(Op::Or, self.is_at_most(a[1], b[0]), self.is_at_most(b[1], a[0])));
        same.require(emitter.builder.compare(LLVMIntEQ, first, second));
        match in_step {
            Some(layout) => same.tells_owners_apart(layout),
            None => same.require(emitter.flag(false)),
        }
        self.require(self.binary(Op::Or, apart.holds, same.holds));
    }
}
