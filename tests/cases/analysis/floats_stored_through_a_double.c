// Two floats are stored at once, as one double.
#include <adjoin.h>
#include <emmintrin.h>

static void squares(const float *p, float *out) {
  __m128 v = _mm_castpd_ps(_mm_load_sd((const double *)p));
  _mm_store_sd((double *)out, _mm_castps_pd(_mm_mul_ps(v, v)));
}

int main(void) {
  float p[] = {2, 3}, dp[] = {1, 1}, out[2], d_out[] = {1, 10};
  __adjoin_autodiff((void *)squares, p, dp, out, d_out);
  return dp[0] != 5 || dp[1] != 61;
}
