// Sends and receives.
#include "compare.h"

// Down a chain, with nothing before the first rank or after the last.
static void chain(real *x, real *y) {
  real carried[N];
  EACH(i, N) carried[i] = x[i] * x[i];
  MPI_Recv(carried, N, REAL, rank ? rank - 1 : MPI_PROC_NULL, 3, WORLD, MPI_STATUS_IGNORE);
  EACH(i, N) y[i] = carried[i] = carried[i] * x[(i + 1) % N];
  MPI_Send(carried, N, REAL, rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL, 3, WORLD);
}
static void chain_serial(Part *x, Part *y) {
  EACH(r, ranks) EACH(i, N) y[r][i] = (r ? y[r - 1][i] : x[0][i] * x[0][i]) * x[r][(i + 1) % N];
}

// Straight between the caller's arrays, with no arithmetic to give their type. The message is shorter than its buffer.
static void shift(real *x, real *y) { MPI_Sendrecv(x, 5, REAL, NEXT(rank), 0, y, N, REAL, PREVIOUS(rank), 0, WORLD, MPI_STATUS_IGNORE); }
static void shift_serial(Part *x, Part *y) { EACH(r, ranks) EACH(i, 5) y[NEXT(r)][i] = x[r][i]; }

// Messages with one tag, waited for in another order on each side, over values that the reverse sweep needs.
static void crossed(real *x, real *y) {
  MPI_Request requests[7];
  real in[6];
  EACH(i, 6) in[i] = x[i] + 1, y[i] = in[i] * in[i];
  EACH(k, 3) MPI_Irecv(in + 2 * k, 2, REAL, k == 1 ? MPI_ANY_SOURCE : PREVIOUS(rank), k ? 1 : MPI_ANY_TAG, WORLD, &requests[k]);
  EACH(k, 3) MPI_Isend(x + k, 2, REAL, NEXT(rank), 1, WORLD, &requests[3 + k]);
  requests[6] = MPI_REQUEST_NULL;
  MPI_Wait(&requests[2], MPI_STATUS_IGNORE);
  y[6] = in[4] * in[5];
  MPI_Wait(&requests[4], MPI_STATUS_IGNORE);
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  MPI_Waitall(7, requests, MPI_STATUSES_IGNORE);
  EACH(i, 6) y[i] *= in[i] * (i + 1);
}
static void crossed_serial(Part *x, Part *y) {
  EACH(r, ranks) {
    real *in = x[PREVIOUS(r)];
    EACH(i, 6) y[r][i] = (x[r][i] + 1) * (x[r][i] + 1) * in[i / 2 + i % 2] * (i + 1);
    y[r][6] = in[2] * in[3];
  }
}

// Rank 0 hands out work, and takes the answers as they come.
static void master(real *x, real *y, bool blocks) {
  real in[MOST_RANKS][N];
  MPI_Status statuses[MOST_RANKS];
  MPI_Request requests[MOST_RANKS];
  if (!blocks) EACH(k, ranks - 1) MPI_Irecv(in[k], N, REAL, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[k]);
  EACH(k, ranks - 1) MPI_Send(x + k, 2, REAL, k + 1, 0, WORLD);
  if (blocks) EACH(k, ranks - 1) MPI_Recv(in[k], N, REAL, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &statuses[k]);
  else MPI_Waitall(ranks - 1, requests, statuses);
  EACH(k, ranks - 1) {
    int count;
    MPI_Get_count(&statuses[k], REAL, &count);
    real product = statuses[k].MPI_TAG;
    EACH(i, count) product *= in[k][i];
    y[statuses[k].MPI_SOURCE] = product;
  }
}
static void worker(real *x) {
  real work[2], out[N];
  MPI_Recv(work, 2, REAL, 0, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
  EACH(i, rank) out[i] = x[i] + work[0] * work[1];
  dawdle();
  MPI_Send(out, rank, REAL, 0, 10 + rank, WORLD);
}
static void farm(real *x, real *y) { rank ? worker(x) : master(x, y, round_number % 2); }
static void farm_serial(Part *x, Part *y) {
  for (int r = 1; r < ranks; r++) {
    y[0][r] = 10 + r;
    EACH(i, r) y[0][r] *= x[r][i] + x[0][r - 1] * x[0][r];
  }
}

// Only the last rank answers, and late. The others are on their way back while rank 0 listens for anything.
static void straggler(real *x, real *y) {
  if (rank == 0) {
    EACH(r, ranks - 1) EACH(k, 2) MPI_Send(x + k + r, 1, REAL, r + 1, 0, WORLD);
    if (ranks > 1) MPI_Recv(y, 1, REAL, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
    return;
  }
  EACH(k, 2) MPI_Recv(y + k, 1, REAL, 0, 0, WORLD, MPI_STATUS_IGNORE);
  if (rank == ranks - 1) dawdle(), MPI_Send(x, 1, REAL, 0, 0, WORLD);
}
static void straggler_serial(Part *x, Part *y) {
  EACH(r, ranks - 1) EACH(k, 2) y[r + 1][k] = x[0][k + r];
  if (ranks > 1) y[0][0] = x[ranks - 1][0];
}

// Constants to an active buffer, active floats to one that is never read, an empty message, and integers and
// text among them with the same tag.
static void one_sided(real *x, real *y) {
  static const real constants[2] = {2, 3};
  real unread[N];
  int length = rank + 2, theirs;
  char word[4];
  MPI_Sendrecv(constants, 2, REAL, NEXT(rank), 0, x, 2, REAL, PREVIOUS(rank), 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Sendrecv(&length, 1, MPI_INT, NEXT(rank), 0, &theirs, 1, MPI_INT, PREVIOUS(rank), 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Sendrecv(x, N, REAL, NEXT(rank), 0, unread, N, REAL, PREVIOUS(rank), 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Sendrecv(x, 0, REAL, NEXT(rank), 0, y, N, REAL, PREVIOUS(rank), 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Sendrecv("abc", 4, MPI_CHAR, NEXT(rank), 0, word, 4, MPI_CHAR, PREVIOUS(rank), 0, WORLD, MPI_STATUS_IGNORE);
  EACH(i, theirs) y[i] = x[i] * x[i + 1] * (word[2] - 'a');
}
static void one_sided_serial(Part *x, Part *y) {
  EACH(r, ranks) {
    x[r][0] = 2, x[r][1] = 3;
    EACH(i, PREVIOUS(r) + 2) y[r][i] = x[r][i] * x[r][i + 1] * 2;
  }
}

// Too long to be sent before the receive is there. It goes through memory that has no shadow.
enum { LONG = 3000 };
static real *workspace;
static void long_message(real *x, real *y) {
  real *out = malloc(LONG * sizeof(real));
  EACH(i, LONG) out[i] = x[i % N] * i / LONG;
  MPI_Sendrecv(out, LONG, REAL, NEXT(rank), 0, workspace, LONG, REAL, PREVIOUS(rank), 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Request request;
  MPI_Irecv(out, LONG, REAL, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
  MPI_Send(workspace, LONG, REAL, PREVIOUS(rank), 5, WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EACH(i, N) y[i] = workspace[LONG - N + i];
  MPI_Irecv(workspace, N, REAL, rank, 6, WORLD, &request);
  MPI_Send(out + LONG - 2 * N, N, REAL, rank, 6, WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EACH(i, N) y[i] *= workspace[i];
  free(out);
}
static void long_message_serial(Part *x, Part *y) {
  EACH(r, ranks) EACH(i, N) y[r][i] = x[PREVIOUS(r)][i] * (LONG - N + i) / LONG * x[r][i] * (LONG - 2 * N + i) / LONG;
}

// In split mode, with a reverse half that runs twice.
static void check_halves(void) {
  Vectors got = random_vectors(), wanted = got;
  void *tape = __adjoin_augmentfwd((void *)crossed, got.x[rank], got.dx[rank], got.y[rank], got.dy[rank]);
  EACH(again, 2) {
    EACH(r, ranks) EACH(i, N) got.dy[r][i] = wanted.dy[r][i] = r + i - again;
    __adjoin_reverse((void *)crossed, adjoin_nofree, got.x[rank], got.dx[rank], got.y[rank], got.dy[rank], tape);
    __adjoin_autodiff((void *)crossed_serial, wanted.x, wanted.dx, wanted.y, wanted.dy);
    compare("crossed in halves", &got, &wanted);
  }
  __adjoin_free_tape(tape);
}

static void check_all(void) {
  if (!workspace) workspace = malloc(LONG * sizeof(real));
  CHECK(chain) CHECK(shift) CHECK(crossed) CHECK(farm) CHECK(straggler) CHECK(one_sided) CHECK(long_message)
  check_halves();
}
