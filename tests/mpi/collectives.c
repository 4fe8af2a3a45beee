// Collectives. The root changes from round to round, and odd rounds work in place.
#include "compare.h"

#define ROOT (round_number / 2 % ranks)
#define IS_IN_PLACE (round_number % 2)

static void bcast(real *x, real *y) {
  EACH(i, N) y[i] = x[i] * x[i];
  MPI_Bcast(x, 5, REAL, ROOT, WORLD);
  EACH(i, N) y[i] *= x[i];
}
static void bcast_serial(Part *x, Part *y) {
  EACH(r, ranks) EACH(i, N) y[r][i] = x[r][i] * x[r][i];
  EACH(r, ranks) EACH(i, 5) x[r][i] = x[ROOT][i];
  EACH(r, ranks) EACH(i, N) y[r][i] *= x[r][i];
}

// Sums go to the first two outputs, minima to the next three, and maxima to the last three.
static real combined(Part *x, int i) {
  real result = x[0][i];
  for (int r = 1; r < ranks; r++)
    result = i < 2 ? result + x[r][i] : (i < 5 ? x[r][i] < result : x[r][i] > result) ? x[r][i] : result;
  return result;
}

static void reduce(real *x, real *y) {
  bool is_in_place = IS_IN_PLACE && rank == ROOT;
  if (is_in_place) EACH(i, N) y[i] = x[i];
  MPI_Reduce(is_in_place ? MPI_IN_PLACE : x, rank == ROOT ? y : NULL, 2, REAL, MPI_SUM, ROOT, WORLD);
  MPI_Reduce(is_in_place ? MPI_IN_PLACE : x + 2, y + 2, 3, REAL, MPI_MIN, ROOT, WORLD);
  MPI_Reduce(is_in_place ? MPI_IN_PLACE : x + 5, y + 5, 3, REAL, MPI_MAX, ROOT, WORLD);
}
static void reduce_serial(Part *x, Part *y) { EACH(i, N) y[ROOT][i] = combined(x, i); }

static void allreduce(real *x, real *y) {
  real all[N];
  memcpy(all, x, sizeof all);
  MPI_Allreduce(IS_IN_PLACE ? MPI_IN_PLACE : x, all, 2, REAL, MPI_SUM, WORLD);
  MPI_Allreduce(MPI_IN_PLACE, all + 2, 3, REAL, MPI_MIN, WORLD);
  MPI_Allreduce(x + 5, all + 5, 3, REAL, MPI_MAX, WORLD);
  EACH(i, N) y[i] = all[i] * x[i];
}
static void allreduce_serial(Part *x, Part *y) { EACH(r, ranks) EACH(i, N) y[r][i] = combined(x, i) * x[r][i]; }

// Every rank has the maximum, and they share its derivative.
static void tie(real *x, real *y) {
  real level = x[0] - __adjoin_ignore_derivatives(x[0]);
  MPI_Allreduce(&level, y, 1, REAL, MPI_MAX, WORLD);
}
static void tie_serial(Part *x, Part *y) {
  real mean = 0;
  EACH(r, ranks) mean += (x[r][0] - __adjoin_ignore_derivatives(x[r][0])) / ranks;
  EACH(r, ranks) y[r][0] = mean;
}

static void gather(real *x, real *y) {
  if (rank != ROOT) MPI_Gather(x, 2, REAL, NULL, 0, MPI_DATATYPE_NULL, ROOT, WORLD);
  else if (!IS_IN_PLACE) MPI_Gather(x, 2, REAL, y, 2, REAL, ROOT, WORLD);
  else y[2 * rank] = x[0], y[2 * rank + 1] = x[1], MPI_Gather(MPI_IN_PLACE, 0, MPI_INT, y, 2, REAL, ROOT, WORLD);
}
static void gather_serial(Part *x, Part *y) { EACH(r, ranks) EACH(i, 2) y[ROOT][2 * r + i] = x[r][i]; }

static void scatter(real *x, real *y) {
  bool is_in_place = IS_IN_PLACE && rank == ROOT;
  MPI_Scatter(x, 2, REAL, is_in_place ? MPI_IN_PLACE : y, is_in_place ? 0 : 2, REAL, ROOT, WORLD);
  if (is_in_place) EACH(i, 2) y[i] = x[2 * rank + i];
  y[2] = y[0] * y[1] * x[0];
}
static void scatter_serial(Part *x, Part *y) {
  EACH(r, ranks) y[r][0] = x[ROOT][2 * r], y[r][1] = x[ROOT][2 * r + 1], y[r][2] = y[r][0] * y[r][1] * x[r][0];
}

static void allgather(real *x, real *y) {
  real all[N] = {0};
  EACH(i, 2) all[2 * rank + i] = x[i];
  if (IS_IN_PLACE) MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all, 2, REAL, WORLD);
  else MPI_Allgather(x, 2, REAL, all, 2, REAL, WORLD);
  EACH(i, N) y[i] = all[i] * x[i];
}
static void allgather_serial(Part *x, Part *y) { EACH(r, ranks) EACH(i, N) y[r][i] = i / 2 < ranks ? x[i / 2][i % 2] * x[r][i] : 0; }

static void alltoall(real *x, real *y) {
  EACH(i, N) y[i] = x[i];
  MPI_Alltoall(IS_IN_PLACE ? MPI_IN_PLACE : x, 2, REAL, y, 2, REAL, WORLD);
  EACH(i, N) y[i] *= x[N - 1 - i];
}
static void alltoall_serial(Part *x, Part *y) {
  EACH(r, ranks) EACH(i, N) y[r][i] = (i / 2 < ranks ? x[i / 2][2 * r + i % 2] : x[r][i]) * x[r][N - 1 - i];
}

// In a communicator that is freed before the way back. The sum lies between fields of other types.
static void pairs(real *x, real *y) {
  MPI_Comm pair;
  MPI_Comm_split(WORLD, rank / 2, rank, &pair);
  struct { int size; real sum; real *out; long product; } state = {.out = y, .product = rank + 1};
  MPI_Comm_size(pair, &state.size);
  MPI_Allreduce(x, &state.sum, 1, REAL, MPI_SUM, pair);
  MPI_Allreduce(MPI_IN_PLACE, &state.product, 1, MPI_LONG, MPI_PROD, pair);
  MPI_Barrier(pair);
  MPI_Comm_free(&pair);
  *state.out = state.sum * x[1] * state.size * state.product;
}
static void pairs_serial(Part *x, Part *y) {
  EACH(r, ranks) y[r][0] = (ranks == 1 ? x[0][0] : (x[r][0] + x[r ^ 1][0]) * 2 * (r + 1) * ((r ^ 1) + 1)) * x[r][1];
}

static void check_all(void) {
  CHECK(bcast) CHECK(reduce) CHECK(allreduce) CHECK(tie) CHECK(gather) CHECK(scatter) CHECK(allgather) CHECK(alltoall)
  CHECK(pairs)
}
