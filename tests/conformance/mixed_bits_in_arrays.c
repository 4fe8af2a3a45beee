// Keeps floats in arrays of integers, where they are sorted, scaled, blended and cut in halves.
#define _GNU_SOURCE
#include <stdint.h>
#include "case.h"

static volatile int count = 4;

static double f(const double *x) {
  int n = count;
  uint64_t keys[4];
  uint32_t high[4], low[4];
  mempcpy(mempcpy(keys, x, sizeof *x), x + 1, (n - 1) * sizeof *x);
  for (int i = 0; i < n; i++)
    for (int j = i + 1; j < n; j++) {
      uint64_t a = keys[i], b = keys[j];
      keys[i] = a < b ? a : b, keys[j] = a < b ? b : a;
    }
  for (int i = 0; i < n; i++) keys[i] += (uint64_t)i << 52;
  keys[0] ^= (keys[0] ^ keys[2]) & -(uint64_t)(count > 3);
  for (int i = 0; i < n; i++) high[i] = keys[i] >> 32, low[i] = keys[i];
  double sum = 0;
  for (int i = 0; i < n; i++) {
    union { uint64_t bits; double number; } word = {(uint64_t)high[i] << 32 | low[i]};
    sum += sin(word.number + i);
  }
  return sum;
}
CASE(f, 0.5, 1.2, 0.7, 0.2)
