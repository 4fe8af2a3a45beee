// MPI's routines, reduced to calls that read at most one buffer and write at most one. Statuses and
// requests are written here by plain stores, which the engine can undo and repeat.
//
// The engine inlines these as they are. After each routine's own arguments it passes the format of each
// datatype, as constants, so that one rule is left in each `call`.
#include "mpi_rules.h"

#define ROUTINE(name) int MODEL(inline_##name)
#define FORMAT(prefix) int prefix##extent, int prefix##width
#define ask(question, subject) CALL_RULED(mpi_ask)(question, (void *)(subject))

enum { SUCCESS };

// No record is null, but the engine takes every request to point here, and so sees where they go.
const char __adjoin_mpi_requests = 0;

typedef struct Typed {
  const char *name;
  Datatype type;
  int extent, width;
} Typed;

#define TYPED(prefix) ((Typed){__func__, prefix##type, prefix##extent, prefix##width})
#define UNTYPED ((Typed){__func__, NULL, 0, 0})

// The source and the target hold so many parts of `count` elements.
SPECIALISED long call(Typed as, Routine routine, int count, const void *source, long source_parts, void *target,
                      long target_parts, int peer, int tag, struct Handle *object, Comm comm) {
  size_t part = (size_t)count * (size_t)as.extent;
#define BY(rule)                                                                                                       \
  CALL_RULED(rule)(target, part * (size_t)target_parts, (char *)source, part * (size_t)source_parts, as.name, as.type, \
                   routine, count, as.extent, peer, tag, object, comm)
  if (as.width == sizeof(double)) return routine == START_RECEIVE ? BY(mpi_doubles_later) : BY(mpi_doubles);
  if (as.width == sizeof(float)) return routine == START_RECEIVE ? BY(mpi_floats_later) : BY(mpi_floats);
  return BY(mpi_bytes);
}

SPECIALISED long signal(Typed as, Routine routine, struct Handle *object, Comm comm) {
  return call(as, routine, 0, NULL, 0, NULL, 0, 0, 0, object, comm);
}

SPECIALISED long start_send(Typed as, const void *buffer, int count, int to, int tag, Comm comm) {
  return call(as, START_SEND, count, to == PROC_NULL ? NULL : buffer, 1, NULL, 0, to, tag, NULL, comm);
}

SPECIALISED long receive(Typed as, Routine routine, void *buffer, int count, int from, int tag, Comm comm) {
  return call(as, routine, count, NULL, 0, from == PROC_NULL ? NULL : buffer, 1, from, tag, NULL, comm);
}

SPECIALISED void finish_send(Typed as, long record) { signal(as, WAIT, (Request)(record + OWN_REQUEST), NULL); }

SPECIALISED void report(long record, Status *status) {
  if (!status) return;
  status->source = (int)ask(SENDER, record);
  status->tag = (int)ask(TAG, record);
  status->is_cancelled = 0;
  status->bytes = (size_t)ask(RECEIVED_BYTES, record);
}

SPECIALISED Request request_for(long record) { return record ? (Request)(record + OWN_REQUEST) : (Request)&__adjoin_mpi_requests; }

SPECIALISED void wait(Typed as, Request *request, Status *status) {
  long record = signal(as, WAIT, *request, NULL);
  report(record, status);
  if (!ask(IS_PERSISTENT, record)) *request = &ompi_request_null;
}

ROUTINE(MPI_Send)(const void *buffer, int count, Datatype type, int to, int tag, Comm comm, FORMAT()) {
  finish_send(UNTYPED, start_send(TYPED(), buffer, count, to, tag, comm));
  return SUCCESS;
}

ROUTINE(MPI_Recv)(void *buffer, int count, Datatype type, int from, int tag, Comm comm, Status *status, FORMAT()) {
  report(receive(TYPED(), RECEIVE, buffer, count, from, tag, comm), status);
  return SUCCESS;
}

ROUTINE(MPI_Sendrecv)(const void *source, int source_count, Datatype source_type, int to, int source_tag, void *target,
                      int count, Datatype type, int from, int tag, Comm comm, Status *status, FORMAT(source_), FORMAT()) {
  long sent = start_send(TYPED(source_), source, source_count, to, source_tag, comm);
  report(receive(TYPED(), RECEIVE, target, count, from, tag, comm), status);
  finish_send(UNTYPED, sent);
  return SUCCESS;
}

ROUTINE(MPI_Isend)(const void *buffer, int count, Datatype type, int to, int tag, Comm comm, Request *request, FORMAT()) {
  *request = request_for(start_send(TYPED(), buffer, count, to, tag, comm));
  return SUCCESS;
}

ROUTINE(MPI_Irecv)(void *buffer, int count, Datatype type, int from, int tag, Comm comm, Request *request, FORMAT()) {
  *request = request_for(receive(TYPED(), START_RECEIVE, buffer, count, from, tag, comm));
  return SUCCESS;
}

ROUTINE(MPI_Wait)(Request *request, Status *status) {
  wait(UNTYPED, request, status);
  return SUCCESS;
}

ROUTINE(MPI_Waitall)(int count, Request *requests, Status *statuses) {
  for (int i = 0; i < count; i++) wait(UNTYPED, &requests[i], statuses ? &statuses[i] : NULL);
  return SUCCESS;
}

ROUTINE(MPI_Barrier)(Comm comm) {
  signal(UNTYPED, BARRIER, NULL, comm);
  return SUCCESS;
}

ROUTINE(MPI_Bcast)(void *buffer, int count, Datatype type, int root, Comm comm, FORMAT()) {
  bool is_root = ask(RANK, comm) == root;
  call(TYPED(), BCAST, count, is_root ? buffer : NULL, 1, is_root ? NULL : buffer, 1, root, 0, NULL, comm);
  return SUCCESS;
}

ROUTINE(MPI_Reduce)(const void *source, void *target, int count, Datatype type, Op op, int root, Comm comm, FORMAT()) {
  if (source == IN_PLACE) source = target;
  call(TYPED(), REDUCE, count, source, 1, ask(RANK, comm) == root ? target : NULL, 1, root, 0, op, comm);
  return SUCCESS;
}

ROUTINE(MPI_Allreduce)(const void *source, void *target, int count, Datatype type, Op op, Comm comm, FORMAT()) {
  call(TYPED(), ALLREDUCE, count, source == IN_PLACE ? target : source, 1, target, 1, 0, 0, op, comm);
  return SUCCESS;
}

// In the routines from here on, the engine has made the two datatypes the same. So the counts are equal too, but
// one may be left unset, on a rank or in a call that does not use it.
#define TWO_SIDES const void *source, int source_count, Datatype source_type, char *target, int count, Datatype type

SPECIALISED void gather(Typed as, Routine routine, const void *source, int source_count, char *target, int count,
                        int root, Comm comm) {
  if (source == IN_PLACE) source = target + ask(RANK, comm) * count * as.extent;
  else count = source_count;
  call(as, routine, count, source, 1, target, ask(SIZE, comm), root, 0, NULL, comm);
}

ROUTINE(MPI_Gather)(TWO_SIDES, int root, Comm comm, FORMAT(source_), FORMAT()) {
  gather(TYPED(), GATHER, source, source_count, ask(RANK, comm) == root ? target : NULL, count, root, comm);
  return SUCCESS;
}

ROUTINE(MPI_Allgather)(TWO_SIDES, Comm comm, FORMAT(source_), FORMAT()) {
  gather(TYPED(), ALLGATHER, source, source_count, target, count, 0, comm);
  return SUCCESS;
}

ROUTINE(MPI_Scatter)(TWO_SIDES, int root, Comm comm, FORMAT(source_), FORMAT()) {
  if (target == IN_PLACE) target = NULL, count = source_count;
  call(TYPED(), SCATTER, count, ask(RANK, comm) == root ? source : NULL, ask(SIZE, comm), target, 1, root, 0, NULL, comm);
  return SUCCESS;
}

ROUTINE(MPI_Alltoall)(TWO_SIDES, Comm comm, FORMAT(source_), FORMAT()) {
  long parts = ask(SIZE, comm);
  call(TYPED(), ALLTOALL, count, source == IN_PLACE ? target : source, parts, target, parts, 0, 0, NULL, comm);
  return SUCCESS;
}

// The reverse sweep still needs the communicator, so it is freed when that ends.
ROUTINE(MPI_Comm_free)(Comm *comm) {
  signal(UNTYPED, FREE_COMM, NULL, *comm);
  *comm = &ompi_mpi_comm_null;
  return SUCCESS;
}

// These move no data. As models, they may write beside active data, and run in a checkpointed loop.
ROUTINE(MPI_Comm_rank)(Comm comm, int *rank) { return *rank = (int)ask(RANK, comm), SUCCESS; }
ROUTINE(MPI_Comm_size)(Comm comm, int *size) { return *size = (int)ask(SIZE, comm), SUCCESS; }

ROUTINE(MPI_Get_count)(const Status *status, Datatype type, int *count) {
  size_t size = (size_t)ask(TYPE_BYTES, type);
  *count = !size ? 0 : status->bytes % size ? UNDEFINED : (int)(status->bytes / size);
  return SUCCESS;
}
