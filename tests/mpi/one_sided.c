// Two ranks, of which each does as a letter of the first argument says: takes a gradient (r), takes a tangent (f), or
// only calls the function (p). The second argument names the function.
#include <adjoin.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
static int rank;

static double message(const double *x) {
  double other[2] = {0};
  if (rank == 0) MPI_Send(x, 1, MPI_DOUBLE, 1, 0, WORLD);
  else MPI_Recv(other, 2, MPI_DOUBLE, 0, 0, WORLD, MPI_STATUS_IGNORE);
  return *x * (other[0] + other[1]);
}

// The sender makes its second message inactive, and the receiver does not.
static double second(const double *x) {
  static const double constant = 5;
  double first = message(x);
  if (rank == 1) return first + message(x);
  __adjoin_call_inactive((void *)MPI_Send, &constant, 1, MPI_DOUBLE, 1, 0, WORLD);
  return first;
}

static double collective(const double *x) {
  double total;
  MPI_Allreduce(x, &total, 1, MPI_DOUBLE, MPI_SUM, WORLD);
  return *x * total;
}

static double broadcast(const double *x) {
  double shared = *x;
  MPI_Bcast(&shared, 1, MPI_DOUBLE, 0, WORLD);
  return *x * shared;
}

#define RUN(f)                                                                                                         \
  if (!strcmp(argv[2], #f)) {                                                                                          \
    if (mode == 'r') dx = 0, __adjoin_autodiff((void *)f, &x, &dx);                                                    \
    else dx = mode == 'f' ? __adjoin_fwddiff((void *)f, &x, &dx) : f(&x);                                              \
  }

// A third argument makes rank 1 late, while it calls MPI.
int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  for (int i = 0, found; argc > 3 && rank == 1 && i < 250; i++) MPI_Iprobe(0, 9, WORLD, &found, MPI_STATUS_IGNORE), usleep(10000);
  char mode = argv[1][rank];
  double x = rank + 2, dx = 1;
  RUN(message) RUN(second) RUN(collective) RUN(broadcast)
  if (strcmp(argv[2], "broadcast")) MPI_Barrier(WORLD);
  MPI_Finalize();
  if (rank == 0) printf("%g\n", dx);
}
