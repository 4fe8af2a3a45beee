// Communicators of the program's own, not all of whose ranks are in a derivative, and receives that take any tag.
#include "compare.h"

static MPI_Comm ring, copy, late;
static int largest_tag;

// One tag on three communicators, received in another order than it was sent.
static void apart(real *x, real *y) {
  MPI_Comm comms[3] = {ring, copy, late};
  MPI_Request requests[3];
  EACH(k, 3) MPI_Isend(x + k, 1, REAL, NEXT(rank), largest_tag, comms[k], &requests[k]);
  EACH(k, 3) MPI_Recv(y + 2 - k, 1, REAL, PREVIOUS(rank), largest_tag, comms[2 - k], MPI_STATUS_IGNORE);
  MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
  MPI_Allreduce(x + 3, y + 3, 1, REAL, MPI_SUM, late);
}
static void apart_serial(Part *x, Part *y) {
  EACH(r, ranks) {
    EACH(k, 3) y[r][k] = x[PREVIOUS(r)][k];
    y[r][3] = 0;
    EACH(other, ranks) y[r][3] += x[other][3];
  }
}

// A receive for anything is open across a collective, and its sender blocks until it is matched.
enum { LONG = 3000 };
static void across(real *x, real *y) {
  real out[LONG], in[LONG];
  MPI_Request request;
  EACH(i, LONG) out[i] = x[i % N];
  MPI_Irecv(in, LONG, REAL, MPI_ANY_SOURCE, MPI_ANY_TAG, ring, &request);
  MPI_Send(out, LONG, REAL, NEXT(rank), 4, ring);
  MPI_Barrier(ring);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EACH(i, N) y[i] = in[LONG - N + i] * x[i];
}
static void across_serial(Part *x, Part *y) { EACH(r, ranks) EACH(i, N) y[r][i] = x[PREVIOUS(r)][i] * x[r][i]; }

static real pair(real *x) {
  real other;
  MPI_Sendrecv(x, 1, REAL, 1 - rank, 0, &other, 1, REAL, 1 - rank, 0, copy, MPI_STATUS_IGNORE);
  return other * *x;
}

// Only two ranks take a gradient.
static void check_pair(void) {
  if (rank > 1 || ranks == 1) return;
  real x = rank + 2, dx[N] = {0}, wanted[N] = {2 * (3 - rank)};
  __adjoin_autodiff((void *)pair, &x, dx);
  expect_close("pair", "dx", dx, wanted);
}

static void check_all(void) {
  int *bound, is_set, wraps = 1;
  MPI_Request request;
  MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &bound, &is_set);
  largest_tag = *bound;
  MPI_Cart_create(WORLD, 1, &ranks, &wraps, 0, &ring);
  MPI_Comm_dup(ring, &copy);
  MPI_Comm_idup(WORLD, &late, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  check_pair();
  CHECK(apart) CHECK(across)
  MPI_Comm_free(&ring), MPI_Comm_free(&copy), MPI_Comm_free(&late);
}
