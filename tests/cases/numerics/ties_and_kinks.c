// A maximum shares its derivative at a tie however it is spelled, and kinks that cancel give a smooth function's slope.
// run: clang-22 $AD $O -g $F -lm -o $T/a && $T/a
#include <adjoin.h>
#include <immintrin.h>
#include <math.h>
#include <stdio.h>

static volatile int two = 2, place;
static int faults;

static double by_if(const double *x) {
  double best = x[0];
  for (int i = 0; i < two; i++)
    if (x[i] > best) best = x[i];
  return best;
}

static double with_place(const double *x) {
  double best = -INFINITY;
  for (int i = 0; i < two; i++)
    if (x[i] > best) best = x[i], place = i;
  return best;
}

__attribute__((noinline)) static void lower(double *least, double x) { if (x < *least) *least = x; }
__attribute__((noinline)) static void raise(double *most, double x) { if (x > *most) *most = x, place = 1; }

static double in_memory(const double *x, void (*update)(double *, double)) {
  double kept[2] = {x[0], x[0]};
  for (int i = 0; i < two; i++) update(&kept[i], x[1]);
  return kept[two - 1];
}

static double clamp(double x, double low, double high) { return x < low ? low : x > high ? high : x; }
static double sigmoid(double z) { double e = exp(-fabs(z)); return z >= 0 ? 1 / (1 + e) : e / (1 + e); }
static double huber(double r) { double size = fabs(r); return size < 1 ? size * size / 2 : size - 0.5; }

#define Z (x[0] - x[1])
// Each function, with its gradient at (1, 1), and its second derivative by the first input if it is smooth there.
#define FUNCTIONS(X)                                                                      \
  X(a, fmax(x[0], x[1]) + 2 * fmin(x[0], x[1]), 1.5, 1.5, NAN)                            \
  X(b, x[0] > x[1] ? x[0] : x[1], 0.5, 0.5, NAN)                                          \
  X(c, x[0] <= x[1] ? x[0] : x[1], 0.5, 0.5, NAN)                                         \
  X(d, by_if(x), 0.5, 0.5, NAN)                                                           \
  X(e, with_place(x), 0.5, 0.5, NAN)                                                      \
  X(f, in_memory(x, lower), 0.5, 0.5, NAN)                                                \
  X(g, in_memory(x, raise), 0.5, 0.5, NAN)                                                \
  X(h, _mm_cvtsd_f64(_mm_max_pd(_mm_set1_pd(x[0]), _mm_set1_pd(x[1]))), 0.5, 0.5, NAN)    \
  X(i, clamp(x[0], x[1], 3), 0.5, 0.5, NAN)                                               \
  X(j, clamp(x[0], 0, 1), 0.5, 0, NAN)                                                    \
  X(k, x[0] > x[1] ? Z : 0, 0.5, -0.5, NAN)                                               \
  X(l, fdim(x[0], x[1]), 0.5, -0.5, NAN)                                                  \
  X(m, (float)Z > 0 ? (float)Z : 0, 0.5, -0.5, NAN)                                       \
  X(n, Z < 0 ? -Z : Z, 0, 0, NAN)                                                         \
  X(o, x[0] > 1 ? x[0] : 3 * x[1], 0, 3, NAN)                                             \
  X(p, acos(x[0] >= 1 ? 1 : x[0]) + x[1], 0, 1, NAN)                                      \
  X(q, fmax(Z, 0) + log1p(exp(-fabs(Z))), 0.5, -0.5, 0.25)                                \
  X(r, fmax(x[0], x[1]) + log1p(exp(-fabs(Z))), 0.5, 0.5, 0.25)                           \
  X(s, fmax(Z, 0) + log1p(exp(Z * (Z > 0 ? -1 : 1))), 0.5, -0.5, 0.25)                    \
  X(t, sigmoid(Z), 0.25, -0.25, 0)                                                        \
  X(u, copysign(1 - exp(-fabs(Z)), Z), 1, -1, NAN)                                        \
  X(v, huber(Z), 0, 0, 1)                                                                 \
  X(w, Z > 0 ? Z + log1p(exp(-Z)) : log1p(exp(Z)), 0.5, -0.5, 0.25)

static void expect(const char *what, double got, double expected) {
  if (!(fabs(got - expected) < 1e-12)) faults++, printf("wrong: %s gives %g, not %g\n", what, got, expected);
}

#define DEFINE(name, body, ...)                                                                       \
  static double value_##name(const double *x) { return body; }                                        \
  static void gradient_##name(const double *x, double *dx) { __adjoin_autodiff(value_##name, x, dx); }
FUNCTIONS(DEFINE)

#define CHECK(name, body, first, second, curvature)                                \
  {                                                                            \
    double dx[2] = {0}, ddx[2] = {0};                                              \
    gradient_##name(x, dx);                                                        \
    expect(#body, dx[0], first), expect(#body, dx[1], second);                     \
    expect("forward " #body, __adjoin_fwddiff(value_##name, x, along), first);     \
    if (!isnan(1.0 * curvature)) {                                                 \
      __adjoin_fwddiff(gradient_##name, x, along, dx, ddx);                        \
      expect("second order " #body, ddx[0], curvature);                            \
    }                                                                              \
  }

// Here the two sweeps are loops of their own.
static double loss(const double *x) {
  double sum = 0;
  for (int i = 0; i < 4 * two; i++) {
    double z = (i + 1) * Z;
    sum += (z > 0 ? z : 0) + log1p(exp(-fabs(z))) + huber(2 * x[0] - 2);
  }
  return sum;
}
static void gradient_of_loss(const double *x, double *dx) { __adjoin_autodiff(loss, x, dx); }

int main(void) {
  double x[] = {two - 1, two - 1}, along[] = {1, 0}, dx[2] = {0}, ddx[2] = {0};
  FUNCTIONS(CHECK)
  __adjoin_fwddiff(gradient_of_loss, x, along, dx, ddx);
  expect("the loss", dx[0], 36 / 2.0), expect("the loss to second order", ddx[0], 204 / 4.0 + 8 * 4);
  return faults ? 1 : (puts("right"), 0);
}
