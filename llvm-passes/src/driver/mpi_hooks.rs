//! Makes a program with an MPI derivative start MPI, and make its communicators, through `runtime/mpi_hooks.c`.
//!
//! The hooks are weak definitions of MPI's own names, as a profiler's are. So they serve every file of the
//! executable, however it was compiled, and a definition of the program's own comes before them.

use crate::ir::{Builder, Function, Module};
use crate::runtime;

const HOOKED: [&str; 15] = [
    "MPI_Init",
    "MPI_Init_thread",
    "MPI_Comm_dup",
    "MPI_Comm_dup_with_info",
    "MPI_Comm_split",
    "MPI_Comm_split_type",
    "MPI_Comm_create",
    "MPI_Comm_create_group",
    "MPI_Cart_create",
    "MPI_Cart_sub",
    "MPI_Graph_create",
    "MPI_Dist_graph_create",
    "MPI_Dist_graph_create_adjacent",
    "MPI_Intercomm_create",
    "MPI_Intercomm_merge",
];

/// Comes after the module's requests, to which these routines are the library's.
pub fn add_hooks(module: Module) {
    let is_there = |name| module.function(name).is_some_and(Function::has_body);
    if !is_there("__adjoin_mpi_run") {
        return;
    }
    for name in HOOKED.into_iter().filter(|name| !is_there(name)) {
        let hook = runtime::function(module, &format!("hook_{name}"));
        let function = module.declare(name, hook.signature());
        if function.signature() == hook.signature() {
            let builder = Builder::at_end(function.add_block(""));
            builder.finish(Some(builder.call(hook, &function.parameters())));
            function.strip_debug_info();
            function.keep_exported();
            function.add_attribute("noinline");
        }
    }
}
