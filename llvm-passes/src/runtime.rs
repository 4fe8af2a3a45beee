//! The C runtime and the models of library routines, linked into a module when it first needs them.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

use crate::ir::{Builder, Function, Module, Op, Type, Value};

/// Bitcode, and the names that it defines.
struct Library {
    bitcode: &'static [u8],
    symbols: LazyLock<FxHashSet<&'static str>>,
}

macro_rules! library {
    ($name:literal) => {
        Library {
            bitcode: include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".bc")),
            symbols: LazyLock::new(|| include_str!(concat!(env!("OUT_DIR"), "/", $name, ".txt")).lines().collect()),
        }
    };
}

/// Each in the order of [`Target`](crate::ir::Target).
static RUNTIME: [Library; 3] = [library!("runtime_x86_64"), library!("runtime_aarch64"), library!("runtime_wasm32")];
static MODELS: [Library; 3] = [library!("models_x86_64"), library!("models_aarch64"), library!("models_wasm32")];
static DEVICE: Library = library!("device");
/// libdevice's functions that libm lacks, for a CPU.
pub static HOST_LIBDEVICE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/host_libdevice.bc"));

fn runtime_for(module: Module) -> &'static [u8] {
    RUNTIME[module.target() as usize].bitcode
}

fn models_for(module: Module) -> &'static Library {
    &MODELS[module.target() as usize]
}

const PREFIX: &str = "__adjoin_";
const MODEL_PREFIX: &str = "__adjoin_model_";

/// Starts the name of each function that fits a user's rule to the engine.
pub const ADAPTER: &str = "adjoin.adapter";

/// See `runtime/models/model.h`.
pub const REFUSE_IF: &str = "__adjoin_refuse_if";
pub const INSPECTS: &str = "__adjoin_inspects_";
pub const IS_KNOWN: &str = "__adjoin_is_known";
/// Starts the name of a model whose first argument is a table. See `runtime/models/fortran_type.h`.
pub const FOR_TABLE: &str = "__adjoin_model_for_table_";

pub const IMPLICIT: &str = "__adjoin_implicit";

/// The sizes of the runtime's caches, which calls name an entry of.
pub const WINDOWS: u64 = 64;
pub const SITES: u64 = 256;

/// What users' programs may call.
const PUBLIC: [&str; 3] = ["__adjoin_tape_peak", "__adjoin_release_tapes", "__adjoin_free_tape"];
/// The same, where no host outside the module needs it.
const HELPERS: [&str; 2] = ["__adjoin_compare", "adjoin_sparse_free"];
/// The same, where the model is the only body.
const ONLY_MODELLED: [&str; 5] = [
    "__adjoin_apply_rule_f32",
    "__adjoin_apply_rule_f64",
    "__adjoin_check",
    "f__adjoin_check_real32_",
    "f__adjoin_check_real64_",
];

fn linked(module: Module, symbol: &str, bitcode: &'static [u8]) -> Function {
    if !module.declare(symbol, module.void().function(&[])).has_body() {
        module.link_declared(bitcode).unwrap_or_else(|fault| panic!("{fault}"));
        bind_library_calls(module);
    }
    module.function(symbol).filter(|function| function.has_body()).unwrap_or_else(|| panic!("{symbol} is not defined"))
}

/// How the builds of the BLAS and LAPACK that have 64-bit integers may end their names.
const WIDE_SUFFIXES: [&str; 2] = ["64_", "_64"];

/// The usual name of such a routine, and its suffix.
pub fn without_wide_suffix(symbol: &str) -> Option<(&str, &'static str)> {
    WIDE_SUFFIXES
        .into_iter()
        .find_map(|suffix| Some((symbol.strip_suffix(suffix).filter(|stem| has_model(stem))?, suffix)))
}

/// Makes the models call a library by the names that the program does. See `LIBRARY` in `runtime/models/rule.h`.
fn bind_library_calls(module: Module) {
    let functions = module.functions();
    let mut suffix = None;
    for (stand_in, name) in functions.iter().map(|function| (function, function.name())) {
        let Some(routine) = name.strip_prefix("__adjoin_library_") else { continue };
        let is_blas = !routine.starts_with("fftw");
        let found = || functions.iter().find_map(|function| Some(without_wide_suffix(&function.name())?.1));
        let suffix = suffix.get_or_insert_with(found).filter(|_| is_blas).unwrap_or("");
        stand_in.value().replace_uses_with(module.declare(&format!("{routine}{suffix}"), stand_in.signature()).value());
    }
    for stand_in in functions.into_iter().filter(|function| function.name().starts_with("__adjoin_library_")) {
        stand_in.erase();
    }
}

pub fn function(module: Module, name: &str) -> Function {
    linked(module, &format!("{PREFIX}{name}"), runtime_for(module))
}

pub fn device_function(module: Module, name: &str) -> Function {
    linked(module, &format!("{PREFIX}device_{name}"), DEVICE.bitcode)
}

/// A body in plain operations, for libdevice's function of that name after `__nv_`.
pub fn device_model(module: Module, routine: &str) -> Option<Function> {
    let symbol = format!("{PREFIX}device_nv_{routine}");
    DEVICE.symbols.contains(symbol.as_str()).then(|| linked(module, &symbol, DEVICE.bitcode))
}

/// The name that [`function`] takes, if this is one of the runtime's.
pub fn routine_of(function: Function) -> Option<String> {
    let symbol = Some(function.name()).filter(|symbol| function.has_body() && !symbol.starts_with(MODEL_PREFIX))?;
    symbol.strip_prefix(PREFIX).map(str::to_owned)
}

/// A body for a library routine that has none.
pub fn model(module: Module, routine: &str) -> Option<Function> {
    let (models, symbol) = (models_for(module), format!("{MODEL_PREFIX}{routine}"));
    let model = models.symbols.contains(symbol.as_str()).then(|| linked(module, &symbol, models.bitcode))?;
    if let Some(refusal) = module.function(REFUSE_IF) {
        refusal.confine_to_arguments();
    }
    Some(model)
}

/// The routine that a function is the model of.
pub fn modelled_by(function: Function) -> Option<String> {
    function.name().strip_prefix(MODEL_PREFIX).map(str::to_owned)
}

/// Whether any target has one.
pub fn has_model(routine: &str) -> bool {
    let symbol = format!("{MODEL_PREFIX}{routine}");
    MODELS.iter().any(|models| models.symbols.contains(symbol.as_str()))
}

/// A sweep or the description of one of the runtime's rules.
pub fn rule_part(module: Module, name: &str) -> Function {
    let symbol = format!("{PREFIX}{name}");
    if let Some(known) = module.function(&symbol).filter(|function| function.has_body()) {
        return known;
    }
    let part = linked(module, &symbol, models_for(module).bitcode);
    module.link_declared(runtime_for(module)).unwrap_or_else(|fault| panic!("{fault}"));
    part
}

/// Calls a runtime function, widening or narrowing integers to fit it.
pub fn call(builder: &Builder, name: &str, arguments: &[Value]) -> Value {
    let callee = function(builder.module, name);
    let fit = |(&argument, ty): (&Value, Type)| match argument.ty() {
        given if given == ty => argument,
        given if given.is_pointer() => builder.cast(Op::PtrToInt, argument, ty),
        _ => builder.resize_unsigned(argument, ty),
    };
    builder.call(callee, &arguments.iter().zip(callee.signature().parameters()).map(fit).collect::<Vec<_>>())
}

/// A function that calls `free`, and has the one signature through which the runtime frees: the pointer, and two
/// words. The pointer becomes parameter number `pointer`. Each `purpose` has a function of its own.
pub fn releaser(free: Function, pointer: usize, purpose: &str) -> Function {
    let (module, name) = (free.module(), format!("adjoin.{purpose}.{}", free.name()));
    module.function(&name).unwrap_or_else(|| {
        let word = module.integer(64);
        let function = module.add_internal(&name, module.void().function(&[module.pointer(), word, word]));
        let (builder, mut given) = (Builder::at_end(function.add_block("")), function.parameters());
        given[..=pointer].rotate_left(1);
        let fitted = given.into_iter().zip(free.signature().parameters());
        builder.call(free, &fitted.map(|(value, ty)| builder.reinterpret(value, ty)).collect::<Vec<_>>());
        builder.finish(None);
        function
    })
}

/// Ends the program with a message.
pub fn stop(builder: &Builder, message: &str) -> Value {
    call(builder, "stop", &[builder.module.add_bytes(message.as_bytes())])
}

/// Defines the public functions that the module declares, and says whether there were any.
pub fn define_public(module: Module) -> bool {
    let in_fortran = module.function("f__adjoin_implicit_");
    if let Some(entry) = in_fortran {
        entry.value().replace_uses_with(module.declare(IMPLICIT, entry.signature()).value());
    }
    let modelled: Vec<_> = ONLY_MODELLED.iter().filter_map(|name| module.function(name)).collect();
    for declaration in modelled.iter().filter(|declaration| declaration.value().is_used()) {
        declaration.value().replace_uses_with(model(module, &declaration.name()).expect("it has a model").value());
    }
    let is_declared = |name: &&&str| module.function(name).is_some_and(|function| !function.has_body());
    let declared: Vec<_> = PUBLIC.iter().chain(&HELPERS).filter(is_declared).collect();
    for name in declared.iter() {
        linked(module, name, runtime_for(module)).keep_exported();
    }
    !declared.is_empty() || !modelled.is_empty() || in_fortran.is_some()
}

/// Gives a body to the calls of `__adjoin_implicit` that are outside derivatives, and says whether there are any.
pub fn define_implicit(module: Module) -> bool {
    let is_called = module.function(IMPLICIT).is_some_and(|entry| !entry.has_body() && entry.value().is_used());
    is_called && !module.is_device_code() && linked(module, IMPLICIT, runtime_for(module)).has_body()
}

/// Lets code that is not in the module yet, such as a JIT's host, manage the module's tapes.
pub fn export_public(module: Module) {
    if ["__adjoin_begin", "__adjoin_call_on_new_stack"].iter().any(|name| module.function(name).is_some()) {
        for name in PUBLIC.iter() {
            linked(module, name, runtime_for(module)).keep_exported();
        }
    }
    if module.function("__adjoin_profile_begin").is_some() {
        function(module, "profile").keep_exported();
    }
}

/// Inlines the runtime's fast paths, since the host's inliner has already run.
pub fn inline_into(function: Function, except: Option<&str>) {
    let is_fast_path = |callee: Function| {
        (callee.has_attribute("alwaysinline") && callee.name().starts_with(PREFIX) && except != Some(&callee.name()))
            || callee.name().starts_with(ADAPTER)
    };
    loop {
        let mut calls = function.instructions();
        calls.retain(|call| call.callee().is_some_and(is_fast_path));
        // From the end, so that each splits off a short block.
        if calls.into_iter().rev().filter(|call| call.inline()).count() == 0 {
            return;
        }
    }
}
