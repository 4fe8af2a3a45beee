//! What known library functions and intrinsics do to memory.
//!
//! A function of C is known by its whole name and its prototype, since a program may own a name such as `random`. One
//! of C++ or Rust is known by its path in the standard library, which no program may add to.

mod c;
mod cxx;
pub mod fortran;
pub mod text;

pub use c::{bytes_of_numbers, lists};
pub use cxx::{calls_facet, is_stream_function};

use super::math::intrinsic_name;
use crate::ir::{Function, Value, demangle};
use crate::runtime;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Returns as many new bytes as the product of the named arguments.
    Allocate { size: &'static [usize] },
    /// Frees its first argument.
    Free,
    /// Takes a target, a source and a size.
    Copy,
    /// Takes a target, a byte and a size.
    Fill,
    /// Returns its first argument.
    Identity,
    /// Returns a pointer into the object of its first argument.
    Derive,
    /// Reads or prints its arguments, and passes on nothing that has a derivative.
    Inspect,
    /// Like `Inspect`, but may change and keep what its first `changes` arguments point to.
    Bookkeeping { changes: usize },
    /// Returns the exception that is in flight.
    Exception,
    /// Leaves by a route that the control flow graph does not show.
    Jump,
}

impl Effect {
    pub const CHANGES_ALL: Self = Self::Bookkeeping { changes: usize::MAX };
}

/// Starts the names that stand for routines of the tape, in an inner gradient. See `prepare/scratch.rs`.
pub const SCRATCH: &str = "__adjoin_scratch_";

pub const USABLE_SIZE: &str = "malloc_usable_size";
pub const END_CATCH: &str = "__cxa_end_catch";

fn of_intrinsic(name: &str) -> Option<Effect> {
    Some(match name {
        "memcpy" | "memmove" | "memcpy.inline" => Effect::Copy,
        "memset" | "memset.inline" => Effect::Fill,
        "expect"
        | "expect.with.probability"
        | "launder.invariant.group"
        | "strip.invariant.group"
        | "ssa.copy"
        | "ptr.annotation"
        | "annotation"
        | "adjust.trampoline"
        | "threadlocal.address" => Effect::Identity,
        "ptrmask" => Effect::Derive,
        "assume" | "prefetch" | "stacksave" | "stackrestore" | "trap" | "ubsantrap" | "debugtrap" | "donothing"
        | "sideeffect" | "objectsize" | "is.constant" | "eh.typeid.for" | "var.annotation" | "fake.use"
        | "readcyclecounter" | "type.test" | "public.type.test" | "get.rounding" | "init.trampoline"
        | "x86.sse2.pause" => Effect::Inspect,
        "eh.sjlj.setjmp" | "eh.sjlj.longjmp" => Effect::Jump,
        _ => return None,
    })
}

fn of_rust(symbol: &str) -> Option<Effect> {
    let name = demangle(symbol);
    let is_in = |modules: &[&str]| modules.iter().any(|module| name.starts_with(module));
    Some(match name.trim_start_matches("__rustc::") {
        "__rust_alloc" | "__rust_alloc_zeroed" => Effect::Allocate { size: &[0] },
        "__rust_dealloc" => Effect::Free,
        "__rust_no_alloc_shim_is_unstable_v2" | "std::io::stdio::_print" | "std::io::stdio::_eprint" => Effect::Inspect,
        "rayon_core::current_num_threads" | "rayon_core::registry::global_registry" => Effect::Inspect,
        "std::thread::current::init_current" | "std::sys::thread_local::guard::key::enable" => Effect::Inspect,
        "std::env::_var_os" | "std::thread::spawnhook::run_spawn_hooks" => Effect::Bookkeeping { changes: 1 },
        _ if is_in(&[
            "<std::thread::spawnhook::",
            "core::ptr::drop_in_place<std::thread::spawnhook::",
            "core::ptr::drop_in_place::<std::thread::spawnhook::",
        ]) =>
        {
            Effect::Inspect
        }
        // Such an error, or what a panic carries, may be of any type.
        "core::ptr::drop_in_place<std::io::error::Error>"
        | "core::ptr::drop_in_place::<std::io::error::Error>"
        | "core::ptr::drop_in_place<alloc::boxed::Box<dyn core::any::Any+core::marker::Send>>" => Effect::Inspect,
        "core::fmt::write" | "alloc::fmt::format::format_inner" => Effect::Bookkeeping { changes: 1 },
        _ if text::parses_rust_float(&name) => Effect::Bookkeeping { changes: 1 },
        _ if is_in(&["core::panicking::", "std::panicking::panic_count", "std::sys::thread_local::destructors"]) => {
            Effect::Inspect
        }
        _ if is_in(&["std::sys::random::", "std::sys::sync::mutex", "std::sys::sync::rwlock", "std::time::"]) => {
            Effect::Bookkeeping { changes: 1 }
        }
        _ => return None,
    })
}

fn is_mangled(symbol: &str) -> bool {
    symbol.starts_with("_Z") || symbol.starts_with("_R") || symbol.starts_with("__rust")
}

pub fn effect_of(callee: Function) -> Option<Effect> {
    let symbol = callee.name();
    if let Some(name) = intrinsic_name(&symbol) {
        return of_intrinsic(name);
    }
    if let Some(registered) = super::declared::Registered::of(callee) {
        return registered.effect();
    }
    let notes = ["__adjoin_stop", "__adjoin_tape_peak", runtime::REFUSE_IF, super::marks::NOTE];
    if notes.contains(&symbol.as_str()) || symbol.starts_with(runtime::INSPECTS) {
        return Some(Effect::Inspect);
    }
    if symbol == super::openmp::THREAD_COPY {
        return Some(Effect::Identity);
    }
    if let Some(routine) = symbol.strip_prefix(SCRATCH) {
        return Some(if routine == "reserve_object" { Effect::Allocate { size: &[1] } } else { Effect::Inspect });
    }
    if is_mangled(&symbol) {
        return cxx::effect_of(callee, &symbol).or_else(|| of_rust(&symbol));
    }
    if callee.has_body() { None } else { c::effect_of(callee, &symbol) }
}

/// Whether a function belongs to the compiler or to a language's own library. Such code knows no name of the
/// program's, so it reaches only what it is handed.
pub fn is_standard(callee: Function) -> bool {
    const RESERVED: [&str; 8] =
        ["llvm.", "_FortranA", "__cxa_", "__kmpc_", "__isoc99_", "__isoc23_", "__sanitizer_", "__ctype_"];
    let symbol = callee.name();
    let is_rust = || ["core::", "alloc::", "std::"].iter().any(|root| demangle(&symbol).starts_with(root));
    callee.is_library_function()
        || RESERVED.iter().any(|prefix| symbol.starts_with(prefix))
        || cxx::is_in_std(&symbol)
        || (is_mangled(&symbol) && is_rust())
}

const USUAL_ALIGNMENT: u64 = 16;
const LARGEST_ALIGNMENT: u64 = 64;

/// What a call of an allocator must be aligned to, if the tape can promise it.
pub fn alignment_of(call: Value) -> Option<u64> {
    let name = call.callee()?.name();
    let asked = match name.as_str() {
        "malloc" | "calloc" => None,
        "aligned_alloc" | "memalign" => Some(call.operand(0)),
        _ if super::declared::is_custom_allocation(call) => return None,
        _ if name.contains("align_val_t") || name.contains("__rust_alloc") => Some(call.operand(1)),
        _ if name.starts_with("_Zn") => None,
        _ => return None,
    };
    let alignment = asked.map_or(Some(USUAL_ALIGNMENT), |asked| asked.as_integer().map(|bytes| bytes as u64))?;
    (alignment <= LARGEST_ALIGNMENT).then_some(alignment.max(8))
}
