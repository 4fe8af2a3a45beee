#pragma once

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define M_2_SQRTPI 1.12837916709551257390
#define isnan __builtin_isnan
#define isinf __builtin_isinf_sign
#define isfinite __builtin_isfinite
#define signbit __builtin_signbit

#define DECLARE_MATH(R, S)                                                                                             \
  R asinh##S(R), cos##S(R), cosh##S(R), erfc##S(R), exp##S(R), fabs##S(R), floor##S(R), lgamma##S(R), log##S(R),       \
      log1p##S(R), rint##S(R), sin##S(R), sinh##S(R), sqrt##S(R), tan##S(R), tgamma##S(R), trunc##S(R);                \
  R atan2##S(R, R), copysign##S(R, R), fmax##S(R, R), fmin##S(R, R), fmod##S(R, R), hypot##S(R, R), pow##S(R, R),      \
      remainder##S(R, R), scalbn##S(R, int), jn##S(int, R), yn##S(int, R);                                             \
  int ilogb##S(R);
DECLARE_MATH(float, f)
DECLARE_MATH(double, )
DECLARE_MATH(long double, l)

// Models are built without builtins, and these would stay calls.
#define fabsf __builtin_fabsf
#define fabs __builtin_fabs
#define fabsl __builtin_fabsl
