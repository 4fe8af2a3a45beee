//! Pointers that integer arithmetic takes apart and puts together again, as offset pointers and XOR lists do.
//!
//! Such arithmetic gives a *token* in place of the address, and the token travels as a target does. Where it becomes
//! a pointer again, that may point into any object whose address was hidden. No shadow could follow it, so those
//! objects keep their derivatives by address.

use super::action::inputs;
use super::addresses::{carriers, is_address};
use super::objects::{DIFFERENCE, ObjectId, Origin, SCRAMBLED, SOME_DISTANCE, TOKENS, Targets, WORLD};
use super::offsets::{Fact, Offsets};
use super::points_to::Step;
use super::solver::Solver;
use crate::ir::{Op, Value};
use crate::prepare::BodyId;

fn token(object: ObjectId) -> Targets {
    Targets::one(object, Offsets::exactly(0))
}

/// Whether a difference is stored at the address that was subtracted.
fn is_self_relative(difference: Value, holder: Value, depth: u32) -> bool {
    difference.users().into_iter().any(|user| match user.op() {
        Op::Store => user.operand(0) == difference && user.operand(1) == holder,
        Op::Select | Op::Phi | Op::Trunc | Op::Add | Op::And => depth > 0 && is_self_relative(user, holder, depth - 1),
        _ => false,
    })
}

/// Whether an instruction makes a pointer from an integer to which something unknown may have been added.
pub fn is_sum_of_integers(at: Value) -> bool {
    fn has_sum(integer: Value, depth: u32) -> bool {
        match integer.op() {
            Op::Add | Op::Sub if integer.operand(1).as_integer().is_none() => true,
            Op::Add | Op::Sub | Op::And | Op::Or | Op::Select | Op::Phi => {
                depth > 0 && integer.operands().any(|operand| has_sum(operand, depth - 1))
            }
            _ => false,
        }
    }
    at.op() == Op::IntToPtr && has_sum(at.operand(0), 4)
}

impl Solver<'_> {
    /// The objects that an integer is plainly the address of. Sizes in the caller's memory only seem to be.
    fn addressed_by(&mut self, integer: Value) -> Vec<ObjectId> {
        let mut objects: Vec<_> = self.read(integer).objects().collect();
        objects.retain(|&object| match self.facts.origin(object) {
            Origin::Shadowed { .. } | Origin::Constant { .. } | Origin::Private(_) => is_address(integer),
            Origin::World | Origin::Token => false,
            origin => !origin.is_read_only(),
        });
        objects
    }

    /// For arithmetic, whatever it does with the pointers that it carries.
    pub(super) fn visit_hiding(&mut self, at: Value) {
        let is_masked = at.op() == Op::And && carriers(at).is_empty();
        if is_masked || matches!(at.op(), Op::URem | Op::SRem) {
            return;
        }
        let carried: Vec<_> = carriers(at).into_iter().map(|(carrier, _)| carrier).collect();
        for operand in inputs(at) {
            let targets = self.read(operand);
            for kind in TOKENS.into_iter().filter(|&kind| targets.get(kind).is_some()) {
                self.add(at, &token(kind));
            }
            let hidden =
                if carried.contains(&operand) || at.op() == Op::Sub { Vec::new() } else { self.addressed_by(operand) };
            if !hidden.is_empty() {
                self.hidden.extend(hidden);
                self.add(at, &token(SCRAMBLED));
            }
        }
    }

    /// Waits for a fixed point, since two sets that are apart may yet come to meet.
    pub(super) fn find_difference(&mut self, at: Value) {
        if at.op() != Op::Sub || !is_address(at.operand(1)) {
            return;
        }
        let (end, start) = (self.read(at.operand(0)), self.read(at.operand(1)));
        let sides = [self.addressed_by(at.operand(0)), self.addressed_by(at.operand(1))].concat();
        // The ends of a container of the caller's seem to be different objects.
        let is_named = sides
            .iter()
            .any(|&object| matches!(self.facts.origin(object), Origin::Stack(_) | Origin::Heap(_) | Origin::Global(_)));
        let are_apart = !end.is_empty() && !start.is_empty() && end.objects().all(|object| start.get(object).is_none());
        if is_named && (are_apart || is_self_relative(at, at.operand(1).operand(0), 3)) {
            self.hidden.extend(sides);
            self.hidden.extend(end.objects().filter(|&object| object == WORLD));
            self.add(at, &token(DIFFERENCE));
        } else if let Some(measured) = &mut self.measured {
            let mut sides = sides;
            sides.extend([end, start].iter().filter(|side| side.get(WORLD).is_some()).map(|_| WORLD));
            let base = |address: Value| is_address(address).then(|| address.operand(0).underlying_object());
            let owner = |object: ObjectId| match self.facts.origin(object) {
                Origin::Shadowed { parameter, depth: 1.. } => Ok(parameter),
                _ => Err(object),
            };
            if base(at.operand(0)) != base(at.operand(1)) && sides.iter().any(|&side| owner(side) != owner(sides[0])) {
                measured.extend(sides);
                self.add(at, &token(SOME_DISTANCE));
            }
        }
    }

    /// Gives a pointer that is made from a token, or from nothing, every target that it may have.
    pub(super) fn reveal(&mut self, step: Step) {
        let at = step.instruction;
        let operands: Vec<_> = match at.op() {
            Op::IntToPtr => vec![at.operand(0)],
            Op::Gep => at.operands().skip(usize::from(!at.operand(0).is_zero())).collect(),
            _ => return,
        };
        let mut given = Targets::default();
        for targets in operands.iter().filter_map(|&operand| self.facts.of(operand)) {
            given.absorb(targets);
        }
        let is_whole = at.op() == Op::IntToPtr || at.operand(0).is_zero();
        let is_lost = is_whole && given.objects().all(|object| object == WORLD || TOKENS.contains(&object));
        if given.get(DIFFERENCE).is_some() || (is_lost && given.get(SCRAMBLED).is_some()) {
            for object in self.hidden.clone() {
                self.add(at, &Targets::one(object, Offsets::ANY));
            }
            self.facts.rebuilt.insert(at);
        }
        // An offset may not leave its object, but a sum of integers may. Without a sum, the integer is a length.
        if given.get(SOME_DISTANCE).is_some() && is_sum_of_integers(at) {
            for object in self.measured.clone().into_iter().flatten() {
                self.add(at, &Targets::one(object, Offsets::ANY));
            }
            self.facts.rebuilt.insert(at);
        }
        // Small numbers pose as pointers too, as in an empty `Vec`.
        if is_lost && operands.into_iter().any(|operand| operand.is_local() && self.may_be_large(step.body, operand)) {
            self.point_anywhere(at);
        }
    }

    fn may_be_large(&mut self, body: BodyId, number: Value) -> bool {
        let range = self.number(body, number);
        // The optimiser may move a pointer as an integer, and that may be null so far.
        (range.low < i32::MIN.into() || range.high > u32::MAX.into()) && !self.is_always_zero(number)
    }
}
