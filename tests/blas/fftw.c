// Each family of FFTW's transforms, with plans that are made inside the function and before it.
#include <fftw3.h>
#include <string.h>

enum { HALF = 96, SIZE = 2 * HALF, ROUTINE_COUNT = 12 };

typedef struct {
  int routine, n, kind;
} Case;

static double *signal, *filtered;
static fftw_complex *spectrum;
static fftw_plan there, back, spare;

static void routine(const Case *c, double *v) {
  double *out = v + HALF;
  fftw_complex *z = (fftw_complex *)v, *w = (fftw_complex *)out;
  int n = c->n, sign = c->kind % 2 ? FFTW_FORWARD : FFTW_BACKWARD, flags = FFTW_ESTIMATE | (c->kind % 3 ? 0 : FFTW_UNALIGNED);
  fftw_plan plan = NULL;
  switch (c->routine) {
  case 0: plan = fftw_plan_dft_1d(n, z, w, sign, flags); break;
  case 1: plan = fftw_plan_dft_3d(2, n, 3, z, z, sign, flags); break;
  case 2: plan = fftw_plan_dft_r2c_2d(3, n, v, w, flags); break;
  case 3: plan = fftw_plan_dft_r2c_2d(2, n, v, z, flags); break;
  case 4: plan = fftw_plan_dft_c2r_2d(4, n, z, out, flags); break;
  case 5: plan = fftw_plan_r2r_1d(n + 1, v, out, c->kind, flags); break;
  case 6: plan = fftw_plan_r2r_2d(n + 1, 3, v, v, c->kind, (c->kind + 4) % 11, flags); break;
  case 7: plan = fftw_plan_many_dft(1, &n, 3, z, NULL, 3, 1, w, NULL, 1, n + 1, sign, flags); break;
  case 8: plan = fftw_plan_many_dft_r2c(1, &n, 3, v, NULL, 3, 1, w, NULL, 1, n, flags); break;
  case 9: fftw_execute_dft(spare, z, w); break;
  case 10: fftw_execute_dft_r2c(there, v, w), fftw_execute_dft_c2r(back, w, v); break;
  case 11:
    memcpy(signal, v, 8 * sizeof *v), fftw_execute(there);
    for (int k = 0; k <= 4; k++) spectrum[k][0] *= out[k], spectrum[k][1] *= out[k];
    fftw_execute(back), memcpy(v, filtered, 8 * sizeof *v);
  }
  if (plan) fftw_execute(plan), fftw_destroy_plan(plan);
  // A transform to reals may destroy its input.
  if (c->routine == 4 || c->routine == 10) memset(c->routine == 4 ? v : out, 0, HALF * sizeof *v);
}

#include "differences.h"

int main(void) {
  signal = fftw_alloc_real(8), filtered = fftw_alloc_real(8), spectrum = fftw_alloc_complex(16);
  int flags = FFTW_MEASURE | FFTW_UNALIGNED, wrong = 0;
  there = fftw_plan_dft_r2c_1d(8, signal, spectrum, flags), back = fftw_plan_dft_c2r_1d(8, spectrum, filtered, flags);
  spare = fftw_plan_dft_1d(6, spectrum, spectrum + 8, FFTW_BACKWARD, flags);
  double at[SIZE];
  EACH(i) at[i] = sin(i * i + 1);
  for (int which = 0; which < ROUTINE_COUNT; which++)
    for (int n = 1; n <= 6; n++)
      for (int kind = FFTW_R2HC; kind <= FFTW_RODFT11; kind++)
        if (!is_right((Case){which, n, kind}, at)) printf("wrong: routine %d, length %d, kind %d\n", which, n, kind), wrong++;
  printf("%d routines, %d wrong\n", ROUTINE_COUNT, wrong);
}
