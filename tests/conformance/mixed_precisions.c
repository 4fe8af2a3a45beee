// One union holds half, single, double and extended precision in turn.
#define TOLERANCE 3e-2
#define STEP 0.125
#include "case.h"

typedef struct { int kind; union { _Float16 half; float single; double twice; long double extended; }; } Number;
static volatile int count = 8;

__attribute__((noinline)) static Number narrow(int kind, long double value) {
  Number number = {kind};
  if (kind == 0) number.half = (_Float16)(float)value;
  else if (kind == 1) number.single = value;
  else if (kind == 2) number.twice = value;
  else number.extended = value;
  return number;
}

static double f(const double *x) {
  Number numbers[8];
  for (int i = 0; i < count; i++) numbers[i] = narrow(i % 4, x[i % 3] * (long double)x[(i + 1) % 3]);
  long double sum = 0;
  for (Number *n = numbers; n < numbers + count; n++)
    sum += n->kind == 0 ? (float)(n->half * n->half) : n->kind == 1 ? sinf(n->single) : n->kind == 2 ? n->twice : expl(n->extended);
  return sum;
}
CASE(f, 0.5, 1.25, 0.75)
