// A file of cases is compiled twice, with and without -fopenmp, and linked with compare.c.
//
// A case reads the `n` inputs in `x`, may change the `n` numbers in `y`, and returns a result. All are active.
#pragma once
#include <adjoin.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#ifdef _OPENMP
#include <omp.h>
enum { IS_PARALLEL = 1 };
#else
enum { IS_PARALLEL = 0 };
static inline int omp_get_thread_num(void) { return 0; }
static inline int omp_get_num_threads(void) { return 1; }
static inline int omp_get_max_threads(void) { return 1; }
#endif

typedef struct Case {
  const char *name;
  double (*value)(int n, const double *x, double *y);
  void (*gradient)(int n, const double *x, double *dx, double *y, double *dy);
  double (*tangent)(int n, const double *x, double *dx, double *y, double *dy);
} Case;

#ifdef __cplusplus
extern "C"
#endif
void add_case(int is_parallel, Case added);

#define CASE(name)                                                                                                     \
  static double name(int n, const double *x, double *y);                                                               \
  static void name##_gradient(int n, const double *x, double *dx, double *y, double *dy) {                             \
    __adjoin_autodiff((void *)name, n, adjoin_dup, x, dx, adjoin_dup, y, dy);                                          \
  }                                                                                                                    \
  static double name##_tangent(int n, const double *x, double *dx, double *y, double *dy) {                            \
    return __adjoin_fwddiff((void *)name, n, adjoin_dup, x, dx, adjoin_dup, y, dy);                                    \
  }                                                                                                                    \
  __attribute__((constructor)) static void name##_add(void) {                                                          \
    Case added = {#name, name, name##_gradient, name##_tangent};                                                       \
    add_case(IS_PARALLEL, added);                                                                                      \
  }                                                                                                                    \
  static double name(int n, const double *x, double *y)
