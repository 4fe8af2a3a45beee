// Restarted GMRES, preconditioned on the right, so that what it measures is the true residual.
#include <math.h>

#include "solvers.h"

enum { FEWEST_VECTORS = 30, MOST_VECTORS = 300, DOUBLES_IN_BASIS = 1 << 22, MOST_RESTARTS = 100 };

// Of the right-hand side. A system that is ill conditioned cannot reach the first, and stalls at its rounding.
static const double AIM = 1e-13, ACCEPTED = 1e-7;

static double dot(size_t n, const double *a, const double *b) {
#pragma clang fp reassociate(on)
  double sum = 0;
  for (size_t i = 0; i < n; i++) sum += a[i] * b[i];
  return sum;
}

static void add_multiple(size_t n, double factor, const double *x, double *y) {
  for (size_t i = 0; i < n; i++) y[i] += factor * x[i];
}

static void scale(size_t n, double factor, double *x) {
  for (size_t i = 0; i < n; i++) x[i] *= factor;
}

// One cycle, which adds to `x`. The first vector of the basis is the residual, which has that size. Says whether the
// cycle's own estimate reached the goal.
static bool improve(const Operator *matrix, double *basis, size_t most, double size, double goal, double *x) {
  size_t n = matrix->n, used = 0;
  double *triangle = ZEROS(double, (most + 1) * most), *work = ZEROS(double, n);
  double cosine[MOST_VECTORS], sine[MOST_VECTORS], g[MOST_VECTORS + 1] = {size};
  scale(n, 1 / size, basis);
  for (; used < most && fabs(g[used]) > goal; used++) {
    double *next = basis + (used + 1) * n, *h = triangle + used * (most + 1);
    memcpy(work, next - n, n * sizeof *work);
    if (matrix->precondition) matrix->precondition(matrix->context, work);
    matrix->multiply(matrix->context, work, next);
    for (size_t i = 0; i <= used; i++) add_multiple(n, -(h[i] = dot(n, next, basis + i * n)), basis + i * n, next);
    double rest = __builtin_elementwise_sqrt(dot(n, next, next));
    if (rest > 0) scale(n, 1 / rest, next);
    for (size_t i = 0; i < used; i++) {
      double turned = cosine[i] * h[i] + sine[i] * h[i + 1];
      h[i + 1] = cosine[i] * h[i + 1] - sine[i] * h[i], h[i] = turned;
    }
    double length = __builtin_elementwise_sqrt(h[used] * h[used] + rest * rest);
    if (!(length > 0 && length < INFINITY)) break;
    cosine[used] = h[used] / length, sine[used] = rest / length, h[used] = length;
    g[used + 1] = -sine[used] * g[used], g[used] *= cosine[used];
  }
  bool has_arrived = fabs(g[used]) <= goal;
  memset(work, 0, n * sizeof *work);
  for (size_t j = used; j--;) {
    const double *h = triangle + j * (most + 1);
    g[j] /= h[j];
    add_multiple(j, -g[j], h, g), add_multiple(n, g[j], basis + j * n, work);
  }
  if (matrix->precondition) matrix->precondition(matrix->context, work);
  add_multiple(n, 1, work, x);
  free(triangle), free(work);
  return has_arrived;
}

NOINLINE bool __adjoin_solve_by_gmres(const Operator *matrix, double *b) {
  size_t n = matrix->n, most = matrix->precondition ? FEWEST_VECTORS : DOUBLES_IN_BASIS / n;
  most = most < FEWEST_VECTORS ? FEWEST_VECTORS : most > MOST_VECTORS ? MOST_VECTORS : most;
  double *basis = ZEROS(double, (most + 1) * n), *x = ZEROS(double, n), largest = 0;
  // Squares of the entries may be out of range.
  for (size_t i = 0; i < n; i++) largest = fabs(b[i]) > largest ? fabs(b[i]) : largest;
  for (size_t i = 0; i < n; i++) basis[i] = b[i] / largest;
  double first = __builtin_elementwise_sqrt(dot(n, basis, basis)), size = first;
  bool is_solved = false;
  for (int restart = 0; restart < MOST_RESTARTS; restart++) {
    double before = size;
    bool has_arrived = improve(matrix, basis, most, size, AIM / 4 * first, x);
    matrix->multiply(matrix->context, x, basis);
    for (size_t i = 0; i < n; i++) basis[i] = b[i] / largest - basis[i];
    size = __builtin_elementwise_sqrt(dot(n, basis, basis));
    bool has_stalled = !(size < 0.7 * before);
    is_solved = size <= AIM * first || (has_stalled && size <= (has_arrived ? ACCEPTED : 1e3 * AIM) * first);
    if (is_solved || has_stalled) break;
  }
  for (size_t i = 0; is_solved && i < n; i++) b[i] = x[i] * largest;
  free(basis), free(x);
  return is_solved;
}
