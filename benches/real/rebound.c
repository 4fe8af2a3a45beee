// Where a planet is after some orbits, by the masses and the starting places of its neighbours.
#include "check.h"
#include "rebound.h"

static double orbits(const double *x) {
  struct reb_simulation *simulation = reb_simulation_create();
  simulation->integrator = REB_INTEGRATOR_LEAPFROG, simulation->dt = 0.01;
  reb_simulation_add(simulation, (struct reb_particle){.m = x[0]});
  for (int k = 0; k < 12; k++)
    reb_simulation_add(simulation, (struct reb_particle){.m = x[1], .x = x[2] * (1 + k), .z = 0.01 * k, .vy = x[3] / sqrt(1 + k)});
  for (int step = 0; step < 1000; step++) reb_simulation_step(simulation);
  double result = simulation->particles[1].x + simulation->particles[3].vy;
  reb_simulation_free(simulation);
  return result;
}
CHECK(orbits, 1e-5, 1, 1e-3, 1.1, 0.95)
