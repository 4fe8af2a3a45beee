// Generic vectors with shuffles, conversions and masks, beside SSE intrinsics on floats.
#define TOLERANCE 2e-3
#define STEP 1e-2
#include <immintrin.h>
#include "case.h"

typedef double Doubles __attribute__((vector_size(16)));
typedef long Mask __attribute__((vector_size(16)));

static double f(const double *x) {
  Doubles a = {x[0], x[1]}, b = __builtin_shufflevector(a, a * x[2], 3, 0);
  Mask less = a < b;
  Doubles least = (Doubles)(((Mask)a & less) | ((Mask)b & ~less));
  __m128 four = _mm_movelh_ps(_mm_cvtpd_ps(least), _mm_cvtpd_ps(b));
  four = _mm_xor_ps(_mm_sqrt_ps(four), _mm_set_ps(-0.0f, 0, 0, -0.0f));
  four = _mm_mul_ps(four, _mm_castsi128_ps(_mm_srli_si128(_mm_castps_si128(four), 4)));
  four = _mm_cvtsd_ss(_mm_max_ps(four, _mm_set1_ps(-5)), _mm_mul_sd(a, b));
  float out[4];
  _mm_storeu_ps(out, _mm_andnot_ps(_mm_set1_ps(-0.0f), four));
  return out[0] + 2 * out[1] + 3 * out[2] + _mm_cvtsd_f64(_mm_cvtss_sd(a, four));
}
CASE(f, 0.5, 1.2, 0.7)
