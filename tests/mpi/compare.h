// Compares the derivatives of a parallel function with those of a serial one that does every rank's work.
//
// Each rank maps N inputs to N outputs. The serial function has them all, in order of rank.
#include <adjoin.h>
#include <math.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef SINGLE
typedef float real;
#define REAL MPI_FLOAT
#define TOLERANCE 2e-4
#else
typedef double real;
#define REAL MPI_DOUBLE
#define TOLERANCE 1e-12
#endif

#define WORLD MPI_COMM_WORLD
#define NEXT(r) (((r) + 1) % ranks)
#define PREVIOUS(r) (((r) + ranks - 1) % ranks)
#define EACH(i, count) for (int i = 0; i < (count); i++)

enum { N = 8, MOST_RANKS = 4 };
static int rank, ranks, round_number, failures;

typedef real Part[N];
typedef struct Vectors { Part x[MOST_RANKS], dx[MOST_RANKS], y[MOST_RANKS], dy[MOST_RANKS]; } Vectors;

// The same on every rank. The shadow of the inputs starts with something to add to, or to pass on.
static Vectors random_vectors(void) {
  Vectors vectors;
  srand48(round_number);
  EACH(i, sizeof vectors / sizeof(real)) ((real *)&vectors)[i] = 2 * drand48() - 1;
  return vectors;
}

static void expect_close(const char *name, const char *what, const real *got, const real *wanted) {
  double scale = 1;
  EACH(i, N) scale = fmax(scale, fabs(wanted[i]));
  EACH(i, N) if (!(fabs(got[i] - wanted[i]) <= TOLERANCE * scale) && failures++ < 10)
    printf("%s, round %d, rank %d of %d: %s[%d] is %.17g, not %.17g\n", name, round_number, rank, ranks, what, i, got[i], wanted[i]);
}

static void compare(const char *name, const Vectors *got, const Vectors *wanted) {
  expect_close(name, "x", got->x[rank], wanted->x[rank]), expect_close(name, "dx", got->dx[rank], wanted->dx[rank]);
  expect_close(name, "y", got->y[rank], wanted->y[rank]), expect_close(name, "dy", got->dy[rank], wanted->dy[rank]);
  // Keeps the next function's messages from a wildcard receive in this one.
  MPI_Barrier(WORLD);
}

// Varies which rank gets somewhere first.
__attribute__((annotate("adjoin_inactive"))) static void dawdle(void) { usleep((rank * 7 + round_number * 3) % 4 * 300); }

// Ranks differ in whether they checkpoint, and in how.
static size_t budget(void) { return (rank + round_number) % 3 == 0 ? 1 : (rank + round_number) % 3 == 1 ? 1 << 30 : 30000; }

#define CHECK(name)                                                                                                    \
  {                                                                                                                    \
    Vectors got = random_vectors(), wanted = got;                                                                      \
    __adjoin_autodiff((void *)name, adjoin_tape_budget, budget(), got.x[rank], got.dx[rank], got.y[rank], got.dy[rank]); \
    __adjoin_autodiff((void *)name##_serial, wanted.x, wanted.dx, wanted.y, wanted.dy);                                \
    compare(#name " in reverse", &got, &wanted);                                                                       \
    got = wanted = random_vectors();                                                                                   \
    __adjoin_fwddiff((void *)name, got.x[rank], got.dx[rank], got.y[rank], got.dy[rank]);                              \
    __adjoin_fwddiff((void *)name##_serial, wanted.x, wanted.dx, wanted.y, wanted.dy);                                 \
    compare(#name " forward", &got, &wanted);                                                                          \
  }

static void check_all(void);

// Takes the number of rounds.
int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &ranks);
  for (; round_number < atoi(argv[1]); round_number++) check_all();
  MPI_Allreduce(MPI_IN_PLACE, &failures, 1, MPI_INT, MPI_SUM, WORLD);
  if (rank == 0 && !failures) puts("right");
  MPI_Finalize();
  return 0;
}
