//! Copies blocks, within a function or into another.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::{Block, Builder, Function, Loop, Op, Type, Value};

pub struct Copy {
    pub blocks: IndexMap<Block, Block>,
    pub values: FxHashMap<Value, Value>,
}

impl Copy {
    /// Leaves out the instructions that `skip` picks, which must have no result.
    pub fn of<'a>(blocks: impl IntoIterator<Item = &'a Block>, into: Function, skip: &dyn Fn(Value) -> bool) -> Self {
        let mut copy = Self {
            blocks: blocks.into_iter().map(|&block| (block, into.add_block(""))).collect(),
            values: FxHashMap::default(),
        };
        for (&old, &new) in &copy.blocks {
            let builder = Builder::at_end(new);
            copy.values.insert(old.value(), new.value());
            for instruction in old.instructions().into_iter().filter(|&instruction| !skip(instruction)) {
                let twin = if instruction.op() == Op::Phi {
                    Builder::phi(new, instruction.ty())
                } else {
                    builder.copy_with(instruction, &[])
                };
                copy.values.insert(instruction, twin);
            }
        }
        copy
    }

    /// A second version of a loop, which is to be entered from `entrance`, and leaves to the same places.
    pub fn of_loop(&Loop { ref blocks, header, preheader, .. }: &Loop, entrance: Block) -> Self {
        let copy = Self::of(blocks, header.function(), &|_| false);
        copy.connect(|_, outside| outside);
        header
            .phis()
            .into_iter()
            .for_each(|phi| copy.values[&phi].add_incoming(phi.incoming_from(preheader), entrance));
        blocks.iter().for_each(|&block| copy.share_exits(block));
        copy
    }

    /// The copy of a value, or the value itself if it is from outside the blocks.
    pub fn twin(&self, value: Value) -> Value {
        self.values.get(&value).copied().unwrap_or(value)
    }

    /// Lets the copy of `block` leave the copied blocks wherever `block` does.
    pub fn share_exits(&self, block: Block) {
        let exits = block.successors().into_iter().filter(|next| !self.blocks.contains_key(next));
        for phi in exits.flat_map(Block::phis) {
            phi.add_incoming(self.twin(phi.incoming_from(block)), self.blocks[&block]);
        }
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
pub fn function_like(model: Function, suffix: &str, signature: Type) -> Function {
    let function = model.module().add_internal(&format!("{}.{suffix}", model.name()), signature);
    function.copy_target_from(model);
    model.personality().into_iter().for_each(|personality| function.set_personality(personality));
    if model.has_attribute("nounwind") {
        function.add_attribute("nounwind");
    }
    function
}
