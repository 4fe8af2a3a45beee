// The optimiser folds an offset into the mask that rounds an address down to its slab.
#include <stdint.h>
#include <stdlib.h>
#include "case.h"

typedef struct {
  double head[9], items[3];
} Slab;

static double f(const double *x) {
  Slab *slab = aligned_alloc(8192, 8192);
  for (int i = 0; i < 3; i++) {
    uintptr_t start = (uintptr_t)(slab->items + i) & -(uintptr_t)8192;
    ((volatile double *)(start + 8 * i) - i)[i] = x[i % 2] * x[0];
  }
  double sum = slab->head[0] + slab->head[1] * slab->head[2];
  free(slab);
  return sum;
}
CASE(f, 0.7, 1.3)
