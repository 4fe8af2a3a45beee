// A seismic survey of a square of rock, whose rows are shared out among the MPI ranks.
//
// Each shot sends a pulse from the rim, and receivers all round the rim record it. Nothing in the solver
// knows about derivatives.
#include <adjoin.h>
#include <math.h>
#include <mpi.h>
#include <stdlib.h>

typedef struct Survey {
  int side, shots, steps;
} Survey;

// In cells for each step.
static const double BACKGROUND_SPEED = 0.5;
// The cells this close to the edge soak up waves. Sources and receivers lie on a circle inside them.
enum { SPONGE = 6, RECEIVERS = 32 };

// A fast body and a slow one.
static double hidden_speed(Survey survey, int cell) {
  double x = (cell % survey.side + 0.5) / survey.side, y = (cell / survey.side + 0.5) / survey.side;
  double fast = 1 / (1 + exp((hypot(x - 0.40, y - 0.41) - 0.11) * 70));
  double slow = 1 / (1 + exp((hypot(x - 0.61, y - 0.60) - 0.09) * 70));
  return BACKGROUND_SPEED * (1 + 0.10 * fast - 0.08 * slow);
}

static double rim_radius(Survey survey) { return survey.side / 2.0 - SPONGE; }

static int cell_on_rim(Survey survey, double turns) {
  double middle = survey.side / 2.0, radius = rim_radius(survey), angle = 2 * M_PI * turns;
  return (int)(middle + radius * sin(angle)) * survey.side + (int)(middle + radius * cos(angle));
}

// A rank's part of the wave field: its rows, between a halo row on each side. A row holds every shot.
typedef struct Slab {
  int side, shots, rows, first_row, above, below;
} Slab;

static Slab slab_of(Survey survey) {
  int rank, ranks;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  int rows = survey.side / ranks, above = rank > 0 ? rank - 1 : MPI_PROC_NULL;
  return (Slab){survey.side, survey.shots, rows, rank * rows, above, rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL};
}

// Where the field holds a cell for the first shot, or -1 if another rank does.
static int place_of(Slab slab, int cell) {
  int row = cell / slab.side - slab.first_row;
  return row >= 0 && row < slab.rows ? (row + 1) * slab.shots * slab.side + cell % slab.side : -1;
}

static void exchange_halos(Slab slab, double *field) {
  int row = slab.shots * slab.side;
  MPI_Request requests[4];
  MPI_Irecv(field, row, MPI_DOUBLE, slab.above, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Irecv(field + (slab.rows + 1) * row, row, MPI_DOUBLE, slab.below, 0, MPI_COMM_WORLD, &requests[1]);
  MPI_Isend(field + row, row, MPI_DOUBLE, slab.above, 0, MPI_COMM_WORLD, &requests[2]);
  MPI_Isend(field + slab.rows * row, row, MPI_DOUBLE, slab.below, 0, MPI_COMM_WORLD, &requests[3]);
  MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

// Writes the next field over the past one.
static void advance(Slab slab, const double *speed, const double *kept, const double *now, double *past) {
  int row = slab.shots * slab.side;
  for (int i = 0; i < slab.rows; i++)
    for (int shot = 0; shot < slab.shots; shot++)
      for (int j = 1; j < slab.side - 1; j++) {
        int at = (i + 1) * row + shot * slab.side + j, cell = i * slab.side + j;
        double curvature = now[at - 1] + now[at + 1] + now[at - row] + now[at + row] - 4 * now[at];
        past[at] = now[at] + kept[cell] * (now[at] - past[at]) + speed[cell] * speed[cell] * curvature;
      }
}

// The squared difference between what the receivers hear and `observed`, on rank 0. The other ranks return 0, and do
// not read `model`. With `heard`, each rank also keeps the traces of its own receivers.
static double misfit(int side, int shots, int steps, const double *restrict model, const double *restrict observed,
                     double *restrict heard) {
  Survey survey = {side, shots, steps};
  Slab slab = slab_of(survey);
  int cells = slab.rows * side, receivers[RECEIVERS], *sources = malloc(shots * sizeof(int));
  double *speed = malloc(cells * sizeof(double)), *kept = malloc(cells * sizeof(double));
  double *now = calloc((slab.rows + 2) * shots * side, sizeof(double));
  double *past = calloc((slab.rows + 2) * shots * side, sizeof(double));
  MPI_Scatter(model, cells, MPI_DOUBLE, speed, cells, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  for (int cell = 0; cell < cells; cell++) {
    double x = cell % side + 0.5 - side / 2.0, y = slab.first_row + cell / side + 0.5 - side / 2.0;
    double depth = fmin(fmax(hypot(x, y) - rim_radius(survey), 0) / SPONGE, 1);
    kept[cell] = 1 - 0.4 * depth * depth;
  }
  for (int shot = 0; shot < shots; shot++) sources[shot] = place_of(slab, cell_on_rim(survey, (shot + 0.4) / shots));
  for (int r = 0; r < RECEIVERS; r++) receivers[r] = place_of(slab, cell_on_rim(survey, (r + 0.1) / RECEIVERS));

  double own = 0, total = 0;
  for (int step = 0; step < steps; step++) {
    exchange_halos(slab, now);
    advance(slab, speed, kept, now, past);
    double *newest = past, phase = (step - 22) * 0.15, pulse = (1 - 2 * phase * phase) * exp(-phase * phase);
    past = now, now = newest;
    for (int shot = 0; shot < shots; shot++) {
      if (sources[shot] >= 0) now[sources[shot] + shot * side] += pulse;
      for (int r = 0; r < RECEIVERS; r++) {
        if (receivers[r] < 0) continue;
        int sample = (step * shots + shot) * RECEIVERS + r;
        double pressure = now[receivers[r] + shot * side], error = pressure - observed[sample];
        own += error * error;
        if (heard) heard[sample] = pressure;
      }
    }
  }
  MPI_Reduce(&own, &total, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
  free(sources), free(speed), free(kept), free(now), free(past);
  return total;
}

static double misfit_alone(int side, int shots, int steps, const double *restrict model, const double *restrict observed) {
  return misfit(side, shots, steps, model, observed, NULL);
}

// Returns the misfit and adds its gradient to `slope`, both on rank 0. Every rank calls it.
static double misfit_and_gradient(Survey survey, const double *model, double *slope, const double *observed) {
  return __adjoin_autodiff((void *)misfit_alone, adjoin_primal_return, survey.side, survey.shots, survey.steps,
                           adjoin_dup, model, slope, adjoin_const, observed);
}

// The traces that the hidden rock gives.
static double *observe(Survey survey) {
  size_t cells = (size_t)survey.side * survey.side, samples = (size_t)survey.steps * survey.shots * RECEIVERS;
  double *hidden = malloc(cells * sizeof(double));
  double *silence = calloc(samples, sizeof(double)), *traces = calloc(samples, sizeof(double));
  for (size_t cell = 0; cell < cells; cell++) hidden[cell] = hidden_speed(survey, cell);
  misfit(survey.side, survey.shots, survey.steps, hidden, silence, traces);
  free(hidden), free(silence);
  return traces;
}
