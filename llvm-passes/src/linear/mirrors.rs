//! Keeps shadow pointers in memory beside their pointers, by repeating loads, stores and copies.

use super::Lineariser;
use crate::analysis::{Access, Step};
use crate::ir::{Builder, Value};
use crate::model::limits::MOST_MIRRORED_RUNS;
use crate::runtime;

impl Lineariser<'_> {
    pub(super) fn load_shadow(&mut self, step: Step) -> Value {
        let (load, access) = (step.instruction, self.analysis.points_to.accesses(step).0.expect("a load reads"));
        let address = self.shadow(step.body, access.pointer);
        let builder = Builder::after(load);
        let shadow = if self.analysis.can_load_shadow(&access) {
            let shadow = builder.load_aligned(load.ty(), address, load.alignment().min(8));
            self.output.shadow_accesses.insert(shadow, (load, access));
            shadow
        } else {
            let (slot, tape) = (builder.variable(load.ty()), self.output.bodies[step.body].tape());
            runtime::call(
                &builder,
                "load_pointer",
                &[tape, address, access.pointer, self.module.word(access.size), slot],
            );
            builder.load(load.ty(), slot)
        };
        let points_to = &self.analysis.points_to;
        if load.ty().float_kind().is_some()
            || !points_to.objects_of(load).any(|object| points_to.origin(object).is_behind_pointer())
        {
            return shadow;
        }
        // The caller may leave null in the shadow of a pointer to constants.
        builder.select(builder.is_zero(shadow), load, shadow)
    }

    /// Repeats a store in the shadow. It goes first, so that a shadow which is the data itself is mended.
    pub(super) fn mirror_store(&mut self, step: Step, access: &Access) {
        let (store, value) = (step.instruction, step.instruction.operand(0));
        let (shadow, address) = (self.shadow(step.body, value), self.shadow(step.body, access.pointer));
        let builder = Builder::before(store);
        if self.analysis.has_plain_shadow(access) {
            let mirror = builder.store_aligned(shadow, address, store.alignment().min(8));
            self.output.mirrors.insert(store, mirror);
            self.output.shadow_accesses.insert(mirror, (store, access.clone()));
        } else if shadow != value || address != access.pointer {
            let [value, shadow] = [value, shadow].map(|value| builder.spill(value));
            let arguments = [
                self.output.bodies[step.body].tape(),
                address,
                access.pointer,
                self.module.word(access.size),
                value,
                shadow,
            ];
            self.output.mirrors.insert(store, runtime::call(&builder, "store_pointer", &arguments));
        }
    }

    pub(super) fn mirror_block(&mut self, step: Step, target: &Access, source: Option<&Access>) {
        let (call, pattern) = (step.instruction, self.analysis.pointer_bytes(target));
        let to = self.shadow(step.body, target.pointer);
        let from = source.map(|source| self.shadow(step.body, source.pointer));
        let builder = Builder::before(call);
        let is_plain = source.into_iter().chain([target]).all(|access| self.analysis.has_plain_shadow(access));
        let repeat = |start: u64, bytes: Value| match from {
            Some(from) => builder.move_bytes(builder.offset_by(to, start), builder.offset_by(from, start), bytes),
            None => builder.fill(builder.offset_by(to, start), call.operand(1), bytes),
        };
        let mut runs: Vec<std::ops::Range<u64>> = Vec::new();
        for at in pattern.marked() {
            match runs.last_mut().filter(|run| run.end == at) {
                Some(run) => run.end += 1,
                None => runs.push(at..at + 1),
            }
        }
        let has_floats = source.into_iter().chain([target]).any(|access| !self.analysis.varied_at(access).is_empty());
        let may_overlap =
            source.is_some_and(|source| source.objects().any(|object| target.objects().any(|other| other == object)));
        let first = if is_plain && (pattern.is_full() || !has_floats) {
            Some(repeat(0, call.operand(2)))
        } else if is_plain
            && pattern.0.len() as u64 == target.size
            && runs.len() <= if may_overlap { 1 } else { MOST_MIRRORED_RUNS }
        {
            runs.iter()
                .map(|run| repeat(run.start, self.module.word(run.end - run.start)))
                .collect::<Vec<_>>()
                .first()
                .copied()
        } else {
            let (tape, null) = (self.output.bodies[step.body].tape(), self.module.pointer().zero());
            let (mask, period) = (self.module.add_bytes(&pattern.bytes()), self.module.word(pattern.0.len() as u64));
            let arguments = [
                tape,
                call.operand(2),
                mask,
                period,
                to,
                target.pointer,
                from.unwrap_or(null),
                source.map_or(null, |source| source.pointer),
            ];
            Some(runtime::call(&builder, "copy_pointers", &arguments))
        };
        self.output.mirrors.extend(first.map(|first| (call, first)));
    }
}
