// As in faer: with the right instructions a product is assembly, and otherwise it is `gemm`'s, behind a pointer.
#include <stdbool.h>
#include <stddef.h>
#include "case.h"

_Atomic long features __asm__("_ZN10std_detect6detect5cache5CACHE17h0123456789abcdefE") = 1;
const int kernels __asm__("_ZN16private_gemm_x867KERNELS17h0123456789abcdefE") = 0;

#define PARAMETERS                                                                                                     \
  ptrdiff_t m, ptrdiff_t n, ptrdiff_t depth, double *c, ptrdiff_t c_column, ptrdiff_t c_row, bool adds,                \
      const double *a, ptrdiff_t a_column, ptrdiff_t a_row, const double *b, ptrdiff_t b_column, ptrdiff_t b_row,      \
      double keep, double scale

static double opaque_product(double a, double b) {
  __asm__("mulsd %1, %0" : "+x"(a) : "x"(b));
  return a;
}

#define BY_ASSEMBLY                                                                                                    \
  for (int i = 0; i < m; i++)                                                                                          \
    for (int j = 0; j < n; j++) {                                                                                      \
      double *entry = &c[i * c_row + j * c_column];                                                                    \
      *entry = adds ? keep * *entry : 0;                                                                               \
      for (int k = 0; k < depth; k++) *entry += scale * opaque_product(a[i * a_row + k * a_column], b[k * b_row + j * b_column]); \
    }

void portable(PARAMETERS) __asm__("_ZN8gemm_f644gemm3f646scalar10gemm_basic17h0123456789abcdefE");
void portable(PARAMETERS) { BY_ASSEMBLY }
void (*chosen)(PARAMETERS) = portable;

static void product(PARAMETERS) {
  if (features & 1) { BY_ASSEMBLY }
  else chosen(m, n, depth, c, c_column, c_row, adds, a, a_column, a_row, b, b_column, b_row, keep, scale);
}

static double f(const double *x) {
  double c[6];
  product(2, 3, 2, c, 2, 1, false, x, 1, 2, x, 1, 3, 0, x[1]);
  product(2, 3, 1, c, 2, 1, true, x + 1, 1, 3, x + 2, 1, 1, x[0], 2);
  return c[0] * c[5] + c[1] * c[2] - c[3] * c[4];
}
CASE(f, 0.7, 1.3, -0.4, 0.2, 0.9, -1.1)
