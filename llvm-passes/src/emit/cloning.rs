//! Copies blocks of finished code into another function.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use crate::ir::{Block, Builder, Function, Op, Value};

pub struct Copy {
    pub blocks: IndexMap<Block, Block>,
    pub values: FxHashMap<Value, Value>,
}

impl Copy {
    /// Leaves out the instructions that `skip` picks, which must have no result.
    pub fn of(blocks: &[Block], into: Function, skip: &dyn Fn(Value) -> bool) -> Self {
        let mut copy = Self {
            blocks: blocks.iter().map(|&block| (block, into.add_block(""))).collect(),
            values: FxHashMap::default(),
        };
        for (&old, &new) in &copy.blocks {
            let builder = Builder::at_end(new);
            copy.values.insert(old.value(), new.value());
            for instruction in old.instructions().into_iter().filter(|&instruction| !skip(instruction)) {
                let twin = if instruction.op() == Op::Phi {
                    Builder::phi(new, instruction.ty())
                } else {
                    builder.copy(instruction, |_, operand| operand)
                };
                copy.values.insert(instruction, twin);
            }
        }
        copy
    }

    /// Points the copies at each other. Any other operand, blocks too, is passed through `outside`.
    pub fn connect(&self, mut outside: impl FnMut(Value, Value) -> Value) {
        for old in self.blocks.keys().flat_map(|block| block.instructions()) {
            let Some(&new) = self.values.get(&old) else { continue };
            let mut map = |operand| self.values.get(&operand).copied().unwrap_or_else(|| outside(old, operand));
            if old.op() == Op::Phi {
                for (value, from) in old.incoming() {
                    self.blocks.get(&from).into_iter().for_each(|&from| new.add_incoming(map(value), from));
                }
            } else {
                (0..).zip(old.operands()).for_each(|(index, operand)| new.set_operand(index, map(operand)));
            }
        }
    }
}

/// A new internal function that is compiled and unwinds like another.
pub fn function_like(model: Function, suffix: &str, signature: crate::ir::Type) -> Function {
    let function = model.module().add_function(&format!("{}.{suffix}", model.name()), signature);
    function.make_internal();
    function.copy_target_from(model);
    model.personality().into_iter().for_each(|personality| function.set_personality(personality));
    if model.has_attribute("nounwind") {
        function.add_attribute("nounwind");
    }
    function
}
