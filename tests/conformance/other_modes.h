// More checks of a case, against the gradient that has just been checked. Define any of these:
//
//   FORWARD       forward mode
//   WIDE          three directions at once, in both modes
//   SECOND_ORDER  forward over reverse, and reverse over forward
//   SAME_ORDER    forward over forward, and reverse over reverse
#pragma once

#ifndef FORWARD
#define FORWARD 0
#endif
#ifndef WIDE
#define WIDE 0
#endif
#ifndef SECOND_ORDER
#define SECOND_ORDER 0
#endif
#ifndef SAME_ORDER
#define SAME_ORDER 0
#endif
#define ANY_OTHER_MODE (FORWARD || WIDE || SECOND_ORDER || SAME_ORDER)
// How often these checks run a function of n inputs.
#define OTHER_EVALUATIONS(n) (5 * ANY_OTHER_MODE + FORWARD * (n) + 2 * (WIDE + SECOND_ORDER + SAME_ORDER))

#ifdef __cplusplus
extern "C" {
#endif
void __enzyme_fwddiff(void *, ...);
extern int enzyme_width, enzyme_dupv;
#ifdef __cplusplus
}
#endif

typedef struct {
  int n;
  double x[MAX_INPUTS], gradient[MAX_INPUTS], size;
  // Two directions, and the differences of the gradient along the first.
  double u[MAX_INPUTS], v[MAX_INPUTS], curvature[MAX_INPUTS];
} Known;

static inline Known know(void (*volatile gradient)(const double *, double *), const double *point, int n) {
  const double offset[4] = {-2, -1, 1, 2}, weight[4] = {1, -8, 8, -1};
  Known k;
  memset(&k, 0, sizeof k);
  k.n = n;
  for (int i = 0; i < n; i++) k.u[i] = cos(i + 1.0), k.v[i] = sin(3.0 * i + 1);
  for (int step = 0; step < 4; step++) {
    double moved[MAX_INPUTS] = {0};
    for (int i = 0; i < n; i++) k.x[i] = point[i] + offset[step] * STEP * k.u[i];
    gradient(k.x, moved);
    for (int i = 0; i < n; i++) k.curvature[i] += weight[step] * moved[i] / (12 * STEP);
  }
  memcpy(k.x, point, n * sizeof *point);
  gradient(k.x, k.gradient);
  for (int i = 0; i < n; i++) k.size = fmax(k.size, fabs(k.gradient[i]));
  return k;
}

static inline double dot_of_case(int n, const double *a, const double *b) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += a[i] * b[i];
  return sum;
}

static inline int differs(const char *mode, double got, double expected, double size) {
  if (is_finite(got) && fabs(got - expected) <= TOLERANCE * size) return 0;
  return printf("wrong: %s gives %.12g, not %.12g\n", mode, got, expected), 1;
}

static inline double size_of_curvature(const Known *k) {
  return k->size + sqrt(k->n * dot_of_case(k->n, k->curvature, k->curvature));
}

static inline int curvature_differs(const char *mode, const double *got, const Known *k) {
  int wrong = 0;
  for (int i = 0; i < k->n; i++) wrong |= differs(mode, got[i], k->curvature[i], size_of_curvature(k));
  return wrong;
}

#if FORWARD
#define CHECK_FORWARD(k)                                                        \
  for (int i = 0; i < k.n; i++) {                                               \
    double unit[MAX_INPUTS] = {0}, slope = 7;                                   \
    unit[i] = 1;                                                                \
    slope_of_case(k.x, unit, &slope);                                           \
    wrong |= differs("forward mode", slope, k.gradient[i], k.size);             \
  }
#else
#define CHECK_FORWARD(k)
#endif

#if WIDE
#define CHECK_WIDE(k)                                                                                             \
  {                                                                                                               \
    double y, dy[3], seeds[3] = {2, 0, -3}, dx[3][MAX_INPUTS] = {{0}};                                            \
    const double *along[3] = {k.u, dx[1], k.v}, scales[3] = {2, 0, -3};                                           \
    __enzyme_fwddiff((void *)value_of_case, enzyme_width, 3, enzyme_dup, k.x, along[0], along[1], along[2],       \
                     enzyme_dupv, sizeof y, &y, dy);                                                              \
    for (int d = 0; d < 3; d++) wrong |= differs("wide forward", dy[d], dot_of_case(k.n, along[d], k.gradient), k.size); \
    __enzyme_autodiff((void *)value_of_case, enzyme_width, 3, enzyme_dupv, sizeof *dx, k.x, dx, enzyme_dupv,      \
                      sizeof y, &y, seeds);                                                                       \
    for (int d = 0; d < 3; d++)                                                                                   \
      for (int i = 0; i < k.n; i++) wrong |= differs("wide reverse", dx[d][i], scales[d] * k.gradient[i], k.size); \
  }
#else
#define CHECK_WIDE(k)
#endif

#if SECOND_ORDER
#define CHECK_SECOND_ORDER(k, gradient)                                                                          \
  {                                                                                                              \
    double first[MAX_INPUTS] = {0}, second[2][MAX_INPUTS] = {{0}}, slope, seed = 1;                              \
    __enzyme_fwddiff((void *)gradient, k.x, k.u, first, second[0]);                                              \
    __enzyme_autodiff((void *)slope_of_case, k.x, second[1], enzyme_const, k.u, &slope, &seed);                  \
    wrong |= curvature_differs("forward over reverse", second[0], &k);                                           \
    wrong |= curvature_differs("reverse over forward", second[1], &k);                                           \
  }
#else
#define CHECK_SECOND_ORDER(k, gradient)
#endif

#if SAME_ORDER
#define CHECK_SAME_ORDER(k, gradient)                                                                            \
  {                                                                                                              \
    double first[MAX_INPUTS] = {0}, second[MAX_INPUTS] = {0}, seeds[MAX_INPUTS], slope, bend;                    \
    memcpy(seeds, k.u, sizeof seeds);                                                                            \
    __enzyme_autodiff((void *)gradient, k.x, second, first, seeds);                                              \
    __enzyme_fwddiff((void *)slope_of_case, k.x, k.u, enzyme_const, k.v, &slope, &bend);                         \
    wrong |= curvature_differs("reverse over reverse", second, &k);                                              \
    wrong |= differs("forward over forward", bend, dot_of_case(k.n, k.v, k.curvature), size_of_curvature(&k));   \
  }
#else
#define CHECK_SAME_ORDER(k, gradient)
#endif

#if ANY_OTHER_MODE
#define OTHER_MODES(f, gradient)                                                       \
  static inline void value_of_case(const double *x, double *y) { *y = f(x); }          \
  static inline void slope_of_case(const double *x, const double *along, double *dy) { \
    double y;                                                                          \
    __enzyme_fwddiff((void *)value_of_case, x, along, &y, dy);                         \
  }                                                                                    \
  static int other_modes(const double *point, int n) {                                 \
    Known k = know(gradient, point, n);                                                \
    int wrong = 0;                                                                     \
    CHECK_FORWARD(k)                                                                   \
    CHECK_WIDE(k)                                                                      \
    CHECK_SECOND_ORDER(k, gradient)                                                    \
    CHECK_SAME_ORDER(k, gradient)                                                      \
    return wrong;                                                                      \
  }
#else
#define OTHER_MODES(f, gradient) \
  static int other_modes(const double *point, int n) { return 0; }
#endif
