//! MPI's routines that have no model, by what they may do to floats.
//!
//! One that is not listed here is unknown code: it may reach whatever MPI was ever given, as `MPI_Start` does with a
//! persistent request's buffer, or a derived datatype with an absolute address.

use crate::ir::Value;

/// They describe types, groups and topologies, and touch no buffer.
const LOCAL: &str = "Type_contiguous Type_vector Type_create_hvector Type_indexed Type_create_hindexed \
    Type_create_indexed_block Type_create_struct Type_create_subarray Type_create_darray Type_create_resized Type_dup \
    Type_commit Type_free Type_size Type_get_extent Type_get_true_extent Pack_size Get_address Get_elements \
    Comm_group Comm_compare Comm_dup Comm_create Comm_create_group Comm_split Comm_split_type Comm_test_inter \
    Comm_remote_size Comm_get_attr Comm_get_name Comm_set_name Comm_set_errhandler \
    Group_size Group_rank Group_incl Group_excl Group_range_incl Group_range_excl Group_union Group_intersection \
    Group_difference Group_translate_ranks Group_compare Group_free \
    Dims_create Cart_create Cart_get Cart_rank Cart_coords Cart_shift Cart_sub Cartdim_get Topo_test \
    Graph_create Graph_neighbors Graph_neighbors_count Dist_graph_create Dist_graph_create_adjacent \
    Dist_graph_neighbors Dist_graph_neighbors_count Info_create Info_set Info_free Op_create Op_free \
    Initialized Finalized Query_thread Is_thread_main Get_processor_name Get_version Error_string Error_class Wtick";

/// They are done with their buffers when they return, and finish no other call's work.
const BLOCKING_COLLECTIVES: &str = "Bcast Reduce Allreduce Scan Exscan Reduce_scatter Reduce_scatter_block Gather \
    Gatherv Scatter Scatterv Allgather Allgatherv Alltoall Alltoallv Alltoallw Neighbor_allgather Neighbor_allgatherv \
    Neighbor_alltoall Neighbor_alltoallv Neighbor_alltoallw";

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

pub fn reaches_only_its_arguments(call: Value) -> bool {
    let symbol = call.callee_name();
    let is_in =
        |table: &str| symbol.strip_prefix("MPI_").is_some_and(|name| table.split(' ').any(|known| known == name));
    // `MPI_BOTTOM` leaves the addresses to the datatype.
    let may_have_bottom =
        || call.arguments().into_iter().any(|argument| argument.ty().is_pointer() && argument.is_zero());
    is_in(LOCAL) || (is_in(BLOCKING_COLLECTIVES) && !may_have_bottom())
}
