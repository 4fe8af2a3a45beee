//! The effects of the C++ library's functions.

use std::borrow::Cow;

use super::Effect;
use crate::ir::{Function, demangle};

/// Paths in namespace `std`, mangled: streams, text, errors and hashing. And Kokkos's labels.
const BOOKKEEPING: &[&str] = &[
    "So",
    "Stls",
    "Si",
    "Sd",
    "Strs",
    "St7getline",
    "St14basic_ifstream",
    "St19basic_istringstream",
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
    "St19basic_ostringstream",
    "St18basic_stringstream",
    "St15basic_stringbuf",
    "St9to_string",
    "St8to_chars",
    "St9exception",
    "St13runtime_error",
    "St11logic_error",
    "St12future_error",
    "St17current_exception",
    "St15__exception_ptr13exception_ptrC",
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
    "St10from_chars",
    "St13basic_fstream",
    "St24__put_character_sequence",
    "St12__next_prime",
    "St22__libcpp_verbose_abort",
    "St15__thread_struct",
    "St19__thread_local_data",
    "St6thread20hardware_concurrency",
    "6Kokkos9HostSpaceC",
    "St3pmr15memory_resource8allocate",
    "St3pmr15memory_resource10deallocate",
    "St3pmr15memory_resource8is_equal",
];

/// Those of the paths above that write to a stream, or open and close it. They change only the stream.
const OUTPUT: &[&str] = &[
    "So",
    "Stls",
    "St16__ostream_insert",
    "St4endl",
    "St5flush",
    "St8ios_base",
    "St9basic_ios",
    "St6locale",
    "St5ctype",
    "St14basic_ofstream",
    "St19basic_ostringstream",
    "St24__put_character_sequence",
];

/// Kokkos's own library counts references, labels kernels for profilers and waits for them. It reads no element.
const KOKKOS: &[&str] = &[
    "6Kokkos4Impl22SharedAllocationRecordIvvE9increment",
    "6Kokkos4Impl22SharedAllocationRecordIvvE9decrement",
    "6Kokkos5Tools",
    "6Kokkos9Profiling",
    "6Kokkos14is_initialized",
    "6Kokkos12is_finalized",
    "6Kokkos5fence",
    "6Kokkos4Impl10host_abort",
    "6Kokkos4Impl23throw_runtime_exception",
    "6Kokkos4Impl14SerialInternal",
    "6Kokkos6SerialC",
    "6Kokkos6Serial19impl_is_initialized",
    "6Kokkos4Impl30serial_resize_thread_team_data",
    "6Kokkos4Impl27serial_get_thread_team_data",
];

const VIEW_LABEL: &str = "6Kokkos4Impl23SharedAllocationTracker9get_label";

/// These count the references to an exception, name its kind, or tend a lock or a barrier. What holds one is left alone.
const ONLY_TENDING: &[&str] = &[
    "St15__exception_ptr13exception_ptr10_M_release",
    "St15__exception_ptr13exception_ptr9_M_addref",
    "St17rethrow_exception",
    "St13exception_ptrC1",
    "St13exception_ptrD1",
    "St18condition_variable10notify_",
    "St18condition_variableD1",
    "St5mutex",
    "6Kokkos4Impl11HostBarrier29impl_backoff_wait_until_equal",
    "St15future_category",
    "St3_V216generic_category",
    "St28__atomic_futex_unsigned_base19_M_futex_notify_all",
];

pub fn is_stream_function(function: Function) -> bool {
    path_of(&function.name()).is_some_and(|path| OUTPUT.iter().any(|prefix| path.starts_with(prefix)))
}

/// Whether a function that is known by its row would, once inlined, leave a virtual call that is not.
pub fn calls_facet(function: Function) -> bool {
    let is_one = |path: &str| {
        let is_resource = path.starts_with("St3pmr") && BOOKKEEPING.iter().any(|prefix| path.starts_with(prefix));
        let widens = path.starts_with("St4endl") || (path.starts_with("St9basic_ios") && path.contains("5widen"));
        is_resource || widens || path.starts_with(VIEW_LABEL)
    };
    function.has_body() && path_of(&function.name()).is_some_and(|path| is_one(&path))
}

/// A mangled name, from its outermost scope on. Those of libstdc++ and libc++ are made alike.
fn path_of(symbol: &str) -> Option<Cow<'_, str>> {
    let path = ["_ZNK", "_ZN", "_Z"].iter().find_map(|prefix| symbol.strip_prefix(prefix))?;
    let Some(inner) = ["St7__cxx11", "St3__1"].iter().find_map(|inline| path.strip_prefix(inline)) else {
        return Some(path.into());
    };
    let streams = [("13basic_ostreamIc", "So"), ("13basic_istreamIc", "Si"), ("14basic_iostreamIc", "Sd")];
    Some(
        format!("{}{inner}", streams.iter().find(|stream| inner.starts_with(stream.0)).map_or("St", |stream| stream.1))
            .into(),
    )
}

/// `St` stands for the namespace, and the others for classes in it.
pub fn is_in_std(symbol: &str) -> bool {
    path_of(symbol)
        .is_some_and(|path| ["St", "Sa", "Sb", "Ss", "Si", "So", "Sd"].iter().any(|std| path.starts_with(std)))
}

/// A template with a body may be instantiated for the program's own types, and is then what its body says.
fn may_serve_program(path: &str) -> bool {
    let prints = ["RSt13basic_ostream", "RNS_13basic_ostream"].iter().any(|stream| path.contains(stream))
        && !path.contains("rvalue_stream");
    ["Si", "Strs", "St6chrono", "St10from_chars"].iter().any(|prefix| path.starts_with(prefix))
        || (path.starts_with("Stls") && !prints)
}

fn is_template(symbol: &str) -> bool {
    demangle(symbol).split('(').next().is_some_and(|name| name.ends_with('>'))
}

pub fn effect_of(function: Function, symbol: &str) -> Option<Effect> {
    // LLVM's table has the operators that a program may replace but not redefine, and no placement form.
    match symbol.get(..4)? {
        "_Znw" | "_Zna" => return function.is_library_function().then_some(Effect::Allocate { size: &[0] }),
        "_Zdl" | "_Zda" => return function.is_library_function().then_some(Effect::Free),
        _ => {}
    }
    let path = path_of(symbol)?;
    let is_in = |table: &[&str]| table.iter().any(|prefix| path.starts_with(prefix));
    // A project may build Kokkos from its source. Its templates are given the kernel, and are what they say.
    if (!function.has_body() && is_in(ONLY_TENDING)) || (is_in(KOKKOS) && !(function.has_body() && is_template(symbol)))
    {
        return Some(Effect::Inspect);
    }
    if path.starts_with(VIEW_LABEL) {
        return Some(Effect::Bookkeeping { changes: 1 });
    }
    let is_listed = is_in(BOOKKEEPING);
    let is_known = match function.has_body() {
        true => is_listed && !may_serve_program(&path),
        false => {
            let throws = path.starts_with("St") && path.contains("__throw_");
            // The lists of iterators that `-D_GLIBCXX_DEBUG` keeps.
            let is_checking = path.starts_with("11__gnu_debug");
            is_listed
                || throws
                || is_checking
                || path.starts_with("St12basic_stringIc")
                || path.starts_with("SaIcE")
                || path.starts_with("St3pmr")
        }
    };
    is_known.then_some(Effect::CHANGES_ALL)
}
