// Entry points that take a gradient and compare it with finite differences. Each is inlined where it is called, so its
// request names the caller's function.
#include "fortran_descriptor.h"

void __adjoin_autodiff_of_check(void *function, ...);
size_t __adjoin_compare(double (*value)(const double *, void *), void *context, size_t n, const double *x,
                        const double *gradient, int is_single);

static void *zeros(size_t count, size_t bytes) {
  void *memory = calloc(count + 1, bytes);
  if (!memory) stop("out of memory");
  return memory;
}

size_t MODEL(__adjoin_check)(double (*f)(const double *, void *), size_t n, const double *x, void *data) {
  double *gradient = zeros(n, sizeof *gradient);
  __adjoin_autodiff_of_check((void *)f, "adjoin_dup", x, gradient, "adjoin_const", data);
  size_t faults = __adjoin_compare(f, data, n, x, gradient, false);
  free(gradient);
  return faults;
}

// A descriptor of rank one.
typedef union {
  Descriptor head;
  char room[sizeof(Descriptor) + sizeof(Dimension)];
} Vector;

typedef struct {
  void *function;
  Vector argument;
} Callee;

#define FORTRAN_CHECK(kind, Real)                                                                              \
  static double value_##kind(const double *x, void *context) {                                                 \
    Callee *callee = context;                                                                                  \
    for (Index i = 0; i < callee->argument.head.dimension[0].extent; i++) ((Real *)callee->argument.head.base)[i] = x[i]; \
    return ((Real(*)(Descriptor *))callee->function)(&callee->argument.head);                                  \
  }                                                                                                            \
  int MODEL(f__adjoin_check_##kind##_)(void *f, const Vector *x) {                                             \
    size_t n = x->head.dimension[0].extent;                                                                    \
    Callee callee = {f, *x};                                                                                   \
    Real *slopes = (Real *)(callee.argument.head.base = zeros(n, sizeof(Real)));                               \
    __adjoin_autodiff_of_check(f, x, &callee.argument);                                                        \
    double *wide = zeros(2 * n, sizeof *wide);                                                                 \
    for (size_t i = 0; i < n; i++) wide[i] = ((Real *)x->head.base)[i], wide[n + i] = slopes[i];               \
    size_t faults = __adjoin_compare(value_##kind, &callee, n, wide, wide + n, sizeof(Real) == 4);             \
    free(slopes), free(wide);                                                                                  \
    return faults == 0;                                                                                        \
  }

FORTRAN_CHECK(real32, float)
FORTRAN_CHECK(real64, double)
