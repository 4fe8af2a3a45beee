// A union that the optimiser keeps as two 32-bit halves, and joins again with masks.
#include "case.h"

typedef struct {
  int is_real;
  union { int whole; double real; } as;
} Cell;

static volatile int rounds = 5;

static double value_of(const Cell *cell) { return cell->is_real ? cell->as.real : 0.125 * (cell->as.whole & 7); }

static double f(const double *x) {
  int n = rounds;
  Cell cell = {0, {.whole = n}};
  for (int t = 0; t < n; t++) cell = (Cell){1, {.real = 0.5 * (value_of(&cell) + x[0]) * x[1]}};
  return exp(-value_of(&cell));
}
CASE(f, 0.4, 1.3)
