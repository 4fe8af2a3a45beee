// In an aligned block, an element's address is the block's with the index in its low bits.
#include <stdint.h>
#include "case.h"

volatile int which = 600;

static double f(const double *x) {
  double *block = aligned_alloc(8192, 8192);
  block[0] = 1, block[600] = x[0] * x[1], block[1000] = sin(x[0]);
  double result = *(double *)((uintptr_t)block | 8 * which) * *(double *)((uintptr_t)block | 8000);
  free(block);
  return result;
}
CASE(f, 0.7, 1.3)
