// Counts what a rank sends, through MPI's profiling interface. It wraps the routines that the waveform survey and
// its gradient use. Compile it apart from them, so that adjoin sees the routines and not these bodies.
#include "traffic.h"

#include <mpi.h>

Traffic traffic;

static long bytes_of(int count, MPI_Datatype type) {
  int size;
  PMPI_Type_size(type, &size);
  return (long)count * size;
}

static void count_collective(int count, MPI_Datatype type) { traffic.collectives++, traffic.collective_bytes += bytes_of(count, type); }

int MPI_Isend(const void *buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request) {
  if (to != MPI_PROC_NULL) traffic.messages++, traffic.message_bytes += bytes_of(count, type);
  return PMPI_Isend(buffer, count, type, to, tag, comm, request);
}

int MPI_Issend(const void *buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request) {
  traffic.messages++, traffic.message_bytes += bytes_of(count, type);
  return PMPI_Issend(buffer, count, type, to, tag, comm, request);
}

int MPI_Bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  count_collective(count, type);
  return PMPI_Bcast(buffer, count, type, root, comm);
}

int MPI_Reduce(const void *source, void *target, int count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm) {
  count_collective(count, type);
  return PMPI_Reduce(source, target, count, type, op, root, comm);
}

int MPI_Gather(const void *source, int count, MPI_Datatype type, void *target, int target_count,
               MPI_Datatype target_type, int root, MPI_Comm comm) {
  count_collective(count, type);
  return PMPI_Gather(source, count, type, target, target_count, target_type, root, comm);
}

int MPI_Scatter(const void *source, int source_count, MPI_Datatype source_type, void *target, int count,
                MPI_Datatype type, int root, MPI_Comm comm) {
  count_collective(count, type);
  return PMPI_Scatter(source, source_count, source_type, target, count, type, root, comm);
}
