// Loops over pairs that skip those beyond a cutoff, in several shapes.
#include "compare.h"

#define PAIRS(name, skip, work)                                                       \
  static double name(int n, const double *x) {                                        \
    double force[LONGEST] = {0}, energy = 0, largest = 0;                             \
    int found = 0;                                                                    \
    for (int i = 0; i < n; i++)                                                       \
      for (int j = 0, k = 3; j < n; j++, k += 2) {                                    \
        double a = x[i] - x[j], b = x[i] * x[j] - 0.01 * k, r = a * a + b * b;        \
        skip;                                                                         \
        double pull = exp(-r) * (1 + r) * a;                                          \
        energy += pull * b, force[j] -= pull * x[i];                                  \
        work;                                                                         \
      }                                                                               \
    for (int i = 0; i < n; i++) energy += force[i] * force[i];                        \
    return energy * (1 + 0.01 * found) + largest;                                     \
  }

PAIRS(one_test, if (r > 0.5) continue, )
PAIRS(none_within, if (r > -1) continue, )
PAIRS(all_within, if (r > 100) continue, )
PAIRS(two_tests, if (j % 3 == i % 3) continue; if (r > 0.7) continue, found++)
PAIRS(wrapped, if (a > 1) a = sin(a - 2); r += a * a; if (r > 0.9) continue, if (pull > largest) largest = pull)
PAIRS(skipped_pairs_count, energy += 0.1 * r; if (r > 0.5) continue, )
PAIRS(skipped_pairs_write, force[i] += 0.1 * r; if (r > 0.5) continue, )
PAIRS(work_moves_the_cutoff, if (r > 0.5 + 0.01 * force[j] + 0.001 * energy) continue, force[(j + 1) % n] += pull)
PAIRS(work_ends_the_loop, if (r > 0.5) continue, if (pull > 0.3) break)

static double far_apart(int n, const double *x) {
  double energy = 0;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double gap = x[0] * (i - j) + x[1], rise = x[1] * j - x[1] * i, r = gap * gap + rise * rise + x[2];
      if (r < 4) energy += exp(-r) * r * gap * x[2];
    }
  return energy * energy;
}

int main(void) {
  COMPARE(one_test, 0) COMPARE(none_within, 0) COMPARE(all_within, 0) COMPARE(two_tests, 0) COMPARE(wrapped, 0)
  COMPARE(skipped_pairs_count, 0) COMPARE(skipped_pairs_write, 0) COMPARE(work_moves_the_cutoff, 0) COMPARE(work_ends_the_loop, 0)
  volatile int n = 1000;
  double x[] = {1, 0.1, 0.2}, dx[3] = {0};
  __adjoin_autodiff((void *)far_apart, n, x, dx);
  printf("%zu", __adjoin_tape_peak());
  return failures;
}
