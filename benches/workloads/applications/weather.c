// A warm bubble rising in a slice of atmosphere, by finite volumes, as a function of the initial temperature.
// The state and the work arrays are allocated once, behind global pointers. Halos are filled through clamped indices,
// and each time step takes three Runge-Kutta stages in each direction.
#include "../workload.h"

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

enum { DENSITY, MOMENTUM_X, MOMENTUM_Z, HEAT, FIELDS };
enum { HALO = 2 };
enum Direction { ACROSS, UP };

int columns = 96, levels = 48, steps;
double spacing, time_step, gravity = 0.3;
double *state, *stage, *flux, *tendency;
double *background_at_cell, *background_at_face;  // the density of the atmosphere at rest

static int cell(int f, int k, int i) { return (f * (levels + 2 * HALO) + k + HALO) * (columns + 2 * HALO) + i + HALO; }
static int face(int f, int k, int i) { return (f * (levels + 1) + k) * (columns + 1) + i; }
static int inner(int f, int k, int i) { return (f * levels + k) * columns + i; }

void allocate_model(void) {
  size_t cells = (size_t)FIELDS * (levels + 2 * HALO) * (columns + 2 * HALO);
  state = calloc(cells, sizeof(double)), stage = calloc(cells, sizeof(double));
  flux = calloc(FIELDS * (levels + 1) * (columns + 1), sizeof(double));
  tendency = calloc(FIELDS * levels * columns, sizeof(double));
  background_at_cell = malloc(levels * sizeof(double)), background_at_face = malloc((levels + 1) * sizeof(double));
  spacing = 1.0 / levels, time_step = 0.4 * spacing;
  for (int k = 0; k < levels; k++) background_at_cell[k] = exp(-0.2 * (k + 0.5) * spacing);
  for (int k = 0; k <= levels; k++) background_at_face[k] = exp(-0.2 * k * spacing);
}

// Each halo cell takes the nearest cell inside, with the flow through the wall reversed.
void fill_halos(double *q, enum Direction direction) {
  for (int f = 0; f < FIELDS; f++) {
    double sign = f == (direction == ACROSS ? MOMENTUM_X : MOMENTUM_Z) ? -1 : 1;
    for (int k = -HALO; k < levels + HALO; k++)
      for (int i = -HALO; i < columns + HALO; i++) {
        if (i == 0 && k >= 0 && k < levels) i = columns;
        q[cell(f, k, i)] = sign * q[cell(f, MAX(0, MIN(k, levels - 1)), MAX(0, MIN(i, columns - 1)))];
      }
  }
}

// Fourth-order values on each face, and a third difference that damps the shortest waves.
void compute_fluxes(const double *q, enum Direction direction) {
  int up = direction == UP, across = direction == ACROSS;
  for (int k = 0; k < levels + up; k++)
    for (int i = 0; i < columns + across; i++) {
      double value[FIELDS], rough[FIELDS];
      for (int f = 0; f < FIELDS; f++) {
        double near[4];
        for (int s = 0; s < 4; s++) near[s] = q[cell(f, k + up * (s - 2), i + across * (s - 2))];
        value[f] = (7 * (near[1] + near[2]) - near[0] - near[3]) / 12;
        rough[f] = 0.05 * (near[3] - near[0] - 3 * (near[2] - near[1]));
      }
      double rest = up ? background_at_face[k] : background_at_cell[k];
      double density = rest + value[DENSITY], warming = value[HEAT] / rest;
      double speed = (up ? value[MOMENTUM_Z] : value[MOMENTUM_X]) / density;
      double pressure = rest * warming * (1 + warming * (0.2 - 0.04 * warming));
      flux[face(DENSITY, k, i)] = speed * density + rough[DENSITY];
      flux[face(MOMENTUM_X, k, i)] = speed * value[MOMENTUM_X] + across * pressure + rough[MOMENTUM_X];
      flux[face(MOMENTUM_Z, k, i)] = speed * value[MOMENTUM_Z] + up * pressure + rough[MOMENTUM_Z];
      flux[face(HEAT, k, i)] = speed * (rest + value[HEAT]) + rough[HEAT];
    }
}

void compute_tendencies(const double *q, enum Direction direction) {
  int up = direction == UP, across = direction == ACROSS;
  for (int f = 0; f < FIELDS; f++)
    for (int k = 0; k < levels; k++)
      for (int i = 0; i < columns; i++) {
        tendency[inner(f, k, i)] = (flux[face(f, k, i)] - flux[face(f, k + up, i + across)]) / spacing;
        if (up && f == MOMENTUM_Z) tendency[inner(f, k, i)] -= gravity * q[cell(DENSITY, k, i)];
      }
}

// to = from + dt * tendency(at). The three may be the same array.
void take_stage(const double *from, double *at, double *to, double dt, enum Direction direction) {
  fill_halos(at, direction);
  compute_fluxes(at, direction);
  compute_tendencies(at, direction);
  for (int f = 0; f < FIELDS; f++)
    for (int k = 0; k < levels; k++)
      for (int i = 0; i < columns; i++) to[cell(f, k, i)] = from[cell(f, k, i)] + dt * tendency[inner(f, k, i)];
}

void sweep(enum Direction direction) {
  take_stage(state, state, stage, time_step / 3, direction);
  take_stage(state, stage, stage, time_step / 2, direction);
  take_stage(state, stage, state, time_step, direction);
}

void start_from(const double *temperature) {
  for (int k = 0; k < levels; k++)
    for (int i = 0; i < columns; i++) {
      double x = (i - 0.5 * columns) * spacing, z = k * spacing - 0.3;
      double warmth = 0.02 * temperature[k * columns + i] + 0.2 * exp(-40 * (x * x + z * z));
      state[cell(DENSITY, k, i)] = -background_at_cell[k] * warmth / (1 + warmth);
      state[cell(MOMENTUM_X, k, i)] = state[cell(MOMENTUM_Z, k, i)] = state[cell(HEAT, k, i)] = 0;
    }
}

void updraught(const double *temperature, double *loss) {
  start_from(temperature);
  for (int s = 0; s < steps; s++) {
    sweep(s % 2 ? UP : ACROSS);
    sweep(s % 2 ? ACROSS : UP);
  }
  double total = 0;
  for (int k = 0; k < levels; k++)
    for (int i = 0; i < columns; i++) total += state[cell(MOMENTUM_Z, k, i)] * state[cell(MOMENTUM_Z, k, i)];
  *loss = total;
}

static void gradient(const double *x, double *dx, double *y, double *dy) {
  __enzyme_autodiff((void *)updraught, enzyme_dup, x, dx, enzyme_dup, y, dy);
}

int main(int argc, char **argv) {
  steps = 30 * scale(argc, argv);
  if (argc > 2) levels = atoi(argv[2]), columns = 2 * levels;
  allocate_model();
  size_t n = (size_t)columns * levels;
  return run((Workload){"weather", n, random_array(n, -1, 1), updraught, gradient});
}
