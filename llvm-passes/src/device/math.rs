//! libdevice's functions, under names that the rules know and back again.

use crate::ir::{Builder, FloatKind, Function, Module, Op, Value, types_of};
use crate::known::declared::Registered;
use crate::known::math::{DETACHED, Rule, SLOPED, intrinsic_name};
use crate::prepare::split_pair;
use crate::runtime;

/// Each prefix of libdevice, and one that the rules ignore. `__expf` is CUDA's own name for the fast `expf`.
const PREFIXES: [(&str, &str); 2] = [("__nv_", "___"), ("__nv_fast_", "__")];

/// Intrinsics for which the code generator has no instruction, or only an approximate one.
const WITHOUT_INSTRUCTION: [&str; 19] = [
    "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "exp", "exp2", "exp10", "log",
    "log2", "log10", "pow", "powi", "ldexp",
];
/// Functions of libm that return a part of their result through a pointer.
const WITH_POINTER: [&str; 6] = ["sincos", "sincosf", "modf", "modff", "frexp", "frexpf"];
const FAST: [&str; 9] = ["expf", "exp10f", "logf", "log2f", "log10f", "sinf", "cosf", "tanf", "powf"];

pub fn call_named(builder: &Builder, name: &str, arguments: &[Value], like: Value) -> Value {
    let types = types_of(arguments);
    let call = builder.call(builder.module.declare(name, like.ty().function(&types)), arguments);
    if !types.iter().any(|ty| ty.is_pointer()) {
        call.mark_pure();
    }
    call
}

/// Keeps a host from inlining or specialising libdevice, whose bodies work on bits, before the plugin has run.
pub fn protect_device_math(module: Module) -> bool {
    let mut linked = module.functions();
    linked.retain(|function| module.is_device_code() && function.has_body() && function.name().starts_with("__nv_"));
    for function in &linked {
        function.remove_attribute("alwaysinline");
        function.add_attribute("noinline");
        function.value().protect_global();
    }
    !linked.is_empty()
}

/// Makes a call of libdevice use a body in plain operations, if it has one.
pub fn use_model(call: Value) -> bool {
    let name = call.callee().and_then(|callee| callee.name().strip_prefix(PREFIXES[0].0).map(str::to_owned));
    let model = name.and_then(|name| runtime::device_model(call.block().function().module(), &name));
    model.filter(|model| model.signature() == call.call_signature()).map(|model| call.set_callee(model)).is_some()
}

/// Gives a call of libdevice a body or a name that has a rule, if there is one.
pub fn expose(call: Value) {
    let Some(symbol) = call.callee().filter(|_| !use_model(call)).map(Function::name) else { return };
    let known = PREFIXES.iter().rev().find_map(|&(prefix, plain)| Some((symbol.strip_prefix(prefix)?, plain)));
    let Some((name, plain)) = known else { return };
    let renamed = call_named(&Builder::before(call), &format!("{plain}{name}"), &call.arguments(), call);
    if Rule::of(renamed).is_some() {
        return call.replace_with(renamed);
    }
    renamed.erase();
    if call.arguments().iter().all(|argument| !argument.ty().is_pointer()) {
        call.mark_pure();
    }
}

/// libdevice asks whether to be precise, and LLVM answers no, where nvcc answers yes.
pub fn ask_for_precise_math(module: Module) {
    for question in module.function("__nvvm_reflect").into_iter().flat_map(Function::calls) {
        if question.operand(0).underlying_object().as_text().is_some_and(|name| name.starts_with("__CUDA_PREC_")) {
            question.replace_with(question.ty().integer(1));
        }
    }
}

fn libdevice_name(call: Value) -> Option<String> {
    // The code generator's remainder comes from a rounded quotient.
    if call.op() == Op::FRem {
        let kind = call.ty().float_kind().filter(|kind| matches!(kind, FloatKind::Float | FloatKind::Double))?;
        return Some(if kind == FloatKind::Float { "__nv_fmodf" } else { "__nv_fmod" }.to_owned());
    }
    let symbol = call.callee().filter(|callee| !callee.has_body())?.name();
    if let Some(name) = intrinsic_name(&symbol) {
        let suffix = match call.ty().float_kind()? {
            FloatKind::Float => "f",
            FloatKind::Double => "",
            _ => return None,
        };
        return WITHOUT_INSTRUCTION.contains(&name).then(|| format!("__nv_{name}{suffix}"));
    }
    let name = symbol.trim_start_matches('_');
    let is_fast = symbol.strip_prefix(PREFIXES[1].1).is_some_and(|name| FAST.contains(&name));
    let is_math = !name.starts_with("nv_")
        && Registered::of(call.callee()?).is_none()
        && (Rule::of(call).is_some() || WITH_POINTER.contains(&name));
    is_math.then(|| format!("{}{name}", PREFIXES[usize::from(is_fast)].0))
}

/// Whether a call is of libdevice's `name`, in `float` or `double`.
pub fn is_scalar_call_of(call: Value, name: &str) -> bool {
    let symbol = Some(call).filter(|call| call.op() == Op::Call && !call.ty().is_vector()).and_then(libdevice_name);
    symbol.is_some_and(|symbol| matches!(symbol.strip_prefix(&format!("__nv_{name}")), Some("" | "f")))
}

/// The sine and the cosine, for little more than the cost of one.
pub fn sincos(builder: &Builder, angle: Value) -> [Value; 2] {
    let (module, ty) = (builder.module, angle.ty());
    let name = if ty.float_kind() == Some(FloatKind::Float) { "__nv_sincosf" } else { "__nv_sincos" };
    let [sine, cosine] = [(); 2].map(|()| builder.variable(ty));
    let signature = module.void().function(&[ty, module.pointer(), module.pointer()]);
    builder.call(module.declare(name, signature), &[angle, sine, cosine]);
    [sine, cosine].map(|result| builder.load(ty, result))
}

/// Makes a function call libdevice for libm's functions, and for the intrinsics that stand for them.
pub fn call_device_math(function: Function) {
    // The code generator has nothing for an intrinsic with two results.
    for call in function.instructions() {
        if let Some(pair) = split_pair(&Builder::before(call), call) {
            call.replace_with(pair);
        } else if call
            .callee()
            .is_some_and(|callee| [DETACHED, SLOPED].iter().any(|name| callee.name().starts_with(name)))
        {
            call.replace_with(call.operand(0));
        }
    }
    for call in function.instructions().into_iter().filter(|call| matches!(call.op(), Op::Call | Op::FRem)) {
        let Some(name) = libdevice_name(call) else { continue };
        let builder = Builder::before(call);
        let lane = |result: Value, lane: u32| {
            let given = if call.is_call() { call.arguments() } else { call.operands().collect() };
            let arguments: Vec<_> = given.into_iter().map(|argument| builder.lane(argument, lane)).collect();
            let like = if call.ty().is_vector() { call.ty().scalar().poison() } else { call };
            builder.with_lane(result, lane, call_named(&builder, &name, &arguments, like))
        };
        let start = if call.ty().is_vector() { call.ty().poison() } else { call };
        call.replace_with((0..call.ty().lanes()).fold(start, lane));
    }
}
