// A solver's struct holds its arrays and their plans. Its shadow is made in the same way, and may not share the plans.
// run: clang-22 $AD $INC $O -g $F -lfftw3 -lm -o $T/a && $T/a
// run: clang-22 $AD $INC $O -g $F -DSHARES_PLANS -lfftw3 -lm -o $T/a && $T/a 2>&1 | grep 'a shadow of its own'
#include <fftw3.h>
#include "case.h"

enum { N = 16 };

typedef struct {
  double *u;
  fftw_complex *modes;
  fftw_plan there, back;
} Solver;

static Solver made(void) {
  Solver s = {fftw_alloc_real(N), fftw_alloc_complex(N / 2 + 1)};
  s.there = fftw_plan_dft_r2c_1d(N, s.u, s.modes, FFTW_ESTIMATE), s.back = fftw_plan_dft_c2r_1d(N, s.modes, s.u, FFTW_ESTIMATE);
  memset(s.u, 0, N * sizeof *s.u), memset(s.modes, 0, (N / 2 + 1) * sizeof *s.modes);
  return s;
}

static double evolve(Solver *s, const double *x) {
  for (int i = 0; i < N; i++) s->u[i] = sin(x[0] * i);
  for (int step = 0; step < 5; step++) {
    fftw_execute(s->there);
    for (int k = 0; k <= N / 2; k++) s->modes[k][0] *= exp(-x[1] * k) / N, s->modes[k][1] *= exp(-x[1] * k) / N;
    fftw_execute(s->back);
    for (int i = 0; i < N; i++) s->u[i] += 0.1 * s->u[i] * s->u[i];
  }
  return s->u[3];
}

static double f(const double *x) {
  Solver s = made();
  return evolve(&s, x);
}

static void gradient(const double *x, double *dx) {
  Solver s = made(), shadow = made();
#ifdef SHARES_PLANS
  shadow.there = s.there, shadow.back = s.back;
#endif
  __enzyme_autodiff((void *)evolve, &s, &shadow, x, dx);
}
CASE_WITH(f, gradient, 0.7, 0.05)
