// A buffer is rounded up to 256 bytes, to 65536, and to a size that is known only at run time.
#include <stdint.h>
#include "case.h"

volatile uintptr_t alignment = 512;
int count = 3;

__attribute__((noinline)) static double use(char *raw, double *aligned, const double *x) {
  for (int i = 0; i < count; i++) aligned[i] = x[0] * x[1] + i;
  double *same = (double *)(raw + ((char *)aligned - raw)), product = same[0] * same[1] * same[2];
  free(raw);
  return product;
}

static double f(const double *x) {
  char *a = malloc(300), *b = malloc(66000), *c = malloc(600);
  uintptr_t mask = alignment - 1;
  return use(a, (double *)(((uintptr_t)a + 255) & ~(uintptr_t)255), x) +
         use(b, (double *)(((uintptr_t)b + 65535) & ~(uintptr_t)65535), x) +
         use(c, (double *)(((uintptr_t)c + mask) & ~mask), x);
}
CASE(f, 0.7, 1.3)
