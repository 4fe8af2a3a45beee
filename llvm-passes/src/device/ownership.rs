//! Which threads may use an address: one alone, a whole warp, or any.

use indexmap::IndexMap;

use super::Subject;
use super::affine::Forms;
use super::dependence::Divergence;
use super::layout::{Layout, Pattern};
use super::memory::{DeviceAccess, Memory, Space};
use super::polynomial::Counter;
use super::stand_ins::register_of;
use crate::analysis::ObjectId;
use crate::ir::{Op, Value};
use crate::linear::{Operation, Place};

/// The order is shared with the runtime.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contention {
    Private,
    Contended,
    /// Likely the same address in every lane of a warp.
    Uniform,
    /// May be in local memory, where there are no atomics.
    Unknown,
}

/// The lanes of a warp that likely have the same address. The order is shared with the runtime.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Peers {
    /// Those that differ only in x.
    Row,
    /// Those with the same x.
    Column,
    Warp,
    /// Not the same address, but windows that overlap, as in a stencil.
    Neighbours,
}

/// The accesses of one kind to each object, where all have a pattern.
pub type Patterns = IndexMap<ObjectId, Option<Vec<Pattern>>>;

pub struct Ownership<'a> {
    subject: &'a Subject<'a>,
    memory: &'a Memory<'a>,
    divergence: &'a Divergence,
    pub forms: Forms<'a>,
    /// The counters of the launch that the kernel reads, and that so have several values.
    counters: Vec<Counter>,
    /// The loads that add to a shadow in reverse, and the stores that take from one.
    pub adds: Patterns,
    pub takes: Patterns,
    /// Each active extremum in global memory, with what tells that one block alone works on it.
    pub extrema: Vec<(Value, Option<Layout>)>,
}

impl<'a> Ownership<'a> {
    pub fn of(subject: &'a Subject, memory: &'a Memory, divergence: &'a Divergence) -> Self {
        let registers: Vec<_> = subject.cfg().instructions().into_iter().filter_map(register_of).collect();
        let is_read = |counter: &Counter| counter.registers().is_some_and(|[own, _]| registers.contains(&own));
        let counters = Counter::OF_LAUNCH.into_iter().filter(is_read).collect();
        let (forms, (adds, takes, extrema)) = (Forms::new(subject, memory), Default::default());
        let mut all = Self { subject, memory, divergence, forms, counters, adds, takes, extrema };
        for entry in subject.linear().operations().filter(|entry| !matches!(entry.operation, Operation::Combine { .. }))
        {
            let at = subject.origin_of(entry);
            let (reads, writes) = match entry.operation {
                Operation::Load { .. } => (true, false),
                Operation::Store { .. } => (false, !subject.stand_ins.is_sum(at)),
                _ => (true, true),
            };
            for touch in
                memory.touches.iter().filter(|touch| touch.at == at && if touch.writes { writes } else { reads })
            {
                if subject.stand_ins.is_extremum(at) && touch.space != Space::Shared {
                    all.extrema.push((at, all.among_blocks(touch)));
                }
                let pattern = all.pattern(touch).filter(|_| !subject.stand_ins.is_extremum(at));
                let patterns = if touch.writes { &mut all.takes } else { &mut all.adds };
                for &object in touch.objects.iter().filter(|&&object| subject.analysis.is_given(object)) {
                    let known = patterns.entry(object).or_insert(Some(Vec::new()));
                    *known = known.take().zip(pattern.clone()).map(|(known, new)| [known, vec![new]].concat());
                }
            }
        }
        all
    }

    /// The layout of accesses that some launch may give each thread for itself.
    pub fn among_threads(&self, patterns: &[Pattern]) -> Option<Layout> {
        let layout = Layout::of(patterns, &Counter::OF_LAUNCH)?;
        let tells_any = layout.absent.len() < Counter::OF_LAUNCH.len();
        (tells_any && !layout.absent.iter().any(|counter| self.counters.contains(counter))).then_some(layout)
    }

    fn among_blocks(&self, extremum: &DeviceAccess) -> Option<Layout> {
        let is_rival =
            |write: &&DeviceAccess| self.subject.stand_ins.is_extremum(write.at) && write.shares_object(extremum);
        let patterns: Option<Vec<_>> = self.memory.writes().filter(is_rival).map(|write| self.pattern(write)).collect();
        Layout::of(&patterns?, &Counter::OF_LAUNCH[3..])
    }

    /// What holds whatever the launch is.
    pub fn sharing(&self, place: &Place) -> Contention {
        match self.memory.space_of(&place.objects) {
            Space::Local => Contention::Private,
            Space::Mixed => Contention::Unknown,
            Space::Global if !self.subject.is_kernel() => Contention::Unknown,
            _ if self.divergence.by_data.contains(&place.shadow) => Contention::Contended,
            _ => Contention::Uniform,
        }
    }

    /// A guess, which the gradient checks.
    pub fn peers(&self, place: &Place) -> Option<Peers> {
        match (self.sharing(place), &self.divergence.by_axis) {
            (Contention::Uniform, _) => Some(Peers::Warp),
            (Contention::Contended, Some([along_x, _])) if !along_x.contains(&place.shadow) => Some(Peers::Row),
            (Contention::Contended, Some([_, across])) if !across.contains(&place.shadow) => Some(Peers::Column),
            _ => None,
        }
    }

    pub fn pattern(&self, touch: &DeviceAccess) -> Option<Pattern> {
        let (cfg, at) = (self.subject.cfg(), touch.at);
        let size = match at.op() {
            _ if !self.subject.is_kernel() || touch.space != Space::Global => return None,
            Op::Load | Op::Store => self.subject.analysis.program.module.stored_size(at.accessed_value().ty()),
            Op::Call if touch.pointer.is_some() => {
                at.operand(2).as_integer().filter(|bytes| (0..1 << 20).contains(bytes))? as u64
            }
            _ => return None,
        };
        let most = |counter| match counter {
            Counter::Iteration(id) => cfg.analyses.max_trip_count(cfg.loops[id].header),
            _ => None,
        };
        Pattern::of(self.forms.of_address(touch.pointer?)?, self.forms.guards_of(at.block()), size, most)
    }
}
