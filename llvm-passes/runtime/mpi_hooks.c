// What stands in for MPI_Init and for the routines that make communicators, in a program with an MPI derivative.
// Each calls the routine that it hides, and then makes the communicator's twin. `src/driver/mpi_hooks.rs` gives them MPI's names.
#include <stdlib.h>

#include "mpi_call.h"

static void begin(void) {
  // The other executables of a launch may have no hooks, and would not take part.
  const char *executables = getenv("OMPI_NUM_APP_CTX");
  if (__adjoin_mpi_process.is_hooked || (executables && atoi(executables) > 1)) return;
  __adjoin_mpi_process.is_hooked = true;
  __adjoin_mpi_start_watch();
  __adjoin_mpi_make_twin(&ompi_mpi_comm_world);
}

static void follow(Comm comm) {
  if (__adjoin_mpi_process.is_hooked) __adjoin_mpi_make_twin(comm);
}

// A profiler that is loaded later comes next.
#define HOOK(name, parameters, arguments, afterwards)                                                                  \
  int PMPI_##name parameters;                                                                                          \
  NOINLINE int __adjoin_hook_MPI_##name parameters {                                                                   \
    int(*hidden) parameters = next_definition("MPI_" #name);                                                           \
    int status = (hidden ? hidden : PMPI_##name)arguments;                                                             \
    if (!status) afterwards;                                                                                           \
    return status;                                                                                                     \
  }

typedef const int *Ints;

HOOK(Init, (int *count, char ***words), (count, words), begin())
HOOK(Init_thread, (int *count, char ***words, int wanted, int *level), (count, words, wanted, level), begin())
HOOK(Comm_dup, (Comm old, Comm *made), (old, made), follow(*made))
HOOK(Comm_dup_with_info, (Comm old, Info info, Comm *made), (old, info, made), follow(*made))
HOOK(Comm_split, (Comm old, int colour, int key, Comm *made), (old, colour, key, made), follow(*made))
HOOK(Comm_split_type, (Comm old, int kind, int key, Info info, Comm *made), (old, kind, key, info, made), follow(*made))
HOOK(Comm_create, (Comm old, Group group, Comm *made), (old, group, made), follow(*made))
HOOK(Comm_create_group, (Comm old, Group group, int tag, Comm *made), (old, group, tag, made), follow(*made))
HOOK(Cart_create, (Comm old, int axes, Ints sizes, Ints wraps, int reorders, Comm *made),
     (old, axes, sizes, wraps, reorders, made), follow(*made))
HOOK(Cart_sub, (Comm old, Ints kept, Comm *made), (old, kept, made), follow(*made))
HOOK(Graph_create, (Comm old, int nodes, Ints ends, Ints edges, int reorders, Comm *made),
     (old, nodes, ends, edges, reorders, made), follow(*made))
HOOK(Dist_graph_create,
     (Comm old, int count, Ints from, Ints degrees, Ints to, Ints weights, Info info, int reorders, Comm *made),
     (old, count, from, degrees, to, weights, info, reorders, made), follow(*made))
HOOK(Dist_graph_create_adjacent,
     (Comm old, int in, Ints from, Ints in_weights, int out, Ints to, Ints out_weights, Info info, int reorders, Comm *made),
     (old, in, from, in_weights, out, to, out_weights, info, reorders, made), follow(*made))
HOOK(Intercomm_create, (Comm local, int leader, Comm bridge, int other_leader, int tag, Comm *made),
     (local, leader, bridge, other_leader, tag, made), follow(*made))
HOOK(Intercomm_merge, (Comm old, int is_high, Comm *made), (old, is_high, made), follow(*made))
