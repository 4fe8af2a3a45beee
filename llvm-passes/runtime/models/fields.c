// Gives one signature to each kind of function whose Jacobian the runtime takes. See `Field` in ../sparse.h.
#include "model.h"

void __adjoin_autodiff_of_field(void *function, ...);

typedef double Scalar(const double *x, void *p);

void MODEL(field_of_residual)(const double *x, double *y, void *p, size_t n, void (*f)(size_t, const double *, void *, double *)) {
  f(n, x, p, y);
}

void MODEL(field_of_vector)(const double *x, double *y, void *p, size_t n, void (*f)(const double *, double *, void *)) { f(x, y, p); }

void MODEL(field_of_scalar)(const double *x, double *y, void *p, size_t n, Scalar *f) {
  __adjoin_autodiff_of_field((void *)f, "adjoin_dup", x, y, "adjoin_const", p);
}

// A request must name its function.
static double through_pointer(const double *x, void *p, Scalar *f) { return f(x, p); }

void MODEL(field_of_unknown_scalar)(const double *x, double *y, void *p, size_t n, Scalar *f) {
  __adjoin_autodiff_of_field((void *)through_pointer, "adjoin_dup", x, y, "adjoin_const", p, "adjoin_const", f);
}
