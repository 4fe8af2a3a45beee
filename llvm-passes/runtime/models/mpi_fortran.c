// Open MPI's routines for Fortran, as calls of those for C. Once one is inlined, its datatypes are constants.
#include "../open_mpi.h"
#include "rule.h"

long CALL_RULED(mpi_ask)(Question, void *);
#define ask(question, subject) CALL_RULED(mpi_ask)(question, (void *)(long)(subject))

extern struct Handle ompi_mpi_int, ompi_mpi_long, ompi_mpi_char, ompi_mpi_real, ompi_mpi_dblprec, ompi_mpi_cplex, ompi_mpi_dblcplex;
extern struct Handle ompi_mpi_datatype_null, ompi_mpi_op_max, ompi_mpi_op_min, ompi_mpi_op_sum;
extern char mpi_fortran_in_place_, mpi_fortran_status_ignore_, mpi_fortran_statuses_ignore_;
Op PMPI_Op_f2c(int);

// The numbers are those of mpif-handles.h.
SPECIALISED Datatype datatype(int number) {
  if (number == 0) return &ompi_mpi_datatype_null;
  if (number == 1) return &ompi_mpi_byte;
  if (number == 5) return &ompi_mpi_char;
  if (number == 7 || number == 10) return &ompi_mpi_int;
  if (number == 11) return &ompi_mpi_long;
  if (number == 13 || number == 14) return &ompi_mpi_real;
  if (number == 15 || number == 17) return &ompi_mpi_dblprec;
  if (number == 18 || number == 19) return &ompi_mpi_cplex;
  if (number == 20 || number == 22) return &ompi_mpi_dblcplex;
  return (Datatype)ask(TYPE_NUMBERED, number);
}

SPECIALISED Op operation(int number) {
  return number == 1 ? &ompi_mpi_op_max : number == 2 ? &ompi_mpi_op_min : number == 3 ? &ompi_mpi_op_sum : PMPI_Op_f2c(number);
}

SPECIALISED void *buffer(void *at) { return at == &mpi_fortran_in_place_ ? IN_PLACE : at; }

SPECIALISED void report(Status from, int *status) {
  if (status == (int *)&mpi_fortran_status_ignore_) return;
  status[0] = from.source, status[1] = from.tag, status[3] = from.is_cancelled, status[4] = (int)from.bytes, status[5] = (int)(from.bytes >> 32);
}

#define DATA(name) void *name, int *name##_count, int *name##_type
#define PASSED(name) buffer(name), *name##_count, datatype(*name##_type)
#define COMM (Comm)ask(COMM_NUMBERED, *comm)
#define ROUTINE(name, ...) void MODEL(mpi_##name##_)(__VA_ARGS__, int *error)
#define DATA_IN_C void *, int, Datatype

int MPI_Send(DATA_IN_C, int, int, Comm), MPI_Recv(DATA_IN_C, int, int, Comm, Status *);
int MPI_Sendrecv(DATA_IN_C, int, int, DATA_IN_C, int, int, Comm, Status *);
int MPI_Isend(DATA_IN_C, int, int, Comm, Request *), MPI_Irecv(DATA_IN_C, int, int, Comm, Request *), MPI_Wait(Request *, Status *);
int MPI_Barrier(Comm), MPI_Bcast(DATA_IN_C, int, Comm), MPI_Comm_rank(Comm, int *), MPI_Comm_size(Comm, int *);
int MPI_Reduce(void *, DATA_IN_C, Op, int, Comm), MPI_Allreduce(void *, DATA_IN_C, Op, Comm);
int MPI_Gather(DATA_IN_C, DATA_IN_C, int, Comm), MPI_Scatter(DATA_IN_C, DATA_IN_C, int, Comm);
int MPI_Allgather(DATA_IN_C, DATA_IN_C, Comm), MPI_Alltoall(DATA_IN_C, DATA_IN_C, Comm);

#define WITH_STATUS(call) Status found = {0}; *error = call, report(found, status)
#define WITH_REQUEST(call) Request made; *error = call, *request = (int)ask(NUMBER_OF_REQUEST, made)

SPECIALISED int wait(int *request, int *status) {
  Request held = (Request)ask(REQUEST_NUMBERED, *request);
  Status found = {0};
  int error = MPI_Wait(&held, &found);
  report(found, status);
  if (held == &ompi_request_null) *request = 0;
  return error;
}

ROUTINE(send, DATA(x), int *to, int *tag, int *comm) { *error = MPI_Send(PASSED(x), *to, *tag, COMM); }
ROUTINE(recv, DATA(x), int *from, int *tag, int *comm, int *status) { WITH_STATUS(MPI_Recv(PASSED(x), *from, *tag, COMM, &found)); }
ROUTINE(sendrecv, DATA(x), int *to, int *sent_tag, DATA(y), int *from, int *tag, int *comm, int *status) {
  WITH_STATUS(MPI_Sendrecv(PASSED(x), *to, *sent_tag, PASSED(y), *from, *tag, COMM, &found));
}
ROUTINE(isend, DATA(x), int *to, int *tag, int *comm, int *request) { WITH_REQUEST(MPI_Isend(PASSED(x), *to, *tag, COMM, &made)); }
ROUTINE(irecv, DATA(x), int *from, int *tag, int *comm, int *request) { WITH_REQUEST(MPI_Irecv(PASSED(x), *from, *tag, COMM, &made)); }
ROUTINE(wait, int *request, int *status) { *error = wait(request, status); }
ROUTINE(waitall, int *count, int *requests, int *statuses) {
  bool is_ignored = statuses == (int *)&mpi_fortran_statuses_ignore_;
  for (int i = *error = 0; i < *count; i++) *error |= wait(requests + i, is_ignored ? (int *)&mpi_fortran_status_ignore_ : statuses + 6 * i);
}
ROUTINE(barrier, int *comm) { *error = MPI_Barrier(COMM); }
ROUTINE(bcast, DATA(x), int *root, int *comm) { *error = MPI_Bcast(PASSED(x), *root, COMM); }
ROUTINE(reduce, void *x, DATA(y), int *op, int *root, int *comm) { *error = MPI_Reduce(buffer(x), PASSED(y), operation(*op), *root, COMM); }
ROUTINE(allreduce, void *x, DATA(y), int *op, int *comm) { *error = MPI_Allreduce(buffer(x), PASSED(y), operation(*op), COMM); }
ROUTINE(gather, DATA(x), DATA(y), int *root, int *comm) { *error = MPI_Gather(PASSED(x), PASSED(y), *root, COMM); }
ROUTINE(scatter, DATA(x), DATA(y), int *root, int *comm) { *error = MPI_Scatter(PASSED(x), PASSED(y), *root, COMM); }
ROUTINE(allgather, DATA(x), DATA(y), int *comm) { *error = MPI_Allgather(PASSED(x), PASSED(y), COMM); }
ROUTINE(alltoall, DATA(x), DATA(y), int *comm) { *error = MPI_Alltoall(PASSED(x), PASSED(y), COMM); }
ROUTINE(comm_rank, int *comm, int *rank) { *error = MPI_Comm_rank(COMM, rank); }
ROUTINE(comm_size, int *comm, int *size) { *error = MPI_Comm_size(COMM, size); }
