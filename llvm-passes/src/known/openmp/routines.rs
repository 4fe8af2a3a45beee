//! The entry points of libomp and of the thread libraries, by what they do.
//!
//! `lower.rs` rewrites the constructs that have derivatives. A name that is neither there nor here is unknown code.

use super::TEAM_PREFIX;
use crate::ir::{Function, demangle};

/// A loop's routines come for counters of four and eight bytes, signed and unsigned.
const COUNTERS: [(&str, u32); 4] = [("4", 32), ("4u", 32), ("8", 64), ("8u", 64)];

/// The calls with which the threads of a team divide a loop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    /// These take the bits of the counter.
    Static(u32),
    NextChunk(u32),
    Dynamic,
    End,
}

impl Sharing {
    pub fn of(symbol: &str) -> Option<Self> {
        if ["__kmpc_for_static_fini", "__kmpc_dispatch_deinit"].contains(&symbol) {
            return Some(Self::End);
        }
        let (stem, counter) = symbol.rsplit_once('_')?;
        let &(_, bits) = COUNTERS.iter().find(|known| known.0 == counter)?;
        match stem {
            "__kmpc_for_static_init" => Some(Self::Static(bits)),
            "__kmpc_dispatch_next" => Some(Self::NextChunk(bits)),
            "__kmpc_dispatch_init" => Some(Self::Dynamic),
            _ => None,
        }
    }
}

/// They tell a thread where it is, which is the same in a replay.
const POSITIONS: &[&str] = &[
    "omp_get_thread_num",
    "omp_get_num_threads",
    "omp_get_level",
    "omp_get_active_level",
    "omp_get_ancestor_thread_num",
    "omp_get_team_size",
    "omp_get_team_num",
    "omp_get_num_teams",
    "omp_in_parallel",
    "omp_in_final",
    "omp_in_explicit_task",
    "__kmpc_global_thread_num",
    "__kmpc_push_proc_bind",
    "__kmpc_master",
    "__kmpc_end_master",
    "__kmpc_masked",
    "__kmpc_end_masked",
];

/// `lower.rs` puts a turn around them.
pub const IN_TURNS: &[&str] = &["__kmpc_flush", "__kmpc_critical", "__kmpc_critical_with_hint", "__kmpc_end_critical"];

/// They read or change libomp's own state, and write to nothing of the program's.
const SETTINGS: &[&str] = &[
    "omp_set_num_threads",
    "omp_get_max_threads",
    "omp_get_num_procs",
    "omp_get_thread_limit",
    "omp_set_dynamic",
    "omp_get_dynamic",
    "omp_set_nested",
    "omp_get_nested",
    "omp_set_max_active_levels",
    "omp_get_max_active_levels",
    "omp_get_supported_active_levels",
    "omp_set_schedule",
    "omp_get_cancellation",
    "omp_get_max_task_priority",
    "omp_set_num_teams",
    "omp_get_max_teams",
    "omp_set_teams_thread_limit",
    "omp_get_teams_thread_limit",
    "omp_get_proc_bind",
    "omp_get_num_places",
    "omp_get_place_num",
    "omp_get_place_num_procs",
    "omp_get_partition_num_places",
    "omp_get_num_devices",
    "omp_get_device_num",
    "omp_set_default_device",
    "omp_get_default_device",
    "omp_get_initial_device",
    "omp_is_initial_device",
    "omp_get_default_allocator",
    "omp_set_affinity_format",
    "omp_display_affinity",
    "omp_display_env",
    "omp_get_wtime",
    "omp_get_wtick",
    "ompc_set_affinity_format",
    "ompc_display_affinity",
    "kmp_set_blocktime",
    "kmp_get_blocktime",
    "kmp_get_stacksize",
    "kmp_get_stacksize_s",
    "kmp_get_library",
    "kmp_set_warnings_on",
    "kmp_set_warnings_off",
];

/// They may make one thread's work come before another's, and change only the objects that they are given.
const LOCKS: &[&str] = &[
    "omp_set_lock",
    "omp_unset_lock",
    "omp_test_lock",
    "omp_set_nest_lock",
    "omp_unset_nest_lock",
    "omp_test_nest_lock",
    "pthread_mutex_lock",
    "pthread_mutex_trylock",
    "pthread_mutex_timedlock",
    "pthread_mutex_unlock",
    "pthread_rwlock_rdlock",
    "pthread_rwlock_tryrdlock",
    "pthread_rwlock_wrlock",
    "pthread_rwlock_trywrlock",
    "pthread_rwlock_unlock",
    "_ZNSt3__15mutex4lockEv",
    "_ZNSt3__15mutex8try_lockEv",
    "_ZNSt3__15mutex6unlockEv",
    "_ZN6Kokkos4Impl11HostBarrier29impl_backoff_wait_until_equalEPiib",
    "pthread_spin_lock",
    "pthread_spin_trylock",
    "pthread_spin_unlock",
    "pthread_barrier_wait",
    "pthread_cond_wait",
    "pthread_cond_timedwait",
    "pthread_cond_signal",
    "pthread_cond_broadcast",
    "mtx_lock",
    "mtx_trylock",
    "mtx_timedlock",
    "mtx_unlock",
    "cnd_wait",
    "cnd_timedwait",
    "cnd_signal",
    "cnd_broadcast",
    "sem_wait",
    "sem_trywait",
    "sem_timedwait",
    "sem_post",
];

/// The constructs with no derivative, by what the programmer wrote. Each has the calls by which it first shows.
const CONSTRUCTS: &[(&str, &[&str])] = &[
    ("taskloop", &["__kmpc_taskloop", "__kmpc_taskloop_5"]),
    (
        "task",
        &[
            "__kmpc_omp_task_alloc",
            "__kmpc_omp_task",
            "__kmpc_omp_task_with_deps",
            "__kmpc_omp_task_begin_if0",
            "__kmpc_omp_task_complete_if0",
            "__kmpc_omp_taskwait",
            "__kmpc_omp_taskwait_deps_51",
            "__kmpc_omp_wait_deps",
            "__kmpc_omp_taskyield",
            "__kmpc_taskgroup",
            "__kmpc_end_taskgroup",
            "__kmpc_taskred_init",
            "__kmpc_taskred_modifier_init",
            "__kmpc_task_reduction_get_th_data",
            "__kmpc_task_reduction_modifier_fini",
            "omp_fulfill_event",
        ],
    ),
    ("teams", &["__kmpc_fork_teams", "__kmpc_push_num_teams", "__kmpc_push_num_teams_51"]),
    (
        "target",
        &[
            "__tgt_target_kernel",
            "__tgt_target_data_begin_mapper",
            "__tgt_target_data_end_mapper",
            "__tgt_target_data_update_mapper",
            "__kmpc_omp_target_task_alloc",
            "omp_target_alloc",
            "omp_target_free",
            "omp_target_memcpy",
            "omp_target_memcpy_rect",
            "omp_target_memcpy_async",
            "omp_target_memcpy_rect_async",
            "omp_target_memset",
            "omp_target_associate_ptr",
        ],
    ),
    (
        "ordered",
        &[
            "__kmpc_ordered",
            "__kmpc_end_ordered",
            "__kmpc_dispatch_fini_4",
            "__kmpc_dispatch_fini_4u",
            "__kmpc_dispatch_fini_8",
            "__kmpc_dispatch_fini_8u",
            "__kmpc_doacross_init",
            "__kmpc_doacross_wait",
            "__kmpc_doacross_post",
            "__kmpc_doacross_fini",
        ],
    ),
    ("cancel", &["__kmpc_cancel", "__kmpc_cancel_barrier", "__kmpc_cancellationpoint"]),
    ("copyprivate", &["__kmpc_copyprivate", "__kmpc_copyprivate_light"]),
    ("threadprivate", &["__kmpc_threadprivate", "__kmpc_threadprivate_register"]),
    (
        "allocate",
        &[
            "__kmpc_alloc",
            "__kmpc_aligned_alloc",
            "__kmpc_free",
            "omp_alloc",
            "omp_aligned_alloc",
            "omp_calloc",
            "omp_aligned_calloc",
            "omp_realloc",
            "omp_free",
        ],
    ),
];

/// Fortran adds an underscore.
fn is_among(names: &[&str], symbol: &str) -> bool {
    names.contains(&symbol.strip_suffix('_').unwrap_or(symbol))
}

/// Whether a function changes nothing of the program's, and may be called again by a replay.
pub fn is_inert(callee: Function) -> bool {
    let symbol = callee.name();
    let is_listed = is_among(POSITIONS, &symbol) || is_among(IN_TURNS, &symbol) || Sharing::of(&symbol).is_some();
    symbol.starts_with(TEAM_PREFIX) || (is_listed && !callee.has_body())
}

pub fn is_setting(symbol: &str) -> bool {
    is_among(SETTINGS, symbol)
}

pub fn is_lock(symbol: &str) -> bool {
    is_among(LOCKS, symbol)
}

pub fn construct_of(symbol: &str) -> Option<&'static str> {
    CONSTRUCTS.iter().find(|(_, names)| is_among(names, symbol)).map(|&(construct, _)| construct)
}

/// The path of a Rust function whose symbol has some text in it, or else nothing.
fn rust_path_with(callee: Function, text: &str) -> String {
    let symbol = callee.name();
    let may_be = (symbol.starts_with("_ZN") || symbol.starts_with("_R")) && symbol.contains(text);
    if may_be { demangle(&symbol).trim_start_matches('<').to_owned() } else { String::new() }
}

pub fn starts_rust_thread(callee: Function) -> bool {
    let name = rust_path_with(callee, "6thread");
    (name.starts_with("std::thread::") && (name.contains("spawn") || name.contains("scoped::scope")))
        || (name.starts_with("std::sys::") && name.ends_with("::new") && name.contains("Thread"))
}

/// Starts a thread, or hands work to one. Its body does not show where the work goes, unless threads take turns.
pub fn is_thread_library(callee: Function) -> bool {
    let symbol = callee.name();
    starts_rust_thread(callee)
        || rust_path_with(callee, "rayon_core").starts_with("rayon_core::")
        || symbol.starts_with("_ZNSt6thread15_M_start_thread")
        || symbol.starts_with("_ZNSt28__atomic_futex_unsigned_base19_M_futex_wait_until")
        || ["pthread_create", "thrd_create"].contains(&&*symbol)
}
