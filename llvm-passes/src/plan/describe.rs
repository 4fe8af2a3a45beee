//! The plan as text.

use super::{Fate, FunctionPlan, Plan, Schedule};
use crate::ir::Value;
use crate::linear::{Linear, Linearised, Operation};
use crate::prepare::{Body, LoopId, Program};

fn line_of(value: Value) -> String {
    let frames = if value.is_instruction() { value.source_frames() } else { Vec::new() };
    frames.first().and_then(|frame| frame.location.as_ref()).map_or(String::new(), |at| format!(" at line {}", at.line))
}

fn describe_scope(body: &Body, linear: &Linear, plan: &FunctionPlan, scope: Option<LoopId>) -> String {
    let (cfg, record) = (&body.cfg, plan.records.get(&scope));
    let count = |wanted: Fate| {
        plan.fates.iter().filter(|&(&value, &fate)| fate == wanted && cfg.scope_of(value) == scope).count()
    };
    let logs = linear
        .operations()
        .filter(|entry| matches!(entry.operation, Operation::Restore { .. }) && cfg.scope_of(entry.before) == scope);
    let title = match scope {
        None => body.name.clone(),
        Some(id) => {
            let kind = match (plan.route.loops[&id].schedule, plan.route.loops[&id].last) {
                (Schedule::Fused, _) => "fused",
                (Schedule::Checkpointed, _) => "checkpointed",
                (_, Some(_)) => "counted",
                (_, None) => "open",
            };
            let order = match plan.orders.get(&id) {
                Some(order) if !order.gathers.is_empty() => ", gathered",
                Some(order) if order.is_ascending => ", ascending",
                _ => "",
            };
            format!("{kind} loop{}{order}", line_of(cfg.loops[id].latch.terminator()))
        }
    };
    let stored: Vec<_> = record
        .iter()
        .flat_map(|record| record.offsets.keys())
        .map(|&value| format!("{}{}", value.ty(), line_of(value)))
        .collect();
    format!(
        "{}{title}: {} bytes [{}], {} reloaded, {} recomputed, {} logged\n",
        "  ".repeat(cfg.nest(scope).count()),
        record.map_or(0, |record| record.size),
        stored.join(", "),
        count(Fate::Reloaded),
        count(Fate::Recomputed),
        logs.count()
    )
}

pub fn describe(program: &Program, linearised: &Linearised, plan: &Plan) -> String {
    /// Past this, only the function as a whole is described.
    const MOST_LOOPS: usize = 200;
    let mut text = String::new();
    for ((body, linear), function) in
        program.bodies.iter().zip(&linearised.bodies).zip(&plan.functions).filter(|(_, plan)| plan.is_reversed)
    {
        let scopes = [None].into_iter().chain(function.route.loops.keys().take(MOST_LOOPS).copied().map(Some));
        text.extend(scopes.map(|scope| describe_scope(body, linear, function, scope)));
    }
    text
}
