// Forward mode lends its tape to an inner gradient, so each thread must lend its own.
// run: clang-22 $AD $O -g -fopenmp $F -lm -o $T/a && OMP_NUM_THREADS=4 KMP_BLOCKTIME=0 $T/a
#include <adjoin.h>
#include <math.h>

int steps = 300;

static double orbit(double x) {
  for (int i = 0; i < steps; i++) x = sin(x);
  return x;
}

static double slopes(double scale) {
  double sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < 2000; i++) sum += __adjoin_autodiff((void *)orbit, scale * (1 + i) / 2000);
  return sum;
}

int main(void) {
  double expected = (slopes(0.7 + 1e-6) - slopes(0.7 - 1e-6)) / 2e-6;
  return !(fabs(__adjoin_fwddiff((void *)slopes, 0.7, 1.0) - expected) < 1e-6 * fabs(expected));
}
