//! Sums that round. In `(x + 0x1.8p52) - 0x1.8p52`, the sum has no bits left for a fraction, so it is a step function.
//!
//! A large offset alone is an ordinary sum. It rounds only if the program then takes the same shift away again, or
//! reads the whole number out of the sum's bits.

use super::intrinsic_name;
use crate::ir::{Op, Value};
use crate::model::limits::MOST_COPIES_OF_SUM;

/// What is added to round, whatever its sign.
#[derive(PartialEq)]
enum Shift {
    Constant(f64),
    Signed(Value),
}

/// The constants that serve are the first number with no fraction, and the middle of a binade, where either sign of
/// `x` fits. The middle may round to a few bits of a fraction, and may have an exponent's bias in its last bits.
fn shift_of(term: Value) -> Option<Shift> {
    let is_either_sign = match term.op() {
        Op::Select => shift_of_constant(term.operand(1)).is_some() && shift_of_constant(term.operand(2)).is_some(),
        Op::Call => {
            intrinsic_name(&term.callee_name()) == Some("copysign") && shift_of_constant(term.operand(0)).is_some()
        }
        _ => return shift_of_constant(term),
    };
    is_either_sign.then_some(Shift::Signed(term))
}

fn shift_of_constant(term: Value) -> Option<Shift> {
    let (size, bits) = (term.as_float()?.abs(), f64::from(term.ty().float_kind()?.fraction_bits()));
    let exponent = size.log2().floor();
    let (binade, last_bit) = (exponent.exp2(), (exponent - bits).exp2());
    let is_middle = exponent > 0.65 * bits && (0.0..=1023.0 * last_bit).contains(&(size - 1.5 * binade));
    (bits > 16.0 && (is_middle || size == bits.exp2())).then_some(Shift::Constant(size))
}

fn is_used_rounded(sum: Value, shift: &Shift, copies: u32) -> bool {
    let goes_on = |copy: Value| copies > 0 && is_used_rounded(copy, shift, copies - 1);
    sum.users().into_iter().any(|user| match user.op() {
        Op::FAdd | Op::FSub => user.operands().any(|term| shift_of(term).as_ref() == Some(shift)),
        Op::Trunc | Op::And | Op::Shl | Op::Add | Op::Sub => true,
        Op::BitCast | Op::Freeze | Op::Select | Op::Phi | Op::ExtractElement => goes_on(user),
        Op::Call => intrinsic_name(&user.callee_name()) == Some("arithmetic.fence") && goes_on(user),
        // A volatile variable keeps the optimiser from cancelling the shift.
        Op::Store if user.operand(1).op() == Op::Alloca => {
            user.operand(1).users().into_iter().any(|load| load.op() == Op::Load && goes_on(load))
        }
        _ => false,
    })
}

/// Whether a sum rounds, by means of its operand number `term`.
pub fn rounds(sum: Value, term: u32) -> bool {
    shift_of(sum.operand(term)).is_some_and(|shift| is_used_rounded(sum, &shift, MOST_COPIES_OF_SUM))
}
