//! The activity of ruled calls.

use super::{Access, Analysis, Channels, Reach};
use crate::diagnostic::{Diagnostic, Kind};
use crate::ir::Value;
use crate::ruled::{Ghost, Outline};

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

    /// Why a call's sweeps cannot be given the derivatives of some argument.
    pub(super) fn unservable(&self, call: Value) -> Option<Diagnostic> {
        let outline = self.outlines.of(call).expect("a ruled call has an outline");
        for (region, ghost) in outline.regions() {
            let first = self.points_to.access(outline.argument(region.parameter), 1, 1);
            let (what, fix) = match region.element.float_kind() {
                None if !self.active_at(&first).is_empty()
                    || outline.rule.is_remote && region.reads && !self.varied_at(&first).is_empty() =>
                {
                    ("takes active floats as another type", "pass them with their real type")
                }
                Some(_)
                    if self.is_active_region(ghost)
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
            let name = super::mpi::routine_of(outline).unwrap_or_else(|| outline.rule.name.clone());
            return Some(Diagnostic::new(Kind::Unsupported, format!("`{name}` {what}"), fix));
        }
        None
    }
}
