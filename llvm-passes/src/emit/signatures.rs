//! Gives functions their extra parameters. This goes last, since it ends the values that tables name.

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use crate::ir::{Function, Op, Value};
use crate::linear::Linearised;
use crate::prepare::{BodyId, Program};

pub struct Edits {
    /// For each function, the placeholders that become parameters.
    pub parameters: IndexVec<BodyId, Vec<Value>>,
    /// For each call, arguments after those of the linear form.
    pub arguments: FxHashMap<Value, Vec<Value>>,
    pub replacements: Vec<(Value, Value)>,
}

impl Edits {
    pub fn new(linearised: &Linearised) -> Self {
        let parameters = linearised.bodies.iter().map(|linear| linear.extras.clone()).collect();
        Self { parameters, arguments: FxHashMap::default(), replacements: Vec::new() }
    }

    /// Returns the new function for each body.
    pub fn apply(mut self, program: &Program, linearised: &Linearised) -> IndexVec<BodyId, Function> {
        let mut functions = IndexVec::new();
        for (body, extras) in program.bodies.iter().zip(&self.parameters) {
            let (old, signature) = (body.function, body.function.signature());
            let types: Vec<_> =
                signature.parameters().into_iter().chain(extras.iter().map(|extra| extra.ty())).collect();
            let function =
                program.module.add_internal(&format!("{}.forward", old.name()), signature.result().function(&types));
            function.copy_target_from(old);
            if old.has_attribute("nounwind") {
                function.add_attribute("nounwind");
            }
            self.replacements.extend(
                extras.iter().copied().zip(function.parameters().into_iter().skip(signature.parameters().len())),
            );
            functions.push(function);
        }
        for (&call, extras) in linearised.bodies.iter().flat_map(|linear| &linear.calls) {
            let callee = functions[program.callee_of(call).expect("the call is of a body")];
            let arguments =
                [call.arguments(), extras.clone(), self.arguments.remove(&call).unwrap_or_default()].concat();
            self.replacements.push((call, call.call_like(callee, &arguments)));
        }
        for (old, new) in self.replacements {
            // An invoke that is not followed by another ends its block, and must leave a jump.
            let is_last = old == new || (old.op() == Op::Invoke && new.op() != Op::Invoke);
            if is_last { old.into_call().replace_with(new) } else { old.replace_with(new) }
        }
        for (body, function) in program.bodies.iter().zip(&functions) {
            function.take_body_of(body.function);
            let is_spare = |at: &Value| at.op() == Op::Freeze && !at.is_used();
            for instruction in function.instructions().into_iter().filter(is_spare) {
                instruction.erase();
            }
        }
        functions
    }
}
