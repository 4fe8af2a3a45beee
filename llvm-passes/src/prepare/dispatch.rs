//! One function for all the calls through pointers that have the same many targets.
//!
//! Each method of a tree of many classes may call every other. A test for each at each call would take quadratic code.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::cloning::function_like;
use crate::ir::{Builder, Function, Type, Value};

#[derive(Default)]
pub struct Dispatchers {
    by_targets: FxHashMap<(Type, Vec<Function>), Function>,
    pub templates: FxHashSet<Function>,
}

/// Whether values of this type are passed in one way, whatever the attributes.
fn is_plain(ty: Type) -> bool {
    ty.is_void()
        || ty.is_pointer()
        || (!ty.is_vector() && ty.float_kind().is_some())
        || matches!(ty.integer_bits(), Some(32 | 64))
}

impl Dispatchers {
    /// A function that takes the pointer, and then the call's arguments.
    pub fn for_call(&mut self, call: Value, targets: &[Function]) -> Option<Function> {
        let (signature, caller) = (call.call_signature(), call.block().function());
        let is_in_memory = |index| ["byval", "sret", "nest"].iter().any(|name| call.argument_has(index, name));
        let types = [signature.parameters(), vec![signature.result()]].concat();
        if signature.is_variadic() || !types.into_iter().all(is_plain) || (0..call.arguments().len()).any(is_in_memory)
        {
            return None;
        }
        let make = || {
            let parameters = [vec![call.called().ty()], signature.parameters()].concat();
            let function = function_like(caller, "dispatch", signature.result().function(&parameters));
            function.remove_attribute("nounwind");
            let (builder, given) = (Builder::at_end(function.add_block("")), function.parameters());
            let result = builder.call_through(given[0], signature, &given[1..]);
            builder.finish((!result.ty().is_void()).then_some(result));
            function
        };
        Some(*self.by_targets.entry((signature, targets.to_vec())).or_insert_with(make))
    }
}
