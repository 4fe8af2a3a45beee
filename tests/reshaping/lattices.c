// Loops that replace an element by a function of it and of those that they have yet to replace, or have just replaced.
#include "compare.h"

#define LATTICE(name, loop, update)                       \
  static double name(int n, const double *x) {            \
    double *v = malloc(LONGEST * sizeof *v), total = 0;   \
    memcpy(v, x, LONGEST * sizeof *v);                    \
    for (int left = n; left > n / 2; left--)              \
      loop update;                                        \
    for (int i = 0; i < n; i++) total += (i + 1) * v[i];  \
    free(v);                                              \
    return total;                                         \
  }

#define UP(margin) for (int i = 0; i < left - margin; i++)
#define DOWN(margin) for (int i = left - 1; i >= margin; i--)

LATTICE(american, UP(1), v[i] = fmax(x[0] * v[i + 1] + (1 - x[0]) * v[i], 0.3 * x[i]))
LATTICE(trinomial, UP(2), v[i] = 0.3 * v[i] * v[i + 2] + 0.5 * v[i + 1])
LATTICE(downwards, DOWN(1), v[i] = 0.5 * (v[i] + v[i - 1] * v[i]))
LATTICE(shifted, UP(2), v[i] = 0.5 * v[i + 1] * v[i + 2])
LATTICE(sweeping, UP(2), v[i + 1] = 0.4 * (v[i] + v[i + 1] * v[i + 2]))
LATTICE(running, DOWN(1), v[i - 1] = 0.5 * (v[i] + v[i - 1] * v[i]))
LATTICE(twice, UP(1), (v[i] = 0.5 * v[i] * v[i + 1], v[i + 1] += 0.1 * v[i]))

int main(void) {
  COMPARE(american, 0) COMPARE(trinomial, 0) COMPARE(downwards, 0) COMPARE(shifted, 0)
  COMPARE(sweeping, 0) COMPARE(running, 0) COMPARE(twice, 0)
  return failures;
}
