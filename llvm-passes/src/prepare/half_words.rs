//! Where a pointer has 32 bits, LLVM may load one as half of a double, which the analysis takes to hold none.

use rustc_hash::FxHashMap;

use crate::ir::{Builder, Function, Op, Type, Value};

/// Loads each such half on its own.
pub fn load_apart(function: Function) {
    let word = function.module().size_type();
    if word.integer_bits() != Some(32) {
        return;
    }
    let mut halves = Halves { word, made: FxHashMap::default() };
    for at in function.instructions().into_iter().filter(|at| at.op() == Op::Trunc && at.ty() == word) {
        let whole = at.operand(0);
        let is_upper = whole.op() == Op::LShr && whole.operand(1).as_integer() == Some(32);
        let whole = if is_upper { whole.operand(0) } else { whole };
        if whole.op() == Op::BitCast && whole.ty().integer_bits() == Some(64) && at.users().iter().any(may_take_address)
        {
            at.replace_with(halves.of(whole, is_upper));
        }
    }
}

fn may_take_address(user: &Value) -> bool {
    matches!(user.op(), Op::IntToPtr | Op::Phi | Op::Select | Op::Store) || user.is_call()
}

struct Halves {
    word: Type,
    made: FxHashMap<(Value, bool), Value>,
}

impl Halves {
    fn of(&mut self, whole: Value, is_upper: bool) -> Value {
        if let Some(&known) = self.made.get(&(whole, is_upper)) {
            return known;
        }
        let half = match whole.op() {
            Op::BitCast if !whole.operand(0).ty().is_vector() && whole.operand(0).is_local() => {
                self.of(whole.operand(0), is_upper)
            }
            Op::Load => {
                let builder = Builder::after(whole);
                builder.load_aligned(self.word, builder.offset_by(whole.operand(0), 4 * u64::from(is_upper)), 1)
            }
            Op::Phi if whole.incoming().iter().all(|(value, _)| value.is_local()) => {
                let phi = Builder::phi(whole.block(), self.word);
                self.made.insert((whole, is_upper), phi);
                for (value, block) in whole.incoming() {
                    phi.add_incoming(self.of(value, is_upper), block);
                }
                phi
            }
            Op::Select if whole.operands().all(Value::is_local) => {
                let [yes, no] = [1, 2].map(|index| self.of(whole.operand(index), is_upper));
                Builder::after(whole).select(whole.operand(0), yes, no)
            }
            _ => {
                let builder = Builder::after(whole);
                let bits = builder.reinterpret(whole, builder.module.integer(64));
                builder.resize_unsigned(
                    builder.binary(Op::LShr, bits, builder.module.word(32 * u64::from(is_upper))),
                    self.word,
                )
            }
        };
        self.made.insert((whole, is_upper), half);
        half
    }
}
