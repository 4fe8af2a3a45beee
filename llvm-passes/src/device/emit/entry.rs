//! The start and the end of the gradient: its parameters, its variables, and the checks on its launch.

use super::forward::Pass;
use super::{Emitter, Purpose};
use crate::device::ownership::{Bound, Pattern, Sharing, is_owned};
use crate::ir::{Builder, IntTest, Op, Value};
use crate::linear::Slot;
use crate::prepare::passed_in_memory;

/// An array of floats that is shorter than this has indices that cannot wrap in 32 bits.
const LONGEST_OWNED_BYTES: u64 = 1 << 33;
const LARGEST_BOUND: u64 = 1 << 40;

impl Emitter<'_> {
    pub(super) fn run(mut self) {
        let (subject, linear) = (self.subject, self.subject.linear());
        let (mut arguments, seed) = subject.interface.arguments(&self.builder, self.function);
        let (own, null) = (subject.interface.request.activities.len(), self.module.pointer().zero());
        arguments.splice(own..own, subject.stand_ins.shared.keys().map(|_| (null, None)));
        self.fixed.extend(subject.function().parameters().into_iter().zip(arguments.iter().map(|argument| argument.0)));
        let shadows: Vec<_> = arguments.iter().map(|argument| argument.1.unwrap_or(argument.0)).collect();
        let extras = [null, null].into_iter().chain(linear.shadowed_parameters.iter().map(|&at| shadows[at]));
        self.fixed.extend(linear.extras.iter().copied().zip(extras));
        self.check_launch(&shadows);
        self.shadows = shadows;
        self.prefetch_shadows(None);
        self.make_variables();

        self.forward(None, Pass::First);
        for &slot in &linear.result_slots {
            seed.into_iter().for_each(|seed| self.add(slot, seed));
        }
        if subject.is_active() {
            self.reverse(None);
        }
        for &(at, slot) in &linear.parameter_slots {
            arguments[at].1.into_iter().for_each(|output| self.return_adjoint(slot, output));
        }
        if !self.plan.postponed.stores.is_empty() {
            let has_met = self.read(Purpose::HasMetBarrier, self.module.integer(1));
            // Other threads of the block may still be reading what the stores replace.
            self.when(Some(has_met), |this| this.barrier());
            self.postponed_stores(None);
        }
        let result = match subject.interface.original.signature().result() {
            ty if passed_in_memory(ty) => Some(self.builder.load(ty, arguments[arguments.len() - 1].0)),
            _ => subject.analysis.program.bodies[0].result().map(|result| self.value(result)),
        };
        self.builder.finish(result);
    }

    fn return_adjoint(&mut self, slot: Slot, output: Value) {
        let sharing = if self.subject.is_kernel() { Sharing::Uniform } else { Sharing::Unknown };
        let adjoint = self.take(slot);
        self.add_to_memory(output, slot.shape, adjoint, self.number(sharing as usize));
    }

    fn make_variables(&mut self) {
        let mut has_shared_shadow = false;
        for at in self.subject.function().instructions().into_iter().filter(|at| at.op() == Op::Alloca) {
            if let Some(&variable) = self.subject.stand_ins.shared.get(&at) {
                self.fixed.insert(at, self.generic(variable));
                // The linear form makes a variable's shadow just after it, and then clears that.
                let is_added = |next: &Value| next.op() == Op::Alloca && !self.subject.previous.contains_key(next);
                if let Some(shadow) = at.next().filter(is_added) {
                    let words = self.module.size(variable.content_type()).div_ceil(4);
                    let shared = self
                        .module
                        .add_shared_variable(self.module.integer(32).array(words), variable.alignment().max(8));
                    self.fixed.insert(shadow, self.generic(shared));
                    self.call("clear_shared", &[self.generic(shared), self.number(words as usize)]);
                    shadow.next().expect("the shadow is cleared").erase();
                    has_shared_shadow = true;
                }
            } else if !self.fixed.contains_key(&at) && at.block() == self.subject.function().entry() {
                self.fixed.insert(at, Builder::before(self.start).copy(at, |_, operand| operand));
            }
        }
        if has_shared_shadow {
            self.barrier();
        }
    }

    pub(super) fn register(&self, name: &str) -> Value {
        self.builder.resize_unsigned(self.intrinsic(&format!("read.ptx.sreg.{name}"), &[]), self.module.integer(64))
    }

    fn threads(&self, axis: char) -> Value {
        self.builder.binary(Op::Mul, self.register(&format!("ntid.{axis}")), self.register(&format!("nctaid.{axis}")))
    }

    fn extreme(&self, name: &str, first: Value, second: Value) -> Value {
        self.builder.call(self.module.intrinsic(name, &[first.ty()]), &[first, second])
    }

    fn both(&self, first: Value, second: Value) -> Value {
        self.builder.binary(Op::And, first, second)
    }

    /// How many values the index of a pattern may take.
    fn count(&mut self, pattern: &Pattern) -> Option<Value> {
        let word = self.module.integer(64);
        let mut count = self.module.word(1);
        for &bound in pattern.bounds.as_ref()? {
            let limit = match bound {
                Bound::Threads => self.threads('x'),
                Bound::Value(limit, is_signed) => {
                    let limit = self.value(limit);
                    let signed = || self.extreme("llvm.smax", self.builder.resize_signed(limit, word), word.zero());
                    if is_signed { signed() } else { self.builder.resize_unsigned(limit, word) }
                }
            };
            count = self.extreme("llvm.umax", count, self.extreme("llvm.umin", limit, self.module.word(LARGEST_BOUND)));
        }
        Some(count)
    }

    /// The first address that the patterns may use from `array`, and the one after the last.
    fn extent(&mut self, patterns: &[Pattern], array: Value) -> Option<[Value; 2]> {
        let start = self.builder.cast(Op::PtrToInt, array, self.module.integer(64));
        let mut ends = Vec::new();
        for pattern in patterns {
            let count = self.count(pattern)?;
            let last = self.builder.binary(Op::Mul, self.plus(count, -1), self.module.word(pattern.scale as u64));
            ends.push(self.plus(last, pattern.offset + pattern.size));
        }
        let end = ends.into_iter().reduce(|a, b| self.extreme("llvm.smax", a, b))?;
        let low = patterns.iter().map(|pattern| pattern.offset).min()?;
        Some([self.plus(start, low), self.builder.binary(Op::Add, start, end)])
    }

    /// Whether two sets of accesses cannot meet, or with `allows_same` are to one array.
    fn are_apart(&mut self, sides: [&[Pattern]; 2], arrays: &[Value], allows_same: bool) -> Option<Value> {
        let [first, second] = sides.map(|patterns| self.generic(arrays[patterns[0].parameter]));
        let (a, b) = (self.extent(sides[0], first)?, self.extent(sides[1], second)?);
        let [below, above] =
            [(a, b), (b, a)].map(|(low, high)| self.builder.compare(IntTest::LLVMIntULE, low[1], high[0]));
        let is_same = self.both(self.flag(allows_same), self.builder.compare(IntTest::LLVMIntEQ, first, second));
        Some(self.builder.binary(Op::Or, is_same, self.builder.binary(Op::Or, below, above)))
    }

    /// Whether this launch gives each thread its own indices, which do not wrap.
    fn is_linear(&mut self, patterns: &[Pattern]) -> Option<Value> {
        let is_flat = self.both(self.is_below(self.threads('y'), 2), self.is_below(self.threads('z'), 2));
        let mut holds = self.both(is_flat, self.is_below(self.threads('x'), 1 << 31));
        for pattern in patterns {
            let count = self.count(pattern)?;
            holds = self.both(holds, self.is_below(count, LONGEST_OWNED_BYTES / pattern.scale.max(4) as u64));
        }
        Some(holds)
    }

    /// Two parameters may be given overlapping shadows, even if the kernel only reads them as `restrict`.
    fn owns_adds(&mut self, patterns: &[Pattern], shadows: &[Value]) -> Option<Value> {
        let mut holds = self.is_linear(patterns)?;
        for others in self.ownership.adds.values() {
            let others = others.as_ref()?;
            if others[0].parameter != patterns[0].parameter {
                let are_alike = is_owned(&[patterns, others].concat());
                let are_apart = self.are_apart([patterns, others], shadows, are_alike)?;
                holds = self.both(holds, are_apart);
            }
        }
        Some(holds)
    }

    fn check_launch(&mut self, shadows: &[Value]) {
        for (all, takes) in [(&self.ownership.adds, false), (&self.ownership.takes, true)] {
            for (&object, patterns) in all {
                let Some(patterns) = patterns.as_ref().filter(|patterns| is_owned(patterns)) else { continue };
                let holds = if takes { self.is_linear(patterns) } else { self.owns_adds(patterns, shadows) };
                self.is_owned.extend(holds.map(|holds| ((object, takes), holds)));
            }
        }
        let arrays: Vec<_> =
            self.subject.function().parameters().iter().map(|parameter| self.fixed[parameter]).collect();
        for separation in &self.plan.postponed.separations {
            let sides = separation.patterns.each_ref().map(std::slice::from_ref);
            let holds = self.are_apart(sides, &arrays, separation.allows_same).expect("both sides have bounds");
            let place = &self.places[&separation.store];
            self.stop_unless(
                holds,
                &format!("{place}this store may overlap an array of another parameter; pass arrays that are apart"),
            );
        }
    }
}
