// LU factors with partial pivoting, of a matrix whose rows are scaled alike.
#include <float.h>
#include <math.h>

#include "solvers.h"

static void swap(double *a, double *b) {
  double first = *a;
  *a = *b, *b = first;
}

NOINLINE bool __adjoin_factor_densely(DenseFactors *factors) {
  size_t n = factors->n;
  double *a = factors->entry;
  for (size_t i = 0; i < n; i++) {
    double largest = 0;
    for (size_t j = 0; j < n; j++)
      if (fabs(a[i * n + j]) > largest || isnan(a[i * n + j])) largest = fabs(a[i * n + j]);
    if (!(largest >= DBL_MIN && largest < INFINITY)) return false;
    factors->row_scale[i] = 1 / largest;
    for (size_t j = 0; j < n; j++) a[i * n + j] *= factors->row_scale[i];
  }
  for (size_t k = 0; k < n; k++) {
    size_t pivot = k;
    for (size_t i = k + 1; i < n; i++)
      if (fabs(a[i * n + k]) > fabs(a[pivot * n + k])) pivot = i;
    // A pivot that is only the rounding of what was taken from it stands for zero.
    double taken = 0;
    for (size_t j = 0; j < k; j++) taken += fabs(a[pivot * n + j] * a[j * n + k]);
    if (!(fabs(a[pivot * n + k]) > 8 * DBL_EPSILON * taken)) return false;
    factors->swapped[k] = pivot;
    for (size_t j = 0; j < n; j++) swap(&a[k * n + j], &a[pivot * n + j]);
    for (size_t i = k + 1; i < n; i++) {
      double ratio = a[i * n + k] /= a[k * n + k];
      for (size_t j = k + 1; ratio != 0 && j < n; j++) a[i * n + j] -= ratio * a[k * n + j];
    }
  }
  return true;
}

NOINLINE void __adjoin_solve_densely(const DenseFactors *factors, bool is_transposed, double *b) {
  size_t n = factors->n;
  const double *a = factors->entry;
  if (is_transposed) {
    for (size_t i = 0; i < n; i++) {
      b[i] /= a[i * n + i];
      for (size_t j = i + 1; j < n; j++) b[j] -= a[i * n + j] * b[i];
    }
    for (size_t i = n; i--;)
      for (size_t j = 0; j < i; j++) b[j] -= a[i * n + j] * b[i];
    for (size_t i = n; i--;) swap(&b[i], &b[factors->swapped[i]]);
  }
  for (size_t i = 0; i < n; i++) b[i] *= factors->row_scale[i];
  if (is_transposed) return;
  for (size_t i = 0; i < n; i++) swap(&b[i], &b[factors->swapped[i]]);
  for (size_t i = 0; i < n; i++)
    for (size_t j = 0; j < i; j++) b[i] -= a[i * n + j] * b[j];
  for (size_t i = n; i--;) {
    for (size_t j = i + 1; j < n; j++) b[i] -= a[i * n + j] * b[j];
    b[i] /= a[i * n + i];
  }
}
