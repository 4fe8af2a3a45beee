// The threads of a region are put in order by locks, and by inactive functions that have no body here.
// run: clang-22 $AD $O -fopenmp $F parts/waiting.c -lm -o $T/a && OMP_DYNAMIC=false KMP_BLOCKTIME=0 $T/a
#include <omp.h>

#include "parts/differences.h"

void meet(void), take(void), give(void);

static double across_barriers(const double *x) {
  double u[3] = {x[0], x[1], x[2]};
  for (int step = 0; step < 6; step++)
#pragma omp parallel num_threads(3)
  {
    int own = omp_get_thread_num();
    u[own] = sin(u[own]) + x[3 + own];
    __adjoin_call_inactive((void *)meet);
    double next = u[(own + 1) % 3] * u[own];
    __adjoin_call_inactive((void *)meet);
    u[own] = next;
  }
  return u[0] + 2 * u[1] + 3 * u[2];
}

static double under_unseen_lock(const double *x) {
  double product = 1;
  for (int step = 0; step < 4; step++)
#pragma omp parallel for num_threads(3)
    for (int i = 0; i < 60; i++) {
      __adjoin_call_inactive((void *)take);
      product *= 1 + x[i % N] / 50;
      __adjoin_call_inactive((void *)give);
    }
  return product;
}

static double under_lock(const double *x) {
  double product = 1;
  omp_lock_t lock;
  omp_init_lock(&lock);
#pragma omp parallel for num_threads(3)
  for (int i = 0; i < 60; i++) {
    omp_set_lock(&lock);
    product *= 1 + x[i % N] / 20;
    omp_unset_lock(&lock);
  }
  omp_destroy_lock(&lock);
  return product;
}

int main(void) {
  CHECK(across_barriers) CHECK(under_unseen_lock) CHECK(under_lock)
  return failures;
}
