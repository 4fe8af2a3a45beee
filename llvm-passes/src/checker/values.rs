//! How dependence passes through instructions that touch no memory.

use super::claims::format;
use super::script::Order;
use super::{Labels, Watcher, last_byte};
use crate::ir::{Builder, FloatKind, Op, Value};

/// For each byte of a result, the label that it takes.
pub type Picks = Vec<Option<u32>>;

/// Whether a constant, of either sign, leaves a sum less than half of its digits.
fn is_huge(value: Value, kind: FloatKind) -> bool {
    match value.op() {
        Op::Select => is_huge(value.operand(1), kind),
        Op::Call => value.callee_name().starts_with("llvm.copysign") && is_huge(value.operand(0), kind),
        _ => value.as_float().is_some_and(|number| number.abs().log2() > f64::from(kind.fraction_bits() / 2)),
    }
}

impl Watcher<'_, '_> {
    /// The label of each float in a value.
    pub(super) fn last_bytes(&mut self, value: Value, kind: FloatKind) -> Vec<u32> {
        let (start, width) = (self.labels(value).start, self.lane_bytes(value));
        (0..value.ty().lanes()).map(|lane| start + lane * width + last_byte(kind)).collect()
    }

    pub(super) fn lane_bytes(&self, value: Value) -> u32 {
        self.byte_count(value) / value.ty().lanes()
    }

    fn lane(&mut self, value: Value, lane: u32) -> Labels {
        let count = self.lane_bytes(value);
        Labels { start: self.labels(value).start + lane * count, count }
    }

    /// Each byte of a lane of `result` comes from a byte of the same lane of `source`, if that lane has such a byte.
    pub(super) fn picks(&mut self, result: Value, source: Value, byte_for: impl Fn(i64) -> Option<i64>) -> Picks {
        let mut picks = Vec::new();
        for index in 0..result.ty().lanes() {
            let lane = self.lane(source, index);
            for byte in 0..self.lane_bytes(result) {
                let from = byte_for(byte.into()).filter(|from| (0..lane.count.into()).contains(from));
                picks.push(from.map(|from| lane.start + from as u32));
            }
        }
        picks
    }

    pub(super) fn gather(&mut self, result: Value, picks: &[Option<u32>]) {
        let mut start = self.labels(result).start;
        for run in picks.chunk_by(|&first, &second| first.map(|from| from + 1) == second) {
            let to = Labels { start, count: run.len() as u32 };
            match run[0] {
                Some(from) => self.assign(to, Labels { start: from, ..to }),
                None => self.clear(to),
            }
            start += to.count;
        }
    }

    pub(super) fn pass_on(&mut self, result: Value, source: Value) {
        let (to, from) = (self.labels(result), self.labels(source));
        self.assign(to, from);
    }

    /// Each float of the result depends on the same lane of each float operand.
    pub(super) fn compute_lanes(&mut self, result: Value, operands: &[Value]) {
        let Some(kind) = result.ty().float_kind() else { return };
        let (labels, ends) = (self.labels(result), self.last_bytes(result, kind));
        self.clear(labels);
        // Adding a huge constant is a way to round, so the sum may rightly be inactive.
        if !matches!(result.op(), Op::FMul | Op::FDiv) && operands.iter().any(|&term| is_huge(term, kind)) {
            return;
        }
        for &operand in operands.iter().filter(|operand| operand.is_local()) {
            let Some(operand_kind) = operand.ty().float_kind() else { continue };
            for (&to, from) in ends.iter().zip(self.last_bytes(operand, operand_kind)) {
                self.order(Order::Compute, &[to, format(kind), from, format(operand_kind)]);
            }
        }
    }

    pub(super) fn watch_value(&mut self, at: Value) {
        let operand = |index| at.operand(index);
        match at.op() {
            Op::Phi if at.operand_count() > 1 => {
                let (to, from) = (self.labels(at), self.arriving(at));
                self.assign(to, from);
            }
            Op::Phi | Op::Freeze | Op::BitCast | Op::AddrSpaceCast => self.pass_on(at, operand(0)),
            Op::Gep if operand(0).ty() == at.ty() => self.pass_on(at, operand(0)),
            Op::Trunc | Op::ZExt | Op::SExt | Op::PtrToInt | Op::PtrToAddr | Op::IntToPtr => {
                let picks = self.picks(at, operand(0), Some);
                self.gather(at, &picks);
            }
            Op::Shl | Op::LShr | Op::AShr => {
                // A float's sign does not survive any other shift as the top of a byte.
                let Some(bits) = operand(1).as_integer().filter(|bits| bits % 8 == 0) else { return };
                let by = if at.op() == Op::Shl { -bits / 8 } else { bits / 8 };
                let picks = self.picks(at, operand(0), |byte| Some(byte + by));
                self.gather(at, &picks);
            }
            Op::And | Op::Or | Op::Xor | Op::Add | Op::Sub => self.watch_bits(at),
            Op::FNeg | Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FRem | Op::FPExt | Op::FPTrunc => {
                self.compute_lanes(at, &at.operands().collect::<Vec<_>>())
            }
            Op::Select => self.watch_select(at),
            Op::ExtractElement => {
                let to = self.labels(at);
                self.for_chosen_lane(at, operand(1), |watcher, lane| (to, watcher.lane(operand(0), lane)));
            }
            Op::InsertElement => {
                self.pass_on(at, operand(0));
                let from = self.labels(operand(1));
                self.for_chosen_lane(at, operand(2), |watcher, lane| (watcher.lane(at, lane), from));
            }
            Op::Shuffle => {
                let (lanes, width, mut picks) = (operand(0).ty().lanes(), self.lane_bytes(at), Vec::new());
                for choice in at.shuffle_mask() {
                    let lane = choice.map(|choice| self.lane(operand(choice / lanes), choice % lanes));
                    picks.extend((0..width).map(|byte| lane.map(|lane| lane.start + byte)));
                }
                self.gather(at, &picks);
            }
            _ => {}
        }
    }

    /// Masks, sign changes and sums in the exponent leave each byte where it is.
    fn watch_bits(&mut self, at: Value) {
        let (left, right, result) = (at.operand(0), at.operand(1), self.labels(at));
        if let Some(constant) = right.constant_bytes(self.checker.module) {
            let erasing = match at.op() {
                Op::And => Some(0),
                Op::Or => Some(u8::MAX),
                _ => None,
            };
            let bytes = (self.labels(left).start..).zip(constant);
            let picks: Picks = bytes.map(|(from, byte)| (Some(byte) != erasing).then_some(from)).collect();
            return self.gather(at, &picks);
        }
        // An address plus a number that was read from an argument with a shadow does not point into that argument.
        let takes_inputs = !matches!(at.op(), Op::Add | Op::Sub);
        self.clear(result);
        for operand in [left, right] {
            let from = self.labels(operand);
            self.order(Order::Merge, &[result.start, from.start, result.count, takes_inputs.into()]);
        }
    }

    fn watch_select(&mut self, at: Value) {
        let (condition, builder) = (at.operand(0), Builder::before(at));
        let tests = condition.ty().lanes();
        if tests > u64::BITS {
            return;
        }
        self.pass_on(at, at.operand(2));
        let (to, from) = (self.labels(at), self.labels(at.operand(1)));
        let count = to.count / tests;
        for test in 0..tests {
            self.order(Order::IfBit, &[test]);
            self.order(Order::Move, &[to.start + test * count, from.start + test * count, count]);
        }
        self.run(&builder, &[builder.cast(Op::BitCast, condition, builder.module.integer(tests))]);
    }

    /// `ends` gives the target and the source of the move that a lane stands for.
    fn for_chosen_lane(&mut self, at: Value, index: Value, ends: impl Fn(&mut Self, u32) -> (Labels, Labels)) {
        let fixed = index.as_integer();
        for lane in (0..at.operand(0).ty().lanes()).filter(|&lane| fixed.is_none_or(|fixed| fixed == lane.into())) {
            let (to, from) = ends(self, lane);
            if fixed.is_none() {
                self.order(Order::IfEqual, &[lane]);
            }
            self.order(Order::Move, &[to.start, from.start, to.count]);
        }
        if fixed.is_none() {
            self.run(&Builder::before(at), &[index]);
        }
    }
}
