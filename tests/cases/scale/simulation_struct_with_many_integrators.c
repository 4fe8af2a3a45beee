// One struct holds a simulation, a log, and a buffer for each of sixty integrators. A table of offsets lists the
// buffers. Only one integrator runs. Without the plugin this compiles in about a second.
// levels: -O2
#include <stddef.h>
#include "case.h"

#define TEN(X, t) X(t##0) X(t##1) X(t##2) X(t##3) X(t##4) X(t##5) X(t##6) X(t##7) X(t##8) X(t##9)
#define EACH(X) TEN(X, 1) TEN(X, 2) TEN(X, 3) TEN(X, 4) TEN(X, 5) TEN(X, 6)

#define FIELDS(k) double *buffer##k; int room##k;
typedef struct Simulation {
  double *angle;
  int count, lines;
  void (*step)(struct Simulation *);
  char **log;
  EACH(FIELDS)
} Simulation;

#define OFFSET(k) offsetof(Simulation, buffer##k),
static const size_t owned[] = {EACH(OFFSET)};

static void note(Simulation *s, const char *text) {
  s->log = realloc(s->log, (s->lines + 1) * sizeof *s->log);
  s->log[s->lines++] = strcpy(malloc(64), text);
}

static void torques(Simulation *s, double *out) {
  if (s->count < 1) note(s, "no bodies");
  for (int i = 0; i < s->count; i++) out[i] = -sin(s->angle[i]);
}

#define STEPPER(k)                                                                  \
  static void step##k(Simulation *s) {                                              \
    if (s->room##k < s->count) {                                                    \
      s->buffer##k = realloc(s->buffer##k, s->count * sizeof(double));              \
      s->room##k = s->count;                                                        \
      if (!s->buffer##k) note(s, "out of memory");                                  \
    }                                                                               \
    torques(s, s->buffer##k);                                                       \
    for (int i = 0; i < s->count; i++) s->angle[i] += 1e-3 * k * s->buffer##k[i];   \
  }
EACH(STEPPER)

#define NAME(k) step##k,
static void (*const steppers[])(Simulation *) = {EACH(NAME)};
int chosen = 7;

static double f(const double *x) {
  Simulation *s = calloc(1, sizeof *s);
  s->count = 2, s->step = steppers[chosen];
  s->angle = malloc(2 * sizeof(double));
  s->angle[0] = x[0], s->angle[1] = x[1];
  for (int t = 0; t < 10; t++) s->step(s);
  double result = s->angle[0] * s->angle[1];
  for (size_t i = 0; i < sizeof owned / sizeof *owned; i++) free(*(double **)((char *)s + owned[i]));
  free(s->angle), free(s);
  return result;
}
CASE(f, 0.5, 1.5)
