//! Finds the static pointers whose memory nothing else can reach, such as arrays that a file allocates at start-up.
//!
//! Such globals form *families*. Every pointer that the module stores in a family is null, a new allocation, or loaded
//! from that family. And none of those pointers leaks, other than into the family. So each has memory of its own.

use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use super::leaks::only_homes;
use crate::ir::{Function, Op, Value};
use crate::known::library::{Effect, effect_of};

struct PrivacySearch<'a> {
    functions: &'a FxHashSet<Function>,
    /// The globals and variables that hold the pointers.
    holders: IndexSet<Value>,
    /// The pointers, back to their allocations.
    pointers: IndexSet<Value>,
}

/// The family of a global, if it has one.
pub fn family_of(global: Value, functions: &FxHashSet<Function>) -> Option<Vec<Value>> {
    let mut search = PrivacySearch { functions, holders: IndexSet::new(), pointers: IndexSet::new() };
    let mut joining = IndexSet::from([global]);
    while joining.iter().all(|&holder| search.add_holder(holder)) {
        let family: Vec<_> = search.holders.iter().copied().filter(|holder| holder.is_global_variable()).collect();
        let starts =
            search.pointers.iter().map(|&pointer| (pointer, 0)).chain(family.iter().map(|&global| (global, 1)));
        joining = only_homes(starts.collect(), functions)?;
        joining.retain(|home| !search.holders.contains(home));
        if joining.is_empty() {
            return Some(family);
        }
    }
    None
}

fn starts_without_pointers(constant: Value) -> bool {
    match constant.is_constant_aggregate() {
        true => constant.operands().all(starts_without_pointers),
        false => constant.is_zero() || !(constant.ty().is_pointer() || constant.is_constant_expression()),
    }
}

impl PrivacySearch<'_> {
    fn add_holder(&mut self, holder: Value) -> bool {
        let is_static = holder.is_global_variable() && holder.is_internal();
        let is_plain =
            holder.op() == Op::Alloca || (is_static && holder.initializer().is_some_and(starts_without_pointers));
        is_plain && (!self.holders.insert(holder) || self.add_stores(holder))
    }

    fn add_stores(&mut self, address: Value) -> bool {
        for user in address.users() {
            let is_fine = match user.op() {
                _ if user.is_instruction() && !self.functions.contains(&user.block().function()) => true,
                Op::Gep => user.operand(0) == address && self.add_stores(user),
                Op::Load => true,
                Op::Store => user.operand(0) != address && self.add_stored(user.operand(0)),
                _ => {
                    user.callee_name().starts_with("llvm.lifetime.")
                        || user.callee().and_then(effect_of) == Some(Effect::Fill)
                }
            };
            if !is_fine {
                return false;
            }
        }
        true
    }

    fn add_stored(&mut self, value: Value) -> bool {
        if value.ty().scalar().is_pointer() {
            return self.add_pointer(value);
        }
        // An optimiser may copy a pointer as an integer.
        let may_be_address = matches!(value.op(), Op::Load | Op::PtrToInt) && value.ty().integer_bits() == Some(64);
        !value.ty().is_aggregate() && !may_be_address
    }

    fn add_pointer(&mut self, pointer: Value) -> bool {
        let pointer = pointer.underlying_object();
        if pointer.is_zero() || pointer.is_undefined() || !self.pointers.insert(pointer) {
            return true;
        }
        match (pointer.op(), pointer.callee()) {
            (Op::Phi, _) => pointer.operands().all(|incoming| self.add_pointer(incoming)),
            (Op::Select, _) => pointer.operands().skip(1).all(|arm| self.add_pointer(arm)),
            (Op::Shuffle | Op::InsertElement, _) => pointer.operands().take(2).all(|part| self.add_pointer(part)),
            (Op::Load, _) => self.add_holder(pointer.operand(0).underlying_object()),
            (_, Some(callee)) if matches!(effect_of(callee), Some(Effect::Allocate { .. })) => {
                !crate::known::declared::is_custom_allocation(pointer)
            }
            (_, Some(callee)) if callee.name() == "realloc" && callee.is_library_function() => {
                self.add_pointer(pointer.operand(0))
            }
            (_, Some(callee)) if self.functions.contains(&callee) && !callee.is_interposable() => {
                let returns = callee.instructions().into_iter().filter(|last| last.op() == Op::Return);
                returns.collect::<Vec<_>>().into_iter().all(|last| self.add_pointer(last.operand(0)))
            }
            _ => false,
        }
    }
}
