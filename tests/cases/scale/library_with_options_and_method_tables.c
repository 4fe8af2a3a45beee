// A library keeps its options, a seed and a table of methods without `const` beside its state. An option that is off
// would hand the state to code with no body, and the run keeps to the budget although it draws random numbers.
// run: clang-22 $AD $INC -O2 -flto -c $F -o $T/a.o && clang-22 $LTO -O2 $T/a.o -lm -o $T/a && $T/a
// levels: once
#include "scale/parts/rod.h"

typedef struct Model Model;
typedef struct {
  void (*step)(Model *);
  double (*measure)(const Model *);
} Methods;

struct Model {
  int verbose, exports, order, noisy;
  unsigned seed;
  Methods *methods;
  double *u, conductivity;
};

void export_to_viewer(const double *) __attribute__((weak));

static void step(Model *m) { advance(m->u, m->conductivity); }
static double measure(const Model *m) { return energy(m->u); }
static Methods methods = {step, measure};

__attribute__((noinline)) void set_defaults(Model *m) {
  m->verbose = 0, m->exports = 0, m->order = 2, m->noisy = 1;
  m->seed = 1, m->methods = &methods;
}

// Enough code for the options to be worth deciding.
#define TEN(x) x x x x x x x x x x
__attribute__((noinline)) void report(Model *m) {
  int frames = 0;
  if (m->exports) frames = m->order;
  for (int k = 0; k < frames; k++) { TEN(TEN(TEN(m->u[k] = sin(m->u[k + 1]) * m->conductivity; export_to_viewer(m->u);))) }
}

static double f(const double *x) {
  Model *m = malloc(sizeof *m);
  set_defaults(m);
  m->u = malloc(CELLS * sizeof *m->u), m->conductivity = x[0];
  start(m->u, x[1]);
  for (int k = 0; k < STEPS; k++) {
    m->methods->step(m), report(m);
    if (m->noisy) m->u[500] *= 1 + 1e-5 * (rand_r(&m->seed) % 3);
  }
  double result = m->methods->measure(m);
  free(m->u), free(m);
  return result;
}
BOUNDED(f, 0.3, 0.5)
