// libdevice's special functions that libm lacks, for the CPU executor. They work in a wider type, and not for speed.
#include <math.h>

typedef long double wide;

#define PI 3.141592653589793238462643383279502884L
#define ROOT_PI 1.772453850905516027298167483341145183L
#define ROOT_TWO 1.414213562373095048801688724209698079L

static wide sine_of_half_turns(wide x) {
  x = remainderl(x, 2);
  return sinl(PI * (fabsl(x) > 0.5L ? copysignl(1, x) - x : x));
}

// By Newton's method on the logarithm, which is concave, so it converges from any start.
static wide inverse_tail(wide y) {
  if (y > 1) return -inverse_tail(2 - y);
  if (!(y > 0)) return y == 0 ? INFINITY : NAN;
  wide x = sqrtl(-logl(y));
  for (int step = 0; step < 12; step++) x += logl(erfcl(x) / y) * erfcl(x) * expl(x * x) * ROOT_PI / 2;
  return x;
}

static wide inverse_error(wide y) {
  wide x = copysignl(inverse_tail(1 - fabsl(y)), y);
  // A small `y` has lost digits in the difference.
  return fabsl(y) < 0.5L ? x - (erfl(x) - y) * expl(x * x) * ROOT_PI / 2 : x;
}

static wide scaled_tail(wide x) {
  if (!(x > 25)) return expl(x * x) * erfcl(x);
  wide sum = 1;
  for (int k = 12; k > 0; k--) sum = 1 - sum * (2 * k - 1) / (2 * x * x);
  return sum / (x * ROOT_PI);
}

static wide modified_bessel(int order, wide x) {
  wide term = order ? x / 2 : 1, sum = term;
  for (int k = 1; isfinite(sum) && fabsl(term) > 1e-21L * fabsl(sum); k++) sum += term *= x * x / 4 / k / (k + order);
  return sum;
}

static wide length(wide x, wide y, wide z, wide w) { return hypotl(hypotl(x, y), hypotl(z, w)); }

#define EACH_TYPE(T, f)                                                                                                \
  T __nv_rsqrt##f(T x) { return 1 / sqrtl(x); }                                                                        \
  T __nv_rcbrt##f(T x) { return 1 / cbrtl(x); }                                                                        \
  T __nv_powi##f(T x, int power) { return powl(x, power); }                                                            \
  T __nv_sinpi##f(T x) { return sine_of_half_turns(x); }                                                               \
  T __nv_cospi##f(T x) { return sine_of_half_turns(0.5L - fabsl(remainderl(x, 2))); }                                  \
  T __nv_normcdf##f(T x) { return erfcl(-x / ROOT_TWO) / 2; }                                                          \
  T __nv_normcdfinv##f(T y) { return -ROOT_TWO * inverse_tail(2.0L * y); }                                             \
  T __nv_erfinv##f(T y) { return inverse_error(y); }                                                                   \
  T __nv_erfcinv##f(T y) { return inverse_tail(y); }                                                                   \
  T __nv_erfcx##f(T x) { return scaled_tail(x); }                                                                      \
  T __nv_cyl_bessel_i0##f(T x) { return modified_bessel(0, x); }                                                       \
  T __nv_cyl_bessel_i1##f(T x) { return modified_bessel(1, x); }                                                       \
  T __nv_rhypot##f(T x, T y) { return 1 / hypotl(x, y); }                                                              \
  T __nv_norm3d##f(T x, T y, T z) { return length(x, y, z, 0); }                                                       \
  T __nv_rnorm3d##f(T x, T y, T z) { return 1 / length(x, y, z, 0); }                                                  \
  T __nv_norm4d##f(T x, T y, T z, T w) { return length(x, y, z, w); }                                                  \
  T __nv_rnorm4d##f(T x, T y, T z, T w) { return 1 / length(x, y, z, w); }

EACH_TYPE(float, f)
EACH_TYPE(double, )

float __nv_frsqrt_rn(float x) { return 1 / sqrtl(x); }
