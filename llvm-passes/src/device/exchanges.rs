//! Turns a loop that retries a compare-and-swap into the one atomic update that it stands for.

use super::halves::without_bit_casts as bare;
use crate::ir::{Block, Builder, FloatTest, Function, IntTest, Op, Update, Value};
use crate::known::math::{Kink, Rule};

/// Says whether there were any.
pub fn replace_loops(function: Function) -> bool {
    let exchanges = function.instructions().into_iter().filter(|at| at.op() == Op::CompareExchange);
    exchanges.collect::<Vec<_>>().into_iter().filter_map(|exchange| Retry::around(exchange)?.replace()).count() > 0
}

/// A loop that does nothing but try an exchange again with the value that the last try saw.
struct Retry {
    exchange: Value,
    /// The phi of the expected value.
    old: Value,
    /// What it is in the first try, and where that comes from.
    first: (Value, Block),
    blocks: [Block; 3],
}

/// What a branch of the loop may ask.
#[derive(Clone, Copy)]
struct Situation {
    has_succeeded: bool,
    /// Whether the new value is above the one in memory, if the loop may compare them.
    is_above: Option<bool>,
}

fn extremum(is_greater: bool) -> Update {
    if is_greater { Update::LLVMAtomicRMWBinOpFMax } else { Update::LLVMAtomicRMWBinOpFMin }
}

/// Whether a comparison holds where its first operand is the greater, and not where it is the lesser.
fn holds_above(test: Value) -> Option<bool> {
    use FloatTest::*;
    match test.float_test()? {
        LLVMRealOGT | LLVMRealOGE | LLVMRealUGT | LLVMRealUGE => Some(true),
        LLVMRealOLT | LLVMRealOLE | LLVMRealULT | LLVMRealULE => Some(false),
        _ => None,
    }
}

fn is_part(value: Value, exchange: Value, index: u32) -> bool {
    value.op() == Op::ExtractValue && value.operand(0) == exchange && value.indices() == [index]
}

impl Retry {
    fn around(exchange: Value) -> Option<Self> {
        let old = Some(bare(exchange.operand(1))).filter(|old| old.op() == Op::Phi)?;
        let (again, first): (Vec<_>, Vec<_>) =
            old.incoming().into_iter().partition(|edge| is_part(bare(edge.0), exchange, 0));
        let (&[(_, latch)], &[first]) = (&again[..], &first[..]) else { return None };
        let blocks = [old.block(), exchange.block(), latch];
        let does_no_more = |at: Value| at == exchange || !at.may_write_memory();
        blocks.iter().flat_map(|block| block.instructions()).all(does_no_more).then_some(Self {
            exchange,
            old,
            first,
            blocks,
        })
    }

    fn is_steady(&self, value: Value) -> bool {
        !value.is_instruction() || !self.blocks.contains(&value.block())
    }

    fn holds(&self, test: Value, now: Situation) -> Option<bool> {
        let (exchange, part) = (self.exchange, |index| self.holds(test.operand(index), now));
        let sides = |is: &dyn Fn(Value, Value) -> bool| {
            (0..2).find(|&at| is(bare(test.operand(at)), bare(test.operand(1 - at))))
        };
        Some(match test.op() {
            _ if is_part(test, exchange, 1) => now.has_succeeded,
            Op::And => part(0)? & part(1)?,
            Op::Or => part(0)? | part(1)?,
            Op::Xor => part(0)? ^ part(1)?,
            Op::Select => part(if part(0)? { 1 } else { 2 })?,
            Op::ICmp => {
                sides(&|seen, expected| is_part(seen, exchange, 0) && expected == self.old)?;
                now.has_succeeded
                    == ([IntTest::LLVMIntEQ, IntTest::LLVMIntNE]
                        .iter()
                        .position(|&own| test.integer_test() == Some(own))?
                        == 0)
            }
            Op::FCmp => {
                let is_stored = |value| value == self.old || value == bare(self.first.0) || is_part(value, exchange, 0);
                let new = sides(&|new, stored| new == bare(exchange.operand(2)) && is_stored(stored))?;
                holds_above(test)? == (now.is_above? == (new == 0))
            }
            _ => test.as_integer()? != 0,
        })
    }

    /// Whether the exchange is tried after a block.
    fn is_tried_after(&self, mut block: Block, now: Situation) -> Option<bool> {
        for _ in 0..=self.blocks.len() {
            block = match (block.condition(), &block.successors()[..]) {
                (Some(test), &[yes, no]) => {
                    if self.holds(test, now)? {
                        yes
                    } else {
                        no
                    }
                }
                (None, &[next]) => next,
                _ => return None,
            };
            if block == self.exchange.block() || !(self.blocks.contains(&block) || block == self.first.1) {
                return Some(block == self.exchange.block());
            }
        }
        None
    }

    /// The update, and its operand, of a loop that computes the new value from the old until it succeeds.
    fn computed_update(&self) -> Option<(Update, Value)> {
        let (new, own) = (bare(self.exchange.operand(2)), self.exchange.block());
        let repeats = |has_succeeded| self.is_tried_after(own, Situation { has_succeeded, is_above: None });
        (self.blocks == [own; 3] && repeats(false)? && !repeats(true)?).then_some(())?;
        let (update, sides) = match new.op() {
            Op::FAdd => (Update::LLVMAtomicRMWBinOpFAdd, [0, 1]),
            Op::Call => match Rule::of(new)?.kink()? {
                kink @ (Kink::Greater | Kink::Lesser) => (extremum(kink == Kink::Greater), [0, 1]),
                _ => return None,
            },
            Op::Select => {
                let (test, is_above) = (new.operand(0), holds_above(new.operand(0))?);
                let picks = |at: u32| (0..2).all(|arm| bare(test.operand(arm ^ at)) == bare(new.operand(1 + arm)));
                (extremum(is_above == ((0..2).find(|&at| picks(at))? == 0)), [1, 2])
            }
            _ => return None,
        };
        let other = new.operand(sides[1 - sides.iter().position(|&side| bare(new.operand(side)) == self.old)?]);
        Some((update, if other.ty().float_kind().is_some() { other } else { bare(other) }))
    }

    /// The same, of a loop that offers one value for as long as that is the greater, or the lesser.
    fn offered_extremum(&self) -> Option<(Update, Value)> {
        let (own, offered) = (self.exchange.block(), bare(self.exchange.operand(2)));
        let tried = |after, has_succeeded, is_above| {
            self.is_tried_after(after, Situation { has_succeeded, is_above: Some(is_above) })
        };
        let is_greater = tried(own, false, true)?;
        let ends = !tried(own, false, !is_greater)? && !tried(own, true, true)? && !tried(own, true, false)?;
        let is_guarded = |start| tried(start, false, !is_greater) == Some(false);
        let starts_well =
            is_guarded(self.first.1) || matches!(self.first.1.predecessors()[..], [only] if is_guarded(only));
        let inside = || self.blocks.iter().flat_map(|block| block.instructions());
        let tells_nothing = inside().all(|at| at.users().into_iter().all(|user| !self.is_steady(user)));
        (ends && tried(own, false, is_greater)? && starts_well && tells_nothing)
            .then_some((extremum(is_greater), offered))
    }

    fn replace(self) -> Option<()> {
        let (exchange, address) = (self.exchange, self.exchange.operand(0));
        let (update, operand) = self.computed_update().or_else(|| self.offered_extremum())?;
        let is_plain = self.is_steady(address) && self.is_steady(operand) && operand.ty().float_kind().is_some();
        (is_plain && self.old.block().phis() == [self.old]).then_some(())?;
        let builder = Builder::before(exchange.block().start());
        let found = builder.update_atomically(update, address, operand);
        found.copy_location_from(exchange);
        let outcome =
            [builder.cast(Op::BitCast, found, exchange.operand(1).ty()), builder.module.integer(1).integer(1)];
        let outcome = builder.with_members(exchange.ty().poison(), outcome);
        if self.old.block() == exchange.block() {
            self.old.replace_with(builder.cast(Op::BitCast, found, self.old.ty()));
        } else {
            // Both ways of asking whether it has succeeded must say yes.
            exchange.replace_uses_with(builder.with_member(outcome, 0, exchange.operand(1)));
        }
        exchange.replace_with(outcome);
        Some(())
    }
}
