//! Reading and writing derivatives in memory. New code goes before a given instruction.

use super::aliasing::Scopes;
use super::parallel;
use crate::analysis::layout::Pattern;
use crate::analysis::{Analysis, Reach};
use crate::ir::{Builder, FloatKind, FloatTest, Function, IntTest, Module, Op, Value};
use crate::known::marks::is_plain;
use crate::linear::{Place, Shape, arithmetic, side_table};
use crate::model::Mode;
use crate::runtime;

/// Flags of the runtime's `how`.
const SIDE_IF_UNSHADOWED: u64 = 8;
const CHECK_ALIGNMENT: u64 = 16;
const ABSENT: u64 = 32;
const IS_NOT_ADDED: u64 = 64;

const LOST_DATA: &str =
    "active data is stored through a pointer whose shadow is null or the pointer itself; give it a shadow of its own";

pub struct MemoryEmitter<'a> {
    pub analysis: &'a Analysis,
    pub scopes: &'a Scopes<'a>,
}

/// Where code goes, and the tape there if a place needs it.
#[derive(Clone, Copy)]
pub struct Insertion {
    pub before: Value,
    pub tape: Option<Value>,
}

fn how(module: Module, place: &Place, kind: FloatKind, is_uncertain: bool) -> Value {
    let side = if place.reach == Reach::Side { SIDE_IF_UNSHADOWED } else { 0 };
    module.word(kind as u64 | side | if is_uncertain { CHECK_ALIGNMENT } else { 0 })
}

fn guarded(before: Value, guard: Option<Value>) -> Builder {
    Builder::before(guard.map_or(before, |guard| before.insert_if(guard)))
}

/// Whether a place has no derivatives this time. `None` if it always has.
fn is_constant(builder: &Builder, place: &Place) -> Option<Value> {
    let by_address = place.primal.filter(|_| place.reach == Reach::Guarded);
    let by_address = by_address.map(|primal| builder.compare(IntTest::LLVMIntEQ, place.shadow, primal));
    by_address.or_else(|| place.guard.map(|guard| builder.not(guard)))
}

/// Adds one derivative of a rare format to another, for the runtime.
fn adder(module: Module, kind: FloatKind) -> Function {
    let name = format!("adjoin.add.{kind:?}");
    module.function(&name).unwrap_or_else(|| {
        let function = module.add_function(&name, module.void().function(&[module.pointer(); 2]));
        function.make_internal();
        let (builder, addresses) = (Builder::at_end(function.add_block("")), function.parameters());
        let [sum, term] = [0, 1].map(|at| builder.load_aligned(kind.ty(module), addresses[at], 1));
        builder.store_aligned(builder.binary(Op::FAdd, sum, term), addresses[0], 1);
        builder.finish(None);
        function
    })
}

/// The derivatives behind one address: all the lanes, or one.
struct Derivatives<'a> {
    memory: &'a MemoryEmitter<'a>,
    builder: &'a Builder,
    place: &'a Place,
    address: Value,
    shape: Shape,
    lane: Option<u32>,
}

impl Derivatives<'_> {
    fn tag(&self, access: Value) -> Value {
        if self.lane.is_none() {
            access.set_alignment(self.place.alignment.min(self.shape.kind.width()).min(8));
            self.memory.scopes.tag_shadow(access, &self.place.objects);
        }
        access
    }

    fn part(&self, value: Value) -> Value {
        self.lane.map_or(value, |lane| self.builder.lane(value, lane))
    }

    fn load(&self) -> Value {
        self.tag(self.builder.load_aligned(
            if self.lane.is_some() { self.shape.ty.scalar() } else { self.shape.ty },
            self.address,
            1,
        ))
    }

    fn store(&self, value: Value) {
        self.tag(self.builder.store_aligned(value, self.address, 1));
    }
}

impl MemoryEmitter<'_> {
    /// Whether the side table has these derivatives side by side. `tidy/side_cells.rs` then looks up whole streams.
    fn is_in_plane(&self, place: &Place, shape: Shape) -> bool {
        place.is_like_array(shape) && self.analysis.teams.regions.is_empty()
    }

    /// The side table makes room only for the lanes of `added` that are not zero.
    fn each_cell(&self, site: Insertion, place: &Place, shape: Shape, added: Value, mut act: impl FnMut(&Derivatives)) {
        let builder = guarded(site.before, place.guard);
        let mut cell =
            |address, lane| act(&Derivatives { memory: self, builder: &builder, place, address, shape, lane });
        let (Some(primal), Some(tape)) = (place.primal, site.tape) else {
            return cell(builder.offset_by(place.shadow, place.offset), None);
        };
        if self.is_in_plane(place, shape) && !is_plain(site.before.block().function()) {
            let module = builder.module;
            let [shadow, primal] = [place.shadow, primal].map(|start| builder.offset_by(start, place.offset));
            let (key, end) = (
                shape.kind as u64 | u64::from(place.direction) << 8,
                builder.offset_by(primal, module.size(shape.ty.scalar()) * u64::from(shape.ty.lanes())),
            );
            let arguments = [tape, module.word(0), module.word(key), shadow, primal, primal, end];
            return cell(runtime::call(&builder, "side_cells", &arguments), None);
        }
        let tape = side_table(&builder, tape, place.direction);
        for lane in 0..shape.ty.lanes() {
            let [shadow, primal] =
                [place.shadow, primal].map(|start| builder.offset_by(start, place.offset + shape.byte_of(lane)));
            let mut how = how(builder.module, place, shape.kind, shape.in_pieces);
            if !is_plain(site.before.block().function()) {
                let part = builder.lane(added, lane);
                let is_zero = builder.compare_floats(FloatTest::LLVMRealOEQ, part, part.ty().zero());
                how = builder.select(is_zero, builder.binary(Op::Or, how, builder.module.word(IS_NOT_ADDED)), how);
            }
            cell(runtime::call(&builder, "locate", &[tape, how, shadow, primal]), Some(lane));
        }
    }

    /// With `consumes`, leaves zeros behind.
    pub fn read(&self, site: Insertion, place: &Place, shape: Shape, consumes: bool) -> Value {
        let mut whole = shape.ty.zero();
        let merged = place.guard.map(|_| Builder::before(site.before).variable(shape.ty));
        if let Some(slot) = merged {
            Builder::before(site.before).store(whole, slot);
        }
        self.each_cell(site, place, shape, shape.ty.zero(), |cell| {
            let part = cell.load();
            if consumes {
                cell.store(part.ty().zero());
            }
            whole = cell.lane.map_or(part, |lane| cell.builder.with_lane(whole, lane, part));
            if let Some(slot) = merged {
                cell.builder.store(whole, slot);
            }
        });
        merged.map_or(whole, |slot| Builder::before(site.before).load(shape.ty, slot))
    }

    pub fn accumulate(&self, site: Insertion, place: &Place, shape: Shape, adjoint: Value) {
        let is_nonzero = (place.may_hold_pointer && !is_plain(site.before.block().function())).then(|| {
            let builder = Builder::before(site.before);
            let is_nonzero = builder.compare_floats(FloatTest::LLVMRealUNE, adjoint, shape.ty.zero());
            builder.any_lane(is_nonzero)
        });
        let site = Insertion { before: is_nonzero.map_or(site.before, |guard| site.before.insert_if(guard)), ..site };
        self.each_cell(site, place, shape, adjoint, |cell| match place.site {
            Some(site) => parallel::add_later(cell.builder, site, cell.address, adjoint),
            None => cell.store(arithmetic::add(cell.builder, cell.load(), cell.part(adjoint))),
        });
    }

    pub fn write(&self, site: Insertion, place: &Place, shape: Shape, tangent: Value) {
        self.each_cell(site, place, shape, tangent, |cell| cell.store(cell.part(tangent)));
    }

    pub fn clear(&self, site: Insertion, place: &Place, shape: Shape) {
        if shape.in_pieces && place.primal.is_none() {
            let builder = guarded(site.before, place.guard);
            builder.clear(place.shadow, builder.module.word(shape.ty.lanes().into()));
        } else {
            self.write(site, place, shape, shape.ty.zero());
        }
    }

    /// Active data that is stored where the caller gave no shadow would be lost.
    pub fn require_shadow(&self, site: Insertion, place: &Place) {
        if let Some(is_missing) = self.lacks_given_shadow(&Builder::before(site.before), place) {
            runtime::stop(&guarded(site.before, Some(is_missing)), LOST_DATA);
        }
    }

    /// `None` unless the caller alone decides whether the place has a shadow.
    fn lacks_given_shadow(&self, builder: &Builder, place: &Place) -> Option<Value> {
        let is_callers = place.objects.iter().all(|&object| self.analysis.is_shadowed(object));
        is_callers.then(|| is_constant(builder, place)).flatten()
    }

    /// The same for a copy, which loses nothing if it is empty or its source is constant too.
    fn require_shadow_for_copy(&self, site: Insertion, target: &Place, source: &Place, bytes: Value) {
        let builder = Builder::before(site.before);
        let Some(is_missing) = self.lacks_given_shadow(&builder, target) else { return };
        let mut is_lost = builder.binary(Op::And, is_missing, builder.is_nonzero(bytes));
        if let Some(is_constant) = is_constant(&builder, source) {
            is_lost = builder.binary(Op::And, is_lost, builder.not(is_constant));
        }
        runtime::stop(&guarded(site.before, Some(is_lost)), LOST_DATA);
    }

    /// Copies tangents from `source` to `target`, or moves adjoints back.
    pub fn block(
        &self,
        site: Insertion,
        mode: Mode,
        (kind, ends): (FloatKind, &Pattern),
        target: &Place,
        source: Option<&Place>,
        bytes: Value,
    ) {
        if let Some(source) = source {
            self.require_shadow_for_copy(site, target, source, bytes);
        }
        if let (Some(primal), Some(tape)) = (target.primal, site.tape) {
            let builder = Builder::before(site.before);
            let (module, is_uncertain) = (builder.module, !ends.is_separate(kind));
            let null = module.pointer().zero();
            let from = source.map_or([module.word(ABSENT), null, null], |source| {
                [how(module, source, kind, is_uncertain), source.shadow, source.primal.unwrap_or(null)]
            });
            let add =
                if matches!(kind, FloatKind::Float | FloatKind::Double) { null } else { adder(module, kind).value() };
            let pattern = [module.add_bytes(&ends.bytes()), module.word(ends.0.len() as u64)];
            let to = [how(module, target, kind, is_uncertain), target.shadow, primal];
            let start =
                [side_table(&builder, tape, target.direction), module.word((mode == Mode::Reverse).into()), bytes];
            runtime::call(&builder, "copy_derivatives", &[&start[..], &pattern, &to, &from, &[add]].concat());
            return;
        }
        let before = target.guard.map_or(site.before, |guard| site.before.insert_if(guard));
        if let Some(source) = source {
            let builder = guarded(before, source.guard);
            if mode == Mode::Forward {
                builder.move_bytes(target.shadow, source.shadow, bytes);
            } else if let Some(site) = source.site {
                parallel::move_later(&builder, site, kind, [target.shadow, source.shadow, bytes]);
            } else {
                let may_overlap = self.analysis.may_share_shadow(&source.objects, &target.objects);
                let name = format!(
                    "move_{}{}",
                    if kind == FloatKind::Float { "float" } else { "double" },
                    if may_overlap { "" } else { "_apart" }
                );
                runtime::call(&builder, &name, &[target.shadow, source.shadow, bytes]);
            }
        }
        match source.map(|source| source.guard) {
            None => _ = Builder::before(before).clear(target.shadow, bytes),
            Some(Some(guard)) => {
                _ = guarded(before, Some(Builder::before(before).not(guard))).clear(target.shadow, bytes)
            }
            Some(None) => {}
        }
    }
}
