//! The activity of ruled calls.

use super::{Ghost, Outline, Region};
use crate::analysis::refusals::named_by;
use crate::analysis::{Access, Action, Analysis, Channels, ObjectId, Origin, Reach, Span, WORLD};
use crate::ir::{FloatKind, Function, Value, demangle};
use crate::model::Diagnostic;

impl Analysis {
    pub fn ghost_access(&self, ghost: Ghost) -> Access {
        let (address, element) = match (ghost.load, ghost.store) {
            (Some(load), _) => (load.operand(0), load),
            (_, Some(store)) => (store.operand(1), store.operand(0)),
            _ => unreachable!("a region is read or written"),
        };
        let size = self.program.module.stored_size(element.ty());
        self.points_to.access(address, size, size)
    }

    /// Whether a region's derivatives are read, or are replaced.
    pub fn is_active_region(&self, ghost: Ghost) -> bool {
        ghost.load.is_some_and(|load| !self.active(load).is_empty())
            || ghost.store.is_some_and(|store| {
                self.active_at(&self.ghost_access(ghost)).intersects(Channels::native(store.operand(0)))
            })
    }

    /// Whether a call needs its sweeps. Any other is simply made.
    pub fn is_active_call(&self, outline: &Outline) -> bool {
        outline.rule.is_remote
            || !self.active(outline.call).is_empty()
            || outline.ghosts.iter().any(|&ghost| self.is_active_region(ghost))
    }

    /// A custom rule needs the shadows of its pointers, and may read sizes and pointers from them.
    pub(in crate::analysis) fn shadowed_for_rules(&self) -> impl Iterator<Item = Value> {
        let custom = self.outlines.iter().filter(|outline| outline.rule.is_custom);
        custom.flat_map(|outline| outline.regions().filter(|(region, _)| region.has_shadow)).filter_map(
            |(region, ghost)| {
                ghost.load.map(|load| if region.element.float_kind().is_some() { load.operand(0) } else { load })
            },
        )
    }

    /// The objects that the program's own memory points to, in some bytes.
    fn held_in(&self, access: &Access) -> Vec<ObjectId> {
        let own = access.places.iter().filter(|place| self.points_to.origin(place.0).is_own());
        let cells = own.flat_map(|&(object, span)| self.points_to.objects[object].cells.overlapping(span));
        cells.flat_map(|cell| cell.fact.objects()).collect()
    }

    /// Whether the program itself loads or stores floats of another format in these bytes.
    fn holds_other_floats(&self, access: &Access, kind: FloatKind) -> bool {
        self.steps.iter().filter(|step| matches!(step.action, Action::Load | Action::Store)).any(|&step| {
            let (read, written) = self.points_to.accesses(step);
            let value = step.instruction.accessed_value();
            let meets = |&(object, span): &(ObjectId, Span)| {
                object != WORLD && access.places.iter().any(|&(other, at)| object == other && span.overlaps(at))
            };
            value.ty().float_kind().is_some_and(|other| other != kind)
                && read.iter().chain(&written).flat_map(|own| &own.places).any(meets)
        })
    }

    /// What keeps the regions that were inferred for a custom rule from describing its arguments.
    fn misfit(&self, outline: &Outline, region: &Region, ghost: Ghost) -> Option<(&'static str, &'static str)> {
        let access = self.ghost_access(ghost);
        let is_covered =
            |object| outline.ghosts.iter().any(|&other| self.ghost_access(other).objects().any(|at| at == object));
        let is_missed = |&object: &ObjectId| self.varied.objects.contains_key(&object) && !is_covered(object);
        let link = ghost.link.map(|link| self.ghost_access(Ghost { load: Some(link), ..ghost }));
        let first = self.points_to.access(outline.argument(region.parameter), 1, 1);
        let is_own = access.objects().any(|object| self.points_to.origin(object).is_own());
        let as_arrays = "pass it the arrays themselves";
        Some(match region.element.float_kind() {
            None if region.writes && is_own => ("may change the pointers in an argument", as_arrays),
            _ if !region.has_shadow => return None,
            _ if self.held_in(&access).iter().any(is_missed) => {
                ("takes pointers to active data that its rule is not seen to follow", as_arrays)
            }
            Some(_)
                if link.is_some_and(|link| self.held_in(&link).into_iter().any(|object| !self.is_shadowed(object))) =>
            {
                ("takes a struct that points to constant data, and its rule uses that data's shadow", as_arrays)
            }
            Some(kind) if region.path.is_empty() && region.at.low == 0 && self.holds_other_floats(&first, kind) => (
                "takes floats whose format its rule does not show",
                "define the rule's functions in this file, or compile and link with -flto",
            ),
            _ => return None,
        })
    }

    /// Why a call's sweeps cannot be given the derivatives of some argument.
    pub(in crate::analysis) fn unservable(&self, call: Value) -> Option<Diagnostic> {
        let outline = self.outlines.of(call).expect("a ruled call has an outline");
        let named =
            named_by(call.callee().filter(|_| outline.rule.is_custom).into_iter().map(Function::value).collect());
        let is_varied = |&global: &Value| {
            self.points_to.find(Origin::Global(global)).is_some_and(|object| self.varied.objects.contains_key(&object))
        };
        if let Some(global) = named.into_iter().filter(is_varied).map(Value::name).min() {
            let cause = format!(
                "`{}` has a rule, and uses the global `{}`, which holds active data",
                outline.rule.name,
                demangle(&global)
            );
            return Some(Diagnostic::unsupported(cause, "pass that as an argument, or declare the global inactive"));
        }
        for (region, ghost) in outline.regions() {
            let first = self.points_to.access(outline.argument(region.parameter), 1, 1);
            let is_bounded =
                region.bytes.is_some_and(|bytes| outline.argument(bytes).as_integer().is_some_and(|bytes| bytes > 0));
            let read = if is_bounded { self.ghost_access(ghost) } else { first.clone() };
            let (what, fix) = match region.element.float_kind() {
                _ if outline.rule.is_custom
                    && let Some(misfit) = self.misfit(outline, region, ghost) =>
                {
                    misfit
                }
                None if !outline.rule.is_custom
                    && (!self.active_at(&first).is_empty() || region.reads && !self.varied_at(&read).is_empty()) =>
                {
                    ("takes active floats as another type", "pass them with their real type")
                }
                Some(_)
                    if region.has_shadow
                        && self.is_active_region(ghost)
                        && self.reach(&self.ghost_access(ghost)) == Reach::Side
                        && region.bytes.is_none() =>
                {
                    (
                        "takes active data in memory that has no shadow",
                        "give that argument a shadow, or keep the floats in an array of their own",
                    )
                }
                _ => continue,
            };
            let name = crate::analysis::mpi::routine_of(outline).unwrap_or_else(|| outline.rule.name.clone());
            return Some(Diagnostic::unsupported(format!("`{name}` {what}"), fix));
        }
        None
    }
}
