// Waveform inversion: finds the speed of sound inside a rock from the waves that pass through it.
//
//   OMPI_CC=clang-22 mpicc $(adjoin flags clang) -O2 examples/waveform/invert.c -lm -o invert
//   mpirun -n 2 ./invert rock.svg     recovers the hidden model, and draws it
//   mpirun -n 2 ./invert --gradient   prints the first gradient
#include <string.h>

#include "survey.h"
#include "picture.h"

enum { SIDE = 48, CELLS = SIDE * SIDE, ITERATIONS = 20 };
static const Survey SURVEY = {.side = SIDE, .shots = 6, .steps = 130};

static double dot(const double *a, const double *b) {
  double sum = 0;
  for (int cell = 0; cell < CELLS; cell++) sum += a[cell] * b[cell];
  return sum;
}

// The gradient is largest at the sources and receivers, where the rock is known.
static void keep_inside_rim(double *slope) {
  for (int cell = 0; cell < CELLS; cell++)
    if (hypot(cell % SIDE + 0.5 - SIDE / 2, cell / SIDE + 0.5 - SIDE / 2) > rim_radius(SURVEY) - 2) slope[cell] = 0;
}

// How much of the hidden bodies the model misses.
static double model_error(const double *model, const double *hidden) {
  double missed = 0, all = 0;
  for (int cell = 0; cell < CELLS; cell++)
    missed += pow(model[cell] - hidden[cell], 2), all += pow(BACKGROUND_SPEED - hidden[cell], 2);
  return sqrt(missed / all);
}

// Gradient descent with the step of Barzilai and Borwein. Only rank 0 holds the model.
static void invert(bool is_root, double *model, const double *observed, const double *hidden) {
  double last[CELLS] = {0}, step = 0;
  for (int iteration = 0; iteration <= ITERATIONS; iteration++) {
    double slope[CELLS] = {0}, value = misfit_and_gradient(SURVEY, model, slope, observed);
    if (!is_root) continue;
    if (iteration % 5 == 0) printf("%9d %12.6f %12.3f\n", iteration, value, model_error(model, hidden));
    keep_inside_rim(slope);
    double change[CELLS];
    for (int cell = 0; cell < CELLS; cell++) change[cell] = last[cell] - slope[cell];
    step = iteration ? fabs(step * dot(last, change) / dot(change, change)) : 0.5 * value / dot(slope, slope);
    for (int cell = 0; cell < CELLS && iteration < ITERATIONS; cell++) model[cell] -= step * slope[cell];
    memcpy(last, slope, sizeof last);
  }
}

static int run(bool is_root, const char *argument) {
  double model[CELLS], hidden[CELLS], slope[CELLS] = {0}, *observed = observe(SURVEY);
  for (int cell = 0; cell < CELLS; cell++) model[cell] = BACKGROUND_SPEED, hidden[cell] = hidden_speed(SURVEY, cell);
  bool only_gradient = !strcmp(argument, "--gradient");
  if (only_gradient) {
    misfit_and_gradient(SURVEY, model, slope, observed);
    for (int cell = 0; cell < CELLS && is_root; cell++) printf("%.17g\n", slope[cell]);
  } else {
    if (is_root) printf("iteration       misfit  model error\n");
    invert(is_root, model, observed, hidden);
  }
  free(observed);
  if (only_gradient || !is_root || draw(argument, SURVEY, hidden, model)) return 0;
  perror(argument);
  return 1;
}

int main(int argc, char **argv) {
  int rank, ranks, status = 2;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (argc == 2 && SIDE % ranks == 0) status = run(rank == 0, argv[1]);
  else if (rank == 0) fprintf(stderr, "usage: mpirun -n RANKS %s PICTURE.svg|--gradient, where RANKS divides %d\n", argv[0], SIDE);
  MPI_Finalize();
  return status;
}
