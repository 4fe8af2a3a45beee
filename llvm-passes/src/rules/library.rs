//! What known library functions and intrinsics do to memory.

use super::math::intrinsic_name;
use crate::ir::{Function, Value, demangle};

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

pub const END_CATCH: &str = "__cxa_end_catch";

const ALL: usize = usize::MAX;

const INSPECT: &[&str] = &[
    "printf",
    "fprintf",
    "dprintf",
    "vprintf",
    "vfprintf",
    "puts",
    "fputs",
    "putc",
    "fputc",
    "putchar",
    "fwrite",
    "fflush",
    "perror",
    "write",
    "strlen",
    "strnlen",
    "strcmp",
    "strncmp",
    "strcasecmp",
    "memcmp",
    "bcmp",
    "atoi",
    "atol",
    "atof",
    "rand",
    "srand",
    "random",
    "srandom",
    "drand48",
    "lrand48",
    "srand48",
    "clock",
    "abs",
    "labs",
    "getenv",
    "malloc_usable_size",
    "__errno_location",
    "__printf_chk",
    "__fprintf_chk",
    "__cxa_throw",
    "__cxa_rethrow",
    "__cxa_free_exception",
    "__cxa_atexit",
    "__cxa_thread_atexit",
    "omp_get_wtime",
    "MPI_Wtime",
    "MPI_Abort",
    "fopen",
    "fclose",
    "fegetround",
    "fetestexcept",
    "feclearexcept",
    "feraiseexcept",
    "nan",
    "nanf",
    "nanl",
];

const CHANGE_FIRST: &[&str] = &[
    "sprintf",
    "snprintf",
    "vsprintf",
    "vsnprintf",
    "__sprintf_chk",
    "__snprintf_chk",
    "strcpy",
    "strncpy",
    "strcat",
    "time",
    "gettimeofday",
    "rand_r",
    "erand48",
    "getrandom",
    "pthread_mutex_lock",
    "pthread_mutex_unlock",
    "__cxa_guard_acquire",
    "__cxa_guard_release",
    "__cxa_guard_abort",
];

const CHANGE_ALL: &[&str] = &[END_CATCH, "clock_gettime", "strtod", "strtof", "strtol", "strtoul", "fgets"];

/// Mangled names in the C++ library, after `_Z`, `_ZN` or `_ZNK`: streams, text, errors and hashing.
const CXX_BOOKKEEPING: &[&str] = &[
    "So",
    "Stls",
    "Si",
    "Sd",
    "Strs",
    "St7getline",
    "St14basic_ifstream",
    "St7__cxx1119basic_istringstream",
    "St16__ostream_insert",
    "St4endl",
    "St5flush",
    "St8ios_base",
    "St9basic_ios",
    "St6locale",
    "St5ctype",
    "St9use_facet",
    "St15basic_streambuf",
    "St13basic_filebuf",
    "St14basic_ofstream",
    "St12__basic_file",
    "St7__cxx1119basic_ostringstream",
    "St7__cxx1118basic_stringstream",
    "St7__cxx1115basic_stringbuf",
    "St7__cxx119to_string",
    "St8to_chars",
    "St9exception",
    "St13runtime_error",
    "St11logic_error",
    "St12domain_error",
    "St16invalid_argument",
    "St12out_of_range",
    "St11range_error",
    "St14overflow_error",
    "St12length_error",
    "St11_Hash_bytes",
    "St8__detail20_Prime_rehash_policy",
    "St6chrono",
    "St13random_device",
    "St9type_info",
    "St19_Sp_make_shared_tag",
    "SaIcE",
];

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
        | "threadlocal.address" => Effect::Identity,
        "ptrmask" => Effect::Derive,
        "assume" | "prefetch" | "stacksave" | "stackrestore" | "trap" | "ubsantrap" | "debugtrap" | "donothing"
        | "sideeffect" | "objectsize" | "is.constant" | "eh.typeid.for" | "var.annotation" | "fake.use"
        | "readcyclecounter" | "type.test" | "public.type.test" | "get.rounding" | "x86.sse2.pause" => Effect::Inspect,
        "eh.sjlj.setjmp" | "eh.sjlj.longjmp" => Effect::Jump,
        _ => return None,
    })
}

fn of_cxx(symbol: &str, has_body: bool) -> Option<Effect> {
    if symbol.starts_with("_Znwm") || symbol.starts_with("_Znam") {
        return (!symbol.ends_with("Pv")).then_some(Effect::Allocate { size: &[0] });
    }
    if let Some(rest) = symbol.strip_prefix("_ZdlPv").or(symbol.strip_prefix("_ZdaPv")) {
        return (rest != "S_").then_some(Effect::Free);
    }
    let name = ["_ZNK", "_ZN", "_Z"].iter().find_map(|prefix| symbol.strip_prefix(prefix))?;
    let is_string = name.starts_with("St7__cxx1112basic_stringIc") && !has_body;
    // Templates with bodies may be instantiated for the user's types, so only plain streams are skipped.
    let is_input = ["Si", "Strs"].iter().any(|prefix| name.starts_with(prefix));
    let is_listed = !(is_input && has_body && !name.starts_with("StrsIc"))
        && CXX_BOOKKEEPING.iter().any(|prefix| name.starts_with(prefix))
        && !(has_body && name.starts_with("St6chrono"));
    let is_throw = name.starts_with("St") && name.contains("__throw_") && !has_body;
    (is_string || is_listed || is_throw).then_some(Effect::Bookkeeping { changes: ALL })
}

fn of_rust(symbol: &str) -> Option<Effect> {
    let name = demangle(symbol);
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    Some(match name.trim_start_matches("__rustc::") {
        "__rust_alloc" | "__rust_alloc_zeroed" => Effect::Allocate { size: &[0] },
        "__rust_dealloc" => Effect::Free,
        "__rust_no_alloc_shim_is_unstable_v2" | "std::io::stdio::_print" | "std::io::stdio::_eprint" => Effect::Inspect,
        "core::fmt::write" | "alloc::fmt::format::format_inner" => Effect::Bookkeeping { changes: 1 },
        _ if starts(&["core::panicking::", "std::panicking::panic_count", "std::sys::thread_local::destructors"]) => {
            Effect::Inspect
        }
        _ if starts(&["std::sys::random::", "std::sys::sync::mutex", "std::sys::sync::rwlock", "std::time::"]) => {
            Effect::Bookkeeping { changes: 1 }
        }
        _ => return None,
    })
}

fn of_c(symbol: &str) -> Option<Effect> {
    Some(match symbol {
        "malloc" | "valloc" => Effect::Allocate { size: &[0] },
        "calloc" => Effect::Allocate { size: &[0, 1] },
        "aligned_alloc" | "memalign" => Effect::Allocate { size: &[1] },
        "free" => Effect::Free,
        "__dynamic_cast" | "memchr" | "strchr" | "strrchr" | "strstr" => Effect::Derive,
        "__cxa_allocate_exception" | "__cxa_begin_catch" | "__cxa_get_exception_ptr" => Effect::Exception,
        "setjmp" | "_setjmp" | "__sigsetjmp" | "sigsetjmp" | "longjmp" | "_longjmp" | "siglongjmp"
        | "__longjmp_chk" | "swapcontext" | "setcontext" | "getcontext" => Effect::Jump,
        _ if INSPECT.contains(&symbol) => Effect::Inspect,
        _ if CHANGE_FIRST.contains(&symbol) => Effect::Bookkeeping { changes: 1 },
        _ if CHANGE_ALL.contains(&symbol) => Effect::Bookkeeping { changes: ALL },
        _ if crate::parallel::is_setting(symbol) => Effect::Inspect,
        _ if symbol.starts_with("__ubsan_handle_") => Effect::Inspect,
        _ if symbol.starts_with("_FortranAio") && !symbol.contains("Input") => Effect::Inspect,
        _ => return None,
    })
}

pub fn effect_of(callee: Function) -> Option<Effect> {
    let symbol = callee.name();
    if let Some(name) = intrinsic_name(&symbol) {
        return of_intrinsic(name);
    }
    if let Some(registered) = crate::request::Registered::of(callee) {
        return registered.effect();
    }
    if ["__adjoin_stop", "__adjoin_tape_peak"].contains(&symbol.as_str()) {
        return Some(Effect::Inspect);
    }
    if symbol.starts_with("_Z") || symbol.starts_with("_R") || symbol.starts_with("__rust") {
        return of_cxx(&symbol, callee.has_body()).or_else(|| of_rust(&symbol));
    }
    of_c(&symbol).filter(|_| !callee.has_body())
}

const USUAL_ALIGNMENT: u64 = 16;
const LARGEST_ALIGNMENT: u64 = 64;

/// What a call of an allocator must be aligned to, if the tape can promise it.
pub fn alignment_of(call: Value) -> Option<u64> {
    let name = call.callee()?.name();
    let asked = match name.as_str() {
        "malloc" | "calloc" => None,
        "aligned_alloc" | "memalign" => Some(call.operand(0)),
        _ if name.contains("align_val_t") || name.contains("__rust_alloc") => Some(call.operand(1)),
        _ if name.starts_with("_Zn") => None,
        _ => return None,
    };
    let alignment = asked.map_or(Some(USUAL_ALIGNMENT), |asked| asked.as_integer().map(|bytes| bytes as u64))?;
    (alignment <= LARGEST_ALIGNMENT).then_some(alignment.max(8))
}
