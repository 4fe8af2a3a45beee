//! MPI's routines that have no model, by what they may do to floats.
//!
//! One that is not listed here is unknown code: it may reach whatever MPI was ever given, as `MPI_Start` does with a
//! persistent request's buffer, or a derived datatype with an absolute address.

/// They reach another rank's memory, with no call on that rank at which its active data could be seen.
const ONE_SIDED: [&str; 10] = [
    "mpi_get",
    "mpi_rget",
    "mpi_put",
    "mpi_rput",
    "mpi_accumulate",
    "mpi_raccumulate",
    "mpi_get_accumulate",
    "mpi_rget_accumulate",
    "mpi_fetch_and_op",
    "mpi_compare_and_swap",
];

/// After these, plain loads and stores reach another rank's memory.
pub const SHARED_WINDOWS: [&str; 2] = ["MPI_Win_allocate_shared", "MPI_Win_shared_query"];

/// Takes a name of C's binding or of Fortran's, or of their profiling interfaces.
pub fn is_one_sided(symbol: &str) -> bool {
    let name = symbol.to_lowercase();
    let name = name.trim_end_matches('_').trim_end_matches("_f08");
    ONE_SIDED.contains(&name.strip_prefix('p').unwrap_or(name))
}
