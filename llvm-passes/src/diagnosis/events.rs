//! Which instructions the diagnosis has something to ask about.

use crate::analysis::{Action, Analysis, ObjectId, Step};
use crate::ir::{FloatKind, FloatTest, Op, Value};
use crate::known::marks::{NOTE, is_noted};
use crate::known::math::{Kink, Rule};
use crate::linear::Linearised;
use crate::model::Diagnostic;

/// The runtime's flags. The lowest three say whether a comparison holds where its sides are equal, greater and less.
const IS_KINK: u64 = 8;
const IS_INSIDE_DERIVATIVE: u64 = 16;
const HAS_IDLE_INPUT: u64 = 32;
const IS_LOOKUP: u64 = 64;
const IS_SINGLE: u64 = 128;

/// How far a clock is followed to a comparison.
const DEEPEST_CLOCK: u32 = 4;
/// How far a comparison is followed back to the arrays that it reads.
const DEEPEST_FORMULA: u32 = 5;

pub enum Event {
    Comparison {
        sides: [Value; 2],
        flags: u64,
    },
    /// A comparison that an inner derivative has passed on.
    Note,
    /// A sum that may add a step to a clock.
    Tick {
        sides: [Value; 2],
        flags: u64,
    },
    /// With its operands.
    Arithmetic(Vec<Value>),
    /// Of active floats, in memory from before the request that has no shadow.
    OlderRead(ObjectId),
    OlderWrite(ObjectId),
}

/// A text with the place of an instruction, and after a zero its call chain.
pub fn site_of(analysis: &Analysis, step: Step) -> Value {
    let chain = analysis.program.locate(Diagnostic::unsupported("", ""), step.instruction);
    let location = chain.chain.iter().find_map(|frame| frame.location.as_ref().filter(|at| at.line > 0));
    let place = location.map_or_else(|| chain.chain[0].to_string(), |at| format!("{}:{}", at.file, at.line));
    analysis.program.module.add_bytes(format!("{place}\0{}", chain.call_chain()).as_bytes())
}

fn precision_of(mut value: Value) -> u64 {
    while value.op() == Op::FPExt || value.callee_name().starts_with("llvm.arithmetic.fence") {
        value = value.operand(0);
    }
    if value.ty().float_kind().is_some_and(|kind| kind.width() < FloatKind::Double.width()) { IS_SINGLE } else { 0 }
}

/// As in the search of a table.
fn is_element(value: Value) -> bool {
    let address = (value.op() == Op::Load).then(|| value.operand(0));
    address.is_some_and(|address| address.op() == Op::Gep && address.operands().skip(1).any(Value::is_local))
}

/// As in a sweep over a mesh, where a wave that fades would look like a search.
fn is_made_of_elements(value: Value, depth: u32) -> bool {
    let has_such_operands = |rule: &Rule| rule.operands(value).into_iter().all(|x| is_made_of_elements(x, depth - 1));
    !value.is_local() || is_element(value) || depth > 0 && Rule::of(value).is_some_and(has_such_operands)
}

fn is_factor(value: Value) -> bool {
    value.users().into_iter().any(|user| match Rule::of(user).map(Rule::name) {
        Some("fmul") => true,
        Some("fma") => user.operand(2) != value,
        rule => rule.is_none() && user.is_call(),
    })
}

fn is_compared_or_kept(value: Value, depth: u32) -> bool {
    value.users().into_iter().any(|user| match user.op() {
        Op::FCmp | Op::Store => true,
        Op::Phi | Op::Select | Op::FSub | Op::FAdd => depth > 0 && is_compared_or_kept(user, depth - 1),
        _ => false,
    })
}

/// The two values whose tie is where a function is not smooth.
fn seam_of(rule: &Rule, at: Value) -> Option<[Value; 2]> {
    match (rule.kink(), rule.name()) {
        (Some(Kink::Magnitude), _) | (_, "sqrt" | "cbrt") => Some([at.operand(0), at.ty().zero()]),
        (Some(_), _) => Some([at.operand(0), at.operand(1)]),
        (_, "pow") if at.operand(1).as_float().is_some_and(|power| power < 2.0 && power > 0.0) => {
            Some([at.operand(0), at.ty().zero()])
        }
        _ => None,
    }
}

/// `is_plain` says that the derivative will be differentiated again, which makes kinks matter.
pub fn events_of(analysis: &Analysis, linearised: &Linearised, step: Step, is_plain: bool) -> Vec<Event> {
    let (at, mut events) = (step.instruction, Vec::new());
    let comparison = |sides: [Value; 2], flags: u64| {
        let is_idle = sides.iter().any(|&side| analysis.depends_on_idle_input(side)) && !is_plain;
        let traits = [
            (is_idle, HAS_IDLE_INPUT),
            (sides.into_iter().any(is_element), IS_LOOKUP),
            (sides.iter().all(|&side| is_made_of_elements(side, DEEPEST_FORMULA)), IS_LOOKUP),
            (is_plain, IS_INSIDE_DERIVATIVE),
        ];
        let flags = traits.into_iter().filter(|known| known.0).fold(flags, |all, known| all | known.1);
        let flags = flags | precision_of(sides[0]) | precision_of(sides[1]);
        sides.iter().any(|&side| analysis.is_varied(side)).then_some(Event::Comparison { sides, flags })
    };
    let is_own_code = !is_noted(analysis.program.bodies[step.body].function);
    let is_older = |&object: &ObjectId| {
        let origin = analysis.points_to.origin(object);
        !origin.is_own() && !origin.is_shadowed_by_caller()
    };
    match step.action {
        _ if at.callee_name() == NOTE => events.push(Event::Note),
        _ if let Some(test) = at.float_test().filter(|_| is_own_code && at.is_used()) => {
            let is_ordering = !matches!(test, FloatTest::LLVMRealORD | FloatTest::LLVMRealUNO);
            let flags = test as u64 & 7 | if linearised.kinks.contains(&at) { IS_KINK } else { 0 };
            events.extend(comparison([at.operand(0), at.operand(1)], flags).filter(|_| is_ordering));
        }
        Action::Math(rule) if !analysis.active(at).is_empty() && at.op() != Op::Invoke => {
            let operands: Vec<_> = rule.operands(at).into_iter().filter(|x| x.ty().float_kind().is_some()).collect();
            events.extend(seam_of(rule, at).filter(|_| is_plain).and_then(|sides| comparison(sides, IS_KINK | 1)));
            let is_sum = at.op() == Op::FAdd && is_own_code && !at.ty().is_vector();
            if is_sum && operands.iter().all(|&x| analysis.is_varied(x)) && is_compared_or_kept(at, DEEPEST_CLOCK) {
                let steps = [[0, 1], [1, 0]].map(|order| order.map(|index| operands[index]));
                let ticks = steps.into_iter().filter(|sides| is_factor(sides[1]));
                events.extend(ticks.map(|sides| Event::Tick { sides, flags: precision_of(at) }));
            }
            events.push(Event::Arithmetic(operands));
        }
        Action::Load if !analysis.active(at).is_empty() => {
            let read = analysis.points_to.accesses(step).0.filter(|read| read.objects().all(|at| is_older(&at)));
            events.extend(read.and_then(|read| read.objects().next()).map(Event::OlderRead));
        }
        _ => {
            let written = analysis.points_to.accesses(step).1.filter(|written| !analysis.varied_at(written).is_empty());
            events.extend(written.iter().flat_map(|written| written.objects()).filter(is_older).map(Event::OlderWrite));
        }
    }
    events
}
