//! The linear form for several directions at once.
//!
//! The program is linearised once for each direction, which gives each its own shadows, and the copies are
//! merged. A derivative becomes a vector with one direction after another, so arithmetic is done once. It is put
//! together after the loads from each shadow, and taken apart before the stores.

use index_vec::IndexVec;

use super::{Entry, FRAME, Factor, Linear, Linearised, Operation, Place, RuledCall, Shape, Slot, Term, linearise};
use crate::analysis::Analysis;
use crate::ir::{Builder, Op, Type, Value};
use crate::model::{Diagnostic, Mode};
use crate::prepare::BodyId;
use crate::runtime;

#[derive(Clone, Copy)]
pub struct Width(pub u32);

impl Width {
    fn of_type(self, ty: Type) -> Type {
        if self.0 == 1 { ty } else { ty.scalar().vector(ty.lanes() * self.0) }
    }

    fn of_slot(self, slot: Slot) -> Slot {
        Slot { shape: Shape { ty: self.of_type(slot.shape.ty), ..slot.shape }, ..slot }
    }

    /// The lanes of a wide value that hold one direction of type `ty`.
    fn lanes_of(direction: u32, ty: Type) -> Vec<Option<u32>> {
        (0..ty.lanes()).map(|lane| Some(direction * ty.lanes() + lane)).collect()
    }

    /// The lanes that put a value of type `ty` in one direction's place.
    fn lanes_into(self, direction: u32, ty: Type) -> Vec<Option<u32>> {
        let count = ty.lanes();
        (0..count * self.0).map(|lane| (lane / count == direction).then_some(lane % count)).collect()
    }

    /// One derivative from its value in each direction.
    pub fn pack(self, builder: &Builder, parts: &[Value]) -> Value {
        let lanes = parts.iter().flat_map(|&part| (0..part.ty().lanes()).map(move |lane| builder.lane(part, lane)));
        (0..).zip(lanes).fold(self.of_type(parts[0].ty()).zero(), |all, (at, lane)| builder.with_lane(all, at, lane))
    }

    /// One direction of a derivative, which has type `ty`.
    pub fn unpack(builder: &Builder, wide: Value, direction: u32, ty: Type) -> Value {
        builder.pick_lanes(wide, &Self::lanes_of(direction, ty), ty)
    }

    fn of_term(self, builder: &Builder, term: &Term) -> Term {
        let repeated = |value: Value| {
            let lanes: Vec<_> = (0..self.0).flat_map(|_| Self::lanes_of(0, value.ty())).collect();
            builder.pick_lanes(value, &lanes, self.of_type(value.ty()))
        };
        let bytes = builder.module.stored_size(self.of_type(term.source.shape.ty));
        let factor = match term.factor {
            // The spare lanes of a register would be divided too, and trap.
            Factor::Over(divisor) if bytes < 16 || !bytes.is_power_of_two() => {
                Factor::Any(builder.binary(Op::FDiv, divisor.ty().float(1.0), divisor))
            }
            factor => factor,
        };
        let count = term.source.shape.ty.lanes();
        let in_each_direction = |lanes: &Vec<Option<u32>>| {
            let shifted = |direction| lanes.iter().map(move |&lane| Some(direction * count + lane?));
            (0..self.0).flat_map(shifted).collect()
        };
        Term {
            source: self.of_slot(term.source),
            lanes: term.lanes.as_ref().map(in_each_direction),
            factor: factor.map(repeated),
            second: term.second.map(repeated),
            mask: term.mask.map(|(test, holds)| (if test.ty().is_vector() { repeated(test) } else { test }, holds)),
            ..*term
        }
    }

    fn of_terms(self, builder: &Builder, terms: &[Option<Term>]) -> Vec<Option<Term>> {
        terms.iter().map(|term| term.as_ref().map(|term| self.of_term(builder, term))).collect()
    }

    /// Takes the same operation of each direction. `None` if it has no wide form.
    fn merge(self, builder: &Builder, copies: &[&Operation]) -> Option<Vec<Operation>> {
        let narrow = |shape: Shape| Slot { value: builder.placeholder(shape.ty), shape };
        let (mut merged, mut loaded) = (Vec::new(), Vec::new());
        for (direction, &copy) in (0..).zip(copies) {
            let own = |place: &Place| Place { direction, ..place.clone() };
            match (copies[0], copy) {
                (Operation::Combine { result, terms }, _) => {
                    let terms = terms.iter().map(|term| self.of_term(builder, term)).collect();
                    return Some(vec![Operation::Combine { result: self.of_slot(*result), terms }]);
                }
                (&Operation::Call { call, callee, ref arguments, ref results }, _) => {
                    let results = results.iter().map(|result| result.map(|slot| self.of_slot(slot))).collect();
                    let arguments = self.of_terms(builder, arguments);
                    return Some(vec![Operation::Call { call, callee, arguments, results }]);
                }
                (Operation::Ruled(call), _) if call.can_repeat() => {
                    let mut calls = copies.iter().filter_map(|copy| match copy {
                        Operation::Ruled(call) => Some(call.map_slots(|slot| self.of_slot(slot))),
                        _ => None,
                    });
                    let first = calls.next()?;
                    return Some(vec![Operation::Ruled(RuledCall { others: calls.collect(), ..first })]);
                }
                (_, Operation::Load { result, place }) => {
                    let part = narrow(result.shape);
                    loaded.push(Term { lanes: Some(self.lanes_into(direction, part.shape.ty)), ..Term::of(part) });
                    merged.push(Operation::Load { result: part, place: own(place) });
                }
                (&Operation::Store { source, shape, .. }, Operation::Store { place, .. }) => {
                    let source = source.map(|source| {
                        let (part, lanes) = (narrow(shape), Some(Self::lanes_of(direction, shape.ty)));
                        let terms = vec![Term { lanes, ..Term::of(self.of_slot(source)) }];
                        merged.push(Operation::Combine { result: part, terms });
                        part
                    });
                    merged.push(Operation::Store { source, shape, place: own(place) });
                }
                (_, &Operation::Block { kind, ref target, ref source, bytes, ref ends }) => {
                    let (target, source) = (own(target), source.as_ref().map(own));
                    merged.push(Operation::Block { kind, target, source, bytes, ends: ends.clone() });
                }
                _ => return None,
            }
        }
        if let Operation::Load { result, .. } = copies[0] {
            merged.push(Operation::Combine { result: self.of_slot(*result), terms: loaded });
        }
        Some(merged)
    }

    /// The error is an instruction that follows an operation with no wide form.
    fn widen(self, first: &mut Linear, others: &[&Linear]) -> Result<(), Value> {
        for (block, entries) in &mut first.entries {
            for (index, Entry { before, operation }) in std::mem::take(entries).into_iter().enumerate() {
                let rest = others.iter().map(|other| &other.entries[block][index].operation);
                let copies: Vec<_> = [&operation].into_iter().chain(rest).collect();
                let merged = self.merge(&Builder::before(before), &copies).ok_or(before)?;
                entries.extend(merged.into_iter().map(|operation| Entry { before, operation }));
            }
        }
        for phi in first.phis.values_mut().flatten() {
            phi.terms = self.of_terms(&Builder::after(phi.result.value), &phi.terms);
            phi.result = self.of_slot(phi.result);
        }
        let parameters = first.parameter_slots.iter_mut().map(|(_, slot)| slot);
        for slot in parameters.chain(&mut first.result_slots) {
            *slot = self.of_slot(*slot);
        }
        for other in others {
            first.extras.extend(&other.extras[FRAME + 1..]);
            first.shadow_frees.extend(&other.shadow_frees);
            for (call, extras) in first.calls.iter_mut() {
                extras.extend(&other.calls[call][FRAME + 1..]);
            }
        }
        Ok(())
    }
}

/// What holds one direction's side table.
pub fn side_table(builder: &Builder, tape: Value, direction: u32) -> Value {
    if direction == 0 {
        tape
    } else {
        runtime::call(builder, "direction", &[tape, builder.module.word(direction.into())])
    }
}

/// Makes a later direction use the first one's tape, with a side table and shadows of globals of its own.
fn share_tape(own: Value, shared: Value, direction: u32, global_bytes: u64) {
    for call in own.users() {
        match call.callee_name().trim_start_matches("__adjoin_") {
            "load_pointer" | "store_pointer" | "copy_pointers" => {
                call.set_operand(0, side_table(&Builder::before(call), own, direction))
            }
            "globals" => {
                let builder = Builder::before(call);
                let start = builder.copy_with(call, &[]);
                let moved = builder.offset_by(start, u64::from(direction) * global_bytes);
                call.replace_uses_with(moved);
            }
            _ => {}
        }
    }
    own.replace_uses_with(shared);
}

/// After its tape and its frame, each function takes the shadows of one direction after another.
pub fn linearise_wide(analysis: &Analysis, mode: Mode, width: Width) -> Result<Linearised, Diagnostic> {
    let mut first = linearise(analysis, mode);
    if width.0 == 1 {
        return Ok(first);
    }
    first.is_wide = true;
    let others: Vec<_> = (1..width.0).map(|_| linearise(analysis, mode)).collect();
    for (body, linear) in first.bodies.iter_mut().enumerate() {
        let copies: Vec<_> = others.iter().map(|other| &other.bodies[body]).collect();
        for (direction, copy) in (1..).zip(&copies) {
            share_tape(copy.tape(), linear.tape(), direction, first.global_bytes);
        }
        width.widen(linear, &copies).map_err(|at| {
            let cause = "this call has no derivative in several directions at once";
            analysis.program.locate(Diagnostic::unsupported(cause, "make one request for each"), at)
        })?;
    }
    first.global_bytes *= u64::from(width.0);
    first.shadow_accesses.extend(others.into_iter().flat_map(|other| other.shadow_accesses));
    Ok(first)
}

/// Whether the deepest loops fill arrays. Those vectorise along the array, but only if their directions are scalars.
pub fn is_mostly_streams(analysis: &Analysis, linearised: &Linearised) -> bool {
    let (bodies, mut depths, mut loops) = (&analysis.program.bodies, IndexVec::<BodyId, usize>::new(), Vec::new());
    for (body, linear) in bodies.iter().zip(&linearised.bodies) {
        let depth_of = |(caller, call): (BodyId, Value)| {
            depths[caller] + bodies[caller].cfg.nest(bodies[caller].cfg.scope_of(call)).count()
        };
        let outside: usize =
            body.caller.filter(|&(caller, call)| bodies[caller].cfg.is_live(call.block())).map_or(0, depth_of);
        depths.push(outside);
        for (id, shape) in body.cfg.loops.iter_enumerated().filter(|(_, shape)| shape.is_innermost) {
            let blocks = body.cfg.blocks_in(id).iter();
            let mut entries = blocks.flat_map(|&block| linear.entries_in(block)).peekable();
            if entries.peek().is_some() {
                let stores = entries.any(|entry| matches!(entry.operation, Operation::Store { .. }));
                let has_sums = linear.phis.contains_key(&shape.header);
                loops.push((outside + body.cfg.nest(Some(id)).count(), has_sums || !stores));
            }
        }
    }
    matches!(loops.into_iter().max(), Some((_, false)))
}
