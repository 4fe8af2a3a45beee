// Loops that talk in every step, while each rank checkpoints them in its own way, or not at all.
#include "compare.h"

enum { STEPS = 40 };

static real relaxed(real left, real middle, real right) { return middle + (real)0.1 * (left - middle * right) / (1 + middle * middle); }

static void step_serial(Part *u, real scale) {
  Part next[MOST_RANKS];
  EACH(r, ranks) EACH(i, N)
    next[r][i] = scale * relaxed(i ? u[r][i - 1] : u[PREVIOUS(r)][N - 1], u[r][i], i + 1 < N ? u[r][i + 1] : u[NEXT(r)][0]);
  EACH(r, ranks) EACH(i, N) u[r][i] = next[r][i];
}

// The buffers belong to one iteration, and a norm and an integer are reduced in each.
static void halos(real *x, real *y) {
  for (int step = 0, done = 0; !done; step++) {
    real *wide = malloc((N + 2) * sizeof(real)), own = 0, norm;
    EACH(i, N) wide[i + 1] = x[i], own += x[i] * x[i];
    MPI_Status status;
    MPI_Sendrecv(wide + N, 1, REAL, NEXT(rank), step % 3, wide, 1, REAL, PREVIOUS(rank), MPI_ANY_TAG, WORLD, &status);
    MPI_Sendrecv(wide + 1, 1, REAL, PREVIOUS(rank), 7, wide + N + 1, 1, REAL, MPI_ANY_SOURCE, 7, WORLD, MPI_STATUS_IGNORE);
    MPI_Allreduce(&own, &norm, 1, REAL, MPI_MAX, WORLD);
    EACH(i, N) x[i] = (1 - (real)0.001 * status.MPI_TAG * norm) * relaxed(wide[i], wide[i + 1], wide[i + 2]);
    free(wide);
    done = step + rank >= STEPS;
    MPI_Allreduce(MPI_IN_PLACE, &done, 1, MPI_INT, MPI_LOR, WORLD);
  }
  EACH(i, N) y[i] = x[i] * x[i];
}
static void halos_serial(Part *x, Part *y) {
  EACH(step, STEPS + 2 - ranks) {
    real norm = 0;
    EACH(r, ranks) {
      real own = 0;
      EACH(i, N) own += x[r][i] * x[r][i];
      if (own > norm) norm = own;
    }
    step_serial(x, 1 - (real)0.001 * (step % 3) * norm);
  }
  EACH(r, ranks) EACH(i, N) y[r][i] = x[r][i] * x[r][i];
}

// Each step starts the next one's messages, so some are under way at every snapshot, and at both ends of the loop.
static void start_halos(real *wide, MPI_Request *requests) {
  MPI_Irecv(wide, 1, REAL, PREVIOUS(rank), 0, WORLD, &requests[0]);
  MPI_Irecv(wide + N + 1, 1, REAL, NEXT(rank), 1, WORLD, &requests[1]);
  MPI_Isend(wide + N, 1, REAL, NEXT(rank), 0, WORLD, &requests[2]);
  MPI_Isend(wide + 1, 1, REAL, PREVIOUS(rank), 1, WORLD, &requests[3]);
}
static void overlapped(real *x, real *y) {
  real wide[N + 2], next[N];
  MPI_Request requests[4];
  EACH(i, N) wide[i + 1] = x[i];
  start_halos(wide, requests);
  EACH(step, STEPS + round_number % 2) {
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    EACH(i, N) next[i] = relaxed(wide[i], wide[i + 1], wide[i + 2]);
    EACH(i, N) wide[i + 1] = next[i];
    start_halos(wide, requests);
  }
  MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
  EACH(i, N) y[i] = wide[i + 1] * wide[0];
}
static void overlapped_serial(Part *x, Part *y) {
  Part u[MOST_RANKS];
  EACH(r, ranks) EACH(i, N) u[r][i] = x[r][i];
  EACH(step, STEPS + round_number % 2) step_serial(u, 1);
  EACH(r, ranks) EACH(i, N) y[r][i] = u[r][i] * u[PREVIOUS(r)][N - 1];
}

// The same, with MPI's handles and the buffers in a struct of the caller's.
typedef struct Domain {
  MPI_Comm comm;
  int rank, steps;
  real *u, halos[2], *y;
  MPI_Request requests[4];
} Domain;

static void in_struct(Domain *d) {
  MPI_Comm_rank(d->comm, &d->rank);
  MPI_Bcast(&d->steps, 1, MPI_INT, 0, d->comm);
  for (int step = 0;; step++) {
    MPI_Irecv(&d->halos[0], 1, REAL, PREVIOUS(d->rank), 0, d->comm, &d->requests[0]);
    MPI_Irecv(&d->halos[1], 1, REAL, NEXT(d->rank), 1, d->comm, &d->requests[1]);
    MPI_Isend(d->u + N - 1, 1, REAL, NEXT(d->rank), 0, d->comm, &d->requests[2]);
    MPI_Isend(d->u, 1, REAL, PREVIOUS(d->rank), 1, d->comm, &d->requests[3]);
    MPI_Waitall(4, d->requests, MPI_STATUSES_IGNORE);
    if (step == d->steps) break;
    real left = d->halos[0], middle;
    EACH(i, N) middle = d->u[i], d->u[i] = relaxed(left, middle, i + 1 < N ? d->u[i + 1] : d->halos[1]), left = middle;
  }
  EACH(i, N) d->y[i] = d->u[i] * d->halos[0];
}

static void check_in_struct(void) {
  Vectors got = random_vectors(), wanted = got;
  Part u;
  memcpy(u, got.x[rank], sizeof u);
  // The serial function leaves its input as it is, so here that has no adjoint to start with.
  memset(got.dx, 0, sizeof got.dx), memset(wanted.dx, 0, sizeof wanted.dx);
  Domain domain = {.comm = WORLD, .steps = rank ? 0 : STEPS + round_number % 2, .u = u, .y = got.y[rank]};
  Domain shadow = {.u = got.dx[rank], .y = got.dy[rank]};
  __adjoin_autodiff((void *)in_struct, adjoin_tape_budget, budget(), &domain, &shadow);
  __adjoin_autodiff((void *)overlapped_serial, wanted.x, wanted.dx, wanted.y, wanted.dy);
  compare("in_struct", &got, &wanted);
}

static void check_all(void) {
  CHECK(halos) CHECK(overlapped)
  check_in_struct();
}
