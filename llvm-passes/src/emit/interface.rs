//! The signature of the derivative that a request asks for, and how its parameters reach the prepared root.

use crate::analysis::Goal;
use crate::ir::{Builder, Function, Type, Value};
use crate::linear::Width;
use crate::model::{Activity, Budget, Mode, Request};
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
pub type Argument = (Value, Option<Value>);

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
            activities,
            active_result: self.has_active_result(),
            is_split: self.is_split,
        }
    }

    pub fn declare(&self) -> Function {
        let (module, mut types, mut positions) = (self.original.module(), Vec::new(), Vec::new());
        let in_each_direction = |ty| vec![ty; self.width.0 as usize];
        for (ty, activity) in self.original.signature().parameters().into_iter().zip(&self.request.activities) {
            positions.push(types.len());
            types.push(ty);
            types.extend(match activity {
                Activity::Const => Vec::new(),
                Activity::Dup => in_each_direction(ty),
                Activity::Out => in_each_direction(module.pointer()),
            });
        }
        if self.has_active_result() {
            let is_seed = self.request.mode == Mode::Reverse;
            types.extend(in_each_direction(if is_seed { self.result() } else { module.pointer() }));
        }
        types.extend((self.request.options.tape_budget == Budget::Parameter).then(|| module.integer(64)));
        self.declare_with(&types, &positions)
    }

    /// `positions` says where the original's parameters are among `types`.
    pub(super) fn declare_with(&self, types: &[Type], positions: &[usize]) -> Function {
        let function = self.original.module().add_function(&self.name, self.result().function(types));
        function.copy_target_from(self.original);
        function.value().copy_convention(None, self.original, None);
        positions
            .iter()
            .copied()
            .enumerate()
            .for_each(|(from, to)| function.value().copy_convention(Some(to), self.original, Some(from)));
        function
    }

    /// One for each parameter of the prepared root, and then the seed or the address for the tangent.
    pub fn arguments(&self, builder: &Builder, function: Function) -> (Vec<Argument>, Option<Value>) {
        self.arguments_along(0, builder, function)
    }

    pub(super) fn arguments_along(
        &self,
        direction: u32,
        builder: &Builder,
        function: Function,
    ) -> (Vec<Argument>, Option<Value>) {
        let in_memory = |value: Value| if passed_in_memory(value.ty()) { builder.spill(value) } else { value };
        let (given, mut position) = (function.parameters(), 0);
        let mut pick = |index: u32, among: u32| {
            position += among;
            in_memory(given[(position - among + index) as usize])
        };
        let mut arguments = Vec::new();
        for &activity in &self.request.activities {
            arguments.push((pick(0, 1), (activity != Activity::Const).then(|| pick(direction, self.width.0))));
        }
        let seed = self.has_active_result().then(|| pick(direction, self.width.0));
        arguments.extend(passed_in_memory(self.result()).then(|| (builder.variable(self.result()), seed)));
        (arguments, seed)
    }
}
