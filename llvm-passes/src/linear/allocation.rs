//! Makes the shadows of the program's own variables and allocations.

use rustc_hash::FxHashSet;

use super::shadow::SHADOW_ALIGNMENT;
use super::{Lineariser, ObjectShadow};
use crate::analysis::{Action, Analysis, ObjectId, Origin, Step};
use crate::ir::{Builder, Function, Op, Value, types_of};
use crate::known::declared::is_custom_allocation;
use crate::known::library::{Effect, SCRATCH, USABLE_SIZE};
use crate::known::marks::is_plain;
use crate::model::Mode;
use crate::model::limits::LARGEST_SHADOW_ON_STACK;
use crate::prepare::ROOT;
use crate::runtime;

/// The forms of `operator new` that throw.
const THROWING: [&str; 4] = ["_Znwm", "_Znam", "_ZnwmSt11align_val_t", "_ZnamSt11align_val_t"];

/// Gives null if there is no memory, since the function expects no exception after its own allocation.
fn allocate_again(builder: &Builder, allocator: Function, call: Value) -> Value {
    let (module, name, mut arguments) = (builder.module, allocator.name(), call.arguments());
    if allocator.has_body() || !THROWING.contains(&name.as_str()) {
        return builder.call(allocator, &arguments);
    }
    // The tag is an empty struct, which any address can stand for.
    arguments.push(module.add_bytes(&[]));
    let quiet = module.declare(&format!("{name}RKSt9nothrow_t"), call.ty().function(&types_of(&arguments)));
    quiet.add_attribute("nounwind");
    builder.call(quiet, &arguments)
}

fn is_scratch(allocation: Value) -> bool {
    allocation.callee_name().starts_with(SCRATCH)
}

/// The allocations whose shadows forward mode gets from the runtime, which frees those that are left. A free must know
/// which kind it has, so none of them is freed where another may be.
pub fn listed_objects(analysis: &Analysis, mode: Mode) -> FxHashSet<ObjectId> {
    let (points_to, root) = (&analysis.points_to, analysis.program.bodies[ROOT].function);
    if mode != Mode::Forward || !analysis.teams.regions.is_empty() || is_plain(root) || root.module().is_device_code() {
        return FxHashSet::default();
    }
    let is_ours = |&object: &ObjectId| {
        matches!(points_to.origin(object), Origin::Heap(site) if !is_custom_allocation(site) && !is_scratch(site))
            && !analysis.is_given(object)
    };
    let mut listed: FxHashSet<_> = points_to.objects.indices().filter(is_ours).collect();
    let frees = analysis.steps.iter().filter(|step| matches!(step.action, Action::Library(Effect::Free)));
    let shadowed = |step: &Step| {
        points_to.objects_of(step.instruction.operand(0)).filter(|&object| analysis.is_shadowed(object)).collect()
    };
    let freed: Vec<Vec<_>> = frees.map(shadowed).collect();
    let is_mixed = |objects: &[ObjectId], listed: &FxHashSet<_>| {
        objects.iter().any(|object| listed.contains(object)) && !objects.iter().all(|object| listed.contains(object))
    };
    while let Some(mixed) = freed.iter().find(|objects| is_mixed(objects, &listed)) {
        listed.retain(|object| !mixed.contains(object));
    }
    listed
}

impl Lineariser<'_> {
    /// The bytes that an instruction allocates.
    pub(super) fn allocated_bytes(&self, builder: &Builder, step: Step) -> Value {
        let (at, word) = (step.instruction, self.module.integer(64));
        if at.op() == Op::Alloca {
            return step.allocated_bytes(builder);
        }
        if self.has_spare_bytes(at) {
            return builder.call(self.module.declare(USABLE_SIZE, word.function(&[at.ty()])), &[at]);
        }
        let bytes = step.allocated_bytes(builder);
        builder.select(builder.is_zero(at), word.zero(), bytes)
    }

    fn has_spare_bytes(&self, allocation: Value) -> bool {
        let object = self.analysis.points_to.made_by(allocation);
        object.is_some_and(|object| self.measured.contains(&object)) && !is_custom_allocation(allocation)
    }

    pub(super) fn allocate_shadow(&mut self, step: Step) -> Value {
        let (at, builder) = (step.instruction, Builder::after(step.instruction));
        let bytes = self.allocated_bytes(&builder, step);
        let is_given = self.analysis.points_to.objects_of(at).any(|object| self.analysis.is_given(object));
        let fits = |bytes| bytes as u64 <= LARGEST_SHADOW_ON_STACK || self.module.is_device_code();
        let is_small = bytes.as_integer().is_some_and(fits);
        let lasts = step.body == ROOT && at.block() == at.block().function().entry() && is_small;
        let shadow = match at.callee() {
            None if self.mode == Mode::Forward || lasts => builder.copy_with(at, &[]),
            Some(_) if self.analysis.points_to.objects_of(at).any(|object| self.output.listed.contains(&object)) => {
                runtime::call(&builder, "allocate_shadow", &[self.output.bodies[step.body].tape(), bytes])
            }
            Some(_) if (self.mode == Mode::Forward || is_given) && self.has_spare_bytes(at) => {
                let bytes = builder.resize_unsigned(bytes, self.module.size_type());
                builder.call(self.module.declare("malloc", at.ty().function(&[bytes.ty()])), &[bytes])
            }
            Some(allocator) if self.mode == Mode::Forward || is_given => allocate_again(&builder, allocator, at),
            _ => runtime::call(
                &builder,
                "reserve_object",
                &[self.output.bodies[step.body].tape(), bytes, self.module.word(SHADOW_ALIGNMENT)],
            ),
        };
        if at.is_call() && (self.mode == Mode::Forward || is_given) {
            runtime::call(&builder, "require_allocated", &[shadow, at]);
        }
        self.output.object_shadows.insert(at, ObjectShadow { address: shadow, clear: builder.clear(shadow, bytes) });
        shadow
    }
}
