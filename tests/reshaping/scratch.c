// Sums over a work array that is made once. FUSES picks those in which it passes nothing between iterations.
#include "compare.h"

#define SUM(name, before, after)                                         \
  static double name(int n, const double *x) {                           \
    int m = n % 7 + 2;                                                   \
    size_t bytes = sizeof(double) * (m + 1);                             \
    double *work = malloc(bytes), total = 0;                             \
    for (int j = 0; j <= m; j++) work[j] = x[j] * x[j + 1];              \
    for (int i = 0; i < n; i++) {                                        \
      before;                                                            \
      for (int j = 0; j < m; j++) total += sin(work[j] * work[j + 1]);   \
    }                                                                    \
    after;                                                               \
    free(work);                                                          \
    return total;                                                        \
  }
#define EACH for (int j = 0; j < m; j++)

#ifdef FUSES
SUM(all_but_the_last, EACH work[j] = x[i] * x[j], )
SUM(cleared_and_added_to, memset(work, 0, bytes); EACH work[(i + j * j) % m] += x[i] * x[j], )
int main(void) {
  COMPARE(all_but_the_last, 0) COMPARE(cleared_and_added_to, 0)
  return failures;
}
#else
SUM(moving_part, work[i % m] = x[i] * x[0], )
SUM(shrinking_part, for (int j = 0; j < m - i; j++) work[j] = x[i] * x[j], )
SUM(sometimes_written, if (x[i] > 0) EACH work[j] = x[i] * x[j], )
SUM(added_to, EACH work[j] += x[i] * x[j], )
SUM(partly_cleared, memset(work, 0, bytes - 16); EACH work[j] += x[i] * x[j], )
SUM(read_afterwards, EACH work[j] = x[i] * x[j], total += work[0] > 0.1)
int main(void) {
  COMPARE(moving_part, 0) COMPARE(shrinking_part, 0) COMPARE(sometimes_written, 0) COMPARE(added_to, 0)
  COMPARE(partly_cleared, 0) COMPARE(read_afterwards, 0)
  return failures;
}
#endif
