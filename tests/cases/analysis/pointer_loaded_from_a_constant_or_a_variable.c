// One load takes a pointer from a constant struct in some steps, and a pointer to active data in others. A tiny budget
// makes the loop run again from snapshots.
// run: clang-22 $AD $INC $O -g $F -lm -o $T/a && $T/a && ADJOIN_TAPE_BUDGET=1 $T/a
#include "case.h"

typedef struct {
  const double *rate;
} Material;

static const double usual = 0.2;
static const Material standard = {&usual};
static volatile int period = 3, steps = 200;

static double f(const double *x) {
  double u = x[1], rates[] = {x[0], 2 * x[0]};
  Material fitted[] = {{&rates[0]}, {&rates[1]}};
  for (int step = 0, count = steps, every = period; step < count; step++) {
    const Material *material = step % every ? &fitted[step % 2] : &standard;
    u += 0.01 * *material->rate * sin(u);
  }
  return u;
}
CASE(f, 0.3, 0.5)
