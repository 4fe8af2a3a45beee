//! Stops a derivative that is about to use a shadow which its caller did not give.
//!
//! Each test is in the root, outside all its loops, and as late as that allows. So it costs a loop nothing, and an
//! array that is empty or is not reached needs no shadow.

use index_vec::IndexVec;
use indexmap::{IndexMap, IndexSet};

use super::Interface;
use crate::analysis::{Access, Action, Analysis, Origin, Step};
use crate::ir::{Block, Builder, Value};
use crate::linear::{FRAME, Linear};
use crate::model::Mode;
use crate::prepare::{BodyId, ROOT};
use crate::runtime;

/// A use of the shadow of one of the root's parameters.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ShadowUse {
    pub parameter: usize,
    /// Otherwise it is only of the pointers in that shadow.
    pub is_of_floats: bool,
}

fn uses_by(analysis: &Analysis, step: Step) -> Vec<ShadowUse> {
    let (at, (read, written)) = (step.instruction, analysis.points_to.accesses(step));
    let (has_floats, has_pointers) = match &written {
        Some(written) => (!analysis.active_at(written).is_empty(), analysis.is_mirrored(written)),
        None => (!analysis.active(at).is_empty(), analysis.needs_shadow(at)),
    };
    let mut uses = Vec::new();
    for access in read.iter().chain(&written) {
        let is_of_floats = has_floats && !analysis.varied_at(access).is_empty();
        if is_of_floats || has_pointers {
            uses.extend(parameters_of(analysis, access).map(|parameter| ShadowUse { parameter, is_of_floats }));
        }
    }
    uses
}

fn parameters_of(analysis: &Analysis, access: &Access) -> impl Iterator<Item = usize> {
    let origins = access.objects().map(|object| analysis.points_to.origin(object));
    origins.filter(|origin| origin.is_shadowed_by_caller()).filter_map(Origin::parameter)
}

/// The uses that each block of the root makes or calls for. Those of a loop count as its preheader's.
fn uses_in_root(analysis: &Analysis) -> IndexMap<Block, IndexSet<ShadowUse>> {
    let bodies = &analysis.program.bodies;
    let (mut within, mut calls) = (IndexVec::<BodyId, _>::from_vec(vec![IndexSet::new(); bodies.len()]), Vec::new());
    for &step in analysis.steps.iter().filter(|step| step.body != ROOT) {
        match step.action {
            Action::Call(callee) => calls.push((step.body, callee)),
            _ => within[step.body].extend(uses_by(analysis, step)),
        }
    }
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for &(caller, callee) in calls.iter().rev() {
            for used in within[callee].clone() {
                has_changed |= within[caller].insert(used);
            }
        }
    }
    let (cfg, mut by_block) = (&bodies[0].cfg, IndexMap::<_, IndexSet<_>>::new());
    for &step in analysis.steps.iter().filter(|step| step.body == ROOT) {
        let block = step.instruction.block();
        let outside = cfg.nest(cfg.loop_of(block)).last().map_or(block, |id| cfg.loops[id].preheader);
        match step.action {
            Action::Call(callee) => by_block.entry(outside).or_default().extend(&within[callee]),
            _ => by_block.entry(outside).or_default().extend(uses_by(analysis, step)),
        }
    }
    by_block
}

impl Interface<'_> {
    /// A split derivative gets the shadows of its floats only in its reverse half. Its forward half sets a byte for
    /// each parameter whose shadow that half will use, behind the placeholder that is returned.
    pub(super) fn test_given_shadows(&self, analysis: &Analysis, linear: &Linear) -> Option<Value> {
        let (root, by_block) = (&analysis.program.bodies[ROOT], uses_in_root(analysis));
        let flags = self.is_split.then(|| Builder::before(linear.prologue_end).placeholder(linear.tape().ty()));
        let per_direction = linear.shadowed_parameters.len() + usize::from(linear.result_shadow.is_some());
        for (&block, uses) in &by_block {
            let builder =
                Builder::before(if block == root.function.entry() { linear.prologue_end } else { block.start() });
            for &used in uses {
                let mut earlier = root.cfg.analyses.dominators(block).filter(|&above| above != block);
                let is_tested = earlier.any(|above| by_block.get(&above).is_some_and(|uses| uses.contains(&used)));
                let primal = root.function.parameters()[used.parameter];
                let position = linear.shadowed_parameters.iter().position(|&at| at == used.parameter);
                let Some(position) = position.filter(|_| !is_tested && primal.ty().is_pointer()) else { continue };
                if let Some(flags) = flags.filter(|_| used.is_of_floats) {
                    builder
                        .store(builder.module.integer(8).integer(1), builder.offset_by(flags, used.parameter as u64));
                    continue;
                }
                for direction in 0..self.width.0 as usize {
                    let shadow = linear.extras[FRAME + 1 + direction * per_direction + position];
                    self.require_shadow(&builder, used, primal, shadow);
                }
            }
        }
        flags
    }

    pub(super) fn require_shadow(&self, builder: &Builder, used: ShadowUse, primal: Value, shadow: Value) {
        let must_differ = used.is_of_floats && self.request.mode == Mode::Reverse;
        let message = format!(
            "the shadow of argument {} of `{}` is null{}; give it a shadow of its own, or mark it as constant",
            used.parameter + 1,
            self.original.source_name(),
            if must_differ { " or the argument itself" } else { "" }
        );
        let [must_differ, message] =
            [builder.module.word(must_differ.into()), builder.module.add_bytes(message.as_bytes())];
        runtime::call(builder, "require_argument_shadow", &[shadow, primal, must_differ, message]);
    }
}
