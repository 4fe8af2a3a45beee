// Stencils with special cases at their ends.
#include "compare.h"

#define STENCIL(name, loop, value)                                    \
  static double name(int n, const double *u) {                        \
    double *next = calloc(LONGEST, sizeof(double)), total = 0;        \
    loop next[i] = value;                                             \
    for (int i = 0; i < n; i++) total += (i + 1) * next[i] * next[i]; \
    free(next);                                                       \
    return total;                                                     \
  }
#define UP for (int i = 0; i < n; i++)

STENCIL(periodic, UP, u[i ? i - 1 : n - 1] * u[i + 1 < n ? i + 1 : 0] - u[i])
STENCIL(remainders, UP, u[(i + n - 1) % n] * u[(i + 1) % n] + u[(i + n + 2) % n] * u[(i + n - 2) % n])
STENCIL(walls, UP, (i > 1 ? u[i - 2] : 0.5) * (i >= n - 2 ? u[0] : u[i + 2]))
STENCIL(descending, for (int i = n - 1; i >= 0; i--), (i == 0 ? 2 : u[i - 1]) * (i != n - 1 ? u[i + 1] : 3))
STENCIL(unsigned_index, for (unsigned i = 0; i < (unsigned)n; i++), (i < 1 ? 1 : u[i - 1]) * u[i + 1 == n ? 0 : i + 1])
STENCIL(wrapping_index, for (unsigned i = 0; i < (unsigned)n; i++), i + 1 < n ? u[(i - 20) % 32] * u[i + 1] : u[i])
STENCIL(early_exit, for (int i = 0; i < n && u[i] < 0.99; i++), i == n - 1 ? u[0] : u[i] * u[i + 1])
STENCIL(carried_loads, for (int i = 1; i < n - 1; i++), u[i - 1] * u[i] * u[i + 1])

// Each iteration reads what the one before wrote.
static double in_place(int n, const double *x) {
  double u[LONGEST];
  memcpy(u, x, sizeof u);
  for (int i = 0; i < n; i++) u[i] = u[i] * u[i + 1 < n ? i + 1 : 0] + 0.5 * u[i ? i - 1 : n - 1];
  return u[0] + u[n / 2] * u[n - 1];
}

int main(void) {
  COMPARE(periodic, 0) COMPARE(remainders, 2) COMPARE(walls, 0) COMPARE(descending, 0) COMPARE(unsigned_index, 0)
  COMPARE(wrapping_index, 0) COMPARE(early_exit, 0) COMPARE(carried_loads, 0) COMPARE(in_place, 1)
  return failures;
}
