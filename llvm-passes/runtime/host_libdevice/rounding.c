// libdevice's arithmetic and conversions that name their rounding, for the CPU executor.
#include <fenv.h>
#include <math.h>
#include <stdint.h>

// The operands and the result are volatile, so the work stays between the two changes of mode.
#define IN_MODE(To, name, parameters, mode, work)                                                                      \
  To __nv_##name parameters {                                                                                          \
    fesetround(mode);                                                                                                  \
    volatile To result = work;                                                                                         \
    fesetround(FE_TONEAREST);                                                                                          \
    return result;                                                                                                     \
  }
#define ROUNDED(To, name, parameters, work)                                                                            \
  IN_MODE(To, name##_rn, parameters, FE_TONEAREST, work) IN_MODE(To, name##_rz, parameters, FE_TOWARDZERO, work)       \
  IN_MODE(To, name##_ru, parameters, FE_UPWARD, work) IN_MODE(To, name##_rd, parameters, FE_DOWNWARD, work)

// A GPU saturates, and makes 0 of NaN.
#define WHOLE(T, f, name, Whole, least, most)                                                                          \
  static Whole T##_to_##name(T x) { return x != x ? 0 : x <= (T)least ? least : x >= (T)most ? most : (Whole)x; }      \
  ROUNDED(Whole, T##2##name, (volatile T x), T##_to_##name(rint##f(x)))                                                \
  ROUNDED(T, name##2##T, (volatile Whole x), x)

#define ARITHMETIC(T, f, letter)                                                                                       \
  ROUNDED(T, letter##add, (volatile T x, volatile T y), x + y)                                                         \
  ROUNDED(T, letter##sub, (volatile T x, volatile T y), x - y)                                                         \
  ROUNDED(T, letter##mul, (volatile T x, volatile T y), x * y)                                                         \
  ROUNDED(T, letter##div, (volatile T x, volatile T y), x / y)                                                         \
  ROUNDED(T, letter##rcp, (volatile T x), 1 / x)                                                                       \
  ROUNDED(T, letter##sqrt, (volatile T x), sqrt##f(x))                                                                 \
  ROUNDED(T, fma##f, (volatile T x, volatile T y, volatile T z), fma##f(x, y, z))                                      \
  WHOLE(T, f, int, int32_t, INT32_MIN, INT32_MAX)                                                                      \
  WHOLE(T, f, uint, uint32_t, 0, UINT32_MAX)                                                                           \
  WHOLE(T, f, ll, int64_t, INT64_MIN, INT64_MAX)                                                                       \
  WHOLE(T, f, ull, uint64_t, 0, UINT64_MAX)

ARITHMETIC(float, f, f)
ARITHMETIC(double, , d)
ROUNDED(float, fmaf_ieee, (volatile float x, volatile float y, volatile float z), fmaf(x, y, z))
ROUNDED(float, double2float, (volatile double x), x)

// The code generator calls these, and an older libgcc has neither. A bfloat comes back in the low bits of a register.
float __truncsfbf2(float x) {
  uint32_t bits = __builtin_bit_cast(uint32_t, x);
  return __builtin_bit_cast(float, x != x ? 0x7fffu : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

// An odd last bit stands for what was cut off, so the second rounding is right.
float __truncdfbf2(double x) {
  float cut = __nv_double2float_rz(x);
  return __truncsfbf2(__builtin_bit_cast(float, __builtin_bit_cast(uint32_t, cut) | (cut != x)));
}
