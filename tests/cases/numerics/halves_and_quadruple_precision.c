// Conversions to half precision in each direction, and functions of __float128.
// run: clang-22 $AD $O -mf16c $F -lm -o $T/a && $T/a
#include <adjoin.h>
#include <immintrin.h>
#include <math.h>
#include <stdio.h>

#define ROUNDED(mode) _mm_cvtph_ps(_mm_cvtps_ph(x, mode))

static void halves(const float *given, float *y) {
  __m128 x = _mm_loadu_ps(given);
  _mm_storeu_ps(y, ROUNDED(_MM_FROUND_TO_NEAREST_INT)), _mm_storeu_ps(y + 4, ROUNDED(_MM_FROUND_TO_NEG_INF));
  _mm_storeu_ps(y + 8, ROUNDED(_MM_FROUND_TO_POS_INF)), _mm_storeu_ps(y + 12, ROUNDED(_MM_FROUND_TO_ZERO));
}

static double quadruple(double given) {
  __float128 x = given;
  // The slope of log gamma at 1 is minus Euler's constant, whose digits past a long double's are left over.
  return 1e22Q * (__builtin_lgammaf128(x) + 0.5772156649015328606065Q * x) + __builtin_sinf128(x) * __builtin_expf128(x);
}

int main(void) {
  float x[] = {1.0007f, -3.3331f, 1e-7f, -1e-9f}, along[] = {1, 2, 3, 4}, expected[16], y[16], dy[16];
  halves(x, expected);
  __adjoin_fwddiff(halves, x, along, y, dy);
  for (int i = 0; i < 16; i++)
    if (y[i] != expected[i] || dy[i] != along[i % 4])
      return printf("wrong: half %d is %g, not %g, with tangent %g\n", i, y[i], expected[i], dy[i]), 1;
  double slope = __adjoin_autodiff(quadruple, 1.0), right = exp(1) * (sin(1) + cos(1)) - 0.120900824024;
  if (!(fabs(slope - right) < 1e-9)) return printf("wrong: the slope is %.12g, not %.12g\n", slope, right), 1;
  return puts("right"), 0;
}
