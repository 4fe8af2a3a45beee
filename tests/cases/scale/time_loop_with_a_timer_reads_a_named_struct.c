// A long time loop stays within the budget although it reads the clock, and a struct whose name a library has written.
// levels: -O2
#include <stdlib.h>
#include <sys/time.h>
#include "scale/parts/rod.h"

typedef struct {
  char name[16];
  double conductivity;
} Material;

static const char *volatile chosen = "copper";
static volatile long busy;

static double f(const double *x) {
  Material *material = malloc(sizeof *material);
  strcpy(material->name, chosen);
  material->conductivity = x[0];
  double u[CELLS];
  start(u, x[1]);
  for (int step = 0; step < STEPS; step++) {
    struct timeval now;
    gettimeofday(&now, NULL);
    busy = now.tv_usec;
    advance(u, material->conductivity);
    material->conductivity *= 1 - 1e-6 * u[50];
  }
  double result = energy(u) + material->name[0];
  free(material);
  return result;
}
BOUNDED(f, 0.3, 0.5)
