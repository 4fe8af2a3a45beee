//! How long a program may run.

use crate::ast::*;

/// An upper bound on the statements that a call executes.
pub fn function_cost(program: &Program, function: usize, depth: u8) -> u64 {
    1 + block_cost(program, function, depth, &program.functions[function].body)
}

fn block_cost(program: &Program, function: usize, depth: u8, block: &Block) -> u64 {
    let inner = |block| block_cost(program, function, depth, block);
    let cost = |statement| match statement {
        &Statement::Loop { kind: LoopKind::Long(trips), ref body, .. } => u64::from(trips) * inner(body),
        Statement::Loop { body, .. } => u64::from(MAX_TRIPS) * inner(body),
        Statement::If(_, taken, otherwise) => inner(taken).max(inner(otherwise)),
        Statement::Switch(_, arms) => arms.iter().map(|(arm, _)| inner(arm)).sum(),
        Statement::Call(call) => {
            let functions = program.functions.len();
            let Some(depth) = depth.checked_sub(call.callee.may_recurse(function, functions).into()) else { return 1 };
            let targets = call.callee.targets(functions);
            targets.into_iter().map(|target| function_cost(program, target, depth)).max().unwrap_or(1)
        }
        _ => 1,
    };
    block.iter().map(cost).sum()
}
