//! Splits struct and array values into their members, so that the analyses meet only scalars and vectors.

use num_integer::Integer;
use rustc_hash::FxHashMap;

use crate::ir::{Builder, Function, Module, Op, Type, Value};

struct Splitter {
    module: Module,
    leaves: FxHashMap<Value, Vec<Value>>,
}

fn extract_all(builder: &Builder, value: Value, leaves: &mut Vec<Value>) {
    if !value.ty().is_aggregate() {
        return leaves.push(value);
    }
    for index in 0..value.ty().member_count() {
        extract_all(builder, builder.member(value, index), leaves);
    }
}

impl Splitter {
    /// Which leaves of an aggregate the member at a path covers.
    fn range(&self, mut ty: Type, path: &[u32]) -> std::ops::Range<usize> {
        let mut start = 0;
        for &index in path {
            start += (0..index).map(|before| self.module.leaves(ty.member(before)).len()).sum::<usize>();
            ty = ty.member(index);
        }
        start..start + self.module.leaves(ty).len()
    }

    fn leaves_of(&mut self, value: Value, user: Value) -> Vec<Value> {
        if !value.ty().is_aggregate() {
            return vec![value];
        }
        if let Some(known) = self.leaves.get(&value) {
            return known.clone();
        }
        let mut leaves = Vec::new();
        if !value.is_instruction() {
            extract_all(&Builder::before(user), value, &mut leaves);
            return leaves;
        }
        value.isolate_result();
        let (builder, layout) = (Builder::after(value), self.module.leaves(value.ty()));
        match value.op() {
            Op::Phi => return self.split_phi(value),
            Op::Load => {
                let load = |&(offset, ty): &(u64, Type)| {
                    builder.load_aligned(
                        ty,
                        builder.offset_by(value.operand(0), offset),
                        value.alignment().gcd(&offset),
                    )
                };
                leaves = layout.iter().map(load).collect();
            }
            Op::InsertValue => {
                leaves = self.leaves_of(value.operand(0), value);
                leaves.splice(self.range(value.ty(), &value.indices()), self.leaves_of(value.operand(1), value));
            }
            Op::ExtractValue => {
                leaves = self.leaves_of(value.operand(0), value)[self.range(value.operand(0).ty(), &value.indices())]
                    .to_vec();
            }
            Op::Select => {
                let pairs =
                    self.leaves_of(value.operand(1), value).into_iter().zip(self.leaves_of(value.operand(2), value));
                leaves = pairs.map(|(yes, no)| builder.select(value.operand(0), yes, no)).collect();
            }
            Op::Freeze => {
                leaves = self.leaves_of(value.operand(0), value).into_iter().map(|leaf| builder.freeze(leaf)).collect()
            }
            _ => extract_all(&builder, value, &mut leaves),
        }
        self.leaves.insert(value, leaves.clone());
        leaves
    }

    fn split_phi(&mut self, phi: Value) -> Vec<Value> {
        for (value, _) in phi.incoming() {
            value.isolate_result();
        }
        let leaves: Vec<_> =
            self.module.leaves(phi.ty()).iter().map(|&(_, ty)| Builder::phi(phi.block(), ty)).collect();
        self.leaves.insert(phi, leaves.clone());
        for (value, from) in phi.incoming() {
            for (leaf, part) in leaves.iter().zip(self.leaves_of(value, from.terminator())) {
                leaf.add_incoming(part, from);
            }
        }
        leaves
    }
}

/// Leaves dead code behind.
pub fn split(function: Function) {
    let mut splitter = Splitter { module: function.module(), leaves: FxHashMap::default() };
    let mut replacements = indexmap::IndexMap::new();
    for instruction in function.instructions() {
        let op = instruction.op();
        if op == Op::ExtractValue && !instruction.ty().is_aggregate() {
            let whole = instruction.operand(0);
            let index = splitter.range(whole.ty(), &instruction.indices()).start;
            replacements.insert(instruction, splitter.leaves_of(whole, instruction)[index]);
        } else if op == Op::Store && instruction.operand(0).ty().is_aggregate() {
            let leaves = splitter.leaves_of(instruction.operand(0), instruction);
            let builder = Builder::before(instruction);
            for (leaf, (offset, _)) in leaves.into_iter().zip(splitter.module.leaves(instruction.operand(0).ty())) {
                builder.store_aligned(
                    leaf,
                    builder.offset_by(instruction.operand(1), offset),
                    instruction.alignment().gcd(&offset),
                );
            }
            instruction.erase();
        }
    }
    for (&old, mut new) in &replacements {
        while let Some(next) = replacements.get(new).filter(|&next| next != new) {
            new = next;
        }
        if old != *new {
            old.replace_uses_with(*new);
        }
    }
}
