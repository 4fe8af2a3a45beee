//! Swaps what crosses threads for plain instructions with the same data flow, once LLVM has done optimising.
//!
//! Every thread runs the same code, and the analyses are blind to order. So to them a shuffle is a
//! copy, an atomic sum or extremum is a store, and a shared variable is a variable.

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::flatten::is_dynamic;
use super::halves::{half_of, rejoined, split};
use crate::ir::{Builder, FastMath, Op, Update, Value};
use crate::model::Diagnostic;
use crate::model::limits::MOST_SHARED_BYTES;
use crate::prepare::{Program, ROOT};

/// The order is shared with the runtime.
pub const SHUFFLES: [&str; 4] = ["up", "down", "bfly", "idx"];

#[derive(Default)]
pub struct StandIns {
    /// For each `freeze` that stands for a shuffle, that call with zero for its value. One of 64 bits stands for two.
    pub shuffles: FxHashMap<Value, Value>,
    /// For each store that stands for an atomic sum or extremum, that update with zeros for its operands.
    pub updates: FxHashMap<Value, Value>,
    /// For each variable that stands for a shared one, that one.
    pub shared: IndexMap<Value, Value>,
}

/// The name of an NVVM intrinsic that an instruction calls, after `llvm.nvvm.`.
pub fn nvvm_name(call: Value) -> Option<String> {
    call.callee()?.name().strip_prefix("llvm.nvvm.").map(str::to_owned)
}

/// `__syncthreads`, and those of its variants that also count a condition.
pub fn is_barrier(call: Value) -> bool {
    nvvm_name(call).is_some_and(|name| name.starts_with("barrier.cta.") && name.ends_with(".all"))
        && call.operand(0).is_zero()
}

/// The special register that a call reads, such as `tid.x`.
pub fn register_of(call: Value) -> Option<String> {
    nvvm_name(call)?.strip_prefix("read.ptx.sreg.").map(str::to_owned)
}

pub fn is_warp_barrier(call: Value) -> bool {
    nvvm_name(call).is_some_and(|name| name == "bar.warp.sync")
}

pub fn shuffle_kind(call: Value) -> Option<usize> {
    let name = nvvm_name(call)?;
    let (kind, ty) = name.strip_prefix("shfl.sync.")?.split_once('.')?;
    SHUFFLES.iter().position(|&known| known == kind).filter(|_| ["i32", "f32"].contains(&ty))
}

impl StandIns {
    /// The root takes a parameter for each of `shared`, after its `own`.
    pub fn install(program: &Program, own: usize, shared: &[Value]) -> Result<Self, Diagnostic> {
        let (function, mut all) = (program.bodies[ROOT].function, Self::default());
        if let Some((_, call)) = program.bodies.get(1).and_then(|body| body.caller) {
            let refusal = Diagnostic::unsupported(
                "a call in device code cannot be inlined",
                "call a function of fixed arguments",
            );
            return Err(program.locate(refusal, call));
        }
        if let Some(call) = program.bodies[ROOT].cfg.instructions().into_iter().find(|call| call.is_indirect_call()) {
            return Err(
                program.locate(Diagnostic::unsupported("device code calls through a pointer", "use a switch"), call)
            );
        }
        for (parameter, &variable) in function.parameters().into_iter().skip(own).zip(shared) {
            let largest = program.module.integer(8).array(MOST_SHARED_BYTES);
            let ty = if is_dynamic(variable) { largest } else { variable.content_type() };
            let stand_in = Builder::before(function.entry().start()).variable(ty);
            parameter.replace_uses_with(stand_in);
            all.shared.insert(stand_in, variable);
        }
        let mut paired = FxHashSet::default();
        for at in program.bodies[ROOT].cfg.instructions() {
            if let Some(whole) = rejoined(at) {
                at.replace_uses_with(Builder::before(at).cast(Op::BitCast, whole, at.ty()));
            } else if shuffle_kind(at).is_some() && !paired.contains(&at) {
                paired.extend(all.pair_shuffles(at).into_iter().flatten());
            }
        }
        for at in function.instructions().into_iter().filter(|at| !paired.contains(at)) {
            if shuffle_kind(at).is_some() {
                let copy = Builder::after(at).freeze(at.operand(1));
                copy.copy_location_from(at);
                at.replace_uses_with(copy);
                at.set_operand(1, at.ty().zero());
                all.shuffles.insert(copy, at);
            } else if (at.update() == Some(Update::LLVMAtomicRMWBinOpFAdd) || at.is_atomic_extremum()) && !at.is_used()
            {
                let store = Builder::before(at).store_aligned(at.operand(1), at.operand(0), at.alignment());
                for index in 0..2 {
                    at.set_operand(index, at.operand(index).ty().zero());
                }
                all.updates.insert(store, at);
            } else {
                pin_rounding(at);
            }
        }
        Ok(all)
    }

    /// Gives one stand-in to a shuffle and to a later one of the same value's other half.
    fn pair_shuffles(&mut self, first: Value) -> Option<[Value; 2]> {
        let (whole, index) = half_of(first.operand(1))?;
        let is_alike = |other: &Value| {
            other.callee() == first.callee()
                && [0, 2, 3].iter().all(|&at| other.operand(at) == first.operand(at))
                && half_of(other.operand(1)) == Some((whole, 1 - index))
        };
        let second = std::iter::successors(first.next(), |at| at.next()).find(is_alike)?;
        let builder = Builder::after(first);
        let copy = builder.freeze(whole);
        copy.copy_location_from(first);
        let halves = split(&builder, copy);
        for (shuffle, half) in [(first, index), (second, 1 - index)] {
            shuffle.replace_uses_with(halves[half as usize]);
            shuffle.set_operand(1, shuffle.ty().zero());
        }
        self.shuffles.insert(copy, first);
        Some([first, second])
    }

    pub fn is_sum(&self, store: Value) -> bool {
        self.updates.contains_key(&store) && !self.is_extremum(store)
    }

    pub fn is_extremum(&self, store: Value) -> bool {
        self.updates.get(&store).is_some_and(|update| update.is_atomic_extremum())
    }

    /// Whether an instruction is only kept to be copied where its stand-in is.
    pub fn is_pattern(&self, at: Value) -> bool {
        shuffle_kind(at).is_some() || (at.op() == Op::AtomicUpdate && at.operand(0).is_zero())
    }

    /// The values that an instruction, or what it stands for, reads.
    pub fn inputs(&self, at: Value) -> Vec<Value> {
        at.operands().chain(self.shuffles.get(&at).into_iter().flat_map(|call| call.arguments())).collect()
    }
}

/// A replay must take the branches that the first run took, so no copy may be free to round in its own way.
fn pin_rounding(at: Value) {
    let builder = Builder::before(at);
    let fused = |arguments: [Value; 3]| builder.apply("fma", &arguments);
    let is_product = |term: Value| {
        term.is_instruction() && term.op() == Op::FMul && term.block() == at.block() && term.users().len() == 1
    };
    let may_fuse = at.fast_math().contains(FastMath::CONTRACT);
    let pinned = match at.op() {
        Op::Call if at.callee_name().starts_with("llvm.fmuladd.") => fused([0, 1, 2].map(|index| at.operand(index))),
        Op::FAdd | Op::FSub if may_fuse && at.operands().any(is_product) => {
            let signed =
                |term: Value, is_second| if is_second && at.op() == Op::FSub { builder.negate(term) } else { term };
            let is_second = !is_product(at.operand(0));
            let (product, other) = (at.operand(is_second.into()), at.operand((!is_second).into()));
            fused([signed(product.operand(0), is_second), product.operand(1), signed(other, !is_second)])
        }
        op @ (Op::FAdd | Op::FSub | Op::FMul | Op::FDiv) if !at.fast_math().is_empty() => {
            builder.binary(op, at.operand(0), at.operand(1))
        }
        _ => return,
    };
    at.replace_with(pinned);
}
