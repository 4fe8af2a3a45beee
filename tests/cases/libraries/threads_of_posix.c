// Each step of a time loop starts threads, which return their parts.
#include <pthread.h>
#define FORWARD 1
#include "case.h"

typedef struct {
  const double *u;
  int first;
} Part;

static void *smooth(void *given) {
  Part *part = given;
  double *result = malloc(2 * sizeof *result);
  for (int i = 0; i < 2; i++) result[i] = sin(part->u[part->first + i]) + 0.3 * part->u[(part->first + i + 1) % 4];
  return result;
}

static double f(const double *x) {
  double u[4] = {x[0], x[1], x[2], x[0] * x[1]};
  for (int step = 0; step < 6; step++) {
    pthread_t threads[2];
    Part parts[2] = {{u, 0}, {u, 2}};
    void *results[2];
    for (int t = 0; t < 2; t++) pthread_create(&threads[t], NULL, smooth, &parts[t]);
    for (int t = 0; t < 2; t++) pthread_join(threads[t], &results[t]);
    for (int t = 0; t < 2; t++) memcpy(u + 2 * t, results[t], 2 * sizeof *u), free(results[t]);
  }
  return u[0] * u[3];
}
CASE(f, 0.7, 1.3, -0.4)
