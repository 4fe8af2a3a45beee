// An inactive function only swaps two pointers to active arrays.
#include "case.h"

typedef struct { double *now, *next; } Levels;
int steps = 3;

__attribute__((annotate("adjoin_inactive"))) static void swap(Levels *levels) {
  *levels = (Levels){levels->next, levels->now};
}

static double f(const double *x) {
  double a[2] = {x[0], x[1]}, b[2];
  Levels levels = {a, b};
  for (int step = 0; step < steps; step++) {
    levels.next[0] = levels.now[0] * levels.now[1], levels.next[1] = sin(levels.now[0]);
    swap(&levels);
  }
  return levels.now[0] + levels.now[1];
}
CASE(f, 0.7, 1.3)
