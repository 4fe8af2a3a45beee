//! The linear operation for a call with supplied sweeps.

use std::hash::BuildHasher;
use std::rc::Rc;

use rustc_hash::FxBuildHasher;

use super::{Lineariser, Operation, Slot};
use crate::analysis::ruled::{Ghost, Outline, ParameterKind, Region};
use crate::analysis::{Reach, Step};
use crate::ir::{Builder, FloatKind, Value};
use crate::prepare::BodyId;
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
    /// The same call in each further direction. Their slots are wide, as are this one's.
    pub others: Vec<RuledCall>,
}

impl RuledCall {
    /// Each direction's call, with its number.
    pub fn directions(&self) -> impl Iterator<Item = (u32, &Self)> {
        (0..).zip([self].into_iter().chain(&self.others))
    }

    /// Whether its sweeps can run once for each direction, if what they write is put back in between.
    pub fn can_repeat(&self) -> bool {
        let rule = &self.outline.rule;
        (rule.is_repeatable && !rule.is_remote) || (rule.is_custom && rule.regions.iter().all(|region| !region.writes))
    }

    pub fn map_slots(&self, map: impl Fn(Slot) -> Slot) -> Self {
        let mut mapped = self.clone();
        for derivative in mapped.arguments.iter_mut().map(|argument| &mut argument.1).chain([&mut mapped.result]) {
            if let Some(Derivative::Value(slot)) = derivative {
                *slot = map(*slot);
            }
        }
        mapped
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.arguments.iter().filter_map(|argument| match argument.1 {
            Some(Derivative::Value(slot)) => Some(slot),
            _ => None,
        })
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
        values.into_iter().flatten().chain(self.others.iter().flat_map(|other| other.reads(tape))).collect()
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
                ParameterKind::Plain => None,
                ParameterKind::Float => of_float(self, argument),
                ParameterKind::Shadowed if outline.rule.is_custom => {
                    Some(self.custom_shadow(step.body, &outline, parameter))
                }
                ParameterKind::Shadowed => Some(self.shadow_argument(step.body, &outline, parameter)),
            };
            arguments.push((argument, derivative));
        }
        let record = outline.rule.reverse.map(|_| {
            let variable = Builder::before(call).spill(null);
            Builder::after(call).load(null.ty(), variable)
        });
        let result = of_float(self, call);
        self.push(
            step.body,
            next,
            Operation::Ruled(RuledCall { outline, arguments, result, record, others: Vec::new() }),
        );
    }

    /// A user's rule is never given null for a constant, but a spare shadow.
    fn custom_shadow(&mut self, body: BodyId, outline: &Outline, parameter: usize) -> Derivative {
        let (analysis, argument, builder) = (self.analysis, outline.argument(parameter), Builder::before(outline.call));
        let (points_to, shadow) = (&analysis.points_to, self.shadow(body, argument));
        let is_certain = |object| analysis.is_shadowed(object) && !points_to.origin(object).is_behind_pointer();
        let regions = || outline.regions().filter(|(region, _)| region.parameter == parameter && region.has_shadow);
        if shadow != argument && points_to.objects_of(argument).all(is_certain) {
            return Derivative::Shadow(shadow);
        }
        if regions().any(|(region, ghost)| region.path.is_empty() && !region.is_guess && self.loses_data(ghost)) {
            runtime::call(&builder, "require_shadow", &[shadow, argument, self.module.word(1)]);
        }
        let field = |(region, _): (&Region, Ghost)| {
            let bytes = if region.element.is_pointer() { 0 } else { self.module.size(region.element) as i64 };
            Some([region.at.exact().filter(|_| region.path.is_empty())?, bytes].map(i64::to_ne_bytes).concat())
        };
        let fields: Option<Vec<_>> =
            regions().filter(|(region, _)| region.element.float_kind().is_none()).map(field).collect();
        let arguments = [
            self.output.bodies[body].tape(),
            shadow,
            argument,
            self.module.word(FxBuildHasher.hash_one((&outline.rule.name, parameter))),
            self.module.add_bytes(&fields.as_ref().map_or(Vec::new(), |fields| fields.concat())),
            self.module.word(fields.map_or(u64::MAX, |fields| fields.len() as u64)),
        ];
        Derivative::Shadow(runtime::call(&builder, "spare_shadow", &arguments))
    }

    /// Whether active data would be lost if the caller gave no shadow for it.
    fn loses_data(&self, ghost: Ghost) -> bool {
        ghost.store.is_some_and(|store| !self.analysis.active(store.operand(0)).is_empty())
            && self.analysis.ghost_access(ghost).objects().all(|object| self.analysis.is_shadowed(object))
    }

    fn shadow_argument(&mut self, body: BodyId, outline: &Outline, parameter: usize) -> Derivative {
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
                if self.loses_data(ghost) {
                    let bytes = region.bytes.map_or(self.module.word(1), |at| outline.argument(at));
                    runtime::call(&builder, "require_shadow", &[shadow, argument, bytes]);
                }
                Derivative::Shadow(builder.select(guard, shadow, null))
            }
        }
    }
}
