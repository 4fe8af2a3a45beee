//! libdevice's functions, under names that the rules know and back again.

use crate::ir::{Builder, FloatKind, Function, Module, Op, Value, types_of};
use crate::known::math::{Rule, intrinsic_name};
use crate::prepare::split_pair;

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

fn call_named(builder: &Builder, name: &str, arguments: &[Value], like: Value) -> Value {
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

/// Replaces a call of libdevice with something that has a rule, if there is one.
pub fn expose(call: Value) {
    let Some(symbol) = call.callee().map(Function::name) else { return };
    let known = PREFIXES.iter().rev().find_map(|&(prefix, plain)| Some((symbol.strip_prefix(prefix)?, plain)));
    let Some((name, plain)) = known else { return };
    let (builder, arguments) = (Builder::before(call), call.arguments());
    let binary = |name: &str, x: Value, y: f64| builder.apply(name, &[x, x.ty().float(y)]);
    let value = match (name, &arguments[..]) {
        ("fdividef", &[x, y]) => builder.binary(Op::FDiv, x, y),
        ("saturatef", &[x]) => binary("minnum", binary("maxnum", x, 0.0), 1.0),
        ("sincos" | "sincosf", &[x, sine, cosine]) => {
            for (part, address) in [("sin", sine), ("cos", cosine)] {
                builder
                    .store(call_named(&builder, &format!("{plain}{}", name.replace("sincos", part)), &[x], x), address);
            }
            return call.erase();
        }
        _ => {
            let renamed = call_named(&builder, &format!("{plain}{name}"), &arguments, call);
            if Rule::of(renamed).is_none() {
                return renamed.erase();
            }
            renamed
        }
    };
    call.replace_with(value);
}

fn libdevice_name(call: Value) -> Option<String> {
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
    let is_math = !name.starts_with("nv_") && (Rule::of(call).is_some() || WITH_POINTER.contains(&name));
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
        }
    }
    for call in function.instructions().into_iter().filter(|call| call.op() == Op::Call) {
        let Some(name) = libdevice_name(call) else { continue };
        let builder = Builder::before(call);
        let lane = |result: Value, lane: u32| {
            let arguments: Vec<_> = call.arguments().into_iter().map(|argument| builder.lane(argument, lane)).collect();
            let like = if call.ty().is_vector() { call.ty().scalar().poison() } else { call };
            builder.with_lane(result, lane, call_named(&builder, &name, &arguments, like))
        };
        let start = if call.ty().is_vector() { call.ty().poison() } else { call };
        call.replace_with((0..call.ty().lanes()).fold(start, lane));
    }
}
