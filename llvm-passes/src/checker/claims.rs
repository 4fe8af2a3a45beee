//! All that the checker takes from the analysis: what it claims about values and about accesses.

use rustc_hash::FxHashMap;

use crate::analysis::{Access, Analysis, Channels, Offsets, Origin, Step};
use crate::ir::{Builder, FloatKind, Value};
use crate::model::Lie;

/// One bit for each format.
pub type Formats = u32;

pub const ALL_FORMATS: Formats = (1 << FloatKind::ALL.len()) - 1;

pub fn format(kind: FloatKind) -> Formats {
    1 << kind as u32
}

/// Where an access is claimed to be.
#[derive(Default)]
pub struct Prediction {
    pub may_be_anywhere: bool,
    pub may_be_shadowed: bool,
    /// Behind an argument that has no shadow.
    pub may_be_constant: bool,
    /// Allocations and globals, each with the offsets at which the access may start.
    pub places: Vec<(Value, Offsets)>,
    /// What the memory there is claimed to hold that is active.
    pub active: Formats,
}

pub struct Claims<'a> {
    analysis: &'a Analysis,
    steps: FxHashMap<Value, Step>,
    lie: Option<Lie>,
}

fn formats_of(channels: Channels) -> Formats {
    channels.kinds().map(format).sum()
}

fn is_on_line(value: Value, line: u32) -> bool {
    let frame = value.is_instruction().then(|| value.source_frames().into_iter().next()).flatten();
    frame.and_then(|frame| frame.location).is_some_and(|location| location.line == line)
}

impl<'a> Claims<'a> {
    pub fn of(analysis: &'a Analysis, lie: Option<Lie>) -> Self {
        Self { analysis, steps: analysis.steps.iter().map(|&step| (step.instruction, step)).collect(), lie }
    }

    /// False for what later phases have added.
    pub fn covers(&self, instruction: Value) -> bool {
        self.steps.contains_key(&instruction)
    }

    pub fn active(&self, value: Value) -> Formats {
        match self.lie {
            Some(Lie::Values { line }) if is_on_line(value, line) => 0,
            _ => formats_of(self.analysis.active(value)),
        }
    }

    /// For what an instruction reads, and for what it writes.
    pub fn accesses(&self, instruction: Value) -> [Prediction; 2] {
        let (read, written) = self.analysis.points_to.accesses(self.steps[&instruction]);
        [read, written].map(|access| access.map_or_else(Prediction::default, |known| self.predict(instruction, &known)))
    }

    /// If a call is claimed to return a new block, computes that block's size.
    pub fn allocated_bytes(&self, call: Value) -> Option<impl FnOnce(&Builder) -> Value + use<>> {
        let step = self.steps[&call];
        self.analysis.points_to.find(Origin::Heap(call)).map(|_| move |builder: &Builder| step.allocated_bytes(builder))
    }

    fn predict(&self, instruction: Value, access: &Access) -> Prediction {
        let mut prediction = Prediction { active: formats_of(self.analysis.active_at(access)), ..Default::default() };
        for &(object, span) in &access.places {
            match self.analysis.points_to.origin(object) {
                Origin::Stack(site) | Origin::Heap(site) => prediction.places.push((site, span.at)),
                // Any other has no extent that this module can be sure of.
                Origin::Global(global)
                    if global.initializer().is_some() && !crate::known::openmp::is_per_thread(global) =>
                {
                    prediction.places.push((global, span.at))
                }
                Origin::Shadowed { .. } => prediction.may_be_shadowed = true,
                Origin::Constant { .. } => prediction.may_be_constant = true,
                Origin::Function(_) => {}
                _ => prediction.may_be_anywhere = true,
            }
        }
        // A call through a pointer looks at the code, to tell a trampoline.
        let is_code = |object| matches!(self.analysis.points_to.origin(object), Origin::Function(_));
        prediction.may_be_anywhere |= self.analysis.points_to.objects_of(access.pointer).any(is_code);
        match self.lie {
            Some(Lie::Memory { line }) if is_on_line(instruction, line) => Prediction { active: 0, ..prediction },
            Some(Lie::Objects { line }) if is_on_line(instruction, line) => {
                Prediction { may_be_constant: true, active: prediction.active, ..Default::default() }
            }
            Some(Lie::Offsets { line }) if is_on_line(instruction, line) => {
                let places = prediction.places.iter().map(|&(object, _)| (object, Offsets::exactly(0))).collect();
                Prediction { places, ..prediction }
            }
            _ => prediction,
        }
    }
}
