//! Linear operations for instructions that read, write, allocate or free memory.

use super::{Lineariser, Operation, Place, Shape, Slot};
use crate::analysis::bytes::last_byte;
use crate::analysis::layout::Pattern;
use crate::analysis::{Access, Action, Channels, Reach, Step, UNBOUNDED};
use crate::ir::{Builder, FloatKind, Value};
use crate::known::library::Effect;
use crate::model::limits::MOST_ITEMISED_FLOATS;
use crate::prepare::BodyId;
use crate::runtime;

impl Lineariser<'_> {
    pub(super) fn add_memory_step(&mut self, step: Step, next: Value) {
        let at = step.instruction;
        let (read, written) = self.analysis.points_to.accesses(step);
        for access in read.iter().chain(&written).filter(|access| self.analysis.is_doubtful(at, access)) {
            let shadow = self.shadow(step.body, access.pointer);
            runtime::call(&Builder::before(at), "require_own_memory", &[shadow, access.pointer]);
        }
        match (step.action, (read, written)) {
            (Action::Load, (Some(access), _)) => {
                for result in self.slots(at) {
                    let place = self.place(step.body, &access, at.alignment(), result.shape.in_pieces);
                    self.push(step.body, next, Operation::Load { result, place });
                }
            }
            (Action::Store, (_, Some(access))) => self.add_store(step, &access, next),
            (_, (source, Some(target))) => self.add_block(step, &target, source.as_ref(), next),
            (Action::Stack | Action::Library(Effect::Allocate { .. }), _) => self.add_allocation(step, next),
            (Action::Library(Effect::Free), _) if self.has_real_shadow(at.operand(0)) => {
                let shadow = self.shadow(step.body, at.operand(0));
                self.output.bodies[step.body].shadow_frees.push((at, shadow));
            }
            _ => {}
        }
    }

    /// Whether a shadow may have come from an allocator rather than from the tape.
    fn has_real_shadow(&self, pointer: Value) -> bool {
        let is_real = |object| self.mode == crate::model::Mode::Forward || self.analysis.is_given(object);
        self.has_shadow(pointer) && self.analysis.points_to.objects_of(pointer).any(is_real)
    }

    fn place(&mut self, body: BodyId, access: &Access, alignment: u64, by_address: bool) -> Place {
        let reach = self.analysis.reach(access);
        let by_address = by_address || reach == Reach::Side;
        Place {
            reach,
            shadow: self.shadow(body, access.pointer),
            primal: by_address.then_some(access.pointer),
            guard: (reach == Reach::Guarded && !by_address).then(|| self.guard(body, access.pointer)),
            may_hold_pointer: self.analysis.is_mirrored(access)
                && access.objects().any(|object| self.analysis.is_given(object)),
            direction: 0,
            site: None,
            offset: 0,
            alignment,
            objects: access.objects().collect(),
        }
    }

    fn add_store(&mut self, step: Step, access: &Access, next: Value) {
        let (store, value) = (step.instruction, step.instruction.operand(0));
        if self.analysis.mirrors_store(value, access) {
            self.mirror_store(step, access);
        }
        // Formats that are only ended go first, since in a shadow they share their bytes with the rest.
        let mut kinds: Vec<_> = self.analysis.active_at(access).kinds().collect();
        kinds.sort_by_key(|&kind| self.slot(value, kind).is_some());
        if self.analysis.is_mirrored(access)
            && self.analysis.has_plain_shadow(access)
            && value.ty().scalar().is_pointer()
        {
            return;
        }
        for kind in kinds {
            let source = self.slot(value, kind);
            let is_cut = self.analysis.useful_at(access).contains(Channels::of(kind).pieces());
            let shape = source.map_or_else(|| self.shape(value, kind, is_cut), |source| source.shape);
            let place = self.place(step.body, access, store.alignment(), shape.in_pieces && source.is_some());
            self.push(step.body, next, Operation::Store { source, shape, place });
        }
    }

    fn add_block(&mut self, step: Step, target: &Access, source: Option<&Access>, next: Value) {
        let (call, body) = (step.instruction, step.body);
        if self.analysis.is_mirrored(target) {
            self.mirror_block(step, target, source);
        }
        for kind in self.analysis.active_at(target).kinds() {
            let source = source.filter(|_| !self.analysis.program.bodies[body].is_inactive);
            let source = source.filter(|source| self.analysis.varied_at(source).contains(Channels::of(kind)));
            let mut ends = self.analysis.float_ends(target, kind);
            let sides = || source.into_iter().chain([target]);
            let is_whole = ends.0.len() as u64 == target.size;
            if is_whole && ends.is_separate(kind) && ends.marked().count() <= MOST_ITEMISED_FLOATS {
                let places = (
                    self.place(body, target, call.argument_alignment(0), false),
                    source.map(|source| self.place(body, source, 1, false)),
                );
                self.add_items(body, next, kind, &ends, places);
                continue;
            }
            // Between the floats of the program's own objects, shadows hold zeros, which are harmless to move.
            let is_private = sides().flat_map(Access::objects).all(|object| !self.analysis.is_given(object));
            if is_private
                && ends.is_in_line(kind)
                && !self.analysis.is_mirrored(target)
                && self.analysis.active_at(target).kinds().count() == 1
            {
                ends = Pattern((0..kind.width()).map(|at| at == last_byte(kind)).collect());
            }
            let is_fast = ends.is_array_of(kind) && matches!(kind, FloatKind::Float | FloatKind::Double);
            let by_address = !is_fast || sides().any(|access| self.analysis.reach(access) == Reach::Side);
            let (target, source) =
                (self.place(body, target, 1, by_address), source.map(|source| self.place(body, source, 1, by_address)));
            self.push(body, next, Operation::Block { kind, target, source, bytes: call.operand(2), ends });
        }
    }

    /// All the loads come first, since the two sides may overlap.
    fn add_items(
        &mut self,
        body: BodyId,
        next: Value,
        kind: FloatKind,
        ends: &Pattern,
        (target, source): (Place, Option<Place>),
    ) {
        let shape = Shape { kind, ty: kind.ty(self.module), in_pieces: false };
        let mut stores = Vec::new();
        for offset in ends.marked().map(|end| end - last_byte(kind)) {
            let carried = source.as_ref().map(|source| {
                let result = Slot { value: Builder::before(next).placeholder(shape.ty), shape };
                self.push(body, next, Operation::Load { result, place: Place { offset, ..source.clone() } });
                result
            });
            stores.push(Operation::Store {
                source: carried,
                shape,
                place: Place { offset, alignment: 1, ..target.clone() },
            });
        }
        for store in stores {
            self.push(body, next, store);
        }
    }

    /// The side table is keyed by address, so a new object must not share entries with an old one.
    fn add_allocation(&mut self, step: Step, next: Value) {
        let access = self.analysis.points_to.access(step.instruction, UNBOUNDED, 1);
        let channels: Channels = access.objects().map(|object| self.analysis.side_channels(object)).collect();
        for kind in channels.kinds() {
            let bytes = self.allocated_bytes(&Builder::before(next), step);
            let target = Place { reach: Reach::Side, ..self.place(step.body, &access, 1, true) };
            let ends = self.analysis.float_ends(&access, kind);
            self.push(step.body, next, Operation::Block { kind, target, source: None, bytes, ends });
        }
    }
}
