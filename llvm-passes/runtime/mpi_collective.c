// Collectives. Each is a linear map from the ranks' sources to their targets, or is one once the winners of
// a minimum or maximum are known. Tangents go through that map, and adjoints through its transpose.
#include <stdlib.h>

#include "mpi_call.h"

int MPI_Comm_test_inter(Comm, int *), MPI_Barrier(Comm), MPI_Bcast(void *, int, Datatype, int root, Comm);
int MPI_Reduce(const void *, void *, int, Datatype, Op, int root, Comm);
int MPI_Allreduce(const void *, void *, int, Datatype, Op, Comm);
int MPI_Reduce_scatter_block(const void *, void *, int, Datatype, Op, Comm);
int MPI_Gather(const void *, int, Datatype, void *, int, Datatype, int root, Comm);
int MPI_Scatter(const void *, int, Datatype, void *, int, Datatype, int root, Comm);
int MPI_Allgather(const void *, int, Datatype, void *, int, Datatype, Comm);
int MPI_Alltoall(const void *, int, Datatype, void *, int, Datatype, Comm);
extern struct Handle ompi_mpi_op_sum, ompi_mpi_op_min, ompi_mpi_op_max, ompi_mpi_op_minloc, ompi_mpi_op_maxloc;
extern struct Handle ompi_mpi_double_int;

static const Routine TRANSPOSE[] = {
    [BCAST] = REDUCE,   [REDUCE] = BCAST,             [ALLREDUCE] = ALLREDUCE, [GATHER] = SCATTER,
    [SCATTER] = GATHER, [ALLGATHER] = REDUCE_SCATTER, [ALLTOALL] = ALLTOALL,
};

// MPI works on copies, so none of its calls is in place. A rank that does not use a buffer still gets room for a part.
static char *scratch(const Call *call, Buffer buffer) {
  return __adjoin_zeros((buffer.bytes ? buffer.bytes : part_bytes(call)) + 1);
}

static int apply(const Call *call, Routine routine, Op op, const char *from, char *to) {
  int count = call->given.count, root = call->given.peer;
  Datatype type = call->given.type;
  Comm comm = call->given.comm;
  switch (routine) {
    case BCAST: return MPI_Bcast(memcpy(to, from, part_bytes(call)), count, type, root, comm);
    case REDUCE: return MPI_Reduce(from, to, count, type, op, root, comm);
    case ALLREDUCE: return MPI_Allreduce(from, to, count, type, op, comm);
    case GATHER: return MPI_Gather(from, count, type, to, count, type, root, comm);
    case SCATTER: return MPI_Scatter(from, count, type, to, count, type, root, comm);
    case ALLGATHER: return MPI_Allgather(from, count, type, to, count, type, comm);
    case REDUCE_SCATTER: return MPI_Reduce_scatter_block(from, to, count, type, op, comm);
    case ALLTOALL: return MPI_Alltoall(from, count, type, to, count, type, comm);
    default: return MPI_Barrier(comm);
  }
}

static bool picks(const Call *call) { return call->given.object == &ompi_mpi_op_min || call->given.object == &ompi_mpi_op_max; }

// Keeps the derivatives of the operands that a minimum or maximum took. A tie goes to the lowest rank.
static void keep_winners(const Arguments *given, const char *operands, char *derivatives) {
  struct { double value; int rank; } *best = __adjoin_zeros(((size_t)given->count + 1) * sizeof *best);
  int rank = (int)__adjoin_mpi_answer(RANK, given->comm);
  for (int i = 0; i < given->count; i++) {
    best[i].value = given->width == sizeof(float) ? ((const float *)operands)[i] : ((const double *)operands)[i];
    best[i].rank = rank;
  }
  Op locate = given->object == &ompi_mpi_op_min ? &ompi_mpi_op_minloc : &ompi_mpi_op_maxloc;
  check(MPI_Allreduce(IN_PLACE, best, given->count, &ompi_mpi_double_int, locate, given->comm));
  for (int i = 0; i < given->count; i++)
    if (best[i].rank != rank) memset(derivatives + (size_t)i * given->width, 0, given->width);
  free(best);
}

NOINLINE void __adjoin_mpi_collect(Call *call) {
  const Arguments *given = &call->given;
  int is_between_groups;
  check(MPI_Comm_test_inter(given->comm, &is_between_groups));
  if (is_between_groups && given->routine != BARRIER)
    __adjoin_stop("differentiated code runs a collective on an intercommunicator; merge its groups first");

  Buffer source = given->source, target = given->target;
  char *from = scratch(call, source), *to = scratch(call, target);
  if (source.data) memcpy(from, source.data, source.bytes);
  check(apply(call, given->routine, given->object, from, to));
  __adjoin_mpi_deliver(call, to);
  if (given->width && call->exchange->is_forward_mode) {
    char *tangents = scratch(call, source);
    get_tangents(tangents, source.shadow, source.bytes);
    if (picks(call)) keep_winners(given, from, tangents);
    check(apply(call, given->routine, &ompi_mpi_op_sum, tangents, to));
    set_tangents(target.shadow, to, target.bytes);
    free(tangents);
  } else if (given->width && picks(call)) {
    call->operands = __adjoin_mpi_keep(call->exchange->tape, from, source.bytes);
  }
  free(from), free(to);
}

NOINLINE void __adjoin_mpi_reverse_collect(Call *call, char *target_shadow, char *source_shadow) {
  const Arguments *given = &call->given;
  char *from = scratch(call, given->source), *to = scratch(call, given->target);
  take_adjoints(to, target_shadow, given->target.bytes);
  check(apply(call, TRANSPOSE[given->routine], &ompi_mpi_op_sum, to, from));
  if (picks(call)) keep_winners(given, call->operands, from);
  __adjoin_mpi_add_adjoints(call, source_shadow, from, given->source.bytes);
  free(from), free(to);
}
