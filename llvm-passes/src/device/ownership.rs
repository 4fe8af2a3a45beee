//! Which threads may use an address: one alone, a whole warp, or any.
//!
//! An address belongs to one thread if it is a parameter plus a multiple of the thread's place in a
//! one-dimensional grid, or of the index of a grid-stride loop. The launch's shape, and that two
//! parameters do not overlap, can only be checked when the kernel starts.

use indexmap::IndexMap;

use super::Subject;
use super::dependence::Divergence;
use super::memory::{DeviceAccess, Memory, Space};
use super::stand_ins::nvvm_name;
use crate::analysis::ObjectId;
use crate::ir::{Block, IntTest, Op, Value};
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
}

/// What an index stays below.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bound {
    Threads,
    /// A parameter or a constant, and whether it is signed.
    Value(Value, bool),
}

/// The bytes from `parameter + scale * index + offset`.
#[derive(Clone)]
pub struct AffineAddress {
    pub parameter: usize,
    /// Equal to the thread's place in the grid, modulo the grid's size. `None` for a constant address.
    pub index: Option<Value>,
    pub scale: i64,
    pub offset: i64,
    pub size: i64,
    /// The index is below the largest of these. `None` if that is not known.
    pub bounds: Option<Vec<Bound>>,
}

/// The accesses of one kind to each object, where all have a pattern.
pub type Patterns = IndexMap<ObjectId, Option<Vec<AffineAddress>>>;

pub struct Ownership<'a> {
    subject: &'a Subject<'a>,
    memory: &'a Memory<'a>,
    divergence: &'a Divergence,
    /// The loads that add to a shadow in reverse, and the stores that take from one.
    pub adds: Patterns,
    pub takes: Patterns,
}

fn narrow(mut value: Value) -> Value {
    while matches!(value.op(), Op::SExt | Op::ZExt) {
        value = value.operand(0);
    }
    value
}

pub fn is_register(value: Value, name: &str) -> bool {
    nvvm_name(narrow(value)).is_some_and(|known| known.strip_prefix("read.ptx.sreg.") == Some(name))
}

fn is_pair(value: Value, op: Op, first: impl Fn(Value) -> bool, second: impl Fn(Value) -> bool) -> bool {
    let value = narrow(value);
    value.op() == op && (0..2).any(|at| first(value.operand(at)) && second(value.operand(1 - at)))
}

fn is_times_block(value: Value, register: &str) -> bool {
    is_pair(value, Op::Mul, |factor| is_register(factor, register), |factor| is_register(factor, "ntid.x"))
}

fn is_thread_number(value: Value) -> bool {
    is_pair(value, Op::Add, |first| is_times_block(first, "ctaid.x"), |within| is_register(within, "tid.x"))
}

impl AffineAddress {
    /// Whether threads whose accesses have these two patterns never meet.
    pub fn keeps_threads_apart(&self, other: &Self) -> bool {
        let fits = |one: &Self| one.index.is_some() && one.offset >= 0 && one.offset + one.size <= one.scale;
        fits(self) && fits(other) && self.scale == other.scale
    }
}

pub fn is_owned(patterns: &[AffineAddress]) -> bool {
    patterns.iter().all(|pattern| pattern.keeps_threads_apart(&patterns[0]))
}

impl<'a> Ownership<'a> {
    pub fn of(subject: &'a Subject, memory: &'a Memory, divergence: &'a Divergence) -> Self {
        let mut all = Self { subject, memory, divergence, adds: IndexMap::new(), takes: IndexMap::new() };
        for entry in subject.linear().operations().filter(|entry| !matches!(entry.operation, Operation::Combine { .. }))
        {
            let at = subject.origin_of(entry);
            let (reads, writes) = match entry.operation {
                Operation::Load { .. } => (true, false),
                Operation::Store { .. } => (false, !subject.stand_ins.sums.contains_key(&at)),
                _ => (true, true),
            };
            for touch in
                memory.touches.iter().filter(|touch| touch.at == at && if touch.writes { writes } else { reads })
            {
                let pattern = all.pattern(touch);
                let patterns = if touch.writes { &mut all.takes } else { &mut all.adds };
                for &object in touch.objects.iter().filter(|&&object| subject.analysis.is_given(object)) {
                    let known = patterns.entry(object).or_insert(Some(Vec::new()));
                    *known = known.take().zip(pattern.clone()).map(|(known, new)| [known, vec![new]].concat());
                }
            }
        }
        all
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

    pub fn pattern(&self, touch: &DeviceAccess) -> Option<AffineAddress> {
        let (module, at) = (self.subject.analysis.program.module, touch.at);
        let size = match at.op() {
            _ if !self.subject.is_kernel() => return None,
            Op::Load | Op::Store => module.stored_size(at.accessed_value().ty()),
            Op::Call if touch.pointer.is_some() => at.operand(2).as_integer()? as u64,
            _ => return None,
        };
        let mut pointer = touch.pointer?;
        let mut pattern =
            AffineAddress { parameter: 0, index: None, scale: 0, offset: 0, size: size as i64, bounds: None };
        while matches!(pointer.op(), Op::Gep | Op::AddrSpaceCast) {
            let (constant, terms) = if pointer.op() == Op::Gep { pointer.gep_offset(module)? } else { (0, Vec::new()) };
            pattern.offset = pattern.offset.checked_add(constant)?;
            terms.into_iter().try_for_each(|(index, scale)| self.add_term(&mut pattern, index, scale))?;
            pointer = pointer.operand(0);
        }
        pattern.parameter = self.subject.function().parameters().iter().position(|&parameter| parameter == pointer)?;
        pattern.bounds = pattern.index.map_or(Some(Vec::new()), |index| self.bounds(index, at.block()));
        let is_modest = |bytes: i64| (0..1 << 20).contains(&bytes);
        (is_modest(pattern.scale) && is_modest(pattern.offset.saturating_abs())).then_some(pattern)
    }

    /// The check at the kernel's start keeps indices too small to wrap.
    fn add_term(&self, pattern: &mut AffineAddress, term: Value, scale: i64) -> Option<()> {
        let term = Some(narrow(term)).filter(|term| term.ty().integer_bits() >= Some(32))?;
        if is_thread_number(term) || self.grid_stride(term).is_some() {
            pattern.scale = pattern.scale.checked_add(scale)?;
            return (*pattern.index.get_or_insert(term) == term).then_some(());
        }
        let (left, constant) = (term.operands().next()?, term.operands().nth(1)?.as_integer()?);
        let has_room = || self.subject.cfg().analyses.integer_facts(left);
        let is_sum = term.op() == Op::Or && {
            let (facts, unit) = (has_room(), (constant.max(0) as u64 + 1).next_power_of_two() as i64);
            constant >= 0 && facts.multiple % unit == 0 && facts.remainder % unit == 0
        };
        match term.op() {
            Op::Mul => self.add_term(pattern, left, scale.checked_mul(constant)?),
            Op::Shl if constant < 20 => self.add_term(pattern, left, scale.checked_mul(1 << constant)?),
            op if op == Op::Add || is_sum => {
                pattern.offset = pattern.offset.checked_add(scale.checked_mul(constant)?)?;
                self.add_term(pattern, left, scale)
            }
            _ => None,
        }
    }

    /// For the index of a grid-stride loop, its first value and its next.
    pub fn grid_stride(&self, phi: Value) -> Option<(Value, Value)> {
        let cfg = self.subject.cfg();
        let shape = &cfg.loops[cfg.loop_headed_by(Some(phi).filter(|phi| phi.op() == Op::Phi)?.block())?];
        let (first, next) = (phi.incoming_from(shape.preheader), phi.incoming_from(shape.latch));
        let strides = is_pair(next, Op::Add, |index| narrow(index) == phi, |step| is_times_block(step, "nctaid.x"));
        (is_thread_number(first) && strides).then(|| (narrow(first), narrow(next)))
    }

    fn bounds(&self, index: Value, block: Block) -> Option<Vec<Bound>> {
        let cfg = self.subject.cfg();
        if let Some(bound) = self.guard(index, block) {
            return Some(vec![bound]);
        }
        let Some((first, next)) = self.grid_stride(index) else { return Some(vec![Bound::Threads]) };
        let shape = &cfg.loops[cfg.scope_of(index)?];
        let later = bound_on_edge(next, shape.latch, shape.header)?;
        Some(vec![self.guard(first, shape.preheader).unwrap_or(Bound::Threads), later])
    }

    /// A bound from a branch that every path to `block` takes.
    fn guard(&self, index: Value, block: Block) -> Option<Bound> {
        let analyses = &self.subject.cfg().analyses;
        let mut edges =
            analyses.dominators(block).flat_map(|fork| fork.successors().into_iter().map(move |to| (fork, to)));
        edges.find_map(|(fork, to)| bound_on_edge(index, fork, to).filter(|_| analyses.edge_dominates(fork, to, block)))
    }
}

fn bound_on_edge(index: Value, from: Block, to: Block) -> Option<Bound> {
    use IntTest::{LLVMIntSGE, LLVMIntSGT, LLVMIntSLE, LLVMIntSLT, LLVMIntUGE, LLVMIntUGT, LLVMIntULE, LLVMIntULT};
    let test = from.condition().filter(|_| from.successors()[0] != from.successors()[1])?;
    let (lesser, is_signed) = match (test.integer_test()?, from.successors()[0] == to) {
        (LLVMIntSLT, true) | (LLVMIntSGE, false) => (0, true),
        (LLVMIntULT, true) | (LLVMIntUGE, false) => (0, false),
        (LLVMIntSGT, true) | (LLVMIntSLE, false) => (1, true),
        (LLVMIntUGT, true) | (LLVMIntULE, false) => (1, false),
        _ => return None,
    };
    let limit = test.operand(1 - lesser);
    let (source, is_signed) = match limit.op() {
        op @ (Op::SExt | Op::ZExt) => (limit.operand(0), op == Op::SExt && is_signed),
        _ => (limit, is_signed),
    };
    let is_known_early = source.is_argument() || source.as_integer().is_some();
    (narrow(test.operand(lesser)) == index && is_known_early).then_some(Bound::Value(source, is_signed))
}
