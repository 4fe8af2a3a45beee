//! The checks, at the start of a kernel, that its launch gives each thread addresses of its own.

use super::Emitter;
use crate::device::ownership::{AffineAddress, Bound, is_owned};
use crate::ir::{IntTest, Op, Value};

/// An array of floats that is shorter than this has indices that cannot wrap in 32 bits.
const LONGEST_OWNED_BYTES: u64 = 1 << 33;
const LARGEST_BOUND: u64 = 1 << 40;

impl Emitter<'_> {
    pub(super) fn check_launch(&mut self, shadows: &[Value]) {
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

    pub(super) fn register(&self, name: &str) -> Value {
        self.builder.resize_unsigned(self.intrinsic(&format!("read.ptx.sreg.{name}"), &[]), self.module.integer(64))
    }

    fn threads(&self, axis: char) -> Value {
        self.builder.binary(Op::Mul, self.register(&format!("ntid.{axis}")), self.register(&format!("nctaid.{axis}")))
    }

    fn both(&self, first: Value, second: Value) -> Value {
        self.builder.binary(Op::And, first, second)
    }

    /// How many values the index of a pattern may take.
    fn count(&mut self, pattern: &AffineAddress) -> Option<Value> {
        let word = self.module.integer(64);
        let mut count = self.module.word(1);
        for &bound in pattern.bounds.as_ref()? {
            let limit = match bound {
                Bound::Threads => self.threads('x'),
                Bound::Value(limit, is_signed) => {
                    let limit = self.value(limit);
                    let signed = || self.builder.apply("smax", &[self.builder.resize_signed(limit, word), word.zero()]);
                    if is_signed { signed() } else { self.builder.resize_unsigned(limit, word) }
                }
            };
            let limit = self.builder.apply("umin", &[limit, self.module.word(LARGEST_BOUND)]);
            count = self.builder.apply("umax", &[count, limit]);
        }
        Some(count)
    }

    /// The first address that the patterns may use from `array`, and the one after the last.
    fn extent(&mut self, patterns: &[AffineAddress], array: Value) -> Option<[Value; 2]> {
        let start = self.builder.cast(Op::PtrToInt, array, self.module.integer(64));
        let mut ends = Vec::new();
        for pattern in patterns {
            let count = self.count(pattern)?;
            let last = self.builder.binary(Op::Mul, self.plus(count, -1), self.module.word(pattern.scale as u64));
            ends.push(self.plus(last, pattern.offset + pattern.size));
        }
        let end = ends.into_iter().reduce(|a, b| self.builder.apply("smax", &[a, b]))?;
        let low = patterns.iter().map(|pattern| pattern.offset).min()?;
        Some([self.plus(start, low), self.builder.binary(Op::Add, start, end)])
    }

    /// Whether two sets of accesses cannot meet, or with `allows_same` are to one array.
    fn are_apart(&mut self, sides: [&[AffineAddress]; 2], arrays: &[Value], allows_same: bool) -> Option<Value> {
        let [first, second] = sides.map(|patterns| self.generic(arrays[patterns[0].parameter]));
        let (a, b) = (self.extent(sides[0], first)?, self.extent(sides[1], second)?);
        let [below, above] =
            [(a, b), (b, a)].map(|(low, high)| self.builder.compare(IntTest::LLVMIntULE, low[1], high[0]));
        let is_same = self.both(self.flag(allows_same), self.builder.compare(IntTest::LLVMIntEQ, first, second));
        Some(self.builder.binary(Op::Or, is_same, self.builder.binary(Op::Or, below, above)))
    }

    /// Whether this launch gives each thread its own indices, which do not wrap.
    fn is_linear(&mut self, patterns: &[AffineAddress]) -> Option<Value> {
        let is_flat = self.both(self.is_below(self.threads('y'), 2), self.is_below(self.threads('z'), 2));
        let mut holds = self.both(is_flat, self.is_below(self.threads('x'), 1 << 31));
        for pattern in patterns {
            let count = self.count(pattern)?;
            holds = self.both(holds, self.is_below(count, LONGEST_OWNED_BYTES / pattern.scale.max(4) as u64));
        }
        Some(holds)
    }

    /// Two parameters may be given overlapping shadows, even if the kernel only reads them as `restrict`.
    fn owns_adds(&mut self, patterns: &[AffineAddress], shadows: &[Value]) -> Option<Value> {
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
}
