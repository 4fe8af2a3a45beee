// Compares the tuned gradient of `double f(int n, const double *x)` with that of the mode that stores everything.
#include <adjoin.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST = 41 };

static int failures;

static void compare(const char *name, int n, const double *tuned, const double *plain) {
  for (int i = 0; i <= LONGEST; i++)
    if (!(fabs(tuned[i] - plain[i]) <= 1e-10 * (1 + fabs(plain[i]))))
      failures++, printf("%s(%d): entry %d is %.17g, and not %.17g\n", name, n, i, tuned[i], plain[i]);
}

// The last entry of each array is the function's value.
#define COMPARE(f, shortest)                                                                                    \
  for (volatile int n = shortest; n <= LONGEST; n++) {                                                          \
    double x[LONGEST], tuned[LONGEST + 1] = {0}, plain[LONGEST + 1] = {0};                                      \
    for (int i = 0; i < LONGEST; i++) x[i] = sin(3.0 * i + n);                                                  \
    tuned[LONGEST] = __adjoin_autodiff((void *)f, adjoin_primal_return, n, x, tuned);                           \
    plain[LONGEST] = __adjoin_autodiff((void *)f, adjoin_primal_return, adjoin_store_everything, n, x, plain);  \
    compare(#f, n, tuned, plain);                                                                               \
  }
