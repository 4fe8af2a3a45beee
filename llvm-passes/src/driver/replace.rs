//! Replaces a call of an entry point with a call of the derivative.

use crate::ir::{Builder, Function, Type, Value};
use crate::known::requests::call::Call;
use crate::known::requests::values::{converted, deliver};
use crate::model::Mode;
use crate::model::layout::{
    Purpose, {self},
};

/// Makes a derivative's arguments from those of a request.
pub struct Passing<'a> {
    request: &'a Call,
    pub builder: Builder,
    /// The variables that the derivative adds to or sets, with their types.
    outputs: Vec<(Value, Type)>,
}

impl<'a> Passing<'a> {
    pub fn before(request: &'a Call, call: Value) -> Self {
        Self { request, builder: Builder::before(call), outputs: Vec::new() }
    }

    fn output(&mut self, ty: Type) -> Value {
        let variable = self.builder.spill(ty.zero());
        self.outputs.push((variable, ty));
        variable
    }

    /// The caller supplies those that only split mode has.
    pub fn argument(&mut self, purpose: Purpose) -> Value {
        let (request, builder) = (self.request, &self.builder);
        let (signature, word) = (request.function.signature(), builder.module.integer(64));
        let as_declared = |index: usize, value| converted(builder, value, signature.parameters()[index]);
        match purpose {
            Purpose::Primal(index) => as_declared(index, request.arguments[index].value),
            Purpose::Shadow(index, direction) => match &request.arguments[index] {
                argument if let Some(ty) = argument.returned_as => self.output(ty),
                argument if let Some(stride) = argument.stride => {
                    let (first, stride) =
                        (as_declared(index, argument.shadows[0]), builder.resize_signed(stride, word));
                    (0..direction).fold(first, |shadow, _| builder.offset(shadow, stride))
                }
                argument => as_declared(index, argument.shadows[direction as usize]),
            },
            Purpose::Adjoint(index, _) => self.output(signature.parameters()[index]),
            Purpose::Result(_) if request.mode == Mode::Forward => self.output(signature.result()),
            Purpose::Result(_) => ones(builder, signature.result()),
            // A budget may also be one of the options.
            Purpose::Budget => request.budget.map_or(word.zero(), |bytes| builder.resize_unsigned(bytes, word)),
            Purpose::Handle | Purpose::KeepsTape => unreachable!("only split mode has {purpose:?}"),
        }
    }

    /// What the derivative has left in the outputs.
    pub fn results(&self, builder: &Builder) -> Vec<Value> {
        self.outputs.iter().map(|&(variable, ty)| builder.load(ty, variable)).collect()
    }
}

pub fn replace_with_call_of(request: &Call, derivative: Function) {
    let (call, returned) = (request.call, request.function.signature().result());
    let mut passing = Passing::before(request, call);
    let purposes = layout::whole(&request.request(), request.width, derivative.module().holds_floats(returned));
    let arguments: Vec<_> = purposes.iter().map(|&purpose| passing.argument(purpose)).collect();
    let result = call_instead(request, derivative, &purposes, &arguments);
    let builder = Builder::after(call);
    let primal = (request.returns_primal && !returned.is_void()).then_some(result);
    deliver(&builder, call, &[Vec::from_iter(primal), passing.results(&builder)].concat());
}

/// Puts a call of a derivative before the request.
pub fn call_instead(request: &Call, derivative: Function, purposes: &[Purpose], arguments: &[Value]) -> Value {
    request.call.isolate_result();
    let result = request.call.call_like(derivative, arguments);
    result.copy_convention(None, request.function, None);
    for (index, position) in layout::primals(purposes) {
        result.copy_convention(Some(position), request.function, Some(index));
    }
    result
}

fn ones(builder: &Builder, ty: Type) -> Value {
    if ty.is_aggregate() {
        return builder.with_members(ty.zero(), (0..ty.member_count()).map(|index| ones(builder, ty.member(index))));
    }
    if ty.float_kind().is_some() { ty.float(1.0) } else { ty.zero() }
}
