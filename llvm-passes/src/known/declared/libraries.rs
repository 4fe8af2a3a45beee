//! The declarations that adjoin makes unasked, for well-known libraries.

use super::inactive::{declare_function, is_inactive};
use super::outside::plain_name;
use super::registry::Registered;
use crate::ir::{Builder, FloatKind, Function, Module, Op, Value, demangle};
use crate::known::math::{Rule, special};

/// Says what has been declared of a function.
const ATTRIBUTE: &str = "adjoin-declared";

/// What these compute decides the size of a step, and nothing else. A gradient through that describes the controller,
/// and not the equation. A last step, which is cut to reach the end time, does not come from them.
const STEP_CONTROL: [&str; 4] = [
    "gsl_odeiv2_control_hadjust",
    "gsl_odeiv_control_hadjust",
    "boost::numeric::odeint::default_error_checker::error",
    "boost::numeric::odeint::rosenbrock4_controller::error",
];

/// What `explain` says of a function that has been declared from outside the program's source.
pub fn declaration_of(function: Function) -> Option<String> {
    function.text_attribute(ATTRIBUTE)
}

/// Also keeps the host from changing the function's parameters.
pub(super) fn note(function: Function, text: &str) {
    function.set_text_attribute(ATTRIBUTE, text);
    if function.has_body() {
        function.value().keep_global();
    }
}

fn give_rule(function: Function, rule: &Rule, name: &str) {
    Registered::Like(rule.name().to_owned()).apply(function);
    note(function, &format!("`{name}` has the derivative of the mathematical function"));
}

/// GSL has each function twice: `f`, and `f_e`, which gives a status, a value and its error.
fn mark_gsl(function: Function, symbol: &str) -> Option<()> {
    let (module, plain) = (function.module(), symbol.strip_suffix("_e").unwrap_or(symbol));
    let (rule, sibling) = special::of_gsl(plain)?;
    let (real, mut parameters) = (FloatKind::Double.ty(module), function.signature().parameters());
    if plain != symbol {
        parameters.pop().filter(|result| result.is_pointer() && rule.fits(&parameters, real))?;
        super::registry::keep_calls(function);
        note(function, &format!("`{symbol}` has the derivative of the mathematical function"));
        let twin = module.declare(plain, real.function(&parameters));
        // The link must bring in what a derivative will call.
        twin.value().keep_global();
        return declaration_of(twin).map(drop).or_else(|| mark_gsl(twin, plain));
    }
    rule.fits(&parameters, function.signature().result()).then(|| give_rule(function, rule, symbol))?;
    if let Some(sibling) = sibling {
        let order = (parameters.len() == 1).then(|| module.integer(32));
        module.declare(&sibling, real.function(&[Vec::from_iter(order), parameters].concat())).value().keep_global();
    }
    Some(())
}

/// The overloads that take a policy do the work. Their calls become calls of a function of the numbers alone.
fn mark_boost(function: Function, name: &str) -> Option<()> {
    let (module, signature) = (function.module(), function.signature());
    let (mut parameters, stem) = (signature.parameters(), name.strip_prefix("boost::math::")?);
    let has_policy = parameters.last()?.is_pointer() && demangle(&function.name()).ends_with("> const&)");
    parameters.truncate(parameters.len() - usize::from(has_policy));
    let rule = special::of_boost(stem, &parameters, signature.result())?;
    if !has_policy {
        give_rule(function, rule, name);
        return Some(());
    }
    let outer =
        module.add_internal(&format!("{}.adjoin.numbers", function.name()), signature.result().function(&parameters));
    outer.copy_machine_from(function);
    for call in function.calls() {
        call.replace_with(call.call_like(outer, &call.arguments()[..parameters.len()]));
    }
    // A policy is an empty class.
    let (builder, policy) = (Builder::at_end(outer.add_block("")), module.add_bytes(&[]));
    builder.finish(Some(builder.call(function, &[outer.parameters(), vec![policy]].concat())));
    function.set_text_attribute(ATTRIBUTE, "");
    give_rule(outer, rule, name);
    Some(())
}

/// Says whether there was anything new to mark. What the program itself declares comes first.
pub fn mark(module: Module) -> bool {
    let mut changed = false;
    for function in module.functions() {
        let symbol = function.name();
        let is_known =
            symbol.starts_with("gsl_") || symbol.starts_with("_ZN5boost") || symbol.starts_with("_ZNK5boost");
        if !is_known
            || declaration_of(function).is_some()
            || Registered::of(function).is_some()
            || is_inactive(function)
        {
            continue;
        }
        let name = plain_name(&symbol);
        if STEP_CONTROL.contains(&name.as_str()) {
            declare_function(function);
            note(function, &format!("`{name}` controls a step's size, and is inactive"));
            changed = true;
        } else {
            changed |= mark_gsl(function, &symbol).or_else(|| mark_boost(function, &name)).is_some();
        }
    }
    changed
}

/// A function with no derivative, which gives the status of one of GSL's `_e` functions, or else its error.
fn part_of(function: Function, is_status: bool) -> Function {
    let (module, mut parameters) = (function.module(), function.signature().parameters());
    let (real, name) = (FloatKind::Double.ty(module), format!("adjoin.{}.{is_status}", function.name()));
    parameters.pop();
    module.function(&name).unwrap_or_else(|| {
        let part = module
            .add_internal(&name, if is_status { function.signature().result() } else { real }.function(&parameters));
        let builder = Builder::at_end(part.add_block(""));
        let result = builder.variable(real.array(2));
        let status = builder.call(function, &[part.parameters(), vec![result]].concat());
        builder.finish(Some(if is_status { status } else { builder.load(real, builder.offset_by(result, 8)) }));
        Registered::Like(special::CONSTANTS[parameters.len() - 1].to_owned()).apply(part);
        part
    })
}

/// Writes a call of one of GSL's `_e` functions as calls of functions of numbers. Says whether it was one.
pub fn split_result(call: Value, callee: Function) -> bool {
    let symbol = callee.name();
    let plain = symbol.strip_suffix("_e").filter(|plain| special::of_gsl(plain).is_some() && !is_inactive(callee));
    let Some(plain) = plain.and_then(|plain| callee.module().function(plain)) else { return false };
    if declaration_of(callee).is_none() || Registered::of(callee).is_some() {
        return false;
    }
    let call = if call.op() == Op::Invoke { call.into_call() } else { call };
    let (builder, mut arguments) = (Builder::before(call), call.arguments());
    let result = arguments.pop().expect("it has a result");
    let [status, error] = [true, false].map(|is_status| builder.call(part_of(callee, is_status), &arguments));
    status.mark_pure();
    error.mark_pure();
    builder.store(builder.call(plain, &arguments), result);
    builder.store(error, builder.offset_by(result, 8));
    call.replace_with(status);
    true
}
