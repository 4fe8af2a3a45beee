// Checks programs of the form `double f(double *a, double *b, const double *c, double s, int n)`.
//
// The quantity to differentiate is the result plus a weighted sum of what `a` and `b` hold at the end, with
// respect to `s` and what they hold at the start. The weights are the shadows that reverse mode starts with.
//
// With -DPRIMAL_ONLY no plugin is needed, and only the finite differences run.

// Declared here, because parsing the standard headers would take longer than compiling a program.
typedef __SIZE_TYPE__ size_t;
int printf(const char *, ...);
void *malloc(size_t), *calloc(size_t, size_t), *realloc(void *, size_t), free(void *);
void *memcpy(void *, const void *, size_t), *memmove(void *, const void *, size_t), *memset(void *, int, size_t);
double sin(double), cos(double), tanh(double), exp(double), log(double), sqrt(double), fabs(double);
double pow(double, double), atan2(double, double), fmax(double, double), fmin(double, double);
float sinf(float);

#define NOINLINE __attribute__((noinline))
#define HARNESS __attribute__((noinline, optnone)) static

enum { LENGTH = 8, S = 2 * LENGTH, INPUTS };
typedef enum { DOUBLE, SINGLE } Precision;
typedef enum { DISTINCT, ALIASED } Buffers;
typedef enum { TUNED, STORE_EVERYTHING, TANGENT } Mode;

typedef struct {
  double value, derivative;
} Result;
Result __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
extern int enzyme_const, enzyme_dup, enzyme_out, enzyme_primal_return, adjoin_store_everything;

typedef double Primal(double *a, double *b, const double *c, double s, int n);
typedef Result Derivative(Mode, double *a, double *da, double *b, double *db, const double *c, double s, double ds,
                          int n);

typedef struct {
  const char *name;
  Primal *primal;
  Derivative *derivative;
  double *global;
  Precision precision;
  Buffers buffers;
  // `a`, then `b`, then `s`.
  double point[INPUTS], weights[INPUTS], direction[INPUTS];
  double constants[LENGTH], initial_global[LENGTH];
  int n;
} Program;

// What a call leaves behind.
typedef struct {
  Result result;
  double memory[INPUTS], shadow[INPUTS], constants[LENGTH], global[LENGTH];
} Run;

static int failures, compared_with_differences;

// Runs the primal function if `shadow` is null.
HARNESS Run run(const Program *p, double step, Mode mode, const double *shadow) {
  Run r = {0};
  for (int i = 0; i < INPUTS; i++) r.memory[i] = p->point[i] + step * p->direction[i];
  memcpy(r.constants, p->constants, sizeof r.constants);
  memcpy(p->global, p->initial_global, sizeof r.global);
  int b = p->buffers == ALIASED ? 0 : LENGTH;
  if (shadow) {
    memcpy(r.shadow, shadow, sizeof r.shadow);
    r.result = p->derivative(mode, r.memory, r.shadow, r.memory + b, r.shadow + b, r.constants, r.memory[S], shadow[S],
                             p->n);
  } else {
    r.result.value = p->primal(r.memory, r.memory + b, r.constants, r.memory[S], p->n);
  }
  memcpy(r.global, p->global, sizeof r.global);
  return r;
}

HARNESS double dot(const double *x, const double *y, int count) {
  double sum = 0;
  for (int i = 0; i < count; i++) sum += x[i] * y[i];
  return sum;
}

HARNESS double objective(const Program *p, double step) {
  Run r = run(p, step, TUNED, 0);
  return r.result.value + dot(p->weights, r.memory, S);
}

HARNESS void expect(const Program *p, const char *mode, const char *what, const double *got, const double *expected,
                    int count, double tolerance) {
  for (int i = 0; i < count; i++) {
    if (fabs(got[i] - expected[i]) <= tolerance) continue;
    printf("wrong: %s, %s: %s [%d] is %.15g, not %.15g\n", p->name, mode, what, i, got[i], expected[i]);
    failures++;
    return;
  }
}

// The slope along the direction, if two step sizes agree on it and on the curvature. The second test finds a
// kink so near that both slopes are the same average of its sides.
HARNESS int finite_difference(const Program *p, double tolerance, double *slope) {
  double h = p->precision == SINGLE ? 1e-3 : 1e-6, centre = objective(p, 0);
  double near[2] = {objective(p, h), objective(p, -h)}, far[2] = {objective(p, 2.7 * h), objective(p, -2.7 * h)};
  double far_slope = (far[0] - far[1]) / (5.4 * h);
  double bend = (near[0] + near[1] - 2 * centre) / h, far_bend = (far[0] + far[1] - 2 * centre) / (2.7 * 2.7 * h);
  *slope = (near[0] - near[1]) / (2 * h);
  double limit = tolerance / 20 * (1 + fabs(*slope));
  return fabs(*slope - far_slope) < limit && fabs(bend - far_bend) < limit;
}

HARNESS void compare(const Program *p) {
  double tolerance = p->precision == SINGLE ? 2e-4 : 1e-9, slope_tolerance = p->precision == SINGLE ? 1e-2 : 1e-5;
  double value = objective(p, 0), slope;
  if (!(fabs(value) < 1e15)) printf("bad case: %s gives %g\n", p->name, value), failures++;
  int is_smooth = finite_difference(p, slope_tolerance, &slope);
  compared_with_differences += is_smooth;
  if (!p->derivative) return;

  Run primal = run(p, 0, TUNED, 0);
  Run runs[] = {run(p, 0, TUNED, p->weights), run(p, 0, STORE_EVERYTHING, p->weights),
                run(p, 0, TANGENT, p->direction)};
  // In a chaotic program, rounding alone makes two builds disagree.
  double tiny = p->precision == SINGLE ? 1e-7 : 1e-12;
  double sensitivity = fabs(objective(p, tiny) - value) / tiny;
  if (sensitivity > (p->precision == SINGLE ? 1e3 : 1e5)) return;

  const char *names[] = {"tuned", "store-everything", "forward"};
  double size = 1 + sensitivity, *gradient = runs[STORE_EVERYTHING].shadow;
  for (Mode mode = TUNED; mode <= TANGENT; mode++) {
    Run *r = &runs[mode];
    double limit = tolerance * (size + fabs(value));
    expect(p, names[mode], "the result", &r->result.value, &primal.result.value, 1, limit);
    expect(p, names[mode], "final memory", r->memory, primal.memory, INPUTS, limit);
    expect(p, names[mode], "the global", r->global, primal.global, LENGTH, limit);
    expect(p, names[mode], "the constant argument", r->constants, p->constants, LENGTH, 0);
    r->shadow[S] = r->result.derivative;
  }
  for (int i = 0; i < INPUTS; i++) size += fmin(fabs(gradient[i]), 1e6);
  double reverse = dot(gradient, p->direction, INPUTS);
  double forward = runs[TANGENT].result.derivative + dot(p->weights, runs[TANGENT].shadow, S);
  expect(p, "tuned against store-everything", "the gradient", runs[TUNED].shadow, gradient, INPUTS, tolerance * size);
  expect(p, "store-everything against forward", "the slope", &reverse, &forward, 1, tolerance * size);
  if (is_smooth)
    expect(p, "forward against differences", "the slope", &forward, &slope, 1, slope_tolerance * (1 + fabs(slope)));
}

// Numbers of either sign, between 0.2 and 1.2 in size.
HARNESS void fill(double *numbers, int count, unsigned long long *state) {
  for (int i = 0; i < count; i++) {
    *state = *state * 6364136223846793005ull + 1442695040888963407ull;
    numbers[i] = (*state >> 63 ? -1 : 1) * (0.2 + (*state >> 11 & 0xfffffffffffff) * 0x1p-52);
  }
}

HARNESS void check(Program p, unsigned long long seed) {
  fill(p.point, INPUTS, &seed);
  fill(p.weights, S, &seed);
  fill(p.direction, INPUTS, &seed);
  fill(p.constants, LENGTH, &seed);
  fill(p.initial_global, LENGTH, &seed);
  p.n = 3 + (seed >> 62);
  compare(&p);
}

HARNESS int finish(void) {
  printf("smooth %d\n", compared_with_differences);
  if (!failures) printf("right\n");
  return failures != 0;
}

#define SHARED_ARGUMENTS enzyme_primal_return, enzyme_dup, a, da, enzyme_dup, b, db, enzyme_const, c
#ifdef PRIMAL_ONLY
#define DERIVATIVE(name) static Derivative *const name##_derivative = 0;
#else
#define DERIVATIVE(name)                                                                                          \
  static Result name##_derivative(Mode mode, double *a, double *da, double *b, double *db, const double *c,       \
                                  double s, double ds, int n) {                                                   \
    if (mode == TANGENT) return __enzyme_fwddiff(name##_f0, SHARED_ARGUMENTS, enzyme_dup, s, ds, enzyme_const, n); \
    if (mode == TUNED) return __enzyme_autodiff(name##_f0, SHARED_ARGUMENTS, enzyme_out, s, enzyme_const, n);     \
    return __enzyme_autodiff(name##_f0, adjoin_store_everything, SHARED_ARGUMENTS, enzyme_out, s, enzyme_const, n); \
  }
#endif

#define PROGRAM(name, seed, precision, buffers)                                                \
  DERIVATIVE(name)                                                                             \
  HARNESS void check_##name(void) {                                                            \
    check((Program){#name, name##_f0, name##_derivative, name##_global, precision, buffers}, seed); \
  }
