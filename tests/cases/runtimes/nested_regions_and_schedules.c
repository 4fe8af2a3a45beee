// Regions inside regions, and loops whose results depend on which thread gets which iteration.
// run: clang-22 $AD $O -fopenmp $F -lm -o $T/a && OMP_MAX_ACTIVE_LEVELS=3 OMP_DYNAMIC=false KMP_BLOCKTIME=0 $T/a
#include <omp.h>

#include "parts/differences.h"

// The inner threads swap values across barriers, in an array of their outer thread's.
static double swapping(const double *x) {
  double u[N], total = 0;
  memcpy(u, x, sizeof u);
  for (int step = 0; step < 4; step++)
#pragma omp parallel num_threads(2)
  {
    int first = 3 * omp_get_thread_num();
    double row[3];
#pragma omp parallel num_threads(3)
    {
      int own = omp_get_thread_num();
      row[own] = sin(u[first + own]) * omp_get_num_threads() + x[0];
#pragma omp barrier
      double next = row[(own + 1) % 3];
#pragma omp barrier
      if (own != 1) row[own] = next * next / 9;
#pragma omp barrier
      u[first + own] = row[2 - own] * cos(next) + omp_get_ancestor_thread_num(1);
    }
  }
  for (int i = 0; i < N; i++) total += u[i] * u[i] * (i + 1);
  return total;
}

static double three_levels(const double *x) {
  double total = 0, product = 1;
#pragma omp parallel num_threads(2) reduction(+ : total)
#pragma omp parallel num_threads(2) reduction(+ : total)
  {
#pragma omp parallel for num_threads(2) schedule(dynamic) reduction(+ : total)
    for (int i = 0; i < N; i++) total += x[i] * x[(i + omp_get_ancestor_thread_num(2)) % N] * omp_get_num_threads();
    for (int i = 0; i < 100; i++)
#pragma omp critical
      product *= 1 + x[i % N] / 100;
  }
  return total * product;
}

// The first inner thread spins until the second has done its work.
static double handed_over(const double *x) {
  double parts[2];
#pragma omp parallel num_threads(2)
  {
    int outer = omp_get_thread_num(), is_ready = 0;
    double made = 0;
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num()) {
      made = x[outer] * x[3];
#pragma omp atomic write seq_cst
      is_ready = 1;
    } else {
      for (int seen = 0; !seen;)
#pragma omp atomic read seq_cst
        seen = is_ready;
      parts[outer] = sin(made) * x[4];
    }
  }
  return parts[0] * parts[1];
}

// The schedule changes while the loop runs, so a replay cannot ask for it again.
static double scheduled(const double *x) {
  double u[12], total = 0;
  for (int i = 0; i < 12; i++) u[i] = x[i % N];
  for (int step = 0; step < 8; step++) {
    omp_set_schedule(omp_sched_static, step % 4);
#pragma omp parallel for num_threads(2) schedule(runtime)
    for (int i = 0; i < 12; i++) u[i] = sin(u[i]) + x[omp_get_thread_num()];
  }
  for (int i = 0; i < 12; i++) total += u[i] * (i + 1);
  return total;
}

int main(void) {
  CHECK(swapping) CHECK(three_levels) CHECK(handed_over) CHECK(scheduled)
  return failures;
}
