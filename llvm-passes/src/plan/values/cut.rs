//! Chooses, for each value that the reverse sweep reads, between storing it and computing it again.
//!
//! The choice is a minimum cut. A value has two nodes, "is needed" and "is recomputed": the edge
//! between them costs a store, and the second costs the arithmetic and needs the operands.

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::max_flow::{Network, SINK, SOURCE, UNLIMITED};
use super::needs::Need;
use crate::analysis::action::inputs;
use crate::analysis::bytes;
use crate::ir::{Block, FastMath, Op, Value};
use crate::known::math::{Rule, intrinsic_name};
use crate::model::limits::{LONGEST_RECOMPUTED_CHAIN, SMALLEST_FRAME};
use crate::plan::undo_log::UndoLog;
use crate::plan::{Fate, Planner};
use crate::prepare::timeline::{Interval, Time};
use crate::prepare::{BodyId, ROOT};

const LOAD_COST: u64 = 4;
const PROTECTION_COST: u64 = 8;
/// A callee that stores anything needs a frame, which its caller must reserve and remember.
const FRAME_COST: u64 = 100;
/// The record of a fused loop stays in registers, or on the stack.
const SPILL_COST: u64 = 6;

pub fn store_cost(bytes: u64) -> u64 {
    4 * bytes + 4
}

struct Node {
    fate: Fate,
    cost: u64,
    operands: Vec<Value>,
    /// Whether computing it twice gives the same bits.
    is_exact: bool,
    /// The last moment of the forward sweep whose memory it may be recomputed from.
    horizon: Time,
}

pub struct Cut {
    /// Operands come before their users.
    pub fates: IndexMap<Value, Fate>,
    /// For each call of the function.
    pub cost: u64,
    /// Loads that are stored only because of writes that are not logged.
    pub blocked_loads: Vec<Value>,
}

struct CutGraph<'a, 'b> {
    planner: &'a Planner<'b>,
    body: BodyId,
    logged: &'a UndoLog,
    nodes: IndexMap<Value, Node>,
    blocked_loads: Vec<Value>,
}

pub fn arithmetic_cost(planner: &Planner, instruction: Value) -> Option<u64> {
    if let Some(rule) = Rule::of(instruction) {
        return (!rule.sets_signgam()).then_some(rule.cost.into());
    }
    Some(match instruction.op() {
        Op::Freeze => return None,
        Op::UDiv | Op::SDiv | Op::URem | Op::SRem => {
            if instruction.operand(1).is_constant() {
                4
            } else {
                20
            }
        }
        Op::Add
        | Op::Sub
        | Op::Mul
        | Op::And
        | Op::Or
        | Op::Xor
        | Op::Shl
        | Op::LShr
        | Op::AShr
        | Op::Gep
        | Op::ICmp => 1,
        Op::Select | Op::Trunc | Op::ZExt | Op::SExt | Op::BitCast => 1,
        Op::FCmp | Op::FPToSI | Op::FPToUI | Op::SIToFP | Op::UIToFP => 3,
        _ if bytes::sources(planner.analysis.program.module, instruction).is_some() => 1,
        Op::Call => {
            let symbol = instruction.callee()?.name();
            ["smax", "smin", "umax", "umin", "abs", "usub.sat", "uadd.sat"]
                .contains(&intrinsic_name(&symbol)?)
                .then_some(2)?
        }
        _ => return None,
    })
}

/// Flags and library calls leave the optimiser free to round differently in each copy.
fn rounds_freely(instruction: Value) -> bool {
    let loose = FastMath::REASSOCIATE | FastMath::CONTRACT | FastMath::RECIPROCAL | FastMath::APPROXIMATE;
    let is_math_call = instruction.op() == Op::Call
        && Rule::of(instruction).is_some_and(|rule| rule.cost > 3 && rule.has_derivative());
    is_math_call || instruction.fast_math().intersects(loose)
}

/// Whether the last bit of an operand can change the result altogether.
fn is_sensitive(planner: &Planner, instruction: Value) -> bool {
    let takes_floats = inputs(instruction).iter().any(|operand| operand.ty().float_kind().is_some());
    let has_steps = Rule::of(instruction).is_some_and(|rule| !rule.has_derivative()) || instruction.op() == Op::FRem;
    // A rule's test for a singular point, or for which formula serves, only picks between arms of the rule.
    let is_in_rule = |user: &Value| user.op() == Op::Select && user.ty().float_kind().is_some();
    let is_from_rule = instruction.op() == Op::FCmp
        && !planner.originals.contains(&instruction)
        && instruction.is_used()
        && instruction.operand(1).is_constant()
        && instruction.users().iter().all(is_in_rule);
    !is_from_rule && takes_floats && (instruction.ty().float_kind().is_none() || has_steps)
}

impl CutGraph<'_, '_> {
    fn visit(&mut self, value: Value) {
        if !value.is_local() || self.nodes.contains_key(&value) {
            return;
        }
        let (mut fate, cost, mut operands) = self.recipe(value).unwrap_or((Fate::Stored, 0, Vec::new()));
        operands.retain(|operand| operand.is_local());
        for &operand in operands.iter() {
            self.visit(operand);
        }
        let are_exact = operands.iter().all(|operand| self.nodes[operand].is_exact);
        if fate == Fate::Recomputed && !are_exact && is_sensitive(self.planner, value) {
            (fate, operands) = (Fate::Stored, Vec::new());
        }
        let is_exact = fate != Fate::Recomputed || (are_exact && !rounds_freely(value));
        self.nodes.insert(value, Node { fate, cost, operands, is_exact, horizon: 0 });
    }

    /// How a value could be had without storing it.
    fn recipe(&mut self, value: Value) -> Option<(Fate, u64, Vec<Value>)> {
        let (planner, linear) = (self.planner, &self.planner.linearised.bodies[self.body]);
        if value.is_argument() || linear.extras.contains(&value) {
            return Some((Fate::Input, 0, Vec::new()));
        }
        if !planner.options.recompute {
            return None;
        }
        match value.op() {
            Op::Phi => {
                let fate = planner.induction(self.body, value)?;
                let Fate::Induction { start, step, .. } = fate else { return None };
                Some((fate, 1, vec![start, step]))
            }
            Op::Load if planner.options.reload => {
                let followed = planner.linearised.shadow_accesses.get(&value).map(|&(load, _)| load);
                let writes = planner.overwrites.after(followed.unwrap_or(value))?;
                let is_undone =
                    |write| self.logged.get(write).is_some_and(|&how| planner.is_undone_for(value, *write, how));
                let is_open = writes.iter().all(|write| followed.is_none() && is_undone(write));
                self.blocked_loads.extend((!is_open && followed.is_none()).then_some(value));
                let asks_each_time = || {
                    planner.needs_protection(value, self.logged) && planner.protected_before(self.body, value).is_none()
                };
                let cost = || LOAD_COST + if asks_each_time() { PROTECTION_COST } else { 0 };
                is_open.then(|| (Fate::Reloaded, cost(), vec![value.operand(0)]))
            }
            _ => Some((Fate::Recomputed, arithmetic_cost(planner, value)?, inputs(value))),
        }
    }

    /// With logging, memory is as it was where a value is needed, which may be after a write to it.
    fn rule_out_stale_loads(&mut self, needs: &[Need]) {
        let (timeline, body) = (self.planner.timeline, self.body);
        let reach = |nodes: &mut IndexMap<Value, Node>, value: Value, time: Time, block: Block| {
            if let Some(node) = nodes.get_mut(&value).filter(|_| value.is_instruction()) {
                node.horizon = node.horizon.max(timeline.extend(body, time, block, value.block()));
            }
        };
        for need in needs.iter() {
            reach(&mut self.nodes, need.value, need.time, need.block);
        }
        for index in (0..self.nodes.len()).rev() {
            let (&value, node) = self.nodes.get_index_mut(index).expect("the index is in range");
            let overwrites = self.planner.overwrites;
            if let Some(writes) =
                Some(value).filter(|_| node.fate == Fate::Reloaded).and_then(|load| overwrites.after(load))
            {
                let window = Interval { first: timeline.time(value), last: node.horizon };
                let steps = writes.iter().map(|&write| self.planner.undone_at(write, self.logged));
                if steps.into_iter().any(|step| timeline.may_run_within(step.body, step.instruction, body, window)) {
                    (node.fate, node.operands) = (Fate::Stored, Vec::new());
                }
            }
            let (horizon, operands) = (node.horizon, node.operands.clone());
            for operand in operands {
                reach(&mut self.nodes, operand, horizon, value.block());
            }
        }
    }

    /// `frame_cost` is added for each value that is stored outside the loops.
    fn cut(&self, needs: &[Need], frame_cost: u64) -> Cut {
        let needed = |value: &Value| self.nodes.get_index_of(value).map(|index| 2 + 2 * index);
        let mut network = Network::with_nodes(2 + 2 * self.nodes.len());
        for (index, (&value, node)) in self.nodes.iter().enumerate().filter(|(_, (_, node))| node.fate != Fate::Input) {
            let (is_needed, frequency) =
                (2 + 2 * index, self.planner.timeline.local_frequency(self.body, value.block()));
            let scope = self.planner.analysis.program.bodies[self.body].cfg.scope_of(value);
            let is_fused = self.body == ROOT && scope.is_some() && scope == self.planner.fused;
            let cost =
                if is_fused { SPILL_COST } else { store_cost(self.planner.analysis.program.module.size(value.ty())) };
            network.connect(is_needed, is_needed + 1, frequency * cost + if scope.is_none() { frame_cost } else { 0 });
            network.connect(
                is_needed + 1,
                SINK,
                if node.fate == Fate::Stored { UNLIMITED } else { frequency * node.cost },
            );
            for operand in node.operands.iter().filter_map(needed) {
                network.connect(is_needed + 1, operand, UNLIMITED);
            }
        }
        let roots: FxHashSet<_> = needs.iter().filter_map(|need| needed(&need.value)).collect();
        for root in (2..2 + 2 * self.nodes.len()).filter(|node| roots.contains(node)) {
            network.connect(SOURCE, root, UNLIMITED);
        }
        let (cost, is_kept) = network.cut();

        let (mut chains, mut fates) = (FxHashMap::default(), Vec::new());
        for (index, (&value, node)) in self.nodes.iter().enumerate() {
            let chain = node.operands.iter().filter_map(|operand| chains.get(operand)).max().unwrap_or(&0) + 1;
            let is_stored = node.fate != Fate::Input && (!is_kept[3 + 2 * index] || chain > LONGEST_RECOMPUTED_CHAIN);
            chains.extend((!is_stored).then_some((value, chain)));
            fates.push(if is_stored { Fate::Stored } else { node.fate });
        }
        let mut is_used: FxHashSet<_> = needs.iter().map(|need| need.value).collect();
        for ((value, node), &fate) in self.nodes.iter().zip(&fates).rev() {
            if fate != Fate::Stored && is_used.contains(value) {
                is_used.extend(&node.operands);
            }
        }
        let fates = self.nodes.keys().copied().zip(fates).filter(|(value, _)| is_used.contains(value)).collect();
        Cut { fates, cost, blocked_loads: self.blocked_loads.clone() }
    }
}

impl Planner<'_> {
    pub(in crate::plan) fn cut(&self, body: BodyId, needs: &[Need], logged: &UndoLog) -> Cut {
        let mut search = CutGraph { planner: self, body, logged, nodes: IndexMap::new(), blocked_loads: Vec::new() };
        for need in needs.iter() {
            search.visit(need.value);
        }
        search.rule_out_stale_loads(needs);
        let cut = search.cut(needs, 0);
        let cfg = &self.analysis.program.bodies[body].cfg;
        let in_frame = |cut: &Cut| {
            cut.fates.iter().filter(|(value, fate)| **fate == Fate::Stored && cfg.scope_of(**value).is_none()).count()
        };
        let may_spare_frame = body != ROOT && (1..=SMALLEST_FRAME).contains(&in_frame(&cut));
        let frameless = may_spare_frame.then(|| search.cut(needs, FRAME_COST));
        frameless.filter(|other| in_frame(other) == 0).unwrap_or(cut)
    }

    /// Recomputed quotients that can be products instead, each with a reciprocal that the reverse sweep has anyway.
    pub(in crate::plan) fn reciprocals(&self, fates: &IndexMap<Value, Fate>) -> FxHashMap<Value, Value> {
        let (mut must_be_exact, mut found) = (FxHashSet::default(), FxHashMap::default());
        for (&value, _) in fates.iter().rev().filter(|(_, fate)| **fate == Fate::Recomputed) {
            if must_be_exact.contains(&value) || is_sensitive(self, value) {
                must_be_exact.extend(inputs(value));
            } else if value.op() == Op::FDiv && self.originals.contains(&value) {
                let is_reciprocal = |at: &Value| {
                    at.op() == Op::FDiv && at.operand(0).as_float() == Some(1.0) && at.operand(1) == value.operand(1)
                };
                let reciprocal = value.next().filter(|at| is_reciprocal(at) && fates.contains_key(at));
                found.extend(reciprocal.map(|reciprocal| (value, reciprocal)));
            }
        }
        found
    }

    /// A header phi that grows by the same amount in each iteration.
    fn induction(&self, body: BodyId, phi: Value) -> Option<Fate> {
        let cfg = &self.analysis.program.bodies[body].cfg;
        let id = cfg.loop_headed_by(phi.block())?;
        let (step, never_wraps) = *self.steps.get(&phi)?;
        Some(Fate::Induction { id, start: phi.incoming_from(cfg.loops[id].preheader), step, never_wraps })
    }
}
