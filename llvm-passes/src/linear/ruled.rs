//! The linear operation for a call with supplied sweeps.

use std::rc::Rc;

use super::{Lineariser, Operation, Slot};
use crate::analysis::{Reach, Step};
use crate::ir::{Builder, FloatKind, Value};
use crate::ruled::{Outline, Role};
use crate::runtime;

/// What follows an argument in a call of a sweep.
#[derive(Clone, Copy)]
pub enum Derivative {
    /// The address of a variable.
    Value(Slot),
    /// Null if there is none.
    Shadow(Value),
    /// Derivatives that may be in the side table, from which they are lent as an array.
    Lent { shadow: Value, bytes: Value, kind: FloatKind, is_written: bool },
}

#[derive(Clone)]
pub struct RuledCall {
    pub outline: Rc<Outline>,
    /// The call's arguments, and what follows each.
    pub arguments: Vec<(Value, Option<Derivative>)>,
    /// `None` unless it returns a float.
    pub result: Option<Derivative>,
    /// What the augmented function hands to the reverse: a load of the variable that it is left in.
    pub record: Option<Value>,
}

impl RuledCall {
    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.arguments.iter().filter_map(|argument| match argument.1 {
            Some(Derivative::Value(slot)) => Some(slot),
            _ => None,
        })
    }

    pub fn lends(&self) -> bool {
        self.arguments.iter().any(|argument| matches!(argument.1, Some(Derivative::Lent { .. })))
    }

    /// The values that the reverse function looks at.
    pub fn reads(&self, tape: Value) -> Vec<Value> {
        let Some(reverse) = self.outline.rule.reverse else { return Vec::new() };
        let mut is_used = reverse.parameters().into_iter().map(Value::is_used);
        let mut if_used = |value: Option<Value>| is_used.next().and_then(|is_used| value.filter(|_| is_used));
        let mut values = vec![if_used(Some(tape)), if_used(self.record)];
        for &(argument, derivative) in &self.arguments {
            values.push(if_used(Some(argument)));
            match derivative {
                None => {}
                Some(Derivative::Value(_)) => _ = if_used(None),
                Some(Derivative::Shadow(shadow)) => values.push(if_used(Some(shadow))),
                Some(Derivative::Lent { shadow, bytes, .. }) => {
                    values.extend([if_used(None), Some(tape), Some(argument), Some(shadow), Some(bytes)])
                }
            }
        }
        values.into_iter().flatten().collect()
    }
}

impl Lineariser<'_> {
    pub(super) fn add_ruled_call(&mut self, step: Step, next: Value) {
        let (call, null) = (step.instruction, self.module.pointer().zero());
        let outline = self.analysis.outlines.of(call).expect("a ruled call has an outline").clone();
        if !self.analysis.is_active_call(&outline) {
            return;
        }
        let of_float = |this: &Self, value: Value| {
            let slot = this.slot(value, value.ty().float_kind()?);
            Some(slot.map_or(Derivative::Shadow(null), Derivative::Value))
        };
        let mut arguments = Vec::new();
        for (parameter, role) in outline.rule.roles.iter().enumerate() {
            let argument = outline.argument(parameter);
            let derivative = match role {
                Role::Plain => None,
                Role::Float => of_float(self, argument),
                Role::Shadowed => Some(self.shadow_argument(step.body, &outline, parameter)),
            };
            arguments.push((argument, derivative));
        }
        let record = outline.rule.reverse.map(|_| {
            let variable = Builder::before(call).variable(null.ty());
            Builder::before(call).store(null, variable);
            Builder::after(call).load(null.ty(), variable)
        });
        let result = of_float(self, call);
        self.push(step.body, next, Operation::Ruled(RuledCall { outline, arguments, result, record }));
    }

    fn shadow_argument(&mut self, body: usize, outline: &Outline, parameter: usize) -> Derivative {
        let (analysis, argument, null) = (self.analysis, outline.argument(parameter), self.module.pointer().zero());
        let mut regions = outline.regions().filter(|(region, _)| region.parameter == parameter);
        let Some((region, ghost)) = regions.find(|&(_, ghost)| analysis.is_active_region(ghost)) else {
            return Derivative::Shadow(null);
        };
        let (access, shadow) = (analysis.ghost_access(ghost), self.shadow(body, argument));
        match (analysis.reach(&access), region.bytes, region.element.float_kind()) {
            (Reach::Direct, ..) => Derivative::Shadow(shadow),
            (Reach::Side, Some(bytes), Some(kind)) => {
                Derivative::Lent { shadow, bytes: outline.argument(bytes), kind, is_written: region.writes }
            }
            _ => {
                let (guard, builder) = (self.guard(body, argument), Builder::before(outline.call));
                let stores_active_data = ghost.store.is_some_and(|store| !analysis.active(store.operand(0)).is_empty());
                if stores_active_data && access.objects().all(|object| analysis.is_shadowed(object)) {
                    let bytes = region.bytes.map_or(self.module.word(1), |at| outline.argument(at));
                    runtime::call(&builder, "require_shadow", &[shadow, argument, bytes]);
                }
                Derivative::Shadow(builder.select(guard, shadow, null))
            }
        }
    }
}
