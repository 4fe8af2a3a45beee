//! The signature of the derivative that a request asks for, and how its parameters reach the prepared root.

use crate::analysis::Goal;
use crate::ir::{Builder, Function, Type, Value};
use crate::linear::Width;
use crate::model::layout::{
    Purpose, {self},
};
use crate::model::{Activity, Mode, Request};
use crate::prepare::passed_in_memory;

pub struct Interface<'a> {
    pub original: Function,
    pub request: &'a Request,
    pub name: String,
    pub width: Width,
    pub is_split: bool,
    /// For each parameter of the prepared root, whether it promises not to alias.
    pub restricted: Vec<bool>,
}

/// What the prepared root is given for one parameter: its value, and its shadow, tangent or adjoint's address.
pub type RootArgument = (Value, Option<Value>);

pub(super) fn type_for(purpose: Purpose, original: Function, request: &Request) -> Type {
    let (module, signature) = (original.module(), original.signature());
    match purpose {
        Purpose::Primal(index) | Purpose::Shadow(index, _) => signature.parameters()[index],
        Purpose::Result(_) if request.mode == Mode::Reverse => signature.result(),
        Purpose::Result(_) | Purpose::Adjoint(..) | Purpose::Handle => module.pointer(),
        Purpose::Budget => module.integer(64),
        Purpose::KeepsTape => module.integer(32),
    }
}

impl<'a> Interface<'a> {
    pub fn new(original: Function, request: &'a Request) -> Self {
        let is_private = |at, ty| {
            original.parameter_has(at, "noalias") || original.parameter_has(at, "byval") || passed_in_memory(ty)
        };
        let mut restricted: Vec<_> =
            original.signature().parameters().into_iter().enumerate().map(|(at, ty)| is_private(at, ty)).collect();
        restricted.extend(passed_in_memory(original.signature().result()).then_some(true));
        Self { original, request, name: request.name.clone(), width: Width(1), is_split: false, restricted }
    }

    pub(super) fn result(&self) -> Type {
        self.original.signature().result()
    }

    fn has_active_result(&self) -> bool {
        self.request.active_result && self.original.module().holds_floats(self.result())
    }

    /// Structs reach the prepared root through memory, so their derivatives are shadows there.
    pub fn goal(&self) -> Goal {
        let plain = |(ty, &activity): (Type, &Activity)| {
            if passed_in_memory(ty) && activity == Activity::Out { Activity::Dup } else { activity }
        };
        let mut activities: Vec<_> =
            self.original.signature().parameters().into_iter().zip(&self.request.activities).map(plain).collect();
        activities.extend(passed_in_memory(self.result()).then_some(if self.has_active_result() {
            Activity::Dup
        } else {
            Activity::Const
        }));
        Goal {
            root: self.original,
            restricted: self.restricted.clone(),
            mode: self.request.mode,
            shares_instances: false,
            versions_loops: false,
            has_planes: false,
            is_patient: false,
            diagnoses: false,
            activities,
            active_result: self.has_active_result(),
            is_split: self.is_split,
            keeps_arguments: false,
        }
    }

    fn layout(&self) -> Vec<Purpose> {
        match self.is_split {
            true => layout::forward_half(self.request),
            false => layout::whole(self.request, self.width.0, self.has_active_result()),
        }
    }

    /// The derivative, or the forward half of a split one.
    pub fn declare(&self) -> Function {
        let (module, purposes) = (self.original.module(), self.layout());
        let types: Vec<_> = purposes.iter().map(|&purpose| type_for(purpose, self.original, self.request)).collect();
        let function = module.add_function(&self.name, self.result().function(&types));
        function.copy_target_from(self.original);
        function.value().copy_convention(None, self.original, None);
        for (index, position) in layout::primals(&purposes) {
            function.value().copy_convention(Some(position), self.original, Some(index));
        }
        function
    }

    /// The parameter of the declared function that has a purpose.
    pub(super) fn parameter(&self, function: Function, purpose: Purpose) -> Option<Value> {
        layout::find(&self.layout(), &function.parameters(), purpose)
    }

    /// One for each parameter of the prepared root, and then the seed or the address for the tangent.
    pub fn arguments(&self, builder: &Builder, function: Function) -> (Vec<RootArgument>, Option<Value>) {
        self.arguments_along(0, builder, function)
    }

    pub(super) fn arguments_along(
        &self,
        direction: u32,
        builder: &Builder,
        function: Function,
    ) -> (Vec<RootArgument>, Option<Value>) {
        let in_memory = |value: Value| if passed_in_memory(value.ty()) { builder.spill(value) } else { value };
        let (purposes, given) = (self.layout(), function.parameters());
        let pick = |purpose| layout::find(&purposes, &given, purpose).map(in_memory);
        let mut arguments = Vec::new();
        for (index, position) in layout::primals(&purposes) {
            let primal = in_memory(given[position]);
            arguments
                .push((primal, pick(Purpose::Shadow(index, direction)).or(pick(Purpose::Adjoint(index, direction)))));
        }
        let seed = pick(Purpose::Result(direction));
        arguments.extend(passed_in_memory(self.result()).then(|| (builder.variable(self.result()), seed)));
        (arguments, seed)
    }
}
