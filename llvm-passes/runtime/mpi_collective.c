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
int PMPI_Iallreduce(const void *, void *, int, Datatype, Op, Comm, Request *);
extern struct Handle ompi_mpi_op_sum, ompi_mpi_op_min, ompi_mpi_op_max, ompi_mpi_int;

static const Routine TRANSPOSE[] = {
    [BCAST] = REDUCE,   [REDUCE] = BCAST,             [ALLREDUCE] = ALLREDUCE, [GATHER] = SCATTER,
    [SCATTER] = GATHER, [ALLGATHER] = REDUCE_SCATTER, [ALLTOALL] = ALLTOALL,
};

// MPI works on copies, so none of its calls is in place. A rank that does not use a buffer still gets room for a part.
static char *scratch(const Call *call, Buffer buffer) {
  return __adjoin_zeros((buffer.bytes ? buffer.bytes : part_bytes(call)) + 1);
}

static int apply(const Call *call, Routine routine, Op op, const char *from, char *to, Comm comm) {
  int count = call->given.count, root = call->given.peer;
  Datatype type = call->given.type;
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

// The operands that equal a minimum or a maximum share its derivative equally.
#define SHARE_AMONG_WINNERS(Float)                                                                                     \
  static void share_among_##Float##s(const Call *call, const Float *operands, Float *derivatives, Comm comm) {         \
    int count = call->given.count;                                                                                     \
    Float *best = (Float *)scratch(call, (Buffer){0});                                                                 \
    int *winners = (int *)scratch(call, (Buffer){0});                                                                  \
    check(MPI_Allreduce(operands, best, count, call->given.type, call->given.object, comm));                           \
    for (int i = 0; i < count; i++) winners[i] = WINS(i);                                                              \
    check(MPI_Allreduce(IN_PLACE, winners, count, &ompi_mpi_int, &ompi_mpi_op_sum, comm));                             \
    for (int i = 0; i < count; i++) derivatives[i] = WINS(i) ? derivatives[i] / (Float)winners[i] : 0;                 \
    free(best), free(winners);                                                                                         \
  }
#define WINS(i) (operands[i] == best[i] || (operands[i] != operands[i] && best[i] != best[i]))
SHARE_AMONG_WINNERS(float)
SHARE_AMONG_WINNERS(double)

static void keep_winners(const Call *call, const void *operands, void *derivatives) {
  Comm comm = __adjoin_mpi_comm_of(call->twin);
  if (call->given.width == sizeof(float)) share_among_floats(call, operands, derivatives, comm);
  else share_among_doubles(call, operands, derivatives, comm);
}

// Whether this rank's part of a collective can end only after that of another has begun.
static bool depends_on(const Call *call, int rank) {
  Routine routine = call->given.routine;
  if (routine == BCAST || routine == SCATTER) return call->given.count && rank == call->given.peer;
  if (routine == REDUCE || routine == GATHER) return call->given.count && call->twin->rank == call->given.peer;
  return call->given.count;
}

// With its first collective on a communicator, a derivative makes sure that all ranks are in derivatives of its mode.
// If not all are, one that is comes just before one that is not.
static void apply_with_agreement(Call *call, const char *from, char *to) {
  Twin *twin = call->twin;
  Request request;
  int in_forward_mode = call->exchange->is_forward_mode, next = (twin->rank + 1) % twin->size;
  check(PMPI_Iallreduce(IN_PLACE, &in_forward_mode, 1, &ompi_mpi_int, &ompi_mpi_op_sum, twin->comm, &request));
  check(apply(call, call->given.routine, call->given.object, from, to, call->given.comm));
  __adjoin_mpi_watch(call->exchange, &request, NULL, depends_on(call, next) ? HAS_JOINED : HAS_FINISHED, twin->world_ranks[next]);
  if (in_forward_mode % twin->size) __adjoin_mpi_stop_one_sided();
  twin->agreed = call->exchange->number;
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
  if (given->width) call->twin = __adjoin_mpi_twin_of(call->exchange, given->comm);
  if (call->twin && call->twin->world_ranks && call->twin->agreed != call->exchange->number) apply_with_agreement(call, from, to);
  else check(apply(call, given->routine, given->object, from, to, given->comm));
  __adjoin_mpi_deliver(call, to);
  if (given->width && call->exchange->is_forward_mode) {
    char *tangents = scratch(call, source);
    get_tangents(tangents, source.shadow, source.bytes);
    if (picks(call)) keep_winners(call, from, tangents);
    check(apply(call, given->routine, &ompi_mpi_op_sum, tangents, to, __adjoin_mpi_comm_of(call->twin)));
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
  check(apply(call, TRANSPOSE[given->routine], &ompi_mpi_op_sum, to, from, __adjoin_mpi_comm_of(call->twin)));
  if (picks(call)) keep_winners(call, call->operands, from);
  __adjoin_mpi_add_adjoints(call, source_shadow, from, given->source.bytes);
  free(from), free(to);
}
