// libdevice's casts, tests and functions with several results, in operations that have rules.
#include <stdint.h>

#define MODEL(name) __attribute__((always_inline)) __adjoin_device_nv_##name
#define BITS(To, x) __builtin_bit_cast(To, x)
#define CAST(name, To, From)                                                                                           \
  To MODEL(name)(From x) { return BITS(To, x); }

CAST(float_as_int, int32_t, float)
CAST(float_as_uint, uint32_t, float)
CAST(int_as_float, float, int32_t)
CAST(uint_as_float, float, uint32_t)
CAST(double_as_longlong, int64_t, double)
CAST(longlong_as_double, double, int64_t)

uint32_t MODEL(double2loint)(double x) { return BITS(uint64_t, x); }
uint32_t MODEL(double2hiint)(double x) { return BITS(uint64_t, x) >> 32; }
double MODEL(hiloint2double)(uint32_t high, uint32_t low) { return BITS(double, (uint64_t)high << 32 | low); }
float MODEL(half2float)(uint16_t x) { return BITS(_Float16, x); }
uint16_t MODEL(float2half_rn)(float x) { return BITS(uint16_t, (_Float16)x); }
float MODEL(saturatef)(float x) { return __builtin_fminf(__builtin_fmaxf(x, 0), 1); }

#define TESTS(T, suffix, finite)                                                                                       \
  int MODEL(isnan##suffix)(T x) { return __builtin_isnan(x); }                                                         \
  int MODEL(isinf##suffix)(T x) { return __builtin_isinf(x); }                                                         \
  int MODEL(signbit##suffix)(T x) { return __builtin_signbit(x) != 0; }                                                \
  int MODEL(finite)(T x) { return __builtin_isfinite(x); }

TESTS(float, f, finitef)
TESTS(double, d, isfinited)

#define EXTREMA(T, prefix)                                                                                             \
  T MODEL(prefix##min)(T x, T y) { return x < y ? x : y; }                                                             \
  T MODEL(prefix##max)(T x, T y) { return x < y ? y : x; }

EXTREMA(int32_t, )
EXTREMA(uint32_t, u)
EXTREMA(int64_t, ll)
EXTREMA(uint64_t, ull)

// Behind three underscores, the rules know libm's names. See src/device/math.rs.
#define COMPOUND(T, f)                                                                                                 \
  T ___sin##f(T), ___cos##f(T), ___hypot##f(T, T), ___remainder##f(T, T), ___fmod##f(T, T);                            \
  T __nv_sinpi##f(T), __nv_cospi##f(T);                                                                                \
  void MODEL(sincos##f)(T x, T *sine, T *cosine) { *sine = ___sin##f(x), *cosine = ___cos##f(x); }                     \
  void MODEL(sincospi##f)(T x, T *sine, T *cosine) { *sine = __nv_sinpi##f(x), *cosine = __nv_cospi##f(x); }           \
  T MODEL(frexp##f)(T x, int *exponent) { return __builtin_frexp##f(x, exponent); }                                    \
                                                                                                                       \
  T MODEL(modf##f)(T x, T *whole) {                                                                                    \
    *whole = __builtin_trunc##f(x);                                                                                    \
    return __builtin_isinf(x) ? __builtin_copysign##f(0, x) : x - *whole;                                              \
  }                                                                                                                    \
                                                                                                                       \
  /* The quotient's three low bits are all that is promised. */                                                       \
  T MODEL(remquo##f)(T x, T y, int *quotient) {                                                                        \
    T rest = ___remainder##f(x, y), low = __builtin_rint##f((___fmod##f(x, 8 * y) - rest) / y);                        \
    *quotient = __builtin_isfinite(low) ? (int)low % 8 : 0;                                                            \
    return rest;                                                                                                       \
  }                                                                                                                    \
                                                                                                                       \
  T MODEL(norm##f)(int count, const T *x) {                                                                            \
    T length = 0;                                                                                                      \
    _Pragma("nounroll") for (int i = 0; i < count; i++) length = ___hypot##f(length, x[i]);                            \
    return length;                                                                                                     \
  }                                                                                                                    \
  T MODEL(rnorm##f)(int count, const T *x) { return 1 / __adjoin_device_nv_norm##f(count, x); }

COMPOUND(float, f)
COMPOUND(double, )

float __sinf(float), __cosf(float);
void MODEL(fast_sincosf)(float x, float *sine, float *cosine) { *sine = __sinf(x), *cosine = __cosf(x); }
float MODEL(fast_fdividef)(float x, float y) { return x / y; }
