//! Copies blocks, within a function or into another, with LLVM's cloner.

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Block, Builder, Function, Loop, Type, Value, ffi};

pub struct Copy {
    pub blocks: IndexMap<Block, Block>,
    pub values: FxHashMap<Value, Value>,
}

impl Copy {
    /// Leaves out the instructions that `skip` picks, which must have no result.
    pub fn of<'a>(blocks: impl IntoIterator<Item = &'a Block>, into: Function, skip: &dyn Fn(Value) -> bool) -> Self {
        let originals: Vec<_> = blocks.into_iter().map(|block| block.0).collect();
        let mut copies = vec![std::ptr::null_mut(); originals.len()];
        // SAFETY: both arrays have that length.
        unsafe { ffi::adjoin_clone_blocks(originals.as_ptr(), originals.len(), into.0.0, copies.as_mut_ptr()) };
        let blocks: IndexMap<_, _> = originals.into_iter().map(Block).zip(copies.into_iter().map(Block)).collect();
        let mut values = FxHashMap::default();
        for (old, new) in &blocks {
            values.insert(old.value(), new.value());
            for (instruction, twin) in old.instructions().into_iter().zip(new.instructions()) {
                if skip(instruction) {
                    twin.erase();
                } else {
                    values.insert(instruction, twin);
                }
            }
        }
        Self { blocks, values }
    }

    /// A second version of a loop, which is to be entered from `entrance`, and leaves to the same places.
    pub fn of_loop(&Loop { ref blocks, header, preheader, .. }: &Loop, entrance: Block) -> Self {
        let copy = Self::of(blocks, header.function(), &|_| false);
        for phi in header.phis() {
            copy.values[&phi].add_incoming(phi.incoming_from(preheader), entrance);
        }
        for &block in blocks.iter() {
            copy.share_exits(block);
        }
        copy
    }

    /// Runs a loop only if the condition holds, and otherwise a copy of it. The loop must be in LCSSA form.
    pub fn unless(shape: &Loop, condition: Value) -> Self {
        let entrance = shape.header.function().add_block("");
        let copy = Self::of_loop(shape, entrance);
        Builder::at_end(entrance).jump(copy.blocks[&shape.header]);
        let own = shape.preheader.isolate_edge_to(shape.header).expect("a plain jump can be split");
        let jump = shape.preheader.terminator();
        let builder = Builder::before(jump);
        builder.branch(builder.freeze(condition), own, entrance);
        jump.erase();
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

    /// Passes each operand from outside the copies, blocks too, through `outside`, with the original of its user.
    pub fn connect(&self, mut outside: impl FnMut(Value, Value) -> Value) {
        let inside: FxHashSet<_> = self.values.values().collect();
        for old in self.blocks.keys().flat_map(|block| block.instructions()) {
            let Some(&new) = self.values.get(&old) else { continue };
            for (index, operand) in (0..).zip(new.operands()).filter(|(_, operand)| !inside.contains(operand)) {
                new.set_operand(index, outside(old, operand));
            }
        }
    }
}

/// A new internal function that is compiled and unwinds like another.
pub fn function_like(model: Function, suffix: &str, signature: Type) -> Function {
    let function = model.module().add_internal(&format!("{}.{suffix}", model.name()), signature);
    function.copy_target_from(model);
    if let Some(personality) = model.personality() {
        function.set_personality(personality);
    }
    if model.has_attribute("nounwind") {
        function.add_attribute("nounwind");
    }
    function
}
