//! Rewrites the routines that copy, fill, reallocate and free memory as the few that the analysis knows.

use crate::ir::{Builder, Function, Op, Target, Value, demangle};
use crate::known::declared::{MOST_FREE_ARGUMENTS, Registered};
use crate::known::library::{USABLE_SIZE, lists};
use crate::runtime;

const ROUTINES: &str = "memcpy memmove memset mempcpy bzero bcopy realloc reallocarray posix_memalign explicit_bzero:vpi \
                        __memcpy_chk __memmove_chk __memset_chk __mempcpy_chk __explicit_bzero_chk:vpii";

const MAPPERS: &str = "mmap:ppiiiii mmap64:ppiiiii";

/// Linux's `PROT_WRITE`, `MAP_SHARED` and `MAP_ANONYMOUS`.
const WRITABLE: i64 = 2;
const SHARED: i64 = 1;
const ANONYMOUS: i64 = 0x20;

/// Whether what is written to a mapping may show in a file or in another mapping.
fn is_shared_mapping(call: Value) -> bool {
    let may_have = |index, flag| call.operand(index).as_integer().is_none_or(|flags| flags & flag != 0);
    may_have(2, WRITABLE) && may_have(3, SHARED)
}

/// Makes the call one of a function that passes it on, and is treated in the given way.
fn register_call(call: Value, callee: Function, treatment: Registered) -> Function {
    let twin = callee.module().declare(&format!("adjoin.{}", callee.name()), callee.signature());
    if !twin.has_body() {
        twin.make_internal();
        twin.add_attribute("nounwind");
        treatment.apply(twin);
        let builder = Builder::at_end(twin.add_block(""));
        builder.finish(Some(builder.call(callee, &twin.parameters())));
    }
    call.set_callee(twin);
    twin
}

/// Private anonymous memory is an allocation like any other.
fn lower_mapping(call: Value, callee: Function, symbol: &str) {
    let is_mapper = |function: &Function| !function.has_body() && lists(MAPPERS, *function, &function.name());
    let mappings = || callee.module().functions().into_iter().filter(is_mapper).flat_map(Function::calls);
    let is_passed_on = |call: &Value| call.block().function().name().starts_with("adjoin.mmap");
    if is_mapper(&callee) {
        let is_anonymous = call.operand(3).as_integer().is_some_and(|flags| flags & ANONYMOUS != 0);
        if is_anonymous && call.operand(0).is_zero() && !is_shared_mapping(call) {
            register_call(call, callee, Registered::Allocates(1));
        }
    } else if lists("munmap:ipi", callee, symbol) && !mappings().any(|at| !is_passed_on(&at) && is_shared_mapping(at)) {
        call.replace_uses_with(call.ty().zero());
        lower_free(call, register_call(call, callee, Registered::Frees(0)), 0);
    }
}

pub fn lower_library(call: Value, callee: Function) {
    let (symbol, arguments) = (callee.name(), call.arguments());
    if symbol.starts_with("mmap") || symbol == "munmap" {
        return lower_mapping(call, callee, &symbol);
    }
    let is_rust_realloc = symbol.contains("__rust_realloc") && arguments.len() >= 4;
    if !is_rust_realloc && (!lists(ROUTINES, callee, &symbol) || call.call_signature() != callee.signature()) {
        return;
    }
    let name = symbol.trim_start_matches("__").trim_end_matches("_chk");
    let call = call.into_call();
    let builder = Builder::before(call);
    let (module, word) = (builder.module, builder.module.size_type());
    let value = match name {
        "memcpy" | "memmove" => {
            builder.move_bytes(arguments[0], arguments[1], arguments[2]);
            arguments[0]
        }
        "memset" => {
            builder.fill(arguments[0], builder.resize_unsigned(arguments[1], module.integer(8)), arguments[2]);
            arguments[0]
        }
        "bzero" | "explicit_bzero" => builder.clear(arguments[0], arguments[1]),
        "bcopy" => builder.move_bytes(arguments[1], arguments[0], arguments[2]),
        "mempcpy" => {
            builder.copy_bytes(arguments[0], arguments[1], arguments[2]);
            builder.offset(arguments[0], arguments[2])
        }
        "posix_memalign" => {
            const OUT_OF_MEMORY: i64 = 12;
            let name = if module.target() == Target::Wasm32 { "aligned_alloc" } else { "memalign" };
            let memory = builder.call(module.declare(name, module.pointer().function(&[word, word])), &arguments[1..]);
            builder.store(memory, arguments[0]);
            let failed = builder.is_zero(memory);
            builder.select(failed, call.ty().integer(OUT_OF_MEMORY), call.ty().zero())
        }
        "realloc" | "reallocarray" => {
            // No allocation has the size that a product which overflows is given.
            let product = |count, size| {
                let wide = |value| builder.resize_unsigned(value, module.integer(128));
                let bytes = builder.binary(Op::Mul, wide(count), wide(size));
                builder.resize_unsigned(builder.apply("umin", &[bytes, wide(word.integer(-1))]), word)
            };
            let bytes = arguments.get(2).map_or(arguments[1], |&size| product(arguments[1], size));
            let usable = module.declare(USABLE_SIZE, word.function(&[module.pointer()]));
            let new = builder.call(module.declare("malloc", module.pointer().function(&[word])), &[bytes]);
            let free = module.declare("free", module.void().function(&[module.pointer()]));
            move_allocation(call, new, [builder.call(usable, &[arguments[0]]), bytes], free, &arguments[..1])
        }
        _ => {
            let sibling = |name: &str, signature| {
                let found = module
                    .functions()
                    .into_iter()
                    .find(|f| f.name().ends_with(name) && demangle(&f.name()).ends_with(name));
                found.unwrap_or_else(|| {
                    module.declare(&symbol.replace("14___rust_realloc", &format!("{}_{name}", name.len())), signature)
                })
            };
            let new = builder
                .call(sibling("__rust_alloc", module.pointer().function(&[word, word])), &[arguments[3], arguments[2]]);
            let free = sibling("__rust_dealloc", module.void().function(&[module.pointer(), word, word]));
            move_allocation(call, new, [arguments[1], arguments[3]], free, &arguments[..3])
        }
    };
    call.replace_with(value);
}

/// The second half of a `realloc`, whose old block may have to outlive it.
fn move_allocation(call: Value, new: Value, sizes: [Value; 2], free: Function, old: &[Value]) -> Value {
    let builder = Builder::before(call);
    let bytes = builder.apply("umin", &sizes);
    let succeeded = builder.is_nonzero(new);
    builder.move_before(call.insert_if(succeeded));
    builder.copy_bytes(new, old[0], bytes);
    builder.call(free, old);
    new
}

/// Replaces a call of a registered free with one that takes the pointer first, and then words.
pub fn lower_free(call: Value, free: Function, pointer: usize) {
    if call.is_used() || call.call_signature() != free.signature() {
        return;
    }
    let (word, release) = (free.module().integer(64), runtime::releaser(free, pointer, "free"));
    Registered::Releases.apply(release);
    let (builder, mut arguments) = (Builder::before(call), call.arguments());
    arguments[..=pointer].rotate_right(1);
    for other in &mut arguments[1..] {
        *other = if other.ty().is_pointer() {
            builder.cast(Op::PtrToInt, *other, word)
        } else {
            builder.resize_unsigned(*other, word)
        };
    }
    arguments.resize(MOST_FREE_ARGUMENTS, word.zero());
    call.call_like(release, &arguments);
    call.erase();
}
