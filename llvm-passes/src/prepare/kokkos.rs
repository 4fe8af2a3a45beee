//! Shows the engine where Kokkos allocates and frees the elements of a view. See `runtime/models/kokkos.c`.

use crate::ir::{Function, Value, demangle};
use crate::runtime;

const CONSTRUCTORS: [&str; 2] = [
    "_ZN6Kokkos4Impl22SharedAllocationRecordINS_9HostSpaceEvEC2ERKS2_RKNSt7__cxx11",
    "_ZN6Kokkos4Impl28SharedAllocationRecordCommonINS_9HostSpaceEEC2ERKS2_RKNSt7__cxx11",
];
const DECREMENT: &str = "_ZN6Kokkos4Impl22SharedAllocationRecordIvvE9decrementEPS2_";

/// The model runs no destructor of an element, which views of views need.
fn has_plain_elements(release: Value) -> bool {
    release.as_function().is_some_and(|release| !demangle(&release.name()).contains("Kokkos::View<"))
}

/// The name of the model that stands for a call.
pub fn routine_of(call: Value, symbol: &str) -> Option<&'static str> {
    if symbol == DECREMENT {
        return Some("kokkos_decrement");
    }
    let is_constructor = CONSTRUCTORS.iter().any(|start| symbol.starts_with(start));
    (is_constructor && matches!(call.arguments()[..], [_, _, _, _, release] if has_plain_elements(release)))
        .then_some("kokkos_construct")
}

/// The model is handed the library's own function, which a link may have made private.
pub fn lower(call: Value, callee: Function, routine: &str) {
    let model = runtime::model(callee.module(), routine).expect("it has a model");
    let arguments: Vec<_> = std::iter::once(callee.value()).chain(call.arguments()).collect();
    call.replace_with(call.call_like(model, &arguments));
}
