//! The effects of the C library's functions.
//!
//! Each table is a list of words. A bare name has the prototype that LLVM's own table gives it. Any other spells its
//! prototype out, result first: `p` is a pointer, `i` an integer, `f` a float, `v` void, and `.` further arguments.

use super::{END_CATCH, Effect, fortran};
use crate::ir::{Function, Target, Type, Value};

const ROWS: [(Effect, &str); 10] = [
    (Effect::Allocate { size: &[0] }, "malloc valloc"),
    (Effect::Allocate { size: &[0, 1] }, "calloc"),
    (Effect::Allocate { size: &[1] }, "aligned_alloc memalign"),
    (Effect::Free, "free"),
    (Effect::Derive, "memchr memrchr strchr strrchr strstr strpbrk __dynamic_cast:ppppi"),
    (Effect::Exception, "__cxa_allocate_exception:pi __cxa_begin_catch:pp __cxa_get_exception_ptr:pp"),
    (
        Effect::Jump,
        "setjmp:ip _setjmp:ip __sigsetjmp:ipi sigsetjmp:ipi longjmp:vpi _longjmp:vpi siglongjmp:vpi \
         __longjmp_chk:vpi swapcontext:ipp setcontext:ip getcontext:ip",
    ),
    (
        Effect::Inspect,
        "printf fprintf vprintf vfprintf dprintf:iip. __printf_chk:iip. __fprintf_chk:ipip. syslog:vip. \
         puts fputs putc fputc putchar fwrite write perror fflush fopen fclose rewind fseek ftell feof ferror __cpu_indicator_init:v fileno isatty:ii \
         strlen strnlen strcmp strncmp strcasecmp strncasecmp strspn strcspn memcmp bcmp atoi atol atoll atof \
         rand:i srand:vi random:i srandom:vi drand48:f lrand48:i mrand48:i srand48:vi \
         clock:i difftime:fii sleep:ii usleep:ii sched_yield:i madvise:ipii mlock:ipi munlock:ipi getpagesize:i getpid:i sysconf:ii getenv strerror:pi \
         abs labs llabs toupper:ii tolower:ii malloc_usable_size:ip __errno_location:p \
         fegetround:i fetestexcept:ii feclearexcept:ii feraiseexcept:ii nan nanf nanl \
         __cxa_throw:vppp __cxa_rethrow:v __cxa_free_exception:vp __cxa_atexit:ippp __cxa_thread_atexit:ippp \
         omp_get_wtime:f MPI_Wtime:f MPI_Abort:ipi",
    ),
    (
        Effect::Bookkeeping { changes: 1 },
        "sprintf snprintf vsprintf vsnprintf __sprintf_chk __snprintf_chk strcpy strncpy strcat \
         time:ip gettimeofday rand_r:ip erand48:fp getrandom:ipii pthread_attr_init:ip pthread_attr_setstacksize:ipi pthread_attr_destroy:ip \
         pthread_mutex_lock:ip pthread_mutex_unlock:ip \
         __cxa_guard_acquire __cxa_guard_release __cxa_guard_abort",
    ),
    (
        Effect::CHANGES_ALL,
        "clock_gettime:iip nanosleep:ipp getrusage:iip strtod strtof strtold strtol strtoul strtoll strtoull \
         __isoc23_strtol:ippi __isoc23_strtoul:ippi fgets",
    ),
];

/// The routines above that write only numbers or text, with the most bytes behind each pointer on any target.
const NUMBER_WRITERS: [(u64, &str); 5] = [
    (4, "rand_r"),
    (8, "time erand48 __cxa_guard_acquire __cxa_guard_release __cxa_guard_abort"),
    (16, "gettimeofday clock_gettime nanosleep"),
    (144, "getrusage"),
    (u64::MAX, "sprintf vsprintf __sprintf_chk strcpy strcat"),
];
/// The same, with the argument that gives the bytes.
const SIZED_WRITERS: [(u32, &str); 2] = [(1, "snprintf vsnprintf __snprintf_chk getrandom"), (2, "strncpy")];

/// For a call with a row: if it writes no pointer and follows none, the most bytes that it writes behind an argument.
pub fn bytes_of_numbers(call: Value) -> Option<u64> {
    let symbol = call.callee_name();
    let has = |names: &str| names.split(' ').any(|name| name == symbol);
    if let Some(&(size, _)) = SIZED_WRITERS.iter().find(|(_, names)| has(names)) {
        return Some(call.operand(size).as_integer().map_or(u64::MAX, |bytes| bytes as u64));
    }
    if ["pthread_mutex_lock", "pthread_mutex_unlock"].contains(&symbol.as_str()) {
        return Some(if call.block().function().module().target() == Target::AArch64 { 48 } else { 40 });
    }
    NUMBER_WRITERS.iter().find(|(_, names)| has(names)).map(|&(bytes, _)| bytes)
}

fn letter(ty: Type) -> char {
    match ty {
        _ if ty.is_pointer() => 'p',
        _ if ty.is_integer() => 'i',
        _ if ty.is_void() => 'v',
        _ if ty.float_kind().is_some() => 'f',
        _ => '?',
    }
}

fn prototype(function: Function) -> String {
    let signature = function.signature();
    let types = [signature.result()].into_iter().chain(signature.parameters());
    types.map(letter).chain(signature.is_variadic().then_some('.')).collect()
}

/// Whether a table has a function that has no body.
pub fn lists(table: &str, function: Function, symbol: &str) -> bool {
    table.split(' ').any(|word| match word.strip_prefix(symbol) {
        Some("") => function.is_library_function(),
        Some(rest) => rest.strip_prefix(':').is_some_and(|wanted| wanted == prototype(function)),
        None => false,
    })
}

pub fn effect_of(function: Function, symbol: &str) -> Option<Effect> {
    if symbol == END_CATCH {
        return Some(Effect::CHANGES_ALL);
    }
    if fortran::is_routine(symbol) {
        return fortran::effect_of(symbol);
    }
    if crate::known::openmp::is_setting(symbol) || symbol.starts_with("__ubsan_handle_") {
        return Some(Effect::Inspect);
    }
    ROWS.iter().find(|(_, table)| lists(table, function, symbol)).map(|&(effect, _)| effect)
}
