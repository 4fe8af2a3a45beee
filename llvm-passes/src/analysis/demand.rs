//! Which pointers need shadows, and which writes must be repeated in a shadow to keep those.

use super::flow::{Direction, Graph};
use super::{Access, Action, Analysis, Channels, Facts, ObjectId, Origin};
use crate::ir::Value;
use crate::known::library::Effect;
use crate::model::Mode;

impl Analysis {
    /// Finds the pointers whose shadows derivative code needs.
    pub(super) fn demand_shadows(&mut self, graph: &Graph, mode: Mode) {
        let mut demanded = std::mem::take(&mut self.demanded);
        for value in self.shadowed_for_rules() {
            demanded.add(value, Channels::POINTER);
        }
        // Memory that the caller calls constant is always its own shadow.
        let may_have_shadow = |value| {
            let is_constant = |object| {
                matches!(self.points_to.origin(object), Origin::World | Origin::Private(_) | Origin::Constant { .. })
            };
            !self.points_to.objects_of(value).all(is_constant)
        };
        let admit = |value, channels: Channels| if may_have_shadow(value) { channels } else { Channels::empty() };
        loop {
            graph.solve(Direction::Backward, &mut demanded, &admit);
            let mut needed = Vec::new();
            for &step in &self.steps {
                let (at, (read, written)) = (step.instruction, self.points_to.accesses(step));
                if let Some(written) = written {
                    let is_mirrored = !demanded.at(&written).is_empty() || self.mirrors_sizes(&written, &demanded);
                    if is_mirrored || !self.active_at(&written).is_empty() {
                        needed.extend([written.pointer].into_iter().chain(read.map(|read| read.pointer)));
                    }
                } else if read.is_some() && !(demanded.of(at) | self.active(at)).is_empty() {
                    needed.push(at.operand(0));
                } else if matches!(step.action, Action::Library(Effect::Free)) {
                    let has_real_shadow = |object| match self.points_to.origin(object) {
                        Origin::Heap(site) if mode == Mode::Forward => !demanded.of(site).is_empty(),
                        _ => self.given.contains(&object),
                    };
                    needed.extend(self.points_to.objects_of(at.operand(0)).any(has_real_shadow).then(|| at.operand(0)));
                }
            }
            needed.retain(|&pointer| may_have_shadow(pointer));
            if needed.into_iter().filter(|&pointer| demanded.add(pointer, Channels::POINTER)).count() == 0 {
                break;
            }
        }
        self.demanded = demanded;
    }

    pub fn needs_shadow(&self, value: Value) -> bool {
        !self.demanded.of(value).is_empty()
    }

    pub fn has_shadow_pointers(&self, object: ObjectId) -> bool {
        self.demanded.cells(object).next().is_some()
    }

    /// Whether a write must be repeated in the shadow, for the pointers there.
    pub fn is_mirrored(&self, access: &Access) -> bool {
        (!self.demanded.at(access).is_empty() || self.mirrors_sizes(access, &self.demanded))
            && !access.objects().all(|object| self.unmirrored.contains(&object))
    }

    /// The same for one value. A float may hold a pointer, but must not replace the caller's seeds.
    pub fn mirrors_store(&self, value: Value, access: &Access) -> bool {
        let may_point = || self.points_to.of(value).is_some() && !access.objects().any(|object| self.is_given(object));
        self.is_mirrored(access) && (value.ty().float_kind().is_none() || may_point())
    }

    /// The caller's shadow of a container needs its lengths as well as its pointers.
    fn mirrors_sizes(&self, access: &Access, demanded: &Facts) -> bool {
        let is_container = |object| self.given.contains(&object) && demanded.cells(object).next().is_some();
        access.size <= 8 && access.objects().any(is_container) && self.varied.at(access).is_empty()
    }
}
