//! LLVM's dominators, loops and scalar evolution.

use super::ffi::{
    IntegerFacts, Opaque, {self},
};
use super::{Block, Function, Value};

/// Dominators, loops and scalar evolution of a function, valid while its edges stay as they are.
pub struct Analyses {
    raw: Opaque,
    pub(super) function: Function,
}

impl Analyses {
    pub fn of(function: Function) -> Self {
        // SAFETY: the function is live, and the bridge gives a new object.
        Self { raw: unsafe { ffi::adjoin_analyses_new(function.value().0) }, function }
    }

    pub fn is_irreducible(&self) -> bool {
        // SAFETY: `raw` is live until the drop, and the handles are of its function.
        unsafe { ffi::adjoin_is_irreducible(self.raw, self.function.value().0) }
    }

    pub fn immediate_dominator(&self, block: Block) -> Option<Block> {
        // SAFETY: `raw` is live until the drop, and the handles are of its function.
        Block::maybe(unsafe { ffi::adjoin_immediate_dominator(self.raw, block.0) })
    }

    /// The blocks that every path to a block passes, nearest first.
    pub fn dominators(&self, block: Block) -> impl Iterator<Item = Block> {
        std::iter::successors(self.immediate_dominator(block), |&at| self.immediate_dominator(at))
    }

    pub fn dominates(&self, first: Block, second: Block) -> bool {
        // SAFETY: `raw` is live until the drop, and the handles are of its function.
        unsafe { ffi::adjoin_dominates(self.raw, first.0, second.0) }
    }

    pub fn edge_dominates(&self, from: Block, to: Block, block: Block) -> bool {
        // SAFETY: `raw` is live until the drop, and the handles are of its function.
        unsafe { ffi::adjoin_edge_dominates(self.raw, from.0, to.0, block.0) }
    }

    /// Whether the edge from `from` to `join` is taken only after that from `fork` to `arm`.
    pub fn arm_leads_to(&self, (fork, arm): (Block, Block), (from, join): (Block, Block)) -> bool {
        if from == fork { arm == join } else { self.edge_dominates(fork, arm, from) }
    }

    /// The header of the innermost loop around a block, after skipping `outward` loops.
    pub fn loop_header(&self, block: Block, outward: u32) -> Option<Block> {
        // SAFETY: `raw` is live until the drop, and the handles are of its function.
        Block::maybe(unsafe { ffi::adjoin_loop_header(self.raw, block.0, outward) })
    }

    /// The headers of the loops around a block, from the inside out.
    pub fn headers_around(&self, block: Block) -> impl Iterator<Item = Block> {
        (0..).map_while(move |outward| self.loop_header(block, outward))
    }

    /// Computes in the preheader what a pointer is in the first and last iterations, if it moves evenly.
    pub fn expand_range(&self, pointer: Value, header: Block) -> Option<[Value; 2]> {
        let mut ends = [pointer; 2];
        // SAFETY: `ends` has room for two handles, which are transparent.
        unsafe { ffi::adjoin_expand_range(self.raw, pointer.0, header.0, ends.as_mut_ptr().cast()) }.then_some(ends)
    }

    /// Whether [`Self::expand_range`] would succeed.
    pub fn has_range(&self, pointer: Value, header: Block) -> bool {
        // SAFETY: `raw` is live until the drop, and the handles are of its function.
        unsafe { ffi::adjoin_has_range(self.raw, pointer.0, header.0) }
    }

    /// Computes in the preheader the lowest and the highest that a pointer is, in a loop and those inside it.
    pub fn expand_hull(&self, pointer: Value, header: Block) -> Option<[Value; 2]> {
        let mut ends = [pointer; 2];
        // SAFETY: `ends` has room for two handles, which are transparent.
        unsafe { ffi::adjoin_expand_hull(self.raw, pointer.0, header.0, ends.as_mut_ptr().cast()) }.then_some(ends)
    }

    /// Whether [`Self::expand_hull`] would succeed.
    pub fn has_hull(&self, pointer: Value, header: Block) -> bool {
        // SAFETY: `raw` is live until the drop, the handles are of its function, and the bridge takes null.
        unsafe { ffi::adjoin_expand_hull(self.raw, pointer.0, header.0, std::ptr::null_mut()) }
    }

    /// Computes in the preheader what a pointer that has a range grows by.
    pub fn expand_stride(&self, pointer: Value, header: Block) -> Value {
        // SAFETY: `raw` is live until the drop, and the handles are of its function.
        let stride = Value::maybe(unsafe { ffi::adjoin_expand_stride(self.raw, pointer.0, header.0) });
        stride.expect("the range has it as a factor")
    }

    /// What that is a multiple of. Zero if the pointer stays.
    pub fn stride_multiple(&self, pointer: Value, header: Block) -> u64 {
        // SAFETY: `raw` is live until the drop, and the handles are of its function.
        unsafe { ffi::adjoin_stride_multiple(self.raw, pointer.0, header.0) }
    }

    /// Whether two loads or stores may reach the same memory, in any iterations.
    pub fn may_meet(&self, first: Value, second: Value) -> bool {
        assert!([first, second].iter().all(|at| matches!(at.op(), super::Op::Load | super::Op::Store)));
        // SAFETY: `raw` is live until the drop, and the handles are of its function.
        unsafe { ffi::adjoin_may_meet(self.raw, first.0, second.0) }
    }

    /// Whether [`Self::expand_exit_count`] would succeed.
    pub fn has_exit_count(&self, header: Block, exiting: Block) -> bool {
        // SAFETY: `raw` is live until the drop, and the handles are of its function.
        unsafe { ffi::adjoin_has_exit_count(self.raw, header.0, exiting.0) }
    }

    /// Whether an integer is always the product of some others, as unsigned words.
    pub fn is_product(&self, value: Value, factors: &[Value]) -> bool {
        assert!(factors.iter().chain([&value]).all(|integer| integer.ty().is_integer()));
        // SAFETY: the slice has that many handles, which are transparent, and LLVM only reads it.
        unsafe { ffi::adjoin_is_product(self.raw, value.0, factors.as_ptr().cast(), factors.len()) }
    }

    pub fn max_trip_count(&self, header: Block) -> Option<u32> {
        // SAFETY: `raw` is live until the drop, and the handles are of its function.
        Some(unsafe { ffi::adjoin_max_trip_count(self.raw, header.0) }).filter(|&count| count > 0)
    }

    /// Computes in the preheader the index of the iteration in which `exiting` leaves the loop.
    pub fn expand_exit_count(&self, header: Block, exiting: Block) -> Option<Value> {
        // SAFETY: `raw` is live until the drop, and the handles are of its function.
        Value::maybe(unsafe { ffi::adjoin_expand_exit_count(self.raw, header.0, exiting.0) })
    }

    /// Computes in the preheader what a header phi grows by, and says whether it never wraps.
    pub fn expand_step(&self, phi: Value) -> Option<(Value, bool)> {
        let mut no_signed_wrap = false;
        // SAFETY: it is live, and its kind is checked.
        let step = Value::maybe(unsafe {
            ffi::adjoin_expand_step(self.raw, phi.raw_as(super::Op::Phi), &mut no_signed_wrap)
        })?;
        Some((step, no_signed_wrap))
    }

    pub fn constant_step(&self, value: Value, header: Block) -> Option<i64> {
        // SAFETY: `raw` is live until the drop, and the handles are of its function.
        Some(unsafe { ffi::adjoin_constant_step(self.raw, value.0, header.0) }).filter(|&step| step != 0)
    }

    /// The bytes from one pointer to another, if they are always the same.
    pub fn constant_distance(&self, from: Value, to: Value) -> Option<i64> {
        let mut bytes = 0;
        // SAFETY: `raw` is live until the drop, and the handles are of its function.
        unsafe { ffi::adjoin_constant_distance(self.raw, from.0, to.0, &mut bytes) }.then_some(bytes)
    }

    /// Whether an instruction may change what a load has read in the same iteration.
    pub fn may_overwrite(&self, instruction: Value, load: Value) -> bool {
        assert!(instruction.is_instruction() && load.op() == super::Op::Load);
        // SAFETY: `raw` is live until the drop, and the handles are of its function.
        unsafe { ffi::adjoin_may_overwrite(self.raw, instruction.0, load.0) }
    }

    pub fn integer_facts(&self, value: Value) -> IntegerFacts {
        let mut facts = IntegerFacts::default();
        // SAFETY: `raw` is live until the drop, and the handles are of its function.
        unsafe { ffi::adjoin_integer_facts(self.raw, value.0, &mut facts) };
        facts
    }
}

impl Drop for Analyses {
    fn drop(&mut self) {
        // SAFETY: this is its only owner.
        unsafe { ffi::adjoin_analyses_free(self.raw) }
    }
}
